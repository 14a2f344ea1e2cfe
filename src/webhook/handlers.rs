//! The admission handlers. They answer from the cache, write nothing, and leave every decision to the policy module.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{Router, extract::State, routing::post};
use serde_json::{Value, json};
use tracing::warn;

use super::{
    changes, gangs,
    review::{Reply, Shared, View, Write, answer},
    verdicts::{job_status, pod_deletion},
};
use crate::{
    api::{Seconds, Time, names},
    cache::{Cache, Orphans, Store},
    clock, ingest,
    json::Json,
    kinds::patches,
    policy::{
        Access, Facts, Method,
        admission::{self, Marks, NextPod, hold},
        report::output,
    },
    records::{Category, Kind, Meta, Pod, PodFacts, PodPhase, Workload},
};

/// How long to wait for the watch to bring an owner that was created a moment ago.
const WATCH_LAG: Duration = Duration::from_secs(1);
/// The same for a pod's creation, which waits for us for only a second.
const SHORT_WATCH_LAG: Duration = Duration::from_millis(300);
const LOG_TIMEOUT: Duration = Duration::from_secs(1);
const RECENTLY_CREATED: Seconds = 30;

pub fn router(shared: Shared) -> Router {
    Router::new()
        .route("/charges", post(async |State(shared), body| answer("charges", body, &shared, job_status).await))
        .route("/check", post(async |State(shared), body| answer("check", body, &shared, self_check).await))
        .route("/peers", post(async |State(shared), body| answer("peers", body, &shared, pod_deletion).await))
        .route("/pods", post(async |State(shared), body| answer("pods", body, &shared, pod_status).await))
        .route("/replacements", post(async |State(shared), body| answer("replacements", body, &shared, new_pod).await))
        .route("/steering", post(async |State(shared), body| answer("steering", body, &shared, call_again).await))
        .route("/verdicts", post(async |State(shared), body| answer("verdicts", body, &shared, gangs::status).await))
        .with_state(shared)
}

/// Leaves a sign on the leader's dry run that the call came through.
async fn self_check(write: &Write, _: &Shared) -> Option<Reply> {
    let sign = json!({"op": "add", "path": "/metadata/annotations", "value": {names::WEBHOOK_CHECK: "true"}});
    write.is_dry_run.then(|| Reply::Allow(vec![sign]))
}

async fn new_pod(write: &Write, shared: &Shared) -> Option<Reply> {
    let cache = &shared.cache;
    let (access, now) = match &write.view {
        View::Fresh(access) => (Some(access), clock::now()),
        // `Time::UNKNOWN` is before every backoff, so no pod is refused on stale records.
        View::Stale(_) => (None, Time::UNKNOWN),
        View::Cold => return None,
    };
    let pod = shared.record::<Pod>(Kind::POD, &write.object, write)?;
    // An owner that is not known yet has had no retry, unless it is a part of a gang that has restarted.
    let may_be_steered = !pod.role.is_empty() || !cache.store().bad_nodes().is_empty();
    let is_watched = cache.watch_state(Kind::POD, &pod.meta.key.scope()).is_some();
    if let Some(access) = access.filter(|_| may_be_steered && is_watched) {
        wait_for(cache, SHORT_WATCH_LAG, |store| knows_owners(store, &pod.meta, access)).await;
    }
    if let Some(refusal) = gangs::new_pod(&pod, write, shared) {
        return Some(refusal);
    }
    let (next, facts) = {
        let store = cache.store();
        let owner = store.owner(&pod.meta)?;
        let earlier = store.pods_before(&pod, &owner.meta);
        let facts = access.and_then(|access| store.facts_for_new_pod(&pod, owner, access, now));
        let spared = access.and_then(|access| failures_without_charge(&pod, owner, &store, access, now));
        match (admission::on_pod_creation(&pod, owner, &earlier, now), spared) {
            (NextPod::AsItIs, Some(failures)) => (NextPod::WithIndexFailures(failures), facts),
            (next, _) => (next, facts),
        }
    };
    let mut patch = match next {
        NextPod::AsItIs => Vec::new(),
        NextPod::Refused(why) => return Some(Reply::Refuse(why)),
        NextPod::WithIndexFailures(failures) => {
            let path = format!("/metadata/annotations/{}", names::INDEX_FAILURES.replace('/', "~1"));
            vec![json!({"op": "add", "path": path, "value": failures.to_string()})]
        }
    };
    if facts.is_some() || changes::is_last_call(&write.object) {
        let footprint = ingest::footprint(&write.namespace, &write.object);
        let wanted = facts.map(|facts| admission::changes_to(&pod, &footprint, &facts, now)).unwrap_or_default();
        patch.extend(changes::patch(&write.object, &changes::applied(&wanted, write.object.clone())));
    }
    Some(Reply::Allow(patch))
}

