//! jobwarden is killed at each step of a retry and of a gang's restart.

use super::*;

/// While another holds the Lease a replica only serves the webhooks, which stops a retry after its first step.
fn hand_lease_to(cluster: &Cluster, holder: &str) {
    let lease = json!({"spec": {"holderIdentity": holder, "leaseDurationSeconds": 3600}});
    cluster.client.call("PATCH", "/apis/coordination.k8s.io/v1/namespaces/jobwarden/leases/jobwarden", &lease).unwrap();
}

pub fn restart_as_standby(cluster: &Cluster, operator: &mut Operator) {
    operator.kill();
    hand_lease_to(cluster, "another");
    operator.restart();
    cluster.await_webhooks();
}

pub fn restart_as_leader(cluster: &Cluster, operator: &mut Operator) {
    operator.kill();
    hand_lease_to(cluster, "");
    operator.restart();
    operator.await_leading();
}

pub fn install(cluster: &Cluster) -> (Operator, Space<'_>) {
    cluster.define(&gangs::job_set("any", json!({})));
    cluster.define(&pytorch_job("any", json!({})));
    let operator = cluster.install("").start("--lease-duration=60s");
    cluster.await_webhooks();
    let space = cluster.space("work");
    space.node("True");
    space.policy(enforce(json!({})));
    (operator, space)
}

#[test]
fn a_retry_that_was_begun_is_finished_once_and_nothing_hangs_once_jobwarden_is_gone() {
    let _turn = shared_turn();
    let cluster = Cluster::boot();
    let (mut operator, space) = install(&cluster);
    let [marked, drained, abandoned] =
        ["marked", "drained", "abandoned"].map(|name| space.create(job(name, placed(&space))));
    let [resumed, orphaned] = ["resumed", "orphaned"].map(|name| space.create(pytorch_job(name, json!({}))));
    for workload in [&marked, &drained, &abandoned, &resumed, &orphaned] {
        until(|| space.guard(workload), Value::is_object);
    }

    // Killed after the webhook's step, and before the reconciler's.
    restart_as_standby(&cluster, &mut operator);
    assert!(is_marked_free(&space.play(&marked, rejected())));
    let kept = space.create(kubeflow::worker(&space, &resumed));
    for _ in 0..2 {
        assert_eq!(space.set_status(&kept, rejected())["status"]["phase"], "Pending", "the kubelet repeats its write");
    }
    operator.kill();
    space.play(&marked, exited(0, &now()));
    space.await_condition(&marked, "Complete");

    // Killed before any step.
    let evicted = space.play(&drained, running());
    space.evict(&evicted);
    space.await_condition(&drained, "FailureTarget");
    space.set_status(&evicted, exited(143, &now()));

    // The second start finds all of it done.
    for _ in 0..2 {
        restart_as_leader(&cluster, &mut operator);
        until_eq(|| space.get(&kept), Value::Null);
        space.catch_up();
        assert_eq!(
            [&marked, &resumed, &drained].map(|workload| space.guard(workload)["freeRetries"].take()),
            [1, 1, 0]
        );
    }

    // Removed after the webhook's step.
    restart_as_standby(&cluster, &mut operator);
    let kept = space.create(kubeflow::worker(&space, &orphaned));
    assert_eq!(space.set_status(&kept, rejected())["status"]["phase"], "Pending");
    (0..2).for_each(|_| drop(space.play(&abandoned, rejected())));
    operator.kill();
    cluster.client.call("DELETE", WEBHOOKS, &Value::Null).unwrap();
    assert_eq!(
        space.set_status(&kept, rejected())["status"]["phase"],
        "Failed",
        "the kubelet's next write gets through"
    );
    space.play(&abandoned, exited(0, &now()));
    space.await_condition(&abandoned, "Complete");
}

#[test]
fn a_gang_is_restarted_once_wherever_jobwarden_is_killed() {
    let _turn = shared_turn();
    let cluster = Cluster::boot();
    let (mut operator, space) = install(&cluster);
    let [uncounted, overtaken] = ["uncounted", "overtaken"].map(|name| space.create(gangs::job_set(name, json!({}))));
    let (_, pods) = gangs::run_attempt(&space, &uncounted, 0, 2);
    let (overtaken_job, overtaken_pods) = gangs::run_attempt(&space, &overtaken, 0, 2);

    // Killed after the restart and before its count, which is as if the guard were still as it was.
    let guard_before = space.guard(&uncounted);
    space.evict(&pods[0]);
    until_eq(|| space.guard(&uncounted)["freeRetries"].take(), 1);
    operator.kill();
    let guard = guard_for(&uncounted);
    let mut rewound = space.get(&guard);
    rewound["status"] = guard_before;
    cluster.client.call("PUT", &format!("{}/status", space.path(&guard)), &rewound).unwrap();

    // Killed before the restart, so that JobSet makes a charged one.
    space.evict(&overtaken_pods[0]);
    space.await_condition(&overtaken_job, "FailureTarget");
    space.set_status(&overtaken, json!({"restarts": 1, "restartsCountTowardsMax": 1}));

    for _ in 0..2 {
        restart_as_leader(&cluster, &mut operator);
        space.catch_up();
        let counts = |set: &Value| [space.status(set)["restarts"].take(), space.guard(set)["freeRetries"].take()];
        assert_eq!([counts(&uncounted), counts(&overtaken)], [[1, 1], [1, 0]]);
    }
}
