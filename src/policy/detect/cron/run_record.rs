//! How a CronJob's latest runs went: its last success, and the runs that have failed or were skipped since.

use super::{memory_that_worked, past_runs::PastRuns, timetable::Timetable};
use crate::{
    api::{Memory, RunRecord, Seconds, Time},
    policy::{Cause, Facts, Finding, Subject},
};

/// Counting stops here, since each skipped run costs a write of the guard.
const MAX_SKIPPED: u32 = 100;
/// How late the CronJob controller may be with a run.
const LATE: Seconds = 30;
const FORBIDDEN: &str = "ConcurrencyForbidden";

#[derive(Default)]
pub struct Runs {
    pub record: RunRecord,
    /// The record in words, for the guard's message.
    pub sentences: Vec<String>,
    /// When one more run will have been skipped.
    pub changes_at: Option<Time>,
}

/// `shown` is the finding that the guard shows. `None` for any other kind of workload.
pub fn run_record(facts: &Facts, shown: Option<&Finding>, memory: &Memory, now: Time) -> Option<Runs> {
    facts.workload.cron_terms.as_ref()?;
    let mut runs = Runs::default();
    add_skipped(&mut runs, facts, shown, memory, now);
    add_failed(&mut runs, facts, shown, memory);
    runs.record.more_memory = memory_that_worked::of(facts, memory, now);
    runs.sentences.extend(runs.record.more_memory.iter().map(memory_that_worked::sentence));
    Some(runs)
}

fn add_failed(runs: &mut Runs, facts: &Facts, shown: Option<&Finding>, memory: &Memory) {
    let PastRuns { last_success, longest_success, failed, last_failure } = PastRuns::of(facts, memory);
    (runs.record.last_success, runs.record.longest_success) = (last_success.known(), longest_success);
    let Some(failure) = last_failure else { return };
    (runs.record.failed, runs.record.failure_cause) = (failed, failure.cause.into());
    let in_a_row =
        if failed > 1 { format!("At least its last {failed} runs failed") } else { "Its last run failed".into() };
    let before =
        last_success.known().map_or("none has succeeded".into(), |time| format!("one last succeeded at {time}"));
    runs.sentences.push(format!("{in_a_row}, and {before}"));
    if !shown.is_some_and(|shown| shown.subject == Subject::EarlierRun && shown.cause == failure.cause) {
        runs.sentences.push(failure.explanation.to_string());
    }
}

fn add_skipped(runs: &mut Runs, facts: &Facts, shown: Option<&Finding>, memory: &Memory, now: Time) -> Option<()> {
    let cron_job = &facts.workload;
    let terms = cron_job.cron_terms.as_deref().filter(|_| !cron_job.suspended)?;
    let active = terms.active.first().filter(|_| terms.forbids_overlap);
    let (reason, why) = match (active, shown.map(|finding| finding.cause)) {
        (Some(run), _) => (FORBIDDEN, format!(", since run \"{run}\" is still active and concurrencyPolicy is Forbid")),
        (None, Some(cause)) if cause != Cause::Idle && facts.runs.iter().all(|run| run.workload.end().is_some()) => {
            (cause.name(), String::new())
        }
        _ => return None,
    };
    let since = terms.last_scheduled.max(cron_job.meta.created).max(memory.resumed.unwrap_or_default()).known()?;
    let timetable = Timetable::of(terms)?;
    let mut due = timetable.runs_after(since).take(MAX_SKIPPED as usize).peekable();
    let skipped = std::iter::from_fn(|| due.next_if(|time| *time + LATE <= now)).count() as u32;
    runs.changes_at = due.next().map(|time| time + LATE);
    let how_many = match skipped {
        0 => return None,
        1 => "One run was".into(),
        MAX_SKIPPED => format!("At least {skipped} runs in a row were"),
        _ => format!("{skipped} runs in a row were"),
    };
    (runs.record.skipped, runs.record.skip_reason) = (skipped, reason.into());
    runs.sentences.push(format!("{how_many} skipped{why}"));
    Some(())
}
