//! What each type of receiver is sent.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::{Value, json};

use super::{Receiver, ReceiverType};
use crate::{
    api::{GuardStatus, JobGuard, Notice, Occasion, Seconds, Text, Time},
    records::{Guard, Workload},
};

/// Of a message about many workloads.
const MAX_NAMED: usize = 10;
const MAX_ALERTS_PER_REQUEST: usize = 500;
/// Alertmanager resolves an alert that is not sent again by its end.
const STANDING_ALERT: Seconds = 300;
const FAILURE_ALERT: Seconds = 900;
const INVISIBLE: char = '\u{200b}';

/// What a chat program makes a mention or a link of: an at sign, a scheme, or the dot of a host's name.
static LIVE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"([@:.#])([A-Za-z/])").expect("it is a valid pattern"));

#[derive(Clone)]
pub struct Item {
    pub guard: Arc<Guard>,
    pub workload: Arc<Workload>,
    pub notice: Notice,
}

impl Item {
    pub fn new(guard: &Arc<Guard>, notice: &Notice) -> Option<Self> {
        Some(Self { guard: guard.clone(), workload: Workload::named_in(guard)?.into(), notice: notice.clone() })
    }

    /// It stays the same when a kept guard is renamed.
    pub fn id(&self) -> (Text, u32) {
        (self.workload.meta.uid.clone(), self.notice.number)
    }

    fn name_and_namespace(&self) -> String {
        format!("{} in {}", self.workload.kind_and_name(), self.workload.meta.key.namespace)
    }

    fn command(&self) -> String {
        format!("jobwarden why {} -n {}", self.workload.kind_and_name(), self.workload.meta.key.namespace)
    }

    fn headline(&self) -> String {
        let what = match self.notice.occasion {
            Occasion::Failed if self.workload.kind().has_runs() => "has a failed run:",
            Occasion::Failed => "has failed:",
            Occasion::Stuck => "is stuck:",
            Occasion::Outdated => "is parked:",
            Occasion::Recovered => "has recovered from",
        };
        format!("{} {what} {}", self.name_and_namespace(), self.notice.cause)
    }

    /// The guard's own message may quote a container.
    fn message(&self, receiver: &Receiver) -> &str {
        let is_present =
            |it: &&GuardStatus| it.cause == self.notice.cause && self.notice.occasion != Occasion::Recovered;
        let status = self.guard.status.as_deref().filter(|_| receiver.include_output).filter(is_present);
        status.map_or(&self.notice.message, |status| &status.message)
    }

    fn output(&self, receiver: &Receiver) -> Option<&str> {
        let is_wanted = receiver.include_output && self.notice.occasion != Occasion::Recovered;
        self.guard.status.as_ref().filter(|_| is_wanted)?.output.as_deref()
    }
}

/// The requests for notices of one occasion and cause, each with the notices that it tells of.
pub fn bodies<'a>(receiver: &Receiver, items: &'a [Item], now: Time) -> Vec<(Value, &'a [Item])> {
    match receiver.r#type {
        ReceiverType::Slack => items.first().map(|first| (slack(receiver, first, items), items)).into_iter().collect(),
        ReceiverType::Json => items.chunks(1).map(|one| (guard(receiver, &one[0]), one)).collect(),
        ReceiverType::Alertmanager => {
            let is_over = |item: &Item| item.notice.occasion == Occasion::Recovered;
            let body =
                |chunk: &[Item]| chunk.iter().flat_map(|item| alert(receiver, item, is_over(item), now)).collect();
            items.chunks(MAX_ALERTS_PER_REQUEST).map(|chunk| (body(chunk), chunk)).collect()
        }
    }
}

/// The requests that keep these alerts firing, or that resolve them.
pub fn alerts(receiver: &Receiver, items: &[Item], are_over: bool, now: Time) -> Vec<Value> {
    let body = |chunk: &[Item]| chunk.iter().flat_map(|item| alert(receiver, item, are_over, now)).collect();
    items.chunks(MAX_ALERTS_PER_REQUEST).map(body).collect()
}

/// Slack's three escapes. The invisible character is for what it, or a program that mimics it, finds by itself.
fn as_slack_text(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    LIVE.replace_all(&escaped, format!("${{1}}{INVISIBLE}${{2}}")).into_owned()
}

