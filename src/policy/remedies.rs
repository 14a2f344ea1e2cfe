//! What a workload's retries have taught: the nodes that its later pods keep off, and the memory that they get.
//!
//! The guard stores these remedies. Those of the latest retries, which it has yet to store, are read from the pods.

use super::{
    Cause, Facts,
    actions::{self, retry},
    detect,
    finding::Finding,
    fit::memory,
    rules::Rule,
};
use crate::{
    api::{AvoidedNode, MemorySteps, Quantity, Seconds, Text, Time},
    records::{Pod, PodFacts, PodPhase},
};

const AVOIDED_FOR: Seconds = 3600;
const MAX_AVOIDED: usize = 10;
const MAX_CONTAINERS: usize = 16;
const MAX_LIMITS: usize = 16;
/// How the sentence on each container begins.
const OF_MEMORY: &str = "Memory limits given to container";

#[derive(Debug, Default)]
pub struct Remedies {
    /// Oldest first.
    pub avoided: Vec<AvoidedNode>,
    pub memory: Vec<MemorySteps>,
}

/// A pod that a rule has retried.
struct Retried<'a> {
    pod: &'a Pod,
    cause: Cause,
    rule: &'a Rule,
    time: Time,
}

fn retried<'a>(each: &'a PodFacts, facts: &'a Facts) -> Option<Retried<'a>> {
    let pod = &*each.pod;
    if let Some(mark) = &pod.details().retry {
        let (cause, rule) = (Cause::named(&mark.reason)?, facts.policy().retry_rule(&mark.message)?);
        return Some(Retried { pod, cause, rule, time: mark.time });
    }
    // A gang's restart marks no pod.
    if facts.restarting_gang().is_none() || pod.phase != PodPhase::Failed && !pod.meta.is_deleting() {
        return None;
    }
    let finding = detect::failed_pod(each, facts.policy()).filter(|finding| finding.since >= facts.policy().since)?;
    let rule = facts.policy().retry_rule(&retry::granting_rule(&finding, facts)?)?;
    Some(Retried { pod, cause: finding.cause, rule, time: finding.since })
}

/// The limit that new pods get.
pub fn last_limit(steps: &MemorySteps) -> Option<Quantity> {
    steps.limits.last()?.parse().ok()
}

/// Strips our sentences on memory. An ended workload's message comes from its guard, and would get them twice.
pub fn without_memory(message: &str) -> &str {
    message.split_once(OF_MEMORY).map_or(message, |(before, _)| before.trim_end_matches(". "))
}

impl Remedies {
    pub fn of(facts: &Facts, now: Time) -> Self {
        let mut remedies = facts.previous.as_ref().map_or_else(Self::default, |stored| Self {
            avoided: stored.avoided_nodes.clone(),
            memory: stored.more_memory.clone(),
        });
        let mut all: Vec<_> = facts.pods.iter().filter_map(|each| retried(each, facts)).collect();
        all.sort_by_key(|each| each.time);
        for each in &all {
            remedies.avoid_node(each);
            remedies.raise_memory(each, facts);
        }
        facts.pods().filter(|pod| pod.phase == PodPhase::Succeeded).for_each(|pod| remedies.note_success(pod));
        remedies.avoided.retain(|node| now < node.since + AVOIDED_FOR && facts.workload.end().is_none());
        remedies
    }

    fn avoid_node(&mut self, &Retried { pod, cause, rule, time }: &Retried) {
        let is_known = self.avoided.iter().any(|node| node.name == pod.node && node.since >= time);
        if is_known || pod.node.is_empty() || !rule.avoids_node(cause) {
            return;
        }
        self.avoided.retain(|node| node.name != pod.node);
        self.avoided.push(AvoidedNode { name: pod.node.clone(), cause: cause.into(), since: time, lifted: false });
        self.avoided.sort_by(|a, b| (a.since, &a.name).cmp(&(b.since, &b.name)));
        self.avoided.drain(..self.avoided.len().saturating_sub(MAX_AVOIDED));
    }

