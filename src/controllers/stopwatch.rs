//! Times each Lease's silence on the monotonic clock.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{
    api::Text,
    policy::{
        facts::Key,
        liveness::{Probe, Sighting},
    },
};

/// For so long after we first see a Lease, it is polled each second, to learn quickly that it is alive.
pub const FIRST_LOOK: Duration = Duration::from_secs(4);

#[derive(Default)]
pub struct Stopwatches(Mutex<HashMap<Key, Watch>>);

struct Watch {
    generation: i64,
    began: Instant,
    polled: Instant,
    /// Each Lease's version, whether we have seen it change, and since when it has been quiet.
    leases: HashMap<Text, (u64, bool, Instant)>,
}

impl Stopwatches {
    pub fn clear(&self) {
        self.0.lock().clear();
    }

    /// Adds what only a series of looks can tell. `asked` is when this one began. Returns when to look again.
    pub fn time(&self, probe: &Probe, seen: &mut Sighting, asked: Instant, now: Instant) -> Duration {
        let mut watches = self.0.lock();
        let fresh = || Watch { generation: probe.generation, began: now, polled: now, leases: HashMap::new() };
        let watch = watches.entry(probe.meta.key.clone()).or_insert_with(fresh);
        if watch.generation != probe.generation {
            *watch = fresh();
        }
        // While we could not look, the operator may not have been able to renew.
        let is_unbroken = now - watch.polled <= Duration::from_secs(probe.poll_interval().unsigned_abs() * 2 + 3);
        let old = std::mem::take(&mut watch.leases);
        for lease in &mut seen.leases {
            let (changed, since) = match old.get(&lease.name) {
                Some((version, changed, since)) if *version == lease.version => {
                    (*changed, if is_unbroken { *since } else { now })
                }
                known => (known.is_some(), now),
            };
            (lease.changed, lease.quiet) = (changed, asked.saturating_duration_since(since).as_secs() as i64);
            watch.leases.insert(lease.name.clone(), (lease.version, changed, since));
        }
        (watch.polled, seen.watched) = (now, true);
        let interval =
            Duration::from_secs(if now - watch.began < FIRST_LOOK { 1 } else { probe.poll_interval().unsigned_abs() });
        let deadlines = watch.leases.values().filter_map(|(_, _, since)| {
            (*since + Duration::from_secs(probe.timeout.unsigned_abs())).checked_duration_since(now)
        });
        deadlines.fold(interval, Duration::min)
    }

    pub fn forget(&self, key: &Key) {
        self.0.lock().remove(key);
    }

    /// A look has failed.
    pub fn interrupt(&self, key: &Key, now: Instant) {
        if let Some(watch) = self.0.lock().get_mut(key) {
            watch.leases.values_mut().for_each(|(_, _, since)| *since = now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::liveness::LeaseSighting;

    #[test]
    fn time_in_which_we_could_not_look_is_not_silence() {
        // Each look is a second and the Lease's version, or no version if it failed.
        let rows = [
            (vec![(0, Some(1)), (5, Some(1)), (10, Some(1))], (false, 10)),
            (vec![(0, Some(1)), (5, Some(2)), (10, Some(2))], (true, 5)),
            (vec![(0, Some(1)), (5, Some(2)), (9, None), (10, Some(2))], (true, 1)),
            (vec![(0, Some(1)), (5, Some(2)), (600, Some(2))], (true, 0)),
        ];
        for (looks, expected) in rows {
            let (stopwatches, start, probe) =
                (Stopwatches::default(), Instant::now(), Probe { timeout: 60, ..Probe::default() });
            let mut seen = Sighting::default();
            for (second, version) in &looks {
                let now = start + Duration::from_secs(*second);
                let Some(version) = *version else {
                    stopwatches.interrupt(&probe.meta.key, now);
                    continue;
                };
                seen.leases = vec![LeaseSighting { version, ..LeaseSighting::first(&probe.meta) }];
                stopwatches.time(&probe, &mut seen, now, now);
            }
            assert_eq!((seen.leases[0].changed, seen.leases[0].quiet), expected, "{looks:?}");
        }
    }
}
