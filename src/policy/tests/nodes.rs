//! What a node's Events, conditions and taints say of a pod that died there, and when a fault is not the node's.

use super::*;

fn add_node(world: &mut World, rest: Value) -> Value {
    world.add(object("v1", "Node", "node", rest))
}

#[test]
fn a_nodes_event_explains_only_a_kill_that_came_with_it() {
    let rows = [
        ("Rebooted", 137, 30, "NodeShutdown"),
        ("SpotInterrupted", 143, 0, "NodeShutdown"),
        ("SystemOOM", 137, 2, "NodePressure"),
        ("Rebooted", 137, 600, "ExitedNonZero"),
        ("Rebooted", 1, 30, "ExitedNonZero"),
        ("SystemOOM", 137, 60, "ExitedNonZero"),
        ("ScaleDown", 137, 5, "ExitedNonZero"),
    ];
    for (reason, code, after, cause) in rows {
        let (mut world, job) = started_job(enforce(json!({"rules": []})), json!({}));
        let node = add_node(&mut world, json!({}));
        world.add_pod(&job, "p", exited(code, &world.stamp()));
        world.wait(after).add_event(&node, reason, "");
        end(&mut world, &job, "Failed", "BackoffLimitExceeded");
        assert_eq!(world.verdict(&job), format!("Failed/{cause}"), "{reason}, {after} s after exit {code}");
    }
}

#[test]
fn a_taint_explains_a_deletion_and_no_rule_acts_on_that() {
    let rows = [
        ("karpenter.sh/disrupted", String::new(), "Disrupted"),
        ("cloud.google.com/impending-node-termination", String::new(), "NodeShutdown"),
        ("ToBeDeletedByClusterAutoscaler", START.0.to_string(), "Disrupted"),
        ("ToBeDeletedByClusterAutoscaler", (START + 3600).0.to_string(), "Unknown"),
        ("team", String::new(), "Unknown"),
    ];
    for (key, value, cause) in rows {
        let rules = json!([{"match": {"classes": ["Infrastructure"]}, "action": "Fail"}]);
        let (mut world, job) = started_job(enforce(json!({"rules": rules})), json!({}));
        add_node(&mut world, json!({"spec": {"taints": [{"key": key, "value": value, "effect": "NoSchedule"}]}}));
        let pod = world.add_pod(&job, "p", exited(143, &world.stamp()));
        world.edit(
            &key_of(&pod),
            json!({"metadata": {"deletionTimestamp": START + 30, "deletionGracePeriodSeconds": 30}}),
        );
        assert_eq!(world.decide(&job).actions, [], "{key}");
        end(&mut world, &job, "Failed", "BackoffLimitExceeded");
        assert_eq!(world.verdict(&job), format!("Failed/{cause}"), "{key}={value}");
    }
}

#[test]
fn a_pod_that_does_not_start_on_a_broken_node_is_reported_and_left_alone() {
    let (mut world, job) = started_job(after_two_minutes("NodeCannotStartPod", "Fail"), json!({}));
    add_node(&mut world, json!({"status": {"conditions": [holds("ContainerRuntimeUnhealthy", "True", START)]}}));
    world.add_pod(&job, "p", waiting("ContainerCreating", ""));
    assert_eq!(
        [0, 600].map(|seconds| world.wait(seconds).settle(&job)),
        ["Waiting/Starting", "Stuck/NodeCannotStartPod"]
    );
}

#[test]
fn an_error_that_one_workload_alone_meets_on_several_nodes_is_not_theirs() {
    let rows = [
        ("something new", 3, false, "Unknown"),
        ("something new", 2, false, "NodeCannotStartPod"),
        ("something new", 3, true, "NodeCannotStartPod"),
        ("plugin type=\"bridge\" failed (add)", 3, false, "NodeCannotStartPod"),
    ];
    for (error, nodes, has_company, cause) in rows {
        let (mut world, job) = started_job(enforce(json!({"rules": []})), json!({"parallelism": 3}));
        let other = world.add(crate::testing::job("other", json!({})));
        let owners = std::iter::repeat_n(&job, nodes).chain(has_company.then_some(&other));
        for (at, owner) in owners.enumerate() {
            let rest =
                json!({"spec": {"nodeName": format!("n{}", at % nodes)}, "status": waiting("ContainerCreating", "")});
            let pod = world.add(pod_of(owner, &format!("p{at}"), rest));
            world.add_event(&pod, "FailedCreatePodSandBox", error);
        }
        assert_eq!(world.wait(61).verdict(&job), format!("Stuck/{cause}"), "{error} on {nodes} nodes");
    }
}
