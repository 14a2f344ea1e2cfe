//! The retry of a workload that has hung: all its pods are made anew, as one retry.
//!
//! A gang of Jobs restarts itself when asked. A Job's pods lose their tracking finalizer and are deleted. So are those
//! of a kind whose operator can be held. Any other kind is suspended and resumed. The first write leaves a mark, and
//! `finish_restart` finishes from that mark even if the rules or the mode have changed.

use std::sync::Arc;

use super::{gate::Withheld, plan::Plan, restart_pods, retry::restart_gang};
use crate::{
    api::{Memory, RestartMark, Seconds, Time, Truth},
    policy::{
        Action, Cause, Facts, RuleMatch, Write, diagnose,
        retry::{self, budget, gang, method},
    },
    records::Pod,
};

const MAX_IDLE_RESTARTS: u32 = 3;
/// After its grace period. A pod that will not go must not keep the workload suspended.
const MAX_SUSPENSION: Seconds = 300;
/// Its operator may see a pod go later than we do.
const OPERATORS_LAG: Seconds = 3;
const MAX_PEERS_PER_RECONCILE: usize = 50;

pub fn plan(
    matched: &RuleMatch,
    facts: &Facts,
    memory: &Memory,
    retries_left: u32,
    now: Time,
) -> Result<Action, Withheld> {
    let (finding, rule) = (&matched.finding, matched.rule.name.clone());
    if memory.idle_restarts >= Some(MAX_IDLE_RESTARTS) {
        return Err(Withheld::because(format!("{MAX_IDLE_RESTARTS} restarts in a row have brought no progress")));
    }
    if retries_left == 0 {
        return Err(Withheld::because(budget::why_used_up(matched.rule, facts)));
    }
    if facts.operators.iter().any(|operator| operator.alive == Truth::False && !operator.is_queue()) {
        return Err(Withheld::NotNow("its operator is down, so nothing would replace its pods"));
    }
    if facts.restarting_gang().is_some() {
        gang::check_whole_restart(facts).map_err(Withheld::Unsafe)?;
        return restart_gang(finding, &rule, facts);
    }
    if facts.workload.job_terms.is_none() {
        let owner = finding.pod.as_ref().and_then(|pod| facts.owner_of(pod));
        if let Some(owner) = owner.filter(|owner| owner.job_terms.is_none() && restart_pods::can_hold(owner, facts)) {
            budget::check_rule(finding, matched.rule, facts).map_err(Withheld::Unsafe)?;
            // A rule that names a pipeline's kind says as much as a policy that does.
            if !owner.runs_steps() {
                check_may_stop(facts)?;
            }
            return restart_pods::begin(owner, finding, &rule, facts, now);
        }
        check_suspension(facts)?;
        let mark = RestartMark { rule: rule.clone(), time: now, resumed: false, uid: facts.workload.meta.uid.clone() };
        return Ok(Write::Suspend(mark).for_rule(&rule, finding, "to restart it"));
    }
    for pod in facts.pods().filter(|pod| pod.is_live()) {
        method(finding.cause, pod, pod, facts).map_err(Withheld::Unsafe)?;
        method::check_any_exit_is_safe(pod, facts).map_err(Withheld::Unsafe)?;
    }
    let pod = finding.pod.clone().ok_or(Withheld::because("there is no pod to replace"))?;
    Ok(retry::untrack(pod, finding, &rule))
}

fn check_may_stop(facts: &Facts) -> Result<(), Withheld> {
    let kind = facts.workload.kind();
    if !facts.policy().may_stop(kind) {
        return Err(Withheld::because(format!("only a policy that has {kind} or * among its kinds restarts one")));
    }
    Ok(())
}

fn check_suspension(facts: &Facts) -> Result<(), Withheld> {
    let kind = facts.workload.kind();
    if let Some(why) = facts.workload.abilities.no_park {
        return Err(Withheld::because(format!("a {kind} is restarted by suspending it, and {why}")));
    }
    check_may_stop(facts)?;
    if facts.is_under_kueue() {
        return Err(Withheld::because(format!("a {kind} is restarted by suspending it, which Kueue would undo")));
    }
    if facts.succeeded_pods().any(|pod| !diagnose::was_cut_short(pod)) {
        return Err(Withheld::because("some of its work has succeeded, and would be done again"));
    }
    Ok(())
}

/// The pod of a Job that has the mark of a restart, and has yet to be deleted.
pub fn marked_pod(facts: &Facts) -> Option<&Arc<Pod>> {
    let is_marked =
        |pod: &Pod| pod.details().retry.as_ref().is_some_and(|mark| mark.reason == Cause::NoProgress.name());
    facts.pods().find(|pod| pod.is_live() && !pod.tracked && !pod.is_argo_step() && is_marked(pod))
}

/// What is left to do of a restart that has begun.
pub fn finish_restart(facts: &Facts, now: Time) -> Plan {
    // No pod is deleted until all have lost their finalizer, or a replacement could be mistaken for a hung peer.
    if let Some(marked) = marked_pod(facts) {
        let peers = facts.pods().filter(|pod| pod.is_live() && pod.tracked && pod.meta.owner == marked.meta.owner);
        let let_go = |peer: &Arc<Pod>| Write::LetGo(peer.clone()).follow_up("to keep a pod from being charged");
        let peers: Vec<_> = peers.take(MAX_PEERS_PER_RECONCILE).map(let_go).collect();
        return Plan::of(if peers.is_empty() { vec![Action::stop(&marked.meta)] } else { peers });
    }
    let workload = &facts.workload;
    let Some(mark) = workload.remarks().restart.as_ref().filter(|it| !it.resumed && workload.parked.is_none()) else {
        return Plan::default();
    };
    let due = if workload.suspended { resumed_at(mark, facts) } else { now };
    let mut plan = Plan::default();
    plan.add_when(due, now, Write::Resume(RestartMark { resumed: true, ..mark.clone() }).follow_up("to resume it"));
    plan
}

/// Once it is resumed, its operator counts every pod that the suspension has ended. So those have to be gone.
fn resumed_at(mark: &RestartMark, facts: &Facts) -> Time {
    let had_ended_before = |pod: &Pod| pod.has_ended() && !pod.meta.is_deleting() && pod.ended() < mark.time;
    let stopped = || facts.pods().filter(|pod| !had_ended_before(pod));
    let at_the_latest = stopped().map(|pod| pod.meta.deleted).fold(mark.time, Time::max) + MAX_SUSPENSION;
    if stopped().any(|pod| !pod.gone) {
        return at_the_latest;
    }
    stopped().map(|pod| pod.ended() + OPERATORS_LAG).max().unwrap_or_default().min(at_the_latest)
}
