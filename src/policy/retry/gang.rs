//! When a pod's failure calls for a free restart of its whole gang, such as a JobSet, and when that restart is safe.

use std::{collections::HashMap, sync::Arc};

use regex::Regex;

use super::{budget::retry_rule, work::has_finished_work};
use crate::{
    api::{Seconds, Text},
    policy::{Action, Facts, Finding, Write, diagnose, facts::Entry},
    records::{GangMember, GangRule, GangTerms, JobTerms, Pod, PodFacts, PodPhase, Protection, Workload},
};

/// How the Job controller ends a Job that has used up its retries, and one with too many failed indexes.
const OUT_OF_RETRIES: (&str, &str) = ("BackoffLimitExceeded", "Job has reached the specified backoff limit");
const OUT_OF_INDEXES: (&str, &str) =
    ("MaxFailedIndexesExceeded", "Job has exceeded the specified maximal number of failed indexes");
/// A pod's failure is taken to have failed its Job only if the Job ended within this time of it.
const LAST_STRAW: Seconds = 5;
/// A restart follows its failure within seconds, and then takes the peers down within their grace period.
const SAME_INCIDENT: Seconds = 120;

/// Whether it is a Job that its gang is making anew.
pub fn is_of_earlier_attempt(job: &Workload, facts: &Facts) -> bool {
    membership(job, facts).is_some_and(|it| it.member.attempt < it.terms.restarts)
}

/// A Job with the gang that it is a member of.
struct Membership<'a> {
    gang: &'a Arc<Workload>,
    terms: &'a GangTerms,
    job: &'a JobTerms,
    member: &'a GangMember,
}

fn membership<'a>(job: &'a Workload, facts: &'a Facts) -> Option<Membership<'a>> {
    let (gang, terms) = facts.restarting_gang().filter(|(gang, _)| job.meta.belongs_to(&gang.meta))?;
    let job = job.job_terms.as_deref()?;
    Some(Membership { gang, terms, job, member: job.member.as_ref()? })
}

/// The gang's Jobs of its present attempt.
fn present_jobs<'a>(terms: &GangTerms, facts: &'a Facts) -> Vec<(&'a Workload, &'a JobTerms)> {
    let jobs = facts.children.iter().filter_map(|child| Some((&**child, child.job_terms.as_deref()?)));
    jobs.filter(|(_, job)| job.member.as_ref().is_some_and(|member| member.attempt == terms.restarts)).collect()
}

/// Whether the pod's failure calls for a restart, and not for replacing it alone. An error if neither may be done.
pub fn must_restart(pod: &Pod, job: &Workload, facts: &Facts) -> Result<bool, String> {
    let Some(it) = membership(job, facts) else { return Ok(false) };
    let kind = it.gang.kind();
    if it.member.attempt != it.terms.restarts {
        return Err(format!("its {kind} had already restarted"));
    }
    let Some(failure) = job_failure(pod, job, it.job) else { return Ok(false) };
    if is_done(it.terms, facts) {
        return Err(format!("its {kind} had finished its work, which a restart would do again"));
    }
    let rule = it.terms.failure_rules.iter().find(|rule| applies(rule, &it.member.role, failure));
    if rule.is_some_and(|rule| !rule.is_charged_restart) {
        return Err(format!("a rule of the {kind}'s own failurePolicy decides"));
    }
    // A suspension stops all the pods anyway, so it is enough to keep the Job from failing.
    let is_stopping = it.gang.suspended && job.end().is_none();
    Ok(!is_stopping && may_repeat_its_work(it.terms, facts))
}

/// Whether the loss of a pod would fail this Job, and a rule of its gang's own would then decide.
pub fn is_left_to_its_gang(job: &Workload, facts: &Facts) -> bool {
    membership(job, facts).filter(|it| job.progress.failed >= it.job.backoff_limit).is_some_and(|it| {
        let rule = it.terms.failure_rules.iter().find(|rule| applies(rule, &it.member.role, OUT_OF_RETRIES));
        rule.is_some_and(|rule| !rule.is_charged_restart) && !job.protection().is_some_and(Protection::names_retry)
    })
}

/// An author who allows no restart never asked for finished work to be done again.
fn may_repeat_its_work(terms: &GangTerms, facts: &Facts) -> bool {
    let has_successes =
        present_jobs(terms, facts).iter().any(|(_, job)| job.succeeded > 0) || facts.succeeded_pods().next().is_some();
    terms.max_restarts > 0 || !has_successes
}

/// For a restart that no pod's failure calls for.
pub fn check_whole_restart(facts: &Facts) -> Result<(), String> {
    match facts.restarting_gang() {
        Some((_, terms)) if is_done(terms, facts) || !may_repeat_its_work(terms, facts) => {
            Err("some of its work has succeeded, and would be done again".into())
        }
        _ => Ok(()),
    }
}

