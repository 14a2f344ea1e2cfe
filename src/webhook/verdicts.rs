//! The handlers of the Job controller's writes, which `policy::admission::hold` may have refused for a while.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    gangs,
    review::{Reply, Shared, View, Write},
};
use crate::{
    api::Mode,
    cache::{Cache, MAX_STALENESS, Orphans, Store},
    clock,
    policy::{
        Access,
        admission::hold::{Verdict, cannot_await_the_look, gang::is_gang_job, hold},
    },
    records::{Category, Kind, Meta, Pod, Workload},
};

/// How long to wait for the watch to show what the Job controller has seen.
const WATCH_LAG: Duration = Duration::from_secs(1);
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

pub async fn job_status(write: &Write, shared: &Shared) -> Option<Reply> {
    let before = shared.record::<Workload>(Kind::JOB, &write.old_object, write)?;
    let after = shared.record::<Workload>(Kind::JOB, &write.object, write)?;
    let reply = answer_once_caught_up(&Verdict::of_status_write(&before, &after)?, &before.meta, write, shared).await;
    reply.or_else(|| is_gang_job(&before).then(|| gangs::job_verdict(&before.meta, write, shared))?)
}

pub async fn pod_deletion(write: &Write, shared: &Shared) -> Option<Reply> {
    let pod = shared.record::<Pod>(Kind::POD, &write.old_object, write)?;
    let (verdict, job) = (Verdict::of_deletion(&pod)?, Arc::clone(shared.cache.store().owner(&pod.meta)?));
    let may_repeat = !write.is_dry_run && !job.stops_anyway(clock::now());
    if may_repeat && let Some(why) = shared.kept_peers.lock().why(&job.meta, Instant::now()) {
        return Some(Reply::Refuse(why));
    }
    let reply = answer_once_caught_up(&verdict, &job.meta, write, shared).await;
    if may_repeat && let Some(Reply::Refuse(why)) = &reply {
        shared.kept_peers.lock().add(&job.meta, why, Instant::now());
    }
    reply
}

/// Gives a large Job's drained pods their retries as soon as the watch shows them, as if its controller had looked.
/// It never ends.
pub async fn keep_ahead_of_large_jobs(shared: &Shared) {
    loop {
        shared.cache.pod_lost.notified().await;
        let began = Instant::now();
        let jobs: Vec<_> = {
            let store = shared.cache.store();
            let large = store.owners_of_disrupted_pods().filter(|job| cannot_await_the_look(job, pods_of(job, &store)));
            large.cloned().collect()
        };
        for job in jobs {
            if let Ok(access) = shared.cache.access(&job.meta.key.scope(), MAX_STALENESS) {
                begin_hold(&Verdict::StopPeer, &job.meta, &access, false, shared);
            }
        }
        // A pass costs as much as the Jobs have pods, and the webhooks' calls have to get their turn.
        tokio::time::sleep(began.elapsed()).await;
    }
}

fn pods_of<'a>(job: &'a Workload, store: &'a Store) -> impl Iterator<Item = &'a Arc<Pod>> {
    store.owned::<Pod>(&job.meta.key, Category::Pod).filter(|pod| pod.meta.belongs_to(&job.meta))
}

/// The Job controller may have seen a pod's eviction a moment before we do.
async fn answer_once_caught_up(verdict: &Verdict, job: &Meta, write: &Write, shared: &Shared) -> Option<Reply> {
    let began = Instant::now();
    loop {
        let has_caught_up = shows_ground_for(verdict, job, &shared.cache);
        let View::Fresh(access) = &write.view else { return None };
        let reply = begin_hold(verdict, job, access, write.is_dry_run, shared).map(Reply::Refuse);
        let is_final = has_caught_up || began.elapsed() >= WATCH_LAG;
        if reply.is_some() || is_final {
            return reply;
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
}

/// Whether there is nothing to wait for: the cache shows what the verdict comes from, or no retry could be due.
fn shows_ground_for(verdict: &Verdict, job: &Meta, cache: &Cache) -> bool {
    let store = cache.store();
    let Some(job) = store.get::<Workload>(&job.key) else { return true };
    let selected = store.guarded(job, Orphans::Wait).and_then(|guarded| store.policy_for(&guarded));
    selected.is_none_or(|it| it.policy.mode_under(cache.authority()) != Mode::Enforce)
        || verdict.has_ground_in(job, pods_of(job, &store), clock::now())
}

/// Returns why the verdict is held, if it is.
fn begin_hold(
    verdict: &Verdict,
    job: &Meta,
    access: &Arc<Access>,
    is_dry_run: bool,
    shared: &Shared,
) -> Option<String> {
    let (Shared { cache, grants, holds, .. }, now) = (shared, clock::now());
    // Held until the grants are noted, so that pods which are lost together cannot each take the last free retry.
    let mut grants = grants.lock();
    let current_at = cache.current_at(Kind::POD, &job.key.scope())?;
    let (job, facts) = {
        let store = cache.store();
        let job = store.get::<Workload>(&job.key).filter(|known| known.meta.uid == job.uid)?;
        let top = store.guarded(job, Orphans::Wait)?.workload;
        let is_going = store.namespace(&job.meta.key.namespace).is_some_and(|namespace| namespace.meta.is_deleting());
        let is_of_gang = job.job_terms.as_ref().is_some_and(|terms| terms.member.is_some());
        // A gang also restarts for a pod that has failed, but then its peers need not be kept.
        let may_be_due = store.has_disrupted_pods(&job.meta.key) || is_of_gang && *verdict != Verdict::StopPeer;
        if is_going || !may_be_due || !holds.may_hold(job) {
            return None;
        }
        (Arc::clone(job), store.facts(&top.meta.key, access, now)?)
    };
    let held = hold(verdict, &job, &facts, &grants.unseen(&facts, current_at), now)?;
    if !is_dry_run {
        held.steps.iter().filter_map(|step| step.replaced_pod()).for_each(|pod| grants.add(&facts, &pod.meta.uid));
        holds.begin(&job, held.steps);
    }
    Some(held.why)
}
