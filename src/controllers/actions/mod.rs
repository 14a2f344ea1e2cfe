//! The writes that each action comes to. Each carries a precondition on the object that it was decided from.

mod free_retry;
pub mod gate;
pub mod holds;
mod roll_call;

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::{Context, events};
use crate::{
    api::Text,
    client::{Deletion, Error, Patch},
    clock,
    ingest::Record,
    json::Json,
    kinds::{self, Adapter, Failure, patches},
    policy::{Action, Cause, Evidence, Facts, Method, NewEvent, Write},
    records::{Kind, Meta, Pod, PodPhase},
};

/// For a write that comes at the very time that the workload's operator rewrites its status.
const ATTEMPTS: usize = 5;
/// For a CronJob's controller to start a run that was missed, if there is one.
const CATCHING_UP: Duration = Duration::from_secs(5);
const CATCHING_UP_POLL: Duration = Duration::from_millis(100);

/// Only `gate` may call this. Returns what was done, for the log.
pub async fn take(action: &Action, facts: &Facts, context: &Context) -> Result<String, Error> {
    let (cluster, workload) = (&context.cluster, &facts.workload.meta);
    Ok(match &action.write {
        Write::Fail { cause, message } => {
            // Its operator may erase the workload's own condition, and takes over its child's.
            if let Some(child) = facts.delegate().filter(|child| child.end().is_none()) {
                ensure_unchanged(workload, context).await?;
                fail(&child.meta, *cause, message, context).await?;
            }
            fail(workload, *cause, message, context).await?;
            // With a TTL the workload may be gone before the next reconcile.
            events::send(&facts.workload, &NewEvent::failed_by_policy(cause.name(), message), context).await;
            format!("failed it for {cause}")
        }
        Write::FinishFailing { cause, message } => {
            fail(workload, *cause, message, context).await?;
            format!("failed it for {cause}")
        }
        Write::FailChild { child, cause, message } => {
            fail(child, *cause, message, context).await?;
            format!("failed its {}", child.key)
        }
        Write::Stop(meta) => {
            cluster.delete(meta, Deletion::AtAnyVersion).await?;
            format!("deleted its {}", meta.key)
        }
        Write::Park(mark) => {
            update_and_disown(workload, adapter(workload, context)?.park_patch(mark), context).await?;
            format!("parked it for {}", mark.cause)
        }
        Write::SetActive { admission, active, revision } => {
            update(&admission.meta, Patch::Merge(patches::activation(*active, *revision)), context).await?;
            format!("set its Kueue Workload's spec.active to {active}")
        }
        Write::ClearStartTime(job) => {
            update(job, Patch::MergeStatus(patches::no_start_time()), context).await?;
            format!("cleared the startTime of {}", job.key)
        }
        Write::Release { revision, suspended_by } => {
            update_and_disown(workload, adapter(workload, context)?.release_patch(revision, *suspended_by), context)
                .await?;
            format!("released it: {}", revision.reason)
        }
        Write::EndPod { pod, cause, message, retry } => {
            let mut patch = patches::end_pod(cause.name(), message, retry.as_ref().map(|(rule, _)| rule), clock::now());
            if matches!(retry, Some((_, Method::Untrack))) {
                patch = patches::untracked(patch);
            }
            cluster.patch(&pod.meta, Patch::PodStatus(patch)).await?;
            format!("ended pod {} for {cause}", pod.name())
        }
        Write::Untrack { pod, cause, message, rule } => {
            free_retry::untrack(&pod.meta, *cause, message, rule, cluster).await?;
            format!("kept pod {} from being charged for {cause}", pod.name())
        }
        Write::RestartGang { gang, attempt, cause, rule } => {
            if !free_retry::restart(gang, *attempt, *cause, rule, cluster, &context.cache).await? {
                return Err(Error::stale(&gang.key));
            }
            format!("restarted {} for {cause}", gang.key)
        }
        Write::RestartPods { owner, mark } => {
            if mark.cleared.is_none() && owner.key.kind != Kind::JOB {
                free_retry::ensure_verdict_is_held(owner, cluster).await?;
            }
            if !free_retry::mark_restart(owner, mark, cluster, &context.cache).await? {
                return Err(Error::stale(&owner.key));
            }
            let what = if mark.cleared.is_some() { "ended" } else { "began" };
            format!("{what} the restart of the pods of {} for {}", owner.key, mark.cause)
        }
        Write::Expire(pod) => match cluster.patch(&pod.meta, Patch::MergeAtAnyVersion(patches::expiry())).await {
            Err(error) if error.code() != Some(404) => return Err(error),
            _ => format!("put pod {} past its deadline, to stop it", pod.name()),
        },
        Write::ShowPending(pod) => {
            cluster.patch(&pod.meta, Patch::PodStatus(json!({"status": {"phase": "Pending"}}))).await?;
            format!("set pod {} on its lost node to Pending", pod.name())
        }
        Write::ForceDelete(pod) => {
            cluster.delete(&pod.meta, Deletion::IfUnchangedWithNoGrace).await?;
            format!("deleted pod {} from its lost node", pod.name())
        }
        Write::DeletePod { pod, cause, rule } => {
            let marked = mark_as_free(pod, *cause, rule, context).await?;
            // Given a grace period, the kubelet would first mark the pod Failed, which its operator counts.
            let how =
                if pod.phase == PodPhase::Failed { Deletion::IfUnchanged } else { Deletion::IfUnchangedWithNoGrace };
            cluster.delete(&marked, how).await?;
            format!("deleted pod {} for {cause}", pod.name())
        }
        Write::Withdraw(pod) => {
            // In one write, since a Job's pod that was scheduled with no finalizer would have its success lost.
            if pod.tracked {
                cluster.patch(&pod.meta, Patch::PodStatus(patches::withdrawal())).await?;
            } else {
                cluster.delete(&pod.meta, Deletion::IfUnchangedWithNoGrace).await?;
            }
            events::send(&facts.workload, &NewEvent::withdrawn(pod), context).await;
            format!("withdrew pod {}, which jobwarden's change kept waiting", pod.name())
        }
        Write::Wake(pod) => {
            cluster.patch(&pod.meta, Patch::PodStatus(patches::backoff_over(clock::now()))).await?;
            format!("ended the back-off after pod {}", pod.name())
        }
        Write::LetGo(pod) => {
            cluster.patch(&pod.meta, Patch::PodStatus(patches::restarted_as_peer(clock::now()))).await?;
            format!("kept pod {} from being charged for its restart", pod.name())
        }
        Write::Suspend(mark) | Write::Resume(mark) => {
            let patch = adapter(workload, context)?.restart_by_suspension_patch(mark, &facts.workload);
            update_and_disown(workload, patch, context).await?;
            format!("{} it, to restart it", if mark.resumed { "resumed" } else { "suspended" })
        }
        Write::DeleteRunner(pod) => {
            // A runner that has changed since may have taken work.
            let how = if pod.has_ended() { Deletion::AtAnyVersion } else { Deletion::IfUnchanged };
            cluster.delete(&pod.meta, how).await?;
            match &action.why.evidence {
                Some(Evidence { cause, .. }) => format!("deleted pod {} for {cause}", pod.name()),
                None => format!("deleted pod {}, which it no longer needs", pod.name()),
            }
        }
    })
}

