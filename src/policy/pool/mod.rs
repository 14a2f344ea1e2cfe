//! One pass over a `RunnerPool`.
//!
//! The status is stored before any pod is created or deleted, and all state is in it, so a crash
//! between two writes only repeats a pass.

mod runners;

use std::sync::Arc;

use super::{
    Announcement, Cause, Finding, Policy,
    facts::{Facts, Pod, PodFacts, PodPhase, Workload},
    findings::{self, refusal},
    outdated, plan,
    resources::{self, Assessment},
    sooner,
    tally::{Ending, Ledger, Stamp, Streaks},
};
use crate::api::{
    Action, Backoff, Conditions, PoolPhase, PoolStatus, Refusal, RunnerPoolSpec, Seconds, StoppedBy, Text, Time, names,
};

const DEFAULT_MIN_RUN_TIME: Seconds = 10;
const FIRST_BACKOFF: Seconds = 5;
const MAX_BACKOFF: Seconds = 300;

#[derive(Debug)]
pub struct Pool {
    pub workload: Arc<Workload>,
    pub spec: RunnerPoolSpec,
    pub status: PoolStatus,
    pub policy: Arc<Policy>,
    /// The fingerprint of the listener's template, if it has one.
    pub listener: Option<Text>,
}

#[derive(Debug, Default)]
pub struct PoolDecision {
    pub status: PoolStatus,
    /// The release annotation has done its work, or was not needed.
    pub clear_release: bool,
    pub delete: Vec<Arc<Pod>>,
    pub create_runners: u32,
    pub create_listener: bool,
    pub announcements: Vec<Announcement>,
    pub look_again: Option<Time>,
}

/// What a runner made now is annotated with.
pub fn origin(status: &PoolStatus) -> String {
    format!("{}/{}", status.revision, status.memory.template)
}

fn is_runner(pod: &Pod) -> bool {
    pod.role != names::LISTENER
}

fn back_off(status: &mut PoolStatus, now: Time) {
    // Runners that were started together fail together, and that is one round.
    if status.backoff.as_ref().is_none_or(|backoff| now >= backoff.until) {
        let failures = status.backoff.as_ref().map_or(0, |backoff| backoff.failures).min(1000);
        status.backoff =
            Some(Backoff { failures: failures + 1, until: now + (FIRST_BACKOFF << failures.min(10)).min(MAX_BACKOFF) });
    }
}

/// The status after the API server has answered an attempt to create a runner.
pub fn after_creation(status: &PoolStatus, refused: Option<&str>, now: Time) -> PoolStatus {
    let mut status = status.clone();
    status.refusal = refused.map(|message| {
        let same = status
            .refusal
            .as_ref()
            .filter(|old| refusal::explain(&old.message).cause == refusal::explain(message).cause);
        Refusal { message: message.into(), since: same.map_or(now, |old| old.since), last: now }
    });
    if refused.is_some() {
        back_off(&mut status, now);
    }
    status
}

impl Pool {
    /// `enabled`: whether jobwarden may create pods in the pool's namespace.
    pub fn decide(&self, facts: &Facts, enabled: bool, now: Time) -> PoolDecision {
        let mut decision = PoolDecision { status: self.status.clone(), ..PoolDecision::default() };
        let status = &mut decision.status;
        status.revision = status.revision.max(1);
        let not_enabled = format!(
            "Runner pools are not enabled in namespace {:?}: add it to --runner-pools",
            self.workload.meta.key.namespace
        );
        let obstacle = self
            .policy
            .error
            .clone()
            .map(|error| ("Invalid", error))
            .or((!enabled).then_some(("NotEnabled", not_enabled)));
        if let Some((reason, message)) = obstacle {
            let mut conditions = Conditions::new(&self.status.conditions, self.workload.generation, now);
            conditions.set("Ready", false, reason, &*message);
            conditions.keep("Outdated");
            (status.conditions, status.message) = (conditions.list, message.into());
            return decision;
        }
        if self.workload.meta.is_deleting() {
            return decision;
        }
        let assessment = resources::assess(facts);
        self.release(facts, &assessment, &mut decision);
        let (findings, replace) = self.examine(facts, &assessment, &mut decision, now);
        runners::scale(self, facts, replace, &mut decision, now);
        self.describe(findings.first(), &mut decision.status, now);
        decision.clear_release = self.workload.release_requested;
        decision
    }

