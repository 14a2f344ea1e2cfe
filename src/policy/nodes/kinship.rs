//! Which nodes are of one kind, so that a pod that fits one would fit the other.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    api::Text,
    records::{Labels, Node},
};

const HOSTNAME: &str = "kubernetes.io/hostname";

/// Its labels, less those that name a machine and not a kind of machine.
pub fn labels_of_its_kind<'a>(node: &'a Node, others: &[Arc<Node>]) -> Vec<&'a (Text, Text)> {
    let tells_nodes_apart = |label: &Text| {
        let all = others.iter().map(|other| &**other).chain([node]);
        let values: Vec<_> = all.filter_map(|node| node.offer.labels.get(label)).collect();
        let different = values.iter().collect::<BTreeSet<_>>().len();
        *label == HOSTNAME || different >= 3 && different * 10 >= values.len() * 9
    };
    node.offer.labels.0.iter().filter(|(label, _)| !tells_nodes_apart(label)).collect()
}

/// The names of the others in its pool, whatever their zone.
pub fn pool_of<'a>(node: &Node, others: &'a [Arc<Node>]) -> BTreeSet<&'a Text> {
    let mut own = labels_of_its_kind(node, others);
    own.retain(|(label, _)| !label.contains("zone"));
    let has_them = |labels: &Labels| own.iter().all(|(label, value)| labels.get(label) == Some(value));
    let devices = node.offer.allocatable.only(|name| name.contains('/'));
    let has_its_devices = |other: &Node| devices.iter().all(|(name, _)| other.offer.allocatable.get(name).is_some());
    others
        .iter()
        .filter(|other| has_them(&other.offer.labels) && has_its_devices(other))
        .map(|other| other.name())
        .collect()
}
