//! Watches running workloads for signs of progress, with one task for each. The guard's reconcile says what to watch.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use tokio::time::sleep;

use super::culprit;
use crate::{
    api::digest,
    cache::Priority,
    clock,
    controllers::Context,
    policy::{
        self, Facts,
        progress::{Activity, Millis, Reading, Tracker, Watch},
    },
    records::Key,
};

/// So that one large gang leaves room for the others.
const LOOKS_AT_ONCE: usize = 4;

/// Begins, changes or ends the workload's watch, and returns its latest reading.
pub fn keep_watch(facts: &Facts, context: &Arc<Context>) -> Option<Reading> {
    let key = &facts.workload.meta.key;
    let Some(watch) = policy::watch(facts) else {
        context.progress.forget(key);
        return None;
    };
    context.progress.set(key, watch, track(key.clone(), context.clone()))
}

async fn track(key: Key, context: Arc<Context>) {
    let (mut tracker, mut known, epoch) = (Tracker::default(), Reading::default(), Instant::now());
    let elapsed = || epoch.elapsed().as_millis() as Millis;
    let current = || context.progress.get(&key);
    let Some(interval) = current().map(|watch| watch.interval()) else { return };
    // Jitter, so that the logs of workloads that are first seen together are not all read at once.
    let mut next_round = (digest(key.to_string()) % interval.unsigned_abs()) as Millis;
    loop {
        sleep(Duration::from_millis((next_round - elapsed()).max(0).unsigned_abs())).await;
        next_round = elapsed().saturating_add(interval);
        let Some(watch) = current() else { return };
        if context.access(&key).is_err() {
            tracker.stop_clock();
            continue;
        }
        tracker.begin(&watch, elapsed());
        look(&mut tracker, &watch, &context).await;
        let mut reading = tracker.end(&watch, elapsed(), clock::now());
        if matches!(reading.activity, Activity::Hung(_)) && reading.activity != known.activity {
            reading = tracker.name_culprit(culprit::of_hang(&watch.gang, &context).await);
        }
        context.progress.note(&key, reading.clone());
        let before = std::mem::replace(&mut known, reading.clone());
        if before.activity != known.activity || before.longest_gap != known.longest_gap {
            context.queues.of(key.kind).add(key.clone(), Priority::Normal);
        }
    }
}

async fn look(tracker: &mut Tracker, watch: &Watch, context: &Context) {
    let Some(logs) = &context.logs else { return };
    loop {
        let looks = tracker.next_looks(watch);
        if looks.is_empty() {
            return;
        }
        let answers = stream::iter(looks).map(|look| async move {
            let answer = logs.look(&look.run, look.lines, look.bytes).await;
            context.metrics.count_log_request("progress", answer.is_ok());
            (look, answer)
        });
        let mut answers = answers.buffer_unordered(LOOKS_AT_ONCE);
        while let Some((look, answer)) = answers.next().await {
            tracker.take(watch, &look, answer);
        }
    }
}
