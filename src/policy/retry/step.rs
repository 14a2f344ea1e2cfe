//! A pipeline's step. It may deploy or publish, so one that had started is run again only by a rule that names its kind.

use crate::{
    policy::{Facts, Rule},
    records::{Pod, Workload},
};

pub fn check_rule(pod: &Pod, rule: &Rule, facts: &Facts) -> Result<(), String> {
    let kind = facts.workload.kind();
    let is_started_step = facts.owner_of(pod).is_some_and(|owner| owner.runs_steps()) && pod.may_have_worked();
    if is_started_step && !rule.names_kind(kind) {
        return Err(format!("the step had started, so only a rule that has {kind} in its match.kinds runs it again"));
    }
    Ok(())
}

/// Whether the pod of an Argo step can be kept `Pending` until Argo has seen that, and then be deleted.
pub fn check_keeping(pod: &Pod, workflow: &Workload, facts: &Facts) -> Result<(), String> {
    if let Some(why) = workflow.abilities.no_restart {
        return Err(why.into());
    }
    // In `Audit`, Argo has failed the step by the time that this is asked.
    let can_run_again = workflow.step_of(pod).map_or(!facts.enforces(), |step| step.can_run_again);
    if pod.may_have_worked() && !can_run_again {
        return Err("the step is a daemon or a containerSet, or the Workflow's status does not list it".into());
    }
    Ok(())
}
