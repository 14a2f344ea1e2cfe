//! Reads a live cluster once, with whatever rights the user has.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::ListParams;
use parking_lot::Mutex;

use super::{output, snapshot::Snapshot};
use crate::{
    client::{self, Cluster, Error},
    clock,
    policy::{Access, Observer},
    records::{Key, Kind, Scope},
};

const CONCURRENT_LISTS: usize = 4;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

/// `may_be_new` says that the namespace need not exist yet.
pub async fn read(cluster: &Cluster, scope: &Scope, may_be_new: bool) -> anyhow::Result<Snapshot> {
    let (registry, mut snapshot) = (cluster.registry.get(), Snapshot::default());
    snapshot.store.set_registry(registry.clone());
    let shared = Mutex::new((snapshot, 0, Instant::now()));
    let list = async |kind: Kind| {
        if kind == Kind::NAMESPACE
            && let Scope::Namespace(name) = scope
        {
            // A user who may not list namespaces can often read their own.
            let record = cluster.get(&Key::cluster_scoped(kind, name)).await?;
            shared.lock().0.store.insert(record);
            return Ok(());
        }
        let mut pages = std::pin::pin!(cluster.pages(kind, scope, ListParams::default()));
        while let Some(page) = pages.try_next().await? {
            let (snapshot, count, shown) = &mut *shared.lock();
            *count += page.len();
            page.into_iter().for_each(|record| snapshot.store.insert(record));
            if shown.elapsed() >= PROGRESS_INTERVAL {
                output::progress(&format!("Listing {}: {count} objects so far", kind.resource()));
                *shown = Instant::now();
            }
        }
        Ok::<_, Error>(())
    };
    let is_served = |kind| cluster.discovery.version(kind).is_some();
    let (present, absent): (Vec<_>, Vec<_>) = registry.listed().partition(|kind| is_served(*kind));
    let results: Vec<_> =
        stream::iter(present).map(async |kind| (kind, list(kind).await)).buffered(CONCURRENT_LISTS).collect().await;
    output::progress("");

    let mut snapshot = shared.into_inner().0;
    let mut access = Access {
        observer: Observer::Snapshot,
        complete: absent.into_iter().collect(),
        minor_version: cluster.discovery.minor_version(),
        ..Access::default()
    };
    for (kind, result) in results {
        match (result.map_err(|error| (error.code(), error)), scope) {
            (Err((Some(404), _)), Scope::Namespace(name)) if kind == Kind::NAMESPACE && !may_be_new => {
                bail!("there is no namespace \"{name}\"")
            }
            (Ok(()) | Err((Some(404), _)), _) => access.complete.insert(kind),
            // Another project's CRD may be broken, as when its conversion webhook is down.
            (Err((Some(code), _)), _) if code == 403 || kind.is_custom || kind.is_optional() => {
                access.hidden.insert(kind)
            }
            (Err((_, error)), _) => return Err(error).with_context(|| format!("cannot list {}", kind.resource())),
        };
    }
    if registry.guarded().all(|kind| access.hides(kind) || !is_served(kind)) {
        let hint = if *scope == Scope::Cluster { ". Try -n" } else { "" };
        bail!("you may not list jobs.batch, or any other workloads, {scope}{hint}");
    }
    snapshot.now = clock::now();
    for probe in snapshot.probes_in_use() {
        let seen = client::observe(&probe, cluster).await.context("cannot look for the workloads' operators")?;
        access.hidden.extend(seen.forbidden);
        snapshot.update_probe(&probe, &seen);
    }
    snapshot.access = Arc::new(access);
    Ok(snapshot)
}
