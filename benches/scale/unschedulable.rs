//! Pods of 50 shapes that fit no Node. There is one Job with one pod, and one Node, for every two Jobs of the size.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::{etcd, process::*, quiet_cluster, realistic::*, report, support::*};

const SHAPES: usize = 50;
/// A kubelet writes its Node's status this often when nothing has changed.
const HEARTBEAT: Duration = Duration::from_secs(300);
const MEASURED: Duration = Duration::from_secs(120);

pub fn pods(size: usize) {
    let (cluster, count) = (quiet_cluster(), size / 2);
    let (install, space) = (cluster.install(""), cluster.space("work"));
    let job = space.set_status(&space.create(sized_job(0, json!({}))), json!({"startTime": now(), "active": 1}));
    let pod = space.create(merged(labelled_pod(&job), json!({"spec": {"nodeName": null}})));
    let refusal = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/5000 nodes are available: 5000 Insufficient memory."});
    let pod = space.set_status(&pod, json!({"conditions": [merged(refusal, json!({"lastTransitionTime": now()}))]}));
    put_nodes(&cluster, count, "True");
    let too_large = |pod: String, at| {
        pod.replace("\"4Gi\"", &format!("\"{}Gi\"", 600 + at % SHAPES)).replace("\"8Gi\"", "\"900Gi\"")
    };
    put_copies(&space, [&job, &pod], count, 1, too_large);

    let operator = install.start("");
    let pid = operator.child.id();
    let has_all = || operator.metric("workloads", &[]) == count as f64 && operator.metric("queue_depth", &[]) == 0.0;
    wait_for("every verdict", has_all, |has_all| *has_all);
    let clocks = space.guard(&job)["memory"]["clocks"].to_string();
    report(
        &format!("{count} pods on {count} Nodes, to the last verdict"),
        format!("{:.1} CPU s, {}", cpu_seconds(pid), mebibytes(peak_bytes(pid))),
    );
    assert!(clocks.contains("Unschedulable"), "{clocks}");

    let (started, before, mut reported) = (Instant::now(), cpu_seconds(pid), 0);
    while started.elapsed() < MEASURED {
        let due = (count as f64 * started.elapsed().as_secs_f64() / HEARTBEAT.as_secs_f64()) as usize;
        let heartbeat =
            |at| (format!("minions/node-{}", reported + at), sized_node(reported + at, "True", &now()).to_string());
        etcd::put_one_by_one(&cluster, due - reported, heartbeat);
        reported = due;
        std::thread::sleep(Duration::from_millis(100));
    }
    let share = (cpu_seconds(pid) - before) / started.elapsed().as_secs_f64();
    report("  then, while Nodes report status", format!("{:.2}% of a core", share * 100.0));
}
