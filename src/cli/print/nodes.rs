//! The verdicts on nodes, from the operator's guards, or else from one look at the workloads.

use std::{collections::BTreeSet, io::Write};

use anyhow::ensure;

use crate::{
    api::{NodeFault, NodeGuard, NodeGuardSpec, NodeGuardStatus, NodePhase, Text, human},
    cli::{
        output::{self, Format},
        snapshot::Snapshot,
    },
    policy::nodes::{self, Report, Reports},
    records::{Kind, Scope},
};

fn reports(snapshot: &Snapshot) -> Reports {
    let mut reports = Reports::default();
    let keys = snapshot.store.everything(&Scope::Cluster).into_iter().filter(|key| key.kind.is_guarded());
    for facts in keys.filter_map(|key| snapshot.facts(&key)) {
        reports.add(Report::of(&facts, snapshot.now), snapshot.now);
    }
    reports
}

fn judge(name: &Text, reports: &Reports, snapshot: &Snapshot) -> Option<NodeGuardStatus> {
    let facts = snapshot.store.node_facts(name, false);
    // An operator that watches only some namespaces has no guard for a node on which only the others' pods fail.
    let kept_in = snapshot.guards.scopes();
    let is_judged = kept_in.contains(&Scope::Cluster) || !kept_in.is_empty() && facts.previous().is_some();
    if is_judged && snapshot.access.sees_all(Kind::NODE_GUARD) {
        return facts.previous().cloned();
    }
    let is_gone = facts.node.is_none() && snapshot.access.sees_all(Kind::NODE);
    let status = nodes::decide(&facts, reports, snapshot.now).status.filter(|_| !is_gone)?;
    // Only the operator knows whether it may quarantine, and so why it does not.
    let stored = facts.previous().filter(|it| it.phase == status.phase && it.faults == status.faults);
    Some(stored.cloned().unwrap_or(status))
}

/// For the summary of `check`.
pub fn print_suspects(out: &mut impl Write, snapshot: &Snapshot) -> std::io::Result<()> {
    let reports = reports(snapshot);
    let guarded = snapshot.store.node_guard_keys().map(|key| key.name);
    for name in reports.faulty_nodes().cloned().chain(guarded).collect::<BTreeSet<_>>() {
        if let Some(status) = judge(&name, &reports, snapshot).filter(|it| it.phase != NodePhase::Watched) {
            writeln!(out, "Node {name} is {}. {}. See: jobwarden why node/{name}", status.phase, status.message)?;
        }
    }
    Ok(())
}

/// `jobwarden why node/NAME`.
pub fn explain(out: &mut impl Write, name: &Text, snapshot: &Snapshot, format: Option<Format>) -> anyhow::Result<()> {
    let (node, status) = (snapshot.store.node(name), judge(name, &reports(snapshot), snapshot));
    let is_known = node.is_some() || status.is_some();
    ensure!(is_known || !snapshot.access.hides(Kind::NODE), "you may not list nodes");
    ensure!(is_known, "there is no Node/{name}");
    if let Some(format @ (Format::Json | Format::Yaml)) = format {
        let spec = NodeGuardSpec { node_uid: node.map(|node| node.meta.uid.clone()).unwrap_or_default() };
        return output::structured(out, format, &serde_json::json!(NodeGuard { status, ..NodeGuard::new(name, spec) }));
    }
    match &status {
        Some(status) => writeln!(out, "Node/{name} is {}\n\n{}.", status.phase, status.message)?,
        None => writeln!(out, "Node/{name} is not blamed for any failure")?,
    }
    let line = |it: &NodeFault| {
        let evidence = it.evidence.map(|evidence| evidence.to_string()).unwrap_or_default();
        let age = human(snapshot.now - it.time);
        let [namespace, workload] = [&it.namespace, &it.workload].map(|name| name.clone().or(|| "-".into()));
        format!("  {age} ago\t{namespace}\t{workload}\t{}\t{evidence}\t{}", it.cause, it.message)
    };
    let faults = status.iter().flat_map(|status| &status.faults).map(line);
    let record = status.iter().flat_map(|status| &status.record).map(line);
    let troubles =
        node.iter().flat_map(|node| &node.troubles).map(|(_, it)| format!("  {}\t{}", it.reason, it.message));
    let lost = node.filter(|node| node.is_lost()).map(|node| format!("  NotReady\tsince {}", node.since));
    let sections: [(_, Vec<_>); 3] = [
        ("Faults", faults.collect()),
        ("Record of 28 days", record.collect()),
        ("What it reports", lost.into_iter().chain(troubles).collect()),
    ];
    for (title, lines) in sections.into_iter().filter(|(_, lines)| !lines.is_empty()) {
        writeln!(out, "\n{title}")?;
        output::columns(out, lines)?;
    }
    Ok(())
}
