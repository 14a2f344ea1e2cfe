//! Counts each ended pod or run once, across restarts, in a record of bounded size.

use std::collections::HashSet;

use super::{
    Cause, Finding, Policy,
    facts::{Meta, Pod},
    rules::Rule,
};
use crate::api::{Action, Memory, Streak, Text, Time, digest};

/// How many endings are remembered by name. Older ones are told by their version or their time.
const LEDGER: usize = 64;

/// Where an ending stands in the order of all endings.
#[derive(Clone, Copy)]
pub struct Stamp {
    time: Time,
    hash: u32,
    version: u64,
    /// The watch showed it end, at `version`. Otherwise it ended at some version up to that.
    witnessed: bool,
    free: bool,
}

impl Stamp {
    pub fn of_pod(pod: &Pod) -> Self {
        let witnessed = pod.ended_version > 0;
        let version = if witnessed { pod.ended_version } else { pod.meta.version };
        Self { version, witnessed, free: pod.has_retry_mark(), ..Self::of_run(&pod.meta, pod.ended()) }
    }

    pub fn of_run(meta: &Meta, time: Time) -> Self {
        let hash = digest(format!("{}/{}", meta.key.name, meta.uid)) as u32;
        Self { time, hash, version: meta.version, witnessed: false, free: false }
    }

    /// A pod that is granted its retry after it has failed is entered a second time.
    fn entry(self) -> u32 {
        self.hash.wrapping_add(self.free.into())
    }
}

pub struct Ledger {
    entries: Vec<(Time, u32)>,
    hashes: HashSet<u32>,
    through: u64,
}

impl Ledger {
    pub fn read(memory: &Memory) -> Self {
        let parse = |entry: &Text| {
            let (time, hash) = entry.split_once('/')?;
            Some((Time(time.parse().ok()?), u32::from_str_radix(hash, 16).ok()?))
        };
        let entries: Vec<_> = memory.counted.iter().filter_map(parse).collect();
        let hashes = entries.iter().map(|(_, hash)| *hash).collect();
        Self { entries, hashes, through: memory.counted_through.parse().unwrap_or(0) }
    }

    pub fn has(&self, stamp: Stamp) -> bool {
        let forgotten = self.entries.first().filter(|_| self.entries.len() >= LEDGER).is_some_and(|(oldest, _)| {
            stamp.version <= self.through && stamp.version > 0 || !stamp.witnessed && stamp.time <= *oldest
        });
        forgotten || self.hashes.contains(&stamp.entry())
    }

    fn write(mut self, stamps: impl Iterator<Item = Stamp>, memory: &mut Memory) {
        for stamp in stamps {
            self.entries.push((stamp.time, stamp.entry()));
            self.through = self.through.max(stamp.version);
        }
        self.entries.sort_unstable();
        let kept = &self.entries[self.entries.len().saturating_sub(LEDGER)..];
        memory.counted = kept.iter().map(|(time, hash)| format!("{}/{hash:x}", time.0).into()).collect();
        memory.counted_through = self.through.to_string().into();
    }
}

/// A pod or a run that has ended and is not in the ledger.
pub struct Ending {
    pub stamp: Stamp,
    /// Absent if it succeeded.
    pub failure: Option<Finding>,
    /// Whether it may count toward a rule: it is of the present template and revision.
    pub current: bool,
}

/// A failure that was new in this pass, and the rule that decided it.
pub struct Counted<'a> {
    pub finding: Finding,
    pub rule: Option<&'a Rule>,
}

/// The failures in a row of one template at one revision.
pub struct Streaks<'a> {
    pub policy: &'a Policy,
    scope: String,
}

impl<'a> Streaks<'a> {
    pub fn new(policy: &'a Policy, template: &str, revision: u32) -> Self {
        Self { policy, scope: format!("{template}/{revision}") }
    }

    fn id(&self, rule: &Rule) -> Text {
        format!("{:x}", digest(format!("{}/{}", rule.id, self.scope))).into()
    }

    fn find<'m>(&self, rule: &Rule, memory: &'m Memory) -> Option<&'m Streak> {
        let id = (!memory.streaks.is_empty()).then(|| self.id(rule))?;
        memory.streaks.iter().find(|streak| streak.id == id)
    }

    pub fn length(&self, rule: &Rule, memory: &Memory) -> u32 {
        self.find(rule, memory).map_or(0, |streak| streak.count)
    }

    /// Failures that have met a `Fail` or `Park` rule. They stay due when their pods are gone.
    pub fn due(&self, memory: &Memory, now: Time) -> Vec<(Finding, &'a Rule)> {
        let due = |rule| {
            let streak = self.find(rule, memory)?;
            Some((
                Finding { failed: true, ..Finding::new(Cause::named(&streak.cause)?, now, streak.message.as_str()) },
                rule,
            ))
        };
        self.policy.rules.iter().filter_map(due).collect()
    }

    /// Enters the endings in the ledger and the streaks. `in_a_row` turns a streak's length into what `count` is held against.
    pub fn count(
        &self,
        ledger: Ledger,
        mut endings: Vec<Ending>,
        memory: &mut Memory,
        success_forgives: bool,
        in_a_row: impl Fn(&Rule, u32) -> u32,
    ) -> Vec<Counted<'a>> {
        if endings.is_empty() && memory.streaks.is_empty() {
            return Vec::new();
        }
        let rules = &self.policy.rules;
        let fresh = |rule| {
            self.find(rule, memory).cloned().unwrap_or_else(|| Streak { id: self.id(rule), ..Streak::default() })
        };
        let mut streaks: Vec<_> = rules.iter().map(fresh).collect();
        endings.sort_by_key(|ending| (ending.stamp.time, ending.stamp.version, ending.stamp.hash));
        let stamps: Vec<_> = endings.iter().map(|ending| ending.stamp).collect();
        let mut counted = Vec::new();
        for Ending { stamp, failure, current } in endings {
            let counts = current
                && !ledger.hashes.contains(&stamp.hash)
                && failure.as_ref().is_none_or(|finding| finding.doubt.is_none());
            for (rule, streak) in rules.iter().zip(&mut streaks).filter(|_| counts) {
                let matches = failure.as_ref().is_some_and(|finding| rule.matches(finding));
                streak.count = if matches { streak.count.saturating_add(1) } else { 0 };
                if failure.is_none() && success_forgives {
                    (streak.cause, streak.message) = Default::default();
                }
            }
            let Some(finding) = failure.filter(|finding| finding.doubt.is_none() || stamp.free) else { continue };
            let is_met =
                |(rule, streak): &(&Rule, &mut Streak)| streak.count > 0 && in_a_row(rule, streak.count) >= rule.count;
            let mut decided = rules.iter().zip(&mut streaks).filter(|_| counts).find(is_met);
            if let Some((rule, streak)) = decided.as_mut().filter(|(_, streak)| streak.cause.is_empty() && !stamp.free)
                && matches!(rule.action, Action::Fail | Action::Park)
            {
                (streak.cause, streak.message) = (finding.cause.into(), finding.message.as_str().into());
            }
            counted.push(Counted { finding, rule: decided.map(|(rule, _)| rule) });
        }
        let matters = |(rule, streak): &(&Rule, Streak)| rule.count > 1 && streak.count > 0 || !streak.cause.is_empty();
        memory.streaks = rules.iter().zip(streaks).filter(matters).map(|(_, streak)| streak).collect();
        if !stamps.is_empty() {
            ledger.write(stamps.into_iter(), memory);
        }
        counted
    }
}