    fn release(&self, facts: &Facts, assessment: &Assessment, decision: &mut PoolDecision) {
        let status = &mut decision.status;
        let template = outdated::fingerprint(facts);
        let released = status.parked.as_ref().and_then(|parked| outdated::release(parked, facts, assessment, false));
        if let Some(reason) = released {
            (status.parked, status.revision) = (None, status.revision.saturating_add(1));
            let message = format!("Released at revision {}: {reason}", status.revision);
            decision.announcements.push(Announcement::new("Released", false, message, status.revision));
        }
        if released.is_some() || status.memory.template != template {
            (status.backoff, status.refusal, status.memory.template) = (None, None, template);
            status.memory.clocks.clear();
        }
    }

    /// Counts ended runners, backs off and parks. Returns the findings, and the runners that a rule replaces.
    fn examine(
        &self,
        facts: &Facts,
        assessment: &Assessment,
        decision: &mut PoolDecision,
        now: Time,
    ) -> (Vec<Finding>, Vec<Arc<Pod>>) {
        let status = &mut decision.status;
        let origin = origin(status);
        let is_current = |pod: &Pod| is_runner(pod) && pod.details().origin == origin.as_str();
        let streaks = Streaks::new(&self.policy, &status.memory.template, status.revision);
        let ledger = Ledger::read(&status.memory);
        let ended = facts
            .pods
            .iter()
            .filter(|each| each.pod.has_ended() && each.pod.phase != PodPhase::Vanished && is_runner(&each.pod));
        let mut endings = Vec::new();
        let (mut worked, mut in_vain) = (false, false);
        for each in ended.filter(|each| !ledger.has(Stamp::of_pod(&each.pod))) {
            let failure = findings::failed_pod(each, &self.policy);
            if is_current(&each.pod) && !findings::was_cut_short(&each.pod) {
                *(if failure.is_some() || self.ended_at_once(&each.pod) { &mut in_vain } else { &mut worked }) = true;
            }
            endings.push(Ending { stamp: Stamp::of_pod(&each.pod), failure, current: is_current(&each.pod) });
        }
        streaks.count(ledger, endings, &mut status.memory, false, |_, length| length);
        if in_vain {
            back_off(status, now);
        } else if worked || status.backoff.as_ref().is_some_and(|backoff| now > backoff.until + 2 * MAX_BACKOFF) {
            status.backoff = None;
        }
        if status.parked.is_some() {
            status.memory.streaks.clear();
            return Default::default();
        }

        let live = facts.pods.iter().filter(|each| each.pod.is_live() && is_current(&each.pod));
        let mut findings: Vec<_> = live.filter_map(|each| findings::blocked_pod(each, facts, now)).collect();
        if let Some(mut refused) =
            status.refusal.as_ref().and_then(|refusal| refusal::of_message(&refusal.message, refusal.since, facts))
        {
            if let Some(computed) = assessment.finding(facts).filter(|computed| computed.cause == refused.cause) {
                (refused.message, refused.checkable) = (computed.message, true);
            }
            findings.push(refused);
        }
        findings::wind(&mut findings, facts, &mut status.memory, Time::UNKNOWN, now);
        let in_a_row = |rule: &_, matching: u32| streaks.length(rule, &status.memory).saturating_add(matching);
        let (blocking, look_again) = plan::deciding(&findings, &self.policy, in_a_row, now);
        decision.look_again = sooner(decision.look_again, look_again, now);
        let mut ruled = streaks.due(&status.memory, now);
        ruled.extend(blocking.into_iter().filter(|(finding, _)| finding.doubt.is_none()));

        // A release that was asked for must be used up first, or it would undo this parking at once.
        let parking = ruled.iter().find(|(_, rule)| rule.action == Action::Park && !self.workload.release_requested);
        if let Some((finding, rule)) = parking {
            let mark = outdated::mark(finding, rule, facts, StoppedBy::Jobwarden, now);
            decision.announcements.push(Announcement::new(
                "Outdated",
                true,
                outdated::explain(&mark, &self.workload),
                status.revision,
            ));
            (status.parked, status.backoff, status.refusal) = (Some(mark), None, None);
            (status.memory.streaks, status.memory.clocks) = Default::default();
        }
        // A runner has no budget to spare, so `Retry` and `Fail` both come to replacing it.
        let replaced = ruled
            .into_iter()
            .filter(|(finding, rule)| matches!(rule.action, Action::Retry | Action::Fail) && !finding.failed);
        let replace: Vec<_> = replaced
            .filter_map(|(finding, _)| finding.pod.filter(|pod| finding.cause == Cause::NodeLost || !pod.is_working()))
            .collect();
        if !replace.is_empty() {
            back_off(status, now);
        }
        findings.extend(self.listener_trouble(facts, now).into_iter().chain(self.last_failure(facts, status)));
        findings.sort_by_key(|finding| finding.cause == Cause::Starting);
        (findings, replace)
    }

