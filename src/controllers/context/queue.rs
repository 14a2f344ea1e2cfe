//! Decides which object a controller gets next: urgent work first, and one reconcile for a burst of changes.
//!
//! kube-runtime's scheduler has no priorities, and its debounce would starve a busy Job. So triggers wait here, and
//! only as many are let through as may run at once. A reconcile that waits for the API server, as behind a tenant's
//! slow admission webhook, soon stops counting among those.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, timeout_at},
};

use crate::{cache::Priority, records::Key};

/// Changes come in groups, such as a Job, its status and its pod. One reconcile covers them all.
const SETTLE: Duration = Duration::from_millis(200);
const LANES: [Priority; 3] = [Priority::Urgent, Priority::Normal, Priority::Bulk];

/// How many reconciles run at once.
#[derive(Clone, Copy)]
pub enum Places {
    /// More, while some are slow.
    Usually(usize),
    OnlyOne,
}

/// When a reconcile may start beside slow ones.
struct Overtaking {
    /// One that has run for this long no longer takes up a place.
    after: Duration,
    /// The most that then run, as a multiple of the places.
    up_to: usize,
}

impl Overtaking {
    fn by(priority: Priority) -> Self {
        match priority {
            // The Job controller looks a second after a pod has failed.
            Priority::Urgent => Self { after: Duration::from_millis(200), up_to: 16 },
            Priority::Normal | Priority::Bulk => Self { after: Duration::from_secs(1), up_to: 8 },
        }
    }
}

struct Run {
    began: Instant,
    /// Set when urgent work on the same object waits for it.
    is_in_the_way: watch::Sender<bool>,
}

#[derive(Default)]
struct Entry {
    /// The most urgent trigger since its last reconcile began.
    wanted: Option<Priority>,
    /// The lane that it waits in. A place that it has left in a slower one is skipped when its turn comes.
    lane: Option<Priority>,
    settles_until: Option<Instant>,
    rests_until: Option<Instant>,
}

#[derive(Default)]
struct State {
    entries: HashMap<Key, Entry>,
    /// By priority.
    lanes: [VecDeque<Key>; 3],
    timers: BTreeSet<(Instant, Key)>,
    running: HashMap<Key, Run>,
    last_start: Option<Instant>,
}

impl State {
    fn add(&mut self, key: Key, priority: Priority, now: Instant) {
        let entry = self.entries.entry(key.clone()).or_default();
        if entry.wanted.is_some_and(|wanted| wanted <= priority) {
            return;
        }
        entry.settles_until = (priority == Priority::Normal && entry.wanted.is_none()).then(|| now + SETTLE);
        entry.wanted = Some(priority);
        self.place(key, now);
    }

    /// Puts a key where its entry says that it belongs: on a timer, in a lane, or nowhere.
    fn place(&mut self, key: Key, now: Instant) {
        let Some(entry) = self.entries.get_mut(&key) else { return };
        if let Some(run) = self.running.get(&key) {
            run.is_in_the_way.send_replace(entry.wanted == Some(Priority::Urgent));
            return;
        }
        let waits_until = entry.settles_until.max(entry.rests_until).filter(|until| *until > now);
        if let Some(until) = waits_until {
            entry.lane = None;
            self.timers.insert((until, key));
        } else if let Some(priority) = entry.wanted {
            if entry.lane.replace(priority) != Some(priority) {
                self.lanes[priority as usize].push_back(key);
            }
        } else {
            self.entries.remove(&key);
        }
    }

    fn place_those_due(&mut self, now: Instant) {
        while self.timers.first().is_some_and(|(until, _)| *until <= now)
            && let Some((_, key)) = self.timers.pop_first()
        {
            self.place(key, now);
        }
    }

    /// From when work of this priority has a place, if no reconcile ends first. `None` if only that would make one.
    fn place_from(&self, priority: Priority, places: Places, now: Instant) -> Option<Instant> {
        let Overtaking { after, up_to } = Overtaking::by(priority);
        match places {
            Places::OnlyOne => self.running.is_empty().then_some(now),
            Places::Usually(count) if self.running.len() < count => Some(now),
            Places::Usually(count) if self.running.len() < count * up_to => {
                let mut starts: Vec<_> = self.running.values().map(|run| run.began).collect();
                starts.sort_unstable();
                starts.iter().nth_back(count.saturating_sub(1)).map(|began| *began + after)
            }
            Places::Usually(_) => None,
        }
    }

