//! Why a pod failed.

use std::sync::Arc;

use super::{start_up, surroundings};
use crate::{
    api::{PodFailure, Seconds, Text, Time},
    policy::{
        Cause, Facts, Finding, Policy, Signal,
        diagnose::{
            about_pod, exit_phrase, last_lines,
            signals::{self, Row, UNRECOGNISED, row},
        },
    },
    records::{Container, ContainerKind, Exit, Pod, PodFacts, PodPhase, VOLCANO_EVICTION, log},
};

/// How far a node's clock may be from the API server's before we believe that one thing came before another.
const SKEW: Seconds = 2;
/// Volcano deletes a pod right after it has said that it evicts it.
const AFTER_EVICTION: Seconds = 60;
const READ_LOG: &str = "Read the container's log";
/// For a crash loop. It is still true once the pod has been deleted for that.
pub const READ_LOG_IN_TIME: &str =
    "Its log says why, but goes with the pod: terminationMessagePolicy: FallbackToLogsOnError keeps the end of it";

/// Whether the pod's work was still going on at `time`.
fn outlived(pod: &Pod, time: Time) -> bool {
    let work = || pod.containers.iter().filter(|container| container.kind == ContainerKind::Main);
    let all_exited = work().all(|container| container.exit().is_some_and(|exit| exit.finished.known().is_some()));
    !all_exited || work().next().is_none() || pod.finished() + SKEW >= time
}

/// Whether the pod was being deleted or stopped before it ended, so that its exit code says nothing about its work.
pub fn was_cut_short(pod: &Pod) -> bool {
    let details = pod.details();
    details.is_expired
        || pod.meta.is_deleting() && !details.ended_before_deletion && outlived(pod, details.deletion_requested)
}

/// A warning, if Kubernetes counts a pod as a success that was told to stop, or had a process killed for its memory.
pub fn doubtful_success(facts: &Facts) -> Option<String> {
    facts.succeeded_pods().filter(|pod| !pod.has_retry_mark()).find_map(|pod| {
        let mut exits = facts.policy().work_of(pod).filter_map(|it| Some((&it.name, it.exit()?)));
        if let Some((name, exit)) = exits.find(|(_, exit)| exit.code != 0 || exit.reason == "OOMKilled") {
            return Some(format!(
                "Pod \"{}\" counts as a success, but container \"{name}\" {}, so its work may be unfinished",
                pod.name(),
                exit_phrase(exit)
            ));
        }
        let finished = facts.policy().work_of(pod).filter_map(Container::exit).map(|exit| exit.finished).max()?;
        let told = pod.details().disruption.as_ref().filter(|note| finished >= note.time)?;
        let (name, why) = (pod.name(), &told.reason);
        Some(format!(
            "Pod \"{name}\" exited 0 when it was told to stop ({why}), so its work may be unfinished. \
             Make it exit with another code on SIGTERM"
        ))
    })
}

/// Why a pod that has ended, or is being deleted, did not succeed.
pub fn failed_pod(facts: &PodFacts, policy: &Policy) -> Option<Finding> {
    let pod = &facts.pod;
    if pod.phase == PodPhase::Succeeded {
        return None;
    }
    let finding = replaced_by_us(pod)
        .or_else(|| by_exit_before(pod.details().disruption.as_ref()?.time.known()?, pod, policy))
        .or_else(|| by_reason(facts, policy))
        .or_else(|| by_disruption(facts))
        .or_else(|| by_events(facts))
        .or_else(|| by_volcanos_event(facts, policy))
        .or_else(|| {
            if was_cut_short(pod) { None } else { by_exit(pod, policy) }.map(|it| surroundings::refine(it, facts))
        })
        .unwrap_or_else(|| unexplained(facts));
    Some(Finding { failed: true, ..finding })
}

fn ended(pod: &Arc<Pod>, what: &str, raw: &str, row: Row) -> Finding {
    about_pod(pod, &Text::EMPTY, what, raw, row, pod.ended())
}

