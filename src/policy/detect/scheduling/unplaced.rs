//! Why a pod that has no node will never get one.

use std::{collections::BTreeSet, sync::Arc};

use super::{between_pods, claims, deadlock, devices};
use crate::{
    api::{Seconds, Text, Time},
    policy::{
        Cause, Facts, Finding, Signal,
        diagnose::{
            Obstacle, PATIENCE, node_fit,
            signals::{self, Refusal},
        },
    },
    records::{Demands, Event, Kind, Pod, PodFacts, Volume},
};

/// For how long a node may be on its way, whatever its autoscaler has said since.
const SCALE_UP: Seconds = 1800;
const MAX_SHAPES: usize = 16;
const NODE_POOL: &str = "karpenter.sh/nodepool";

/// Whether no scheduler has written anything on it.
pub fn is_unseen(pod: &Pod) -> bool {
    pod.node.is_empty() && pod.condition("PodScheduled").is_none()
}

/// Finds why unscheduled pods fit no Node. Only the first `MAX_SHAPES` different sets of demands are compared.
pub struct Placer<'a> {
    facts: &'a Facts,
    now: Time,
    known: Vec<(Demands, Option<node_fit::Fit>)>,
    judged_roles: BTreeSet<Text>,
}

impl<'a> Placer<'a> {
    pub fn new(facts: &'a Facts, now: Time) -> Self {
        Self { facts, now, known: Vec::new(), judged_roles: BTreeSet::new() }
    }

    /// What is in the way of a pod with this wait, and for how long that has to hold before it is believed.
    pub fn obstacle(&mut self, wait: &Finding, each: &PodFacts) -> Option<(Obstacle, Seconds)> {
        let (pod, facts) = (&each.pod, self.facts);
        let demands = pod.details().demands.as_deref()?;
        // An autoscaler's refusal may be due to the node affinity that we added, and then says nothing of the spec.
        let has_our_term = pod.details().changes.as_ref().is_some_and(|changes| !changes.avoided_nodes.is_empty());
        let refusal = self.autoscalers_refusal(each).ok()?.filter(|_| !has_our_term);
        let said = refusal.map(|event| event.message.clone()).unwrap_or_default();
        let patience = if refusal.is_some_and(|event| event.reason == "NotTriggerScaleUp") { 0 } else { PATIENCE };
        // A pod that Kubernetes' own gang scheduling holds back is `Queued`.
        let is_up_to_scheduler = facts.gang.as_ref().is_none_or(|gang| gang.min_count.is_some());
        if wait.cause == Cause::Starting && is_unseen(pod) && is_up_to_scheduler {
            if refusal.is_some() {
                let found = Obstacle::new(Cause::Unschedulable, "cannot be scheduled", node_fit::FIX);
                return Some((found.quoting(&said), patience));
            }
            // A scheduler writes nothing on a pod while it waits for a volume to be made on the node that it chose.
            let is_being_bound =
                claims::of_pod(pod, facts).any(|(_, it)| it.claim.as_ref().is_some_and(|it| it.has_node));
            let what = format!("has not been looked at by scheduler \"{}\"", demands.scheduler);
            let found =
                Obstacle::new(Cause::SchedulerUnresponsive, what, "Check that it runs, or correct schedulerName");
            return (!is_being_bound).then_some((found, PATIENCE));
        }
        let is_in_gang_that_is_let_in = pod.is_turned_down() && facts.gang.as_ref().is_some_and(|gang| gang.admitted);
        let waits_for_node =
            wait.cause == Cause::WaitingForCapacity || wait.cause == Cause::Queued && is_in_gang_that_is_let_in;
        if !waits_for_node || claims::is_awaited(pod) {
            return None;
        }
        // No Node lists a device that an extender or DRA hands out, and the scheduler does not find those short.
        let is_counted = |name: &str| !name.contains('/') || wait.raw.contains(&format!("Insufficient {name}"));
        let found = self.misfit(pod, &Demands { requests: demands.requests.only(is_counted), ..demands.clone() });
        let Some(found) = found.or_else(|| ruled_out_by_volumes(&wait.raw)) else {
            return self.by_other_pods(wait, pod, demands).map(|found| (found, PATIENCE));
        };
        let found = found.quoting(&said);
        let patience = if found.row.cause == Cause::Unschedulable { patience } else { PATIENCE };
        Some((found, patience))
    }

    /// Its peers fare alike, so only one pod of each role is judged.
    fn by_other_pods(&mut self, wait: &Finding, pod: &Pod, demands: &Demands) -> Option<Obstacle> {
        let (facts, now) = (self.facts, self.now);
        if self.judged_roles.len() >= MAX_SHAPES || !self.judged_roles.insert(pod.role.clone()) {
            return None;
        }
        between_pods::obstacle(&wait.raw, pod, demands, facts, now).or_else(|| deadlock::obstacle(pod, facts, now))
    }

