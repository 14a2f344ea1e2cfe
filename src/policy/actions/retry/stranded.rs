//! A gang's Job is not made anew while one of its pods terminates on a lost node, so such a pod is deleted outright.

use super::{budget::granting_rule, gang};
use crate::{
    api::{Seconds, Time},
    policy::{Action, Cause, Facts, detect, finding::Finding, sooner},
    records::PodFacts,
};

/// The `tolerationSeconds` that a pod gets by default for an unreachable node.
const DEFAULT_TOLERATION: Seconds = 300;

/// Returns the deletions that are due, and when the next is.
pub fn stranded_by_restart(facts: &Facts, now: Time) -> (Vec<Action>, Option<Time>) {
    let (mut actions, mut next_due) = (Vec::new(), None);
    for each in &facts.pods {
        let Some(due) = due_at(each, facts, now) else { continue };
        if now >= due {
            actions.push(Action::ForceDelete(each.pod.clone()));
        }
        next_due = sooner(next_due, Some(due), now);
    }
    (actions, next_due)
}

fn due_at(each: &PodFacts, facts: &Facts, now: Time) -> Option<Time> {
    let (pod, (gang, terms)) = (&each.pod, facts.restarting_gang()?);
    let node = each.node.as_ref().filter(|node| node.is_lost())?;
    let holds_up_restart =
        pod.meta.is_deleting() && !pod.gone && gang::is_of_earlier_attempt(facts.owner_of(pod)?, facts);
    if !holds_up_restart || gang.end().is_some() || detect::partition::may_be_cut_off(node, &facts.zones) {
        return None;
    }
    // A restart of ours is seen through, whatever the rules are by now.
    if terms.free_restart.as_ref().is_some_and(|restart| pod.meta.created <= restart.time) {
        return Some(pod.meta.deleted);
    }
    // Its peers failed first, so the gang restarted by itself.
    let lost = detect::blocked_pod(each, facts, now).filter(|finding| finding.cause == Cause::NodeLost)?;
    let lost_since = lost.since;
    granting_rule(&Finding { failed: true, ..lost }, facts)?;
    (!pod.tolerates_loss).then(|| pod.meta.deleted.max(lost_since + DEFAULT_TOLERATION))
}
