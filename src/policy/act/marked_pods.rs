//! What is left to do for a pod that the webhook has marked, whatever the rules and the mode are by now.

use std::sync::Arc;

use super::plan::Plan;
use crate::{
    policy::{Action, Cause, Facts, Write},
    records::{Pod, PodPhase},
};

pub fn finish_retries(facts: &Facts) -> Plan {
    Plan::of(facts.pods().filter_map(|pod| finish(pod, facts)))
}

fn finish(pod: &Arc<Pod>, facts: &Facts) -> Option<Action> {
    let mark = pod.details().retry.as_ref()?;
    // `steps` sees to an Argo step's.
    if pod.gone || pod.meta.is_deleting() || pod.is_argo_step() {
        return None;
    }
    let Some(terms) = &facts.owner_of(pod)?.job_terms else {
        let was_kept_pending = pod.phase == PodPhase::Pending && !pod.details().reason.is_empty();
        let cause = Cause::named(&mark.reason).unwrap_or(Cause::Unknown);
        let write = Write::DeletePod { pod: pod.clone(), cause, rule: mark.message.clone() };
        return was_kept_pending.then(|| write.follow_up("to delete a pod").resting_on(cause));
    };
    let is_exclusive = terms.member.as_ref().is_some_and(|member| member.has_exclusive_placement);
    let has_failed_in_place = pod.is_live() && mark.reason == Cause::HardwareFault.name();
    (!pod.tracked && (has_failed_in_place || is_exclusive && pod.phase == PodPhase::Failed))
        .then(|| Action::stop(&pod.meta))
}
