//! Feeds the events of one of kube's watchers into the cache, and turns its errors into the watch's state.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use kube::runtime::watcher::Event;
use tokio::time::sleep;
use tracing::{Instrument, debug, info, info_span, warn};

use super::{
    feed::feed,
    health::{Change, Watch, WatchState},
};
use crate::{
    cache::Cache,
    client::{Cluster, Error, Progress},
    ingest::Slim,
    metrics::Metrics,
};

/// How soon a kind that is forbidden, or that discovery lists although it is gone, is asked for again.
const RESTART_DELAY: Duration = Duration::from_secs(3);
/// An API server that is starting refuses everyone until it has read its RBAC rules.
const REFUSAL_GRACE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Watcher {
    pub cache: Arc<Cache>,
    pub metrics: Arc<Metrics>,
    pub watch: Watch,
}

/// The errors since the watch was last live.
#[derive(Default)]
struct Outage {
    /// When that was.
    current_at: Option<Instant>,
    is_logged: bool,
    refused_since: Option<Instant>,
}

impl Watcher {
    /// Ends when the kind turns out to be absent or forbidden.
    pub async fn run(self, cluster: Cluster) {
        let span = info_span!("watch", resource = self.watch.kind.resource(), namespace = self.namespace());
        let (this, mut outage) = (self.clone(), Outage::default());
        let take = |event| {
            match event {
                Ok(event) => self.take(event),
                Err(error) => {
                    if let Some(change) = self.on_error(&error, &mut outage) {
                        self.give_up(change);
                        return false;
                    }
                }
            }
            true
        };
        feed(&cluster, &self.watch, move |progress| this.on_progress(progress), take).instrument(span).await;
        sleep(RESTART_DELAY).await;
    }

    fn take(&self, event: Event<Slim>) {
        if !matches!(event, Event::Init) {
            self.cache.hear(&self.watch);
        }
        // Most pods were never ours, and those must not take the write lock.
        if let Event::InitApply(object) | Event::Apply(object) | Event::Delete(object) = &event
            && object.record.is_none()
            && self.cache.store().record(&object.key(self.watch.kind)).is_none()
        {
            return;
        }
        self.cache.change(|reflector| reflector.take(event, &self.watch));
    }

    fn drop_records(&self) {
        let listing = self.cache.begin_listing();
        self.cache.change(|reflector| reflector.sweep(self.watch.kind, &self.watch.scope, listing));
    }

    /// Returns why to give up, or `None` to go on trying.
    fn on_error(&self, error: &Error, outage: &mut Outage) -> Option<Change> {
        let Watch { kind, scope } = &self.watch;
        self.metrics.count_watch_error(*kind);
        let state = self.cache.watch_state(*kind, scope);
        let current_at = self.cache.current_at(*kind, scope);
        if outage.current_at != current_at {
            *outage = Outage { current_at, ..Outage::default() };
        }
        let is_refused = error.code() == Some(403);
        // Every replica is refused alike, so nothing would be won by giving up the lead.
        if is_refused {
            self.cache.hear(&self.watch);
        }
        outage.refused_since = is_refused.then(|| outage.refused_since.unwrap_or_else(Instant::now));
        let has_records = matches!(state, Some(WatchState::Live | WatchState::Lost(_)));
        let refusal_has_lasted = outage.refused_since.is_some_and(|since| since.elapsed() > REFUSAL_GRACE);
        match error.code() {
            Some(403) if !has_records || refusal_has_lasted => return Some(Change::Forbidden),
            Some(404) => return Some(Change::Absent),
            Some(410) => debug!(%kind, %error, "the watch has expired"),
            _ if outage.is_logged => {}
            _ => {
                warn!(%kind, %error, "the watch is lost");
                outage.is_logged = true;
            }
        }
        self.cache.note(&self.watch, Change::Failed);
        None
    }

    fn on_progress(&self, progress: Progress) {
        let (change, message) = match progress {
            Progress::CurrentAt(moment) => (Change::CurrentAt(moment), "watching"),
            Progress::Behind => (Change::Behind, "catching up"),
        };
        if self.cache.note(&self.watch, change) {
            info!(resource = self.watch.kind.resource(), namespace = self.namespace(), "{message}");
        }
    }

    pub fn mark_absent(&self) {
        self.give_up(Change::Absent);
    }

    /// Drops its records, until it is started again.
    pub fn forget(&self) {
        self.cache.note(&self.watch, Change::Failed);
        self.drop_records();
    }

    fn give_up(&self, change: Change) {
        // The state comes first: while the watch counts as live, a record that is gone means an object that is gone.
        if !self.cache.note(&self.watch, change) {
            return;
        }
        self.drop_records();
        let kind = self.watch.kind;
        if change == Change::Forbidden {
            warn!(resource = kind.resource(), namespace = self.namespace(), "not allowed to list and watch");
        } else if kind.is_ours() {
            warn!(%kind, "the CRD is missing: run `jobwarden crds | kubectl apply --server-side -f -`");
        } else {
            debug!(%kind, "not installed");
        }
    }

    fn namespace(&self) -> Option<&str> {
        self.watch.scope.namespace_for(self.watch.kind).map(|name| name.as_str())
    }
}
