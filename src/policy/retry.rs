//! Free retries: when a pod may have one, how it is given, and the two side effects that we cure.

use std::sync::Arc;

use super::{
    Act, Cause, Finding, endings,
    facts::{ContainerKind, Deletion, Facts, Kind, Pod, PodFacts, PodPhase, Protection, Workload},
    findings,
};
use crate::api::{Action, Conditions, Text, Time, names};

const RULE_TO_ADD: &str = "{action: Ignore, onPodConditions: [{type: jobwarden.dev/Retry, status: \"True\"}]}";

/// Why a Job cannot have free retries, as a reason and a message with the line to add.
fn obstacle(protection: Protection) -> Option<(&'static str, String)> {
    let add = format!("`podFailurePolicy: {{rules: [{RULE_TO_ADD}]}}`");
    Some(match protection {
        Protection::Injected | Protection::Ignores | Protection::Names => return None,
        Protection::Possible => (
            "CreatedUnprotected",
            format!("The Job was created while no policy protected it. Recreate it, or add {add}"),
        ),
        Protection::RestartsInPlace => (
            "RestartPolicyOnFailure",
            format!("The Job has restartPolicy: OnFailure. Set `restartPolicy: Never`, and add {add}"),
        ),
        Protection::ReplacesEarly => (
            "ExplicitReplacementPolicy",
            format!(
                "The Job sets podReplacementPolicy: TerminatingOrFailed. Set `podReplacementPolicy: Failed`, and add {add}"
            ),
        ),
        Protection::OwnPolicy => (
            "OwnPodFailurePolicy",
            format!("The Job has a podFailurePolicy of its own. Add `{RULE_TO_ADD}` as its first rule"),
        ),
        Protection::ManagedElsewhere => {
            ("ManagedElsewhere", format!("Another controller manages the Job. Where its pods run, add {add}"))
        }
    })
}

pub fn set_condition(facts: &Facts, conditions: &mut Conditions) {
    let policy = facts.policy();
    let of_jobs: Vec<_> = facts.family().filter_map(|workload| workload.protection()).collect();
    // A template only says what a future Job will get.
    let of_templates = facts.pod_sets().iter().filter_map(|set| set.protection).map(|protection| match protection {
        Protection::Possible if policy.protects() => Protection::Injected,
        other => other,
    });
    let protections = if of_jobs.is_empty() { of_templates.collect() } else { of_jobs };
    let unprotected = protections.iter().copied().filter(|protection| !protection.names_retry());
    let (reason, message) = match unprotected.min_by_key(|protection| *protection == Protection::Possible) {
        _ if protections.is_empty() => (
            "NotRunByJobs",
            "Its operator decides what a failed pod costs. Only some of its pods can be replaced for free".into(),
        ),
        Some(protection) if protection != Protection::Possible || policy.protects() => {
            obstacle(protection).unwrap_or_default()
        }
        _ if !policy.has_action(Action::Retry) => ("NoRetryRule", "The policy has no Retry rule".into()),
        _ if !policy.enforces() => ("Audit", "The policy is in Audit, so no retry is free".into()),
        _ => ("Protected", format!("The podFailurePolicy names {}", names::RETRY_CONDITION)),
    };
    conditions.set("RetriesProtected", reason == "Protected", reason, message);
}

pub fn budget(facts: &Facts) -> u32 {
    facts.policy().free_retry_budget(facts.pod_sets().iter().fold(0, |sum, set| sum.saturating_add(set.count)))
}

pub fn budget_spent(facts: &Facts) -> String {
    format!("all {} free retries are used, so failures count as usual", budget(facts))
}

fn unprotected(job: &Workload) -> Option<String> {
    obstacle(job.protection()?).map(|(_, message)| message.replacen("The Job", "the Job", 1))
}

/// Why a failed pod that met a `Retry` rule under `Enforce` was not given one.
pub fn why_not_free(pod: &Pod, facts: &Facts, used: u32) -> String {
    match facts.owner_of(pod) {
        Some(owner) if owner.kind() != Kind::Job => {
            format!("a {}'s operator decides what a failed pod costs", owner.kind())
        }
        Some(job) if unprotected(job).is_some() => unprotected(job).unwrap_or_default(),
        _ if used >= budget(facts) => budget_spent(facts),
        _ => "the pod failed while jobwarden's webhook was not in force".into(),
    }
}

