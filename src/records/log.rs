//! A container's log, and what is kept of it.

use std::sync::LazyLock;

use regex::Regex;

use super::Key;
use crate::api::{Text, Time, digest};

const MAX_LINE_BYTES: usize = 2000;
const MAX_END_BYTES: usize = 32 << 10;

/// One run of a container.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ContainerRun {
    pub pod: Key,
    pub pod_uid: Text,
    pub node: Text,
    pub container: Text,
    pub started: Time,
}

/// A run that has failed.
#[derive(Clone, Debug, PartialEq)]
pub struct FailedRun {
    pub run: ContainerRun,
    pub finished: Time,
    /// Whether the container is restarted in place, so that the kubelet may have gone on to its next run.
    pub may_have_restarted: bool,
    /// Whether it is known to have.
    pub has_restarted: bool,
}

/// The last lines of a log, as the kubelet gave them with their timestamps.
#[derive(Debug, Default)]
pub struct Tail {
    pub text: String,
    /// Whether the newest lines are missing, since there was too much.
    pub is_cut: bool,
}

pub struct Line<'a> {
    /// To the nanosecond, on its node's clock. Empty if it has none.
    pub stamp: &'a str,
    pub text: &'a str,
}

impl<'a> Line<'a> {
    pub fn parse(line: &'a str) -> Self {
        let (stamp, text) = line.split_once(' ').unwrap_or((line, ""));
        let is_stamp = stamp.len() >= 20 && stamp.as_bytes()[10] == b'T' && stamp.parse::<Time>().is_ok();
        if is_stamp { Self { stamp, text } } else { Self { stamp: "", text: line } }
    }

    pub fn time(&self) -> Time {
        self.stamp.parse().unwrap_or_default()
    }

    /// Since 1970.
    pub fn millis(&self) -> Option<i64> {
        self.stamp.parse().ok().map(jiff::Timestamp::as_millisecond)
    }
}

/// A digest of a line's words, without those that have a digit. It is the same for each step that a program logs.
pub fn shape_of(line: &str) -> u64 {
    let words = line.split(|c: char| !c.is_alphanumeric());
    digest(words.filter(|word| !word.contains(|c: char| c.is_numeric())).collect::<String>())
}

impl Tail {
    pub fn lines(&self) -> impl DoubleEndedIterator<Item = Line<'_>> {
        self.text.lines().map(Line::parse)
    }
}

/// The lines that tell why a container failed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LastLines {
    pub lines: Text,
    /// The error among them. Empty if there is none.
    pub error: Text,
    /// Failing that, one of the very last that is logged as an error. It is only quoted.
    pub logged: Text,
    /// Whether that error is only the loss of a peer.
    pub is_of_victim: bool,
    pub is_from_log: bool,
}

/// A termination message, unless it is the list in which Tekton passes on a step's results.
pub fn unless_results(message: &str) -> &str {
    if message.starts_with("[{\"key\":") { "" } else { message }
}

/// Colours and movements of the cursor, and titles and links.
static ESCAPES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))").expect("it is valid"));

pub fn without_escapes(line: &str) -> std::borrow::Cow<'_, str> {
    ESCAPES.replace_all(line, "")
}

/// What a terminal would leave of a line, with nothing in it that is not text.
pub fn as_shown(line: &str, max_bytes: usize) -> String {
    let line = without_escapes(line);
    let last_drawn = line.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default();
    Text::cleaned(&Text::abridge(last_drawn.trim_end(), max_bytes))
}

/// The last of these lines, as a terminal would leave them, and with nothing in them that is not text.
pub fn end_of<'a>(lines: impl DoubleEndedIterator<Item = &'a str>) -> String {
    let (mut kept, mut bytes) = (Vec::new(), 0);
    for line in lines.rev() {
        let line = as_shown(line, MAX_LINE_BYTES);
        bytes += line.len() + 1;
        if bytes > MAX_END_BYTES {
            break;
        }
        kept.push(line);
    }
    kept.reverse();
    kept.join("\n")
}
