//! What is known of a CronJob's ended runs, from those that it keeps, from its guard and from its schedule.

use super::timetable::Timetable;
use crate::{
    api::{Memory, Seconds, Time},
    policy::{Cause, Context, Facts, Finding, Observer, diagnose::failure_of, facts::Ledger},
    records::Workload,
};

/// This many in a row are no accident.
pub const IN_A_ROW: u32 = 3;

pub struct PastRuns {
    pub last_success: Time,
    /// In seconds.
    pub longest_success: Option<u32>,
    /// How many have failed since the last success, at the least.
    pub failed: u32,
    pub last_failure: Option<Finding>,
}

/// From its creation, since a run holds back the next ones while it is queued too.
pub fn length_of(run: &Workload) -> Option<Seconds> {
    Some((run.end()?.time.known()? - run.meta.created.known()?).max(0))
}

/// Since when it is known to have started a run whenever one was due. `None` if it may have been suspended unseen.
pub fn on_schedule_since(facts: &Facts, memory: &Memory) -> Option<Time> {
    let cron_job = &facts.workload;
    let is_watched = facts.access.observer == Observer::Operator && facts.previous.is_some();
    let is_known = cron_job.generation <= 1 || cron_job.edited.known().is_some() || is_watched;
    is_known.then(|| cron_job.meta.created.max(cron_job.edited).max(memory.resumed.unwrap_or_default()))
}

impl PastRuns {
    pub fn of(facts: &Facts, memory: &Memory) -> Self {
        let stored = facts.previous.as_ref().and_then(|status| status.runs.as_deref());
        let ended = facts.runs.iter().filter_map(|run| Some((run, run.workload.end()?)));
        let successes = ended.clone().filter(|(_, end)| !end.failed);
        let ends = successes.clone().map(|(_, end)| end.time).chain(stored.and_then(|record| record.last_success));
        let last_success = ends.fold(facts.workload.progress.last_success, Time::max);
        let lengths = successes.filter_map(|(run, _)| Some(length_of(&run.workload)?.min(i32::MAX.into()) as u32));
        let longest_success = lengths.chain(stored.and_then(|record| record.longest_success)).max();

        let counted = Ledger::load(memory).count_after(last_success) as u32;
        let failures: Vec<_> = ended.filter(|(_, end)| end.time > last_success).collect();
        let (failed, last_failure) = match failures.iter().max_by_key(|(_, end)| end.time) {
            Some((run, end)) => {
                let failure = failure_of(run, end).within(Context::Run(run.workload.name().clone()));
                let kept = facts.workload.cron_terms.as_ref().and_then(|terms| terms.failed_runs_kept);
                let are_all_kept = kept.is_some_and(|kept| failures.len() < kept as usize);
                let removed = if are_all_kept { None } else { due_up_to(&run.workload, last_success, facts, memory) };
                (counted.max(removed.unwrap_or(0)).max(1), Some(failure))
            }
            None => {
                let cause = stored.and_then(|record| Cause::named(&record.failure_cause)).filter(|_| counted > 0);
                let failure =
                    cause.map(|cause| Finding::new(cause, Time::UNKNOWN, format!("The last cause was {cause}")));
                (counted, failure)
            }
        };
        Self { last_success, longest_success, failed, last_failure }
    }
}

/// How many runs there were from the last success up to this one, if each took as long as it did.
fn due_up_to(last: &Workload, last_success: Time, facts: &Facts, memory: &Memory) -> Option<u32> {
    let terms = facts.workload.cron_terms.as_deref()?;
    let since = on_schedule_since(facts, memory)?.max(last_success).known()?;
    let (timetable, length) = (Timetable::of(terms)?, if terms.forbids_overlap { length_of(last)? } else { 0 });
    let next = |after: Time| timetable.runs_after(after).next();
    let starts = std::iter::successors(next(since), |start| next(*start + length));
    Some(starts.take(IN_A_ROW as usize).take_while(|start| *start <= last.meta.created).count() as u32)
}
