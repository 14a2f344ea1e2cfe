//! One pass over one workload: facts in, and the guard's status, the actions and the Events out.

use super::{
    Act, Announcement, Cause, announce, endings,
    facts::{Facts, Kind},
    history, outdated,
    resources::{self, Assessment},
    retry, sooner,
    tally::Counted,
    verdict::{self, Verdict},
};
use crate::api::{Condition, Conditions, GuardStatus, Outcome, Phase, Ruling, Text, Time, Truth};

/// A guard whose spec is edited is made anew.
const GUARD_GENERATION: i64 = 1;

#[derive(Debug)]
pub struct Decision {
    pub status: GuardStatus,
    /// In the order in which they are to be taken, once the status is stored.
    pub acts: Vec<Act>,
    pub announcements: Vec<Announcement>,
    /// The rulings that are new in this pass, with their causes.
    pub rulings: Vec<(Text, Ruling)>,
    /// The causes of the free retries that this pass counted.
    pub free_retries: Vec<Cause>,
    /// When the decision may change although no object does.
    pub look_again: Option<Time>,
}

pub fn decide(facts: &Facts, now: Time) -> Decision {
    let previous = facts.previous.as_deref();
    let mut memory = facts.memory().clone();
    outdated::track_template(facts, &mut memory, now);
    let assessment = resources::assess(facts);
    let counted = endings::count(facts, &mut memory);
    let (free_retries, granted) = count_free_retries(facts, &counted);
    let verdict = verdict::judge(facts, &assessment, &mut memory, free_retries, now);

    let failures = history::of_failures(&counted, facts, free_retries);
    let mut news = history::summarise(&failures);
    let told = news.len();
    let finding = verdict.finding.as_ref();
    // The ruling on a failed pod is shown until something else happens.
    let is_aftermath =
        verdict.phase == Phase::Failed || finding.is_some_and(|finding| finding.cause == Cause::BackingOff);
    let on_failure =
        news.iter().rev().find_map(|entry| entry.decision.clone()).or_else(|| {
            previous.and_then(|old| old.decision.clone()).filter(|ruling| ruling.outcome != Outcome::Delayed)
        });
    let mut status = GuardStatus {
        phase: verdict.phase,
        cause: finding.map(|finding| finding.cause.into()).unwrap_or_default(),
        class: finding.map(|finding| finding.cause.class()),
        since: finding.map_or_else(|| phase_since(facts, verdict.phase), |finding| finding.since).or(now).known(),
        message: finding.map(|finding| finding.message.as_str().into()).unwrap_or_default(),
        policy: facts.policy().label.clone(),
        mode: facts.policy.as_ref().map(|policy| policy.mode),
        decision: verdict
            .plan
            .ruling
            .as_ref()
            .map(|(_, ruling)| ruling.clone())
            .or(on_failure.filter(|_| is_aftermath)),
        free_retries,
        revision: facts.workload.revision_number(),
        resources: assessment.report(facts),
        history: Vec::new(),
        conditions: conditions(facts, &verdict, &assessment, now),
        memory,
    };
    history::add_changes(&mut news, facts, &verdict, &status, now);
    status.history = previous.into_iter().flat_map(|old| &old.history).chain(&news).cloned().collect();
    status.history.drain(..status.history.len().saturating_sub(history::MAX_ENTRIES));

    let announcements = announce::announcements(facts, &status, &news, &counted, now);
    let rulings = failures
        .iter()
        .chain(&news[told..])
        .filter_map(|entry| Some((entry.cause.clone(), entry.decision.clone()?)))
        .collect();
    let (mut acts, cure_due) = retry::cures(facts, now);
    let is_cured = |act: &Act| {
        act.grounds().and_then(|grounds| grounds.pod).is_some_and(|pod| {
            acts.iter().any(|cure| cure.grounds().is_some_and(|cure| cure.pod.as_ref() == Some(&pod)))
        })
    };
    let planned: Vec<_> = verdict.plan.acts.into_iter().filter(|act| !is_cured(act)).collect();
    acts.extend(planned);
    Decision {
        status,
        acts,
        announcements,
        rulings,
        free_retries: granted,
        look_again: sooner(verdict.plan.look_again, cure_due, now),
    }
}

fn count_free_retries(facts: &Facts, counted: &[Counted]) -> (u32, Vec<Cause>) {
    let is_free = |each: &&Counted| {
        each.finding.of_current_run.is_none() && each.finding.pod.as_ref().is_some_and(|pod| pod.has_retry_mark())
    };
    let granted: Vec<_> = counted.iter().filter(is_free).map(|each| each.finding.cause).collect();
    let stored = facts.previous.as_ref().map_or(0, |old| old.free_retries);
    // The marks on the pods that still exist are a floor, whatever has happened to the guard.
    let marked = facts.pods().filter(|pod| pod.has_retry_mark() && pod.has_ended()).count();
    (stored.saturating_add(granted.len() as u32).max(marked as u32).min(i32::MAX as u32), granted)
}

fn phase_since(facts: &Facts, phase: Phase) -> Time {
    let unchanged = facts.previous.as_ref().filter(|old| old.phase == phase).and_then(|old| old.since);
    let pods = facts.runs.iter().chain([facts]).flat_map(Facts::pods).filter(|pod| pod.is_working());
    let started = || pods.map(|pod| pod.started.or(pod.meta.created)).min().unwrap_or(facts.workload.progress.started);
    facts.workload.end().and_then(|end| end.time.known()).or(unchanged).unwrap_or_else(started)
}

fn conditions(facts: &Facts, verdict: &Verdict, assessment: &Assessment, now: Time) -> Vec<Condition> {
    let previous = facts.previous.as_ref().map_or(&[][..], |old| &old.conditions);
    let mut conditions = Conditions::new(previous, GUARD_GENERATION, now);
    let phase = format!("{:?}", verdict.phase);
    let (reason, message) =
        verdict.finding.as_ref().map_or((&*phase, ""), |finding| (finding.cause.name(), &*finding.message));
    conditions.set("Progressing", verdict.phase == Phase::Running, reason, message);
    if verdict.phase.is_final() && previous.len() > 1 {
        // What happens to the cluster after a workload has ended is no reason to write its guard.
        ["OperatorAlive", "ResourcesValid", "RetriesProtected"].into_iter().for_each(|r#type| conditions.keep(r#type));
    } else {
        set_operator_alive(facts, &mut conditions);
        assessment.set_condition(facts, &mut conditions);
        retry::set_condition(facts, &mut conditions);
    }
    match verdict.phase {
        Phase::Outdated => conditions.set("Outdated", true, reason, message),
        _ => conditions.set("Outdated", false, "NotParked", ""),
    }
    conditions.list
}

fn set_operator_alive(facts: &Facts, conditions: &mut Conditions) {
    // Kueue is not its operator, and shows only as a cause.
    let mut own = facts.operators.iter().filter(|operator| operator.kind != Kind::KueueWorkload);
    let Some(operator) = own.clone().find(|operator| operator.alive == Truth::False).or_else(|| own.next()) else {
        return;
    };
    // The evidence stays on the probe: a change of its wording must not rewrite every guard.
    let (reason, says) = match operator.alive {
        Truth::True => ("OperatorAlive", "shows that its operator is alive"),
        Truth::False => ("OperatorDown", "shows that its operator is down"),
        Truth::Unknown => ("NoEvidence", "does not show whether its operator is alive"),
    };
    conditions.set("OperatorAlive", operator.alive, reason, format!("OperatorProbe {:?} {says}", operator.probe));
}
