//! An index of what batch pods hold and wait for, so that judging one pod's place takes no walk through all the others.

use std::collections::BTreeMap;

use super::count_down;
use crate::{
    api::Text,
    records::{Key, Pod},
};

#[derive(Default)]
pub(in crate::cache) struct Occupancy {
    /// How many hold a node, by namespace.
    placed: BTreeMap<Text, u32>,
    /// How many of those keep other pods away.
    keeping_away: u32,
    /// How many pods of each owner a scheduler has turned down.
    turned_down: BTreeMap<Key, u32>,
}

fn owner_if_turned_down(pod: &Pod) -> Option<Key> {
    pod.is_turned_down().then(|| pod.meta.owner_key().or_else(|| pod.tie_key()))?
}

impl Occupancy {
    pub fn add(&mut self, pod: &Pod) {
        if pod.holds_node_until_it_ends() {
            *self.placed.entry(pod.meta.key.namespace.clone()).or_default() += 1;
            self.keeping_away += u32::from(pod.keeps_pods_away);
        }
        if let Some(owner) = owner_if_turned_down(pod) {
            *self.turned_down.entry(owner).or_default() += 1;
        }
    }

    pub fn remove(&mut self, pod: &Pod) {
        if pod.holds_node_until_it_ends() {
            count_down(&mut self.placed, pod.meta.key.namespace.clone());
            self.keeping_away = self.keeping_away.saturating_sub(pod.keeps_pods_away.into());
        }
        if let Some(owner) = owner_if_turned_down(pod) {
            count_down(&mut self.turned_down, owner);
        }
    }

    pub fn placed_in(&self, namespace: &Text) -> u32 {
        self.placed.get(namespace).copied().unwrap_or(0)
    }

    pub fn keeping_away(&self) -> u32 {
        self.keeping_away
    }

    pub fn owners_of_turned_down_pods(&self) -> impl Iterator<Item = &Key> {
        self.turned_down.keys()
    }
}
