//! What came of a pod that has failed: a free retry, or why it had none.

use super::{
    audit::{self, Audit},
    ends::NewFailure,
};
use crate::{
    api::{ActionState, ActionStatus, Memory, RuleAction, Time},
    policy::{
        Facts, Finding, Method, Rule,
        retry::{budget, gang, memory_limit, method, pod_restart},
    },
    records::{Pod, Protection},
};

pub fn of(failure: &NewFailure, audit: &mut Audit, facts: &Facts, now: Time) -> Option<ActionStatus> {
    if facts.workload.kind().has_runs() {
        return None;
    }
    let pod = failure.finding.pod.as_ref()?;
    if let Some(mark) = &pod.details().retry {
        let message = if facts.owner_of(pod).and_then(|owner| owner.protection()) == Some(Protection::Names) {
            "The pod is marked for a free retry, and its Job's own podFailurePolicy decides"
        } else {
            "The pod is replaced at no cost to the workload's own budget"
        };
        let rule = mark.message.clone();
        let raised = |rule| memory_limit::next_limit(pod, failure.finding.cause, rule, facts).ok()?;
        let message = match facts.policy().retry_rule(&rule).and_then(raised) {
            Some(limit) => format!("{message}. Its memory limit is raised to {limit}").into(),
            None => message.into(),
        };
        return Some(ActionStatus { action: RuleAction::Retry, rule, outcome: ActionState::Taken, message });
    }
    let rule = failure.rule?;
    let not_free = |why: String| rule.status(ActionState::Skipped, format!("Not free: {why}"));
    match rule.action {
        RuleAction::Report => Some(rule.status(ActionState::Taken, "Reported")),
        _ if facts.is_left_in_place(pod) => None,
        RuleAction::Retry if facts.enforces() => why_not_free(&failure.finding, pod, rule, facts, now).map(not_free),
        RuleAction::Retry => Some(audit.retry(&failure.finding, pod, rule)?.map_or_else(not_free, |()| rule.audited())),
        // An action on the workload gets its line when it is taken.
        _ => None,
    }
}

/// What a rule on trial would have made of it. `Fail` and `Park` get their line when they are due.
pub fn of_trial(failure: &NewFailure, facts: &Facts, memory: &mut Memory) -> Option<ActionStatus> {
    let (finding, rule) = (&failure.finding, failure.trial?);
    let pod = finding.pod.as_ref().filter(|_| !facts.workload.kind().has_runs())?;
    let not_free = |why: String| Some(rule.status(ActionState::Skipped, format!("Not free: {why}")));
    if rule.action.is_on_workload() {
        return None;
    }
    if rule.action == RuleAction::Retry {
        if let Err(why) = budget::check_rule(finding, rule, facts).and(audit::possible_method(finding, pod, facts)) {
            return not_free(why);
        }
        if budget::unused_by_rule(rule, facts, memory) == 0 {
            return not_free(budget::why_used_up(rule, facts));
        }
        budget::count_for_rule(rule, memory);
    }
    Some(rule.audited())
}

/// Why a failed pod that met a `Retry` rule under `Enforce` has no mark. `None` if its gang's restart tells the story.
fn why_not_free(finding: &Finding, pod: &Pod, rule: &Rule, facts: &Facts, now: Time) -> Option<String> {
    if gang::was_restarted_for(finding, facts) || pod_restart::covering(pod, facts).is_some() {
        return None;
    }
    if let Err(why) = budget::check_rule(finding, rule, facts) {
        return Some(why);
    }
    match method::method_after_the_fact(finding, pod, facts) {
        Err(why) => Some(why),
        Ok(_) if budget::left(facts, now).min(budget::left_of_rule(&rule.name, facts)) == 0 => {
            Some(budget::why_none_is_left(rule, facts, now))
        }
        Ok(Method::RestartPods) if facts.owner_of(pod).is_some_and(|owner| owner.end().is_some()) => {
            Some("another pod had failed first, or no webhook of jobwarden's held its operator's verdict".into())
        }
        Ok(Method::RestartGang | Method::RestartPods) => None,
        Ok(_) if pod.has_our_conditions() && !pod.meta.is_deleting() => {
            Some("when the pod failed, its work had already finished, or no free retry could be granted".into())
        }
        Ok(_) if pod.meta.is_deleting() => Some("the Job controller counted the pod before jobwarden could act".into()),
        Ok(_) => Some(
            "the pod failed while jobwarden's webhook was not in force, or admission refused that webhook's change"
                .into(),
        ),
    }
}
