//! Cancels an action that is still due for a failure, once the workload has recovered from that failure.

use crate::{
    api::{Memory, Seconds, Time},
    policy::{Facts, Observer},
    records::{Pod, PodPhase, pods_at_once},
};

const JUST_NOW: Seconds = 5;

/// The streaks keep their counts, so the next failure in a row makes the action due again.
pub(super) fn forget_failures(facts: &Facts, memory: &mut Memory, now: Time) {
    // A workload with no guard may have been exempt from the policy until a moment ago.
    let is_new_to_us = facts.previous.is_none() && facts.access.observer == Observer::Operator;
    for streak in memory.streaks.iter_mut().filter(|streak| !streak.cause.is_empty()) {
        let is_overcome = match streak.failed_at {
            Some(time) if is_new_to_us && time + JUST_NOW < now => true,
            Some(time) if facts.workload.kind().has_runs() => has_a_later_run_at_work(facts, time),
            Some(time) => time < facts.workload.progress.resumed || was_replaced(&streak.pod, time, facts),
            // The first release stored neither the pod nor the time.
            None => facts.runs.iter().chain([facts]).flat_map(Facts::pods).any(|pod| is_healthy(pod)),
        };
        if is_overcome {
            streak.forget_failure();
        }
    }
    // This drops the streaks that were stored only for their failure.
    if !memory.streaks.is_empty() {
        facts.evaluator(memory).store(memory);
    }
}

fn is_healthy(pod: &Pod) -> bool {
    pod.is_working() || pod.phase == PodPhase::Succeeded
}

fn has_a_later_run_at_work(facts: &Facts, failed_at: Time) -> bool {
    let later = facts.runs.iter().filter(|run| run.workload.end().is_none() && run.workload.meta.created >= failed_at);
    later.flat_map(Facts::pods).any(|pod| pod.is_working())
}

/// Whether a healthy pod has taken the failed one's place.
fn was_replaced(failed: &str, failed_at: Time, facts: &Facts) -> bool {
    // With no peers there is no need to trust the clock of the failed pod's node.
    let is_alone = pods_at_once(facts.pod_sets()) == 1;
    facts.pods().filter(|pod| is_healthy(pod)).any(|pod| {
        // Timestamps are whole seconds, so a pod of the same second may be a peer, unless it has the same name.
        let came_later = pod.meta.created > failed_at || *pod.name() == failed;
        came_later && Pod::place_in(pod.name()) == Pod::place_in(failed) || is_alone && pod.is_working()
    })
}
