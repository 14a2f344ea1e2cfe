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
