//! `/healthz`, `/readyz` and `/metrics`.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use axum::{Router, extract::State, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};

use super::gauges::gauges;
use crate::{
    cache::{MAX_STALENESS, WatchState, is_needed},
    client::Leadership,
    controllers::Context,
    records::Scope,
};

/// Long enough that a restart of the API server does not restart us too.
const WEDGED: Duration = Duration::from_secs(600);

pub struct Health {
    pub context: Arc<Context>,
    pub leadership: Arc<Leadership>,
    /// Whether the webhooks can be served, or there are none.
    pub serving: AtomicBool,
    pub stopping: AtomicBool,
}

type Answer = Result<&'static str, (StatusCode, String)>;

fn unavailable(why: impl Into<String>) -> Answer {
    Err((StatusCode::SERVICE_UNAVAILABLE, why.into() + "\n"))
}

/// A replica stays ready for as long as its webhooks can decide, since a failed pod's free retry needs one.
async fn ready(State(health): State<Arc<Health>>) -> Answer {
    match health.context.cache.access(&Scope::Cluster, MAX_STALENESS) {
        _ if health.stopping.load(Ordering::Relaxed) => unavailable("shutting down"),
        Err((kind, state)) => unavailable(format!("the watch of {} is {}", kind.resource(), state.name())),
        _ if !health.serving.load(Ordering::Relaxed) => unavailable("the webhooks are not being served yet"),
        Ok(_) => Ok("ok\n"),
    }
}

async fn live(State(health): State<Arc<Health>>) -> Answer {
    let is_wedged = |state: &WatchState| matches!(state, WatchState::Lost(since) if since.elapsed() > WEDGED);
    match health
        .context
        .cache
        .watches()
        .into_iter()
        .find(|(watch, state)| is_needed(watch.kind) && !watch.kind.is_custom && is_wedged(state))
    {
        Some((watch, _)) => {
            unavailable(format!("the watch of {} has been lost for over ten minutes", watch.kind.resource()))
        }
        None if health.context.queues.stalled_for() > WEDGED => {
            unavailable("work has waited for over ten minutes, and no reconcile has begun")
        }
        None => Ok("ok\n"),
    }
}

async fn metrics(State(health): State<Arc<Health>>) -> impl axum::response::IntoResponse {
    let context = &health.context;
    let text = context.metrics.render(&gauges(context, &health.leadership));
    text.map(|text| ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
        .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}

pub fn router(health: Arc<Health>) -> Router {
    Router::new()
        .route("/healthz", get(live))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .with_state(health)
}
