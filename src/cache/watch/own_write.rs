//! Keeps a write to a guard from setting off a reconcile of its own workload, which would find nothing new.

use super::Cache;
use crate::{
    cache::{Priority, with_priority},
    records::Key,
};

/// It lasts for the write. A change that someone else makes meanwhile sets off its reconcile at the end.
pub struct OwnWrite<'a> {
    cache: &'a Cache,
    workload: Key,
    /// The guard's version after the write, if that has succeeded.
    pub version: Option<u64>,
}

impl Cache {
    pub fn own_write(&self, workload: &Key) -> OwnWrite<'_> {
        self.reflector.write().store.guards_being_written.insert(workload.clone());
        OwnWrite { cache: self, workload: workload.clone(), version: None }
    }
}

impl Drop for OwnWrite<'_> {
    fn drop(&mut self) {
        self.cache.change(|reflector| {
            reflector.store.guards_being_written.remove(&self.workload);
            let stored = reflector.store.record(&self.workload.guard()).map(|guard| guard.meta().version);
            let has_another_change = self.version.is_some() && stored != self.version;
            with_priority(Priority::Normal, has_another_change.then(|| self.workload.clone()))
        });
    }
}
