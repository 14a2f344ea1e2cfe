//! The last state of workloads that have just been deleted. A TTL of zero leaves no time to look at a workload's end.

use std::{
    collections::{BTreeMap, VecDeque},
    time::{Duration, Instant},
};

use crate::{
    ingest::Record,
    records::{Key, Kind, Meta},
};

/// As long as their failed pods are remembered.
const LIFETIME: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Departed {
    records: BTreeMap<Key, (Instant, Record)>,
    /// Oldest first.
    order: VecDeque<(Instant, Key)>,
}

impl Departed {
    pub(in crate::cache) fn add(&mut self, last: &Record) {
        let Meta { key, owner, .. } = last.meta();
        let is_a_run = owner.as_ref().is_some_and(|owner| owner.kind.has_runs());
        if (key.kind.is_guarded() || key.kind == Kind::POD) && (owner.is_none() || is_a_run) {
            let now = Instant::now();
            self.records.insert(key.clone(), (now, last.clone()));
            self.order.push_back((now, key.clone()));
        }
    }

    pub(in crate::cache) fn get(&self, key: &Key) -> Option<&Record> {
        self.records.get(key).map(|(_, record)| record)
    }

    pub(in crate::cache) fn drop_old(&mut self) {
        while let Some((time, key)) = self.order.pop_front_if(|(time, _)| time.elapsed() > LIFETIME) {
            if self.records.get(&key).is_some_and(|(latest, _)| *latest == time) {
                self.records.remove(&key);
            }
        }
    }

    pub(in crate::cache) fn forget(&mut self, key: &Key) {
        self.records.remove(key);
    }
}
