//! The `WorkloadKind`s of a cluster or of files, and the kinds that none declares.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::Context;
use kube::api::ListParams;

use super::snapshot::Snapshot;
use crate::{
    api::Text,
    client::Cluster,
    ingest::Record,
    kinds::{Declaration, Registry},
    records::{Kind, Pod, Scope},
};

/// By name. One that is added later takes the place of an earlier one, as it would if it were applied.
#[derive(Default)]
pub struct Declarations(BTreeMap<Text, Arc<Declaration>>);

impl Declarations {
    /// There are none to a user who may not list them.
    pub async fn of_cluster(cluster: &Cluster) -> anyhow::Result<Self> {
        let mut declarations = Self::default();
        if cluster.discovery.version(Kind::WORKLOAD_KIND).is_some() {
            match cluster.list(Kind::WORKLOAD_KIND, &Scope::Cluster, ListParams::default()).await {
                Err(error) if matches!(error.code(), Some(403 | 404)) => {}
                listed => declarations.add(&listed.context("cannot list workloadkinds.jobwarden.dev")?),
            }
        }
        Ok(declarations)
    }

    pub fn add(&mut self, records: &[Record]) {
        for new in records.iter().filter_map(Record::as_::<Declaration>) {
            let mut new = Declaration::clone(new);
            // Its age decides which of two kinds goes by a plain name.
            if let Some(old) = self.0.get(&new.meta.key.name) {
                new.meta.created = old.meta.created;
            }
            self.0.insert(new.meta.key.name.clone(), Arc::new(new));
        }
    }

    pub fn registry(&self) -> Arc<Registry> {
        Registry::with(self.0.values())
    }

    /// What is wrong with each, or with its reading of a workload.
    pub fn warnings(&self, snapshot: &Snapshot) -> Vec<String> {
        let warning = |name: &Text| match snapshot.store.registry().outcome_of(name)? {
            Err(error) => Some(format!("warning: WorkloadKind \"{name}\" is invalid: {error}")),
            Ok(adapter) => {
                let workload = snapshot.store.unread(adapter.kind).next()?;
                Some(format!("warning: {} cannot be read. {}", workload.meta.key, workload.remarks().error))
            }
        };
        self.0.keys().filter_map(warning).collect()
    }
}

/// Names the kinds that own bare pods, and those in the files that may be workloads.
pub fn note_on_skipped_kinds(snapshot: &Snapshot, scope: &Scope) -> Option<String> {
    let (store, registry) = (&snapshot.store, snapshot.store.registry());
    let pods = store.bare_pods().filter(|key| key.scope().overlaps(scope)).filter_map(|key| store.get::<Pod>(key));
    let owners = pods.filter_map(|pod| pod.details().bare.as_ref()).map(|bare| bare.owner_kind.as_str());
    // A project whose queues we read has other kinds beside them, and no workloads.
    let is_of_no_workloads = |group: &str| {
        let is_kubernetes = !group.contains('.') || group.ends_with(".k8s.io");
        is_kubernetes || registry.all().any(|kind| kind.group == group && !kind.owns_pods())
    };
    let may_be_a_workload = |written: &&str| {
        let is_known = registry.all().any(|kind| kind.is_named(written));
        written.split_once('.').is_some_and(|(_, group)| !is_of_no_workloads(group)) && !is_known
    };
    let skipped: BTreeSet<_> =
        owners.chain(snapshot.unknown_kinds.iter().map(Text::as_str)).filter(may_be_a_workload).collect();
    (!skipped.is_empty()).then(|| {
        let kinds = Vec::from_iter(skipped).join(", ");
        format!("Skipped these kinds, since no WorkloadKind declares them: {kinds}. Their run-once pods are judged one by one.")
    })
}
