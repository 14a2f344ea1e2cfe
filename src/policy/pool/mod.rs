//! One reconcile of a `RunnerPool`.
//!
//! The status is stored before any pod is created or deleted, and all state is in it, so a crash
//! between two writes only repeats a reconcile.

mod backoff;
mod runners;
mod status;

use std::sync::Arc;

use super::{
    Action, EventType, Facts, Finding, NewEvent, Policy, Wake, Write,
    act::{self, Plan, rules},
    count::ends::{self, Uncounted},
    detect,
    diagnose::{self, partition, refusal},
    facts::{Entry, Ledger},
    outdated,
    resources::{self, EffectiveResources},
    rules::{Counting, Evaluator, Streaks},
};
use crate::{
    api::{Parked, PoolStatus, RunnerOrigin, RunnerPoolSpec, Seconds, Text, Time, names},
    records::{Pod, PodPhase, Scope, Workload},
};
pub use backoff::{after_creation, after_replacement};

const DEFAULT_MIN_RUN_TIME: Seconds = 10;

#[derive(Debug)]
pub struct Pool {
    pub workload: Arc<Workload>,
    pub spec: RunnerPoolSpec,
    pub status: PoolStatus,
    pub policy: Arc<Policy>,
    /// The fingerprint of the listener's template, if it has one.
    pub listener: Option<Text>,
}

#[derive(Debug, Default)]
pub struct PoolDecision {
    pub status: PoolStatus,
    /// The release annotation has done its work, or was not needed.
    pub clear_release: bool,
    /// The pods to delete.
    pub actions: Vec<Action>,
    pub create_runners: u32,
    pub create_listener: bool,
    pub events: Vec<NewEvent>,
    pub wake: Wake,
}

fn is_runner(pod: &Pod) -> bool {
    pod.role != names::LISTENER
}

/// Whether it was made from the present template, and since the last release.
fn is_current_runner(pod: &Pod, status: &PoolStatus) -> bool {
    is_runner(pod) && RunnerOrigin::decode(&pod.details().origin) == Some(status.runner_origin())
}

/// For example by a `NoExecute` taint that the pod does not tolerate. The next runner would be evicted too.
fn was_evicted_at_once(pod: &Pod) -> bool {
    pod.details().disruption.as_ref().is_some_and(|told| told.time - pod.meta.created < DEFAULT_MIN_RUN_TIME)
}

impl Pool {
    /// `enabled_in` is where jobwarden may create pods.
    pub fn decide(&self, facts: &Facts, enabled_in: &[Scope], now: Time) -> PoolDecision {
        let mut decision = PoolDecision { status: self.status.clone(), ..PoolDecision::default() };
        decision.status.revision = decision.status.revision.max(1);
        let scope = self.workload.meta.key.scope();
        if let Some(error) = &self.policy.error {
            status::set_not_ready(self, "Invalid", error, &mut decision.status, now);
            return decision;
        }
        if !enabled_in.iter().any(|enabled| enabled.overlaps(&scope)) {
            let message = format!("Runner pools are not enabled {scope}: add it to --runner-pools");
            status::set_not_ready(self, "NotEnabled", &message, &mut decision.status, now);
            return decision;
        }
        if self.workload.meta.is_deleting() {
            return decision;
        }

        let resources = resources::effective(facts);
        release_if_due(facts, &resources, &mut decision);
        let streaks = Streaks::load(&self.policy, &decision.status.memory, decision.status.revision);
        let mut evaluator = Evaluator::new(&self.policy, streaks, Counting::Pods, facts.kinds());
        self.count_ended_runners(facts, &mut evaluator, &mut decision.status, now);

        let (mut blocked, mut replacements) = (Vec::new(), Vec::new());
        if decision.status.parked.is_some() {
            decision.status.memory.streaks.clear();
        } else {
            blocked = blocked_runners(facts, &resources, &mut decision.status, now);
            let plan = rules::plan(facts, &blocked, &evaluator, &decision.status.memory, now);
            decision.wake = plan.wake;
            for action in plan.actions {
                match action.write {
                    Write::Park(mark) => self.park(mark, &mut decision),
                    _ => replacements.push(action),
                }
            }
        }

        runners::scale(self, facts, replacements, &mut decision, now);
        let mut deletions = Plan::of(decision.actions);
        act::back_off(&mut deletions, facts, now);
        decision.actions = deletions.actions;
        decision.wake.merge(&deletions.wake);
        decision.wake.add(partition::next_look(facts, now));
        decision.wake.add(status::listener_trusted_at(facts));
        status::describe(self, facts, blocked, &mut decision.status, now);
        decision.clear_release = self.workload.release_requested;
        decision
    }

