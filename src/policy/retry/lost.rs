//! The retry of a pod that the status webhook could not make free: it is still terminating, or its gang has to restart.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{
    budget::{self, granting_rule},
    gang,
    method::method_after_the_fact,
    vanished_node::{self, Due},
};
use crate::{
    api::{Text, Time},
    policy::{Action, Facts, Finding, Method, Write, diagnose},
    records::{JobTerms, Pod, PodFacts, PodPhase, Workload},
};

/// Whether the Job controller counts the pod as failed when it next looks.
pub fn is_about_to_be_charged(pod: &Pod, terms: &JobTerms) -> bool {
    let is_given_up = terms.charges_terminating && pod.meta.is_deleting() && pod.phase != PodPhase::Succeeded;
    pod.tracked && !pod.charged && !pod.gone && (pod.phase == PodPhase::Failed || is_given_up)
}

/// Either one restart of their gang, or the retries of as many as `budget` covers, in the order given.
pub fn for_lost_pods(lost: &[&PodFacts], facts: &Facts, budget: u32) -> Vec<Action> {
    let (mut actions, mut left_by_rule) = (Vec::new(), HashMap::new());
    for each in lost.iter().filter(|each| !each.pod.has_retry_mark()) {
        if actions.len() >= budget as usize {
            break;
        }
        let Some(finding) = diagnose::failed_pod(each, facts.policy()) else { continue };
        let Some(rule) = granting_rule(&finding, facts) else { continue };
        let left = left_by_rule.entry(rule.clone()).or_insert_with(|| budget::left_of_rule(&rule, facts));
        if *left == 0 {
            continue;
        }
        match method_after_the_fact(&finding, &each.pod, facts) {
            // One restart makes up for all the pods of the attempt.
            Ok(Method::RestartGang) => {
                if let Some(restart) = gang::restart(&finding, &rule, facts) {
                    return vec![restart];
                }
            }
            Ok(Method::Untrack) if each.pod.awaits_charge() => {
                actions.push(untrack(each.pod.clone(), &finding, &rule));
                *left -= 1;
            }
            _ => {}
        }
    }
    actions
}

pub fn untrack(pod: Arc<Pod>, finding: &Finding, rule: &Text) -> Action {
    let write =
        Write::Untrack { pod, cause: finding.cause, message: finding.explanation.to_string(), rule: rule.clone() };
    write.for_rule(rule, finding, "to keep a pod from being charged")
}

/// Whether the Job fails when its controller next looks, if of the pods that it would then charge only some count.
pub fn would_fail(job: &Workload, terms: &JobTerms, pods: &[&Arc<Pod>], counts: impl Fn(&Pod) -> bool) -> bool {
    let being_charged: HashSet<_> = terms.being_charged.iter().collect();
    let is_new = |pod: &Pod| is_about_to_be_charged(pod, terms) && !being_charged.contains(&pod.meta.uid);
    let new: Vec<_> = pods.iter().filter(|pod| is_new(pod) && counts(pod)).collect();
    let failures = job.progress.failed as usize + being_charged.len() + new.len();

    let failed_indexes = new.iter().filter(|pod| terms.is_last_try_of_index(pod)).count() as i64;

    let containers = pods.iter().filter(|pod| !pod.has_ended()).flat_map(|pod| &pod.containers);
    let restarts = containers.map(|container| container.restarts).fold(0, u32::saturating_add);

    failures > terms.backoff_limit as usize
        || terms.indexes_to_spare.is_some_and(|spare| failed_indexes > spare)
        || terms.restarts_in_place && restarts >= terms.backoff_limit.max(1)
}

/// What is to be done about a JobSet that has lost a pod, or whose Job has failed while a node may have vanished.
pub fn due_for_gang(facts: &Facts, now: Time) -> Option<Due> {
    let (gang, _) = facts.restarting_gang()?;
    let budget = budget::left(facts, now);
    let lost: Vec<_> = facts.pods.iter().filter(|each| can_no_longer_succeed(each, facts)).collect();
    if let Some(restart) = for_lost_pods(&lost, facts, budget).into_iter().find(|it| it.replaced_pod().is_none()) {
        return Some(Due::Restart(restart));
    }
    let job_of = |pod: &Pod| facts.owner_of(pod).filter(|job| !gang::is_of_earlier_attempt(job, facts));
    let has_failed_its_job = |pod: &Pod| {
        let job = job_of(pod).filter(|job| job.end().is_some_and(|end| end.failed));
        job.is_some_and(|job| gang::must_restart(pod, job, facts) == Ok(true))
    };
    if budget == 0 || !lost.iter().any(|each| has_failed_its_job(&each.pod)) {
        return None;
    }
    let pods: Vec<_> = facts.pods.iter().filter(|each| job_of(&each.pod).is_some()).collect();
    vanished_node::due(gang, &pods, facts, now, |finding, rule| gang::restart(finding, rule, facts))
}

fn can_no_longer_succeed(each: &PodFacts, facts: &Facts) -> bool {
    let pod = &each.pod;
    let is_charged = pod.charged || !pod.tracked || facts.owner_of(pod).is_some_and(|job| job.end().is_some());
    let is_given_up = is_charged || each.node.as_ref().is_some_and(|node| node.is_lost());
    pod.phase == PodPhase::Failed || pod.meta.is_deleting() && pod.phase != PodPhase::Succeeded && is_given_up
}
