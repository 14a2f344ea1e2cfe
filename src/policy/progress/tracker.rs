//! Times a workload's silence on the caller's own clock, from as few looks at its logs as will do.
//!
//! A round is `begin`, then `next_looks` and `take` until no look is left, and then `end`. While all is well it is one
//! look, at the log that showed the last sign. In any doubt the clock stops or starts again.

use std::collections::BTreeMap;

use super::{
    Millis,
    cursor::{Cursor, NewLine},
    rhythm::Rhythm,
    watch::{Activity, Hang, Reading, Watch},
};
use crate::{
    api::{Culprit, Seconds, Text, Time},
    records::{
        ContainerRun,
        log::{Line, Tail, shape_of},
    },
};

/// A hang is seen at most two rounds late.
const ROUNDS_PER_TIMEOUT: i64 = 25;
const ROUNDS_PER_MIN_TIMEOUT: i64 = 5;
/// A silence is unusual at so many times the longest gap.
const UNUSUAL: i64 = 5;
const QUIET_LOGS_PER_ROUND: usize = 4;
/// Beyond two rounds, how long after a container has started its first look may come.
const JUST_STARTED: Seconds = 5;
const MIN_INTERVAL: Millis = 250;
/// The lines and bytes to ask for: only the newest timestamp, a few lines, or enough to reach back to the last look.
const GLANCE: (u32, usize) = (1, 64);
const FEW: (u32, usize) = (50, 1 << 20);
const MANY: (u32, usize) = (2000, 1 << 20);

#[derive(Clone, Debug, PartialEq)]
pub struct Look {
    pub run: ContainerRun,
    pub lines: u32,
    pub bytes: usize,
}

#[derive(Debug, Default)]
struct Log {
    cursor: Option<Cursor>,
    /// The round of the last look that was answered.
    read_in: Option<u64>,
    asked_in: Option<u64>,
    needs_longer_look: bool,
    /// Whether it had new lines at the last look.
    is_active: bool,
    has_shown_sign: bool,
    /// Whether lines were missed that may have matched `stopPattern`, and no sign has come since.
    may_have_stopped: bool,
    /// Whether its start may have been rotated away before the first look.
    may_lack_its_start: bool,
    unreadable: Option<Text>,
    rhythm: Rhythm,
}

#[derive(Debug, Default)]
pub struct Tracker {
    reading: Reading,
    logs: BTreeMap<ContainerRun, Log>,
    lead: Option<ContainerRun>,
    has_beaten: bool,
    heartbeats: Rhythm,
    /// Of all the rhythms that it has had.
    longest_gap: Millis,
    has_moved: bool,
    round: u64,
    /// The last round that saw a sign, or that could not rule one out.
    restarted_in: u64,
    signed_in: u64,
    silent: Millis,
    /// What this round adds to `silent`, if it sees no sign of progress.
    pending: Millis,
    round_began: Millis,
    /// Absent while the clock is stopped.
    counted_until: Option<Millis>,
}

impl Watch {
    pub fn interval(&self) -> Millis {
        let shorter = self.terms.start_timeout.map_or(self.timeout, |start| start.min(self.timeout));
        let for_early_report =
            self.min_timeout.map_or(Millis::MAX, |it| it.saturating_mul(1000) / ROUNDS_PER_MIN_TIMEOUT);
        (shorter.saturating_mul(1000) / ROUNDS_PER_TIMEOUT).min(for_early_report).max(MIN_INTERVAL)
    }

    /// A workload's own timeout also applies to its start, if it is longer than the policy's `startTimeout`.
    fn start_timeout(&self) -> Seconds {
        let own = (self.timeout != self.terms.timeout).then_some(self.timeout);
        self.terms.start_timeout.map_or(self.timeout, |start| start.max(own.unwrap_or_default()))
    }

    /// With no pattern, a line that is written during the start may be only a banner.
    fn ends_start(&self, line: &Line, run: &ContainerRun) -> bool {
        let has_slow_start = self.terms.pattern.is_none() && self.start_timeout() > self.timeout;
        !has_slow_start || line.time() >= run.started + self.start_timeout()
    }
}

impl Tracker {
    pub fn begin(&mut self, watch: &Watch, now: Millis) {
        let known = self.reading.id;
        if self.round == 0 || known.terms != watch.id.terms {
            *self = Self::default();
        }
        let is_first = self.round == 0;
        self.round += 1;
        if is_first || known.runs != watch.id.runs {
            self.change_runs(watch);
        } else if known.beats != watch.id.beats {
            self.has_beaten = true;
            self.heartbeats.add_sign(0, now);
            self.note_sign();
        }
        self.reading.id = watch.id;
        // A long gap may be one in which no heartbeat could be written.
        let at_most = (watch.timeout.saturating_mul(1000) / 4).max(4 * MIN_INTERVAL);
        self.pending = self.counted_until.map_or(0, |until| (now - until).clamp(0, at_most));
        self.round_began = now;
    }

