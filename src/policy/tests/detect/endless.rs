//! Waits and runs that will never end, each beside the nearest that will.

use super::*;

const HOUR: i64 = 3600;

/// A pod of one CPU that the scheduler has turned down in these words, or that runs on this node.
fn pod(owner: &Value, name: &str, place: Result<&str, &str>) -> Value {
    let spec = on_one_cpu(json!({"nodeName": place.ok()}))["template"]["spec"].take();
    let mut status = if place.is_ok() { running() } else { unscheduled(START) };
    if let Err(said) = place {
        status["conditions"][0]["message"] = format!("0/2 nodes are available: {said}.").into();
    }
    pod_of(owner, name, json!({"spec": spec, "status": status}))
}

fn two_nodes(cpus: u32) -> World {
    let mut world = World::new([]);
    world.wait(-HOUR);
    for name in ["a", "b"] {
        world.add(machine(name, cpus, json!({})));
    }
    world.wait(HOUR);
    world
}

/// As an operator sees it that has looked at the start too.
fn verdict_after(seconds: i64, world: &mut World, workload: &Value) -> String {
    world.decide(workload);
    world.wait(seconds).verdict(workload)
}

#[test]
fn a_rule_between_pods_rules_a_pod_out_only_if_no_node_is_merely_full_and_no_batch_pod_may_be_in_the_way() {
    let rows = [
        ("2 node(s) didn't match pod anti-affinity rules", false, true),
        ("2 node(s) didn't match pod anti-affinity rules", true, false),
        ("1 Insufficient cpu, 1 node(s) didn't match pod anti-affinity rules", false, false),
        ("1 node(s) were unschedulable, 1 node(s) didn't match pod anti-affinity rules", false, false),
        ("2 node(s) didn't match pod affinity rules", true, true),
        ("2 node(s) didn't satisfy existing pods anti-affinity rules", true, true),
        ("2 node(s) didn't match pod topology spread constraints (missing required label)", true, true),
        ("2 node(s) didn't have free ports for the requested pod ports", false, true),
        ("2 node(s) didn't like it", false, false),
    ];
    for (said, has_neighbour, is_ruled_out) in rows {
        let mut world = two_nodes(4);
        world.add(enforce(json!({"rules": [on_cause("Unschedulable", "Fail")]})));
        let [job, other] = ["train", "other"].map(|name| world.add(job(name, json!({}))));
        world.add(pod(&job, "waiting", Err(said)));
        has_neighbour.then(|| world.add(pod(&other, "neighbour", Ok("a"))));
        let expected = if is_ruled_out { "Stuck/Unschedulable" } else { "Waiting/WaitingForCapacity" };
        assert_eq!(verdict_after(HOUR, &mut world, &job), expected, "{said}, {has_neighbour}");
        assert!(world.decide(&job).actions.is_empty(), "{said}");
    }
}

#[test]
fn half_placed_gangs_are_deadlocked_only_if_no_other_pods_end_would_let_one_go_on() {
    let elastic = json!({"spec": {"elasticPolicy": {"minReplicas": 1}}});
    let rows = [
        ("each holds the node that the other needs", 1, pytorch_job("other", json!({})), true),
        ("the other is a plain Job, whose pod will end", 1, job("other", json!({"parallelism": 2})), false),
        ("the other is elastic", 1, pytorch_job("other", elastic), false),
        ("pods that we do not keep have the room", 2, pytorch_job("other", json!({})), false),
    ];
    for (name, cpus, other, is_deadlocked) in rows {
        let mut world = two_nodes(cpus);
        world.add(enforce(json!({"rules": [{"match": {"classes": ["Spec"]}, "action": "Fail"}]})));
        let [gang, other] = [pytorch_job("train", json!({})), other].map(|it| world.add(it));
        for (owner, node) in [(&gang, "a"), (&other, "b")] {
            world.add(pod(owner, &format!("on-{node}"), Ok(node)));
            world.add(pod(owner, &format!("beside-{node}"), Err("2 Insufficient cpu")));
        }
        let expected = if is_deadlocked { "Stuck/Deadlocked" } else { "Running/WaitingForCapacity" };
        assert_eq!(verdict_after(HOUR, &mut world, &gang), expected, "{name}");
        assert!(world.decide(&gang).actions.is_empty(), "{name}: no rule names the cause");
    }
}

