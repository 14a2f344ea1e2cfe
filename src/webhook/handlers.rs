//! The two admission handlers. They answer from the cache, write nothing, and never refuse.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{Router, body::Body, extract::State, routing::post};
use http::{StatusCode, header::CONTENT_TYPE};
use serde_json::{Value, json};

use crate::{
    api::Text,
    cache::{Cache, Record, Store},
    cluster,
    json::Json,
    operator::Metrics,
    policy::{
        self, Marks,
        facts::{Kind, Meta, Pod, Protection, Sight, Workload},
    },
    workloads,
};

/// Two objects of the largest size that etcd stores, with room for JSON.
const MAX_BODY_BYTES: usize = 8 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(3);
/// Across a restart of the API server the cache is still good enough: what we add is harmless if it is late.
const STALENESS: Duration = Duration::from_secs(30);
/// How long to wait for the watch to bring an owner that was created a moment ago.
const WATCH_LAG: Duration = Duration::from_secs(1);
const RECENTLY_CREATED: i64 = 30;

#[derive(Clone)]
pub struct Shared {
    pub cache: Arc<Cache>,
    pub metrics: Arc<Metrics>,
}

pub fn router(shared: Shared) -> Router {
    let jobs = async |State(shared): State<Shared>, body| review("jobs", body, &shared, new_job).await;
    let pods = async |State(shared): State<Shared>, body| review("pods", body, &shared, pod_status).await;
    Router::new().route("/jobs", post(jobs)).route("/pods", post(pods)).with_state(shared)
}

async fn read(body: Body) -> Result<Value, (StatusCode, String)> {
    let bytes = tokio::time::timeout(READ_TIMEOUT, axum::body::to_bytes(body, MAX_BODY_BYTES)).await;
    let bytes = bytes.map_err(|_| (StatusCode::REQUEST_TIMEOUT, "the request did not arrive in time".into()))?;
    let bytes = bytes.map_err(|_| {
        (StatusCode::PAYLOAD_TOO_LARGE, format!("the request is cut short, or above {MAX_BODY_BYTES} bytes"))
    })?;
    let malformed = |why| (StatusCode::BAD_REQUEST, format!("not an AdmissionReview: {why}"));
    let review: Value = serde_json::from_slice(&bytes).map_err(|error| malformed(error.to_string()))?;
    if review["request"]["uid"].is_string() { Ok(review) } else { Err(malformed("request.uid is missing".into())) }
}

async fn review(
    name: &str,
    body: Body,
    shared: &Shared,
    handler: impl AsyncFn(&Value, &Cache, Sight) -> Option<Vec<Value>>,
) -> Result<([(http::HeaderName, &'static str); 1], String), (StatusCode, String)> {
    let started = Instant::now();
    let review =
        read(body).await.inspect_err(|_| shared.metrics.count_webhook_call(name, "malformed", started.elapsed()))?;
    let request = &review["request"];
    let mut response = json!({"uid": request["uid"], "allowed": true});
    let result = match shared.cache.sight(&request["namespace"].text(), STALENESS) {
        Err(_) => "cold",
        Ok(sight) => match handler(request, &shared.cache, sight).await.filter(|patch| !patch.is_empty()) {
            None => "unchanged",
            Some(patch) => {
                response["patchType"] = "JSONPatch".into();
                response["patch"] = json!(k8s_openapi::ByteString(Value::from(patch).to_string().into()));
                "patched"
            }
        },
    };
    let answer =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}).to_string();
    shared.metrics.count_webhook_call(name, result, started.elapsed());
    Ok(([(CONTENT_TYPE, "application/json")], answer))
}

fn record(kind: Kind, request: &Value, field: &str) -> Option<Record> {
    Some(Record::read(kind, &request[field])?.or_in(&request["namespace"].text()))
}

