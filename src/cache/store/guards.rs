//! Indexes of the guards, so that neither a scrape nor the limit on kept guards takes a walk through them all.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use crate::{
    api::{Phase, Text, Time},
    records::{Guard, Key, Kind},
};

/// A guarded workload's kind, phase and cause.
type Verdict = (Kind, Phase, Text);

#[derive(Default)]
pub struct GuardIndex {
    verdicts: HashMap<Verdict, usize>,
    /// Those of workloads that are `Stuck` or `Outdated`, by namespace and name.
    needing_attention: BTreeMap<Text, BTreeMap<Text, Arc<Guard>>>,
    /// The names of those that have outlived their workloads, by namespace and oldest first.
    kept: BTreeMap<Text, BTreeSet<(Time, Text)>>,
    /// Those with a notice that is unsent, or that still holds.
    with_notices: BTreeMap<Key, Arc<Guard>>,
}

fn verdict(guard: &Guard) -> Option<Verdict> {
    let status = guard.live_status().filter(|_| !guard.copied_labels.are_of_a_drill())?;
    Some((guard.meta.owner.as_ref()?.kind, status.phase, status.cause.clone()))
}

impl GuardIndex {
    pub(in crate::cache) fn add(&mut self, guard: &Arc<Guard>) {
        let Key { namespace, name, .. } = &guard.meta.key;
        if let Some(verdict) = verdict(guard) {
            if verdict.1.needs_attention() {
                self.needing_attention.entry(namespace.clone()).or_default().insert(name.clone(), guard.clone());
            }
            *self.verdicts.entry(verdict).or_default() += 1;
        }
        if guard.oldest_unsent().or(guard.standing_notice()).is_some() {
            self.with_notices.insert(guard.meta.key.clone(), guard.clone());
        }
        if let Some(deleted) = guard.workload_deleted() {
            self.kept.entry(namespace.clone()).or_default().insert((deleted, name.clone()));
        }
    }

    pub(in crate::cache) fn remove(&mut self, guard: &Guard) {
        self.with_notices.remove(&guard.meta.key);
        let Key { namespace, name, .. } = &guard.meta.key;
        if let Some(verdict) = verdict(guard)
            && let Some(count) = self.verdicts.remove(&verdict).filter(|count| *count > 1)
        {
            self.verdicts.insert(verdict, count - 1);
        }
        if let Some(guards) = self.needing_attention.get_mut(namespace) {
            guards.remove(name);
            if guards.is_empty() {
                self.needing_attention.remove(namespace);
            }
        }
        if let Some((deleted, guards)) = guard.workload_deleted().zip(self.kept.get_mut(namespace)) {
            guards.remove(&(deleted, name.clone()));
            if guards.is_empty() {
                self.kept.remove(namespace);
            }
        }
    }

    /// How many workloads have each verdict.
    pub fn verdicts(&self) -> &HashMap<Verdict, usize> {
        &self.verdicts
    }

    /// The namespaces take turns, so that one with many cannot hide another's.
    pub fn needing_attention(&self, limit: usize) -> Vec<&Arc<Guard>> {
        let mut namespaces: Vec<_> = self.needing_attention.values().map(BTreeMap::values).collect();
        let mut guards = Vec::new();
        while !namespaces.is_empty() && guards.len() < limit {
            namespaces.retain_mut(|rest| rest.next().map(|guard| guards.push(guard)).is_some());
        }
        guards.truncate(limit);
        guards
    }

    pub fn with_notices(&self) -> impl Iterator<Item = &Arc<Guard>> {
        self.with_notices.values()
    }

    pub fn kept_count(&self) -> usize {
        self.kept.values().map(BTreeSet::len).sum()
    }

    /// If more are kept than this, the oldest of the namespace that has the most.
    pub fn kept_beyond(&self, limit: usize) -> Option<Key> {
        let (namespace, guards) = self.kept.iter().max_by_key(|(_, guards)| guards.len())?;
        let (_, name) = guards.first().filter(|_| self.kept_count() > limit)?;
        Some(Key::new(Kind::JOB_GUARD, namespace, name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::GuardStatus,
        records::{Meta, Owner},
    };

    fn stuck(namespace: &str, number: i64, workload_deleted: Option<Time>) -> Arc<Guard> {
        let name = Text::from(number.to_string());
        let owner = Some(Owner { kind: Kind::JOB, name: name.clone(), uid: Text::EMPTY });
        let meta = Meta { key: Key::new(Kind::JOB_GUARD, &namespace.into(), &name), owner, ..Meta::default() };
        let status = GuardStatus { phase: Phase::Stuck, workload_deleted, ..GuardStatus::default() };
        Arc::new(Guard { meta, status: Some(status.into()), ..Guard::default() })
    }

    #[test]
    fn a_namespace_with_many_stuck_workloads_hides_no_other() {
        let mut index = GuardIndex::default();
        (0..50).for_each(|number| index.add(&stuck("flood", number, None)));
        index.add(&stuck("quiet", 0, None));
        index.add(&stuck("gone", 0, Some(Time(1))));
        let namespaces: Vec<_> = index.needing_attention(3).iter().map(|it| it.meta.key.namespace.clone()).collect();
        assert_eq!(namespaces, ["flood", "quiet", "flood"]);
        assert_eq!(index.verdicts().values().sum::<usize>(), 51);
    }

    #[test]
    fn the_namespace_that_keeps_the_most_gives_up_its_oldest() {
        let mut index = GuardIndex::default();
        let guards = [("quiet", 1), ("flood", 7), ("flood", 5)].map(|(it, time)| stuck(it, time, Some(Time(time))));
        guards.iter().for_each(|guard| index.add(guard));
        assert_eq!((index.kept_beyond(3), index.kept_beyond(2)), (None, Some(guards[2].meta.key.clone())));
        guards.iter().for_each(|guard| index.remove(guard));
        assert!(index.kept.is_empty());
    }
}
