//! A Node, and what it says is wrong with it.

use super::{Meta, Note, Offer};
use crate::api::{Text, Time, Truth};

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

    /// The latest of its kind.
    pub fn trouble(&self, wanted: Trouble) -> Option<&Note> {
        self.troubles.iter().rfind(|(trouble, _)| *trouble == wanted).map(|(_, note)| note)
    }
}
