//! What a workload's retries have taught: the nodes that its later pods keep off, and the memory that they get.
//!
//! The guard stores this. What the latest retries have taught, which it has yet to store, is read from the pods.

use super::{budget, pod_restart};
use crate::{
    api::{Autoscaler, AvoidedNode, MemorySteps, Opinion, Time},
    policy::{
        Cause, Facts, Finding, Rule,
        diagnose::{self, pod::in_place},
    },
    records::{Pod, PodFacts, PodPhase},
};

#[derive(Clone, Debug, Default)]
pub struct NextPods {
    /// Oldest first.
    pub avoided: Vec<AvoidedNode>,
    pub opinion: Option<Opinion>,
    pub kept_from: Vec<Autoscaler>,
    pub memory: Vec<MemorySteps>,
    /// When a change was last taken back, because a pod was refused.
    pub refused_at: Option<Time>,
    /// Whether its pods get no node affinity at all, not even against `Suspect` nodes, and no annotation for an autoscaler.
    pub is_unsteered: bool,
}

/// A pod that a rule has retried.
pub(super) struct Retried<'a> {
    pub pod: &'a Pod,
    pub cause: Cause,
    pub rule: &'a Rule,
    pub time: Time,
}

impl Retried<'_> {
    /// Whether its retry keeps later pods off its node. A pod that has only lost a peer says nothing of that.
    pub fn blames_node(&self) -> bool {
        let mut outputs = self.pod.containers.iter().filter_map(|it| it.exit()?.last_lines.as_ref());
        let is_victim = self.cause == Cause::ExitedNonZero && outputs.any(|last| last.is_of_victim);
        !self.pod.node.is_empty() && self.rule.avoids_node(self.cause) && !is_victim
    }
}

fn retried<'a>(each: &'a PodFacts, facts: &'a Facts, now: Time) -> Option<Retried<'a>> {
    let pod = &*each.pod;
    if let Some(mark) = &pod.details().retry {
        let (cause, rule) = (Cause::named(&mark.reason)?, facts.policy().retry_rule(&mark.message)?);
        return Some(Retried { pod, cause, rule, time: mark.time });
    }
    let finding = unmarked_fault(each, facts, now).filter(|finding| finding.since >= facts.policy().since)?;
    let rule = facts.policy().retry_rule(&budget::granting_rule(&finding, facts)?)?;
    Some(Retried { pod, cause: finding.cause, rule, time: finding.since })
}

/// A gang's restart marks no pod. Its deletions hide a fault in place, so that one is noted before the restart begins.
fn unmarked_fault(each: &PodFacts, facts: &Facts, now: Time) -> Option<Finding> {
    let pod = &each.pod;
    if pod_restart::covering(pod, facts).is_some() {
        return pod_restart::loss(each, facts);
    }
    let is_of_set = facts.restarting_gang().is_some();
    if is_of_set && (pod.phase == PodPhase::Failed || pod.meta.is_deleting()) {
        return diagnose::failed_pod(each, facts.policy());
    }
    let is_of_gang = is_of_set || facts.owner_of(pod).is_some_and(|owner| pod_restart::applies_to(owner));
    is_of_gang.then(|| in_place::hardware_fault(each, facts.policy(), now))?
}

impl NextPods {
    pub fn of(facts: &Facts, now: Time) -> Self {
        let mut next_pods = facts.previous.as_ref().map_or_else(Self::default, |stored| Self {
            avoided: stored.avoided_nodes.clone(),
            opinion: stored.memory.opinion.as_deref().cloned(),
            kept_from: stored.keep_node.clone(),
            memory: stored.more_memory.clone(),
            refused_at: stored.memory.change_refused,
            is_unsteered: stored.memory.unsteered,
        });
        next_pods.carry_memory_over(facts);
        let mut all: Vec<_> = facts.pods.iter().filter_map(|each| retried(each, facts, now)).collect();
        all.sort_by_key(|each| each.time);
        for each in &all {
            next_pods.avoid_node(each, facts);
            next_pods.ask_second_opinion(each, facts);
            next_pods.raise_memory(each, facts);
        }
        next_pods.compare_opinions(facts);
        if facts.policy().keeps_nodes() {
            next_pods.keep_nodes(facts);
        } else {
            next_pods.kept_from.clear();
        }
        facts.pods().for_each(|pod| next_pods.note_override(pod));
        facts.pods().filter(|pod| pod.phase == PodPhase::Succeeded).for_each(|pod| next_pods.note_success(pod));
        next_pods.forget_old_faults(facts, now);
        next_pods
    }
}
