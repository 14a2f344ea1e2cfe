//! Rules, as policies and runner pools write them.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Duration, MoreMemory, Truth};

pub const MAX_RULES: usize = 32;
pub const MAX_PATTERNS: usize = 8;
pub const MAX_PATTERN_LENGTH: usize = 256;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    /// Shown in guards, Events and failure messages. Defaults to the rule's position, such as `rule-1`.
    #[schemars(length(min = 1, max = 63))]
    pub name: Option<String>,
    /// Which findings the rule is for. Fields are ANDed, and the entries of a list are ORed.
    pub r#match: Match,
    /// How long a finding that blocks must have held. Defaults to `stuckAfter`, and to no time for `NoProgress`. It does not apply to a pod that has failed.
    pub r#for: Option<Duration>,
    /// How many pods, or runs of a CronJob, must match in a row. Defaults to 1.
    #[schemars(range(min = 1, max = 100_000))]
    pub count: Option<i32>,
    /// `Report`: status, Event and metric only. `Retry`: replace the pod at no cost to the workload's own budget. `Fail`: end the workload as failed. `Park`: stop it until its template changes.
    pub action: RuleAction,
    /// With `Retry`: whether the workload's later pods keep off the node that this one failed on. Defaults to true for `NodeRejectedPod`, `NodeCannotStartPod`, `NodePressure` and `HardwareFault`, and for the culprit of a hang or a collective timeout. Not for pools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub avoid_node: Option<bool>,
    /// With `Retry`: once cluster-autoscaler or Karpenter has drained the workload to save money, its later pods carry that autoscaler's annotation against disruption. Not for pools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_node: Option<bool>,
    /// With `Retry`: after `OutOfMemory`, raise the memory limit and request of the container that died. There is no free retry once they cannot be raised. Not for pools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub more_memory: Option<MoreMemory>,
    /// With `Retry`: the most free retries that this rule gives a workload, within `maxFreeRetries`. Not for pools.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub max_retries: Option<i32>,
    /// With `Retry`: what is done in its place once no free retry is left, or where none can ever be given. Not for pools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub otherwise: Option<Fallback>,
    /// `Audit` records what this rule would do, and the other rules apply as if it were not there. A rule never enforces in a policy that is in `Audit`. Not for pools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Fallback {
    Fail,
    Park,
}

impl Rule {
    /// The name of a field that it has, and that only the action `Retry` takes.
    pub fn field_for_retry(&self) -> Option<&'static str> {
        self.field_for_next_pod().or(self.max_retries.map(|_| "maxRetries")).or(self.otherwise.map(|_| "otherwise"))
    }

    /// The name of a field that it has, and that changes a replacement pod.
    pub fn field_for_next_pod(&self) -> Option<&'static str> {
        let of_node = self.avoid_node.map(|_| "avoidNode").or(self.keep_node.map(|_| "keepNode"));
        of_node.or(self.more_memory.as_ref().map(|_| "moreMemory"))
    }
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[x_kube(validation = Rule::new("has(self.classes) || has(self.causes) || has(self.podReasons) || has(self.podConditions) || has(self.containerReasons) || has(self.exitCodes) || has(self.containers) || has(self.roles) || has(self.messagePatterns) || has(self.outputPatterns)").message("match is empty: give it at least one field other than kinds"))]
pub struct Match {
    /// Kinds of workload, such as `PipelineRun`. It only narrows the other fields. A pipeline's step that had started is run again only by a rule that names its kind here.
    #[schemars(length(min = 1, max = 64))]
    pub kinds: Option<Vec<String>>,
    /// Classes of finding. Class `Waiting` matches only through `classes` or `causes`.
    #[schemars(length(min = 1, max = 5))]
    pub classes: Option<Vec<Class>>,
    /// Causes, such as `ImageUnavailable`.
    #[schemars(length(min = 1, max = 64))]
    pub causes: Option<Vec<String>>,
    /// Values of `pod.status.reason`. `*` stands for any text.
    #[schemars(length(min = 1, max = 64))]
    pub pod_reasons: Option<Vec<String>>,
    /// Conditions of the pod.
    #[schemars(length(min = 1, max = 64))]
    pub pod_conditions: Option<Vec<PodConditionMatch>>,
    /// A container's waiting or terminated reason. `*` stands for any text.
    #[schemars(length(min = 1, max = 64))]
    pub container_reasons: Option<Vec<String>>,
    /// A container's exit code. A container that exits 0 never matches.
    pub exit_codes: Option<ExitCodes>,
    /// Names of containers at fault. `containerReasons` and `exitCodes` must hold for the same container.
    #[schemars(length(min = 1, max = 64))]
    pub containers: Option<Vec<String>>,
    /// Replicated jobs, replica types or Ray groups. Case is ignored.
    #[schemars(length(min = 1, max = 64))]
    pub roles: Option<Vec<String>>,
    /// Regular expressions (no look-around), searched for in what the pod, its containers or the Event said.
    #[schemars(length(min = 1, max = MAX_PATTERNS), inner(length(min = 1, max = MAX_PATTERN_LENGTH)))]
    pub message_patterns: Option<Vec<String>>,
    /// Regular expressions, searched for in a failed container's termination message, and in the end of its log where that is read.
    #[schemars(length(min = 1, max = MAX_PATTERNS), inner(length(min = 1, max = MAX_PATTERN_LENGTH)))]
    pub output_patterns: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PodConditionMatch {
    /// The condition's type, such as `DisruptionTarget`.
    #[schemars(length(min = 1, max = 316))]
    pub r#type: String,
    /// Defaults to `True`.
    pub status: Option<Truth>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExitCodes {
    /// Whether the exit code must be among `values`, or must not.
    pub operator: SetOperator,
    /// Exit codes.
    #[schemars(length(min = 1, max = 255))]
    pub values: Vec<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum SetOperator {
    In,
    NotIn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RuleAction {
    Report,
    Retry,
    Fail,
    Park,
}

impl RuleAction {
    /// Whether it is done to the workload as a whole, and so stays due when the pod that called for it is gone.
    pub fn is_on_workload(self) -> bool {
        !matches!(self, Self::Report | Self::Retry)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Class {
    Waiting,
    Infrastructure,
    Spec,
    Application,
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    #[default]
    Audit,
    Enforce,
}
