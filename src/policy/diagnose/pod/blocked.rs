//! What holds up a pod that has not ended.

use super::{
    failed::{READ_LOG_IN_TIME, about_output, explain_exit},
    pulls, start_up,
};
use crate::{
    api::{Class, Duration, Text, Time, Truth},
    policy::{
        Cause, Facts, Finding, Signal,
        diagnose::{
            about_pod, exit_phrase, partition,
            signals::{self, row},
            stored_message,
        },
    },
    records::{ClaimPhase, Container, ContainerKind, Kind, PodFacts, State, Zones},
};

pub fn blocked_pod(pod: &PodFacts, facts: &Facts, now: Time) -> Option<Finding> {
    if let Some(finding) = on_lost_node(pod, &facts.zones) {
        return Some(finding);
    }
    if pod.pod.meta.is_deleting() {
        return terminating(pod, now);
    }
    // The kubelet is stopping all its containers in order to start them again, so their states tell of no fault.
    if pod.pod.condition("AllContainersRestarting") == Some(Truth::True) {
        return starting(pod);
    }
    let by_container = |container| match start_up::by_status(pod, container) {
        Some(finding) => Some(pulls::with_last_attempt(finding, pod, container, now)),
        None => crashing(pod, container),
    };
    let is_changed =
        pod.pod.details().changes.as_ref().is_some_and(|it| it.is_avoidance_required || !it.memory_limits.is_empty());
    let unless_ours = |finding: Finding| match finding.cause {
        Cause::WaitingForCapacity if is_changed => {
            finding.doubted("jobwarden's own change to the pod may be why it waits")
        }
        _ => finding,
    };
    unscheduled(pod, facts)
        .map(unless_ours)
        .or_else(|| pod.pod.containers.iter().filter_map(by_container).min_by_key(|finding| finding.cause))
        .or_else(|| if pod.pod.is_working() { None } else { start_up::by_events(pod) })
        .or_else(|| sidecar_outlives_work(pod, facts))
        .or_else(|| remembered(pod, facts))
        .or_else(|| start_up::by_other_warning(pod, now))
        .or_else(|| starting(pod))
}

fn held(facts: &PodFacts, what: &str, raw: &str, cause: Cause, fix: &'static str, since: Time) -> Finding {
    about_pod(&facts.pod, &Text::EMPTY, what, raw, row(&[], cause, fix), since)
}

fn on_lost_node(facts: &PodFacts, zones: &Zones) -> Option<Finding> {
    let pod = &facts.pod;
    let lost = |what, since: Time| {
        let finding = held(facts, what, "", Cause::NodeLost, "Repair or delete that node", since);
        Finding { not_before: since, ..finding }
    };
    let Some(node) = &facts.node else {
        // Only the node controller marks a pod unready while its containers are ready.
        let marked =
            pod.condition("Ready") == Some(Truth::False) && pod.condition("ContainersReady") == Some(Truth::True);
        let event = facts.events.iter().rfind(|event| marked && Signal::of(event) == Some(Signal::NodeNotReady))?;
        return Some(lost("is on a node that is not ready", event.last).doubted("the node itself cannot be seen"));
    };
    let still_reports = match node.ready? {
        Truth::True => return None,
        other => other == Truth::False,
    };
    let what = if still_reports { "is on a node that is not ready" } else { "is on a node that has stopped reporting" };
    Some(if still_reports && !pod.meta.is_deleting() {
        lost(what, node.since).doubted("the node's kubelet still reports, so the pod may be at work")
    } else if partition::may_be_cut_off(node, zones) {
        lost(what, node.since)
            .doubted("most nodes are lost at once, so they may only be cut off from the control plane")
    } else {
        lost(what, node.since.max(partition::ended(node, zones)))
    })
}

fn terminating(facts: &PodFacts, now: Time) -> Option<Finding> {
    let due = facts.pod.meta.deleted;
    if now < due {
        return None;
    }
    let error = facts.events.iter().rfind(|event| Signal::of(event) == Some(Signal::KillFailed));
    let raw = error.map_or("", |event| &event.message);
    let fix = "Check the container runtime on that node, and force-delete the pod once its processes are gone";
    Some(held(facts, "has not stopped within its grace period", raw, Cause::StuckTerminating, fix, due))
}

