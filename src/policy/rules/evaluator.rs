//! The one place that says which rule decides: the first that matches a finding, with its `for` and `count` met.
//!
//! Blocked pods, ended pods, a CronJob's runs, a pool's runners and the webhook all ask here.

use super::{Policy, Rule, Streaks};
use crate::{
    api::{Memory, RuleAction, Text, Time},
    policy::{Cause, Finding, Wake},
    records::Kind,
};

/// What a rule's `count` counts.
pub enum Counting {
    Pods,
    /// The workload is a CronJob. All that blocks it now counts as one run.
    Runs,
    /// The workload is a run of a CronJob whose policy it inherits. It is one more run in that CronJob's streak, and
    /// only `Retry` rules count its pods.
    AsRun {
        earlier_runs: Streaks,
        parked_by: Option<Text>,
    },
}

/// A finding, and the rule that decides it.
pub struct RuleMatch<'a> {
    pub finding: Finding,
    pub rule: &'a Rule,
}

pub struct Evaluator<'a> {
    policy: &'a Policy,
    streaks: Streaks,
    counting: Counting,
    /// The workload's, and for a run its CronJob's.
    kinds: Vec<Kind>,
}

/// Which rules are asked for.
#[derive(Clone, Copy, PartialEq)]
pub enum Rules {
    /// Those on trial are passed over.
    InForce,
    /// Only those on trial, where they would decide if they were in force.
    OnTrial,
}

impl Rules {
    fn has(self, rule: &Rule) -> bool {
        rule.is_on_trial == (self == Self::OnTrial)
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(policy: &'a Policy, streaks: Streaks, counting: Counting, kinds: Vec<Kind>) -> Self {
        Self { policy, streaks, counting, kinds }
    }

    /// The findings that hold together now, each with the rule that decides it. Those that none decides are left out.
    pub fn evaluate(&self, findings: &[Finding], which: Rules, now: Time) -> Vec<RuleMatch<'a>> {
        let deciding = findings.iter().zip(self.deciding_rules(findings, which, now));
        deciding.filter_map(|(finding, rule)| Some(RuleMatch { rule: rule?, finding: finding.clone() })).collect()
    }

    /// The rule that decides a failure which has not been recorded yet.
    pub fn rule_for(&self, failure: &Finding) -> Option<&'a Rule> {
        self.deciding_rules(std::slice::from_ref(failure), Rules::InForce, failure.since).pop().flatten()
    }

    /// The rule on trial that would decide it.
    pub fn trial_for(&self, failure: &Finding) -> Option<&'a Rule> {
        if !self.policy.has_rules_on_trial() {
            return None;
        }
        self.deciding_rules(std::slice::from_ref(failure), Rules::OnTrial, failure.since).pop().flatten()
    }

    fn deciding_rules(&self, findings: &[Finding], which: Rules, now: Time) -> Vec<Option<&'a Rule>> {
        let mut deciding = vec![None; findings.len()];
        let rules = self.policy.rules.iter().enumerate();
        for (rule_index, rule) in rules.filter(|(_, rule)| !rule.is_on_trial || which == Rules::OnTrial) {
            let is_ripe = |finding: &Finding| rule.matches(finding, &self.kinds) && now >= self.due_at(rule, finding);
            let ripe: Vec<_> = findings.iter().enumerate().filter(|(_, finding)| is_ripe(finding)).collect();
            let is_weak = |finding: &Finding| finding.doubt.is_some() || rule.only_reports(finding);
            let certain = ripe.iter().filter(|(_, finding)| !is_weak(finding)).count();
            for (at, finding) in ripe {
                // Weak evidence never helps another finding to reach the count.
                let matching = certain + usize::from(is_weak(finding));
                if deciding[at].is_none()
                    && self.in_a_row(rule_index, rule, matching).saturating_add(finding.runs_before) >= rule.count
                {
                    deciding[at] = Some(rule);
                }
            }
        }
        deciding.into_iter().map(|rule| rule.filter(|rule| which.has(rule))).collect()
    }

    /// When the rule's `for` is met. It does not apply to what has failed.
    fn due_at(&self, rule: &Rule, finding: &Finding) -> Time {
        let hold = rule.r#for.unwrap_or(finding.grace(self.policy.stuck_after));
        if finding.failed { Time::UNKNOWN } else { finding.since.after(hold) }
    }

    /// The number to compare with the rule's `count`, given how many findings match the rule now.
    fn in_a_row(&self, rule_index: usize, rule: &Rule, matching: usize) -> u32 {
        let earlier = self.streaks.length(rule_index);
        match &self.counting {
            Counting::Runs => earlier.saturating_add(1),
            Counting::AsRun { earlier_runs, parked_by } if rule.action != RuleAction::Retry => {
                // Parking clears the CronJob's count, and the run that completed it still has to go.
                let has_parked = parked_by.as_ref() == Some(&rule.name);
                if has_parked { u32::MAX } else { earlier_runs.length(rule_index).saturating_add(1) }
            }
            Counting::Pods | Counting::AsRun { .. } => earlier.saturating_add(matching.try_into().unwrap_or(u32::MAX)),
        }
    }

    /// When each `for` runs out.
    pub fn due_times(&self, findings: &[Finding]) -> Wake {
        let mut wake = Wake::default();
        for rule in &self.policy.rules {
            for finding in findings.iter().filter(|finding| rule.matches(finding, &self.kinds)) {
                wake.add(self.due_at(rule, finding));
            }
        }
        wake
    }

    /// Counts a failure toward the rules that it matches, and ends the streaks of the others.
    pub fn record_failure(&mut self, failure: &Finding) {
        for (rule, streak) in self.policy.rules.iter().zip(&mut self.streaks.by_rule) {
            streak.count = if rule.matches(failure, &self.kinds) { streak.count.saturating_add(1) } else { 0 };
        }
    }

    pub fn record_success(&mut self) {
        for streak in &mut self.streaks.by_rule {
            streak.count = 0;
            // One pod's success does not make up for another's failure, but a later run's does.
            if matches!(self.counting, Counting::Runs) {
                streak.forget_failure();
            }
        }
    }

    /// Keeps the latest failure that met a rule until its action is taken, since its pod may be deleted before that.
    pub fn keep_due(&mut self, met: &Rule, failure: &Finding) {
        for (rule, streak) in self.policy.rules.iter().zip(&mut self.streaks.by_rule) {
            if std::ptr::eq(rule, met) {
                (streak.cause, streak.message) = (failure.cause.into(), failure.explanation.to_string().into());
                (streak.pod, streak.failed_at) = (failure.pod_name(), failure.since.known());
            }
        }
    }

    /// The failures that `keep_due` has kept. For a `Retry` rule, it is its `otherwise` that is due.
    pub fn still_due(&self, which: Rules, now: Time) -> Vec<RuleMatch<'a>> {
        let mut due = Vec::new();
        for (rule, streak) in self.policy.rules.iter().zip(&self.streaks.by_rule) {
            if let Some(cause) = Cause::named(&streak.cause).filter(|_| which.has(rule)) {
                let finding = Finding { failed: true, ..Finding::new(cause, now, streak.message.as_str()) };
                due.push(RuleMatch { finding, rule });
            }
        }
        due
    }

    pub fn store(&self, memory: &mut Memory) {
        self.streaks.store(self.policy, memory);
    }
}
