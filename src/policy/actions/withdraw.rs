//! A pod's node affinity cannot be loosened. So a pod that ours keeps waiting is made again without it, for free.

use super::{Action, retry::hung};
use crate::{
    api::{Seconds, Time, Truth},
    policy::{
        Facts,
        fit::{Capacity, Room},
        sooner,
    },
    records::{Deletion, Node, Pod},
};

const PATIENCE: Seconds = 300;
/// Going back to a `Suspect` node would only use up a retry.
const PATIENCE_IF_SUSPECT: Seconds = 3600;

/// Whether its owner makes it again, at no charge, if we end it before it has a node.
pub fn can_withdraw(pod: &Pod, facts: &Facts) -> bool {
    facts.owner_of(pod).is_some_and(|owner| match owner.abilities.deletion {
        _ if owner.job_terms.is_some() => true,
        Deletion::Unstarted | Deletion::UnstartedOrFailedWorker => true,
        Deletion::AnyRoleBut(role) => pod.role != role,
        Deletion::None | Deletion::Runner => false,
    })
}

/// Whatever the rules and the mode are by now. Returns what is due, and when the next is.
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

fn due_at(pod: &Pod, facts: &Facts, now: Time) -> Option<Time> {
    let (details, nodes) = (pod.details(), &facts.needs.nodes);
    let changes = details.changes.as_ref().filter(|it| !it.avoided_nodes.is_empty() && can_withdraw(pod, facts))?;
    let since = details.unschedulable.as_ref()?.time.max(pod.meta.created);
    // The wait must not be what makes it miss a deadline.
    let deadline = facts.family().filter_map(|member| member.deadline).min();
    let after = |patience: Seconds| since + deadline.map_or(patience, |it| patience.min(Seconds::from(it) / 10));
    if !changes.is_avoidance_required {
        // Older versions of Karpenter launch no node for a pod that even prefers one by its name.
        return nodes.iter().any(|node| node.is_karpenters()).then_some(after(PATIENCE));
    }
    if now < after(PATIENCE) || nodes.is_empty() {
        return Some(after(PATIENCE));
    }
    // It loses its place in the scheduler's queue, which is for nothing if those nodes would not take it either.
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
