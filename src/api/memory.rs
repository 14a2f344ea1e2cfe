//! What a guard or a pool remembers from one reconcile to the next.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Opinion, Text, Time};

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Memory {
    /// The latest pods or runs that were counted, as `time/hash`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub counted: Vec<Text>,
    /// The resource version up to which ended pods were counted.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub counted_through: Text,
    /// When the latest free restart of the whole workload that was counted took place.
    pub counted_restart: Option<Time>,
    /// How many restarts of all its pods, or of its parts' pods, have been counted.
    pub counted_pod_restarts: Option<u32>,
    /// Failures in a row, by rule.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub streaks: Vec<Streak>,
    /// How many pods of its Jobs had succeeded, while there are streaks. One more ends them.
    pub succeeded: Option<u32>,
    /// When each present finding began.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clocks: Vec<Clock>,
    /// Whether the workload was suspended, so that its resumption is noticed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspended: bool,
    /// When it was last seen to resume.
    pub resumed: Option<Time>,
    /// Since when its operator has owed it a change.
    pub owed_since: Option<Time>,
    /// The fingerprint of a template that can be edited.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub template: Text,
    /// Pods made up to this time may come from an earlier template.
    pub template_since: Option<Time>,
    /// When it was last released. `kubectl replace` removes the annotation that says so too.
    pub released: Option<Time>,
    /// Of a CronJob that replaces its runs: the fault that has blocked the latest of them.
    pub blocked_runs: Option<Box<BlockedRuns>>,
    /// Once a log has matched `stopPattern`: when the newest of its pods was made.
    pub progress_stopped: Option<Time>,
    /// The longest gap between two of its signs of progress, in seconds, if that delays an early report.
    pub longest_gap: Option<u32>,
    /// Whether `NoProgress` is reported before its timeout is over.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub early_hang: bool,
    /// A hash of the collective timeouts whose culprit was last sought.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub culprit_sought: Text,
    /// How many times it has been restarted for `NoProgress` since it last showed any.
    pub idle_restarts: Option<u32>,
    /// When jobwarden last took back a change to its pods, because one was refused.
    pub change_refused: Option<Time>,
    /// Whether its pods get no node affinity and no annotation for an autoscaler from jobwarden, because one may have been refused for that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsteered: bool,
    /// The latest error of the application that was retried on another node.
    pub opinion: Option<Box<Opinion>>,
    /// Of a workload with a deadline: since when jobwarden itself keeps its next pod waiting.
    pub delayed_since: Option<Time>,
    /// For how many seconds it had done so before.
    pub delayed_for: Option<u32>,
    /// The most pods that it has asked for at once, if that is more than one.
    pub widest: Option<u32>,
    /// In `Audit`: how many free retries `Enforce` would have used.
    pub audited_retries: Option<u32>,
    /// How many free retries each rule with `maxRetries` has used, by a hash of the rule.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, i32>")]
    pub retries_by_rule: BTreeMap<Text, u32>,
}

impl Memory {
    /// For how many seconds in all jobwarden has kept a pod waiting, up to this time.
    pub fn delay_until(&self, time: Time) -> u32 {
        let present = self.delayed_since.map_or(0, |since| (time - since).max(0));
        (i64::from(self.delayed_for.unwrap_or(0)) + present).min(i32::MAX.into()) as u32
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Streak {
    /// A hash of the policy, rule, template and revision, so that a change to any starts the count again.
    pub id: Text,
    /// Matches in a row.
    pub count: u32,
    /// The cause of the failure that completed the count, kept until the action is taken.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub cause: Text,
    /// That failure's message.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub message: Text,
    /// Its pod.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub pod: Text,
    /// Its time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_at: Option<Time>,
}

impl Streak {
    /// Keeps the count, and nothing to act on.
    pub fn forget_failure(&mut self) {
        *self = Self { id: self.id.clone(), count: self.count, ..Self::default() };
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BlockedRuns {
    /// The fault's cause.
    pub cause: Text,
    /// When it began to block the first of them.
    pub since: Time,
    /// How many it blocked before the last.
    pub runs_before: u32,
    /// When the last was made.
    pub last_run: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Clock {
    /// The finding's cause.
    pub cause: Text,
    /// When it began.
    pub since: Time,
    /// The pod that it began with.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub pod: Text,
}
