//! The first stage: which pods, runs and restarts have ended since the guard was last stored, and what came of each.

pub mod audit;
pub mod ends;
mod otherwise;
mod outcome;
mod overcome;

use super::{Facts, Finding, Subject, Wake, outdated, retry::budget};
use crate::{
    api::{ActionStatus, Memory, Text, Time},
    records::Note,
};
use audit::Audit;
use ends::NewFailure;

pub struct Tally {
    /// In the order in which they ended, each with what a rule made of it.
    pub failures: Vec<(Finding, Option<ActionStatus>)>,
    /// Those that a rule on trial would have decided.
    pub trials: Vec<(Finding, Option<ActionStatus>)>,
    /// Ours, of the whole workload or of a part's pods.
    pub restarts: Vec<Note>,
    pub new_free_retries: Vec<FreeRetry>,
    /// With the earlier ones.
    pub free_retries: u32,
    /// The guard's, with all this counted.
    pub memory: Memory,
    pub wake: Wake,
}

/// A retry that cost nothing from the workload's own budget.
pub struct FreeRetry {
    pub cause: Text,
    pub rule: Text,
    pub node: Text,
    pub time: Time,
}

pub fn count(facts: &Facts, now: Time) -> Tally {
    let mut memory = facts.memory().clone();
    outdated::track_template(facts, &mut memory, now);
    memory.released = facts.workload.revision.as_ref().and_then(|revision| revision.since.known());
    if facts.workload.end().is_none() {
        memory.widest = Some(budget::widest(facts)).filter(|pods| *pods > 1);
    }
    let (failures, restarts) = (ends::count_workload(facts, &mut memory, now), facts.uncounted_restarts());
    let new_free_retries = new_free_retries(&failures, &restarts);
    memory.retries_by_rule.retain(|key, _| facts.policy().rules.iter().any(|rule| rule.key() == *key));
    for rule in new_free_retries.iter().filter_map(|retry| facts.policy().retry_rule(&retry.rule)) {
        budget::count_for_rule(rule, &mut memory);
    }
    let tried = |failure: &NewFailure| {
        outcome::of_trial(failure, facts, &mut memory).map(|outcome| (failure.finding.clone(), Some(outcome)))
    };
    let trials = failures.iter().filter_map(tried).collect();

    let mut audit = Audit::new(facts, &mut memory);
    let with_outcome = |failure: NewFailure| {
        let outcome = outcome::of(&failure, &mut audit, facts, now);
        (failure.finding, outcome)
    };
    let failures = failures.into_iter().map(with_outcome).collect();
    let mut wake = Wake::default();
    facts.pods().for_each(|pod| wake.add(ends::confirmed_at(pod, facts, now)));
    let free_retries = total_free_retries(facts, new_free_retries.len(), now);
    Tally { failures, trials, restarts, new_free_retries, free_retries, memory, wake }
}

fn new_free_retries(failures: &[NewFailure], restarts: &[Note]) -> Vec<FreeRetry> {
    let own = failures.iter().map(|failure| &failure.finding).filter(|finding| finding.subject == Subject::Workload);
    let of_pods = own.filter_map(|finding| {
        let pod = finding.pod.as_ref()?;
        let rule = pod.details().retry.as_ref()?.message.clone();
        Some(FreeRetry { cause: finding.cause.into(), rule, node: pod.node.clone(), time: pod.ended() })
    });
    of_pods
        .chain(restarts.iter().map(|it| FreeRetry {
            cause: it.reason.clone(),
            rule: it.message.clone(),
            node: Text::EMPTY,
            time: it.time,
        }))
        .collect()
}

fn total_free_retries(facts: &Facts, new: usize, now: Time) -> u32 {
    let stored = facts.previous.as_ref().map_or(0, |old| old.free_retries);
    // The marks on the pods that still exist are a floor, whatever has happened to the guard.
    let all_are_counted = facts.pods().all(|pod| ends::confirmed_at(pod, facts, now).is_none());
    let marked =
        if all_are_counted { facts.pods().filter(|pod| pod.has_retry_mark() && pod.has_ended()).count() } else { 0 };
    stored.saturating_add(new as u32).max(facts.count_pod_restarts().saturating_add(marked as u32)).min(i32::MAX as u32)
}
