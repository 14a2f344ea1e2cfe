//! A pod on a lost node is given up when Kubernetes would, or when a rule that names `NodeLost` says.

use super::*;
use crate::policy::tests::pools::pool_with_runners;

/// For each zone, how many Nodes it has and how many of them are lost. The pods' own is the first of all.
fn add_zones(world: &mut World, zones: &[(usize, usize)]) {
    for (zone, (total, lost)) in zones.iter().enumerate() {
        for at in 0..*total {
            let name = if (zone, at) == (0, 0) { "node".into() } else { format!("other-{zone}-{at}") };
            let labels = json!({"topology.kubernetes.io/zone": zone.to_string()});
            let ready = holds("Ready", if at < *lost { "Unknown" } else { "True" }, world.now);
            world.add(object(
                "v1",
                "Node",
                &name,
                json!({"metadata": {"labels": labels}, "status": {"conditions": [ready]}}),
            ));
        }
    }
}

#[test]
fn no_rule_acts_on_a_lost_node_where_kubernetes_stops_evicting() {
    let rows: [(&str, &[_], bool); 9] = [
        ("half of a zone is lost", &[(10, 5)], true),
        ("55% of a zone are lost", &[(20, 11)], false),
        ("two of three are lost", &[(3, 2)], true),
        ("three of four are lost", &[(4, 3)], false),
        ("all nine are lost", &[(9, 9)], false),
        ("the only node is lost", &[(1, 1)], false),
        ("most of its zone is lost, beside a large and healthy one", &[(5, 3), (20, 0)], false),
        ("its whole zone is lost, beside a healthy one", &[(10, 10), (2, 0)], true),
        ("most of another zone is lost", &[(3, 1), (20, 19)], true),
    ];
    for (name, zones, acts) in rows {
        for (action, taken) in [("Retry", "EndPod Delayed"), ("Fail", "Fail Delayed"), ("Park", "Park Delayed")] {
            let (mut world, job) =
                started_job(enforce(json!({"rules": [on_cause("NodeLost", action)]})), ignores_retries());
            add_zones(&mut world, zones);
            world.add_pod(&job, "p", running());
            assert_eq!(outcome(&world.wait(61).decide(&job)), if acts { taken } else { "Skipped" }, "{action}: {name}");
        }
        let (mut world, job) = started_job(enforce(json!({"rules": []})), ignores_retries());
        add_zones(&mut world, zones);
        let pod = world.add_pod(&job, "p", running());
        world.edit(&key_of(&pod), drained(running()));
        assert_eq!(outcome(&world.wait(600).decide(&job)), if acts { "EndPod" } else { "" }, "terminating: {name}");
    }
}

#[test]
fn the_end_of_a_partition_is_looked_for_and_starts_the_clock_again() {
    let (mut world, job) = started_job(after_two_minutes("NodeLost", "Fail"), json!({}));
    add_zones(&mut world, &[(10, 9)]);
    world.add_pod(&job, "p", running());
    assert_eq!(world.wait(3600).decide(&job).requeue_at, Some(world.now + 30));
    for at in 1..9 {
        let node = key_of(&object("v1", "Node", &format!("other-0-{at}"), json!({})));
        world.edit(&node, json!({"status": {"conditions": [holds("Ready", "True", world.now)]}}));
    }
    assert_eq!([0, 120, 1].map(|seconds| outcome(&world.wait(seconds).decide(&job))), ["", "", "Fail Delayed"]);
}

#[test]
fn tolerations_are_matched_as_kubernetes_matches_them() {
    let unreachable = |rest| merged(json!({"key": "node.kubernetes.io/unreachable", "operator": "Exists"}), rest);
    let usual = unreachable(json!({"tolerationSeconds": 300}));
    let rows = [
        ("the usual one", json!([usual]), false),
        ("one for every taint", json!([{"operator": "Exists"}]), true),
        ("one for every NoExecute taint", json!([{"operator": "Exists", "effect": "NoExecute"}]), true),
        ("one for every NoSchedule taint", json!([{"operator": "Exists", "effect": "NoSchedule"}, usual]), false),
        ("one for an hour", json!([unreachable(json!({"tolerationSeconds": 3600}))]), true),
        (
            "one for a value that the taint lacks",
            json!([unreachable(json!({"operator": "Equal", "value": "x"}))]),
            false,
        ),
        ("the first that matches decides", json!([usual, {"operator": "Exists"}]), false),
    ];
    for (name, tolerations, stays) in rows {
        let (mut world, job) = started_job(enforce(json!({})), ignores_retries());
        world.set_node("Unknown");
        let pod = world.add_pod(&job, "p", running());
        world.edit(&key_of(&pod), json!({"spec": {"tolerations": tolerations}}));
        assert_eq!(outcome(&world.wait(61).decide(&job)), if stays { "Skipped" } else { "EndPod Delayed" }, "{name}");
    }
}