    /// When there may be something to start, although nothing is added and no reconcile ends.
    fn next_change(&self, places: Places, now: Instant) -> Option<Instant> {
        let waiting = LANES.into_iter().filter(|priority| !self.lanes[*priority as usize].is_empty());
        let overtaking = waiting.filter_map(|priority| self.place_from(priority, places, now));
        overtaking.chain(self.timers.first().map(|(until, _)| *until)).min()
    }

    fn start_next(&mut self, places: Places, now: Instant) -> Option<(Key, Priority)> {
        for priority in LANES {
            self.place_from(priority, places, now).filter(|from| *from <= now)?;
            while let Some(key) = self.lanes[priority as usize].pop_front() {
                if let Some(entry) = self.entries.get_mut(&key).filter(|entry| entry.lane == Some(priority)) {
                    *entry = Entry::default();
                    self.running.insert(key.clone(), Run { began: now, is_in_the_way: watch::Sender::new(false) });
                    self.last_start = Some(now);
                    return Some((key, priority));
                }
            }
        }
        None
    }
}

pub struct Queue {
    /// Absent while the queue is closed, as on a replica that does not lead. It then takes nothing.
    state: Mutex<Option<State>>,
    places: Places,
    changed: Notify,
}

impl Queue {
    pub fn new(places: Places) -> Self {
        Self { state: Mutex::default(), places, changed: Notify::new() }
    }

    pub fn open(&self) {
        *self.state.lock() = Some(State::default());
    }

    pub fn is_open(&self) -> bool {
        self.state.lock().is_some()
    }

    pub fn close(&self) {
        *self.state.lock() = None;
        self.changed.notify_one();
    }

    pub fn add(&self, key: Key, priority: Priority) {
        if let Some(state) = &mut *self.state.lock() {
            state.add(key, priority, Instant::now());
            self.changed.notify_one();
        }
    }

    /// For the queue's one consumer. The key counts as running until `finish`. `None` once the queue is closed.
    pub async fn next(&self) -> Option<(Key, Priority)> {
        loop {
            if let Some(next) = self.poll(Instant::now()) {
                return Some(next);
            }
            let timer = self.state.lock().as_ref()?.next_change(self.places, Instant::now());
            match timer {
                Some(until) => timeout_at(until, self.changed.notified()).await.unwrap_or_default(),
                None => self.changed.notified().await,
            }
        }
    }

    fn poll(&self, now: Instant) -> Option<(Key, Priority)> {
        let mut state = self.state.lock();
        let state = state.as_mut()?;
        state.place_those_due(now);
        state.start_next(self.places, now)
    }

    /// For a key that is running: whether urgent work on the same object waits for it to end.
    pub fn running(&self, key: &Key) -> Option<watch::Receiver<bool>> {
        Some(self.state.lock().as_ref()?.running.get(key)?.is_in_the_way.subscribe())
    }

    /// For a key that is running: it is not let through again for this long, whatever changes.
    pub fn rest(&self, key: &Key, length: Duration) {
        if let Some(entry) = self.state.lock().as_mut().and_then(|state| state.entries.get_mut(key)) {
            entry.rests_until = Some(Instant::now() + length);
        }
    }

    pub fn finish(&self, key: &Key) {
        if let Some(state) = &mut *self.state.lock()
            && state.running.remove(key).is_some()
        {
            state.place(key.clone(), Instant::now());
            self.changed.notify_one();
        }
    }

    pub fn depth(&self) -> usize {
        self.state
            .lock()
            .as_ref()
            .map_or(0, |state| state.entries.values().filter(|entry| entry.lane.is_some()).count())
    }

    /// For how long work has been waiting with no reconcile beginning.
    pub fn stalled_for(&self) -> Duration {
        match &*self.state.lock() {
            Some(state) if !state.running.is_empty() && state.lanes.iter().any(|lane| !lane.is_empty()) => {
                state.last_start.map(|start| start.elapsed()).unwrap_or_default()
            }
            _ => Duration::ZERO,
        }
    }
}

#[cfg(test)]
mod tests {
    use Priority::*;

    use super::*;
    use crate::records::Kind;

    fn key(name: &str) -> Key {
        Key::new(Kind::JOB, &"ns".into(), &name.into())
    }

