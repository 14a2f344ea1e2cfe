//! Which of the kinds that we read the cluster serves, and at which version.

use std::{collections::BTreeMap, time::Duration};

use http::{StatusCode, header};
use serde_json::Value;
use tokio::sync::watch;

use super::{Api, Error, transport::Call};
use crate::{json::Json, policy::facts::Kind};

/// The aggregated document comes in one request, and an unchanged one is answered with a 304.
const ACCEPT: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";
const POLL: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Served(BTreeMap<Kind, &'static str>);

impl Served {
    pub fn version(&self, kind: Kind) -> Option<&'static str> {
        if kind.is_custom() { self.0.get(&kind).copied() } else { kind.served().versions.first().copied() }
    }

    fn read(document: &Value) -> Self {
        let groups = document.get("items").unwrap_or(&document["groups"]).items();
        let version_of = |kind: Kind| {
            let served = kind.served();
            let group = groups
                .iter()
                .find(|group| group["metadata"]["name"] == served.group || group["name"] == served.group)?;
            // An older server lists no resources here, and then the list itself says whether the kind exists.
            let has_kind = |version: &Value| {
                document.get("groups").is_some()
                    || version["resources"].items().iter().any(|each| each["resource"] == served.plural)
            };
            let is_served = |wanted: &&str| {
                group["versions"].items().iter().any(|version| version["version"] == *wanted && has_kind(version))
            };
            Some((kind, served.versions.iter().copied().find(is_served)?))
        };
        Self(Kind::ALL.iter().copied().filter(|kind| kind.is_custom()).filter_map(version_of).collect())
    }
}

impl Api {
    pub fn discovery(&self) -> watch::Receiver<Served> {
        self.served.subscribe()
    }

    /// Returns the tag to ask with next time.
    pub async fn discover(&self, tag: &str) -> Result<String, Error> {
        let response = self
            .call(Call { headers: &[(header::ACCEPT, ACCEPT), (header::IF_NONE_MATCH, tag)], ..Call::get("/apis") })
            .await?;
        if response.status() == StatusCode::NOT_MODIFIED {
            return Ok(tag.into());
        }
        let served = Served::read(&serde_json::from_slice(response.body())?);
        self.served.send_if_modified(|known| std::mem::replace(known, served.clone()) != served);
        Ok(response.headers().get(header::ETAG).and_then(|tag| tag.to_str().ok()).unwrap_or_default().into())
    }

    pub async fn keep_discovering(self) {
        let mut tag = String::new();
        loop {
            tokio::time::sleep(POLL).await;
            tag = self.discover(&tag).await.unwrap_or_default();
        }
    }
}
