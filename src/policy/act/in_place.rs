//! `Retry` for a hardware error under `restartPolicy: OnFailure`, where the kubelet would go on using the broken device.

use std::sync::Arc;

use super::{gate::Withheld, restart_pods, retry::restart_gang};
use crate::{
    api::{RuleAction, Time},
    policy::{
        Action, Cause, Facts, Finding, RuleMatch,
        diagnose::pod::in_place::hardware_fault,
        retry::{self, budget, gang, pod_restart::is_being_replaced},
        rules::Evaluator,
    },
    records::{Container, Deletion, Pod, PodFacts, Workload},
};

/// The hardware errors of containers that are restarted in place, if a `Retry` rule would decide them as failures.
pub fn matches<'a>(facts: &Facts, evaluator: &Evaluator<'a>, now: Time) -> Vec<RuleMatch<'a>> {
    let matched = |each: &PodFacts| {
        let finding = hardware_fault(each, facts.policy(), now)?;
        let rule = evaluator.rule_for(&finding).filter(|rule| rule.action == RuleAction::Retry)?;
        let is_runner = facts.workload.abilities.deletion == Deletion::Runner;
        (!is_runner && !is_being_replaced(&each.pod, facts)).then_some(RuleMatch { finding, rule })
    };
    facts.pods.iter().filter_map(matched).collect()
}

pub fn applies_to(finding: &Finding) -> bool {
    finding.cause == Cause::HardwareFault
        && finding.pod.as_ref().is_some_and(|pod| pod.is_live() && pod.restarts_on_failure)
}

/// Restart counts go with their pod, so replacing it both moves the work and refunds what its restarts were charged.
pub fn plan(matched: &RuleMatch, facts: &Facts, retries_left: &mut u32, now: Time) -> Result<Action, Withheld> {
    let (finding, rule) = (&matched.finding, &matched.rule.name);
    let pod = finding.pod.as_ref().filter(|pod| !is_being_replaced(pod, facts));
    let pod = pod.ok_or(Withheld::Until("the pod has been replaced"))?;
    let owner = facts.owner_of(pod).filter(|owner| !owner.stops_anyway(now) && !owner.suspended);
    let owner = owner.ok_or(Withheld::NotNow("the pod's owner is gone or has stopped"))?;
    // Only a webhook keeps such a workload alive through a restart. That risk is not taken for an error that may pass.
    let has_failed_again = |it: &Container| it.name == finding.container && it.restarts > u32::from(it.is_running());
    if owner.abilities.fails_for_any_deleted_pod && !pod.containers.iter().any(has_failed_again) {
        return Err(Withheld::Until("the container fails a second time"));
    }
    let action = if facts.restarting_gang().is_some() && gang::check_whole_restart(facts).is_ok() {
        restart_gang(finding, rule, facts)?
    } else if restart_pods::can_hold(owner, facts) && owner.remarks().minimum.is_none() {
        restart_pods::begin(owner, finding, rule, facts, now)?
    } else {
        alone(pod, owner, matched, facts)?
    };
    *retries_left =
        retries_left.checked_sub(1).ok_or_else(|| Withheld::because(budget::why_used_up(matched.rule, facts)))?;
    Ok(action)
}

fn alone(pod: &Arc<Pod>, owner: &Workload, matched: &RuleMatch, facts: &Facts) -> Result<Action, Withheld> {
    if owner.job_terms.is_none() || !pod.tracked {
        return Err(Withheld::because(format!("deleting this pod could fail its {}", facts.workload.kind())));
    }
    retry::method(matched.finding.cause, pod, pod, facts).map_err(Withheld::Unsafe)?;
    Ok(retry::untrack(pod.clone(), &matched.finding, &matched.rule.name))
}
