//! Keeps a store in step with a changing cluster, and keeps it small.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    num::NonZeroU64,
    sync::Arc,
    time::{Duration, Instant},
};

use kube::runtime::watcher;

use super::health::Watch;
use crate::{
    cache::{Affected, Store},
    ingest::{Record, Slim},
    policy::Signal,
    records::{Category, Event, Key, Kind, Meta, Pod, PodPhase, Protection, Scope, Workload},
};

/// How long a deleted pod or run is remembered, so that its end is counted also across a change of leader.
const TOMBSTONE_LIFETIME: Duration = Duration::from_secs(300);
/// An Event can arrive before its pod, so the latest few about unknown pods are kept.
const MAX_EARLY_EVENTS: usize = 256;

/// Where a record comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// A watch shows every change, in order.
    Watch,
    /// The answer to a write shows only how the object is now.
    Snapshot,
    /// So does the listing of this number, which is also later than all that was stored before it began.
    Listing(u32),
}

#[derive(Default)]
pub struct Reflector {
    pub store: Store,
    listing: u32,
    /// The number of each watch's latest listing.
    listings: BTreeMap<Watch, u32>,
    /// The deleted objects that are still remembered, and when each was deleted.
    tombstones: VecDeque<(Instant, Key)>,
    /// Events about pods that were not known when they came.
    early_events: VecDeque<Key>,
    /// While objects are read again beside their watch: those that the watch has shown deleted meanwhile.
    pub(in crate::cache) deleted_meanwhile: Option<HashSet<Key>>,
}

/// Only the time of a controller's latest creation matters, so all such Events about one object share a record.
fn coalesced(record: Record) -> Record {
    let Some(event) = record.as_::<Event>().filter(|event| Signal::of(event) == Some(Signal::Created)) else {
        return record;
    };
    let name = event.meta.owner_key().map(|owner| owner.to_string()).unwrap_or_default();
    let meta = Meta { key: Key { name: name.into(), ..event.meta.key.clone() }, ..event.meta.clone() };
    Event { meta, reason: event.reason.clone(), first: event.last, last: event.last, ..Event::default() }.into()
}

/// A key of its own, since an operator may make a pod of the same name at once.
fn tombstone_key(meta: &Meta) -> Key {
    Key { name: format!("{}/{}", meta.key.name, meta.uid).into(), ..meta.key.clone() }
}

impl Reflector {
    /// Takes in one event of a watch.
    pub fn take(&mut self, event: watcher::Event<Slim>, watch: &Watch) -> Affected {
        use watcher::Event::*;
        let listing = self.listings.get(watch).copied().unwrap_or_default();
        match event {
            Init => {
                let listing = self.begin_listing();
                self.listings.insert(watch.clone(), listing);
                Vec::new()
            }
            InitApply(object) => object.record.map(|it| self.apply(it, Source::Listing(listing))).unwrap_or_default(),
            InitDone => self.sweep(watch.kind, &watch.scope, listing),
            Apply(Slim { record: Some(record), .. }) => self.apply(record, Source::Watch),
            Delete(Slim { record: Some(last), .. }) => self.remove(last),
            // A service's pod that was orphaned is no longer ours.
            Apply(object) | Delete(object) => self.forget(&object.key(watch.kind)),
        }
    }

    /// Removes an object whose last state is not known.
    pub fn forget(&mut self, key: &Key) -> Affected {
        self.store.record(key).cloned().map(|known| self.remove(known)).unwrap_or_default()
    }

    /// Begins a listing. What it does not see is then dropped by `sweep`, so there is never a second copy.
    pub fn begin_listing(&mut self) -> u32 {
        self.listing += 1;
        self.listing
    }

