//! The memory limits that `moreMemory` has found for a CronJob's runs, with which its next run starts.

use crate::{
    api::{Memory, MemorySteps, Quantity, Text, Time},
    policy::{Facts, outdated::runs, retry::NextPods},
};

/// Each has the template's limit and the one that worked. `memory` already has the present template.
pub fn of(facts: &Facts, memory: &Memory, now: Time) -> Vec<MemorySteps> {
    if !facts.policy().enlarges_pods() {
        return Vec::new();
    }
    let stored = facts.previous.as_ref().filter(|old| old.memory.template == memory.template);
    let mut known = stored.and_then(|old| old.runs.as_ref()).map(|it| it.more_memory.clone()).unwrap_or_default();
    let is_of_template = |run: &&Facts| run.workload.job_terms.is_some() && runs::is_of_template(run, &facts.workload);
    for steps in facts.runs.iter().filter(is_of_template).flat_map(|run| NextPods::of(run, now).memory) {
        let size = |limit: &Text| limit.parse::<Quantity>().ok();
        let is_same = |it: &MemorySteps| (&it.role, &it.container) == (&steps.role, &steps.container);
        let is_larger = known.iter().filter(|it| is_same(it)).all(|it| size(&it.worked) < size(&steps.worked));
        let Some(own) = steps.limits.first().filter(|_| !steps.worked.is_empty() && is_larger) else { continue };
        known.retain(|it| !is_same(it));
        known.push(MemorySteps {
            limits: vec![own.clone(), steps.worked.clone()],
            role: steps.role,
            container: steps.container,
            worked: steps.worked,
            ..MemorySteps::default()
        });
    }
    known
}

pub fn sentence(steps: &MemorySteps) -> String {
    let MemorySteps { container, worked, .. } = steps;
    format!(
        "A run has succeeded with a memory limit of {worked} for container \"{container}\", so put that in its manifest"
    )
}
