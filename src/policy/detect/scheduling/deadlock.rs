//! A pod that needs room which is held by pods that cannot end before it, or others like it, have started.

use std::collections::HashMap;

use crate::{
    api::{ResourceList, Text, Time},
    policy::{
        Cause, Facts, HalfPlaced,
        diagnose::{Obstacle, node_fit, signals::KeptOff},
    },
    records::{Node, Pod},
};

const FIX: &str = "Stop one of those workloads, ask for less, or add a node. A queue or a gang scheduler prevents this";

/// What the pods of some owners request, by node.
type Held<'a> = HashMap<&'a Text, ResourceList>;

pub fn obstacle(pod: &Pod, facts: &Facts, now: Time) -> Option<Obstacle> {
    let owner = pod.meta.owner_key().or_else(|| pod.tie_key())?;
    let mut stuck: Vec<_> = facts.needs.half_placed.iter().collect();
    // Every other pod is taken to end. So is an owner that could then go on, and that may let the next one go on.
    loop {
        stuck.iter().find(|each| each.owner == owner)?;
        let (held, before) = (held_by(&stuck), stuck.len());
        if fits_beside(&held, pod, facts, now) {
            return None;
        }
        stuck.retain(|each| !each.waiting.iter().all(|pod| fits_beside(&held, pod, facts, now)));
        if stuck.len() == before {
            break;
        }
    }
    let suitable = node_fit::fit(pod.details().demands.as_ref()?, &facts.needs.nodes, now)?.ok()?;
    let is_in_its_way = |holder: &Pod| suitable.iter().any(|node| *node.name() == holder.node);
    let mut holders = stuck.iter().filter_map(|each| each.placed.iter().find(|holder| is_in_its_way(holder)));
    let first = holders.next()?.name();
    let others = holders.count();
    if others == 0 && stuck.iter().any(|each| each.owner == owner && each.placed.iter().any(|it| it.name() == first)) {
        let what = format!("needs room that is held by its own workload, as by pod \"{first}\"");
        return Some(Obstacle::new(
            Cause::Deadlocked,
            what,
            "If its pods have to run together, ask for less or add a node",
        ));
    }
    let what = match others {
        0 => format!("needs room that is held by pod \"{first}\", whose own workload waits for more room too"),
        more => format!(
            "needs room that is held by pod \"{first}\" and by pods of {more} other {}, which all wait for more room too",
            if more == 1 { "workload" } else { "workloads" }
        ),
    };
    Some(Obstacle::new(Cause::Deadlocked, what, FIX))
}

fn held_by<'a>(owners: &[&'a HalfPlaced]) -> Held<'a> {
    let mut held = Held::new();
    for pod in owners.iter().flat_map(|each| &each.placed) {
        held.entry(&pod.node).or_default().add(&pod.requests);
    }
    held
}

/// In doubt it does.
fn fits_beside(held: &Held, pod: &Pod, facts: &Facts, now: Time) -> bool {
    let Some(demands) = &pod.details().demands else { return true };
    let Some(Ok(suitable)) = node_fit::fit(demands, &facts.needs.nodes, now) else { return true };
    // The scheduler knows of a node that we do not.
    let said = pod.details().unschedulable.as_ref().map(|note| KeptOff::of(&note.message)).unwrap_or_default();
    let has_room = |node: &Node| {
        let Some(taken) = held.get(node.name()) else { return true };
        demands.requests.iter().all(|(name, wanted)| {
            let needed = wanted.plus(taken.get(name).unwrap_or_default());
            wanted.is_zero() || node.offer.allocatable.get(name).is_none_or(|has| has >= needed)
        })
    };
    said.of_nodes > facts.needs.nodes.len() || suitable.iter().any(|node| has_room(node))
}
