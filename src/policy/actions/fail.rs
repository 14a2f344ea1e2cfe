//! `Fail`: end a workload as failed in its own status, and then stop what still runs of it.

use super::{Action, Evidence, Hold};
use crate::{
    api::WorkloadFailure,
    policy::{Cause, Facts, detect::without_log, rules::RuleMatch},
    records::{End, Kind, StopBy},
};

pub(super) fn check_managed_here(facts: &Facts) -> Result<(), Hold> {
    if facts.workload.managed_by.is_empty() { Ok(()) } else { Err(Hold::because("another controller manages it")) }
}

pub(super) fn plan(RuleMatch { finding, rule }: &RuleMatch, facts: &Facts) -> Result<Action, Hold> {
    check_managed_here(facts)?;
    if let Some(why) = facts.workload.abilities.no_fail {
        return Err(Hold::because(why));
    }
    let message = WorkloadFailure { rule: &rule.name, message: &without_log(&finding.message) }.to_string();
    Ok(Action::Fail { evidence: Evidence::of(finding), message })
}

/// Stops what still runs of a workload that we failed. Its operator may be down, or leave pods running by default.
pub fn see_through(facts: &Facts, cause: Cause, end: &End) -> Vec<Action> {
    let mut actions = Vec::new();
    if facts.workload.abilities.stops_itself {
        return actions;
    }
    for child in facts.children.iter().filter(|child| child.end().is_none() && !child.meta.is_deleting()) {
        actions.push(match child.kind().stop_by {
            StopBy::Deleting => Action::Stop(child.meta.clone()),
            StopBy::Failing => Action::FailChild { child: child.meta.clone(), cause, message: end.message.to_string() },
        });
    }
    // The Job controller stops a failed Job's pods itself.
    if facts.workload.kind() != Kind::JOB {
        let own_pods = facts.pods().filter(|pod| pod.is_live() && pod.meta.belongs_to(&facts.workload.meta));
        actions.extend(own_pods.map(|pod| Action::Stop(pod.meta.clone())));
    }
    if facts.workload.end().is_none() {
        actions.push(Action::FinishFailing { cause, message: end.message.to_string() });
    }
    actions
}
