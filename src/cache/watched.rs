//! The operator's cache: a mirror of the cluster, and how far each part of it can be trusted.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::{MappedRwLockReadGuard, RwLock, RwLockReadGuard};

use super::{Affected, Mirror, Priority, Record, Store};
use crate::{
    api::{Mode, Text},
    policy::facts::{Kind, Sight},
};

/// Without these nothing can be decided.
const ESSENTIAL: &[Kind] = &[Kind::Pod, Kind::JobPolicy, Kind::ClusterJobPolicy, Kind::JobGuard, Kind::Namespace];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WatchState {
    Starting,
    Live,
    /// Its CRD is not installed.
    Absent,
    Forbidden,
    /// It broke at this moment, and the records may be stale.
    Lost(Instant),
}

impl WatchState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Starting => "Starting",
            Self::Live => "Live",
            Self::Absent => "Absent",
            Self::Forbidden => "Forbidden",
            Self::Lost(_) => "Lost",
        }
    }
}

pub struct Cache {
    mirror: RwLock<Mirror>,
    /// By kind and namespace, which is empty for a watch of all.
    states: RwLock<BTreeMap<(Kind, Text), WatchState>>,
    audit_only: bool,
    notify: Box<dyn Fn(Affected) + Send + Sync>,
}

impl Cache {
    /// No namespaces means all. `notify` is told what each change affects.
    pub fn new(namespaces: &[Text], audit_only: bool, notify: impl Fn(Affected) + Send + Sync + 'static) -> Self {
        // Leases and Deployments are polled by the probes that name them.
        let kinds = Kind::ALL.iter().filter(|kind| !matches!(kind, Kind::Lease | Kind::Deployment));
        let watches = kinds.flat_map(|kind| {
            let scopes = if kind.served().namespaced && !namespaces.is_empty() {
                namespaces.to_vec()
            } else {
                vec![Text::EMPTY]
            };
            scopes.into_iter().map(|namespace| ((*kind, namespace), WatchState::Starting))
        });
        Self { mirror: RwLock::default(), states: RwLock::new(watches.collect()), audit_only, notify: Box::new(notify) }
    }

    pub fn store(&self) -> MappedRwLockReadGuard<'_, Store> {
        RwLockReadGuard::map(self.mirror.read(), |mirror| &mirror.store)
    }

    pub fn change(&self, change: impl FnOnce(&mut Mirror) -> Affected) {
        let affected = change(&mut self.mirror.write());
        (self.notify)(affected);
    }

    pub fn apply(&self, mut record: Record, witnessed: bool) {
        if let Record::Policy(policy) = &mut record
            && let Some(policy) = Arc::get_mut(policy).filter(|_| self.audit_only)
        {
            policy.mode = Mode::Audit;
        }
        self.change(|mirror| mirror.apply(record, witnessed));
    }

    pub fn look_at_everything(&self, namespace: &Text) {
        let keys = self.store().everything(namespace);
        (self.notify)(keys.into_iter().map(|key| (key, Priority::Bulk)).collect());
    }

    pub fn states(&self) -> BTreeMap<(Kind, Text), WatchState> {
        self.states.read().clone()
    }

    /// Returns whether that is a change. A watch stays lost since the moment that it first broke.
    pub fn set_state(&self, kind: Kind, namespace: &Text, state: WatchState) -> bool {
        let mut states = self.states.write();
        let Some(known) = states.get_mut(&(kind, namespace.clone())).filter(|known| known.name() != state.name())
        else {
            return false;
        };
        // A lost watch is trusted for a while, and one that has never been listed must not be.
        let is_needed = ESSENTIAL.contains(&kind) || !kind.is_custom();
        if is_needed && matches!((*known, state), (WatchState::Starting | WatchState::Absent, WatchState::Lost(_))) {
            *known = WatchState::Starting;
            return true;
        }
        let old = std::mem::replace(known, state);
        drop(states);
        // What can be seen has changed, and with it what can be concluded.
        let is_blip = |state| matches!(state, WatchState::Lost(_)) && !kind.is_custom();
        if !is_blip(old) && !is_blip(state) {
            self.look_at_everything(namespace);
        }
        true
    }

    pub fn state(&self, kind: Kind, namespace: &Text) -> Option<WatchState> {
        let states = self.states.read();
        states.get(&(kind, Text::EMPTY)).or_else(|| states.get(&(kind, namespace.clone()))).copied()
    }

    /// What can be seen in a namespace, or the kind that stands in the way of deciding anything there.
    ///
    /// A watch may have been lost for `tolerance`. Another project's CRD, however broken, never stands in the way.
    pub fn sight(&self, namespace: &Text, tolerance: Duration) -> Result<Sight, (Kind, WatchState)> {
        let mut sight = Sight::default();
        let states = self.states.read();
        for ((kind, scope), state) in
            states.iter().filter(|((_, scope), _)| scope.is_empty() || namespace.is_empty() || scope == namespace)
        {
            let is_essential = ESSENTIAL.contains(kind);
            match state {
                WatchState::Live => sight.complete = sight.complete.with(*kind),
                WatchState::Absent if !is_essential => sight.complete = sight.complete.with(*kind),
                WatchState::Forbidden if !is_essential => sight.hidden = sight.hidden.with(*kind),
                // One listed namespace that is closed to us, or deleted, must not stop the others.
                WatchState::Forbidden if namespace.is_empty() && !scope.is_empty() => {}
                WatchState::Lost(_) if !is_essential && kind.is_custom() => sight.hidden = sight.hidden.with(*kind),
                WatchState::Lost(since) if since.elapsed() < tolerance => {}
                _ => return Err((*kind, *state)),
            }
        }
        Ok(sight)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_kind_that_is_needed_and_not_known_stands_in_the_way() {
        use WatchState::*;
        let lost = Lost(Instant::now());
        let rows = [
            (Kind::JobPolicy, vec![lost], false),
            (Kind::JobPolicy, vec![Absent, lost], false),
            (Kind::JobPolicy, vec![Live, lost], true),
            (Kind::Pod, vec![Forbidden], false),
            (Kind::Event, vec![Forbidden], true),
            (Kind::KueueWorkload, vec![], false),
            (Kind::KueueWorkload, vec![lost], true),
        ];
        for (kind, states, can_see) in rows {
            let cache = Cache::new(&[], false, drop);
            for other in Kind::ALL.iter().filter(|other| **other != kind) {
                cache.set_state(*other, &Text::EMPTY, Live);
            }
            for state in &states {
                cache.set_state(kind, &Text::EMPTY, *state);
            }
            assert_eq!(cache.sight(&"ns".into(), Duration::MAX).is_ok(), can_see, "{kind} {states:?}");
        }
    }
}
