//! Records by key, with an index from each owner to what it owns.

pub mod affected;
mod backlog;
mod departed;
mod earlier_pods;
pub mod family;
mod guards;
mod logs;
mod occupancy;
mod retried;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::{Arc, LazyLock, OnceLock},
};

use crate::{
    api::Text,
    ingest::{Record, Stored, built_in_probes},
    kinds::Registry,
    policy::liveness::Probe,
    records::{BadNodes, Category, FailedRun, Guard, Key, Kind, Meta, Node, NodeSet, Pod, Scope, Workload, Zones},
};
use backlog::Backlog;
use departed::Departed;
use earlier_pods::EarlierPods;
use guards::GuardIndex;
use occupancy::Occupancy;

/// An entry of the index. They sort so that all that one object owns of one category is one range.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Link {
    owner: Key,
    category: Category,
    /// Absent only at the start of a range.
    owned: Option<Key>,
}

impl Link {
    fn all_to(key: &Key, record: &Record) -> impl Iterator<Item = Self> {
        // A guard is found by its name.
        let owners = owners(record).filter(|_| key.kind != Kind::JOB_GUARD);
        owners.map(|owner| Self { owner, category: key.kind.category, owned: Some(key.clone()) })
    }
}

/// Its owner, and for a pod also the workload that its label names.
pub(super) fn owners(record: &Record) -> impl Iterator<Item = Key> + use<> {
    record.meta().owner_key().into_iter().chain(record.as_::<Pod>().and_then(|pod| pod.tie_key()))
}

/// A scheduled pod's node, with each workload that it may belong to. A bare pod is its own.
fn placements(record: &Record) -> Vec<(&Text, Key)> {
    let Some(pod) = record.as_::<Pod>().filter(|pod| !pod.node.is_empty()) else { return Vec::new() };
    let itself = pod.meta.owner.is_none().then(|| pod.meta.key.clone());
    owners(record).chain(itself).map(|owner| (&pod.node, owner)).collect()
}

/// Takes one off a count, and leaves no count of 0.
fn count_down<K: Ord>(counts: &mut BTreeMap<K, u32>, key: K) {
    if let Some(count) = counts.remove(&key).filter(|count| *count > 1) {
        counts.insert(key, count - 1);
    }
}

/// That of a pod which holds a node, and whether that is a batch pod.
fn held_priority(record: &Record) -> Option<(i32, bool)> {
    let pod = record.as_::<Pod>().filter(|pod| pod.is_live() && !pod.node.is_empty())?;
    Some((pod.priority, pod.runs_once))
}

/// The owner of a pod that is being drained or preempted, or that was.
fn disrupted_owner(record: &Record) -> Option<Key> {
    record.as_::<Pod>().filter(|pod| pod.meta.is_deleting() && pod.details().disruption.is_some())?.meta.owner_key()
}

pub(super) fn has_reading_error(record: &Record) -> bool {
    record.as_::<Workload>().is_some_and(|workload| !workload.remarks().error.is_empty())
}

/// The kinds that the records were read with.
#[derive(Clone)]
struct Known {
    registry: Arc<Registry>,
    probes: Arc<[Arc<Probe>]>,
}

impl Known {
    fn from(registry: Arc<Registry>) -> Self {
        Self { probes: built_in_probes(&registry).into(), registry }
    }
}

impl Default for Known {
    fn default() -> Self {
        static BUNDLED: LazyLock<Known> = LazyLock::new(|| Known::from(Registry::bundled().clone()));
        BUNDLED.clone()
    }
}

