//! The retries that cannot wait, since a controller is about to count the failure. The rate limit does not apply.

use std::sync::Arc;

use super::{Method, budget::granting_rule, gang, left, method::method_after_the_fact};
use crate::{
    api::Time,
    policy::{Action, Cause, Facts, detect},
    records::{Pod, PodFacts, PodPhase, Workload},
};

pub fn urgent(facts: &Facts, now: Time) -> Vec<Action> {
    let mut actions: Vec<_> = facts.pods().filter_map(|pod| finish(pod, facts)).collect();
    let candidates: Vec<_> = facts.pods.iter().filter(|each| is_candidate(each, facts)).collect();
    if candidates.is_empty() {
        return actions;
    }
    let mut retries_left = left(facts, now);
    for each in candidates {
        let Some(finding) = detect::failed_pod(each, facts.policy()) else { continue };
        let Some(rule) = granting_rule(&finding, facts) else { continue };
        if retries_left == 0 {
            break;
        }
        match method_after_the_fact(&finding, &each.pod, facts) {
            // One restart makes up for all the pods of the attempt.
            Ok(Method::RestartGang) => {
                if let Some(restart) = gang::restart(&finding, &rule, facts) {
                    return vec![restart];
                }
            }
            Ok(Method::Untrack) if is_about_to_be_charged(&each.pod, facts) => {
                retries_left -= 1;
                let (cause, message) = (finding.cause, finding.message);
                actions.push(Action::Untrack { pod: each.pod.clone(), cause, message, rule });
            }
            _ => {}
        }
    }
    actions
}

fn is_candidate(each: &PodFacts, facts: &Facts) -> bool {
    let pod = &each.pod;
    if facts.restarting_gang().is_none() {
        return is_about_to_be_charged(pod, facts);
    }
    // A terminating pod is not lost while its Job waits for it: it may yet succeed, or match the `podFailurePolicy`.
    let is_given_up =
        facts.owner_of(pod).and_then(|job| job.job_terms.as_ref()).is_some_and(|terms| terms.charges_terminating)
            || each.node.as_ref().is_some_and(|node| node.is_lost());
    let was_lost =
        pod.phase == PodPhase::Failed || pod.meta.is_deleting() && pod.phase != PodPhase::Succeeded && is_given_up;
    was_lost && !pod.has_retry_mark()
}

fn is_about_to_be_charged(pod: &Pod, facts: &Facts) -> bool {
    let charges_now = |job: &Workload| {
        job.end().is_none() && !job.suspended && job.job_terms.as_ref().is_some_and(|terms| terms.charges_terminating)
    };
    pod.awaits_charge() && facts.owner_of(pod).is_some_and(|job| charges_now(job))
}

/// What is left to do for a pod that the webhook has marked, whatever the rules and the mode are by now.
fn finish(pod: &Arc<Pod>, facts: &Facts) -> Option<Action> {
    let mark = pod.details().retry.as_ref()?;
    if pod.gone || pod.meta.is_deleting() {
        return None;
    }
    let Some(terms) = &facts.owner_of(pod)?.job_terms else {
        let was_kept_pending = pod.phase == PodPhase::Pending && !pod.details().reason.is_empty();
        let cause = Cause::named(&mark.reason).unwrap_or(Cause::Unknown);
        return was_kept_pending.then(|| Action::DeletePod { pod: pod.clone(), cause, rule: mark.message.clone() });
    };
    let is_exclusive = terms.member.as_ref().is_some_and(|member| member.has_exclusive_placement);
    (is_exclusive && pod.phase == PodPhase::Failed && !pod.tracked).then(|| Action::Stop(pod.meta.clone()))
}
