//! Facts → findings: what is wrong with a workload, or what it is waiting for.

mod blocked;
mod clocks;
mod cron;
mod ended;
mod operator;
mod outcome;
pub mod refusal;
mod start_up;
mod waiting;

use std::sync::Arc;

pub use blocked::blocked_pod;
pub use clocks::{resumption, wind};
pub use cron::{is_current_run, survey_runs};
pub use ended::{failed_pod, was_cut_short};
pub use operator::may_be_owed;
pub use outcome::{failure_of, our_failure};

use super::{
    Cause,
    facts::{Exit, Facts, Pod, PodFacts},
    resources::Assessment,
    signals::Row,
};
use crate::api::{Memory, Seconds, Text, Time};

/// The most of a raw message that goes into ours.
const MAX_QUOTED: usize = 700;

#[derive(Clone, Debug)]
pub struct Finding {
    pub cause: Cause,
    pub message: String,
    pub since: Time,
    /// `since` is only a time before it began.
    pub estimated: bool,
    /// A stored clock that is older than this belongs to an earlier spell.
    pub not_before: Time,
    pub pod: Option<Arc<Pod>>,
    pub container: Text,
    /// What Kubernetes itself said.
    pub raw: Text,
    /// Something has failed, as opposed to being held up.
    pub failed: bool,
    /// Why the evidence is too weak to act on. It is still reported.
    pub doubt: Option<&'static str>,
    /// We worked it out ourselves, so we can see when it is gone.
    pub checkable: bool,
    /// For a CronJob's finding that is really one of its runs': whether that run is of the present template.
    pub of_current_run: Option<bool>,
}

impl Finding {
    pub fn new(cause: Cause, since: Time, message: impl Into<String>) -> Self {
        Self {
            cause,
            message: message.into(),
            since,
            estimated: since.known().is_none(),
            not_before: Time::UNKNOWN,
            pod: None,
            container: Text::EMPTY,
            raw: Text::EMPTY,
            failed: false,
            doubt: None,
            checkable: false,
            of_current_run: None,
        }
    }

    /// `Pod "p" (container "c", node "n") <what>: <raw>. <fix>`
    fn of_pod(pod: &Arc<Pod>, container: &Text, what: &str, raw: &str, row: Row, since: Time) -> Self {
        let places = [("container", container), ("node", &pod.node)];
        let places: Vec<_> = places
            .iter()
            .filter(|(_, name)| !name.is_empty())
            .map(|(place, name)| format!("{place} {name:?}"))
            .collect();
        let places = if places.is_empty() { String::new() } else { format!(" ({})", places.join(", ")) };
        let message = sentence(&format!("Pod {:?}{places} {what}", pod.name()), raw, row.fix);
        Self {
            pod: Some(pod.clone()),
            container: container.clone(),
            raw: raw.into(),
            ..Self::new(row.cause, since, message)
        }
    }

    pub fn estimated(self) -> Self {
        Self { estimated: true, ..self }
    }

    fn doubted(self, why: &'static str) -> Self {
        Self { doubt: Some(why), ..self }
    }

    pub fn pod_name(&self) -> Text {
        self.pod.as_ref().map(|pod| pod.name().clone()).unwrap_or_default()
    }

    /// When it makes its workload `Stuck`.
    pub fn overdue_at(&self, stuck_after: Seconds) -> Option<Time> {
        (!self.cause.is_waiting()).then(|| self.since.after(stuck_after))
    }

    pub fn is_overdue(&self, stuck_after: Seconds, now: Time) -> bool {
        self.overdue_at(stuck_after).is_some_and(|at| now >= at)
    }
}

fn sentence(what: &str, raw: &str, fix: &str) -> String {
    let raw = Text::abridge(raw.trim_end_matches(['.', ' ']), MAX_QUOTED);
    let (colon, stop) = (if raw.is_empty() { "" } else { ": " }, if fix.is_empty() { "" } else { ". " });
    format!("{what}{colon}{raw}{stop}{fix}")
}

fn exit_phrase(exit: &Exit) -> String {
    match exit.reason.as_str() {
        "" | "Error" => format!("exited with code {}", exit.code),
        reason => format!("exited with code {} ({reason})", exit.code),
    }
}

/// The node of each pod that a node is to blame for.
pub fn node_faults(facts: &Facts, now: Time) -> Vec<(Text, Cause)> {
    let fault = |each: &PodFacts| {
        let finding =
            if each.pod.has_ended() { failed_pod(each, facts.policy()) } else { blocked_pod(each, facts, now) }?;
        (finding.cause.blames_node() && !each.pod.node.is_empty()).then(|| (each.pod.node.clone(), finding.cause))
    };
    facts.pods.iter().filter_map(fault).collect()
}

/// What holds up a workload that has not ended.
pub struct Survey {
    /// The one to show comes first.
    pub findings: Vec<Finding>,
    pub running: bool,
    /// When a finding may appear although no object changes.
    pub look_again: Option<Time>,
}

/// Finds what holds a workload up now, and brings the clocks in `memory` up to date.
pub fn survey(facts: &Facts, assessment: &Assessment, memory: &mut Memory, now: Time) -> Survey {
    let resumed = resumption(facts, memory, now);
    let held = waiting::held_back(facts);
    let managed_here = facts.workload.managed_by.is_empty();
    let active = managed_here && !facts.workload.suspended;
    let mut findings = Vec::new();
    let mut look_again = None;
    if active {
        let replaced = waiting::missing_pods(facts) == 0 && facts.pods().any(|pod| pod.is_live());
        for pod in facts.pods.iter().filter(|pod| !pod.pod.has_ended()) {
            // A terminating pod holds nothing up while its replacement is there.
            if pod.pod.is_live() || !replaced {
                findings.extend(blocked_pod(pod, facts, now));
                look_again = super::sooner(look_again, Some(pod.pod.meta.deleted), now);
            }
        }
        // An MPIJob leaves a failed worker in place, and waits for it for ever.
        let left_in_place = facts.pods.iter().filter(|pod| facts.is_left_in_place(&pod.pod));
        findings.extend(left_in_place.filter_map(|pod| failed_pod(pod, facts.policy())));
        findings.extend(refusal::refused(facts, assessment, resumed));
    }
    if let Some(violation) = assessment.finding(facts).filter(|_| managed_here) {
        refusal::add_computed(&mut findings, violation, facts);
    }
    let gang = waiting::gang(facts).filter(|_| active);
    findings.extend(held.into_iter().chain(gang));
    let running = active && waiting::is_running(facts);
    if running {
        findings.retain(|finding| finding.cause != Cause::Starting);
    }
    findings.extend(waiting::backing_off(facts).filter(|_| active && findings.is_empty() && !running));
    let explained = findings.iter().any(|finding| finding.cause != Cause::Starting);
    let debt = operator::debt(facts, memory, explained, resumed, now);
    findings.extend(debt.findings);
    if findings.is_empty() && !running {
        findings.push(waiting::starting(facts, resumed));
    }
    wind(&mut findings, facts, memory, resumed, now);
    Survey { findings, running, look_again: super::sooner(look_again, debt.due, now) }
}
