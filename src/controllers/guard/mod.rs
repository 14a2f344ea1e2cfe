//! The `JobGuard` reconciler: keeps one workload's guard true, and takes the actions that are due on it.

mod culprit;
mod kept;
mod logs;
mod object;
mod progress;

use std::sync::Arc;

use kube::runtime::controller::Action;
use tracing::info;

use super::{Context, actions::gate, context::requeue, events, node};
use crate::{
    client::Error,
    clock,
    policy::{
        self, Access, Decision, EventType, Facts, NewEvent,
        report::{keep_for::GuardMetadata, output},
    },
    records::{Guard, Key, Kind, Meta},
};

/// What the cache held at one moment, under a workload's name.
struct Seen {
    facts: Option<Facts>,
    guard: Option<Arc<Guard>>,
    present: Option<Meta>,
}

pub async fn reconcile(key: Key, context: Arc<Context>) -> Result<Action, Error> {
    // The kind's declaration may have changed since this was queued.
    let Some(kind) = context.cache.store().registry().current(key.kind) else {
        context.progress.forget(&key);
        return Ok(Action::await_change());
    };
    let (key, mut now) = (&Key { kind, ..key }, clock::now());
    let access = match context.access(key) {
        Ok(access) => access,
        Err(wait) => return Ok(wait),
    };
    if kind == Kind::JOB_GUARD {
        return kept::reconcile(key, &context).await;
    }
    if context.cache.store().namespace(&key.namespace).is_some_and(|namespace| namespace.meta.is_deleting()) {
        context.progress.forget(key);
        return Ok(Action::await_change());
    }
    let gather = |now| {
        let store = context.cache.store();
        let present = store.record(key).map(|record| record.meta().clone());
        Seen { facts: store.facts(key, &access, now), guard: store.get::<Guard>(&key.guard()).cloned(), present }
    };
    let mut seen = gather(now);
    let needs = seen.facts.as_ref().map(|facts| output::needs(facts, now)).unwrap_or_default();
    let mut logs_are_left = false;
    if !needs.is_empty() {
        logs_are_left = logs::fetch(&needs, &context).await;
        now = clock::now();
        seen = gather(now);
    }
    if let Some(inquiry) = seen.facts.as_ref().and_then(|facts| policy::inquiry(facts, now)) {
        let sought = (inquiry.id.clone(), culprit::of_timeout(inquiry, &context).await);
        now = clock::now();
        seen = gather(now);
        seen.facts.iter_mut().for_each(|facts| facts.culprit_sought = Some(sought.clone()));
    }
    let guard = own_guard(key, &seen, &access, &context).await?;
    // We never act on a bare pod, so without a policy there is no earlier action to finish.
    let facts = seen.facts.filter(|facts| kind != Kind::POD || facts.policy.is_some());
    let Some(mut facts) = facts else {
        context.progress.forget(key);
        return Ok(Action::await_change());
    };
    facts.reading = progress::keep_watch(&facts, &context);
    facts.last_attempt = context.attempts.last(&facts.workload.meta);

    let decision = policy::decide(&facts, now);
    gate::take_all(&decision.before_status, &facts, &context).await?;
    node::note(&facts, now, &context);
    if has_a_guard(&facts, guard.as_deref()) {
        match store(&decision, &facts, guard.as_deref(), &context).await {
            Ok(true) => report(key, &decision, &facts, &context).await,
            Ok(false) => {}
            Err(error) if error.code() == Some(403) => {
                return go_on_without_guard(error, decision, &facts, &context).await;
            }
            Err(error) => return Err(error),
        }
    }
    let held = gate::take_all(&decision.actions, &facts, &context).await?;

    context.rest_after(key, facts.runs.iter().chain([&facts]).map(|each| each.pods.len()).sum());
    let delay = held.map(|held| held.delay()).or(logs_are_left.then_some(logs::WHEN_ALLOWED_AGAIN));
    Ok(requeue(decision.requeue_at, delay))
}

/// For a guard that the API server refuses, as when a quota is full. No rule acts without a record of it, but earlier
/// actions are still finished.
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

/// Returns the guard of this very workload, while a policy selects that. Any other is deleted, or kept by `keepFor`.
async fn own_guard(
    key: &Key,
    Seen { facts, guard, present }: &Seen,
    access: &Arc<Access>,
    context: &Context,
) -> Result<Option<Arc<Guard>>, Error> {
    let is_of_present = |guard: &Guard| present.as_ref().is_some_and(|meta| guard.is_of(meta));
    let is_selected = facts.as_ref().is_some_and(|facts| facts.policy.is_some());
    if is_selected && guard.as_deref().is_some_and(is_of_present) {
        return Ok(guard.clone());
    }
    let of_another = guard.as_deref().filter(|guard| !is_of_present(guard));
    // A new workload must have its verdict, even where a quota on guards leaves no room for an earlier one's.
    let unless_refused = |error: Error| if error.code() == Some(403) { Ok(()) } else { Err(error) };
    kept::close(key, of_another, present.as_ref(), access, context).await.or_else(unless_refused)?;

    let Some(guard) = guard else { return Ok(None) };
    if of_another.is_some() && guard.keep_for.is_some() {
        if !is_selected {
            return Ok(None);
        }
        kept::copy_aside(&guard.meta.key, context).await.or_else(unless_refused)?;
    }
    object::delete(guard, context).await?;
    Ok(None)
}

/// A workload that is being deleted keeps its guard true, but gets no new one: the garbage collector may have taken that.
fn has_a_guard(facts: &Facts, guard: Option<&Guard>) -> bool {
    facts.policy.is_some() && (guard.is_some() || !facts.workload.meta.is_deleting())
}

/// Returns whether the status was written.
async fn store(decision: &Decision, facts: &Facts, guard: Option<&Guard>, context: &Context) -> Result<bool, Error> {
    let is_new = facts.previous.as_deref() != Some(&decision.status);
    for event in decision.events.iter().filter(|event| is_new && event.is_of_a_deed) {
        events::send(&facts.workload, event, context).await;
    }
    let metadata = GuardMetadata::wanted(facts, guard, &context.labels_not_copied);
    let needs_no_more = is_new && decision.is_uneventful();
    let mut own_write = needs_no_more.then(|| context.cache.own_write(&facts.workload.meta.key));
    let meta = match guard {
        Some(guard) => object::update_metadata(guard, || facts.workload.new_guard(), &metadata, context).await?,
        None => object::create(&facts.workload.new_guard(), &metadata, context).await?,
    };
    if is_new {
        let stored = object::store_status(meta, &decision.status, context).await?;
        own_write.iter_mut().for_each(|write| write.version = Some(stored.meta().version));
        // A guard that is made anew counts again what its predecessor may have.
        if !facts.lacks_a_guard(clock::now()) && !facts.workload.labels.are_of_a_drill() {
            context.metrics.count_changes(facts.previous.as_deref(), &stored);
        }
    }
    Ok(is_new)
}

/// Tells of the status that has been stored.
async fn report(key: &Key, decision: &Decision, facts: &Facts, context: &Context) {
    let status = &decision.status;
    if !facts.workload.labels.are_of_a_drill() {
        context.metrics.count_decision(key.kind, decision);
    }
    if facts.previous.as_ref().is_some_and(|old| old.phase != status.phase) {
        info!(namespace = %key.namespace, workload = %key, phase = %status.phase, cause = %status.cause, "the phase has changed");
    }
    for event in decision.events.iter().filter(|event| !event.is_of_a_deed) {
        events::send(&facts.workload, event, context).await;
    }
}
