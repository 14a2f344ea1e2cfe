//! The state of each watch, and so how far each part of the cache can be trusted.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use crate::{
    client::Sight,
    kinds::Registry,
    policy::Access,
    records::{Kind, Scope},
};

/// Without these nothing can be decided.
const ESSENTIAL: &[Kind] = &[Kind::POD, Kind::JOB_POLICY, Kind::CLUSTER_JOB_POLICY, Kind::JOB_GUARD, Kind::NAMESPACE];

/// Nothing is done on records that may be older than this. Until then the webhooks go on, so that a restart of the API
/// server costs no free retry.
pub const MAX_STALENESS: Duration = Duration::from_secs(30);
/// A leader whose watch is being answered, as in a long listing, keeps the Lease for so long without catching up.
const MAX_TIME_BEHIND: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Watch {
    pub kind: Kind,
    pub scope: Scope,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WatchState {
    Starting,
    Live,
    /// Its CRD is not installed.
    Absent,
    Forbidden,
    /// It was last known to be current at this moment, and the records may be stale.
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

struct Entry {
    state: WatchState,
    /// Every change from before this moment is in the cache.
    current_at: Instant,
    heard_at: Instant,
    /// Whether it has been listed, and not been given up since.
    has_records: bool,
}

impl Entry {
    /// A watch that is too far behind is lost even if nothing has failed, as after the process was frozen.
    fn state_at(&self, now: Instant) -> WatchState {
        let is_overdue = self.state == WatchState::Live && now.duration_since(self.current_at) >= MAX_STALENESS;
        if is_overdue { WatchState::Lost(self.current_at) } else { self.state }
    }

    fn state(&self) -> WatchState {
        self.state_at(Instant::now())
    }

    fn is_blind(&self) -> bool {
        matches!(self.state(), WatchState::Lost(_))
            && (self.heard_at.elapsed() >= MAX_STALENESS || self.current_at.elapsed() >= MAX_TIME_BEHIND)
    }
}

/// What has become of a watch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    CurrentAt(Instant),
    /// It has ended early or late, so changes may be waiting.
    Behind,
    Failed,
    Absent,
    Forbidden,
}

pub struct Health {
    entries: BTreeMap<Watch, Entry>,
    scopes: Vec<Scope>,
}

impl Health {
    pub fn new(scopes: &[Scope]) -> Self {
        let mut health = Self { entries: BTreeMap::new(), scopes: scopes.into() };
        Registry::bundled().listed().for_each(|kind| health.add(kind, WatchState::Starting));
        health
    }

    /// One watch in each scope, or a single one if the kind is cluster-scoped.
    pub fn add(&mut self, kind: Kind, state: WatchState) {
        let now = Instant::now();
        for scope in if kind.namespaced { &self.scopes[..] } else { &[Scope::Cluster] } {
            let entry = Entry { state, current_at: now, heard_at: now, has_records: false };
            self.entries.insert(Watch { kind, scope: scope.clone() }, entry);
        }
    }

    pub fn remove(&mut self, kind: Kind) {
        self.entries.retain(|watch, _| watch.kind != kind);
    }

    pub fn watches(&self) -> Vec<(Watch, WatchState)> {
        self.entries.iter().map(|(watch, entry)| (watch.clone(), entry.state())).collect()
    }

    /// Of the watch that covers this kind there, if one does.
    fn entry(&self, kind: Kind, scope: &Scope) -> Option<&Entry> {
        let entry_in = |scope| self.entries.get(&Watch { kind, scope });
        entry_in(Scope::Cluster).or_else(|| entry_in(scope.clone()))
    }

    pub fn state(&self, kind: Kind, scope: &Scope) -> Option<WatchState> {
        self.entry(kind, scope).map(Entry::state)
    }

    pub fn current_at(&self, kind: Kind, scope: &Scope) -> Option<Instant> {
        self.entry(kind, scope).map(|entry| entry.current_at)
    }

    /// The server has sent an object, or has said why it will not.
    pub fn hear(&mut self, watch: &Watch) {
        if let Some(entry) = self.entries.get_mut(watch) {
            entry.heard_at = Instant::now();
        }
    }

    /// Returns the earlier state and the new one, if they differ.
    pub fn note(&mut self, watch: &Watch, change: Change) -> Option<(WatchState, WatchState)> {
        use WatchState::*;
        let entry = self.entries.get_mut(watch)?;
        let old = entry.state();
        entry.state = match (change, old) {
            (Change::CurrentAt(moment), _) => {
                (entry.current_at, entry.heard_at) = (moment, entry.heard_at.max(moment));
                Live
            }
            (Change::Absent, _) => Absent,
            (Change::Forbidden, _) => Forbidden,
            (Change::Behind | Change::Failed, Live) => Lost(entry.current_at),
            // A lost watch is trusted for a while, and one that has no records must not be.
            (Change::Failed, Starting | Absent) if is_needed(watch.kind) => Starting,
            (Change::Failed, Starting | Absent) => Lost(Instant::now()),
            (Change::Behind | Change::Failed, _) => old,
        };
        entry.has_records = entry.state == Live || entry.has_records && matches!(entry.state, Lost(_));
        (old.name() != entry.state.name()).then_some((old, entry.state))
    }

    pub fn sight(&self) -> Sight {
        if self.entries.iter().any(|(watch, entry)| is_needed(watch.kind) && entry.is_blind()) {
            Sight::Blind
        } else if self.access(&Scope::Cluster, Duration::ZERO).is_ok() {
            Sight::Current
        } else {
            Sight::Behind
        }
    }

    /// What can be seen there, or the watch that stands in the way of deciding anything.
    ///
    /// A lost watch is trusted if it was current within `tolerance`.
    pub fn access(&self, scope: &Scope, tolerance: Duration) -> Result<Access, (Kind, WatchState)> {
        let (mut complete, mut hidden, now) = (Vec::with_capacity(self.entries.len()), Vec::new(), Instant::now());
        for (watch, entry) in self.entries.iter().filter(|(watch, _)| watch.scope.overlaps(scope)) {
            let is_essential = ESSENTIAL.contains(&watch.kind);
            let state = entry.state_at(now);
            match state {
                WatchState::Live => complete.push(watch.kind),
                WatchState::Absent if !is_essential => complete.push(watch.kind),
                WatchState::Forbidden if !is_essential => hidden.push(watch.kind),
                // One listed namespace that is closed to us, or deleted, must not stop the others.
                WatchState::Forbidden if *scope == Scope::Cluster && watch.scope != Scope::Cluster => {}
                // A restart of the API server must not take every explanation away for a moment.
                WatchState::Lost(since)
                    if watch.kind.is_optional() && entry.has_records && since.elapsed() < MAX_STALENESS =>
                {
                    complete.push(watch.kind);
                }
                WatchState::Lost(_) if !is_needed(watch.kind) => hidden.push(watch.kind),
                WatchState::Lost(since) if since.elapsed() < tolerance => {}
                _ => return Err((watch.kind, state)),
            }
        }
        Ok(Access {
            complete: complete.into_iter().collect(),
            hidden: hidden.into_iter().collect(),
            omits_namespaces: !self.scopes.contains(&Scope::Cluster),
            ..Access::default()
        })
    }
}

/// Neither another project's CRD, however broken, nor what only explains a wait ever stands in the way.
pub fn is_needed(kind: Kind) -> bool {
    ESSENTIAL.contains(&kind) || !kind.is_custom && !kind.is_optional()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::queues::KUEUE_WORKLOAD;

    /// Every other watch is current.
    fn after(kind: Kind, changes: &[Change]) -> Health {
        let mut health = Health::new(&[Scope::Cluster]);
        for other in Registry::bundled().all().filter(|other| *other != kind) {
            health.note(&watch(other), Change::CurrentAt(Instant::now()));
        }
        for change in changes {
            health.note(&watch(kind), *change);
        }
        health
    }

    fn watch(kind: Kind) -> Watch {
        Watch { kind, scope: Scope::Cluster }
    }

    #[test]
    fn only_a_kind_that_is_needed_and_not_known_stands_in_the_way() {
        use Change::*;
        let current = CurrentAt(Instant::now());
        let rows = [
            ("policies that were never listed", Kind::JOB_POLICY, vec![Failed], false),
            ("policies whose CRD came, and that were never listed", Kind::JOB_POLICY, vec![Absent, Failed], false),
            ("policies that were listed once", Kind::JOB_POLICY, vec![current, Failed], true),
            ("forbidden pods", Kind::POD, vec![Forbidden], false),
            ("forbidden pods, in an outage", Kind::POD, vec![current, Forbidden, Failed], false),
            ("claims that cannot be listed", Kind::CLAIM, vec![Failed], true),
            ("forbidden Events", Kind::EVENT, vec![Forbidden], true),
            ("another project's kind, while it is first listed", KUEUE_WORKLOAD, vec![], false),
            ("another project's kind that cannot be listed", KUEUE_WORKLOAD, vec![Failed], true),
        ];
        for (name, kind, changes, can_see) in rows {
            let access = after(kind, &changes).access(&Scope::Namespace("ns".into()), Duration::MAX);
            assert_eq!(access.is_ok(), can_see, "{name}");
        }
    }

    #[test]
    fn staleness_and_silence_count_from_the_last_sign_and_not_from_the_error() {
        let ago = |seconds| Instant::now() - Duration::from_secs(seconds);
        // The seconds since it was current and since it was heard, and whether the webhooks may still act.
        let rows = [
            ("a quiet watch", Kind::POD, false, (5, 5), true, Sight::Current),
            ("a short outage", Kind::POD, true, (15, 15), true, Sight::Behind),
            ("silence", Kind::POD, true, (30, 30), false, Sight::Blind),
            ("silence that no error has told of", Kind::POD, false, (30, 30), false, Sight::Blind),
            ("a long listing", Kind::POD, true, (60, 0), false, Sight::Behind),
            ("listings that never end", Kind::POD, true, (120, 0), false, Sight::Blind),
            ("another project's kind", KUEUE_WORKLOAD, true, (120, 120), true, Sight::Current),
        ];
        for (name, kind, has_failed, (current, heard), may_act, sight) in rows {
            let mut health = after(kind, &[Change::CurrentAt(ago(current))]);
            health.entries.get_mut(&watch(kind)).unwrap().heard_at = ago(heard);
            if has_failed {
                health.note(&watch(kind), Change::Failed);
            }
            let access = health.access(&Scope::Cluster, MAX_STALENESS);
            assert_eq!((access.is_ok(), health.sight()), (may_act, sight), "{name}");
        }
    }
}
