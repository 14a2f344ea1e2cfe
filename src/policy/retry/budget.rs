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

/// The rule that grants a failure its free retry, if the budget allows one.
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
    facts.policy().free_retry_budget(pods_at_once(facts.pod_sets()))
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

pub fn why_none_is_left(facts: &Facts, now: Time) -> String {
    if facts.lacks_a_guard(now) {
        return "the workload had no guard, which holds the count of free retries".into();
    }
    why_used_up(facts)
}

pub fn why_used_up(facts: &Facts) -> String {
    format!("all {} free retries are used, so failures count as usual", budget(facts))
}
