//! Which of a pool's pods to delete, and how many to create.

use std::sync::Arc;

use super::{Pool, PoolDecision, is_runner};
use crate::{
    api::{Seconds, Time, names, shorten},
    policy::{
        facts::{Container, Facts, Pod, PodPhase},
        sooner,
    },
};

/// Kept for their logs.
const FAILED_PODS_KEPT: usize = 3;
const MAX_CREATED_PER_PASS: usize = 50;
const LISTENER_RESTART_DELAY: Seconds = 10;

impl Pool {
    /// The value of the label that the pool's pods carry.
    pub fn label(&self) -> String {
        shorten(self.workload.name().to_string(), 63)
    }

    fn desired(&self) -> i32 {
        self.spec.replicas.max(self.spec.min_runners).min(self.spec.max_runners.unwrap_or(i32::MAX)).max(0)
    }
}

/// A runner that has started may hold work, unless it says that it does not.
fn is_busy(pod: &Pod) -> bool {
    (pod.phase == PodPhase::Running || pod.containers.iter().any(Container::has_run)) && !pod.details().idle
}

pub(super) fn scale(pool: &Pool, facts: &Facts, replace: Vec<Arc<Pod>>, decision: &mut PoolDecision, now: Time) {
    let status = &mut decision.status;
    let present = || facts.pods().filter(|pod| !pod.gone && pod.phase != PodPhase::Vanished);
    let mut runners: Vec<_> = present().filter(|pod| is_runner(pod) && pod.is_live()).collect();
    let count = |test: fn(&Pod) -> bool| runners.iter().filter(|pod| test(pod)).count() as i32;
    status.desired = if status.parked.is_some() { 0 } else { pool.desired() };
    (status.replicas, status.running, status.idle) =
        (count(|_| true), count(Pod::is_working), count(|pod| pod.details().idle));
    status.selector = format!("{}={},{}={}", names::POOL_LABEL, pool.label(), names::ROLE_LABEL, names::RUNNER).into();

    let is_stale =
        |pod: &Pod| pod.details().origin.split_once('/').is_none_or(|(_, template)| status.memory.template != template);
    // The runners that are best kept come first.
    runners.sort_by_key(|pod| (!is_busy(pod), is_stale(pod), !pod.is_working(), pod.meta.created, pod.name()));
    let unwanted = |(at, pod): &(usize, &&Arc<Pod>)| {
        !is_busy(pod) && (is_stale(pod) || *at >= status.desired as usize) || replace.contains(pod)
    };
    decision.delete = runners.iter().enumerate().filter(unwanted).map(|(_, pod)| Arc::clone(pod)).collect();

    let mut ended: Vec<_> =
        present().filter(|pod| is_runner(pod) && pod.has_ended() && !pod.meta.is_deleting()).collect();
    ended.sort_by_key(|pod| std::cmp::Reverse((pod.phase == PodPhase::Failed, pod.ended(), pod.name())));
    let is_kept = |at: usize, pod: &Pod| at < FAILED_PODS_KEPT && pod.phase == PodPhase::Failed;
    decision
        .delete
        .extend(ended.into_iter().enumerate().filter(|(at, pod)| !is_kept(*at, pod)).map(|(_, pod)| pod.clone()));

    // A runner that is being deleted holds its place until its grace period is over, so that `maxRunners` holds.
    let leaving: Vec<_> =
        present().filter(|pod| is_runner(pod) && !pod.has_ended() && now < pod.meta.deleted).collect();
    let missing = (status.desired as usize).saturating_sub(runners.len() + leaving.len());
    let wait = status.backoff.as_ref().map(|backoff| backoff.until).filter(|until| now < *until);
    if missing == 0 {
        status.refusal = None;
    } else if wait.is_none() {
        decision.create_runners = missing.min(MAX_CREATED_PER_PASS) as u32;
    }

    let wanted = pool.listener.as_ref().filter(|_| status.parked.is_none());
    let mut listeners = present().filter(|pod| !is_runner(pod)).peekable();
    decision.create_listener = wanted.is_some() && listeners.peek().is_none();
    let mut times: Vec<_> = leaving.iter().map(|pod| Some(pod.meta.deleted)).chain([wait]).collect();
    for listener in listeners.filter(|pod| !pod.meta.is_deleting()) {
        let restart = listener.has_ended().then(|| listener.ended() + LISTENER_RESTART_DELAY);
        if wanted != Some(&listener.details().origin) || restart.is_some_and(|time| now >= time) {
            decision.delete.push(listener.clone());
        }
        times.push(restart);
    }
    decision.look_again = times.into_iter().fold(decision.look_again, |soonest, time| sooner(soonest, time, now));
}
