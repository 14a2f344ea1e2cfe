//! Findings → rules → what is to be done to a workload that is neither parked nor ended.

use super::{
    Act, Finding, Grounds, Policy, endings,
    facts::{Facts, Kind, PodPhase},
    findings, outdated, retry,
    rules::Rule,
    sooner,
};
use crate::api::{Action, Memory, Outcome, Ruling, StoppedBy, Time, Truth, names};

/// The rest follow in the next pass, which each of these sets off.
const MAX_PODS_PER_PASS: usize = 50;

#[derive(Default)]
pub struct Plan {
    /// The ruling to show, and the finding that it is about.
    pub ruling: Option<(Finding, Ruling)>,
    pub acts: Vec<Act>,
    pub look_again: Option<Time>,
}

pub fn ruling(rule: &Rule, outcome: Outcome, message: impl Into<String>) -> Ruling {
    Ruling { action: rule.action, rule: rule.name.clone(), outcome, message: message.into().into() }
}

pub fn audited(rule: &Rule) -> Ruling {
    ruling(
        rule,
        Outcome::Audited,
        format!("Would {:?} under Enforce. Nothing was done, since the policy is in Audit", rule.action),
    )
}

/// For each finding the first rule that matches, with its `for` and `count` met, and when another may be met.
///
/// `in_a_row` is given how many of the findings match the rule.
pub fn deciding<'a>(
    findings: &[Finding],
    policy: &'a Policy,
    in_a_row: impl Fn(&Rule, u32) -> u32,
    now: Time,
) -> (Vec<(Finding, &'a Rule)>, Option<Time>) {
    let mut look_again = None;
    let mut decided: Vec<Option<&Rule>> = vec![None; findings.len()];
    for rule in &policy.rules {
        let mut met = Vec::new();
        for (at, finding) in findings.iter().enumerate().filter(|(_, finding)| rule.matches(finding)) {
            let due = if finding.failed { now } else { finding.since.after(rule.hold.unwrap_or(policy.stuck_after)) };
            look_again = sooner(look_again, Some(due), now);
            met.extend((now >= due).then_some(at));
        }
        if in_a_row(rule, met.len().try_into().unwrap_or(u32::MAX)) >= rule.count {
            met.into_iter().for_each(|at| decided[at] = decided[at].or(Some(rule)));
        }
    }
    (findings.iter().zip(decided).filter_map(|(finding, rule)| Some((finding.clone(), rule?))).collect(), look_again)
}

/// Why an action is not taken now.
enum Hold {
    Unsafe(String),
    Until(&'static str),
}

impl<T: Into<String>> From<T> for Hold {
    fn from(why: T) -> Self {
        Self::Unsafe(why.into())
    }
}

pub fn plan(facts: &Facts, findings: &[Finding], memory: &Memory, free_retries: u32, now: Time) -> Plan {
    let (policy, streaks) = (facts.policy(), endings::streaks(facts, memory));
    let is_cron_job = facts.workload.kind() == Kind::CronJob;
    let in_a_row = |rule: &Rule, matching: u32| {
        // All that blocks one run counts once.
        let matching = if is_cron_job { matching.min(1) } else { matching };
        endings::in_a_row(facts, rule, streaks.length(rule, memory).saturating_add(matching))
    };
    let (blocking, look_again) = deciding(findings, policy, in_a_row, now);
    let mut candidates = streaks.due(memory, now);
    candidates.extend(blocking);
    candidates.extend(failures_in_active_runs(facts, now));
    if is_cron_job {
        // A run's own guard takes every other action.
        candidates.retain(|(finding, rule)| match finding.of_current_run {
            Some(current) => current && rule.action == Action::Park,
            None => rule.action == Action::Park || !finding.failed,
        });
    }

    let granted = facts.pods().filter(|pod| pod.has_retry_mark() && !pod.has_ended()).count() as u32;
    let mut allowance = retry::budget(facts).saturating_sub(free_retries.saturating_add(granted));
    let mut plan = Plan { look_again, ..Plan::default() };
    let mut rulings = Vec::new();
    for (finding, rule) in candidates {
        let act = match (rule.action, finding.doubt) {
            (Action::Report, _) => {
                rulings.push((finding, ruling(rule, Outcome::Taken, "Reported")));
                continue;
            }
            (_, Some(doubt)) => Err(doubt.into()),
            (Action::Retry, _) => replace(&finding, rule, facts, &mut allowance),
            (Action::Fail, _) => fail(&finding, rule, facts),
            (Action::Park, _) => park(&finding, rule, facts, memory, now),
        };
        let ruled = match act {
            // What stands in the way of a retry under Audit may be only that no Job is changed there.
            Err(_)
                if rule.action == Action::Retry
                    && !policy.enforces()
                    && finding.doubt.is_none()
                    && finding.pod.is_some() =>
            {
                audited(rule)
            }
            Err(Hold::Unsafe(why)) => ruling(rule, Outcome::Skipped, format!("Nothing was done: {why}")),
            _ if !policy.enforces() => audited(rule),
            Err(Hold::Until(what)) => ruling(rule, Outcome::Delayed, format!("Waits until {what}")),
            Ok(act) => {
                let ruled = ruling(rule, Outcome::Delayed, "Due, and taken as soon as --max-actions-per-minute allows");
                if rule.action != Action::Retry {
                    return Plan { ruling: Some((finding, ruled)), acts: vec![act], look_again };
                }
                plan.acts.extend((plan.acts.len() < MAX_PODS_PER_PASS).then_some(act));
                ruled
            }
        };
        rulings.push((finding, ruled));
    }
    plan.ruling = rulings
        .into_iter()
        .min_by_key(|(_, ruling)| (ruling.outcome == Outcome::Taken, ruling.outcome == Outcome::Skipped));
    plan
}

/// With a count of one, a CronJob parks on a failed pod without waiting for its run to use up its retries.
fn failures_in_active_runs(facts: &Facts, now: Time) -> Vec<(Finding, &Rule)> {
    let policy = facts.policy();
    let runs =
        facts.runs.iter().filter(|run| run.workload.end().is_none() && findings::is_current_run(run, &facts.workload));
    let failed =
        runs.flat_map(|run| &run.pods).filter(|each| each.pod.phase == PodPhase::Failed && !each.pod.has_retry_mark());
    let failures = failed.filter_map(|pod| findings::failed_pod(pod, policy)).filter(|finding| finding.doubt.is_none());
    let failures: Vec<_> = failures.map(|finding| Finding { of_current_run: Some(true), ..finding }).collect();
    deciding(&failures, policy, |_, _| 1, now).0
}

fn grounds(finding: &Finding) -> Grounds {
    Grounds { cause: finding.cause, pod: finding.pod.clone().filter(|_| !finding.failed) }
}

fn replace(finding: &Finding, rule: &Rule, facts: &Facts, allowance: &mut u32) -> Result<Act, Hold> {
    let act = retry::replace(finding, &rule.name, facts)?;
    // A pod that is already marked only has its deletion left.
    if !finding.pod.as_ref().is_some_and(|pod| pod.has_retry_mark()) {
        *allowance = allowance.checked_sub(1).ok_or_else(|| retry::budget_spent(facts))?;
    }
    Ok(act)
}

fn is_managed_here(facts: &Facts) -> Result<(), Hold> {
    if facts.workload.managed_by.is_empty() { Ok(()) } else { Err("another controller manages it".into()) }
}

fn fail(finding: &Finding, rule: &Rule, facts: &Facts) -> Result<Act, Hold> {
    is_managed_here(facts)?;
    facts.workload.abilities.no_fail.map_or(Ok(()), Err)?;
    let message = format!("{}rule \"{}\": {}", names::FAILED_BY_US, rule.name, finding.message);
    Ok(Act::Fail { grounds: grounds(finding), message })
}

fn park(finding: &Finding, rule: &Rule, facts: &Facts, memory: &Memory, now: Time) -> Result<Act, Hold> {
    let workload = &facts.workload;
    if let Some(schedule) = &facts.schedule {
        let is_current = findings::is_current_run(facts, &schedule.cron_job);
        return match finding.failed {
            true => Err("it is the CronJob that is parked, and this run is not blocked".into()),
            false if is_current && schedule.cron_job.parked.is_none() => Err(Hold::Until("its CronJob is parked")),
            false => fail(finding, rule, facts),
        };
    }
    is_managed_here(facts)?;
    workload.abilities.no_park.map_or(Ok(()), Err)?;
    let is_stale = |pod: &crate::policy::facts::Pod| {
        !outdated::is_of_template(&pod.meta, memory)
            || pod.meta.is_deleting() && !outdated::is_of_revision(&pod.meta, workload)
    };
    if finding.of_current_run.is_none() && finding.pod.as_deref().is_some_and(is_stale) {
        return Err("the pod was made from an earlier template".into());
    }
    // These kinds' own webhooks refuse an edit while their operator is down.
    let is_batch = matches!(workload.kind(), Kind::Job | Kind::CronJob);
    if facts
        .operators
        .iter()
        .any(|operator| operator.alive == Truth::False && (!is_batch || operator.kind == Kind::KueueWorkload))
    {
        return Err(Hold::Until("its operator is back"));
    }
    let is_labelled = workload.queue_name().is_some() && workload.kind() != Kind::CronJob;
    let stopped_by = match &facts.admission {
        Some(gate) if gate.active => StoppedBy::Kueue,
        Some(_) => StoppedBy::Owner,
        None if is_labelled && facts.sight.hidden.has(Kind::KueueWorkload) => {
            return Err("its Kueue Workload cannot be read".into());
        }
        None if is_labelled && workload.suspended => return Err(Hold::Until("Kueue has made its Workload")),
        None if workload.suspended => StoppedBy::Owner,
        None => StoppedBy::Jobwarden,
    };
    Ok(Act::Park { grounds: grounds(finding), mark: outdated::mark(finding, rule, facts, stopped_by, now) })
}
