//! The restart of a large PyTorchJob. The benchmark plays its operator, and its pods are gone as soon as they are deleted.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::{process::*, quiet_cluster, realistic::*, report, support::*};

const PATIENCE: Duration = Duration::from_secs(600);

fn pod(space: &Space, job: &Value, at: usize) -> Value {
    let spec = json!({"nodeName": space.name, "terminationGracePeriodSeconds": 0});
    merged(sized_pod(Some(job), at), json!({"metadata": {"finalizers": null}, "spec": spec}))
}

fn running_gang(space: &Space, count: usize) -> Value {
    space.node("True");
    let workers = json!({"spec": {"pytorchReplicaSpecs": {"Worker": {"replicas": count - 1}}}});
    let job = space.create(pytorch_job("train", workers));
    in_parallel(count, |at| drop(space.set_status(&space.create(pod(space, &job, at)), healthy_status())));
    job
}

/// One pod for every Job of the size.
pub fn restart(count: usize) {
    let cluster = quiet_cluster();
    cluster.define(&pytorch_job("any", json!({})));
    let space = cluster.space("bare");
    let job = running_gang(&space, count);
    let started = Instant::now();
    in_parallel(count, |at| space.delete(&pod(&space, &job, at)));
    in_parallel(count, |at| drop(space.create(pod(&space, &job, at))));
    let bare = started.elapsed().as_secs_f64();
    report(&format!("A bare client deletes and creates {count} pods"), format!("{bare:.1} s"));

    let (operator, space) = (cluster.install("--set logs.enabled=true").start(""), cluster.space("work"));
    cluster.await_webhooks();
    space.policy(enforce(json!({})));
    let job = running_gang(&space, count);
    space.await_verdict(&job, "Running");
    let (started, before) = (Instant::now(), cpu_seconds(operator.child.id()));
    space.evict(&pod(&space, &job, 0));
    let verdict = json!({"status": {"conditions": [{"type": "Failed", "status": "True", "reason": "PodFailed"}]}});
    let as_operator = "--as system:serviceaccount:operators:operator --as-group system:masters";
    let line = format!("patch pytorchjob/train --subresource status --type merge -p {verdict} {as_operator}");
    assert!(space.kubectl(&line, "").is_err(), "the verdict was not held");
    let is_over =
        |job: &Value| text(&job["metadata"]["annotations"]["jobwarden.dev/restarted-pods"]).contains("\"cleared\":\"");
    wait_beyond(PATIENCE, "the old pods to be gone", || space.get(&job), is_over);
    in_parallel(count, |at| drop(until(|| space.try_create(&pod(&space, &job, at), ""), Result::is_ok)));
    let (ours, cpu) = (started.elapsed().as_secs_f64(), cpu_seconds(operator.child.id()) - before);
    report(
        "From one's eviction to the last new pod",
        format!("{ours:.1} s, {:.1} times that, {cpu:.1} CPU s", ours / bare),
    );
}
