//! Pods whose trouble may not be their workload's.

use std::collections::HashSet;

use crate::{
    policy::{Facts, finding::Finding},
    records::Pod,
};

/// Drops what is found about a pod that others stand in for, and keeps rules from acting on one that is only labelled.
pub fn discount(findings: &mut Vec<Finding>, facts: &Facts) {
    let at_work = facts.pods().filter(|pod| pod.details().is_expendable && pod.is_working());
    let troubled: HashSet<_> = findings.iter().map(Finding::pod_name).collect();
    let covered_roles: HashSet<_> = at_work.filter(|pod| !troubled.contains(pod.name())).map(|pod| &pod.role).collect();
    let is_covered = |pod: &Pod| pod.details().is_expendable && covered_roles.contains(&pod.role);
    findings.retain(|finding| !finding.pod.as_deref().is_some_and(is_covered));
    for finding in findings.iter_mut() {
        if finding.pod.as_ref().is_some_and(|pod| facts.is_only_labelled(pod)) {
            finding.doubt = Some("only a label ties the pod to this workload, and no owner reference");
        }
    }
}
