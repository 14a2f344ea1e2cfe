//! What is new in a reconcile, as lines of the guard's history.

use crate::{
    api::{ActionState, ActionStatus, GuardStatus, HistoryEntry, Phase, RuleAction, Text, Time},
    policy::{
        Cause, Facts, Finding,
        act::Plan,
        count::Tally,
        finding::history_lines::{self, line},
    },
    records::Note,
};

pub const RECOVERED: &str = "Recovered";
pub const RELEASED: &str = "Released";

const MAX_ENTRIES: usize = 20;

pub struct NewHistory {
    lines: Vec<HistoryEntry>,
    /// What came of rules, also for the failures that have no line of their own.
    outcomes: Vec<(Text, ActionStatus)>,
}

impl NewHistory {
    pub fn of(tally: &Tally) -> Self {
        let outcome =
            |(finding, outcome): &(Finding, Option<ActionStatus>)| Some((finding.cause.into(), outcome.clone()?));
        let outcomes = tally.failures.iter().filter_map(outcome).collect();
        let mut history = Self { lines: history_lines::of_failures(&tally.failures), outcomes };
        history.outcomes.extend(tally.trials.iter().filter_map(outcome));
        history.lines.splice(..0, history_lines::of_failures(&tally.trials));
        tally.restarts.iter().for_each(|restart| history.add_restart(restart));
        history
    }

    fn add_restart(&mut self, restart: &Note) {
        let message = "All its pods are restarted, at no cost to the workload's own budget".into();
        let rule = restart.message.clone();
        let action = ActionStatus { action: RuleAction::Retry, rule, outcome: ActionState::Taken, message };
        self.outcomes.push((restart.reason.clone(), action.clone()));
        let what = if restart.reason == Cause::NoProgress.name() { "had hung" } else { "lost a pod" };
        let line = line(restart.time, &restart.reason, &format!("It {what}, and was restarted as a whole"));
        self.lines.push(HistoryEntry { decision: Some(action), ..line });
    }

    pub fn lines(&self) -> &[HistoryEntry] {
        &self.lines
    }

    pub fn outcomes(self) -> Vec<(Text, ActionStatus)> {
        self.outcomes
    }

    /// The whole history: the latest of the stored lines, and then these.
    pub fn after(&self, previous: Option<&GuardStatus>) -> Vec<HistoryEntry> {
        let mut all: Vec<_> = self.with_stored(previous).cloned().collect();
        all.drain(..all.len().saturating_sub(MAX_ENTRIES));
        all
    }

    /// Adds the lines for what differs between the stored status and the new one.
    pub fn add_changes(
        &mut self,
        facts: &Facts,
        shown: Option<&Finding>,
        plan: &Plan,
        status: &GuardStatus,
        now: Time,
    ) {
        let previous = facts.previous.as_deref();
        if let Some(old) = previous {
            self.add_transitions(facts, old, status, now);
        }
        let acted_on = plan.shown.as_ref().filter(|(finding, action)| self.is_new_action(finding, action, previous));
        if let Some(finding) = shown
            && self.is_new_finding(finding, previous)
            && acted_on.is_none_or(|(acted_on, _)| acted_on.cause != finding.cause)
        {
            self.add_finding(finding, finding.since, None);
        }
        if let Some((finding, action)) = acted_on {
            self.add_finding(finding, now, Some(action.clone()));
        }
        if let Some((finding, action)) = &plan.tried {
            let is_its_line =
                |line: &HistoryEntry| line.cause == finding.cause.name() && line.decision.as_ref() == Some(action);
            if action.outcome != ActionState::Delayed && !self.with_stored(previous).any(is_its_line) {
                self.add_finding(finding, now, Some(action.clone()));
            }
        }
        // A workload that never had trouble needs no history at all.
        let has_open_story = previous.is_some_and(|old| old.phase != Phase::Succeeded && !old.history.is_empty());
        if status.phase == Phase::Succeeded && has_open_story {
            self.lines.push(line(status.since.unwrap_or(now), "Succeeded", "It succeeded"));
        }
    }

    fn add_transitions(&mut self, facts: &Facts, old: &GuardStatus, new: &GuardStatus, now: Time) {
        if old.revision < new.revision
            && let Some(revision) = &facts.workload.revision
        {
            let message = format!("Released at revision {}: {}", revision.number, revision.reason);
            self.lines.push(line(revision.since, RELEASED, &message));
        }
        if let (Some(old), Some(new)) = (&old.resources, &new.resources)
            && old.total != new.total
        {
            let message = format!("The total changed from {} to {}", old.total, new.total);
            self.lines.push(line(now, "ResourcesChanged", &message));
        }
        if old.phase == Phase::Stuck && matches!(new.phase, Phase::Waiting | Phase::Running | Phase::Succeeded) {
            self.lines.push(line(now, RECOVERED, &format!("{} no longer blocks it", old.cause)));
        }
    }

    fn add_finding(&mut self, finding: &Finding, time: Time, decision: Option<ActionStatus>) {
        self.outcomes.extend(decision.clone().map(|action| (finding.cause.into(), action)));
        self.lines.push(history_lines::of_finding(finding, time, decision));
    }

    fn with_stored<'a>(&'a self, previous: Option<&'a GuardStatus>) -> impl Iterator<Item = &'a HistoryEntry> {
        previous.into_iter().flat_map(|old| &old.history).chain(&self.lines)
    }

    fn is_new_action(&self, finding: &Finding, action: &ActionStatus, previous: Option<&GuardStatus>) -> bool {
        let is_same = |told: &Option<ActionStatus>| {
            told.as_ref().is_some_and(|told| {
                (told.action, &told.rule, told.outcome) == (action.action, &action.rule, action.outcome)
            })
        };
        let was_shown = previous.is_some_and(|old| is_same(&old.decision));
        let has_a_line = self.lines.iter().any(|line| line.cause == finding.cause.name() && is_same(&line.decision));
        action.outcome != ActionState::Delayed && !was_shown && !has_a_line
    }

    fn is_new_finding(&self, finding: &Finding, previous: Option<&GuardStatus>) -> bool {
        let was_shown = previous.is_some_and(|old| old.cause == finding.cause.name());
        if was_shown || finding.cause.is_routine() {
            return false;
        }
        let has_its_cause = |line: &HistoryEntry| line.cause == finding.cause.name();
        if finding.failed {
            return !self.with_stored(previous).any(has_its_cause);
        }
        // A crash loop comes and goes with each restart.
        !self.with_stored(previous).last().is_some_and(|line| has_its_cause(line) && line.pod == finding.pod_name())
    }
}
