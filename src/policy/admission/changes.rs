//! Which nodes a new pod is to avoid, and which raised memory limits it gets. `webhook::changes` makes the patch.

use std::sync::Arc;

use crate::{
    api::{Autoscaler, AvoidedNode, Class, Text, Time},
    policy::{
        Cause, Facts, act,
        retry::{Capacity, NextPods, Room, memory_limit, more_memory},
    },
    records::{DEFAULT_SCHEDULER, Demands, Footprint, Node, Pod},
};

const MAX_SUSPECTS: usize = 50;
/// Each takes up about 70 bytes of the pod.
const MAX_ON_RECORD: usize = 100;

#[derive(Debug, Default, PartialEq)]
pub struct Changes {
    /// The nodes on which the pod's own workload has failed.
    pub avoided: Vec<Text>,
    /// Those of `avoided` against which the node affinity is required, and not merely preferred.
    pub forbidden: Vec<Text>,
    /// The `Suspect` and `Quarantined` nodes. The affinity against them is only ever preferred.
    pub suspects: Vec<Text>,
    /// The other nodes that have a fault on record, and that the pod could go to. That affinity is preferred too.
    pub on_record: Vec<Text>,
    /// The autoscalers that are to leave its node alone.
    pub kept_from: Vec<Autoscaler>,
    pub sizes: Vec<memory_limit::Size>,
}

pub fn changes_to(pod: &Pod, footprint: &Footprint, facts: &Facts, now: Time) -> Changes {
    if !facts.enforces() || is_first_try_of_step(pod, facts) {
        return Changes::default();
    }
    let next_pods = NextPods::of(facts, now);
    let mut sizes: Vec<memory_limit::Size> = Vec::new();
    for steps in next_pods.memory.iter().filter(|steps| steps.role == pod.role && !steps.lifted) {
        let so_far = sizes.last().map_or(footprint, |size| &size.footprint);
        let enlarge =
            |wanted| memory_limit::enlarge(pod, so_far, &steps.container, wanted, steps.limit_only, facts).ok();
        sizes.extend(more_memory::last_limit(steps).and_then(enlarge));
    }
    if next_pods.is_unsteered {
        return Changes { sizes, ..Changes::default() };
    }
    let kept_from = next_pods.kept_from.clone();
    // Its kubelet would reject a pod that names the node and avoids it too.
    if footprint.shape.is_pinned {
        return Changes { kept_from, sizes, ..Changes::default() };
    }
    let nodes = &facts.needs.nodes;
    // A node may be repaired by making another of the same name.
    let was_replaced =
        |it: &AvoidedNode| nodes.iter().any(|node| *node.name() == it.name && node.meta.created > it.since);
    let demands = &sizes.last().map_or(footprint, |size| &size.footprint).demands;
    let is_under_karpenter = is_under_karpenter(demands, facts);
    // Pods have gone back to a node for as long as the Job could afford that. Its last one waits for another.
    let can_wait = !is_under_karpenter && facts.family().all(|member| member.deadline.is_none());
    let avoids_all = can_wait && act::is_last_chance(pod, facts);
    let in_force = || next_pods.avoided.iter().filter(|it| (avoids_all || !it.lifted) && !was_replaced(it));
    // Its peers have to follow it, and even a preference could send it where they have no room. That risk is taken
    // only for a node that has been seen to fail this very workload.
    if demands.is_placed_with_others || is_followed(pod, facts) {
        let has_failed_it =
            |it: &&AvoidedNode| Cause::named(&it.cause).is_some_and(|it| it.class() == Class::Infrastructure);
        let avoided = in_force().filter(has_failed_it).map(|it| it.name.clone()).collect();
        return Changes { avoided, kept_from, sizes, ..Changes::default() };
    }
    let avoided: Vec<_> = in_force().map(|it| it.name.clone()).collect();
    if is_under_karpenter {
        // Older Karpenters launch no node for a pod that even prefers one by name, so no others are avoided.
        return Changes { avoided, kept_from, sizes, ..Changes::default() };
    }
    // One fault may have passed, and then the node is as good as any.
    let is_shown_broken = |it: &&AvoidedNode| {
        it.repeated || it.cause == Cause::HardwareFault.name() || facts.needs.bad_nodes.suspects.contains(&it.name)
    };
    let broken: Vec<_> = in_force().filter(is_shown_broken).map(|it| it.name.clone()).collect();
    let may_forbid = !broken.is_empty() && !may_preempt(demands, facts) && can_do_without(&broken, pod, demands, facts);
    Changes {
        forbidden: if may_forbid { broken } else { Vec::new() },
        suspects: facts.needs.bad_nodes.suspects.iter().take(MAX_SUSPECTS).cloned().collect(),
        on_record: on_record(pod, demands, facts),
        avoided,
        kept_from,
        sizes,
    }
}

fn on_record(pod: &Pod, demands: &Demands, facts: &Facts) -> Vec<Text> {
    let room = Room::new(pod, facts);
    // A claim that is bound to the first pod's node or zone may tie its peers to that too.
    if !room.is_all_known(demands) {
        return Vec::new();
    }
    let could_go_there = |node: &&Arc<Node>| room.capacity(demands, &[node]) > Capacity::NoPod;
    facts.nodes_on_record().iter().filter(could_go_there).take(MAX_ON_RECORD).map(|it| it.name().clone()).collect()
}

/// A pipeline fails for good if a pod is refused, as one might be for our change. Only a retry has nothing to lose.
fn is_first_try_of_step(pod: &Pod, facts: &Facts) -> bool {
    let was_retried = || facts.pods().any(|earlier| earlier.has_retry_mark() && earlier.name() == pod.name());
    facts.owner_of(pod).is_some_and(|owner| owner.runs_steps() && owner.pod_restarts() == 0 && !was_retried())
}

/// Whether the scheduler might evict another pod to place this one. With fewer nodes open to it, that gets likelier.
fn may_preempt(demands: &Demands, facts: &Facts) -> bool {
    // Other schedulers also take back what a queue has lent, whatever the priorities.
    demands.scheduler != DEFAULT_SCHEDULER
        || demands.preempts_below.is_some_and(|priority| priority > facts.needs.lowest_priority)
}

fn is_under_karpenter(demands: &Demands, facts: &Facts) -> bool {
    let in_terms = demands.terms.iter().flatten().flatten().filter_map(|requirement| requirement.label.as_ref());
    let mut labels = demands.labels.0.iter().map(|(name, _)| name).chain(in_terms);
    labels.any(|label| label.starts_with("karpenter.")) || facts.needs.nodes.has_karpenters
}

/// Whether its peers may have to join it: by a pod affinity of any role's, or by JobSet's exclusive placement.
fn is_followed(pod: &Pod, facts: &Facts) -> bool {
    let member = facts.owner_of(pod).and_then(|owner| owner.job_terms.as_ref()?.member.as_ref());
    member.is_some_and(|member| member.has_exclusive_placement)
        || facts.pod_sets().iter().any(|set| set.shape.follows_a_pod)
}

/// Whether the other nodes could hold as much of the workload as all of them could, and we can undo a mistake.
fn can_do_without(avoided: &[Text], pod: &Pod, demands: &Demands, facts: &Facts) -> bool {
    let room = Room::new(pod, facts);
    if !room.is_all_known(demands) || !act::can_withdraw(pod, facts) {
        return false;
    }
    let is_avoided = |node: &Node| avoided.contains(node.name());
    let others = room.capacity_now(demands, |node| is_avoided(node) || node.quarantined_until().is_some());
    others > Capacity::NoPod && others >= room.capacity_now(demands, |_| false)
}
