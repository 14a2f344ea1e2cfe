//! The writes that keep a lost pod from being charged. The leader makes them, and so does a replica that holds a verdict.

use std::sync::Arc;

use serde_json::json;

use crate::{
    api::{PodRestart, Text, names},
    cache::Cache,
    client::{Cluster, Error, Patch},
    clock,
    ingest::Record,
    kinds::{Failure, patches},
    policy::Cause,
    records::{Meta, Pod, Workload},
};

/// For a write that comes at the very time that the gang's operator rewrites its status.
const ATTEMPTS: usize = 5;

/// Marks the pod, and takes off the finalizer by which its Job would count it. Returns whether that finalizer is gone.
pub async fn untrack(pod: &Meta, cause: Cause, message: &str, rule: &Text, cluster: &Cluster) -> Result<bool, Error> {
    let conditions = patches::pod_conditions(cause.name(), message, Some(rule), clock::now());
    let patch = patches::untracked(json!({"status": {"conditions": conditions}}));
    let stored = cluster.patch(pod, Patch::PodStatus(patch)).await?;
    Ok(stored.as_::<Pod>().is_none_or(|pod| !pod.tracked))
}

/// It is made at most once for each attempt, however many pods call for it. Returns whether this call made it.
pub async fn restart(
    gang: &Meta,
    attempt: u32,
    cause: Cause,
    rule: &Text,
    cluster: &Cluster,
    cache: &Cache,
) -> Result<bool, Error> {
    let is_still_due = |live: &&Arc<Workload>| {
        let is_at_attempt = live.gang_terms.as_ref().is_some_and(|terms| terms.restarts == attempt);
        live.meta.uid == gang.uid && is_at_attempt && live.end().is_none() && !live.suspended
    };
    let (kind, registry) = (gang.key.kind, cluster.registry.get());
    for _ in 0..ATTEMPTS {
        let object = cluster.get_whole(&gang.key).await?;
        let record = Record::read(kind, &object, &registry);
        let Some(live) = record.as_ref().and_then(Record::as_::<Workload>).filter(is_still_due) else {
            return Ok(false);
        };
        let failure = Failure { reason: cause.name(), message: rule, now: clock::now() };
        let adapter = registry.adapter(kind).filter(|adapter| adapter.error.is_none() && cache.is_settled(kind));
        let Some(patch) = adapter.and_then(|adapter| adapter.restart_patch(&object, &failure)) else { break };
        match cluster.patch(&live.meta, Patch::MergeStatus(patch)).await {
            Ok(restarted) => {
                cache.updated(restarted);
                return Ok(true);
            }
            Err(error) if error.code() == Some(409) => {}
            Err(error) => return Err(error),
        }
    }
    Err(Error::stale(&gang.key))
}

/// Stores the mark that begins or ends a restart of all the owner's pods. Returns whether this call did.
pub async fn mark_restart(owner: &Meta, mark: &PodRestart, cluster: &Cluster, cache: &Cache) -> Result<bool, Error> {
    let follows = |latest: &Arc<Workload>| {
        let is_next = match latest.remarks().pod_restart.as_deref() {
            Some(last) if mark.cleared.is_some() => last.count == mark.count && last.cleared.is_none(),
            _ => latest.pod_restarts().saturating_add(1) == mark.count && mark.cleared.is_none(),
        };
        latest.meta.uid == owner.uid && latest.end().is_none() && is_next
    };
    let Some(latest) = cache.store().get::<Workload>(&owner.key).cloned().filter(follows) else { return Ok(false) };
    let patch = patches::annotation(names::RESTARTED_PODS, json!(mark));
    cache.updated(cluster.patch(&latest.meta, Patch::Merge(patch)).await?);
    Ok(true)
}

/// With no webhook on its status, the operator would fail the workload for the pods that a restart stops.
pub async fn ensure_verdict_is_held(owner: &Meta, cluster: &Cluster) -> Result<(), Error> {
    match cluster.patch(owner, Patch::DryRunOfStatus(patches::annotation(names::WEBHOOK_CHECK, true))).await {
        Err(error) if error.to_string().contains(names::WEBHOOK_CHECK) => Ok(()),
        Err(error) => Err(error),
        Ok(_) => {
            let resource = owner.key.kind.resource();
            let message = format!(
                "no webhook of jobwarden's answers for the status of {resource}. See the chart's extraRestartedKinds"
            );
            Err(Error::Status { code: 403, message })
        }
    }
}
