//! What one workload's pods show of the nodes that they were on.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    api::{FaultEvidence, NodeFault, Seconds, Text, Time},
    policy::{
        Cause, Facts, Finding, diagnose,
        retry::{Room, with_headroom},
    },
    records::{Kind, Node, Pod, PodFacts, PodPhase, Trouble},
};

/// For how long a fault counts.
pub const WINDOW: Seconds = 3600;
/// A start that is held up for less than this is a hiccup.
const BLOCKED_FOR: Seconds = 300;
/// A kubelet that has restarted may reject its earlier pods until its device plugins are back.
const AFTER_RESTART: Seconds = 300;
const MAX_MESSAGE_BYTES: usize = 400;
/// A pod can earn each of the kubelet's other rejections by what it asks for.
const REJECTIONS_OF_ANY_POD: [&str; 2] = ["UnexpectedAdmissionError", "InvalidNodeInfo"];

/// Each map is keyed by the node's name.
#[derive(Debug, Default)]
pub struct Report {
    /// The failure with the strongest evidence on each node. One with no `evidence` is not blamed on the node.
    pub failures: BTreeMap<Text, NodeFault>,
    pub last_successes: BTreeMap<Text, Time>,
    /// The quarantined nodes that it cannot run without, each with the workload's name.
    pub needed: BTreeMap<Text, Text>,
}

impl Report {
    pub fn of(facts: &Facts, now: Time) -> Self {
        let mut report = Self::default();
        if facts.workload.kind() == Kind::POD || facts.workload.labels.are_of_a_drill() {
            return report;
        }
        let mut successors = BTreeMap::<_, Vec<&Pod>>::new();
        for pod in facts.pods().filter(|pod| pod.phase == PodPhase::Succeeded && now < pod.ended() + WINDOW) {
            let last = report.last_successes.entry(pod.node.clone()).or_default();
            *last = pod.ended().min(now).max(*last);
            successors.entry(Pod::place_in(pod.name())).or_default().push(pod);
        }
        let failures: Vec<_> = facts.pods.iter().filter_map(|each| Some((each, failure(each, facts, now)?))).collect();
        let mut nodes_by_cause = BTreeMap::<_, BTreeSet<_>>::new();
        for (each, finding) in &failures {
            nodes_by_cause.entry(finding.cause).or_default().insert(&each.pod.node);
        }
        for (each, finding) in &failures {
            let pod = &each.pod;
            let is_its_retry = |other: &&Pod| other.node != pod.node && other.meta.created >= finding.since;
            // What failed on several nodes and then succeeded was mended meanwhile.
            let was_only_here = nodes_by_cause.get(&finding.cause).is_some_and(|nodes| nodes.len() == 1);
            let successors = successors.get(Pod::place_in(pod.name())).filter(|_| was_only_here);
            let elsewhere = successors.is_some_and(|all| all.iter().any(is_its_retry));
            let evidence = own_evidence(each, finding).or(elsewhere.then_some(FaultEvidence::SucceededElsewhere));
            report.add_failure(&pod.node, fault(finding, evidence, facts, now));
        }
        report.needed.extend(needed_nodes(facts, now).into_iter().map(|node| (node, name_of(facts))));
        report
    }

    fn add_failure(&mut self, node: &Text, fault: NodeFault) {
        if self.failures.get(node).is_none_or(|known| (known.evidence, known.time) < (fault.evidence, fault.time)) {
            self.failures.insert(node.clone(), fault);
        }
    }
}

fn name_of(facts: &Facts) -> Text {
    let meta = &facts.workload.meta;
    let cron_job = meta.owner_key().filter(|owner| owner.kind.has_runs());
    cron_job.as_ref().unwrap_or(&meta.key).to_string().into()
}

fn fault(finding: &Finding, evidence: Option<FaultEvidence>, facts: &Facts, now: Time) -> NodeFault {
    NodeFault {
        time: finding.since.min(now),
        cleared: None,
        cause: finding.cause.into(),
        evidence,
        namespace: facts.workload.meta.key.namespace.clone(),
        workload: name_of(facts),
        message: Text::from(&*Text::abridge(&finding.explanation.to_string(), MAX_MESSAGE_BYTES)),
    }
}