fn slack(receiver: &Receiver, first: &Item, items: &[Item]) -> Value {
    let mut lines = Vec::new();
    if items.len() > 1 {
        let Notice { occasion, cause, .. } = &first.notice;
        let named: Vec<_> = items.iter().take(MAX_NAMED).map(Item::name_and_namespace).collect();
        let more =
            if items.len() > MAX_NAMED { format!(", and {} more", items.len() - MAX_NAMED) } else { String::new() };
        lines.push(format!(
            "{} workloads are {occasion} ({cause}): {}{more}. The first:",
            items.len(),
            named.join(", ")
        ));
    }
    lines.extend([first.headline(), first.message(receiver).into(), first.notice.action.to_string()]);
    lines.extend(first.output(receiver).map(|output| format!("Its last output:\n{output}")));
    lines.retain(|line| !line.is_empty());
    // It is there to be copied, and Kubernetes' names hold nothing that could mention anyone.
    let command = first.command().replace(|c: char| !c.is_ascii_alphanumeric() && !"-./ ".contains(c), "");
    let text = format!("{}\n{command}", as_slack_text(&lines.join("\n")));
    json!({"text": text, "mrkdwn": false, "parse": "none", "link_names": false, "unfurl_links": false, "unfurl_media": false})
}

/// A recovery resolves whichever alert its cause had fired.
fn alert(receiver: &Receiver, item: &Item, is_over: bool, now: Time) -> Vec<Value> {
    let (notice, key) = (&item.notice, &item.workload.meta.key);
    let occasions = match notice.occasion {
        Occasion::Recovered if key.kind.has_runs() => vec![Occasion::Stuck, Occasion::Failed],
        Occasion::Recovered => vec![Occasion::Stuck],
        other => vec![other],
    };
    let is_final = notice.occasion == Occasion::Failed && !key.kind.has_runs();
    let ends = if is_over { now } else { now + if is_final { FAILURE_ALERT } else { STANDING_ALERT } };
    // Alertmanager's templates pass annotations on to Slack as they are.
    let as_text = |text: &str| text.replace('<', &format!("<{INVISIBLE}"));
    let mut annotations = json!({
        "summary": as_text(&item.headline()),
        "description": as_text(item.message(receiver)),
        "action": as_text(&notice.action),
        "command": item.command(),
    });
    if let Some(output) = item.output(receiver) {
        annotations["output"] = as_text(output).into();
    }
    let of_occasion = |occasion: Occasion| {
        let labels = json!({
            "alertname": format!("Workload{occasion}"),
            "severity": "warning",
            "namespace": key.namespace,
            "kind": key.kind.to_string(),
            "name": key.name,
            "cause": notice.cause,
        });
        json!({"labels": labels, "annotations": annotations, "startsAt": notice.time.min(ends), "endsAt": ends})
    };
    occasions.into_iter().map(of_occasion).collect()
}

/// Its only notice is the one that it is sent for.
fn guard(receiver: &Receiver, item: &Item) -> Value {
    let notice = Notice { pending: Vec::new(), sent: Vec::new(), ..item.notice.clone() };
    let stored = item.guard.status.as_deref().cloned().unwrap_or_default();
    let mut status = GuardStatus { notices: vec![notice], memory: Default::default(), ..stored };
    if !receiver.include_output {
        remove_output(&mut status);
        status.message = item.notice.message.clone();
    }
    let mut guard = json!(JobGuard { status: Some(status), ..item.workload.new_guard() });
    guard["metadata"]["labels"] =
        item.guard.copied_labels.0.iter().map(|(name, it)| (name.as_str(), it.as_str())).collect();
    guard
}

fn remove_output(status: &mut GuardStatus) {
    (status.message, status.output, status.output_source) = (Text::EMPTY, None, None);
    status.culprit.iter_mut().for_each(|culprit| culprit.lines.clear());
    status.history.clear();
    status.conditions.iter_mut().for_each(|condition| condition.message = Text::EMPTY);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_field_that_quotes_a_container_is_left() {
        let (time, line) = (Time(1), json!({"pod": "a", "text": "hunter2"}));
        let culprit = json!({"pod": "a", "node": "n", "time": time, "cause": "NoProgress", "evidence": "WentSilentFirst", "lines": [line]});
        let history = [json!({"time": time, "cause": "ExitedNonZero", "message": "hunter2"})];
        let status = json!({"phase": "Failed", "message": "hunter2", "output": "hunter2", "culprit": culprit, "history": history});
        let mut status = serde_json::from_value(status).unwrap();
        remove_output(&mut status);
        assert!(status.culprit.is_some() && !json!(status).to_string().contains("hunter2"));
    }

    #[test]
    fn a_job_s_text_cannot_mention_anyone_or_make_a_link() {
        let text =
            as_slack_text("<!channel> <@U1> @here #general <https://a.example|b> www.a.example [c](http://d) a&b 1.5");
        for live in ["<", ">", "@here", "@U1", "#general", "://", "a.example", "a&b"] {
            assert!(!text.contains(live), "{live} is in {text}");
        }
        assert!(text.replace(INVISIBLE, "").ends_with("www.a.example [c](http://d) a&amp;b 1.5"));
    }
}