    /// A container that has just started may be slow to get going, and its peers may wait for it.
    fn change_runs(&mut self, watch: &Watch) {
        self.restarted_in = self.round;
        self.logs.retain(|run, _| watch.runs.binary_search(run).is_ok());
        if self.logs.len() < watch.runs.len() {
            (self.has_beaten, self.heartbeats) = (false, Rhythm::default());
            self.logs.values_mut().for_each(|log| (log.has_shown_sign, log.rhythm) = (false, Rhythm::default()));
        }
        for run in &watch.runs {
            self.logs.entry(run.clone()).or_default();
        }
        self.lead.take_if(|lead| !self.logs.contains_key(lead));
        self.reading.activity = Activity::Unknown;
    }

    fn note_sign(&mut self) {
        (self.signed_in, self.restarted_in, self.has_moved) = (self.round, self.round, true);
    }

    fn has_progressed(&self) -> bool {
        self.has_beaten || self.logs.values().any(|log| log.has_shown_sign)
    }

    fn limit(&self, watch: &Watch) -> Seconds {
        if self.has_progressed() { watch.timeout } else { watch.start_timeout() }
    }

    /// The longest gap of each log, and of the heartbeats, that has a rhythm.
    fn gaps(&self) -> impl Iterator<Item = Millis> {
        self.logs.values().map(|log| &log.rhythm).chain([&self.heartbeats]).filter_map(Rhythm::longest_gap)
    }

    /// The silence at which it is reported, if that comes before its timeout.
    fn early_limit(&self, watch: &Watch) -> Option<Seconds> {
        let at_least = watch.min_timeout.filter(|_| self.has_progressed() && self.gaps().next().is_some())?;
        Some(at_least.max(UNUSUAL * self.longest_gap(watch))).filter(|limit| *limit < watch.timeout)
    }

    fn longest_gap(&self, watch: &Watch) -> Seconds {
        ((self.longest_gap + 999) / 1000).max(watch.longest_gap)
    }

    /// In how many rounds each quiet log has its turn.
    fn quiet_turns(&self) -> u64 {
        self.logs.len().div_ceil(QUIET_LOGS_PER_ROUND).max(1) as u64
    }

    pub fn next_looks(&mut self, watch: &Watch) -> Vec<Look> {
        let (round, restarted_in) = (self.round, self.restarted_in);
        let early = self.early_limit(watch).filter(|_| !matches!(self.reading.activity, Activity::Hung(_)));
        let is_time_over = self.silent + self.pending >= early.unwrap_or(self.limit(watch)).saturating_mul(1000);
        let is_lead_next =
            self.lead.as_ref().and_then(|lead| self.logs.get(lead)).is_some_and(|it| it.asked_in != Some(round));
        let is_settled = !watch.reads_logs || self.signed_in == round || self.reading.activity == Activity::Stopped;
        let quiet_turns = self.quiet_turns();
        let mut looks = Vec::new();
        for (at, (run, log)) in self.logs.iter_mut().enumerate() {
            // Every log is looked at when a silence begins and when its time is over. In between,
            // quiet ones take turns.
            let may_have_news = at as u64 % quiet_turns == round % quiet_turns
                || log.is_active
                || log.unreadable.is_some()
                || log.read_in < Some(self.signed_in.max(1));
            let is_its_turn = if is_lead_next {
                self.lead.as_ref() == Some(run)
            } else {
                may_have_news || is_time_over && restarted_in != round
            };
            let (lines, bytes) = match std::mem::take(&mut log.needs_longer_look) {
                true => MANY,
                false if is_settled || !is_its_turn || log.asked_in == Some(round) => continue,
                // Its past shows the pauses that it makes.
                false if watch.min_timeout.is_some() && log.asked_in.is_none() => MANY,
                false if watch.terms.has_patterns() || watch.min_timeout.is_some() => FEW,
                false => GLANCE,
            };
            log.asked_in = Some(round);
            looks.push(Look { run: run.clone(), lines, bytes });
        }
        looks
    }

