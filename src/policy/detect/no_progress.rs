//! `NoProgress`: when a workload is watched for it, and what a reading comes to.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::{
    api::{Conditions, Culprit, Duration, Memory, Seconds, Text, Time, human, names},
    policy::{
        Cause, Facts, Finding, Observer,
        culprit::Member,
        diagnose::stored_message,
        glob,
        progress::{Activity, Hang, Watch, WatchId},
        retry::pod_restart,
        rules::progress::{self, ProgressTerms},
    },
    records::{Container, ContainerRun, Pod, State},
};

pub const CONDITION: &str = "ProgressWatched";
/// The culprit of a hang is sought among so many pods at most, since each one's log has to be read.
const MAX_GANG: usize = 256;
const BEFORE_TIMEOUT: &str = "its progress.timeout is not over";

/// The digests are never stored, so any hasher will do. Pass a `Text` as a `str`: it hashes by its address, which may
/// be reused.
fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn live_pods(facts: &Facts) -> impl Iterator<Item = &Pod> {
    facts.pods().map(|pod| &**pod).filter(|pod| pod.is_live())
}

fn newest_pod(facts: &Facts) -> Time {
    live_pods(facts).map(|pod| pod.meta.created).max().unwrap_or_default()
}

/// A helper logs whether or not the work goes on. Its log counts only once it is all that runs, as when it saves outputs.
pub fn runs_that_show_progress(pod: &Pod, facts: &Facts) -> Vec<ContainerRun> {
    let patterns = facts.owner_of(pod).unwrap_or(&facts.workload).kind().helper_containers;
    let is_helper = |run: &ContainerRun| patterns.iter().any(|pattern| glob::matches(pattern, &run.container));
    let runs = facts.policy().work_of(pod).filter_map(|container| match container.state {
        State::Running(started) => Some(pod.run_of(container, started)),
        _ => None,
    });
    let (helpers, own): (Vec<_>, Vec<_>) = runs.partition(is_helper);
    if own.is_empty() { helpers } else { own }
}

/// The containers that do its work, if it has all that it needs to do any.
fn running(facts: &Facts) -> Option<Vec<ContainerRun>> {
    let workload = &facts.workload;
    let is_held = workload.suspended || workload.parked.is_some() || workload.remarks().told_to_fail.is_some();
    let restarts = facts.restarting_gang().map_or(0, |(_, terms)| terms.restarts);
    let mut members = facts.children.iter().filter_map(|job| job.job_terms.as_ref()?.member.as_ref());
    let is_restarting = members.any(|member| member.attempt < restarts)
        || facts.family().any(|member| pod_restart::under_way(member).is_some())
        || facts.withdrawn.iter().any(|pod| pod.is_live())
        || live_pods(facts).any(Pod::has_retry_mark);
    let has_lost_a_node =
        facts.pods.iter().any(|it| it.pod.is_live() && it.node.as_ref().is_some_and(|it| it.is_lost()));
    if workload.end().is_some() || workload.meta.is_deleting() || is_held || is_restarting || has_lost_a_node {
        return None;
    }
    let mut runs = Vec::new();
    for pod in live_pods(facts) {
        let is_well = |it: &Container| it.is_running() || it.exit().is_some_and(|exit| exit.code == 0);
        if !pod.details().is_expendable && !facts.policy().work_of(pod).all(is_well) {
            return None;
        }
        runs.extend(runs_that_show_progress(pod, facts));
    }
    runs.sort();
    (!runs.is_empty() && facts.missing_pods() == 0).then_some(runs)
}

fn heartbeats(facts: &Facts) -> impl Iterator<Item = &Text> {
    let of_pods = live_pods(facts).map(|pod| &pod.details().heartbeat);
    of_pods.chain([&facts.workload.remarks().heartbeat]).filter(|beat| !beat.is_empty())
}

