//! `Retry` for a pod that its controller will not give up by itself: it is restarted in place, has hung, or is on a lost node.

use std::sync::Arc;

use super::{gate::Withheld, plan::Plan};
use crate::{
    api::{RuleAction, Seconds, Text, Time},
    policy::{
        Action, Authority, Cause, Facts, Finding, RuleMatch, Signal,
        diagnose::{partition::may_be_cut_off, pod::in_place},
        retry::{self, budget, gang, pod_restart, step, vanished_node},
        rules::Evaluator,
    },
    records::{Container, Deletion, Pod, PodFacts, Restart, Workload},
};

/// A kubelet whose Node was deleted may register it again, with its pods still at work. Kubernetes waits 40 s for that.
const MAY_REGISTER_AGAIN: Seconds = 30;

/// Whether the webhooks can keep its operator from seeing a pod that we stop as a failure.
pub fn can_hold(owner: &Workload, facts: &Facts) -> bool {
    let are_in_force =
        facts.access.authority != Authority::WithoutWebhooks && !facts.policy().status.are_webhooks_unreachable();
    are_in_force && (pod_restart::applies_to(owner) || owner.abilities.restart == Restart::KeepPending)
}

/// Restarts all the pods of an owner for which `can_hold` is true, or the one pod of a Workflow's step.
pub fn of_owner(
    owner: &Workload,
    finding: &Finding,
    rule: &Text,
    facts: &Facts,
    now: Time,
) -> Result<Action, Withheld> {
    if owner.abilities.restart == Restart::KeepPending {
        let pod = finding.pod.clone().ok_or(Withheld::because("there is no pod to replace"))?;
        step::check_keeping(&pod, owner, facts).map_err(Withheld::Unsafe)?;
        if retry::has_succeeded(&pod, owner, facts.policy()) {
            return Err(Withheld::because("its work had finished, and would be done again"));
        }
        return Ok(retry::untrack(pod, finding, rule));
    }
    pod_restart::check(owner, facts).map_err(Withheld::Unsafe)?;
    pod_restart::begin(owner, finding, rule, facts, now)
        .ok_or(Withheld::because("it has stopped, or is being restarted"))
}

fn is_being_replaced(pod: &Pod, facts: &Facts) -> bool {
    let is_of_earlier_attempt = facts.owner_of(pod).is_some_and(|job| gang::is_of_earlier_attempt(job, facts));
    is_of_earlier_attempt || pod.has_retry_mark() || pod_restart::covering(pod, facts).is_some()
}

/// The hardware errors of containers that are restarted in place, if a `Retry` rule would decide them as failures.
pub fn faults_in_place<'a>(facts: &Facts, evaluator: &Evaluator<'a>, now: Time) -> Vec<RuleMatch<'a>> {
    let matched = |each: &PodFacts| {
        let finding = in_place::hardware_fault(each, facts.policy(), now)?;
        let rule = evaluator.rule_for(&finding).filter(|rule| rule.action == RuleAction::Retry)?;
        let is_runner = facts.workload.abilities.deletion == Deletion::Runner;
        (!is_runner && !is_being_replaced(&each.pod, facts)).then_some(RuleMatch { finding, rule })
    };
    facts.pods.iter().filter_map(matched).collect()
}

pub fn is_in_place(finding: &Finding) -> bool {
    finding.cause == Cause::HardwareFault
        && finding.pod.as_ref().is_some_and(|pod| pod.is_live() && pod.restarts_on_failure)
}

/// Restart counts go with their pod, so replacing it both moves the work and refunds what its restarts were charged.
pub fn in_place(matched: &RuleMatch, facts: &Facts, retries_left: &mut u32, now: Time) -> Result<Action, Withheld> {
    let (finding, rule) = (&matched.finding, &matched.rule.name);
    let pod = finding.pod.as_ref().filter(|pod| !is_being_replaced(pod, facts));
    let pod = pod.ok_or(Withheld::Until("the pod has been replaced"))?;
    let owner = facts.owner_of(pod).filter(|owner| !owner.stops_anyway(now) && !owner.suspended);
    let owner = owner.ok_or(Withheld::because("the pod's owner is gone or has stopped"))?;
    // Only a webhook keeps such a workload alive through a restart. That risk is not taken for an error that may pass.
    let has_failed_again = |it: &Container| it.name == finding.container && it.restarts > u32::from(it.is_running());
    if owner.abilities.fails_for_any_deleted_pod && !pod.containers.iter().any(has_failed_again) {
        return Err(Withheld::Until("the container fails a second time"));
    }
    let action = if facts.restarting_gang().is_some() && gang::check_whole_restart(facts).is_ok() {
        gang::restart(finding, rule, facts).ok_or(Withheld::because("its gang has stopped, or is failing"))?
    } else if can_hold(owner, facts) && owner.remarks().minimum.is_none() {
        of_owner(owner, finding, rule, facts, now)?
    } else {
        alone(pod, owner, matched, facts)?
    };
    *retries_left = retries_left.checked_sub(1).ok_or_else(|| Withheld::because(budget::why_used_up(facts)))?;
    Ok(action)
}

fn alone(pod: &Arc<Pod>, owner: &Workload, matched: &RuleMatch, facts: &Facts) -> Result<Action, Withheld> {
    if owner.job_terms.is_none() || !pod.tracked {
        return Err(Withheld::because(format!("deleting this pod could fail its {}", facts.workload.kind())));
    }
    retry::method(matched.finding.cause, pod, pod, facts).map_err(Withheld::Unsafe)?;
    Ok(retry::untrack(pod.clone(), &matched.finding, &matched.rule.name))
}

/// For a pod whose node is dead, or that Kubernetes has given up on a lost one. Its operator may wait for it for ever.
pub fn for_lost_node(facts: &Facts, now: Time) -> Plan {
    let given_up_at = |each: &PodFacts| {
        let is_dead = vanished_node::is_on_dead_node(each, facts);
        let Some(node) = &each.node else {
            let removal = each.node_events.iter().rfind(|event| Signal::of(event) == Some(Signal::NodeDeleted))?;
            return is_dead.then_some(removal.last + MAY_REGISTER_AGAIN);
        };
        let is_evicted = node.is_lost() && !may_be_cut_off(node, &facts.zones) && each.pod.meta.is_deleting();
        (is_dead || is_evicted).then_some(now)
    };
    let restart = |each: &PodFacts| {
        let owner = facts.owner_of(&each.pod).filter(|owner| owner.job_terms.is_none() && can_hold(owner, facts))?;
        let goes_on_without_it = owner.remarks().minimum.is_some();
        if goes_on_without_it
            || owner.stops_anyway(now)
            || is_being_replaced(&each.pod, facts)
            || !each.pod.has_started_work()
        {
            return None;
        }
        let finding = vanished_node::lost_with_node(each, now);
        let rule = budget::granting_rule(&finding, facts).filter(|_| budget::left(facts, now) > 0)?;
        of_owner(owner, &finding, &rule, facts, now).ok()
    };
    let mut plan = Plan::default();
    let mut lost =
        facts.pods.iter().filter(|each| !each.pod.has_ended()).filter_map(|each| Some((given_up_at(each)?, each)));
    if let Some((due, action)) = lost.find_map(|(due, each)| Some((due, restart(each)?))) {
        plan.add_when(due, now, action);
    }
    plan
}
