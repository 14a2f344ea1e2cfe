//! Prints the verdict on one workload, and its evidence.

use std::{collections::HashMap, io::Write, sync::Arc};

use super::{objects, table};
use crate::{
    api::{Amounts, GuardStatus, Phase, QuotedLine, Seconds, Text, Time, human},
    cli::{
        input::logs,
        output::{self, Format},
        snapshot::{Checked, Snapshot},
    },
    policy::{Facts, Signal},
    records::{Event, Pod, PodFacts, PodPhase, State},
};

const MAX_PODS: usize = 10;
const MAX_OBJECTS: usize = 12;
const MAX_TIMELINE: usize = 40;
const NODE_REPORTS_WITHIN: Seconds = 120;

pub async fn whole(
    out: &mut impl Write,
    checked: &Checked,
    facts: &Facts,
    snapshot: &Snapshot,
    format: Option<Format>,
) -> anyhow::Result<()> {
    match format {
        Some(format @ (Format::Json | Format::Yaml)) => output::structured(out, format, &checked.as_guard())?,
        wide => {
            let limit = |usual| if wide.is_some() { usize::MAX } else { usual };
            verdict(out, checked, snapshot.now)?;
            details(out, &checked.status)?;
            let of_runs: Vec<_> = facts.runs.iter().rev().map(|run| snapshot.check(run).status).collect();
            last_output(out, [&checked.status].into_iter().chain(&of_runs))?;
            culprit(out, [&checked.status].into_iter().chain(&of_runs))?;
            let last_lines = logs::last_lines(facts, snapshot, limit(MAX_PODS)).await;
            section(out, "Pods", pods(facts, &last_lines, snapshot.now), limit(MAX_PODS), Keep::First)?;
            section(out, "Objects", objects::lines(facts, snapshot), limit(MAX_OBJECTS), Keep::First)?;
            section(out, "Timeline", timeline(facts, checked), limit(MAX_TIMELINE), Keep::Last)?;
        }
    }
    Ok(())
}

/// Which lines of a section that is too long are shown.
#[derive(PartialEq)]
enum Keep {
    First,
    Last,
}

fn section(out: &mut impl Write, title: &str, mut lines: Vec<String>, limit: usize, keep: Keep) -> std::io::Result<()> {
    if lines.is_empty() {
        return Ok(());
    }
    let left_out = lines.len().saturating_sub(limit);
    lines.drain(if keep == Keep::Last { 0..left_out } else { lines.len() - left_out..lines.len() });
    writeln!(
        out,
        "\n{title}{}",
        if left_out > 0 { format!(" ({left_out} more with -o wide)") } else { String::new() }
    )?;
    output::columns(out, lines.into_iter().map(|line| format!("  {line}")))
}

pub fn verdict(out: &mut impl Write, Checked { workload, status, .. }: &Checked, now: Time) -> std::io::Result<()> {
    let cause = status.class.map(|class| format!(": {} (class {class})", status.cause)).unwrap_or_default();
    let tense = status
        .workload_deleted
        .filter(|_| status.phase != Phase::Deleted)
        .map_or("is".into(), |time| format!("was deleted at {time}, and was"));
    let since = status.since.map(|since| format!(", since {since} ({})", human(now - since))).unwrap_or_default();
    writeln!(
        out,
        "{} in {} {tense} {}{cause}{since}",
        workload.meta.key,
        workload.meta.key.namespace,
        output::coloured(status.phase)
    )?;
    if !status.message.is_empty() {
        writeln!(out, "\n{}.", status.message.trim_end_matches('.'))?;
    }
    Ok(())
}