/// A blocked pod that we ended has no evidence left but what we wrote.
fn replaced_by_us(pod: &Arc<Pod>) -> Option<Finding> {
    let details = pod.details();
    let is_retried_at_work = pod.has_started_work() && (pod.restarts_on_failure || pod.is_argo_step());
    let what = if is_retried_at_work {
        "failed, and is replaced"
    } else {
        "was blocked, and was ended so that it is replaced"
    };
    let replaced = |cause| ended(pod, what, "", row(&[], cause, ""));
    if let Some(ours) = PodFailure::decode(&details.message) {
        return Some(Finding { explanation: ours.message.into(), ..replaced(Cause::named(&details.reason)?) });
    }
    if details.retry.as_ref().is_some_and(|mark| mark.reason == Cause::NoProgress.name()) {
        let what = if pod.is_argo_step() { "had hung" } else { "had hung, and its Job's pods were restarted" };
        return Some(ended(pod, what, "", row(&[], Cause::NoProgress, "")));
    }
    let exited = pod.phase == PodPhase::Failed && pod.finished().known().is_some() && !is_retried_at_work;
    if exited || !details.reason.is_empty() || details.disruption.is_some() {
        return None;
    }
    Some(replaced(Cause::named(&details.retry.as_ref()?.reason)?))
}

fn what_happened(cause: Cause, reason: &str) -> String {
    let verb = if cause == Cause::NodeRejectedPod { "was rejected by its node" } else { "was stopped" };
    format!("{verb} with {reason}")
}

fn by_reason(facts: &PodFacts, policy: &Policy) -> Option<Finding> {
    let (pod, details) = (&facts.pod, facts.pod.details());
    let row = signals::pod_reason(&details.reason, &details.message)?;
    let raw = details.message.trim_start_matches("Pod was rejected: ");
    let finding = ended(pod, &what_happened(row.cause, &details.reason), raw, row);
    let blocker = start_up::by_events(facts).filter(|blocker| {
        row.cause == Cause::DeadlineExceeded && blocker.used_up(pod.started, finding.since, policy.stuck_after)
    });
    Some(blocker.map_or(finding.clone(), |blocker| Finding { since: finding.since, ..blocker }))
}

/// A sidecar may keep a pod running long after its work has failed. What ends the pod then is not the cause.
fn by_exit_before(told: Time, pod: &Arc<Pod>, policy: &Policy) -> Option<Finding> {
    let mut failures = policy
        .work_of(pod)
        .filter_map(Container::exit)
        .filter(|exit| exit.code != 0 && exit.finished.known().is_some());
    if failures.any(|exit| exit.finished + SKEW < told) { by_exit(pod, policy) } else { None }
}

fn by_disruption(facts: &PodFacts) -> Option<Finding> {
    let pod = &facts.pod;
    // If its work had succeeded, the disruption is all that kept the pod from succeeding.
    let mut work = pod.containers.iter().filter(|container| container.kind == ContainerKind::Main);
    let had_succeeded = work.all(|it| it.exit().is_some_and(|exit| exit.code == 0 && exit.reason != "OOMKilled"));
    let note = pod.details().disruption.as_ref().filter(|note| had_succeeded || outlived(pod, note.time))?;
    let row = match note.reason.as_str() {
        "DeletionByTaintManager" if node_was_lost(facts) => signals::pod_reason("NodeLost", "")?,
        reason => signals::lookup(signals::DISRUPTIONS, &format!("{reason} {}", note.message))?,
    };
    let finding = ended(pod, &what_happened(row.cause, &note.reason), &note.message, row);
    Some(Finding { since: note.time.or(finding.since), ..finding })
}

fn node_was_lost(facts: &PodFacts) -> bool {
    facts.node.as_ref().is_some_and(|node| node.is_lost())
        || facts.events.iter().any(|event| Signal::of(event) == Some(Signal::NodeNotReady))
}

/// For a pod that is gone.
fn by_events(facts: &PodFacts) -> Option<Finding> {
    if facts.pod.phase != PodPhase::Vanished {
        return None;
    }
    facts.events.iter().rev().find_map(|event| {
        let row = match Signal::of(event)? {
            Signal::Ended => signals::pod_reason(&event.reason, &event.message)?,
            Signal::TaintEviction if node_was_lost(facts) => signals::pod_reason("NodeLost", "")?,
            Signal::TaintEviction => signals::lookup(signals::DISRUPTIONS, "")?,
            _ => return None,
        };
        let finding = ended(&facts.pod, &what_happened(row.cause, &event.reason), &event.message, row);
        Some(Finding { since: event.last, ..finding })
    })
}

/// The kubelet overwrites the condition in which Volcano tells of an eviction, and then only the Event is left.
fn by_volcanos_event(facts: &PodFacts, policy: &Policy) -> Option<Finding> {
    let pod = &facts.pod;
    let event = facts.events.iter().rfind(|event| event.reason == VOLCANO_EVICTION)?;
    let row = signals::pod_reason(&event.reason, &event.message)?;
    let was_deleted_for_it = was_cut_short(pod) && pod.details().deletion_requested <= event.last + AFTER_EVICTION;
    if !was_deleted_for_it || !outlived(pod, event.last) {
        return None;
    }
    let finding = ended(pod, &what_happened(row.cause, &event.reason), &event.message, row);
    by_exit_before(event.last, pod, policy).or(Some(Finding { since: event.last, ..finding }))
}