    pub fn apply(&mut self, record: Record, source: Source) -> Affected {
        self.drop_old_tombstones();
        let mut record = coalesced(record);
        let key = record.meta().key.clone();
        let mut affected = Vec::new();
        if let Some(old) = self.store.record(&key).cloned() {
            let (known, new) = (old.meta(), record.meta());
            if (known.version, &known.uid) == (new.version, &new.uid) {
                self.store.mark_seen(&key, self.listing);
                return affected;
            }
            if known.version >= new.version {
                // Our own writes are stored as soon as they are answered, so a watch or a listing may be behind.
                if !matches!(source, Source::Listing(listing) if self.store.seen_by(&key) < Some(listing)) {
                    return affected;
                }
                // etcd was restored. What we knew never happened, so it leaves no tombstone and nothing to carry over.
                self.store.take(&key);
                affected = self.store.affected(Some(&old), None);
            } else if known.uid != new.uid {
                affected = self.remove(old);
            }
        }
        // What was swept while it could not be seen may come back, and must not be there twice.
        if source != Source::Watch && !self.tombstones.is_empty() {
            self.store.take(&tombstone_key(record.meta()));
        }
        match &mut record {
            Record::Event(event) if !self.admit(event) => return affected,
            Record::Pod(pod) => self.note_progress(Arc::make_mut(pod), source),
            _ => {}
        }
        let old = self.store.put(key, record.clone(), self.listing);
        affected.extend(self.store.affected(old.as_ref(), Some(&record)));
        if let Record::Workload(job) = &record {
            self.note_charges(job);
        }
        affected
    }

    /// Puts another reading of the very same version in a record's place.
    pub(in crate::cache) fn replace(&mut self, mut record: Record) -> Affected {
        if let Record::Pod(pod) = &mut record {
            self.note_progress(Arc::make_mut(pod), Source::Snapshot);
        }
        let old = self.store.put(record.meta().key.clone(), record.clone(), self.listing);
        self.store.affected(old.as_ref(), Some(&record))
    }

    /// The Job's status names the pods that it charges only for a moment, so that is noted on them.
    fn note_charges(&mut self, job: &Workload) {
        let Some(terms) = job.job_terms.as_ref().filter(|terms| !terms.being_charged.is_empty()) else { return };
        // Such a Job's own rule counts a marked pod on purpose.
        if job.protection() == Some(Protection::Names) {
            return;
        }
        let uids: HashSet<_> = terms.being_charged.iter().collect();
        self.store.update_pods(&job.meta.key, |pod| uids.contains(&pod.meta.uid) && !pod.charged, set_charged);
    }

    fn note_progress(&mut self, pod: &mut Pod, source: Source) {
        let old = self.store.get::<Pod>(&pod.meta.key);
        if let Some(old) = old {
            pod.recall_deletion(old);
            pod.recall_logs(old);
        }
        if old.is_some_and(|old| old.charged) {
            set_charged(pod);
        }
        let is_over = |pod: &Pod| pod.has_ended() || pod.was_let_go();
        pod.ended_version = match old.filter(|old| is_over(old) && old.has_retry_mark() == pod.has_retry_mark()) {
            Some(old) => old.ended_version,
            None if source == Source::Watch && is_over(pod) => NonZeroU64::new(pod.meta.version),
            None => None,
        };
        if pod.is_past_start_up() {
            let events = self.store.owned::<Event>(&pod.meta.key, Category::Event);
            let spent: Vec<_> =
                events.filter(|event| is_spent(event, pod)).map(|event| event.meta.key.clone()).collect();
            for key in spent {
                self.store.take(&key);
            }
        }
    }

    /// Whether an Event is worth keeping.
    fn admit(&mut self, event: &Event) -> bool {
        let (Some(about), Some(_)) = (event.meta.owner_key(), Signal::of(event)) else { return false };
        if about.kind != Kind::POD {
            return true;
        }
        if let Some(pod) = self.store.get::<Pod>(&about) {
            return !is_spent(event, pod);
        }
        self.early_events.push_back(event.meta.key.clone());
        if self.early_events.len() > MAX_EARLY_EVENTS
            && let Some(oldest) = self.early_events.pop_front()
        {
            let pod = self.store.record(&oldest).and_then(|event| event.meta().owner_key());
            if pod.is_some_and(|pod| self.store.record(&pod).is_none() && self.store.job_named_in(&pod).is_none()) {
                self.store.take(&oldest);
            }
        }
        true
    }

