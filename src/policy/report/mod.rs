//! The last stage: what people are told, in a guard's status and history, a policy's status, and Events.

mod events;
mod guard;
mod history;
pub mod keep_for;
pub mod lost_time;
mod message;
mod next_pods;
pub mod notices;
pub mod output;
mod policy;
pub mod rescue;
mod retries_protected;

use super::{
    Action, Cause, Facts,
    act::{Plan, gate},
    count::{FreeRetry, Tally},
    detect::Findings,
};
use crate::api::{ActionStatus, GuardStatus, Memory, Phase, Text, Time};
pub use events::{EventType, NewEvent};
use history::NewHistory;
pub use policy::{Reachability, policy_status};

#[derive(Debug, Default)]
pub struct Decision {
    pub status: GuardStatus,
    /// To be taken before the status is stored, since only the last status shows that they are due.
    pub before_status: Vec<Action>,
    /// In the order in which they are to be taken, once the status is stored.
    pub actions: Vec<Action>,
    pub events: Vec<NewEvent>,
    /// What has newly come of rules, with the causes that they matched. For the metrics.
    pub new_outcomes: Vec<(Text, ActionStatus)>,
    /// The causes of the free retries that were newly counted. For the metrics.
    pub new_free_retries: Vec<Cause>,
    /// Whether only the next attempt of a kubelet or a controller can show that its cause still holds.
    pub awaits_confirmation: bool,
    /// When the decision may change although no object does.
    pub requeue_at: Option<Time>,
}

impl Decision {
    /// Whether nothing can follow from storing its status, as for a workload that has had no trouble but a wait.
    pub fn is_uneventful(&self) -> bool {
        let GuardStatus { phase, history, notices, decision, more_memory, avoided_nodes, runs, .. } = &self.status;
        let has_only_waited =
            history.iter().all(|line| *phase == Phase::Waiting && line.node.is_empty() && line.decision.is_none());
        let has_no_story = has_only_waited && notices.is_empty() && decision.is_none() && runs.is_none();
        let changes_no_pod = more_memory.is_empty() && avoided_nodes.is_empty();
        has_no_story && changes_no_pod && self.actions.is_empty() && self.before_status.is_empty()
    }
}

pub fn report(facts: &Facts, tally: Tally, findings: Findings, plan: Plan, now: Time) -> Decision {
    let mut next_pods = findings.next_pods.clone();
    if plan.gives_up_avoidance {
        next_pods.lift_avoidance();
    }
    if plan.gives_up_memory {
        next_pods.lift_memory(now);
    }
    let (shown, mut history) = (findings.shown(), NewHistory::of(&tally));
    let (lost, next_count) = lost_time::count(facts, &findings, &tally.new_free_retries, now);
    let mut status = GuardStatus {
        message: message::of_guard(facts, &findings, &next_pods, now),
        free_retries: tally.free_retries,
        lost,
        culprit: findings.culprit.clone().map(Box::new),
        rescue: rescue::of(facts, &findings, tally.free_retries),
        avoided_nodes: next_pods.avoided,
        keep_node: next_pods.kept_from,
        more_memory: next_pods.memory,
        memory: Memory {
            change_refused: next_pods.refused_at,
            opinion: next_pods.opinion.map(Box::new),
            unsteered: next_pods.is_unsteered,
            ..findings.memory.clone()
        },
        ..guard::of_guard(facts, &findings, &plan, &history, now)
    };
    output::keep(&mut status, shown, facts);
    history.add_changes(facts, shown, &plan, &status, now);
    status.history = history.after(facts.previous.as_deref());

    let mut wake = plan.wake;
    status.notices = notices::of(facts, &status, shown, &mut wake, now);
    wake.merge(&tally.wake);
    wake.merge(&findings.wake);
    wake.add(next_count);
    let cause_of = |retry: &FreeRetry| Cause::named(&retry.cause).unwrap_or(Cause::Unknown);
    Decision {
        events: events::events(facts, &status, &history, &tally.failures, now),
        status,
        before_status: plan.before_status,
        actions: plan.actions,
        new_outcomes: history.outcomes(),
        new_free_retries: tally.new_free_retries.iter().map(cause_of).collect(),
        awaits_confirmation: shown.is_some_and(|it| !gate::is_confirmed(it, facts.policy().stuck_after, now)),
        requeue_at: wake.first_after(now),
    }
}

pub fn unreadable(facts: &Facts, error: &Text, now: Time) -> Decision {
    Decision { status: guard::of_unread(facts, error, now), ..Decision::default() }
}
