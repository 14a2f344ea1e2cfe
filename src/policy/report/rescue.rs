//! Whether a free retry has saved a workload, or would have.

use crate::{
    api::{Mode, Phase, Rescue, RuleAction, names},
    policy::{
        Cause, Facts, Finding, Observer, Policy,
        count::audit,
        detect::Findings,
        diagnose,
        retry::budget,
        rules::{Counting, Evaluator, Streaks},
    },
    records::{JobTerms, PodFailureAction, PodFailureRule, Workload},
};

/// The guard's `status.rescue`. It is settled when the workload ends, since the pods that show it do not last.
pub fn of(facts: &Facts, findings: &Findings, free_retries: u32) -> Option<Rescue> {
    let cause = findings.shown().map_or("", |finding| finding.cause.name());
    let settled = facts.previous.as_ref().filter(|old| old.phase == findings.phase && old.cause == cause);
    if let Some(old) = settled.filter(|old| old.rescue.is_some() || facts.access.observer == Observer::Operator) {
        return old.rescue;
    }
    match findings.phase {
        _ if facts.workload.labels.are_of_a_drill() => None,
        Phase::Succeeded => was_saved(facts, free_retries).then_some(Rescue::Saved),
        Phase::Failed => missed(facts),
        _ => None,
    }
}

/// Whether a rule of the workload's policy would have retried the failure that it died of. `None` if that pod is gone.
pub fn would_its_policy_retry(facts: &Facts) -> Option<bool> {
    Some(is_retried_by(facts.policy(), &fatal_failure(facts)?, facts))
}

fn fatal_failure(facts: &Facts) -> Option<Finding> {
    let failure = diagnose::failure_of(facts, facts.workload.end()?);
    let pod =
        facts.pods.iter().find(|each| failure.pod.as_ref().is_some_and(|pod| pod.meta.key == each.pod.meta.key))?;
    diagnose::failed_pod(pod, facts.policy()).filter(|it| it.cause == failure.cause && it.doubt.is_none())
}

fn is_retried_by(policy: &Policy, failure: &Finding, facts: &Facts) -> bool {
    let evaluator = Evaluator::new(policy, Streaks::default(), Counting::Pods, facts.kinds());
    let rule = evaluator.rule_for(failure).filter(|rule| rule.action == RuleAction::Retry);
    rule.is_some_and(|rule| budget::check_rule(failure, rule, facts).is_ok())
}

fn missed(facts: &Facts) -> Option<Rescue> {
    let failure = fatal_failure(facts)?;
    let was_enforced = match facts.access.observer {
        Observer::Operator => facts.enforces(),
        _ => facts.previous.as_ref().is_some_and(|stored| stored.mode == Some(Mode::Enforce)),
    };
    let had_its_chance = was_enforced && is_retried_by(facts.policy(), &failure, facts);
    if had_its_chance || facts.policy.is_some() && budget::unused_after_audit(facts, facts.memory()) == 0 {
        return None;
    }
    audit::possible_method(&failure, failure.pod.as_ref()?, &before_its_end(facts)).ok()?;
    Some(if is_retried_by(Policy::recommended(), &failure, facts) { Rescue::Missed } else { Rescue::NeedsRule })
}

/// No retry is to be had for a workload that has ended.
fn before_its_end(facts: &Facts) -> Facts {
    let mut workload = Workload::clone(&facts.workload);
    workload.progress.end = None;
    Facts { workload: workload.into(), ..facts.clone() }
}

/// Only where its own retries are known not to have sufficed.
fn was_saved(facts: &Facts, free_retries: u32) -> bool {
    if free_retries == 0 {
        return false;
    }
    let losses = || facts.previous.iter().flat_map(|old| &old.lost).flat_map(|lost| &lost.entries);
    let retries_for =
        |cause: Cause| losses().filter(|it| it.cause == cause.name()).map(|it| it.free_retries).sum::<u32>();
    // Pods are restarted in place of their controller's verdict, and a hang has no end.
    if facts.count_pod_restarts() > 0 || retries_for(Cause::NoProgress) > 0 {
        return true;
    }
    // A pod that was only blocked would have cost nothing.
    let spared = free_retries.saturating_sub(retries_for(Cause::NodeCannotStartPod));
    let has_run_out = |job: &Workload, terms: &JobTerms| match terms.backoff_limit_per_index {
        Some(limit) => limit == 0 && spared > 0,
        None => job.progress.failed.saturating_add(spared) > terms.backoff_limit,
    };
    let jobs_would_fail = facts.family().any(|job| {
        job.job_terms.as_deref().is_some_and(|terms| has_run_out(job, terms) && !terms.rules.iter().any(forgives))
    });
    let gang_would_fail = facts.restarting_gang().is_none_or(|(_, gang)| {
        gang.failure_rules.is_empty() && gang.charged_restarts.saturating_add(spared) > gang.max_restarts
    });
    jobs_would_fail && gang_would_fail
}

/// Whether the rule may have spared the pod without jobwarden.
fn forgives(rule: &PodFailureRule) -> bool {
    let is_ours = !rule.conditions.is_empty() && rule.conditions.iter().all(|(it, _)| it.starts_with(names::PREFIX));
    rule.action == PodFailureAction::Ignore && !is_ours
}
