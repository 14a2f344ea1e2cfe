//! Why a scheduled pod does not start: what its containers' statuses say, and failing that its Events.

use std::collections::BTreeSet;

use crate::{
    api::{Seconds, Text, Time, Truth},
    policy::{
        Cause, Facts, Finding, Signal,
        diagnose::{
            PATIENCE, about_pod,
            signals::{self, Row, Step, UNRECOGNISED, row},
        },
    },
    records::{Container, ContainerKind, Event, Note, PodFacts, RESTARTING_ALL, State},
};

const CANNOT_START: &str = "cannot start";
const NEW_NODE: Seconds = 300;
const DRIVER_IS_MISSING: [&str; 5] = [
    "registered CSI drivers",
    "registered DRA plugins",
    "is not registered",
    "cni plugin not initialized",
    "network is not ready",
];
const SEVERAL_NODES: usize = 3;
/// A warning still holds for this long: two of the five-minute periods to which a kubelet throttles a repeated Event.
pub const WARNING_LIFETIME: Seconds = 660;

/// Whether an Event that names `a` says anything about `b`. An empty name stands for the whole pod.
pub(super) fn concerns(a: &Text, b: &Text) -> bool {
    a == b || a.is_empty() || b.is_empty()
}

/// The failures that neither the pod's status nor a later Event contradicts, oldest first.
fn standing_failures(facts: &PodFacts) -> impl DoubleEndedIterator<Item = (&Event, Step)> {
    let pod = &facts.pod;
    facts.events.iter().filter_map(move |event| {
        let Signal::Failed(step) = Signal::of(event)? else { return None };
        let has_sandbox = pod.condition("PodReadyToStartContainers") == Some(Truth::True);
        let mut containers = pod.containers.iter().filter(|container| concerns(&container.name, &event.container));
        let by_status = match step {
            Step::Attach | Step::Mount | Step::Devices | Step::Sandbox => {
                has_sandbox || containers.any(Container::has_run)
            }
            _ => !pod.containers.is_empty() && containers.all(Container::has_run),
        };
        let by_event = facts.events.iter().any(|later| {
            let further = match Signal::of(later) {
                Some(Signal::Passed(passed)) => passed >= step,
                // The kubelet reports a volume that is not attached as one that is not mounted, too.
                Some(Signal::Failed(failed)) => failed > step.max(Step::Mount),
                _ => false,
            };
            further && later.last >= event.last && concerns(&later.container, &event.container)
        });
        (!by_status && !by_event).then_some((&**event, step))
    })
}

/// When the Events first showed this cause.
fn first_shown(facts: &PodFacts, container: &Text, cause: Cause) -> Option<Time> {
    standing_failures(facts)
        .filter(|(event, step)| concerns(&event.container, container) && step.explain(&event.message).cause == cause)
        .map(|(event, _)| event.first)
        .min()
}

fn found(facts: &PodFacts, container: &Text, raw: &str, row: Row) -> Finding {
    let pod = &facts.pod;
    // A stored clock may be that of an init container which has since done its work.
    let inits = pod.containers.iter().filter(|it| it.kind == ContainerKind::Init).filter_map(Container::exit);
    let not_before = inits.filter(|exit| exit.code == 0).map(|exit| exit.finished).max().unwrap_or_default();
    let finding =
        |since| Finding { not_before, ..about_pod(pod, container, CANNOT_START, without_wrapping(raw), row, since) };
    match first_shown(facts, container, row.cause) {
        Some(since) => finding(since),
        None => {
            // It cannot be older than the init container before it, than its own last run, or than the pod's last
            // moment of being ready.
            let exits =
                pod.containers.iter().filter_map(|container| container.exit().or(container.last_exit.as_deref()));
            let earliest = pod.started.or(pod.meta.created).max(pod.details().unready);
            finding(exits.map(|exit| exit.finished).fold(earliest, Time::max)).estimated()
        }
    }
}

/// The same error alternates between wrappings, and each change would be a write.
fn without_wrapping(message: &str) -> &str {
    let inner = message.split_once("ErrImagePull: ").map_or(message, |(_, inner)| inner);
    inner.trim_start_matches("Error: ")
}

pub fn by_status(facts: &PodFacts, container: &Container) -> Option<Finding> {
    let State::Waiting(note) = &container.state else { return None };
    let lookup = |table| signals::lookup(table, &note.message);
    let row = match note.reason.as_str() {
        "" | "ContainerCreating" | "PodInitializing" | "CrashLoopBackOff" | RESTARTING_ALL => return None,
        "ErrImagePull" | "ImagePullBackOff" | "ImageInspectError" | "SignatureValidationFailed" => {
            return Some(failed_pull(facts, container, note));
        }
        "InvalidImageName" | "ErrImageNeverPull" => {
            signals::pull_error(&note.message).or(Some(row(&[], Cause::ImageUnavailable, "Correct the image")))
        }
        "RegistryUnavailable" => Some(row(&[], Cause::RegistryUnavailable, "Check the registry")),
        "CreateContainerConfigError" => lookup(signals::CONFIG),
        "CreateContainerError" | "RunContainerError" | "StartError" => lookup(signals::RUNTIME),
        "PreCreateHookError" | "PreStartHookError" => signals::lookup(signals::RUNTIME, ""),
        "PostStartHookError" => Some(row(&[], Cause::CannotStart, "Correct the container's postStart hook")),
        _ => None,
    };
    Some(match row {
        Some(row) => found(facts, &container.name, &note.message.clone().or(|| note.reason.clone()), row),
        None => found(facts, &container.name, &format!("{}: {}", note.reason, note.message), UNRECOGNISED),
    })
}

