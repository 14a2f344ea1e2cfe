//! A gang's node vanishes, and its peer fails before Kubernetes has noticed.

use super::{
    pod_restarts::{Gang, exit_at},
    *,
};
use crate::records::{Key, Kind};

fn indexed(spec: Value) -> Value {
    let gang = json!({"completionMode": "Indexed", "completions": 2, "parallelism": 2, "template": {"spec": {"subdomain": "peers"}}});
    job("train", merged(gang, spec))
}

fn node() -> Key {
    Key::cluster_scoped(Kind::NODE, &"node".into())
}

pub fn delete_node(world: &mut World) {
    let deleted = world.objects.remove(&node()).unwrap();
    world.add_event(&deleted, "RemovingNode", "Node node event: Removing Node node from Controller");
}

/// The master has just exited 1, and the worker's node still seems well.
fn after_the_peer_failed(workload: Value) -> Gang {
    let mut gang = Gang::new(json!({}), workload);
    gang.set("master", exit_at(1, 0));
    gang.world.wait(1);
    gang
}

#[test]
fn a_gangs_failure_waits_for_its_other_nodes_and_a_lost_one_restarts_it() {
    type Change = fn(&mut Gang);
    let rows: [(&str, Change, &str); 9] = [
        ("nothing is known yet", |_| {}, "roll call of node"),
        ("the node is called lost", |it| it.world.wait(45).set_node("Unknown"), "RestartPods"),
        ("the Node is deleted", |it| drop(it.world.objects.remove(&node())), "RestartPods"),
        ("it was lost long after the failure", |it| it.world.wait(80).set_node("Unknown"), ""),
        ("its kubelet reports that it is not ready", |it| it.world.wait(5).set_node("False"), ""),
        ("no node controller says anything", |it| _ = it.world.wait(90), ""),
        ("the worker fails too", |it| it.set("worker", exit_at(1, 1)), ""),
        (
            "the node has answered",
            |it| {
                let uid = it.world.objects[&it.master]["metadata"]["uid"].clone();
                it.world.edit(
                    &key_of(&it.job),
                    json!({"metadata": {"annotations": {"jobwarden.dev/nodes-answered": uid}}}),
                );
            },
            "",
        ),
        (
            "every node is cut off",
            |it| {
                it.world.wait(45).set_node("Unknown");
                let lost = it.world.objects[&node()]["status"].clone();
                it.world.edit(&Key::cluster_scoped(Kind::NODE, &"healthy".into()), json!({"status": lost}));
            },
            "",
        ),
    ];
    for workload in [pytorch_job("train", json!({})), indexed(json!({}))] {
        for (name, change, expected) in rows {
            let mut gang = after_the_peer_failed(workload.clone());
            change(&mut gang);
            assert_eq!(gang.held(), expected, "{}: {name}", workload["kind"]);
        }
    }
}

#[test]
fn only_a_job_that_is_a_gang_and_would_fail_waits() {
    let fail_job = json!({"rules": [{"action": "FailJob", "onExitCodes": {"operator": "In", "values": [1]}}]});
    let rows = [
        ("no subdomain", json!({"template": {"spec": {"subdomain": null}}})),
        ("no indexes", json!({"completionMode": null})),
        ("retries left", json!({"backoffLimit": 1})),
        ("a rule of its own", json!({"podFailurePolicy": fail_job})),
    ];
    for (name, spec) in rows {
        assert_eq!(after_the_peer_failed(indexed(spec)).held(), "", "{name}");
    }
    let mut gang = after_the_peer_failed(indexed(json!({})));
    gang.world.edit(&key_of(&gang.job), json!({"status": {"succeeded": 1}}));
    assert_eq!(gang.held(), "", "an index has succeeded");
}

#[test]
fn a_jobs_failed_pod_is_the_last_to_be_let_go_and_none_is_deleted_before_that() {
    let mut gang = after_the_peer_failed(indexed(json!({})));
    gang.world.wait(45).set_node("Unknown");
    gang.begin_restart();
    let actions = gang.world.decide(&gang.job).actions;
    assert!(matches!(&actions[1].write, crate::policy::Write::LetGo(pod) if *pod.name() == "master"), "{actions:?}");
    assert_eq!([gang.lead(), gang.lead(), gang.lead()], ["LetGo LetGo", "Stop Stop", "RestartPods"]);
    assert_eq!(gang.world.decide(&gang.job).status.free_retries, 1);
}

