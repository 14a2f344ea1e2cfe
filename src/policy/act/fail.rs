//! `Fail`: end a workload as failed in its own status, and then stop what still runs of it.

use super::{gate::Withheld, plan::Plan};
use crate::{
    api::{ActionStatus, RuleAction, WorkloadFailure},
    policy::{Action, Cause, Facts, RuleMatch, Write, diagnose},
    records::{End, Kind, StopBy},
};

pub(super) fn check_managed_here(facts: &Facts) -> Result<(), Withheld> {
    if facts.workload.managed_by.is_empty() { Ok(()) } else { Err(Withheld::because("another controller manages it")) }
}

pub(super) fn plan(RuleMatch { finding, rule }: &RuleMatch, facts: &Facts) -> Result<Action, Withheld> {
    check_managed_here(facts)?;
    if let Some(why) = facts.workload.abilities.no_fail {
        return Err(Withheld::because(why));
    }
    let message = WorkloadFailure { rule: &rule.name, message: &finding.explanation.to_string() }.to_string();
    Ok(Write::Fail { cause: finding.cause, message }.for_rule(&rule.name, finding, "to fail it"))
}

/// For a workload that has ended, if it was we who failed it. The guard shows `message`.
pub fn see_through(facts: &Facts, end: &End, message: &str) -> Plan {
    let Some((rule, ours)) = diagnose::our_failure(end) else { return Plan::default() };
    let actions = stop_the_rest(facts, ours.cause, end);
    Plan { shown: Some((ours, ActionStatus::taken(RuleAction::Fail, rule, message))), ..Plan::of(actions) }
}

/// Its operator may be down, or leave pods running by default.
fn stop_the_rest(facts: &Facts, cause: Cause, end: &End) -> Vec<Action> {
    let mut actions = Vec::new();
    if facts.workload.abilities.stops_itself {
        return actions;
    }
    for child in facts.children.iter().filter(|child| child.end().is_none() && !child.meta.is_deleting()) {
        actions.push(match child.kind().stop_by {
            StopBy::Deleting => Action::stop(&child.meta),
            StopBy::Failing => Write::FailChild { child: child.meta.clone(), cause, message: end.message.to_string() }
                .follow_up("to fail a part of it"),
        });
    }
    // The Job controller stops a failed Job's pods itself.
    if facts.workload.kind() != Kind::JOB {
        let own_pods = facts.pods().filter(|pod| pod.is_live() && pod.meta.belongs_to(&facts.workload.meta));
        actions.extend(own_pods.map(|pod| Action::stop(&pod.meta)));
    }
    if facts.workload.end().is_none() {
        actions.push(Write::FinishFailing { cause, message: end.message.to_string() }.follow_up("to fail it"));
    }
    actions
}
