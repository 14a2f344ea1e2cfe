//! A workload's phase, its cause and what is to be done, in each of its three states: ended, parked or under way.

use std::sync::Arc;

use super::{
    Act, Cause, Finding,
    facts::{End, Facts, Gate, Kind},
    findings, outdated,
    plan::{self, Plan},
    resources::Assessment,
    sooner,
};
use crate::api::{Action, Clock, Memory, Outcome, Parked, Phase, Ruling, StoppedBy, Time};

pub struct Verdict {
    pub phase: Phase,
    /// What best explains the phase.
    pub finding: Option<Finding>,
    pub plan: Plan,
}

pub fn judge(facts: &Facts, assessment: &Assessment, memory: &mut Memory, free_retries: u32, now: Time) -> Verdict {
    let mut verdict = match (facts.workload.end(), &facts.workload.parked) {
        (Some(end), _) => ended(facts, end, memory),
        (None, Some(mark)) => parked(facts, mark, assessment, memory, now),
        (None, None) => under_way(facts, assessment, memory, free_retries, now),
    };
    // Deletion always wins.
    if facts.workload.meta.is_deleting() {
        verdict.plan = Plan::default();
    }
    verdict
}

fn taken(action: Action, rule: &str, message: &str) -> Ruling {
    Ruling { action, rule: rule.into(), outcome: Outcome::Taken, message: message.into() }
}

fn ended(facts: &Facts, end: &End, memory: &mut Memory) -> Verdict {
    let finding = end.failed.then(|| findings::failure_of(facts, end));
    memory.owed_since = None;
    memory.clocks = finding
        .iter()
        .map(|each| Clock { cause: each.cause.into(), since: each.since, pod: each.pod_name() })
        .collect();
    let mut plan = Plan::default();
    if let Some((rule, ours)) = findings::our_failure(end) {
        plan.acts = if facts.policy().enforces() { stop_work(facts, ours.cause, end) } else { Vec::new() };
        plan.ruling = Some((ours, taken(Action::Fail, rule, "It was ended as failed")));
    }
    Verdict { phase: if end.failed { Phase::Failed } else { Phase::Succeeded }, finding, plan }
}

/// The Job controller stops a failed Job's pods. Other operators may be dead, or leave pods running by default.
fn stop_work(facts: &Facts, cause: Cause, end: &End) -> Vec<Act> {
    let workload = &facts.workload;
    let children = facts.children.iter().filter(|child| child.end().is_none() && !child.meta.is_deleting()).map(
        |child| match child.kind() {
            Kind::JobSet => Act::FailChild { child: child.meta.clone(), cause, message: end.message.to_string() },
            _ => Act::Stop(child.meta.clone()),
        },
    );
    let pods =
        facts.pods().filter(|pod| pod.is_live() && workload.kind() != Kind::Job && pod.meta.belongs_to(&workload.meta));
    children.chain(pods.map(|pod| Act::Stop(pod.meta.clone()))).collect()
}

fn parked(facts: &Facts, mark: &Parked, assessment: &Assessment, memory: &mut Memory, now: Time) -> Verdict {
    let workload = &facts.workload;
    findings::resumption(facts, memory, now);
    (memory.clocks, memory.owed_since) = (Vec::new(), None);
    let revision = workload.revision_number();
    let gate = facts.admission.as_ref();
    let we_deactivated = gate.filter(|gate| gate.parked_revision == Some(revision));
    let resumed = match (mark.stopped_by, gate) {
        (StoppedBy::Kueue, Some(_)) => we_deactivated.is_some_and(|gate| gate.active),
        (StoppedBy::Owner, Some(gate)) => gate.active,
        _ => !workload.suspended,
    };
    let set_active = |gate: &Arc<Gate>, active| Act::SetActive { gate: gate.clone(), active, revision };
    let is_blind = mark.stopped_by == StoppedBy::Kueue && facts.sight.hidden.has(Kind::KueueWorkload);
    let acts = match outdated::release(mark, facts, assessment, resumed) {
        _ if is_blind => Vec::new(),
        Some(reason) => {
            let resume = mark.stopped_by == StoppedBy::Jobwarden && workload.suspended;
            let activate = we_deactivated.filter(|gate| !gate.active).map(|gate| set_active(gate, true));
            activate
                .into_iter()
                .chain([Act::Release { revision: outdated::next_revision(facts, reason, now), resume }])
                .collect()
        }
        // This is also how a Workload that Kueue has replaced is stopped again.
        None => gate
            .filter(|gate| gate.active && mark.stopped_by == StoppedBy::Kueue)
            .map(|gate| set_active(gate, false))
            .into_iter()
            .collect(),
    };
    let finding = Finding::new(
        Cause::named(&mark.cause).unwrap_or(Cause::Unknown),
        mark.since,
        outdated::explain(mark, workload),
    );
    let ruling = Some((finding.clone(), taken(Action::Park, &mark.rule, "It was parked")));
    Verdict { phase: Phase::Outdated, finding: Some(finding), plan: Plan { ruling, acts, look_again: None } }
}

fn under_way(facts: &Facts, assessment: &Assessment, memory: &mut Memory, free_retries: u32, now: Time) -> Verdict {
    let survey = if facts.workload.kind() == Kind::CronJob { findings::survey_runs } else { findings::survey };
    let survey = survey(facts, assessment, memory, now);
    let stuck_after = facts.policy().stuck_after;
    let mut plan = plan::plan(facts, &survey.findings, memory, free_retries, now);
    let times = survey.findings.iter().map(|finding| finding.overdue_at(stuck_after)).chain([survey.look_again]);
    plan.look_again = times.fold(plan.look_again, |soonest, time| sooner(soonest, time, now));
    let finding = survey.findings.into_iter().next();
    let phase = match &finding {
        Some(finding) if finding.is_overdue(stuck_after, now) => Phase::Stuck,
        _ if survey.running => Phase::Running,
        _ => Phase::Waiting,
    };
    Verdict { phase, finding, plan }
}
