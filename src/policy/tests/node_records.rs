//! What stays on a node's record, for how long, and whose pods then prefer other nodes.

use super::{fleet::*, *};
use crate::{
    policy::nodes::{self, Reports},
    records::Kind,
};

const DAY: i64 = 86_400;

fn report(fleet: &mut Fleet, node: usize, r#type: &str, status: &str, message: &str) {
    let condition = merged(holds(r#type, status, fleet.world.wait(1).now), json!({"message": message}));
    fleet.world.edit(&Fleet::key(Kind::NODE, node), json!({"status": {"conditions": [condition]}}));
}

fn is_on_record(fleet: &mut Fleet, node: usize) -> bool {
    fleet.judge(node)["lastFault"].is_string()
}

fn release(fleet: &mut Fleet, node: usize) {
    let annotations = json!({"jobwarden.dev/release": fleet.world.wait(1).now});
    fleet.world.edit(&Fleet::key(Kind::NODE_GUARD, node), json!({"metadata": {"annotations": annotations}}));
}

#[test]
fn only_what_no_one_tenant_can_bring_about_counts_and_it_lasts_28_days() {
    fn fail_in(fleet: &mut Fleet, namespaces: &[&str], status: Value) {
        for namespace in namespaces {
            fleet.run(namespace, json!({}), &[(0, status.clone()), (1, exit(0))]);
            fleet.judge(0);
            fleet.world.wait(DAY);
        }
        fleet.world.wait(-DAY);
    }
    type Story = fn(&mut Fleet);
    let rows: [(&str, Story, bool); 11] = [
        ("one namespace's pods are rejected", |it| fail_in(it, &["a"; 2], rejected()), false),
        ("two namespaces' are", |it| fail_in(it, &["a", "b"], rejected()), true),
        ("a condition that hit no workload", |it| report(it, 0, "GpuMemWatch", "True", "double-bit error"), true),
        ("an Xid of the hardware", |it| report(it, 0, "SysLogsXIDError", "True", "Xid (PCI:0000:13:00): 79"), true),
        ("an Xid of a program", |it| report(it, 0, "SysLogsXIDError", "True", "Xid (PCI:0000:3b:00): 31"), false),
        ("an Xid of a program that was killed", |it| report(it, 0, "XIDErrors", "True", "XID 45"), false),
        ("pressure", |it| report(it, 0, "MemoryPressure", "True", ""), false),
        ("one namespace prints errors", |it| fail_in(it, &["a"; 6], ecc_error()), false),
        ("two do, days apart", |it| fail_in(it, &["a", "b", "b", "b", "b", "b"], ecc_error()), true),
        ("one namespace succeeds elsewhere", |it| fail_in(it, &["a"; 3], exit(1)), false),
        ("two do", |it| fail_in(it, &["a", "b"], exit(1)), true),
    ];
    for (name, happen, expected) in rows {
        let mut fleet = Fleet::of(10);
        happen(&mut fleet);
        assert_eq!(is_on_record(&mut fleet, 0), expected, "{name}");
        // The operator restarts, the workloads are deleted, and the node is well again.
        fleet.reports = Reports::default();
        fleet.world.objects.retain(|key, _| key.kind != Kind::JOB && key.kind != Kind::POD);
        report(&mut fleet, 0, "Ready", "True", "");
        fleet.judge(0);
        fleet.world.wait(22 * DAY);
        assert_eq!(is_on_record(&mut fleet, 0), expected, "{name}, weeks later");
        assert_eq!(fleet.world.objects[&Fleet::key(Kind::NODE, 0)]["spec"]["taints"], json!([]), "{name}");
        fleet.world.wait(6 * DAY);
        assert_eq!(fleet.judge(0), Value::Null, "{name}, in the end");
    }
}

#[test]
fn it_ends_with_a_release_or_another_node_and_not_with_a_quarantine() {
    let mut fleet = Fleet::of(10);
    ["a", "b", "c"].into_iter().for_each(|namespace| fleet.run(namespace, json!({}), &[(0, rejected())]));
    let held_for = fleet.held_for(0);
    fleet.world.wait(held_for);
    assert_eq!((fleet.phase(0), is_on_record(&mut fleet, 0)), ("Watched".into(), true));
    fleet.world.edit(
        &Fleet::key(Kind::NODE, 0),
        json!({"metadata": {"uid": "another", "creationTimestamp": fleet.world.now}}),
    );
    assert!(fleet.world.store().bad_nodes().is_empty());
    assert_eq!(fleet.judge(0), Value::Null);

    report(&mut fleet, 1, "GPUMissing", "True", "");
    assert!(is_on_record(&mut fleet, 1));
    release(&mut fleet, 1);
    for _ in 0..3 {
        assert!(!is_on_record(&mut fleet, 1), "its condition has not changed");
        fleet.world.wait(DAY);
    }
    report(&mut fleet, 1, "GPUMissing", "True", "");
    assert!(is_on_record(&mut fleet, 1));
    fleet.world.wait(40 * DAY);
    assert!(is_on_record(&mut fleet, 1), "the 28 days begin when it is repaired");
}

#[test]
fn a_success_on_the_node_clears_what_rested_on_there_being_none_also_days_later() {
    let mut fleet = Fleet::of(10);
    ["a", "b"].into_iter().for_each(|namespace| fleet.run(namespace, json!({}), &[(0, exit(1)), (1, exit(0))]));
    assert!(is_on_record(&mut fleet, 0));
    let guard = read(&fleet.world.wait(DAY).objects[&Fleet::key(Kind::NODE_GUARD, 0)]);
    assert!(nodes::is_refuted_by(&guard, fleet.world.now), "the success has to set off a reconcile");
    fleet.run("c", json!({}), &[(0, exit(0))]);
    assert!(!is_on_record(&mut fleet, 0));
}

#[test]
fn an_outage_of_many_nodes_leaves_no_record_and_no_tenant_pushes_out_the_nodes_own_word() {
    let mut fleet = Fleet::of(10);
    for node in 0..5 {
        ["a", "b"].into_iter().for_each(|namespace| fleet.run(namespace, json!({}), &[(node, rejected())]));
        fleet.judge(node);
    }
    fleet.world.wait(120);
    assert_eq!([0, 4].map(|node| is_on_record(&mut fleet, node)), [false; 2]);

    report(&mut fleet, 9, "GPUMissing", "True", "");
    fleet.judge(9);
    report(&mut fleet, 9, "Ready", "True", "");
    fleet.judge(9);
    for namespace in ["a", "b", "c", "d", "e"] {
        fleet.world.wait(DAY);
        fleet.run(namespace, json!({}), &[(9, ecc_error())]);
        fleet.judge(9);
    }
    let namespaces: Vec<_> = items(&fleet.judge(9)["record"]).iter().map(|it| it["namespace"].clone()).collect();
    assert_eq!(namespaces, ["", "c", "d", "e"]);
}

#[test]
fn only_a_workload_of_several_pods_prefers_other_nodes_and_none_is_required_to() {
    let pair = |pod| merged(on_one_cpu(pod), json!({"parallelism": 2}));
    let together = json!({"affinity": {"podAffinity": {REQUIRED: [{"topologyKey": "rack", "labelSelector": {}}]}}});
    let karpenters = json!({"metadata": {"labels": {"karpenter.sh/nodepool": "gpu"}}});
    let rows = [
        ("a pair", "Enforce", pair(json!({})), json!({}), "preferred"),
        ("one that could preempt", "Enforce", pair(json!({"priority": 1000})), json!({}), "preferred"),
        ("a single pod", "Enforce", on_one_cpu(json!({})), json!({}), ""),
        ("in Audit", "Audit", pair(json!({})), json!({}), ""),
        ("one that the node does not suit", "Enforce", pair(json!({"nodeSelector": {"a": "b"}})), json!({}), ""),
        ("one that names its node", "Enforce", pair(json!({"nodeName": "n0"})), json!({}), ""),
        ("one whose pods have to be together", "Enforce", pair(together), json!({}), ""),
        ("under Karpenter", "Enforce", pair(json!({})), karpenters, ""),
    ];
    for (name, mode, spec, other_node, expected) in rows {
        let mut fleet = Fleet::of(3);
        report(&mut fleet, 0, "GPUMissing", "True", "");
        fleet.judge(0);
        fleet.world.edit(&Fleet::key(Kind::NODE, 1), other_node);
        fleet.world.add(enforce(json!({"mode": mode})));
        let job = fleet.world.add(job("train", spec));
        assert_eq!(steering(&fleet.world.next_pod(&job)), expected, "{name}");
    }
}

#[test]
fn a_leader_is_not_steered_if_its_workers_have_to_join_it() {
    let follows = json!({"affinity": {"podAffinity": {REQUIRED: [{"topologyKey": "rack", "labelSelector": {}}]}}});
    for (workers, expected) in [(json!({}), "preferred"), (follows, "")] {
        let mut fleet = Fleet::of(3);
        report(&mut fleet, 0, "GPUMissing", "True", "");
        fleet.judge(0);
        fleet.world.add(enforce(json!({})));
        let role = |name: &str, pod| json!({"name": name, "template": {"spec": job_spec(on_one_cpu(pod))}});
        let spec = json!({"spec": {"replicatedJobs": [role("leader", json!({})), role("workers", workers)]}});
        let set = fleet.world.add(object("jobset.x-k8s.io/v1alpha2", "JobSet", "set", spec));
        let leader = fleet.world.add(owned_by(&set, job("leader", on_one_cpu(json!({})))));
        assert_eq!(steering(&fleet.world.next_pod(&leader)), expected);
    }
}