async fn wait_for(cache: &Cache, is_there: impl Fn(&Store) -> bool) {
    let started = Instant::now();
    while !is_there(&cache.store()) && started.elapsed() < WATCH_LAG {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// Whether an object's owners are all in the cache, or never will be.
fn knows_owners(store: &Store, meta: &Meta, sight: Sight) -> bool {
    let Some(owner) =
        meta.owner.as_ref().filter(|owner| !sight.hidden.has(owner.kind) && owner.kind != Kind::RunnerPool)
    else {
        return true;
    };
    store.owner(meta).is_some_and(|found| owner.kind == Kind::RayCluster || store.covered(found, false).is_some())
}

async fn new_job(request: &Value, cache: &Cache, sight: Sight) -> Option<Vec<Value>> {
    let job = record(Kind::Job, request, "object")?.as_::<Workload>()?.clone();
    let namespace = &job.meta.key.namespace;
    // The rule has side effects that we have to cure, so it is given only to a Job that we will see.
    let is_watched = cache.state(Kind::Job, namespace).is_some() && !sight.hidden.has(Kind::Job);
    if !is_watched
        || job.protection() != Some(Protection::Possible)
        || !cache.store().policies_in(namespace).any(|policy| policy.protects())
    {
        return None;
    }
    wait_for(cache, |store| store.namespace(namespace).is_some() && knows_owners(store, &job.meta, sight)).await;
    let store = cache.store();
    let covered = store.covered(&job, false)?;
    // A child's `podReplacementPolicy` is explicit if its parent's template has it.
    let role = job.labels.get("jobset.sigs.k8s.io/replicatedjob-name").cloned().unwrap_or(Text::EMPTY);
    let mut templates = store
        .owner(&job.meta)
        .into_iter()
        .flat_map(|parent| &parent.pod_sets)
        .filter(|set| role.is_empty() || set.name == role);
    let is_explicit = templates.any(|set| set.protection == Some(Protection::ReplacesEarly));
    (store.policy_for(&covered)?.0.protects() && !is_explicit).then(|| workloads::protect(&request["object"]))
}

async fn pod_status(request: &Value, cache: &Cache, sight: Sight) -> Option<Vec<Value>> {
    let [before, after] = ["oldObject", "object"].map(|field| record(Kind::Pod, request, field)?.as_::<Pod>().cloned());
    let (before, after, now) = (before?, after?, cluster::now());
    if now - after.meta.created < RECENTLY_CREATED && !after.meta.is_deleting() {
        wait_for(cache, |store| knows_owners(store, &after.meta, sight)).await;
    }
    let marks = {
        let store = cache.store();
        let owner = store.owner(&after.meta)?;
        // A Job whose own owner cannot be seen has no policy, but still has our side effects to be cured.
        let mut facts = match store.covered(owner, false) {
            Some(covered) => store.outline(&covered, sight),
            None => policy::facts::Facts { workload: owner.clone(), ..Default::default() },
        };
        facts.children.extend(
            store
                .owner(&owner.meta)
                .into_iter()
                .chain([owner])
                .filter(|each| each.kind() != Kind::CronJob && **each != facts.workload)
                .cloned(),
        );
        // The guard may not have counted the latest yet.
        let used =
            facts.previous.as_ref().map_or(0, |guard| guard.free_retries).max(store.count_marked_pods(&owner.meta));
        policy::on_pod_end(&before, &store.pod_facts(after), &facts, used)
    };
    Some(patch(&marks, &request["object"], now))
}

fn patch(marks: &Marks, pod: &Value, now: crate::api::Time) -> Vec<Value> {
    let mut patch = Vec::new();
    if marks.fail_instead {
        patch.push(json!({"op": "add", "path": "/status/phase", "value": "Failed"}));
    }
    if let Some((cause, message)) = &marks.cause {
        let present = &pod["status"]["conditions"];
        let ours = workloads::pod_conditions(*cause, message, marks.retry.as_ref(), now);
        let new = ours.into_iter().filter(|condition| present.condition(condition["type"].str()).is_null());
        patch.push(json!({"op": "add", "path": "/status/conditions", "value": present.items().iter().cloned().chain(new).collect::<Value>()}));
    }
    patch
}
