//! Which faults count against a node.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    kinship,
    report::WINDOW,
    reports::{self, OnNode, Reports},
};
use crate::{
    api::{FaultEvidence, NodeFault, NodeGuardStatus, Seconds, Text, Time},
    records::{GuardOfNode, Node},
};

/// How many workloads make a node `Suspect`.
pub const ENOUGH: usize = 3;
/// Failures this close to each other may be of one outage.
pub(super) const SAME_OUTAGE: Seconds = 120;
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

    pub(super) fn reported<'a>(&self, reports: &'a Reports) -> Option<&'a OnNode> {
        reports.nodes.get(&self.name)
    }

    /// Whether the only evidence is that a retry succeeded elsewhere, and a pod has since succeeded on this node too.
    pub(super) fn is_refuted(&self, fault: &NodeFault, reports: &Reports) -> bool {
        self.reported(reports).is_some_and(|it| refutes(it.last_success, fault))
    }

    /// The node's faults that still count: stored or newly reported, within `WINDOW`, and later than `forgiven`.
    pub(super) fn faults(&self, reports: &Reports, forgiven: Time, now: Time) -> Vec<NodeFault> {
        let reported = self.reported(reports);
        let created = self.node.as_ref().map_or(Time::UNKNOWN, |node| node.meta.created);
        let stands = |fault: &&NodeFault| {
            let is_recent = fault.time >= created && fault.time > forgiven && now < fault.time + WINDOW;
            fault.evidence.is_some() && is_recent && !self.is_refuted(fault, reports)
        };
        let stored = self.previous().into_iter().flat_map(|status| &status.faults);
        let mut faults = Vec::new();
        for fault in stored.chain(reported.into_iter().flat_map(|it| &it.failures)).filter(stands) {
            reports::keep(&mut faults, fault);
        }
        faults
    }

    /// How many nodes look bad and of how many, if that is so many that the fault is not theirs.
    pub(super) fn outage(&self, faults: &[&NodeFault], reports: &Reports) -> Option<(usize, usize)> {
        let looking_bad = self.others_that_look_bad(faults, reports)?;
        let total = if self.node.is_some() { self.other_nodes.len() + 1 } else { reports.nodes.len() };
        let bad = looking_bad.len() + 1;
        if bad == 1 || bad * 5 > total {
            return (bad > 1).then_some((bad, total.max(bad)));
        }
        // A pool may be a small part of its cluster.
        let pool = kinship::pool_of(self.node.as_ref()?, &self.other_nodes);
        let (bad, total) = (pool.intersection(&looking_bad).count() + 1, pool.len() + 1);
        (bad > 1 && bad * 2 > total).then_some((bad, total))
    }

    fn others_that_look_bad<'a>(&'a self, faults: &[&NodeFault], reports: &'a Reports) -> Option<BTreeSet<&'a Text>> {
        let (from, to) = (faults.first()?.time - SAME_OUTAGE, faults.last()?.time + SAME_OUTAGE);
        let causes: BTreeSet<_> = faults.iter().map(|fault| &fault.cause).collect();
        let is_alike = |other: &&NodeFault| (from..=to).contains(&other.time) && causes.contains(&other.cause);
        let counts = reports.nodes.iter().map(|(name, node)| (name, node.failures.iter().filter(is_alike).count()));
        let mut failing_alike: Vec<_> = counts.filter(|(name, count)| *count > 0 && **name != self.name).collect();
        let failures: usize = failing_alike.iter().map(|(_, count)| count).sum();
        if faults.len() * failing_alike.len() > STANDS_OUT * failures {
            failing_alike.clear();
        }
        let has_enough =
            |guard: &&Arc<GuardOfNode>| guard.status.as_ref().is_some_and(|it| it.workloads as usize >= ENOUGH);
        let by_guards = self.other_guards.iter().filter(has_enough).map(|guard| &guard.meta.key.name);
        Some(failing_alike.into_iter().map(|(name, _)| name).chain(by_guards).collect())
    }
}

fn refutes(success: Time, fault: &NodeFault) -> bool {
    fault.evidence == Some(FaultEvidence::SucceededElsewhere) && success >= fault.time
}

/// Whether a success on the node at this time takes a fault off its record.
pub fn is_refuted_by(guard: &GuardOfNode, success: Time) -> bool {
    guard.status.iter().flat_map(|status| &status.record).any(|fault| refutes(success, fault))
}

pub(super) fn is_of_one_namespace<'a>(faults: impl Iterator<Item = &'a NodeFault>) -> bool {
    faults.map(|fault| &fault.namespace).collect::<BTreeSet<_>>().len() < 2
}

/// A job can print anything, so output counts only beside another namespace's.
pub(super) fn counted(faults: &[NodeFault]) -> Vec<&NodeFault> {
    let is_alone = is_of_one_namespace(faults.iter().filter(|fault| fault.evidence == Some(FaultEvidence::Output)));
    faults.iter().filter(|fault| !is_alone || fault.evidence != Some(FaultEvidence::Output)).collect()
}

/// Whether one tenant could have brought all this about.
pub(super) fn may_be_staged(faults: &[&NodeFault]) -> bool {
    let by_the_node = faults.iter().filter(|fault| fault.evidence >= Some(FaultEvidence::NodeCondition));
    by_the_node.count() < ENOUGH && is_of_one_namespace(faults.iter().copied())
}
