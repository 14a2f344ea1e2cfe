//! The pods of a gang that failed only because another had.

use super::failed::failed_pod;
use crate::{
    api::{Seconds, Text},
    policy::{Facts, Finding, culprit},
    records::PodPhase,
};

/// PyTorch's watchdog waits ten minutes for a peer.
const BEFORE: Seconds = 660;
/// A pod that has crashed may take longer to exit than its peers do.
const AFTER: Seconds = 120;
const MAX_PEERS: usize = 64;

/// The error with which its output ends, if that is the loss of a peer.
fn loss_of_peer(failure: &Finding) -> Option<&Text> {
    let container = failure.pod.iter().flat_map(|pod| &pod.containers).find(|it| it.name == failure.container)?;
    container.latest_exit()?.last_lines.as_ref().filter(|last| last.is_of_victim).map(|last| &last.error)
}

pub fn is_victim(failure: &Finding) -> bool {
    loss_of_peer(failure).is_some()
}

/// The failure of a peer that explains this one.
pub fn first_to_fail(failure: &Finding, facts: &Facts) -> Option<Finding> {
    let (victim, error) = failure.pod.as_ref().zip(loss_of_peer(failure))?;
    // A peer that fails after a timeout is a result of that timeout, and cannot be its cause.
    let around = failure.since - BEFORE..=failure.since + if culprit::is_timeout(error) { 0 } else { AFTER };
    let peers = facts.pods.iter().filter(|each| {
        let pod = &each.pod;
        let is_victim_too =
            pod.containers.iter().filter_map(|it| it.exit()?.last_lines.as_ref()).any(|it| it.is_of_victim);
        let were_alive_together = pod.meta.created <= failure.since && pod.ended() >= victim.meta.created;
        !is_victim_too && pod.phase == PodPhase::Failed && were_alive_together && around.contains(&pod.ended())
    });
    let failures = peers.take(MAX_PEERS).filter_map(|each| failed_pod(each, facts.policy()));
    failures.filter(|it| it.doubt.is_none()).min_by_key(|it| (it.since, it.pod_name()))
}
