//! A connection to one cluster, and reading and writing objects of any kind in the registry.

use std::{sync::Arc, time::Duration};

use futures::{Stream, StreamExt, TryStreamExt, stream};
use kube::{
    Api, Client, Resource,
    api::{ApiResource, DeleteParams, DynamicObject, ListParams, ObjectMeta, PatchParams, PostParams, Preconditions},
    core::{DynamicResourceScope, ListMeta, TypeMeta},
    runtime::watcher,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Error, Leadership,
    connection::Connection,
    continuity::WATCH_TIME,
    discovery::Discovery,
    layers::Layers,
    watch::{LastRestore, MAX_WATCH_SILENCE, Progress, WatchService},
};
use crate::{
    api::names,
    ingest::{Record, Slim, reading},
    kinds::{Registry, SharedRegistry},
    records::{Key, Kind, Meta, Scope},
};

/// A page is held whole while it is parsed, and the allocator keeps what the largest one took.
const PAGE_SIZE: u32 = 100;
/// A server that closes every watch at once must not be asked in a tight loop.
const MAX_WATCHES_PER_SECOND: u32 = 4;

/// A patch, and what it is applied to.
pub enum Patch {
    Merge(Value),
    MergeStatus(Value),
    /// Merges a pod's conditions by type.
    PodStatus(Value),
    /// As `Merge`, but of the same object at whatever version.
    MergeAtAnyVersion(Value),
    /// As `MergeStatus`, but nothing is stored, and no version is asked for.
    DryRunOfStatus(Value),
}

/// What a deletion depends on, beyond its being the same object.
#[derive(Clone, Copy, PartialEq)]
pub enum Deletion {
    AtAnyVersion,
    IfUnchanged,
    IfUnchangedWithNoGrace,
}

pub fn post_params() -> PostParams {
    PostParams { field_manager: Some(names::COMPONENT.into()), ..PostParams::default() }
}

#[derive(Clone)]
pub struct Cluster {
    /// With our layers. Use it with kube's typed `Api`.
    pub client: Client,
    pub discovery: Discovery,
    /// The kinds that answers are read with.
    pub registry: SharedRegistry,
    pub connection: Arc<Connection>,
    layers: Layers,
    last_restore: LastRestore,
}

impl Cluster {
    pub fn new(config: kube::Config, requests_per_second: u32, timeout: Duration) -> anyhow::Result<Self> {
        let connection = Arc::new(Connection::new(config, timeout)?);
        let layers = Layers::new(requests_per_second, timeout);
        let client = layers.around(&connection);
        let registry = SharedRegistry::new(Registry::bundled().clone());
        Ok(Self {
            discovery: Discovery::new(client.clone()),
            registry,
            client,
            connection,
            layers,
            last_restore: Arc::default(),
        })
    }

    /// A connection that refuses to write once leadership has lapsed.
    pub fn fenced(&self, leadership: Arc<Leadership>) -> Self {
        let layers = self.layers.fenced(leadership);
        Self { client: layers.around(&self.connection), layers, ..self.clone() }
    }

    /// A client that does not queue behind other requests, for the Lease.
    pub fn unpaced_client(&self, timeout: Duration) -> Client {
        Layers::new(u32::MAX, timeout).around(&self.connection)
    }

    pub fn resource(&self, kind: Kind) -> ApiResource {
        let version = self.discovery.version(kind).unwrap_or(kind.preferred_version().into());
        ApiResource {
            group: kind.group.into(),
            version: version.to_string(),
            api_version: kind.api_version(&version),
            kind: kind.name.into(),
            plural: kind.plural.into(),
        }
    }

    /// The one that the cluster serves.
    pub fn api_version(&self, kind: Kind) -> String {
        self.resource(kind).api_version
    }

    /// The path of a kind's objects.
    pub(super) fn collection(&self, kind: Kind, scope: &Scope) -> String {
        Slim::url_path(&self.resource(kind), scope.namespace_for(kind).map(|name| name.as_str()))
    }

    fn api_with<K>(&self, client: Client, kind: Kind, scope: &Scope) -> Api<K>
    where
        K: Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>,
    {
        match scope.namespace_for(kind) {
            Some(namespace) => Api::namespaced_with(client, namespace, &self.resource(kind)),
            None => Api::all_with(client, &self.resource(kind)),
        }
    }

