//! When a workload's owner is to be told something.
//!
//! A notice is stored in the write that shows its occasion, and stays until it has been sent. So the guards are the queue,
//! and nothing is lost with a leader or replayed when `notify` is turned on.

use crate::{
    api::{ActionState, Class, GuardStatus, Notice, Occasion, Phase, RuleAction, Seconds, Text, Time},
    policy::{Audience, Cause, Explanation, Facts, Finding, Observer, Wake, diagnose},
};

/// For each workload. Beyond that the oldest is dropped.
const MAX_NOTICES: usize = 6;
/// A container that crashes again and again also runs in between.
const STEADY: Seconds = 600;

/// The guard's `status.notices`.
pub fn of(facts: &Facts, status: &GuardStatus, shown: Option<&Finding>, wake: &mut Wake, now: Time) -> Vec<Notice> {
    let mut notices = facts.previous.as_ref().map(|old| old.notices.clone()).unwrap_or_default();
    if facts.access.observer != Observer::Operator {
        return notices;
    }
    let receivers = receivers(facts);
    if receivers.is_empty() && notices.iter().all(|notice| notice.pending.is_empty()) {
        return Vec::new();
    }
    if let Some((occasion, cause)) =
        occasion(facts, status, notices.last(), wake, now).filter(|_| !receivers.is_empty())
    {
        let of_run = (occasion == Occasion::Failed).then(|| failure_of_last_run(facts)).flatten();
        let finding =
            of_run.as_ref().or(shown).filter(|it| occasion != Occasion::Recovered && cause == it.cause.name());
        notices.push(Notice {
            number: notices.last().map_or(1, |last| last.number.saturating_add(1).min(i32::MAX as u32)),
            time: now,
            occasion,
            cause,
            message: finding.map(|it| message(it, notices.last(), facts, status)).unwrap_or_default(),
            action: what_was_done(status),
            pending: receivers,
            sent: Vec::new(),
        });
    }
    let last = notices.last().map(|notice| notice.number);
    notices.retain(|notice| !notice.pending.is_empty() || Some(notice.number) == last);
    notices.split_off(notices.len().saturating_sub(MAX_NOTICES))
}

/// Those that are told of this workload.
pub fn receivers(facts: &Facts) -> Vec<Text> {
    let (policy, meta) = (facts.policy(), &facts.workload.meta);
    // A schedule speaks for its runs, so that one which keeps failing is told of once.
    let is_a_run = facts.schedule.is_some()
        || meta.owner.as_ref().is_some_and(|owner| owner.kind.has_runs() && policy.selects_all_of(owner.kind));
    if is_a_run || facts.workload.labels.are_of_a_drill() {
        return Vec::new();
    }
    let is_named = |it: &&Audience| policy.notify.contains(&it.name) && it.hears_of(&meta.key.namespace);
    facts.access.receivers.iter().filter(is_named).map(|it| it.name.clone()).collect()
}