/// Leaves out what a tenant can bring about, and what maintenance explains.
fn failure(each: &PodFacts, facts: &Facts, now: Time) -> Option<Finding> {
    let pod = &each.pod;
    if pod.node.is_empty() || facts.is_only_labelled(pod) || may_be_pinned(pod, facts) {
        return None;
    }
    let finding = match pod.phase {
        PodPhase::Pending if pod.is_live() && !pod.has_retry_mark() => diagnose::blocked_pod(each, facts, now)
            .filter(|it| it.cause == Cause::NodeCannotStartPod && now >= it.since.or(now) + BLOCKED_FOR)?,
        PodPhase::Pending if pod.has_retry_mark() => diagnose::failed_pod(each, facts.policy())?,
        PodPhase::Failed if now < pod.ended() + WINDOW => diagnose::failed_pod(each, facts.policy())?,
        _ => return None,
    };
    let may_be_the_nodes = match finding.cause {
        Cause::NodeRejectedPod => REJECTIONS_OF_ANY_POD.contains(&pod.details().reason.as_str()),
        Cause::OutOfMemory | Cause::StorageLimitExceeded | Cause::StuckTerminating => false,
        cause => !cause.takes_pod_away() && !cause.is_waiting(),
    };
    let is_explained = each.node.as_ref().is_some_and(|node| was_in_maintenance(node, pod, finding.since));
    (may_be_the_nodes
        && !is_explained
        && finding.doubt.is_none()
        && !diagnose::is_victim(&finding)
        && now < finding.since + WINDOW)
        .then_some(finding)
}

fn may_be_pinned(pod: &Pod, facts: &Facts) -> bool {
    facts.owner_of(pod).unwrap_or(&facts.workload).pod_sets.iter().any(|set| set.shape.is_pinned)
}

fn was_in_maintenance(node: &Node, pod: &Pod, time: Time) -> bool {
    let mut notices = [Trouble::Draining, Trouble::Stopping].into_iter().filter_map(|it| node.trouble(it));
    let has_come_back = pod.meta.created < node.since && !node.is_lost() && time <= node.since + AFTER_RESTART;
    has_come_back || notices.any(|notice| notice.time <= time)
}

/// The evidence that blames the node for the failure, whatever became of the workload afterwards.
fn own_evidence(each: &PodFacts, finding: &Finding) -> Option<FaultEvidence> {
    match finding.cause {
        // A tenant can take the devices with a pod that names the node, just after the scheduler has counted them.
        Cause::NodeRejectedPod if each.pod.details().message.contains("number of devices unavailable") => {
            Some(FaultEvidence::StartUp)
        }
        Cause::NodeRejectedPod => Some(FaultEvidence::Rejection),
        Cause::NodeCannotStartPod => Some(FaultEvidence::StartUp),
        Cause::HardwareFault if diagnose::hardware_fault_of(each, finding).is_some() => {
            Some(FaultEvidence::NodeCondition)
        }
        Cause::HardwareFault => Some(FaultEvidence::Output),
        _ => None,
    }
}

/// The quarantined nodes without which less of the workload could run.
fn needed_nodes(facts: &Facts, now: Time) -> BTreeSet<Text> {
    let is_held = |node: &Node| node.quarantined_until().is_some();
    let mut needed = BTreeSet::new();
    if !facts.needs.nodes.has_quarantined {
        return needed;
    }
    let one_of_each_role: BTreeMap<_, _> =
        facts.pods().filter(|it| it.is_turned_down()).map(|it| (&it.role, it)).collect();
    for pod in one_of_each_role.into_values() {
        let Some(demands) = &pod.details().demands else { continue };
        let room = Room::new(pod, facts);
        let said = pod.details().unschedulable.as_ref().map_or("", |note| note.message.as_str());
        // A tainted node still counts as a place to spread to.
        let cannot_spread = !demands.spread_over.is_empty() && said.contains("topology spread");
        let headroom: &[_] = if now >= pod.meta.created + BLOCKED_FOR { &["cpu", "memory"] } else { &[] };
        let without_them = room.capacity_now(&with_headroom(demands, headroom), is_held);
        if cannot_spread || without_them < room.capacity_now(demands, |_| false) {
            let suitable = room.nodes().filter(|node| is_held(node) && room.suits(node, demands));
            needed.extend(suitable.map(|node| node.name().clone()));
        }
    }
    needed
}
