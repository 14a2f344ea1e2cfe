//! One call of a webhook: reads the AdmissionReview, asks a handler, and answers.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::body::{Body, Bytes};
use http::{HeaderName, StatusCode, header::CONTENT_TYPE};
use kube::core::{
    DynamicObject, Status,
    admission::{AdmissionRequest, AdmissionResponse, AdmissionReview},
};
use parking_lot::Mutex;
use serde_json::Value;
use tracing::warn;

use super::{grants::Grants, kept_peers::KeptPeers, rewrites::Rewrites};
use crate::{
    api::Text,
    cache::{Cache, MAX_STALENESS},
    client::Logs,
    controllers::Holds,
    ingest::{Record, Stored},
    metrics::Metrics,
    policy::Access,
    records::{Kind, Scope},
};

/// Two objects of the largest size that etcd stores, with room for JSON.
const MAX_BODY_BYTES: usize = 8 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Shared {
    pub cache: Arc<Cache>,
    pub metrics: Arc<Metrics>,
    pub(super) logs: Option<Arc<Logs>>,
    pub(super) holds: Arc<Holds>,
    pub(super) rewrites: Arc<Mutex<Rewrites>>,
    pub(super) grants: Arc<Mutex<Grants>>,
    pub(super) kept_peers: Arc<Mutex<KeptPeers>>,
}

impl Shared {
    pub fn new(cache: Arc<Cache>, metrics: Arc<Metrics>, logs: Option<Arc<Logs>>, holds: Holds) -> Self {
        Self {
            cache,
            metrics,
            logs,
            holds: holds.into(),
            rewrites: Arc::default(),
            grants: Arc::default(),
            kept_peers: Arc::default(),
        }
    }

    /// Reads one of the write's objects.
    pub(super) fn record<T: Stored>(&self, kind: Kind, object: &Value, write: &Write) -> Option<Arc<T>> {
        let registry = self.cache.store().registry().clone();
        Record::read(kind, object, &registry)?.or_in(&write.namespace).as_().cloned()
    }
}

pub enum Reply {
    /// With the operations of a JSON patch, which may be none.
    Allow(Vec<Value>),
    Refuse(String),
}

/// The write that is being admitted.
pub struct Write {
    pub namespace: Text,
    pub object: Value,
    pub old_object: Value,
    pub is_dry_run: bool,
    pub view: View,
}

/// How far the cache can be trusted in the write's namespace.
pub enum View {
    Fresh(Arc<Access>),
    /// The watches are behind. No retry is granted, but what earlier ones depend on is still done.
    Stale(Arc<Access>),
    /// Records are missing.
    Cold,
}

impl View {
    fn of(cache: &Cache, scope: &Scope) -> Self {
        match cache.access(scope, MAX_STALENESS) {
            Ok(access) => Self::Fresh(access),
            Err(_) => cache.access(scope, Duration::MAX).map_or(Self::Cold, Self::Stale),
        }
    }

    pub fn is_fresh(&self) -> bool {
        matches!(self, Self::Fresh(_))
    }
}

type Rejection = (StatusCode, String);

/// A handler that returns nothing allows the write as it is.
pub async fn answer(
    webhook: &str,
    body: Body,
    shared: &Shared,
    handler: impl AsyncFn(&Write, &Shared) -> Option<Reply>,
) -> Result<([(HeaderName, &'static str); 1], Vec<u8>), Rejection> {
    let started = Instant::now();
    let count = |result| shared.metrics.count_webhook_call(webhook, result, started.elapsed());
    let bytes = read(body).await.inspect_err(|_| count("malformed"))?;
    let (response, result) = match parse(&bytes) {
        Ok(request) => respond(request, shared, handler).await.map_err(internal)?,
        Err(why) => (allow_unread(&bytes, &why).inspect_err(|_| count("malformed"))?, "unchanged"),
    };
    let review = serde_json::to_vec(&response.into_review()).map_err(internal)?;
    count(result);
    Ok(([(CONTENT_TYPE, "application/json")], review))
}

async fn read(body: Body) -> Result<Bytes, Rejection> {
    match tokio::time::timeout(READ_TIMEOUT, axum::body::to_bytes(body, MAX_BODY_BYTES)).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(_)) => {
            Err((StatusCode::PAYLOAD_TOO_LARGE, format!("the request is cut short, or above {MAX_BODY_BYTES} bytes")))
        }
        Err(_) => Err((StatusCode::REQUEST_TIMEOUT, "the request did not arrive in time".into())),
    }
}

fn parse(bytes: &[u8]) -> Result<AdmissionRequest<DynamicObject>, String> {
    let review: AdmissionReview<DynamicObject> = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
    review.try_into().map_err(|_| "it has no request".into())
}

/// Returns the response, and the `result` label of the metric.
async fn respond(
    request: AdmissionRequest<DynamicObject>,
    shared: &Shared,
    handler: impl AsyncFn(&Write, &Shared) -> Option<Reply>,
) -> anyhow::Result<(AdmissionResponse, &'static str)> {
    let allowed = AdmissionResponse::from(&request);
    let namespace = Text::from(request.namespace.unwrap_or_default());
    let view = View::of(&shared.cache, &Scope::Namespace(namespace.clone()));
    let unchanged = if view.is_fresh() { "unchanged" } else { "cold" };
    let (object, old_object) = (serde_json::to_value(request.object)?, serde_json::to_value(request.old_object)?);
    match handler(&Write { namespace, object, old_object, is_dry_run: request.dry_run, view }, shared).await {
        Some(Reply::Refuse(why)) => Ok((allowed.deny(why), "refused")),
        Some(Reply::Allow(operations)) if !operations.is_empty() => {
            Ok((allowed.with_patch(serde_json::from_value(operations.into())?)?, "patched"))
        }
        _ => Ok((allowed, unchanged)),
    }
}

/// A request that can be answered at all is allowed, even if we cannot read the rest of it.
fn allow_unread(bytes: &[u8], why: &str) -> Result<AdmissionResponse, Rejection> {
    let review: Value = serde_json::from_slice(bytes).unwrap_or_default();
    let Some(uid) = review["request"]["uid"].as_str() else {
        return Err((StatusCode::BAD_REQUEST, format!("not an AdmissionReview: {why}")));
    };
    warn!(error = why, "allowed a request that cannot be read");
    let mut response = AdmissionResponse::invalid(why);
    (response.uid, response.allowed, response.result) = (uid.into(), true, Status::default());
    Ok(response)
}

fn internal(error: impl ToString) -> Rejection {
    (StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
}