fn occasion(
    facts: &Facts,
    status: &GuardStatus,
    last: Option<&Notice>,
    wake: &mut Wake,
    now: Time,
) -> Option<(Occasion, Text)> {
    let has_entered = |phase: Phase| {
        status.phase == phase
            && facts.previous.as_ref().map_or(status.since >= Some(facts.policy().since), |old| old.phase != phase)
    };
    let trouble = last.filter(|notice| matches!(notice.occasion, Occasion::Stuck | Occasion::Failed));
    let failed_runs = status.runs.as_deref().filter(|runs| runs.failed > 0);
    if has_entered(Phase::Failed) {
        Some((Occasion::Failed, status.cause.clone()))
    } else if has_entered(Phase::Outdated) {
        Some((Occasion::Outdated, status.cause.clone()))
    } else if status.phase == Phase::Outdated {
        None
    } else if let Some(trouble) = trouble {
        // A run may have succeeded and the next have failed between two looks.
        let has_succeeded = status.runs.as_ref().is_some_and(|runs| runs.last_success > Some(trouble.time));
        if let Some(runs) = failed_runs {
            return has_succeeded.then(|| (Occasion::Failed, runs.failure_cause.clone()));
        }
        let may_relapse = Cause::named(&trouble.cause).is_some_and(|cause| cause.class() == Class::Application);
        let steady_at = match status.phase {
            Phase::Succeeded => now,
            Phase::Running if may_relapse && !has_succeeded => status.since? + STEADY,
            Phase::Running | Phase::Waiting if may_relapse && status.runs.is_none() => status.since? + STEADY,
            Phase::Running | Phase::Waiting => now,
            _ => return None,
        };
        wake.add(steady_at);
        (now >= steady_at).then(|| (Occasion::Recovered, trouble.cause.clone()))
    } else if has_entered(Phase::Stuck) && (failed_runs.is_none() || facts.previous.is_some()) {
        Some((Occasion::Stuck, status.cause.clone()))
    } else {
        let runs = failed_runs?;
        let before = facts.previous.as_ref()?.runs.as_deref()?;
        let is_new = runs.failed > before.failed || runs.last_success > before.last_success;
        is_new.then(|| (Occasion::Failed, runs.failure_cause.clone()))
    }
}

fn failure_of_last_run(facts: &Facts) -> Option<Finding> {
    let failed = facts.runs.iter().filter_map(|run| Some((run, run.workload.end().filter(|end| end.failed)?)));
    failed.max_by_key(|(_, end)| end.time).map(|(run, end)| diagnose::failure_of(run, end))
}

/// A finding that was read back from a mark may not be quoted, and then its pod or the last notice may tell the same.
fn message(finding: &Finding, last: Option<&Notice>, facts: &Facts, status: &GuardStatus) -> Text {
    let of_pod = || {
        let pods = facts.runs.iter().chain([facts]).flat_map(|it| &it.pods);
        let failures = pods.filter_map(|pod| diagnose::failed_pod(pod, facts.policy()));
        let latest = failures.filter(|it| it.cause == finding.cause).max_by_key(|it| it.since);
        latest.map(|it| without_output(&it, status)).unwrap_or_default()
    };
    let told = || last.filter(|it| it.cause == finding.cause.name()).map(|it| it.message.clone()).unwrap_or_default();
    without_output(finding, status).or(of_pod).or(told)
}

/// A job's output may hold secrets.
fn without_output(finding: &Finding, status: &GuardStatus) -> Text {
    let (cause, explanation) = (finding.cause, &finding.explanation);
    // An operator may pass output on in its own status.
    let may_pass_it_on = matches!(cause.class(), Class::Application | Class::Unknown) || cause == Cause::HardwareFault;
    // One that was read back from a status has no parts any more.
    let is_whole = explanation.place.is_none() && explanation.fix.is_empty() && explanation.quoted.is_empty();
    let is_about_time = matches!(cause, Cause::NoProgress | Cause::Overrunning | Cause::Overdue);
    if is_whole && !is_about_time && (may_pass_it_on || status.output.is_some()) {
        Text::EMPTY
    } else if may_pass_it_on || explanation.quotes_output {
        Explanation { quoted: String::new(), ..explanation.clone() }.to_string().into()
    } else {
        explanation.to_string().into()
    }
}

fn what_was_done(status: &GuardStatus) -> Text {
    let decision = status.decision.as_ref().filter(|it| it.action != RuleAction::Report).map(|it| match it.outcome {
        ActionState::Taken => format!("{} by rule \"{}\"", it.action, it.rule),
        ActionState::Delayed => format!("{} by rule \"{}\" is due", it.action, it.rule),
        // Admission's words are not for a receiver.
        ActionState::Refused | ActionState::Undone => format!("{} by rule \"{}\": {}", it.action, it.rule, it.outcome),
        _ => format!("{} by rule \"{}\": {}", it.action, it.rule, it.message),
    });
    let retries = (status.free_retries > 0).then(|| format!("Free retries given: {}", status.free_retries));
    decision.into_iter().chain(retries).collect::<Vec<_>>().join(". ").into()
}
