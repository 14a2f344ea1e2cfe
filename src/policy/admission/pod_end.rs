//! What the status webhook changes in the write that ends a pod.

use std::sync::Arc;

use crate::{
    api::{Seconds, Text, Time},
    policy::{
        Cause, Facts, Finding, Method, diagnose,
        retry::{self, budget},
    },
    records::{Pod, PodFacts, PodPhase, Protection, State},
};

/// If no leader has deleted a pod that we keep `Pending` by then, it fails as it would have without us.
const MAX_KEPT_PENDING: Seconds = 60;
/// The same for one that is being deleted, since a drain waits for it.
const MAX_DELAY_OF_DRAIN: Seconds = 30;

#[derive(Debug, Default, PartialEq)]
pub struct Marks {
    /// The phase to write in place of the kubelet's.
    pub phase: Option<PodPhase>,
    pub cause: Option<(Cause, String)>,
    /// The rule that grants a free retry, and how that is given.
    pub retry: Option<(Text, Method)>,
}

/// Of the workload's pods, `facts` has only those that are marked for a free retry. `granted` counts the retries that
/// were granted a moment ago, and whose marks the cache does not show yet.
pub fn on_pod_end(before: &Pod, after: &PodFacts, facts: &Facts, granted: u32, now: Time) -> Marks {
    if let Some(phase) = repeated(before, &after.pod, now) {
        return Marks { phase: Some(phase), ..Marks::default() };
    }
    let pod = on_our_clock(&after.pod, now);
    let is_cut_short = only_succeeded_in_stopping(before, &pod, facts);
    let fails_under_a_policy = pod.phase == PodPhase::Failed && facts.policy.is_some();
    if before.phase == PodPhase::Failed || pod.is_withdrawn() || !is_cut_short && !fails_under_a_policy {
        return Marks::default();
    }
    let failed = PodFacts { pod: Arc::new(Pod { phase: PodPhase::Failed, ..pod }), ..after.clone() };
    let Some(finding) = diagnose::failed_pod(&failed, facts.policy()) else { return Marks::default() };
    let retry = free_retry(&finding, before, &failed.pod, facts, granted, now);
    let phase = match &retry {
        Some((_, Method::KeepPending)) => Some(PodPhase::Pending),
        _ => is_cut_short.then_some(PodPhase::Failed),
    };
    let cause = finding.cause.unrefined();
    Marks {
        phase,
        retry,
        cause: (is_cut_short || finding.doubt.is_none()).then_some((cause, finding.explanation.to_string())),
    }
}

/// The kubelet repeats a write that we changed. Returns the phase that has to stay.
pub fn repeated(before: &Pod, after: &Pod, now: Time) -> Option<PodPhase> {
    if let Some(mark) = before.details().retry.as_ref().filter(|_| before.is_argo_step()) {
        // The step's pod may have been marked while it ran, and have taken long to stop.
        let ended = if before.phase == PodPhase::Running { now } else { mark.time.max(before.finished()) };
        let limit = if before.meta.is_deleting() { MAX_DELAY_OF_DRAIN } else { MAX_KEPT_PENDING };
        // One that was only marked has come to its end by itself.
        let was_stopped = before.phase == PodPhase::Pending || before.details().is_expired || before.meta.is_deleting();
        return (was_stopped && !before.has_ended() && now < ended + limit).then_some(PodPhase::Pending);
    }
    let stays = match (before.phase, after.phase) {
        (PodPhase::Failed, PodPhase::Succeeded) => before.has_our_conditions(),
        (PodPhase::Pending, PodPhase::Failed) => {
            let mark = before.details().retry.as_ref();
            !before.details().reason.is_empty() && mark.is_some_and(|mark| now < mark.time + MAX_KEPT_PENDING)
        }
        _ => false,
    };
    stays.then_some(before.phase)
}

/// Under `podReplacementPolicy: Failed`, a deleted pod that traps SIGTERM and exits 0 would
/// complete its unfinished Job.
fn only_succeeded_in_stopping(before: &Pod, pod: &Pod, facts: &Facts) -> bool {
    let names_retry = facts.owner_of(pod).and_then(|owner| owner.protection()).is_some_and(Protection::names_retry);
    let was_at_work = !before.has_ended() && !retry::has_finished_work(before, facts.policy());
    pod.phase == PodPhase::Succeeded && pod.tracked && names_retry && was_at_work && diagnose::was_cut_short(pod)
}

/// The pod with its exit times moved to our clock. The kubelet has only just marked it unready, so the time of that
/// condition shows how far the node's clock is behind.
fn on_our_clock(pod: &Pod, now: Time) -> Pod {
    let mut pod = pod.clone();
    let unready = pod.details().unready;
    if pod.phase == PodPhase::Succeeded && pod.finished().known().is_some() && unready >= pod.finished() {
        for container in &mut pod.containers {
            if let State::Exited(exit) = &mut container.state {
                exit.finished = exit.finished + (now - unready).max(0);
            }
        }
    }
    pod
}

fn free_retry(
    finding: &Finding,
    before: &Pod,
    pod: &Pod,
    facts: &Facts,
    granted: u32,
    now: Time,
) -> Option<(Text, Method)> {
    let owner = facts.owner_of(pod)?;
    let is_counted_already =
        owner.job_terms.as_ref().is_some_and(|terms| !pod.tracked || terms.being_charged.contains(&pod.meta.uid));
    if pod.has_retry_mark() || is_counted_already || owner.end().is_some() {
        return None;
    }
    let rule = retry::granting_rule(finding, facts)?;
    match retry::method(finding.cause, before, pod, facts).ok()? {
        // The reconciler restarts it, and the pod has to be counted if that does not happen.
        Method::RestartGang | Method::RestartPods => None,
        Method::KeepPending if !retry::method::can_keep_pending(pod) => None,
        method => (retry::left(facts, now).min(budget::left_of_rule(&rule, facts)) > granted).then_some((rule, method)),
    }
}
