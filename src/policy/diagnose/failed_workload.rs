//! Why a workload failed.

use super::{
    last_words,
    message::{about_pod, stored_message},
    pod::{
        blocked::blocked_pod,
        failed::{about_exit, failed_pod},
        start_up, victims,
    },
    refusal, signals,
};
use crate::{
    api::{Class, Phase, Seconds, Text, Time, WorkloadFailure, human},
    policy::{Cause, Context, Explanation, Facts, Finding},
    records::{End, PodFacts, PodPhase, Protection},
};

/// Under the Job controller's shortest backoff, so that a replacement is never taken for a peer.
const SAME_ATTEMPT: Seconds = 5;
/// How long before a workload's end a remembered failure can still be the reason for it.
const RECENT: Seconds = 120;

/// The rule and the finding, if it was we who failed the workload.
pub fn our_failure(end: &End) -> Option<(&str, Finding)> {
    let WorkloadFailure { rule, message } = WorkloadFailure::decode(&end.message)?;
    let finding = Finding::new(Cause::named(&end.reason).unwrap_or(Cause::Unknown), end.time, message);
    end.failed.then_some((rule, Finding { failed: true, ..finding }))
}

fn is_past_deadline(facts: &Facts) -> bool {
    facts
        .family()
        .filter_map(|workload| workload.end())
        .any(|end| end.reason.contains("DeadlineExceeded") || end.message.ends_with("it belongs to has timed out."))
}

pub fn failure_of(facts: &Facts, end: &End) -> Finding {
    let found = match our_failure(end) {
        Some((_, finding)) => Some(finding),
        None if is_past_deadline(facts) => Some(deadline(facts, end)),
        None if end.reason == "ValidationFailed" => {
            let row = last_words::missing_reference(end).unwrap_or(signals::row(&[], Cause::PodsRefused, "Correct it"));
            Some(Finding::new(
                row.cause,
                end.time,
                Explanation::new("Its operator refused the spec", &end.message, row.fix),
            ))
        }
        None => last_attempt(facts),
    };
    let is_known = |finding: &Finding| finding.cause != Cause::Unknown;
    let finding = settled(facts)
        .or(found.clone().filter(is_known))
        .or_else(|| from_history(facts, end))
        .or_else(|| last_words::failure(facts))
        .or(found.filter(|it| {
            it.pod.as_ref().is_none_or(|pod| pod.phase != PodPhase::Vanished) || facts.workload.job_terms.is_some()
        }))
        .unwrap_or_else(|| {
            let with = if end.reason.is_empty() { String::new() } else { format!(" with {}", end.reason) };
            let what = format!("It failed{with}, and any pod that could say why is gone");
            Finding::new(Cause::Unknown, end.time, Explanation::new(&what, &end.message, ""))
        });
    let mut explanation = finding.explanation;
    if finding.cause == Cause::Unknown && !explanation.is_settled {
        let said = [Some(end.message.clone()), last_words::latest_error(facts), last_words::latest_warning(facts)];
        said.iter().flatten().for_each(|more| explanation.quote_too(more));
    } else if last_words::was_told_to_stop(end) && our_failure(end).is_none() && !explanation.is_settled {
        explanation = explanation.within(Context::ToldToStop(end.message.clone()));
    }
    let failed_indexes = facts.workload.job_terms.as_ref().map(|terms| &terms.failed_indexes);
    if let Some(indexes) = failed_indexes.filter(|indexes| !indexes.is_empty() && !explanation.is_settled) {
        explanation = explanation.within(Context::FailedIndexes(indexes.clone()));
    }
    Finding { failed: true, since: finding.since.or(end.time), explanation, ..finding }
}

/// What the guard last showed, without its pod.
fn shown(facts: &Facts) -> Option<Finding> {
    let previous = facts.previous.as_ref()?;
    let explanation = Explanation { is_settled: previous.phase == Phase::Failed, ..stored_message(previous).into() };
    Some(Finding::new(Cause::named(&previous.cause)?, previous.since?, explanation))
}