fn details(out: &mut impl Write, status: &GuardStatus) -> std::io::Result<()> {
    let mut lines = vec![match status.mode {
        Some(mode) => format!("Policy\t{} ({mode}), {} free retries used", status.policy, status.free_retries),
        None => "Policy\tnone".into(),
    }];
    lines.extend(
        status
            .decision
            .iter()
            .map(|action| format!("Rule\t{}: {}, {}. {}", action.rule, action.action, action.outcome, action.message)),
    );
    let avoided = status.avoided_nodes.iter().filter(|node| !node.lifted);
    lines.extend(avoided.map(|node| format!("Avoids\tnode {}, after {} at {}", node.name, node.cause, node.since)));
    let annotations = status.keep_node.iter().map(|autoscaler| autoscaler.annotation());
    lines.extend(annotations.map(|(name, value)| format!("Keeps its nodes\twith {name}: \"{value}\"")));
    if let Some(resources) = &status.resources {
        lines.push(format!(
            "Requests\t{}{}",
            table::total(status),
            if resources.frozen { " (frozen at admission)" } else { "" }
        ));
        lines.extend(
            resources
                .pod_sets
                .iter()
                .map(|set| format!("\t{} x {}: requests {}, limits {}", set.count, set.name, set.requests, set.limits)),
        );
    }
    let mut lost = Amounts::default();
    status.lost.iter().flat_map(|lost| &lost.entries).for_each(|entry| lost.add(&entry.resource_seconds));
    let hours: Vec<_> = lost.0.iter().map(|(name, seconds)| format!("{name}={:.2}", seconds / 3600.0)).collect();
    lines.extend((!hours.is_empty()).then(|| format!("Hours lost\t{}", hours.join(","))));
    // The others only repeat the verdict, and a retry is protected only by a policy.
    let shown = [
        "OperatorAlive",
        "ResourcesValid",
        "ProgressWatched",
        if status.mode.is_some() { "RetriesProtected" } else { "" },
    ];
    let conditions = status.conditions.iter().filter(|condition| shown.contains(&condition.r#type.as_str()));
    lines.extend(
        conditions.map(|condition| format!("{}\t{}. {}", condition.r#type, condition.status, condition.message)),
    );
    section(out, "Details", lines, usize::MAX, Keep::First)
}

/// Of the first of these that has any.
pub fn last_output<'a>(
    out: &mut impl Write,
    statuses: impl IntoIterator<Item = &'a GuardStatus>,
) -> std::io::Result<()> {
    let Some((output, from)) = statuses.into_iter().find_map(|it| it.output.as_ref().zip(it.output_source.as_ref()))
    else {
        return Ok(());
    };
    writeln!(out, "\nLast output of pod {} (container {}), which failed at {}", from.pod, from.container, from.time)?;
    // Anyone who may write the guard's status, or the dump, chooses this text.
    output.lines().try_for_each(|line| writeln!(out, "  {}", Text::cleaned(line)))
}

/// Of the first of these that names one.
fn culprit<'a>(out: &mut impl Write, statuses: impl IntoIterator<Item = &'a GuardStatus>) -> std::io::Result<()> {
    let Some(culprit) = statuses.into_iter().find_map(|status| status.culprit.as_deref()) else { return Ok(()) };
    writeln!(out, "\nCulprit, as of {}\n  {}.", culprit.time, Text::cleaned(&culprit.sentence()))?;
    let line = |it: &QuotedLine| Text::cleaned(&format!("{}: {}", it.pod, it.text));
    culprit.lines.iter().try_for_each(|quoted| writeln!(out, "  {}", line(quoted)))
}

fn all_pods(facts: &Facts) -> impl Iterator<Item = &PodFacts> {
    facts.runs.iter().chain([facts]).flat_map(|facts| &facts.pods)
}

fn pods(facts: &Facts, last_lines: &HashMap<Text, Time>, now: Time) -> Vec<String> {
    let mut pods: Vec<_> = all_pods(facts).map(|each| &each.pod).collect();
    pods.sort_by_key(|pod| {
        (pod.phase == PodPhase::Succeeded, pod.is_working(), std::cmp::Reverse(pod.meta.created), pod.name())
    });
    let line = |pod: &Arc<Pod>| {
        let containers = pod.containers.iter().filter_map(|container| match &container.state {
            State::Unreported => None,
            State::Waiting(note) => Some(format!("{}: {}", container.name, note.reason)),
            State::Running(_) => Some(format!("{}: running", container.name)),
            State::Exited(exit) => Some(format!("{}: exit {} {}", container.name, exit.code, exit.reason)),
        });
        let states: Vec<_> = Some(pod.details().reason.to_string())
            .filter(|reason| !reason.is_empty())
            .into_iter()
            .chain(containers)
            .chain(last_lines.get(pod.name()).filter(|_| pod.is_working()).map(|last| match last.known() {
                Some(time) => format!("silent for {}", human((now - time).max(0))),
                None => "silent, with an empty log".into(),
            }))
            .collect();
        let phase = match pod.phase {
            PodPhase::Vanished => "Gone",
            _ if pod.meta.is_deleting() && !pod.has_ended() => "Terminating",
            PodPhase::Pending => "Pending",
            PodPhase::Running => "Running",
            PodPhase::Succeeded => "Succeeded",
            PodPhase::Failed => "Failed",
        };
        format!("{}\t{phase}\t{}\t{}", pod.name(), pod.node.clone().or(|| "-".into()), states.join(", "))
    };
    pods.into_iter().map(line).collect()
}

/// Those that could explain the pod's end: its node was stopped, drained or out of memory while the pod was there.
fn telling_node_events(each: &PodFacts) -> impl Iterator<Item = &Arc<Event>> {
    use Signal::{NodeDrained, NodeNotReady, NodeOutOfMemory, NodeRemoved, NodeStopped};
    let pod = &each.pod;
    each.node_events.iter().filter(move |event| {
        let is_too_late = pod.has_ended() && event.first > pod.ended() + NODE_REPORTS_WITHIN;
        let tells =
            matches!(Signal::of(event), Some(NodeDrained | NodeNotReady | NodeOutOfMemory | NodeRemoved | NodeStopped));
        tells && event.last >= pod.meta.created && !is_too_late
    })
}

fn timeline(facts: &Facts, checked: &Checked) -> Vec<String> {
    let workloads = || facts.runs.iter().chain([facts]).flat_map(Facts::family);
    let created = workloads()
        .map(|workload| (workload.meta.created, workload.meta.key.to_string(), "Created".into(), String::new()));
    let events = facts
        .runs
        .iter()
        .chain([facts])
        .flat_map(|facts| &facts.events)
        .chain(all_pods(facts).flat_map(|pod| pod.events.iter().chain(telling_node_events(pod))));
    // Our own Events are left out where there is a history, which says the same and outlives them.
    let has_history = !checked.status.history.is_empty();
    let events = events.filter(|event| !(event.is_ours && has_history)).map(|event| {
        let repeats =
            if event.count > 1 { format!(" ({} times, last at {})", event.count, event.last) } else { String::new() };
        let about = event.meta.owner_key().map(|key| key.to_string()).unwrap_or_default();
        (
            event.first,
            about,
            event.reason.clone(),
            format!("{}{repeats}", Text::abridge(&event.message.on_one_line(), 200)),
        )
    });
    let history = checked.status.history.iter().map(|entry| {
        let action = entry
            .decision
            .as_ref()
            .map(|action| format!(" [rule {}: {}, {}]", action.rule, action.action, action.outcome));
        (
            entry.time,
            "jobwarden".into(),
            entry.cause.clone(),
            format!("{}{}", entry.message, action.unwrap_or_default()),
        )
    });
    let mut entries: Vec<_> =
        created.chain(events).chain(history).filter(|(time, ..)| time.known().is_some()).collect();
    entries.sort_by_key(|(time, ..)| *time);
    // Pods may share a node.
    entries.dedup();
    entries.into_iter().map(|(time, source, what, message)| format!("{time}\t{source}\t{what}\t{message}")).collect()
}