/// The timeout, or the reason and the message with which `ProgressWatched` is False.
fn timeout(terms: &ProgressTerms, facts: &Facts) -> Result<Seconds, (&'static str, String)> {
    let own = &facts.workload.remarks().progress_timeout;
    let timeout = match own.as_str() {
        "" => terms.timeout,
        written => progress::timeout(&Duration(written.into()), names::PROGRESS_TIMEOUT)
            .map_err(|why| ("InvalidTimeout", why))?,
    };
    let is_operator = facts.access.observer == Observer::Operator;
    if is_operator && !facts.access.reads_logs && (terms.has_patterns() || heartbeats(facts).next().is_none()) {
        let why = if terms.has_patterns() { "the policy has a pattern" } else { "it has sent no heartbeat" };
        return Err(("LogsNotRead", format!("jobwarden runs without --read-logs, and {why}")));
    }
    let remarks = facts.workload.remarks();
    if remarks.has_no_output && heartbeats(facts).next().is_none() {
        return Err(("NoOutput", "What it prints reaches no container's log, and it has sent no heartbeat".into()));
    }
    if !remarks.unknown_state.is_empty() {
        let state = &remarks.unknown_state;
        return Err((
            "UnknownState",
            format!("Its operator reports the state \"{state:.80}\", in which it may rightly be silent"),
        ));
    }
    if facts.memory().progress_stopped.is_some_and(|stopped| stopped >= newest_pod(facts)) {
        return Err(("Stopped", "A log has matched stopPattern".into()));
    }
    Ok(timeout)
}

/// What to look at, while its silence counts.
pub fn watch(facts: &Facts) -> Option<Watch> {
    let (policy, workload) = (facts.policy(), &facts.workload);
    let terms = policy.progress.as_ref().filter(|_| facts.reading_error().is_none())?;
    let (timeout, runs) = (timeout(terms, facts).ok()?, running(facts)?);
    let began = (facts.last_restart().map(|restart| restart.time.0), workload.progress.resumed.0);
    let id = WatchId {
        terms: digest((workload.meta.uid.as_str(), policy.meta.uid.as_str(), policy.generation, timeout, began)),
        runs: digest(
            runs.iter().map(|it| (it.pod_uid.as_str(), it.container.as_str(), it.started.0)).collect::<Vec<_>>(),
        ),
        beats: digest(heartbeats(facts).map(Text::as_str).collect::<Vec<_>>()),
    };
    Some(Watch {
        terms: terms.clone(),
        timeout,
        gang: gang(facts).unwrap_or_default(),
        runs,
        min_timeout: terms.min_timeout.filter(|_| workload.remarks().progress_timeout.is_empty()),
        longest_gap: facts.memory().longest_gap.unwrap_or(0).into(),
        reads_logs: facts.access.reads_logs,
        id,
    })
}

fn gang(facts: &Facts) -> Option<Vec<Member>> {
    let member = |pod: &Pod| {
        let [run] = runs_that_show_progress(pod, facts).try_into().ok()?;
        Some(Member { run, role: pod.role.clone() })
    };
    let is_gang = facts.workload.needs_all_pods() && (2..=MAX_GANG).contains(&live_pods(facts).count());
    is_gang.then(|| live_pods(facts).map(member).collect())?
}

pub(super) fn present_activity(facts: &Facts) -> Option<Activity> {
    watch(facts).map(|watch| activity(&watch, facts))
}

/// What the operator's reading says of the workload as it is now.
fn activity(watch: &Watch, facts: &Facts) -> Activity {
    let Some(reading) = &facts.reading else { return Activity::Unknown };
    match &reading.activity {
        _ if (reading.id.terms, reading.id.runs) != (watch.id.terms, watch.id.runs) => Activity::Unknown,
        Activity::Hung(_) | Activity::Unknown if reading.id.beats != watch.id.beats => Activity::Moving,
        activity => activity.clone(),
    }
}

pub fn finding(facts: &Facts) -> Option<Finding> {
    let watch = watch(facts)?;
    match activity(&watch, facts) {
        Activity::Hung(hang) => Some(of_hang(&hang, &watch, facts)),
        Activity::Unknown => as_stored(&watch, facts),
        Activity::Moving | Activity::Unreadable(_) | Activity::Stopped => None,
    }
}