fn adapter(workload: &Meta, context: &Context) -> Result<Arc<Adapter>, Error> {
    let (kind, registry) = (workload.key.kind, context.cluster.registry.get());
    let usable = registry.adapter(kind).filter(|adapter| adapter.error.is_none() && context.cache.is_settled(kind));
    usable.cloned().ok_or_else(|| Error::stale(kind))
}

fn read(meta: &Meta, object: &Value, context: &Context) -> Option<Record> {
    Record::read(meta.key.kind, object, &context.cluster.registry.get())
}

async fn update(meta: &Meta, patch: Patch, context: &Context) -> Result<(), Error> {
    context.cache.updated(context.cluster.patch(meta, patch).await?);
    Ok(())
}

/// Returns the whole object.
async fn ensure_unchanged(meta: &Meta, context: &Context) -> Result<Value, Error> {
    let object = context.cluster.get_whole(&meta.key).await?;
    let is_unchanged = object["metadata"]["resourceVersion"].str() == meta.version.to_string();
    if is_unchanged { Ok(object) } else { Err(Error::stale(&meta.key)) }
}

/// A merge patch replaces a whole list, so it is made from the conditions that the object has now.
async fn fail(meta: &Meta, cause: Cause, message: &str, context: &Context) -> Result<(), Error> {
    let object = ensure_unchanged(meta, context).await?;
    let failure = Failure { reason: cause.name(), message, now: clock::now() };
    let mut patch = adapter(meta, context)?.fail_patch(&object, &failure).ok_or_else(|| Error::stale(&meta.key))?;
    let is_status_apart = context.cluster.discovery.has_status_subresource(meta.key.kind);
    let Some(status) = patch.as_object_mut().filter(|_| is_status_apart).and_then(|parts| parts.remove("status"))
    else {
        return update(meta, Patch::Merge(patch), context).await;
    };
    let mut meta = meta.clone();
    if patch.entries().next().is_some() {
        let marked = context.cluster.patch(&meta, Patch::Merge(patch)).await?;
        meta = marked.meta().clone();
        context.cache.updated(marked);
    }
    update(&meta, Patch::MergeStatus(json!({"status": status})), context).await
}

