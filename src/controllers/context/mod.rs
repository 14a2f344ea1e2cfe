//! What the reconcilers share.

mod attempts;
pub mod lease_timers;
pub mod limiter;
mod queue;
mod watches;

use std::{sync::Arc, time::Duration};

use kube::runtime::controller::Action;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::Limiter;
use crate::{
    api::{Text, Time},
    cache::{Affected, Cache, Priority, Trigger, WatchState, with_priority},
    client::{Cluster, Logs},
    clock,
    metrics::Metrics,
    notify::Notifier,
    policy::{Access, Authority, Reachability, nodes::Reports},
    records::{Category, Key, Kind, Scope},
};
use attempts::Attempts;
use lease_timers::LeaseTimers;
use queue::{Places, Queue};
use watches::Watches;

/// How soon to look again when a watch is not live.
pub const WHILE_BLIND: Duration = Duration::from_secs(1);

const MAX_UNSENT_EVENTS: usize = 256;

/// Bounds the Events that are on their way.
pub struct UnsentEvents(pub(super) Arc<Semaphore>);

impl Default for UnsentEvents {
    fn default() -> Self {
        Self(Semaphore::new(MAX_UNSENT_EVENTS).into())
    }
}

pub struct Context {
    pub cluster: Cluster,
    pub cache: Arc<Cache>,
    pub queues: Arc<Queues>,
    pub metrics: Arc<Metrics>,
    pub limiter: Limiter,
    pub attempts: Attempts,
    pub lease_timers: LeaseTimers,
    pub unsent_events: UnsentEvents,
    /// Where pools may create pods.
    pub pool_scopes: Vec<Scope>,
    pub quarantines_nodes: bool,
    pub max_kept_guards: usize,
    /// More patterns for the labels that a guard does not take from its workload.
    pub labels_not_copied: Vec<String>,
    /// The namespaces that the webhooks' `namespaceSelector` leaves out.
    pub outside_webhooks: Vec<Text>,
    pub webhook_reach: Mutex<Reachability>,
    /// With `--read-logs`.
    pub logs: Option<Arc<Logs>>,
    pub progress: Watches,
    pub notifier: Notifier,
    /// A new leader fills it again, as it reconciles every workload.
    pub reports: Mutex<Reports>,
}

impl Context {
    /// Which kinds the cache sees in the object's scope. If that is too little to decide, the `Action` to wait with.
    pub fn access(&self, key: &Key) -> Result<Arc<Access>, Action> {
        let mut access = self.cache.access(&key.scope(), Duration::ZERO).map_err(|_| Action::requeue(WHILE_BLIND))?;
        // Its own kind's records may be stale or missing. Everything is reconciled when they are back.
        if self.cache.watch_state(key.kind, &key.scope()) != Some(WatchState::Live) || !self.cache.is_settled(key.kind)
        {
            return Err(Action::await_change());
        }
        // A kind that has just been declared counts as absent until it is listed.
        let is_to_come = |child: &Kind| {
            self.cache.watch_state(*child, &key.scope()) == Some(WatchState::Absent)
                && self.cluster.discovery.version(*child).is_some()
        };
        if key.kind.children.iter().any(is_to_come) {
            return Err(Action::await_change());
        }
        let seen = Arc::make_mut(&mut access);
        (seen.minor_version, seen.reads_logs) = (self.cluster.discovery.minor_version(), self.logs.is_some());
        seen.receivers = self.notifier.audiences.clone();
        if seen.authority == Authority::AsPoliciesSay && self.outside_webhooks.contains(&key.namespace) {
            seen.authority = Authority::WithoutWebhooks;
        }
        Ok(access)
    }

    /// For a change in what their conditions say.
    pub fn requeue_policies(&self) {
        let policies: Vec<_> =
            self.cache.store().policies_in(&Scope::Cluster).iter().map(|it| it.meta.key.clone()).collect();
        self.queues.add(with_priority(Priority::Normal, policies));
    }

    /// A reconcile costs as much as there are pods, so resting in proportion keeps a burst's work linear.
    pub fn rest_after(&self, key: &Key, pods: usize) {
        let rest = Duration::from_micros(500 * pods as u64).clamp(Duration::from_millis(100), Duration::from_secs(5));
        self.queues.of(key.kind).rest(key, rest);
    }
}

/// Looks again at a time or after a delay, whichever is given and comes first.
pub fn requeue(at: Option<Time>, after: Option<Duration>) -> Action {
    at.map(clock::until).into_iter().chain(after).min().map_or_else(Action::await_change, Action::requeue)
}

/// Each controller's queue.
pub struct Queues {
    guards: Queue,
    policies: Queue,
    cluster_policies: Queue,
    pools: Queue,
    probes: Queue,
    declarations: Queue,
    nodes: Queue,
}

impl Default for Queues {
    /// With how many reconciles each runs at once, and so how many requests it has in flight.
    fn default() -> Self {
        Self {
            guards: Queue::new(Places::Usually(8)),
            policies: Queue::new(Places::Usually(2)),
            cluster_policies: Queue::new(Places::Usually(1)),
            pools: Queue::new(Places::Usually(4)),
            probes: Queue::new(Places::Usually(4)),
            declarations: Queue::new(Places::Usually(2)),
            // One at a time, since the cap on quarantined nodes counts the taints that earlier reconciles set.
            nodes: Queue::new(Places::OnlyOne),
        }
    }
}

impl Queues {
    /// The queue that takes objects of this kind. A workload is reconciled through its guard.
    pub(super) fn of(&self, kind: Kind) -> &Queue {
        match kind.category {
            Category::Policy if kind.namespaced => &self.policies,
            Category::Policy => &self.cluster_policies,
            Category::Pool => &self.pools,
            Category::Probe => &self.probes,
            Category::Declaration => &self.declarations,
            Category::NodeGuard => &self.nodes,
            _ => &self.guards,
        }
    }

    fn all(&self) -> impl Iterator<Item = &Queue> {
        [
            &self.guards,
            &self.policies,
            &self.cluster_policies,
            &self.pools,
            &self.probes,
            &self.declarations,
            &self.nodes,
        ]
        .into_iter()
    }

    pub fn add(&self, affected: Affected) {
        for Trigger { key, priority } in affected {
            self.of(key.kind).add(key, priority);
        }
    }

    pub(super) fn open(&self) {
        self.all().for_each(Queue::open);
    }

    pub fn close(&self) {
        self.all().for_each(Queue::close);
    }

    pub fn are_open(&self) -> bool {
        self.guards.is_open()
    }

    pub fn depth(&self) -> usize {
        self.all().map(Queue::depth).sum()
    }

    /// For how long some work has been waiting with no reconcile beginning.
    pub fn stalled_for(&self) -> Duration {
        self.all().map(Queue::stalled_for).max().unwrap_or_default()
    }
}
