//! One look at a cluster, from the API server, from files or from both, and the verdicts on it.

use std::{path::PathBuf, sync::Arc};

use anyhow::bail;
use clap::Args;
use serde_json::{Value, json};

use super::{connect::Connection, files, inferred, live, output};
use crate::{
    api::{GuardStatus, Phase, PoolPhase, Text, Time, names},
    cache::{Lease, Record, Store, guard_key},
    cluster,
    policy::{
        self, Cause, Policy,
        facts::{Deployment, Facts, Key, Kind, Pod, Sight, Viewer, Workload},
        liveness::{self, LeaseSighting, Probe, Sighting},
        pool::Pool,
    },
};

#[derive(Args)]
pub struct Source {
    /// Read a dump instead of the cluster: a file, a folder, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Lay the files over the live cluster, to see what applying them would change
    #[arg(long, requires = "files")]
    pub live: bool,
    /// Show what the policies in this file would do, as if they were applied
    #[arg(long, value_name = "FILE")]
    pub policy: Vec<PathBuf>,
    /// Judge at this time. A dump is otherwise judged at the newest time in it
    #[arg(long, value_name = "TIME")]
    now: Option<Time>,
}

pub struct Snapshot {
    pub store: Store,
    pub sight: Sight,
    pub now: Time,
    /// What the reader should know about how the verdicts were reached.
    pub notes: Vec<String>,
    /// With `--live`: the verdicts without the files.
    pub before: Vec<Judged>,
}

impl Default for Snapshot {
    fn default() -> Self {
        let sight = Sight { viewer: Viewer::Snapshot, ..Sight::default() };
        Self { store: Store::default(), sight, now: Time::UNKNOWN, notes: Vec::new(), before: Vec::new() }
    }
}

pub struct Judged {
    pub workload: Arc<Workload>,
    pub status: GuardStatus,
    /// The node of each pod that a node is to blame for.
    pub node_faults: Vec<(Text, Cause)>,
}

impl Judged {
    pub fn as_guard(&self) -> Value {
        let (workload, key) = (&self.workload, guard_key(&self.workload.meta.key));
        json!({
            "apiVersion": names::API_VERSION,
            "kind": "JobGuard",
            "metadata": {"name": key.name, "namespace": key.namespace},
            "spec": {"workload": {"apiVersion": workload.api_version, "kind": workload.kind().name(), "name": workload.name(), "uid": workload.meta.uid}},
            "status": self.status,
        })
    }
}

impl Source {
    /// `everywhere`: a live cluster is read in all its namespaces.
    pub async fn read(&self, connection: &Connection, everywhere: bool) -> anyhow::Result<(Snapshot, Text)> {
        let chosen: Text = connection.namespace.as_deref().unwrap_or_default().into();
        let mut overlay = Vec::new();
        let (mut snapshot, scope, home) = if self.files.is_empty() || self.live {
            let api = connection.api().await?;
            let home = Text::from(api.default_namespace());
            files::read(&self.files, |batch| {
                overlay.extend(batch.records.into_iter().map(|record| record.or_in(&home)))
            })?;
            // Like `kubectl apply`, the files may name another namespace than the current one.
            let mut named: Vec<_> = overlay.iter().map(|record| record.meta().key.namespace.clone()).collect();
            named.dedup();
            let scope = match &named[..] {
                _ if everywhere => Text::EMPTY,
                [only] if chosen.is_empty() && !only.is_empty() => only.clone(),
                [_, _, ..] if chosen.is_empty() => Text::EMPTY,
                _ => home.clone(),
            };
            (live::read(&api, &scope).await?, scope, home)
        } else {
            let home = chosen.clone().or(|| "default".into());
            (self.read_dump(&home)?, if everywhere { Text::EMPTY } else { chosen }, home)
        };
        snapshot.now = self.now.unwrap_or(snapshot.now);
        snapshot.note_blind_spots();
        if self.live {
            (snapshot.before, snapshot.sight.viewer) = (snapshot.judge_all(&scope), Viewer::Preview);
            overlay.into_iter().for_each(|record| snapshot.lay_over(record));
        }
        self.apply_policies(&mut snapshot, Some(&home).filter(|_| !scope.is_empty()))?;
        Ok((snapshot, scope))
    }

