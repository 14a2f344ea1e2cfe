//! Why a CronJob that has no active run starts none.

use std::sync::Arc;

use super::timetable::Timetable;
use crate::{
    api::Time,
    policy::{
        Cause, Context, Explanation, Facts, Finding, Signal, Subject,
        diagnose::{PATIENCE, blocked_pod},
    },
    records::{CronTerms, Event, Kind},
};

/// `quiet_since` is when its last run began or ended, or it was last resumed.
pub fn trouble(facts: &Facts, quiet_since: Time, now: Time) -> Option<Finding> {
    let cron_job = &facts.workload;
    let terms = cron_job.cron_terms.as_deref()?;
    let since = quiet_since
        .max(terms.last_scheduled)
        .max(cron_job.progress.last_success)
        .max(cron_job.edited)
        .max(cron_job.meta.created)
        .known()?;
    if !terms.active.is_empty() {
        return unfinished_run(facts, terms, now);
    }
    let invalid = |raw: &str| {
        let message = Explanation::new("Its schedule never yields a run", raw, "Correct its schedule or its timeZone");
        Finding { raw: raw.into(), not_before: since, ..Finding::new(Cause::ScheduleInvalid, since, message) }
    };
    if !terms.error.is_empty() {
        let is_of_schedule = ["cron schedule", "time zone"].iter().any(|words| terms.error.contains(words));
        let refused = Explanation::new("Its next run cannot be created", &terms.error, "Correct it");
        return Some(if is_of_schedule {
            invalid(&terms.error)
        } else {
            Finding::new(Cause::PodsRefused, since, refused).estimated()
        });
    }
    let refusal =
        facts.events.iter().rfind(|event| Signal::of(event) == Some(Signal::BadSchedule) && event.last >= since);
    let zone = format!("\"{}\"", terms.time_zone);
    let is_of_this_spec =
        |event: &&Arc<Event>| event.message.contains(terms.schedule.as_str()) || event.message.contains(&zone);
    if let Some(event) = refusal.filter(is_of_this_spec) {
        return Some(invalid(&event.message));
    }
    let timetable = Timetable::of(terms)?;
    let Some(due) = timetable.next(since) else {
        return Some(Finding { patience: PATIENCE, ..invalid(&terms.schedule) });
    };
    // Without `managedFields`, it may have been resumed or rescheduled a moment ago.
    if cron_job.generation > 1 && cron_job.edited.known().is_none() {
        return None;
    }
    // An Event may show that its runs are refused.
    if facts.access.hides(Kind::EVENT) {
        return None;
    }
    let due = due + timetable.slack;
    let fix = match terms.starting_deadline {
        Some(seconds) => {
            format!("Its startingDeadlineSeconds is {seconds}: raise that, and check the CronJob controller")
        }
        None => "Check the CronJob controller".into(),
    };
    let message = format!("It has started no run since {since}, although one was due by {due}. {fix}");
    Some(Finding { not_before: due, patience: PATIENCE, ..Finding::new(Cause::ScheduleMissed, due, message) })
}

/// A run that has failed counts as active for its CronJob until its last pod has stopped.
fn unfinished_run(facts: &Facts, terms: &CronTerms, now: Time) -> Option<Finding> {
    let run = facts.runs.iter().find(|run| terms.forbids_overlap && terms.active.contains(run.workload.name()))?;
    let terminating = run.pods.iter().filter(|each| !each.pod.has_ended() && each.pod.meta.is_deleting());
    let finding = terminating.filter_map(|each| blocked_pod(each, run, now)).next()?;
    Some(Finding { subject: Subject::EarlierRun, ..finding.within(Context::RunInTheWay(run.workload.name().clone())) })
}
