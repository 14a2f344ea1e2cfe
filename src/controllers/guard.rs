//! The `JobGuard` reconciler: keeps one workload's guard true, and takes the actions that are due on it.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::runtime::controller::Action;
use tracing::info;

use super::{Context, context::requeue, events, gate, node, output, progress, runtime::Request};
use crate::{
    cache::Source,
    client::{Deletion, Error},
    clock,
    policy::{self, Decision, EventType, Facts, NewEvent},
    records::{Guard, Key, Kind, Meta, Workload},
};

pub async fn reconcile(request: Arc<Request>, context: Arc<Context>) -> Result<Action, Error> {
    // The kind's declaration may have changed since this was queued.
    let Some(kind) = context.cache.store().registry().current(request.key.kind) else {
        context.progress.forget(&request.key);
        return Ok(Action::await_change());
    };
    let (key, mut now) = (&Key { kind, ..request.key.clone() }, clock::now());
    let access = match context.access(key) {
        Ok(access) => access,
        Err(wait) => return Ok(wait),
    };
    if kind == Kind::JOB_GUARD {
        return delete_if_stray(key, &context).await;
    }
    if context.cache.store().namespace(&key.namespace).is_some_and(|namespace| namespace.meta.is_deleting()) {
        context.progress.forget(key);
        return Ok(Action::await_change());
    }
    let gather = |now| {
        let store = context.cache.store();
        (store.facts(key, &access, now), store.get::<Guard>(&key.guard()).cloned())
    };
    let (mut facts, mut guard) = gather(now);
    let needs = facts.as_ref().map(|facts| policy::output::needs(facts, now)).unwrap_or_default();
    let mut logs_are_left = false;
    if !needs.is_empty() {
        logs_are_left = output::fetch(&needs, &context).await;
        now = clock::now();
        (facts, guard) = gather(now);
    }
    let guard = delete_if_unwanted(guard, facts.as_ref(), &context).await?;
    // No bare pod has anything of ours to be seen through.
    let facts = facts.filter(|facts| kind != Kind::POD || facts.policy.is_some());
    let Some(mut facts) = facts else {
        context.progress.forget(key);
        return Ok(Action::await_change());
    };
    facts.reading = progress::keep_watch(&facts, &context);
    facts.last_attempt = context.attempts.last(&facts.workload.meta);

    let decision = policy::decide(&facts, now);
    let urgent = gate::take_urgent(&decision.urgent, &facts, &context).await;
    node::note(&facts, now, &context);
    if needs_storing(&decision, &facts) {
        for event in decision.events.iter().filter(|event| event.is_of_a_deed) {
            events::send(&facts.workload, event, &context).await;
        }
        match store(&decision, &facts.workload, guard, &context).await {
            Ok(()) => report(key, &decision, &facts, &context).await,
            Err(error) if error.code() == Some(403) => {
                return go_on_without_guard(error, decision, &facts, &context).await;
            }
            Err(error) => return Err(error),
        }
    }
    let held = gate::take_all(&decision.actions, &facts, &context).await?;
    urgent?;

    context.rest_after(key, facts.runs.iter().chain([&facts]).map(|each| each.pods.len()).sum());
    let delay = held.map(|held| held.delay()).or(logs_are_left.then_some(output::WHEN_ALLOWED_AGAIN));
    Ok(requeue(decision.requeue_at, delay))
}

/// As when a quota on guards is full. No rule acts without a record of it, but what we began is seen through.
async fn go_on_without_guard(
    error: Error,
    mut decision: Decision,
    facts: &Facts,
    context: &Context,
) -> Result<Action, Error> {
    let message = format!("Its guard cannot be stored, so no rule acts on it: {error}");
    events::send(&facts.workload, &NewEvent::new(EventType::Warning, "GuardRefused", message, ""), context).await;
    decision.actions.retain(|action| !action.is_started_by_rule());
    gate::take_all(&decision.actions, facts, context).await?;
    Err(error)
}

/// A guard whose kind is no longer declared, or now goes by another name.
async fn delete_if_stray(key: &Key, context: &Context) -> Result<Action, Error> {
    let knows_all_kinds = context.cache.knows_all_kinds();
    let stray = {
        let store = context.cache.store();
        store.get::<Guard>(key).filter(|guard| knows_all_kinds && store.workload_of(guard).is_none()).cloned()
    };
    delete_if_unwanted(stray, None, context).await?;
    Ok(Action::await_change())
}

/// Returns the guard that stays: one of this very workload, while a policy selects that.
async fn delete_if_unwanted(
    guard: Option<Arc<Guard>>,
    facts: Option<&Facts>,
    context: &Context,
) -> Result<Option<Meta>, Error> {
    let Some(guard) = guard else { return Ok(None) };
    if facts.is_some_and(|facts| facts.policy.is_some() && guard.is_of(&facts.workload.meta)) {
        return Ok(Some(guard.meta.clone()));
    }
    context.cluster.delete(&guard.meta, Deletion::AtAnyVersion).await?;
    context.cache.remove(Guard::clone(&guard).into());
    Ok(None)
}

fn needs_storing(decision: &Decision, facts: &Facts) -> bool {
    let has_a_guard = facts.policy.is_some() && !facts.workload.meta.is_deleting();
    has_a_guard && facts.previous.as_deref() != Some(&decision.status)
}

async fn store(decision: &Decision, workload: &Workload, guard: Option<Meta>, context: &Context) -> Result<(), Error> {
    let meta = match guard {
        Some(meta) => meta,
        None => create(workload, context).await?,
    };
    match context.cluster.replace_status(&meta, &decision.status).await {
        Ok(record) => {
            context.cache.updated(record);
            Ok(())
        }
        Err(error) => {
            // The watch may have shown it deleted before we stored its creation.
            if error.code() == Some(404) {
                context.cache.remove(Guard { meta, workload_uid: None, status: None }.into());
            }
            Err(error)
        }
    }
}

async fn create(workload: &Workload, context: &Context) -> Result<Meta, Error> {
    let mut guard = workload.new_guard();
    guard.metadata.owner_references = Some(vec![OwnerReference {
        api_version: workload.api_version.to_string(),
        kind: workload.kind().name.into(),
        name: workload.name().to_string(),
        uid: workload.meta.uid.to_string(),
        ..OwnerReference::default()
    }]);
    let created = context.cluster.create(Kind::JOB_GUARD, &workload.meta.key.scope(), &guard).await?;
    let meta = created.meta().clone();
    context.cache.apply(created, Source::Snapshot);
    Ok(meta)
}

/// Tells of the status that has been stored.
async fn report(key: &Key, decision: &Decision, facts: &Facts, context: &Context) {
    let status = &decision.status;
    context.metrics.count_decision(key.kind, decision);
    if facts.previous.as_ref().is_some_and(|old| old.phase != status.phase) {
        info!(namespace = %key.namespace, workload = %key, phase = %status.phase, cause = %status.cause, "the phase has changed");
    }
    for event in decision.events.iter().filter(|event| !event.is_of_a_deed) {
        events::send(&facts.workload, event, context).await;
    }
}
