//! Where a snapshot comes from: the API server, files or both, with policies to try out.

pub mod cluster;
pub mod declarations;
mod files;
pub mod logs;
pub mod target;

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use anyhow::{Context, bail};
use clap::Args;
use serde_json::Value;

use super::{
    output,
    snapshot::{LogSource, Snapshot, guards::Guards},
};
use crate::{
    api::{Text, Time},
    clock,
    ingest::{Document, Record},
    json::Json,
    policy::{
        Observer, Policy,
        liveness::{LeaseObservation, Observation},
    },
    records::{Bare, Deployment, Key, Kind, Scope, Workload},
};
pub use cluster::connect::Connection;
use cluster::{live, narrow, preflight::Preflight};
pub use declarations::Declarations;
use files::{manifest::Manifests, missing_jobs};
pub use target::Target;

const POLICY_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

#[derive(Args)]
pub struct Source {
    /// Read a dump instead of the cluster: a file, a folder, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Lay the files over the live cluster, to see what applying them would change, and what a new workload would be stuck with
    #[arg(long, requires = "files")]
    pub live: bool,
    /// Show what the policies in this file would do, as if they were applied
    #[arg(long, value_name = "FILE")]
    pub policy: Vec<PathBuf>,
    /// Read no container's log
    #[arg(long)]
    no_logs: bool,
    /// Judge at this time. A dump is otherwise judged at the newest time in it
    #[arg(long, value_name = "TIME")]
    now: Option<Time>,
}

/// What `--live` lays over the cluster.
#[derive(Default)]
struct Overlay {
    records: Vec<Record>,
    objects: Vec<Value>,
    unknown_kinds: BTreeSet<Text>,
}

impl Overlay {
    fn add(&mut self, Manifests { document, objects }: Manifests, home: &Text) {
        self.records.extend(document.records.into_iter().map(|record| record.or_in(home)));
        self.objects.extend(objects);
        self.unknown_kinds.extend(document.unknown_kinds);
    }
}

impl Source {
    /// `all_namespaces` is the flag `-A`. Returns the snapshot, and the part of it that is to be shown.
    pub async fn read(&self, connection: &Connection, all_namespaces: bool) -> anyhow::Result<(Snapshot, Scope)> {
        self.read_for(None, connection, all_namespaces).await
    }

    /// With the name of a Job, the snapshot may hold only what bears on that.
    pub async fn read_for(
        &self,
        job: Option<&Text>,
        connection: &Connection,
        all_namespaces: bool,
    ) -> anyhow::Result<(Snapshot, Scope)> {
        let (mut snapshot, scope) = self.read_with_past_actions(job, connection, all_namespaces).await?;
        if !self.policy.is_empty() {
            snapshot.forget_actions();
        }
        Ok((snapshot, scope))
    }

