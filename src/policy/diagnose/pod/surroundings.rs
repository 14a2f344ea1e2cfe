//! What a pod's node and Events say of an exit that its code alone does not explain.

use crate::{
    api::{Seconds, Time, Truth},
    policy::{
        Cause, Finding, Signal,
        diagnose::{Obstacle, about_pod, exit_phrase, signals::row},
    },
    records::{Event, Exit, Node, Note, PodFacts, Trouble},
};

/// A drain may take this long to reach a pod.
const DRAIN: Seconds = 600;
/// The kubelet tells of a kill for the node's memory at once.
const SAME_KILL: Seconds = 10;
/// How far a node's report may be from the exit that it explains.
const SAME_MOMENT: Seconds = 120;
/// A probe's last failure is followed by the grace period, which is 30 s by default.
const AFTER_PROBE: Seconds = 45;
/// NVIDIA's codes for the application's own errors.
const APPLICATION_XIDS: [u32; 3] = [13, 31, 43];
/// Those that come of a broken device, but also of a program that is killed or that misuses it.
const AMBIGUOUS_XIDS: [u32; 3] = [45, 68, 109];
/// Istio's check that its network plugin has seen the pod, and how that fails.
const ISTIO_CHECK: (&str, i32) = ("istio-validation", 126);
/// The webhook may have read a log that has since gone.
const SEEN_IN_LOG: &str = "jobwarden.dev/HardwareFault";

pub fn refine(finding: Finding, facts: &PodFacts) -> Finding {
    let container = facts.pod.containers.iter().find(|container| container.name == finding.container);
    match container.and_then(|container| container.exit()) {
        Some(exit) => refine_exit(finding, exit, facts),
        None => finding,
    }
}

pub(super) fn refine_exit(finding: Finding, exit: &Exit, facts: &PodFacts) -> Finding {
    let instead = |what: &str, raw: &str, cause, fix| {
        let what = format!("{} {what}", exit_phrase(exit));
        let better = about_pod(&facts.pod, &finding.container, &what, raw, row(&[], cause, fix), finding.since);
        Finding { raw: finding.raw.clone(), ..better }
    };
    let (node, is_plain_exit) = (facts.node.as_deref(), finding.cause == Cause::ExitedNonZero);
    let is_cut_off = finding.cause == Cause::Unknown || is_plain_exit && (was_killed(exit) || lost_a_child(exit));
    if finding.cause == Cause::Unknown && node.is_some_and(|node| came_back_at(node, exit)) {
        instead("when its node was restarted", "", Cause::NodeShutdown, "Run it again")
    } else if let Some(found) = by_node_at_exit(facts, exit).filter(|_| is_cut_off) {
        instead(&found.what, &found.raw, found.row.cause, found.row.fix)
    } else if !is_plain_exit {
        finding
    } else if let Some(device) = unhealthy_device_at(exit) {
        let what = format!("while its device {} was unhealthy", device.reason);
        instead(&what, &device.message, Cause::HardwareFault, "Repair that device, or cordon its node")
    } else if let Some(fault) = node.and_then(|node| hardware_fault_at(node, exit)) {
        let what = format!("as its node reported {}", fault.reason);
        instead(&what, &fault.message, Cause::HardwareFault, "Repair that node, or cordon it")
    } else if exit.last_lines.is_none() && facts.pod.condition(SEEN_IN_LOG) == Some(Truth::True) {
        instead(
            "after a hardware error in its log",
            "",
            Cause::HardwareFault,
            "Check that node's accelerators, or cordon it",
        )
    } else if let Some(probe) = facts.events.iter().rfind(|event| is_fatal_probe(event, &finding, exit)) {
        instead("after its probe failed", &probe.message, Cause::KilledByProbe, "Correct the probe, or remove it")
    } else if (finding.container.as_str(), exit.code) == ISTIO_CHECK {
        instead(
            "before Istio's network plugin was ready",
            "",
            Cause::NodeCannotStartPod,
            "Check istio-cni on that node",
        )
    } else if let Some(trouble) = node.and_then(|node| node.trouble(Trouble::System)).filter(|it| came_with(it, exit)) {
        let what = format!("as its node reported {}", trouble.reason);
        instead(&what, &trouble.message, finding.cause, "Read the container's log, and check that node")
    } else {
        finding
    }
}

/// What the pod's node reported of its hardware as the finding's container exited.
pub fn hardware_fault_of<'a>(facts: &'a PodFacts, finding: &Finding) -> Option<&'a Note> {
    let container = facts.pod.containers.iter().find(|container| container.name == finding.container)?;
    let exit = container.exit()?;
    unhealthy_device_at(exit).or_else(|| hardware_fault_at(facts.node.as_ref()?, exit))
}

pub fn was_killed(exit: &Exit) -> bool {
    matches!(exit.code, 137 | 143)
}

/// Whether a launcher says that one of its processes was killed, by its exit code of -9 or in its output.
fn lost_a_child(exit: &Exit) -> bool {
    let outputs = [exit.message.as_str(), exit.log.as_deref().unwrap_or_default()];
    let phrases =
        ["return code = -9", "exitcode: -9", "exitcode  : -9", "signal 9 (", "signal SIGKILL", "Signals.SIGKILL"];
    exit.code == 247 || outputs.iter().any(|output| phrases.iter().any(|phrase| output.contains(phrase)))
}

