//! Which of the kinds that we read the cluster serves, and at which version.

use std::{collections::BTreeMap, time::Duration};

use http::{Request, StatusCode, header};
use kube::{Client, client::Body, core::discovery::v2::ACCEPT_AGGREGATED_DISCOVERY_V2};
use serde_json::Value;
use tokio::sync::watch;

use super::Error;
use crate::{api::Text, json::Json, records::Kind};

const POLL: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Served {
    /// The versions of each group, the preferred one first.
    groups: BTreeMap<String, Vec<Version>>,
    /// Of the API server itself.
    minor_version: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
struct Version {
    name: Text,
    /// An older server lists none here, and then a list itself says whether the kind exists.
    resources: Option<Vec<Resource>>,
}

#[derive(Clone, Debug, PartialEq)]
struct Resource {
    plural: Text,
    kind: Text,
    namespaced: bool,
    has_status: bool,
}

impl Served {
    fn read(document: &Value, minor_version: Option<u32>) -> Self {
        let resource = |each: &Value| Resource {
            plural: each["resource"].text(),
            kind: each["responseKind"]["kind"].text(),
            namespaced: each["scope"] == "Namespaced",
            has_status: each["subresources"].items().iter().any(|it| it["subresource"] == "status"),
        };
        let version = |each: &Value| Version {
            name: each["version"].text(),
            resources: document
                .get("groups")
                .is_none()
                .then(|| each["resources"].items().iter().map(resource).collect()),
        };
        let group = |each: &Value| {
            let name = each["metadata"].get("name").unwrap_or(&each["name"]);
            (name.str().to_owned(), each["versions"].items().iter().map(version).collect())
        };
        let groups = document.get("items").unwrap_or(&document["groups"]).items();
        Self { groups: groups.iter().map(group).collect(), minor_version }
    }

    /// The best version that both we and the server have of a kind, with what the server says of it there.
    fn find(&self, kind: Kind) -> Option<(&Text, Option<&Resource>)> {
        let served = self.groups.get(kind.group)?.iter().filter_map(|version| match &version.resources {
            Some(all) => Some((&version.name, Some(all.iter().find(|each| each.plural == kind.plural)?))),
            None => Some((&version.name, None)),
        });
        let rank = |version: &Text| kind.versions.iter().position(|known| version == known);
        served
            .filter(|(version, _)| kind.versions.is_empty() || rank(version).is_some())
            .min_by_key(|(version, _)| rank(version))
    }

    /// The version, or why there is none.
    fn version(&self, kind: Kind) -> Result<Text, String> {
        match self.find(kind) {
            None if kind.versions.is_empty() => Err(format!("The cluster does not serve {}", kind.resource())),
            None => Err(format!("The cluster does not serve {} at {}", kind.resource(), kind.versions.join(" or "))),
            Some((_, Some(found))) if found.kind != kind.name && !found.kind.is_empty() => {
                Err(format!("The kind of {} is {}, and not {}", kind.resource(), found.kind, kind.name))
            }
            Some((_, Some(found))) if kind.namespaced && !found.namespaced => {
                Err(format!("A {kind} is cluster-scoped, and only a namespaced kind can have guards"))
            }
            Some((version, _)) => Ok(version.clone()),
        }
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
    pub fn version(&self, kind: Kind) -> Option<Text> {
        if kind.is_custom { self.served.borrow().version(kind).ok() } else { Some(kind.preferred_version().into()) }
    }

    /// Why a custom kind counts as not installed.
    pub fn why_absent(&self, kind: Kind) -> Option<String> {
        self.served.borrow().version(kind).err()
    }

    /// Without the subresource, the status is written with the rest of the object.
    pub fn has_status_subresource(&self, kind: Kind) -> bool {
        self.served.borrow().find(kind).and_then(|(_, found)| found).is_none_or(|found| found.has_status)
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
