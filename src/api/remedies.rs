//! What a retry changes in the pods that come after it: where they go, and their size.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Text, Time};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MoreMemory {
    /// By how much each step raises the limit. Defaults to 50.
    #[schemars(range(min = 1, max = 1000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percent: Option<i32>,
    /// The highest limit that a container is given, such as `64Gi`.
    #[schemars(length(min = 1, max = 32))]
    pub max: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AvoidedNode {
    /// The node's name.
    pub name: Text,
    /// Why a pod failed there.
    pub cause: Text,
    /// When it did. The node is avoided for an hour from then.
    pub since: Time,
    /// True once a pod has waited too long for another node, after which this one is no longer avoided.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lifted: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// True once there has been no room for a larger pod for half an hour. New pods then have their template's size.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lifted: bool,
}
