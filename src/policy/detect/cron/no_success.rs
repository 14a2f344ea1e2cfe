//! A CronJob that starts its runs, and has no success with them.

use super::{
    past_runs::{IN_A_ROW, PastRuns, length_of, on_schedule_since},
    timetable::Timetable,
};
use crate::{
    api::{Memory, Seconds, Time, human},
    policy::{Cause, Facts, Finding, Subject, Wake, diagnose::PATIENCE, outdated::runs},
    records::{CronTerms, Workload},
};

/// How many times its longest success a run may take.
const OVERRUN: Seconds = 3;

pub fn findings(facts: &Facts, memory: &Memory, resumed: Time, wake: &mut Wake, now: Time) -> Vec<Finding> {
    let Some(terms) = facts.workload.cron_terms.as_deref().filter(|_| !facts.workload.suspended) else {
        return Vec::new();
    };
    let past = PastRuns::of(facts, memory);
    let since = past.last_success.max(facts.workload.meta.created).max(resumed);
    let active =
        facts.runs.iter().map(|run| &*run.workload).rfind(|run| run.end().is_none() && !run.meta.is_deleting());
    let mut found = Vec::from_iter(all_fail(&past, terms, since, active, facts, wake, now));
    found.extend(all_replaced(&past, terms, active, facts, memory));
    let coming = [active.and_then(|run| holds_back(&past, terms, run, facts)), overdue(&past, since, facts)];
    for finding in coming.into_iter().flatten() {
        wake.add(finding.since);
        found.extend(Some(finding).filter(|finding| now >= finding.since));
    }
    found
}

/// Rules see each failure by itself, so this is only reported.
fn all_fail(
    past: &PastRuns,
    terms: &CronTerms,
    since: Time,
    active: Option<&Workload>,
    facts: &Facts,
    wake: &mut Wake,
    now: Time,
) -> Option<Finding> {
    let failure = past.last_failure.clone().filter(|_| past.failed >= IN_A_ROW)?;
    let last = facts.runs.iter().rfind(|run| run.workload.end().is_some());
    // Its template has been edited or released since.
    if last.is_some_and(|run| facts.workload.abilities.editable && !runs::is_current(run, &facts.workload)) {
        return None;
    }
    // A run that gets much further than the last one did may well succeed.
    let lasted = last.and_then(|run| length_of(&run.workload)).unwrap_or(0);
    let got_further = active.map(|run| run.meta.created + lasted.saturating_mul(2) + PATIENCE);
    wake.add(got_further);
    if got_further.is_some_and(|time| now >= time) {
        return None;
    }
    // Argo stops a run that it replaces, and keeps it as a failure.
    let was_stopped = last.and_then(|run| run.workload.end()).is_some_and(|end| end.message.contains("'Terminate'"));
    if terms.replaces_runs && was_stopped {
        // Its schedule may have been changed since.
        let next = last.zip(Timetable::of(terms)).and_then(|(run, it)| it.runs_after(run.workload.meta.created).next());
        let ended = last.and_then(|run| run.workload.end()).map(|end| end.time);
        return (next <= ended).then(|| replaced(since));
    }
    Some(Finding { subject: Subject::EarlierRun, ..Finding::new(failure.cause, since, failure.explanation) })
}

fn all_replaced(
    past: &PastRuns,
    terms: &CronTerms,
    active: Option<&Workload>,
    facts: &Facts,
    memory: &Memory,
) -> Option<Finding> {
    if !terms.replaces_runs || past.failed > 0 {
        return None;
    }
    let since = on_schedule_since(facts, memory)?.max(past.last_success).known()?;
    // Between a run's deletion and the next one's creation, none is active.
    let last_made = active.map(|run| run.meta.created).or((!terms.active.is_empty()).then_some(terms.last_scheduled))?;
    // One more than those was due when the last run was made.
    let fourth = Timetable::of(terms)?.runs_after(since).nth(IN_A_ROW as usize)?;
    (fourth <= last_made).then(|| replaced(since))
}

fn replaced(since: Time) -> Finding {
    let message = format!(
        "At least its last {IN_A_ROW} runs were replaced before they had finished, since concurrencyPolicy is Replace. \
         Run it less often, use Forbid, or find what holds its runs up"
    );
    Finding::new(Cause::Overrunning, since, message)
}

/// Its `since` may be yet to come.
fn holds_back(past: &PastRuns, terms: &CronTerms, run: &Workload, facts: &Facts) -> Option<Finding> {
    let longest = Seconds::from(past.longest_success.filter(|_| terms.forbids_overlap)?);
    let its_facts = facts.runs.iter().find(|each| each.workload.meta.uid == run.meta.uid)?;
    let at_work_since = its_facts.pods().filter(|pod| pod.is_working()).map(|pod| pod.started).min();
    // The time in a queue is not its own.
    let began = at_work_since.or((!run.suspended && its_facts.gang.is_none()).then_some(run.meta.created))?.known()?;
    let first_skipped = Timetable::of(terms)?.runs_after(run.meta.created).next()?;
    let since = (began + longest * OVERRUN).max(first_skipped + PATIENCE);
    let message = format!(
        "Run \"{}\" has been under way since {began}, though no recorded success took over {}, and it blocks the next runs. \
         Look into it, or delete it. A deadline would end such a run",
        run.name(),
        human(longest)
    );
    Some(Finding::new(Cause::Overrunning, since, message))
}

/// Its `since` may be yet to come.
fn overdue(past: &PastRuns, since: Time, facts: &Facts) -> Option<Finding> {
    let within = facts.policy().success_within?;
    let last = past.last_success.known().map_or("None has yet".into(), |time| format!("The last did at {time}"));
    let message = format!("No run has succeeded within its policy's successWithin of {}. {last}", human(within));
    let finding = Finding::new(Cause::Overdue, since.after(within), message);
    let is_at_work = facts.runs.iter().flat_map(Facts::pods).any(|pod| pod.is_working());
    Some(if is_at_work { finding.doubted("a run is at work, and may yet succeed") } else { finding })
}