    pub fn take(&mut self, watch: &Watch, look: &Look, answer: Result<Tail, Text>) {
        let Some(log) = self.logs.get_mut(&look.run) else { return };
        let tail = match answer {
            Ok(tail) => tail,
            Err(why) => return log.unreadable = Some(why),
        };
        let lines: Vec<_> = tail.lines().filter(|line| !line.stamp.is_empty()).collect();
        if lines.is_empty() && (log.cursor.is_some() || !tail.text.is_empty()) {
            return log.unreadable = Some("it is empty since it was rotated, or is no log at all".into());
        }
        let since_cursor = log.cursor.as_ref().and_then(|cursor| cursor.what_follows(&lines));
        let reaches_cursor = since_cursor.is_some();
        let new = since_cursor.unwrap_or_else(|| lines.iter().map(NewLine::whole).collect());
        let is_from_start = log.cursor.is_none() && lines.len() < look.lines as usize;
        let has_gap = watch.terms.has_patterns() && (tail.is_cut || !reaches_cursor && !is_from_start);

        let is_sign = |new: &&NewLine| watch.terms.pattern.as_ref().is_none_or(|pattern| new.matches(pattern));
        let (last_sign, stop) = (new.iter().rfind(is_sign).map(|new| new.line), watch.terms.stop_pattern.as_ref());
        let has_stopped = stop.is_some_and(|stop| new.iter().any(|new| new.matches(stop)));
        let could_reach_further = look.lines == FEW.0 && !tail.is_cut && !new.is_empty();
        if has_gap && could_reach_further && !has_stopped && (last_sign.is_none() || stop.is_some()) {
            return log.needs_longer_look = true;
        }

        if watch.min_timeout.is_some() {
            let first_read = lines.first().and_then(Line::millis).filter(|_| !reaches_cursor);
            first_read.into_iter().for_each(|time| log.rhythm.skip_to(time));
            for line in new.iter().filter(is_sign).map(|new| new.line) {
                let shape = if watch.terms.pattern.is_some() { 0 } else { shape_of(line.text) };
                line.millis().into_iter().for_each(|time| log.rhythm.add_sign(shape, time));
            }
        }
        let is_first_look = log.read_in.is_none();
        (log.read_in, log.unreadable, log.is_active) = (Some(self.round), None, !new.is_empty());
        log.cursor = lines.last().map(Cursor::after);
        log.may_have_stopped =
            (last_sign.is_none() || tail.is_cut) && (log.may_have_stopped || has_gap && stop.is_some());
        // An old line says nothing of a container that has started since.
        let newest_start = watch.runs.iter().map(|run| run.started).max().unwrap_or_default();
        log.has_shown_sign |= last_sign
            .is_some_and(|line| (!is_first_look || line.time() >= newest_start) && watch.ends_start(line, &look.run));
        if is_first_look && stop.is_some() {
            let started = look.run.started;
            let is_joined_late =
                lines.last().is_some_and(|it| it.time() > started + watch.interval() / 500 + JUST_STARTED);
            log.may_lack_its_start = is_joined_late && lines.first().is_some_and(|it| it.time() > started + 1);
        }
        if has_stopped {
            self.reading.activity = Activity::Stopped;
        } else if last_sign.is_some() {
            let had_moved = self.has_moved;
            self.note_sign();
            (self.lead, self.has_moved) = (Some(look.run.clone()), had_moved || !is_first_look);
        } else if has_gap {
            self.restarted_in = self.round;
        }
    }

    /// For a round in which the caller cannot see the cluster.
    pub fn stop_clock(&mut self) {
        self.counted_until = None;
    }

    pub fn end(&mut self, watch: &Watch, now: Millis, wall_clock: Time) -> &Reading {
        let trouble = self.logs.iter().find_map(|(run, log)| {
            let may_have_stopped = log.may_have_stopped || log.may_lack_its_start && self.signed_in == 0;
            let missed = || may_have_stopped.then(|| "lines were missed, and one may have matched stopPattern".into());
            let why: Text = log.unreadable.clone().or_else(missed)?;
            Some(format!("The log of pod \"{}\" cannot be followed: {why}", run.pod.name))
        });
        let trouble = trouble.filter(|_| self.signed_in != self.round);
        // A line that only grows keeps its timestamp, so a pause may show only on our own clock.
        let ended_silence = if self.signed_in == self.round { self.silent } else { 0 };
        let longest_gap = self.gaps().max().map_or(0, |gap| gap.max(ended_silence));
        self.longest_gap = self.longest_gap.max(longest_gap.min(watch.timeout.saturating_mul(1000)));
        if self.restarted_in == self.round {
            (self.silent, self.counted_until) = (0, Some(now));
        } else if trouble.is_none() {
            (self.silent, self.counted_until) = (self.silent + self.pending, Some(self.round_began));
        }
        if trouble.is_some() {
            self.stop_clock();
        }
        self.reading.activity = match trouble {
            _ if self.reading.activity == Activity::Stopped => Activity::Stopped,
            Some(why) => Activity::Unreadable(why.into()),
            None => self.activity(watch, wall_clock),
        };
        let longest_gap = self.longest_gap(watch);
        self.reading.longest_gap = watch.min_timeout.filter(|it| UNUSUAL * longest_gap > *it).map(|_| longest_gap);
        &self.reading
    }

    fn activity(&self, watch: &Watch, wall_clock: Time) -> Activity {
        let is_over = |limit: &Seconds| self.silent >= limit.saturating_mul(1000);
        let limit = self.limit(watch);
        let Some(after) = [limit].into_iter().chain(self.early_limit(watch)).find(is_over) else {
            return if self.has_moved { Activity::Moving } else { Activity::Unknown };
        };
        let is_early = after < limit;
        match &self.reading.activity {
            Activity::Hung(hang) if hang.is_early == is_early => Activity::Hung(hang.clone()),
            _ => {
                let pod = self.lead.as_ref().or(watch.runs.first()).map(|run| run.pod.name.clone()).unwrap_or_default();
                let had_progress = self.has_progressed();
                Activity::Hung(Hang { since: wall_clock, after, is_early, had_progress, pod, culprit: None })
            }
        }
    }

    /// For a hang that the last round has found.
    pub fn name_culprit(&mut self, culprit: Option<Culprit>) -> &Reading {
        if let Activity::Hung(hang) = &mut self.reading.activity {
            hang.culprit = culprit;
        }
        &self.reading
    }
}
