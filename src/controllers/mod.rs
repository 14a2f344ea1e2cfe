//! One reconciler for each CRD kind: observe, decide, write if changed, announce.

mod act;
mod events;
mod guard;
mod limiter;
mod policy;
mod pool;
pub mod probe;
mod queue;
mod stopwatch;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::FutureExt;
use tracing::{debug, error, warn};

pub use limiter::Limiter;
pub use policy::create_default_policy;
use queue::Next;
pub use queue::Queue;

use crate::{
    api::{Text, Time},
    cache::{Cache, Record, WatchState},
    cluster::{self, Api, Error},
    operator::Metrics,
    policy::facts::{Key, Kind},
};

/// How many passes run at once, and so how many requests are in flight.
pub const WORKERS: usize = 8;

pub struct Context {
    pub api: Api,
    pub cache: Arc<Cache>,
    pub queue: Arc<Queue>,
    pub metrics: Arc<Metrics>,
    pub limiter: Limiter,
    pub probes: stopwatch::Stopwatches,
    pub audit_only: bool,
    /// `None` if pools are off, and empty if they are on everywhere.
    pub pool_namespaces: Option<Vec<Text>>,
}

impl Context {
    /// Stores our own write at once, so that the next pass does not decide from before it.
    fn remember(&self, record: Record) {
        // If the watch has already shown it deleted, it must not come back.
        if self.cache.store().record(&record.meta().key).is_some() {
            self.cache.apply(record, false);
        }
    }
}

impl Next {
    fn at(time: Option<Time>, pods: usize) -> Self {
        // A pass costs as much as there are pods, so resting in proportion keeps a burst's work linear.
        let rest = Duration::from_micros(500 * pods as u64).clamp(Duration::from_millis(100), Duration::from_secs(5));
        Self { after: time.map(cluster::until), rest }
    }

    fn after(delay: Duration) -> Self {
        Self { after: Some(delay), rest: Duration::ZERO }
    }
}

async fn reconcile(key: &Key, context: &Context) -> Result<Next, Error> {
    if key.kind == Kind::OperatorProbe {
        return probe::reconcile(key, context).await;
    }
    // With a cold cache or a lost watch, nothing is decided.
    let Ok(sight) = context.cache.sight(&key.namespace, Duration::ZERO) else {
        return Ok(Next::after(Duration::from_secs(1)));
    };
    match key.kind {
        // Its records may be stale or missing, so its guards stay as they are until the watch is back.
        kind if context.cache.state(kind, &key.namespace) != Some(WatchState::Live) => Ok(Next::default()),
        Kind::JobPolicy | Kind::ClusterJobPolicy => policy::reconcile(key, context).await,
        Kind::RunnerPool => pool::reconcile(key, sight, context).await,
        _ => guard::reconcile(key, sight, context).await,
    }
}

/// Takes keys from the queue until that is closed.
pub async fn work(context: Arc<Context>) {
    while let Some(key) = context.queue.next().await {
        let started = Instant::now();
        let outcome = std::panic::AssertUnwindSafe(reconcile(&key, &context)).catch_unwind().await;
        let (namespace, object) = (&key.namespace, &key);
        let (result, next) = match outcome {
            Ok(Ok(next)) => ("ok", Some(next)),
            Ok(Err(error)) if error.is_stale() => {
                debug!(%namespace, %object, %error, "overtaken by a change");
                ("conflict", None)
            }
            Ok(Err(error)) => {
                warn!(%namespace, %object, %error, "the pass failed, and will be repeated");
                ("error", None)
            }
            Err(_) => {
                error!(%namespace, %object, "the pass panicked");
                ("error", None)
            }
        };
        context.metrics.count_pass(key.kind, result, started.elapsed());
        context.queue.done(&key, next);
    }
}
