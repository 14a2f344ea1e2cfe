//! The operator's cache, which the watches write and the reconcilers and the webhooks read.

pub mod feed;
pub mod health;
mod own_write;
pub mod reflector;
mod rereading;
pub mod supervisor;
mod watcher;

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::{MappedRwLockReadGuard, RwLock, RwLockReadGuard};
use tokio::sync::Notify;

use super::{Affected, Priority, Store, with_priority};
use crate::{
    client::Sight,
    ingest::Record,
    kinds::{Declaration, Registry},
    policy::{Access, Authority},
    records::{Category, FailedRun, Key, Kind, Scope},
};
use health::{Change, Health, Watch, WatchState};
use reflector::{Reflector, Source};

pub struct Cache {
    reflector: RwLock<Reflector>,
    health: RwLock<Health>,
    /// The kinds whose declarations have changed, and whose records have yet to follow.
    unsettled: RwLock<BTreeSet<Kind>>,
    /// Wakes when a `WorkloadKind`, or the state of their watch, may have changed.
    pub(super) declarations_changed: Notify,
    /// Wakes when a pod has failed, or is being drained.
    pub pod_lost: Notify,
    authority: Authority,
    notify: Box<dyn Fn(Affected) + Send + Sync>,
}

impl Cache {
    /// `notify` is told what each change affects.
    pub fn new(scopes: &[Scope], authority: Authority, notify: impl Fn(Affected) + Send + Sync + 'static) -> Self {
        Self {
            reflector: RwLock::default(),
            health: Health::new(scopes).into(),
            unsettled: RwLock::default(),
            declarations_changed: Notify::new(),
            pod_lost: Notify::new(),
            authority,
            notify: Box::new(notify),
        }
    }

    pub fn store(&self) -> MappedRwLockReadGuard<'_, Store> {
        RwLockReadGuard::map(self.reflector.read(), |reflector| &reflector.store)
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut Reflector) -> Affected) {
        let affected = change(&mut self.reflector.write());
        if affected.iter().any(|trigger| trigger.key.kind == Kind::WORKLOAD_KIND) {
            self.declarations_changed.notify_one();
        }
        if affected.iter().any(|trigger| trigger.priority == Priority::Urgent) {
            self.pod_lost.notify_one();
        }
        (self.notify)(affected);
    }

    pub(super) fn note_deletions(&self, is_on: bool) {
        self.reflector.write().deleted_meanwhile = is_on.then(Default::default);
    }

    /// What the `WorkloadKind`s come to now. `None` while they are not known.
    pub(super) fn declared_registry(&self) -> Option<Arc<Registry>> {
        let state = self.watch_state(Kind::WORKLOAD_KIND, &Scope::Cluster);
        let declarations = || Registry::with(self.store().all::<Declaration>(Kind::WORKLOAD_KIND, &Scope::Cluster));
        matches!(state, Some(WatchState::Live | WatchState::Absent)).then(declarations)
    }

    /// Nothing is decided for the `changed` kinds until `settle`. The watches of those that are gone have been stopped.
    pub(super) fn set_registry(&self, registry: Arc<Registry>, changed: &BTreeSet<Kind>, gone: &[Kind]) {
        self.unsettled.write().extend(changed);
        self.reflector.write().store.set_registry(registry.clone());
        for kind in gone {
            self.health.write().remove(*kind);
            let listing = self.begin_listing();
            self.change(|reflector| reflector.sweep(*kind, &Scope::Cluster, listing));
        }
        let watched = self.watches();
        for kind in registry.guarded().filter(|kind| watched.iter().all(|(watch, _)| watch.kind != *kind)) {
            // `Starting` would hold up every other kind.
            self.health.write().add(kind, WatchState::Absent);
        }
    }

    pub(super) fn settle(&self) {
        self.unsettled.write().clear();
        self.requeue_everything(&Scope::Cluster);
        self.requeue_probes_and_declarations();
    }

    pub fn requeue_probes_and_declarations(&self) {
        let store = self.store();
        let declarations = store.entries(Kind::WORKLOAD_KIND, &Scope::Cluster).map(|(key, ..)| key.clone());
        let keys: Vec<_> = declarations.chain(store.probe_keys()).collect();
        drop(store);
        (self.notify)(with_priority(Priority::Normal, keys));
    }

    /// Whether the records of this kind, and of its parts, were read with the present declarations.
    pub fn is_settled(&self, kind: Kind) -> bool {
        let unsettled = self.unsettled.read();
        // What a declaration takes or gives up may be a bare pod.
        let is_of_any_kind =
            matches!(kind.category, Category::Pod | Category::Guard | Category::Declaration | Category::Probe);
        unsettled.is_empty() || !is_of_any_kind && kind.children.iter().chain([&kind]).all(|it| !unsettled.contains(it))
    }

    /// Whether a kind that the registry lacks is known not to be declared.
    pub fn knows_all_kinds(&self) -> bool {
        let state = self.watch_state(Kind::WORKLOAD_KIND, &Scope::Cluster);
        let store = self.store();
        let is_taken_in = |it: &Arc<Declaration>| store.registry().has_taken_in(it);
        let are_all_taken_in = store.all(Kind::WORKLOAD_KIND, &Scope::Cluster).all(is_taken_in);
        drop(store);
        matches!(state, Some(WatchState::Live | WatchState::Absent))
            && are_all_taken_in
            && self.is_settled(Kind::WORKLOAD_KIND)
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

    /// Once its guard has been seen to.
    pub fn forget_departed(&self, key: &Key) {
        self.reflector.write().store.departed.forget(key);
    }

    pub fn add_log(&self, failed: &FailedRun, log: Arc<str>) {
        self.reflector.write().store.add_log(failed, log);
    }

    pub fn requeue_everything(&self, scope: &Scope) {
        let mut keys = self.store().everything(scope);
        if *scope == Scope::Cluster {
            keys.extend(self.store().node_guard_keys());
        }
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

    pub fn authority(&self) -> Authority {
        self.authority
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
        if watch.kind == Kind::WORKLOAD_KIND {
            self.declarations_changed.notify_one();
        }
        let declaration = self.store().declaration_of(watch.kind);
        (self.notify)(with_priority(Priority::Normal, declaration));
        true
    }

    /// What can be seen and done there, or the watch that stands in the way. Records may be as old as `tolerance`.
    pub fn access(&self, scope: &Scope, tolerance: Duration) -> Result<Arc<Access>, (Kind, WatchState)> {
        let seen = self.health.read().access(scope, tolerance)?;
        Ok(Arc::new(Access { authority: self.authority, ..seen }))
    }
}
