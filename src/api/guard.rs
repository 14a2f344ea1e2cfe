//! `JobGuard`: the verdict on one workload, and its evidence.

use internment::ArcIntern;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Autoscaler, AvoidedNode, Class, Condition, Culprit, LostTime, Memory, MemorySteps, Mode, Notice, OutputSource,
    ResourceList, RuleAction, Text, Time, digest,
};

/// Names the workload. A guard grants nothing: authority comes from policies.
#[derive(Clone, Debug, Serialize, Deserialize, CustomResource, JsonSchema)]
#[kube(group = "jobwarden.dev", version = "v1alpha1", kind = "JobGuard", namespaced, category = "jobwarden")]
#[kube(shortname = "jg", selectable = ".status.workloadDeleted")]
#[kube(status = "GuardStatus", doc = "jobwarden's verdict on one workload. Only jobwarden writes it.")]
#[kube(selectable = ".status.phase", selectable = ".status.cause", selectable = ".spec.workload.kind")]
#[kube(printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"))]
#[kube(printcolumn(name = "Cause", type_ = "string", json_path = ".status.cause"))]
#[kube(printcolumn(name = "Free-Retries", type_ = "integer", json_path = ".status.freeRetries"))]
#[kube(printcolumn(name = "Since", type_ = "date", json_path = ".status.since"))]
#[kube(printcolumn(name = "Policy", type_ = "string", json_path = ".status.policy", priority = "1"))]
#[kube(printcolumn(name = "Message", type_ = "string", json_path = ".status.message", priority = "1"))]
#[kube(printcolumn(name = "Deleted", type_ = "date", json_path = ".status.workloadDeleted"))]
pub struct JobGuardSpec {
    /// The workload, in the guard's namespace.
    pub workload: WorkloadRef,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadRef {
    /// The workload's group and version.
    pub api_version: Text,
    /// The workload's kind.
    pub kind: Text,
    /// The workload's name.
    pub name: Text,
    /// Tells the workload from an earlier one of the same name.
    pub uid: Text,
}

/// `<kind>-<name>` in lower case. `kind` has its group if it shares its name.
pub fn guard_name(kind: &str, name: &str) -> String {
    shorten(format!("{kind}-{name}").to_lowercase(), 253)
}

/// A name of at most `limit` bytes, which ends in a hash of the whole if it had to be cut.
pub fn shorten(name: String, limit: usize) -> String {
    if name.len() <= limit {
        return name;
    }
    let head = name[..name.floor_char_boundary(limit - 17)].trim_end_matches(['-', '.']);
    format!("{head}-{:016x}", digest(&name))
}

// Declared worst first, which is the order of listings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    Stuck,
    Outdated,
    Failed,
    #[default]
    Waiting,
    Running,
    Succeeded,
    Deleted,
}

impl Phase {
    /// Those of a workload that exists.
    pub const ALL: [Self; 6] =
        [Self::Stuck, Self::Outdated, Self::Failed, Self::Waiting, Self::Running, Self::Succeeded];

    pub fn needs_attention(self) -> bool {
        matches!(self, Self::Stuck | Self::Outdated)
    }

    pub fn is_final(self) -> bool {
        matches!(self, Self::Failed | Self::Succeeded)
    }
}

/// The verdict and its evidence.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
// It has one writer. Tracking each field's owner would double its size, and the API server's work on each write.
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct GuardStatus {
    /// `Stuck`: a finding outside class `Waiting` has blocked the workload for over `stuckAfter`. `Outdated`: it is parked. `Deleted`: it was deleted before it ended, and `keepFor` keeps its guard.
    pub phase: Phase,
    /// The finding that best explains the phase. An open set of strings.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub cause: Text,
    /// Whose fault the cause is.
    pub class: Option<Class>,
    /// When the cause, or without one the phase, began.
    pub since: Option<Time>,
    /// Names the pod, container, node or object at fault, and the fix.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub message: Text,
    /// The lines that tell why a container failed, with line breaks: of the first pod to fail, the last time that any did.
    pub output: Option<Box<str>>,
    /// Whose output that is.
    pub output_source: Option<Box<OutputSource>>,
    /// The pod that the others were waiting for, in the latest hang or collective timeout. Absent where none stood out.
    pub culprit: Option<Box<Culprit>>,
    /// The policy that applies, as `Kind/name`.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub policy: Text,
    /// The mode that the policy is in.
    pub mode: Option<Mode>,
    /// What a rule asks for now, and what came of it.
    pub decision: Option<ActionStatus>,
    /// How many pods were replaced, or whole restarts made, at no cost to the workload's own budget.
    #[serde(default)]
    pub free_retries: u32,
    /// The latest 10 nodes that its new pods keep off, since a pod failed there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub avoided_nodes: Vec<AvoidedNode>,
    /// The autoscalers that `keepNode` asks to leave its new pods alone: `ClusterAutoscaler` or `Karpenter`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keep_node: Vec<Autoscaler>,
    /// The memory limits that `moreMemory` has tried, and the one that worked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub more_memory: Vec<MemorySteps>,
    /// Starts at 1, and advances each time that the workload is released from `Outdated`.
    #[serde(default)]
    pub revision: u32,
    /// What the API server would give the workload's pods.
    #[schemars(with = "Option<Resources>")]
    pub resources: Option<ArcIntern<Resources>>,
    /// The resources that its failed attempts used, and that it held while it was `Stuck`.
    pub lost: Option<Box<LostTime>>,
    /// Of one that has ended. `Saved`: it succeeded only thanks to a free retry. `Missed`: it died of a fault that the recommended rules would have retried for free. `NeedsRule`: the same, but it would take another rule.
    pub rescue: Option<Rescue>,
    /// What its policy's receivers have yet to be told, and the last that they were.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<Notice>,
    /// When the workload was seen to be gone, on a guard that `keepFor` keeps.
    pub workload_deleted: Option<Time>,
    /// Of a CronJob: how its latest runs went.
    pub runs: Option<Box<RunRecord>>,
    /// The latest 20 findings and actions, oldest first. They outlive pods and Events.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<HistoryEntry>,
    /// `Progressing`, `OperatorAlive`, `ResourcesValid`, `RetriesProtected`, `Outdated`, and under a policy with `progress`, `ProgressWatched`.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// jobwarden's own bookkeeping, which lets it restart without losing a count. Do not depend on it.
    #[serde(default, skip_serializing_if = "Memory::is_empty")]
    pub memory: Memory,
}

