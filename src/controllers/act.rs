//! Takes an action. Each write carries a precondition on the version that it was decided from.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tracing::info;

use super::{Context, events, probe};
use crate::{
    api::{Text, names},
    cluster::{self, Error, Patch},
    json::Json,
    policy::{
        Act, Announcement, Cause, Grounds,
        facts::{Facts, Key, Kind, Meta, Node, PodPhase},
    },
    workloads::{self, Failure},
};

/// Returns how long to wait, if the rate limit does not allow it yet.
pub async fn take(act: &Act, facts: &Facts, context: &Context) -> Result<Option<Duration>, Error> {
    let now = Instant::now();
    if act.is_rate_limited()
        && let Err(delay) = context.limiter.take(now)
    {
        return Ok(Some(delay));
    }
    let result = match confirm(act, facts, context).await {
        Ok(()) => {
            perform(act, facts, context).await.map_err(|error| (error.code().is_some_and(|code| code < 500), error))
        }
        Err(error) => Err((true, error)),
    };
    match result {
        Ok(what) => {
            info!(namespace = %facts.workload.meta.key.namespace, workload = %facts.workload.meta.key, "{what}")
        }
        Err((had_no_effect, error)) => {
            if had_no_effect {
                context.limiter.give_back(now);
            }
            return Err(error);
        }
    }
    Ok(None)
}

/// The cache may lag, so what an action rests on is read once more.
async fn confirm(act: &Act, facts: &Facts, context: &Context) -> Result<(), Error> {
    let Some(Grounds { cause, pod }) = act.grounds() else { return Ok(()) };
    let ensure = |holds: bool, key: &Key| if holds { Ok(()) } else { Err(Error::stale(key)) };
    if let Some(policy) = facts.policy.as_ref().filter(|_| act.is_rate_limited()) {
        let live = context.api.get(&policy.meta.key).await?;
        ensure(
            live["metadata"]["generation"] == policy.generation && live["metadata"]["uid"] == *policy.meta.uid,
            &policy.meta.key,
        )?;
    }
    if let Some(pod) = pod {
        ensure(context.api.get_record(&pod.meta.key).await?.meta().version == pod.meta.version, &pod.meta.key)?;
        if cause == Cause::NodeLost {
            let node = Key::new(Kind::Node, &Text::EMPTY, &pod.node);
            ensure(context.api.get_record(&node).await?.as_::<Node>().is_some_and(|node| node.is_lost()), &node)?;
        }
    }
    for operator in facts.operators.iter().filter(|_| cause.blames_operator()) {
        probe::confirm(operator, context).await?;
    }
    Ok(())
}

async fn fail(
    meta: &Meta,
    cause: Cause,
    message: &str,
    before: impl Future<Output = ()>,
    context: &Context,
) -> Result<(), Error> {
    let object = context.api.get(&meta.key).await?;
    let is_unchanged = object["metadata"]["resourceVersion"].str() == meta.version.to_string();
    let patch = Failure { cause, message, now: cluster::now() }.patch(meta.key.kind, &object);
    let patch = patch.filter(|_| is_unchanged).ok_or_else(|| Error::stale(&meta.key))?;
    before.await;
    context.remember(context.api.patch(meta, Patch::MergeStatus, patch).await?);
    Ok(())
}

/// Returns what was done, for the log.
async fn perform(act: &Act, facts: &Facts, context: &Context) -> Result<String, Error> {
    let (api, workload) = (&context.api, &facts.workload);
    let edit = async |meta: &Meta, patch: Value| {
        api.patch(meta, Patch::Merge, patch).await.map(|record| context.remember(record))
    };
    Ok(match act {
        Act::Fail { grounds, message } => {
            // With a TTL the workload is deleted as soon as it has failed, so the Event goes first.
            let announcement = Announcement::new("FailedByPolicy", true, format!("{}: {message}", grounds.cause), "");
            fail(&workload.meta, grounds.cause, message, events::send(workload, &announcement, context), context)
                .await?;
            format!("failed it for {}", grounds.cause)
        }
        Act::FailChild { child, cause, message } => {
            fail(child, *cause, message, async {}, context).await?;
            format!("failed its {}", child.key)
        }
        Act::Stop(meta) => {
            api.delete(meta, false, None).await?;
            format!("deleted its {}", meta.key)
        }
        Act::Park { mark, .. } => {
            edit(&workload.meta, workloads::park_patch(workload.kind(), mark)).await?;
            format!("parked it for {}", mark.cause)
        }
        Act::SetActive { gate, active, revision } => {
            edit(&gate.meta, workloads::activation_patch(*active, *revision)).await?;
            format!("set its Kueue Workload's spec.active to {active}")
        }
        Act::Release { revision, resume } => {
            edit(&workload.meta, workloads::release_patch(workload.kind(), revision, *resume)).await?;
            format!("released it: {}", revision.reason)
        }
        Act::EndPod { pod, cause, message, rule } => {
            let conditions = workloads::pod_conditions(*cause, message, rule.as_ref(), cluster::now());
            let message = format!("{}{message}", names::FAILED_BY_US);
            let status =
                json!({"phase": "Failed", "reason": cause.name(), "message": message, "conditions": conditions});
            api.patch(&pod.meta, Patch::PodStatus, json!({"status": status})).await?;
            format!("ended pod {} for {cause}", pod.name())
        }
        Act::DeletePod { pod, cause, rule } => {
            let conditions =
                workloads::pod_conditions(*cause, "It is deleted so that it is replaced", Some(rule), cluster::now());
            let marked = match pod.has_retry_mark() {
                true => pod.meta.clone(),
                false => api
                    .patch(&pod.meta, Patch::PodStatus, json!({"status": {"conditions": conditions}}))
                    .await?
                    .meta()
                    .clone(),
            };
            // Given a grace period, the kubelet would first mark the pod Failed, which its operator counts.
            api.delete(&marked, true, (pod.phase != PodPhase::Failed).then_some(0)).await?;
            format!("deleted pod {} for {cause}", pod.name())
        }
    })
}
