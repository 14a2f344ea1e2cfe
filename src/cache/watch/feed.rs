//! The watch loop, which both the operator's cache and `jobwarden wait` run.

use std::{
    pin::pin,
    time::{Duration, Instant},
};

use futures::StreamExt;
use kube::runtime::watcher::Event;
use tokio::time::sleep;

use super::health::Watch;
use crate::{
    client::{Cluster, Error, Progress},
    ingest::{Slim, reading},
};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const MAX_RETRY: Duration = Duration::from_secs(5);

/// Gives each event and error of a watch to `take`, until that returns `false`. After an error it waits, and tries again.
pub async fn feed(
    cluster: &Cluster,
    Watch { kind, scope }: &Watch,
    on_progress: impl Fn(Progress) + Clone + Send + Sync + 'static,
    mut take: impl FnMut(Result<Event<Slim>, Error>) -> bool,
) {
    let follow = async {
        let mut events = pin!(cluster.watcher(*kind, scope, on_progress));
        let (mut retry, mut retried_at) = (FIRST_RETRY, Instant::now());
        while let Some(event) = events.next().await {
            let has_failed = event.is_err();
            if !take(event) {
                return;
            }
            if has_failed {
                retry = if retried_at.elapsed() > MAX_RETRY { FIRST_RETRY } else { (retry * 2).min(MAX_RETRY) };
                sleep(retry).await;
                retried_at = Instant::now();
            }
            // A burst of events must not starve the webhooks, which share our threads.
            tokio::task::consume_budget().await;
        }
    };
    reading(*kind, &cluster.registry, follow).await;
}