fn of_hang(hang: &Hang, watch: &Watch, facts: &Facts) -> Finding {
    let what = match hang.had_progress {
        true => "has shown no progress for",
        false => "has shown none of the progress that was due within",
    };
    let signs = match &watch.terms.pattern {
        _ if !watch.reads_logs => "no heartbeat".into(),
        Some(pattern) => format!("no line that matches \"{pattern}\""),
        None => "no new line in any log, and output counts only once it has a line break".into(),
    };
    let mut sentences = vec![format!("It runs, but {what} {}: {signs}", human(hang.after))];
    if hang.is_early {
        let timeout = human(watch.timeout);
        sentences.push(format!("That is far longer than any pause that it has made. No rule acts before {timeout}"));
    }
    sentences.extend(hang.culprit.as_ref().map(Culprit::sentence));
    let name = hang.culprit.as_ref().map_or(&hang.pod, |culprit| &culprit.pod);
    let annotation = names::PROGRESS_TIMEOUT;
    let place = match hang.culprit.is_none() && watch.runs.iter().any(|run| run.pod.name != *name) {
        true => "its pods, of which none stands out".into(),
        false => format!("pod \"{name}\""),
    };
    sentences.push(format!("Look into {place}, or if it is only slow, set the annotation {annotation}"));
    Finding {
        pod: facts.pods().find(|it| it.name() == name && it.is_live()).cloned(),
        not_before: hang.since,
        doubt: hang.is_early.then_some(BEFORE_TIMEOUT),
        ..Finding::new(Cause::NoProgress, hang.since, sentences.join(". "))
    }
}

/// A new leader, a CronJob's guard and the command line have only the guard's word for it.
fn as_stored(watch: &Watch, facts: &Facts) -> Option<Finding> {
    let stored = facts.previous.as_ref().filter(|guard| guard.cause == Cause::NoProgress.name())?;
    if stored.memory.early_hang && watch.min_timeout.is_none() {
        return None;
    }
    let since =
        stored.since.filter(|since| newest_pod(facts) < *since && watch.runs.iter().all(|it| it.started < *since))?;
    let pod = stored.memory.clocks.first().and_then(|clock| facts.pods().find(|it| *it.name() == clock.pod)).cloned();
    let finding = Finding { pod, ..Finding::new(Cause::NoProgress, since, stored_message(stored)) };
    let is_operator = facts.access.observer == Observer::Operator;
    Some(match stored.memory.early_hang {
        true => finding.doubted(BEFORE_TIMEOUT),
        false if is_operator => finding.doubted("its silence is being timed anew"),
        false => finding,
    })
}

/// Stores in the guard what must survive a change of leader. `was_restarted` is true once for each restart of ours.
pub fn remember(facts: &Facts, was_restarted: bool, memory: &mut Memory) {
    memory.progress_stopped.take_if(|stopped| *stopped < newest_pod(facts));
    match present_activity(facts) {
        Some(Activity::Stopped) => memory.progress_stopped = Some(newest_pod(facts)),
        Some(Activity::Hung(hang)) => {
            memory.idle_restarts.take_if(|_| hang.had_progress);
            memory.early_hang = hang.is_early;
        }
        Some(Activity::Moving) => memory.early_hang = false,
        _ => {}
    }
    let longest_gap = facts.reading.as_ref().and_then(|reading| reading.longest_gap);
    memory.longest_gap = memory.longest_gap.max(longest_gap.map(|gap| gap.clamp(0, i32::MAX.into()) as u32));
    if was_restarted {
        memory.idle_restarts = Some(memory.idle_restarts.unwrap_or(0).min(1000) + 1);
    }
}

pub fn set_condition(facts: &Facts, conditions: &mut Conditions) {
    // A CronJob's runs are watched, each by itself.
    let Some(terms) = facts.policy().progress.as_ref().filter(|_| facts.workload.cron_terms.is_none()) else { return };
    if facts.access.observer != Observer::Operator {
        return conditions.keep(CONDITION);
    }
    match (timeout(terms, facts), present_activity(facts)) {
        (Err((reason, message)), _) => conditions.set(CONDITION, false, reason, message),
        (_, Some(Activity::Stopped)) => conditions.set(CONDITION, false, "Stopped", "A log has matched stopPattern"),
        (_, Some(Activity::Unreadable(why))) => conditions.set(CONDITION, false, "LogUnreadable", why),
        _ => conditions.set(CONDITION, true, "Watched", "Its silence is timed while all its pods run"),
    }
}