fn unscheduled(pod: &PodFacts, facts: &Facts) -> Option<Finding> {
    if !pod.pod.node.is_empty() {
        return None;
    }
    let note = pod.pod.details().unschedulable.as_ref()?;
    let since = note.time.or(pod.pod.meta.created);
    if let Some(row) = signals::lookup(signals::SCHEDULING, &note.message) {
        // The condition keeps its time when only its message changes.
        return Some(held(pod, "cannot be scheduled", &note.message, row.cause, row.fix, since).estimated());
    }
    let (cause, fix) = match note.reason.as_str() {
        "SchedulingGated" => (Cause::Queued, "It is scheduled when its gates are removed"),
        _ if facts.gang.as_ref().is_some_and(|gang| gang.min_count != Some(0)) => {
            (Cause::Queued, "It is scheduled when its whole gang fits")
        }
        _ if note.message.contains("unbound immediate PersistentVolumeClaims") => {
            let cause = if awaits_provisioner(pod, facts) { Cause::Starting } else { Cause::WaitingForCapacity };
            (cause, "It starts when its claims are bound")
        }
        _ if signals::tells_of_no_room(&note.message) => {
            (Cause::WaitingForCapacity, "It starts when a node that suits it has room")
        }
        _ if signals::KeptOff::of(&note.message).for_good > 0 => (
            Cause::WaitingForCapacity,
            "It starts when someone provides the pods or the nodes that its affinity or spread asks for",
        ),
        _ if signals::KeptOff::of(&note.message).nodes() > 0 => (
            Cause::WaitingForCapacity,
            "It starts when the pods that keep it off a node have ended, or a node is added",
        ),
        _ => (Cause::WaitingForCapacity, "It starts when someone adds or frees a node that suits it"),
    };
    let gates: Vec<_> = pod.pod.details().demands.iter().flat_map(|it| &it.gates).map(Text::as_str).collect();
    let what = if gates.is_empty() {
        "is not scheduled".into()
    } else {
        format!("has the scheduling gate {}", gates.join(" and "))
    };
    let finding = held(pod, &what, signals::without_boilerplate(&note.message), cause, fix, since);
    Some(Finding { raw: note.message.clone(), ..finding })
}

/// Whether a provisioner is at work on a claim that the scheduler waits for.
fn awaits_provisioner(pod: &PodFacts, facts: &Facts) -> bool {
    let pending = pod.pod.claims().filter_map(|name| facts.needs.claims.get(name));
    let mut pending = pending.filter(|it| it.claim.as_ref().is_some_and(|claim| claim.phase == ClaimPhase::Pending));
    pending.any(|it| it.events.iter().any(|event| event.reason == "Provisioning"))
}

fn crashing(facts: &PodFacts, container: &Container) -> Option<Finding> {
    let pod = &facts.pod;
    let (exit, back_off) = match &container.state {
        State::Waiting(note) if note.reason == "CrashLoopBackOff" => {
            (container.last_exit.as_deref(), back_off(&note.message))
        }
        // Between a crash and the kubelet's next look, the status shows the exit itself.
        State::Exited(exit) if exit.code != 0 && !exit.is_final && container.restarts > 0 => (Some(&**exit), 0),
        _ => return None,
    };
    let work_goes_on = pod.containers.iter().any(|other| other.kind == ContainerKind::Main && other.is_running());
    let never_ran =
        |cause: Cause| matches!(cause.class(), Class::Spec | Class::Infrastructure) && cause != Cause::HardwareFault;
    let row = exit.map(explain_exit).filter(|row| never_ran(row.cause));
    let of_memory = exit.map(explain_exit).filter(|row| row.cause == Cause::OutOfMemory);
    let row = row.unwrap_or(signals::row(&[], Cause::CrashLooping, of_memory.map_or(READ_LOG_IN_TIME, |row| row.fix)));
    let what = exit.map_or("keeps crashing".into(), |exit| format!("keeps crashing, and last {}", exit_phrase(exit)));
    // The delay doubles from ten seconds, so the earlier delays add up to ten seconds less than this one.
    let since = exit
        .and_then(|exit| exit.finished.known())
        .map(|finished| (finished - (back_off - 10).max(0)).max(pod.started));
    let mut finding = match exit {
        Some(exit) => about_output(pod, &container.name, &what, exit, row, since.unwrap_or(pod.started)),
        None => about_pod(pod, &container.name, &what, "", row, pod.started),
    };
    finding.estimated |= since.is_none();
    // A run that lasted was work, not part of a loop.
    match exit.filter(|exit| exit.started.known().is_some()) {
        Some(exit) if exit.finished - exit.started > 600 => finding.not_before = exit.finished,
        // A reconcile that had seen this run would have reset the clock, so one that missed it does too.
        Some(exit) if exit.finished - exit.started > 10 => finding.not_before = finding.since,
        _ => {}
    }
    Some(if work_goes_on { finding.doubted("another of the pod's containers is at work") } else { finding })
}

