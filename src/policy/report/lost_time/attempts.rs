//! The time that failed pods, and the runs of containers that were restarted in place, had on their nodes.

use super::{entries, is_gang};
use crate::{
    api::{Amounts, Loss, LossType, LostTime, Phase, Seconds, Text, Time},
    policy::{
        Cause, Facts,
        detect::Findings,
        diagnose,
        facts::{Entry, Ledger},
    },
    records::{Container, ContainerKind, Pod, PodFacts, PodPhase},
};

/// For how long after a failure the deletion of a peer is put down to it.
const AFTERMATH: Seconds = 300;
/// How far a node's clock may be from another's.
const SKEW: Seconds = 5;

/// The cause that an attempt is counted under, and the node of the pod at fault.
type Blame = (Text, Text);

struct Attempt<'a> {
    pod: &'a Pod,
    entry: Entry,
    from: Time,
    until: Time,
}

/// Adds the attempts that have ended since the last count.
pub fn add(lost: &mut LostTime, facts: &Facts, findings: &Findings, now: Time) {
    let ledger = Ledger::read(&lost.counted, &lost.counted_through);
    let mut counted = Vec::new();
    let mut count = |lost: &mut LostTime, attempt: Attempt, (cause, node): Blame, failures| {
        let until = attempt.until.or(now).min(now);
        let from = attempt.from.or(until).min(until);
        let seconds = if attempt.pod.node.is_empty() { 0 } else { until - from - held(lost, &attempt, facts, now) };
        let resource_seconds = Amounts::of_pod(&attempt.pod.requests).for_seconds(seconds);
        entries::add(
            &mut lost.entries,
            Loss { cause, node, from, until, resource_seconds, failures, ..Loss::default() },
        );
        counted.push(attempt.entry);
    };
    let mut stopped: Vec<_> =
        facts.withdrawn.iter().filter(|pod| pod.has_ended()).map(|pod| last_attempt(pod)).collect();
    for each in &facts.pods {
        if let Some((attempt, blame)) = restarted_run(&each.pod, facts).filter(|(it, _)| !ledger.has(it.entry)) {
            count(lost, attempt, blame, 1);
        }
        let has_failed = !matches!(each.pod.phase, PodPhase::Succeeded | PodPhase::Vanished)
            && (each.pod.has_ended() || each.pod.was_let_go());
        let Some(attempt) = has_failed.then(|| last_attempt(&each.pod)).filter(|it| !ledger.has(it.entry)) else {
            continue;
        };
        match own_failure(each, facts) {
            Some(blame) => count(lost, attempt, blame, 1),
            None => stopped.push(attempt),
        }
    }
    for attempt in stopped.into_iter().filter(|attempt| !ledger.has(attempt.entry)) {
        if let Some(blame) = reason_for_stop(attempt.pod, lost, facts, findings) {
            count(lost, attempt, blame, 0);
        }
    }
    ledger.write(&counted, &mut lost.counted, &mut lost.counted_through);
}

fn work(pod: &Pod) -> impl Iterator<Item = &Container> {
    pod.containers.iter().filter(|container| container.kind != ContainerKind::Sidecar)
}

fn last_attempt(pod: &Pod) -> Attempt<'_> {
    let restarted = work(pod).filter_map(|it| it.last_exit.as_ref()).map(|exit| exit.finished).max();
    let from = pod.started.max(restarted.unwrap_or_default());
    Attempt { pod, entry: Entry::of_pod(pod).only_once(), from, until: pod.ended() }
}

/// The latest run after which a container was restarted. The pod's status shows no earlier one.
fn restarted_run<'a>(pod: &'a Pod, facts: &Facts) -> Option<(Attempt<'a>, Blame)> {
    let exits = work(pod).filter(|it| !facts.policy().is_sidecar(pod, it)).filter_map(|it| it.last_exit.as_deref());
    let exit = exits.filter(|exit| exit.code != 0 && exit.finished.known().is_some()).max_by_key(|it| it.finished)?;
    let cause = diagnose::explain_exit(exit).cause;
    let attempt =
        Attempt { pod, entry: Entry::of_restart(pod, exit.finished), from: exit.started, until: exit.finished };
    Some((attempt, (cause.into(), pod.node.clone())))
}

/// `None` for a pod that was only deleted.
fn own_failure(each: &PodFacts, facts: &Facts) -> Option<Blame> {
    let failure =
        diagnose::failed_pod(each, facts.policy()).filter(|it| it.doubt.is_none() || each.pod.has_retry_mark())?;
    let at_fault = diagnose::first_to_fail(&failure, facts).unwrap_or(failure);
    Some((at_fault.cause.into(), at_fault.pod.map(|pod| pod.node.clone()).unwrap_or_default()))
}

/// The failure for which a pod was stopped. There is none for a suspension, or for scaling down.
fn reason_for_stop(pod: &Pod, lost: &LostTime, facts: &Facts, findings: &Findings) -> Option<Blame> {
    let stopped = pod.details().deletion_requested.or(pod.ended());
    let came_just_before = |time: Time| (time - SKEW..=time + AFTERMATH).contains(&stopped) && pod.meta.created <= time;
    let has_failed = findings.phase == Phase::Failed;
    let failures = lost.entries.iter().filter(|entry| entry.r#type == LossType::FailedAttempt && entry.failures > 0);
    let of_peer = failures
        .filter(|entry| (has_failed || is_gang(facts)) && came_just_before(entry.until))
        .max_by_key(|entry| entry.until)
        .map(|entry| (entry.cause.clone(), entry.node.clone()));
    let of_restart = || facts.last_restart().filter(|it| came_just_before(it.time)).map(|it| (it.reason, Text::EMPTY));
    let of_workload = || {
        let is_of_the_end = facts.workload.end().is_some_and(|end| stopped + AFTERMATH >= end.time);
        let finding = findings.shown().filter(|_| has_failed && is_of_the_end)?;
        Some((finding.cause.into(), finding.pod.as_ref().map(|pod| pod.node.clone()).unwrap_or_default()))
    };
    of_peer.or_else(of_restart).or_else(of_workload)
}

/// The seconds of an attempt that are counted as held while stuck.
fn held(lost: &LostTime, attempt: &Attempt, facts: &Facts, now: Time) -> Seconds {
    let pod = attempt.pod;
    let work_began = work(pod).filter_map(|it| it.latest_exit()?.started.known()).min().unwrap_or(attempt.until);
    let open = lost.holding.as_ref().map(|holding| holding.until(now));
    let overlap = |entry: &Loss| {
        // A pod that works on its own is not held up by another that is stuck.
        let held_its_work = is_gang(facts) || entry.cause == Cause::NoProgress.name() || entry.node == pod.node;
        let until = if held_its_work { attempt.until } else { work_began.min(attempt.until) };
        (until.min(entry.until) - attempt.from.max(entry.from)).max(0)
    };
    lost.entries.iter().chain(&open).filter(|entry| entry.r#type == LossType::HeldWhileStuck).map(overlap).sum()
}
