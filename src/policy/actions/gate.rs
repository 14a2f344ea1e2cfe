//! The checks that every action passes, whatever it is and whoever asks for it.
//!
//! These need only the facts. `controllers::gate` makes the rest just before the write: it waits for the rate limit,
//! and reads the evidence once more.

use std::sync::Arc;

use super::Action;
use crate::{
    api::{RuleAction, Seconds, Time},
    policy::{Authority, Cause, Facts, detect, finding::Finding, rules::RuleMatch},
    records::{Kind, Pod},
};

/// For how long a refusal, or a failure to mount, is taken to hold.
const FRESH: Seconds = 30;

/// What an action was decided from.
#[derive(Clone, Debug, PartialEq)]
pub struct Evidence {
    pub cause: Cause,
    /// A pod that has to be as it was. A failure needs none, since it cannot be undone.
    pub pod: Option<Arc<Pod>>,
}

impl Evidence {
    pub(in crate::policy) fn of(finding: &Finding) -> Self {
        Self { cause: finding.cause, pod: if finding.failed { None } else { finding.pod.clone() } }
    }
}

/// Why an action is not taken now.
pub enum Hold {
    /// It is not safe, for this reason.
    Unsafe(String),
    /// It will be taken once this is so.
    Until(&'static str),
}

impl Hold {
    pub(super) fn because(why: impl Into<String>) -> Self {
        Self::Unsafe(why.into())
    }
}

/// Whether a rule may act on this finding at all.
pub fn check(finding: &Finding) -> Result<(), Hold> {
    finding.doubt.map_or(Ok(()), |doubt| Err(Hold::because(doubt)))
}

/// Whether the rule's action applies to this kind of workload.
pub(super) fn check_kind(action: RuleAction, facts: &Facts) -> Result<(), Hold> {
    let kind = facts.workload.kind();
    if kind == Kind::POD {
        return Err(Hold::because("a pod that belongs to no known kind is only reported on"));
    }
    if action.is_on_workload() && !facts.policy().may_stop(kind) {
        return Err(Hold::because(format!("only a policy that has {kind} or * among its kinds fails or parks one")));
    }
    Ok(())
}

pub(super) fn check_failure_matters(finding: &Finding, facts: &Facts) -> Result<(), Hold> {
    if finding.failed && detect::may_absorb_failures(facts) {
        return Err(Hold::because("its operator may retry the pod that failed, or go on without it"));
    }
    Ok(())
}

/// What was in the way may be gone, and nobody have tried again. So `for` has to end with a fresh failure.
pub(super) fn check_confirmed(RuleMatch { finding, rule }: &RuleMatch, facts: &Facts, now: Time) -> Result<(), Hold> {
    match finding.pod {
        _ if is_confirmed(finding, rule.hold.unwrap_or(facts.policy().stuck_after), now) => Ok(()),
        Some(_) => Err(Hold::Until("the next attempt to mount its volume fails too")),
        None => Err(Hold::Until("the next attempt to create a pod is refused too")),
    }
}

/// Whether a finding is known to hold still, after it had held for so long.
pub fn is_confirmed(finding: &Finding, hold: Seconds, now: Time) -> bool {
    let is_fresh = |last: Time| last >= (finding.since + hold).max(now - FRESH);
    finding.checkable || finding.failed || finding.last_confirmed.is_none_or(is_fresh)
}

pub(super) fn check_named(RuleMatch { finding, rule }: &RuleMatch) -> Result<(), Hold> {
    if rule.only_reports(finding) {
        return Err(Hold::because(format!("only a rule that names {} among its causes acts on it", finding.cause)));
    }
    Ok(())
}

/// A lost node may come back, so only a rule that names `NodeLost` gives a pod up sooner than Kubernetes does.
pub(super) fn check_given_up(RuleMatch { finding, rule }: &RuleMatch) -> Result<(), Hold> {
    let is_early = finding.cause == Cause::NodeLost && !finding.failed && !rule.names(Cause::NodeLost);
    match finding.pod.as_ref().filter(|pod| is_early && !pod.meta.is_deleting()) {
        Some(pod) if pod.tolerates_loss => Err(Hold::because("the pod asks to stay on an unreachable node")),
        Some(_) => Err(Hold::Until("Kubernetes gives the pod up, when its toleration of an unreachable node ends")),
        None => Ok(()),
    }
}

/// Those of the actions that this installation may take.
pub fn permitted(actions: Vec<Action>, facts: &Facts) -> Vec<Action> {
    match facts.access.authority {
        Authority::AsPoliciesSay | Authority::WithoutWebhooks => actions,
        Authority::AuditOnly => Vec::new(),
    }
}