    fn api(&self, kind: Kind, scope: &Scope) -> Api<Slim> {
        self.api_with(self.client.clone(), kind, scope)
    }

    pub async fn get(&self, key: &Key) -> Result<Record, Error> {
        self.record(key.kind, self.api(key.kind, &key.scope()).get(&key.name)).await
    }

    /// With every field, for a patch that has to repeat some.
    pub async fn get_whole(&self, key: &Key) -> Result<Value, Error> {
        let api = self.api_with::<DynamicObject>(self.client.clone(), key.kind, &key.scope());
        Ok(serde_json::to_value(api.get(&key.name).await?)?)
    }

    pub fn pages(
        &self,
        kind: Kind,
        scope: &Scope,
        selectors: ListParams,
    ) -> impl Stream<Item = Result<Vec<Record>, Error>> + use<> {
        // With a limit, kube leaves out the version that asks for the API server's cache.
        let params = if selectors.resource_version.is_some() { selectors } else { selectors.limit(PAGE_SIZE) };
        let first = (self.api(kind, scope), self.registry.clone(), params);
        stream::try_unfold(Some(first), move |next| async move {
            let Some((api, registry, params)) = next else { return Ok(None) };
            let page = reading(kind, &registry, api.list(&params)).await?;
            let token = page.metadata.continue_.filter(|token| !token.is_empty());
            let records = page.items.into_iter().filter_map(|object| object.record).collect();
            Ok(Some((records, token.map(|token| (api, registry, params.continue_token(&token))))))
        })
    }

    pub async fn list(&self, kind: Kind, scope: &Scope, selectors: ListParams) -> Result<Vec<Record>, Error> {
        self.pages(kind, scope, selectors).try_concat().await
    }