fn failures_without_charge(
    pod: &Pod,
    job: &Arc<Workload>,
    store: &Store,
    access: &Arc<Access>,
    now: Time,
) -> Option<u32> {
    pod.details().index.filter(|attempt| attempt.failures > 0 && store.has_disrupted_pods(&job.meta.key))?;
    let top = store.guarded(job, Orphans::Wait)?.workload;
    hold::failures_without_charge(pod, &store.facts(&top.meta.key, access, now)?, now)
}

/// Has the API server call `new_pod` once more, after all other webhooks.
async fn call_again(write: &Write, _: &Shared) -> Option<Reply> {
    Some(Reply::Allow(changes::patch(&write.object, &changes::made_due(write.object.clone()))))
}

async fn pod_status(write: &Write, shared: &Shared) -> Option<Reply> {
    let before = shared.record::<Pod>(Kind::POD, &write.old_object, write)?;
    let after = shared.record::<Pod>(Kind::POD, &write.object, write)?;
    let (now, uid) = (clock::now(), &before.meta.uid);
    if !before.has_our_conditions() && shared.rewrites.lock().was_refused(uid, Instant::now()) {
        warn!(namespace = %write.namespace, pod = %before.name(), "left a write as it is that was not stored with our change");
        return None;
    }
    // The pod itself shows that we changed its phase, so keeping that needs no cache.
    let marks = match (admission::repeated(&before, &after, now), &write.view) {
        (Some(phase), _) => Marks { phase: Some(phase), ..Marks::default() },
        (None, View::Fresh(access)) => decide(&before, after, write, access, shared, now).await?,
        (None, View::Stale(access)) => fail_if_cut_short(&before, after, access, &shared.cache, now)?,
        (None, View::Cold) => return None,
    };
    if marks != Marks::default() && !write.is_dry_run {
        shared.rewrites.lock().add(uid, Instant::now());
    }
    Some(Reply::Allow(patch(&marks, &write.object, now)))
}

async fn decide(
    before: &Pod,
    after: Arc<Pod>,
    write: &Write,
    access: &Arc<Access>,
    shared: &Shared,
    now: Time,
) -> Option<Marks> {
    let Shared { cache, grants, .. } = shared;
    if now - after.meta.created < RECENTLY_CREATED && !after.meta.is_deleting() {
        wait_for(cache, WATCH_LAG, |store| knows_owners(store, &after.meta, access)).await;
    }
    let after = with_log(after, access, shared).await;
    // Held until the grant is noted, so that pods which fail together cannot each take the last free retry.
    let mut grants = grants.lock();
    let current_at = cache.current_at(Kind::POD, &after.meta.key.scope())?;
    let (mut facts, after) = gather(after, access, cache)?;
    let uid = &after.pod.meta.uid;
    let mut granted = grants.at_most(&facts);
    if cache.store().list_retries_if_short(&mut facts, granted) {
        // Its own grant is from an earlier try of this write, or from a hold.
        granted = grants.unseen(&facts, current_at).iter().filter(|pod| *pod != uid).count() as u32;
    }
    let marks = admission::on_pod_end(before, &after, &facts, granted, now);
    if marks.retry.is_some() && !write.is_dry_run {
        grants.add(&facts, uid);
    }
    Some(marks)
}

