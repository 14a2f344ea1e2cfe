//! Behaviour against a real API server and controller manager, with the operator running as the chart's ServiceAccount.
//!
//! There is no kubelet, so the tests write pod status themselves. `tests/real_kubelet` has one.

mod actions;
mod blindness;
mod check;
mod client;
mod credentials;
mod declared;
mod differential;
mod election;
mod faults;
mod healing;
mod install;
mod keeping;
mod kinds;
mod leading;
mod liveness;
mod logs;
mod losses;
mod metrics;
mod notices;
mod one_answer;
mod parking;
mod pools;
mod preflight;
mod reach;
mod release;
mod resources;
mod restart;
mod retired_lease;
mod retries;
mod scheduler;
mod setbacks;
mod slow_requests;
#[path = "../support/mod.rs"]
mod support;
mod upgrade;
mod waiting;
mod watching;
mod webhook_url;

use std::sync::{Arc, Mutex, OnceLock, Weak};

use serde_json::{Value, json};
use support::*;

const POOL_NAMESPACES: [&str; 5] = ["pool-parks", "pool-replaces", "pool-scales", "pool-backs-off", "pool-refused"];

/// For tests that stay inside a namespace of their own.
fn shared() -> &'static (Cluster, Operator) {
    static SHARED: OnceLock<&(Cluster, Operator)> = OnceLock::new();
    SHARED.get_or_init(|| {
        let (send, receive) = std::sync::mpsc::channel();
        // The operator lasts as long as the thread that starts it.
        std::thread::spawn(move || {
            let cluster = Cluster::boot();
            POOL_NAMESPACES.into_iter().for_each(|name| drop(cluster.space(name)));
            let values =
                format!("--set defaultPolicy=false --set runnerPools.namespaces={{{}}}", POOL_NAMESPACES.join(","));
            let operator = cluster.install(&values).start("--lease-duration=60s");
            send.send(&*Box::leak(Box::new((cluster, operator)))).unwrap();
            loop {
                std::thread::park();
            }
        });
        receive.recv().unwrap()
    })
}

fn space(name: &str) -> Space<'static> {
    let cluster = &shared().0;
    if POOL_NAMESPACES.contains(&name) { Space { cluster, name: name.into() } } else { cluster.space(name) }
}

/// A namespace with a policy in `Enforce` whose grace period is short.
fn enforced(name: &str, spec: Value) -> Space<'static> {
    let space = space(name);
    space.policy(enforce(merged(json!({"stuckAfter": "1s"}), spec)));
    space
}

/// For tests that each run an operator of their own in one namespace, or none. It has the CRDs.
///
/// It lasts only while a test uses it, since few clusters may run at once.
fn cluster_without_operator() -> Arc<Cluster> {
    static IN_USE: Mutex<Weak<Cluster>> = Mutex::new(Weak::new());
    let mut in_use = IN_USE.lock().unwrap();
    if let Some(cluster) = in_use.upgrade() {
        return cluster;
    }
    let cluster = Arc::new(Cluster::boot());
    cluster.run("kubectl apply --server-side -f -", &attempt(&mut cluster.jobwarden("crds"), "").unwrap()).unwrap();
    cluster.run("kubectl wait --for=condition=Established crd --all", "").unwrap();
    *in_use = Arc::downgrade(&cluster);
    cluster
}

/// A namespace with a policy in `Audit`, for an operator that has yet to start.
fn audited<'a>(cluster: &'a Cluster, name: &str) -> Space<'a> {
    let space = cluster.space(name);
    space.create(ours("JobPolicy", "policy", json!({"mode": "Audit"})));
    space
}
