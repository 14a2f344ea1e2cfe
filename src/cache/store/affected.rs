//! Which objects have to be reconciled when one changes.

use std::sync::Arc;

use super::{family::Orphans, has_reading_error, owners};
use crate::{
    api::{Text, Time, Truth},
    cache::Store,
    ingest::{Record, Stored},
    policy::{Policy, liveness::Probe},
    records::{
        Category, Guard, GuardOfNode, Key, Kind, LimitRange, Meta, Namespace, Node, Pod, PodPhase, Queue, Quota,
        RuntimeClass, Scope, Trouble, Workload,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// A pod has failed, or is being drained.
    Urgent,
    Normal,
    /// One change concerns many workloads.
    Bulk,
}

/// An object to reconcile.
pub struct Trigger {
    pub key: Key,
    pub priority: Priority,
}

pub type Affected = Vec<Trigger>;

/// Whether the part of a record that `view` picks has changed.
fn differs<T: Stored, V: PartialEq>(old: Option<&Record>, new: Option<&Record>, view: impl Fn(&Arc<T>) -> V) -> bool {
    old.and_then(Record::as_).map(&view) != new.and_then(Record::as_).map(&view)
}

pub fn with_priority(priority: Priority, keys: impl IntoIterator<Item = Key>) -> Affected {
    keys.into_iter().map(|key| Trigger { key, priority }).collect()
}

impl Store {
    /// Every workload, pool and policy there.
    pub fn everything(&self, scope: &Scope) -> Vec<Key> {
        let kinds = self.registry().guarded().chain([Kind::RUNNER_POOL, Kind::JOB_POLICY, Kind::CLUSTER_JOB_POLICY]);
        let bare_pods = self.bare_pods().filter(|pod| pod.scope().overlaps(scope));
        // A tombstone is stored under another key than its own.
        let present =
            kinds.flat_map(|kind| self.entries(kind, scope)).filter(|(key, record, _)| **key == record.meta().key);
        // A guard whose workload is gone has to be removed.
        let guarded = self
            .all::<Guard>(Kind::JOB_GUARD, scope)
            .map(|guard| self.workload_of(guard).unwrap_or(guard.meta.key.clone()));
        let gone =
            guarded.filter(|key| key.kind == Kind::JOB_GUARD || key.kind == Kind::POD || self.record(key).is_none());
        // Its own reconcile sees to one that no garbage collector would, even if its workload's CRD is gone.
        let is_orphan = |guard: &&Arc<Guard>| {
            let is_gone = guard.meta.owner_key().is_some_and(|key| self.record(&key).is_none());
            guard.keep_for.is_some() && (is_gone || guard.live_status().is_none())
        };
        let orphans = self.all(Kind::JOB_GUARD, scope).filter(is_orphan).map(|guard| guard.meta.key.clone());
        present.map(|(key, ..)| key.clone()).chain(bare_pods.cloned()).chain(gone).chain(orphans).collect()
    }

    /// Of every probe that exists or should.
    pub fn probe_keys(&self) -> Vec<Key> {
        let all = self.all::<Probe>(Kind::OPERATOR_PROBE, &Scope::Cluster).chain(self.built_in_probes());
        all.map(|probe| probe.meta.key.clone()).collect()
    }

    /// The workload that would have a guard of this name. There is none once its kind is no longer declared.
    pub fn workload_of(&self, guard: &Guard) -> Option<Key> {
        let in_spec = guard.meta.owner_key().filter(|workload| workload.guard() == guard.meta.key);
        in_spec.or_else(|| self.workload_named_in(&guard.meta.key))
    }

    /// From `<kind>-<name>`.
    fn workload_named_in(&self, guard: &Key) -> Option<Key> {
        self.registry().selectable().find_map(|kind| {
            let name = guard.name.strip_prefix(&kind.to_string().to_lowercase())?.strip_prefix('-')?;
            Some(Key::new(kind, &guard.namespace, &name.into()))
        })
    }

    /// The store already holds `new`.
    pub fn affected(&self, old: Option<&Record>, new: Option<&Record>) -> Affected {
        let Some(record) = new.or(old) else { return Vec::new() };
        let (meta, key) = (record.meta(), &record.meta().key);
        let mut affected = match record {
            Record::Pod(pod) => {
                let has_failed = pod.phase == PodPhase::Failed && differs(old, new, |pod: &Arc<Pod>| pod.phase);
                let mut keys = self.of_pod(record);
                if differs(old, new, |pod: &Arc<Pod>| (pod.meta.owner_key(), pod.tie_key())) {
                    keys.extend(old.filter(|_| new.is_some()).into_iter().flat_map(|old| self.of_pod(old)));
                }
                with_priority(if has_failed || pod.awaits_charge() { Priority::Urgent } else { Priority::Normal }, keys)
            }
            Record::Event(_) | Record::Admission(_) => with_priority(Priority::Normal, self.through_owner(meta)),
            Record::Workload(_) => {
                let mut keys = [self.around(key.clone()), self.through_owner(meta)].concat();
                if old.into_iter().chain(new).any(has_reading_error) {
                    keys.extend(self.declaration_of(key.kind));
                }
                with_priority(Priority::Normal, keys)
            }
            Record::Pool(_) | Record::Probe(_) | Record::Declaration(_) => {
                with_priority(Priority::Normal, [key.clone()])
            }
            Record::Policy(_) if concerns_all(record, old, new) => with_priority(Priority::Normal, [key.clone()]),
            Record::Policy(_) => with_priority(Priority::Bulk, [key.clone()]),
            Record::Guard(_) => {
                let guards = old.into_iter().chain(new).filter_map(Record::as_);
                guards.flat_map(|guard| self.of_guard(guard)).collect()
            }
            Record::Node(_) => with_priority(Priority::Normal, self.of_node(&key.name, old, new)),
            // Not for its status, which another install may write too.
            Record::GuardOfNode(_)
                if differs(old, new, |it: &Arc<GuardOfNode>| (it.node_uid.clone(), it.release.clone())) =>
            {
                with_priority(Priority::Normal, [key.clone()])
            }
            _ => Vec::new(),
        };
        if concerns_all(record, old, new) {
            let scope = if key.kind == Kind::NAMESPACE { Scope::Namespace(key.name.clone()) } else { key.scope() };
            affected.extend(with_priority(Priority::Bulk, self.everything(&scope)));
        }
        affected
    }

    /// A workload or pool, the workload whose guard covers it, and that one's CronJob.
    fn upward<'a>(&'a self, key: Key) -> Vec<Key> {
        let guarded = self.get::<Workload>(&key).and_then(|workload| self.guarded(workload, Orphans::Wait));
        let with_schedule =
            |top: &'a Arc<Workload>| self.owner(&top.meta).filter(|it| it.kind().has_runs()).into_iter().chain([top]);
        let above = guarded.map(|guarded| guarded.workload).into_iter().flat_map(with_schedule);
        let mut keys: Vec<_> = above.map(|workload| workload.meta.key.clone()).chain([key]).collect();
        keys.dedup();
        keys
    }

    /// The `WorkloadKind` that a kind comes from.
    pub fn declaration_of(&self, kind: Kind) -> Option<Key> {
        Some(self.registry().adapter(kind)?.declared_by()?.key.clone())
    }

    fn of_pod(&self, pod: &Record) -> Vec<Key> {
        let itself = pod.meta().owner.is_none().then(|| pod.meta().key.clone());
        owners(pod).flat_map(|owner| self.upward(owner)).chain(itself).collect()
    }

    fn of_node(&self, name: &Text, old: Option<&Record>, new: Option<&Record>) -> Vec<Key> {
        let is_dead = |record: Option<&Record>| record.and_then(Record::as_::<Node>).is_some_and(|node| node.is_dead());
        let is_unchanged = trouble(old) == trouble(new) && is_dead(old) == is_dead(new) && new.is_some();
        let mut keys = if is_unchanged { Vec::new() } else { self.on_node(name) };
        let guard = Key::cluster_scoped(Kind::NODE_GUARD, name);
        let held_until = |record: Option<&Record>| record?.as_::<Node>()?.quarantined_until();
        let is_another = differs(old, new, |it: &Arc<Node>| it.meta.uid.clone()) && self.record(&guard).is_some();
        let of_hardware = |record: Option<&Record>| Some(record?.as_::<Node>()?.trouble(Trouble::Hardware)?.clone());
        if is_another || of_hardware(old) != of_hardware(new) || held_until(old) != held_until(new) {
            keys.push(guard);
        }
        keys
    }

    fn on_node(&self, node: &Text) -> Vec<Key> {
        self.owners_on(node).flat_map(|owner| self.upward(owner.clone())).collect()
    }

    fn through_owner(&self, meta: &Meta) -> Vec<Key> {
        let Some(owner) = meta.owner_key() else { return Vec::new() };
        if owner.kind == Kind::CLAIM {
            return Vec::new();
        }
        if owner.kind == Kind::NODE {
            return self.on_node(&owner.name);
        }
        if matches!(owner.kind.category, Category::QueueEntry | Category::PodGroup) {
            let workload = self.record(&owner).and_then(|entry| entry.meta().owner_key());
            return workload.map(|key| self.upward(key)).unwrap_or_default();
        }
        if owner.kind != Kind::POD {
            return self.upward(owner);
        }
        match self.record(&owner) {
            Some(pod) => self.of_pod(pod),
            None => self.job_named_in(&owner).map(|job| self.upward(job.meta.key.clone())).unwrap_or_default(),
        }
    }

    /// A workload with what is above it, and a CronJob with its active runs.
    fn around(&self, key: Key) -> Vec<Key> {
        let mut keys = Vec::new();
        if key.kind.has_runs() {
            let active = self.owned::<Workload>(&key, Category::Workload).filter(|run| run.end().is_none());
            keys.extend(active.map(|run| run.meta.key.clone()));
        }
        keys.extend(self.upward(key));
        keys
    }

    fn of_guard(&self, guard: &Guard) -> Affected {
        let key = &guard.meta.key;
        // After an edit, its spec may name another workload than its name does.
        let mut workloads = Vec::from_iter(guard.meta.owner_key());
        workloads.push(self.workload_of(guard).unwrap_or(key.clone()));
        workloads.dedup();
        workloads.extend(guard.workload_deleted().map(|_| key.clone()));
        let is_news = |workload: &Key| !self.guards_being_written.contains(workload) || workload.guard() != *key;
        let workloads = workloads.into_iter().flat_map(|key| self.around(key));
        let mut affected = with_priority(Priority::Normal, workloads.filter(is_news));
        if let Some(status) = &guard.status {
            let policy = self.policies_in(&key.scope()).into_iter().find(|policy| policy.label == status.policy);
            affected.extend(with_priority(Priority::Bulk, policy.map(|policy| policy.meta.key.clone())));
        }
        affected
    }
}

