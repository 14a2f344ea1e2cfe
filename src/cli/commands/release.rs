//! `jobwarden release`: annotates a parked workload, a pool or a NodeGuard for release, and removes our node taint.

use std::io::Write;

use anyhow::{Context, bail, ensure};
use clap::Args;
use kube::api::ListParams;
use serde_json::json;

use crate::{
    api::{Text, names},
    cli::input::{Connection, Declarations, Target, target::Words},
    client::{Cluster, Error, Patch},
    clock,
    ingest::Record,
    records::{Key, Kind, Node, Scope},
};

const ATTEMPTS: usize = 5;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    target: Words,
    /// As `release nodes --all`: remove jobwarden's taint from every node
    #[arg(long)]
    all: bool,
}

pub async fn run(options: &Options, connection: &Connection, out: &mut impl Write) -> anyhow::Result<()> {
    if options.all {
        ensure!(options.target.is_all_nodes(), "--all is only for `jobwarden release nodes --all`");
        return all_nodes(&connection.connect().await?, out).await;
    }
    ensure!(!options.target.is_all_nodes(), "name a node, as in node/gpu-7, or give --all");
    let wanted = options.target.parse()?;
    let cluster = connection.connect().await?;
    if wanted.is_node() { node(&wanted.name, &cluster, out).await } else { workload(&wanted, &cluster, out).await }
}

fn annotation() -> Patch {
    Patch::Merge(json!({"metadata": {"annotations": {names::RELEASE: clock::now()}}}))
}

async fn all_nodes(cluster: &Cluster, out: &mut impl Write) -> anyhow::Result<()> {
    let nodes = cluster.list(Kind::NODE, &Scope::Cluster, ListParams::default()).await.context("cannot list nodes")?;
    let held = nodes.iter().filter_map(Record::as_::<Node>).filter(|node| node.quarantined_until().is_some());
    let mut count = 0;
    for node in held {
        count += usize::from(untaint(node.name(), cluster).await?);
    }
    Ok(writeln!(out, "jobwarden's taint is removed from {count} of {} nodes", nodes.len())?)
}

/// The taint is removed here too, so that this works while the operator is down.
async fn node(name: &Text, cluster: &Cluster, out: &mut impl Write) -> anyhow::Result<()> {
    let had_guard = annotate_node_guard(name, cluster).await?;
    let what = match (untaint(name, cluster).await, had_guard) {
        (Ok(true), _) => "is released, and its taint is removed",
        (Ok(false), true) => "is released: its faults so far no longer count",
        (Ok(false), false) => "has no fault on record and no taint, so there is nothing to release",
        (Err(error), true) if error.downcast_ref::<Error>().and_then(Error::code) == Some(403) => {
            "is released, and the operator will remove any taint"
        }
        (Err(error), _) => return Err(error),
    };
    Ok(writeln!(out, "Node/{name} {what}")?)
}

/// Returns whether there is one.
async fn annotate_node_guard(name: &Text, cluster: &Cluster) -> anyhow::Result<bool> {
    let key = Key::cluster_scoped(Kind::NODE_GUARD, name);
    for _ in 0..ATTEMPTS {
        let annotated = async { cluster.patch(cluster.get(&key).await?.meta(), annotation()).await };
        match annotated.await {
            Err(error) if error.code() == Some(404) => return Ok(false),
            Err(error) if error.code() == Some(409) => {}
            result => return result.map(|_| true).with_context(|| format!("cannot annotate {key}")),
        }
    }
    bail!("{key} kept changing while it was being annotated. Try again")
}

/// Returns whether it had our taint.
async fn untaint(name: &Text, cluster: &Cluster) -> anyhow::Result<bool> {
    let key = Key::cluster_scoped(Kind::NODE, name);
    for _ in 0..ATTEMPTS {
        let record = cluster.get(&key).await.with_context(|| format!("cannot read {key}"))?;
        let Some(node) = record.as_::<Node>().filter(|node| node.quarantined_until().is_some()) else {
            return Ok(false);
        };
        match cluster.set_quarantine(node, None).await {
            Err(error) if error.is_stale() => {}
            result => return result.map(|_| true).with_context(|| format!("cannot remove the taint from {key}")),
        }
    }
    bail!("{key} kept changing while its taint was being removed. Try again")
}

/// Two kinds may share a name, as Kubernetes' Job and Volcano's do, and a write must not guess between them.
async fn the_one_meant(wanted: &Target, cluster: &Cluster) -> anyhow::Result<Key> {
    let kinds = wanted.kinds(&cluster.registry.get())?;
    let key_of = |kind: Kind| Key::new(kind, &cluster.client.default_namespace().into(), &wanted.name);
    let mut found = Vec::new();
    for kind in kinds.iter().copied().filter(|kind| kinds.len() > 1 && cluster.discovery.version(*kind).is_some()) {
        match cluster.get(&key_of(kind)).await {
            Ok(_) => found.push(kind),
            // What the user may not read, the user cannot release.
            Err(error) if matches!(error.code(), Some(403 | 404)) => {}
            Err(error) => return Err(error).with_context(|| format!("cannot read {}", key_of(kind))),
        }
    }
    let choices: Vec<_> = found.iter().map(|kind| format!("{}/{}", kind.resource(), wanted.name)).collect();
    ensure!(found.len() < 2, "workloads of several kinds have that name: choose {}", choices.join(" or "));
    Ok(key_of(found.pop().unwrap_or(kinds[0])))
}

async fn workload(wanted: &Target, cluster: &Cluster, out: &mut impl Write) -> anyhow::Result<()> {
    cluster.registry.set(Declarations::of_cluster(cluster).await?.registry());
    let key = the_one_meant(wanted, cluster).await?;
    for _ in 0..ATTEMPTS {
        let record =
            cluster.get(&key).await.with_context(|| format!("cannot read {key} in namespace \"{}\"", key.namespace))?;
        let is_parked = match &record {
            Record::Pool(pool) => pool.status.parked.is_some(),
            Record::Workload(workload) => workload.parked.is_some(),
            _ => false,
        };
        if !is_parked {
            return Ok(writeln!(out, "{key} is not parked, so there is nothing to release")?);
        }
        match cluster.patch(record.meta(), annotation()).await {
            Err(error) if error.code() == Some(409) => continue,
            result => result.with_context(|| format!("cannot annotate {key}"))?,
        };
        return Ok(writeln!(out, "{key} is annotated with {}, and the operator will release it", names::RELEASE)?);
    }
    bail!("{key} kept changing while it was being annotated. Try again")
}