    fn ended_at_once(&self, pod: &Pod) -> bool {
        let min = self.spec.min_run_time.as_ref().and_then(|time| time.seconds().ok()).unwrap_or(DEFAULT_MIN_RUN_TIME);
        let started = pod.containers.iter().filter_map(|container| container.exit()?.started.known()).max();
        pod.ended() - started.unwrap_or(pod.started.or(pod.meta.created)) < min
    }

    /// Shown, and never a reason to park: the listener's template is not part of the fingerprint.
    fn listener_trouble(&self, facts: &Facts, now: Time) -> Option<Finding> {
        let listener = facts.pods.iter().find(|each| !is_runner(&each.pod) && each.pod.is_live())?;
        findings::blocked_pod(listener, facts, now)
    }

    fn last_failure(&self, facts: &Facts, status: &PoolStatus) -> Option<Finding> {
        let until = status.backoff.as_ref()?.until;
        let failed = |each: &&PodFacts| {
            each.pod.phase == PodPhase::Failed && each.pod.details().origin == origin(status).as_str()
        };
        let last = facts.pods.iter().filter(failed).max_by_key(|each| (each.pod.ended(), each.pod.name()));
        let why = last
            .and_then(|each| findings::failed_pod(each, &self.policy))
            .map_or("Runners ended at once".into(), |finding| finding.message);
        Some(Finding::new(Cause::BackingOff, until, format!("{why}. No runner starts before {until}")))
    }

    fn describe(&self, finding: Option<&Finding>, status: &mut PoolStatus, now: Time) {
        let is_full = status.running >= status.desired;
        let finding = finding.filter(|finding| !is_full || !finding.cause.is_routine());
        (status.phase, status.cause, status.message) = match (&status.parked, finding) {
            (Some(parked), _) => {
                (PoolPhase::Outdated, parked.cause.clone(), outdated::explain(parked, &self.workload).into())
            }
            (None, finding) => {
                let phase =
                    if status.running > 0 || status.desired == 0 { PoolPhase::Running } else { PoolPhase::Pending };
                let (cause, message) =
                    finding.map(|finding| (finding.cause.into(), finding.message.as_str().into())).unwrap_or_default();
                (phase, cause, message)
            }
        };
        let mut conditions = Conditions::new(&self.status.conditions, self.workload.generation, now);
        let is_ready = status.phase == PoolPhase::Running;
        let reason = status.cause.clone().or(|| if is_ready { "Running" } else { "Starting" }.into());
        conditions.set("Ready", is_ready, &reason, status.message.clone());
        match status.parked {
            Some(_) => conditions.set("Outdated", true, &reason, status.message.clone()),
            None => conditions.set("Outdated", false, "NotParked", ""),
        }
        status.conditions = conditions.list;
    }
}
