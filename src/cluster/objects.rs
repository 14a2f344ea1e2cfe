//! Reading and writing objects by key.

use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, TryStreamExt, stream};
use http::{Method, header::CONTENT_TYPE};
use serde_json::{Value, json};

use super::{
    Api, Error,
    transport::{Call, Lines},
};
use crate::{
    api::{Text, names},
    cache::{Batch, Record},
    json::Json,
    policy::facts::{Key, Kind, Meta},
};

/// A page is held whole while it is parsed, and the allocator keeps what the largest one took.
const PAGE_SIZE: &str = "100";
/// Short, because a watch that has silently stalled is only noticed when it fails to end.
const WATCH_SECONDS: u64 = 120;

#[derive(Clone, Copy)]
pub enum Patch {
    Merge,
    MergeStatus,
    /// Merges a pod's conditions by type.
    PodStatus,
}

fn query(pairs: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs.iter().filter(|(_, value)| !value.is_empty()))
        .finish()
}

fn segment(name: &str) -> String {
    form_urlencoded::byte_serialize(name.as_bytes()).collect()
}

impl Api {
    fn collection(&self, kind: Kind, namespace: &Text) -> String {
        let served = kind.served();
        let version = self.served.borrow().version(kind).unwrap_or(served.versions[0]);
        let root = if served.group.is_empty() { "api" } else { "apis" };
        let scope = if served.namespaced && !namespace.is_empty() {
            format!("/namespaces/{}", segment(namespace))
        } else {
            String::new()
        };
        format!("/{root}/{}{scope}/{}", kind.api_version(version), served.plural)
    }

    fn path(&self, key: &Key) -> String {
        format!("{}/{}", self.collection(key.kind, &key.namespace), segment(&key.name))
    }

    pub async fn get_at(&self, path: &str) -> Result<Value, Error> {
        Ok(serde_json::from_slice(self.call(Call::get(path)).await?.body())?)
    }

    pub async fn get(&self, key: &Key) -> Result<Value, Error> {
        self.get_at(&self.path(key)).await
    }

    pub async fn get_record(&self, key: &Key) -> Result<Record, Error> {
        record(key.kind, self.call(Call::get(&self.path(key))).await?.body())
    }

    /// `selectors` are `labelSelector` and `fieldSelector` parameters.
    pub fn pages(
        &self,
        kind: Kind,
        namespace: &Text,
        selectors: &[(&str, &str)],
    ) -> impl Stream<Item = Result<Batch, Error>> + use<> {
        let first = format!("{}?limit={PAGE_SIZE}&{}", self.collection(kind, namespace), query(selectors));
        stream::try_unfold((self.clone(), first, Some(String::new())), move |(api, first, token)| async move {
            let Some(token) = token else { return Ok(None) };
            let response = api.call(Call::get(&format!("{first}&{}", query(&[("continue", &token)])))).await?;
            let batch = Batch::of_response(kind, response.body())?;
            let next = Some(batch.metadata["continue"].str().to_owned()).filter(|token| !token.is_empty());
            Ok(Some((batch, (api, first, next))))
        })
    }

    pub async fn list(&self, kind: Kind, namespace: &Text, selectors: &[(&str, &str)]) -> Result<Vec<Record>, Error> {
        self.pages(kind, namespace, selectors).map_ok(|page| page.records).try_concat().await
    }

    pub async fn watch(&self, kind: Kind, namespace: &Text, version: &str) -> Result<Lines, Error> {
        // Staggered, so that the watches do not all reconnect together.
        let seconds = WATCH_SECONDS + kind as u64;
        let parameters = query(&[
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", version),
            ("timeoutSeconds", &seconds.to_string()),
        ]);
        self.stream(&format!("{}?{parameters}", self.collection(kind, namespace)), Duration::from_secs(seconds)).await
    }

    pub async fn write_at(&self, method: Method, path: &str, content_type: &str, body: &Value) -> Result<Bytes, Error> {
        let path = format!("{path}?fieldManager={}", names::COMPONENT);
        Ok(self
            .call(Call { method, path: &path, headers: &[(CONTENT_TYPE, content_type)], body: Some(body) })
            .await?
            .into_body())
    }

    async fn send_json(&self, method: Method, path: &str, body: &Value) -> Result<Bytes, Error> {
        self.write_at(method, path, "application/json", body).await
    }

    pub async fn post(&self, kind: Kind, namespace: &Text, object: &Value) -> Result<Bytes, Error> {
        self.send_json(Method::POST, &self.collection(kind, namespace), object).await
    }

    pub async fn create(&self, kind: Kind, namespace: &Text, object: &Value) -> Result<Record, Error> {
        record(kind, &self.post(kind, namespace, object).await?)
    }

    /// The object's own `resourceVersion` is the precondition.
    pub async fn replace(&self, key: &Key, object: &Value) -> Result<(), Error> {
        self.send_json(Method::PUT, &self.path(key), object).await.map(drop)
    }

    /// For our own kinds. It fails if the object is no longer the one that `meta` describes.
    pub async fn replace_status(&self, meta: &Meta, status: &impl serde::Serialize) -> Result<Record, Error> {
        let key = &meta.key;
        let metadata = json!({"name": key.name, "uid": meta.uid, "resourceVersion": meta.version.to_string()});
        let object =
            json!({"apiVersion": names::API_VERSION, "kind": key.kind.name(), "metadata": metadata, "status": status});
        record(key.kind, &self.send_json(Method::PUT, &format!("{}/status", self.path(key)), &object).await?)
    }

    /// It fails if the object is no longer at the version that `meta` describes.
    pub async fn patch(&self, meta: &Meta, how: Patch, mut patch: Value) -> Result<Record, Error> {
        patch["metadata"]["resourceVersion"] = meta.version.to_string().into();
        let (subresource, content_type) = match how {
            Patch::Merge => ("", "application/merge-patch+json"),
            Patch::MergeStatus => ("/status", "application/merge-patch+json"),
            Patch::PodStatus => ("/status", "application/strategic-merge-patch+json"),
        };
        record(
            meta.key.kind,
            &self.write_at(Method::PATCH, &(self.path(&meta.key) + subresource), content_type, &patch).await?,
        )
    }

    /// Deletes that very object, and with `unchanged` only at that version. One that is already gone is no error.
    pub async fn delete(&self, meta: &Meta, unchanged: bool, grace_seconds: Option<u32>) -> Result<(), Error> {
        let preconditions = json!({"uid": meta.uid, "resourceVersion": unchanged.then(|| meta.version.to_string())});
        let options = json!({"preconditions": preconditions, "propagationPolicy": "Background", "gracePeriodSeconds": grace_seconds});
        let call = Call {
            method: Method::DELETE,
            path: &self.path(&meta.key),
            headers: &[(CONTENT_TYPE, "application/json")],
            body: Some(&options),
        };
        match self.call(call).await {
            Err(error) if error.code() != Some(404) => Err(error),
            _ => Ok(()),
        }
    }
}

fn record(kind: Kind, body: &[u8]) -> Result<Record, Error> {
    Batch::of_response(kind, body)?.records.pop().ok_or_else(|| Error::stale(kind))
}
