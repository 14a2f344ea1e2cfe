//! The work queue: each key at most once, urgent work first, bursts coalesced, and failures backed off by key.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use crate::{cache::Priority, policy::facts::Key};

/// Changes come in clusters, such as a Job, its status and its pod. One pass covers them all.
const SETTLE: Duration = Duration::from_millis(200);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(60);

/// What a pass asks of the queue.
#[derive(Default)]
pub struct Next {
    /// Look again after this long, even if nothing changes.
    pub after: Option<Duration>,
    /// Do not look again sooner, whatever changes.
    pub rest: Duration,
}

#[derive(Default)]
struct Entry {
    wanted: Option<Priority>,
    /// When it may enter its lane.
    due: Option<Instant>,
    in_lane: bool,
    running: bool,
    rest_until: Option<Instant>,
    wake: Option<Instant>,
    /// Its one place in `timers`.
    timer: Option<Instant>,
    failures: u32,
}

#[derive(Default)]
struct State {
    is_open: bool,
    entries: HashMap<Key, Entry>,
    lanes: [VecDeque<Key>; 3],
    timers: BTreeSet<(Instant, Key)>,
    /// When a pass last began.
    progress: Option<Instant>,
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Notify,
}

impl State {
    /// Puts a key where its entry says that it belongs: in a lane, on a timer, or nowhere.
    fn settle(&mut self, key: &Key, now: Instant) {
        let Some(entry) = self.entries.get_mut(key).filter(|entry| !entry.running && !entry.in_lane) else { return };
        if let Some(timer) = entry.timer.take() {
            self.timers.remove(&(timer, key.clone()));
        }
        if entry.wake.take_if(|wake| *wake <= now).is_some() {
            (entry.wanted, entry.due) =
                (Some(entry.wanted.map_or(Priority::Normal, |wanted| wanted.min(Priority::Normal))), None);
        }
        let resting = entry.rest_until.filter(|until| *until > now);
        entry.timer = match entry.wanted {
            Some(_) => entry.due.max(resting).filter(|due| *due > now),
            None => entry.wake.or(resting),
        };
        match (entry.timer, entry.wanted) {
            (Some(timer), _) => drop(self.timers.insert((timer, key.clone()))),
            (None, Some(priority)) => {
                entry.in_lane = true;
                self.lanes[priority as usize].push_back(key.clone());
            }
            (None, None) => drop(self.entries.remove(key)),
        }
    }

    fn add(&mut self, key: Key, priority: Priority, now: Instant) {
        let entry = self.entries.entry(key.clone()).or_default();
        if entry.wanted.is_some_and(|wanted| wanted <= priority) {
            return;
        }
        entry.due = (priority == Priority::Normal && entry.wanted.is_none()).then(|| now + SETTLE);
        // Its place in a slower lane is left behind, and skipped when its turn comes.
        (entry.wanted, entry.in_lane) = (Some(priority), false);
        self.settle(&key, now);
    }

    fn pop(&mut self, now: Instant) -> Option<Key> {
        while let Some((_, key)) = self.timers.first().filter(|(timer, _)| *timer <= now).cloned() {
            self.timers.pop_first();
            self.settle(&key, now);
        }
        for (at, lane) in self.lanes.iter_mut().enumerate() {
            while let Some(key) = lane.pop_front() {
                if let Some(entry) = self
                    .entries
                    .get_mut(&key)
                    .filter(|entry| entry.in_lane && entry.wanted.is_some_and(|wanted| wanted as usize == at))
                {
                    *entry = Entry { running: true, failures: entry.failures, ..Entry::default() };
                    self.progress = Some(now);
                    return Some(key);
                }
            }
        }
        None
    }
}

impl Queue {
    /// A queue that is closed holds nothing and takes nothing, as on a replica that does not lead.
    pub fn set_open(&self, is_open: bool) {
        *self.state.lock() = State { is_open, progress: Some(Instant::now()), ..State::default() };
        self.changed.notify_waiters();
    }

    pub fn add(&self, work: impl IntoIterator<Item = (Key, Priority)>) {
        let mut work = work.into_iter().peekable();
        if work.peek().is_some() {
            let (mut state, now) = (self.state.lock(), Instant::now());
            let is_open = state.is_open;
            work.filter(|_| is_open).for_each(|(key, priority)| state.add(key, priority, now));
            self.changed.notify_one();
        }
    }

