//! A hardware error in a container that the kubelet restarts in place, and so on the same broken device.

use super::{
    failed::{about_exit, explain_exit},
    surroundings::refine_exit,
};
use crate::{
    api::{Seconds, Time},
    policy::{Cause, Finding, Policy},
    records::{Container, Exit, PodFacts, State},
};

/// A container that has run for longer since its last exit has got over that.
const RECOVERED_AFTER: Seconds = 60;

/// Its latest exit, if that was a failure and it has not got over it.
pub fn recent_failure(container: &Container, now: Time) -> Option<&Exit> {
    let has_recovered = matches!(container.state, State::Running(since) if now >= since + RECOVERED_AFTER);
    container.latest_exit().filter(|exit| exit.code != 0 && !has_recovered)
}

pub fn hardware_fault(each: &PodFacts, policy: &Policy, now: Time) -> Option<Finding> {
    let pod = &each.pod;
    if !pod.restarts_on_failure || !pod.is_live() {
        return None;
    }
    policy.work_of(pod).find_map(|container| {
        let exit = recent_failure(container, now)?;
        let may_be_hardware = matches!(explain_exit(exit).cause, Cause::HardwareFault | Cause::ExitedNonZero);
        let finding = may_be_hardware.then(|| about_exit(pod, &container.name, exit, exit.finished))?;
        let finding = refine_exit(finding, exit, each);
        (finding.cause == Cause::HardwareFault).then_some(Finding { failed: true, ..finding })
    })
}
