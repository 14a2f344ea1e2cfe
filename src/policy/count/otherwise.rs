//! When a pod's failure calls for its rule's `otherwise`.

use crate::{
    api::{ActionState, HistoryEntry, Memory, RuleAction},
    policy::{
        Facts, Finding, Method, Rule,
        retry::{budget, gang, method, pod_restart},
    },
    records::{Pod, pods_at_once},
};

/// Whether the pod has had no free retry, for a reason that will not pass. A CronJob leaves that to the guard of its run.
pub fn is_called_for(failure: &Finding, rule: &Rule, facts: &Facts, memory: &Memory) -> bool {
    let (Some(pod), Some(fallback)) = (&failure.pod, rule.fallback()) else { return false };
    if facts.workload.kind().has_runs() || !fallback.matches(failure, &facts.kinds()) {
        return false;
    }
    let is_retried = pod_restart::is_being_replaced(pod, facts) || gang::was_restarted_for(failure, facts);
    let is_forgiven_by_its_job = method(failure.cause, pod, pod, facts) == Ok(Method::JobRule);
    if is_retried && !rule.is_on_trial || is_forgiven_by_its_job && !names_our_mark(pod, facts) {
        return false;
    }
    budget::check_rule(failure, rule, facts).is_err()
        || budget::unused_by_rule(rule, facts, memory) == 0 && is_made_after_last_retry(pod, facts)
}

/// Such a rule of the Job's own forgives only a pod that has had a free retry.
fn names_our_mark(pod: &Pod, facts: &Facts) -> bool {
    facts.owner_of(pod).and_then(|job| job.protection()).is_some_and(|it| it.names_retry())
}

/// One drain may take more pods than there are retries. That is no fault that keeps coming back.
fn is_made_after_last_retry(pod: &Pod, facts: &Facts) -> bool {
    let is_of_a_retry = |line: &&HistoryEntry| {
        let decision = line.decision.as_ref().filter(|it| it.action == RuleAction::Retry);
        decision.is_some_and(|it| matches!(it.outcome, ActionState::Taken | ActionState::Audited))
    };
    let recorded = facts.history().iter().filter(is_of_a_retry).map(|line| line.time);
    let marked = facts.pods().filter_map(|pod| Some(pod.details().retry.as_ref()?.time));
    let mut retries = recorded.chain(marked).chain(facts.last_restart().map(|restart| restart.time));
    pods_at_once(facts.pod_sets()) <= 1 || retries.all(|time| time < pod.meta.created)
}