/// A condition may stay set for days, so only one that came with the exit counts.
fn came_with(trouble: &Note, exit: &Exit) -> bool {
    trouble.time >= exit.started && (trouble.time - exit.finished).abs() <= SAME_MOMENT
}

fn as_its_node(what: &str, cause: Cause, reason: &str) -> Obstacle {
    let fix = match cause {
        Cause::NodePressure => "Request what the pod uses, or relieve that node",
        _ => "Run it again",
    };
    Obstacle::new(cause, format!("as its node {what} ({reason})"), fix)
}

/// What killed a container whose pod nobody deleted. A drain would have deleted it.
fn by_node_at_exit(facts: &PodFacts, exit: &Exit) -> Option<Obstacle> {
    let by_event = facts.node_events.iter().rev().find_map(|event| {
        let is_within = |limit| event.last >= exit.started && (event.last - exit.finished).abs() <= limit;
        let found = match Signal::of(event)? {
            Signal::NodeStopped if is_within(SAME_MOMENT) => {
                as_its_node("was stopped", Cause::NodeShutdown, &event.reason)
            }
            Signal::NodeOutOfMemory if is_within(SAME_KILL) && (exit.code == 137 || lost_a_child(exit)) => {
                as_its_node("ran out of memory", Cause::NodePressure, &event.reason)
            }
            _ => return None,
        };
        Some(found.quoting(&event.message))
    });
    let stopping = || facts.node.as_ref()?.trouble(Trouble::Stopping).filter(|it| came_with(it, exit));
    by_event.or_else(|| {
        stopping().map(|it| as_its_node("was stopped", Cause::NodeShutdown, &it.reason).quoting(&it.message))
    })
}

/// What its node says of a pod that was deleted at about this time.
pub fn of_deletion(facts: &PodFacts, deleted: Time) -> Option<Obstacle> {
    let is_near =
        |time: Time| time >= facts.pod.meta.created && (deleted - DRAIN..=deleted + SAME_MOMENT).contains(&time);
    let by_event = facts.node_events.iter().rev().filter(|event| is_near(event.last)).find_map(|event| {
        let (what, cause) = match Signal::of(event)? {
            Signal::NodeStopped => ("was stopped", Cause::NodeShutdown),
            Signal::NodeDrained => ("was drained", Cause::Disrupted),
            Signal::NodeRemoved => ("was removed", Cause::NodeLost),
            _ => return None,
        };
        Some(as_its_node(what, cause, &event.reason).quoting(&event.message))
    });
    // Most taints have no time, and say something only of a pod that is still there.
    let is_timely = |note: &&Note| note.time.known().map_or(!facts.pod.gone, is_near);
    let by_mark = |trouble, what, cause| {
        let note = facts.node.as_ref()?.trouble(trouble).filter(is_timely)?;
        Some(as_its_node(what, cause, &note.reason).quoting(&note.message))
    };
    by_event
        .or_else(|| by_mark(Trouble::Stopping, "was stopped", Cause::NodeShutdown))
        .or_else(|| by_mark(Trouble::Draining, "was drained", Cause::Disrupted))
}

fn came_back_at(node: &Node, exit: &Exit) -> bool {
    node.ready == Some(Truth::True) && node.since > exit.started && (node.since - exit.finished).abs() <= SAME_MOMENT
}

fn hardware_fault_at<'a>(node: &'a Node, exit: &Exit) -> Option<&'a Note> {
    node.trouble(Trouble::Hardware).filter(|fault| came_with(fault, exit) && !is_the_applications(fault))
}

fn unhealthy_device_at(exit: &Exit) -> Option<&Note> {
    exit.unhealthy_device.as_deref().filter(|fault| !is_the_applications(fault))
}

fn xid_of(fault: &Note) -> Option<u32> {
    let message = fault.message.to_lowercase();
    let (_, rest) = message.split_once("xid")?;
    // The kernel's own line has the device's address first.
    let rest = rest.strip_prefix(" (pci:").and_then(|rest| rest.split_once(')')).map_or(rest, |(_, rest)| rest);
    rest.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}

fn is_the_applications(fault: &Note) -> bool {
    xid_of(fault).is_some_and(|xid| APPLICATION_XIDS.contains(&xid))
}

/// Whether a program could bring it about on a healthy node.
pub fn may_be_the_applications(fault: &Note) -> bool {
    is_the_applications(fault) || xid_of(fault).is_some_and(|xid| AMBIGUOUS_XIDS.contains(&xid))
}

fn is_fatal_probe(event: &Event, finding: &Finding, exit: &Exit) -> bool {
    let is_its_own = event.container.is_empty() || event.container == finding.container;
    let came_just_before = (0..=AFTER_PROBE).contains(&(exit.finished - event.last));
    was_killed(exit) && is_its_own && came_just_before && Signal::of(event) == Some(Signal::ProbeFailed)
}
