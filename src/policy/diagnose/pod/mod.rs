//! What one pod's status, Events and node say of it.

pub mod blocked;
pub mod failed;
pub mod in_place;
mod pulls;
pub mod start_up;
pub mod surroundings;
pub mod victims;

use crate::{
    api::{Text, Time},
    policy::{Cause, Facts},
    records::PodFacts,
};
use blocked::blocked_pod;
use failed::failed_pod;
use surroundings::hardware_fault_of;

/// The node of each pod that a node is to blame for.
pub fn node_faults(facts: &Facts, now: Time) -> Vec<(Text, Cause)> {
    let fault = |each: &PodFacts| {
        let finding =
            if each.pod.has_ended() { failed_pod(each, facts.policy()) } else { blocked_pod(each, facts, now) }?;
        let is_its_own_word = finding.cause == Cause::HardwareFault && hardware_fault_of(each, &finding).is_none();
        (finding.cause.blames_node() && !is_its_own_word && !each.pod.node.is_empty())
            .then(|| (each.pod.node.clone(), finding.cause))
    };
    facts.pods.iter().filter_map(fault).collect()
}
