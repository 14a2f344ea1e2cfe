//! A wait that nothing is known to end, and in which nothing has changed for an hour.

use super::operator::may_be_explained;
use crate::{
    api::{Seconds, Text, Time, names},
    policy::{
        Cause, Context, Explanation, Facts, Finding, Signal,
        diagnose::{about_pod, last_words, signals},
    },
    records::{Kind, Pod, PodFacts, PodSource},
};

/// Over an hour.
pub const STALLED_AFTER: Seconds = 3601;
/// A scheduling gate with one of these in its name is a queue's, and may rightly stay for days.
const OF_A_QUEUE: [&str; 5] = ["kueue", "queue", "quota", "admission", "provisioning"];

/// `findings` have their clocks, and are in order. Returns when to look again.
pub fn add(findings: &mut Vec<Finding>, facts: &Facts, now: Time) -> Option<Time> {
    if findings.iter().any(|finding| !finding.cause.is_waiting()) || may_be_explained(facts) {
        return None;
    }
    let finding = match findings.first() {
        Some(wait) => of_wait(wait, facts)?,
        None => worker_that_does_not_start(facts)?,
    };
    let due = finding.since.known()? + STALLED_AFTER;
    if now >= due {
        findings.insert(0, Finding { cause: Cause::Stalled, ..finding.within(Context::Unchanged) });
    }
    Some(due)
}

/// A step that its operator owes it, whether or not its pods run. `update_clocks` holds this back for an hour.
pub fn by_operator(facts: &Facts, is_running: bool) -> Option<Finding> {
    if may_be_explained(facts) {
        return None;
    }
    let workload = &facts.workload;
    let makes_its_pods = workload.job_terms.is_none() && workload.kind().pod_source == PodSource::Operator;
    let is_counted = makes_its_pods && workload.needs_all_pods() && workload.remarks().unknown_state.is_empty();
    let what = match (workload.remarks().passing_state.as_str(), facts.missing_pods()) {
        ("", missing @ 1..)
            if is_running
                && is_counted
                && facts.access.sees_all(Kind::POD)
                && facts.pods().all(|pod| pod.is_live()) =>
        {
            let needed = workload.desired_pods;
            format!("It has {} of {needed} pods, and its operator makes no more", needed.saturating_sub(missing))
        }
        ("", _) => return None,
        (state, _) => format!("Its operator has left it in the state \"{state:.80}\""),
    };
    let said = last_words::latest_error(facts).unwrap_or_default();
    let since = facts.pods().map(|pod| pod.ended()).fold(workload.progress.started, Time::max);
    let finding = Finding::new(Cause::Stalled, since, Explanation::new(what, &said, "Read that operator's log"));
    Some(Finding { patience: STALLED_AFTER, ..finding.estimated().within(Context::Unchanged) })
}

/// With the time of its last change.
fn of_wait(wait: &Finding, facts: &Facts) -> Option<Finding> {
    let with = |since, explanation| Some(Finding { since, explanation, ..wait.clone() });
    let advising = |fix: &'static str| Explanation { fix: fix.into(), ..wait.explanation.clone() };
    match (wait.cause, &wait.pod) {
        (Cause::Starting, Some(pod)) => {
            let each = facts.pods.iter().find(|each| each.pod.name() == pod.name())?;
            with(wait.since.max(last_step(each, facts)), advising("Describe that pod"))
        }
        (Cause::Starting, None) if is_owed_a_step(wait, facts) => {
            let last_end = facts.pods().map(|pod| pod.ended()).chain(facts.children.iter().map(|it| it.meta.created));
            with(last_end.fold(wait.since.max(facts.backlog), Time::max), advising("Read its controller's log"))
        }
        (Cause::Queued, Some(pod)) if has_only_forgotten_gates(pod, facts) => {
            with(wait.since, advising("Check the controller that is to remove that gate"))
        }
        (Cause::Queued, None) => {
            let what = format!(
                "It waits for lock \"{}\", which no other workload holds, and none of its own pods runs",
                facts.needs.abandoned_lock.as_ref()?
            );
            with(
                wait.since,
                Explanation::new(
                    what,
                    &wait.explanation.quoted,
                    "Check whether it waits for a lock that it holds itself, and read its controller's log",
                ),
            )
        }
        _ => None,
    }
}

/// A pipeline may have no pod for days, as while it waits for an approval. So there its controller has to say more.
fn is_owed_a_step(wait: &Finding, facts: &Facts) -> bool {
    let workload = &facts.workload;
    let asks_for_no_pod = workload.job_terms.is_some() && workload.pods_at_once() == 0;
    let is_judged = facts.access.sees_all(Kind::POD) || workload.progress.active == 0 && !workload.progress.running;
    let is_known = facts.family().all(|member| member.remarks().unknown_state.is_empty());
    let may_rest = workload.has_pods_on_demand && workload.progress.seen && !workload.meta.is_deleting();
    is_judged && is_known && !asks_for_no_pod && (!may_rest || !wait.explanation.quoted.is_empty())
}

fn has_only_forgotten_gates(pod: &Pod, facts: &Facts) -> bool {
    let is_admitted = facts.admission.as_ref().is_some_and(|entry| entry.admitted);
    let is_forgotten = |gate: &Text| match gate.as_str() {
        names::KUEUE_TOPOLOGY_GATE => is_admitted,
        _ => !OF_A_QUEUE.iter().any(|word| gate.contains(word)),
    };
    pod.details().demands.as_ref().is_some_and(|it| !it.gates.is_empty() && it.gates.iter().all(is_forgotten))
}

/// Its other pods run, so that its start is no finding of its own.
fn worker_that_does_not_start(facts: &Facts) -> Option<Finding> {
    let is_starting = |pod: &Pod| pod.is_live() && !pod.is_working() && !pod.details().is_expendable;
    let starting = facts.pods.iter().filter(|each| is_starting(&each.pod) && !each.pod.node.is_empty());
    let (since, each) = starting.map(|each| (last_step(each, facts), each)).min_by_key(|(time, _)| *time)?;
    let row = signals::row(&[], Cause::Stalled, "Describe that pod");
    Some(about_pod(&each.pod, &Text::EMPTY, "is still starting", "", row, since))
}

/// When the pod or one of its claims last got any further.
fn last_step(each: &PodFacts, facts: &Facts) -> Time {
    let of_pod = each.events.iter().filter(|event| matches!(Signal::of(event), Some(Signal::Passed(_))));
    let claims = each.pod.claims().filter_map(|name| facts.needs.claims.get(name));
    let events = of_pod.chain(claims.flat_map(|claim| &claim.events)).map(|event| event.last);
    let start = each.pod.meta.created.max(each.pod.started).max(each.pod.finished());
    events.fold(start, Time::max)
}
