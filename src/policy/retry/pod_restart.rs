//! When all the pods of a workload that makes them itself are made anew, as one free retry, and when that is safe.
//!
//! One write begins it: the mark on the workload. `act::restart_pods` then deletes the old pods, and `admission::hold` keeps
//! the workload's controller from drawing conclusions meanwhile.

use std::sync::Arc;

use super::{
    budget::{self, granting_rule, retry_rule},
    method,
    vanished_node::{self, Due},
    work,
};
use crate::{
    api::{PodRestart, Seconds, Text, Time, Truth},
    policy::{Action, Cause, Facts, Finding, Method, Write, diagnose},
    records::{Pod, PodFacts, PodPhase, Restart, Workload},
};

/// From a fault, and from the start of a restart.
pub const MAX_AGE: Seconds = 600;
/// A pod that has been replaced explains its peers' failures for this long.
const SAME_INCIDENT: Seconds = 120;

/// Whether its pods are restarted together. An Indexed Job's are if they talk to each other.
pub fn applies_to(owner: &Workload) -> bool {
    let is_gang = owner.job_terms.as_ref().is_some_and(|terms| terms.has_subdomain && terms.member.is_none());
    owner.abilities.restart == Restart::HoldVerdict || is_gang && owner.indexed
}

/// The restart that is under way.
pub fn under_way(owner: &Workload) -> Option<&PodRestart> {
    owner.remarks().pod_restart.as_deref().filter(|mark| mark.cleared.is_none() && owner.end().is_none())
}

/// The restart that replaces this pod, or has.
pub fn covering<'a>(pod: &Pod, facts: &'a Facts) -> Option<&'a PodRestart> {
    facts.owner_of(pod)?.remarks().pod_restart.as_deref().filter(|mark| mark.covers(pod.meta.created))
}

/// The old pods that are still there. A Job keeps those that it had counted before.
pub fn old_pods<'a>(owner: &Workload, mark: &PodRestart, facts: &'a Facts) -> Vec<&'a PodFacts> {
    let is_counted = |pod: &Pod| owner.job_terms.is_some() && pod.has_ended() && !pod.tracked && !pod.is_withdrawn();
    let is_old = |pod: &Pod| pod.meta.belongs_to(&owner.meta) && mark.covers(pod.meta.created);
    facts.pods.iter().filter(|each| is_old(&each.pod) && !each.pod.gone && !is_counted(&each.pod)).collect()
}

/// Its pods since its last restart. For a step, those of its latest try: an operator's own retries leave earlier ones.
fn present_attempt<'a>(owner: &Workload, facts: &'a Facts) -> Vec<&'a PodFacts> {
    let after = owner.remarks().pod_restart.as_ref().map(|mark| mark.last_made);
    let is_present = |pod: &Pod| pod.meta.belongs_to(&owner.meta) && Some(pod.meta.created) > after;
    let mut pods: Vec<_> = facts.pods.iter().filter(|each| is_present(&each.pod)).collect();
    if let Some(newest) = pods.iter().map(|each| each.pod.meta.created).max().filter(|_| owner.has_pods_on_demand) {
        pods.retain(|each| each.pod.meta.created == newest || !each.pod.has_ended());
    }
    pods
}

/// Whether a restart is safe. Whether the workload has ended is left to the caller, since `Audit` asks afterwards.
pub fn check(owner: &Workload, facts: &Facts) -> Result<(), String> {
    if let Some(why) = owner.abilities.no_restart {
        return Err(why.into());
    }
    if owner.suspended || !owner.managed_by.is_empty() || facts.workload.remarks().told_to_fail.is_some() {
        return Err("it was suspended or stopped, or another controller manages it".into());
    }
    if facts.operators.first().is_some_and(|operator| operator.alive == Truth::False) {
        return Err("its operator is down, so nothing would replace its pods".into());
    }
    let pods = present_attempt(owner, facts);
    let has_ended_indexes =
        owner.job_terms.as_ref().is_some_and(|it| it.succeeded > 0 || !it.failed_indexes.is_empty());
    if has_ended_indexes || pods.iter().any(|each| work::has_succeeded(&each.pod, owner, facts.policy())) {
        return Err("some of its work has ended, and would be done again".into());
    }
    if owner.job_terms.is_some() {
        for pod in pods.iter().map(|each| &each.pod).filter(|pod| pod.tracked) {
            method::check_any_exit_is_safe(pod, facts)?;
            if pod.phase == PodPhase::Failed && method::method(Cause::Unknown, pod, pod, facts)? != Method::Untrack {
                return Err("a rule of the Job's own podFailurePolicy decides".into());
            }
        }
    }
    Ok(())
}

/// The same for the loss of one pod, which has to be one that the operator would end the workload for.
pub fn check_loss(pod: &Pod, owner: &Workload, facts: &Facts) -> Result<(), String> {
    if (pod.restarts_on_failure || !pod.runs_once) && pod.phase != PodPhase::Succeeded {
        return Err("its operator replaces the pod by itself, as its restartPolicy says".into());
    }
    check(owner, facts)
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
            owner.job_terms.is_some() || !pod.restarts_on_failure && pod.runs_once || pod.phase == PodPhase::Succeeded;
        let could_matter = !was_replaced || pod.has_started_work();
        ends_it && could_matter && now < it.since + max_age && first_own.is_none_or(|own| began(it) <= own)
    };
    let granted = losses.iter().filter(explains).filter_map(|it| Some((it, granting_rule(it, facts)?)));
    if let Some((finding, rule)) = granted.min_by_key(|(it, _)| it.since) {
        return begin(owner, finding, &rule, facts, now).map(Due::Restart);
    }
    vanished_node::due(owner, &pods, facts, now, |finding, rule| begin(owner, finding, rule, facts, now))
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

/// A kubelet that evicts a pod says so before the pod has ended, and its peers may fail in between.
pub(super) fn began(finding: &Finding) -> Time {
    let told = finding.pod.as_ref().and_then(|pod| pod.details().disruption.as_ref()?.time.known());
    told.map_or(finding.since, |told| told.min(finding.since))
}
