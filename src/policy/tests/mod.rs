//! Tables and seeded properties for the decisions. Each pass also checks that repeating it changes nothing.

mod act;
mod bad_nodes;
mod carry_over;
mod composing;
mod count;
mod culprits;
mod detect;
mod fleet;
mod harm;
mod mistakes;
mod model;
mod node_records;
mod nodes;
mod notices;
mod pools;
mod progress;
mod recorded;
mod rescue;
mod retry;
mod rules;
mod uneventful;

use serde_json::{Value, json};

use crate::{api::Time, testing::*};

/// A Job that its controller has taken up, under a policy.
fn started_job(policy: Value, spec: Value) -> (World, Value) {
    let mut world = World::new([policy]);
    let job = world.add(merged(job("train", spec), json!({"status": {"startTime": START}})));
    (world, job)
}

/// A failed pod's status with the mark of a free retry.
fn retried(status: Value, cause: &str, rule: &str, time: Time) -> Value {
    let mark = merged(holds("jobwarden.dev/Retry", "True", time), json!({"reason": cause, "message": rule}));
    merged(status, json!({"conditions": [mark]}))
}

/// The status of a pod for which the scheduler has found no node.
fn unscheduled(since: Time) -> Value {
    let condition = merged(holds("PodScheduled", "False", since), json!({"reason": "Unschedulable"}));
    json!({"phase": "Pending", "conditions": [condition]})
}

/// A patch for a pod that was evicted at the start, and has this status.
fn drained(status: Value) -> Value {
    let told = json!({"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI", "lastTransitionTime": START});
    let metadata = json!({"deletionTimestamp": START + 30, "deletionGracePeriodSeconds": 30});
    json!({"metadata": metadata, "status": merged(status, json!({"conditions": [told]}))})
}

/// A policy with one rule, which acts on a cause that has held for two minutes.
fn after_two_minutes(cause: &str, action: &str) -> Value {
    enforce(json!({"rules": [merged(on_cause(cause, action), json!({"for": "2m"}))]}))
}

fn holds(r#type: &str, status: &str, since: Time) -> Value {
    json!({"type": r#type, "status": status, "lastTransitionTime": since})
}

/// A `managedFields` entry, as a patch for an object that was just written.
fn written_at(time: Time) -> Value {
    json!({"metadata": {"managedFields": [{"manager": "kubectl", "operation": "Update", "time": time}]}})
}

/// A pod that names the workload as its owner, but not as its controller.
fn helper_of(owner: &Value, name: &str, status: Value) -> Value {
    let mut pod = pod_of(owner, name, json!({"status": status}));
    pod["metadata"]["ownerReferences"][0]["controller"] = Value::Null;
    pod
}

fn end(world: &mut World, workload: &Value, r#type: &str, reason: &str) {
    let conditions = json!([{"type": r#type, "status": "True", "reason": reason, "lastTransitionTime": world.now}]);
    world.edit(&key_of(workload), json!({"status": {"conditions": conditions}}));
}