/// From `back-off 2m40s restarting failed container`.
fn back_off(message: &str) -> i64 {
    message.split(' ').nth(1).and_then(|delay| Duration(delay.into()).seconds().ok()).unwrap_or(0)
}

fn sidecar_outlives_work(pod: &PodFacts, facts: &Facts) -> Option<Finding> {
    let main = pod.pod.containers.iter().filter(|container| container.kind == ContainerKind::Main);
    let (sidecars, work): (Vec<_>, Vec<_>) = main.partition(|container| facts.policy().is_sidecar(&pod.pod, container));
    let sidecar = sidecars.into_iter().find(|container| container.is_running())?;
    let exits: Option<Vec<_>> = work.iter().map(|container| container.exit().filter(|exit| exit.is_final)).collect();
    let since = exits?.iter().map(|exit| exit.finished).max()?;
    let fix = "Make it a native sidecar (an init container with restartPolicy: Always), or stop it when the work ends";
    let row = row(&[], Cause::SidecarOutlivesWork, fix);
    let failed = work.iter().find_map(|it| Some((&it.name, it.exit().filter(|exit| exit.code != 0)?)));
    let Some((name, exit)) = failed else {
        return Some(about_pod(
            &pod.pod,
            &sidecar.name,
            "has ended its work, but this sidecar still runs",
            "",
            row,
            since,
        ));
    };
    let what = format!("still runs, although container \"{name}\" {}", exit_phrase(exit));
    Some(Finding { raw: Text::EMPTY, ..about_output(&pod.pod, &sidecar.name, &what, exit, row, since) })
}

/// Events expire after an hour. What they showed still stands if the pod has not moved.
fn remembered(pod: &PodFacts, facts: &Facts) -> Option<Finding> {
    if !facts.access.sees_all(Kind::EVENT) {
        return None;
    }
    let previous = facts.previous.as_ref()?;
    let clock =
        previous.memory.clocks.first().filter(|clock| clock.pod == *pod.pod.name() && clock.cause == previous.cause)?;
    let cause = Cause::named(&clock.cause)
        .filter(|cause| matches!(cause, Cause::MissingReference | Cause::NodeCannotStartPod))?;
    let unmoved = pod.events.is_empty() && pod.pod.condition("PodReadyToStartContainers") == Some(Truth::False);
    let finding = Finding { pod: Some(pod.pod.clone()), ..Finding::new(cause, clock.since, stored_message(previous)) };
    (unmoved && !pod.pod.node.is_empty()).then(|| finding.doubted("its Events have expired"))
}

fn starting(facts: &PodFacts) -> Option<Finding> {
    let what = if facts.pod.node.is_empty() { "waits for the scheduler" } else { "is starting" };
    let since = facts.pod.started.or(facts.pod.meta.created);
    let warning = start_up::other_warning(facts).map(|(event, _)| format!("{}: {}", event.reason, event.message));
    let warning = warning.unwrap_or_default();
    (!facts.pod.is_working()).then(|| Finding {
        not_before: since,
        raw: Text::EMPTY,
        ..held(facts, what, &warning, Cause::Starting, "", since)
    })
}
