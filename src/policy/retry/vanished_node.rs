//! A gang's node that vanishes without notice.
//!
//! Its peers fail within seconds, and Kubernetes calls the node lost only 40 to 50 s later. So a gang's failure is not
//! believed until each of its other nodes has renewed its Lease since, or is lost.

use std::collections::BTreeSet;

use super::budget::affording_rule;
use crate::{
    api::{Seconds, Text, Time, Truth},
    policy::{
        Action, Cause, Facts, Finding,
        diagnose::{about_pod, partition::may_be_cut_off, pod::in_place::recent_failure, signals::row},
    },
    records::{Kind, Pod, PodFacts, PodPhase, Workload},
};

/// By then Kubernetes has called a node lost that was silent at the time of the failure.
const LOST_WITHIN: Seconds = 75;
/// For a cluster whose node controller is slower than that, or is down.
const MAX_ROLL_CALL: Seconds = 90;
/// How far a node's clock may be ahead of ours.
const SKEW: Seconds = 60;

/// What keeps a controller's verdict on a gang from standing.
pub enum Due {
    Restart(Action),
    RollCall(RollCall),
}

#[derive(Clone, Debug, PartialEq)]
pub struct RollCall {
    /// The nodes that have shown no sign of life since the failure.
    pub nodes: BTreeSet<Text>,
    /// The UID of a pod that has failed. It names the failure in the annotation that says that they have all answered.
    pub failed_pod: Text,
}

/// Whether the pod is sure to have stopped with its node: that was deleted, or is marked as shut down or out of service.
pub fn is_on_dead_node(each: &PodFacts, facts: &Facts) -> bool {
    match &each.node {
        Some(node) => node.is_dead() && !may_be_cut_off(node, &facts.zones),
        // A pod that has not run yet may be on a node that is too new for the cache.
        None => {
            each.pod.phase == PodPhase::Running && facts.access.sees_all(Kind::NODE) && facts.zones.cluster.total > 0
        }
    }
}

/// The failure of a pod whose node is lost, although the pod's own status does not show that.
pub fn lost_with_node(each: &PodFacts, since: Time) -> Finding {
    let lost = row(&[], Cause::NodeLost, "Repair or delete that node");
    Finding { failed: true, ..about_pod(&each.pod, &Text::EMPTY, "was lost with its node", "", lost, since) }
}

/// `pods` are those of the gang's present attempt. `restart` is asked before a roll call too, so that none is in vain.
pub fn due(
    gang: &Workload,
    pods: &[&PodFacts],
    facts: &Facts,
    now: Time,
    restart: impl Fn(&Finding, &Text) -> Option<Action>,
) -> Option<Due> {
    let failed_at = |pod: &Pod| {
        let exits = facts.policy().work_of(pod).filter_map(|container| recent_failure(container, now));
        let is_settled = pod.has_retry_mark() || pod.gone && now >= pod.ended() + MAX_ROLL_CALL;
        exits.filter(|exit| exit.reason != "OOMKilled" && !is_settled).map(|exit| exit.finished).min()
    };
    let failures: Vec<_> = pods.iter().filter_map(|each| Some((&each.pod, failed_at(&each.pod)?))).collect();
    // An earlier failure may have been got over.
    let latest = failures.iter().map(|(_, time)| *time).max()?;
    let recent = || failures.iter().filter(|(_, time)| *time + MAX_ROLL_CALL >= latest);
    let (failed, failed_at) = recent().min_by_key(|(_, time)| *time)?;
    let restart_for = |each: &PodFacts| {
        let finding = lost_with_node(each, *failed_at - 1);
        restart(&finding, &affording_rule(&finding, facts)?)
    };

    let unended = || pods.iter().filter(|each| !each.pod.has_ended() && !each.pod.node.is_empty());
    let has_vanished = |each: &PodFacts| {
        let was_silent = each.node.as_ref().is_some_and(|node| {
            node.ready == Some(Truth::Unknown)
                && node.since <= latest + LOST_WITHIN
                && !may_be_cut_off(node, &facts.zones)
        });
        is_on_dead_node(each, facts) || was_silent && !each.pod.tolerates_loss
    };
    if let Some(lost) = unended().find(|each| has_vanished(each)) {
        return restart_for(lost).map(Due::Restart);
    }

    let answered = &gang.remarks().nodes_answered;
    let is_over = !(*failed_at - SKEW..*failed_at + MAX_ROLL_CALL).contains(&now);
    if is_over || recent().any(|(pod, _)| pod.meta.uid == *answered) {
        return None;
    }
    // A node that has told of a failure was alive for it.
    let have_reported: BTreeSet<_> = recent().map(|(pod, _)| &pod.node).collect();
    let seems_ready = |each: &PodFacts| each.node.as_ref().is_some_and(|node| node.ready == Some(Truth::True));
    let is_unexplained = |pod: &Pod| pod.details().disruption.is_none() && !have_reported.contains(&pod.node);
    let silent: Vec<_> = unended().filter(|each| seems_ready(each) && is_unexplained(&each.pod)).collect();
    restart_for(silent.first()?)?;
    let nodes = silent.iter().map(|each| each.pod.node.clone()).collect();
    Some(Due::RollCall(RollCall { nodes, failed_pod: failed.meta.uid.clone() }))
}
