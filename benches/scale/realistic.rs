//! Jobs and pods of the size that real ones have.

use serde_json::{Value, json};

use crate::support::*;

fn pod_template(seed: usize) -> Value {
    let env: Vec<_> = (0..15)
        .map(
            |at| json!({"name": format!("TRAINING_SETTING_{at}"), "value": format!("value-{at}-of-experiment-{seed}")}),
        )
        .collect();
    let volumes: Vec<_> = (0..3)
        .map(|at| json!({"name": format!("data-{at}"), "configMap": {"name": format!("settings-{at}")}}))
        .collect();
    let mounts: Vec<_> =
        (0..3).map(|at| json!({"name": format!("data-{at}"), "mountPath": format!("/mnt/data-{at}")})).collect();
    let main = json!({
        "image": "registry.example/ml/trainer:2026.12.1", "command": ["python", "-m", "train", format!("--seed={seed}")],
        "env": env, "volumeMounts": mounts, "resources": {"requests": {"memory": "4Gi"}, "limits": {"memory": "8Gi"}},
    });
    let labels = json!({"team": "ml", "app.kubernetes.io/name": "trainer", "experiment": format!("experiment-{seed}")});
    merged(template(main), json!({"metadata": {"labels": labels}, "spec": {"volumes": volumes}}))
}

pub fn sized_job(at: usize, spec: Value) -> Value {
    job(&format!("experiment-{at}"), merged(json!({"template": pod_template(at)}), spec))
}

/// With no owner, it is a pod of something else.
pub fn sized_pod(owner: Option<&Value>, at: usize) -> Value {
    let name = format!("{}-{at:05}", owner.map_or("web-7d9f8b6c5d", name));
    let rest = json!({"metadata": {"finalizers": ["batch.kubernetes.io/job-tracking"]}, "spec": {"nodeName": format!("node-{}", at % 500)}});
    let pod = object("v1", "Pod", &name, merged(pod_template(at), rest));
    owner.map_or(pod.clone(), |owner| owned_by(owner, pod))
}

pub fn healthy_status() -> Value {
    let condition = |r#type| json!({"type": r#type, "status": "True", "lastTransitionTime": now()});
    let conditions =
        ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"].map(condition);
    let mut status = in_state("Running", json!({"running": {"startedAt": now()}}));
    status["containerStatuses"][0]["containerID"] = format!("containerd://{:064x}", fastrand::u128(..)).into();
    status["containerStatuses"][0]["imageID"] = format!("registry.example/ml/trainer@sha256:{:064x}", 7).into();
    merged(
        status,
        json!({"conditions": conditions, "startTime": now(), "hostIP": "192.0.2.7", "podIP": "198.51.100.7"}),
    )
}

/// In one of three zones, with the labels and the conditions of a cloud's node. `ready` is its `Ready` condition's status.
pub fn sized_node(at: usize, ready: &str, heartbeat: &str) -> Value {
    const LONG_AGO: &str = "2020-01-01T00:00:00Z";
    let mut labels: serde_json::Map<_, _> =
        (0..20).map(|it| (format!("cloud.example/label-{it}"), json!("value"))).collect();
    labels.insert("topology.kubernetes.io/zone".into(), format!("zone-{}", at % 3).into());
    let since = if ready == "True" { LONG_AGO } else { heartbeat };
    let condition = |(r#type, status, since)| json!({"type": r#type, "status": status, "lastHeartbeatTime": heartbeat, "lastTransitionTime": since});
    let conditions =
        [("MemoryPressure", "False", LONG_AGO), ("DiskPressure", "False", LONG_AGO), ("Ready", ready, since)]
            .map(condition);
    let has = json!({"cpu": "64", "memory": "512Gi", "pods": "110", "nvidia.com/gpu": "8"});
    let metadata = json!({"labels": labels, "uid": crate::etcd::uid(0, at), "creationTimestamp": LONG_AGO});
    let status = json!({"conditions": conditions, "allocatable": has, "capacity": has});
    machine(&format!("node-{at}"), 64, json!({"metadata": metadata, "status": status}))
}

pub fn put_nodes(cluster: &Cluster, count: usize, ready: &str) {
    let heartbeat = now();
    crate::etcd::put_one_by_one(cluster, count, |at| {
        (format!("minions/node-{at}"), sized_node(at, ready, &heartbeat).to_string())
    });
}

/// Copies a Job that is named `experiment-0`, and its pod. `vary` changes the text of the pod with that number.
pub fn put_copies(
    space: &Space,
    [job, pod]: [&Value; 2],
    jobs: usize,
    pods_each: usize,
    vary: impl Fn(String, usize) -> String,
) {
    use crate::etcd::{pattern, put_all, uid};
    let [job_uid, pod_uid] = [job, pod].map(|it| text(&it["metadata"]["uid"]));
    let of_job = |pattern: &str, at: usize| {
        pattern.replace("experiment-0", &format!("experiment-{at}")).replace(job_uid, &uid(1, at))
    };
    let (job, pod) = (pattern(job.clone()), pattern(pod.clone()));
    put_all(space.cluster, jobs, |at| (format!("jobs/{}/experiment-{at}", space.name), of_job(&job, at)));
    put_all(space.cluster, jobs * pods_each, |number| {
        let (at, index) = (number / pods_each, number % pods_each);
        let copy = of_job(&pod, at).replace("-00000\"", &format!("-{index:05}\"")).replace(pod_uid, &uid(2, number));
        (format!("pods/{}/experiment-{at}-{index:05}", space.name), vary(copy, number))
    });
}

/// A pod with the labels that its Job's controller would give it.
pub fn labelled_pod(job: &Value) -> Value {
    merged(sized_pod(Some(job), 0), json!({"metadata": {"labels": job["spec"]["template"]["metadata"]["labels"]}}))
}
