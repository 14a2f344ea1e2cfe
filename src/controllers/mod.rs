//! One kube-runtime reconciler for each CRD kind: gather the facts, decide, write what has changed, and act.

mod actions;
mod context;
mod events;
mod guard;
mod node;
mod notices;
mod policy;
mod pool;
mod probe;
mod resync;
mod runtime;
mod webhook_check;
mod workload_kind;

use std::{sync::Arc, time::Duration};

use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};
use tracing::error;

use crate::records::{Kind, Scope};
pub use actions::holds::{Holds, Refused};
pub use context::{Context, Queues, limiter::Limiter};
pub use policy::create_default_policy;

const FIRST_PROBES: Duration = Duration::from_secs(6);
const FIRST_PASS: Duration = Duration::from_secs(120);
const FIRST_PASS_POLL: Duration = Duration::from_millis(200);

/// One term as the leader: starts the controllers in `tasks`, and then keeps probes and declarations in step with what
/// is installed. The controllers end once the queues are closed.
pub async fn lead(context: &Arc<Context>, tasks: &mut JoinSet<()>) {
    context.lease_timers.clear();
    context.progress.clear();
    // An API server that has just started may turn the probes' lists away for minutes.
    let _ = timeout(FIRST_PROBES, probe::settle(context)).await;
    context.queues.open();
    context.cache.requeue_everything(&Scope::Cluster);
    tasks.spawn(runtime::run(Kind::JOB_GUARD, guard::reconcile, context.clone()));
    tasks.spawn(runtime::run(Kind::JOB_POLICY, policy::reconcile, context.clone()));
    tasks.spawn(runtime::run(Kind::CLUSTER_JOB_POLICY, policy::reconcile, context.clone()));
    tasks.spawn(runtime::run(Kind::RUNNER_POOL, pool::reconcile, context.clone()));
    tasks.spawn(runtime::run(Kind::OPERATOR_PROBE, probe::reconcile, context.clone()));
    tasks.spawn(runtime::run(Kind::WORKLOAD_KIND, workload_kind::reconcile, context.clone()));
    tasks.spawn(judge_nodes(context.clone()));
    for receiver in &context.notifier.receivers {
        tasks.spawn(notices::keep_sending(receiver.clone(), context.clone()));
    }
    tokio::select! {
        () = follow_discovery(context) => {}
        () = webhook_check::repeat(context) => {}
        () = resync::repeat(&context.cache, resync::PERIOD) => {}
        _ = tasks.join_next() => error!("a controller has stopped, so all are started again"),
    }
}

/// It waits until the workloads have been seen, since failures without the successes beside them would mislead.
async fn judge_nodes(context: Arc<Context>) {
    let first_pass = async {
        while context.queues.of(Kind::JOB_GUARD).depth() > 0 {
            sleep(FIRST_PASS_POLL).await;
        }
    };
    let _ = timeout(FIRST_PASS, first_pass).await;
    runtime::run(Kind::NODE_GUARD, node::reconcile, context).await;
}

/// Reconciles every probe and declaration now, and again whenever a kind is installed or removed. It never ends.
async fn follow_discovery(context: &Context) {
    let mut discovered = context.cluster.discovery.changes();
    loop {
        context.cache.requeue_probes_and_declarations();
        let _ = discovered.changed().await;
    }
}