    /// Why an autoscaler will never bring a node, if one has said so.
    fn autoscalers_refusal<'e>(&self, each: &'e PodFacts) -> Result<Option<&'e Arc<Event>>, NodeMayCome> {
        let is_scale_up =
            |event: &Arc<Event>| Signal::of(event) == Some(Signal::NodeComing) && self.now < event.last + SCALE_UP;
        // Karpenter goes on naming a node that has come without what the pod needs.
        let is_in_vain =
            |it: &Event| it.reason == "Nominated" && it.message.contains("node/") && it.last - it.first > 2 * SCALE_UP;
        let events = || each.events.iter().filter(|event| !is_in_vain(event));
        // Without Events, an autoscaler may be at work unseen.
        if events().any(is_scale_up) || !self.facts.access.sees_all(Kind::EVENT) {
            return Err(NodeMayCome);
        }
        let last_word = events().rfind(|event| is_autoscalers_word(event));
        let is_refusal = |event: &Event| {
            // cluster-autoscaler judges a group by one of its nodes, which may be in such a state just now.
            let mut taints = event.message.split("taint {").skip(1).filter_map(|rest| rest.split(':').next());
            !taints.any(node_fit::is_passing_taint)
                && signals::autoscalers_refusal(&event.message).is_some_and(|it| pool_in_use(&it, self.facts).is_none())
        };
        if last_word.is_none_or(|event| is_refusal(event)) { Ok(last_word) } else { Err(NodeMayCome) }
    }

    /// Why none of the present nodes could take the pod even if it were empty.
    pub fn misfit(&mut self, pod: &Pod, demands: &Demands) -> Option<Obstacle> {
        let (facts, now) = (self.facts, self.now);
        // Each pod may have a claim of its own.
        let shape = Demands { device_claims: Vec::new(), ..demands.clone() };
        if self.known.len() < MAX_SHAPES && self.known.iter().all(|(known, _)| *known != shape) {
            self.known.push((shape.clone(), node_fit::fit(&shape, &facts.needs.nodes, now)));
        }
        let volumes: Vec<(_, &Volume)> =
            claims::of_pod(pod, facts).filter_map(|(name, each)| Some((name, each.volume.as_deref()?))).collect();
        let by_nodes = match &self.known.iter().find(|(known, _)| *known == shape)?.1 {
            Some(Ok(nodes)) => node_fit::out_of_reach(&volumes, nodes, facts.needs.nodes.len()),
            Some(Err(obstacle)) => Some(obstacle.clone()),
            None => None,
        };
        by_nodes.or_else(|| devices::misfit(demands, facts))
    }
}

struct NodeMayCome;

/// A NodePool that may have a suitable instance type once its nodes go. An empty pool is as far from its limits as it
/// will ever be.
fn pool_in_use<'a>(refusal: &Refusal, facts: &'a Facts) -> Option<&'a Text> {
    let Refusal::AmongTypesWithinLimits(pools) = refusal else { return None };
    let mut in_use = facts.needs.nodes.iter().filter_map(|node| node.offer.labels.get(NODE_POOL));
    in_use.find(|name| pools.iter().any(|pool| pool.is_none_or(|pool| pool == name.as_str())))
}

/// The NodePool whose limits may be why Karpenter last found no instance type for the pod.
pub fn pool_that_may_be_full<'a>(pod: &Pod, facts: &'a Facts) -> Option<&'a Text> {
    pool_in_use(&signals::autoscalers_refusal(&autoscalers_last_word(pod, facts)?.message)?, facts)
}

pub fn autoscalers_last_word<'a>(pod: &Pod, facts: &'a Facts) -> Option<&'a Arc<Event>> {
    let each = facts.pods.iter().find(|each| each.pod.name() == pod.name())?;
    each.events.iter().rfind(|event| is_autoscalers_word(event))
}

fn is_autoscalers_word(event: &Event) -> bool {
    matches!(Signal::of(event), Some(Signal::NodeComing | Signal::NoNodeComing))
}

/// Whether the scheduler's `0/N nodes are available` gives the volumes as the reason for all N.
fn ruled_out_by_volumes(said: &str) -> Option<Obstacle> {
    let (total, _) = said.strip_prefix("0/")?.split_once(' ')?;
    let reasons = ["had volume node affinity conflict", "didn't match PersistentVolume's node affinity"];
    let is_ruled_out = reasons.iter().any(|reason| said.contains(&format!("available: {total} node(s) {reason}")));
    is_ruled_out.then(|| {
        Obstacle::new(Cause::VolumeUnavailable, "has volumes that no one node can reach", node_fit::VOLUME_FIX)
    })
}
