//! Pods whose trouble may not be their workload's.

use std::collections::HashSet;

use crate::{
    policy::{Cause, Facts, finding::Finding},
    records::Pod,
};

/// Drops what is found about a pod that no longer matters, and keeps rules from acting on one that may not.
pub fn discount(findings: &mut Vec<Finding>, facts: &Facts) {
    let at_work = facts.pods().filter(|pod| pod.details().is_expendable && pod.is_working());
    let troubled: HashSet<_> = findings.iter().map(Finding::pod_name).collect();
    let covered_roles: HashSet<_> = at_work.filter(|pod| !troubled.contains(pod.name())).map(|pod| &pod.role).collect();
    let is_covered = |pod: &Pod| pod.details().is_expendable && covered_roles.contains(&pod.role);
    findings.retain(|finding| finding.cause == Cause::NoProgress || !finding.pod.as_deref().is_some_and(is_covered));
    let healthy = facts.pods().filter(|pod| pod.is_working() && !troubled.contains(pod.name())).count();
    for finding in findings.iter_mut() {
        if finding.pod.as_ref().is_some_and(|pod| facts.is_only_labelled(pod)) {
            finding.doubt = Some("only a label ties the pod to this workload, and no owner reference");
        } else if finding.pod.is_some() && finding.cause != Cause::NoProgress && has_enough(healthy, facts) {
            finding.doubt = Some("the workload has as many pods at work as it needs");
        } else if finding.cause.is_waiting() && healthy > 0 && facts.workload.has_pods_on_demand {
            finding.doubt = Some("other pods of the workload are at work, and may be what this waits for");
        }
    }
}

/// Whether it is of a part that has ended, such as a pipeline's task. A Job's controller stops those itself.
pub fn is_left_over(pod: &Pod, facts: &Facts) -> bool {
    facts.owner_of(pod).is_some_and(|owner| owner.end().is_some() && !owner.kind().is_original)
}

/// Whether its kind says that it can run with fewer pods than it asks for, and it has those.
fn has_enough(healthy: usize, facts: &Facts) -> bool {
    let (workload, needed) = (&facts.workload, facts.workload.desired_pods);
    !workload.kind().is_original && (1..workload.pods_at_once()).contains(&needed) && healthy >= needed as usize
}

/// Whether it is up to its operator what one pod's failure means, as with a step that may be retried or ignored.
pub fn may_absorb_failures(facts: &Facts) -> bool {
    facts.workload.has_pods_on_demand || has_enough(facts.pods().filter(|pod| pod.is_working()).count(), facts)
}
