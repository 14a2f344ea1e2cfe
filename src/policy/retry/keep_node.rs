//! A rule's `keepNode`: the autoscalers that are asked to leave a workload's later pods alone.

use super::{budget, next_pods::NextPods};
use crate::{
    api::Autoscaler,
    policy::{Cause, Facts, diagnose},
    records::{Event, PodFacts, Trouble},
};

const SCALE_DOWN_TAINT: &str = "ToBeDeletedByClusterAutoscaler";
/// Karpenter's other reasons, such as drift, expiry or an interruption, are no matter of money.
const TO_SAVE_MONEY: [&str; 3] = ["Underutilized", "Consolidation", "Empty"];

fn autoscaler_in(event: &Event) -> Option<Autoscaler> {
    let is_karpenters = event.reason == "DisruptionTerminating" || event.message.starts_with("Evicted pod: ");
    if is_karpenters && TO_SAVE_MONEY.iter().any(|reason| event.message.contains(reason)) {
        return Some(Autoscaler::Karpenter);
    }
    (event.reason == "ScaleDown").then_some(Autoscaler::ClusterAutoscaler)
}

/// The autoscaler that has drained the pod's node to save money.
fn drained_by(each: &PodFacts) -> Option<Autoscaler> {
    let of_node = each.node_events.iter().filter(|event| event.last >= each.pod.meta.created);
    let by_taint = || {
        let taint = each.node.as_ref()?.trouble(Trouble::Draining)?;
        (taint.reason == SCALE_DOWN_TAINT).then_some(Autoscaler::ClusterAutoscaler)
    };
    each.events.iter().chain(of_node).find_map(|event| autoscaler_in(event)).or_else(by_taint)
}

impl NextPods {
    /// It goes by the eviction and not by the retry's mark, since the next pod follows that at once.
    pub(super) fn keep_nodes(&mut self, facts: &Facts) {
        for each in facts.pods.iter().filter(|each| each.pod.meta.is_deleting() || each.pod.gone) {
            let Some(autoscaler) = drained_by(each).filter(|it| !self.kept_from.contains(it)) else { continue };
            let loss = diagnose::failed_pod(each, facts.policy()).filter(|it| it.cause == Cause::Disrupted);
            let marked = each.pod.details().retry.as_ref().filter(|mark| mark.reason == Cause::Disrupted.name());
            let name = marked.map(|mark| mark.message.clone()).or_else(|| budget::granting_rule(&loss?, facts));
            if name.and_then(|name| facts.policy().retry_rule(&name)).is_some_and(|rule| rule.keep_node) {
                self.kept_from.push(autoscaler);
            }
        }
    }
}
