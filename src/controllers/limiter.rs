//! `--max-actions-per-minute`: no window of sixty seconds holds more.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

const WINDOW: Duration = Duration::from_secs(60);

pub struct Limiter {
    limit: usize,
    taken: Mutex<VecDeque<Instant>>,
}

impl Limiter {
    pub fn new(per_minute: u32) -> Self {
        Self { limit: per_minute as usize, taken: Mutex::default() }
    }

    /// Takes a place, or says how long it is until one is free.
    pub fn take(&self, now: Instant) -> Result<(), Duration> {
        let mut taken = self.taken.lock();
        while taken.pop_front_if(|at| now.duration_since(*at) >= WINDOW).is_some() {}
        if taken.len() >= self.limit {
            return Err(WINDOW - taken.front().map_or(Duration::ZERO, |at| now.duration_since(*at)));
        }
        taken.push_back(now);
        Ok(())
    }

    /// For an action that was certainly not taken.
    pub fn give_back(&self, taken_at: Instant) {
        let mut taken = self.taken.lock();
        if let Some(at) = taken.iter().rposition(|at| *at == taken_at) {
            taken.remove(at);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_window_delays_until_its_oldest_action_has_left() {
        let (limiter, start) = (Limiter::new(2), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        assert_eq!(
            [0, 10, 20].map(|seconds| limiter.take(at(seconds))),
            [Ok(()), Ok(()), Err(Duration::from_secs(40))]
        );
        limiter.give_back(at(10));
        assert_eq!(
            [20, 60, 61].map(|seconds| limiter.take(at(seconds))),
            [Ok(()), Ok(()), Err(Duration::from_secs(19))]
        );
    }
}
