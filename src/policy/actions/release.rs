//! What is done to a parked workload: keep it stopped, or release it.

use std::sync::Arc;

use super::Action;
use crate::{
    api::{Parked, StoppedBy, Time},
    policy::{Facts, outdated, resources::EffectiveResources},
    records::{Admission, Category, Kind, Workload},
};

pub fn while_parked(facts: &Facts, mark: &Parked, resources: &EffectiveResources, now: Time) -> Vec<Action> {
    let through_kueue = mark.stopped_by == StoppedBy::Kueue;
    if through_kueue && facts.access.hides_any_of(Category::QueueEntry) {
        return Vec::new();
    }
    let revision = facts.workload.revision_number();
    let reason = outdated::release_reason(mark, facts, resources)
        .or(was_resumed(facts, mark).then_some("someone else resumed it"));

    let mut actions = Vec::new();
    if let Some(admission) = &facts.admission {
        // This is also how a Workload that Kueue has replaced is stopped again.
        let must_stop = reason.is_none() && through_kueue && admission.active;
        let must_start = reason.is_some() && was_deactivated_by_us(admission, facts) && !admission.active;
        if must_stop || must_start {
            actions.push(Action::SetActive { admission: admission.clone(), active: must_start, revision });
        }
    }
    let restarts = start_times_to_clear(facts, mark, reason.is_some());
    // The release waits for the reconcile that these writes trigger, so that no Job resumes with its old `startTime`.
    if !restarts.is_empty() {
        return restarts;
    }
    if let Some(reason) = reason {
        let by = if facts.workload.suspended_by_owner { StoppedBy::Owner } else { mark.stopped_by };
        let suspended_by = facts.workload.suspended.then_some(by);
        actions.push(Action::Release { revision: outdated::next_revision(facts, mark, reason, now), suspended_by });
    }
    actions
}

/// Up to Kubernetes 1.35 a resumed Job's deadline runs from its old `startTime`, and some versions cannot replace that
/// time at all. Anyone may resume a parked Job, so the time is cleared right after parking. Only for a Job that has no
/// deadline, and that an earlier leader parked, does the clearing wait for the release.
fn start_times_to_clear(facts: &Facts, mark: &Parked, is_being_released: bool) -> Vec<Action> {
    let was_just_parked = facts.last_attempt.is_some();
    let needs_it = |job: &&Arc<Workload>| {
        let is_due = job.kind() == Kind::JOB && (was_just_parked || job.deadline.is_some() || is_being_released);
        is_due && job.suspended && job.progress.started.known().is_some() && job.end().is_none()
    };
    let ours = facts.family().filter(|_| mark.stopped_by == StoppedBy::Jobwarden);
    ours.filter(needs_it).map(|job| Action::ClearStartTime(job.meta.clone())).collect()
}

/// Removing the mark resumes nothing that was stopped through its Kueue Workload, so we do.
pub fn after_mark_was_removed(facts: &Facts) -> Option<Action> {
    let (admission, revision) = (facts.admission.as_ref()?, facts.previous.as_ref()?.revision);
    let is_still_stopped = !admission.active && admission.parked_revision == Some(revision);
    (outdated::has_lost_its_mark(facts) && is_still_stopped).then(|| Action::SetActive {
        admission: admission.clone(),
        active: true,
        revision,
    })
}

fn was_deactivated_by_us(admission: &Admission, facts: &Facts) -> bool {
    admission.parked_revision == Some(facts.workload.revision_number())
}

fn was_resumed(facts: &Facts, mark: &Parked) -> bool {
    match (mark.stopped_by, &facts.admission) {
        (StoppedBy::Kueue, Some(admission)) => admission.active && was_deactivated_by_us(admission, facts),
        (StoppedBy::Owner, Some(admission)) => admission.active,
        _ => !facts.workload.suspended,
    }
}
