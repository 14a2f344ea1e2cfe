//! Guards that outlive their workloads, under a policy with `keepFor`.

use std::sync::Arc;

use kube::runtime::controller::Action;

use super::object;
use crate::{
    api::{GuardStatus, JobGuard, MAX_NOTICE_AGE, Seconds, digest, shorten},
    cache::WatchState,
    client::Error,
    clock,
    controllers::{Context, context::requeue},
    policy::{
        self, Access, Facts,
        report::{keep_for::GuardMetadata, lost_time},
    },
    records::{Guard, Key, Meta, Workload},
};

/// A guard gets its status in a second write. One that has none after this long never will.
const TIME_FOR_STATUS: Seconds = 60;
const MAX_NAME_BYTES: usize = 253;

/// Stores the last verdict on the workload of this key that is gone, if its guard is to be kept.
///
/// `present` is the workload that has the name now, and `guard` the guard with that name, unless it is that workload's.
pub async fn close(
    key: &Key,
    guard: Option<&Guard>,
    present: Option<&Meta>,
    access: &Arc<Access>,
    context: &Context,
) -> Result<(), Error> {
    let now = clock::now();
    let departed = context.cache.store().facts_of_departed(key, access, now);
    // A workload seems to have gone while its kind is listed anew, and may be back.
    let Some(facts) = departed.filter(|facts| present.is_none_or(|meta| meta.uid != facts.workload.meta.uid)) else {
        return match guard {
            Some(guard) => mark_as_kept(guard, context).await,
            None => Ok(()),
        };
    };
    let own = guard.filter(|guard| guard.is_of(&facts.workload.meta));
    if let Some(earlier) = guard.filter(|_| own.is_none()) {
        mark_as_kept(earlier, context).await?;
    }
    let metadata = GuardMetadata::wanted(&facts, own, &context.labels_not_copied);
    let is_open = own.is_none_or(|guard| guard.workload_deleted().is_none());
    let is_to_be_kept = own.map_or(metadata.keep_for, |guard| guard.keep_for).is_some();
    if is_open && is_to_be_kept {
        let meta = match own {
            Some(guard) => guard.meta.clone(),
            // It came and went before its first reconcile. Its name may be in use again by now.
            None => match create_aside(facts.workload.new_guard(), &metadata, key, context).await? {
                Some(meta) => meta,
                None => return Ok(()),
            },
        };
        let stored = object::store_status(meta, &lost_time::after_deletion(last_status(&facts), now), context).await?;
        if !facts.lacks_a_guard(now) {
            context.metrics.count_changes(facts.previous.as_deref(), &stored);
        }
    }
    context.cache.forget_departed(key);
    Ok(())
}

/// For a workload that was deleted before it ended, the stored status is the better one: its pods have gone since.
fn last_status(facts: &Facts) -> GuardStatus {
    let decided = policy::decide(facts, clock::now()).status;
    match facts.previous.as_deref() {
        Some(stored) if !decided.phase.is_final() || facts.policy.is_none() => stored.clone(),
        _ => decided,
    }
}

async fn mark_as_kept(guard: &Guard, context: &Context) -> Result<(), Error> {
    if let Some(status) = guard.live_status().filter(|_| guard.keep_for.is_some()) {
        let last = lost_time::after_deletion(status.clone(), clock::now());
        let stored = object::store_status(guard.meta.clone(), &last, context).await?;
        context.metrics.count_changes(Some(status), &stored);
    }
    Ok(())
}

/// Creates a guard under a name that holds a hash of its workload's UID. `None` if that is there, with its status.
async fn create_aside(
    mut guard: JobGuard,
    metadata: &GuardMetadata,
    workload: &Key,
    context: &Context,
) -> Result<Option<Meta>, Error> {
    let usual = workload.guard();
    let name =
        shorten(format!("{}.{:08x}", usual.name, digest(guard.spec.workload.uid.as_str()) as u32), MAX_NAME_BYTES);
    let made_earlier = context.cache.store().get::<Guard>(&Key { name: name.as_str().into(), ..usual }).cloned();
    guard.metadata.name = Some(name);
    match made_earlier {
        Some(earlier) => Ok(earlier.status.is_none().then(|| earlier.meta.clone())),
        None => object::create(&guard, metadata, context).await.map(Some),
    }
}

/// Copies a kept guard to another name, so that a new workload can have its own.
pub async fn copy_aside(key: &Key, context: &Context) -> Result<(), Error> {
    let stored = context.cache.store().get::<Guard>(key).cloned();
    let Some(guard) = &stored else { return Ok(()) };
    let status = guard.status.as_deref().filter(|status| status.workload_deleted.is_some());
    let (Some(workload), Some(status)) = (Workload::named_in(guard), status) else { return Ok(()) };
    let metadata = GuardMetadata::of(guard);
    if let Some(meta) = create_aside(workload.new_guard(), &metadata, &workload.meta.key, context).await? {
        object::store_status(meta, status, context).await?;
    }
    Ok(())
}

/// The reconcile of a guard by its own name: it has been kept, or nothing will reconcile its workload.
pub async fn reconcile(key: &Key, context: &Context) -> Result<Action, Error> {
    let knows_all_kinds = context.cache.knows_all_kinds();
    let Some(guard) = context.cache.store().get::<Guard>(key).cloned() else { return Ok(Action::await_change()) };
    let is_undeclared = knows_all_kinds && context.cache.store().workload_of(&guard).is_none();
    let state_of_kind = guard.meta.owner.as_ref().and_then(|it| context.cache.watch_state(it.kind, &key.scope()));
    let has_lost_its_kind = is_undeclared || state_of_kind == Some(WatchState::Absent);
    let ends_at = match (guard.keep_for, guard.workload_deleted()) {
        (Some(length), Some(deleted)) => {
            guard.oldest_unsent().map_or(deleted, |notice| notice.time + MAX_NOTICE_AGE).max(deleted + length)
        }
        (Some(_), None) if guard.status.is_none() => guard.meta.created + TIME_FOR_STATUS,
        (Some(_), None) if has_lost_its_kind => {
            mark_as_kept(&guard, context).await?;
            return Ok(Action::await_change());
        }
        (None, _) if is_undeclared => clock::now(),
        _ => return Ok(Action::await_change()),
    };
    if clock::now() >= ends_at {
        object::delete(&guard, context).await?;
        return Ok(Action::await_change());
    }
    keep_within_limit(context).await?;
    // The resync comes sooner than a distant end, and a timer for each would cost memory.
    let is_near = clock::until(ends_at) < 2 * crate::controllers::resync::PERIOD;
    Ok(requeue(is_near.then_some(ends_at), None))
}

async fn keep_within_limit(context: &Context) -> Result<(), Error> {
    let surplus = || {
        let store = context.cache.store();
        store.get::<Guard>(&store.guards().kept_beyond(context.max_kept_guards)?).cloned()
    };
    while let Some(guard) = surplus() {
        object::delete(&guard, context).await?;
    }
    Ok(())
}
