//! Behaviour with a real kubelet and containerd. `lab/test-node` runs these.

mod drill;
mod faults;
mod helm;
mod inferred;
mod logs;
mod memory;
mod recovery;
#[path = "../support/mod.rs"]
mod support;
mod tutorial;

use std::{
    process::{Child, Command},
    sync::OnceLock,
};

use serde_json::{Value, json};
use support::*;

fn helm(cluster: &Cluster, verb: &str) {
    let image = "--set image.repository=lab.local/jobwarden --set image.tag=1";
    cluster.run(&format!("helm {verb} jobwarden deploy/chart -n jobwarden --wait --timeout 3m {image}"), "").unwrap();
}

/// With jobwarden installed from its image.
fn cluster() -> &'static Cluster {
    static CLUSTER: OnceLock<Cluster> = OnceLock::new();
    CLUSTER.get_or_init(|| {
        let cluster = Cluster::around_us();
        ctr(&format!("images import {}", std::env::var("JOBWARDEN_IMAGE").unwrap()));
        cluster.space("pool");
        helm(&cluster, "install --create-namespace --set runnerPools.namespaces={pool}");
        cluster.await_webhooks();
        cluster
    })
}

fn enforced(name: &str, spec: Value) -> Space<'static> {
    let space = cluster().space(name);
    space.policy(enforce(merged(json!({"stuckAfter": "2s"}), spec)));
    space
}

fn shell(script: &str) -> Value {
    template(json!({"command": ["sh", "-c", script]}))
}

fn ctr(arguments: &str) {
    attempt(Command::new("ctr").args(["-n", "k8s.io"]).args(arguments.split(' ')), "").unwrap();
}

/// A device plugin whose first allocation fails. It ends with the cluster.
struct FlakyGpu(Child);

impl FlakyGpu {
    fn start(cluster: &Cluster) -> Self {
        let tools = attempt(&mut Command::new("lab/tools"), "").unwrap();
        let mut plugin = Command::new("python3");
        plugin.args(["lab/flaky_gpu.py", "1"]).env("PYTHONPATH", format!("{}/../python", tools.trim()));
        let plugin = Self(plugin.spawn().unwrap());
        until_eq(|| cluster.client.get("/api/v1/nodes/lab-node")["status"]["allocatable"]["lab.local/gpu"].take(), "8");
        plugin
    }

    /// With `backoffLimit: 0`.
    fn assert_free_retry(&self, space: &Space) {
        let needs_gpu = template(json!({"command": ["true"], "resources": {"limits": {"lab.local/gpu": 1}}}));
        let job = space.create(job("gpu", json!({"template": needs_gpu})));
        space.await_condition(&job, "Complete");
        let guard = space.await_verdict(&job, "Succeeded");
        assert!(
            guard["freeRetries"] == 1 && guard["history"].to_string().contains("GPU has fallen off the bus"),
            "{guard}"
        );
    }
}

impl Drop for FlakyGpu {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
