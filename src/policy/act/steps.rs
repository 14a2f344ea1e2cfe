//! Sees the retry of an Argo step through from its pod's mark. Argo makes a missing pod again only while the step is `Pending`.

use super::plan::Plan;
use crate::{
    api::Time,
    policy::{Cause, Facts, Write, retry::pod_restart::MAX_AGE},
    records::{ContainerKind, PodFacts, PodPhase, Restart},
};

pub fn finish_retries(facts: &Facts, now: Time) -> Plan {
    let mut plan = Plan::default();
    for each in facts.pods.iter().filter(|each| each.pod.has_retry_mark() && !each.pod.has_ended()) {
        finish(each, facts, now, &mut plan);
    }
    plan
}

fn finish(PodFacts { pod, .. }: &PodFacts, facts: &Facts, now: Time, plan: &mut Plan) -> Option<()> {
    let workflow = facts.owner_of(pod).filter(|owner| owner.abilities.restart == Restart::KeepPending)?;
    let mark = pod.details().retry.as_ref()?;
    let cause = Cause::named(&mark.reason).unwrap_or(Cause::Unknown);
    // A leader that comes this late may find the pod back at work.
    if pod.is_live() && pod.phase == PodPhase::Running && now >= mark.time + MAX_AGE {
        return None;
    }
    if pod.phase == PodPhase::Running && cause == Cause::NodeLost {
        // No kubelet will write its end.
        plan.add_when(pod.meta.deleted, now, Write::ShowPending(pod.clone()).follow_up("to keep a pod Pending"));
    } else if pod.phase == PodPhase::Running {
        let expire = Write::Expire(pod.clone()).follow_up("to stop a pod");
        plan.actions.extend((!pod.details().is_expired).then_some(expire));
    } else {
        // The exit code shows that the step is `Pending` for this very state of the pod, and not for an earlier one.
        let main = pod.containers.iter().find(|it| it.kind == ContainerKind::Main && it.name == "main");
        let has_exited = main.is_some_and(|it| it.exit().is_some());
        let has_seen_it =
            workflow.step_of(pod).is_none_or(|step| step.is_pending && (step.has_exit_code || !has_exited));
        let delete = Write::DeletePod { pod: pod.clone(), cause, rule: mark.message.clone() };
        plan.actions.extend(has_seen_it.then(|| delete.follow_up("to delete a pod")));
    }
    Some(())
}
