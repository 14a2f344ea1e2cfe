//! Whether a suspect node can be spared, and for how long it is held.

use std::collections::BTreeSet;

use super::{evidence::NodeFacts, kinship};
use crate::{
    api::{Quantity, Seconds, Text},
    records::Node,
};

const FIRST_LENGTH: Seconds = 3600;
pub const MAX_LENGTH: Seconds = 24 * FIRST_LENGTH;

/// The length of a node's `count`th quarantine in a row.
pub fn length(count: u32) -> Seconds {
    (FIRST_LENGTH << count.saturating_sub(1).min(5)).min(MAX_LENGTH)
}

/// Why the cluster cannot do without the node.
pub fn why_it_is_needed(node: &Node, facts: &NodeFacts) -> Option<String> {
    let held = facts.other_nodes.iter().filter(|other| other.quarantined_until().is_some()).count();
    if held >= ((facts.other_nodes.len() + 1) / 10).max(1) {
        return Some("a tenth of the nodes, or one, is the most that is held".into());
    }
    let blamed: BTreeSet<_> =
        facts.other_guards.iter().filter(|it| it.blames_node()).map(|it| &it.meta.key.name).collect();
    let can_stand_in =
        |other: &&Node| !other.is_lost() && !blamed.contains(other.name()) && offers_as_much(other, node);
    let stand_ins: Vec<_> = facts.other_nodes.iter().map(|other| &**other).filter(can_stand_in).collect();
    if stand_ins.is_empty() {
        return Some("no other healthy node is as large, and as open to pods".into());
    }
    let is_shared =
        |name: &Text, value: &Text| stand_ins.iter().any(|other| other.offer.labels.get(name) == Some(value));
    let labels = kinship::labels_of_its_kind(node, &facts.other_nodes);
    let (name, value) = labels.into_iter().find(|(name, value)| !is_shared(name, value))?;
    Some(format!("it is the last healthy node of its size with {name}={value}"))
}

fn offers_as_much(other: &Node, node: &Node) -> bool {
    // Machines of one type differ a little in what they report.
    let has_nearly = |(name, amount): (&Text, Quantity)| {
        other.offer.allocatable.get(name).unwrap_or_default().times(10) >= amount.times(9)
    };
    node.offer.allocatable.iter().all(has_nearly) && other.offer.taints.iter().all(|it| node.offer.taints.contains(it))
}