#[derive(Default)]
pub struct Store {
    known: Known,
    /// With the number of the listing that last saw each.
    records: BTreeMap<Key, (Record, u32)>,
    links: BTreeSet<Link>,
    pub(super) earlier_pods: EarlierPods,
    pub(super) occupancy: Occupancy,
    /// How many pods each owner has on each node.
    placements: BTreeMap<Text, BTreeMap<Key, u32>>,
    /// How many pods hold a node at each priority, with batch pods counted apart.
    priorities: BTreeMap<(i32, bool), u32>,
    /// How many disrupted pods each owner has.
    disruptions: BTreeMap<Key, u32>,
    zones: Arc<Zones>,
    /// Made when it is first needed after a Node has changed.
    node_set: OnceLock<Arc<NodeSet>>,
    /// The same, after a Node or a `NodeGuard` has.
    pub(super) bad_nodes: OnceLock<Arc<BadNodes>>,
    guards: GuardIndex,
    /// The workloads that are not reconciled for a change to their guards, since that is our own write.
    pub(super) guards_being_written: BTreeSet<Key>,
    pub(super) backlog: Backlog,
    pub(super) departed: Departed,
    /// The workloads that their declarations cannot read.
    unread: BTreeSet<Key>,
    /// The run-once pods that have no owner of a kind that we know.
    bare_pods: BTreeSet<Key>,
    /// Oldest first.
    pub(super) whole_logs: VecDeque<FailedRun>,
}

impl Store {
    pub fn registry(&self) -> &Arc<Registry> {
        &self.known.registry
    }

    pub fn set_registry(&mut self, registry: Arc<Registry>) {
        self.known = Known::from(registry);
    }

    /// The probes that the registry's kinds bring along, with no status.
    pub fn built_in_probes(&self) -> &[Arc<Probe>] {
        &self.known.probes
    }

    /// Stores a record under a key of the caller's choice, and returns the one that it replaces.
    pub fn put(&mut self, key: Key, record: Record, listing: u32) -> Option<Record> {
        // Most writes to a Node are heartbeats, which change nothing that we keep but its version.
        let is_unchanged = |old: &Arc<Node>| {
            record.as_::<Node>().is_some_and(|new| {
                Node { meta: Meta { version: old.meta.version, ..new.meta.clone() }, ..Node::clone(new) } == **old
            })
        };
        let still_true = (key.kind == Kind::NODE && self.get(&key).is_some_and(is_unchanged))
            .then(|| (self.node_set.clone(), self.bad_nodes.clone()));
        let old = self.take(&key);
        self.links.extend(Link::all_to(&key, &record));
        if let Some(pod) = record.as_::<Pod>() {
            self.earlier_pods.add(&key, pod);
            self.occupancy.add(pod);
        }
        if let Some(node) = record.as_::<Node>() {
            Arc::make_mut(&mut self.zones).add(node);
            (self.node_set, self.bad_nodes) = still_true.unwrap_or_default();
        }
        if key.kind == Kind::NODE_GUARD {
            self.bad_nodes.take();
        }
        for (node, owner) in placements(&record) {
            *self.placements.entry(node.clone()).or_default().entry(owner).or_default() += 1;
        }
        if let Some(priority) = held_priority(&record) {
            *self.priorities.entry(priority).or_default() += 1;
        }
        if let Some(owner) = disrupted_owner(&record) {
            *self.disruptions.entry(owner).or_default() += 1;
        }
        if record.as_::<Pod>().is_some_and(|pod| pod.runs_once && !pod.gone && pod.meta.owner.is_none()) {
            self.bare_pods.insert(key.clone());
        }
        if has_reading_error(&record) {
            self.unread.insert(key.clone());
        }
        if let Some(guard) = record.as_::<Guard>() {
            self.guards.add(guard);
        }
        if let Some(workload) = record.as_::<Workload>() {
            self.backlog.add(workload);
        }
        self.records.insert(key, (record, listing));
        old
    }

