//! Picks from the end of a failed container's output the lines that tell why it failed.
//!
//! The last error decides, unless it only follows from one just before it. Errors that were survived do not count.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::signals::{self, Row};
use crate::{
    api::Text,
    records::{Exit, log::LastLines},
};

/// With more ordinary lines after it, an error was survived.
const MAX_LINES_AFTER: usize = 3;
/// A container that was stopped from outside had survived any error that an ordinary line follows.
const KILLED_OR_TERMINATED: [i32; 2] = [137, 143];
const MAX_LINES: usize = 30;
const LINES_WITHOUT_ERROR: usize = 10;
const EARLIER_ERRORS: usize = 3;
const MAX_EARLIER_BYTES: usize = 300;
const MAX_LINE_BYTES: usize = 500;
const MAX_BYTES: usize = 2048;
const TRACEBACK: &str = "Traceback (most recent call last)";

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a test tries each pattern")
}

/// What torchrun and mpirun put before a process's lines.
static RANK: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\[(rank|default)\d+\]: ?|\[\d+,\d+\]<std\w+>:)+"));
/// A launcher's own account of its workers' end, and that of Argo's executor.
static EPILOGUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"Sending process \d+ closing signal|failed \(exitcode: -?\d+\) local_rank|\.ChildFailedError:|^Primary job +terminated normally|msg=\x22sub-process exited\x22",
    )
});
static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(Caused by: |Exception in thread .*?\x22 )?([\w$]+\.)*([A-Z]\w*)?(Error|Exception|Interrupt|Timeout)(:|$)|^panic: |^fatal error: |^thread .* panicked at|^ *what\(\): |: command not found$",
    )
});
static LOSS_OF_PEER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)ncclRemoteError|connection closed by (remote )?peer|remote process exited|observed flight recorder dump signal|watchdog caught collective operation timeout|timed out waiting \d+ms for (recv|send) operation|application timeout caused pair closure|(failed to pass|successfully reached) monitoredBarrier|gloo.*connection reset by peer",
    )
});
/// Errors that say nothing alone.
static VAGUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)nccl(System|UnhandledCuda)Error|unhandled (cuda|system) error|unspecified launch failure|CalledProcessError|Process(Exited|Raised)Exception|DataLoader worker .* exited unexpectedly",
    )
});
/// What a library logs before it returns such an error.
static DETAIL: LazyLock<Regex> = LazyLock::new(|| pattern(r" NCCL WARN "));
/// A line that is logged as an error, in no form that we know better.
static LOGGED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(ERROR|FATAL|FAIL|FAILED|CRITICAL|SEVERE|PANIC)\b|\[error\]|(?i:^([\w./-]+: )*(fatal )?(error|fatal)[:\[ ]|: (fatal )?error: |level.{1,3}(error|fatal))|^[EF]\d{4} |Permission denied|No such file or directory",
    )
});
static CHAIN: LazyLock<Regex> =
    LazyLock::new(|| pattern("^The above exception was the direct cause|^During handling of the above exception"));
/// A part of a stack, or the advice after an error.
static TRACE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r" NCCL INFO |^\s|^$|^Traceback \(|^frame #|^goroutine \d|^([\w./-]+\.[\w.*()\[\]]+|panic)\(.*\)$|^created by |^\[signal |^Exception raised from|^terminate called|^Last error:|CUDA_LAUNCH_BLOCKING|TORCH_USE_CUDA_DSA|^CUDA kernel errors might|^Search for `",
    )
});
/// What programs write on their way out.
static FAREWELL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^wandb:|warning\b|\b(error|fatal|failed|aborted|exit(ing|ed)?)\b|^\[?[WE]\d{3,4} |^[-=]{5}")
});

/// A health check that finds none of an error, and a test that expects it.
static ONLY_A_MENTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(no|0) uncorrectable|errors\b\D{0,20}\b0\b|AssertionError|\bexpected\b"));

