//! Records by key, with an index from each owner to what it owns.

use std::{collections::BTreeMap, sync::Arc};

use super::{Record, Stored};
use crate::{
    api::Text,
    policy::facts::{Key, Kind, Meta, Node, Pod},
};

#[derive(Default)]
pub struct Store {
    /// With the number of the listing that last saw each.
    records: BTreeMap<Key, (Record, u32)>,
    /// `(owner, owned)`, and for a pod that is marked for a free retry, its owner's UID.
    links: BTreeMap<(Key, Key), Option<Text>>,
    nodes: usize,
    lost_nodes: usize,
}

fn link(key: &Key, record: &Record) -> Option<(Key, Key)> {
    // A guard is found by its name.
    Some((record.meta().owner_key().filter(|_| key.kind != Kind::JobGuard)?, key.clone()))
}

fn first_of(kind: Kind, namespace: &Text) -> Key {
    Key::new(kind, namespace, &Text::EMPTY)
}

impl Store {
    /// Stores a record under a key of the caller's choice, and returns the one that it replaces.
    pub fn put(&mut self, key: Key, record: Record, listing: u32) -> Option<Record> {
        let old = self.take(&key);
        if let Some(link) = link(&key, &record) {
            let marked = record.as_::<Pod>().filter(|pod| pod.has_retry_mark());
            self.links.insert(link, marked.and_then(|pod| Some(pod.meta.owner.as_ref()?.uid.clone())));
        }
        if let Some(node) = record.as_::<Node>() {
            (self.nodes, self.lost_nodes) = (self.nodes + 1, self.lost_nodes + usize::from(node.is_lost()));
        }
        self.records.insert(key, (record, listing));
        old
    }

    pub fn take(&mut self, key: &Key) -> Option<Record> {
        let (record, _) = self.records.remove(key)?;
        if let Some(link) = link(key, &record) {
            self.links.remove(&link);
        }
        if let Some(node) = record.as_::<Node>() {
            (self.nodes, self.lost_nodes) = (self.nodes - 1, self.lost_nodes - usize::from(node.is_lost()));
        }
        Some(record)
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

    pub fn record(&self, key: &Key) -> Option<&Record> {
        self.records.get(key).map(|(record, _)| record)
    }

    pub fn get<T: Stored>(&self, key: &Key) -> Option<&Arc<T>> {
        self.record(key)?.as_()
    }

    /// Every entry of a kind in a namespace, or in all if that is empty.
    pub fn entries(&self, kind: Kind, namespace: &Text) -> impl Iterator<Item = (&Key, &Record, u32)> + use<'_> {
        let first = first_of(kind, namespace);
        let within = first.namespace.clone();
        let range = self
            .records
            .range(first..)
            .take_while(move |(key, _)| key.kind == kind && (within.is_empty() || key.namespace == within));
        range.map(|(key, (record, listing))| (key, record, *listing))
    }

    pub fn all<'a, T: Stored + 'a>(
        &'a self,
        kind: Kind,
        namespace: &Text,
    ) -> impl Iterator<Item = &'a Arc<T>> + use<'a, T> {
        self.entries(kind, namespace).filter_map(|(_, record, _)| record.as_())
    }

    fn links_from(&self, owner: &Key, kind: Kind) -> impl Iterator<Item = (&(Key, Key), &Option<Text>)> + use<'_> {
        self.links.range((owner.clone(), first_of(kind, &Text::EMPTY))..)
    }

    /// What an object owns of some kinds, by its name alone. A pod's Events count as owned by it.
    pub fn owned<'a, T: Stored + 'a>(
        &'a self,
        owner: &Key,
        kinds: std::ops::RangeInclusive<Kind>,
    ) -> impl Iterator<Item = &'a Arc<T>> + use<'a, T> {
        let wanted = owner.clone();
        let links = self
            .links_from(owner, *kinds.start())
            .take_while(move |((owner, key), _)| *owner == wanted && kinds.contains(&key.kind));
        links.filter_map(|((_, key), _)| self.get(key))
    }

    /// How many of an owner's pods that are still known have had a free retry.
    pub fn count_marked_pods(&self, owner: &Meta) -> u32 {
        let links = self
            .links_from(&owner.key, Kind::Pod)
            .take_while(|((known, key), _)| *known == owner.key && key.kind == Kind::Pod);
        let uid = Some(&owner.uid);
        links.filter(|(_, marked_for)| marked_for.as_ref() == uid).count() as u32
    }

    /// The pods, present or not, whose names begin so and that have Events.
    pub fn pods_with_events(&self, namespace: &Text, prefix: &str) -> Vec<&Key> {
        let owners = self
            .links_from(&Key::new(Kind::Pod, namespace, &prefix.into()), Kind::default())
            .map(|((owner, _), _)| owner);
        let mut pods: Vec<_> = owners
            .take_while(|pod| pod.kind == Kind::Pod && pod.namespace == *namespace && pod.name.starts_with(prefix))
            .collect();
        pods.dedup();
        pods
    }

    /// The node controller stops evicting at this same share of lost nodes.
    pub fn is_partitioned(&self) -> bool {
        self.nodes >= 10 && self.lost_nodes * 100 > self.nodes * 55
    }
}
