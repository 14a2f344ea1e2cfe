//! What else bears on a wait: what a queue or an autoscaler says, or which objects could have shown that it will never end.

use std::sync::Arc;

use super::{claims, unplaced};
use crate::{
    api::Text,
    policy::{Cause, Facts, Finding},
    records::{Event, Kind},
};

const MAX_QUOTED: usize = 300;

/// The rest of a wait's message.
pub fn note(wait: &Finding, facts: &Facts) -> Option<String> {
    let is_news = |word: &&Arc<Event>| wait.cause == Cause::Queued && !wait.raw.contains(word.message.as_str());
    if let Some(word) = facts.needs.queues_last_word.as_ref().filter(is_news) {
        return Some(format!(". Its queue says: {}", Text::abridge(&word.message, MAX_QUOTED)));
    }
    let mut kinds = Vec::new();
    match (wait.cause, wait.pod.as_deref()) {
        (Cause::Queued, None) => kinds.extend(facts.needs.queues.iter().map(|queue| queue.key.kind)),
        (Cause::WaitingForCapacity, Some(pod)) if claims::is_awaited(pod) => {
            kinds.extend([Kind::CLAIM, Kind::STORAGE_CLASS, Kind::VOLUME, Kind::EVENT]);
        }
        (Cause::WaitingForCapacity, Some(pod)) => {
            if let Some(pool) = unplaced::pool_that_may_be_full(pod, facts) {
                return Some(format!(
                    ". Karpenter finds no instance type for it: either NodePool \"{pool}\" is near its limits, or it has \
                     no type that suits the pod"
                ));
            }
            if let Some(word) = unplaced::autoscalers_last_word(pod, facts) {
                return Some(format!(". Its autoscaler says: {}", Text::abridge(&word.message, MAX_QUOTED)));
            }
            kinds.extend([Kind::NODE, Kind::EVENT]);
            if pod.claims().next().is_some() {
                kinds.extend([Kind::CLAIM, Kind::VOLUME]);
            }
            if pod.details().demands.as_ref().is_some_and(|demands| !demands.device_claims.is_empty()) {
                kinds.extend([Kind::DEVICE_CLAIM, Kind::DEVICE_CLASS, Kind::RESOURCE_SLICE]);
            }
        }
        _ => {}
    }
    let unseen: Vec<_> = kinds.into_iter().filter(|kind| !facts.access.sees_all(*kind)).map(Kind::resource).collect();
    (!unseen.is_empty())
        .then(|| format!(". Whether this wait can end is not known, since these were not seen: {}", unseen.join(", ")))
}
