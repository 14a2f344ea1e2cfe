//! The good reasons for a workload to have no pod at work.

use crate::{
    api::{Seconds, Time, Truth},
    policy::{
        Cause, Explanation, Facts, Finding, Wake,
        diagnose::{last_words, signals},
        facts::pods::is_at_work,
    },
    records::{Category, ContainerKind, Kind, Pod, PodPhase, Protection, State},
};

/// Kueue makes a new workload's entry within this time.
const QUEUEING: Seconds = 30;
/// A controller ends its workload, or makes the next pod, within this time of a pod's success.
const NEXT_STEP: Seconds = 10;
/// An init container that has run for longer is worth a word.
const LONG_INIT: Seconds = 600;

/// Until when a new workload's lack of an entry in its queue means nothing.
fn queued_by(facts: &Facts) -> Option<Time> {
    let workload = &facts.workload;
    let is_to_be_queued = workload.suspended && facts.admission.is_none() && workload.queue_name().is_some();
    is_to_be_queued.then_some(workload.meta.created + QUEUEING)
}

/// The init container that has run the longest, with its pod and its start, while no pod has begun its work.
fn running_init(facts: &Facts) -> Option<(Time, &Pod, &str)> {
    if facts.pods().any(|pod| pod.is_live() && pod.has_started_work()) {
        return None;
    }
    let inits = facts.pods().filter(|pod| pod.is_live()).flat_map(|pod| {
        pod.containers.iter().filter_map(move |container| match container.state {
            State::Running(since) if container.kind == ContainerKind::Init => {
                Some((since.known()?, &**pod, container.name.as_str()))
            }
            _ => None,
        })
    });
    inits.min_by_key(|(since, pod, _)| (*since, pod.name()))
}

/// What to say of a workload that counts as running, although its work has yet to begin.
pub fn long_init(facts: &Facts, now: Time) -> Option<String> {
    let (since, pod, container) = running_init(facts).filter(|(since, ..)| now >= *since + LONG_INIT)?;
    Some(format!(
        "Its work has not begun: pod \"{}\" has been in init container \"{container}\" since {since}. Read that container's log",
        pod.name()
    ))
}

/// When `held_back` or `long_init` gives another answer, although no object changes.
pub fn add_changes(wake: &mut Wake, facts: &Facts) {
    wake.add(queued_by(facts));
    wake.add(running_init(facts).map(|(since, ..)| since + LONG_INIT));
}

/// Someone has told the workload not to run here yet.
pub fn held_back(facts: &Facts, now: Time) -> Option<Finding> {
    let workload = &facts.workload;
    let suspended = |cause, message: Explanation| match workload.progress.suspended {
        Some(since) => Finding::new(cause, since, message),
        None => Finding::new(cause, workload.edited.or(workload.meta.created), message).estimated(),
    };
    if !workload.managed_by.is_empty() {
        let message = format!("It is managed by \"{}\", so its pods run elsewhere", workload.managed_by);
        let message = match facts.admission.as_ref().filter(|entry| !entry.admitted) {
            Some(entry) => Explanation::new(
                format!("{message}. It waits in Kueue's queue \"{}\"", entry.queue),
                &entry.message,
                "",
            ),
            None => message.into(),
        };
        return Some(Finding::new(Cause::ManagedElsewhere, workload.meta.created, message));
    }
    if !workload.suspended {
        return None;
    }
    Some(match (&facts.admission, workload.queue_name()) {
        (Some(entry), _) if !entry.active => {
            let what = format!("Kueue's Workload \"{}\" is deactivated", entry.meta.key.name);
            suspended(
                Cause::Suspended,
                Explanation::new(&what, &entry.message, "Set its spec.active to true to queue it again"),
            )
        }
        (Some(entry), _) if entry.admitted => {
            Finding::new(Cause::Starting, entry.since, "Kueue has admitted it, and has yet to resume it")
        }
        (Some(entry), _) => {
            let message = Explanation::new(format!("It waits in Kueue's queue \"{}\"", entry.queue), &entry.message, "");
            Finding {
                not_before: entry.requeued,
                raw: entry.message.clone(),
                ..Finding::new(Cause::Queued, entry.since.or(entry.meta.created), message)
            }
        }
        (None, Some(queue)) if !facts.access.sees_all_of(Category::QueueEntry) => {
            suspended(Cause::Queued, format!("It is suspended, and labelled for Kueue's queue \"{queue}\"").into())
        }
        (None, Some(_)) if queued_by(facts).is_some_and(|due| now < due) => {
            Finding::new(Cause::Starting, workload.meta.created, "It waits for Kueue to queue it")
        }
        (None, Some(queue)) => suspended(
            Cause::Suspended,
            format!(
                "It is suspended and labelled for queue \"{queue}\", but has no Workload. Check that Kueue runs, and manages its kind"
            ).into(),
        ),
        (None, None) if !workload.kind().has_suspend_field => {
            suspended(Cause::Suspended, Explanation::new("It is suspended", &workload.remarks().message, ""))
        }
        (None, None) => suspended(Cause::Suspended, "It is suspended. Set suspend to false to run it".into()),
    })
}

