//! Delays a replacement pod, or restores its index's failure count. The Job controller never counts a pod that was
//! retried for free, so it does not back off, and starts that index's count again from zero.

use std::sync::Arc;

use crate::{
    api::{Seconds, Time},
    policy::detect::PACED,
    records::{Note, Pod, PodPhase, Workload},
};

const FIRST_DELAY: Seconds = 10;
const MAX_DELAY: Seconds = 120;
/// A pod that worked for longer than this did not meet the same fault as the one before it.
const SHORT_LIFE: Seconds = 600;

#[derive(Debug, PartialEq)]
pub enum NextPod {
    AsItIs,
    /// With this count of its index's charged failures.
    WithIndexFailures(u32),
    /// Not yet. Its controller tries again by itself.
    Refused(String),
}

/// `earlier` are the owner's other pods, with those that were deleted lately.
pub fn on_pod_creation(new: &Pod, owner: &Workload, earlier: &[Arc<Pod>], now: Time) -> NextPod {
    let earlier: Vec<_> = earlier.iter().map(|pod| &**pod).filter(|pod| pod.meta.belongs_to(&owner.meta)).collect();
    if let Some((mark, rounds)) = repeated_fault(&earlier)
        && !holds_up_other_indexes(owner)
    {
        let until = mark.time + (FIRST_DELAY << (rounds - 2).min(8)).min(MAX_DELAY);
        if mark.time <= now && now < until {
            let cause = &mark.reason;
            return NextPod::Refused(format!("{PACED} until {until}, since {cause} has ended {rounds} pods in a row"));
        }
    }
    let Some(attempt) = new.details().index else { return NextPod::AsItIs };
    let free =
        earlier.iter().filter(|pod| pod.has_retry_mark() || pod.is_withdrawn()).filter_map(|pod| pod.details().index);
    match free.filter(|other| other.index == attempt.index).map(|other| other.failures).max() {
        Some(failures) if failures > attempt.failures => NextPod::WithIndexFailures(failures),
        _ => NextPod::AsItIs,
    }
}

/// The latest free retry, and how many rounds in a row had its cause, if that is more than one. Pods that were alive
/// together are one round, and a success ends the row.
fn repeated_fault<'a>(pods: &[&'a Pod]) -> Option<(&'a Note, u32)> {
    let successes = pods.iter().filter(|pod| pod.phase == PodPhase::Succeeded && !pod.has_retry_mark());
    let last_success = successes.map(|pod| pod.ended()).max().unwrap_or_default();
    let mut retried: Vec<_> = pods.iter().filter_map(|pod| Some((*pod, pod.details().retry.as_ref()?))).collect();
    retried.retain(|(_, mark)| mark.time > last_success);
    retried.sort_by_key(|(pod, mark)| (mark.time, pod.meta.created));

    let (mut first_of_round, mut rounds): (Option<(&Pod, &Note)>, u32) = (None, 0);
    for &(pod, mark) in &retried {
        match first_of_round {
            Some((first, its_mark)) if its_mark.reason == mark.reason && mark.time - pod.meta.created <= SHORT_LIFE => {
                // Timestamps are whole seconds, so a pod of the same second may be a peer, unless it has the same name.
                if pod.meta.created > its_mark.time || pod.name() == first.name() {
                    (first_of_round, rounds) = (Some((pod, mark)), rounds + 1);
                }
            }
            _ => (first_of_round, rounds) = (Some((pod, mark)), 1),
        }
    }
    if rounds > 1 { Some((retried.last()?.1, rounds)) } else { None }
}

/// A refusal ends a whole batch of creations, and under `backoffLimitPerIndex` one index does not wait for another.
fn holds_up_other_indexes(owner: &Workload) -> bool {
    let is_per_index = owner.job_terms.as_ref().is_some_and(|terms| terms.backoff_limit_per_index.is_some());
    is_per_index && owner.desired_pods > owner.progress.active.saturating_add(1)
}
