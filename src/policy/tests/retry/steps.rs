//! The steps of Tekton's and Argo's pipelines.

use super::{pod_restarts::rule_for, *};
use crate::{
    policy::admission::{self, Marks},
    records::{Pod, PodPhase},
};

fn protection(world: &mut World, workload: &Value) -> String {
    text(&condition(&json!(world.decide(workload).status), "RetriesProtected")["reason"]).into()
}

#[test]
fn a_tekton_step_that_had_started_runs_again_only_by_a_rule_that_names_its_kind() {
    let rows = [
        (Value::Null, running(), "", "StepsNotRepeated"),
        (json!([rule_for(&["*"])]), running(), "", "StepsNotRepeated"),
        (json!([rule_for(&["TaskRun"])]), running(), "", "NoRetryRule"),
        (json!([rule_for(&["PipelineRun"])]), running(), "RestartPods", "Protected"),
        (json!([rule_for(&["PipelineRun"])]), exited(0, &(START + 1).to_string()), "", "Protected"),
        (Value::Null, waiting("ContainerCreating", ""), "RestartPods", "StepsNotRepeated"),
    ];
    for (rules, status, expected, reason) in rows {
        let mut world = World::new([enforce(json!({"rules": rules, "kinds": ["*"]}))]);
        let run = world.add(object("tekton.dev/v1", "PipelineRun", "run", json!({})));
        let task = world.add(owned_by(&run, object("tekton.dev/v1", "TaskRun", "task", json!({}))));
        world.add(pod_of(&task, "task-pod", drained(status)));
        assert_eq!(
            (world.wait(1).gang_hold(&run, &task).as_str(), protection(&mut world, &run).as_str()),
            (expected, reason),
            "{rules}"
        );
    }
}

#[test]
fn a_kind_that_has_no_restart_is_told_its_own_setting_beforehand() {
    let rows = [
        ("kubeflow.org/v2beta1", "MPIJob", "runPolicy.backoffLimit"),
        ("ray.io/v1", "RayJob", "backoffLimit"),
        ("batch.volcano.sh/v1alpha1", "Job", "RestartJob"),
        ("sparkoperator.k8s.io/v1beta2", "SparkApplication", "onFailureRetries"),
    ];
    for (api_version, kind, setting) in rows {
        let mut world = World::new([enforce(json!({}))]);
        let workload = world.add(object(api_version, kind, "it", json!({"spec": {}})));
        world.add(owned_by(&workload, job("launcher", json!({}))));
        let status = json!(world.decide(&workload).status);
        let protected = condition(&status, "RetriesProtected");
        assert!(protected["status"] == "False" && text(&protected["message"]).contains(setting), "{protected}");
    }
}

#[test]
fn a_restart_keeps_the_pod_of_tektons_own_earlier_try_and_each_tasks_counts() {
    let mut world = World::new([]);
    world.wait(-50).add(enforce(json!({"rules": [rule_for(&["PipelineRun"])]})));
    let run = world.add(object("tekton.dev/v1", "PipelineRun", "run", json!({})));
    let tasks = ["a", "b"].map(|name| world.add(owned_by(&run, object("tekton.dev/v1", "TaskRun", name, json!({})))));
    let earlier = world.add(pod_of(&tasks[0], "a-first", json!({"status": exited(1, &world.stamp())})));
    world.wait(50);
    for (task, name) in tasks.iter().zip(["a-second", "b-first"]) {
        let pod = world.add(pod_of(task, name, drained(running())));
        let steps = world.gang_hold_steps(&run, task);
        world.take(&run, &steps[0]);
        world.objects.remove(&key_of(&pod));
    }
    world.settle(&run);
    assert!(world.objects.contains_key(&key_of(&earlier)));
    assert_eq!(world.decide(&run).status.free_retries, 2);
}

fn workflow_with_step(rules: Value, step: Value, spec: Value) -> (World, Value, Value) {
    let mut world = World::new([enforce(json!({"rules": rules}))]);
    world.set_node("True");
    let nodes = json!({"id": merged(json!({"type": "Pod", "phase": "Running"}), step), "inner": {"type": "Container"}});
    let rest = json!({"spec": spec, "status": {"phase": "Running", "nodes": nodes}});
    let workflow = world.add(object("argoproj.io/v1alpha1", "Workflow", "flow", rest));
    let rest =
        json!({"metadata": {"annotations": {"workflows.argoproj.io/node-id": "id"}}, "spec": {"nodeName": "node"}});
    let pod = world.add(pod_of(&workflow, "step", merged(rest, json!({"status": running()}))));
    (world, workflow, pod)
}

