//! Free retries for jobs as they are written, against a real API server and Job controller.
//!
//! The tests play the kubelet, and the operators of the other kinds. They are a target of their own because a
//! webhook that answers late is passed over, so they need a machine that other tests do not saturate.

mod blocked;
mod drill;
mod gangs;
mod hold_ends;
mod holds;
mod jobs;
mod kubeflow;
mod never_twice;
mod outages;
mod pipelines;
mod restarts;
mod scheduled_twins;
mod schedulers;
mod shapes;
#[path = "../support/mod.rs"]
mod support;
mod twins;

use std::sync::{OnceLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use serde_json::{Value, json};
use support::*;

const TRACKING: &str = "batch.kubernetes.io/job-tracking";

static MACHINE: RwLock<()> = RwLock::new(());

/// A test that loads the machine, or compares times, holds this. It then runs alone.
fn turn() -> RwLockWriteGuard<'static, ()> {
    MACHINE.write().unwrap_or_else(PoisonError::into_inner)
}

/// Every other test holds this.
fn shared_turn() -> RwLockReadGuard<'static, ()> {
    MACHINE.read().unwrap_or_else(PoisonError::into_inner)
}

fn cluster() -> &'static Cluster {
    static CLUSTER: OnceLock<&Cluster> = OnceLock::new();
    CLUSTER.get_or_init(|| {
        let (send, receive) = std::sync::mpsc::channel();
        // The operator lasts as long as the thread that starts it.
        std::thread::spawn(move || {
            let cluster: &Cluster = Box::leak(Box::new(Cluster::boot()));
            cluster.define(&gangs::job_set("any", json!({})));
            cluster.define(&pytorch_job("any", json!({})));
            cluster.define(&pipelines::task_run());
            cluster.define(&pipelines::workflow());
            let _operator = cluster.install("--set defaultPolicy=false").start("--lease-duration=60s");
            cluster.await_webhooks();
            send.send(cluster).unwrap();
            loop {
                std::thread::park();
            }
        });
        receive.recv().unwrap()
    })
}

/// A namespace with a Ready node of its own, and a policy in `Enforce`.
fn enforced(name: &str, spec: Value) -> Space<'static> {
    let space = cluster().space(name);
    space.node("True");
    space.policy(enforce(spec));
    space
}

/// The spec of a Job on that node, whose deleted pods stay until the test ends them.
fn placed(space: &Space) -> Value {
    merged(space.on_node(), json!({"template": {"spec": {"terminationGracePeriodSeconds": 300}}}))
}

/// Kubernetes' disruption controller resets this condition on a pod that is not being deleted, two minutes after its
/// time. With no time it does so at once.
fn disrupted(reason: &str) -> Value {
    json!({"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": reason, "lastTransitionTime": now()}]})
}

fn is_tracked(pod: &Value) -> bool {
    items(&pod["metadata"]["finalizers"]).contains(&TRACKING.into())
}

fn is_marked_free(pod: &Value) -> bool {
    condition(&pod["status"], "jobwarden.dev/Retry").is_object()
}

/// `Complete` or `Failed`, once a Job has ended.
fn end_of(job: &Value) -> Option<&'static str> {
    ["Complete", "Failed"].into_iter().find(|end| condition(&job["status"], end)["status"] == "True")
}

/// As a kubelet does once a deleted pod has stopped. The pod may be gone already.
fn remove(space: &Space, pod: &Value) {
    let _ = space.cluster.client.call("DELETE", &space.path(pod), &json!({"gracePeriodSeconds": 0}));
}