    /// Counts them toward the rules, and backs off if any failed or did no work.
    fn count_ended_runners(&self, facts: &Facts, evaluator: &mut Evaluator, status: &mut PoolStatus, now: Time) {
        let ledger = Ledger::load(&status.memory);
        let mut uncounted = Vec::new();
        let (mut any_worked, mut any_was_in_vain) = (false, false);
        for each in &facts.pods {
            let pod = &each.pod;
            if !pod.has_ended() || pod.phase == PodPhase::Vanished || !is_runner(pod) || ledger.has(Entry::of_pod(pod))
            {
                continue;
            }
            let (failure, is_current) = (diagnose::failed_pod(each, &self.policy), is_current_runner(pod, status));
            if is_current && !diagnose::was_cut_short(pod) {
                let was_in_vain = failure.is_some() || self.ended_at_once(pod);
                any_was_in_vain |= was_in_vain;
                any_worked |= !was_in_vain;
            } else if is_current {
                any_was_in_vain |= was_evicted_at_once(pod);
            }
            uncounted.push(Uncounted { entry: Entry::of_pod(pod), failure, is_current });
        }
        ends::count(uncounted, ledger, evaluator, &mut status.memory);
        if any_was_in_vain {
            backoff::back_off(status, now);
        } else if any_worked {
            status.backoff = None;
        } else {
            backoff::forget_if_old(status, now);
        }
    }

    fn ended_at_once(&self, pod: &Pod) -> bool {
        let min = self.spec.min_run_time.as_ref().and_then(|time| time.seconds().ok()).unwrap_or(DEFAULT_MIN_RUN_TIME);
        let started = pod.containers.iter().filter_map(|container| container.exit()?.started.known()).max();
        pod.ended() - started.unwrap_or(pod.started.or(pod.meta.created)) < min
    }

    /// A pool is parked by a write to its own status, which harms nothing that runs and so need not wait.
    fn park(&self, mark: Parked, decision: &mut PoolDecision) {
        // A release that was asked for must be used up first, or it would undo this parking at once.
        if self.workload.release_requested {
            return;
        }
        let (status, message) = (&mut decision.status, outdated::explain(&mark, &self.workload));
        decision.events.push(NewEvent::new(EventType::Warning, "Outdated", message, status.revision));
        (status.parked, status.backoff, status.refusal) = (Some(mark), None, None);
        (status.memory.streaks, status.memory.clocks) = Default::default();
    }
}

fn release_if_due(facts: &Facts, resources: &EffectiveResources, decision: &mut PoolDecision) {
    let status = &mut decision.status;
    let template = outdated::fingerprint(facts);
    let released = status.parked.as_ref().and_then(|parked| outdated::release_reason(parked, facts, resources));
    if let Some(reason) = released {
        (status.parked, status.revision) = (None, status.revision.saturating_add(1));
        let message = format!("Released at revision {}: {reason}", status.revision);
        decision.events.push(NewEvent::new(EventType::Normal, "Released", message, status.revision));
    }
    if released.is_some() || status.memory.template != template {
        (status.backoff, status.refusal, status.memory.template) = (None, None, template);
        status.memory.clocks.clear();
    }
}

/// What holds up the runners that exist, and those that cannot be created.
fn blocked_runners(facts: &Facts, resources: &EffectiveResources, status: &mut PoolStatus, now: Time) -> Vec<Finding> {
    let live = facts.pods.iter().filter(|each| each.pod.is_live() && is_current_runner(&each.pod, status));
    let mut findings: Vec<_> = live.filter_map(|each| diagnose::blocked_pod(each, facts, now)).collect();
    if let Some(stored) = &status.refusal
        && let Some(mut refused) = refusal::of_message(&stored.message, stored.since, facts)
    {
        if let Some(computed) = resources.finding(facts).filter(|computed| computed.cause == refused.cause) {
            (refused.explanation, refused.checkable) = (computed.explanation, true);
        }
        findings.push(Finding { last_confirmed: Some(stored.last), ..refused });
    }
    detect::update_clocks(&mut findings, facts, &mut status.memory, Time::UNKNOWN, now);
    findings
}