    fn steps_of(&mut self, pod: &Pod, container: &Text) -> Option<&mut MemorySteps> {
        self.memory.iter_mut().find(|steps| steps.role == pod.role && steps.container == *container)
    }

    fn raise_memory(&mut self, &Retried { pod, cause, rule, .. }: &Retried, facts: &Facts) {
        let Some(growth) = rule.more_memory.filter(|_| cause == Cause::OutOfMemory) else { return };
        for (container, limit) in memory::killed(pod).into_iter().filter_map(|(name, limit)| Some((name, limit?))) {
            // Pods that die at the same size make one step between them.
            if self.steps_of(pod, container).is_none_or(|steps| last_limit(steps) <= Some(limit))
                && let Ok(next) = memory::step(pod, container, growth, facts)
            {
                self.add_step(pod, container, limit, next);
            }
        }
    }

    fn add_step(&mut self, pod: &Pod, container: &Text, limit: Quantity, next: Quantity) {
        if self.steps_of(pod, container).is_none() && self.memory.len() < MAX_CONTAINERS {
            let (role, container) = (pod.role.clone(), container.clone());
            self.memory.push(MemorySteps { role, container, ..MemorySteps::default() });
        }
        let Some(steps) = self.steps_of(pod, container) else { return };
        if last_limit(steps) != Some(limit) {
            steps.limits.push(limit.to_string().into());
        }
        steps.limits.push(next.to_string().into());
        // The first is the manifest's.
        steps.limits.drain(1..=steps.limits.len().saturating_sub(MAX_LIMITS));
    }

    fn note_success(&mut self, pod: &Pod) {
        for (container, limit) in pod.details().changes.iter().flat_map(|changes| &changes.memory_limits) {
            if let Some(steps) = self.steps_of(pod, container).filter(|steps| steps.worked.parse().ok() < Some(*limit))
            {
                steps.worked = limit.to_string().into();
            }
        }
    }

    /// Gives up what keeps its pods waiting. Returns when that may next be due.
    pub fn lift(&mut self, withdrawn: &[&Pod], shown: Option<&Finding>, facts: &Facts, now: Time) -> Option<Time> {
        let changes = || withdrawn.iter().filter_map(|pod| pod.details().changes.as_ref());
        if !withdrawn.is_empty() {
            self.avoided.iter_mut().for_each(|node| node.lifted = true);
        }
        // Its replacement first tries the larger size on the nodes that it had avoided.
        let was_too_large = changes().any(|it| !it.memory_limits.is_empty() && it.avoided_nodes.is_empty());
        let refused = shown.filter(|it| it.cause == Cause::QuotaFull && self.memory.iter().any(|steps| !steps.lifted));
        let due = refused.and_then(|finding| actions::gives_up_memory_at(finding.since, facts));
        if was_too_large || due.is_some_and(|due| now >= due) {
            self.memory.iter_mut().for_each(|steps| steps.lifted = true);
        }
        due
    }

    /// For the guard's message.
    pub fn sentences(&self, cause: Option<Cause>) -> Vec<String> {
        let of_memory = |steps: &MemorySteps| {
            let role = if steps.role.is_empty() { String::new() } else { format!(" of {}", steps.role) };
            let limits = steps.limits.iter().map(Text::as_str).collect::<Vec<_>>().join(", ");
            let given = format!("{OF_MEMORY} \"{}\"{role}: {limits}", steps.container);
            match steps.worked.as_str() {
                "" if steps.lifted => format!("{given}. There was no room for the last, so it has its own again"),
                "" => given,
                worked => format!("{given}. It succeeded with {worked}, so put that in its manifest"),
            }
        };
        let avoided: Vec<_> = self.avoided.iter().filter(|node| !node.lifted).map(|node| node.name.as_str()).collect();
        let of_nodes = (cause == Some(Cause::WaitingForCapacity) && !avoided.is_empty())
            .then(|| format!("Its pods avoid {}, where one has failed", avoided.join(" and ")));
        of_nodes.into_iter().chain(self.memory.iter().map(of_memory)).collect()
    }
}