/// How to replace a pod that blocks, or why that is not safe.
pub fn replace(finding: &Finding, rule: &Text, facts: &Facts) -> Result<Act, String> {
    let pod = finding.pod.clone().ok_or("there is no pod to replace")?;
    let owner =
        facts.owner_of(&pod).filter(|owner| owner.end().is_none()).ok_or("the pod's owner is gone or has ended")?;
    let at_work =
        pod.containers.iter().any(|container| container.kind == ContainerKind::Main && container.is_running());
    let unstarted = pod.phase == PodPhase::Pending && !pod.containers.iter().any(|container| container.is_running());
    let unsafe_because = match finding.cause {
        Cause::SidecarOutlivesWork => Some("its work has ended, and would be done again"),
        Cause::NodeLost if facts.sight.partitioned => {
            Some("most nodes are lost at once, so they may only be cut off from the control plane")
        }
        Cause::NodeLost if pod.tolerates_loss && !pod.meta.is_deleting() => {
            Some("the pod asks to stay on an unreachable node")
        }
        Cause::NodeLost => None,
        // Without the rule that we gave the Job, Kubernetes would have replaced the pod by now.
        Cause::StuckTerminating if owner.protection() == Some(Protection::Injected) => None,
        _ if at_work && !finding.failed => Some("its containers are still running, so the work would run twice"),
        _ => None,
    };
    if let Some(why) = unsafe_because {
        return Err(why.into());
    }
    let (cause, rule) = (finding.cause, rule.clone());
    if owner.kind() == Kind::Job {
        return unprotected(owner)
            .map_or_else(|| Ok(Act::EndPod { pod, cause, message: finding.message.clone(), rule: Some(rule) }), Err);
    }
    let is_remade = match owner.abilities.deletion {
        Deletion::None => false,
        Deletion::Unstarted => unstarted,
        // An evicted worker fails its MPIJob whatever we do.
        Deletion::UnstartedOrFailedWorker => unstarted || finding.failed && pod.details().reason != "Evicted",
        Deletion::Workers => pod.role != "head",
    };
    if !is_remade {
        return Err(format!("deleting this pod could fail its {}", facts.workload.kind()));
    }
    if facts.operators.first().is_some_and(|operator| operator.alive == crate::api::Truth::False) {
        return Err("its operator is down, so nothing would replace the pod".into());
    }
    Ok(Act::DeletePod { pod, cause, rule })
}

/// With `podReplacementPolicy: Failed`, and in a Job that is failing, a pod that terminates on a lost node is waited for for ever.
pub fn cures(facts: &Facts, now: Time) -> (Vec<Act>, Option<Time>) {
    let failed_by_us = facts.workload.end().and_then(findings::our_failure).is_some();
    let is_ours_to_cure = |pod: &Arc<Pod>| {
        facts
            .owner_of(pod)
            .and_then(|owner| owner.protection())
            .is_some_and(|protection| protection.names_retry() || failed_by_us)
    };
    let stranded =
        facts.pods.iter().filter(|each| each.node.as_ref().is_some_and(|node| node.is_lost())).map(|each| &each.pod);
    let stranded = stranded.filter(|pod| pod.meta.is_deleting() && !pod.has_ended() && is_ours_to_cure(pod));
    let (due, later): (Vec<_>, Vec<_>) = stranded.partition(|pod| now >= pod.meta.deleted);
    let cure = |pod: &Arc<Pod>| {
        let message = format!(
            "Pod {:?} was terminating on lost node {:?} past its grace period. Repair or delete that node",
            pod.name(),
            pod.node
        );
        Act::EndPod { pod: pod.clone(), cause: Cause::NodeLost, message, rule: None }
    };
    (due.into_iter().map(cure).collect(), later.iter().map(|pod| pod.meta.deleted).min())
}

/// What the status webhook adds to the write that ends a pod.
#[derive(Debug, Default, PartialEq)]
pub struct Marks {
    /// The pod only succeeded in shutting down, so it must not complete its Job.
    pub fail_instead: bool,
    pub cause: Option<(Cause, String)>,
    /// The rule that grants a free retry.
    pub retry: Option<Text>,
}

/// `facts` has no pods. `used` counts the free retries that the workload has had.
pub fn on_pod_end(before: &Pod, after: &PodFacts, facts: &Facts, used: u32) -> Marks {
    let pod = &after.pod;
    let owner = facts.owner_of(pod);
    let is_protected = pod.tracked && owner.and_then(|owner| owner.protection()).is_some_and(Protection::names_retry);
    if before.phase == PodPhase::Failed {
        // The kubelet repeats the write that we changed.
        let is_ours = before.conditions.iter().any(|(r#type, _)| r#type.starts_with(names::PREFIX));
        return Marks { fail_instead: is_ours && pod.phase == PodPhase::Succeeded, ..Marks::default() };
    }
    let fail_instead =
        pod.phase == PodPhase::Succeeded && !before.has_ended() && is_protected && findings::was_cut_short(pod);
    if !fail_instead && (pod.phase != PodPhase::Failed || facts.policy.is_none()) {
        return Marks::default();
    }
    let failed = PodFacts { pod: Arc::new(Pod { phase: PodPhase::Failed, ..Pod::clone(pod) }), ..after.clone() };
    let Some(finding) = findings::failed_pod(&failed, facts.policy()) else { return Marks::default() };

    let (policy, memory) = (facts.policy(), facts.memory());
    let streaks = endings::streaks(facts, memory);
    let is_met = |rule| endings::in_a_row(facts, rule, streaks.length(rule, memory).saturating_add(1)) >= rule.count;
    let rule = policy.rules.iter().find(|rule| finding.doubt.is_none() && rule.matches(&finding) && is_met(rule));
    let goes_on = facts.family().all(|workload| workload.end().is_none());
    let may = policy.enforces() && is_protected && goes_on && used < budget(facts) && !pod.has_retry_mark();
    let retry = rule.filter(|rule| rule.action == Action::Retry && may).map(|rule| rule.name.clone());
    Marks {
        fail_instead,
        retry,
        cause: (fail_instead || finding.doubt.is_none()).then_some((finding.cause, finding.message)),
    }
}
