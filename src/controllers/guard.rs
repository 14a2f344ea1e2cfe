//! The `JobGuard` reconciler: one pass over one workload.

use serde_json::json;
use tracing::info;

use super::{Context, Next, act, events};
use crate::{
    api::{GuardStatus, names},
    cache::guard_key,
    cluster::{self, Error},
    policy::{
        self,
        facts::{Guard, Key, Kind, Meta, Sight, Workload},
    },
};

pub async fn reconcile(key: &Key, sight: Sight, context: &Context) -> Result<Next, Error> {
    let now = cluster::now();
    let (facts, guard, is_closing) = {
        let store = context.cache.store();
        let is_closing = store.namespace(&key.namespace).is_some_and(|namespace| namespace.meta.is_deleting());
        (store.facts(key, sight, now), store.get::<Guard>(&guard_key(key)).cloned(), is_closing)
    };
    if is_closing {
        return Ok(Next::default());
    }
    let selected = facts.as_ref().filter(|facts| facts.policy.is_some()).map(|facts| &facts.workload);
    let mut stored = guard.as_ref().map(|guard| guard.meta.clone());
    if let Some(guard) = guard.filter(|guard| selected.is_none_or(|workload| workload.meta.uid != guard.workload_uid)) {
        context.api.delete(&guard.meta, false, None).await?;
        context.cache.change(|mirror| mirror.remove(Guard::clone(&guard).into()));
        stored = None;
    }
    let Some(facts) = &facts else { return Ok(Next::default()) };

    let decision = policy::decide(facts, now);
    let workload = &facts.workload;
    if selected.is_some() && facts.previous.as_deref() != Some(&decision.status) && !workload.meta.is_deleting() {
        write(workload, stored, &decision.status, context).await?;
        context.metrics.count_decision(key.kind, &decision);
        if facts.previous.as_ref().is_some_and(|old| old.phase != decision.status.phase) {
            info!(namespace = %key.namespace, workload = %key, phase = ?decision.status.phase, cause = %decision.status.cause, "the phase has changed");
        }
        for announcement in &decision.announcements {
            events::send(workload, announcement, context).await;
        }
    }
    let mut next =
        Next::at(decision.look_again, facts.pods.len() + facts.runs.iter().map(|run| run.pods.len()).sum::<usize>());
    for each in decision.acts.iter().filter(|_| !context.audit_only) {
        if let Some(delay) = act::take(each, facts, context).await? {
            next.after = next.after.into_iter().chain([delay]).min();
            break;
        }
    }
    Ok(next)
}

async fn write(
    workload: &Workload,
    stored: Option<Meta>,
    status: &GuardStatus,
    context: &Context,
) -> Result<(), Error> {
    let key = guard_key(&workload.meta.key);
    let meta = match stored {
        Some(meta) => meta,
        None => {
            let reference = json!({"apiVersion": workload.api_version, "kind": workload.kind().name(), "name": workload.name(), "uid": workload.meta.uid});
            let metadata = json!({"name": key.name, "ownerReferences": [reference]});
            let guard = json!({"apiVersion": names::API_VERSION, "kind": "JobGuard", "metadata": metadata, "spec": {"workload": reference}});
            let created = context.api.create(Kind::JobGuard, &key.namespace, &guard).await?;
            let meta = created.meta().clone();
            context.cache.apply(created, false);
            meta
        }
    };
    match context.api.replace_status(&meta, status).await {
        Ok(record) => context.remember(record),
        Err(error) => {
            if error.code() == Some(404) {
                context.cache.change(|mirror| {
                    mirror.remove(Guard { meta, workload_uid: Default::default(), status: None }.into())
                });
            }
            return Err(error);
        }
    }
    Ok(())
}
