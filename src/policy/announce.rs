//! The Events that a pass calls for: actions, entering or leaving `Stuck` or `Outdated`, and a change of `ResourcesValid`.

use super::{Cause, facts::Facts, tally::Counted};
use crate::api::{Action, Condition, GuardStatus, HistoryEntry, Outcome, Phase, Seconds, Text, Time, Truth};

/// A node is not told of rejections that are older, as when jobwarden is first installed.
const NODE_NEWS: Seconds = 600;
const MAX_NODES_PER_PASS: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Announcement {
    pub reason: &'static str,
    pub warning: bool,
    pub message: String,
    /// Tells it from other Events of its reason, so that sending it twice stores it once.
    pub occasion: String,
    /// The Node that it is about, if not the workload.
    pub node: Text,
}

impl Announcement {
    pub fn new(reason: &'static str, warning: bool, message: impl Into<String>, occasion: impl ToString) -> Self {
        Self { reason, warning, message: message.into(), occasion: occasion.to_string(), node: Text::EMPTY }
    }
}

pub fn announcements(
    facts: &Facts,
    status: &GuardStatus,
    news: &[HistoryEntry],
    counted: &[Counted],
    now: Time,
) -> Vec<Announcement> {
    let previous = facts.previous.as_deref();
    let mut all: Vec<_> = news.iter().filter_map(of_entry).collect();
    if status.phase == Phase::Stuck && previous.is_none_or(|old| old.phase != Phase::Stuck) {
        let occasion = format!("{}/{}", status.cause, status.since.unwrap_or(now));
        all.push(Announcement::new("Stuck", true, format!("{}: {}", status.cause, status.message), occasion));
    }

    let validity = |status| Condition::find(status, "ResourcesValid");
    let was = previous.and_then(|old| validity(&old.conditions)).map(|condition| condition.status);
    let is_news =
        |new: &&Condition| was.map_or(new.status == Truth::False, |was| was != new.status) && !status.phase.is_final();
    if let Some(new) = validity(&status.conditions).filter(is_news) {
        let reason = match new.status {
            Truth::True => "ResourcesValid",
            Truth::False => "ResourcesInvalid",
            Truth::Unknown => "ResourcesUncertain",
        };
        all.push(Announcement::new(reason, new.status != Truth::True, new.message.as_str(), now));
    }

    let rejections = counted.iter().map(|each| &each.finding).filter(|finding| {
        finding.cause == Cause::NodeRejectedPod && finding.since + NODE_NEWS >= now && finding.of_current_run.is_none()
    });
    let mut nodes: Vec<Announcement> = Vec::new();
    for (finding, pod) in rejections.filter_map(|finding| Some((finding, finding.pod.as_ref()?))) {
        if !pod.node.is_empty() && nodes.len() < MAX_NODES_PER_PASS && nodes.iter().all(|told| told.node != pod.node) {
            let message = format!("Namespace {:?}: {}", pod.meta.key.namespace, finding.message);
            nodes.push(Announcement {
                node: pod.node.clone(),
                ..Announcement::new("NodeRejectedPod", true, message, &pod.meta.uid)
            });
        }
    }
    all.extend(nodes);
    all
}

fn of_entry(entry: &HistoryEntry) -> Option<Announcement> {
    let occasion = format!("{}/{}/{}", entry.cause, entry.pod, entry.time);
    let Some(ruling) = &entry.decision else {
        let reason = ["Recovered", "Released"].into_iter().find(|reason| entry.cause == *reason)?;
        return Some(Announcement::new(reason, false, entry.message.as_str(), occasion));
    };
    let (reason, warning) = match (ruling.outcome, ruling.action) {
        (Outcome::Taken, Action::Report) => ("Reported", true),
        (Outcome::Taken, Action::Retry) => ("FreeRetry", false),
        (Outcome::Taken, Action::Park) => ("Outdated", true),
        // `Fail` is announced before it is taken, since the workload may not outlive it.
        _ => return None,
    };
    Some(Announcement::new(
        reason,
        warning,
        format!("{} (rule {:?}): {}", entry.cause, ruling.rule, entry.message),
        occasion,
    ))
}
