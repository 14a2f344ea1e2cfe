//! Which of a CronJob's runs say something about the CronJob as it is now.

use crate::{
    api::{Seconds, Time},
    policy::{Facts, Observer, outdated},
    records::{Coverage, PodPhase, Workload},
};

/// How long after an edit the CronJob controller may still make a run from the old template.
const CONTROLLER_LAG: Seconds = 10;

/// Whether a run was made from the CronJob's present template since its last release, and no success has followed it.
pub fn is_current(run: &Facts, cron_job: &Workload) -> bool {
    let job = &run.workload;
    let is_followed_by_success = job.meta.created < cron_job.progress.last_success;
    is_of_template(run, cron_job) && outdated::is_of_revision(&job.meta, cron_job) && !is_followed_by_success
}

/// Like `is_current`, but also looks at the later runs. Their pods show a success before `lastSuccessfulTime` does.
pub fn counts_against(run: &Facts, facts: &Facts) -> bool {
    let has_succeeded = |other: &Facts| match other.workload.end() {
        Some(end) => !end.failed,
        None => other.pods().next().is_some() && other.pods().all(|pod| pod.phase == PodPhase::Succeeded),
    };
    let mut later = facts.runs.iter().filter(|other| other.workload.meta.created > run.workload.meta.created);
    is_current(run, &facts.workload) && !later.any(has_succeeded)
}

pub fn is_of_template(run: &Facts, cron_job: &Workload) -> bool {
    let job = &run.workload;
    let coverage = if run.is_under_kueue() { Coverage::WithoutKueueFields } else { Coverage::Full };
    // Removing a deadline changes no fingerprint, and leaves no time on record.
    if job.deadline != cron_job.deadline && cron_job.generation > 1 {
        return false;
    }
    let is_same = cron_job.fingerprint.matches(&job.fingerprint.text(coverage)) && job.deadline == cron_job.deadline;
    // A webhook may have changed the run's template, so a later run counts too, unless a person made it.
    let is_later = last_edit(run, cron_job).is_some_and(|edited| job.meta.created > edited + CONTROLLER_LAG);
    is_same || is_later && was_scheduled(job, cron_job)
}

/// An edit that only removes a field leaves no time in `managedFields`, so the CronJob's guard has to know of it too.
fn last_edit(run: &Facts, cron_job: &Workload) -> Option<Time> {
    let edited = cron_job.edited.known()?;
    match run.schedule.as_ref().and_then(|schedule| schedule.status.as_ref()).map(|status| &status.memory) {
        Some(memory) if cron_job.fingerprint.matches(&memory.template) => Some(edited).max(memory.template_since),
        None if cron_job.generation <= 1 || run.access.observer != Observer::Operator => Some(edited),
        _ => None,
    }
}

/// The CronJob controller names a run after the minute for which it is scheduled.
fn was_scheduled(run: &Workload, cron_job: &Workload) -> bool {
    let suffix = run.name().strip_prefix(cron_job.name().as_str()).and_then(|rest| rest.strip_prefix('-'));
    let scheduled = suffix.and_then(|minutes| minutes.parse::<u32>().ok()).map(|minutes| Time(i64::from(minutes) * 60));
    scheduled.is_some_and(|time| (cron_job.meta.created..=run.meta.created + CONTROLLER_LAG).contains(&time))
}
