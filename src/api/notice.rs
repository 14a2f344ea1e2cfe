//! What a guard records of the messages to its policy's receivers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Seconds, Text, Time};

/// A notice that no receiver has taken for this long is given up.
pub const MAX_NOTICE_AGE: Seconds = 24 * 3600;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Occasion {
    Failed,
    Stuck,
    Outdated,
    Recovered,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Notice {
    /// Counts the workload's notices.
    pub number: u32,
    /// When jobwarden saw the occasion.
    pub time: Time,
    /// What has become of the workload. For a CronJob, `Failed` is about a run.
    pub occasion: Occasion,
    /// Why. For `Recovered`, the cause that is over.
    pub cause: Text,
    /// What is wrong and the fix, with nothing that a container wrote.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub message: Text,
    /// What jobwarden did about it.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub action: Text,
    /// The receivers that have yet to be told.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<Text>,
    /// Those that have been.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sent: Vec<Text>,
}
