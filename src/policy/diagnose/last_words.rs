//! What a workload's own status and Events say, for when no pod is left to explain it.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    last_lines, refusal,
    signals::{self, Row, Signal, row},
};
use crate::{
    api::Text,
    policy::{Cause, Explanation, Facts, Finding},
    records::{End, Event, log},
};

/// How operators pass on a container's exit code.
static EXIT_CODE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)\bexit(ed)?( with)? ?(code|status):? -?[1-9]").expect("it is a valid pattern"));

/// How the API server's refusal of a pod begins.
static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"[Pp]ods? \\?"[^"]*" is (forbidden|invalid): |admission webhook \S+ denied|failed calling webhook"#)
        .expect("it is a valid pattern")
});

/// Whether a person or a tool has cancelled it.
pub fn was_told_to_stop(end: &End) -> bool {
    end.reason.contains("Cancelled") || end.message.contains("topped with strategy")
}

/// The failure that an operator has kept in the status of the workload or of a part.
pub fn failure(facts: &Facts) -> Option<Finding> {
    facts.family().filter_map(|member| member.end()).filter(|end| end.failed).find_map(|end| {
        let (what, row) = match of_pod_that_never_ran(end, facts) {
            Some(row) => ("Its operator gave up", row),
            None => ("Its operator says that it failed", of_pod_that_ran(&end.message)?),
        };
        let explanation = Explanation::new(what, &end.message, row.fix);
        (row.cause != Cause::Unknown && !row.cause.is_waiting()).then(|| Finding::new(row.cause, end.time, explanation))
    })
}

fn of_pod_that_never_ran(end: &End, facts: &Facts) -> Option<Row> {
    match end.reason.as_str() {
        reason if reason.contains("ImagePull") => signals::pull_error(&end.message),
        "CreateContainerConfigError" => signals::lookup(signals::CONFIG, &end.message),
        reason if reason.starts_with("CouldntGet") && !REFUSAL.is_match(&end.message) => missing_reference(end),
        _ if REFUSAL.is_match(&end.message) => Some(match refusal::explain(&end.message) {
            Row { cause: Cause::QuotaFull, .. } => row(
                &[],
                Cause::PodsRefused,
                "Its operator does not wait for quota: run fewer pods at once, or raise that",
            ),
            Row { cause: Cause::LimitRangeViolated, .. } if facts.limits.ranges.is_empty() => {
                row(&[], Cause::PodsRefused, "Correct its resources, and check for a LimitRange")
            }
            other => other,
        }),
        _ => None,
    }
}

/// A task, a template or the like that its operator could not find.
pub fn missing_reference(end: &End) -> Option<Row> {
    end.message
        .ends_with(" not found")
        .then(|| row(&[], Cause::MissingReference, "Create it, or correct the reference"))
}

pub fn of_pod_that_ran(message: &str) -> Option<Row> {
    let by_kubelet = || ["Evicted", "Terminated"].iter().find_map(|reason| signals::pod_reason(reason, message));
    let by_output = || last_lines::known_error(&last_lines::of(&log::end_of(message.lines()))?.error);
    // Ray kills a task before the kernel would.
    if message.contains("OOMKilled") || message.contains("running low on memory") {
        Some(row(&[], Cause::OutOfMemory, "Give the container more memory, or use less"))
    } else if EXIT_CODE.is_match(message) {
        by_output().or(Some(row(&[], Cause::ExitedNonZero, "")))
    } else {
        by_kubelet()
    }
}

/// The latest error in the status of the workload or of a part, or else in an Event about one of them or about a pod.
pub fn latest_error(facts: &Facts) -> Option<Text> {
    let in_status = facts.family().filter_map(|member| match member.end() {
        Some(end) => end.failed.then_some(&end.message),
        None => Some(&member.remarks().message).filter(|message| signals::tells_of_error(message)),
    });
    in_status.filter(|message| !message.is_empty()).last().cloned().or_else(|| latest_warning(facts))
}

/// Of the Events since its newest pod was made.
pub fn latest_warning(facts: &Facts) -> Option<Text> {
    let newest = facts.pods().map(|pod| pod.meta.created).max().unwrap_or_default();
    let is_news = |event: &&Event| {
        event.is_warning
            && !event.is_ours
            && event.last >= newest
            && Signal::of(event).is_some_and(|it| it != Signal::BackOff)
    };
    let events = facts.events.iter().chain(facts.pods.iter().flat_map(|each| &each.events)).map(|event| &**event);
    events
        .filter(is_news)
        .max_by_key(|event| event.last)
        .map(|event| format!("{}: {}", event.reason, event.message).into())
}
