//! The resources of a pod or a pod template.

use super::Demands;
use crate::api::{ResourceList, Text};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Requirements {
    pub requests: ResourceList,
    pub limits: ResourceList,
}

/// What LimitRanges and ResourceQuotas see of a pod template.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodShape {
    /// Init containers first, in their order.
    pub containers: Vec<ContainerShape>,
    pub pod_level: Requirements,
    pub runtime_class: Text,
    pub priority_class: Text,
    pub has_deadline: bool,
    pub cross_namespace_affinity: bool,
    /// Whether a required pod affinity sends it wherever another pod has gone.
    pub follows_a_pod: bool,
    /// Whether it names its node, and so passes no scheduler.
    pub is_pinned: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ContainerShape {
    pub name: Text,
    pub kind: ContainerKind,
    pub resources: Requirements,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ContainerKind {
    #[default]
    Main,
    Init,
    /// An init container with `restartPolicy: Always`.
    Sidecar,
}

/// All that decides how large a pod may be made.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Footprint {
    pub shape: PodShape,
    pub overhead: ResourceList,
    pub demands: Demands,
}
