//! What `Enforce` would have made of a failed pod that meets a `Retry` rule, while the policy is in `Audit`.

use std::collections::HashSet;

use crate::{
    api::{Memory, Text, Time},
    policy::{
        Facts, Finding, Method, Rule,
        retry::{budget, gang, method},
    },
    records::Pod,
};

/// Counts the retries that it records, so that `maxFreeRetries` runs out as it would under `Enforce`.
pub struct Audit<'a> {
    facts: &'a Facts,
    memory: &'a mut Memory,
    /// The UIDs of the gangs whose restart it has recorded.
    restarted: HashSet<Text>,
}

impl<'a> Audit<'a> {
    pub fn new(facts: &'a Facts, memory: &'a mut Memory) -> Self {
        if facts.enforces() {
            memory.audited_retries = None;
        }
        Self { facts, memory, restarted: HashSet::new() }
    }

    /// Whether the retry would be free, or why not. `None` if the restart for an earlier pod covers this one too.
    pub fn retry(&mut self, finding: &Finding, pod: &Pod, rule: &Rule) -> Option<Result<(), String>> {
        let gang = match budget::check_rule(finding, rule, self.facts).and(possible_method(finding, pod, self.facts)) {
            Ok(Method::RestartGang) => Some(self.facts.workload.meta.uid.clone()),
            Ok(_) if pod.has_ended() && !self.facts.are_webhooks_called() => {
                return Some(Err("jobwarden's webhook is not in force".into()));
            }
            Ok(Method::RestartPods) => pod.meta.owner.as_ref().map(|owner| owner.uid.clone()),
            Ok(_) => None,
            Err(why) => return Some(Err(why)),
        };
        if gang.as_ref().is_some_and(|uid| self.restarted.contains(uid)) {
            return None;
        }
        if budget::unused_by_rule(rule, self.facts, self.memory) == 0 {
            return Some(Err(budget::why_used_up(rule, self.facts)));
        }
        self.restarted.extend(gang);
        budget::count_for_rule(rule, self.memory);
        self.memory.audited_retries = Some(self.memory.audited_retries.unwrap_or(0).saturating_add(1));
        Some(Ok(()))
    }
}

/// How a pod that has failed could have been retried for free.
pub fn possible_method(finding: &Finding, pod: &Pod, facts: &Facts) -> Result<Method, String> {
    // Its operator may have deleted it since, because it had failed.
    let mut before = pod.clone();
    if pod.details().ended_before_deletion {
        before.meta.deleted = Time::UNKNOWN;
    }
    match method(finding.cause, &before, pod, facts)? {
        Method::RestartGang if gang::was_failing(finding, facts) => Err("its gang was already failing".into()),
        Method::KeepPending if !method::can_keep_pending(pod) => {
            Err("only a pod that its node rejects can be replaced before its operator sees it fail".into())
        }
        method => Ok(method),
    }
}
