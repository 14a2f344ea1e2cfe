//! What is done for a pod on a lost node that its controller would wait on for ever.

use super::{plan::Plan, restart_pods};
use crate::{
    api::{Seconds, Time},
    policy::{
        Cause, Facts, Signal, Write,
        diagnose::{self, partition},
        retry::{budget, pod_restart::is_being_replaced, vanished_node},
    },
    records::{Node, PodFacts},
};

/// A kubelet whose Node was deleted may register it again, with its pods still at work. Kubernetes waits 40 s for that.
const MAY_REGISTER_AGAIN: Seconds = 30;

/// Sets a Job's pod to `Failed`, if its `podFailurePolicy` names `jobwarden.dev/Retry` or we have failed it. With
/// `podReplacementPolicy: Failed`, and in a Job that is failing, a pod that never stops terminating is never given up.
pub fn end_awaited_pods(facts: &Facts, now: Time) -> Plan {
    let failed_by_us = facts.workload.end().and_then(diagnose::our_failure).is_some();
    let mut plan = Plan::default();
    for PodFacts { pod, node, .. } in &facts.pods {
        if !pod.meta.is_deleting() || pod.has_ended() {
            continue;
        }
        let Some(protection) = facts.owner_of(pod).and_then(|owner| owner.protection()) else { continue };
        let is_lost = |node: &Node| node.is_lost() && !partition::may_be_cut_off(node, &facts.zones);
        if !node.as_deref().is_some_and(is_lost) || !protection.names_retry() && !failed_by_us {
            continue;
        }
        let (name, place, due) = (pod.name(), &pod.node, pod.meta.deleted);
        let message = format!(
            "Pod \"{name}\" was terminating on lost node \"{place}\" past its grace period. Repair or delete that node"
        );
        let write = Write::EndPod { pod: pod.clone(), cause: Cause::NodeLost, message, retry: None };
        plan.add_when(due, now, write.follow_up("to end a pod").resting_on(Cause::NodeLost));
    }
    plan
}

/// Begins a restart for an operator's pod whose node is dead, or that Kubernetes has given up on a lost one.
pub fn restart_owner(facts: &Facts, now: Time) -> Plan {
    let given_up_at = |each: &PodFacts| {
        let is_dead = vanished_node::is_on_dead_node(each, facts);
        let Some(node) = &each.node else {
            let removal = each.node_events.iter().rfind(|event| Signal::of(event) == Some(Signal::NodeDeleted))?;
            return is_dead.then_some(removal.last + MAY_REGISTER_AGAIN);
        };
        let is_evicted =
            node.is_lost() && !partition::may_be_cut_off(node, &facts.zones) && each.pod.meta.is_deleting();
        (is_dead || is_evicted).then_some(now)
    };
    let restart = |each: &PodFacts| {
        let owner = facts
            .owner_of(&each.pod)
            .filter(|owner| owner.job_terms.is_none() && restart_pods::can_hold(owner, facts))?;
        let goes_on_without_it = owner.remarks().minimum.is_some();
        if goes_on_without_it
            || owner.stops_anyway(now)
            || is_being_replaced(&each.pod, facts)
            || !each.pod.has_started_work()
        {
            return None;
        }
        let finding = vanished_node::lost_with_node(each, now);
        let rule = budget::affording_rule(&finding, facts).filter(|_| budget::left(facts, now) > 0)?;
        restart_pods::begin(owner, &finding, &rule, facts, now).ok()
    };
    let mut plan = Plan::default();
    let mut lost =
        facts.pods.iter().filter(|each| !each.pod.has_ended()).filter_map(|each| Some((given_up_at(each)?, each)));
    if let Some((due, action)) = lost.find_map(|(due, each)| Some((due, restart(each)?))) {
        plan.add_when(due, now, action);
    }
    plan
}