/// The cause that the guard has stored, so that deleting the failed pod does not change the verdict.
fn settled(facts: &Facts) -> Option<Finding> {
    let previous = facts.previous.as_ref().filter(|status| status.phase == Phase::Failed)?;
    let witness = previous.memory.clocks.first().map(|clock| &clock.pod);
    let still_there = facts.pods().any(|pod| Some(pod.name()) == witness && pod.phase != PodPhase::Vanished);
    shown(facts).filter(|finding| finding.cause != Cause::Unknown && (is_past_deadline(facts) || !still_there))
}

fn from_history(facts: &Facts, end: &End) -> Option<Finding> {
    let history = &facts.previous.as_ref()?.history;
    let entry = history.iter().rfind(|entry| !entry.pod.is_empty()).filter(|entry| entry.time + RECENT >= end.time)?;
    let cause = Cause::named(&entry.cause).filter(|cause| !cause.is_waiting())?;
    let pod = facts.pods().find(|pod| *pod.name() == entry.pod).cloned();
    let settled = shown(facts).filter(|shown| shown.explanation.is_settled && shown.cause == cause);
    let explanation = settled.map_or_else(|| entry.message.as_str().into(), |settled| settled.explanation);
    Some(Finding { pod, ..Finding::new(cause, entry.time, explanation) })
}

fn deadline(facts: &Facts, end: &End) -> Finding {
    let start = facts.workload.progress.started.or(facts.workload.meta.created);
    // Pods that the deadline found are deleted by it; older ones had their own ends.
    let at_deadline = |pod: &&PodFacts| pod.pod.gone || !pod.pod.has_ended() || pod.pod.meta.is_deleting();
    let newest = facts.pods().map(|pod| pod.meta.created).max().unwrap_or_default();
    let by_pod = facts.pods.iter().filter(at_deadline).filter_map(|pod| {
        let last_seen = pod.events.last().map_or(end.time, |event| event.last);
        if last_seen >= newest
            && let Some(finding) = start_up::by_events(pod)
        {
            return Some(finding);
        }
        if pod.pod.has_ended() { None } else { blocked_pod(pod, facts, end.time) }
    });
    let blocker = shown(facts)
        .filter(|finding| finding.cause != Cause::DeadlineExceeded)
        .into_iter()
        .chain(by_pod)
        .chain(refusal::standing(facts, start))
        .filter(|finding| finding.used_up(start, end.time, facts.policy().stuck_after))
        .min_by_key(|finding| finding.cause);
    match blocker {
        Some(blocker) if blocker.explanation.is_settled => blocker,
        Some(blocker) => blocker.within(Context::DeadlinePassed),
        None => {
            let fix = match facts.memory().delay_until(end.time) {
                0 if facts.family().any(|member| member.deadline.is_some() || member.job_terms.is_some()) => {
                    "Raise activeDeadlineSeconds, or make the work shorter".into()
                }
                0 => "Allow it more time, or make the work shorter".into(),
                delay => format!(
                    "For {} of that time, jobwarden's back-off or its change to a pod kept that pod waiting",
                    human(delay.into())
                ),
            };
            Finding::new(Cause::DeadlineExceeded, end.time, Explanation::new("Its deadline passed", &end.message, fix))
        }
    }
}

/// The first failure among the pods that were alive together at the end.
fn last_attempt(facts: &Facts) -> Option<Finding> {
    let mut failures: Vec<_> = facts.pods.iter().filter_map(|pod| failure_that_counts(pod, facts)).collect();
    let is_vital = |finding: &Finding| finding.pod.as_ref().is_none_or(|pod| !pod.details().is_expendable);
    if failures.iter().any(is_vital) {
        failures.retain(is_vital);
    }
    let is_certain = |finding: &Finding| finding.doubt.is_none();
    // Where every failure is accounted for, the other pods were only cleaned up.
    let counted: u64 = facts.family().map(|workload| u64::from(workload.progress.failed)).sum();
    if failures.iter().filter(|finding| is_certain(finding)).count() as u64 >= counted.max(1) {
        failures.retain(is_certain);
    }
    let created = |finding: &Finding| finding.pod.as_ref().map_or(Time::UNKNOWN, |pod| pod.meta.created);
    let last_start = failures.iter().map(created).max()?;
    failures.retain(|finding| finding.since + SAME_ATTEMPT >= last_start || created(finding) == last_start);
    let first = failures.iter().min_by_key(|finding| {
        (
            finding.doubt.is_some(),
            finding.since,
            finding.cause.class() != Class::Infrastructure,
            finding.cause,
            finding.pod_name(),
        )
    })?;
    let mut first = victims::first_to_fail(first, facts).unwrap_or_else(|| first.clone());
    if first.cause.class() == Class::Infrastructure
        && let Some(pod) = perhaps_by_itself(&failures, facts)
    {
        first.explanation.fix =
            format!("Pod \"{pod}\" failed too, so read its log before you run the Job again").into();
    }
    Some(first)
}

