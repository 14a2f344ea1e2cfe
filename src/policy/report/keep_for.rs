//! What a guard's metadata should be: the labels that it takes from its workload, and whether it outlives that.

use super::notices;
use crate::{
    api::{Seconds, Text},
    policy::{Facts, glob},
    records::{Guard, Labels},
};

/// With one of these, a tool would take the guard for an object of its own, and prune it or report it as drift.
const ADOPTING: &[&str] = &[
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "applyset.kubernetes.io/*",
    "argocd.argoproj.io/*",
    "*fluxcd.io/*",
    "*helm.sh/*",
    "heritage",
    "kapp.k14s.io/*",
    "config.k8s.io/*",
    "configsync.gke.io/*",
    "configmanagement.gke.io/*",
    "objectset.rio.cattle.io/*",
    "*timoni.sh/*",
    "*spinnaker.io/*",
    "*karmada.io/*",
    "skaffold.dev/*",
    "tanka.dev/*",
    "qbec.io/*",
    "olm.*",
    "*controller-uid",
];
/// These only repeat what the guard says, and would cost memory or writes.
const REDUNDANT: &[&str] = &[
    "job-name",
    "batch.kubernetes.io/job-name",
    "workflows.argoproj.io/phase",
    "workflows.argoproj.io/completed",
    "workflows.argoproj.io/workflow-archiving-status",
];

#[derive(Debug, PartialEq)]
pub struct GuardMetadata {
    pub labels: Labels,
    /// Absent if the guard is owned by its workload, and goes with it. 0 keeps it only until its notices are sent.
    pub keep_for: Option<Seconds>,
}

impl GuardMetadata {
    /// `not_copied` are more patterns for labels that stay on the workload.
    pub fn wanted(facts: &Facts, guard: Option<&Guard>, not_copied: &[String]) -> Self {
        let is_copied = |(name, _): &&(Text, Text)| {
            let mut patterns = ADOPTING.iter().chain(REDUNDANT).copied().chain(not_copied.iter().map(String::as_str));
            !patterns.any(|pattern| glob::matches(pattern, name))
        };
        let policy = facts.policy();
        // Neither a pause nor a typing error is a decision to let the evidence go.
        let has_no_say = policy.error.is_some() || policy.pauses_all();
        let keep_for = policy.keep_for.or(guard.and_then(|guard| guard.keep_for).filter(|_| has_no_say));
        // A failure has to be told even if a TTL deletes the workload at once.
        let has_unsent = guard.is_some_and(|guard| guard.oldest_unsent().is_some());
        let keep_for = keep_for.or((has_unsent || !notices::receivers(facts).is_empty()).then_some(0));
        Self {
            labels: Labels(facts.workload.labels.0.iter().filter(is_copied).cloned().collect()),
            keep_for: keep_for.filter(|_| !facts.workload.labels.are_of_a_drill()),
        }
    }

    pub fn of(guard: &Guard) -> Self {
        Self { labels: guard.copied_labels.clone(), keep_for: guard.keep_for }
    }
}