    /// The same, where the guards keep what was done under other policies than those of `--policy`.
    pub async fn read_with_past_actions(
        &self,
        job: Option<&Text>,
        connection: &Connection,
        all_namespaces: bool,
    ) -> anyhow::Result<(Snapshot, Scope)> {
        let chosen = connection.namespace.as_deref().map(Text::from).filter(|name| !name.is_empty());
        let asked_for = if all_namespaces { Some(Scope::Cluster) } else { chosen.clone().map(Scope::Namespace) };
        let (mut overlay, mut declarations) = (Overlay::default(), Declarations::default());
        // `home` is where a manifest that names no namespace goes.
        let (mut snapshot, scope, home, cluster) = if self.files.is_empty() || self.live {
            let cluster = connection.connect().await?;
            let home = Text::from(cluster.client.default_namespace());
            declarations = Declarations::of_cluster(&cluster).await?;
            let registry;
            (overlay, registry) =
                files::read(&self.files, &mut declarations, |overlay: &mut Overlay, it| overlay.add(it, &home))?;
            cluster.registry.set(registry);
            let scope = asked_for.unwrap_or_else(|| scope_of(&overlay.records, &home));
            let is_to_be_made = |record: &Record| {
                let key = &record.meta().key;
                key.kind == Kind::NAMESPACE && scope == Scope::Namespace(key.name.clone())
            };
            let of_job = match (job, &scope) {
                (Some(name), Scope::Namespace(namespace)) if !self.live => {
                    narrow::read_job(&cluster, &Key::new(Kind::JOB, namespace, name)).await?
                }
                _ => None,
            };
            let snapshot = match of_job {
                Some(snapshot) => snapshot,
                None => live::read(&cluster, &scope, overlay.records.iter().any(is_to_be_made)).await?,
            };
            (snapshot, scope, home, Some(cluster))
        } else {
            let home = chosen.unwrap_or("default".into());
            (self.read_dump(&home, &mut declarations)?, asked_for.unwrap_or(Scope::Cluster), home, None)
        };
        snapshot.now = self.now.unwrap_or(snapshot.now);
        let is_as_it_stands = !self.live && self.policy.is_empty() && self.now.is_none();
        if let Some(cluster) = cluster.as_ref().filter(|_| is_as_it_stands) {
            snapshot.guards = Guards::of(cluster).await;
        }
        if !self.no_logs {
            snapshot.logs = LogSource::of(cluster.as_ref(), &self.files);
        }
        let may_show_a_cause = snapshot.store.registry().all().filter(|kind| *kind != Kind::NODE_GUARD);
        let hidden: Vec<_> = may_show_a_cause.filter(|kind| snapshot.access.hides(*kind)).map(Kind::resource).collect();
        if !hidden.is_empty() {
            let note = format!("Could not list {}. Causes that only they would show are missed.", hidden.join(", "));
            snapshot.notes.push(note);
        }
        if let Some(cluster) = cluster.filter(|_| self.live) {
            let preflight = Preflight::new(&cluster, &overlay.objects, &home);
            let mut new_workloads = preflight.new_workloads(&snapshot);
            new_workloads.retain(|(key, _)| scope.overlaps(&key.scope()));
            snapshot.before = snapshot.check_all(&scope);
            snapshot.unknown_kinds = overlay.unknown_kinds;
            Arc::make_mut(&mut snapshot.access).observer = Observer::Preview;
            overlay.records.into_iter().for_each(|record| snapshot.lay_over(record));
            preflight.run(&new_workloads, &mut snapshot).await.context("cannot try the new workloads' pods")?;
        }
        if !self.policy.is_empty() {
            let namespaces = if scope == Scope::Cluster { namespaces_in_use(&snapshot) } else { vec![home] };
            self.lay_policies_over(&mut snapshot, &namespaces, &mut declarations)?;
        }
        for policy in snapshot.store.policies_in(&scope) {
            let mistake = policy.error.as_ref().or(policy.mistake.as_ref());
            snapshot.notes.extend(policy.unreachable_rule.iter().map(|it| format!("warning: {}: {it}", policy.label)));
            snapshot.notes.extend(mistake.map(|mistake| format!("warning: {} is invalid: {mistake}", policy.label)));
        }
        snapshot.notes.extend(declarations.warnings(&snapshot));
        snapshot.has_a_bad_declaration = declarations.has_a_bad_manifest(snapshot.store.registry());
        Ok((snapshot, scope))
    }

