//! A gang does not start again while one of its pods terminates on a lost node, so such a pod is deleted outright.

use super::plan::Plan;
use crate::{
    api::{Seconds, Time},
    policy::{
        Cause, Facts, Finding, Write,
        diagnose::{self, partition},
        retry::{budget::granting_rule, gang, pod_restart, vanished_node},
    },
    records::PodFacts,
};

/// The `tolerationSeconds` that a pod gets by default for an unreachable node.
const DEFAULT_TOLERATION: Seconds = 300;

pub fn by_restart(facts: &Facts, now: Time) -> Plan {
    let mut plan = Plan::default();
    for each in &facts.pods {
        let Some(due) = due_at(each, facts, now) else { continue };
        let action = Write::ForceDelete(each.pod.clone()).follow_up("to delete a pod from its lost node");
        plan.add_when(due, now, action.resting_on(Cause::NodeLost));
    }
    plan
}

fn due_at(each: &PodFacts, facts: &Facts, now: Time) -> Option<Time> {
    let pod = &each.pod;
    let owner = facts.owner_of(pod).filter(|_| pod.meta.is_deleting() && !pod.gone)?;
    // A restart of ours is seen through, whatever the rules are by now.
    if pod_restart::under_way(owner).is_some_and(|mark| mark.covers(pod.meta.created)) {
        return given_up_at(each, facts, now);
    }
    let (gang, terms) = facts.restarting_gang()?;
    let given_up_at = given_up_at(each, facts, now)?;
    if !gang::is_of_earlier_attempt(owner, facts) || gang.end().is_some() {
        return None;
    }
    if terms.free_restart.as_ref().is_some_and(|restart| pod.meta.created <= restart.time) {
        return Some(given_up_at);
    }
    // Its peers failed first, so the gang restarted by itself.
    let lost = diagnose::blocked_pod(each, facts, now).filter(|finding| finding.cause == Cause::NodeLost)?;
    let lost_since = lost.since;
    granting_rule(&Finding { failed: true, ..lost }, facts)?;
    (!pod.tolerates_loss).then(|| pod.meta.deleted.max(lost_since + DEFAULT_TOLERATION))
}

/// When a terminating pod is taken to have stopped with its node. On one that is only unreachable it may still run, so
/// that is no sooner than Kubernetes would have it.
fn given_up_at(each: &PodFacts, facts: &Facts, now: Time) -> Option<Time> {
    if vanished_node::is_on_dead_node(each, facts) {
        return Some(now);
    }
    let node = each.node.as_ref().filter(|node| node.is_lost() && !partition::may_be_cut_off(node, &facts.zones))?;
    let (was_evicted, deleted) = (each.pod.details().disruption.is_some(), each.pod.meta.deleted);
    Some(if was_evicted { deleted } else { deleted.max(node.since + DEFAULT_TOLERATION) })
}
