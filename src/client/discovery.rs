//! Which of the kinds that we read the cluster serves, and at which version.

use std::{collections::BTreeMap, time::Duration};

use http::{Request, StatusCode, header};
use kube::{Client, client::Body, core::discovery::v2::ACCEPT_AGGREGATED_DISCOVERY_V2};
use serde_json::Value;
use tokio::sync::watch;

use super::Error;
use crate::{json::Json, kinds, records::Kind};

const POLL: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Served {
    /// The version of each custom kind that is installed.
    kinds: BTreeMap<Kind, &'static str>,
    /// Of the API server itself.
    minor_version: Option<u32>,
}

impl Served {
    fn read(document: &Value, minor_version: Option<u32>) -> Self {
        let groups = document.get("items").unwrap_or(&document["groups"]).items();
        let version_of = |kind: Kind| {
            let group =
                groups.iter().find(|group| group["metadata"]["name"] == kind.group || group["name"] == kind.group)?;
            // An older server lists no resources here, and then the list itself says whether the kind exists.
            let has_kind = |version: &Value| {
                document.get("groups").is_some()
                    || version["resources"].items().iter().any(|each| each["resource"] == kind.plural)
            };
            let is_served = |wanted: &&str| {
                group["versions"].items().iter().any(|version| version["version"] == *wanted && has_kind(version))
            };
            Some((kind, kind.versions.iter().copied().find(is_served)?))
        };
        Self { kinds: kinds::all().filter(|kind| kind.is_custom).filter_map(version_of).collect(), minor_version }
    }
}

#[derive(Clone)]
pub struct Discovery {
    client: Client,
    served: watch::Sender<Served>,
}

impl Discovery {
    pub(super) fn new(client: Client) -> Self {
        Self { client, served: watch::Sender::default() }
    }

    /// Absent if the kind is not installed.
    pub fn version(&self, kind: Kind) -> Option<&'static str> {
        if kind.is_custom { self.served.borrow().kinds.get(&kind).copied() } else { Some(kind.preferred_version()) }
    }

    /// Such as 34 for Kubernetes 1.34.
    pub fn minor_version(&self) -> Option<u32> {
        self.served.borrow().minor_version
    }

    /// Wakes when a kind comes, goes or changes its version.
    pub fn changes(&self) -> watch::Receiver<Served> {
        self.served.subscribe()
    }

    pub async fn refresh(&self) -> Result<(), Error> {
        self.fetch(None).await.map(drop)
    }

    pub async fn keep_refreshing(self) {
        let mut tag = None;
        loop {
            tokio::time::sleep(POLL).await;
            tag = self.fetch(tag).await.unwrap_or_default();
        }
    }

    /// Returns the document's ETag. kube's own discovery sends none, and an unchanged document is then sent whole.
    async fn fetch(&self, known_tag: Option<header::HeaderValue>) -> Result<Option<header::HeaderValue>, Error> {
        let mut request = Request::get("/apis").header(header::ACCEPT, ACCEPT_AGGREGATED_DISCOVERY_V2);
        if let Some(tag) = &known_tag {
            request = request.header(header::IF_NONE_MATCH, tag);
        }
        let (head, body) = self.client.send(request.body(Body::empty()).map_err(Error::transport)?).await?.into_parts();
        if head.status == StatusCode::NOT_MODIFIED {
            return Ok(known_tag);
        }
        let body = body.collect_bytes().await?;
        if !head.status.is_success() {
            let status: Value = serde_json::from_slice(&body).unwrap_or_default();
            // A proxy answers in plain text.
            let plain = || format!("{} {}", head.status.as_u16(), String::from_utf8_lossy(&body)).into();
            let message =
                if body.is_empty() { head.status.to_string().into() } else { status["message"].text().or(plain) };
            return Err(Error::Status { code: head.status.as_u16(), message: message.to_string() });
        }
        // An upgrade changes the document too. Managed clusters add a "+".
        let version = self.client.apiserver_version().await.ok();
        let minor = version.and_then(|version| version.minor.trim_end_matches('+').parse().ok());
        let served = Served::read(&serde_json::from_slice(&body)?, minor.or(self.minor_version()));
        self.served.send_if_modified(|known| std::mem::replace(known, served.clone()) != served);
        Ok(head.headers.get(header::ETAG).cloned())
    }
}