    /// `last` is the object as it was when it was deleted.
    pub fn remove(&mut self, last: Record) -> Affected {
        if let Some(deleted) = &mut self.deleted_meanwhile {
            deleted.insert(last.meta().key.clone());
        }
        let mut last = coalesced(last);
        let key = last.meta().key.clone();
        let is_superseded = |kept: &Record| match (kept, &last) {
            (Record::Event(kept), Record::Event(expired)) => kept.last > expired.last,
            _ => kept.meta().uid != last.meta().uid,
        };
        if self.store.record(&key).is_none_or(is_superseded) {
            return Vec::new();
        }
        let is_remembered = match &mut last {
            Record::Pod(pod) => {
                let pod = Arc::make_mut(pod);
                pod.gone = true;
                // Only a watch brings a version that the store has not seen.
                let is_newer = self.store.record(&key).is_none_or(|old| old.meta().version < pod.meta.version);
                self.note_progress(pod, if is_newer { Source::Watch } else { Source::Snapshot });
                let has_a_workload = pod.meta.owner.is_some() || pod.details().tie.is_some();
                has_a_workload
                    && (pod.phase == PodPhase::Failed || pod.has_retry_mark() || pod.details().disruption.is_some())
            }
            Record::Workload(run) => {
                run.end().is_some() && run.meta.owner.as_ref().is_some_and(|owner| owner.kind.has_runs())
            }
            _ => false,
        };
        let old = self.store.take(&key);
        self.store.departed.add(&last);
        if is_remembered {
            let tombstone = tombstone_key(last.meta());
            self.store.put(tombstone.clone(), last, u32::MAX);
            self.tombstones.push_back((Instant::now(), tombstone));
        }
        self.store.affected(old.as_ref(), None)
    }

    /// Removes the records that have been neither seen nor written since a listing began.
    pub fn sweep(&mut self, kind: Kind, scope: &Scope, listing: u32) -> Affected {
        let unseen = self.store.entries(kind, scope).filter(|(_, _, seen)| *seen < listing);
        let unseen: Vec<_> = unseen.map(|(_, record, _)| record.clone()).collect();
        unseen.into_iter().flat_map(|record| self.remove(record)).collect()
    }

    fn drop_old_tombstones(&mut self) {
        self.store.departed.drop_old();
        while let Some((_, key)) = self.tombstones.pop_front_if(|(deleted, _)| deleted.elapsed() > TOMBSTONE_LIFETIME) {
            self.store.take(&key);
        }
    }
}

fn set_charged(pod: &mut Pod) {
    pod.charged = true;
    if let Some(details) = &mut pod.details {
        details.retry = None;
    }
}

/// A crash loop's back-off is all that is left of the pod once the Job controller has deleted it.
fn is_spent(event: &Event, pod: &Pod) -> bool {
    let is_crash = event.reason == "BackOff" && pod.containers.iter().any(|container| container.restarts > 0);
    pod.is_past_start_up() && Signal::of(event).is_some_and(Signal::is_start_up) && !is_crash
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::*;

    fn pod(uid: &str, version: u64) -> Record {
        let owner = World::new([]).add(job("train", json!({})));
        let metadata = json!({"namespace": "ns", "uid": uid, "resourceVersion": version.to_string()});
        record_of(Kind::POD, &pod_of(&owner, "pod", json!({"metadata": metadata, "status": rejected()}))).unwrap()
    }

    #[test]
    fn a_listing_wins_over_all_that_was_stored_before_it_began_and_not_over_a_later_write() {
        // Stored before the listing, written during it, listed, and kept.
        let rows = [
            ("a restored version", ("a", 90), None, ("a", 10), ("a", 10)),
            ("a restored predecessor", ("b", 90), None, ("a", 10), ("a", 10)),
            ("another object at the same version", ("b", 10), None, ("a", 10), ("a", 10)),
            ("an object that has not changed", ("a", 10), None, ("a", 10), ("a", 10)),
            ("a write of ours", ("a", 10), Some(("a", 30)), ("a", 20), ("a", 30)),
            ("a write of ours that loses to the old record", ("a", 90), Some(("a", 30)), ("a", 20), ("a", 20)),
        ];
        for (name, stored, written, listed, kept) in rows {
            let mut reflector = Reflector::default();
            reflector.apply(pod(stored.0, stored.1), Source::Watch);
            let listing = reflector.begin_listing();
            // Another kind's.
            reflector.begin_listing();
            if let Some((uid, version)) = written {
                reflector.apply(pod(uid, version), Source::Snapshot);
            }
            reflector.apply(pod(listed.0, listed.1), Source::Listing(listing));
            reflector.sweep(Kind::POD, &Scope::Cluster, listing);
            let pods = reflector.store.all::<Pod>(Kind::POD, &Scope::Cluster);
            assert_eq!(pods.map(|pod| (pod.meta.uid.as_str(), pod.meta.version)).collect::<Vec<_>>(), [kept], "{name}");
        }
    }
}
