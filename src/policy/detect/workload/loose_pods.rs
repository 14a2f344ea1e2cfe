//! Trouble that may not be the workload's own, or that it can go on with.

use std::collections::HashSet;

use crate::{
    api::Text,
    policy::{Cause, Facts, Finding, retry::pod_restart},
    records::{Pod, PodPhase},
};

/// Drops what is found about a pod that no longer matters, and keeps rules from acting on one that may not.
pub fn discount(findings: &mut Vec<Finding>, facts: &Facts) {
    let at_work = facts.pods().filter(|pod| pod.details().is_expendable && pod.is_working());
    let troubled: HashSet<_> = findings.iter().map(Finding::pod_name).collect();
    let covered_roles: HashSet<_> = at_work.filter(|pod| !troubled.contains(pod.name())).map(|pod| &pod.role).collect();
    let is_covered = |pod: &Pod| pod.details().is_expendable && covered_roles.contains(&pod.role);
    findings.retain(|finding| finding.cause == Cause::NoProgress || !finding.pod.as_deref().is_some_and(is_covered));
    let is_untroubled = |pod: &Pod| !troubled.contains(pod.name());
    let others_work = facts.pods().any(|pod| pod.is_working() && is_untroubled(pod));
    let has_enough = !findings.is_empty() && has_enough(facts, is_untroubled);
    let is_in_unknown_state = is_in_unknown_state(facts);
    let is_restarting = facts.family().any(|member| pod_restart::under_way(member).is_some());
    for finding in findings.iter_mut() {
        finding.is_harmless = has_enough && finding.cause != Cause::NoProgress;
        if is_in_unknown_state {
            finding.doubt = Some("its operator reports a state that jobwarden does not know");
        } else if is_restarting {
            finding.doubt = Some("its pods are being restarted");
        } else if finding.pod.as_ref().is_some_and(|pod| facts.is_only_labelled(pod)) {
            finding.doubt = Some("only a label ties the pod to this workload, and no owner reference");
        } else if finding.cause.is_waiting() && others_work && facts.workload.has_pods_on_demand {
            finding.doubt = Some("other pods of the workload are at work, and may be what this waits for");
        }
    }
}

fn is_in_unknown_state(facts: &Facts) -> bool {
    facts.family().any(|member| !member.remarks().unknown_state.is_empty())
}

/// Whether it is of a part that has ended, such as a pipeline's task. A Job's controller stops those itself.
pub fn is_left_over(pod: &Pod, facts: &Facts) -> bool {
    facts.owner_of(pod).is_some_and(|owner| owner.end().is_some() && owner.kind().leaves_pods_behind)
}

/// Whether it can go on with fewer pods than it asks for, and has those. A pod that has succeeded has done its part.
fn has_enough(facts: &Facts, is_untroubled: impl Fn(&Pod) -> bool) -> bool {
    if facts.family().all(|member| member.remarks().minimum.is_none()) {
        return false;
    }
    let counts = |pod: &&Pod| pod.is_working() && is_untroubled(pod) || pod.phase == PodPhase::Succeeded;
    let pods: Vec<_> = facts.pods().map(|pod| &**pod).filter(counts).collect();
    if !pods.iter().any(|pod| pod.is_working()) {
        return false;
    }
    if let Some(minimum) = &facts.workload.remarks().minimum {
        return minimum.is_met_by(&pods);
    }
    facts.children.iter().filter(|child| child.end().is_none()).all(|child| {
        let own: Vec<_> = pods.iter().copied().filter(|pod| pod.meta.belongs_to(&child.meta)).collect();
        match &child.remarks().minimum {
            Some(minimum) => minimum.is_met_by(&own),
            None => own.iter().filter(|pod| pod.is_working()).count() >= child.desired_pods as usize,
        }
    })
}

/// Whether it is up to its operator what one pod's failure means, as with a step that may be retried or ignored.
pub fn may_absorb_failures(facts: &Facts) -> bool {
    facts.workload.has_pods_on_demand
        || is_in_unknown_state(facts)
        || has_enough(facts, |_| true)
        || lost_only_spare_pods(facts)
}

/// Its operator may replace them at any moment, so how many are at work just now must not decide.
fn lost_only_spare_pods(facts: &Facts) -> bool {
    let is_spare = |pod: &Pod| {
        let Some(owner) = facts.owner_of(pod).filter(|owner| owner.job_terms.is_none()) else { return false };
        let Some(minimum) = &owner.remarks().minimum else { return false };
        let of_role = |name: &Text| name.eq_ignore_ascii_case(&pod.role);
        let needed = minimum.by_role.iter().find(|(role, _)| of_role(role)).map_or(0, |(_, count)| *count);
        owner.pod_sets.iter().any(|set| of_role(&set.name) && set.count > needed)
    };
    let mut failed = facts.pods().filter(|pod| pod.phase == PodPhase::Failed).peekable();
    failed.peek().is_some() && failed.all(|pod| is_spare(pod))
}
