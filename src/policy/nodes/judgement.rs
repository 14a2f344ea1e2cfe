//! One reconcile of one node: facts in, and its guard's status and its taint out.

use std::sync::Arc;

use super::{
    evidence::{self, ENOUGH, NodeFacts, SAME_OUTAGE},
    quarantine, record,
    report::WINDOW,
    reports::Reports,
};
use crate::{
    api::{NodeFault, NodeGuardStatus, NodePhase, Quarantine, Seconds, Time},
    records::GuardOfNode,
};

/// A node's verdict also rests on the others' failures and on its own successes, which seldom set off a reconcile.
const POLL: Seconds = 5;

#[derive(Debug, Default)]
pub struct NodeDecision {
    /// Absent if the node needs no guard. It tells of the taint that the node has, and not of the
    /// one that it should have.
    pub status: Option<NodeGuardStatus>,
    /// The end of the quarantine that the node should be in.
    pub taint: Option<Time>,
    pub requeue_at: Option<Time>,
}

/// What the faults come to.
struct Verdict {
    faults: Vec<NodeFault>,
    workloads: usize,
    may_be_staged: bool,
    outage: Option<(usize, usize)>,
}

impl Verdict {
    fn of(facts: &NodeFacts, reports: &Reports, forgiven: Time, now: Time) -> Self {
        let faults = facts.faults(reports, forgiven, now);
        let counted = evidence::counted(&faults);
        let outage = if counted.len() >= ENOUGH { facts.outage(&counted, reports) } else { None };
        Self { workloads: counted.len(), may_be_staged: evidence::may_be_staged(&counted), outage, faults }
    }

    fn is_suspect(&self) -> bool {
        self.workloads >= ENOUGH && self.outage.is_none()
    }
}

pub fn decide(facts: &NodeFacts, reports: &Reports, now: Time) -> NodeDecision {
    let previous = facts.previous().cloned().unwrap_or_default();
    let release = facts.guard.as_ref().map(|guard| guard.release.clone()).unwrap_or_default();
    let is_released = !release.is_empty() && release != previous.released;
    let held_until = facts.node.as_ref().and_then(|node| node.quarantined_until());
    let sighted_need = facts.reported(reports).and_then(|it| it.needed.clone());
    let needed = sighted_need.or(previous.needed.clone()).filter(|need| now < need.time + WINDOW);

    let mut forgiven = previous.forgiven.unwrap_or_default();
    let mut verdict = Verdict::of(facts, reports, forgiven, now);
    let may_hold = facts.may_quarantine && needed.is_none() && verdict.outage.is_none();
    // Its time was over, or a person has taken the taint off. Only new faults bring that back.
    let has_served = previous.phase == NodePhase::Quarantined && held_until.is_none() && may_hold;
    let mut last = last_quarantine(&previous, held_until, now);
    if is_released || has_served {
        forgiven = now;
        verdict = Verdict::of(facts, reports, forgiven, now);
        last = last.map(|it| Quarantine { until: it.until.min(now), ..it });
    }
    let record = record_of(facts, reports, &verdict, is_released, forgiven, now);
    let last_fault = record::counted(&record).last().cloned();
    let why_not_held = match (&facts.node, &needed) {
        _ if held_until.is_some() || !facts.may_quarantine || !verdict.is_suspect() => None,
        (_, Some(need)) => Some(format!("{} cannot run without it", need.by)),
        _ if verdict.may_be_staged => Some("one namespace alone could have brought this about".into()),
        (node, None) => node.as_ref().and_then(|node| quarantine::why_it_is_needed(node, facts)),
    };
    let is_acquitted = !verdict.is_suspect() && previous.faults.iter().any(|fault| facts.is_refuted(fault, reports));
    let taint = match held_until {
        _ if !may_hold || is_released || is_acquitted => None,
        Some(until) => (now < until && until <= now + 2 * quarantine::MAX_LENGTH).then_some(until),
        None => (verdict.is_suspect() && why_not_held.is_none()).then(|| next_end(last, now)),
    };
    let phase = match held_until {
        Some(_) => NodePhase::Quarantined,
        None if verdict.is_suspect() => NodePhase::Suspect,
        None => NodePhase::Watched,
    };

    let ends = verdict.faults.iter().flat_map(|fault| [fault.time + SAME_OUTAGE, fault.time + WINDOW]);
    let ends = ends.chain(record.iter().filter_map(record::end_of));
    let ends = ends.chain([forgiven + WINDOW]).chain(last.map(remembered_until)).chain(taint);
    let next_change = ends.filter(|end| *end > now).min();
    let status = NodeGuardStatus {
        phase,
        since: if phase == previous.phase { previous.since.or(now) } else { now },
        cause: verdict.faults.last().or(last_fault.as_ref()).map(|fault| fault.cause.clone()).unwrap_or_default(),
        message: with_record(message(&verdict, held_until, why_not_held, facts), &verdict, &record, phase).into(),
        workloads: verdict.workloads as u32,
        last_fault: last_fault.map(|fault| fault.time),
        record,
        quarantine: last,
        needed,
        forgiven: forgiven.known(),
        released: if release.is_empty() { previous.released } else { release },
        faults: verdict.faults,
    };
    let poll = (verdict.workloads >= ENOUGH || held_until.is_some()).then(|| now + poll_interval(facts));
    // Also after a release, or its condition would be taken for a new one.
    let reports_a_fault = facts.node.as_ref().is_some_and(|node| record::reported_by(node).next().is_some());
    let is_wanted = next_change.is_some() || held_until.is_some() || reports_a_fault;
    NodeDecision {
        status: is_wanted.then_some(status),
        taint,
        requeue_at: next_change.into_iter().chain(poll).filter(|time| *time > now).min(),
    }
}

