//! The fields and conditions of a guard's status.

use super::{history::NewHistory, retries_protected};
use crate::{
    api::{ActionState, ActionStatus, Condition, Conditions, GuardStatus, Memory, Phase, Text, Time, Truth},
    policy::{
        Cause, Facts,
        act::Plan,
        detect::{Findings, no_progress},
        resources,
    },
};

/// A guard whose spec is edited is made anew, so its `metadata.generation` is always 1.
const GUARD_GENERATION: i64 = 1;
const OPERATOR_ALIVE: &str = "OperatorAlive";

/// All of the status that follows from the findings and the plan, but its message.
pub fn of_guard(facts: &Facts, findings: &Findings, plan: &Plan, history: &NewHistory, now: Time) -> GuardStatus {
    let finding = findings.shown();
    GuardStatus {
        phase: findings.phase,
        cause: finding.map(|finding| finding.cause.into()).unwrap_or_default(),
        class: finding.map(|finding| finding.cause.class()),
        since: finding.map_or_else(|| phase_since(facts, findings.phase), |finding| finding.since).or(now).known(),
        policy: facts.policy().label.clone(),
        mode: facts.policy.is_some().then(|| facts.mode()),
        decision: shown_action(facts, findings, plan, history),
        revision: facts.workload.revision_number(),
        resources: findings.resources.report(facts),
        runs: findings.runs.as_ref().map(|runs| Box::new(runs.record.clone())),
        conditions: conditions(facts, findings, now),
        ..GuardStatus::default()
    }
}

/// Of a workload that cannot be read. All that its guard has counted stays, and so does a phase that lasts.
pub fn of_unread(facts: &Facts, error: &Text, now: Time) -> GuardStatus {
    let previous = facts.previous.as_deref().cloned().unwrap_or_default();
    if previous.phase.is_final() || previous.phase == Phase::Outdated {
        return previous;
    }
    let message = format!("It is not judged, and nothing is done to it, since it cannot be read. {error}");
    let mut conditions = Conditions::new(&previous.conditions, GUARD_GENERATION, now);
    conditions.set("Progressing", Truth::Unknown, "Unreadable", message.as_str());
    GuardStatus {
        phase: Phase::Waiting,
        since: previous.since.filter(|_| previous.message == message.as_str()).or(Some(now)),
        message: message.into(),
        policy: facts.policy().label.clone(),
        mode: facts.policy.is_some().then(|| facts.mode()),
        revision: previous.revision.max(facts.workload.revision_number()),
        conditions: conditions.list,
        free_retries: previous.free_retries,
        avoided_nodes: previous.avoided_nodes,
        keep_node: previous.keep_node,
        more_memory: previous.more_memory,
        lost: previous.lost,
        notices: previous.notices,
        output: previous.output,
        output_source: previous.output_source,
        culprit: previous.culprit,
        history: previous.history,
        // What was due under the earlier policy is not under this one, and no finding is known to have lasted.
        memory: Memory { clocks: Vec::new(), streaks: Vec::new(), owed_since: None, ..previous.memory },
        ..GuardStatus::default()
    }
}

fn shown_action(facts: &Facts, findings: &Findings, plan: &Plan, history: &NewHistory) -> Option<ActionStatus> {
    if let Some((_, status)) = plan.shown.as_ref().or(plan.tried.as_ref()) {
        return Some(status.clone());
    }
    // What came of a failed pod is shown until something else happens.
    let is_backing_off = findings.shown().is_some_and(|finding| finding.cause == Cause::BackingOff);
    if findings.phase != Phase::Failed && !is_backing_off {
        return None;
    }
    let stored = facts.previous.as_ref().and_then(|old| old.decision.as_ref());
    let newest = history.lines().iter().rev().find_map(|line| line.decision.as_ref());
    newest.or(stored.filter(|status| status.outcome != ActionState::Delayed)).cloned()
}

fn phase_since(facts: &Facts, phase: Phase) -> Time {
    let unchanged = facts.previous.as_ref().filter(|old| old.phase == phase).and_then(|old| old.since);
    let pods = facts.runs.iter().chain([facts]).flat_map(Facts::pods).filter(|pod| pod.is_working());
    let started = || pods.map(|pod| pod.started.or(pod.meta.created)).min().unwrap_or(facts.workload.progress.started);
    facts.workload.end().and_then(|end| end.time.known()).or(unchanged).unwrap_or_else(started)
}

fn conditions(facts: &Facts, findings: &Findings, now: Time) -> Vec<Condition> {
    let previous = facts.previous.as_ref().map_or(&[][..], |old| &old.conditions);
    let mut conditions = Conditions::new(previous, GUARD_GENERATION, now);
    let phase = findings.phase.to_string();
    let reason = findings.shown().map_or(&*phase, |finding| finding.cause.name());
    let message = &*findings.shown().map(|finding| finding.explanation.to_string()).unwrap_or_default();
    conditions.set("Progressing", findings.phase == Phase::Running, reason, message);
    if findings.phase.is_final() && previous.len() > 1 {
        // What happens to the cluster after a workload has ended is no reason to write its guard.
        for r#type in [OPERATOR_ALIVE, resources::CONDITION, retries_protected::CONDITION, no_progress::CONDITION] {
            conditions.keep(r#type);
        }
    } else {
        set_operator_alive(facts, &mut conditions);
        findings.resources.set_condition(facts, &mut conditions);
        retries_protected::set_condition(facts, &mut conditions);
        no_progress::set_condition(facts, &mut conditions);
    }
    match findings.phase {
        Phase::Outdated => conditions.set("Outdated", true, reason, message),
        _ => conditions.set("Outdated", false, "NotParked", ""),
    }
    conditions.list
}

fn set_operator_alive(facts: &Facts, conditions: &mut Conditions) {
    // Kueue is not its operator, and shows only as a cause.
    let mut own = facts.operators.iter().filter(|operator| !operator.is_queue());
    let Some(operator) = own.clone().find(|operator| operator.alive == Truth::False).or_else(|| own.next()) else {
        return;
    };
    // The evidence stays on the probe: a change of its wording must not rewrite every guard.
    let (reason, says) = match operator.alive {
        Truth::True => ("OperatorAlive", "shows that its operator is alive"),
        Truth::False => ("OperatorDown", "shows that its operator is down"),
        Truth::Unknown => ("NoEvidence", "does not show whether its operator is alive"),
    };
    conditions.set(OPERATOR_ALIVE, operator.alive, reason, format!("OperatorProbe \"{}\" {says}", operator.probe));
}
