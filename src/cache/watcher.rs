//! Lists and then watches one kind, for ever.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{FutureExt, TryStreamExt};
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;
use tracing::{debug, info, warn};

use super::{
    Cache, Record, WatchState,
    mask::{self, Lookup, Mask},
};
use crate::{
    api::Text,
    cluster::{Api, Error},
    json::Json,
    operator::Metrics,
    policy::facts::Kind,
};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const MAX_RETRY: Duration = Duration::from_secs(5);
/// An API server that is starting refuses everyone until it has read its RBAC rules.
const REFUSAL_GRACE: Duration = Duration::from_secs(30);

struct Watcher {
    cache: Arc<Cache>,
    api: Api,
    metrics: Arc<Metrics>,
    kind: Kind,
    namespace: Text,
    /// Where to go on from. Empty when a listing is needed.
    version: String,
}

pub async fn watch(cache: Arc<Cache>, api: Api, metrics: Arc<Metrics>, kind: Kind, namespace: Text) {
    let mut served = api.discovery();
    let mut watcher = Watcher { cache, api, metrics, kind, namespace, version: String::new() };
    let (mut retry, mut refused_since) = (FIRST_RETRY, None);
    loop {
        let version = served.borrow_and_update().version(kind);
        // An API server that is starting lists no CRDs yet, so a watch that we have is only ended by a 404.
        let exists = version.is_some() || !watcher.version.is_empty();
        if !exists {
            watcher.give_up(WatchState::Absent);
        }
        let started = Instant::now();
        let error = tokio::select! {
            _ = served.wait_for(|served| served.version(kind).is_some_and(|new| Some(new) != version)).map(drop) => {
                watcher.version.clear();
                continue;
            }
            Err(error) = watcher.follow(), if exists => error,
        };
        watcher.metrics.count_watch_error(kind);
        if watcher.state() == Some(WatchState::Live) {
            refused_since = None;
        }
        refused_since = (error.code() == Some(403)).then(|| refused_since.unwrap_or_else(Instant::now));
        match error.code() {
            Some(403)
                if !watcher.has_records() || refused_since.is_some_and(|since| since.elapsed() > REFUSAL_GRACE) =>
            {
                watcher.give_up(WatchState::Forbidden);
            }
            Some(404) => watcher.give_up(WatchState::Absent),
            _ => watcher.lose(&error),
        }
        retry = if started.elapsed() > MAX_RETRY { FIRST_RETRY } else { (retry * 2).min(MAX_RETRY) };
        tokio::time::sleep(retry).await;
    }
}

impl Watcher {
    fn state(&self) -> Option<WatchState> {
        self.cache.state(self.kind, &self.namespace)
    }

    fn has_records(&self) -> bool {
        matches!(self.state(), Some(WatchState::Live | WatchState::Lost(_)))
    }

    fn lose(&mut self, error: &Error) {
        let is_news = self.cache.set_state(self.kind, &self.namespace, WatchState::Lost(Instant::now()));
        if error.code() == Some(410) {
            self.version.clear();
            debug!(kind = %self.kind, "the watch has expired");
        } else if is_news {
            warn!(kind = %self.kind, %error, "the watch is lost");
        }
    }

    fn give_up(&mut self, state: WatchState) {
        self.version.clear();
        // The state comes first: while the watch counts as live, a record that is gone means an object that is gone.
        if self.cache.set_state(self.kind, &self.namespace, state) {
            self.cache.change(|mirror| mirror.sweep(self.kind, &self.namespace, u32::MAX, u64::MAX));
            match (state, self.kind.served().group) {
                (WatchState::Forbidden, _) => {
                    warn!(resource = self.kind.resource(), namespace = %self.namespace, "not allowed to list and watch")
                }
                (_, "jobwarden.dev") => {
                    warn!(kind = %self.kind, "the CRD is missing: run `jobwarden crds | kubectl apply --server-side -f -`")
                }
                _ => debug!(kind = %self.kind, "not installed"),
            }
        }
    }

    async fn follow(&mut self) -> Result<std::convert::Infallible, Error> {
        if self.version.is_empty() {
            self.list().await?;
        }
        loop {
            let (started, mut lines) =
                (Instant::now(), self.api.watch(self.kind, &self.namespace, &self.version).await?);
            if self.cache.set_state(self.kind, &self.namespace, WatchState::Live) {
                info!(resource = self.kind.resource(), namespace = %self.namespace, "watching");
            }
            while let Some(line) = lines.next().await? {
                self.handle(line)?;
            }
            // A server that closes every watch at once must not be asked in a tight loop.
            tokio::time::sleep(FIRST_RETRY.saturating_sub(started.elapsed())).await;
        }
    }

    async fn list(&mut self) -> Result<(), Error> {
        let (mut listing, mut version) = (0, String::new());
        self.cache.change(|mirror| {
            listing = mirror.begin_listing();
            Vec::new()
        });
        let mut pages = std::pin::pin!(self.api.pages(self.kind, &self.namespace, &[]));
        while let Some(page) = pages.try_next().await? {
            version = page.metadata["resourceVersion"].str().into();
            page.records.into_iter().for_each(|record| self.cache.apply(record, false));
        }
        self.cache
            .change(|mirror| mirror.sweep(self.kind, &self.namespace, listing, version.parse().unwrap_or(u64::MAX)));
        self.version = version;
        Ok(())
    }

    fn handle(&mut self, line: &[u8]) -> Result<(), Error> {
        let (change, object) =
            match Line(mask::of(Some(self.kind))).deserialize(&mut serde_json::Deserializer::from_slice(line)) {
                Ok(parsed) => parsed,
                Err(error) => {
                    warn!(kind = %self.kind, %error, "skipped an object that cannot be read");
                    return Ok(());
                }
            };
        match change.as_str() {
            "ERROR" => return Err(Error::Status { code: 410, message: String::from_utf8_lossy(line).into() }),
            "BOOKMARK" => {}
            _ => match Record::read(self.kind, &object) {
                Some(record) if change == "DELETED" => self.cache.change(|mirror| mirror.remove(record)),
                Some(record) => self.cache.apply(record, true),
                None => self.forget(&object),
            },
        }
        self.version = object["metadata"]["resourceVersion"].str().into();
        Ok(())
    }

    /// A pod that was orphaned is no longer ours.
    fn forget(&self, object: &Value) {
        let metadata = &object["metadata"];
        let key = crate::policy::facts::Key::new(self.kind, &metadata["namespace"].text(), &metadata["name"].text());
        let known = self.cache.store().record(&key).cloned();
        known.into_iter().for_each(|record| self.cache.change(|mirror| mirror.remove(record)));
    }
}

/// One line of a watch: the type of change, and the object through a mask.
struct Line(Mask);

impl<'de> DeserializeSeed<'de> for Line {
    type Value = (String, Value);

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Line {
    type Value = (String, Value);

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a watch event")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut line = Self::Value::default();
        while let Some(field) = map.next_key_seed(Lookup(|name: &str| (name == "type", name == "object")))? {
            match field {
                (true, _) => line.0 = map.next_value()?,
                (_, true) => line.1 = map.next_value_seed(self.0)?,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(line)
    }
}
