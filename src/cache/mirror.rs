//! Keeps a store in step with a changing cluster, and keeps it small.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Affected, Record, Store};
use crate::{
    api::Text,
    policy::{
        Signal,
        facts::{Event, Key, Kind, Meta, Pod, PodPhase},
    },
};

/// How long a deleted pod or run is remembered, so that its end is counted also across a change of leader.
const AFTERLIFE: Duration = Duration::from_secs(300);
/// An Event can arrive before its pod, so the latest few about unknown pods are kept.
const STRAY_EVENTS: usize = 256;

#[derive(Default)]
pub struct Mirror {
    pub store: Store,
    listing: u32,
    graves: VecDeque<(Instant, Key)>,
    strays: VecDeque<Key>,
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
fn grave_of(meta: &Meta) -> Key {
    Key { name: format!("{}/{}", meta.key.name, meta.uid).into(), ..meta.key.clone() }
}

impl Mirror {
    /// Begins a listing. What it does not see is then dropped by `sweep`, so there is never a second copy.
    pub fn begin_listing(&mut self) -> u32 {
        self.listing += 1;
        self.listing
    }

    /// `witnessed`: it comes from a watch, and so in order.
    pub fn apply(&mut self, record: Record, witnessed: bool) -> Affected {
        self.forget_the_long_gone();
        let mut record = coalesced(record);
        let key = record.meta().key.clone();
        let old = self.store.record(&key);
        // Our own writes are stored as soon as they are answered, so the watch may be behind.
        if old.is_some_and(|old| old.meta().version >= record.meta().version) {
            self.store.mark_seen(&key, self.listing);
            return Vec::new();
        }
        let mut affected = Vec::new();
        if let Some(replaced) = old.filter(|old| old.meta().uid != record.meta().uid).cloned() {
            affected = self.remove(replaced);
        }
        // What was swept while it could not be seen may come back, and must not be there twice.
        if !witnessed && !self.graves.is_empty() {
            self.store.take(&grave_of(record.meta()));
        }
        match &mut record {
            Record::Event(event) if !self.wants(event) => return affected,
            Record::Pod(pod) => self.note_progress(Arc::make_mut(pod), witnessed),
            _ => {}
        }
        let old = self.store.put(key, record.clone(), self.listing);
        affected.extend(self.store.affected(old.as_ref(), Some(&record)));
        affected
    }

    fn note_progress(&mut self, pod: &mut Pod, witnessed: bool) {
        let old = self.store.get::<Pod>(&pod.meta.key);
        pod.ended_version = match old.filter(|old| old.has_ended() && old.has_retry_mark() == pod.has_retry_mark()) {
            Some(old) => old.ended_version,
            None if witnessed && pod.has_ended() => pod.meta.version,
            None => 0,
        };
        if pod.is_past_start_up() {
            let events = self.store.owned::<Event>(&pod.meta.key, Kind::Event..=Kind::Event);
            let spent: Vec<_> =
                events.filter(|event| is_spent(event, pod)).map(|event| event.meta.key.clone()).collect();
            spent.iter().for_each(|key| drop(self.store.take(key)));
        }
    }

    fn wants(&mut self, event: &Event) -> bool {
        let Some(about) = event.meta.owner_key().filter(|_| Signal::of(event).is_some()) else { return false };
        if about.kind != Kind::Pod {
            return true;
        }
        if let Some(pod) = self.store.get::<Pod>(&about) {
            return !is_spent(event, pod);
        }
        self.strays.push_back(event.meta.key.clone());
        if let Some(oldest) = (self.strays.len() > STRAY_EVENTS).then(|| self.strays.pop_front()).flatten() {
            let pod = self.store.record(&oldest).and_then(|event| event.meta().owner_key());
            if pod.is_some_and(|pod| self.store.record(&pod).is_none() && self.store.job_named_in(&pod).is_none()) {
                self.store.take(&oldest);
            }
        }
        true
    }

    /// `last` is the object as it was when it was deleted.
    pub fn remove(&mut self, last: Record) -> Affected {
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
                self.note_progress(pod, pod.meta.version > self.store.record(&key).map_or(0, |old| old.meta().version));
                pod.phase == PodPhase::Failed || pod.has_retry_mark() || pod.details().disruption.is_some()
            }
            Record::Workload(run) => {
                run.end().is_some() && run.meta.owner.as_ref().is_some_and(|owner| owner.kind == Kind::CronJob)
            }
            _ => false,
        };
        let old = self.store.take(&key);
        if is_remembered {
            let grave = grave_of(last.meta());
            self.store.put(grave.clone(), last, u32::MAX);
            self.graves.push_back((Instant::now(), grave));
        }
        self.store.affected(old.as_ref(), None)
    }

    /// Removes what a listing, made at `version`, did not see.
    pub fn sweep(&mut self, kind: Kind, namespace: &Text, listing: u32, version: u64) -> Affected {
        let unseen = self
            .store
            .entries(kind, namespace)
            .filter(|(_, record, seen)| *seen < listing && record.meta().version <= version);
        let unseen: Vec<_> = unseen.map(|(_, record, _)| record.clone()).collect();
        unseen.into_iter().flat_map(|record| self.remove(record)).collect()
    }

    fn forget_the_long_gone(&mut self) {
        while let Some((_, key)) = self.graves.pop_front_if(|(buried, _)| buried.elapsed() > AFTERLIFE) {
            self.store.take(&key);
        }
    }
}

/// A crash loop's back-off is all that is left of the pod once the Job controller has deleted it.
fn is_spent(event: &Event, pod: &Pod) -> bool {
    let is_crash = event.reason == "BackOff" && pod.containers.iter().any(|container| container.restarts > 0);
    pod.is_past_start_up() && Signal::of(event).is_some_and(Signal::is_start_up) && !is_crash
}
