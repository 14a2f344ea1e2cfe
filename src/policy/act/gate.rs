//! The checks that an action passes when a rule asks for it. Only `permitted` applies to every action.
//!
//! These need only the facts. `controllers::actions::gate` makes the rest just before the write: it waits for the rate limit,
//! and reads the evidence once more.

use crate::{
    api::{RuleAction, Seconds, Time},
    policy::{Action, Authority, Cause, Facts, Finding, RuleMatch, detect},
    records::Kind,
};

/// For how long a refusal, or a failure to mount or to pull, is taken to hold.
const FRESH: Seconds = 30;

/// Why an action is not taken now.
pub enum Withheld {
    /// It is not safe, for this reason.
    Unsafe(String),
    /// The same, for a reason that may pass or that leaves nothing to do. No rule's `otherwise` follows from it.
    NotNow(&'static str),
    /// It waits for this condition, which completes the sentence "Waits until ...".
    Until(&'static str),
}

impl Withheld {
    pub(super) fn because(why: impl Into<String>) -> Self {
        Self::Unsafe(why.into())
    }
}

/// Whether a rule may act on this finding at all.
pub fn check(finding: &Finding) -> Result<(), Withheld> {
    finding.doubt.map_or(Ok(()), |doubt| Err(Withheld::NotNow(doubt)))
}

/// Whether the rule's action applies to this kind of workload.
pub(super) fn check_kind(action: RuleAction, facts: &Facts) -> Result<(), Withheld> {
    let kind = facts.workload.kind();
    if kind == Kind::POD {
        return Err(Withheld::because("a pod that belongs to no known kind is only reported on"));
    }
    if action.is_on_workload() && !facts.policy().may_stop(kind) {
        return Err(Withheld::because(format!(
            "only a policy that has {kind} or * among its kinds fails or parks one"
        )));
    }
    Ok(())
}

pub(super) fn check_failure_matters(finding: &Finding, facts: &Facts) -> Result<(), Withheld> {
    if finding.is_harmless {
        return Err(Withheld::because("the workload has as many pods at work as it needs"));
    }
    if finding.failed && detect::may_absorb_failures(facts) {
        return Err(Withheld::because("its operator may retry the pod that failed, or go on without it"));
    }
    Ok(())
}

/// A refused pod, a failed mount or a failed pull shows only in the latest attempt, and the cause may have been fixed
/// since. So the action waits for an attempt that fails after the rule's `for` is over.
pub(super) fn check_confirmed(
    RuleMatch { finding, rule }: &RuleMatch,
    facts: &Facts,
    now: Time,
) -> Result<(), Withheld> {
    match finding.pod {
        _ if is_confirmed(finding, rule.r#for.unwrap_or(facts.policy().stuck_after), now) => Ok(()),
        Some(_) => Err(Withheld::Until("the kubelet's next attempt fails too")),
        None => Err(Withheld::Until("the next attempt to create a pod is refused too")),
    }
}

/// Whether the finding needs no confirmation, or was seen again lately and at least `hold` after it began.
pub fn is_confirmed(finding: &Finding, hold: Seconds, now: Time) -> bool {
    let is_fresh = |last: Time| last >= (finding.since + hold).max(now - FRESH);
    finding.checkable || finding.failed || finding.last_confirmed.is_none_or(is_fresh)
}

pub(super) fn check_named(RuleMatch { finding, rule }: &RuleMatch) -> Result<(), Withheld> {
    if rule.only_reports(finding) {
        return Err(Withheld::because(format!("only a rule that names {} among its causes acts on it", finding.cause)));
    }
    Ok(())
}

/// A lost node may come back, so only a rule that names `NodeLost` gives a pod up sooner than Kubernetes does.
pub(super) fn check_given_up(RuleMatch { finding, rule }: &RuleMatch) -> Result<(), Withheld> {
    let is_early = finding.cause == Cause::NodeLost && !finding.failed && !rule.names(Cause::NodeLost);
    match finding.pod.as_ref().filter(|pod| is_early && !pod.meta.is_deleting()) {
        Some(pod) if pod.tolerates_loss => Err(Withheld::because("the pod asks to stay on an unreachable node")),
        Some(_) => Err(Withheld::Until("Kubernetes gives the pod up, when its toleration of an unreachable node ends")),
        None => Ok(()),
    }
}

/// Those of the actions that this installation may take. A workload's deletion wins over them all.
pub fn permitted(actions: Vec<Action>, facts: &Facts) -> Vec<Action> {
    match facts.access.authority {
        _ if facts.workload.meta.is_deleting() => Vec::new(),
        Authority::AsPoliciesSay | Authority::WithoutWebhooks => actions,
        Authority::AuditOnly => Vec::new(),
    }
}