#[test]
fn a_gate_stalls_a_pod_after_an_hour_unless_it_is_a_queues() {
    let rows = [
        ("example.com/license", HOUR + 1, "Stuck/Stalled"),
        ("example.com/license", HOUR - 1, "Waiting/Queued"),
        ("kueue.x-k8s.io/admission", 99 * HOUR, "Waiting/Queued"),
    ];
    for (gate, seconds, expected) in rows {
        let (mut world, job) = started_job(enforce(json!({})), json!({}));
        let mut status = unscheduled(START);
        status["conditions"][0]["reason"] = "SchedulingGated".into();
        world.add(pod_of(&job, "gated", json!({"spec": {"schedulingGates": [{"name": gate}]}, "status": status})));
        assert_eq!(verdict_after(seconds, &mut world, &job), expected, "{gate}");
        assert!(world.decide(&job).status.message.contains(gate));
    }
}

#[test]
fn a_workflow_with_no_pod_is_stalled_unless_something_can_end_its_wait() {
    let workflow = |name: &str, status: Value| {
        let status = merged(json!({"phase": "Running", "startedAt": START}), status);
        object("argoproj.io/v1alpha1", "Workflow", name, json!({"spec": {}, "status": status}))
    };
    let lock = json!([{"mutex": "ns/Mutex/db", "holder": "ns/other"}]);
    let step = json!({"type": "Pod", "phase": "Pending", "synchronizationStatus": {"waiting": "ns/Mutex/db"}});
    let queued = json!({"nodes": {"a": step}, "synchronization": {"mutex": {"waiting": lock}}});
    let retry = |message: &str| json!({"nodes": {"a": {"type": "Pod", "phase": "Error"}, "b": {"type": "Retry", "phase": "Running", "message": message}}});
    let rows = [
        ("the lock's holder is gone", queued.clone(), false, "Stuck/Stalled"),
        ("another holds the lock", queued, true, "Waiting/Queued"),
        ("no step is under way", retry(""), false, "Stuck/Stalled"),
        ("it backs off", retry("Backoff for 9 hours"), false, "Waiting/Starting"),
        ("a plugin works", json!({"nodes": {"a": {"type": "Plugin", "phase": "Running"}}}), false, "Waiting/Starting"),
    ];
    for (name, status, is_held, expected) in rows {
        let mut world = World::new([]);
        is_held.then(|| world.add(workflow("other", json!({"synchronization": {"mutex": {"holding": lock}}}))));
        let flow = world.add(workflow("flow", status));
        assert_eq!(verdict_after(2 * HOUR, &mut world, &flow), expected, "{name}");
    }
}

#[test]
fn kills_for_memory_that_come_hours_apart_are_stuck_until_a_run_gets_much_further() {
    for (restarts, hours, expected) in [(3, 1, "Stuck/OutOfMemory"), (2, 1, "Running"), (3, 7, "Running")] {
        let (mut world, job) = started_job(enforce(json!({"rules": [on_cause("OutOfMemory", "Fail")]})), json!({}));
        let mut status = in_state("Running", json!({"running": {"startedAt": START}}));
        let exit = json!({"exitCode": 137, "reason": "OOMKilled", "startedAt": START - 3 * HOUR, "finishedAt": START});
        json_patch::merge(
            &mut status["containerStatuses"][0],
            &json!({"restartCount": restarts, "lastState": {"terminated": exit}}),
        );
        world.add_pod(&job, "p", status);
        assert_eq!(world.wait(hours * HOUR).settle(&job), expected, "{restarts}, {hours}");
    }
}

#[test]
fn executors_that_keep_failing_are_stuck_unless_one_works() {
    for (failures, works, expected) in [(4, false, "Stuck/ExitedNonZero"), (4, true, "Running"), (2, false, "Running")]
    {
        let mut world = World::new([]);
        let status = json!({"status": {"applicationState": {"state": "RUNNING"}}});
        let application = world.add(object("sparkoperator.k8s.io/v1beta2", "SparkApplication", "etl", status));
        let add = |world: &mut World, name: &str, role: &str, status: Value| {
            let status = merged(status, json!({"startTime": world.now}));
            world.add(pod_of(
                &application,
                name,
                json!({"metadata": {"labels": {"spark-role": role}}, "status": status}),
            ));
        };
        add(&mut world, "driver", "driver", running());
        works.then(|| add(&mut world, "good", "executor", running()));
        for at in 0..failures {
            let failed = exited(1, &world.wait(100).stamp());
            add(&mut world, &format!("bad-{at}"), "executor", failed);
        }
        assert_eq!(world.verdict(&application), expected, "{failures}, {works}");
    }
}
