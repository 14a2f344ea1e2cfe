//! When all the pods of a workload that makes them itself are made anew, as one free retry, and when that is safe.
//!
//! One write begins it: the mark on the workload. `act::restart_pods` then deletes the old pods, and `admission::hold` keeps
//! the workload's controller from drawing conclusions meanwhile.

use std::sync::Arc;

pub use super::attempts::{applies_to, covering, old_pods, under_way};
use super::{
    attempts::{self, present_attempt},
    budget::{self, affording_rule, retry_rule},
    gang, method,
    vanished_node::{self, Due},
};
use crate::{
    api::{PodRestart, Seconds, Text, Time},
    policy::{
        Action, Cause, Facts, Finding, Method, Write,
        diagnose::{self, pod::in_place::recent_failure},
    },
    records::{Pod, PodFacts, PodPhase, Workload},
};

/// From a fault, and from the start of a restart.
pub const MAX_AGE: Seconds = 600;
/// A pod that has been replaced explains its peers' failures for this long.
const SAME_INCIDENT: Seconds = 120;

/// Whether a restart is safe.
pub fn check(owner: &Workload, facts: &Facts) -> Result<(), String> {
    attempts::check(owner, facts)?;
    let pods = present_attempt(owner, facts);
    for pod in pods.iter().map(|each| &each.pod).filter(|pod| pod.tracked && owner.job_terms.is_some()) {
        method::check_any_exit_is_safe(pod, facts)?;
        if pod.phase == PodPhase::Failed && method::method(Cause::Unknown, pod, pod, facts)? != Method::Untrack {
            return Err("a rule of the Job's own podFailurePolicy decides".into());
        }
    }
    Ok(())
}

/// `None` if it has stopped, or a restart is under way.
pub fn begin(owner: &Workload, finding: &Finding, rule: &Text, facts: &Facts, now: Time) -> Option<Action> {
    if owner.stops_anyway(now) || under_way(owner).is_some() {
        return None;
    }
    let pods = present_attempt(owner, facts);
    let made = || pods.iter().map(|each| each.pod.meta.created);
    let mark = PodRestart {
        uid: owner.meta.uid.clone(),
        count: owner.pod_restarts().saturating_add(1),
        cause: finding.cause.into(),
        rule: rule.clone(),
        time: now,
        first_made: made().min().filter(|_| owner.has_pods_on_demand),
        last_made: made().max()?,
        cleared: None,
    };
    Some(Write::RestartPods { owner: owner.meta.clone(), mark }.for_rule(rule, finding, "to restart its pods"))
}

pub fn is_being_replaced(pod: &Pod, facts: &Facts) -> bool {
    let is_of_earlier_attempt = facts.owner_of(pod).is_some_and(|job| gang::is_of_earlier_attempt(job, facts));
    is_of_earlier_attempt || pod.has_retry_mark() || covering(pod, facts).is_some()
}

/// What is to be done about a controller that is about to end the workload.
pub fn due(owner: &Workload, facts: &Facts, now: Time) -> Option<Due> {
    if budget::left(facts, now) == 0 || check(owner, facts).is_err() {
        return None;
    }
    let pods = present_attempt(owner, facts);
    let losses: Vec<_> = pods.iter().filter_map(|each| loss(each, facts)).filter(|it| it.doubt.is_none()).collect();
    let is_its_own = |it: &&Finding| !diagnose::is_victim(it) && retry_rule(it, facts).is_none();
    let is_unsettled =
        |it: &&Finding| it.pod.as_ref().is_some_and(|pod| !pod.gone && (pod.tracked || owner.job_terms.is_none()));
    let first_own = losses.iter().filter(is_unsettled).filter(is_its_own).map(|it| it.since).min();
    let explains = |it: &&Finding| {
        let Some(pod) = &it.pod else { return false };
        let was_replaced = pod.gone || pod.has_retry_mark();
        let max_age = if was_replaced { SAME_INCIDENT } else { MAX_AGE };
        let ends_it =
            !owner.replaces_alone(pod) || pod.phase == PodPhase::Succeeded || took_peers_down(it, &pods, facts, now);
        let could_matter = !was_replaced || pod.has_started_work();
        ends_it && could_matter && now < it.since + max_age && first_own.is_none_or(|own| it.began() <= own)
    };
    let granted = losses.iter().filter(explains).filter_map(|it| Some((it, affording_rule(it, facts)?)));
    if let Some((finding, rule)) = granted.min_by_key(|(it, _)| it.since) {
        return begin(owner, finding, &rule, facts, now).map(Due::Restart);
    }
    vanished_node::due(owner, &pods, facts, now, |finding, rule| begin(owner, finding, rule, facts, now))
}

/// Whether the other pods began to fail with this loss. An operator that replaces a pod by itself still counts their failures.
fn took_peers_down(loss: &Finding, pods: &[&PodFacts], facts: &Facts, now: Time) -> bool {
    let peers = pods.iter().map(|each| &each.pod).filter(|pod| *pod.name() != loss.pod_name());
    let failures = peers.flat_map(|pod| facts.policy().work_of(pod)).filter_map(|it| recent_failure(it, now));
    failures.map(|exit| exit.finished).min().is_some_and(|first| first >= loss.began())
}

/// Why a pod will not do its work, even if its phase does not show that yet. For one whose work has not succeeded.
pub fn loss(each: &PodFacts, facts: &Facts) -> Option<Finding> {
    let pod = &each.pod;
    let has_failed = || facts.policy().work_of(pod).filter_map(|it| it.exit()).any(|it| it.code != 0 && it.is_final);
    if pod.phase == PodPhase::Succeeded {
        let cut_short = PodFacts { pod: Arc::new(Pod { phase: PodPhase::Failed, ..Pod::clone(pod) }), ..each.clone() };
        let finding = diagnose::failed_pod(&cut_short, facts.policy()).filter(|it| it.cause.takes_pod_away())?;
        return Some(Finding { pod: Some(pod.clone()), ..finding });
    }
    (!pod.is_live() || has_failed()).then(|| diagnose::failed_pod(each, facts.policy()))?
}
