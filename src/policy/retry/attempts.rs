//! The attempts of a workload whose pods are restarted together: which pods belong to which, and whether there can be another.

use super::work;
use crate::{
    api::{PodRestart, Truth},
    policy::Facts,
    records::{Pod, PodFacts, PodPhase, Restart, Workload},
};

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
pub(super) fn present_attempt<'a>(owner: &Workload, facts: &'a Facts) -> Vec<&'a PodFacts> {
    let after = owner.remarks().pod_restart.as_ref().map(|mark| mark.last_made);
    let is_present = |pod: &Pod| pod.meta.belongs_to(&owner.meta) && Some(pod.meta.created) > after;
    let mut pods: Vec<_> = facts.pods.iter().filter(|each| is_present(&each.pod)).collect();
    if let Some(newest) = pods.iter().map(|each| each.pod.meta.created).max().filter(|_| owner.has_pods_on_demand) {
        pods.retain(|each| each.pod.meta.created == newest || !each.pod.has_ended());
    }
    pods
}

/// Whether its pods can be made anew. Whether the workload has ended is left to the caller, since `Audit` asks afterwards.
pub(super) fn check(owner: &Workload, facts: &Facts) -> Result<(), String> {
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
    Ok(())
}

/// The same for the loss of one pod, which has to be one that the operator would end the workload for.
pub(super) fn check_loss(pod: &Pod, owner: &Workload, facts: &Facts) -> Result<(), String> {
    if owner.replaces_alone(pod) && pod.phase != PodPhase::Succeeded {
        return Err("its operator replaces the pod by itself, as its restartPolicy says".into());
    }
    check(owner, facts)
}
