//! `report --actions`: what jobwarden did or would have done, from the guards' histories.

use std::io::Write;

use serde::Serialize;

use super::print;
use crate::{
    api::{ActionState, RuleAction, Text, Time},
    cli::{output, snapshot::Checked},
};

pub const COVERS: &str = "Each workload's history keeps its latest 20 entries, so earlier actions may be missing.";
const COLUMNS: [&str; 8] = ["time", "namespace", "workload", "cause", "action", "outcome", "rule", "message"];

#[derive(Serialize)]
pub struct Line {
    time: Time,
    namespace: Text,
    workload: String,
    cause: Text,
    action: RuleAction,
    outcome: ActionState,
    rule: Text,
    message: Text,
}

impl Line {
    fn cells(&self) -> [String; 8] {
        let Self { time, namespace, workload, cause, action, outcome, rule, message } = self;
        let cells: [&dyn ToString; 8] = [time, namespace, workload, cause, action, outcome, rule, message];
        cells.map(|cell| Text::cleaned(&cell.to_string()))
    }
}

pub fn newest_first<'a>(workloads: impl Iterator<Item = &'a Checked>, from: Time) -> Vec<Line> {
    let mut lines = Vec::new();
    for each in workloads {
        for entry in each.status.history.iter().rev().filter(|entry| entry.time >= from) {
            lines.extend(entry.decision.clone().map(|decision| Line {
                time: entry.time,
                namespace: each.workload.meta.key.namespace.clone(),
                workload: each.name(),
                cause: entry.cause.clone(),
                action: decision.action,
                outcome: decision.outcome,
                rule: decision.rule,
                message: decision.message,
            }));
        }
    }
    lines.sort_by_key(|line| std::cmp::Reverse(line.time));
    lines
}

pub fn table(out: &mut impl Write, lines: &[Line]) -> std::io::Result<()> {
    if lines.is_empty() {
        return writeln!(out, "No rule is known to have matched.");
    }
    let header = COLUMNS.join("\t").to_uppercase();
    output::columns(out, [header].into_iter().chain(lines.iter().map(|line| line.cells().join("\t"))))
}

pub fn csv(out: &mut impl Write, lines: &[Line]) -> anyhow::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(COLUMNS)?;
    for line in lines {
        writer.write_record(line.cells().map(|cell| print::as_text(&cell)))?;
    }
    Ok(writer.flush()?)
}