#[test]
fn the_lost_pod_is_deleted_outright_only_once_it_cannot_be_running() {
    let taint = |key: &str| Some(json!({"spec": {"taints": [{"key": key, "effect": "NoExecute"}]}}));
    let rows = [
        ("unreachable", taint("node.kubernetes.io/unreachable"), 300),
        ("shut down", taint("node.cloudprovider.kubernetes.io/shutdown"), 0),
        ("out of service", taint("node.kubernetes.io/out-of-service"), 0),
        ("deleted", None, 0),
    ];
    for (name, patch, wait) in rows {
        let mut gang = after_the_peer_failed(pytorch_job("train", json!({})));
        gang.world.wait(45).set_node("Unknown");
        gang.begin_restart();
        gang.world.objects.remove(&gang.master);
        let deletion =
            json!({"metadata": {"deletionTimestamp": gang.world.now + 30, "deletionGracePeriodSeconds": 30}});
        gang.set("worker", merged(crate::kinds::patches::expiry(), deletion));
        match patch {
            Some(patch) => drop(gang.world.edit(&node(), patch)),
            None => drop(gang.world.objects.remove(&node())),
        }
        if wait > 0 {
            gang.world.wait(wait - 1);
            assert_eq!((gang.lead().as_str(), gang.held().as_str()), ("", "wait"), "{name}");
            gang.world.wait(1);
        }
        assert_eq!(gang.lead(), "ForceDelete", "{name}");
    }
}

#[test]
fn peers_that_only_wait_are_restarted_once_the_node_is_dead_but_not_while_it_may_come_back() {
    let elastic = json!({"spec": {"elasticPolicy": {"minReplicas": 1}}});
    for (name, rest, is_deleted, expected) in [
        ("deleted", json!({}), true, "RestartPods"),
        ("unreachable", json!({}), false, ""),
        ("elastic", elastic, true, ""),
    ] {
        let mut gang = Gang::new(json!({}), pytorch_job("train", rest));
        gang.world.set_node("Unknown");
        if is_deleted {
            delete_node(&mut gang.world);
        }
        gang.world.wait(29);
        assert_eq!(gang.lead(), "", "{name}: its kubelet may register it again");
        gang.world.wait(91);
        assert_eq!(gang.lead(), expected, "{name}");
    }
}

#[test]
fn a_job_set_waits_too_and_the_leader_restarts_it_even_if_its_operator_says_nothing() {
    let rows = [(json!({}), true), (json!({"failurePolicy": {"rules": [{"action": "FailJobSet"}]}}), false)];
    for (spec, is_saved) in rows {
        let mut world = World::new([enforce(json!({}))]);
        world.set_node("True");
        let roles =
            json!({"replicatedJobs": [{"name": "a", "replicas": 2, "template": {"spec": job_spec(json!({}))}}]});
        let set = world.add(object("jobset.x-k8s.io/v1alpha2", "JobSet", "set", json!({"spec": merged(roles, spec)})));
        let labels = json!({"metadata": {"labels": {"jobset.sigs.k8s.io/restart-attempt": "0"}}});
        let [peer, lost] =
            ["peer", "lost"].map(|name| world.add(owned_by(&set, merged(job(name, json!({})), labels.clone()))));
        world.add_pod(&lost, "lost", running());
        world.wait(10).add(pod_of(&peer, "peer", merged(exit_at(1, 10), json!({"spec": {"nodeName": "healthy"}}))));
        end(world.wait(1), &peer, "Failed", "BackoffLimitExceeded");
        assert_eq!(world.gang_hold(&set, &set), if is_saved { "roll call of node" } else { "" });
        assert!(world.decide(&set).actions.is_empty());
        world.wait(45).set_node("Unknown");
        let expected = if is_saved { "RestartGang" } else { "" };
        assert_eq!((world.gang_hold(&set, &set).as_str(), world.rescue(&set).as_str()), (expected, expected));
    }
}
