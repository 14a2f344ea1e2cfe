//! The `RunnerPool` reconciler.

use std::{collections::HashMap, sync::Arc};

use serde_json::json;
use tracing::info;

use super::{Context, Next, events};
use crate::{
    api::{PoolStatus, names},
    cache::Record,
    cluster::{self, Error, Patch},
    policy::{
        Announcement,
        facts::{Key, Kind, Meta, Pod, Sight},
        pool::{self, Pool, PoolDecision},
    },
    workloads,
};

pub async fn reconcile(key: &Key, sight: Sight, context: &Context) -> Result<Next, Error> {
    let is_listed = |namespaces: &Vec<_>| namespaces.is_empty() || namespaces.contains(&key.namespace);
    let enabled = context.pool_namespaces.as_ref().is_some_and(is_listed);
    let Some(mut pool) = context.cache.store().get::<Pool>(key).cloned() else { return Ok(Next::default()) };
    let mut pods: Vec<_> = context.cache.store().owned::<Pod>(key, Kind::Pod..=Kind::Pod).cloned().collect();
    let decide = |pool: &Pool, pods: &[Arc<Pod>]| {
        let facts = context.cache.store().pool_facts(pool, pods.iter().cloned(), sight);
        pool.decide(&facts, enabled, cluster::now())
    };
    let mut decision = decide(&pool, &pods);
    // The cache may not show the pods that we made a moment ago, so a creation is decided from the API server's own list.
    if decision.create_runners > 0 || decision.create_listener {
        pods = live_pods(&pool, pods, context).await?;
        pool = context.api.get_record(key).await?.as_::<Pool>().cloned().ok_or_else(|| Error::stale(key))?;
        decision = decide(&pool, &pods);
    }
    let mut meta = write(&pool.workload.meta, &pool.status, &decision.status, context).await?;
    for announcement in &decision.announcements {
        info!(namespace = %key.namespace, pool = %key.name, "{}", announcement.message);
        events::send(&pool.workload, announcement, context).await;
    }
    context.metrics.count_parking(pool.status.parked.as_ref(), decision.status.parked.as_ref());
    if decision.clear_release {
        let record = context
            .api
            .patch(&meta, Patch::Merge, json!({"metadata": {"annotations": {names::RELEASE: null}}}))
            .await?;
        meta = record.meta().clone();
        context.remember(record);
    }
    for pod in &decision.delete {
        // A runner that has changed since may have taken work.
        context.api.delete(&pod.meta, !pod.has_ended(), None).await?;
    }
    create(&pool, &meta, &decision, context).await?;
    Ok(Next::at(decision.look_again, pods.len()))
}

/// The pool's pods as they are now, with those that the cache remembers as gone.
async fn live_pods(pool: &Pool, cached: Vec<Arc<Pod>>, context: &Context) -> Result<Vec<Arc<Pod>>, Error> {
    let selector = format!("{}={}", names::POOL_LABEL, pool.label());
    let listed =
        context.api.list(Kind::Pod, &pool.workload.meta.key.namespace, &[("labelSelector", &selector)]).await?;
    let mut live: HashMap<_, _> =
        listed.iter().filter_map(Record::as_::<Pod>).map(|pod| (pod.meta.uid.clone(), pod.clone())).collect();
    for pod in cached {
        // One that is not listed is gone, or has lost its label. It keeps its place until the watch says which.
        if live.get(&pod.meta.uid).is_none_or(|listed| listed.meta.version <= pod.meta.version) {
            live.insert(pod.meta.uid.clone(), pod);
        }
    }
    Ok(live.into_values().collect())
}

async fn write(meta: &Meta, old: &PoolStatus, new: &PoolStatus, context: &Context) -> Result<Meta, Error> {
    if old == new {
        return Ok(meta.clone());
    }
    let record = context.api.replace_status(meta, new).await?;
    let meta = record.meta().clone();
    context.remember(record);
    Ok(meta)
}

async fn create(pool: &Pool, meta: &Meta, decision: &PoolDecision, context: &Context) -> Result<(), Error> {
    let post = async |role, origin: &str| {
        context.api.post(Kind::Pod, &meta.key.namespace, &workloads::pool::pod(pool, role, origin)).await
    };
    // A webhook that cannot be reached is reported as a 500.
    let is_refusal = |error: &Error| matches!(error.code(), Some(400 | 403 | 422 | 500));
    let mut refusal = None;
    for _ in 0..decision.create_runners {
        match post(names::RUNNER, &pool::origin(&decision.status)).await {
            Err(error) if is_refusal(&error) => {
                refusal = Some(error.to_string());
                break;
            }
            other => drop(other?),
        }
    }
    if decision.create_runners > 0 {
        write(
            meta,
            &decision.status,
            &pool::after_creation(&decision.status, refusal.as_deref(), cluster::now()),
            context,
        )
        .await?;
    }
    if let Some(origin) = pool.listener.as_ref().filter(|_| decision.create_listener)
        && let Err(error) = post(names::LISTENER, origin).await
    {
        if is_refusal(&error) {
            events::send(
                &pool.workload,
                &Announcement::new("ListenerRefused", true, error.to_string(), origin),
                context,
            )
            .await;
        }
        return Err(error);
    }
    Ok(())
}
