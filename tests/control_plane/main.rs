//! Behaviour against a real API server and controller manager, with the operator running as the chart's ServiceAccount.
//!
//! There is no kubelet, so the tests write pod status themselves. `tests/node` has one.

mod actions;
mod check;
mod differential;
mod faults;
mod install;
mod kinds;
mod liveness;
mod parking;
mod pools;
mod resources;
mod restart;
mod retries;
#[path = "../support/mod.rs"]
mod support;

use std::sync::OnceLock;

use serde_json::{Value, json};
use support::*;

const POOL_NAMESPACES: [&str; 4] = ["pool-parks", "pool-scales", "pool-backs-off", "pool-refused"];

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