/// It goes on without the log if that does not come in time.
async fn with_log(mut pod: Arc<Pod>, access: &Arc<Access>, shared: &Shared) -> Arc<Pod> {
    let Some(logs) = &shared.logs else { return pod };
    let needed =
        gather(pod.clone(), access, &shared.cache).and_then(|(facts, pod)| output::needed_for_retry(&pod, &facts));
    if let Some(failed) = needed
        && let Some(log) = logs.output(&failed, LOG_TIMEOUT).await
    {
        shared.metrics.count_log_request("output", log.is_ok());
        output::add_log(Arc::make_mut(&mut pod), &failed, &log.unwrap_or_default());
    }
    pod
}

/// All that is done on a stale cache: a deleted pod that exits 0 must not complete a Job whose
/// `podFailurePolicy` names our condition. That is immutable, so the stale record is good enough.
fn fail_if_cut_short(before: &Pod, after: Arc<Pod>, access: &Arc<Access>, cache: &Cache, now: Time) -> Option<Marks> {
    let (facts, after) = gather(after, access, cache)?;
    // For all that we know, every free retry has been granted.
    Some(admission::on_pod_end(before, &after, &facts, u32::MAX, now)).filter(|marks| marks.phase.is_some())
}

fn gather(pod: Arc<Pod>, access: &Arc<Access>, cache: &Cache) -> Option<(Facts, PodFacts)> {
    let store = cache.store();
    let mut facts = store.facts_above(store.owner(&pod.meta)?, access);
    if pod.details().footprint.is_some() && facts.policy().enlarges_pods() {
        store.add_room(&pod, &mut facts);
    }
    Some((facts, store.pod_facts(pod)))
}

async fn wait_for(cache: &Cache, at_most: Duration, is_there: impl Fn(&Store) -> bool) {
    let started = Instant::now();
    while !is_there(&cache.store()) && started.elapsed() < at_most {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// Whether an object's owners are all in the cache, or never will be.
fn knows_owners(store: &Store, meta: &Meta, access: &Access) -> bool {
    let Some(reference) = &meta.owner else { return true };
    if access.hides(reference.kind) || reference.kind.category == Category::Pool {
        return true;
    }
    // A part, such as a RayCluster, may belong to no workload at all.
    let is_part = reference.kind.category == Category::WorkloadPart;
    store.owner(meta).is_some_and(|owner| is_part || store.guarded(owner, Orphans::Wait).is_some())
}

fn patch(marks: &Marks, pod: &Value, now: Time) -> Vec<Value> {
    let mut patch = Vec::new();
    if let Some(phase) = marks.phase {
        let phase = if phase == PodPhase::Pending { "Pending" } else { "Failed" };
        patch.push(json!({"op": "add", "path": "/status/phase", "value": phase}));
    }
    if matches!(marks.retry, Some((_, Method::Untrack))) {
        let others = pod["metadata"]["finalizers"].items().iter().filter(|name| *name != names::JOB_TRACKING);
        patch.push(json!({"op": "add", "path": "/metadata/finalizers", "value": others.collect::<Vec<_>>()}));
    }
    if let Some((cause, message)) = &marks.cause {
        let present = &pod["status"]["conditions"];
        let ours = patches::pod_conditions(cause.name(), message, marks.retry.as_ref().map(|(rule, _)| rule), now);
        let new = ours.into_iter().filter(|condition| present.condition(condition["type"].str()).is_null());
        patch.push(json!({"op": "add", "path": "/status/conditions", "value": present.items().iter().cloned().chain(new).collect::<Value>()}));
    }
    patch
}