fn on_end(world: &World, workflow: &Value, before: &Value, after: &Value) -> Marks {
    let after = world.store().pod_facts(read::<Pod>(after));
    admission::on_pod_end(&read::<Pod>(before), &after, &world.facts(workflow), 0, world.now)
}

#[test]
fn an_argo_step_is_kept_pending_only_where_argo_can_run_it_again() {
    let (named, none) = (json!([rule_for(&["Workflow"])]), json!({}));
    let rows = [
        ("drained", &named, &none, &none, (143, 1), true),
        ("it finishes within its grace period", &named, &none, &none, (0, 1), false),
        ("it had finished", &named, &none, &none, (0, -1), false),
        ("the recommended rules", &Value::Null, &none, &none, (143, 1), false),
        ("a containerSet", &named, &json!({"children": ["inner"]}), &none, (143, 1), false),
        ("a daemon", &named, &json!({"daemoned": true}), &none, (143, 1), false),
        ("a step that Argo has given up", &named, &json!({"phase": "Failed"}), &none, (143, 1), false),
        ("a shutdown", &named, &none, &json!({"shutdown": "Stop"}), (143, 1), false),
    ];
    for (name, rules, step, spec, (code, at), is_kept) in rows {
        let (mut world, workflow, pod) = workflow_with_step(rules.clone(), step.clone(), spec.clone());
        let [before, after] =
            [running(), exited(code, &(START + at).to_string())].map(|it| merged(pod.clone(), drained(it)));
        let marks = on_end(world.wait(2), &workflow, &before, &after);
        assert_eq!((marks.phase, marks.retry.is_some()), (is_kept.then_some(PodPhase::Pending), is_kept), "{name}");
    }
}

#[test]
fn its_pod_is_deleted_once_argo_has_seen_it_pending_and_delays_a_drain_for_half_a_minute_at_most() {
    let (mut world, workflow, pod) = workflow_with_step(json!([rule_for(&["Workflow"])]), json!({}), json!({}));
    let failed = merged(pod.clone(), drained(exited(143, &START.to_string())));
    let kept = retried(json!({"phase": "Pending"}), "Disrupted", "named", START);
    let kept = world.add(merged(failed.clone(), json!({"status": kept})));
    for (step, expected) in
        [(json!({}), ""), (json!({"phase": "Pending"}), ""), (json!({"outputs": {"exitCode": "143"}}), "DeletePod")]
    {
        world.edit(&key_of(&workflow), json!({"status": {"nodes": {"id": step}}}));
        assert_eq!(outcome(&world.decide(&workflow)), expected, "{step}");
    }
    let failed = merged(kept.clone(), json!({"status": {"phase": "Failed"}}));
    assert_eq!(on_end(world.wait(29), &workflow, &kept, &failed).phase, Some(PodPhase::Pending));
    assert_eq!(on_end(world.wait(1), &workflow, &kept, &failed).phase, None);
}

#[test]
fn a_step_on_a_deleted_node_is_shown_as_pending_by_the_leader() {
    for (rules, expected) in
        [(json!([rule_for(&["Workflow"])]), ["Untrack", "ShowPending", ""]), (Value::Null, [""; 3])]
    {
        let (mut world, workflow, _) = workflow_with_step(rules, json!({}), json!({}));
        vanished_nodes::delete_node(&mut world);
        world.wait(30);
        let passes = expected.map(|_| {
            let actions = world.decide(&workflow).actions;
            actions.iter().for_each(|action| world.take(&workflow, action));
            actions.iter().map(name_of).collect::<String>()
        });
        assert_eq!(passes, expected);
    }
}

#[test]
fn a_step_that_was_marked_and_never_stopped_is_left_to_finish() {
    let (mut world, workflow, pod) = workflow_with_step(json!([rule_for(&["Workflow"])]), json!({}), json!({}));
    let marked = world.add(merged(pod, json!({"status": retried(running(), "NoProgress", "named", START)})));
    assert_eq!(outcome(&world.decide(&workflow)), "Expire");
    assert_eq!(outcome(&world.wait(600).decide(&workflow)), "");
    let succeeded = merged(marked.clone(), json!({"status": exited(0, &world.stamp())}));
    assert_eq!(on_end(&world, &workflow, &marked, &succeeded).phase, None);
}
