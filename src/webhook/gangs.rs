//! The handlers that hold an operator's verdict on a gang, and its new pods. `policy::admission::hold::gang` decides.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::join_all;

use super::review::{Reply, Shared, View, Write};
use crate::{
    api::{Time, names},
    cache::{MAX_STALENESS, Orphans, Store},
    clock,
    controllers::Refused,
    json::Json,
    policy::{
        Facts,
        admission::hold::{Hold, gang},
        report::output,
    },
    records::{Category, Meta, Pod, Workload},
};

/// How long to wait for the watch to show what the operator has seen.
const WATCH_LAG: Duration = Duration::from_secs(1);
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);
const LOG_TIMEOUT: Duration = Duration::from_millis(1500);

type Decide = fn(&Workload, &Facts, Time) -> Option<Hold>;

pub async fn status(write: &Write, shared: &Shared) -> Option<Reply> {
    if write.is_dry_run && write.object["metadata"]["annotations"][names::WEBHOOK_CHECK].is_string() {
        return write.view.is_fresh().then(|| Reply::Refuse(names::WEBHOOK_CHECK.into()));
    }
    let kind = shared.cache.store().registry().find(write.object["apiVersion"].str(), write.object["kind"].str())?;
    let before = shared.record::<Workload>(kind, &write.old_object, write)?;
    let after = shared.record::<Workload>(kind, &write.object, write)?;
    if !gang::is_verdict(&before, &after) || !matches!(write.view, View::Fresh(_)) {
        return None;
    }
    let began = Instant::now();
    loop {
        let (_, facts) = gather(&before.meta, shared)?;
        if !facts.enforces() && !before.is_restarting_pods() {
            return None;
        }
        let is_final = gang::has_ground_in(&after, &facts) || began.elapsed() >= WATCH_LAG;
        if is_final {
            read_logs(facts, shared).await;
        }
        let reply = refuse(&before.meta, gang::verdict, Refused::Verdict, write.is_dry_run, shared);
        if reply.is_some() || is_final {
            return reply;
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
}

/// For the Job controller's write that would fail a gang.
pub fn job_verdict(job: &Meta, write: &Write, shared: &Shared) -> Option<Reply> {
    refuse(job, gang::job_verdict, Refused::Verdict, write.is_dry_run, shared)
}

pub fn new_pod(pod: &Pod, write: &Write, shared: &Shared) -> Option<Reply> {
    let gang = restarting_gang(pod, &shared.cache.store())?;
    refuse(&gang, gang::new_pod, Refused::NewPod, write.is_dry_run, shared)
}

/// Its owner or its JobSet, if that may still have pods of an earlier attempt. Most pods' calls end here.
fn restarting_gang(pod: &Pod, store: &Store) -> Option<Meta> {
    let owner = store.owner(&pod.meta)?;
    if owner.is_restarting_pods() {
        return Some(owner.meta.clone());
    }
    let attempt_of = |job: &Workload| Some(job.job_terms.as_ref()?.member.as_ref()?.attempt);
    let (attempt, set) = (attempt_of(owner).filter(|attempt| *attempt > 0)?, store.owner(&owner.meta)?);
    let mut jobs = store.owned::<Workload>(&set.meta.key, Category::Workload);
    jobs.any(|job| attempt_of(job) < Some(attempt)).then(|| set.meta.clone())
}

fn refuse(owner: &Meta, decide: Decide, what: Refused, is_dry_run: bool, shared: &Shared) -> Option<Reply> {
    let look = {
        let (owner, shared) = (owner.clone(), shared.clone());
        move || {
            let (owner, facts) = gather(&owner, &shared).filter(|(owner, _)| shared.holds.may_hold(owner))?;
            Some((decide(&owner, &facts, clock::now())?, owner))
        }
    };
    let (held, owner) = look()?;
    if !is_dry_run {
        shared.holds.begin(&owner, held.steps);
        shared.holds.follow(&owner, what, move || Some(look()?.0));
    }
    Some(Reply::Refuse(held.why))
}

/// `None` if the cache is behind, or the namespace is being deleted.
fn gather(owner: &Meta, Shared { cache, .. }: &Shared) -> Option<(Arc<Workload>, Facts)> {
    let access = cache.access(&owner.key.scope(), MAX_STALENESS).ok()?;
    let store = cache.store();
    let is_going = store.namespace(&owner.key.namespace).is_some_and(|namespace| namespace.meta.is_deleting());
    let owner = store.get::<Workload>(&owner.key).filter(|known| known.meta.uid == owner.uid && !is_going)?;
    let top = store.guarded(owner, Orphans::Wait)?.workload;
    Some((owner.clone(), store.facts(&top.meta.key, &access, clock::now())?))
}

/// An operator may see a container's exit before the kubelet fails the pod, and so before any log has been read.
async fn read_logs(mut facts: Facts, shared: &Shared) {
    let Some(logs) = &shared.logs else { return };
    Arc::make_mut(&mut facts.access).reads_logs = true;
    let needs = output::needs(&facts, clock::now());
    let answers = join_all(needs.iter().map(|failed| logs.output(failed, LOG_TIMEOUT))).await;
    for (failed, log) in needs.iter().zip(answers).filter_map(|(failed, answer)| Some((failed, answer?))) {
        shared.metrics.count_log_request("output", log.is_ok());
        shared.cache.add_log(failed, log.unwrap_or_default());
    }
}