/// A pod that failed without being told to stop, in a Job whose pods are not known to need each other.
fn perhaps_by_itself<'a>(failures: &'a [Finding], facts: &Facts) -> Option<&'a Text> {
    if facts.workload.job_terms.is_none() || facts.workload.needs_all_pods() {
        return None;
    }
    let is_own =
        |it: &&Finding| it.cause.class() == Class::Application && it.doubt.is_none() && !victims::is_victim(it);
    let pods = failures.iter().filter(is_own).filter_map(|it| it.pod.as_ref());
    pods.filter(|pod| !pod.meta.is_deleting()).map(|pod| pod.name()).min()
}

fn failure_that_counts(pod: &PodFacts, facts: &Facts) -> Option<Finding> {
    let owner = facts.owner_of(&pod.pod);
    // A Job's own rule may fail it on our mark.
    let was_free = pod.pod.has_retry_mark() && owner.is_some_and(|owner| owner.protection() != Some(Protection::Names));
    // A pod whose Job is gone belongs to an attempt before a restart.
    let is_of_this_attempt = owner.is_some() || facts.is_the_pod(&pod.pod) || pod.pod.is_tied_to(&facts.workload.meta);
    let restart = owner.and_then(|owner| owner.remarks().pod_restart.as_ref());
    let was_restarted = restart.is_some_and(|mark| mark.cleared.is_some() && mark.covers(pod.pod.meta.created));
    if was_free || was_restarted || !is_of_this_attempt {
        return None;
    }
    // Tekton ends a run as soon as a step has exited, before the kubelet fails its pod.
    let is_failed_step = pod.pod.has_failed_container() && owner.is_some_and(|owner| owner.runs_steps());
    if pod.pod.is_live() && !is_failed_step {
        // With restartPolicy OnFailure, restarts alone use up the budget.
        return blocked_pod(pod, facts, Time::UNKNOWN).filter(|finding| !finding.cause.is_waiting());
    }
    let finding = failed_pod(pod, facts.policy())?;
    // A busy Job controller deletes a pod that keeps crashing only some time after its last exit.
    let was_restarted = pod.pod.containers.iter().any(|container| container.restarts > 0);
    let may_have_looped =
        finding.cause.unrefined() == Cause::ExitedNonZero && was_restarted && pod.pod.meta.is_deleting();
    if finding.doubt.is_none() && !may_have_looped {
        return Some(finding);
    }
    match shown(facts)
        .filter(|shown| shown.cause == Cause::CrashLooping || shown.cause.refines().is_some())
        .or_else(|| crashed_before(pod))
    {
        Some(looping) => Some(Finding { pod: finding.pod, since: finding.since, ..looping }),
        None => before_last_restart(pod).or(Some(finding)),
    }
}

/// Under `OnFailure` the Job controller deletes a pod at the restart that uses up its budget.
fn before_last_restart(pod: &PodFacts) -> Option<Finding> {
    let mut containers = pod.pod.containers.iter();
    let (container, exit) =
        containers.find_map(|it| Some((it, it.last_exit.as_deref().filter(|exit| exit.code != 0)?)))?;
    let finding = about_exit(&pod.pod, &container.name, exit, exit.finished);
    Some(Finding { failed: true, ..finding })
}

/// The Job controller deletes a pod whose restarts have used up the budget, and only its Events are left.
fn crashed_before(pod: &PodFacts) -> Option<Finding> {
    let event = pod
        .events
        .iter()
        .rfind(|event| event.reason == "BackOff" && event.message.contains("restarting failed container"))?;
    let row =
        signals::row(&[], Cause::CrashLooping, "Use restartPolicy: Never to keep the next failed pod and its log");
    Some(about_pod(&pod.pod, &event.container, "kept crashing", "", row, event.first))
}