fn failed_pull(facts: &PodFacts, container: &Container, note: &Note) -> Finding {
    // Before Kubernetes 1.32, a back-off's message does not hold the error.
    let mut failures = standing_failures(facts)
        .filter(|(event, step)| *step == Step::Pull && concerns(&event.container, &container.name));
    let raw = match signals::pull_error(&note.message) {
        None if note.reason == "ImagePullBackOff" => {
            failures.next_back().map_or(&note.message, |(event, _)| &event.message)
        }
        _ => &note.message,
    };
    found(facts, &container.name, &raw.clone().or(|| note.reason.clone()), Step::Pull.explain(raw))
}

/// The newest failure that stands, and of those one that we recognise.
pub fn by_events(facts: &PodFacts) -> Option<Finding> {
    let explained = standing_failures(facts).map(|(event, step)| (event, step.explain(&event.message)));
    let (event, row) = explained.max_by_key(|(event, row)| (row.cause != Cause::Unknown, event.last))?;
    // The kubelet tries a volume again only every two minutes, and what was missing may have been created since.
    let is_repeated_mount = Signal::of(event) == Some(Signal::Failed(Step::Mount)) && event.last > event.first;
    let last_confirmed = is_repeated_mount.then_some(event.last);
    let finding = Finding { last_confirmed, ..found(facts, &event.container, &event.message, row) };
    // A node's drivers start some time after it is ready.
    let is_new = event.last < facts.node.as_ref().map_or(event.first, |node| node.meta.created) + NEW_NODE;
    let lacks_driver = DRIVER_IS_MISSING.iter().any(|it| event.message.contains(it));
    (!(is_new && lacks_driver)).then_some(finding)
}

/// The latest warning that we do not recognise, unless a sign of progress has followed it, with the time of the last such sign.
pub(super) fn other_warning(facts: &PodFacts) -> Option<(&Event, Time)> {
    let passed = facts.events.iter().filter(|event| matches!(Signal::of(event), Some(Signal::Passed(_))));
    let last_progress = passed.map(|event| event.last).max().unwrap_or_default();
    let event = facts.events.iter().rfind(|event| Signal::of(event) == Some(Signal::OtherWarning))?;
    (event.last > last_progress && !facts.pod.has_started_work()).then_some((event, last_progress))
}

/// Such a warning, if it keeps coming. A driver may also warn while it is only getting ready, so before any container
/// runs that has to last.
pub fn by_other_warning(facts: &PodFacts, now: Time) -> Option<Finding> {
    let (event, last_progress) = other_warning(facts)?;
    let has_lasted = now >= event.first.max(last_progress) + PATIENCE || facts.pod.is_working();
    let keeps_coming =
        has_lasted && event.count >= 3 && event.last > last_progress + 60 && now < event.last + WARNING_LIFETIME;
    let (raw, since) = (format!("{}: {}", event.reason, event.message), event.first.max(last_progress));
    let finding = about_pod(
        &facts.pod,
        &event.container,
        "has not started, and keeps getting a warning",
        &raw,
        UNRECOGNISED,
        since,
    );
    keeps_coming.then(|| finding.doubted("the warning may not be what holds the pod up"))
}

/// Stops blaming the nodes for an error that names no part of a node, and that only this workload meets, on several.
pub fn acquit_nodes(findings: &mut [Finding], facts: &Facts) {
    let cause = Cause::NodeCannotStartPod;
    let is_unproven =
        |finding: &Finding| finding.cause == cause && signals::lookup(signals::NODE_PARTS, &finding.raw).is_none();
    let present = findings.iter().filter(|finding| is_unproven(finding)).filter_map(|it| Some(&it.pod.as_ref()?.node));
    let earlier = facts.history().iter().filter(|entry| entry.cause == cause.name()).map(|entry| &entry.node);
    let nodes = present.chain(earlier).filter(|node| !node.is_empty()).collect::<BTreeSet<_>>().len();
    if nodes < SEVERAL_NODES || facts.needs.others_cannot_start {
        return;
    }
    for finding in findings.iter_mut().filter(|finding| is_unproven(finding)) {
        let Some(pod) = &finding.pod else { continue };
        let what = "cannot start, with an error that this workload alone meets on several nodes";
        let fix = row(&[], Cause::Unknown, "Look for what sets its pod template apart");
        let acquitted = about_pod(pod, &finding.container, what, &finding.raw, fix, finding.since);
        (finding.cause, finding.explanation) = (acquitted.cause, acquitted.explanation);
    }
}
