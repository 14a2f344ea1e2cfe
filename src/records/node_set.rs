//! All the Nodes, with what has been worked out about them. Every workload shares one set, until a Node changes.

use std::{fmt, ops::Deref, sync::Arc};

use parking_lot::Mutex;

use super::{Demands, Node};
use crate::api::Time;

/// The nodes that could take a pod, or in words what rules the last of them out.
pub type Suitable = Result<Arc<[Arc<Node>]>, String>;

const MAX_KNOWN_FITS: usize = 128;

#[derive(Default)]
pub struct NodeSet {
    nodes: Vec<Arc<Node>>,
    /// When each was created, oldest first.
    created: Vec<Time>,
    pub has_karpenters: bool,
    pub has_quarantined: bool,
    /// Each with the number of nodes that had settled by then.
    known_fits: Mutex<Vec<(Demands, usize, Suitable)>>,
}

impl NodeSet {
    pub fn new(nodes: Vec<Arc<Node>>) -> Self {
        let mut created: Vec<_> = nodes.iter().map(|node| node.meta.created).collect();
        created.sort_unstable();
        Self {
            created,
            has_karpenters: nodes.iter().any(|node| node.is_karpenters()),
            has_quarantined: nodes.iter().any(|node| node.quarantined_until().is_some()),
            nodes,
            known_fits: Mutex::default(),
        }
    }

    /// Thousands of pods have a few shapes, so `compare`, which is a walk through all the Nodes, runs once for each.
    ///
    /// Its answer may depend on the time only through which Nodes had been created by `settled_by`.
    pub fn suitable(&self, demands: &Demands, settled_by: Time, compare: impl FnOnce() -> Suitable) -> Suitable {
        let settled = self.created.partition_point(|created| *created <= settled_by);
        let mut known = self.known_fits.lock();
        if let Some((.., answer)) = known.iter().find(|(shape, count, _)| *count == settled && shape == demands) {
            return answer.clone();
        }
        if known.len() == MAX_KNOWN_FITS {
            known.drain(..1);
        }
        let answer = compare();
        known.push((demands.clone(), settled, answer.clone()));
        answer
    }
}

impl Deref for NodeSet {
    type Target = [Arc<Node>];

    fn deref(&self) -> &[Arc<Node>] {
        &self.nodes
    }
}

impl fmt::Debug for NodeSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.nodes.fmt(f)
    }
}