    pub fn take(&mut self, key: &Key) -> Option<Record> {
        let (record, _) = self.records.remove(key)?;
        if key.kind == Kind::NODE || key.kind == Kind::NODE_GUARD {
            self.bad_nodes.take();
        }
        self.unread.remove(key);
        self.bare_pods.remove(key);
        for link in Link::all_to(key, &record) {
            self.links.remove(&link);
        }
        if let Some(pod) = record.as_::<Pod>() {
            self.earlier_pods.remove(key, pod);
            self.occupancy.remove(pod);
        }
        if let Some(node) = record.as_::<Node>() {
            Arc::make_mut(&mut self.zones).remove(node);
            self.node_set.take();
        }
        for (node, owner) in placements(&record) {
            self.unplace(node, owner);
        }
        if let Some(priority) = held_priority(&record) {
            count_down(&mut self.priorities, priority);
        }
        if let Some(owner) = disrupted_owner(&record) {
            count_down(&mut self.disruptions, owner);
        }
        if let Some(guard) = record.as_::<Guard>() {
            self.guards.remove(guard);
        }
        if let Some(workload) = record.as_::<Workload>() {
            self.backlog.remove(workload);
        }
        Some(record)
    }

    fn unplace(&mut self, node: &Text, owner: Key) {
        let Some(owners) = self.placements.get_mut(node) else { return };
        count_down(owners, owner);
        if owners.is_empty() {
            self.placements.remove(node);
        }
    }

    /// The owners of a node's pods. A lost node must not hold the lock for a walk through all the pods.
    pub fn owners_on(&self, node: &Text) -> impl Iterator<Item = &Key> {
        self.placements.get(node).into_iter().flat_map(BTreeMap::keys)
    }

    /// The lowest of any pod that holds a node. Services' pods are kept only below their usual 0, so it is at most that.
    pub fn lowest_priority(&self) -> i32 {
        self.priorities.keys().next().map_or(0, |(priority, _)| 0.min(*priority))
    }

    pub fn lowest_batch_priority(&self) -> Option<i32> {
        self.priorities.keys().find(|(_, is_batch)| *is_batch).map(|(priority, _)| *priority)
    }

    /// A Job that ends has all its pods deleted, and each of those calls must not walk through them all.
    pub fn has_disrupted_pods(&self, owner: &Key) -> bool {
        self.disruptions.contains_key(owner)
    }

    pub fn owners_of_disrupted_pods(&self) -> impl Iterator<Item = &Arc<Workload>> {
        self.disruptions.keys().filter_map(|owner| self.get(owner))
    }

    pub fn guards(&self) -> &GuardIndex {
        &self.guards
    }

    pub fn bare_pods(&self) -> impl Iterator<Item = &Key> {
        self.bare_pods.iter()
    }

    /// The workloads of a kind that its declaration cannot read.
    pub fn unread(&self, kind: Kind) -> impl Iterator<Item = &Arc<Workload>> {
        self.unread.iter().filter(move |key| key.kind == kind).filter_map(|key| self.get(key))
    }

    /// Of an object that is given twice, the later version is kept.
    pub fn insert(&mut self, record: Record) {
        let (key, version) = (record.meta().key.clone(), record.meta().version);
        if self.record(&key).is_none_or(|old| old.meta().version <= version) {
            self.put(key, record, 0);
        }
    }

    pub fn mark_seen(&mut self, key: &Key, listing: u32) {
        if let Some((_, seen)) = self.records.get_mut(key) {
            *seen = listing;
        }
    }

    /// The number of the listing that last saw it.
    pub fn seen_by(&self, key: &Key) -> Option<u32> {
        self.records.get(key).map(|(_, listing)| *listing)
    }

    pub fn record(&self, key: &Key) -> Option<&Record> {
        self.records.get(key).map(|(record, _)| record)
    }

    pub fn get<T: Stored>(&self, key: &Key) -> Option<&Arc<T>> {
        self.record(key)?.as_()
    }

