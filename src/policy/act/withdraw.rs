//! A pod's node affinity cannot be loosened, nor its size reduced. So a pod that our change keeps waiting is made again
//! without it, for free.

use std::{collections::HashMap, sync::Arc};

use super::{no_progress, plan::Plan};
use crate::{
    api::{Seconds, Time, Truth},
    policy::{
        Action, Cause, Facts, Write,
        detect::Findings,
        facts::peers,
        retry::{
            Capacity, Room,
            back_off::{LastRetry, before_deadline},
            budget,
            more_memory::is_enlarged,
        },
    },
    records::{Deletion, Node, OurChanges, Pod},
};

/// Only for a Job that would have failed already without us.
const LONG_PATIENCE: Seconds = 3600;
const MAX_PATIENCE_FOR_MEMORY: Seconds = 1800;
/// A change to a Node triggers no reconcile of the workloads that have no pod on it.
const NODE_POLL: Seconds = 10;

/// Whether its owner makes it again, at no charge, if we end it before it has a node.
pub fn can_withdraw(pod: &Pod, facts: &Facts) -> bool {
    facts.owner_of(pod).is_some_and(|owner| match owner.abilities.deletion {
        _ if owner.meta.is_deleting() => false,
        _ if owner.job_terms.is_some() => true,
        Deletion::Unstarted | Deletion::UnstartedOrFailedWorker => true,
        Deletion::AnyRoleBut(role) => pod.role != role && !may_stop_a_peer(pod, facts),
        Deletion::None | Deletion::Runner => false,
    })
}

/// The peers of a pod that is only being created may be at work by the time that it is turned down.
fn may_stop_a_peer(pod: &Pod, facts: &Facts) -> bool {
    !pod.details().replica.is_empty() && (!pod.is_turned_down() || peers::has_working_peer(pod, facts))
}

/// Gives up the changes that keep its pods waiting. That undoes our own doing, so no rule or mode is asked.
///
/// The guard is stored before a pod is withdrawn, so the webhook sees what is given up when the next is created.
pub fn waiting_pods(facts: &Facts, findings: &Findings, now: Time) -> Plan {
    let mut plan = withdrawals(facts, now);
    let withdrawn: Vec<_> = plan.actions.iter().filter_map(Action::replaced_pod).collect();
    // The replacement of a pod that had to keep off some nodes first tries the larger size on those.
    let could_go_anywhere =
        |pod: &&&Arc<Pod>| pod.details().changes.as_ref().is_some_and(|it| !it.is_avoidance_required);
    let for_node = withdrawn.iter().find(could_go_anywhere).and_then(|pod| for_size(pod, facts));
    let refused = findings.shown().filter(|it| it.cause == Cause::QuotaFull && findings.next_pods.enlarges());
    let for_quota = refused.and_then(|finding| gives_up_memory_at(finding.since, facts));
    plan.gives_up_avoidance = !withdrawn.is_empty();
    plan.gives_up_memory = for_node.into_iter().chain(for_quota).any(|due| now >= due);
    plan.wake.add(for_quota);
    plan
}

fn withdrawals(facts: &Facts, now: Time) -> Plan {
    let may_delete = no_progress::marked_pod(facts).is_none();
    let left_over = facts.withdrawn.iter().filter(|pod| may_delete && !pod.gone && !pod.meta.is_deleting());
    let mut plan = Plan::of(left_over.map(|pod| Action::stop(&pod.meta)));
    let is_operator_down = facts.operators.first().is_some_and(|operator| operator.alive == Truth::False);
    if facts.workload.end().is_some() || facts.workload.suspended || is_operator_down {
        return plan;
    }
    // Pods of one role that were changed alike share the fate of the first.
    let mut due_by_change = HashMap::new();
    for pod in facts.pods().filter(|pod| pod.is_turned_down() && can_withdraw(pod, facts)) {
        let Some(changes) = pod.details().changes.as_deref() else { continue };
        let alike = (&pod.role, &changes.avoided_nodes, changes.is_avoidance_required, changes.memory_limits.len());
        let Some(due) = *due_by_change.entry(alike).or_insert_with(|| due_at(pod, changes, facts, now)) else {
            continue;
        };
        let action = Write::Withdraw(pod.clone()).follow_up("to replace a pod that jobwarden's change keeps waiting");
        plan.add_when(due, now, action.resting_on(Cause::WaitingForCapacity));
    }
    plan
}

fn waiting_since(pod: &Pod) -> Time {
    pod.details().unschedulable.as_ref().map_or(Time::UNKNOWN, |note| note.time).max(pod.meta.created)
}

fn due_at(pod: &Pod, changes: &OurChanges, facts: &Facts, now: Time) -> Option<Time> {
    [for_avoidance(pod, changes, facts, now), for_size(pod, facts)].into_iter().flatten().min()
}

fn within_deadline(since: Time, until: Time, facts: &Facts) -> Time {
    before_deadline(since, until, facts.family().map(|member| &**member))
}

/// When the Job controller's back-off would have ended, less the time to make another pod.
fn end_of_backoff(facts: &Facts) -> Time {
    LastRetry::of_each_owner(facts).iter().map(|(_, retry)| retry.withdrawn_at()).max().unwrap_or_default()
}

