//! Whether a free retry is to be had: a rule has to grant it, and `maxFreeRetries` to allow it.

use super::{memory_limit, step};
use crate::{
    api::{Memory, RuleAction, Text, Time},
    policy::{
        Facts, Finding, Rule,
        facts::{Entry, Ledger},
    },
    records::pods_at_once,
};

/// The rule that grants a failure its free retry, unless its own `maxRetries` is used up. `maxFreeRetries` has to allow it too.
pub fn affording_rule(failure: &Finding, facts: &Facts) -> Option<Text> {
    granting_rule(failure, facts).filter(|name| left_of_rule(name, facts) > 0)
}

/// The same, whatever is left of either budget.
pub fn granting_rule(failure: &Finding, facts: &Facts) -> Option<Text> {
    let goes_on = facts.workload.end().is_none() && !facts.workload.meta.is_deleting();
    if facts.enforces() && goes_on { retry_rule(failure, facts) } else { None }
}

/// The same, whatever the mode.
pub fn retry_rule(failure: &Finding, facts: &Facts) -> Option<Text> {
    if failure.doubt.is_some() {
        return None;
    }
    let rule = facts.evaluator(facts.memory()).rule_for(failure)?;
    (rule.action == RuleAction::Retry && check_rule(failure, rule, facts).is_ok()).then(|| rule.name.clone())
}

/// Whether this very rule may retry the pod. Under `moreMemory`, a retry at the same size is not for free.
pub fn check_rule(failure: &Finding, rule: &Rule, facts: &Facts) -> Result<(), String> {
    let Some(pod) = &failure.pod else { return Ok(()) };
    step::check_rule(pod, rule, facts)?;
    memory_limit::next_limit(pod, failure.cause, rule, facts).map(drop)
}

fn budget(facts: &Facts) -> u32 {
    facts.policy().free_retry_budget(widest(facts))
}

/// The most pods that the workload has asked for at once. One that is scaled down keeps its budget, since the retries
/// that it has used still count.
pub fn widest(facts: &Facts) -> u32 {
    pods_at_once(facts.pod_sets()).max(facts.memory().widest.unwrap_or(0)).min(i32::MAX as u32)
}

/// The free retries left, for a grant that cannot wait for the guard to be stored. A workload that lacks its guard has
/// none, since the guard holds the count.
pub fn left(facts: &Facts, now: Time) -> u32 {
    if facts.lacks_a_guard(now) { 0 } else { unused(facts) }
}

/// How much of `maxFreeRetries` is left. Of the pods, `facts` need hold only those marked for a free retry.
/// Any that it leaves out are taken to be uncounted, so that the result errs on the low side.
pub fn unused(facts: &Facts) -> u32 {
    let marked: Vec<_> = facts.pods().filter(|pod| pod.has_retry_mark()).collect();
    let ledger = Ledger::load(facts.memory());
    let not_yet_counted =
        marked.iter().filter(|pod| !ledger.has(Entry::of_pod(pod))).count() + facts.uncounted_restarts().len();
    let stored = facts.previous.as_ref().map_or(0, |guard| guard.free_retries);
    // The marks on the pods that still exist are a floor, whatever has happened to the guard.
    let used = stored
        .saturating_add(not_yet_counted as u32)
        .max(facts.count_pod_restarts().saturating_add(marked.len() as u32));
    budget(facts).saturating_sub(used).saturating_sub(facts.unlisted_retries)
}

/// The same, less the retries that `Audit` has only recorded.
pub fn unused_after_audit(facts: &Facts, memory: &Memory) -> u32 {
    unused(facts).saturating_sub(memory.audited_retries.unwrap_or(0))
}

/// How much of the `maxRetries` of the rule with this name is left. It errs on the low side, as `unused` does.
pub fn left_of_rule(name: &Text, facts: &Facts) -> u32 {
    let Some((rule, max)) = facts.policy().retry_rule(name).and_then(|rule| Some((rule, rule.max_retries?))) else {
        return u32::MAX;
    };
    let marked = facts.pods().filter(|pod| pod.details().retry.as_ref().is_some_and(|mark| mark.message == *name));
    let ledger = Ledger::load(facts.memory());
    let not_yet_counted = marked.filter(|pod| !ledger.has(Entry::of_pod(pod))).count()
        + facts.uncounted_restarts().iter().filter(|restart| restart.message == *name).count();
    let used = used_by(rule, facts.memory()).saturating_add(not_yet_counted as u32);
    max.saturating_sub(used).saturating_sub(facts.unlisted_retries)
}

fn used_by(rule: &Rule, memory: &Memory) -> u32 {
    memory.retries_by_rule.get(&rule.key()).copied().unwrap_or(0)
}

/// Counts a retry that the rule has given, or in `Audit` would have.
pub fn count_for_rule(rule: &Rule, memory: &mut Memory) {
    if let Some(max) = rule.max_retries {
        memory.retries_by_rule.insert(rule.key(), used_by(rule, memory).saturating_add(1).min(max));
    }
}

/// The retries that this rule can still give, under both budgets and less those that `Audit` has only recorded.
pub fn unused_by_rule(rule: &Rule, facts: &Facts, memory: &Memory) -> u32 {
    let after_audit = rule.max_retries.map_or(u32::MAX, |max| max.saturating_sub(used_by(rule, memory)));
    unused_after_audit(facts, memory).min(left_of_rule(&rule.name, facts)).min(after_audit)
}

pub fn why_none_is_left(rule: &Rule, facts: &Facts, now: Time) -> String {
    if facts.lacks_a_guard(now) {
        return "the workload had no guard, which holds the count of free retries".into();
    }
    why_used_up(rule, facts)
}

pub fn why_used_up(rule: &Rule, facts: &Facts) -> String {
    match rule.max_retries.filter(|max| *max < budget(facts) && unused(facts) > 0) {
        Some(max) => format!("the rule's maxRetries of {max} is used up, so failures count as usual"),
        None => format!("all {} free retries are used, so failures count as usual", budget(facts)),
    }
}