/// The faults of the last hour come off it again if a success refutes them, or if many nodes turn out to have them.
fn record_of(
    facts: &NodeFacts,
    reports: &Reports,
    verdict: &Verdict,
    is_released: bool,
    forgiven: Time,
    now: Time,
) -> Vec<NodeFault> {
    let is_outage = facts.outage(&verdict.faults.iter().collect::<Vec<_>>(), reports).is_some();
    let is_of_outage = |fault: &NodeFault| is_outage && !fault.workload.is_empty() && now < fault.time + WINDOW;
    let stands = |fault: &&NodeFault| !is_released && !is_of_outage(fault) && !facts.is_refuted(fault, reports);
    let kept = facts.previous().iter().flat_map(|status| &status.record).filter(stands).cloned().collect();
    record::of(facts, kept, if is_outage { &[] } else { &verdict.faults }, forgiven, now)
}

fn with_record(message: String, verdict: &Verdict, record: &[NodeFault], phase: NodePhase) -> String {
    let is_all_past = verdict.faults.is_empty() && !record.is_empty() && phase == NodePhase::Watched;
    let lasts_longest = record::counted(record).max_by_key(|it| (record::end_of(it).is_none(), record::end_of(it)));
    let of_record = match lasts_longest {
        Some(fault) => {
            let until = record::end_of(fault).map_or("28 days after its condition ends".into(), |end| end.to_string());
            format!(
                "It has {} on its record until {until}, so workloads of several pods prefer other nodes",
                fault.cause
            )
        }
        None if is_all_past => "Its record has only what one namespace could have brought about".into(),
        None => return message,
    };
    if is_all_past { of_record } else { format!("{message}. {of_record}") }
}

/// Each look is a walk through all the nodes, so the more there are to look at, the rarer it is.
fn poll_interval(facts: &NodeFacts) -> Seconds {
    let has_recent_faults = |guard: &&Arc<GuardOfNode>| guard.status.as_ref().is_some_and(|it| !it.faults.is_empty());
    POLL * (1 + facts.other_guards.iter().filter(has_recent_faults).count() as Seconds / 20)
}

/// When the next quarantine ends. One that was only interrupted keeps its original end.
fn next_end(last: Option<Quarantine>, now: Time) -> Time {
    match last {
        Some(last) if now < last.until => last.until,
        _ => now + quarantine::length(last.map_or(1, |last| last.count.saturating_add(1))),
    }
}

/// A node that fails again by then is held for twice as long.
fn remembered_until(last: Quarantine) -> Time {
    last.until + quarantine::length(last.count)
}

/// The taint is the record, so that a crash between the two writes loses nothing.
fn last_quarantine(previous: &NodeGuardStatus, held_until: Option<Time>, now: Time) -> Option<Quarantine> {
    let stored = previous.quarantine;
    let count = stored.map_or(0, |last| last.count.min(1000));
    match held_until {
        Some(until) if stored.is_some_and(|last| last.until == until) => stored,
        Some(until) => Some(Quarantine { until, count: count + 1 }),
        None => stored.filter(|last| now < remembered_until(*last)),
    }
}

fn message(verdict: &Verdict, held_until: Option<Time>, why_not_held: Option<String>, facts: &NodeFacts) -> String {
    let mut causes: Vec<_> = verdict.faults.iter().map(|fault| fault.cause.as_str()).collect();
    causes.sort_unstable();
    causes.dedup();
    let seen = match verdict.faults.len() {
        0 => "It has had no fault since it was last held or released".into(),
        1 => format!("1 workload has failed there in the last hour: {}", causes.join(", ")),
        count => format!("{count} workloads have failed there in the last hour: {}", causes.join(", ")),
    };
    let name = &facts.name;
    match (held_until, verdict.outage, why_not_held) {
        (Some(until), ..) => format!("{seen}. Its taint lasts until {until}, or until `jobwarden release node/{name}`"),
        (_, Some((bad, total)), _) => {
            format!("{seen}. {bad} of {total} nodes fail, so the fault is not taken for theirs")
        }
        (.., Some(why)) => format!("{seen}. Repair it, or cordon it. It is not quarantined, since {why}"),
        _ if verdict.is_suspect() => format!("{seen}. Repair it, or cordon it"),
        _ if verdict.workloads < verdict.faults.len() => format!("{seen}. What one namespace prints is not counted"),
        _ => seen,
    }
}
