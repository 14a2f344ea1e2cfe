//! A node's record: the faults that are held against it for four weeks. It only makes workloads prefer other nodes.

use std::cmp::Reverse;

use super::evidence::{self, NodeFacts};
use crate::{
    api::{FaultEvidence, NodeFault, Seconds, Text, Time},
    policy::{Cause, diagnose},
    records::{Node, Trouble},
};

const KEPT_FOR: Seconds = 28 * 86_400;
/// Every node of a large cluster may have a record, and each is held in memory.
const MAX_ENTRIES: usize = 4;
const MAX_MESSAGE_BYTES: usize = 200;

/// What the node itself reports of its hardware now.
pub(super) fn reported_by(node: &Node) -> impl Iterator<Item = NodeFault> {
    let of_hardware = node.troubles.iter().filter(|(trouble, _)| *trouble == Trouble::Hardware).map(|(_, note)| note);
    of_hardware.filter(|note| !diagnose::may_be_the_applications(note)).map(|note| NodeFault {
        time: note.time,
        cleared: None,
        cause: Cause::HardwareFault.into(),
        evidence: Some(FaultEvidence::NodeCondition),
        namespace: Text::EMPTY,
        workload: Text::EMPTY,
        message: format!("{}: {}", note.reason, note.message).trim_end_matches([':', ' ']).into(),
    })
}

/// When it comes off the record. `None` for a condition that the node still has.
pub(super) fn end_of(fault: &NodeFault) -> Option<Time> {
    let last_seen = if fault.workload.is_empty() { fault.cleared? } else { fault.time };
    Some(last_seen + KEPT_FOR)
}

/// The entries that were `kept`, with the faults of the last hour and what the node reports. Oldest first.
pub(super) fn of(
    facts: &NodeFacts,
    mut kept: Vec<NodeFault>,
    recent: &[NodeFault],
    forgiven: Time,
    now: Time,
) -> Vec<NodeFault> {
    let reported = facts.node.iter().flat_map(|node| reported_by(node)).filter(|fault| fault.time > forgiven);
    for condition in kept.iter_mut().filter(|fault| end_of(fault).is_none()) {
        condition.cleared = Some(now);
    }
    let mut all: Vec<_> = kept.into_iter().chain(recent.iter().cloned()).chain(reported).collect();
    all.retain(|fault| end_of(fault).is_none_or(|end| now < end));
    all.sort_by_key(|it| Reverse((end_of(it).is_none(), end_of(it), it.time, it.evidence, it.workload.clone())));
    let mut record: Vec<NodeFault> = Vec::new();
    for fault in all {
        // So a namespace can push out no other's entry by repeating itself.
        let is_alike =
            |later: &NodeFault| later.namespace == fault.namespace && is_by_node(later) == is_by_node(&fault);
        if !record.iter().any(is_alike) {
            let message = Text::from(&*Text::abridge(&fault.message, MAX_MESSAGE_BYTES));
            record.push(NodeFault { message, ..fault });
        }
    }
    while record.len() > MAX_ENTRIES {
        let oldest_of_tenants = record.iter().rposition(|fault| !is_by_node(fault));
        record.remove(oldest_of_tenants.unwrap_or(MAX_ENTRIES));
    }
    record.sort_by_key(|fault| fault.time);
    record
}

fn is_by_node(fault: &NodeFault) -> bool {
    fault.evidence == Some(FaultEvidence::NodeCondition)
}

/// What the node has said counts alone. A tenant could stage all else, even a rejection by a device plugin, so that
/// counts only beside another namespace's.
pub(super) fn counted(record: &[NodeFault]) -> impl Iterator<Item = &NodeFault> {
    let is_alone = evidence::is_of_one_namespace(record.iter().filter(|fault| !is_by_node(fault)));
    record.iter().filter(move |fault| is_by_node(fault) || !is_alone)
}
