//! How regularly a workload shows progress, from which a silence can be called unusual before its timeout is over.

use std::collections::HashMap;

use super::Millis;

/// So many signs of one shape, each in another second, make a rhythm. A banner or an installer's chatter makes none.
const ENOUGH_SIGNS: u32 = 20;
const MAX_SHAPES: usize = 32;
const SECOND: Millis = 1000;

/// Of one log, or of a workload's heartbeats. All its times are on one clock.
#[derive(Debug, Default)]
pub struct Rhythm {
    /// Until it is steady.
    by_shape: HashMap<u64, Signs>,
    last_sign: Millis,
    /// Once it is steady.
    longest_gap: Option<Millis>,
}

#[derive(Debug)]
struct Signs {
    count: u32,
    counted_second: i64,
    last: Millis,
    longest_gap: Millis,
}

impl Rhythm {
    /// The wait for the first of a shape is a part of the start, and no gap.
    pub fn add_sign(&mut self, shape: u64, time: Millis) {
        let gap = time - std::mem::replace(&mut self.last_sign, time);
        if let Some(longest) = &mut self.longest_gap {
            *longest = gap.max(*longest);
            return;
        }
        if self.by_shape.len() == MAX_SHAPES && !self.by_shape.contains_key(&shape) {
            let rarest = self.by_shape.iter().map(|(shape, signs)| (signs.count, signs.last, *shape)).min();
            rarest.and_then(|(.., shape)| self.by_shape.remove(&shape));
        }
        let signs =
            self.by_shape.entry(shape).or_insert(Signs { count: 0, counted_second: 0, last: time, longest_gap: 0 });
        signs.count += u32::from(time / SECOND != signs.counted_second);
        signs.counted_second = time / SECOND;
        (signs.longest_gap, signs.last) = (signs.longest_gap.max(time - signs.last), time);
        if signs.count >= ENOUGH_SIGNS {
            self.longest_gap = Some(signs.longest_gap);
            self.by_shape = HashMap::new();
        }
    }

    /// The lines up to this time were not read, so their lack is no gap.
    pub fn skip_to(&mut self, time: Millis) {
        self.last_sign = time;
        self.by_shape.values_mut().for_each(|signs| signs.last = time);
    }

    /// `None` until it is steady.
    pub fn longest_gap(&self) -> Option<Millis> {
        self.longest_gap
    }
}
