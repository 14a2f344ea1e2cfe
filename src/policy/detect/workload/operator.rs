//! Whether a workload waits on an operator that is dead, or on one that ignores it.

use crate::{
    api::{Memory, Phase, Time, Truth},
    policy::{Cause, Explanation, Facts, Finding, diagnose::last_words, liveness::Operator},
    records::{Category, Kind, PodPhase, PodSource},
};

/// The objects that can explain why a workload has no pod.
const EXPLANATIONS: [Category; 5] =
    [Category::Pod, Category::Event, Category::QueueEntry, Category::PodGroup, Category::WorkloadPart];

/// Whether something that cannot be seen may explain its wait.
pub(super) fn may_be_explained(facts: &Facts) -> bool {
    EXPLANATIONS.into_iter().any(|category| facts.access.hides_any_of(category))
}

/// Whether the workload can only go on through this operator.
fn depends_on(facts: &Facts, operator: &Operator) -> bool {
    let workload = &facts.workload;
    if !workload.managed_by.is_empty() {
        return false;
    }
    if operator.is_queue() {
        return workload.suspended && facts.admission.as_ref().is_some_and(|admission| admission.active);
    }
    let is_of_missing_delegate = operator.kind != workload.kind() && facts.delegate().is_none();
    if workload.suspended || is_of_missing_delegate {
        return false;
    }
    match operator.kind.pod_source {
        PodSource::Runs => false,
        PodSource::Delegate(_) => facts.delegate().is_none_or(|child| child.end().is_some() || child.suspended),
        PodSource::Jobs => {
            let has_failed_job = facts.children.iter().any(|child| child.end().is_some_and(|end| end.failed));
            has_failed_job || facts.active_jobs().next().is_none()
        }
        PodSource::Operator | PodSource::Children | PodSource::Parts => {
            let is_idle = !facts.is_running() && facts.pods().all(|pod| pod.has_ended());
            facts.missing_pods() > 0 || is_idle
        }
    }
}

/// Whether there is no trace of work on the workload. The cache looks for its operator's backlog only then.
pub fn may_wait_for_backlog(facts: &Facts) -> bool {
    facts.pods().all(|pod| pod.gone) && facts.operators.iter().any(|operator| is_late(facts, operator))
}

/// Whether a healthy operator would have changed something by now.
fn is_late(facts: &Facts, operator: &Operator) -> bool {
    if !depends_on(facts, operator) {
        return false;
    }
    if operator.is_queue() {
        return facts.admission.as_ref().is_some_and(|admission| admission.admitted);
    }
    let progress = &facts.workload.progress;
    let is_untouched = !progress.seen && facts.children.is_empty() && facts.gang.is_none();
    if is_untouched {
        return true;
    }
    // The Job controller may back off for ten minutes, so it is late only if it has not noticed a resumption.
    if operator.kind == Kind::JOB {
        return progress.suspended.is_some();
    }
    let has_no_pods = facts.access.sees_all(Kind::POD) || progress.active == 0 && !progress.running;
    has_no_pods && facts.workload.desired_pods > 0 && facts.active_jobs().next().is_none()
}

/// Adds `OperatorDown` or `OperatorUnresponsive` if one holds. Returns when the latter will, if that is still to come.
pub fn add_finding(
    findings: &mut Vec<Finding>,
    facts: &Facts,
    memory: &mut Memory,
    resumed: Time,
    now: Time,
) -> Option<Time> {
    let start = facts.workload.meta.created.max(resumed);
    let stored = memory.owed_since.take();
    let with = |alive| facts.operators.iter().filter(move |operator| operator.alive == alive);
    if let Some(dead) = with(Truth::False).find(|operator| depends_on(facts, operator)) {
        findings.push(down(facts, dead, start));
        return None;
    }
    // What the operator owes a workload in such a state cannot be told.
    let unknown_state = &facts.workload.remarks().unknown_state;
    if !unknown_state.is_empty() {
        if findings.is_empty() && !facts.is_running() {
            let message =
                format!("Its operator reports the state \"{unknown_state:.80}\", which jobwarden does not know");
            findings.push(Finding::new(Cause::Starting, start, message).estimated());
        }
        return None;
    }
    let is_explained = findings.iter().any(|finding| finding.cause != Cause::Starting);
    if is_explained || may_be_explained(facts) || !may_wait_for_backlog(facts) {
        return None;
    }
    let operator = with(Truth::True).find(|operator| is_late(facts, operator))?;

    let let_in = [&facts.admission, &facts.gang].into_iter().flatten().map(|admission| admission.since);
    let estimate = let_in.chain([facts.workload.progress.taken_up]).fold(start, Time::max);
    let began = stored.unwrap_or_else(|| facts.first_seen(estimate, now));
    memory.owed_since = Some(began);
    let due = began.max(start).max(operator.since).max(facts.backlog) + operator.timeout;
    if now < due {
        return Some(due);
    }
    let owed = if operator.is_queue() { "has admitted it and not resumed it" } else { "has made no pod for it" };
    let alive = format!("Operator \"{}\" is alive, but {owed}", operator.probe);
    let message = match last_words::latest_error(facts) {
        Some(error) => Explanation::new(alive, &error, "Read the operator's log"),
        None => format!(
            "{alive} and nothing explains the wait. Read the operator's log, and check that it watches this namespace"
        )
        .into(),
    };
    findings.push(Finding { not_before: due, ..Finding::new(Cause::OperatorUnresponsive, due, message) });
    None
}

fn down(facts: &Facts, operator: &Operator, start: Time) -> Finding {
    let message = format!(
        "Operator \"{}\" is down: {}. Bring it back, and the workload goes on",
        operator.probe, operator.message
    );
    let since = operator.since.max(start);
    let finding = Finding { not_before: since, ..Finding::new(Cause::OperatorDown, since, message) };
    // A workload that was running may have come to need its operator long after that died.
    let was_waiting = facts
        .previous
        .as_ref()
        .is_none_or(|status| status.phase == Phase::Waiting && status.cause != Cause::OperatorDown.name());
    let finding = match facts.pods().map(|pod| pod.ended()).max() {
        None if was_waiting => finding,
        last => Finding { since: since.max(last.unwrap_or_default()), ..finding }.estimated(),
    };
    let any = |phase| facts.pods().any(|pod| pod.phase == phase);
    let jobs = || facts.children.iter().filter(|child| child.kind() == Kind::JOB);
    let jobs_done = jobs().next().is_some() && jobs().all(|job| job.end().is_some_and(|end| !end.failed));
    if jobs_done || any(PodPhase::Succeeded) && !any(PodPhase::Failed) {
        return finding.doubted("its pods have succeeded, so the work may be done");
    }
    finding
}
