//! Holds the verdict on a workload whose pods are restarted together, and its new pods while old ones remain.

use std::sync::Arc;

use super::{Hold, is_within_limit};
use crate::{
    api::{PodRestart, Seconds, Time},
    policy::{
        Facts,
        act::gate,
        diagnose::{self, PACED},
        retry::{self, pod_restart, vanished_node::Due},
    },
    records::{Pod, Workload},
};

/// For how long the leader may owe a step of a restart, and an operator the new pods.
const PATIENCE: Seconds = 30;
/// As a declaration's `reason` gives them, or as they end.
const NEVER_HELD: [&str; 3] = ["DeadlineExceeded", "ValidationFailed", "Cancelled"];

/// Whether an operator's write to the status ends the workload or charges it a restart, for what may be a pod's fault.
pub fn is_verdict(before: &Workload, after: &Workload) -> bool {
    let charged = |gang: &Workload| gang.gang_terms.as_ref().map(|terms| terms.charged_restarts);
    let is_verdict = match after.end() {
        Some(end) if end.failed => {
            diagnose::our_failure(end).is_none() && !NEVER_HELD.iter().any(|reason| end.reason.ends_with(reason))
        }
        // A master that traps SIGTERM exits 0. A step's success stands, unless it is that of a pod which we are replacing.
        Some(_) => pod_restart::applies_to(before) && (!before.runs_steps() || before.pod_restarts() > 0),
        None => charged(after) > charged(before),
    };
    is_verdict && before.end().is_none() && is_gang(before)
}

fn is_gang(workload: &Workload) -> bool {
    workload.gang_terms.is_some() || pod_restart::applies_to(workload)
}

/// Whether the facts show what the verdict can have come from. If not, they may be behind the operator's.
pub fn has_ground_in(after: &Workload, facts: &Facts) -> bool {
    let is_success = after.end().is_some_and(|end| !end.failed);
    let is_its_own = |pod: &&Arc<Pod>| after.gang_terms.is_some() || pod.meta.belongs_to(&after.meta);
    facts.pods().filter(is_its_own).filter(|pod| !pod.gone).any(|pod| match is_success {
        true => pod.has_ended() || retry::has_succeeded(pod, after, facts.policy()),
        false => !pod.is_live() || pod.has_failed_container(),
    })
}

/// `owner` is the workload or the child that the verdict is on.
pub fn verdict(owner: &Workload, facts: &Facts, now: Time) -> Option<Hold> {
    if owner.stops_anyway(now) || !is_gang(owner) {
        return None;
    }
    let kind = owner.kind();
    let restarting = || format!("jobwarden holds this write while it restarts the {kind}'s pods for free");
    if let Some(mark) = owner.remarks().pod_restart.as_deref() {
        match mark.cleared {
            None => return is_in_hand(owner, mark, facts, now).then(|| Hold { why: restarting(), ..Hold::default() }),
            Some(cleared) if may_be_of_old_pods(owner, mark, cleared, facts, now) => {
                return Some(Hold { why: restarting(), ..Hold::default() });
            }
            Some(_) => {}
        }
    }
    let due =
        if owner.gang_terms.is_some() { retry::due_for_gang(facts, now) } else { pod_restart::due(owner, facts, now) }?;
    match due {
        Due::Restart(restart) => {
            let steps = gate::permitted(vec![restart], facts);
            (!steps.is_empty()).then(|| Hold { why: restarting(), steps, roll_call: None })
        }
        Due::RollCall(roll_call) => {
            let why =
                format!("jobwarden holds this write until the {kind}'s other nodes have shown that they are alive");
            Some(Hold { why, steps: Vec::new(), roll_call: Some(roll_call) })
        }
    }
}

/// The same for the Job controller's write that counts failed pods, of a Job for which `is_gang_job` holds.
pub fn job_verdict(job: &Workload, facts: &Facts, now: Time) -> Option<Hold> {
    let pods: Vec<_> = facts.pods().filter(|pod| pod.meta.belongs_to(&job.meta)).collect();
    let terms = job.job_terms.as_ref().filter(|terms| !terms.restarts_in_place || job.pod_restarts() > 0)?;
    let was_restarted = job
        .remarks()
        .pod_restart
        .as_deref()
        .is_some_and(|mark| mark.cleared.is_none_or(|cleared| may_be_of_old_pods(job, mark, cleared, facts, now)));
    (was_restarted || retry::would_fail(job, terms, &pods, |_| true)).then(|| verdict(job, facts, now))?
}

pub fn is_gang_job(job: &Workload) -> bool {
    job.job_terms.is_some() && pod_restart::applies_to(job)
}

/// Keeps a new pod from running beside the old ones. A pipeline's operator would take a refusal for a failure.
pub fn new_pod(gang: &Workload, facts: &Facts, now: Time) -> Option<Hold> {
    let has_old_pods = match (&gang.gang_terms, pod_restart::under_way(gang)) {
        // JobSet makes each Job anew as soon as that Job's own pods are gone.
        (Some(terms), _) => {
            let restart = terms.free_restart.as_ref().filter(|restart| is_within_limit(restart.time, now))?;
            let is_old =
                |pod: &Pod| facts.owner_of(pod).is_some_and(|job| retry::gang::is_of_earlier_attempt(job, facts));
            facts.pods().any(|pod| !pod.has_ended() && pod.meta.created <= restart.time && is_old(pod))
        }
        (None, Some(mark)) => {
            let is_early = mark.is_too_soon(now) || !pod_restart::old_pods(gang, mark, facts).is_empty();
            is_early && is_in_hand(gang, mark, facts, now)
        }
        (None, None) => false,
    };
    let is_held = has_old_pods && !gang.runs_steps() && !gang.stops_anyway(now);
    is_held.then(|| Hold { why: format!("{PACED} until the pods of the last attempt are gone"), ..Hold::default() })
}

/// Whether the leader is seeing the restart through. It owes nothing while the old pods only have to stop.
fn is_in_hand(owner: &Workload, mark: &PodRestart, facts: &Facts, now: Time) -> bool {
    let old = pod_restart::old_pods(owner, mark, facts);
    let only_waits = !old.is_empty() && old.iter().all(|each| each.pod.meta.is_deleting() && !each.pod.tracked);
    let all_old = facts.pods().filter(|pod| pod.meta.belongs_to(&owner.meta) && mark.covers(pod.meta.created));
    let last_step = all_old.map(|pod| if pod.gone { pod.meta.deleted } else { pod.details().deletion_requested });
    let owed_since = last_step.filter(|time| *time <= now + PATIENCE).fold(mark.time, Time::max);
    is_within_limit(mark.time, now) && (only_waits || now < owed_since + PATIENCE)
}

/// An operator that has yet to make all the new pods may not have seen all the old ones go.
fn may_be_of_old_pods(owner: &Workload, mark: &PodRestart, cleared: Time, facts: &Facts, now: Time) -> bool {
    let new = facts.pods().filter(|pod| pod.meta.belongs_to(&owner.meta) && pod.meta.created > mark.last_made);
    let new: Vec<_> = new.collect();
    let lacks_pods = new.len() < owner.desired_pods.max(1) as usize;
    is_within_limit(cleared, now) && now < cleared + PATIENCE && lacks_pods && new.iter().all(|pod| pod.is_live())
}