impl GuardStatus {
    /// For a status that is kept: a parsed list has room for at least four entries.
    pub fn compact(mut self) -> Self {
        self.history.shrink_to_fit();
        self.conditions.shrink_to_fit();
        self.notices.shrink_to_fit();
        self.memory.clocks.shrink_to_fit();
        self
    }

    /// Leaves the findings and their clocks, so that other rules can be tried on them.
    pub fn forget_actions(&mut self) {
        (self.decision, self.mode, self.free_retries) = (None, None, 0);
        self.memory.counted.clear();
        self.memory.streaks.clear();
        self.memory.audited_retries = None;
        self.memory.retries_by_rule.clear();
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Rescue {
    Saved,
    Missed,
    NeedsRule,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ActionStatus {
    /// The rule's action.
    pub action: RuleAction,
    /// The rule's name.
    pub rule: Text,
    /// `Taken`, `Audited` (the policy is in `Audit`), `Delayed` (it will be taken), `Skipped` (it is not safe), `Refused` (by the API server or its admission) or `Undone` (by another controller). The last two are tried again, with backoff.
    pub outcome: ActionState,
    /// What was done, or why not.
    pub message: Text,
}

impl ActionStatus {
    pub fn taken(action: RuleAction, rule: &str, message: &str) -> Self {
        Self { action, rule: rule.into(), outcome: ActionState::Taken, message: message.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ActionState {
    Taken,
    Audited,
    Delayed,
    Skipped,
    Refused,
    Undone,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunRecord {
    /// When a run last succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_success: Option<Time>,
    /// How many seconds the longest successful run that was seen took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub longest_success: Option<u32>,
    /// How many runs are known to have failed since then, up to 64.
    #[serde(default)]
    pub failed: u32,
    /// The cause of the last of those.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub failure_cause: Text,
    /// How many runs were due and not started since the last that was, up to 100. Those of a suspension do not count.
    #[serde(default)]
    pub skipped: u32,
    /// Why: `ConcurrencyForbidden` while an earlier run is active, and otherwise the guard's cause.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub skip_reason: Text,
    /// The memory limits with which a run has succeeded under `moreMemory`. Later runs start with them, until the template changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub more_memory: Vec<MemorySteps>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HistoryEntry {
    /// When it happened.
    pub time: Time,
    /// The finding's cause, or one of `Recovered`, `Released`, `ResourcesChanged` and `Succeeded`.
    pub cause: Text,
    /// What happened.
    pub message: Text,
    /// The pod at fault.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub pod: Text,
    /// That pod's node.
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub node: Text,
    /// What a rule asked for, and what came of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<ActionStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Resources {
    /// One entry for each pod template.
    pub pod_sets: Vec<PodSetResources>,
    /// The sum of `count` times `requests`.
    pub total: ResourceList,
    /// True from admission until the next suspension: LimitRange changes no longer alter these figures.
    #[serde(default)]
    pub frozen: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct PodSetResources {
    /// The replicated job, replica type or Ray group, or `main`.
    pub name: Text,
    /// How many of these pods run at once.
    #[schemars(with = "i64")]
    pub count: u32,
    /// One pod's requests, with its overhead.
    pub requests: ResourceList,
    /// One pod's limits, with its overhead.
    pub limits: ResourceList,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_are_hashed_apart() {
        assert_eq!(guard_name("PyTorchJob", "train"), "pytorchjob-train");
        let [a, b] = ["a", "b"].map(|end| guard_name("JobSet", &format!("{}{end}", "x.".repeat(126))));
        assert!(a != b && a.len() <= 253 && !a.contains(".-"), "{a} {b}");
    }
}
