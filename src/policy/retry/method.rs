//! How a pod's failure is kept from being charged, or why that cannot safely be done.

use std::sync::Arc;

use super::{attempts, gang, step, work};
use crate::{
    api::{Truth, names},
    policy::{Cause, Facts, Finding, Method},
    records::{
        Deletion, ExitCodeRule, JobTerms, Pod, PodFailureAction, PodFailureRule, PodPhase, Protection, Restart,
        Workload,
    },
};

const FINISHED: &str = "its work had finished, and would be done again";

/// `before` is the pod before it failed. A kubelet that restarts and rejects a running pod replaces its whole status.
pub fn method(cause: Cause, before: &Pod, failed: &Pod, facts: &Facts) -> Result<Method, String> {
    let owner = facts.owner_of(failed).ok_or("the pod's owner is gone")?;
    let Some(terms) = &owner.job_terms else { return of_another_operator(before, failed, owner, facts) };
    // Such a Job gives a drained pod up before it has succeeded, and an exit on SIGTERM shows no finished work.
    let is_given_up = terms.charges_terminating && work::exited_when_told(before, facts.policy());
    if work::has_finished_work(before, facts.policy()) && !is_given_up {
        return Err(FINISHED.into());
    }
    let protection = owner.protection();
    if protection == Some(Protection::ManagedElsewhere) {
        return Err("another controller manages the Job".into());
    }
    if job_makes_no_more_pods(owner, terms, facts) {
        return Err("its Job makes no more pods, so nothing would do its work".into());
    }
    if let Some(rule) = terms.rules.iter().find(|rule| matches_pod(rule, failed, cause)) {
        let is_for_our_mark = rule.conditions.iter().any(|(r#type, _)| *r#type == names::RETRY_CONDITION);
        match rule.action {
            PodFailureAction::Ignore => return Ok(Method::JobRule),
            _ if is_for_our_mark => return Ok(Method::JobRule),
            PodFailureAction::Count if !protection.is_some_and(Protection::names_retry) => {}
            _ => return Err("a rule of the Job's own podFailurePolicy decides".into()),
        }
    }
    if before.has_started_work() && gang::must_restart(failed, owner, facts)? {
        return Ok(Method::RestartGang);
    }
    Ok(Method::Untrack)
}

/// For a running container that we are about to stop. Nobody can tell with which code it will exit, and the Job
/// controller applies a rule that fails the Job even to a pod that it no longer counts.
pub fn check_any_exit_is_safe(pod: &Pod, facts: &Facts) -> Result<(), String> {
    let mut rules =
        facts.owner_of(pod).and_then(|job| job.job_terms.as_ref()).into_iter().flat_map(|terms| &terms.rules);
    let could_match = |codes: &ExitCodeRule| {
        pod.containers.iter().any(|it| it.is_running() && codes.container.as_ref().is_none_or(|name| it.name == *name))
    };
    if rules.any(|rule| rule.action == PodFailureAction::Fail && rule.exit_codes.as_ref().is_some_and(could_match)) {
        return Err(
            "its own podFailurePolicy could fail the Job for the exit code of a container that is stopped".into()
        );
    }
    Ok(())
}

/// For a pod that the webhook did not mark. Once a Job's pod is `Failed`, only its gang's restart can spare the charge,
/// so the pod is treated as if it had started.
pub fn method_after_the_fact(finding: &Finding, pod: &Pod, facts: &Facts) -> Result<Method, String> {
    let is_of_job = facts.owner_of(pod).is_some_and(|owner| owner.job_terms.is_some());
    if pod.phase != PodPhase::Failed || !is_of_job {
        return method(finding.cause, pod, pod, facts);
    }
    method(finding.cause, &Pod { phase: PodPhase::Running, ..pod.clone() }, pod, facts)
}

/// Whether a pod that is kept `Pending` can be told from one that is: by its `status.reason`, or as an Argo step's.
pub fn can_keep_pending(pod: &Pod) -> bool {
    !pod.details().reason.is_empty() || pod.is_argo_step()
}

fn of_another_operator(before: &Pod, failed: &Pod, owner: &Workload, facts: &Facts) -> Result<Method, String> {
    let kind = facts.workload.kind();
    if [before, failed].iter().any(|pod| work::has_succeeded(pod, owner, facts.policy())) {
        return Err(FINISHED.into());
    }
    if !matches!(owner.abilities.deletion, Deletion::Unstarted | Deletion::UnstartedOrFailedWorker) {
        return Err(format!("a {}'s operator decides what a failed pod costs", owner.kind()));
    }
    if facts.operators.first().is_some_and(|operator| operator.alive == Truth::False) {
        return Err("its operator is down, so nothing would replace the pod".into());
    }
    let had_started = before.phase == PodPhase::Running || before.containers.iter().any(|it| it.has_run());
    let is_going = before.meta.is_deleting() || owner.suspended;
    match owner.abilities.restart {
        Restart::KeepPending => {
            [before, failed].iter().try_for_each(|pod| step::check_keeping(pod, owner, facts))?;
            Ok(Method::KeepPending)
        }
        Restart::HoldVerdict if had_started || is_going || failed.has_ended() && !can_keep_pending(failed) => {
            attempts::check_loss(failed, owner, facts).map(|()| Method::RestartPods)
        }
        Restart::None if had_started => Err(format!(
            "the pod had started, and a {kind} has no safe restart in mid-run: its operator sees the failure at once, \
             and its restartPolicy decides"
        )),
        Restart::None if is_going => {
            Err(format!("the pod was being deleted, so the {kind}'s operator decides what it costs"))
        }
        Restart::HoldVerdict | Restart::None => Ok(Method::KeepPending),
    }
}

/// A work queue, which has no `completions`, starts no pod after its first success.
pub fn job_makes_no_more_pods(job: &Workload, terms: &JobTerms, facts: &Facts) -> bool {
    let has_succeeded =
        |pod: &Arc<Pod>| pod.phase == PodPhase::Succeeded && !pod.has_retry_mark() && pod.meta.belongs_to(&job.meta);
    terms.completions.is_none() && (terms.succeeded > 0 || facts.pods().any(has_succeeded))
}

/// Whether a rule of the Job's `podFailurePolicy` will match the pod once we have added our conditions to it.
fn matches_pod(rule: &PodFailureRule, pod: &Pod, cause: Cause) -> bool {
    let Some(codes) = &rule.exit_codes else {
        let is_ours = |r#type: &str| {
            r#type == names::RETRY_CONDITION || r#type.strip_prefix(names::PREFIX) == Some(cause.unrefined().name())
        };
        let status_of = |r#type: &str| if is_ours(r#type) { Some(Truth::True) } else { pod.condition(r#type) };
        return rule.conditions.iter().any(|(r#type, status)| status_of(r#type) == Some(*status));
    };
    let named =
        pod.containers.iter().filter(|container| codes.container.as_ref().is_none_or(|name| container.name == *name));
    let mut failures = named.filter_map(|container| container.exit()).filter(|exit| exit.code != 0);
    failures.any(|exit| codes.matches(exit.code))
}