    fn read_dump(&self, home: &Text) -> anyhow::Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        files::read(&self.files, |batch| {
            let kinds =
                Kind::ALL.iter().copied().filter(|kind| batch.kinds.has(*kind) || snapshot.sight.complete.has(*kind));
            (snapshot.sight.complete, snapshot.now) = (kinds.collect(), snapshot.now.max(batch.newest));
            batch.records.into_iter().for_each(|record| snapshot.store.insert(record.or_in(home)));
        })?;
        if self.now.is_none() && snapshot.now.known().is_some() {
            snapshot
                .notes
                .push(format!("Judged at {}, the newest time in the dump. Use --now for another.", snapshot.now));
        }
        snapshot.now = self.now.unwrap_or(snapshot.now.or(cluster::now()));
        if !snapshot.sight.complete.has(Kind::Job) {
            let jobs = inferred::jobs(&snapshot.store);
            snapshot.notes.extend(
                (!jobs.is_empty())
                    .then(|| "The dump holds no Jobs, so they were inferred from their pods and Events.".into()),
            );
            jobs.into_iter().for_each(|job| snapshot.store.insert(job.into()));
        }
        for probe in snapshot.probes_in_use() {
            let store = &snapshot.store;
            let leases =
                store.all::<Lease>(Kind::Lease, &Text::EMPTY).filter(|lease| probe.names_lease(&lease.meta.key));
            let deployments =
                store.all::<Deployment>(Kind::Deployment, &Text::EMPTY).filter(|deployment| probe.selects(deployment));
            let seen = Sighting {
                leases: leases.map(|lease| LeaseSighting::first(&lease.meta)).collect(),
                deployments: deployments.cloned().collect(),
                ..Sighting::default()
            };
            snapshot.judge_probe(&probe, &seen);
        }
        let has_active_pods = Kind::guarded()
            .flat_map(|kind| snapshot.store.all::<Workload>(kind, &Text::EMPTY))
            .any(|workload| workload.progress.active > 0);
        if has_active_pods && !snapshot.sight.complete.has(Kind::Pod) {
            snapshot.notes.push(format!(
                "The dump holds no pods, so few causes can be found. Make a whole one with: {}",
                files::DUMP_COMMAND
            ));
        }
        Ok(snapshot)
    }

    /// A `JobPolicy` that names no namespace goes into `home`, or without that into every namespace that has a workload.
    fn apply_policies(&self, snapshot: &mut Snapshot, home: Option<&Text>) -> anyhow::Result<()> {
        let mut namespaces: Vec<_> =
            snapshot.store.everything(&Text::EMPTY).into_iter().map(|key| key.namespace).collect();
        namespaces.sort();
        namespaces.dedup();
        for path in &self.policy {
            let mut policies = Vec::new();
            files::read(std::slice::from_ref(path), |batch| {
                policies.extend(batch.records.iter().filter_map(Record::as_::<Policy>).cloned())
            })?;
            if policies.is_empty() {
                bail!("{}: there is no JobPolicy or ClusterJobPolicy in it", path.display());
            }
            for policy in policies {
                if let Some(error) = &policy.error {
                    bail!("{}: {} is invalid: {error}", path.display(), policy.label);
                }
                policy.warning().iter().for_each(|warning| output::note(&format!("warning: {warning}")));
                let places =
                    home.map_or(&namespaces[..], std::slice::from_ref).iter().filter(|place| !place.is_empty());
                let copies: Vec<_> = places.map(|place| Record::from(Policy::clone(&policy)).or_in(place)).collect();
                copies.into_iter().for_each(|record| snapshot.lay_over(record));
            }
        }
        if !self.policy.is_empty() {
            // What the guards have counted under other rules would hide what these would do.
            let guards: Vec<_> =
                snapshot.store.entries(Kind::JobGuard, &Text::EMPTY).map(|(key, ..)| key.clone()).collect();
            for key in guards {
                let Some(guard) = snapshot.store.get::<policy::facts::Guard>(&key) else { continue };
                let mut guard = policy::facts::Guard::clone(guard);
                guard.status.iter_mut().for_each(|status| Arc::make_mut(status).forget_rulings());
                snapshot.lay_over(guard.into());
            }
        }
        Ok(())
    }
}

