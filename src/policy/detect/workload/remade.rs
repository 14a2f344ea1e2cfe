//! A pod that is made again and again, and fails the same way each time.
//!
//! Its failures count toward the rules one by one, so the loop itself is only reported.

use std::collections::{BTreeMap, HashSet};

use crate::{
    api::{ActionStatus, HistoryEntry, Memory, Seconds, Text, Time},
    policy::{
        Cause, Context, Explanation, Facts, Finding, Signal,
        diagnose::{PATIENCE, explain_exit, failed_pod, last_words, pod::start_up::WARNING_LIFETIME, signals},
        facts::Ledger,
        finding::history_lines,
        outdated,
    },
    records::{Container, Pod, PodPhase},
};

const MIN_FAILURES: usize = 4;
/// One more than Kubernetes' default `backoffLimit` lets a Job get over.
const MIN_FAILURES_OF_JOB: usize = 7;
/// A pod that lasted longer was at work.
const MAX_PERIOD: Seconds = 300;
const MIN_QUIET: Seconds = 60;

/// The loop, and when it is over unless the pod fails again.
pub fn find(
    facts: &Facts,
    new_failures: &[(Finding, Option<ActionStatus>)],
    memory: &Memory,
    now: Time,
) -> Option<(Finding, Option<Time>)> {
    let (finding, until) = match of_job(facts) {
        Some(finding) => (finding, None),
        None => {
            let new_lines = history_lines::of_failures(new_failures);
            let mut history: Vec<_> = facts.history().iter().chain(&new_lines).collect();
            // A rule on trial adds a second line about a failure.
            let mut seen = HashSet::new();
            history.retain(|line| seen.insert((line.time, &line.pod, &line.cause)));
            let (finding, until) = by_history(facts, &history, memory, now)
                .or_else(|| by_events(facts, now))
                .or_else(|| of_spares(facts, now))?;
            (finding, Some(until))
        }
    };
    Some((finding.doubted("each of its failures is ruled on by itself"), until))
}

fn looping(cause: Cause, since: Time, last_failure: impl Into<Explanation>) -> Finding {
    Finding::new(cause, since, last_failure).within(Context::Remade)
}

/// A Job keeps its failed pods.
fn of_job(facts: &Facts) -> Option<Finding> {
    let is_failure = |pod: &Pod| pod.phase == PodPhase::Failed && !pod.has_retry_mark() && !pod.meta.is_deleting();
    if facts.workload.job_terms.is_none() || facts.pods().filter(|pod| is_failure(pod)).count() < MIN_FAILURES_OF_JOB {
        return None;
    }
    let mut pods: Vec<_> = facts.pods.iter().filter(|each| each.pod.has_ended()).collect();
    pods.sort_by_key(|each| std::cmp::Reverse(each.pod.meta.created));
    // Pods that run side by side are no retries of each other.
    let width = facts.workload.pods_at_once().max(1) as usize;
    let latest = pods.get(..MIN_FAILURES_OF_JOB.checked_mul(width)?)?;
    let is_brief = |pod: &Pod| pod.ended() - pod.started.or(pod.meta.created) <= MAX_PERIOD;
    if facts.pods().any(|pod| pod.is_working())
        || !latest.iter().all(|each| is_failure(&each.pod) && is_brief(&each.pod))
    {
        return None;
    }
    let failures: Vec<_> = latest.iter().filter_map(|each| failed_pod(each, facts.policy())).collect();
    let (last, first) = (failures.first()?, failures.last()?);
    failures.iter().all(|it| it.cause == last.cause).then(|| looping(last.cause, first.since, last.explanation.clone()))
}