/// Whether the change bears on every workload in the object's scope.
fn concerns_all(record: &Record, old: Option<&Record>, new: Option<&Record>) -> bool {
    match record {
        Record::Namespace(_) => differs(old, new, |it: &Arc<Namespace>| it.labels.clone()),
        Record::LimitRange(_) => differs(old, new, |it: &Arc<LimitRange>| it.items.clone()),
        Record::Quota(_) => differs(old, new, |it: &Arc<Quota>| (it.hard.clone(), it.scopes.clone())),
        Record::RuntimeClass(_) => differs(old, new, |it: &Arc<RuntimeClass>| it.overhead.clone()),
        Record::Policy(_) => differs(old, new, |it: &Arc<Policy>| {
            (it.meta.uid.clone(), it.generation, it.status.are_webhooks_unreachable())
        }),
        Record::Probe(_) => differs(old, new, |it: &Arc<Probe>| (it.generation, it.operator(Kind::default()))),
        Record::Queue(_) => differs(old, new, |it: &Arc<Queue>| Queue { meta: Meta::default(), ..Queue::clone(it) }),
        Record::Bare(_) => old.is_none() || new.is_none(),
        _ => false,
    }
}

/// How a Node is lost, and what else has been wrong with it since when.
fn trouble(record: Option<&Record>) -> (Option<Truth>, Vec<(&Text, Time)>) {
    let Some(node) = record.and_then(Record::as_::<Node>) else { return (None, Vec::new()) };
    (node.ready.filter(|_| node.is_lost()), node.troubles.iter().map(|(_, note)| (&note.reason, note.time)).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::*;

    #[test]
    fn a_lost_node_concerns_only_the_workloads_that_have_a_pod_there_now() {
        let mut world = World::new([]);
        let [here, elsewhere, left] = ["here", "elsewhere", "left"].map(|name| world.add(job(name, json!({}))));
        world.add(pod_of(&elsewhere, "far", json!({"spec": {"nodeName": "healthy"}})));
        let deleted = [world.add_pod(&here, "first", running()), world.add_pod(&left, "only", running())];
        world.add_pod(&here, "second", running());
        world.set_node("Unknown");
        let mut store = world.store();
        deleted.iter().for_each(|pod| drop(store.take(&key_of(pod))));
        let affected = store.affected(None, store.record(&key_of(&object("v1", "Node", "node", json!({})))));
        assert_eq!(affected.into_iter().map(|trigger| trigger.key).collect::<Vec<_>>(), [key_of(&here)]);
    }

    #[test]
    fn a_guard_whose_name_was_shortened_concerns_only_its_own_workload() {
        let mut world = World::new([]);
        let job = world.add(pytorch_job(&"x".repeat(250), json!({})));
        world.decide(&job);
        let (key, store) = (key_of(&job), world.store());
        let affected = store.affected(None, store.record(&key.guard()));
        assert_eq!(affected.into_iter().map(|trigger| trigger.key).collect::<Vec<_>>(), [key]);
    }
}
