//! The claims, volumes and classes behind a pod's volumes.

use std::sync::Arc;

use super::{Event, Meta, NodeTerms};
use crate::api::{Quantity, Text};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClaimPhase {
    Pending,
    Bound,
    Lost,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub meta: Meta,
    pub phase: ClaimPhase,
    /// Absent if it leaves that to the cluster's default, and empty if it asks for a volume of no class.
    pub class: Option<Text>,
    pub volume: Text,
    pub size: Quantity,
    /// Whether a scheduler has chosen the node that its volume is to be made for.
    pub has_node: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Volume {
    pub meta: Meta,
    pub class: Text,
    pub size: Quantity,
    /// For people, such as `nfs server:/export`.
    pub source: Text,
    /// The claim that it is bound to or kept for, as `namespace/name`.
    pub claim: Text,
    /// Empty if it is only kept for that claim.
    pub claim_uid: Text,
    /// Which nodes can reach it. Absent: all.
    pub terms: Option<NodeTerms>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StorageClass {
    pub meta: Meta,
    /// Empty if its volumes are made by hand.
    pub provisioner: Text,
    pub waits_for_consumer: bool,
    pub is_default: bool,
}

/// A claim that a pod names, with what is known around it.
#[derive(Clone, Debug, Default)]
pub struct ClaimFacts {
    pub claim: Option<Arc<Claim>>,
    /// The one that it names.
    pub volume: Option<Arc<Volume>>,
    /// Its own, or the cluster's default.
    pub class: Option<Arc<StorageClass>>,
    /// The size of the largest volume of its class, while it is pending and no provisioner will make one.
    pub largest_volume: Option<Quantity>,
    /// Oldest first.
    pub events: Vec<Arc<Event>>,
}
