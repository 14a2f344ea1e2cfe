//! `JobPolicy` and `ClusterJobPolicy`.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, Duration, MAX_RULES, Mode, Phase, ProgressSpec, Rule, Truth};

/// Selects workloads in its namespace, and says what to do when they fail or get stuck.
#[derive(Clone, Debug, Default, Serialize, Deserialize, CustomResource, JsonSchema)]
#[kube(group = "jobwarden.dev", version = "v1alpha2", kind = "JobPolicy", namespaced, category = "jobwarden")]
#[kube(status = "PolicyStatus", doc = "Failure and liveness rules for the batch workloads of one namespace.")]
#[kube(printcolumn(name = "Mode", type_ = "string", json_path = ".spec.mode"))]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"))]
#[kube(printcolumn(name = "Selected", type_ = "integer", json_path = ".status.selected"))]
#[kube(printcolumn(name = "Stuck", type_ = "integer", json_path = ".status.phases.Stuck"))]
#[kube(printcolumn(name = "Outdated", type_ = "integer", json_path = ".status.phases.Outdated"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(
    name = "Webhooks",
    type_ = "string",
    json_path = ".status.conditions[?(@.type==\"WebhooksReachable\")].status"
))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct JobPolicySpec {
    /// Selects workloads by their labels. Absent: every workload.
    pub selector: Option<LabelSelector>,
    /// The kinds to select, as `Kind` or `Kind.group`, or `*` for all. Absent: all but `Pod`, and `Fail` and `Park` then apply only to Job, CronJob, JobSet, PyTorchJob, TFJob, XGBoostJob, MPIJob, TrainJob, RayJob and declared kinds with `stoppedByDefault`.
    #[schemars(length(min = 1, max = 256))]
    pub kinds: Option<Vec<String>>,
    /// `Audit` records what would be done and does nothing. `Enforce` does it.
    #[serde(default)]
    pub mode: Mode,
    /// Of several policies of one rank, the higher priority applies, and then the first name.
    #[serde(default)]
    pub priority: i32,
    /// How long a finding must block before the workload is `Stuck`. Defaults to `1m`.
    pub stuck_after: Option<Duration>,
    /// Free retries for each workload. Absent: 5 for each pod that the workload runs at once, at its widest.
    #[schemars(range(min = 0))]
    pub max_free_retries: Option<i32>,
    /// Names of the containers that only serve the work. `*` stands for any text. Absent: well-known mesh and proxy containers.
    #[schemars(length(max = 64))]
    pub sidecars: Option<Vec<String>>,
    /// When a workload that runs has hung. Absent: it is never `NoProgress`.
    pub progress: Option<ProgressSpec>,
    /// For a CronJob or a CronWorkflow: how long it may go without a successful run before it is `Overdue`, such as `26h`. Absent: for ever.
    pub success_within: Option<Duration>,
    /// How long a guard outlives its workload, such as `7d`, for `jobwarden why` and `jobwarden report`. Absent: it goes with its workload.
    pub keep_for: Option<Duration>,
    /// For each finding, the first rule that matches, with its `for` and `count` met, decides. Absent: retry infrastructure failures and lost nodes. Empty: none.
    #[schemars(length(max = MAX_RULES))]
    pub rules: Option<Vec<Rule>>,
    /// Whether the recommended rules follow `rules`. Defaults to true only if there is no `rules`.
    pub include_recommended: Option<bool>,
    /// The receivers, by the names that the cluster's administrator gave them, that are told when a workload fails, becomes `Stuck`, recovers or is parked.
    #[schemars(length(max = 8), inner(length(min = 1, max = 63)))]
    pub notify: Option<Vec<String>>,
}

/// Selects workloads in any namespace, and says what to do when they fail or get stuck.
#[derive(Clone, Debug, Serialize, Deserialize, CustomResource, JsonSchema)]
#[kube(group = "jobwarden.dev", version = "v1alpha2", kind = "ClusterJobPolicy", category = "jobwarden")]
#[kube(status = "PolicyStatus", doc = "Failure and liveness rules for batch workloads across namespaces.")]
#[kube(printcolumn(name = "Mode", type_ = "string", json_path = ".spec.mode"))]
#[kube(printcolumn(name = "Overridable", type_ = "boolean", json_path = ".spec.overridable"))]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"))]
#[kube(printcolumn(name = "Selected", type_ = "integer", json_path = ".status.selected"))]
#[kube(printcolumn(name = "Stuck", type_ = "integer", json_path = ".status.phases.Stuck"))]
#[kube(printcolumn(name = "Outdated", type_ = "integer", json_path = ".status.phases.Outdated"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(
    name = "Webhooks",
    type_ = "string",
    json_path = ".status.conditions[?(@.type==\"WebhooksReachable\")].status"
))]
#[serde(rename_all = "camelCase")]
pub struct ClusterJobPolicySpec {
    #[serde(flatten)]
    pub policy: JobPolicySpec,
    #[serde(flatten)]
    pub reach: Reach,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reach {
    /// Selects namespaces by their labels. Absent: every namespace.
    pub namespace_selector: Option<LabelSelector>,
    /// Whether a `JobPolicy` or the `jobwarden.dev/ignore` annotation may override this policy.
    #[serde(default = "yes")]
    pub overridable: bool,
}

fn yes() -> bool {
    true
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LabelSelector {
    /// Labels that must all be present with these values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// Requirements that must all hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    /// The label's name.
    pub key: String,
    /// How the label relates to `values`.
    pub operator: LabelOperator,
    /// Required for `In` and `NotIn`, and empty otherwise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum LabelOperator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

/// What the policy applies to, and whether it is valid.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyStatus {
    /// How many workloads this policy applies to.
    #[serde(default)]
    pub selected: i32,
    /// Those workloads by phase.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, i32>")]
    pub phases: BTreeMap<Phase, i32>,
    /// `Ready` is False, and names the field, when the policy is invalid, has a rule that can never match, or names an unknown kind or a receiver that it may not use. `WebhooksReachable` is False when the API server cannot reach jobwarden's webhooks, and `ReceiversReachable` when a message cannot be delivered.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

impl PolicyStatus {
    pub const WEBHOOKS_REACHABLE: &str = "WebhooksReachable";
    pub const RECEIVERS_REACHABLE: &str = "ReceiversReachable";

    pub fn are_webhooks_unreachable(&self) -> bool {
        Condition::find(&self.conditions, Self::WEBHOOKS_REACHABLE).is_some_and(|it| it.status == Truth::False)
    }
}
