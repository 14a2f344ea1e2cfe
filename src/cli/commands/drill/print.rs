//! The table of kinds by faults that a drill ends with.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
};

use super::trial::{End, Outcome, Verdict};
use crate::{api::Text, cli::output};

pub fn cell(verdict: &Verdict) -> String {
    let word = match verdict.outcome {
        Outcome::Saved => "saved",
        Outcome::NotSaved => "NOT SAVED",
        Outcome::Failed => "failed",
        Outcome::NotFailed => "NOT FAILED",
        Outcome::NotCovered => "no rule",
        Outcome::NotRun => "NOT RUN",
    };
    let twin = verdict.twin.as_ref().map_or("", |twin| match twin.end {
        End::Failed => " (twin failed)",
        End::Succeeded => " (twin succeeded)",
        End::Unfinished => " (twin hung)",
    });
    format!("{word}{twin}")
}

/// `verdicts` are in the order of the kinds, and for each in that of the faults.
pub fn table(out: &mut impl Write, verdicts: &[Verdict]) -> io::Result<()> {
    let faults: BTreeSet<_> = verdicts.iter().map(|verdict| verdict.fault).collect();
    let heading =
        faults.iter().fold("KIND".to_owned(), |line, fault| format!("{line}\t{}", fault.to_string().to_uppercase()));
    let row = |row: &[Verdict]| row.iter().fold(row[0].kind.to_owned(), |line, each| format!("{line}\t{}", cell(each)));
    output::columns(out, [heading].into_iter().chain(verdicts.chunk_by(|a, b| a.kind == b.kind).map(row)))?;

    let mut by_reason = BTreeMap::<_, (BTreeSet<_>, BTreeSet<_>)>::new();
    for verdict in verdicts.iter().filter(|verdict| !verdict.why.is_empty()) {
        let (faults, kinds) = by_reason.entry(&verdict.why).or_default();
        faults.insert(verdict.fault.to_string());
        kinds.insert(verdict.kind);
    }
    if !by_reason.is_empty() {
        writeln!(out)?;
    }
    for (why, (faults, kinds)) in by_reason {
        let (faults, kinds) = (Vec::from_iter(faults).join(", "), Vec::from_iter(kinds).join(", "));
        writeln!(out, "{faults}, for {kinds}: {}", Text::from(why.as_str()))?;
    }
    Ok(())
}
