//! When a receiver is sent which notices, so that many workloads with one cause make one message.

use std::collections::BTreeMap;

use super::Item;
use crate::api::{Occasion, Seconds, Text, Time};

/// For others of the same cause.
const GATHERING: Seconds = 5;
/// Between two messages about one cause. It doubles for as long as more keep coming.
const PAUSES: [Seconds; 2] = [30, 300];

type Group = (Occasion, Text);

#[derive(Default)]
pub struct Schedule {
    /// When each group was last sent, and the pause that follows.
    last_sent: BTreeMap<Group, (Time, Seconds)>,
}

fn group_of(item: &Item) -> Group {
    (item.notice.occasion, item.notice.cause.clone())
}

impl Schedule {
    /// The groups of these notices that are due, the one that has waited longest first.
    pub fn due(&self, unsent: Vec<Item>, now: Time) -> Vec<Vec<Item>> {
        let mut groups = BTreeMap::<Group, Vec<Item>>::new();
        unsent.into_iter().for_each(|item| groups.entry(group_of(&item)).or_default().push(item));
        let oldest = |items: &[Item]| items.iter().map(|item| item.notice.time).min().unwrap_or_default();
        groups.retain(|group, items| {
            let is_paused = self.last_sent.get(group).is_some_and(|(time, pause)| now < *time + *pause);
            !is_paused && now >= oldest(items) + GATHERING
        });
        let mut due: Vec<_> = groups.into_values().collect();
        due.sort_by_key(|items| oldest(items));
        due
    }

    pub fn sent(&mut self, item: &Item, now: Time) {
        self.last_sent.retain(|_, (time, pause)| now < *time + 2 * *pause);
        let pause = self.last_sent.get(&group_of(item)).map_or(PAUSES[0], |(_, pause)| (pause * 2).min(PAUSES[1]));
        self.last_sent.insert(group_of(item), (now, pause));
    }
}
