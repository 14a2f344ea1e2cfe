//! Requests, as a good client makes them: paced, bounded in time, and mindful of `Retry-After`.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Method, Request, Response, header};
use http_body_util::BodyExt;
use kube::client::Body;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until, timeout, timeout_at},
};

use super::{Leadership, Served};
use crate::json::Json;

const MAX_ATTEMPTS: u32 = 5;
const MAX_RETRY_AFTER: u64 = 60;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{message}")]
    Status { code: u16, message: String },
    #[error("cannot reach the API server: {0}")]
    Transport(String),
    #[error("the API server's answer cannot be read: {0}")]
    Decode(#[from] serde_json::Error),
    #[error("this replica is no longer the leader")]
    NotLeader,
}

impl Error {
    pub fn code(&self) -> Option<u16> {
        if let Self::Status { code, .. } = self { Some(*code) } else { None }
    }

    /// What a decision was made from has changed.
    pub fn stale(what: impl std::fmt::Display) -> Self {
        Self::Status { code: 409, message: format!("{what} has changed") }
    }

    pub fn is_stale(&self) -> bool {
        matches!(self.code(), Some(404 | 409))
    }

    fn transport(error: impl Into<anyhow::Error>) -> Self {
        Self::Transport(error.into().root_cause().to_string())
    }
}

/// Spaces requests evenly.
struct Pace {
    interval: Duration,
    next: Mutex<Instant>,
}

impl Pace {
    async fn wait(&self) {
        let turn = {
            let mut next = self.next.lock();
            // A short burst is free, since timers are coarser than a high rate's interval.
            let turn = (*next).max(Instant::now() - Duration::from_millis(50));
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

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    pace: Arc<Pace>,
    timeout: Duration,
    /// With this, only a leader may write.
    leadership: Option<Arc<Leadership>>,
    pub(super) served: watch::Sender<Served>,
}

pub struct Call<'a> {
    pub method: Method,
    pub path: &'a str,
    pub headers: &'a [(header::HeaderName, &'a str)],
    pub body: Option<&'a Value>,
}

impl<'a> Call<'a> {
    pub fn get(path: &'a str) -> Self {
        Self { method: Method::GET, path, headers: &[], body: None }
    }
}

impl Api {
    pub fn new(mut config: kube::Config, requests_per_second: u32, timeout: Duration) -> anyhow::Result<Self> {
        // kube would repeat any verb for minutes, long after the decision behind it has gone stale.
        config.default_retry = false;
        config.connect_timeout = Some(timeout.min(Duration::from_secs(10)));
        config.headers.push((header::USER_AGENT, concat!("jobwarden/", env!("CARGO_PKG_VERSION")).try_into()?));
        let api = Self {
            client: config.try_into()?,
            pace: Self::pace(requests_per_second),
            timeout,
            leadership: None,
            served: Default::default(),
        };
        Ok(api)
    }

    fn pace(requests_per_second: u32) -> Arc<Pace> {
        Arc::new(Pace {
            interval: Duration::from_secs(1) / requests_per_second.max(1),
            next: Mutex::new(Instant::now()),
        })
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// A client that refuses to write once leadership has lapsed.
    pub fn fenced(&self, leadership: Arc<Leadership>) -> Self {
        Self { leadership: Some(leadership), ..self.clone() }
    }

    /// A client that does not queue behind other requests, for the Lease.
    pub fn express(&self, timeout: Duration) -> Self {
        Self { pace: Self::pace(u32::MAX), timeout, ..self.clone() }
    }

    async fn send(&self, call: &Call<'_>) -> Result<Response<Body>, Error> {
        let mut attempt = 0;
        loop {
            self.pace.wait().await;
            if call.method != Method::GET && self.leadership.as_ref().is_some_and(|leadership| !leadership.is_held()) {
                return Err(Error::NotLeader);
            }
            let request = Request::builder().method(&call.method).uri(call.path);
            let request = call.headers.iter().fold(request, |request, (name, value)| request.header(name, *value));
            let body = call.body.map(serde_json::to_vec).transpose()?.unwrap_or_default();
            let sent = self.client.send(request.body(body.into()).map_err(Error::transport)?);
            let response =
                timeout(self.timeout, sent).await.map_err(Error::transport)?.map_err(|error| match error {
                    kube::Error::Api(status) => Error::Status { code: status.code, message: status.message },
                    other => Error::transport(other),
                })?;
            let code = response.status().as_u16();
            if code < 400 {
                return Ok(response);
            }
            let retry_after =
                response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
            let body = self.read(response).await?;
            retry_after
                .into_iter()
                .for_each(|seconds| self.pace.hold(Duration::from_secs(seconds.min(MAX_RETRY_AFTER))));
            attempt += 1;
            // Only a 429 says for certain that the request had no effect.
            if code != 429 || retry_after.is_none() || attempt == MAX_ATTEMPTS {
                let status: Value = serde_json::from_slice(&body).unwrap_or_default();
                let message =
                    status["message"].text().or(|| format!("{code} {}", String::from_utf8_lossy(&body)).into());
                return Err(Error::Status { code, message: message.to_string() });
            }
        }
    }

    async fn read(&self, response: Response<Body>) -> Result<Bytes, Error> {
        timeout(self.timeout, response.into_body().collect_bytes())
            .await
            .map_err(Error::transport)?
            .map_err(Error::transport)
    }

    pub async fn call(&self, call: Call<'_>) -> Result<Response<Bytes>, Error> {
        let (parts, body) = self.send(&call).await?.into_parts();
        Ok(Response::from_parts(parts, self.read(Response::new(body)).await?))
    }

    /// A response that the server ends within `lasts`. One that outlasts that has stalled.
    pub(super) async fn stream(&self, path: &str, lasts: Duration) -> Result<Lines, Error> {
        let body = self.send(&Call::get(path)).await?.into_body();
        Ok(Lines { body, buffer: Vec::new(), start: 0, deadline: Instant::now() + lasts + Duration::from_secs(10) })
    }
}

pub struct Lines {
    body: Body,
    buffer: Vec<u8>,
    start: usize,
    deadline: Instant,
}

impl Lines {
    pub async fn next(&mut self) -> Result<Option<&[u8]>, Error> {
        // A burst of lines must not starve the webhook, which shares our threads.
        tokio::task::consume_budget().await;
        let mut searched = self.start;
        loop {
            if let Some(length) = self.buffer[searched..].iter().position(|byte| *byte == b'\n') {
                let line = self.start..searched + length;
                self.start = line.end + 1;
                return Ok(Some(&self.buffer[line]));
            }
            self.buffer.drain(..std::mem::take(&mut self.start));
            searched = self.buffer.len();
            let Some(frame) = timeout_at(self.deadline, self.body.frame()).await.map_err(Error::transport)? else {
                return Ok(None);
            };
            self.buffer.extend_from_slice(&frame.map_err(Error::transport)?.into_data().unwrap_or_default());
        }
    }
}