#[test]
fn only_a_rule_that_names_the_cause_gives_a_pod_up_sooner_than_kubernetes() {
    for (action, once_given_up) in [("Retry", "Skipped"), ("Fail", "Fail Delayed"), ("Park", "Park Delayed")] {
        let rule = json!({"match": {"classes": ["Infrastructure"]}, "action": action});
        let (mut world, job) =
            started_job(enforce(json!({"rules": [rule]})), json!({"podReplacementPolicy": "Failed"}));
        world.set_node("Unknown");
        let pod = world.add_pod(&job, "p", running());
        assert_eq!(outcome(&world.wait(61).decide(&job)), "Delayed", "{action}");
        world.edit(&key_of(&pod), json!({"metadata": {"deletionTimestamp": START + 330}}));
        assert_eq!(outcome(&world.wait(240).decide(&job)), once_given_up, "{action}");
    }
}

#[test]
fn a_retry_that_will_never_be_safe_is_not_promised() {
    let rows = [
        (invented("Widget", "train", json!({})), "Skipped"),
        (object("tekton.dev/v1", "TaskRun", "step", json!({})), "Skipped"),
        (pytorch_job("train", json!({})), "Delayed"),
    ];
    for (workload, expected) in rows {
        let mut world = World::new([enforce(json!({})), declaration("Widget", json!({}))]);
        let job = world.add(workload);
        world.set_node("Unknown");
        world.add_pod(&job, "p", running());
        assert_eq!(outcome(&world.wait(61).decide(&job)), expected, "{}", job["kind"]);
    }
}

/// What a pool with one running runner does after that runner's node has been lost for over a minute.
fn pool_on_lost_node(action: &str, lost: usize, runner_spec: Value) -> &'static str {
    let runner = json!({"spec": merged(json!({"nodeName": "node"}), runner_spec), "status": running()});
    let (mut world, pool) =
        pool_with_runners(json!({"replicas": 2, "rules": [on_cause("NodeLost", action)]}), &[runner]);
    add_zones(&mut world, &[(10, lost)]);

    let decision = world.wait(61).decide_pool(&pool);
    let is_parked = decision.status.parked.is_some();
    assert_eq!(
        decision.create_runners,
        u32::from(!is_parked),
        "a replacement that is only planned holds up no new runner"
    );
    match (&decision.actions[..], decision.status.parked) {
        ([], None) => "nothing",
        ([], Some(_)) => "parks",
        ([only], None) if only.is_started_by_rule() => "replaces it, within the rate limit",
        (actions, _) => panic!("{actions:?}"),
    }
}

#[test]
fn a_pools_rules_pass_the_same_checks_as_a_jobs() {
    let stays = json!({"tolerations": [{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}]});
    let rows = [
        ("Retry on one lost node", "Retry", 1, json!({}), "replaces it, within the rate limit"),
        ("Fail on one lost node", "Fail", 1, json!({}), "replaces it, within the rate limit"),
        ("Park on one lost node", "Park", 1, json!({}), "parks"),
        ("Retry in a partition", "Retry", 6, json!({}), "nothing"),
        ("Fail in a partition", "Fail", 6, json!({}), "nothing"),
        ("Park in a partition", "Park", 6, json!({}), "nothing"),
        ("a runner that asks to stay", "Retry", 1, stays, "nothing"),
    ];
    for (name, action, lost, runner_spec, expected) in rows {
        assert_eq!(pool_on_lost_node(action, lost, runner_spec), expected, "{name}");
    }
}