/// Suspends or resumes a workload. That makes us the field manager of `suspend`, which takes a second write to undo.
async fn update_and_disown(meta: &Meta, patch: Value, context: &Context) -> Result<(), Error> {
    let resumes_a_schedule = meta.key.kind.has_runs() && patch["spec"]["suspend"] == false;
    let updated = context.cluster.patch(meta, Patch::Merge(patch)).await?;
    let version = updated.meta().version;
    context.cache.updated(updated);
    // Its controller now starts the run that was missed. If our second write made it fail to record that, it would
    // forget the run, and start the next one beside it even under `concurrencyPolicy: Forbid`.
    if resumes_a_schedule {
        let is_unchanged = || context.cache.store().record(&meta.key).is_some_and(|it| it.meta().version == version);
        let recorded = async {
            while is_unchanged() {
                sleep(CATCHING_UP_POLL).await;
            }
        };
        let _ = timeout(CATCHING_UP, recorded).await;
    }
    if let Err(error) = disown(meta, context).await {
        warn!(%error, "cannot stop managing its suspend, so a server-side apply of that field needs --force-conflicts");
    }
    Ok(())
}

async fn disown(meta: &Meta, context: &Context) -> Result<(), Error> {
    for _ in 0..ATTEMPTS {
        let object = context.cluster.get_whole(&meta.key).await?;
        let (Some(patch), Some(live)) = (kinds::disown_patch(&object), read(meta, &object, context)) else {
            return Ok(());
        };
        match update(live.meta(), Patch::Merge(patch), context).await {
            Err(error) if error.code() == Some(409) => {}
            other => return other,
        }
    }
    Err(Error::stale(&meta.key))
}

/// Returns the pod's version with the mark.
async fn mark_as_free(pod: &Pod, cause: Cause, rule: &Text, context: &Context) -> Result<Meta, Error> {
    if pod.has_retry_mark() {
        return Ok(pod.meta.clone());
    }
    let conditions =
        patches::pod_conditions(cause.name(), "It is deleted so that it is replaced", Some(rule), clock::now());
    let marked =
        context.cluster.patch(&pod.meta, Patch::PodStatus(json!({"status": {"conditions": conditions}}))).await?;
    Ok(marked.meta().clone())
}
