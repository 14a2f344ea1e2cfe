//! Reads a live cluster once, with whatever rights the user has.

use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use super::{output, snapshot::Snapshot};
use crate::{
    api::Text,
    cluster::{self, Api, Error},
    controllers::probe,
    policy::facts::{Key, Kind, Kinds},
};

const CONCURRENT_LISTS: usize = 4;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

/// An empty namespace means all.
pub async fn read(api: &Api, namespace: &Text) -> anyhow::Result<Snapshot> {
    let shared = Mutex::new((Snapshot::default(), 0, Instant::now()));
    let served = api.discovery().borrow().clone();
    let list = async |kind: Kind| {
        if kind == Kind::Namespace && !namespace.is_empty() {
            // A user who may not list namespaces can often read their own.
            let record = api.get_record(&Key::new(kind, &Text::EMPTY, namespace)).await?;
            shared.lock().0.store.insert(record);
            return Ok(());
        }
        let mut pages = std::pin::pin!(api.pages(kind, namespace, &[]));
        while let Some(page) = pages.try_next().await? {
            let (snapshot, count, shown) = &mut *shared.lock();
            *count += page.records.len();
            page.records.into_iter().for_each(|record| snapshot.store.insert(record));
            if shown.elapsed() >= PROGRESS_INTERVAL {
                output::progress(&format!("Listing {}: {count} objects so far", kind.resource()));
                *shown = Instant::now();
            }
        }
        Ok::<_, Error>(())
    };
    let wanted = Kind::ALL.iter().copied().filter(|kind| !matches!(kind, Kind::Lease | Kind::Deployment));
    let (present, absent): (Vec<_>, Vec<_>) = wanted.partition(|kind| served.version(*kind).is_some());
    let results: Vec<_> =
        stream::iter(present).map(async |kind| (kind, list(kind).await)).buffered(CONCURRENT_LISTS).collect().await;
    output::progress("");

    let mut snapshot = shared.into_inner().0;
    let (mut complete, mut hidden): (Kinds, Kinds) = (absent.into_iter().collect(), Kinds::default());
    for (kind, result) in results {
        match result.map_err(|error| (error.code(), error)) {
            Err((Some(404), _)) if kind == Kind::Namespace => bail!("there is no namespace {namespace:?}"),
            Ok(()) | Err((Some(404), _)) => complete = complete.with(kind),
            // Another project's CRD may be broken, as when its conversion webhook is down.
            Err((Some(code), _)) if code == 403 || kind.is_custom() => hidden = hidden.with(kind),
            Err((_, error)) => return Err(error).with_context(|| format!("cannot list {}", kind.resource())),
        }
    }
    if Kind::guarded().all(|kind| hidden.has(kind) || served.version(kind).is_none()) {
        let place = if namespace.is_empty() {
            "across all namespaces. Try -n".into()
        } else {
            format!("in namespace {namespace:?}")
        };
        bail!("you may not list jobs.batch, or any other workloads, {place}");
    }
    snapshot.now = cluster::now();
    for each in snapshot.probes_in_use() {
        let seen = probe::look(&each, api).await.context("cannot look for the workloads' operators")?;
        hidden = seen.forbidden.iter().fold(hidden, |hidden, kind| hidden.with(*kind));
        snapshot.judge_probe(&each, &seen);
    }
    (snapshot.sight.complete, snapshot.sight.hidden) = (complete, hidden);
    Ok(snapshot)
}
