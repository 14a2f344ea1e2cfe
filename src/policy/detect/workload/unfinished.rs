//! A step that a controller began, and has not finished in far longer than it takes. These are only reported.

use super::operator::may_be_explained;
use crate::{
    api::{Seconds, Time},
    policy::{
        Cause, Context, Explanation, Facts, Finding, Signal,
        diagnose::{PATIENCE, failed_pod, pod::start_up::WARNING_LIFETIME, signals::UNRECOGNISED},
    },
    records::{Kind, Pod, PodPhase, PodSource, Restart, Workload},
};

/// How late a busy controller may be in enforcing a deadline.
const LATE: Seconds = 180;

fn overdue(since: Time, message: String) -> Finding {
    let finding =
        Finding::new(Cause::OperatorUnresponsive, since, message).doubted("its work may be done, or yet go on");
    Finding { not_before: since, patience: PATIENCE, ..finding }
}

/// Why a workload whose work has ended does not.
pub fn end(facts: &Facts) -> Option<Finding> {
    if facts.workload.kind().pod_source == PodSource::Children
        && let Some(finding) = ended_submitter(facts)
    {
        return Some(finding);
    }
    if facts.pods().any(|pod| pod.is_live()) {
        return None;
    }
    let Some(pod) = facts.pods().find(|pod| pod.phase == PodPhase::Succeeded && pod.tracked && !pod.gone) else {
        return unnoticed_success(facts);
    };
    let fix = "Check whether admission refuses the Job controller's update of the pod";
    Some(overdue(
        pod.ended(),
        format!("Pod \"{}\" has succeeded, and still has its Job's finalizer. {fix}", pod.name()),
    ))
}

/// A workflow or a driver may go on without a pod. Any other operator owes the next step at once.
fn unnoticed_success(facts: &Facts) -> Option<Finding> {
    let last = facts.pods().filter(|pod| pod.phase == PodPhase::Succeeded).max_by_key(|pod| pod.ended())?;
    let owner = facts.owner_of(last).filter(|owner| owner.end().is_none() && owner.job_terms.is_none())?;
    let has_one_pod = owner.has_pods_on_demand && owner.abilities.restart == Restart::HoldVerdict;
    let message = format!(
        "Pod \"{}\" has succeeded, none is left at work, and {} has not ended. Read its operator's log",
        last.name(),
        owner.meta.key
    );
    (has_one_pod || !owner.has_pods_on_demand).then(|| overdue(last.ended(), message))
}

/// No timer is set for this, since nearly every deadline is kept. The next resync finds it.
pub fn deadline(facts: &Facts) -> Option<Finding> {
    facts.workload.progress.started.known()?;
    let message =
        "Its activeDeadlineSeconds have passed, and its controller has not ended it. Read that controller's log";
    Some(Finding {
        patience: LATE,
        ..overdue(facts.workload.deadline_at()?.max(facts.workload.edited), message.into())
    })
}

/// Why a workload that seems only to be starting, and has no pod, gets none.
pub fn start(facts: &Facts, resumed: Time, now: Time) -> Option<Finding> {
    if facts.pods().any(|pod| pod.is_live()) || may_be_explained(facts) {
        return None;
    }
    other_warning(facts, resumed, now).or_else(|| job_without_pods(facts, resumed))
}

fn other_warning(facts: &Facts, resumed: Time, now: Time) -> Option<Finding> {
    let last_progress = facts.pods().map(|pod| pod.meta.created.max(pod.ended())).fold(resumed, Time::max);
    let event = facts.events.iter().rfind(|event| Signal::of(event) == Some(Signal::OtherWarning))?;
    let raw = format!("{}: {}", event.reason, event.message);
    let message = Explanation::new("It has not started, and keeps getting a warning", &raw, UNRECOGNISED.fix);
    let finding = Finding { raw: raw.into(), ..Finding::new(Cause::Unknown, event.first.max(last_progress), message) };
    let keeps_coming = event.last > finding.since + 60 && now < event.last + WARNING_LIFETIME;
    keeps_coming.then(|| finding.doubted("the warning may not be what holds it up"))
}

/// The Job controller makes a Job's first pods as it starts it, or says why it cannot.
fn job_without_pods(facts: &Facts, resumed: Time) -> Option<Finding> {
    let (job, progress) = (&facts.workload, &facts.workload.progress);
    let has_had_none = job.job_terms.as_ref()?.succeeded == 0 && progress.failed == 0 && progress.active == 0;
    let is_all_seen = facts.access.sees_all(Kind::POD) && facts.access.sees_all(Kind::EVENT);
    let since = facts.events.iter().map(|event| event.last).fold(progress.started.known()?.max(resumed), Time::max);
    let message =
        "The Job controller has started it, has made no pod, and says nothing of why. Read that controller's log";
    (has_had_none && is_all_seen && job.desired_pods > 0 && facts.pods.is_empty())
        .then(|| overdue(since, message.into()).estimated())
}

/// A pod that has failed, and that its operator neither replaces nor takes for the workload's end.
pub fn failure(facts: &Facts) -> Option<Finding> {
    let lacks_pods = facts.missing_pods() > 0;
    let is_left = |pod: &Pod| {
        let is_awaited = |owner: &Workload| owner.job_terms.is_none() && lacks_pods || owner.step_of(pod).is_some();
        let is_operators = facts.owner_of(pod).is_some_and(|owner| is_awaited(owner));
        pod.phase == PodPhase::Failed
            && !pod.gone
            && !pod.meta.is_deleting()
            && is_operators
            && !facts.is_left_in_place(pod)
    };
    let failures =
        facts.pods.iter().filter(|each| is_left(&each.pod)).filter_map(|each| failed_pod(each, facts.policy()));
    let first = failures.min_by_key(|finding| finding.since)?;
    let finding = Finding { failed: false, not_before: first.since, patience: PATIENCE, ..first };
    Some(finding.within(Context::NotReplaced).doubted("the failure has been ruled on already"))
}

fn ended_submitter(facts: &Facts) -> Option<Finding> {
    let mut jobs = facts.children.iter().filter(|child| child.kind() == Kind::JOB && !child.meta.is_deleting());
    let (job, end) = jobs.find_map(|job| Some((job, job.end()?)))?;
    Some(overdue(end.time, format!("Its Job \"{}\" has ended, and it has not. Read its operator's log", job.name())))
}

/// Kueue frees an evicted workload's quota once its pods are gone, and queues it again.
pub fn eviction(facts: &Facts) -> Option<Finding> {
    let entry = facts.admission.as_ref().filter(|entry| entry.is_being_evicted && entry.active)?;
    let is_stopped = facts.workload.suspended && facts.pods().all(|pod| pod.has_ended());
    let message = format!(
        "Kueue has evicted Workload \"{}\", and has not freed its quota. Read Kueue's log",
        entry.meta.key.name
    );
    is_stopped.then(|| overdue(entry.requeued, message).estimated())
}