    /// Each record of a kind, with its key and the listing that last saw it.
    pub fn entries(&self, kind: Kind, scope: &Scope) -> impl Iterator<Item = (&Key, &Record, u32)> + use<'_> {
        let namespace = scope.namespace_for(kind).cloned();
        let first = Key::new(kind, namespace.as_ref().unwrap_or(&Text::EMPTY), &Text::EMPTY);
        let is_within =
            move |key: &Key| key.kind == kind && namespace.as_ref().is_none_or(|name| key.namespace == *name);
        let range = self.records.range(first..).take_while(move |(key, _)| is_within(key));
        range.map(|(key, (record, listing))| (key, record, *listing))
    }

    pub fn all<'a, T: Stored + 'a>(
        &'a self,
        kind: Kind,
        scope: &Scope,
    ) -> impl Iterator<Item = &'a Arc<T>> + use<'a, T> {
        self.entries(kind, scope).filter_map(|(_, record, _)| record.as_())
    }

    /// The records whose names begin so.
    pub fn named_from<'a>(
        &'a self,
        kind: Kind,
        namespace: &'a Text,
        prefix: &'a str,
    ) -> impl Iterator<Item = &'a Record> {
        let is_within =
            move |key: &Key| key.kind == kind && key.namespace == *namespace && key.name.starts_with(prefix);
        let range = self.records.range(Key::new(kind, namespace, &prefix.into())..);
        range.take_while(move |(key, _)| is_within(key)).map(|(_, (record, _))| record)
    }

    fn links_of(&self, owner: &Key, category: Category) -> impl Iterator<Item = &Link> + use<'_> {
        let (first, owner) = (Link { owner: owner.clone(), category, owned: None }, owner.clone());
        self.links.range(first..).take_while(move |link| link.category == category && link.owner == owner)
    }

    /// What an object owns of one category, by its name alone. An Event counts as owned by what it is about.
    pub fn owned<'a, T: Stored + 'a>(
        &'a self,
        owner: &Key,
        category: Category,
    ) -> impl Iterator<Item = &'a Arc<T>> + use<'a, T> {
        self.links_of(owner, category).filter_map(|link| self.get(link.owned.as_ref()?))
    }

    pub fn update_pods(&mut self, owner: &Key, is_meant: impl Fn(&Pod) -> bool, update: impl Fn(&mut Pod)) {
        let keys = self.links_of(owner, Category::Pod).filter_map(|link| link.owned.as_ref());
        let keys: Vec<_> = keys.filter(|key| self.get::<Pod>(key).is_some_and(|pod| is_meant(pod))).cloned().collect();
        for key in keys {
            if let Some((Record::Pod(pod), listing)) = self.records.get(&key) {
                let (mut pod, listing) = (Pod::clone(pod), *listing);
                update(&mut pod);
                self.put(key, pod.into(), listing);
            }
        }
    }

    /// The pods, present or not, whose names begin so and that have Events.
    pub fn pods_with_events(&self, namespace: &Text, prefix: &str) -> Vec<&Key> {
        let first =
            Link { owner: Key::new(Kind::POD, namespace, &prefix.into()), category: Category::Event, owned: None };
        let owners = self.links.range(first..).map(|link| &link.owner);
        let mut pods: Vec<_> = owners
            .take_while(|pod| pod.kind == Kind::POD && pod.namespace == *namespace && pod.name.starts_with(prefix))
            .collect();
        pods.dedup();
        pods
    }

    pub fn node_set(&self) -> &Arc<NodeSet> {
        self.node_set.get_or_init(|| NodeSet::new(self.all(Kind::NODE, &Scope::Cluster).cloned().collect()).into())
    }

    pub fn zones(&self) -> &Arc<Zones> {
        &self.zones
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::*;

    #[test]
    fn what_is_known_of_the_nodes_outlasts_a_heartbeat_and_no_other_change() {
        let mut world = World::new([]);
        let key = key_of(&world.add(machine("a", 4, json!({}))));
        let mut store = world.store();
        let rows = [("a heartbeat", json!({}), true), ("a label", json!({"metadata": {"labels": {"a": "b"}}}), false)];
        for (name, patch, is_kept) in rows {
            let before = store.node_set().clone();
            store.insert(record_of(Kind::NODE, &world.edit(&key, patch)).unwrap());
            assert_eq!(Arc::ptr_eq(&before, store.node_set()), is_kept, "{name}");
        }
        store.take(&key);
        assert!(store.node_set().is_empty());
    }
}
