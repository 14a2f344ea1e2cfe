//! Counts each pod or run that ends exactly once, toward the rules that it matches.

use std::sync::Arc;

use super::{otherwise, overcome};
use crate::{
    api::{Memory, RuleAction, Seconds, Time},
    policy::{
        Context, Facts, Finding, Rule, Subject, diagnose,
        facts::{Entry, Ledger, ledger},
        outdated::{self, runs},
        retry::pod_restart,
        rules::Evaluator,
    },
    records::{Pod, PodFacts, PodPhase, Workload},
};

/// A pod or a run that has ended, and is not in the ledger.
pub struct Uncounted {
    pub entry: Entry,
    /// Absent if it succeeded.
    pub failure: Option<Finding>,
    /// Whether it may count toward a rule: it is of the present template and revision, and the rule was in force.
    pub is_current: bool,
}

/// A failure that had not been seen before, and the rule that decided it.
pub struct NewFailure<'a> {
    pub finding: Finding,
    pub rule: Option<&'a Rule>,
    /// The rule on trial that would have.
    pub trial: Option<&'a Rule>,
}

/// After a deleted pod is marked, the Job's status shows within this time whether it was charged all the same.
const CONFIRMATION: Seconds = 3;

/// When it will be certain that a deleted pod's retry mark came before the Job controller's count. `None` if it already
/// is, or if there was no race.
pub fn confirmed_at(pod: &Pod, facts: &Facts, now: Time) -> Option<Time> {
    let mark = pod.details().retry.as_ref()?;
    let raced = pod.meta.is_deleting() && facts.owner_of(pod)?.job_terms.as_ref()?.charges_terminating;
    // A mark from the future is not ours, and must not hold up the count for ever.
    let is_recent = mark.time <= now + CONFIRMATION && now < mark.time + CONFIRMATION;
    (raced && is_recent).then_some(mark.time + CONFIRMATION)
}

/// Counts a workload's pods, or a CronJob's runs, that have ended since the last reconcile.
pub fn count_workload<'a>(facts: &'a Facts, memory: &mut Memory, now: Time) -> Vec<NewFailure<'a>> {
    let (workload, ledger) = (&facts.workload, Ledger::load(memory));
    if facts.previous.as_ref().is_some_and(|status| facts.rules_differ_from(status)) {
        memory.streaks.clear();
    }
    ledger::end_streaks_at(workload.progress.last_success, memory);
    // The pod that succeeded may have been deleted unseen.
    let jobs = facts.family().filter_map(|job| job.job_terms.as_ref());
    let succeeded = jobs.map(|terms| terms.succeeded).fold(0, u32::saturating_add).min(i32::MAX as u32);
    if memory.succeeded.is_some_and(|known| succeeded > known) {
        memory.streaks.iter_mut().for_each(|streak| streak.count = 0);
    }
    let uncounted = if workload.kind().has_runs() {
        uncounted_runs(facts, &ledger, now)
    } else {
        uncounted_pods(facts, &ledger, memory, now)
    };
    let mut evaluator = facts.evaluator(memory);
    let failures = count(uncounted, ledger, &mut evaluator, memory);
    for failure in &failures {
        for rule in failure.rule.into_iter().chain(failure.trial) {
            if otherwise::is_called_for(&failure.finding, rule, facts, memory) {
                evaluator.keep_due(rule, &failure.finding);
                evaluator.store(memory);
            }
        }
    }
    overcome::forget_failures(facts, memory, now);
    if let Some(restart) = facts.last_restart_by_operator() {
        memory.counted_restart = Some(restart.time);
    }
    memory.counted_pod_restarts = Some(facts.count_pod_restarts().min(i32::MAX as u32)).filter(|count| *count > 0);
    if workload.parked.is_some() || workload.end().is_some() {
        memory.streaks.clear();
    }
    memory.succeeded = (!workload.kind().has_runs() && !memory.streaks.is_empty()).then_some(succeeded);
    failures
}

/// Enters them in the ledger and the streaks, in the order in which they ended.
pub fn count<'a>(
    mut uncounted: Vec<Uncounted>,
    ledger: Ledger,
    evaluator: &mut Evaluator<'a>,
    memory: &mut Memory,
) -> Vec<NewFailure<'a>> {
    uncounted.sort_by_key(|each| each.entry.order());
    let entries: Vec<_> = uncounted.iter().map(|each| each.entry).collect();
    let mut failures = Vec::new();
    for Uncounted { entry, failure, is_current } in uncounted {
        let counts = is_current && !ledger.has_first_entry_of(entry);
        match failure {
            None if counts => evaluator.record_success(),
            None => {}
            Some(finding) if counts && finding.doubt.is_none() => {
                let (rule, trial) = (evaluator.rule_for(&finding), evaluator.trial_for(&finding));
                evaluator.record_failure(&finding);
                let in_force = rule.filter(|_| !entry.has_free_retry);
                for met in in_force.into_iter().chain(trial).filter(|rule| rule.action.is_on_workload()) {
                    evaluator.keep_due(met, &finding);
                }
                failures.push(NewFailure { finding, rule, trial });
            }
            Some(finding) if finding.doubt.is_none() || entry.has_free_retry => {
                failures.push(NewFailure { finding, rule: None, trial: None });
            }
            Some(_) => {}
        }
    }
    evaluator.store(memory);
    ledger.store(&entries, memory);
    failures
}

