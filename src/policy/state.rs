//! A workload's phase, its cause and what is to be done, in each of its three states: ended, parked or under way.

use super::{
    Cause, Facts,
    actions::{self, DueActions},
    detect,
    finding::Finding,
    outdated,
    resources::EffectiveResources,
    sooner,
};
use crate::{
    api::{ActionState, ActionStatus, Clock, HistoryEntry, Memory, Parked, Phase, RuleAction, Time},
    records::{End, Kind},
};

pub struct State {
    pub phase: Phase,
    /// What best explains the phase.
    pub finding: Option<Finding>,
    pub due: DueActions,
}

impl State {
    /// `new_failures` are the lines that its history is about to get.
    pub fn of(
        facts: &Facts,
        resources: &EffectiveResources,
        new_failures: &[HistoryEntry],
        memory: &mut Memory,
        now: Time,
    ) -> Self {
        // An operator may erase our failure from a workload's status, and copy its child's only later.
        let of_delegate =
            facts.delegate().and_then(|child| child.end()).filter(|end| detect::our_failure(end).is_some());
        let mut state = match (facts.workload.end().or(of_delegate), &facts.workload.parked) {
            (Some(end), _) => ended(facts, end, memory),
            (None, Some(mark)) => parked(facts, mark, resources, memory, now),
            (None, None) => under_way(facts, resources, new_failures, memory, now),
        };
        // Deletion always wins.
        if facts.workload.meta.is_deleting() {
            state.due = DueActions::default();
        }
        state
    }
}

fn taken(action: RuleAction, rule: &str, message: &str) -> ActionStatus {
    ActionStatus { action, rule: rule.into(), outcome: ActionState::Taken, message: message.into() }
}

fn ended(facts: &Facts, end: &End, memory: &mut Memory) -> State {
    let finding = end.failed.then(|| detect::failure_of(facts, end));
    let clock =
        |finding: &Finding| Clock { cause: finding.cause.into(), since: finding.since, pod: finding.pod_name() };
    (memory.clocks, memory.owed_since) = (finding.iter().map(clock).collect(), None);
    let mut due = DueActions::default();
    if let Some((rule, ours)) = detect::our_failure(end) {
        due.actions = actions::see_through(facts, ours.cause, end);
        due.shown = Some((ours, taken(RuleAction::Fail, rule, "It was ended as failed")));
    }
    State { phase: if end.failed { Phase::Failed } else { Phase::Succeeded }, finding, due }
}

fn parked(facts: &Facts, mark: &Parked, resources: &EffectiveResources, memory: &mut Memory, now: Time) -> State {
    detect::track_suspension(facts, memory, now);
    (memory.clocks, memory.owed_since, memory.blocked_runs) = (Vec::new(), None, None);
    let cause = Cause::named(&mark.cause).unwrap_or(Cause::Unknown);
    let finding = Finding::new(cause, mark.since, outdated::explain(mark, &facts.workload));
    let due = DueActions {
        shown: Some((finding.clone(), taken(RuleAction::Park, &mark.rule, "It was parked"))),
        actions: actions::while_parked(facts, mark, resources, now),
        requeue_at: None,
    };
    State { phase: Phase::Outdated, finding: Some(finding), due }
}

fn under_way(
    facts: &Facts,
    resources: &EffectiveResources,
    new_failures: &[HistoryEntry],
    memory: &mut Memory,
    now: Time,
) -> State {
    let blockers = if facts.workload.kind() == Kind::CRON_JOB {
        detect::blockers_of_runs(facts, resources, memory, now)
    } else {
        detect::blockers(facts, resources, new_failures, memory, now)
    };
    let stuck_after = facts.policy().stuck_after;
    let mut due = actions::due_actions(facts, &blockers.findings, &facts.evaluator(memory), memory, now);
    due.requeue_at = sooner(due.requeue_at, blockers.requeue_at, now);
    for finding in &blockers.findings {
        due.requeue_at = sooner(due.requeue_at, finding.overdue_at(stuck_after), now);
    }
    let finding = blockers.findings.into_iter().next();
    let phase = match &finding {
        Some(finding) if finding.is_overdue(stuck_after, now) => Phase::Stuck,
        _ if blockers.running => Phase::Running,
        _ => Phase::Waiting,
    };
    State { phase, finding, due }
}