    fn open(concurrency: usize, work: &[(&str, Priority)]) -> Queue {
        let queue = Queue::new(Places::Usually(concurrency));
        queue.open();
        for (name, priority) in work {
            queue.add(key(name), *priority);
        }
        queue
    }

    fn drain(queue: &Queue, at: Duration) -> Vec<String> {
        let now = Instant::now() + at;
        std::iter::from_fn(|| queue.poll(now)).map(|(key, _)| key.name.to_string()).collect()
    }

    #[test]
    fn urgent_work_passes_bulk_work_and_each_key_comes_once() {
        let queue = open(8, &[("a", Bulk), ("b", Bulk), ("c", Bulk), ("d", Normal), ("c", Urgent), ("a", Bulk)]);
        assert_eq!(drain(&queue, SETTLE * 2), ["c", "d", "a", "b"]);
    }

    #[test]
    fn only_as_many_are_let_through_as_may_run_so_that_later_urgent_work_still_passes() {
        let queue = open(2, &[("a", Bulk), ("b", Bulk), ("c", Bulk)]);
        assert_eq!(drain(&queue, Duration::ZERO), ["a", "b"]);
        queue.add(key("urgent"), Urgent);
        queue.finish(&key("a"));
        assert_eq!(drain(&queue, Duration::ZERO), ["urgent"]);
    }

    #[test]
    fn slow_reconciles_are_overtaken_by_urgent_work_first_and_only_up_to_a_bound() {
        let queue = open(1, &[("slow", Bulk), ("bulk", Bulk)]);
        assert_eq!(drain(&queue, Duration::ZERO), ["slow"]);
        queue.add(key("urgent"), Urgent);
        assert_eq!(drain(&queue, Overtaking::by(Urgent).after), ["urgent"]);
        assert_eq!(drain(&queue, Duration::from_secs(100)), ["bulk"]);
        for (priority, start, running) in [(Bulk, 200, 8), (Urgent, 400, 16)] {
            for round in start..start + 20 {
                queue.add(key(&round.to_string()), priority);
                drain(&queue, Duration::from_secs(round * 10));
            }
            assert_eq!(queue.state.lock().as_ref().unwrap().running.len(), running);
        }
    }

    #[test]
    fn where_only_one_may_run_none_is_overtaken() {
        let queue = Queue::new(Places::OnlyOne);
        queue.open();
        ["a", "b"].into_iter().for_each(|name| queue.add(key(name), Urgent));
        assert_eq!(drain(&queue, Duration::ZERO), ["a"]);
        assert!(drain(&queue, Duration::from_secs(100)).is_empty());
    }

    #[test]
    fn a_reconcile_is_told_when_urgent_work_on_its_own_object_waits() {
        let queue = open(8, &[("a", Bulk)]);
        assert_eq!(drain(&queue, Duration::ZERO), ["a"]);
        let is_in_the_way = queue.running(&key("a")).unwrap();
        queue.add(key("a"), Normal);
        queue.add(key("b"), Urgent);
        assert!(!*is_in_the_way.borrow());
        queue.add(key("a"), Urgent);
        assert!(*is_in_the_way.borrow());
    }

    #[test]
    fn changes_during_a_reconcile_make_one_more_after_its_rest() {
        let queue = open(8, &[("a", Urgent)]);
        assert_eq!(drain(&queue, Duration::ZERO), ["a"]);
        queue.add(key("a"), Urgent);
        queue.add(key("a"), Urgent);
        assert!(drain(&queue, Duration::ZERO).is_empty());
        queue.rest(&key("a"), Duration::from_secs(100));
        queue.finish(&key("a"));
        assert!(drain(&queue, Duration::from_secs(50)).is_empty());
        assert_eq!(drain(&queue, Duration::from_secs(101)), ["a"]);
    }

    #[test]
    fn a_finished_key_leaves_nothing_and_a_closed_queue_takes_nothing() {
        let queue = open(8, &[("a", Bulk)]);
        assert_eq!(drain(&queue, Duration::ZERO), ["a"]);
        queue.finish(&key("a"));
        assert_eq!(queue.state.lock().as_ref().map(|state| state.entries.len()), Some(0));
        queue.close();
        queue.add(key("b"), Urgent);
        queue.open();
        assert!(drain(&queue, SETTLE).is_empty());
    }
}
