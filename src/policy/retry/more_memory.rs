//! A rule's `moreMemory`: the steps that a workload's memory limits have taken.

use super::{
    memory_limit,
    next_pods::{NextPods, Retried},
};
use crate::{
    api::{MemorySteps, Quantity, Text, Time},
    policy::{Cause, Facts, Schedule, outdated::runs},
    records::Pod,
};

const MAX_CONTAINERS: usize = 16;
const MAX_LIMITS: usize = 16;

/// The limit that new pods get.
pub fn last_limit(steps: &MemorySteps) -> Option<Quantity> {
    steps.limits.last()?.parse().ok()
}

/// Whether the pod has a memory limit that we gave it.
pub fn is_enlarged(pod: &Pod) -> bool {
    pod.details().changes.as_ref().is_some_and(|changes| changes.memory_limits.len() > changes.overridden.len())
}

impl NextPods {
    fn steps_of(&mut self, pod: &Pod, container: &Text) -> Option<&mut MemorySteps> {
        self.memory.iter_mut().find(|steps| steps.role == pod.role && steps.container == *container)
    }

    /// A CronJob's run starts at the size that worked for an earlier one, within what the policy allows now.
    pub(super) fn carry_memory_over(&mut self, facts: &Facts) {
        let Some(Schedule { cron_job, status: Some(status) }) = &facts.schedule else { return };
        let Some((record, growth)) = status.runs.as_ref().zip(facts.policy().growth()) else { return };
        let began_without = !facts.pods.is_empty() && !facts.pods().any(|pod| is_enlarged(pod));
        let has_begun = !self.memory.is_empty() || facts.workload.end().is_some() || began_without;
        let is_of_template =
            cron_job.fingerprint.matches(&status.memory.template) && runs::is_of_template(facts, cron_job);
        // A larger pod that has started cannot be shrunk, and may have taken the room that its peers need.
        let is_alone = facts.workload.pods_at_once() == 1;
        let is_harmless = match growth.limit_only {
            true => is_alone || facts.limits.quotas.is_empty(),
            false => is_alone && !facts.is_under_kueue(),
        };
        if has_begun || !is_of_template || !facts.enforces() || !is_harmless {
            return;
        }
        for steps in &record.more_memory {
            let Some((own, worked)) = steps.limits.first().zip(last_limit(steps)) else { continue };
            let limit = worked.min(growth.max);
            self.memory.extend(own.parse().is_ok_and(|own: Quantity| own < limit).then(|| MemorySteps {
                limits: vec![own.clone(), limit.to_string().into()],
                worked: Text::EMPTY,
                limit_only: growth.limit_only,
                carried_over: true,
                ..steps.clone()
            }));
        }
    }

    pub(super) fn raise_memory(&mut self, &Retried { pod, cause, rule, .. }: &Retried, facts: &Facts) {
        let Some(growth) = rule.more_memory.filter(|_| cause == Cause::OutOfMemory) else { return };
        self.memory.iter_mut().for_each(|steps| steps.carried_over = false);
        for steps in
            self.memory.iter_mut().filter(|it| it.own_size_since.is_some_and(|since| pod.meta.created >= since))
        {
            steps.lifted = false;
        }
        for (container, limit) in memory_limit::killed(pod).into_iter().filter_map(|(name, limit)| Some((name, limit?)))
        {
            // Pods that die at the same size make one step between them.
            if self.steps_of(pod, container).is_none_or(|steps| last_limit(steps) <= Some(limit))
                && let Ok(next) = memory_limit::step(pod, container, growth, facts)
            {
                self.add_step(pod, container, limit, next);
                self.steps_of(pod, container).into_iter().for_each(|steps| steps.limit_only = growth.limit_only);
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

    /// Whoever else sets the limit has the last word.
    pub(super) fn note_override(&mut self, pod: &Pod) {
        for (container, limit) in pod.details().changes.iter().flat_map(|changes| &changes.overridden) {
            if let Some(steps) = self.steps_of(pod, container).filter(|steps| steps.changed_to.is_empty()) {
                (steps.changed_to, steps.lifted, steps.own_size_since) = (limit.clone(), true, None);
            }
        }
    }

    pub(super) fn note_success(&mut self, pod: &Pod) {
        let as_we_made_it = pod.details().changes.iter().filter(|changes| changes.overridden.is_empty());
        for (container, limit) in as_we_made_it.flat_map(|changes| &changes.memory_limits) {
            if let Some(steps) = self.steps_of(pod, container).filter(|steps| steps.worked.parse().ok() < Some(*limit))
            {
                steps.worked = limit.to_string().into();
            }
        }
    }

    pub fn enlarges(&self) -> bool {
        self.memory.iter().any(|steps| !steps.lifted)
    }

    /// The first time, the template's size only gets another try. The second time it is for good.
    pub fn lift_memory(&mut self, now: Time) {
        for steps in self.memory.iter_mut().filter(|steps| !steps.lifted) {
            (steps.lifted, steps.own_size_since) = (true, steps.own_size_since.is_none().then_some(now));
        }
    }
}
