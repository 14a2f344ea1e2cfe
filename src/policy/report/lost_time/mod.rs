//! Counts the resources that a workload's failed attempts used, and those that it held while it was stuck.
//!
//! The counts are a part of the guard's status, and are written together with the record of what has been counted. So
//! no restart or change of leader counts anything twice. No action rests on them.

mod attempts;
mod entries;
mod holding;

use crate::{
    api::{ActionState, Conditions, GuardStatus, Loss, LostTime, Phase, Time},
    policy::{Facts, count::FreeRetry, detect::Findings},
};

/// The guard's `status.lost`, and when that is next brought up to date.
pub fn count(
    facts: &Facts,
    findings: &Findings,
    retries: &[FreeRetry],
    now: Time,
) -> (Option<Box<LostTime>>, Option<Time>) {
    // A CronJob's runs have guards of their own.
    if facts.workload.kind().has_runs() || facts.workload.labels.are_of_a_drill() {
        return (None, None);
    }
    let mut lost = facts.previous.as_ref().and_then(|status| status.lost.as_deref()).cloned().unwrap_or_default();
    let held = holding::present(facts, findings, now);
    holding::settle(&mut lost, held.as_ref(), facts, now);
    attempts::add(&mut lost, facts, findings, now);
    for FreeRetry { cause, node, time, .. } in retries {
        let (cause, node, time) = (cause.clone(), node.clone(), time.or(now).min(now));
        entries::add(
            &mut lost.entries,
            Loss { cause, node, from: time, until: time, free_retries: 1, ..Loss::default() },
        );
    }
    holding::begin(&mut lost, held, now);
    let next = lost.holding.as_ref().map(holding::next_count);
    ((lost != LostTime::default()).then(|| Box::new(lost)), next)
}

/// The status that is kept of a workload that is gone.
pub fn after_deletion(mut status: GuardStatus, deleted: Time) -> GuardStatus {
    if let Some(lost) = &mut status.lost {
        holding::end(lost, deleted);
        (lost.counted, lost.counted_through) = Default::default();
    }
    if !status.phase.is_final() {
        let what = format!("It was found deleted at {deleted}, while it was {}", status.phase);
        let message = if status.message.is_empty() { what } else { format!("{what}. {}", status.message) };
        // Nothing is under way, protected or due any more.
        let mut conditions = Conditions::new(&status.conditions, 1, deleted);
        conditions.set("Progressing", false, "Deleted", message.as_str());
        status.conditions = conditions.list;
        status.decision.take_if(|decision| decision.outcome == ActionState::Delayed);
        (status.phase, status.since, status.message) = (Phase::Deleted, Some(deleted), message.into());
    }
    GuardStatus { workload_deleted: Some(deleted), memory: Default::default(), ..status }
}

/// Whether its pods work together, so that none is of use without the others.
fn is_gang(facts: &Facts) -> bool {
    let has_roles = facts.pod_sets().len() > 1 || facts.workload.kind().is_custom && facts.workload.pods_at_once() > 1;
    facts.gang.is_some() || facts.restarting_gang().is_some() || has_roles && !facts.workload.has_pods_on_demand
}
