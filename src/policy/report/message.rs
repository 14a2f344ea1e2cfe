//! A guard's message.

use super::next_pods;
use crate::{
    api::{Class, Phase, Text, Time},
    policy::{
        Cause, Facts,
        detect::{self, Findings, culprit::SAME_TIMEOUT, scheduling::unseen},
        diagnose,
        retry::NextPods,
    },
};

/// `next_pods` are as they are about to be stored.
pub fn of_guard(facts: &Facts, findings: &Findings, next_pods: &NextPods, now: Time) -> Text {
    let first = match findings.shown() {
        Some(finding) => {
            let unseen = unseen::note(finding, facts).unwrap_or_default();
            Some(format!("{}{}{unseen}", owner_of_bare_pod(facts).unwrap_or_default(), finding.explanation))
        }
        None if findings.phase == Phase::Succeeded => {
            diagnose::doubtful_success(facts).or_else(|| work_left_undone(facts))
        }
        None => facts.runs.iter().chain([facts]).find_map(|each| detect::long_init(each, now)),
    };
    // The last word on a workload outlives the pods that it came from.
    let is_settled = findings.shown().map_or(first.is_none(), |finding| finding.explanation.is_settled);
    if let Some(old) = facts.previous.as_ref().filter(|old| old.phase.is_final() && old.phase == findings.phase)
        && is_settled
        && old.more_memory == next_pods.memory
    {
        return old.message.clone();
    }
    let of_runs = findings.runs.iter().flat_map(|runs| runs.sentences.clone());
    let of_next_pods = next_pods::sentences(next_pods, findings.shown().map(|finding| finding.cause));
    first
        .into_iter()
        .chain(culprit_of_timeout(findings))
        .chain(of_runs)
        .chain(of_next_pods)
        .filter(|it| !it.is_empty())
        .collect::<Vec<_>>()
        .join(". ")
        .into()
}

/// That of a hang is named by the finding itself.
fn culprit_of_timeout(findings: &Findings) -> Option<String> {
    let (culprit, shown) = findings.culprit.as_ref().zip(findings.shown())?;
    let is_of_it = shown.cause != Cause::NoProgress && (culprit.time - shown.since).abs() <= SAME_TIMEOUT;
    (is_of_it && shown.cause.class() == Class::Application).then(|| culprit.sentence())
}

/// A work queue makes no pod after its first success, even for one that was granted its retry a moment earlier.
fn work_left_undone(facts: &Facts) -> Option<String> {
    facts.workload.job_terms.as_ref().filter(|terms| terms.completions.is_none())?;
    let newest = facts.pods().map(|pod| pod.meta.created).max()?;
    let lost = facts.pods().find(|pod| pod.details().retry.as_ref().is_some_and(|mark| mark.time > newest))?;
    // A replacement may have been made within the same second.
    let has_no_replacement = facts.pods().count() <= facts.workload.pods_at_once() as usize;
    (has_no_replacement && facts.workload.pods_at_once() > 1).then(|| {
        format!("Pod \"{}\" was not replaced, since another had succeeded, so its work may be unfinished", lost.name())
    })
}

/// The sentence with which a bare pod's message begins.
fn owner_of_bare_pod(facts: &Facts) -> Option<String> {
    let pod = facts.pods().next().filter(|pod| facts.is_the_pod(pod))?;
    let owner = match &pod.meta.owner {
        Some(owner) => format!("{}/{}", owner.kind, owner.name),
        None => pod
            .details()
            .bare
            .as_ref()
            .filter(|it| !it.owner_name.is_empty())
            .map(|it| format!("{}/{}", it.owner_kind, it.owner_name))?,
    };
    Some(format!("Its owner is {owner}. "))
}