fn uncounted_pods(facts: &Facts, ledger: &Ledger, memory: &mut Memory, now: Time) -> Vec<Uncounted> {
    // A success only breaks a streak, so without one it is not worth a write.
    let counts_successes = facts.policy().rules.iter().any(|rule| rule.count > 1);
    let in_force_since = in_force_since(facts, now);
    // The ledger tells old entries by their version, so nothing may be counted ahead of one that has to wait.
    let unconfirmed = facts.pods().filter(|pod| confirmed_at(pod, facts, now).is_some());
    let first_unconfirmed = unconfirmed.map(|pod| Entry::of_pod(pod).version).min();
    let (mut uncounted, mut has_gaps) = (Vec::new(), None);
    for each in &facts.pods {
        let pod = &each.pod;
        let is_audited_early = would_be_let_go(each, facts);
        let is_countable = match pod.phase {
            PodPhase::Vanished => false,
            PodPhase::Succeeded => counts_successes,
            _ => pod.has_ended() || pod.was_let_go() || is_audited_early,
        };
        if !is_countable {
            continue;
        }
        let entry = Entry::of_pod(pod);
        if !ledger.has(entry) && first_unconfirmed.is_none_or(|version| entry.version < version) {
            // This end was found by a listing, and a success after it may have been deleted, so no streak holds.
            let is_from_listing = pod.ended_version.is_none() && !is_audited_early;
            if is_from_listing && *has_gaps.get_or_insert_with(|| has_pods_that_are_gone(facts)) {
                memory.streaks.clear();
                uncounted.push(Uncounted {
                    entry,
                    failure: diagnose::failed_pod(each, facts.policy()),
                    is_current: false,
                });
                continue;
            }
            let failure = diagnose::failed_pod(each, facts.policy());
            let is_current = outdated::is_of_revision(&pod.meta, &facts.workload)
                && failure.as_ref().is_none_or(|failure| diagnose::first_to_fail(failure, facts).is_none())
                && failure.as_ref().is_none_or(|failure| !follows_from_restart(failure, pod, facts))
                && outdated::is_of_template(&pod.meta, memory)
                && !pod.details().is_expendable
                && !facts.is_only_labelled(pod)
                && (pod.phase == PodPhase::Succeeded || pod.ended() >= in_force_since);
            uncounted.push(Uncounted { entry, failure, is_current });
        }
    }
    uncounted
}

/// Whether it only went along with the fault for which its pods were restarted.
fn follows_from_restart(failure: &Finding, pod: &Pod, facts: &Facts) -> bool {
    pod_restart::covering(pod, facts).is_some_and(|restart| restart.cause != failure.cause.name())
}

/// In `Audit`: whether `Enforce` would have retried a pod that is still terminating, and that its Job has charged.
fn would_be_let_go(each: &PodFacts, facts: &Facts) -> bool {
    let pod = &each.pod;
    let is_disrupted = !pod.has_ended() && pod.meta.is_deleting() && pod.details().disruption.is_some();
    let is_counted = pod.charged || !pod.tracked;
    let charges_it = |job: &Arc<Workload>| job.job_terms.as_ref().is_some_and(|terms| terms.charges_terminating);
    if facts.enforces() || !is_disrupted || !is_counted || !facts.owner_of(pod).is_some_and(charges_it) {
        return false;
    }
    let rule = diagnose::failed_pod(each, facts.policy()).and_then(|it| facts.evaluator(facts.memory()).rule_for(&it));
    rule.is_some_and(|rule| rule.action == RuleAction::Retry)
}

/// Whether its Jobs have counted more ends than there are pods to show.
fn has_pods_that_are_gone(facts: &Facts) -> bool {
    let ends = |job: &Arc<Workload>| {
        job.job_terms.as_ref().map(|terms| terms.succeeded as usize + job.progress.failed as usize)
    };
    facts.family().filter_map(ends).sum::<usize>() > facts.pods().filter(|pod| !pod.is_live()).count()
}

/// Since when the present rules and mode are known to have applied to the workload. They do not rule on what is older.
fn in_force_since(facts: &Facts, now: Time) -> Time {
    let by_guard = match &facts.previous {
        Some(status) if facts.rules_differ_from(status) => now + 1,
        None if facts.lacks_a_guard(now) => now + 1,
        _ => Time::UNKNOWN,
    };
    by_guard.max(facts.policy().since)
}

fn uncounted_runs(facts: &Facts, ledger: &Ledger, now: Time) -> Vec<Uncounted> {
    // A run that is first seen after an edit may have been dealt with by it, as by a suspension and a resumption.
    let in_force_since = in_force_since(facts, now).max(facts.workload.edited);
    let mut uncounted = Vec::new();
    for run in &facts.runs {
        let Some(end) = run.workload.end() else { continue };
        let entry = Entry::of_run(&run.workload.meta, end.time);
        if ledger.has(entry) {
            continue;
        }
        let failure = end.failed.then(|| diagnose::failure_of(run, end)).map(|finding| Finding {
            // A run has failed for certain, even if nothing says why.
            doubt: None,
            subject: Subject::CurrentRun,
            since: end.time,
            ..finding.within(Context::FailedRun(run.workload.name().clone()))
        });
        let is_current = runs::counts_against(run, facts) && (!end.failed || end.time >= in_force_since);
        uncounted.push(Uncounted { entry, failure, is_current });
    }
    uncounted
}
