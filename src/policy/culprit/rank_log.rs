//! What the end of one pod's log says of how far its ranks have got.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

use crate::{
    api::Text,
    records::{
        ContainerRun,
        log::{self, Line},
    },
};

const MAX_LINE_BYTES: usize = 400;
/// NCCL's numbers come late in a line.
const MAX_READ_BYTES: usize = 2000;
const MAX_STEPS: usize = 32;
const MAX_SEQUENCES: usize = 64;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a test tries each pattern")
}

/// As PyTorch's watchdog for NCCL, Gloo and `monitored_barrier` tell of a rank's own timeout.
static TIMEOUT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"Watchdog caught collective operation timeout|Timed out waiting \d+ms for (recv|send) operation|Application timeout caused pair closure|failed to pass monitoredBarrier|successfully reached monitoredBarrier",
    )
});
/// What a waiting rank prints when a peer has timed out before it.
static PEER_LEFT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)connection closed by (remote )?peer|gloo.*connection reset by peer|ncclRemoteError|remote process exited",
    )
});
/// Sends and receives are numbered for each pair of ranks, so their numbers cannot be compared.
static BETWEEN_TWO: LazyLock<Regex> = LazyLock::new(|| pattern(r"OpType=(SEND|RECV|COALESCED)"));
static RANK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[rank(\d+)\]"));
/// Only the default group has the same ID on every rank. From PyTorch 2.5 each group has a GUID.
static GROUP: LazyLock<Regex> = LazyLock::new(|| pattern(r"PG GUID (\w+)|\[PG (0) Rank"));
static FAILED_AT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:watchdog at work(?: sequence id)?|Timeout at NCCL work): (\d+)"));
static WORK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)last enqueued (?:NCCL )?work: (-?\d+), last completed (?:NCCL )?work: (-?\d+)"));
static COUNTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)\b(?:global_step|step|iter|iteration|batch|update|epoch)\b["':=#\[ ]{0,4}(\d+)"#));

pub fn is_timeout(line: &str) -> bool {
    TIMEOUT.is_match(line)
}

/// A pod of a gang, by the one container that does its work.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub run: ContainerRun,
    pub role: Text,
}

/// Where a program is when it prints a line with a step's number. It is the same on each rank that has got as far.
#[derive(Debug, PartialEq)]
pub(super) struct Position {
    pub shape: u64,
    counters: Vec<u64>,
}

#[derive(Debug)]
pub(super) struct Step {
    pub position: Position,
    pub millis: Option<i64>,
    pub line: String,
}

/// What one rank says of its collectives in one process group.
#[derive(Debug)]
pub(super) struct Sequence {
    pub rank: Option<u64>,
    pub group: Option<String>,
    /// The collective that timed out on this rank.
    pub failed_at: Option<i64>,
    pub enqueued: i64,
    pub completed: i64,
    pub line: String,
}

/// All but `steps`, `shapes` and `last_line` is from after its last step, since what came before was survived.
#[derive(Debug)]
pub struct RankLog {
    pub(super) member: Member,
    /// The latest, oldest first.
    pub(super) steps: Vec<Step>,
    /// Of all its lines.
    pub(super) shapes: BTreeSet<u64>,
    pub(super) timeout: Option<String>,
    pub(super) peer_left: Option<String>,
    pub(super) is_between_two: bool,
    pub(super) sequences: Vec<Sequence>,
    pub(super) last_line: Option<String>,
}

fn quoted(line: &str) -> String {
    Text::abridge(line, MAX_LINE_BYTES).into()
}

fn number<T: std::str::FromStr>(pattern: &Regex, line: &str) -> Option<T> {
    pattern.captures(line)?[1].parse().ok()
}

impl RankLog {
    /// The lines may have the kubelet's timestamps.
    pub fn read(member: Member, text: &str) -> Self {
        let lines: Vec<_> = text.lines().map(Line::parse).collect();
        let shown: Vec<_> = lines.iter().map(|line| log::as_shown(line.text, MAX_READ_BYTES)).collect();
        let mut steps: Vec<_> = (0..lines.len()).rev().filter(|at| is_step(&shown[*at])).take(MAX_STEPS).collect();
        steps.reverse();
        let since_last_step = &shown[steps.last().map_or(0, |at| at + 1)..];
        let first = |pattern: &Regex| since_last_step.iter().find(|line| pattern.is_match(line)).map(|it| quoted(it));
        Self {
            member,
            steps: steps.into_iter().map(|at| step(&shown[at], lines[at].millis())).collect(),
            shapes: shown.iter().filter(|line| !line.is_empty()).map(|line| log::shape_of(line)).collect(),
            timeout: first(&TIMEOUT),
            peer_left: first(&PEER_LEFT),
            is_between_two: first(&BETWEEN_TWO).is_some(),
            sequences: since_last_step.iter().filter_map(|line| sequence(line)).take(MAX_SEQUENCES).collect(),
            last_line: shown.iter().rfind(|line| !line.is_empty()).map(|line| quoted(line)),
        }
    }

    /// The line which shows that it was waiting for another.
    pub(super) fn wait(&self) -> Option<&String> {
        let unfinished = || self.sequences.iter().find(|it| it.enqueued > it.completed).map(|it| &it.line);
        self.timeout.as_ref().or(self.peer_left.as_ref()).or_else(unfinished)
    }
}

/// A program may put its step into the line that tells of an error.
fn is_step(line: &str) -> bool {
    COUNTER.is_match(line) && !TIMEOUT.is_match(line) && !PEER_LEFT.is_match(line)
}

fn step(line: &str, millis: Option<i64>) -> Step {
    let counters = COUNTER.captures_iter(line).filter_map(|found| found[1].parse().ok()).collect();
    Step { position: Position { shape: log::shape_of(line), counters }, millis, line: quoted(line) }
}

fn sequence(line: &str) -> Option<Sequence> {
    let work = WORK.captures(line)?;
    let group = GROUP.captures(line).and_then(|found| found.get(1).or(found.get(2)));
    Some(Sequence {
        rank: number(&RANK, line),
        group: group.map(|name| name.as_str().into()),
        failed_at: number(&FAILED_AT, line),
        enqueued: work[1].parse().ok()?,
        completed: work[2].parse().ok()?,
        // What follows is the same advice each time.
        line: quoted(&line[..work.get(0)?.end()]),
    })
}
