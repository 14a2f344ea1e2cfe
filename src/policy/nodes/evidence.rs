//! Which faults count against a node.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    report::WINDOW,
    sightings::{self, OnNode, Sightings},
};
use crate::{
    api::{FaultEvidence, NodeFault, NodeGuardStatus, Seconds, Text, Time},
    records::{GuardOfNode, Node},
};

/// How many workloads make a node `Suspect`.
pub const ENOUGH: usize = 3;
/// Failures this close to each other may be of one outage.
const SAME_OUTAGE: Seconds = 120;
/// A node stands out from the others that fail if it has over this many times their mean.
const STANDS_OUT: usize = 3;

/// Everything that a node is judged from.
#[derive(Default)]
pub struct NodeFacts {
    pub name: Text,
    /// A dump may lack it.
    pub node: Option<Arc<Node>>,
    pub guard: Option<Arc<GuardOfNode>>,
    pub other_nodes: Vec<Arc<Node>>,
    pub other_guards: Vec<Arc<GuardOfNode>>,
    pub may_quarantine: bool,
}

impl NodeFacts {
    pub fn previous(&self) -> Option<&NodeGuardStatus> {
        self.guard.as_ref()?.status.as_ref()
    }

    pub(super) fn sighted<'a>(&self, sightings: &'a Sightings) -> Option<&'a OnNode> {
        sightings.nodes.get(&self.name)
    }

    /// Those that its guard holds and those that are new, from after `forgiven`.
    pub(super) fn faults(&self, sightings: &Sightings, forgiven: Time, now: Time) -> Vec<NodeFault> {
        let sighted = self.sighted(sightings);
        let created = self.node.as_ref().map_or(Time::UNKNOWN, |node| node.meta.created);
        let last_success = sighted.map_or(Time::UNKNOWN, |it| it.last_success);
        let stands = |fault: &&NodeFault| {
            let is_recent = fault.time >= created && fault.time > forgiven && now < fault.time + WINDOW;
            let is_refuted = fault.evidence == Some(FaultEvidence::SucceededElsewhere) && last_success >= fault.time;
            fault.evidence.is_some() && is_recent && !is_refuted
        };
        let stored = self.previous().into_iter().flat_map(|status| &status.faults);
        let mut faults = Vec::new();
        for fault in stored.chain(sighted.into_iter().flat_map(|it| &it.failures)).filter(stands) {
            sightings::keep(&mut faults, fault);
        }
        faults
    }

    /// How many nodes look bad and of how many, if that is several and over a fifth. The fault is then not theirs.
    pub(super) fn outage(&self, faults: &[&NodeFault], sightings: &Sightings) -> Option<(usize, usize)> {
        let total = if self.node.is_some() { self.other_nodes.len() + 1 } else { sightings.nodes.len() };
        let (from, to) = (faults.first()?.time - SAME_OUTAGE, faults.last()?.time + SAME_OUTAGE);
        let causes: BTreeSet<_> = faults.iter().map(|fault| &fault.cause).collect();
        let is_alike = |other: &&NodeFault| (from..=to).contains(&other.time) && causes.contains(&other.cause);
        let others = sightings.nodes.iter().filter(|(name, _)| **name != self.name);
        let counts = others.map(|(_, node)| node.failures.iter().filter(is_alike).count());
        let (nodes, failures) =
            counts.filter(|count| *count > 0).fold((0, 0), |(nodes, sum), it| (nodes + 1, sum + it));
        let failing_alike = if faults.len() * nodes > STANDS_OUT * failures { 0 } else { nodes };

        let statuses = self.other_guards.iter().filter_map(|guard| guard.status.as_ref());
        let bad = statuses.filter(|status| status.workloads as usize >= ENOUGH).count().max(failing_alike) + 1;
        (bad > 1 && bad * 5 > total).then_some((bad, total.max(bad)))
    }
}

fn is_of_one_namespace<'a>(faults: impl Iterator<Item = &'a NodeFault>) -> bool {
    faults.map(|fault| &fault.namespace).collect::<BTreeSet<_>>().len() < 2
}

/// A job can print anything, so output counts only beside another namespace's fault.
pub(super) fn counted(faults: &[NodeFault]) -> Vec<&NodeFault> {
    let is_alone = is_of_one_namespace(faults.iter());
    faults.iter().filter(|fault| !is_alone || fault.evidence != Some(FaultEvidence::Output)).collect()
}

/// Whether one tenant could have brought all this about.
pub(super) fn may_be_staged(faults: &[&NodeFault]) -> bool {
    let by_the_node = faults.iter().filter(|fault| fault.evidence >= Some(FaultEvidence::NodeCondition));
    by_the_node.count() < ENOUGH && is_of_one_namespace(faults.iter().copied())
}
