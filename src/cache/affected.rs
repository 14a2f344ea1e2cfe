//! Which objects have to be looked at again when one changes.

use std::sync::Arc;

use super::{Record, Store, Stored};
use crate::{
    api::Text,
    policy::{
        Policy,
        facts::{Guard, Key, Kind, LimitRange, Meta, Namespace, Node, Pod, PodPhase, Quota, RuntimeClass, Workload},
        liveness::Probe,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// A pod has failed.
    Urgent,
    Normal,
    /// One change concerns many workloads.
    Bulk,
}

pub type Affected = Vec<(Key, Priority)>;

/// Whether the part of a record that `view` picks has changed.
fn differs<T: Stored, V: PartialEq>(old: Option<&Record>, new: Option<&Record>, view: impl Fn(&Arc<T>) -> V) -> bool {
    old.and_then(Record::as_).map(&view) != new.and_then(Record::as_).map(&view)
}

impl Store {
    /// Everything that has a reconciler, in a namespace or in all.
    pub fn everything(&self, namespace: &Text) -> Vec<Key> {
        let kinds = Kind::guarded().chain([Kind::RunnerPool, Kind::JobPolicy, Kind::ClusterJobPolicy]);
        let present =
            kinds.flat_map(|kind| self.entries(kind, namespace)).filter(|(key, record, _)| **key == record.meta().key);
        // A guard whose workload is gone has to be removed.
        let orphans = self
            .all::<Guard>(Kind::JobGuard, namespace)
            .filter_map(|guard| guard.meta.owner_key())
            .filter(|key| self.record(key).is_none());
        present.map(|(key, ..)| key.clone()).chain(orphans).collect()
    }

    /// A workload or pool, the workload whose guard covers it, and that one's CronJob.
    fn upward(&self, key: Key) -> Vec<Key> {
        let covered = self.get::<Workload>(&key).and_then(|workload| self.covered(workload, false));
        let above = covered.into_iter().flat_map(|covered| covered.cron_job.into_iter().chain([covered.workload]));
        let mut keys: Vec<_> = above.map(|workload| workload.meta.key.clone()).chain([key]).collect();
        keys.dedup();
        keys
    }

    fn through_owner(&self, meta: &Meta) -> Vec<Key> {
        let Some(owner) = meta.owner_key() else { return Vec::new() };
        match (owner.kind, self.get::<Pod>(&owner)) {
            (Kind::Pod, Some(pod)) => self.through_owner(&pod.meta),
            (Kind::Pod, None) => {
                self.job_named_in(&owner).map(|job| self.upward(job.meta.key.clone())).unwrap_or_default()
            }
            _ => self.upward(owner),
        }
    }

    /// A workload with what is above it, and a CronJob with its active runs.
    fn around(&self, key: Key) -> Vec<Key> {
        let runs = self
            .owned::<Workload>(&key, Kind::Job..=Kind::Job)
            .filter(|run| key.kind == Kind::CronJob && run.end().is_none());
        runs.map(|run| run.meta.key.clone()).chain(self.upward(key.clone())).collect()
    }

    fn of_guard(&self, guard: &Guard) -> Affected {
        let key = &guard.meta.key;
        // Its spec may name another workload than its name does.
        let by_name = key.name.split_once('-').and_then(|(kind, name)| {
            Some(Key::new(
                Kind::guarded().find(|known| known.name().eq_ignore_ascii_case(kind))?,
                &key.namespace,
                &name.into(),
            ))
        });
        let by_name = by_name.filter(|named| Some(named) != guard.meta.owner_key().as_ref());
        let workloads = guard.meta.owner_key().into_iter().chain(by_name).flat_map(|key| self.around(key));
        let policy = guard.status.as_ref().and_then(|status| status.policy.split_once('/'));
        let policy = policy.and_then(|(kind, name)| Some(Key::new(Kind::of("", kind)?, &key.namespace, &name.into())));
        workloads.map(|key| (key, Priority::Normal)).chain(policy.map(|key| (key, Priority::Bulk))).collect()
    }

    /// The store already holds `new`.
    pub fn affected(&self, old: Option<&Record>, new: Option<&Record>) -> Affected {
        let Some(record) = new.or(old) else { return Vec::new() };
        let meta = record.meta();
        let at = |priority, keys: Vec<Key>| keys.into_iter().map(|key| (key, priority)).collect::<Affected>();
        let all_if = |changed: bool, namespace: &Text| {
            at(Priority::Bulk, if changed { self.everything(namespace) } else { Vec::new() })
        };
        let itself = |mut others: Affected| {
            others.push((meta.key.clone(), Priority::Normal));
            others
        };
        match record {
            Record::Pod(pod) => {
                let has_failed = pod.phase == PodPhase::Failed && differs(old, new, |pod: &Arc<Pod>| pod.phase);
                at(if has_failed { Priority::Urgent } else { Priority::Normal }, self.through_owner(meta))
            }
            Record::Event(_) | Record::Gate(_) => at(Priority::Normal, self.through_owner(meta)),
            Record::Workload(_) => {
                at(Priority::Normal, [self.around(meta.key.clone()), self.through_owner(meta)].concat())
            }
            Record::Pool(_) => itself(Vec::new()),
            Record::Guard(_) => [old, new]
                .into_iter()
                .flatten()
                .filter_map(Record::as_)
                .flat_map(|guard| self.of_guard(guard))
                .collect(),
            Record::Node(_) => {
                let state = |record: Option<&Record>| {
                    record.and_then(Record::as_::<Node>).filter(|node| node.is_lost()).map(|node| node.ready)
                };
                let changed = state(old) != state(new);
                let pods = self
                    .all::<Pod>(Kind::Pod, &Text::EMPTY)
                    .take_while(|_| changed)
                    .filter(|pod| pod.node == meta.key.name);
                at(Priority::Normal, pods.flat_map(|pod| self.through_owner(&pod.meta)).collect())
            }
            Record::Namespace(_) => all_if(differs(old, new, |it: &Arc<Namespace>| it.labels.clone()), &meta.key.name),
            Record::LimitRange(_) => {
                all_if(differs(old, new, |it: &Arc<LimitRange>| it.items.clone()), &meta.key.namespace)
            }
            Record::Quota(_) => {
                all_if(differs(old, new, |it: &Arc<Quota>| (it.hard.clone(), it.scopes.clone())), &meta.key.namespace)
            }
            Record::RuntimeClass(_) => {
                all_if(differs(old, new, |it: &Arc<RuntimeClass>| it.overhead.clone()), &Text::EMPTY)
            }
            Record::Policy(_) => match differs(old, new, |it: &Arc<Policy>| (it.meta.uid.clone(), it.generation)) {
                true => itself(all_if(true, &meta.key.namespace)),
                false => vec![(meta.key.clone(), Priority::Bulk)],
            },
            Record::Probe(_) => itself(all_if(
                differs(old, new, |it: &Arc<Probe>| (it.generation, it.operator(Kind::default()))),
                &Text::EMPTY,
            )),
            Record::Lease(_) | Record::Deployment(_) => Vec::new(),
        }
    }
}
