//! What a retry changes in the pods that come after it: where they go, and their size.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Text, Time};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MoreMemory {
    /// By how much each step raises the limit. Defaults to 50.
    #[schemars(range(min = 1, max = 1000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percent: Option<i32>,
    /// The highest limit that a container is given, such as `64Gi`.
    #[schemars(length(min = 1, max = 32))]
    pub max: String,
    /// Leaves the request as it is, so that a queue such as Kueue still counts right. That overcommits the node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit_only: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AvoidedNode {
    /// The node's name.
    pub name: Text,
    /// Why a pod failed there.
    pub cause: Text,
    /// When it did. The node is avoided for an hour from then.
    pub since: Time,
    /// True if a later pod has failed there too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeated: bool,
    /// True once a pod has waited too long for another node, or was refused. The node is then no longer avoided.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lifted: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemorySteps {
    /// The replicated job, replica type or Ray group. Absent for a Job.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub role: Text,
    /// The container that ran out of memory.
    pub container: Text,
    /// Its limits in order, from the first that was too small. New pods get the last.
    pub limits: Vec<Text>,
    /// The limit with which a pod succeeded.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub worked: Text,
    /// True if the request stays as it is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub limit_only: bool,
    /// True while the last limit is only what worked for an earlier run of its CronJob.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub carried_over: bool,
    /// True while new pods have their template's size, because a larger one found no room, was refused or was changed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lifted: bool,
    /// What another webhook, such as VPA's, made of the last limit. No more steps are made then.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub changed_to: Text,
    /// When a larger pod first found no room or was refused. If a later pod runs out of memory too, the larger size is tried once more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own_size_since: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Autoscaler {
    ClusterAutoscaler,
    Karpenter,
}

impl Autoscaler {
    /// The annotation with which a pod asks it to leave its node alone.
    pub fn annotation(self) -> (&'static str, &'static str) {
        match self {
            Self::ClusterAutoscaler => ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
            Self::Karpenter => ("karpenter.sh/do-not-disrupt", "true"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Opinion {
    /// The failure's cause.
    pub cause: Text,
    /// A hash of that, its exit code and its error.
    pub error: Text,
    /// Its node.
    pub node: Text,
    /// Its time.
    pub time: Time,
    /// Another node on which a pod has failed in the same way.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub repeated_on: Text,
}
