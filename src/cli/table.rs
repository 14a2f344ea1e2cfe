//! The table and the summary that `check` prints.

use std::{
    collections::{BTreeMap, HashMap},
    io::{self, Write},
};

use super::{checked::Checked, output};
use crate::api::{ActionState, GuardStatus, Phase, Text, Time, human};

/// Outside `-o wide`.
const MESSAGE_BYTES: usize = 160;

#[derive(Clone, Copy)]
pub struct Layout {
    pub wide: bool,
    pub namespaces: bool,
    pub actions: bool,
}

fn or_dash(text: impl ToString) -> String {
    Some(text.to_string()).filter(|text| !text.is_empty()).unwrap_or("-".into())
}

fn name(checked: &Checked) -> String {
    format!("{}/{}", checked.workload.kind().to_string().to_lowercase(), checked.workload.name())
}

pub fn total(status: &GuardStatus) -> String {
    status.resources.as_ref().map_or("none".into(), |resources| resources.total.to_string())
}

fn action(status: &GuardStatus) -> String {
    or_dash(status.decision.as_ref().map_or(String::new(), |action| {
        let lead = match action.outcome {
            ActionState::Taken => "",
            ActionState::Audited | ActionState::Delayed => "would ",
            ActionState::Skipped | ActionState::Refused | ActionState::Undone => "cannot ",
        };
        format!("{lead}{} ({})", action.action, action.rule)
    }))
}

pub fn print(out: &mut impl Write, verdicts: &[Checked], layout: Layout, now: Time) -> io::Result<()> {
    if verdicts.is_empty() {
        return writeln!(
            out,
            "No workloads found{}.",
            if layout.namespaces { "" } else { " in this namespace. Try -A" }
        );
    }
    let message = |each: &Checked| {
        Text::abridge(&each.status.message, if layout.wide { usize::MAX } else { MESSAGE_BYTES }).into()
    };
    type Column<'a> = (&'a str, bool, &'a dyn Fn(&Checked) -> String);
    let columns: [Column; 10] = [
        ("NAMESPACE", layout.namespaces, &|each| each.workload.meta.key.namespace.to_string()),
        ("WORKLOAD", true, &name),
        ("PHASE", true, &|each| output::coloured(each.status.phase)),
        ("CAUSE", true, &|each| or_dash(&each.status.cause)),
        ("SINCE", true, &|each| or_dash(each.status.since.map(|since| human(now - since)).unwrap_or_default())),
        ("ACTION", layout.actions || layout.wide, &|each| action(&each.status)),
        ("POLICY", layout.wide, &|each| or_dash(&each.status.policy)),
        ("FREE-RETRIES", layout.wide, &|each| each.status.free_retries.to_string()),
        ("REQUESTS", layout.wide, &|each| total(&each.status)),
        ("MESSAGE", true, &message),
    ];
    let line = |cell: &dyn Fn(&Column) -> String| {
        columns.iter().filter(|column| column.1).map(cell).collect::<Vec<_>>().join("\t")
    };
    let rows = verdicts.iter().map(|each| line(&|column| column.2(each)));
    output::columns(out, [line(&|column| column.0.into())].into_iter().chain(rows))?;
    summarise(out, verdicts)
}

fn summarise(out: &mut impl Write, verdicts: &[Checked]) -> io::Result<()> {
    let count = |phase| verdicts.iter().filter(|each| each.status.phase == phase).count();
    let phases: Vec<_> = Phase::ALL
        .into_iter()
        .filter(|phase| count(*phase) > 0)
        .map(|phase| format!("{} {phase}", count(phase)))
        .collect();
    writeln!(
        out,
        "\n{} workload{}: {}.",
        verdicts.len(),
        if verdicts.len() == 1 { "" } else { "s" },
        phases.join(", ")
    )?;

    let mut nodes = BTreeMap::<_, BTreeMap<_, usize>>::new();
    for (node, cause) in verdicts.iter().flat_map(|each| &each.node_faults) {
        *nodes.entry(node).or_default().entry(cause).or_default() += 1;
    }
    for (node, causes) in nodes {
        let (pods, causes): (usize, Vec<_>) =
            (causes.values().sum(), causes.keys().map(|cause| cause.name()).collect());
        if pods > 1 {
            writeln!(out, "Node {node} is at fault for {pods} pods: {}.", causes.join(", "))?;
        }
    }
    match verdicts.first().filter(|worst| worst.status.phase <= Phase::Failed) {
        Some(worst) => writeln!(
            out,
            "For the evidence and the fix: jobwarden why {} -n {}",
            name(worst),
            worst.workload.meta.key.namespace
        ),
        None => Ok(()),
    }
}

/// What `--live` files would alter or break.
pub fn print_changes(out: &mut impl Write, before: &[Checked], after: &[Checked]) -> io::Result<()> {
    let before: HashMap<_, _> = before.iter().map(|each| (&each.workload.meta.key, &each.status)).collect();
    let state = |status: &GuardStatus| format!("{} {}", status.phase, status.cause).trim_end().to_owned();
    let validity = |status: &GuardStatus| {
        crate::api::Condition::find(&status.conditions, "ResourcesValid")
            .map(|valid| format!("{} ({})", valid.status, valid.reason))
            .unwrap_or_default()
    };
    let change = |each: &Checked| {
        let old = before.get(&each.workload.meta.key)?;
        let views = [("", state as fn(&GuardStatus) -> String), ("requests ", total), ("ResourcesValid ", validity)];
        let differing = views.iter().filter(|(_, view)| view(old) != view(&each.status));
        let changes: Vec<_> =
            differing.map(|(label, view)| format!("{label}{} -> {}", view(old), view(&each.status))).collect();
        (!changes.is_empty())
            .then(|| format!("  {}\t{}\t{}", each.workload.meta.key.namespace, name(each), changes.join("; ")))
    };
    let changes: Vec<_> = after.iter().filter_map(change).collect();
    writeln!(
        out,
        "\nApplying the files would change {} of them{}",
        changes.len(),
        if changes.is_empty() { "." } else { ":" }
    )?;
    output::columns(out, changes)
}
