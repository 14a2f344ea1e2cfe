//! Matches findings to rules, and plans the actions due on a workload or pool that is neither parked nor ended.

use std::collections::HashSet;

use super::{
    fail,
    gate::{self, Withheld},
    in_place, no_progress, park,
    plan::Plan,
    retry,
};
use crate::{
    api::{ActionState, ActionStatus, Memory, RuleAction, Time},
    policy::{
        Action, Cause, Facts, Finding, Rule, RuleMatch, Subject, count::ends, outdated::runs, retry::budget,
        rules::Evaluator,
    },
    records::Deletion,
};

/// Each pod that is replaced triggers another reconcile, which takes the next batch.
const MAX_PODS_PER_RECONCILE: usize = 50;

pub fn plan(facts: &Facts, findings: &[Finding], evaluator: &Evaluator, memory: &Memory, now: Time) -> Plan {
    let mut matches = evaluator.still_due(now);
    let in_place = in_place::matches(facts, evaluator, now);
    let replaced: HashSet<_> = in_place.iter().map(|it| it.finding.pod_name()).collect();
    let is_moot = |it: &RuleMatch| it.rule.action == RuleAction::Retry && replaced.contains(&it.finding.pod_name());
    matches.extend(in_place.into_iter().chain(evaluator.evaluate(findings, now).into_iter().filter(|it| !is_moot(it))));
    if facts.workload.kind().has_runs() {
        matches.extend(failures_in_active_runs(facts, now));
        matches.retain(is_for_the_cron_job);
    }

    let mut retries_left = if matches.is_empty() { 0 } else { budget::unused_after_audit(facts, memory) };
    let (mut actions, mut statuses) = (Vec::new(), Vec::new());
    for matched in matches {
        let planned = step(&matched, facts, memory, &mut retries_left, now);
        let status = status_of(&planned, matched.rule, facts);
        if let Ok(Step::Take(action)) = planned {
            // What is done to the whole workload leaves nothing else to do.
            if action.replaced_pod().is_none() {
                (actions, statuses) = (vec![action], vec![(matched.finding, status)]);
                break;
            }
            actions.push(action);
        }
        statuses.push((matched.finding, status));
    }
    actions.truncate(if facts.enforces() { MAX_PODS_PER_RECONCILE } else { 0 });
    let shown = statuses.into_iter().min_by_key(|(_, status)| rank(status.outcome));
    Plan { shown, wake: evaluator.due_times(findings), ..Plan::of(actions) }
}

/// What a rule that has matched comes to, if nothing holds it back.
enum Step {
    Take(Action),
    /// Nothing is left to write. It has the message that the guard shows.
    Done(&'static str),
}

fn step(
    matched: &RuleMatch,
    facts: &Facts,
    memory: &Memory,
    retries_left: &mut u32,
    now: Time,
) -> Result<Step, Withheld> {
    if matched.rule.action != RuleAction::Report {
        gate::check_kind(matched.rule.action, facts)?;
        gate::check(&matched.finding)?;
        gate::check_named(matched)?;
    }
    if matched.rule.action.is_on_workload() {
        gate::check_failure_matters(&matched.finding, facts)?;
        gate::check_given_up(matched)?;
        gate::check_confirmed(matched, facts, now)?;
    }
    // A runner has no budget to spare, so `Retry` and `Fail` both come to replacing it.
    let is_pool = facts.workload.abilities.deletion == Deletion::Runner;
    match matched.rule.action {
        RuleAction::Report => Ok(Step::Done("Reported")),
        RuleAction::Retry if matched.finding.cause == Cause::NoProgress => {
            no_progress::plan(matched, facts, memory, *retries_left, now).map(Step::Take)
        }
        RuleAction::Retry if in_place::applies_to(&matched.finding) && !is_pool => {
            in_place::plan(matched, facts, retries_left, now).map(Step::Take)
        }
        RuleAction::Retry => retry::plan(matched, facts, retries_left).map(Step::Take),
        RuleAction::Fail if is_pool => retry::plan(matched, facts, retries_left).map(Step::Take),
        RuleAction::Fail => fail::plan(matched, facts).map(Step::Take),
        RuleAction::Park => park::plan(matched, facts, memory, now).map(Step::Take),
    }
}

fn status_of(planned: &Result<Step, Withheld>, rule: &Rule, facts: &Facts) -> ActionStatus {
    match planned {
        Ok(Step::Done(message)) => rule.status(ActionState::Taken, *message),
        Err(Withheld::Unsafe(why)) => rule.status(ActionState::Skipped, format!("Nothing was done: {why}")),
        Err(Withheld::Until(what)) => rule.status(ActionState::Delayed, format!("Waits until {what}")),
        Ok(Step::Take(_)) if !facts.enforces() => rule.audited(),
        Ok(Step::Take(_)) => {
            rule.status(ActionState::Delayed, "Due, and taken as soon as --max-actions-per-minute allows")
        }
    }
}

/// The guard shows only one outcome: the one with the lowest rank.
fn rank(state: ActionState) -> u8 {
    match state {
        ActionState::Delayed | ActionState::Audited | ActionState::Refused | ActionState::Undone => 0,
        ActionState::Skipped => 1,
        ActionState::Taken => 2,
    }
}

/// A run's own guard takes every other action.
fn is_for_the_cron_job(RuleMatch { finding, rule }: &RuleMatch) -> bool {
    match finding.subject {
        Subject::Workload => rule.action == RuleAction::Park || !finding.failed,
        Subject::CurrentRun => rule.action == RuleAction::Park,
        Subject::EarlierRun => false,
    }
}

/// With a count of one, a CronJob parks on a failed pod without waiting for its run to use up its retries.
fn failures_in_active_runs(facts: &Facts, now: Time) -> Vec<RuleMatch<'_>> {
    let mut matches = Vec::new();
    for run in facts.runs.iter().filter(|run| run.workload.end().is_none() && runs::counts_against(run, facts)) {
        // The run's own guard knows which of its pods were ruled on, and in which mode.
        let mut memory = run.memory().clone();
        ends::count_workload(run, &mut memory, now);
        // The run may yet succeed, so it does not continue the streak of those that failed.
        let due = run.evaluator(&memory).still_due(now).into_iter().filter(|due| due.rule.count == 1);
        matches.extend(
            due.map(|due| RuleMatch { finding: Finding { subject: Subject::CurrentRun, ..due.finding }, ..due }),
        );
    }
    matches
}
