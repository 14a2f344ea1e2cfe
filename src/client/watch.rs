//! The service under kube's watcher. The watcher resumes from its last version without a word, so this is where a watch
//! is made to catch up, and where we learn that it has.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use http::{Request, Response, Uri};
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use kube::{Client, api::ListParams, client::Body};
use parking_lot::Mutex;
use tower::BoxError;

use super::{
    Error,
    continuity::{CATCH_UP_TIME, Continuity, MAX_LAG, Next, Step, WATCH_TIME},
    layers::is_watch,
};

/// Below the time after which kube's watcher would connect again without telling anyone.
pub const MAX_WATCH_SILENCE: Duration = WATCH_TIME.saturating_add(MAX_LAG);

/// How a watch stands to the cluster.
#[derive(Clone, Copy)]
pub enum Progress {
    /// Every change from before this moment has been delivered, and the server has accepted the next watch.
    CurrentAt(Instant),
    /// Changes may be waiting.
    Behind,
}

/// When a watch last found that the cluster's version had gone back. All the watches of a cluster share it.
pub type LastRestore = Arc<Mutex<Option<Instant>>>;

pub struct WatchService {
    lists: Client,
    watches: Client,
    last_restore: LastRestore,
    report: Box<dyn Fn(Progress) + Send + Sync>,
    listed_at: Mutex<Instant>,
    continuity: Mutex<Continuity>,
}

type Answer = Response<UnsyncBoxBody<axum::body::Bytes, kube::Error>>;

impl WatchService {
    pub fn new(
        lists: Client,
        watches: Client,
        last_restore: LastRestore,
        report: impl Fn(Progress) + Send + Sync + 'static,
    ) -> Self {
        let now = Instant::now();
        let continuity = Continuity { step: Step::Listing, asked: now, since: now }.into();
        Self { lists, watches, last_restore, report: Box::new(report), listed_at: now.into(), continuity }
    }

    pub async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Answer, BoxError> {
        let response = if is_watch(request.uri()) {
            // Waiting to repeat it counts as silence too.
            tokio::time::timeout(MAX_WATCH_SILENCE, self.watch(request)).await??
        } else {
            self.list(request).await?
        };
        // kube takes a connection that is cut for the regular end of its watch.
        let note_break = move |error| {
            self.continuity.lock().step = Step::Broken;
            error
        };
        Ok(response.map(|body| body.map_err(note_break).boxed_unsync()))
    }

    async fn list(&self, request: Request<Body>) -> kube::Result<Response<Body>> {
        if parameter(request.uri(), "continue").is_none() {
            *self.listed_at.lock() = Instant::now();
            self.begin(Step::Listing, Instant::now());
        }
        self.lists.send(request).await
    }

    async fn watch(&self, mut request: Request<Body>) -> Result<Response<Body>, BoxError> {
        let from = parameter(request.uri(), "resourceVersion").and_then(|text| text.parse().ok()).unwrap_or(0);
        let next = self.next(from);
        // Until the server has accepted this one.
        self.continuity.lock().step = Step::Broken;
        let step = match next {
            Next::Watch { .. } => Step::Watching,
            Next::CatchUp { target } => Step::CatchingUp { from, target },
            Next::AskForVersion => Step::CatchingUp { from, target: self.target(request.uri(), from).await? },
            Next::List => return Err(expired("etcd may have been restored since the last listing")),
        };
        if matches!(step, Step::CatchingUp { .. }) {
            *request.uri_mut() = shortened(request.uri())?;
        }
        let asked = Instant::now();
        let response = self.watches.send(request).await?;
        if response.status().is_success() {
            self.begin(step, asked);
            if let Next::Watch { current_at } = next {
                (self.report)(Progress::CurrentAt(current_at));
            }
        }
        Ok(response)
    }

    fn begin(&self, step: Step, asked: Instant) {
        *self.continuity.lock() = Continuity { step, asked, since: Instant::now() };
    }

    fn next(&self, from: u64) -> Next {
        let is_from_before_restore = *self.last_restore.lock() > Some(*self.listed_at.lock());
        if is_from_before_restore { Next::List } else { self.continuity.lock().next(from, Instant::now()) }
    }

    /// The cluster's `resourceVersion` now. After etcd is restored it may be below `from`, and the server would accept
    /// a watch from there and send nothing.
    async fn target(&self, watch: &Uri, from: u64) -> Result<u64, BoxError> {
        #[derive(serde::Deserialize)]
        struct List {
            metadata: kube::core::ListMeta,
        }
        (self.report)(Progress::Behind);
        let request = kube::core::Request::new(watch.path()).list_metadata(&ListParams::default().limit(1))?;
        let list: List = self.watches.request(request).await?;
        let version = list.metadata.resource_version.and_then(|text| text.parse().ok()).unwrap_or(0);
        if version < from {
            *self.last_restore.lock() = Some(Instant::now());
            return Err(expired("the cluster's version has gone back"));
        }
        Ok(version)
    }
}

/// A 410 Gone, with which the API server says that only a new listing helps.
fn expired(why: &str) -> BoxError {
    Error::Status { code: 410, message: why.into() }.into()
}

fn parameter<'a>(uri: &'a Uri, name: &str) -> Option<&'a str> {
    uri.query()?.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}

fn shortened(watch: &Uri) -> Result<Uri, http::uri::InvalidUri> {
    let timeout = |length: Duration| format!("timeoutSeconds={}", length.as_secs());
    watch.to_string().replace(&timeout(WATCH_TIME), &timeout(CATCH_UP_TIME)).parse()
}
