//! What is new in a pass, as lines of the guard's history.

use super::{
    Finding,
    facts::{Facts, Kind},
    plan::{audited, ruling},
    retry,
    tally::Counted,
    verdict::Verdict,
};
use crate::api::{Action, GuardStatus, HistoryEntry, Outcome, Phase, Ruling, Text, Time};

pub const MAX_ENTRIES: usize = 20;
/// Of pods that fail together, so many get a line of their own.
const MAX_FAILURES_PER_PASS: usize = 3;
const MAX_MESSAGE_BYTES: usize = 1024;

fn line(time: Time, cause: &str, message: &str) -> HistoryEntry {
    HistoryEntry {
        time,
        cause: cause.into(),
        message: (&*Text::abridge(message, MAX_MESSAGE_BYTES)).into(),
        ..HistoryEntry::default()
    }
}

fn of_finding(finding: &Finding, time: Time, decision: Option<Ruling>) -> HistoryEntry {
    let node = finding.pod.as_ref().map(|pod| pod.node.clone()).unwrap_or_default();
    HistoryEntry { pod: finding.pod_name(), node, decision, ..line(time, finding.cause.name(), &finding.message) }
}

/// What came of a failed pod. `Fail` and `Park` get their line when they are taken.
fn ruling_on(counted: &Counted, facts: &Facts, free_retries: u32) -> Option<Ruling> {
    let pod = counted.finding.pod.as_ref().filter(|_| facts.workload.kind() != Kind::CronJob)?;
    if let Some(mark) = &pod.details().retry {
        let message = "The pod is replaced at no cost to the workload's own budget".into();
        return Some(Ruling { action: Action::Retry, rule: mark.message.clone(), outcome: Outcome::Taken, message });
    }
    let rule = counted.rule?;
    match rule.action {
        Action::Report => Some(ruling(rule, Outcome::Taken, "Reported")),
        _ if facts.is_left_in_place(pod) => None,
        _ if !facts.policy().enforces() => Some(audited(rule)),
        Action::Retry => {
            Some(ruling(rule, Outcome::Skipped, format!("Not free: {}", retry::why_not_free(pod, facts, free_retries))))
        }
        Action::Fail | Action::Park => None,
    }
}

pub fn of_failures(counted: &[Counted], facts: &Facts, free_retries: u32) -> Vec<HistoryEntry> {
    counted
        .iter()
        .map(|each| of_finding(&each.finding, each.finding.since, ruling_on(each, facts, free_retries)))
        .collect()
}

/// A burst of failures must not push all else out of the history.
pub fn summarise(failures: &[HistoryEntry]) -> Vec<HistoryEntry> {
    match failures.split_at_checked(MAX_FAILURES_PER_PASS) {
        Some((first, rest @ [_, .., last])) => {
            let message = format!("{} more failed. The last: {}", rest.len(), last.message).into();
            first.iter().cloned().chain([HistoryEntry { message, ..last.clone() }]).collect()
        }
        _ => failures.to_vec(),
    }
}

/// The lines for what differs between two statuses. `news` already holds this pass's failures.
pub fn add_changes(news: &mut Vec<HistoryEntry>, facts: &Facts, verdict: &Verdict, status: &GuardStatus, now: Time) {
    let previous = facts.previous.as_deref();
    if let Some(revision) =
        facts.workload.revision.as_ref().filter(|_| previous.is_some_and(|old| old.revision < status.revision))
    {
        news.push(line(
            revision.since,
            "Released",
            &format!("Released at revision {}: {}", revision.number, revision.reason),
        ));
    }
    if let Some((old, new)) = previous
        .and_then(|old| old.resources.as_ref())
        .zip(status.resources.as_ref())
        .filter(|(old, new)| old.total != new.total)
    {
        news.push(line(now, "ResourcesChanged", &format!("The total changed from {} to {}", old.total, new.total)));
    }
    let was = |phase| previous.is_some_and(|old| old.phase == phase);
    if let Some(old) = previous
        .filter(|_| was(Phase::Stuck) && matches!(status.phase, Phase::Waiting | Phase::Running | Phase::Succeeded))
    {
        news.push(line(now, "Recovered", &format!("{} no longer blocks it", old.cause)));
    }

    let same = |a: &Ruling, b: &Ruling| (a.action, &a.rule, a.outcome) == (b.action, &b.rule, b.outcome);
    let known = || previous.into_iter().flat_map(|old| &old.history).chain(&*news);
    let is_told = |finding: &Finding, ruling: &Ruling| {
        previous.and_then(|old| old.decision.as_ref()).is_some_and(|old| same(old, ruling))
            || news.iter().any(|entry| {
                entry.cause == finding.cause.name() && entry.decision.as_ref().is_some_and(|told| same(told, ruling))
            })
    };
    let ruled = verdict
        .plan
        .ruling
        .as_ref()
        .filter(|(finding, ruling)| ruling.outcome != Outcome::Delayed && !is_told(finding, ruling));
    let found = verdict.finding.as_ref().filter(|finding| {
        let is_new = previous.is_none_or(|old| old.cause != finding.cause.name());
        // A crash loop comes and goes with each restart.
        let is_repeat = |entry: &HistoryEntry| {
            entry.cause == finding.cause.name() && (entry.pod == finding.pod_name() || finding.failed)
        };
        let repeats = if finding.failed { known().any(is_repeat) } else { known().last().is_some_and(is_repeat) };
        is_new && !repeats && !finding.cause.is_routine() && ruled.is_none_or(|(ruled, _)| ruled.cause != finding.cause)
    });
    let (found, ruled) = (
        found.map(|each| of_finding(each, each.since, None)),
        ruled.map(|(each, ruling)| of_finding(each, now, Some(ruling.clone()))),
    );
    news.extend(found.into_iter().chain(ruled));
    if status.phase == Phase::Succeeded && !was(Phase::Succeeded) && previous.is_some_and(|old| !old.history.is_empty())
    {
        news.push(line(status.since.unwrap_or(now), "Succeeded", "It succeeded"));
    }
}
