//! What Kubernetes and the container runtimes write, and what each thing means.
//!
//! To teach jobwarden a new wording, add a row to the table for the step that failed. The first row
//! that matches decides, and what matches no row is `Unknown` unless the table ends in a catch-all.
//!
//! A wording that we do not know is never final. So no catch-all blames the spec, and a message that lists several
//! reasons is final only if we know them all.

mod autoscalers;
mod creation;
mod events;
mod lasting;
mod output;
mod pod_reasons;
mod pull;
mod queues;
mod runtime;
mod sandbox;
mod scheduler;
mod start_up;
#[cfg(test)]
mod tests;

use crate::policy::{Cause, glob};
pub use autoscalers::{Refusal, autoscalers_refusal};
pub use creation::{PACED, QUOTA_CONFLICT, REFUSALS};
pub use events::{Signal, Step};
pub use lasting::{CLAIMS, LASTING, NODE_PARTS};
pub use output::{INITIALISATION, OUTPUT};
pub use pod_reasons::{DISRUPTIONS, pod_reason};
pub use pull::pull_error;
pub use queues::queues_refusal;
pub use runtime::RUNTIME;
pub use sandbox::SANDBOX;
pub use scheduler::{KeptOff, tells_of_no_room, without_boilerplate};
pub use start_up::{CONFIG, DEVICES, MOUNT, SCHEDULING};

use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    /// Lower-case phrases, any of which may occur in the message. `*` stands for any text.
    phrases: &'static [&'static str],
    pub cause: Cause,
    pub fix: &'static str,
}

pub const fn row(phrases: &'static [&'static str], cause: Cause, fix: &'static str) -> Row {
    Row { phrases, cause, fix }
}

impl Row {
    pub fn with_fix(self, fix: &'static str) -> Self {
        Self { fix, ..self }
    }
}

pub const UNRECOGNISED: Row = row(&[], Cause::Unknown, "jobwarden does not recognise this error");

pub type Table = &'static [Row];

pub fn lookup(table: Table, message: &str) -> Option<Row> {
    let message = without_names(message);
    table.iter().copied().find(|row| row.phrases.iter().any(|phrase| glob::occurs(phrase, &message)))
}

/// Whether a controller's message, in words that we may not know, is about something that has gone wrong.
pub fn tells_of_error(message: &str) -> bool {
    const WORDS: Table = &[row(
        &[
            "fail",
            "error",
            "cannot",
            "can't",
            "could not",
            "couldn't",
            "unable",
            "forbidden",
            "invalid",
            "denied",
            "not found",
        ],
        Cause::Unknown,
        "",
    )];
    // Tekton counts its tasks so.
    lookup(WORDS, &message.replace("Failed: 0", "")).is_some()
}

/// Whether it says that the controller waits for something.
pub fn tells_of_wait(message: &str) -> bool {
    const WORDS: Table = &[row(&["wait", "resolving", "pending"], Cause::Unknown, "")];
    lookup(WORDS, message).is_some()
}

/// Lower case, less the names in quotes: an image called `timeout` or `not-found` must not decide its own cause.
fn without_names(message: &str) -> String {
    let lower = message.to_lowercase().replace('\n', " ");
    let is_name = |index: usize, part: &str| index % 2 == 1 && !part.contains(' ');
    let parts: Vec<_> = lower.split('"').enumerate().collect();
    let kept = parts.iter().map(|(index, part)| if is_name(*index, part) { "" } else { part });
    let mut text = kept.collect::<Vec<_>>().join("\"");
    // containerd repeats the image's name without quotes.
    for (_, name) in parts.iter().filter(|(index, part)| is_name(*index, part) && part.contains('/')) {
        text = text.replace(name, "");
    }
    // A digest holds any digits, such as those of an HTTP status.
    DIGEST.replace_all(&text, "").into_owned()
}

/// A pattern that has to match all of a message.
fn whole(pattern: &str) -> Regex {
    Regex::new(&format!("^({pattern})$")).expect("it is a valid pattern")
}

static DIGEST: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9a-f]{32,}").expect("it is a valid pattern"));
