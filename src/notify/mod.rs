//! The receivers of notices: where they are, what each type is sent, and the request that does it.

mod bodies;
mod file;
mod schedule;

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use anyhow::Context;
use parking_lot::Mutex;
use reqwest::{StatusCode, header, redirect};
use serde_json::Value;

use crate::{api::Text, policy::Audience};
pub use bodies::{Item, alerts, bodies};
pub use file::{Receiver, ReceiverType};
pub use schedule::Schedule;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Notifier {
    pub receivers: Vec<Arc<Receiver>>,
    pub audiences: Arc<[Audience]>,
    /// The receivers whose last request failed, with why.
    pub undelivered: Mutex<BTreeMap<Text, String>>,
    client: Option<reqwest::Client>,
}

/// Why a receiver did not take a request. The libraries' own errors name its address, so none is kept.
pub struct Undelivered {
    /// It follows the receiver's name in a sentence.
    pub why: String,
    /// The receiver will never take this very request.
    pub is_final: bool,
    pub retry_after: Duration,
}

impl Undelivered {
    fn because(why: impl Into<String>) -> Self {
        Self { why: why.into(), is_final: false, retry_after: Duration::ZERO }
    }
}

impl Notifier {
    pub fn from_file(path: &Path) -> anyhow::Result<Self> {
        let receivers = file::read(path).with_context(|| format!("cannot use --receivers {}", path.display()))?;
        let audiences =
            receivers.iter().map(|it| Audience { name: it.name.clone(), namespaces: it.namespaces.clone() });
        #[allow(deprecated, reason = "ring is the one provider that is built in, and reqwest needs it as the default")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = reqwest::Client::builder()
            .redirect(redirect::Policy::none())
            .timeout(TIMEOUT)
            .user_agent(concat!("jobwarden/", env!("CARGO_PKG_VERSION")));
        Ok(Self {
            audiences: audiences.collect(),
            receivers: receivers.into_iter().map(Arc::new).collect(),
            undelivered: Mutex::default(),
            client: Some(client.build().context("cannot make a client for the receivers")?),
        })
    }

    pub async fn post(&self, receiver: &Receiver, body: &Value) -> Result<(), Undelivered> {
        let client = self.client.as_ref().ok_or(Undelivered::because("is not set up"))?;
        let url = receiver.address().map_err(|why| Undelivered::because(format!("has no address: {why}")))?;
        let request = client.post(url).header(header::CONTENT_TYPE, "application/json").body(body.to_string());
        let answer = request.send().await.map_err(|error| {
            Undelivered::because(if error.is_timeout() {
                "does not answer in time"
            } else {
                "cannot be connected to. Check its address, its certificate and any NetworkPolicy"
            })
        })?;
        let status = answer.status();
        if status.is_success() {
            return Ok(());
        }
        let seconds = answer.headers().get(header::RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        let more = if status.is_redirection() { ", and redirects are not followed" } else { "" };
        Err(Undelivered {
            why: format!("answers {status}{more}"),
            is_final: [StatusCode::BAD_REQUEST, StatusCode::PAYLOAD_TOO_LARGE, StatusCode::UNPROCESSABLE_ENTITY]
                .contains(&status),
            retry_after: Duration::from_secs(seconds.unwrap_or(0)).min(MAX_RETRY_AFTER),
        })
    }
}