    /// kube's watcher, which has to be polled within `reading(kind, ..)`. After an error it tries again when it is polled.
    ///
    /// It reports each error but not its recovery, so `report` is told whether it is current.
    pub fn watcher<R: Fn(Progress) + Clone + Send + Sync + 'static>(
        &self,
        kind: Kind,
        scope: &Scope,
        report: R,
    ) -> impl Stream<Item = Result<watcher::Event<Slim>, Error>> {
        let start = move || {
            let watches = Layers::new(MAX_WATCHES_PER_SECOND, MAX_WATCH_SILENCE).around(&self.connection);
            let service =
                Arc::new(WatchService::new(self.client.clone(), watches, self.last_restore.clone(), report.clone()));
            let service = tower::service_fn(move |request| service.clone().send(request));
            let config = watcher::Config::default().page_size(PAGE_SIZE).timeout(WATCH_TIME.as_secs() as u32);
            watcher(self.api_with(Client::new(service, self.client.default_namespace()), kind, scope), config).boxed()
        };
        stream::unfold((start(), start), |(mut events, start)| async {
            let event = events.next().await?;
            // kube would go on from the same version, which a server that has ended the watch may never accept.
            let was_ended_by_server = matches!(event, Err(watcher::Error::WatchError(_)));
            let event = event.map_err(Error::from);
            if was_ended_by_server || event.as_ref().is_err_and(|error| error.code() == Some(410)) {
                events = start();
            }
            Some((event, (events, start)))
        })
    }

    pub async fn create(&self, kind: Kind, scope: &Scope, object: &impl Serialize) -> Result<Record, Error> {
        // `Api::create` would answer in the type that it is given, and the cache wants the record.
        let request =
            kube::core::Request::new(self.collection(kind, scope)).create(&post_params(), serde_json::to_vec(object)?);
        self.record(kind, self.client.request(request.map_err(kube::Error::BuildRequest)?)).await
    }

    /// For our own kinds. It fails if the object is no longer the one that `meta` describes.
    pub async fn replace_status(&self, meta: &Meta, status: &impl Serialize) -> Result<Record, Error> {
        self.record(meta.key.kind, self.client.request(self.status_request(meta, status)?)).await
    }

    /// The same for a caller that keeps what it has sent, which saves parsing that again. Returns the new version.
    pub async fn replace_known_status(&self, meta: &Meta, status: &impl Serialize) -> Result<u64, Error> {
        #[derive(Deserialize)]
        struct Answer {
            metadata: ListMeta,
        }
        let answer: Answer = self.client.request(self.status_request(meta, status)?).await?;
        answer.metadata.resource_version.and_then(|text| text.parse().ok()).ok_or_else(|| Error::stale(&meta.key))
    }

    fn status_request(&self, meta: &Meta, status: &impl Serialize) -> Result<http::Request<Vec<u8>>, Error> {
        /// The server ignores the spec of a status write, and a policy's may be one that we cannot read.
        #[derive(Serialize)]
        struct WithoutSpec<S> {
            #[serde(flatten)]
            types: TypeMeta,
            metadata: ObjectMeta,
            status: S,
        }
        let key = &meta.key;
        let object = WithoutSpec {
            types: TypeMeta { api_version: self.api_version(key.kind), kind: key.kind.name.into() },
            metadata: ObjectMeta {
                name: Some(key.name.to_string()),
                uid: Some(meta.uid.to_string()),
                resource_version: Some(meta.version.to_string()),
                ..ObjectMeta::default()
            },
            status,
        };
        let request = kube::core::Request::new(self.collection(key.kind, &key.scope()));
        let request = request.replace_subresource("status", &key.name, &post_params(), serde_json::to_vec(&object)?);
        Ok(request.map_err(kube::Error::BuildRequest)?)
    }

    /// It fails if the object is no longer at the version that `meta` describes.
    pub async fn patch(&self, meta: &Meta, patch: Patch) -> Result<Record, Error> {
        use kube::api::Patch::{Merge, Strategic};
        let (kind, name, api) = (meta.key.kind, &meta.key.name, self.api(meta.key.kind, &meta.key.scope()));
        let params = PatchParams { field_manager: Some(names::COMPONENT.into()), ..PatchParams::default() };
        // The server would drop a declared field that the CRD lacks, and the action would be taken again and again.
        let params = if kind.validates_patches { params.validation_strict() } else { params };
        let at_version = |mut patch: Value| {
            patch["metadata"]["resourceVersion"] = meta.version.to_string().into();
            patch
        };
        match patch {
            Patch::Merge(patch) => self.record(kind, api.patch(name, &params, &Merge(at_version(patch)))).await,
            Patch::MergeAtAnyVersion(mut patch) => {
                patch["metadata"]["uid"] = meta.uid.as_str().into();
                self.record(kind, api.patch(name, &params, &Merge(patch))).await
            }
            Patch::DryRunOfStatus(patch) => {
                self.record(kind, api.patch_status(name, &params.dry_run(), &Merge(patch))).await
            }
            Patch::MergeStatus(patch) => {
                self.record(kind, api.patch_status(name, &params, &Merge(at_version(patch)))).await
            }
            Patch::PodStatus(patch) => {
                self.record(kind, api.patch_status(name, &params, &Strategic(at_version(patch)))).await
            }
        }
    }

    /// Deletes that very object. One that is already gone is no error.
    pub async fn delete(&self, meta: &Meta, how: Deletion) -> Result<(), Error> {
        let resource_version = (how != Deletion::AtAnyVersion).then(|| meta.version.to_string());
        let params = DeleteParams {
            preconditions: Some(Preconditions { uid: Some(meta.uid.to_string()), resource_version }),
            grace_period_seconds: (how == Deletion::IfUnchangedWithNoGrace).then_some(0),
            ..DeleteParams::background()
        };
        let key = &meta.key;
        match reading(key.kind, &self.registry, self.api(key.kind, &key.scope()).delete(&key.name, &params))
            .await
            .map_err(Error::from)
        {
            Err(error) if error.code() != Some(404) => Err(error),
            _ => Ok(()),
        }
    }

    /// An object that we asked for has no record only if it has stopped being of interest, as an orphaned pod may.
    async fn record(&self, kind: Kind, request: impl Future<Output = kube::Result<Slim>>) -> Result<Record, Error> {
        reading(kind, &self.registry, request).await?.record.ok_or_else(|| Error::stale(kind))
    }
}
