//! Whether a workload waits on an operator that is dead, or on one that ignores it.

use super::{Finding, waiting};
use crate::{
    api::{Memory, Phase, Time, Truth},
    policy::{
        Cause, Operator,
        facts::{Facts, Kind, PodPhase},
    },
};

#[derive(Default)]
pub struct Debt {
    pub findings: Vec<Finding>,
    /// When the operator will have owed its change for too long.
    pub due: Option<Time>,
}

/// Whether the workload can only go on through this operator.
fn needs(facts: &Facts, operator: &Operator) -> bool {
    let workload = &facts.workload;
    if !workload.managed_by.is_empty() {
        return false;
    }
    if operator.kind == Kind::KueueWorkload {
        return workload.suspended && facts.admission.as_ref().is_some_and(|gate| gate.active);
    }
    let child = |kind| facts.children.iter().find(|child| child.kind() == kind);
    match operator.kind {
        _ if workload.suspended => false,
        Kind::CronJob => false,
        Kind::TrainJob => child(Kind::JobSet).is_none_or(|job_set| job_set.end().is_some() || job_set.suspended),
        Kind::JobSet if workload.kind() == Kind::TrainJob && child(Kind::JobSet).is_none() => false,
        // Its Jobs replace their own pods.
        Kind::JobSet => {
            let failed = facts.children.iter().any(|child| child.end().is_some_and(|end| end.failed));
            failed || waiting::active_jobs(facts).next().is_none()
        }
        _ => waiting::missing_pods(facts) > 0 || !waiting::is_running(facts) && facts.pods().all(|pod| pod.has_ended()),
    }
}

/// Whether there is no trace of work on the workload. The cache looks for a backlog only then.
pub fn may_be_owed(facts: &Facts) -> bool {
    facts.pods().all(|pod| pod.gone) && facts.operators.iter().any(|operator| owes(facts, operator))
}

/// Whether a healthy operator would have changed something by now.
fn owes(facts: &Facts, operator: &Operator) -> bool {
    let (workload, progress) = (&facts.workload, &facts.workload.progress);
    let untouched = !progress.seen && facts.children.is_empty() && facts.gang.is_none();
    needs(facts, operator)
        && match operator.kind {
            Kind::KueueWorkload => facts.admission.as_ref().is_some_and(|gate| gate.admitted),
            // A Job may rightly have no pod for ten minutes.
            Kind::Job => untouched || progress.suspended.is_some(),
            _ if untouched => true,
            _ => {
                let podless = facts.sight.complete.has(Kind::Pod) || progress.active == 0 && !progress.running;
                podless && workload.wants > 0 && waiting::active_jobs(facts).next().is_none()
            }
        }
}

pub fn debt(facts: &Facts, memory: &mut Memory, explained: bool, resumed: Time, now: Time) -> Debt {
    let start = facts.workload.meta.created.max(resumed);
    let dead = facts.operators.iter().find(|operator| operator.alive == Truth::False && needs(facts, operator));
    let mut debt =
        Debt { findings: dead.map(|operator| down(facts, operator, start)).into_iter().collect(), due: None };
    // What we cannot see might explain the wait.
    let blind =
        [Kind::Pod, Kind::Event, Kind::KueueWorkload, Kind::VolcanoGroup, Kind::SchedulerGroup, Kind::RayCluster]
            .into_iter()
            .any(|kind| facts.sight.hidden.has(kind));
    let debtor = facts.operators.iter().find(|operator| operator.alive == Truth::True && owes(facts, operator));
    let stored = memory.owed_since.take();
    let Some(operator) = debtor.filter(|_| !explained && !blind && dead.is_none() && may_be_owed(facts)) else {
        return debt;
    };

    let let_in = [&facts.admission, &facts.gang].into_iter().flatten().map(|gate| gate.since);
    let estimate = let_in.chain([facts.workload.progress.taken_up]).fold(start, Time::max);
    let began = stored.unwrap_or_else(|| facts.first_seen(estimate, now));
    memory.owed_since = Some(began);
    let due = began.max(start).max(operator.since).max(facts.backlog) + operator.timeout;
    if now < due {
        debt.due = Some(due);
        return debt;
    }
    let owed = if operator.kind == Kind::KueueWorkload {
        "has admitted it and not resumed it"
    } else {
        "has made no pod for it"
    };
    let message = format!(
        "Operator {:?} is alive, but {owed} and nothing explains the wait. Read the operator's log, and check that it watches this namespace",
        operator.probe,
    );
    debt.findings.push(Finding { not_before: due, ..Finding::new(Cause::OperatorUnresponsive, due, message) });
    debt
}

fn down(facts: &Facts, operator: &Operator, start: Time) -> Finding {
    let message =
        format!("Operator {:?} is down: {}. Bring it back, and the workload goes on", operator.probe, operator.message);
    let since = operator.since.max(start);
    let finding = Finding { not_before: since, ..Finding::new(Cause::OperatorDown, since, message) };
    // A workload that was running may have come to need its operator long after that died.
    let was_waiting =
        facts.previous.as_ref().is_none_or(|status| status.phase == Phase::Waiting && status.cause != "OperatorDown");
    let finding = match facts.pods().map(|pod| pod.ended()).max() {
        None if was_waiting => finding,
        last => Finding { since: since.max(last.unwrap_or_default()), ..finding }.estimated(),
    };
    let any = |phase| facts.pods().any(|pod| pod.phase == phase);
    let jobs = || facts.children.iter().filter(|child| child.kind() == Kind::Job);
    let jobs_done = jobs().next().is_some() && jobs().all(|job| job.end().is_some_and(|end| !end.failed));
    if jobs_done || any(PodPhase::Succeeded) && !any(PodPhase::Failed) {
        return finding.doubted("its pods have succeeded, so the work may be done");
    }
    finding
}