    fn read_dump(&self, home: &Text, declarations: &mut Declarations) -> anyhow::Result<Snapshot> {
        let (mut snapshot, registry) =
            files::read(&self.files, declarations, |snapshot: &mut Snapshot, document: Document| {
                Arc::make_mut(&mut snapshot.access).complete.extend(document.kinds);
                snapshot.unknown_kinds.extend(document.unknown_kinds);
                snapshot.now = snapshot.now.max(document.newest);
                document.records.into_iter().for_each(|record| snapshot.store.insert(record.or_in(home)));
            })?;
        snapshot.store.set_registry(registry);
        Arc::make_mut(&mut snapshot.access).observer = Observer::Snapshot;
        if self.now.is_none() && snapshot.now.known().is_some() {
            snapshot
                .notes
                .push(format!("Judged at {}, the newest time in the dump. Use --now for another.", snapshot.now));
        }
        snapshot.now = self.now.unwrap_or(snapshot.now.or(clock::now()));
        if !snapshot.access.sees_all(Kind::JOB) {
            let jobs = missing_jobs::jobs(&snapshot.store);
            snapshot.notes.extend(
                (!jobs.is_empty())
                    .then(|| "The dump holds no Jobs, so they were inferred from their pods and Events.".into()),
            );
            jobs.into_iter().for_each(|job| snapshot.store.insert(job.into()));
        }
        for probe in snapshot.probes_in_use() {
            let store = &snapshot.store;
            let leases =
                store.all::<Bare>(Kind::LEASE, &Scope::Cluster).filter(|lease| probe.names_lease(&lease.meta.key));
            let deployments = store
                .all::<Deployment>(Kind::DEPLOYMENT, &Scope::Cluster)
                .filter(|deployment| probe.selects(deployment));
            let seen = Observation {
                leases: leases.map(|lease| LeaseObservation::first(&lease.meta)).collect(),
                deployments: deployments.cloned().collect(),
                ..Observation::default()
            };
            snapshot.update_probe(&probe, &seen);
        }
        let has_active_pods = snapshot
            .store
            .registry()
            .guarded()
            .flat_map(|kind| snapshot.store.all::<Workload>(kind, &Scope::Cluster))
            .any(|workload| workload.progress.active > 0);
        if has_active_pods && !snapshot.access.sees_all(Kind::POD) {
            snapshot.notes.push(format!(
                "The dump holds no pods, so few causes can be found. Make a whole one with: {}",
                files::DUMP_COMMAND
            ));
        }
        Ok(snapshot)
    }

    /// A `JobPolicy` that names no namespace goes into each of `namespaces`.
    fn lay_policies_over(
        &self,
        snapshot: &mut Snapshot,
        namespaces: &[Text],
        declarations: &mut Declarations,
    ) -> anyhow::Result<()> {
        for path in &self.policy {
            let take = |all: &mut Overlay, manifests| all.add(manifests, &Text::EMPTY);
            let (manifests, _) = files::read(std::slice::from_ref(path), declarations, take)?;
            let is_policy = |object: &&Value| object["kind"].str().ends_with("JobPolicy");
            let mut fields = manifests.objects.iter().filter(is_policy).flat_map(Json::entries).map(|(name, _)| name);
            if let Some(field) = fields.find(|name| !POLICY_FIELDS.contains(&name.as_str())) {
                bail!(
                    "{}: a policy has no field \"{field}\": expected one of {}",
                    path.display(),
                    POLICY_FIELDS.join(", ")
                );
            }
            let policies: Vec<_> = manifests.records.iter().filter_map(Record::as_::<Policy>).collect();
            if policies.is_empty() {
                bail!("{}: there is no JobPolicy or ClusterJobPolicy in it", path.display());
            }
            for policy in policies {
                if let Some(error) = policy.error.as_ref().or(policy.mistake.as_ref()) {
                    bail!("{}: {} is invalid: {error}", path.display(), policy.label);
                }
                if let Some(warning) = policy.warning() {
                    output::note(&format!("warning: {warning}"));
                }
                // It is tried on the failures that there already are.
                let mut policy = Policy::clone(policy);
                policy.since = Time::UNKNOWN;
                for namespace in namespaces {
                    snapshot.lay_over(Record::from(policy.clone()).or_in(namespace));
                }
            }
        }
        Ok(())
    }
}

/// Like `kubectl apply`, the files may name another namespace than the current one.
fn scope_of(records: &[Record], home: &Text) -> Scope {
    let mut named: Vec<_> = records.iter().map(|record| record.meta().key.scope()).collect();
    named.dedup();
    match &named[..] {
        // As after `-n "$UNSET"`.
        [] | [Scope::Cluster] if home.is_empty() => Scope::Cluster,
        [] | [Scope::Cluster] => Scope::Namespace(home.clone()),
        [only] => only.clone(),
        _ => Scope::Cluster,
    }
}

fn namespaces_in_use(snapshot: &Snapshot) -> Vec<Text> {
    let keys = snapshot.store.everything(&Scope::Cluster).into_iter().filter(|key| key.kind.namespaced);
    let mut namespaces: Vec<_> = keys.map(|key| key.namespace).collect();
    namespaces.sort();
    namespaces.dedup();
    namespaces
}
