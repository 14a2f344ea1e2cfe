//! A pod that every node with room for it forbids, by a rule between pods that no batch pod's end will change.
//!
//! We keep no pod of a service, and no pod's labels. So the scheduler's own reasons tell what the rules came to.

use crate::{
    api::{Text, Time},
    policy::{
        Cause, Facts,
        diagnose::{
            Obstacle, node_fit,
            signals::{KeptOff, without_boilerplate},
        },
    },
    records::{Demands, Pod},
};

pub fn obstacle(said: &Text, pod: &Pod, demands: &Demands, facts: &Facts, now: Time) -> Option<Obstacle> {
    let kept_off = KeptOff::of(said);
    if kept_off.nodes() == 0 || kept_off.nodes() < could_take_it(&kept_off, demands, facts, now)? {
        return None;
    }
    if kept_off.for_good > 0 && may_await_a_peer(facts)
        || kept_off.nodes() > kept_off.for_good && may_pass(&kept_off, pod, facts)
    {
        return None;
    }
    let fix = match kept_off {
        KeptOff { by_ports: 1.., .. } => "Drop or change its hostPort, or add a node that suits it",
        KeptOff { by_others_rules: 1.., .. } => "Change its labels, or the anti-affinity of the pods that shun them",
        _ => "Loosen its pod affinity, anti-affinity or spread, or provide the pods or nodes that it asks for",
    };
    let what = "is kept off every node that could take it, by a rule between pods and not for lack of space";
    Some(Obstacle::new(Cause::Unschedulable, what, fix).quoting(&without_boilerplate(said).into()))
}

/// How many nodes could, at the most, if no other pod were there.
fn could_take_it(kept_off: &KeptOff, demands: &Demands, facts: &Facts, now: Time) -> Option<usize> {
    let nodes = &facts.needs.nodes;
    if nodes.len() != kept_off.of_nodes {
        return Some(nodes.len().max(kept_off.of_nodes));
    }
    let without_size = Demands { requests: Default::default(), ..demands.clone() };
    let demands = if kept_off.by_ports > 0 { &without_size } else { demands };
    Some(node_fit::fit(demands, nodes, now)?.ok()?.len())
}

/// The pod that its affinity asks for may be one of its own that has yet to be made or placed.
fn may_await_a_peer(facts: &Facts) -> bool {
    let waits_for_another_reason = |pod: &Pod| {
        let said = pod.details().unschedulable.as_ref();
        pod.is_live() && pod.node.is_empty() && said.is_none_or(|note| KeptOff::of(&note.message).for_good == 0)
    };
    facts.missing_pods() > 0 || facts.pods().any(|pod| waits_for_another_reason(pod))
}

/// Whether a batch pod that is going to end may be the one in its way.
fn may_pass(kept_off: &KeptOff, pod: &Pod, facts: &Facts) -> bool {
    let looks_at_all_namespaces = kept_off.by_ports + kept_off.by_others_rules > 0
        || facts.pod_sets().iter().any(|set| set.shape.cross_namespace_affinity);
    if looks_at_all_namespaces && facts.access.omits_namespaces {
        return true;
    }
    let gang = facts.needs.half_placed.iter().find(|it| Some(&it.owner) == pod.meta.owner_key().as_ref());
    let wait_for_it = gang.map_or(&[][..], |gang| &gang.placed);
    let keeping_away = wait_for_it.iter().filter(|pod| pod.keeps_pods_away).count();
    kept_off.by_its_rules > 0 && facts.needs.placed_in_namespace as usize > wait_for_it.len()
        || looks_at_all_namespaces && facts.needs.keeping_pods_away as usize > keeping_away
}
