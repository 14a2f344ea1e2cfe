//! `jobwarden report`: what free retries would have saved, the resource-hours that were lost, and how complete those sums are.

mod actions;
mod print;
mod rescues;
mod sums;

use std::{collections::HashSet, io::Write, sync::Arc};

use clap::{Args, ValueEnum};
use serde::Serialize;
use serde_json::json;

use crate::{
    api::{LabelSelector, Seconds, Time, human, names::JOB_UID},
    cli::{
        input::{Connection, Source, target},
        output::{self, Format},
        snapshot::{Checked, Snapshot, guards::Guards},
    },
    policy::Authority,
    records::{Guard, Kind, Scope},
};
use rescues::Rescues;
use sums::Dimension;

const USUAL: [Dimension; 3] = [Dimension::Cause, Dimension::Namespace, Dimension::Node];

#[derive(Clone, Copy, ValueEnum)]
enum Output {
    Json,
    Csv,
}

#[derive(Args)]
pub struct Options {
    /// Report on every namespace. A dump is always read whole, unless -n is given
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only workloads with these labels, such as team=ml
    #[arg(short = 'l', long, value_parser = target::selector)]
    selector: Option<LabelSelector>,
    /// How far to look back
    #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = target::duration)]
    since: Seconds,
    /// What to group by. Without it there is a table for each of cause, namespace and node, and JSON and CSV group by all three
    #[arg(long, value_name = "WHAT,...", value_delimiter = ',')]
    by: Vec<Dimension>,
    /// List what jobwarden did or would have done, newest first, in place of the sums. JSON has both
    #[arg(long, conflicts_with = "by")]
    actions: bool,
    /// In place of the tables
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
    #[command(flatten)]
    source: Source,
}

/// What the sums rest on.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Evidence {
    workloads: usize,
    /// Those that have no guard, and are counted from the pods that they have left.
    without_guard: usize,
    /// Those of which only a guard is left.
    deleted: usize,
    /// From this time on, the guards of deleted workloads have been kept. Absent if some guard is not to be kept.
    complete_since: Option<Time>,
}

impl Evidence {
    fn of(present: &[Checked], deleted: &[Checked], snapshot: &Snapshot, scope: &Scope) -> Self {
        let store = &snapshot.store;
        let guards: Vec<_> = present.iter().filter_map(|each| store.guard_of(&each.workload)).collect();
        let all_guards = || store.all::<Guard>(Kind::JOB_GUARD, scope);
        // `None` sorts first, so one guard without `keepFor` makes this `None`.
        let shortest =
            all_guards().map(|guard| guard.keep_for).min().flatten().filter(|_| guards.len() == present.len());
        // Guards were kept at the earliest when a policy came to say so, and for certain when the first was.
        let keeping = store.policies_in(scope).into_iter().filter(|it| it.keep_for.is_some());
        let by_policy = keeping.map(|policy| policy.since).max();
        let by_guards = deleted.first().map(|oldest| oldest.status.workload_deleted.unwrap_or(snapshot.now));
        let began = by_guards.or(by_policy).unwrap_or(snapshot.now);
        Self {
            workloads: present.len() + deleted.len(),
            without_guard: present.len() - guards.len(),
            deleted: deleted.len(),
            complete_since: shortest.map(|length| began.max(snapshot.now - length)),
        }
    }

    fn in_words(&self, from: Time) -> String {
        let Self { workloads, without_guard, deleted, .. } = self;
        let mut words = format!("Workloads seen: {workloads}. Deleted among them: {deleted}");
        if *without_guard > 0 {
            words += &format!(". With no guard, and so counted from the pods that are left: {without_guard}");
        }
        words
            + &match self.complete_since {
                Some(since) if since <= from => {
                    ".\nThe guards of deleted workloads were kept for the whole period, if their policy had keepFor."
                        .into()
                }
                Some(since) => format!(".\nWorkloads that were deleted before {since} may be missing."),
                None => ".\nDeleted workloads are missing, unless their policy has keepFor.".into(),
            }
    }
}

