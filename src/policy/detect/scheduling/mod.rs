//! Why a wait will not end by itself. Each such finding is added beside that of the wait, whose rules and clock go on.

mod between_pods;
pub mod claims;
mod deadlock;
pub mod devices;
pub mod pod_groups;
pub mod queues;
pub mod unplaced;
pub mod unseen;

use std::collections::HashMap;

use crate::{
    api::{Seconds, Text, Time},
    policy::{
        Cause, Facts, Finding,
        diagnose::{Obstacle, PATIENCE, signals},
        resources::EffectiveResources,
    },
    records::{Key, PodFacts, Trouble},
};
use unplaced::{Placer, is_unseen};

/// A change to a claim, its volume, its class or a PodGroup triggers no reconcile of the workloads that use it, so they
/// poll.
const CLAIM_POLL: Seconds = 60;
/// A change to a Node triggers no reconcile of the workloads that have no pod on it, so they poll.
const NODE_POLL: Seconds = 180;

/// Returns when to look again.
pub fn add(findings: &mut Vec<Finding>, facts: &Facts, resources: &EffectiveResources, now: Time) -> Option<Time> {
    let unstarted = facts.pods.iter().filter(|each| each.pod.is_live() && !each.pod.is_working());
    let unstarted: HashMap<_, _> = unstarted.map(|each| (each.pod.name(), each)).collect();
    let mut placer = Placer::new(facts, now);
    let missing_group = pod_groups::missing(facts);
    let mut added = Vec::new();
    for wait in findings.iter().filter(|finding| !finding.failed) {
        let found = match &wait.pod {
            Some(pod) => by_message(&wait.raw, "cannot start")
                .or_else(|| of_pod(wait, unstarted.get(pod.name())?, facts, missing_group, &mut placer))
                .map(|(obstacle, patience)| (obstacle.of_pod(pod, wait.since), patience)),
            None => of_workload(wait, facts, resources)
                .map(|(obstacle, patience)| (obstacle.of_workload(wait.since), patience)),
        };
        added.extend(found.map(|(finding, patience)| beside(wait, finding, patience)));
    }
    findings.append(&mut added);
    let has_references = |each: &&PodFacts| {
        let device_claims = each.pod.details().demands.as_ref().map_or(0, |demands| demands.device_claims.len());
        each.pod.claims().count() + device_claims > 0 || each.pod.details().scheduling_group.is_some()
    };
    let for_references = unstarted.values().any(has_references).then_some(now + CLAIM_POLL);
    for_references.or((!facts.needs.nodes.is_empty()).then_some(now + NODE_POLL))
}

/// Dates an inferred finding by the wait that it explains, since nothing on record says when it began. It is no more
/// certain than that wait.
fn beside(wait: &Finding, finding: Finding, patience: Seconds) -> Finding {
    let Finding { since, not_before, last_confirmed, doubt, .. } = *wait;
    let finding = Finding { since, not_before, last_confirmed, doubt, patience, ..finding }.estimated();
    match finding.cause {
        Cause::Unknown | Cause::NodeCannotStartPod => finding.doubted("that may not be what holds the pod up"),
        Cause::Unschedulable if signals::KeptOff::of(&finding.raw).nodes() > 0 => {
            finding.doubted("other pods decide where it may go, and those may change")
        }
        Cause::Deadlocked if finding.pod.as_ref().is_some_and(|pod| pod.tracked) => {
            finding.doubted("the pods of a Job may not need each other")
        }
        _ if finding.raw.contains("already used by pod") => finding.doubted("the pod that has the volume may yet end"),
        _ => finding,
    }
}

/// A queue that has refused for good is believed at once.
fn by_message(raw: &Text, what: &str) -> Option<(Obstacle, Seconds)> {
    let row = signals::queues_refusal(raw).or_else(|| signals::lookup(signals::LASTING, raw))?;
    // Nodes that are on their way may change what a queue says of its topology.
    let patience = if row.cause == Cause::QueueMisconfigured && !raw.contains("topology") { 0 } else { PATIENCE };
    Some((Obstacle { what: what.into(), raw: raw.clone(), row }, patience))
}

fn of_pod(
    wait: &Finding,
    each: &PodFacts,
    facts: &Facts,
    missing_group: Option<&Key>,
    placer: &mut Placer,
) -> Option<(Obstacle, Seconds)> {
    let pod = &each.pod;
    let is_gated = pod.details().unschedulable.as_ref().is_some_and(|note| note.reason == "SchedulingGated");
    if is_gated || !wait.cause.is_waiting() && wait.cause != Cause::Unknown {
        return None;
    }
    let by_devices = || devices::missing_reference(pod.details().demands.as_ref()?, facts);
    let by_objects = pod_groups::obstacle(pod, missing_group)
        .or_else(|| claims::obstacle(pod, facts))
        .or_else(by_devices)
        .or_else(|| by_node(wait, each));
    by_objects.map(|obstacle| (obstacle, PATIENCE)).or_else(|| placer.obstacle(wait, each))
}

fn by_node(wait: &Finding, each: &PodFacts) -> Option<Obstacle> {
    let trouble = each.node.as_ref()?.trouble(Trouble::System).filter(|_| wait.cause == Cause::Starting)?;
    let what = format!("has not started, and its node reports {}", trouble.reason);
    Some(Obstacle::new(Cause::NodeCannotStartPod, what, "Repair that node, or cordon it").quoting(&trouble.message))
}

fn of_workload(wait: &Finding, facts: &Facts, resources: &EffectiveResources) -> Option<(Obstacle, Seconds)> {
    let is_labelled_only =
        facts.admission.is_none() && facts.workload.suspended && facts.workload.queue_name().is_some();
    if is_labelled_only && matches!(wait.cause, Cause::Queued | Cause::Suspended) {
        return queues::missing_priority_class(facts).map(|obstacle| (obstacle, PATIENCE));
    }
    if wait.cause != Cause::Queued {
        return None;
    }
    let by_objects = queues::obstacle(facts, resources);
    let entry = facts.admission.as_ref().filter(|entry| !entry.admitted);
    let refusal =
        entry.and_then(|it| by_message(&it.message, &format!("Kueue's queue \"{}\" cannot admit it", it.queue)));
    match (by_objects, refusal) {
        // The objects have the figures, and the reason behind a queue's "inactive".
        (Some(obstacle), Some((_, patience))) => Some((obstacle, patience)),
        (Some(obstacle), None) => Some((obstacle, PATIENCE)),
        (None, refusal) => refusal.or_else(|| Some((unseen_gang(facts)?, PATIENCE))),
    }
}

fn unseen_gang(facts: &Facts) -> Option<Obstacle> {
    let gang = facts.gang.as_ref().filter(|gang| !gang.is_seen && !facts.workload.suspended)?;
    facts.pods().all(|pod| is_unseen(pod)).then(|| {
        let what = format!("No scheduler has looked at PodGroup \"{}\"", gang.meta.key.name);
        Obstacle::new(Cause::SchedulerUnresponsive, what, "Check that its gang scheduler runs")
    })
}