/// The cause of ours that a line shows.
pub(super) fn known_error(line: &str) -> Option<Row> {
    let row = signals::lookup(signals::OUTPUT, line).or_else(|| signals::lookup(signals::INITIALISATION, line));
    row.filter(|_| !ONLY_A_MENTION.is_match(line))
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// An error that shows a cause of ours.
    Known,
    Error,
    Vague,
    Detail,
    LossOfPeer,
    Chain,
    Trace,
    Farewell,
    Ordinary,
}

impl Role {
    fn of(line: &str) -> Self {
        let line = RANK.replace(line, "");
        let rows = [
            (&LOSS_OF_PEER, Self::LossOfPeer),
            (&VAGUE, Self::Vague),
            (&DETAIL, Self::Detail),
            (&EXCEPTION, Self::Error),
            (&CHAIN, Self::Chain),
            (&TRACE, Self::Trace),
            (&FAREWELL, Self::Farewell),
        ];
        // A traceback quotes source code, which may name any error.
        let is_source_code = line.starts_with("    ") || line.starts_with("  File ");
        match rows.into_iter().find(|(pattern, _)| pattern.is_match(&line)) {
            _ if is_source_code => Self::Trace,
            _ if known_error(&line).is_some() => Self::Known,
            found => found.map_or(Self::Ordinary, |(_, role)| role),
        }
    }
}

/// `None` if there is no output. It has been through `log::end_of`.
pub fn of(output: &str) -> Option<LastLines> {
    of_exit(output, 1)
}

/// Like `of`, for a container whose exit code is known.
pub fn of_exit(output: &str, code: i32) -> Option<LastLines> {
    let max_lines_after = if KILLED_OR_TERMINATED.contains(&code) { 0 } else { MAX_LINES_AFTER };
    let all: Vec<_> = output.trim_end().lines().collect();
    // A launcher that has started its workers again has more of their lines after its first epilogue.
    let end =
        all.iter().rposition(|line| EPILOGUE.is_match(line)).map_or(all.len(), |last| start_of_epilogue(&all, last));
    let lines = if end > 0 { &all[..end] } else { &all[..] };
    let mut roles: Vec<_> = lines.iter().map(|line| Role::of(line)).collect();
    let last = roles.iter().rposition(|role| *role != Role::Trace).unwrap_or(0);
    for (line, role) in lines.iter().zip(&mut roles).take(last).filter(|(_, role)| **role == Role::Known) {
        let was_only_logged = !EXCEPTION.is_match(&RANK.replace(line, ""));
        if was_only_logged && signals::lookup(signals::OUTPUT, line).is_none() {
            *role = Role::Ordinary;
        }
    }
    let Some(at) = deciding_error(&roles, max_lines_after) else {
        return without_deciding_error(lines, max_lines_after);
    };
    let before = roles[..at].iter().rev().take_while(|role| **role == Role::Trace).count();
    let start = (at - before..at).rfind(|line| lines[*line].contains(TRACEBACK)).unwrap_or(at);
    let is_its_own = |line: &usize| roles[*line] == Role::Trace && !lines[*line].contains(TRACEBACK);
    let after = (at + 1..lines.len()).take_while(is_its_own).take(LINES_WITHOUT_ERROR).count();
    let mut kept = lines[start..=at].to_vec();
    let size = |lines: &[&str]| lines.iter().map(|line| line.len().min(MAX_LINE_BYTES) + 1).sum::<usize>();
    // What follows the error must not push it out.
    kept.extend(
        (1..=after)
            .take_while(|count| size(&lines[at..=at + count]) <= MAX_BYTES * 3 / 4)
            .map(|count| lines[at + count]),
    );
    let (error, is_of_victim) = (RANK.replace(lines[at], "").as_ref().into(), roles[at] == Role::LossOfPeer);
    Some(LastLines { lines: shortened(&kept, MAX_BYTES), error, is_of_victim, ..LastLines::default() })
}