pub async fn run(options: &Options, connection: &Connection, out: &mut impl Write) -> anyhow::Result<()> {
    let (mut snapshot, scope) = options.source.read_with_past_actions(None, connection, options.all_namespaces).await?;
    // The sums go up to this moment, and not only to each guard's last write.
    snapshot.guards = Guards::OnlyEvidence;
    let tries_a_policy = !options.source.policy.is_empty();
    if tries_a_policy {
        // What has happened was not enforced under that policy, whatever its mode.
        Arc::make_mut(&mut snapshot.access).authority = Authority::AuditOnly;
    }
    let (from, until) = ((snapshot.now - options.since).max(Time::UNKNOWN), snapshot.now);
    let (mut workloads, mut deleted) = (snapshot.check_all(&scope), snapshot.kept(&scope));
    // A Job that was deleted without its pods has counted them.
    let counted: HashSet<_> = deleted.iter().map(|each| each.workload.meta.uid.clone()).collect();
    workloads
        .retain(|each| !each.is_of_pod() || each.workload.labels.get(JOB_UID).is_none_or(|uid| !counted.contains(uid)));
    let is_selected = |each: &Checked| options.selector.as_ref().is_none_or(|it| it.selects(&each.workload.labels));
    let actions = options.actions.then(|| {
        if !tries_a_policy {
            return actions::newest_first(workloads.iter().chain(&deleted).filter(|it| is_selected(it)), from);
        }
        snapshot.forget_actions();
        actions::newest_first(snapshot.check_all(&scope).iter().chain(&deleted).filter(|it| is_selected(it)), from)
    });
    for list in [&mut workloads, &mut deleted] {
        list.retain(is_selected);
        list.retain(|each| !each.workload.kind().has_runs() && each.workload.kind() != Kind::RUNNER_POOL);
    }
    let evidence = Evidence::of(&workloads, &deleted, &snapshot, &scope);
    workloads.extend(deleted);
    let losses = sums::losses(&workloads, from, until);
    let rescues = Rescues::of(&workloads, &snapshot, tries_a_policy, from);
    let rescued = rescues.by_workload();
    let grouped = |by: &[Dimension]| sums::grouped(&losses, &rescued, by);
    let total = grouped(&[]).into_values().next().unwrap_or_default();
    let resources = print::resources(&total);
    let by = if options.by.is_empty() { &USUAL[..] } else { &options.by };
    let period = format!("{scope} from {from} to {until} ({})", human(until - from));
    let heading = match actions {
        Some(_) => format!("Actions {period}. {}", actions::COVERS),
        None => format!("{}\n\nResource-hours lost {period}.", rescues.in_words(&total, &resources)),
    };
    match (options.output, &actions) {
        (Some(Output::Csv), Some(lines)) => {
            actions::csv(out, lines)?;
            output::note(&format!("{heading}\n{}", evidence.in_words(from)));
        }
        (None, Some(lines)) => {
            writeln!(out, "{heading}\n{}\n", evidence.in_words(from))?;
            actions::table(out, lines)?;
        }
        (Some(Output::Json), _) => {
            let groups = grouped(by);
            let rows: Vec<_> = groups.iter().map(|(values, sum)| print::json_row(by, values, sum)).collect();
            let (rescues, total) = (rescues.as_json(&total), print::json_row(&[], &[], &total));
            let mut report = json!({"from": from, "until": until, "evidence": evidence, "rescues": rescues, "rows": rows, "total": total});
            if let Some(lines) = &actions {
                report["actions"] = json!(lines);
            }
            output::structured(out, Format::Json, &report)?;
        }
        (Some(Output::Csv), None) => {
            print::csv(out, by, &grouped(by), &resources)?;
            output::note(&format!("{heading}\n{}", evidence.in_words(from)));
        }
        (None, None) => {
            writeln!(out, "{heading}\n{}", evidence.in_words(from))?;
            if losses.is_empty() {
                writeln!(out, "\nNothing is known to have been lost.")?;
            }
            for by in by.chunks(options.by.len().max(1)).filter(|_| !losses.is_empty()) {
                writeln!(out)?;
                print::table(out, by, &grouped(by), &resources)?;
            }
        }
    }
    out.flush()?;
    snapshot.notes.iter().for_each(|note| output::note(note));
    Ok(())
}
