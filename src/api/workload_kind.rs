//! `WorkloadKind`: how to read another project's kind of workload, and how to act on it.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Condition, DeploymentRef, Duration, LeaseRef};

/// Each expression is CEL, in which `object` is the workload. One that meets a missing field is false, or has no value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, CustomResource, JsonSchema)]
#[kube(group = "jobwarden.dev", version = "v1alpha1", kind = "WorkloadKind", category = "jobwarden")]
#[kube(status = "KindStatus", doc = "Declares a kind of workload. It has the name of that kind's CRD.")]
#[kube(printcolumn(name = "Kind", type_ = "string", json_path = ".spec.kind"))]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"))]
#[kube(printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WorkloadKindSpec {
    /// The kind's API group.
    pub group: String,
    /// The kind, which has to be namespaced.
    pub kind: String,
    /// The versions that the expressions can read, the preferred one first. Absent: the one that the cluster prefers.
    pub versions: Option<Vec<String>>,
    /// Other names for the kind on jobwarden's command line.
    pub short_names: Option<Vec<String>>,
    /// The kinds, as `Kind` or `Kind.group`, that its operator makes as parts of it. One that it controls loses its own guard.
    pub children: Option<Vec<String>>,
    /// A label of its pods that holds the workload's name. The pods that it controls belong to it in any case. One that has only the label is reported on, and causes no action.
    pub pod_label: Option<String>,
    /// A label of its pods that holds their role.
    pub role_label: Option<String>,
    /// Roles in which one pod's trouble holds nothing up while another works, and whose failures count toward no rule.
    pub expendable_roles: Option<Vec<String>>,
    /// Containers that go on with the work after a pod's default container has ended, and so are no sidecars. `*` stands for any text.
    pub work_containers: Option<Vec<String>>,
    /// Containers that log whether or not the work goes on. Their lines are no sign of progress while another container of their pod works. `*` stands for any text.
    pub helper_containers: Option<Vec<String>>,
    /// An expression: whether it has succeeded.
    pub succeeded: String,
    /// An expression: whether it has failed for good.
    pub failed: String,
    /// An expression: whether it has been told not to run. Absent: whether it holds all that `actions.suspend` writes.
    pub suspended: Option<String>,
    /// An expression: whether it waits for its turn.
    pub queued: Option<String>,
    /// An expression: whether it is sure to have begun none of its work. `actions.failUnstarted` needs it.
    pub unstarted: Option<String>,
    /// An expression: its state, if that is one that this declaration was not written for, or else an empty string. No rule fails or parks it meanwhile.
    pub unknown_state: Option<String>,
    /// An expression: its state, if its operator leaves that by itself within minutes, or else an empty string. After an hour in it, it is `Stalled`.
    pub passing_state: Option<String>,
    /// An expression: what its operator says of its end or its wait. Absent: the message of its final condition.
    pub message: Option<String>,
    /// An expression: why it ended, in one word. `DeadlineExceeded` and `ValidationFailed` are understood. Absent: the reason of its final condition.
    pub reason: Option<String>,
    /// An expression: the error with which the API server refuses its pods, for an operator that keeps that in the status.
    pub refusal: Option<String>,
    /// An expression: whether its operator has taken it up. Absent: whether it has a status.
    pub seen: Option<String>,
    /// An expression: when it started, in RFC 3339. Absent: `status.startTime`.
    pub started_at: Option<String>,
    /// An expression: when it ended. Absent: the time of its final condition, or else of the last write to its status.
    pub ended_at: Option<String>,
    /// An expression: the controller that runs it in place of its own operator, or an empty string.
    pub managed_by: Option<String>,
    /// An expression: a list of maps with a `name`, a `count`, a pod `template`, and optionally a `minCount` of pods in that role that it cannot do without. They give its resources, and an edit to a template releases it. Absent: any edit to its spec does.
    pub pod_sets: Option<String>,
    /// An expression: the fewest pods with which it can run. Absent: all those of `podSets`.
    pub min_pods: Option<String>,
    /// The setting with which its own operator retries it. `RetriesProtected` recommends that while jobwarden has no restart for it.
    pub own_retries: Option<String>,
    /// What may be done to it. An action that is not declared is `Skipped`.
    pub actions: Option<KindActions>,
    /// Whether a policy with no `kinds` may fail or park it. Absent: only one that has it or `*` among its `kinds` may.
    pub stopped_by_default: Option<bool>,
    /// Where to see that its operator is alive. jobwarden keeps an `OperatorProbe` for it.
    pub operator: Option<OperatorRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KindActions {
    /// The merge patch for `Fail`. Its strings may hold `$(message)`, `$(reason)` and `$(now)`, and `status.conditions` is merged by type. If it writes the status, jobwarden then deletes the pods. Otherwise stopping them is left to the operator.
    #[schemars(schema_with = "any_object", default)]
    pub fail: Option<Map<String, Value>>,
    /// The merge patch for `Fail` while `unstarted` holds. Neither it nor `fail` may then write the status. Whatever end follows it counts as a failure.
    #[schemars(schema_with = "any_object", default)]
    pub fail_unstarted: Option<Map<String, Value>>,
    /// The merge patch that stops it for `Park`.
    #[schemars(schema_with = "any_object", default)]
    pub suspend: Option<Map<String, Value>>,
    /// The merge patch that undoes `suspend`.
    #[schemars(schema_with = "any_object", default)]
    pub resume: Option<Map<String, Value>>,
    /// `DeletePod`: its operator remakes, at no cost, a pod that is deleted before it has started. `RestartPods`: it also writes its verdict to the status subresource before it acts on it, and remakes any pod that is missing.
    pub retry: Option<RetryMethod>,
}

fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum RetryMethod {
    DeletePod,
    RestartPods,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OperatorRef {
    /// The operator's leader-election Lease.
    pub lease: Option<LeaseRef>,
    /// The operator's Deployment, which decides when there is no Lease.
    pub deployment: Option<DeploymentRef>,
    /// How long the operator may be silent, or owe a workload a change. Defaults to `1m`.
    pub timeout: Option<Duration>,
}

/// Whether the declaration is in use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KindStatus {
    /// `Ready` is False, and says what to do, for the reasons `Invalid`, `NotInstalled`, `Forbidden` and `ExpressionFailed`.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}
