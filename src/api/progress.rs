//! What a policy asks of a running workload, and what is stored of its restarts and its output.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Duration, MAX_PATTERN_LENGTH, Text, Time};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ProgressSpec {
    /// For how long none of its pods may show a sign of progress. The workload's annotation `jobwarden.dev/progress-timeout` overrides this.
    pub timeout: Duration,
    /// How long it may be silent until the first sign after a container has started. Without `pattern`, that holds until a line comes this long after the start. Defaults to `timeout`.
    pub start_timeout: Option<Duration>,
    /// Reports a hang before `timeout` is over: after 20 signs, once the silence is five times the longest gap between two, and at least this long. Rules still wait for `timeout`. Absent: nothing is reported sooner.
    pub min_timeout: Option<Duration>,
    /// A regular expression for the lines of a log that are a sign. Absent: any line is.
    #[schemars(length(min = 1, max = MAX_PATTERN_LENGTH))]
    pub pattern: Option<String>,
    /// A regular expression for a line after which the workload may be silent.
    #[schemars(length(min = 1, max = MAX_PATTERN_LENGTH))]
    pub stop_pattern: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OutputSource {
    /// The pod that failed.
    pub pod: Text,
    /// Its container.
    pub container: Text,
    /// When that exited.
    pub time: Time,
    /// Whether the output is from its log, and not from its termination message.
    #[serde(default)]
    pub from_log: bool,
}

/// The `jobwarden.dev/restart` annotation, as JSON: our latest restart of a hung workload by suspending it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RestartMark {
    pub rule: Text,
    pub time: Time,
    /// False while the suspension is ours to undo.
    pub resumed: bool,
    /// A copy of the workload has the annotation too.
    pub uid: Text,
}