/// The reason and the message with which the Job fails at once if this pod is charged.
fn job_failure(pod: &Pod, job: &Workload, terms: &JobTerms) -> Option<(&'static str, &'static str)> {
    if let Some(end) = job.end() {
        let was_last_straw = end.failed && end.time <= pod.ended().max(pod.meta.deleted) + LAST_STRAW;
        return [OUT_OF_RETRIES, OUT_OF_INDEXES]
            .into_iter()
            .find(|(reason, _)| was_last_straw && end.reason == *reason);
    }
    let others = terms.being_charged.iter().filter(|uid| **uid != pod.meta.uid).count() as u32;
    let fails_index = terms.is_last_try_of_index(pod);
    if !pod.tracked {
        None
    } else if job.progress.failed.saturating_add(others) >= terms.backoff_limit {
        Some(OUT_OF_RETRIES)
    } else {
        // While `maxFailedIndexes` has room, the other indexes go on, and the gang may yet succeed.
        (fails_index && terms.indexes_to_spare.is_some_and(|spare| spare <= 0)).then_some(OUT_OF_INDEXES)
    }
}

fn applies(rule: &GangRule, role: &Text, (reason, message): (&str, &str)) -> bool {
    let matches_message = |pattern: &Text| Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(message));
    (rule.roles.is_empty() || rule.roles.contains(role))
        && (rule.reasons.is_empty() || rule.reasons.iter().any(|known| *known == reason))
        && (rule.message_patterns.is_empty() || rule.message_patterns.iter().any(matches_message))
}

/// Whether the Jobs that its success depends on have finished their work, even if their status does not say so yet.
fn is_done(terms: &GangTerms, facts: &Facts) -> bool {
    let finished = facts.pods().filter(|pod| !pod.meta.is_deleting() && has_finished_work(pod, facts.policy()));
    let mut finished_by_job = HashMap::<_, u32>::new();
    for job in finished.filter_map(|pod| facts.owner_of(pod)) {
        *finished_by_job.entry(&job.meta.key).or_default() += 1;
    }
    let mut done = 0;
    for (workload, job) in present_jobs(terms, facts) {
        let roles = &terms.success.roles;
        let is_target = roles.is_empty() || job.member.as_ref().is_some_and(|member| roles.contains(&member.role));
        let by_pods = finished_by_job.get(&workload.meta.key).copied().unwrap_or(0);
        let has_completed = workload.end().is_some_and(|end| !end.failed);
        let needed = if job.success_policy.is_some() { 1 } else { job.completions.unwrap_or(1) };
        done += u32::from(is_target && (has_completed || job.succeeded.max(by_pods) >= needed));
    }
    done > 0 && (terms.success.one_is_enough || done >= terms.success.jobs)
}

/// The restart that a finding calls for, unless the gang has stopped or was already failing by its own fault.
pub fn restart(finding: &Finding, rule: &Text, facts: &Facts) -> Option<Action> {
    let (gang, terms) = facts.restarting_gang()?;
    if gang.end().is_some() || gang.suspended || gang.meta.is_deleting() || was_failing(finding, facts) {
        return None;
    }
    let (gang, attempt) = (gang.meta.clone(), terms.restarts);
    let write = Write::RestartGang { gang, attempt, cause: finding.cause, rule: rule.clone() };
    Some(write.for_rule(rule, finding, "to restart it"))
}

/// Whether the gang had met a failure of its own before this one.
pub fn was_failing(finding: &Finding, facts: &Facts) -> bool {
    let Some((_, terms)) = facts.restarting_gang() else { return false };
    let failed_earlier = |job: &Workload| job.end().is_some_and(|end| end.failed && end.time < finding.began());
    present_jobs(terms, facts).iter().any(|(job, _)| failed_earlier(job))
        || facts.pods.iter().any(|peer| failed_first_by_itself(peer, finding, facts))
}

/// Whether a peer's own failure came before the finding, and has failed its Job or may be about to.
fn failed_first_by_itself(peer: &PodFacts, finding: &Finding, facts: &Facts) -> bool {
    let (pod, Some(lost)) = (&peer.pod, &finding.pod) else { return false };
    if pod.phase != PodPhase::Failed || pod.has_retry_mark() || pod.meta.uid == lost.meta.uid {
        return false;
    }
    let Some(job) = facts.owner_of(pod).filter(|job| !is_of_earlier_attempt(job, facts)) else { return false };
    let is_its_own = |failure: &Finding| failure.doubt.is_none() && !diagnose::is_victim(failure);
    let Some(failure) = diagnose::failed_pod(peer, facts.policy()).filter(is_its_own) else {
        return false;
    };
    // Timestamps are whole seconds, and the versions tell the order within one.
    let came_first = (failure.since, Entry::of_pod(pod).version) < (finding.began(), Entry::of_pod(lost).version);
    let is_unsettled = pod.tracked || job.end().is_some_and(|end| end.failed);
    came_first && is_unsettled && retry_rule(&failure, facts).is_none()
}

pub fn was_restarted_for(finding: &Finding, facts: &Facts) -> bool {
    let restart = facts.restarting_gang().and_then(|(_, terms)| terms.free_restart.as_ref());
    let is_of_earlier_attempt = |time| finding.pod.as_ref().is_some_and(|pod| pod.meta.created <= time);
    restart.is_some_and(|restart| is_of_earlier_attempt(restart.time) && restart.time <= finding.since + SAME_INCIDENT)
}
