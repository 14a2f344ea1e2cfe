//! Begins a restart of all a workload's pods, and sees it through from its mark, whatever the rules and the mode are by then.

use super::{gate::Withheld, plan::Plan};
use crate::{
    api::{PodRestart, Text, Time},
    policy::{
        Action, Facts, Finding, Write,
        retry::{
            self,
            pod_restart::{self, MAX_AGE},
            step,
        },
    },
    records::{Pod, Restart, Workload},
};

/// Each write triggers another reconcile, which takes the next batch.
const MAX_WRITES_PER_RECONCILE: usize = 2000;
/// The hold lasts only while deletions keep coming.
const PODS_PER_BATCH: usize = 100;

/// Whether the webhooks can keep its operator from seeing a pod that we stop as a failure.
pub fn can_hold(owner: &Workload, facts: &Facts) -> bool {
    facts.are_webhooks_called() && (pod_restart::applies_to(owner) || owner.abilities.restart == Restart::KeepPending)
}

/// Restarts all the pods of an owner for which `can_hold` is true, or the one pod of a Workflow's step.
pub fn begin(owner: &Workload, finding: &Finding, rule: &Text, facts: &Facts, now: Time) -> Result<Action, Withheld> {
    if owner.abilities.restart == Restart::KeepPending {
        let pod = finding.pod.clone().ok_or(Withheld::because("there is no pod to replace"))?;
        step::check_keeping(&pod, owner, facts).map_err(Withheld::Unsafe)?;
        if retry::has_succeeded(&pod, owner, facts.policy()) {
            return Err(Withheld::NotNow("its work had finished, and would be done again"));
        }
        return Ok(retry::untrack(pod, finding, rule));
    }
    pod_restart::check(owner, facts).map_err(Withheld::Unsafe)?;
    pod_restart::begin(owner, finding, rule, facts, now)
        .ok_or(Withheld::NotNow("it has stopped, or is being restarted"))
}

pub fn finish(facts: &Facts, now: Time) -> Plan {
    let mut plan = Plan::default();
    for owner in facts.family() {
        if let Some(mark) = pod_restart::under_way(owner) {
            plan.merge(next_steps(owner, mark, facts, now));
        }
    }
    plan
}

fn next_steps(owner: &Workload, mark: &PodRestart, facts: &Facts, now: Time) -> Plan {
    let mut old: Vec<_> = pod_restart::old_pods(owner, mark, facts).iter().map(|each| &each.pod).collect();
    // By then nothing is held any more, and the old pods may have gone back to work.
    let gives_up_at = mark.time + MAX_AGE;
    let mut plan = Plan::default();
    if old.is_empty() || now >= gives_up_at {
        let (due, mark) = (now + i64::from(mark.is_too_soon(now)), PodRestart { cleared: Some(now), ..mark.clone() });
        plan.add_when(due, now, Write::RestartPods { owner: owner.meta.clone(), mark }.follow_up("to end its restart"));
        return plan;
    }
    // A pod that has failed goes last. So if jobwarden dies halfway, its controller still sees the failure.
    old.sort_by_key(|pod| pod.has_failed_container());
    let mut actions = Vec::new();
    if owner.job_terms.is_some() {
        let tracked = old.iter().filter(|pod| pod.tracked);
        actions.extend(tracked.map(|pod| Write::LetGo((*pod).clone()).follow_up("to keep a pod from being charged")));
    }
    if actions.is_empty() {
        for batch in old.chunks(PODS_PER_BATCH) {
            let running = batch.iter().filter(|pod| owner.job_terms.is_none() && could_yet_succeed(pod));
            actions.extend(running.map(|pod| Write::Expire((*pod).clone()).follow_up("to stop a pod")));
            actions.extend(batch.iter().filter(|pod| !pod.meta.is_deleting()).map(|pod| Action::stop(&pod.meta)));
        }
    }
    actions.truncate(MAX_WRITES_PER_RECONCILE);
    plan.actions = actions;
    plan.wake.add(gives_up_at);
    plan
}

/// A program that traps SIGTERM may exit 0, and its operator would take that for the end of its work.
fn could_yet_succeed(pod: &Pod) -> bool {
    !pod.has_ended() && !pod.node.is_empty() && !pod.has_failed_container() && !pod.details().is_expired
}
