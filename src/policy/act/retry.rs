//! `Retry`, for a pod that blocks its workload, and for a gang that no hold has restarted.

use std::sync::Arc;

use super::{
    gate::{self, Withheld},
    plan::Plan,
};
use crate::{
    api::{Text, Time, Truth},
    policy::{
        Action, Cause, Facts, Finding, Method, RuleMatch, Write,
        facts::peers,
        retry::{budget, due_for_gang, gang, method, vanished_node::Due},
    },
    records::{ContainerKind, Deletion, Pod, PodPhase, Protection, Restart, Workload},
};

pub fn plan(matched: &RuleMatch, facts: &Facts, retries_left: &mut u32) -> Result<Action, Withheld> {
    let (finding, cause, rule) = (&matched.finding, matched.finding.cause, matched.rule.name.clone());
    let Some(pod) = finding.pod.clone() else { return Err(Withheld::because("there is no pod to replace")) };
    let Some(owner) = facts.owner_of(&pod).filter(|owner| owner.end().is_none()) else {
        return Err(Withheld::NotNow("the pod's owner is gone or has ended"));
    };
    if let Some(why) = why_work_might_run_twice(finding, &pod) {
        return Err(Withheld::NotNow(why));
    }
    // A replica that has lost a pod is broken whatever we do.
    if !finding.failed && cause != Cause::NodeLost && peers::has_working_peer(&pod, facts) {
        return Err(Withheld::because(
            "its operator would also delete the other pods of its replica, and one is running",
        ));
    }
    let is_granted = pod.has_retry_mark();
    if finding.failed && !is_granted {
        budget::check_rule(finding, matched.rule, facts).map_err(Withheld::Unsafe)?;
    }
    let action = if owner.job_terms.is_some() {
        of_job(matched, &pod, facts)?
    } else if !is_remade_for_free(finding, &pod, owner) {
        if owner.abilities.restart != Restart::None && cause == Cause::NodeLost && owner.remarks().minimum.is_none() {
            budget::check_rule(finding, matched.rule, facts).map_err(Withheld::Unsafe)?;
            return Err(Withheld::Until("another pod fails, Kubernetes gives this one up, or its Node is deleted"));
        }
        return Err(Withheld::because(format!("deleting this pod could fail its {}", facts.workload.kind())));
    } else if owner.abilities.deletion == Deletion::Runner {
        check_lost_pod_may_go(matched, owner)?;
        return Ok(Write::DeleteRunner(pod).for_rule(&rule, finding, "to delete a pod"));
    } else if facts.operators.first().is_some_and(|operator| operator.alive == Truth::False) {
        return Err(Withheld::NotNow("its operator is down, so nothing would replace the pod"));
    } else {
        let (write, purpose) = (Write::DeletePod { pod, cause, rule: rule.clone() }, "to delete a pod");
        if is_granted { write.follow_up(purpose).resting_on(cause) } else { write.for_rule(&rule, finding, purpose) }
    };
    check_lost_pod_may_go(matched, owner)?;
    // A pod that is already marked only has its deletion left.
    if !is_granted {
        *retries_left =
            retries_left.checked_sub(1).ok_or_else(|| Withheld::because(budget::why_used_up(matched.rule, facts)))?;
    }
    Ok(action)
}

/// A lost node may come back. Replacing its pod early would then throw work away, or run it twice.
fn check_lost_pod_may_go(matched: &RuleMatch, owner: &Workload) -> Result<(), Withheld> {
    let RuleMatch { finding, rule } = matched;
    let may_act_early = rule.names(Cause::NodeLost) || owner.protection().is_some_and(Protection::names_retry);
    if finding.cause != Cause::NodeLost || finding.failed || may_act_early {
        return Ok(());
    }
    gate::check_given_up(matched)?;
    Err(Withheld::NotNow("the pod is terminating and may still be at work, so only a rule that names NodeLost ends it"))
}

fn of_job(RuleMatch { finding, rule }: &RuleMatch, pod: &Arc<Pod>, facts: &Facts) -> Result<Action, Withheld> {
    if !pod.tracked || pod.charged {
        return Err(Withheld::NotNow("its Job has already let go of the pod"));
    }
    // The Job controller counts restarts in place only under the pod's `OnFailure`, and not under a container's rules.
    let is_restarted_in_place =
        finding.cause == Cause::CrashLooping || finding.cause.refines().is_some() && !finding.failed;
    if is_restarted_in_place && pod.restarts_on_failure {
        return Err(Withheld::because("each restart of a container is charged to its Job. Use restartPolicy: Never"));
    }
    match method(finding.cause, pod, pod, facts).map_err(Withheld::Unsafe)? {
        Method::RestartGang => restart_gang(finding, &rule.name, facts),
        method => {
            // No kubelet reports the exit of a lost pod, and one that is terminating is being stopped anyway.
            if finding.cause != Cause::NodeLost && !pod.meta.is_deleting() {
                method::check_any_exit_is_safe(pod, facts).map_err(Withheld::Unsafe)?;
            }
            let (cause, message) = (finding.cause, finding.explanation.to_string());
            let write = Write::EndPod { pod: pod.clone(), cause, message, retry: Some((rule.name.clone(), method)) };
            Ok(write.for_rule(&rule.name, finding, "to end a pod"))
        }
    }
}

pub(super) fn restart_gang(finding: &Finding, rule: &Text, facts: &Facts) -> Result<Action, Withheld> {
    gang::restart(finding, rule, facts).ok_or(Withheld::NotNow("its gang has stopped, or is failing"))
}

fn why_work_might_run_twice(finding: &Finding, pod: &Pod) -> Option<&'static str> {
    let is_at_work =
        pod.containers.iter().any(|container| container.kind != ContainerKind::Sidecar && container.is_running());
    match finding.cause {
        Cause::SidecarOutlivesWork => Some("its work has ended, and would be done again"),
        Cause::NodeLost if pod.tolerates_loss && !pod.meta.is_deleting() => {
            Some("the pod asks to stay on an unreachable node")
        }
        Cause::NodeLost => None,
        _ if is_at_work && !finding.failed => Some("its containers are still running, so the work would run twice"),
        _ => None,
    }
}

/// Whether the pod's owner makes it again, at no charge, when it is deleted.
fn is_remade_for_free(finding: &Finding, pod: &Pod, owner: &Workload) -> bool {
    let is_unstarted =
        pod.phase == PodPhase::Pending && !pod.containers.iter().any(|it| it.is_running()) && !pod.has_started_work();
    match owner.abilities.deletion {
        Deletion::None => false,
        Deletion::Unstarted => is_unstarted,
        // An evicted worker fails its workload whatever we do.
        Deletion::UnstartedOrFailedWorker => is_unstarted || finding.failed && pod.details().reason != "Evicted",
        Deletion::AnyRoleBut(role) => pod.role != role,
        // A runner that has started may have taken work, in any of its containers.
        Deletion::Runner => finding.cause == Cause::NodeLost || !pod.is_working(),
    }
}

/// The restart that no hold has brought about, as for a pod on a lost node that its Job still waits for.
pub fn gang_restart_left_over(facts: &Facts, now: Time) -> Plan {
    match due_for_gang(facts, now) {
        Some(Due::Restart(restart)) => Plan::of([restart]),
        _ => Plan::default(),
    }
}
