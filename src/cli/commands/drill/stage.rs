//! All that a drill does to a cluster. It touches only what it has made, and remembers that so as to remove it.

use anyhow::{Context, bail};
use k8s_openapi::api::core::v1;
use kube::{
    Api,
    api::{DeleteParams, DynamicObject, EvictParams, ListParams, Preconditions},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::workloads::{Parts, Shape};
use crate::{
    api::{GuardStatus, Text, names},
    cli::output,
    client::{Cluster, Error, Patch, Right, post_params},
    ingest::Record,
    kinds::patches,
    records::{Guard, Key, Kind, Pod, Scope, Workload},
};

pub struct Stage {
    pub cluster: Cluster,
    pub namespace: Text,
    pub image: String,
    pub labels: Vec<(String, String)>,
    pub made: Mutex<Vec<Key>>,
}

impl Stage {
    pub fn scope(&self) -> Scope {
        Scope::Namespace(self.namespace.clone())
    }

    pub async fn ensure_rights(&self, kinds: &[Kind], evicts: bool) -> anyhow::Result<()> {
        let right = |kind, verb| Right { kind, verb, subresource: None };
        let mut rights = vec![
            right(Kind::JOB_POLICY, "list"),
            right(Kind::CLUSTER_JOB_POLICY, "list"),
            right(Kind::JOB_GUARD, "get"),
            right(Kind::POD, "list"),
            right(Kind::POD, "patch"),
        ];
        rights.extend(evicts.then_some(Right { subresource: Some("eviction"), ..right(Kind::POD, "create") }));
        rights.extend(kinds.iter().flat_map(|kind| ["create", "get", "delete"].map(|verb| right(*kind, verb))));
        let mut lacking = Vec::new();
        for right in rights {
            if !self.cluster.has_right(right, &self.scope()).await.context("cannot check your rights")? {
                let subresource = right.subresource.map(|name| format!("/{name}")).unwrap_or_default();
                lacking.push(format!("{} {}{subresource}", right.verb, right.kind.resource()));
            }
        }
        if !lacking.is_empty() {
            bail!("a drill in namespace \"{}\" needs rights that you lack: {}", self.namespace, lacking.join(", "));
        }
        Ok(())
    }

    pub fn manifest(&self, shape: &Shape, kind: Kind, name: &str, annotations: Value) -> Value {
        let mut labels: Value = self.labels.iter().cloned().collect();
        labels[names::DRILL_LABEL] = name.into();
        json!({
            "apiVersion": self.cluster.api_version(kind),
            "kind": kind.name,
            "metadata": {"name": name, "namespace": self.namespace, "labels": labels, "annotations": annotations},
            "spec": shape.spec(&Parts { name, image: &self.image }),
        })
    }

    pub async fn make(&self, shape: &Shape, key: &Key, annotations: Value) -> anyhow::Result<()> {
        if let Some(kind) = shape.needs() {
            let spec = Parts { name: &key.name, image: &self.image }.training_runtime();
            let metadata = json!({"name": key.name, "labels": {names::DRILL_LABEL: key.name}});
            let object = json!({"apiVersion": self.cluster.api_version(kind), "kind": kind.name, "metadata": metadata, "spec": spec});
            self.create(&Key { kind, ..key.clone() }, object).await?;
        }
        self.create(key, self.manifest(shape, key.kind, &key.name, annotations)).await
    }

    async fn create(&self, key: &Key, object: Value) -> anyhow::Result<()> {
        // Noted first, since an interruption may come before the answer.
        self.made.lock().push(key.clone());
        let created =
            self.api(key.kind).create(&post_params(), &serde_json::from_value(object)?).await.map_err(Error::from);
        if created.as_ref().is_err_and(|error| error.code() == Some(409)) {
            self.made.lock().retain(|made| made != key);
        }
        created.map(drop).with_context(|| format!("cannot create {key}"))
    }

    fn api(&self, kind: Kind) -> Api<DynamicObject> {
        Api::namespaced_with(self.cluster.client.clone(), &self.namespace, &self.cluster.resource(kind))
    }

    /// Removes those of the objects that it has made, and says what it could not.
    pub async fn remove(&self, is_meant: impl Fn(&Key) -> bool) {
        let keys: Vec<_> = self.made.lock().iter().rev().filter(|key| is_meant(key)).cloned().collect();
        for key in keys {
            match self.api(key.kind).delete(&key.name, &DeleteParams::background()).await.map_err(Error::from) {
                Err(error) if error.code() != Some(404) => {
                    output::note(&format!("warning: cannot remove {key}: {error}"))
                }
                _ => self.made.lock().retain(|made| *made != key),
            }
        }
    }

    pub async fn workload(&self, key: &Key) -> anyhow::Result<Workload> {
        let record = self.cluster.get(key).await.with_context(|| format!("cannot read {key}"))?;
        Ok(Workload::clone(record.as_().with_context(|| format!("cannot read {key}"))?))
    }

    pub async fn guard(&self, workload: &Key) -> Option<GuardStatus> {
        self.cluster.get(&workload.guard()).await.ok()?.as_::<Guard>()?.status.as_deref().cloned()
    }

    /// Those that are at work, by name.
    pub async fn running_pods(&self, workload: &Key) -> anyhow::Result<Vec<Pod>> {
        let labelled = ListParams::default().labels(&format!("{}={}", names::DRILL_LABEL, workload.name));
        let pods = self.cluster.list(Kind::POD, &self.scope(), labelled).await.context("cannot list pods")?;
        let is_running = |pod: &Pod| pod.is_live() && pod.has_started_work() && !pod.has_retry_mark();
        Ok(pods.iter().filter_map(Record::as_::<Pod>).map(|pod| Pod::clone(pod)).filter(is_running).collect())
    }

    pub async fn annotate(&self, pods: &[Pod], name: &str, value: impl ToString) -> anyhow::Result<()> {
        for pod in pods {
            match self
                .cluster
                .patch(&pod.meta, Patch::MergeAtAnyVersion(patches::annotation(name, value.to_string())))
                .await
            {
                Err(error) if !error.is_stale() => {
                    return Err(error).with_context(|| format!("cannot annotate {}", pod.meta.key));
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub async fn evict(&self, pod: &Pod) -> anyhow::Result<()> {
        let this_one = Preconditions { uid: Some(pod.meta.uid.to_string()), resource_version: None };
        let params = EvictParams {
            delete_options: Some(DeleteParams::default().preconditions(this_one)),
            ..EvictParams::default()
        };
        let pods = Api::<v1::Pod>::namespaced(self.cluster.client.clone(), &self.namespace);
        pods.evict(pod.name(), &params)
            .await
            .map(drop)
            .map_err(Error::from)
            .with_context(|| format!("cannot evict {}", pod.meta.key))
    }
}
