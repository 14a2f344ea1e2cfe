//! The operator's cache, which the watches write and the reconcilers and the webhooks read.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::{MappedRwLockReadGuard, RwLock, RwLockReadGuard};

use super::{
    Affected, Priority, Store,
    health::{Change, Health, Watch, WatchState},
    reflector::{Reflector, Source},
    with_priority,
};
use crate::{
    client::Sight,
    ingest::Record,
    policy::{Access, Authority},
    records::{Kind, Scope},
};

pub struct Cache {
    reflector: RwLock<Reflector>,
    health: RwLock<Health>,
    authority: Authority,
    notify: Box<dyn Fn(Affected) + Send + Sync>,
}

impl Cache {
    /// `notify` is told what each change affects.
    pub fn new(scopes: &[Scope], authority: Authority, notify: impl Fn(Affected) + Send + Sync + 'static) -> Self {
        Self { reflector: RwLock::default(), health: Health::new(scopes).into(), authority, notify: Box::new(notify) }
    }

    pub fn store(&self) -> MappedRwLockReadGuard<'_, Store> {
        RwLockReadGuard::map(self.reflector.read(), |reflector| &reflector.store)
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut Reflector) -> Affected) {
        let affected = change(&mut self.reflector.write());
        (self.notify)(affected);
    }

    pub(super) fn begin_listing(&self) -> u32 {
        self.reflector.write().begin_listing()
    }

    pub fn apply(&self, record: Record, source: Source) {
        self.change(|reflector| reflector.apply(record, source));
    }

    /// Stores the answer to our own update at once, so that the next reconcile does not decide from before it.
    pub fn updated(&self, record: Record) {
        self.change(|reflector| match reflector.store.record(&record.meta().key) {
            Some(_) => reflector.apply(record, Source::Snapshot),
            // The watch has already shown it deleted, and it must not come back.
            None => Vec::new(),
        });
    }

    /// `last` is the object as it was when it was deleted.
    pub fn remove(&self, last: Record) {
        self.change(|reflector| reflector.remove(last));
    }

    pub fn requeue_everything(&self, scope: &Scope) {
        let keys = self.store().everything(scope);
        (self.notify)(with_priority(Priority::Bulk, keys));
    }

    pub fn watches(&self) -> Vec<(Watch, WatchState)> {
        self.health.read().watches()
    }

    /// Of the watch that covers this kind there, if one does.
    pub fn watch_state(&self, kind: Kind, scope: &Scope) -> Option<WatchState> {
        self.health.read().state(kind, scope)
    }

    /// The records of this kind there lack no change from before this moment.
    pub fn current_at(&self, kind: Kind, scope: &Scope) -> Option<Instant> {
        self.health.read().current_at(kind, scope)
    }

    pub fn sight(&self) -> Sight {
        self.health.read().sight()
    }

    pub(super) fn hear(&self, watch: &Watch) {
        self.health.write().hear(watch);
    }

    /// Returns whether the watch's state has changed.
    pub(super) fn note(&self, watch: &Watch, change: Change) -> bool {
        let Some((old, state)) = self.health.write().note(watch, change) else { return false };
        // What can be seen has changed, and with it what can be concluded. But while one of Kubernetes' own kinds is
        // lost nothing is concluded, and each reconcile asks to be repeated.
        let was_or_is_lost = matches!(old, WatchState::Lost(_)) || matches!(state, WatchState::Lost(_));
        if watch.kind.is_custom || watch.kind.is_optional() || !was_or_is_lost {
            self.requeue_everything(&watch.scope);
        }
        true
    }

    /// What can be seen and done there, or the watch that stands in the way. Records may be as old as `tolerance`.
    pub fn access(&self, scope: &Scope, tolerance: Duration) -> Result<Arc<Access>, (Kind, WatchState)> {
        let seen = self.health.read().access(scope, tolerance)?;
        Ok(Arc::new(Access { authority: self.authority, ..seen }))
    }
}
