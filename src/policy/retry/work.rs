//! Whether a pod has finished its work, which no retry may do again.

use crate::{
    api::Time,
    policy::{Policy, glob},
    records::{Pod, PodPhase, Restart, Workload},
};

/// Whether every container but the sidecars has exited 0.
pub fn has_finished_work(pod: &Pod, policy: &Policy) -> bool {
    work_finished_at(pod, policy).is_some()
}

/// Whether a drained pod's work exited 0 only once it was told to stop, as a program does that traps SIGTERM.
/// Timestamps are whole seconds, so an exit in the very second of the eviction counts as such.
pub fn exited_when_told(pod: &Pod, policy: &Policy) -> bool {
    let told = pod.details().disruption.as_ref().filter(|_| pod.meta.is_deleting()).and_then(|it| it.time.known());
    told.zip(work_finished_at(pod, policy)).is_some_and(|(told, finished)| finished >= told)
}

/// Whether it finished its work by itself, before anyone told it to stop. What its operator's helpers do is not its work.
pub fn has_succeeded(pod: &Pod, owner: &Workload, policy: &Policy) -> bool {
    let is_helper = |name: &str| owner.kind().helper_containers.iter().any(|pattern| glob::matches(pattern, name));
    let work = policy.work_of(pod).filter(|container| !is_helper(&container.name));
    let ends: Option<Vec<_>> =
        work.map(|it| it.exit().filter(|exit| exit.code == 0).map(|exit| exit.finished)).collect();
    let by_phase = (pod.phase == PodPhase::Succeeded).then(|| pod.ended());
    let Some(finished) = ends.into_iter().flatten().max().or(by_phase) else { return false };
    let details = pod.details();
    let deleted = (pod.meta.is_deleting() && !details.ended_before_deletion).then_some(details.deletion_requested);
    let told = details.disruption.as_ref().map(|note| note.time).or(deleted);
    // A step may have finished within its grace period, and may have published. So what its pipeline takes for a success stands.
    let passes_for_success =
        owner.runs_steps() && (by_phase.is_some() || owner.abilities.restart == Restart::HoldVerdict);
    !details.is_expired && (passes_for_success || told.is_none_or(|told| finished < told))
}

fn work_finished_at(pod: &Pod, policy: &Policy) -> Option<Time> {
    let mut latest = None;
    for container in policy.work_of(pod) {
        latest = latest.max(Some(container.exit().filter(|exit| exit.code == 0)?.finished));
    }
    latest
}
