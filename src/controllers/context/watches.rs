//! The workloads that are being watched for progress, each with its task and its latest reading.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::{
    policy::progress::{Reading, Watch},
    records::Key,
};

struct Entry {
    watch: Arc<Watch>,
    reading: Option<Reading>,
    /// Dropping it stops the task.
    _task: JoinSet<()>,
}

#[derive(Default)]
pub struct Watches(Mutex<HashMap<Key, Entry>>);

impl Watches {
    /// At the end of a term as the leader.
    pub fn clear(&self) {
        self.0.lock().clear();
    }

    pub fn count(&self) -> usize {
        self.0.lock().len()
    }

    pub fn forget(&self, key: &Key) {
        self.0.lock().remove(key);
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Watch>> {
        self.0.lock().get(key).map(|entry| entry.watch.clone())
    }

    /// Returns the latest reading. Under new terms there is a new task, since the old one may be asleep for long.
    pub fn set(&self, key: &Key, watch: Watch, task: impl Future<Output = ()> + Send + 'static) -> Option<Reading> {
        let (mut entries, watch) = (self.0.lock(), Arc::new(watch));
        if let Some(entry) = entries.get_mut(key).filter(|entry| entry.watch.id.terms == watch.id.terms) {
            entry.watch = watch;
            return entry.reading.clone();
        }
        let mut running = JoinSet::new();
        running.spawn(task);
        entries.insert(key.clone(), Entry { watch, reading: None, _task: running });
        None
    }

    pub fn note(&self, key: &Key, reading: Reading) {
        if let Some(entry) = self.0.lock().get_mut(key) {
            entry.reading = Some(reading);
        }
    }
}
