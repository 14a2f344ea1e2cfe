//! What a pod asks of a node, and what a node offers.

use std::fmt;

use super::{Key, Labels};
use crate::api::{ResourceList, Text};

pub const DEFAULT_SCHEDULER: &str = "default-scheduler";

/// Kept only until the pod is scheduled.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Demands {
    pub scheduler: Text,
    /// The names of its scheduling gates.
    pub gates: Vec<Text>,
    /// Its priority. Absent if its `preemptionPolicy` is `Never`.
    pub preempts_below: Option<i32>,
    /// Its `nodeSelector`.
    pub labels: Labels,
    /// Of its required node affinity. Absent: it has none.
    pub terms: Option<NodeTerms>,
    pub tolerations: Vec<Toleration>,
    /// With its overhead.
    pub requests: ResourceList,
    /// The ResourceClaims that it names, and the templates of those that are yet to be made.
    pub device_claims: Vec<Key>,
    /// Labels of nodes, for each value of which there may be only one such pod. An empty one stands for the node itself.
    pub one_for_each: Vec<Text>,
    /// The labels of nodes over which it has to be spread.
    pub spread_over: Vec<Text>,
    /// Whether its place is chosen with other pods', by a required pod affinity, by a spread that counts the nodes that it
    /// avoids, or by Kueue's topology-aware scheduling.
    pub is_placed_with_others: bool,
}

/// A node has to meet all the requirements of one of them.
pub type NodeTerms = Vec<Vec<NodeRequirement>>;

#[derive(Clone, Debug, PartialEq)]
pub struct NodeRequirement {
    /// Absent if it is about the node's name.
    pub label: Option<Text>,
    pub operator: Text,
    pub values: Vec<Text>,
}

impl fmt::Display for NodeRequirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values: Vec<_> = self.values.iter().map(Text::as_str).collect();
        write!(f, "{} {} [{}]", self.label.as_deref().unwrap_or("metadata.name"), self.operator, values.join(", "))
    }
}

/// For people, such as `topology.kubernetes.io/zone In [a]`.
pub fn describe_terms(terms: &NodeTerms) -> String {
    let describe = |term: &Vec<NodeRequirement>| term.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ");
    terms.iter().map(describe).collect::<Vec<_>>().join(" or ")
}

/// An empty key or effect stands for any.
#[derive(Clone, Debug, PartialEq)]
pub struct Toleration {
    pub key: Text,
    /// Absent: any.
    pub value: Option<Text>,
    pub effect: Text,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Taint {
    pub key: Text,
    pub value: Text,
    pub effect: Text,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Offer {
    pub labels: Labels,
    /// Those that keep pods off it.
    pub taints: Box<[Taint]>,
    /// With the devices that it has and that are unhealthy for now.
    pub allocatable: ResourceList,
}
