//! Matches findings to rules, and plans the actions due on a workload or pool that is neither parked nor ended.

use std::collections::{HashMap, HashSet};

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
        Action, Cause, Context, Facts, Finding, Rule, RuleMatch, Subject,
        count::ends,
        outdated::runs,
        retry::{budget, pod_restart},
        rules::{Evaluator, Rules},
    },
    records::Deletion,
};

/// Each pod that is replaced triggers another reconcile, which takes the next batch.
const MAX_PODS_PER_RECONCILE: usize = 50;

pub fn plan(facts: &Facts, findings: &[Finding], evaluator: &Evaluator, memory: &Memory, now: Time) -> Plan {
    let in_place = in_place::matches(facts, evaluator, now);
    let replaced: HashSet<_> = in_place.iter().map(|it| it.finding.pod_name()).collect();
    let is_moot = |it: &RuleMatch| it.rule.action == RuleAction::Retry && replaced.contains(&it.finding.pod_name());
    let plan_for = |which: Rules, in_place: Vec<RuleMatch>| {
        let mut matches = evaluator.still_due(which, now);
        matches.extend(in_place);
        matches.extend(evaluator.evaluate(findings, which, now).into_iter().filter(|it| !is_moot(it)));
        if facts.workload.kind().has_runs() {
            matches.extend(failures_in_active_runs(facts, which, now));
            matches.retain(is_for_the_cron_job);
        }
        of_matches(matches, facts, memory, now)
    };
    let tried = facts.policy().has_rules_on_trial().then(|| plan_for(Rules::OnTrial, Vec::new()).shown).flatten();
    let mut plan = plan_for(Rules::InForce, in_place);
    plan.actions.truncate(if facts.enforces() { MAX_PODS_PER_RECONCILE } else { 0 });
    Plan { tried, wake: evaluator.due_times(findings), ..plan }
}

fn of_matches(matches: Vec<RuleMatch>, facts: &Facts, memory: &Memory, now: Time) -> Plan {
    let mut left_in_all = if matches.is_empty() { 0 } else { budget::unused_after_audit(facts, memory) };
    let (mut actions, mut statuses, mut left_by_rule) = (Vec::new(), Vec::new(), HashMap::new());
    for matched in matches {
        let left_of_rule =
            left_by_rule.entry(matched.rule.id).or_insert_with(|| budget::unused_by_rule(matched.rule, facts, memory));
        let available = left_in_all.min(*left_of_rule);
        let mut left = available;
        let (planned, status) = step_or_fallback(&matched, facts, memory, &mut left, now);
        (left_in_all, *left_of_rule) = (left_in_all - (available - left), *left_of_rule - (available - left));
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
    Plan { shown: statuses.into_iter().min_by_key(|(_, status)| rank(status.outcome)), ..Plan::of(actions) }
}

/// The rule's own step, or that of its `otherwise` where its `Retry` can never be given.
fn step_or_fallback(
    matched: &RuleMatch,
    facts: &Facts,
    memory: &Memory,
    retries_left: &mut u32,
    now: Time,
) -> (Result<Step, Withheld>, ActionStatus) {
    let RuleMatch { finding, rule } = matched;
    let planned = step(matched, facts, memory, retries_left, now);
    let is_denied = matches!(planned, Err(Withheld::Unsafe(_))) && !is_being_retried(finding, facts);
    // A failure with no pod is one that was kept due, and it was matched then.
    let applies =
        |fallback: &Rule| finding.failed && finding.pod.is_none() || fallback.matches(finding, &facts.kinds());
    let Some(mut fallback) = is_denied.then(|| rule.fallback()).flatten().filter(applies) else {
        let status = status_of(&planned, rule, facts);
        return (planned, status);
    };
    // One run is no reason to stop a schedule.
    if facts.schedule.is_some() {
        fallback.action = RuleAction::Fail;
    }
    let finding = match planned {
        // For a pod that has failed, the history says why.
        Err(Withheld::Unsafe(why)) if !finding.failed => finding.clone().within(Context::NotRetried(why.into())),
        _ => finding.clone(),
    };
    let planned = step(&RuleMatch { finding, rule: &fallback }, facts, memory, &mut 0, now);
    let status = status_of(&planned, &fallback, facts);
    (planned, status)
}

/// The finding may outlast the start of the retry that it has had, and that may have been the last.
fn is_being_retried(finding: &Finding, facts: &Facts) -> bool {
    finding.pod.as_ref().is_some_and(|pod| pod_restart::is_being_replaced(pod, facts) || pod.meta.is_deleting())
        || facts.last_restart().is_some_and(|restart| restart.time >= finding.since)
        || facts.pods().any(|pod| pod.has_retry_mark() && !pod.has_ended() && !pod.gone)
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
        Ok(Step::Done(_)) if rule.is_on_trial => rule.audited(),
        Ok(Step::Done(message)) => rule.status(ActionState::Taken, *message),
        Err(Withheld::Unsafe(why)) => rule.status(ActionState::Skipped, format!("Nothing was done: {why}")),
        Err(Withheld::NotNow(why)) => rule.status(ActionState::Skipped, format!("Nothing was done: {why}")),
        Err(Withheld::Until(what)) => rule.status(ActionState::Delayed, format!("Waits until {what}")),
        Ok(Step::Take(_)) if !facts.enforces() || rule.is_on_trial => rule.audited(),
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
fn failures_in_active_runs(facts: &Facts, which: Rules, now: Time) -> Vec<RuleMatch<'_>> {
    let mut matches = Vec::new();
    for run in facts.runs.iter().filter(|run| run.workload.end().is_none() && runs::counts_against(run, facts)) {
        // The run's own guard knows which of its pods were ruled on, and in which mode.
        let mut memory = run.memory().clone();
        ends::count_workload(run, &mut memory, now);
        // The run may yet succeed, so it does not continue the streak of those that failed.
        let due = run.evaluator(&memory).still_due(which, now).into_iter().filter(|due| due.rule.count == 1);
        matches.extend(
            due.map(|due| RuleMatch { finding: Finding { subject: Subject::CurrentRun, ..due.finding }, ..due }),
        );
    }
    matches
}
