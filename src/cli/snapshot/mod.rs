//! One look at a cluster, and the verdicts on it.

pub mod checked;
pub mod guards;
pub mod log_source;
pub mod saved_logs;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use crate::{
    api::{GuardStatus, Phase, Text, Time},
    cache::Store,
    ingest::Record,
    policy::{
        self, Access, Cause, Facts,
        liveness::{Observation, Probe},
        pool::Pool,
    },
    records::{Category, Guard, Key, Kind, Scope, Workload},
};
pub use checked::Checked;
use checked::{status_before_apply, status_of_pool};
use guards::Guards;
pub use log_source::LogSource;

#[derive(Default)]
pub struct Snapshot {
    pub store: Store,
    pub access: Arc<Access>,
    pub now: Time,
    pub logs: LogSource,
    pub guards: Guards,
    /// What the reader should know about how the verdicts were reached.
    pub notes: Vec<String>,
    /// The kinds in the files that were left out, as `Kind.group`.
    pub unknown_kinds: BTreeSet<Text>,
    /// Whether the files hold a `WorkloadKind` that is being tried, and is invalid.
    pub has_a_bad_declaration: bool,
    /// With `--live`: the verdicts without the files.
    pub before: Vec<Checked>,
    /// With `--live`: each workload that is not applied yet, and what would be in its way.
    pub foreseen: HashMap<Key, Option<(Cause, String)>>,
}

impl Snapshot {
    /// Stores a record whatever its version.
    pub fn lay_over(&mut self, record: Record) {
        self.store.put(record.meta().key.clone(), record, 0);
    }

    /// What the guards have counted under other rules would hide what new ones would do.
    pub fn forget_actions(&mut self) {
        let guards: Vec<_> = self.store.all::<Guard>(Kind::JOB_GUARD, &Scope::Cluster).cloned().collect();
        for guard in guards {
            let mut guard = Guard::clone(&guard);
            if let Some(status) = &mut guard.status {
                Arc::make_mut(status).forget_actions();
            }
            self.lay_over(guard.into());
        }
    }

    /// Whether all the objects of a kind are in the store, or none can be read.
    pub fn set_visible(&mut self, kind: Kind, is_visible: bool) {
        let access = Arc::make_mut(&mut self.access);
        let (now_in, not_in) = if is_visible {
            (&mut access.complete, &mut access.hidden)
        } else {
            (&mut access.hidden, &mut access.complete)
        };
        now_in.insert(kind);
        not_in.remove(&kind);
    }

    /// What `keepFor` has kept of the workloads that are gone, the latest deletion last.
    pub fn kept(&self, scope: &Scope) -> Vec<Checked> {
        let kept = |guard: &Arc<Guard>| {
            let (workload, status) = (Workload::named_in(guard)?, guard.status.as_deref()?);
            let exists = self.store.record(&workload.meta.key).is_some_and(|record| guard.is_of(record.meta()));
            // The operator may have yet to see the deletion.
            let is_kept = status.workload_deleted.is_some() || guard.keep_for.is_some();
            let checked = || Checked { workload: workload.into(), status: status.clone(), node_faults: Vec::new() };
            (is_kept && !exists).then(checked)
        };
        let mut all: Vec<_> = self.store.all(Kind::JOB_GUARD, scope).filter_map(kept).collect();
        all.sort_by_key(|it| {
            (it.status.workload_deleted.unwrap_or(self.now), it.status.since, it.workload.meta.uid.clone())
        });
        // A guard is there twice while it is being renamed.
        all.dedup_by(|a, b| a.workload.meta.uid == b.workload.meta.uid);
        all
    }

    /// The probes of the kinds that there are objects of.
    pub fn probes_in_use(&self) -> Vec<Arc<Probe>> {
        let workloads =
            self.store.registry().guarded().flat_map(|kind| self.store.all::<Workload>(kind, &Scope::Cluster));
        let mut in_use: Vec<_> = workloads.map(|workload| (workload.kind(), workload.api_version.clone())).collect();
        in_use.dedup();
        let delegates: Vec<_> = in_use.iter().filter_map(|(kind, _)| kind.delegate()).collect();
        let has_objects = |kind: &_| self.store.entries(*kind, &Scope::Cluster).next().is_some();
        let queues = self.store.registry().of_category(Category::QueueEntry).filter(has_objects);
        in_use.extend(delegates.into_iter().chain(queues).map(|kind| (kind, Text::EMPTY)));
        let mut probes: Vec<_> =
            in_use.iter().filter_map(|(kind, version)| self.store.probe_for(*kind, version)).cloned().collect();
        probes.sort_by(|a, b| a.meta.key.cmp(&b.meta.key));
        probes.dedup();
        probes
    }

    pub fn update_probe(&mut self, probe: &Probe, seen: &Observation) {
        // Where we cannot look for ourselves, the operator's own verdict is the best that there is.
        let is_blind = seen.leases.is_empty() && seen.deployments.is_empty() && !probe.status.conditions.is_empty();
        if !is_blind {
            self.lay_over(Probe { status: probe.status_from(seen, self.now), ..probe.clone() }.into());
        }
    }

    pub fn facts(&self, key: &Key) -> Option<Facts> {
        match self.store.get::<Pool>(key) {
            Some(pool) => Some(self.store.pool_facts(pool, &self.store.pods_of(key), &self.access)),
            None => self.store.facts(key, &self.access, self.now),
        }
    }

    pub fn check(&self, facts: &Facts) -> Checked {
        let mut status = match self.store.get::<Pool>(&facts.workload.meta.key) {
            Some(pool) => status_of_pool(pool),
            None => policy::decide(facts, self.now).status,
        };
        if let Some(foreseen) = self.foreseen.get(&facts.workload.meta.key) {
            status = status_before_apply(status, foreseen.as_ref());
        }
        let mut node_faults = policy::node_faults(facts, self.now);
        let scope = facts.workload.meta.key.scope();
        if let Some(stored) = facts.previous.as_deref().filter(|it| self.guards.overrule(&status, it, &scope)) {
            node_faults.retain(|(_, cause)| stored.cause == status.cause || status.cause != cause.name());
            // The operator may read no logs.
            status = GuardStatus { output: status.output, output_source: status.output_source, ..stored.clone() };
        }
        Checked { workload: facts.workload.clone(), status, node_faults }
    }

    /// The keys of all the objects that may be workloads, pods included.
    pub fn keys(&self, scope: &Scope) -> Vec<Key> {
        let mut keys = self.store.everything(scope);
        // `everything` lacks the pods whose owners were not seen.
        keys.retain(|key| key.kind != Kind::POD);
        keys.extend(self.store.entries(Kind::POD, scope).map(|(key, ..)| key.clone()));
        keys
    }

    /// Worst first.
    pub fn check_all(&self, scope: &Scope) -> Vec<Checked> {
        let keys = self.keys(scope);
        let mut all: Vec<_> = keys.iter().filter_map(|key| self.facts(key)).map(|facts| self.check(&facts)).collect();
        // A cluster may have any number of bare pods, and most of them are well.
        all.retain(|each| !each.is_of_pod() || !matches!(each.status.phase, Phase::Running | Phase::Succeeded));
        all.sort_by_cached_key(|each| {
            let key = &each.workload.meta.key;
            let only_waits = Cause::named(&each.status.cause).is_none_or(Cause::is_waiting);
            let place_of_kind = self.store.registry().all().position(|kind| kind == key.kind);
            (each.status.phase, only_waits, key.namespace.clone(), place_of_kind, key.name.clone())
        });
        all
    }
}
