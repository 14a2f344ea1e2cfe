//! Which of a workload's pods, or of a CronJob's runs, have ended since the last pass.

use super::{
    Finding,
    facts::{Facts, Kind, PodPhase, memory_of},
    findings, outdated,
    rules::Rule,
    tally::{Counted, Ending, Ledger, Stamp, Streaks},
};
use crate::api::{Action, Memory};

pub fn streaks<'a>(facts: &'a Facts, memory: &Memory) -> Streaks<'a> {
    Streaks::new(facts.policy(), &memory.template, facts.workload.revision_number())
}

/// What a rule's `count` is held against, given how many of the workload's own pods match in a row.
pub fn in_a_row(facts: &Facts, rule: &Rule, pods: u32) -> u32 {
    let Some(schedule) = facts.schedule.as_ref().filter(|_| rule.action != Action::Retry) else { return pods };
    // Parking clears the CronJob's count, and the run that completed it still has to go.
    if schedule.cron_job.parked.as_ref().is_some_and(|parked| parked.rule == rule.name) {
        return u32::MAX;
    }
    let memory = memory_of(schedule.status.as_deref());
    Streaks::new(facts.policy(), &memory.template, schedule.cron_job.revision_number())
        .length(rule, memory)
        .saturating_add(1)
}

pub fn count<'a>(facts: &'a Facts, memory: &mut Memory) -> Vec<Counted<'a>> {
    let ledger = Ledger::read(memory);
    let of_runs = facts.workload.kind() == Kind::CronJob;
    let endings = if of_runs { runs(facts, &ledger) } else { pods(facts, &ledger, memory) };
    let counted =
        streaks(facts, memory).count(ledger, endings, memory, of_runs, |rule, length| in_a_row(facts, rule, length));
    if facts.workload.parked.is_some() || facts.workload.end().is_some() {
        memory.streaks.clear();
    }
    counted
}

fn pods(facts: &Facts, ledger: &Ledger, memory: &Memory) -> Vec<Ending> {
    // A success only breaks a streak, so without one it is not worth a write.
    let counts_successes = facts.policy().rules.iter().any(|rule| rule.count > 1);
    // At first sight, a failure that a working pod has followed is history and no reason to act.
    let working = facts.pods().filter(|pod| pod.is_working() || pod.phase == PodPhase::Succeeded);
    let overcome = working.map(|pod| pod.meta.created).max().filter(|_| facts.previous.is_none());
    let ended = facts.pods.iter().filter(|each| match each.pod.phase {
        PodPhase::Vanished => false,
        PodPhase::Succeeded => counts_successes,
        _ => each.pod.has_ended(),
    });
    ended
        .map(|each| (each, Stamp::of_pod(&each.pod)))
        .filter(|(_, stamp)| !ledger.has(*stamp))
        .map(|(each, stamp)| Ending {
            stamp,
            failure: findings::failed_pod(each, facts.policy()),
            current: outdated::is_of_revision(&each.pod.meta, &facts.workload)
                && outdated::is_of_template(&each.pod.meta, memory)
                && overcome.is_none_or(|created| created <= each.pod.ended()),
        })
        .collect()
}

fn runs(facts: &Facts, ledger: &Ledger) -> Vec<Ending> {
    let ending = |run: &Facts| {
        let end = run.workload.end()?;
        let stamp = Some(Stamp::of_run(&run.workload.meta, end.time)).filter(|stamp| !ledger.has(*stamp))?;
        let failure = end.failed.then(|| findings::failure_of(run, end)).map(|finding| Finding {
            message: format!("Run {:?} failed: {}", run.workload.name(), finding.message),
            // A run has failed for certain, even if nothing says why.
            doubt: None,
            of_current_run: Some(true),
            ..finding
        });
        Some(Ending { stamp, failure, current: findings::is_current_run(run, &facts.workload) })
    };
    facts.runs.iter().filter_map(ending).collect()
}
