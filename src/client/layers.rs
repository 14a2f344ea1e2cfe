//! The tower layers that make a good client: paced, bounded in time, and mindful of `Retry-After`.

use std::{future, sync::Arc, time::Duration};

use axum::body::Bytes;
use http::{Method, Request, Response, StatusCode, Uri, header};
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use kube::{Client, client::Body};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until, timeout};
use tower::{BoxError, ServiceBuilder, retry::Policy};
use tower_http::timeout::{TimeoutBody, TimeoutError};

use super::{
    Error, Leadership,
    connection::{Connection, Link},
};

const MAX_ATTEMPTS: u32 = 5;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);
/// A short burst is free, since timers are coarser than a high rate's interval.
const BURST: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Layers {
    pub pace: Arc<Pace>,
    /// How long a whole answer may take, and how long a watch may say nothing.
    pub max_silence: Duration,
    /// With this, only a leader may write.
    pub leadership: Option<Arc<Leadership>>,
}

impl Layers {
    pub fn around(&self, connection: &Arc<Connection>) -> Client {
        let (layers, inner, max_silence) = (self.clone(), connection.clone(), self.max_silence);
        let service = ServiceBuilder::new()
            .retry(RetryAfter { pace: self.pace.clone(), attempts: 0 })
            .filter_async(move |request| layers.clone().admit(request))
            .service_fn(move |request| send(inner.link(), request, max_silence));
        Client::new(service, connection.default_namespace())
    }

    async fn admit(self, request: Request<Body>) -> Result<Request<Body>, BoxError> {
        self.pace.wait().await;
        let may_write = self.leadership.is_none_or(|leadership| leadership.is_held());
        if request.method() == Method::GET || may_write { Ok(request) } else { Err(Error::NotLeader.into()) }
    }
}

pub fn is_watch(uri: &Uri) -> bool {
    uri.query().is_some_and(|query| query.split('&').any(|pair| pair == "watch=true"))
}

/// When one connection has gone silent, those that wait in the pool probably have too. A new client has none of them.
async fn send(
    link: Link,
    request: Request<Body>,
    max_silence: Duration,
) -> Result<Response<UnsyncBoxBody<Bytes, BoxError>>, BoxError> {
    let is_watch = is_watch(request.uri());
    let answer = async {
        let (head, mut body) = link.send(request).await?.into_parts();
        if !is_watch {
            body = body.collect_bytes().await?.into();
        }
        kube::Result::<_>::Ok((head, body))
    };
    let (head, body) = timeout(max_silence, answer).await.inspect_err(|_| link.ask_for_replacement())??;
    let body = TimeoutBody::new(max_silence, body).map_err(move |error| {
        if error.is::<TimeoutError>() {
            link.ask_for_replacement();
        }
        error
    });
    Ok(Response::from_parts(head, body.boxed_unsync()))
}

/// Spaces requests evenly.
pub struct Pace {
    interval: Duration,
    next: Mutex<Instant>,
}

impl Pace {
    pub fn per_second(requests: u32) -> Arc<Self> {
        Arc::new(Self { interval: Duration::from_secs(1) / requests.max(1), next: Mutex::new(Instant::now()) })
    }

    pub(super) async fn wait(&self) {
        let turn = {
            let mut next = self.next.lock();
            let turn = (*next).max(Instant::now() - BURST);
            *next = turn + self.interval;
            turn
        };
        if turn > Instant::now() {
            sleep_until(turn).await;
        }
    }

    fn hold(&self, delay: Duration) {
        let mut next = self.next.lock();
        *next = (*next).max(Instant::now() + delay);
    }
}

/// In place of kube's own retries, which repeat any verb for minutes, long after the decision behind it has gone stale.
#[derive(Clone)]
struct RetryAfter {
    pace: Arc<Pace>,
    attempts: u32,
}

impl<B> Policy<Request<Body>, Response<B>, BoxError> for RetryAfter {
    type Future = future::Ready<()>;

    fn retry(&mut self, _: &mut Request<Body>, result: &mut Result<Response<B>, BoxError>) -> Option<Self::Future> {
        let response = result.as_ref().ok()?;
        let seconds = response.headers().get(header::RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
        // Every request waits, not only the one that was turned away.
        self.pace.hold(Duration::from_secs(seconds).min(MAX_RETRY_AFTER));
        self.attempts += 1;
        // Only a 429 says for certain that the request had no effect.
        let is_repeated = response.status() == StatusCode::TOO_MANY_REQUESTS && self.attempts < MAX_ATTEMPTS;
        is_repeated.then(|| future::ready(()))
    }

    fn clone_request(&mut self, request: &Request<Body>) -> Option<Request<Body>> {
        let mut copy = Request::new(request.body().try_clone()?);
        *copy.method_mut() = request.method().clone();
        *copy.uri_mut() = request.uri().clone();
        *copy.headers_mut() = request.headers().clone();
        *copy.extensions_mut() = request.extensions().clone();
        Some(copy)
    }
}
