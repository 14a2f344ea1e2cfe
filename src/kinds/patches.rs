//! The patches that our actions send to other people's objects.

use serde_json::{Value, json};

use super::{Adapter, Failure, declared_patch::DeclaredPatch};
use crate::{
    api::{Parked, PodFailure, RestartMark, Revision, StoppedBy, Text, Time, names},
    json::Json,
    records::Workload,
};

impl Adapter {
    /// A merge patch for the status subresource.
    pub fn restart_patch(&self, object: &Value, failure: &Failure) -> Option<Value> {
        Some(json!({"status": self.supplement?.restart?(object, failure)}))
    }

    /// The mark and the suspension go in one merge patch, so that neither exists without the other.
    pub fn park_patch(&self, mark: &Parked) -> Value {
        let suspend = self.actions.suspend.as_ref().filter(|_| mark.stopped_by == StoppedBy::Jobwarden);
        with_annotations(suspend, json!({names::PARKED: json!(mark).to_string(), names::RELEASE: null}))
    }

    /// One half of a restart: the suspension, or what undoes it. As for parking, the mark goes in the same write.
    pub fn restart_by_suspension_patch(&self, mark: &RestartMark, workload: &Workload) -> Value {
        let declared = if mark.resumed { &self.actions.resume } else { &self.actions.suspend };
        let declared = declared.as_ref().filter(|_| !workload.suspended_by_owner);
        with_annotations(declared, json!({names::RESTART: json!(mark).to_string()}))
    }

    /// `suspended_by` is who suspended the workload, if it is suspended. Only our own suspension is undone.
    pub fn release_patch(&self, revision: &Revision, suspended_by: Option<StoppedBy>) -> Value {
        let resume = self.actions.resume.as_ref().filter(|_| suspended_by == Some(StoppedBy::Jobwarden));
        let revision = json!(revision).to_string();
        with_annotations(resume, json!({names::PARKED: null, names::RELEASE: null, names::REVISION: revision}))
    }
}

fn with_annotations(declared: Option<&DeclaredPatch>, annotations: Value) -> Value {
    let mut patch = declared.map_or(json!({}), DeclaredPatch::as_is);
    for (name, value) in annotations.entries() {
        patch["metadata"]["annotations"][name] = value.clone();
    }
    patch
}

pub fn annotation(name: &str, value: impl ToString) -> Value {
    json!({"metadata": {"annotations": {name: value.to_string()}}})
}

/// A kubelet stops a pod that is past its deadline with its usual grace, and fails it however its containers exit.
pub fn expiry() -> Value {
    json!({"metadata": {"annotations": {names::EXPIRED: "true"}}, "spec": {"activeDeadlineSeconds": 1}})
}

/// For the status of a suspended Job.
pub fn no_start_time() -> Value {
    json!({"status": {"startTime": null}})
}

/// For a Kueue Workload. The mark tells our deactivation from Kueue's own, or from a person's.
pub fn activation(active: bool, revision: u32) -> Value {
    json!({"metadata": {"annotations": {names::PARKED: revision.to_string()}}, "spec": {"active": active}})
}

/// The conditions that we add to a pod: its cause, and the grant of a free retry by a rule.
pub fn pod_conditions(cause: &str, message: &str, rule: Option<&Text>, now: Time) -> Vec<Value> {
    let condition = |r#type: &str, message: &str| json!({"type": r#type, "status": "True", "reason": cause, "message": message, "lastTransitionTime": now});
    let retry = rule.map(|rule| condition(names::RETRY_CONDITION, rule));
    [condition(&format!("{}{cause}", names::PREFIX), message)].into_iter().chain(retry).collect()
}

/// A strategic merge patch that sets a pod to `Failed`. With a `rule`, it also grants the free retry.
pub fn end_pod(cause: &str, message: &str, rule: Option<&Text>, now: Time) -> Value {
    let (conditions, signed) = (pod_conditions(cause, message, rule, now), PodFailure { message }.to_string());
    json!({"status": {"phase": "Failed", "reason": cause, "message": signed, "conditions": conditions}})
}

/// Adds to a strategic merge patch of a pod the removal of the finalizer by which its Job would count it.
pub fn untracked(mut patch: Value) -> Value {
    patch["metadata"]["$deleteFromPrimitiveList/finalizers"] = json!([names::JOB_TRACKING]);
    patch
}

/// A strategic merge patch that ends a Job's unscheduled pod, and keeps it from being counted.
pub fn withdrawal() -> Value {
    let message = PodFailure { message: "It found no node as jobwarden had changed it, and is made again" };
    untracked(json!({"status": {"phase": "Failed", "reason": names::WITHDRAWN, "message": message.to_string()}}))
}

/// A strategic merge patch that keeps a Job's running pod from being counted, since it goes with a peer.
pub fn restarted_as_peer(now: Time) -> Value {
    let condition = json!({"type": names::PEER_CONDITION, "status": "True", "lastTransitionTime": now});
    untracked(json!({"status": {"conditions": [condition]}}))
}

/// A strategic merge patch that changes a pod only so that its controller looks again.
pub fn backoff_over(now: Time) -> Value {
    json!({"status": {"conditions": [{"type": names::BACKOFF_OVER_CONDITION, "status": "True", "lastTransitionTime": now}]}})
}

/// Sets our taint on a Node, or removes it. A merge patch replaces a whole list, so the others are repeated.
pub fn quarantine(node: &Value, until: Option<Time>) -> Value {
    let others = node["spec"]["taints"].items().iter().filter(|taint| taint["key"] != names::QUARANTINE_TAINT);
    let ours =
        until.map(|end| json!({"key": names::QUARANTINE_TAINT, "value": end.0.to_string(), "effect": "NoSchedule"}));
    json!({"spec": {"taints": others.cloned().chain(ours).collect::<Value>()}})
}