impl Snapshot {
    fn lay_over(&mut self, record: Record) {
        self.store.put(record.meta().key.clone(), record, 0);
    }

    fn note_blind_spots(&mut self) {
        let hidden: Vec<_> =
            Kind::ALL.iter().filter(|kind| self.sight.hidden.has(**kind)).map(|kind| kind.resource()).collect();
        if !hidden.is_empty() {
            self.notes
                .push(format!("Could not list {}. Causes that only they would show are missed.", hidden.join(", ")));
        }
    }

    /// The probes of the kinds that there are objects of.
    pub fn probes_in_use(&self) -> Vec<Arc<Probe>> {
        let stored = || self.store.all::<Probe>(Kind::OperatorProbe, &Text::EMPTY);
        let workloads = Kind::guarded().flat_map(|kind| self.store.all::<Workload>(kind, &Text::EMPTY));
        let mut kinds: Vec<_> = workloads.map(|workload| (workload.kind(), workload.api_version.clone())).collect();
        kinds.dedup();
        let implied = [(Kind::TrainJob, Kind::JobSet), (Kind::KueueWorkload, Kind::KueueWorkload)];
        kinds.extend(
            implied
                .into_iter()
                .filter(|(present, _)| self.store.entries(*present, &Text::EMPTY).next().is_some())
                .map(|(_, kind)| (kind, Text::EMPTY)),
        );
        let mut probes: Vec<_> =
            kinds.iter().filter_map(|(kind, version)| liveness::probe_for(stored(), *kind, version)).cloned().collect();
        probes.sort_by(|a, b| a.meta.key.cmp(&b.meta.key));
        probes.dedup();
        probes
    }

    pub fn judge_probe(&mut self, probe: &Probe, seen: &Sighting) {
        // Where we cannot look for ourselves, the operator's own verdict is the best that there is.
        let is_blind = seen.leases.is_empty() && seen.deployments.is_empty() && !probe.status.conditions.is_empty();
        if !is_blind {
            self.lay_over(Probe { status: probe.judge(seen, self.now), ..probe.clone() }.into());
        }
    }

    pub fn facts(&self, key: &Key) -> Option<Facts> {
        match self.store.get::<Pool>(key) {
            Some(pool) => Some(self.store.pool_facts(
                pool,
                self.store.owned::<Pod>(key, Kind::Pod..=Kind::Pod).cloned(),
                self.sight,
            )),
            None => self.store.facts(key, self.sight, self.now),
        }
    }

    pub fn judge(&self, facts: &Facts) -> Judged {
        let status = match self.store.get::<Pool>(&facts.workload.meta.key) {
            Some(pool) => of_pool(pool),
            None => policy::decide(facts, self.now).status,
        };
        Judged { workload: facts.workload.clone(), status, node_faults: policy::node_faults(facts, self.now) }
    }

    /// Worst first.
    pub fn judge_all(&self, namespace: &Text) -> Vec<Judged> {
        let keys = self.store.everything(namespace);
        let mut all: Vec<_> = keys.iter().filter_map(|key| self.facts(key)).map(|facts| self.judge(&facts)).collect();
        all.sort_by_cached_key(|each| {
            let key = &each.workload.meta.key;
            (
                each.status.phase,
                Cause::named(&each.status.cause).is_none_or(Cause::is_waiting),
                key.namespace.clone(),
                key.kind,
                key.name.clone(),
            )
        });
        all
    }
}

/// A pool has no guard, so its own status is shown in the same shape.
fn of_pool(pool: &Pool) -> GuardStatus {
    let status = &pool.status;
    GuardStatus {
        phase: match status.phase {
            PoolPhase::Pending => Phase::Waiting,
            PoolPhase::Running => Phase::Running,
            PoolPhase::Outdated => Phase::Outdated,
        },
        cause: status.cause.clone(),
        class: Cause::named(&status.cause).map(Cause::class),
        since: status.parked.as_ref().map(|parked| parked.since),
        message: status.message.clone(),
        revision: status.revision,
        conditions: status.conditions.clone(),
        ..GuardStatus::default()
    }
}