/// The last lines, after the last few errors before them. A script may go on cleaning up for long after its error.
fn without_deciding_error(lines: &[&str], max_lines_after: usize) -> Option<LastLines> {
    let (earlier, last) = lines.split_at(lines.len().saturating_sub(LINES_WITHOUT_ERROR));
    let is_error = |line: &&&str| LOGGED.is_match(line) || matches!(Role::of(line), Role::Error | Role::Known);
    // So indented they pass for a traceback's source code, and give no cause when the guard's copy is read again.
    let errors = earlier.iter().rev().filter(is_error).take(EARLIER_ERRORS);
    let mut errors: Vec<_> =
        errors.map(|line| format!("    {}", Text::abridge(line.trim(), MAX_EARLIER_BYTES))).collect();
    errors.reverse();
    let before =
        if errors.is_empty() { String::new() } else { format!("Earlier errors:\n{}\n    ...\n", errors.join("\n")) };
    let kept = Text::message(&(before.clone() + &shortened(last, MAX_BYTES - before.len())));
    let logged = last.iter().rev().take(max_lines_after + 1).find(|line| LOGGED.is_match(line));
    let logged = logged.map(|line| Text::message(line)).unwrap_or_default();
    (!kept.is_empty()).then(|| LastLines { lines: kept, logged, ..LastLines::default() })
}

/// The first line of the epilogue that has this one in it.
fn start_of_epilogue(lines: &[&str], last: usize) -> usize {
    let mut start = last;
    for (at, line) in lines[..last].iter().enumerate().rev() {
        if EPILOGUE.is_match(line) || line.starts_with(TRACEBACK) && lines[start].contains(".ChildFailedError:") {
            start = at;
        } else if !matches!(Role::of(line), Role::Trace | Role::Farewell) {
            break;
        }
    }
    start
}

fn deciding_error(roles: &[Role], max_lines_after: usize) -> Option<usize> {
    let (mut best, mut is_chained, mut ordinary): (Option<usize>, _, _) = (None, false, 0);
    for (at, role) in roles.iter().enumerate().rev() {
        let so_far = best.map(|at| roles[at]);
        match role {
            Role::Ordinary if ordinary == max_lines_after => break,
            Role::Ordinary => ordinary += 1,
            Role::Chain => is_chained = true,
            Role::Trace | Role::Farewell => {}
            _ if so_far == Some(Role::Error) && !is_chained => break,
            Role::Known => return Some(at),
            Role::Error if so_far != Some(Role::Error) => (best, is_chained, ordinary) = (Some(at), false, 0),
            Role::LossOfPeer if matches!(so_far, None | Some(Role::Vague | Role::Detail)) => {
                (best, ordinary) = (Some(at), 0)
            }
            Role::Vague if so_far.is_none() => (best, ordinary) = (Some(at), 0),
            Role::Detail if matches!(so_far, None | Some(Role::Vague | Role::Detail)) => {
                (best, ordinary) = (Some(at), 0)
            }
            Role::Detail => {}
            Role::Error | Role::LossOfPeer | Role::Vague => (is_chained, ordinary) = (false, 0),
        }
    }
    best
}

/// The last of them that there is room for.
fn shortened(lines: &[&str], room: usize) -> Text {
    let mut bytes = 0;
    let abridged = lines.iter().rev().take(MAX_LINES).map(|line| Text::abridge(line, MAX_LINE_BYTES));
    let mut kept: Vec<_> = abridged
        .take_while(|line| {
            bytes += line.len() + 1;
            bytes <= room
        })
        .collect();
    kept.reverse();
    Text::message(&kept.join("\n"))
}

/// Gives an exit the end of its log. A termination message stands, unless the log tells more.
pub fn add_log(exit: &mut Exit, log: Arc<str>) {
    let worth = |last: &LastLines| (known_error(&last.error).is_some(), !last.error.is_empty());
    let of_log = of_exit(&log, exit.code).map(|last| LastLines { is_from_log: true, ..last });
    let is_better =
        |last: &LastLines| exit.last_lines.as_deref().is_none_or(|own| worth(last) >= worth(own).max((false, true)));
    if let Some(last) = of_log.filter(is_better) {
        exit.last_lines = Some(Box::new(last));
    }
    exit.log = Some(log);
}
