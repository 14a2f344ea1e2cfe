//! `NodeGuard`: the faults of one node, and what is made of them.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Text, Time};

/// Names the node.
#[derive(Clone, Debug, Serialize, Deserialize, CustomResource, JsonSchema)]
#[kube(group = "jobwarden.dev", version = "v1alpha1", kind = "NodeGuard", category = "jobwarden")]
#[kube(status = "NodeGuardStatus", selectable = ".status.phase")]
#[kube(
    doc = "jobwarden's verdict on one node, while that has had a fault in the last 28 days. It has the node's name."
)]
#[kube(printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"))]
#[kube(printcolumn(name = "Cause", type_ = "string", json_path = ".status.cause"))]
#[kube(printcolumn(name = "Workloads", type_ = "integer", json_path = ".status.workloads"))]
#[kube(printcolumn(name = "Since", type_ = "date", json_path = ".status.since"))]
#[kube(printcolumn(name = "Last-Fault", type_ = "date", json_path = ".status.lastFault"))]
#[kube(printcolumn(name = "Message", type_ = "string", json_path = ".status.message", priority = "1"))]
#[serde(rename_all = "camelCase")]
pub struct NodeGuardSpec {
    /// Tells the node from an earlier one of the same name.
    pub node_uid: Text,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum NodePhase {
    #[default]
    Watched,
    Suspect,
    Quarantined,
}

impl NodePhase {
    pub const ALL: [Self; 3] = [Self::Watched, Self::Suspect, Self::Quarantined];
}

/// The verdict and its evidence.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct NodeGuardStatus {
    /// `Suspect`: the node is taken to be at fault, and new pods prefer others. `Quarantined`: it has jobwarden's taint.
    pub phase: NodePhase,
    /// When the phase began.
    pub since: Time,
    /// The cause of the latest fault.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub cause: Text,
    /// What was seen, and what follows from it.
    pub message: Text,
    /// How many of the workloads in `faults` count against the node.
    pub workloads: u32,
    /// One for each of the latest 32 workloads that were hit in the last hour, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<NodeFault>,
    /// Up to four faults of the last 28 days, oldest first: the latest that the node has reported, and each namespace's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub record: Vec<NodeFault>,
    /// The latest of those that count against the node. While there is one, workloads of several pods prefer other nodes.
    pub last_fault: Option<Time>,
    /// The latest quarantine.
    pub quarantine: Option<Quarantine>,
    /// A workload that could not be placed without the node. That keeps it out of quarantine for an hour.
    pub needed: Option<NodeNeed>,
    /// Faults up to this time no longer count, since the node was released then.
    pub forgiven: Option<Time>,
    /// The value of the annotation `jobwarden.dev/release` that was last acted on.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub released: Text,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeFault {
    /// When the pod failed or was first blocked, or when the condition began.
    pub time: Time,
    /// Of a condition of the node's own: when it was seen to have ended. It stays on record for 28 days from then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cleared: Option<Time>,
    /// The pod's cause.
    pub cause: Text,
    /// Why it is laid to the node: the kubelet's `Rejection`, a `NodeCondition`, a failed `StartUp`, the container's own `Output`, or a retry that `SucceededElsewhere`.
    pub evidence: Option<FaultEvidence>,
    /// The workload's namespace. Empty for a condition of the node's own.
    pub namespace: Text,
    /// The workload, as `Kind/name`. A CronJob stands for all its runs.
    pub workload: Text,
    /// What happened, to which pod.
    pub message: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum FaultEvidence {
    // Declared weakest first.
    Output,
    SucceededElsewhere,
    StartUp,
    NodeCondition,
    Rejection,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Quarantine {
    /// When it ends, also if the taint is off for the time being.
    pub until: Time,
    /// How many there have been in a row. Each lasts twice as long as the one before.
    pub count: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeNeed {
    /// The workload, as `Kind/name`.
    pub by: Text,
    /// When it waited.
    pub time: Time,
}
