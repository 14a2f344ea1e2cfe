//! The condition `RetriesProtected`: whether a workload's failed pods can be retried for free.

use super::{Authority, Facts, actions::retry};
use crate::{
    api::{Conditions, RuleAction, names},
    records::{Deletion, Protection},
};

pub const CONDITION: &str = "RetriesProtected";
const RULE_TO_ADD: &str = "{action: Ignore, onPodConditions: [{type: jobwarden.dev/Retry, status: \"True\"}]}";

/// That of each of the workload's Jobs, or while it has none, that of its templates for Jobs.
fn of_each_job(facts: &Facts) -> Vec<Protection> {
    let of_jobs: Vec<_> = facts.family().filter_map(|workload| workload.protection()).collect();
    if of_jobs.is_empty() { facts.pod_sets().iter().filter_map(|set| set.protection).collect() } else { of_jobs }
}

pub fn set_condition(facts: &Facts, conditions: &mut Conditions) {
    let protections = of_each_job(facts);
    if protections.is_empty() {
        let has_none = !facts.workload.kind().is_original && facts.workload.abilities.deletion == Deletion::None;
        let which = if has_none { "None" } else { "Only some" };
        let message =
            format!("Its operator decides what a failed pod costs. {which} of its pods can be replaced for free");
        conditions.set(CONDITION, false, "NotRunByJobs", message);
    } else if protections.contains(&Protection::ManagedElsewhere) {
        let add = format!("`podFailurePolicy: {{rules: [{RULE_TO_ADD}]}}`");
        let message = format!("Another controller manages the Job. Where its pods run, add {add}");
        conditions.set(CONDITION, false, "ManagedElsewhere", message);
    } else if !facts.policy().has_action(RuleAction::Retry) {
        conditions.set(CONDITION, false, "NoRetryRule", "The policy has no Retry rule");
    } else if !facts.enforces() {
        conditions.set(CONDITION, false, "Audit", "The policy is in Audit, so no retry is free");
    } else if facts.access.authority == Authority::WithoutWebhooks {
        conditions.set(CONDITION, false, "NoWebhook", "jobwarden serves no webhook, so a pod that fails is charged");
    } else if retry::unused(facts) == 0 {
        conditions.set(CONDITION, false, "NoRetriesLeft", "maxFreeRetries is used up, so failures count as usual");
    } else if protections.iter().all(|protection| protection.names_retry()) {
        conditions.set(CONDITION, true, "Protected", format!("The podFailurePolicy names {}", names::RETRY_CONDITION));
    } else {
        conditions.set(
            CONDITION,
            true,
            "Protected",
            "A pod that a Retry rule covers is not charged, unless a rule of its Job's own ends the Job",
        );
    }
}
