//! A rule's `avoidNode`: the nodes that a workload's next pods keep off.

use super::next_pods::{NextPods, Retried};
use crate::{
    api::{AvoidedNode, Culprit, Seconds, Time},
    policy::{Cause, Facts},
    records::Pod,
};

const AVOIDED_FOR: Seconds = 3600;
const MAX_AVOIDED: usize = 10;

impl NextPods {
    pub(super) fn avoid_node(&mut self, retried: &Retried, facts: &Facts) {
        // Of several pods that have hung, any one may have the retry's mark.
        let is_any_one = retried.cause == Cause::NoProgress && facts.workload.pods_at_once() > 1;
        if retried.blames_node() && !is_any_one {
            self.avoid_node_of(retried.pod, retried.cause, retried.time);
        }
    }

    /// Whoever restarts the gang, its pods prefer other nodes. One that is no longer named is no longer avoided.
    pub fn avoid_culprit(&mut self, culprit: Option<&Culprit>, facts: &Facts, now: Time) {
        let pod_of = |it: &Culprit| facts.pods().find(|pod| *pod.name() == it.pod && pod.meta.created <= it.time);
        let stored = facts.previous.as_ref().and_then(|old| old.culprit.as_deref());
        if let Some(cleared) = stored.filter(|it| culprit.is_none() && pod_of(it).is_some()) {
            self.avoided.retain(|node| (&node.name, node.since) != (&cleared.node, cleared.time));
        }
        let Some((culprit, cause)) = culprit.and_then(|it| Some((it, Cause::named(&it.cause)?))) else { return };
        let mut rules = facts.policy().rules_in_force();
        let is_turned_off = rules.any(|rule| rule.never_avoids_nodes() && rule.may_match_failure(cause));
        if let Some(pod) = pod_of(culprit).filter(|_| facts.enforces() && !is_turned_off) {
            self.avoid_node_of(pod, cause, culprit.time);
            self.forget_old_faults(facts, now);
        }
    }

    fn avoid_node_of(&mut self, pod: &Pod, cause: Cause, time: Time) {
        if self.avoided.iter().any(|node| node.name == pod.node && node.since >= time) {
            return;
        }
        let earlier = self.avoided.extract_if(.., |node| node.name == pod.node).last();
        // Pods that were there together met one fault between them.
        let was_steered = pod.details().changes.as_ref().is_some_and(|it| it.avoided_nodes.contains(&pod.node));
        let is_repeat = |it: AvoidedNode| it.repeated || was_steered || pod.meta.created > it.since;
        self.avoided.push(AvoidedNode {
            name: pod.node.clone(),
            cause: cause.into(),
            since: time,
            repeated: earlier.filter(|it| time < it.since + AVOIDED_FOR).is_some_and(is_repeat),
            lifted: self.is_unsteered,
        });
        self.avoided.sort_by(|a, b| (a.since, &a.name).cmp(&(b.since, &b.name)));
        self.avoided.drain(..self.avoided.len().saturating_sub(MAX_AVOIDED));
    }

    pub(super) fn forget_old_faults(&mut self, facts: &Facts, now: Time) {
        self.avoided.retain(|node| now < node.since + AVOIDED_FOR && facts.workload.end().is_none());
    }

    /// Whether its new pods get a node affinity or an annotation for an autoscaler from us.
    pub fn steers(&self, facts: &Facts) -> bool {
        let avoids_bad_nodes = !facts.needs.bad_nodes.suspects.is_empty() || !facts.nodes_on_record().is_empty();
        let has_own_changes = self.avoided.iter().any(|node| !node.lifted) || !self.kept_from.is_empty();
        !self.is_unsteered && (has_own_changes || avoids_bad_nodes)
    }

    pub fn lift_avoidance(&mut self) {
        self.avoided.iter_mut().for_each(|node| node.lifted = true);
    }

    pub fn stop_steering(&mut self) {
        self.lift_avoidance();
        self.is_unsteered = true;
    }
}
