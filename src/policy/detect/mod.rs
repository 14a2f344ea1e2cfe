//! The second stage: a workload's phase, and what is wrong with it or what it waits for.

mod clocks;
pub mod cron;
pub mod culprit;
mod delay;
pub mod no_progress;
mod preflight;
mod refused_changes;
pub mod scheduling;
pub mod workload;

use super::{
    Cause, Context, Facts, Finding, Wake,
    count::Tally,
    diagnose::{self, partition},
    outdated,
    resources::{self, EffectiveResources},
    retry::NextPods,
};
use crate::{
    api::{Clock, Culprit, Memory, Parked, Phase, Time},
    records::End,
};
pub use clocks::update_clocks;
use cron::run_record::{self, Runs};
pub use cron::timetable::Timetable;
pub use preflight::{Trial, foresee};
use workload::{Blockers, waiting};
pub use workload::{
    loose_pods::may_absorb_failures,
    operator::may_wait_for_backlog,
    waiting::{is_owed_a_pod, long_init},
};

pub struct Findings<'a> {
    pub state: State<'a>,
    pub phase: Phase,
    /// The one that best explains the phase comes first.
    pub all: Vec<Finding>,
    pub resources: EffectiveResources,
    pub next_pods: NextPods,
    pub culprit: Option<Culprit>,
    /// Of a CronJob.
    pub runs: Option<Runs>,
    /// The tally's, with the clocks of these findings.
    pub memory: Memory,
    pub wake: Wake,
}

#[derive(Clone, Copy)]
pub enum State<'a> {
    Ended(&'a End),
    /// Its operator has been told to stop it, and may be dead, or have exit handlers to run first.
    Stopping(&'a End),
    Parked(&'a Parked),
    UnderWay,
}

impl<'a> State<'a> {
    fn of(facts: &'a Facts) -> Self {
        // An operator may erase our failure from a workload's status, and copy its child's only later.
        let of_delegate =
            facts.delegate().and_then(|child| child.end()).filter(|end| diagnose::our_failure(end).is_some());
        let workload = &facts.workload;
        match (workload.end().or(of_delegate), &workload.remarks().told_to_fail, &workload.parked) {
            (Some(end), ..) => Self::Ended(end),
            (None, Some(end), _) => Self::Stopping(end),
            (None, None, Some(mark)) => Self::Parked(mark),
            (None, None, None) => Self::UnderWay,
        }
    }
}

pub fn detect<'a>(facts: &'a Facts, tally: &Tally, now: Time) -> Findings<'a> {
    let mut found = Findings {
        state: State::of(facts),
        phase: Phase::Waiting,
        all: Vec::new(),
        resources: resources::effective(facts),
        next_pods: NextPods::of(facts, now),
        culprit: None,
        runs: None,
        memory: tally.memory.clone(),
        wake: Wake::default(),
    };
    let was_restarted = tally.new_free_retries.iter().any(|retry| retry.cause == Cause::NoProgress.name());
    no_progress::remember(facts, was_restarted, &mut found.memory);
    found.culprit = culprit::of(facts, &mut found.memory);
    // An early report changes nothing.
    let is_early = |it: &&Culprit| found.memory.early_hang && it.cause == Cause::NoProgress.name();
    found.next_pods.avoid_culprit(found.culprit.as_ref().filter(|it| !is_early(it)), facts, now);
    match found.state {
        State::Ended(end) => found.ended(facts, end, now),
        State::Stopping(end) => found.stopping(facts, end, now),
        State::Parked(mark) => found.parked(facts, mark, now),
        State::UnderWay => found.under_way(facts, tally, now),
    }
    delay::count(facts, found.all.first(), &mut found.memory, now);
    found.runs = run_record::run_record(facts, found.shown(), &found.memory, now);
    found.wake.add(found.runs.as_ref().and_then(|runs| runs.changes_at));
    found.wake.add(partition::next_look(facts, now));
    found
}

impl Findings<'_> {
    /// The one that the guard shows.
    pub fn shown(&self) -> Option<&Finding> {
        self.all.first()
    }

    fn ended(&mut self, facts: &Facts, end: &End, now: Time) {
        self.phase = if end.failed { Phase::Failed } else { Phase::Succeeded };
        (self.memory.clocks, self.memory.owed_since) = (Vec::new(), None);
        if end.failed {
            let failure = diagnose::failure_of(facts, end);
            // Not every kind says when it ended.
            let first_seen = facts.previous.as_ref().filter(|old| old.phase == Phase::Failed).and_then(|old| old.since);
            let since = failure.since.or(first_seen.unwrap_or(now));
            self.memory.clocks.push(Clock { cause: failure.cause.into(), since, pod: failure.pod_name() });
            self.all.push(Finding { since, ..failure });
        }
    }

    fn stopping(&mut self, facts: &Facts, end: &End, now: Time) {
        self.ended(facts, end, now);
        self.phase = Phase::Stuck;
        let made_since = facts.pods.iter().filter(|each| each.pod.is_live() && each.pod.meta.created >= end.time);
        let mut blockers = made_since.filter_map(|each| diagnose::blocked_pod(each, facts, now));
        if let Some((finding, blocker)) = self.all.first_mut().zip(blockers.find(|it| !it.cause.is_waiting())) {
            finding.explanation = blocker.explanation.within(Context::Stopping);
        }
    }

    fn parked(&mut self, facts: &Facts, mark: &Parked, now: Time) {
        self.phase = Phase::Outdated;
        clocks::track_suspension(facts, &mut self.memory, now);
        (self.memory.clocks, self.memory.owed_since, self.memory.blocked_runs) = (Vec::new(), None, None);
        let cause = Cause::named(&mark.cause).unwrap_or(Cause::Unknown);
        self.all.push(Finding::new(cause, mark.since, outdated::explain(mark, &facts.workload)));
    }

    fn under_way(&mut self, facts: &Facts, tally: &Tally, now: Time) {
        let Blockers { mut findings, mut running, mut wake } = if facts.workload.kind().has_runs() {
            cron::blockers_of_runs(facts, &self.resources, &mut self.memory, now)
        } else {
            workload::blockers(facts, &self.resources, &tally.failures, &mut self.memory, now)
        };
        wake.add(refused_changes::examine(&mut findings, &mut self.next_pods, facts, now));
        // The moment between a pod's success and its controller's next step is no wait.
        let only_starting = matches!(&findings[..], [only] if only.cause == Cause::Starting && only.pod.is_none());
        if let Some(until) = only_starting.then(|| waiting::just_succeeded(facts, now)).flatten() {
            (findings, running) = (Vec::new(), true);
            wake.add(until);
        }
        let stuck_after = facts.policy().stuck_after;
        findings.iter().for_each(|finding| wake.add(finding.overdue_at(stuck_after)));
        self.phase = match findings.first() {
            Some(finding) if finding.is_overdue(stuck_after, now) => Phase::Stuck,
            _ if running => Phase::Running,
            _ => Phase::Waiting,
        };
        (self.all, self.wake) = (findings, wake);
    }
}
