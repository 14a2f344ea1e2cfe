//! Reads a live cluster, with whatever rights the user has.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::ListParams;
use parking_lot::Mutex;

use crate::{
    cli::{output, snapshot::Snapshot},
    client::{self, Cluster, Error},
    clock,
    ingest::Record,
    policy::{Access, Observer},
    records::{Key, Kind, Pod, PodPhase, Scope},
};

const CONCURRENT_LISTS: usize = 4;
const WORTH_SHOWING: usize = 500;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

/// `may_be_new` says that the namespace need not exist yet.
pub async fn read(cluster: &Cluster, scope: &Scope, may_be_new: bool) -> anyhow::Result<Snapshot> {
    let (registry, mut snapshot) = (cluster.registry.get(), empty(cluster, scope));
    list(&mut snapshot, cluster, scope, registry.listed().collect()).await?;
    if let Scope::Namespace(name) = scope
        && snapshot.store.namespace(name).is_none()
        && snapshot.access.sees_all(Kind::NAMESPACE)
        && !may_be_new
    {
        bail!("there is no namespace \"{name}\"");
    }
    if registry.guarded().all(|kind| snapshot.access.hides(kind) || cluster.discovery.version(kind).is_none()) {
        let hint = if *scope == Scope::Cluster { ". Try -n" } else { "" };
        bail!("you may not list jobs.batch, or any other workloads, {scope}{hint}");
    }
    add_node_events(&mut snapshot, cluster, scope).await?;
    observe_operators(&mut snapshot, cluster).await?;
    Ok(snapshot)
}

/// A Node's Events are in the namespace `default`, and may show that a pod in another one was not at fault.
pub async fn add_node_events(snapshot: &mut Snapshot, cluster: &Cluster, scope: &Scope) -> anyhow::Result<()> {
    let home = Scope::Namespace("default".into());
    let is_troubled = |pod: &Arc<Pod>| pod.phase == PodPhase::Failed || pod.meta.is_deleting();
    if scope.overlaps(&home) || !snapshot.store.all(Kind::POD, scope).any(is_troubled) {
        return Ok(());
    }
    match cluster.list(Kind::EVENT, &home, ListParams::default().fields("involvedObject.kind=Node")).await {
        Ok(events) => events.into_iter().for_each(|event| snapshot.store.insert(event)),
        Err(error) if error.code() == Some(403) => {
            let note = "Could not list events in namespace \"default\", so a failure that only its node's Events explain is missed.";
            snapshot.notes.push(note.into());
        }
        Err(error) => return Err(error).context("cannot list the Nodes' Events"),
    }
    Ok(())
}

/// It knows that there are no objects of the kinds that the cluster does not serve.
pub fn empty(cluster: &Cluster, scope: &Scope) -> Snapshot {
    let (registry, mut snapshot) = (cluster.registry.get(), Snapshot::default());
    snapshot.access = Arc::new(Access {
        observer: Observer::Snapshot,
        complete: registry.listed().filter(|kind| cluster.discovery.version(*kind).is_none()).collect(),
        omits_namespaces: *scope != Scope::Cluster,
        minor_version: cluster.discovery.minor_version(),
        ..Access::default()
    });
    snapshot.store.set_registry(registry);
    snapshot
}

/// Replaces the snapshot's records of these kinds.
pub async fn list(snapshot: &mut Snapshot, cluster: &Cluster, scope: &Scope, kinds: Vec<Kind>) -> anyhow::Result<()> {
    let progress = Mutex::new((0, Instant::now()));
    let list = async |kind: Kind| {
        if kind == Kind::NAMESPACE
            && let Scope::Namespace(name) = scope
        {
            // A user who may not list namespaces can often read their own.
            return Ok(vec![cluster.get(&Key::cluster_scoped(kind, name)).await?]);
        }
        let (mut pages, mut records) = (std::pin::pin!(cluster.pages(kind, scope, ListParams::default())), Vec::new());
        while let Some(page) = pages.try_next().await? {
            let (count, shown) = &mut *progress.lock();
            *count += page.len();
            records.extend(page);
            if *count >= WORTH_SHOWING && shown.elapsed() >= PROGRESS_INTERVAL {
                output::progress(&format!("Listing {}: {count} objects so far", kind.resource()));
                *shown = Instant::now();
            }
        }
        Ok::<_, Error>(records)
    };
    let served = kinds.into_iter().filter(|kind| cluster.discovery.version(*kind).is_some());
    let results: Vec<_> =
        stream::iter(served).map(async |kind| (kind, list(kind).await)).buffered(CONCURRENT_LISTS).collect().await;
    output::progress("");
    results.into_iter().try_for_each(|(kind, result)| take_in(snapshot, kind, result))
}

pub fn take_in(snapshot: &mut Snapshot, kind: Kind, listed: Result<Vec<Record>, Error>) -> anyhow::Result<()> {
    let records = match listed.map_err(|error| (error.code(), error)) {
        Ok(records) => Some(records),
        Err((Some(404), _)) => Some(Vec::new()),
        // Another project's CRD may be broken, as when its conversion webhook is down.
        Err((Some(code), _)) if code == 403 || kind.is_custom || kind.is_optional() => None,
        Err((_, error)) => return Err(error).with_context(|| format!("cannot list {}", kind.resource())),
    };
    snapshot.set_visible(kind, records.is_some());
    let earlier: Vec<_> = snapshot.store.entries(kind, &Scope::Cluster).map(|(key, ..)| key.clone()).collect();
    earlier.iter().for_each(|key| drop(snapshot.store.take(key)));
    records.into_iter().flatten().for_each(|record| snapshot.store.insert(record));
    Ok(())
}

pub async fn observe_operators(snapshot: &mut Snapshot, cluster: &Cluster) -> anyhow::Result<()> {
    snapshot.now = clock::now();
    for probe in snapshot.probes_in_use() {
        let seen = client::observe(&probe, cluster).await.context("cannot look for the workloads' operators")?;
        Arc::make_mut(&mut snapshot.access).hidden.extend(seen.forbidden);
        snapshot.update_probe(&probe, &seen);
    }
    Ok(())
}
