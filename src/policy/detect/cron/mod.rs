//! What holds up a CronJob: the findings of its active runs, worst first, or else why it starts no run.

mod memory_that_worked;
mod no_success;
mod past_runs;
mod replaced_runs;
pub mod run_record;
mod schedule;
pub mod timetable;

use super::{
    clocks::track_suspension,
    update_clocks,
    workload::{Blockers, blockers},
};
use crate::{
    api::{Memory, Text, Time},
    policy::{
        Cause, Context, Facts, Finding, Observer, Subject, Wake,
        diagnose::refusal,
        outdated::runs,
        resources::{self, EffectiveResources},
    },
};

pub fn blockers_of_runs(facts: &Facts, resources: &EffectiveResources, memory: &mut Memory, now: Time) -> Blockers {
    let cron_job = &facts.workload;
    let resumed = track_suspension(facts, memory, now);
    let active: Vec<_> = facts.runs.iter().filter(|run| run.workload.end().is_none()).collect();
    let mut findings = Vec::new();
    // A dump may lack the Jobs, and a user may not be allowed to list them.
    let is_unseen = |name: &&Text| facts.runs.iter().all(|run| run.workload.name() != *name);
    let unseen_run = cron_job.cron_terms.iter().flat_map(|terms| &terms.active).find(is_unseen);
    let has_an_unseen_run = unseen_run.is_some() && facts.access.observer != Observer::Operator;
    if active.is_empty() && !has_an_unseen_run {
        let last_run = facts.runs.iter().filter_map(|run| run.workload.end()).map(|end| end.time).max();
        let started = facts.runs.iter().map(|run| run.workload.meta.created).fold(resumed, Time::max);
        let since = last_run.unwrap_or(cron_job.meta.created);
        findings.push(if cron_job.suspended {
            Finding::new(Cause::Suspended, cron_job.edited.or(since), "It is suspended, so no run is started")
                .estimated()
        } else {
            Finding { not_before: since, ..Finding::new(Cause::Idle, since, "It waits for its next run") }
        });
        if !cron_job.suspended {
            let refused = refusal::standing(facts, started);
            findings.extend(refused.or_else(|| schedule::trouble(facts, started.max(since), now)));
        }
        findings.extend(resources.finding(facts));
    }
    // A run that is not due yet has not been missed, and needs no clock.
    let next_run = findings.extract_if(.., |it| it.cause == Cause::ScheduleMissed && now < it.believed_at()).next();
    let mut wake = Wake::default();
    wake.add(next_run.map(|missed| missed.believed_at()));
    wake.add(update_clocks(&mut findings, facts, memory, resumed, now));

    let mut result = Blockers { findings, running: has_an_unseen_run, wake };
    // Nothing changes when a terminating pod's grace period ends.
    for pod in facts.runs.iter().flat_map(Facts::pods) {
        result.wake.add(pod.meta.deleted);
    }
    let at_work = active.iter().filter(|run| run.pods().any(|pod| pod.is_working() && pod.has_no_restarts()));
    let last_at_work = at_work.map(|run| run.workload.meta.created).max().unwrap_or_default();
    for run in active {
        // What blocks it is not in the template, if a later run got past that.
        let is_current = runs::is_current(run, cron_job) && run.workload.meta.created >= last_at_work;
        let subject = if is_current { Subject::CurrentRun } else { Subject::EarlierRun };
        let inner = blockers(run, &resources::effective(run), &[], &mut run.memory().clone(), now);
        result.running |= inner.running;
        result.wake.merge(&inner.wake);
        result.findings.extend(inner.findings.into_iter().map(|finding| Finding {
            subject,
            since: finding.since.max(resumed),
            ..finding.within(Context::Run(run.workload.name().clone()))
        }));
    }
    replaced_runs::carry_over(&mut result, facts, memory, resumed, now);
    // What blocks a run now comes before how the earlier ones went.
    let is_blocked = result.findings.iter().any(|finding| !finding.cause.is_waiting());
    let mut without_success = no_success::findings(facts, memory, resumed, &mut result.wake, now);
    without_success.retain(|finding| !is_blocked || finding.cause == Cause::Overdue);
    let wait = result.findings.iter().find(|finding| finding.cause.is_waiting() && !finding.cause.is_routine());
    if let Some((overrun, wait)) = without_success.iter_mut().find(|it| it.cause == Cause::Overrunning).zip(wait) {
        overrun.explanation.fix = wait.explanation.to_string().into();
    }
    result.findings.append(&mut without_success);
    let stuck_after = facts.policy().stuck_after;
    if result.running {
        result.findings.retain(|finding| !finding.cause.is_routine());
    }
    result.findings.sort_by_key(|finding| (!finding.is_overdue(stuck_after, now), finding.cause, finding.since));
    result
}