/// Whether one more charged failure would end the pod's Job, or its index.
fn has_no_retries_of_its_own(pod: &Pod, facts: &Facts) -> bool {
    let Some((job, terms)) = facts.owner_of(pod).and_then(|job| Some((job, job.job_terms.as_ref()?))) else {
        return false;
    };
    job.progress.failed >= terms.backoff_limit || terms.is_last_try_of_index(pod)
}

/// Whether any failure of the pod would be charged, and would end its Job.
pub fn is_last_chance(pod: &Pod, facts: &Facts) -> bool {
    has_no_retries_of_its_own(pod, facts) && budget::unused(facts) == 0
}

fn for_avoidance(pod: &Pod, changes: &OurChanges, facts: &Facts, now: Time) -> Option<Time> {
    let (since, nodes) = (waiting_since(pod), &facts.needs.nodes);
    let due = within_deadline(since, end_of_backoff(facts), facts).max(since);
    if !changes.is_avoidance_required {
        // Older versions of Karpenter launch no node for a pod that even prefers one by its name.
        return (nodes.has_karpenters && !changes.avoided_nodes.is_empty()).then_some(due);
    }
    if now < due || nodes.is_empty() {
        return Some(due);
    }
    let (room, demands) = (Room::new(pod, facts), pod.details().demands.as_ref()?);
    let is_avoided = |node: &Node| changes.avoided_nodes.contains(node.name());
    let has_a_choice = room.capacity_now(demands, is_avoided) > Capacity::NoPod;
    // A quarantine ends when a pod can go nowhere else.
    let stays_closed = |node: &Node| has_a_choice && node.quarantined_until().is_some();
    // A withdrawn pod loses its place in the scheduler's queue, which pays only if an avoided node would take it.
    if room.capacity_now(demands, |node| !is_avoided(node) || stays_closed(node)) == Capacity::NoPod {
        return Some(now + NODE_POLL);
    }
    let are_all_suspect = changes.avoided_nodes.iter().all(|node| facts.needs.bad_nodes.suspects.contains(node));
    let is_better_off_waiting = is_last_chance(pod, facts) || are_all_suspect && has_no_retries_of_its_own(pod, facts);
    Some(if has_a_choice && is_better_off_waiting { within_deadline(since, since + LONG_PATIENCE, facts) } else { due })
}

/// When a pod that we have enlarged has waited too long for a node. A higher limit alone takes no more room there.
fn for_size(pod: &Pod, facts: &Facts) -> Option<Time> {
    let mut of_its_role = facts.previous.iter().flat_map(|guard| &guard.more_memory).filter(|it| it.role == pod.role);
    (is_enlarged(pod) && !of_its_role.any(|steps| steps.limit_only))
        .then(|| gives_up_memory_at(waiting_since(pod), facts))?
}

/// When to give up the raised memory limit, in a wait that began at `since`.
///
/// One pod may have run out of memory by chance, so at first a Job that has retries of its own spends only its back-off
/// on the larger size. For another it saves a run like the one that ran out, so that is how long it is worth waiting.
/// Once the template's size is shown to be too small, it is worth more.
fn gives_up_memory_at(since: Time, facts: &Facts) -> Option<Time> {
    let stored = || facts.previous.iter().flat_map(|guard| &guard.more_memory);
    // This run may need less than an earlier one did, so it is kept waiting for nothing.
    if stored().any(|steps| steps.carried_over) {
        return Some(since);
    }
    let ran_out = facts.pods().filter_map(|pod| Some((pod, pod.details().retry.as_ref()?)));
    let last = ran_out.filter(|(_, mark)| mark.reason == Cause::OutOfMemory.name()).max_by_key(|(_, mark)| mark.time);
    // The guard may have yet to note that the template's size has failed once more.
    let has_failed_since = |time: Time| last.is_some_and(|(pod, _)| pod.meta.created >= time);
    let is_lifted = stored().any(|steps| steps.lifted && !steps.own_size_since.is_some_and(has_failed_since));
    let is_shown_to_be_needed = stored().any(|steps| steps.own_size_since.is_some() || steps.limits.len() > 2);
    let could_retry_by_itself = last.is_some_and(|(pod, _)| {
        facts.owner_of(pod).is_some_and(|job| job.job_terms.is_some()) && !has_no_retries_of_its_own(pod, facts)
    });
    if could_retry_by_itself && !is_shown_to_be_needed {
        return Some(within_deadline(since, end_of_backoff(facts), facts).max(since));
    }
    if facts.pods().any(|pod| is_enlarged(pod) && pod.is_live() && !pod.node.is_empty()) {
        return None;
    }
    if is_lifted {
        return Some(since);
    }
    let until = match last {
        Some((pod, mark)) if !is_shown_to_be_needed && !is_last_chance(pod, facts) => {
            let run = mark.time - pod.started.or(pod.meta.created);
            end_of_backoff(facts).max(since + run.clamp(0, MAX_PATIENCE_FOR_MEMORY))
        }
        _ => since + MAX_PATIENCE_FOR_MEMORY,
    };
    Some(within_deadline(since, until, facts))
}
