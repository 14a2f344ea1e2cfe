//! Why a container is restarted again and again. Each such finding is added beside that of the loop, if there is one.

use std::collections::HashMap;

use crate::{
    api::{Seconds, Text, Time, Truth},
    policy::{
        Cause, Facts, Finding, Signal,
        diagnose::{
            about_pod, exit_phrase, explain_exit,
            pod::{failed::about_output, in_place, start_up::WARNING_LIFETIME, surroundings::was_killed},
            signals::{Row, row},
        },
    },
    records::{Container, ContainerKind, Event, Exit, PodFacts, State},
};

pub const MIN_RESTARTS: u32 = 3;
/// A probe's last failure is followed by the grace period, and the kubelet records few of its failures.
const AFTER_PROBE: Seconds = 360;
const PROBE: Row = row(&[], Cause::KilledByProbe, "Correct the probe, or remove it");

pub fn add(findings: &mut Vec<Finding>, facts: &Facts, now: Time) {
    let restarted = facts.pods.iter().filter(|each| each.pod.is_live() && !each.pod.has_no_restarts());
    let loops = findings.iter().filter(|finding| finding.cause == Cause::CrashLooping);
    let loops: HashMap<_, _> = loops.map(|finding| (finding.pod_name(), finding)).collect();
    let explain = |each: &PodFacts| match loops.get(each.pod.name()) {
        Some(looping) => on_broken_hardware(looping, each, facts, now).or_else(|| reason_for(looping, each)),
        None => each.pod.containers.iter().find_map(|container| {
            slow_loop(container, each, now).or_else(|| out_of_memory_again(container, each, now))
        }),
    };
    let found: Vec<_> = restarted.filter_map(explain).collect();
    findings.extend(found);
}

fn on_broken_hardware(looping: &Finding, each: &PodFacts, facts: &Facts, now: Time) -> Option<Finding> {
    let fault = in_place::hardware_fault(each, facts.policy(), now).filter(|it| it.container == looping.container)?;
    Some(Finding { cause: fault.cause, explanation: fault.explanation, raw: fault.raw, ..looping.clone() })
}

fn last_probe<'a>(facts: &'a PodFacts, container: &Text) -> Option<&'a Event> {
    let is_its_own = |event: &Event| event.container.is_empty() || event.container == *container;
    facts
        .events
        .iter()
        .map(|event| &**event)
        .rfind(|event| is_its_own(event) && Signal::of(event) == Some(Signal::ProbeFailed))
}

fn reason_for(looping: &Finding, facts: &PodFacts) -> Option<Finding> {
    let container = facts.pod.containers.iter().find(|container| container.name == looping.container)?;
    let exit = container.latest_exit()?;
    let is_fatal = |probe: &&Event| was_killed(exit) && probe.last + AFTER_PROBE >= exit.finished;
    let what = format!("keeps crashing, and last {}", exit_phrase(exit));
    let (pod, name, since) = (&facts.pod, &container.name, looping.since);
    let Finding { cause, explanation, raw, .. } =
        match (explain_exit(exit), last_probe(facts, &container.name).filter(is_fatal)) {
            (row, _) if row.cause.refines().is_some() => about_output(pod, name, &what, exit, row, since),
            (row, Some(probe)) if row.cause == Cause::ExitedNonZero => {
                about_pod(pod, name, &what, &probe.message, PROBE, since)
            }
            _ => return None,
        };
    Some(Finding { cause, explanation, raw, ..looping.clone() })
}

/// Kills that come hours apart bring about no back-off. A run that has lasted twice as long as the last has got over that.
fn out_of_memory_again(container: &Container, facts: &PodFacts, now: Time) -> Option<Finding> {
    let State::Running(started) = container.state else { return None };
    let exit = container.last_exit.as_deref().filter(|exit| exit.reason == "OOMKilled")?;
    let lasted = exit.finished - exit.started.known()?;
    if container.restarts < MIN_RESTARTS
        || container.kind == ContainerKind::Sidecar
        || now > started + lasted.saturating_mul(2)
    {
        return None;
    }
    let what = format!("has been restarted {} times, and last {}", container.restarts, exit_phrase(exit));
    let finding = about_output(&facts.pod, &container.name, &what, exit, explain_exit(exit), exit.started);
    Some(finding.doubted("its container is running"))
}

/// A probe that takes over ten minutes to kill its container never brings about a back-off.
fn slow_loop(container: &Container, facts: &PodFacts, now: Time) -> Option<Finding> {
    let State::Running(started) = container.state else { return None };
    let is_stopped = |exit: &&Exit| exit.reason != "OOMKilled" && (was_killed(exit) || exit.code == 0);
    let exit = container.last_exit.as_deref().filter(is_stopped)?;
    let probe =
        last_probe(facts, &container.name).filter(|it| it.last >= started && now < it.last + WARNING_LIFETIME)?;
    let was_never_ready =
        facts.pod.condition("Ready") == Some(Truth::False) && facts.pod.details().unready <= exit.started;
    if container.restarts < MIN_RESTARTS || !was_never_ready {
        return None;
    }
    let what = "never gets ready, and is restarted for its probe again and again";
    let finding = about_pod(&facts.pod, &container.name, what, &probe.message, PROBE, exit.started);
    Some(finding.doubted("its container is running"))
}
