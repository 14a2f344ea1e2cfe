//! A Node, and what it says is wrong with it.

use std::sync::Arc;

use super::{Meta, Note, Offer};
use crate::api::{NodeGuardStatus, NodePhase, Text, Time, Truth, names};

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub meta: Meta,
    /// Absent on a node that has not reported yet.
    pub ready: Option<Truth>,
    /// When `ready` last changed.
    pub since: Time,
    /// With its region. Nodes that name neither are one zone.
    pub zone: Text,
    /// False if it is labelled to be left out when its zone's health is judged.
    pub counts_for_zone: bool,
    pub offer: Offer,
    /// Oldest first. Each one's reason is the type of its condition, or the key of its taint.
    pub troubles: Box<[(Trouble, Note)]>,
}

/// What a Node's condition or taint means for its pods.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    /// An accelerator, a link, its memory or a disk is broken.
    Hardware,
    /// Its kernel, file system, network or container runtime does not work.
    System,
    Pressure,
    /// It is being drained, so that it can be removed or serviced.
    Draining,
    /// Its cloud is about to stop it.
    Stopping,
}

impl Node {
    pub fn is_lost(&self) -> bool {
        self.ready.is_some_and(|ready| ready != Truth::True)
    }

    /// Whether it is lost, and its cloud or an administrator says that nothing runs on it.
    pub fn is_dead(&self) -> bool {
        const TAINTS: [&str; 2] = ["node.cloudprovider.kubernetes.io/shutdown", "node.kubernetes.io/out-of-service"];
        self.is_lost() && self.offer.taints.iter().any(|taint| TAINTS.contains(&taint.key.as_str()))
    }

    /// What our taint says, if it has that. Unknown if its value is no time.
    pub fn quarantined_until(&self) -> Option<Time> {
        let taint = self.offer.taints.iter().find(|taint| taint.key == names::QUARANTINE_TAINT)?;
        Some(taint.value.parse::<u32>().map_or(Time::UNKNOWN, |seconds| Time(seconds.into())))
    }

    pub fn is_karpenters(&self) -> bool {
        ["karpenter.sh/nodepool", "karpenter.sh/provisioner-name"].iter().any(|it| self.offer.labels.get(it).is_some())
    }

    pub fn name(&self) -> &Text {
        &self.meta.key.name
    }

    /// The latest of its kind.
    pub fn trouble(&self, wanted: Trouble) -> Option<&Note> {
        self.troubles.iter().rfind(|(trouble, _)| *trouble == wanted).map(|(_, note)| note)
    }
}

/// The nodes that new pods are steered away from.
#[derive(Debug, Default)]
pub struct BadNodes {
    /// The names of those that are `Suspect` or `Quarantined`.
    pub suspects: Vec<Text>,
    /// The others that have a fault on record, the latest first.
    pub on_record: Vec<Arc<Node>>,
}

impl BadNodes {
    pub fn is_empty(&self) -> bool {
        self.suspects.is_empty() && self.on_record.is_empty()
    }
}

/// A `NodeGuard`.
#[derive(Clone, Debug, PartialEq)]
pub struct GuardOfNode {
    pub meta: Meta,
    pub node_uid: Text,
    /// The value of its annotation `jobwarden.dev/release`.
    pub release: Text,
    /// Absent on a new one, and on one that cannot be read.
    pub status: Option<NodeGuardStatus>,
}

impl GuardOfNode {
    pub fn is_of(&self, node: &Node) -> bool {
        self.node_uid == node.meta.uid && self.meta.key.name == *node.name()
    }

    /// Whether its node is `Suspect` or `Quarantined`.
    pub fn blames_node(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.phase != NodePhase::Watched)
    }
}
