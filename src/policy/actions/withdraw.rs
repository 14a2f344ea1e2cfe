//! A pod's node affinity cannot be loosened, nor its size reduced. So a pod that our change keeps waiting is made again
//! without it, for free.

use std::sync::Arc;

use super::{Action, retry::hung};
use crate::{
    api::{Seconds, Time, Truth},
    policy::{
        Facts,
        fit::{Capacity, Room},
        sooner,
    },
    records::{Deletion, Node, OurChanges, Pod, Workload},
};

const PATIENCE: Seconds = 300;
/// Longer, since going back to a `Suspect` node would only use up a retry.
const PATIENCE_IF_SUSPECT: Seconds = 3600;
/// Longer, since the pod has already run out of memory at its template's size.
const PATIENCE_FOR_MEMORY: Seconds = 1800;

/// Whether its owner makes it again, at no charge, if we end it before it has a node.
pub fn can_withdraw(pod: &Pod, facts: &Facts) -> bool {
    facts.owner_of(pod).is_some_and(|owner| match owner.abilities.deletion {
        _ if owner.job_terms.is_some() => true,
        Deletion::Unstarted | Deletion::UnstartedOrFailedWorker => true,
        Deletion::AnyRoleBut(role) => pod.role != role,
        Deletion::None | Deletion::Runner => false,
    })
}

/// The withdrawals that are due, and when the next is. They undo our own change, so no rule or mode is asked.
pub fn withdrawals(facts: &Facts, now: Time) -> (Vec<Action>, Option<Time>) {
    let may_delete = hung::marked_pod(facts).is_none();
    let left_over = facts.withdrawn.iter().filter(|pod| may_delete && !pod.gone && !pod.meta.is_deleting());
    let (mut actions, mut next_due): (Vec<_>, _) =
        (left_over.map(|pod| Action::Stop(pod.meta.clone())).collect(), None);
    let is_operator_down = facts.operators.first().is_some_and(|operator| operator.alive == Truth::False);
    if facts.workload.end().is_some() || facts.workload.suspended || is_operator_down {
        return (actions, None);
    }
    for pod in facts.pods().filter(|pod| pod.is_turned_down()) {
        let Some(due) = due_at(pod, facts, now) else { continue };
        if now >= due {
            actions.push(Action::Withdraw(pod.clone()));
        }
        next_due = sooner(next_due, Some(due), now);
    }
    (actions, next_due)
}

/// When a wait that began at `since` is given up: after `patience`, but within a tenth of the time that was left until
/// any `activeDeadlineSeconds`.
fn after(since: Time, patience: Seconds, facts: &Facts) -> Time {
    let end = |member: &Arc<Workload>| {
        Some(member.progress.started.or(member.meta.created) + Seconds::from(member.deadline?))
    };
    since + facts.family().filter_map(end).map(|end| (end - since).max(0) / 10).fold(patience, Seconds::min)
}

/// When to give up the raised memory limit, in a wait that began at `since`. Never while an enlarged pod has a node.
pub fn gives_up_memory_at(since: Time, facts: &Facts) -> Option<Time> {
    let is_enlarged = |pod: &Pod| pod.details().changes.as_ref().is_some_and(|it| !it.memory_limits.is_empty());
    let has_room = facts.pods().any(|pod| is_enlarged(pod) && pod.is_live() && !pod.node.is_empty());
    (!has_room).then(|| after(since, PATIENCE_FOR_MEMORY, facts))
}

fn due_at(pod: &Pod, facts: &Facts, now: Time) -> Option<Time> {
    let details = pod.details();
    let changes = details.changes.as_ref().filter(|_| can_withdraw(pod, facts))?;
    let since = details.unschedulable.as_ref()?.time.max(pod.meta.created);
    let for_memory = || gives_up_memory_at(since, facts).filter(|_| !changes.memory_limits.is_empty());
    if changes.avoided_nodes.is_empty() {
        return for_memory();
    }
    for_avoidance(pod, changes, since, facts, now).or_else(for_memory)
}

fn for_avoidance(pod: &Pod, changes: &OurChanges, since: Time, facts: &Facts, now: Time) -> Option<Time> {
    let (details, nodes) = (pod.details(), &facts.needs.nodes);
    let after = |patience| after(since, patience, facts);
    if !changes.is_avoidance_required {
        // Older versions of Karpenter launch no node for a pod that even prefers one by its name.
        return nodes.iter().any(|node| node.is_karpenters()).then_some(after(PATIENCE));
    }
    if now < after(PATIENCE) || nodes.is_empty() {
        return Some(after(PATIENCE));
    }
    // A withdrawn pod loses its place in the scheduler's queue, which pays only if an avoided node would take it.
    let (room, demands) = (Room::new(pod, facts), details.demands.as_ref()?);
    let could_go_to = |is_meant: &dyn Fn(&Node) -> bool| {
        let is_left_out = |node: &Node| !changes.avoided_nodes.contains(node.name()) || !is_meant(node);
        room.capacity_now(demands, is_left_out) > Capacity::NoPod
    };
    let is_suspect = |node: &Node| facts.needs.suspects.contains(node.name());
    let has_a_choice = room.capacity_now(demands, |node| changes.avoided_nodes.contains(node.name())) > Capacity::NoPod;
    if could_go_to(&|node| !is_suspect(node) || !has_a_choice) {
        Some(after(PATIENCE))
    } else {
        could_go_to(&|node| node.quarantined_until().is_none()).then_some(after(PATIENCE_IF_SUSPECT))
    }
}
