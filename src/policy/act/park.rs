//! `Park`: stop a workload until its template changes.

use super::{fail, gate::Withheld};
use crate::{
    api::{Memory, Parked, StoppedBy, Text, Time, Truth},
    policy::{
        Action, Cause, Facts, RuleMatch, Subject, Write,
        outdated::{self, runs},
    },
    records::{Category, Pod, Workload},
};

pub(super) fn plan(matched: &RuleMatch, facts: &Facts, memory: &Memory, now: Time) -> Result<Action, Withheld> {
    if let Some(schedule) = &facts.schedule {
        return plan_for_run(matched, facts, &schedule.cron_job);
    }
    let RuleMatch { finding, rule } = matched;
    fail::check_managed_here(facts)?;
    if let Some(why) = facts.workload.abilities.no_park {
        return Err(Withheld::because(why));
    }
    let is_stale = |pod: &Pod| {
        let is_left_over = pod.meta.is_deleting() && !outdated::is_of_revision(&pod.meta, &facts.workload);
        is_left_over || !outdated::is_of_template(&pod.meta, memory)
    };
    if finding.subject == Subject::Workload && finding.pod.as_deref().is_some_and(is_stale) {
        return Err(Withheld::because("the pod was made from an earlier template"));
    }
    // The operator of a custom kind has a webhook, which refuses an edit while it is down.
    if facts.operators.iter().any(|operator| operator.alive == Truth::False && operator.kind.is_custom) {
        return Err(Withheld::Until("its operator is back"));
    }
    let is_about_schedule = matches!(finding.cause, Cause::ScheduleInvalid | Cause::ScheduleMissed);
    let mark = Parked {
        fingerprint: outdated::fingerprint(facts),
        cause: finding.cause.into(),
        message: finding.explanation.to_string().into(),
        rule: rule.name.clone(),
        since: now,
        checkable: finding.checkable,
        stopped_by: who_stops(facts)?,
        schedule: if is_about_schedule { outdated::schedule(&facts.workload) } else { Text::EMPTY },
    };
    Ok(Write::Park(mark).for_rule(&rule.name, finding, "to park it"))
}

/// The CronJob is parked first, and its blocked run is then failed.
fn plan_for_run(matched: &RuleMatch, facts: &Facts, cron_job: &Workload) -> Result<Action, Withheld> {
    if matched.finding.failed {
        return Err(Withheld::because("it is the CronJob that is parked, and this run is not blocked"));
    }
    if cron_job.parked.is_none() && runs::is_current(facts, cron_job) {
        return Err(Withheld::Until("its CronJob is parked"));
    }
    fail::plan(matched, facts)
}

/// Kueue undoes an outsider's suspend, so what it has admitted is stopped through it.
fn who_stops(facts: &Facts) -> Result<StoppedBy, Withheld> {
    let workload = &facts.workload;
    let is_labelled = workload.queue_name().is_some() && workload.kind().is_queued_whole();
    match &facts.admission {
        Some(admission) if admission.active => Ok(StoppedBy::Kueue),
        Some(_) => Ok(StoppedBy::Owner),
        None if is_labelled && facts.access.hides_any_of(Category::QueueEntry) => {
            Err(Withheld::because("its Kueue Workload cannot be read"))
        }
        None if is_labelled && workload.suspended => Err(Withheld::Until("Kueue has made its Workload")),
        None if workload.suspended => Ok(StoppedBy::Owner),
        None => Ok(StoppedBy::Jobwarden),
    }
}