/// A driver replaces its executors under new names, for as long as it runs.
fn of_spares(facts: &Facts, now: Time) -> Option<(Finding, Time)> {
    let spares = || facts.pods.iter().filter(|each| each.pod.details().is_expendable);
    let has_worked = |pod: &Pod| pod.phase == PodPhase::Succeeded || pod.is_working() && now > pod.started + MAX_PERIOD;
    let failed = spares().filter(|each| each.pod.phase == PodPhase::Failed && !each.pod.has_retry_mark());
    let is_its_own = |it: &Finding| it.doubt.is_none() && !it.cause.takes_pod_away();
    let failures: Vec<_> = failed.filter_map(|each| failed_pod(each, facts.policy())).filter(is_its_own).collect();
    let told: Vec<_> = facts.events.iter().filter(|event| Signal::of(event) == Some(Signal::SpareFailed)).collect();
    let times: Vec<_> = match failures.len() >= told.len() {
        true => failures.iter().map(|failure| failure.since).collect(),
        false => told.iter().map(|event| event.last).collect(),
    };
    let (first, last) = (*times.iter().min()?, *times.iter().max()?);
    // Executors that fail together are one failure.
    let keep_failing = times.len() >= MIN_FAILURES && last >= first + MIN_QUIET && now < last + WARNING_LIFETIME;
    let is_left_without =
        spares().any(|each| !each.pod.gone) && spares().all(|each| each.pod.phase == PodPhase::Failed);
    if !(keep_failing || is_left_without && now >= last + PATIENCE) || spares().any(|each| has_worked(&each.pod)) {
        return None;
    }
    let finding = match failures.into_iter().max_by_key(|failure| failure.since) {
        Some(latest) if !keep_failing => {
            Finding::new(latest.cause, last, latest.explanation).within(Context::NotReplaced)
        }
        Some(latest) => looping(latest.cause, first, latest.explanation),
        None => {
            let said = &told.last()?.message;
            let row = last_words::of_pod_that_ran(said).unwrap_or(signals::UNRECOGNISED);
            looping(row.cause, first, Explanation::new("Its operator says", said, row.fix))
        }
    };
    Some((finding, last + WARNING_LIFETIME))
}

/// Other operators delete a failed pod, and give its name to the next.
fn by_history(facts: &Facts, history: &[&HistoryEntry], memory: &Memory, now: Time) -> Option<(Finding, Time)> {
    let ledger = Ledger::load(memory);
    let earliest = memory.resumed.max(memory.released).unwrap_or_default();
    let mut by_pod = BTreeMap::<&Text, Vec<&HistoryEntry>>::new();
    for entry in
        history.iter().filter(|entry| !entry.pod.is_empty() && entry.time > earliest && ledger.has_end_at(entry.time))
    {
        by_pod.entry(&entry.pod).or_default().push(entry);
    }
    by_pod.into_values().find_map(|mut entries| {
        entries.dedup_by_key(|entry| entry.time);
        let last = *entries.last()?;
        let is_in_loop =
            |pair: &&[&HistoryEntry]| pair[0].cause == last.cause && pair[1].time - pair[0].time <= MAX_PERIOD;
        let periods: Vec<_> =
            entries.windows(2).rev().take_while(is_in_loop).map(|pair| pair[1].time - pair[0].time).collect();
        let longest = *periods.iter().max().filter(|_| periods.len() + 1 >= MIN_FAILURES)?;
        let until = last.time + (longest * 2).max(MIN_QUIET);
        let has_succeeded = facts.pods().any(|pod| *pod.name() == last.pod && pod.phase == PodPhase::Succeeded);
        if now >= until || has_succeeded {
            return None;
        }
        let first = last.time - periods.iter().sum::<Seconds>();
        // The ledger reaches further back than the history does.
        let fills_history = history.first().is_some_and(|oldest| oldest.time >= first);
        let since = if fills_history { ledger.start_of_series(first, MIN_QUIET) } else { first };
        Some((looping(Cause::named(&last.cause)?, since, last.message.as_str()), until))
    })
}

/// Where no guard has kept count, or too many pods fail for its history, the operator's Events have.
fn by_events(facts: &Facts, now: Time) -> Option<(Finding, Time)> {
    let is_repeated = |count: u32| count as usize >= MIN_FAILURES;
    let with = |signal| facts.events.iter().filter(move |it| Signal::of(it) == Some(signal) && is_repeated(it.count));
    with(Signal::Restarting).next()?;
    with(Signal::Deleted).filter(|event| now < event.last + WARNING_LIFETIME).find_map(|event| {
        let pod = facts.pods().find(|pod| event.message.ends_with(&format!(" {}", pod.name())))?;
        let period = (event.last - event.first) / Seconds::from(event.count - 1);
        let until = pod.meta.created + (period * 2).max(MIN_QUIET);
        let is_current = outdated::is_of_revision(&pod.meta, &facts.workload) && pod.phase != PodPhase::Succeeded;
        if period > MAX_PERIOD || now >= until || !is_current {
            return None;
        }
        let by_exit = pod.containers.iter().filter_map(Container::exit).find(|exit| exit.code != 0).map(explain_exit);
        let mut ends =
            facts.needs.earlier_ends.iter().filter(|end| end.meta.owner_key().as_ref() == Some(&pod.meta.key));
        let by_end = ends.find_map(|end| signals::pod_reason(&end.reason, &end.message));
        let row = by_exit.or(by_end).unwrap_or(signals::row(&[], Cause::CrashLooping, "Follow its log"));
        let told = format!("Its operator has deleted pod \"{}\" after each failure", pod.name());
        Some((looping(row.cause, event.first, Explanation::new(told, "", row.fix)), until))
    })
}