    /// `None` once the queue is closed.
    pub async fn next(&self) -> Option<Key> {
        loop {
            let mut changed = std::pin::pin!(self.changed.notified());
            changed.as_mut().enable();
            let timer = {
                let mut state = self.state.lock();
                if !state.is_open {
                    return None;
                }
                if let Some(key) = state.pop(Instant::now()) {
                    // Another worker takes over the rest, and the timers.
                    self.changed.notify_one();
                    return Some(key);
                }
                state.timers.first().map(|(timer, _)| *timer)
            };
            match timer {
                Some(timer) => drop(timeout_at(timer, changed).await),
                None => changed.await,
            }
        }
    }

    /// `None` is a failure, and the key comes back after a delay that doubles each time.
    pub fn done(&self, key: &Key, next: Option<Next>) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        let Some(entry) = state.entries.get_mut(key) else { return };
        entry.running = false;
        match next {
            Some(Next { after, rest }) => {
                (entry.failures, entry.rest_until, entry.wake) = (0, Some(now + rest), after.map(|after| now + after))
            }
            None => {
                let delay = (FIRST_BACKOFF * (1 << entry.failures.min(12))).min(MAX_BACKOFF);
                // A change to the object may be the cure, so it need not sit out the whole delay.
                (entry.rest_until, entry.wake) = (Some(now + delay.min(Duration::from_secs(1))), Some(now + delay));
                entry.failures += 1;
            }
        }
        state.settle(key, now);
        self.changed.notify_one();
    }

    pub fn depth(&self) -> usize {
        self.state.lock().entries.values().filter(|entry| entry.in_lane).count()
    }

    /// For how long work has been waiting with no pass beginning.
    pub fn stalled_for(&self) -> Duration {
        let state = self.state.lock();
        let is_waiting = state.lanes.iter().any(|lane| !lane.is_empty());
        state
            .progress
            .filter(|_| is_waiting && state.entries.values().any(|entry| entry.running))
            .map(|at| at.elapsed())
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::facts::Kind;

    fn key(name: &str) -> Key {
        Key::new(Kind::Job, &"ns".into(), &name.into())
    }

    fn open(work: &[(&str, Priority)]) -> Queue {
        let queue = Queue::default();
        queue.set_open(true);
        queue.add(work.iter().map(|(name, priority)| (key(name), *priority)));
        queue
    }

    fn drain(queue: &Queue, at: Duration) -> Vec<String> {
        let now = Instant::now() + at;
        std::iter::from_fn(|| queue.state.lock().pop(now)).map(|key| key.name.to_string()).collect()
    }

    #[test]
    fn urgent_work_passes_bulk_work_and_each_key_comes_once() {
        use Priority::*;
        let queue = open(&[("a", Bulk), ("b", Bulk), ("c", Bulk), ("d", Normal), ("c", Urgent), ("a", Bulk)]);
        assert_eq!(drain(&queue, SETTLE * 2), ["c", "d", "a", "b"]);
    }

    #[test]
    fn changes_during_a_pass_make_one_more_pass_after_its_rest() {
        let queue = open(&[("a", Priority::Urgent)]);
        assert_eq!(drain(&queue, Duration::ZERO), ["a"]);
        queue.add([(key("a"), Priority::Urgent), (key("a"), Priority::Urgent)]);
        assert!(drain(&queue, Duration::ZERO).is_empty());
        queue.done(&key("a"), Some(Next { after: None, rest: Duration::from_secs(100) }));
        assert!(drain(&queue, Duration::from_secs(50)).is_empty());
        assert_eq!(drain(&queue, Duration::from_secs(101)), ["a"]);
    }

    #[test]
    fn a_failing_key_backs_off_alone_and_a_finished_one_leaves_nothing() {
        let queue = open(&[("bad", Priority::Bulk)]);
        for _ in 0..15 {
            assert_eq!(drain(&queue, MAX_BACKOFF * 2), ["bad"]);
            queue.done(&key("bad"), None);
        }
        queue.add([(key("good"), Priority::Bulk)]);
        assert_eq!(drain(&queue, MAX_BACKOFF / 2), ["good"]);
        queue.done(&key("good"), Some(Next::default()));
        assert_eq!(queue.state.lock().entries.len(), 1);
    }
}