/// The first container to fail, leaving out sidecars, which are killed when the work ends.
fn by_exit(pod: &Arc<Pod>, policy: &Policy) -> Option<Finding> {
    let is_sidecar =
        |container: &Container| container.kind == ContainerKind::Sidecar || policy.is_sidecar(pod, container);
    let failed = pod.containers.iter().filter_map(|container| Some((container, container.exit()?)));
    let (container, exit) = failed
        .filter(|(_, exit)| exit.code != 0 || exit.reason == "OOMKilled")
        .min_by_key(|(container, exit)| (is_sidecar(container), exit.finished.known().is_none(), exit.finished))?;
    let since = exit.finished.or(pod.ended());
    Some(about_exit(pod, &container.name, exit, since))
}

pub fn about_exit(pod: &Arc<Pod>, container: &Text, exit: &Exit, since: Time) -> Finding {
    about_output(pod, container, &exit_phrase(exit), exit, explain_exit(exit), since)
}

/// It quotes the error that the output ends with, or else the whole termination message.
pub fn about_output(pod: &Arc<Pod>, container: &Text, what: &str, exit: &Exit, row: Row, since: Time) -> Finding {
    let last = exit.last_lines.as_deref();
    let quoted = last
        .into_iter()
        .flat_map(|last| [&last.error, &last.logged])
        .find(|it| !it.is_empty())
        .map_or(log::unless_results(&exit.message), Text::as_str);
    let has_the_log = last.is_some_and(|last| last.is_from_log) && [READ_LOG, READ_LOG_IN_TIME].contains(&row.fix);
    let row = if has_the_log { row.with_fix("See its last output") } else { row };
    let mut finding = Finding { raw: exit.message.clone(), ..about_pod(pod, container, what, quoted, row, since) };
    // For these reasons it is the runtime that wrote the message.
    finding.explanation.quotes_output = !["StartError", "ContainerCannotRun"].contains(&exit.reason.as_str());
    finding
}

pub fn explain_exit(exit: &Exit) -> Row {
    match exit.reason.as_str() {
        "OOMKilled" if exit.memory_limit.is_empty() => {
            row(&[], Cause::OutOfMemory, "It has no memory limit, so request the memory that it needs, or use less")
        }
        "OOMKilled" => row(&[], Cause::OutOfMemory, "Raise the container's memory limit, or use less"),
        "StartError" | "ContainerCannotRun" => signals::lookup(signals::RUNTIME, &exit.message).unwrap_or(UNRECOGNISED),
        // The exit code is made up: the kubelet or the runtime lost track of the container.
        "ContainerStatusUnknown" | "Unknown" => row(&[], Cause::Unknown, "Check whether that node was restarted"),
        // The runtime's own last words, after it has reported the container as started.
        _ if exit.message.starts_with("exec ") && exit.message.ends_with(": exec format error") => {
            row(&[], Cause::CannotStart, "Build the image for this node's platform, or begin the script with a #! line")
        }
        _ => {
            let known = exit.last_lines.as_ref().and_then(|last| last_lines::known_error(&last.error));
            known.unwrap_or(row(&[], Cause::ExitedNonZero, READ_LOG))
        }
    }
}

fn unexplained(facts: &PodFacts) -> Finding {
    let (pod, details) = (&facts.pod, facts.pod.details());
    if details.is_expired {
        return ended(pod, "was stopped for a restart", "", row(&[], Cause::Unknown, ""))
            .doubted("jobwarden stopped it");
    }
    if pod.gone || pod.meta.is_deleting() {
        let finding = ended(pod, "was deleted before it ended, and nothing says why", "", row(&[], Cause::Unknown, ""));
        let since = facts.events.last().map_or(details.deletion_requested, |event| event.last).max(finding.since);
        let finding = match surroundings::of_deletion(facts, since) {
            Some(found) => ended(pod, &format!("was deleted {}", found.what), &found.raw, found.row),
            None => finding,
        };
        // Its own controller deletes pods too: on suspension, and after another pod has failed.
        return Finding { since, ..finding }.doubted("the pod was deleted");
    }
    let said: Vec<_> =
        [&details.reason, &details.message].into_iter().filter(|text| !text.is_empty()).map(Text::as_str).collect();
    ended(pod, "failed", &said.join(": "), UNRECOGNISED)
}
