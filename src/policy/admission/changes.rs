//! Which nodes a new pod is to avoid, and which raised memory limits it gets. `webhook::changes` makes the patch.

use crate::{
    api::{AvoidedNode, Text, Time},
    policy::{
        Facts, actions,
        fit::{Capacity, Room, memory},
        remedies::{self, Remedies},
    },
    records::{Demands, Footprint, Node, Pod},
};

const MAX_SUSPECTS: usize = 50;

#[derive(Debug, Default, PartialEq)]
pub struct Changes {
    /// The nodes on which the pod's own workload has failed.
    pub avoided: Vec<Text>,
    /// Whether the node affinity against `avoided` is required, and not merely preferred.
    pub is_required: bool,
    /// The `Suspect` and `Quarantined` nodes. The affinity against them is only ever preferred.
    pub suspects: Vec<Text>,
    pub sizes: Vec<memory::Size>,
}

pub fn changes_to(pod: &Pod, footprint: &Footprint, facts: &Facts, now: Time) -> Changes {
    if !facts.enforces() {
        return Changes::default();
    }
    let remedies = Remedies::of(facts, now);
    let mut sizes: Vec<memory::Size> = Vec::new();
    for steps in remedies.memory.iter().filter(|steps| steps.role == pod.role && !steps.lifted) {
        let so_far = sizes.last().map_or(footprint, |size| &size.footprint);
        let enlarge = |wanted| memory::enlarge(pod, so_far, &steps.container, wanted, facts).ok();
        sizes.extend(remedies::last_limit(steps).and_then(enlarge));
    }
    // Its kubelet would reject a pod that names the node and avoids it too.
    if footprint.shape.is_pinned {
        return Changes { sizes, ..Changes::default() };
    }
    let nodes = &facts.needs.nodes;
    // A node may be repaired by making another of the same name.
    let was_replaced =
        |it: &AvoidedNode| nodes.iter().any(|node| *node.name() == it.name && node.meta.created > it.since);
    let avoided = remedies.avoided.into_iter().filter(|it| !it.lifted && !was_replaced(it));
    let avoided: Vec<_> = avoided.map(|it| it.name).collect();
    let demands = &sizes.last().map_or(footprint, |size| &size.footprint).demands;
    if is_under_karpenter(demands, facts) {
        // Older Karpenters launch no node for a pod that even prefers one by name, so `suspects` are left out.
        return Changes { avoided, sizes, ..Changes::default() };
    }
    Changes {
        is_required: !avoided.is_empty() && can_do_without(&avoided, pod, demands, facts),
        suspects: facts.needs.suspects.iter().take(MAX_SUSPECTS).cloned().collect(),
        avoided,
        sizes,
    }
}

fn is_under_karpenter(demands: &Demands, facts: &Facts) -> bool {
    let in_terms = demands.terms.iter().flatten().flatten().filter_map(|requirement| requirement.label.as_ref());
    let mut labels = demands.labels.0.iter().map(|(name, _)| name).chain(in_terms);
    labels.any(|label| label.starts_with("karpenter.")) || facts.needs.nodes.has_karpenters
}

/// Whether the other nodes could hold as much of the workload as all of them could, and we can undo a mistake.
fn can_do_without(avoided: &[Text], pod: &Pod, demands: &Demands, facts: &Facts) -> bool {
    let member = facts.owner_of(pod).and_then(|owner| owner.job_terms.as_ref()?.member.as_ref());
    let follows_a_leader = member.is_some_and(|member| member.has_exclusive_placement);
    let room = Room::new(pod, facts);
    if follows_a_leader || !room.is_all_known(demands) || !actions::can_withdraw(pod, facts) {
        return false;
    }
    let is_avoided = |node: &Node| avoided.contains(node.name());
    let others = room.capacity_now(demands, |node| is_avoided(node) || node.quarantined_until().is_some());
    others > Capacity::NoPod && others >= room.capacity_now(demands, |_| false)
}
