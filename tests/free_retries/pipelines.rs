//! Tekton's and Argo's steps. The tests play their controllers.

use super::{restarts::give_verdict, *};

fn naming(kind: &str) -> Value {
    json!({"rules": [{"match": {"kinds": [kind], "classes": ["Infrastructure"]}, "action": "Retry"}]})
}

fn step_of(space: &Space, owner: &Value, rest: Value) -> Value {
    pod_of(owner, "step", merged(json!({"spec": {"nodeName": space.name, "terminationGracePeriodSeconds": 300}}), rest))
}

pub fn task_run() -> Value {
    object("tekton.dev/v1", "TaskRun", "build", json!({"spec": {}}))
}

pub fn workflow() -> Value {
    object("argoproj.io/v1alpha1", "Workflow", "build", json!({"spec": {}}))
}

#[test]
fn a_drained_task_is_held_only_by_a_rule_that_names_it_and_its_next_pod_is_never_refused() {
    let _turn = shared_turn();
    for (namespace, policy, is_held) in
        [("tekton-named", naming("TaskRun"), true), ("tekton-unnamed", json!({}), false)]
    {
        let space = enforced(namespace, policy);
        let task = space.create(task_run());
        let pod = space.set_status(&space.create(step_of(&space, &task, json!({}))), running());
        until_eq(|| space.guard(&task)["phase"].take(), "Running");
        space.evict(&pod);
        space.set_status(&pod, exited(143, &now()));
        assert_eq!(give_verdict(&space, &task, "Succeeded", "False").is_err(), is_held, "{namespace}");
        space.create(merged(step_of(&space, &task, json!({})), json!({"metadata": {"name": "next"}})));
        until_eq(|| space.guard(&task)["freeRetries"].take(), u32::from(is_held));
    }
}

#[test]
fn a_steps_log_is_read_for_a_verdict_that_comes_before_its_pod_has_failed() {
    let _turn = shared_turn();
    let cluster = Cluster::boot();
    cluster.define(&task_run());
    let _operator = cluster.install("--set logs.enabled=true").start("");
    let space = cluster.space("logs");
    space.serve_logs(|_| log_line(0, ECC_ERROR));
    space.policy(enforce(naming("TaskRun")));
    let task = space.create(task_run());
    let pod = space.set_status(&space.create(step_of(&space, &task, json!({}))), running());
    until_eq(|| space.guard(&task)["phase"].take(), "Running");
    let exit = json!({"exitCode": 1, "reason": "Error", "startedAt": "2020-01-01T00:00:00Z", "finishedAt": now()});
    space.set_status(&pod, in_state("Running", json!({"terminated": exit})));
    assert!(give_verdict(&space, &task, "Succeeded", "False").is_err());
    until_eq(|| space.get(&pod)["metadata"]["deletionTimestamp"].is_string(), true);
    assert_eq!(space.guard(&task)["avoidedNodes"][0]["cause"], "HardwareFault");
}

#[test]
fn a_drained_argo_step_stays_pending_until_argo_has_seen_that_and_is_then_deleted() {
    let _turn = shared_turn();
    let space = enforced("argo", naming("Workflow"));
    let workflow = space.create(workflow());
    let set_step = |step: Value| space.set_status(&workflow, json!({"phase": "Running", "nodes": {"id": step}}));
    set_step(json!({"type": "Pod", "phase": "Running"}));
    let id = json!({"metadata": {"annotations": {"workflows.argoproj.io/node-id": "id"}}});
    let pod = space.set_status(&space.create(step_of(&space, &workflow, id)), running());
    until_eq(|| space.guard(&workflow)["phase"].take(), "Running");
    space.evict(&pod);
    for _ in 0..2 {
        assert_eq!(space.set_status(&pod, exited(143, &now()))["status"]["phase"], "Pending");
    }
    space.catch_up();
    assert!(space.get(&pod).is_object());
    set_step(json!({"phase": "Pending", "outputs": {"exitCode": "143"}}));
    until_eq(|| space.get(&pod), Value::Null);
    until_eq(|| space.guard(&workflow)["freeRetries"].take(), 1);
}