/// Its own operator holds it back, or a part of it, and nothing else of it works.
pub fn for_its_turn(facts: &Facts) -> Option<Finding> {
    let queued = facts.family().find(|member| is_at_work(member) && member.remarks().is_queued)?;
    let message = Explanation::new("It waits for its turn", &queued.remarks().message, "");
    let since = facts.pods().map(|pod| pod.ended()).fold(queued.meta.created, Time::max);
    (!facts.pods().any(|pod| pod.is_working())).then(|| Finding::new(Cause::Queued, since, message).estimated())
}

pub fn gang(facts: &Facts) -> Option<Finding> {
    let gang = facts.gang.as_ref().filter(|gang| !gang.admitted && !facts.pods().any(|pod| pod.is_working()))?;
    let message = Explanation::new(
        format!("PodGroup \"{}\" waits for room for the whole gang", gang.meta.key.name),
        &gang.message,
        "",
    );
    // A gang that was preempted has new pods, and the same PodGroup.
    let oldest_pod = facts.pods().filter(|pod| pod.is_live()).map(|pod| pod.meta.created).min();
    let last_end =
        facts.pods().filter(|pod| !pod.is_live()).map(|pod| pod.ended().max(pod.details().deletion_requested)).max();
    let not_before = oldest_pod.max(last_end).unwrap_or_default();
    Some(Finding { not_before, raw: gang.message.clone(), ..Finding::new(Cause::Queued, gang.meta.created, message) })
}

/// Whether a controller should make a pod now, with no failed or terminating one to wait for.
pub fn is_owed_a_pod(facts: &Facts) -> bool {
    let is_terminating = |pod: &Pod| pod.meta.is_deleting() && !pod.has_ended() && !pod.was_let_go();
    facts.missing_pods() > 0 && backing_off(facts).is_none() && !facts.pods().any(|pod| is_terminating(pod))
}

/// If a pod has only just succeeded: by when its controller will have taken that in.
pub fn just_succeeded(facts: &Facts, now: Time) -> Option<Time> {
    let pods = facts.runs.iter().chain([facts]).flat_map(Facts::pods);
    let last = pods.filter(|pod| pod.phase == PodPhase::Succeeded).map(|pod| pod.ended()).max()?;
    (last - NEXT_STEP..last + NEXT_STEP).contains(&now).then_some(last + NEXT_STEP)
}

pub fn backing_off(facts: &Facts) -> Option<Finding> {
    let job = facts.active_jobs().find(|job| job.desired_pods > 0)?;
    // The Job controller knows nothing of a pod that was retried for free, unless a rule of the Job's saw to that.
    let is_known = |pod: &Pod| !pod.has_retry_mark() || job.protection().is_some_and(Protection::names_retry);
    // Nor does it wait for a pod that it has stopped itself, as on a suspension.
    let has_counted_none =
        job.progress.failed == 0 && job.job_terms.as_ref().is_some_and(|terms| terms.rules.is_empty());
    let was_stopped = |pod: &Pod| has_counted_none && pod.meta.is_deleting() && !pod.tracked && !pod.charged;
    let failed = facts.pods().filter(|pod| pod.phase == PodPhase::Failed && is_known(pod) && !was_stopped(pod));
    let last = failed.max_by_key(|pod| (pod.ended(), pod.name()));
    let wait = "The Job controller waits before the next pod, for up to 10 minutes";
    match last {
        Some(pod) => {
            Some(Finding::new(Cause::BackingOff, pod.ended(), format!("Pod \"{}\" failed. {wait}", pod.name())))
        }
        None => (job.progress.failed > 0 && job.progress.active == 0)
            .then(|| Finding::new(Cause::BackingOff, Time::UNKNOWN, format!("A pod failed. {wait}"))),
    }
}

pub fn starting(facts: &Facts, resumed: Time) -> Finding {
    let unknown = facts.operators.first().is_none_or(|operator| operator.alive == Truth::Unknown);
    let message = match (facts.pods().next(), facts.workload.progress.seen) {
        _ if facts.workload.meta.is_deleting() => "It is being deleted, and waits for its finalizers",
        (Some(_), _) => "It waits for its controller's next step",
        (None, _)
            if facts.access.hides(Kind::POD)
                || !facts.access.sees_all(Kind::POD) && facts.workload.progress.active > 0 =>
        {
            "Its pods cannot be seen"
        }
        (None, true) if facts.workload.job_terms.is_some() && facts.workload.pods_at_once() == 0 => {
            "Its parallelism is 0, so no pod is made"
        }
        (None, true) if facts.workload.has_pods_on_demand => "It has no pod, and waits for its controller's next step",
        (None, false) if unknown => {
            "Its operator has not taken it up, and nothing shows whether that operator is alive"
        }
        (None, _) => "It waits for its pods to be created",
    };
    let last_step = facts.pods().filter(|_| facts.workload.has_pods_on_demand).map(|pod| pod.ended());
    let not_before = last_step.max().unwrap_or_default();
    let since = facts.workload.meta.created.max(resumed).max(not_before);
    let remarks = facts.workload.remarks();
    let own_words =
        Some(remarks.message.clone()).filter(|said| signals::tells_of_wait(said) || !remarks.steps.is_empty());
    let said = own_words.or_else(|| last_words::latest_error(facts)).unwrap_or_default();
    let finding = Finding { not_before, ..Finding::new(Cause::Starting, since, Explanation::new(message, &said, "")) };
    if facts.workload.progress.seen { finding.estimated() } else { finding }
}
