//! Which pod of a gang the others were waiting for, from the ends of all their logs.
//!
//! A wrong answer gets a good node blamed, so a pod is named only if it stands alone. No two nodes' clocks are compared.

mod rank_log;

use super::Cause;
use crate::api::{Culprit, CulpritEvidence, QuotedLine, Time};
pub use rank_log::{Member, RankLog, is_timeout};
use rank_log::{Sequence, Step};

/// How much of each log is read, in lines and in bytes. Eight ranks' stack traces fit.
pub const END_OF_LOG: (u32, usize) = (400, 512 << 10);
/// Of two pods that differ, neither stands out.
const FEWEST_PODS: usize = 3;
const QUOTED_PEERS: usize = 3;
/// A rank that is further behind may only log less often.
const MAX_LINES_BEHIND: usize = 4;
/// So many of its last steps must be just those that its peers printed.
const STEPS_IN_COMMON: usize = 3;
/// Lines that come closer together were held back in a buffer, and so may later ones be.
const SAME_FLUSH_MILLIS: i64 = 5;

/// The log that stands out, and the lines that show it.
struct Found<'a> {
    log: &'a RankLog,
    evidence: CulpritEvidence,
    own_line: Option<&'a String>,
    peers_lines: Vec<(&'a RankLog, &'a String)>,
}

/// `logs` has to hold every pod of the gang.
pub fn among(logs: &[RankLog], cause: Cause, now: Time) -> Option<Culprit> {
    let has_timed_out = logs.iter().any(|log| log.timeout.is_some());
    let found = match has_timed_out {
        true => lags_in_sequence(logs).or_else(|| printed_no_timeout(logs)),
        false => went_silent_first(logs),
    }?;
    let own = found.own_line.map(|line| (found.log, line));
    let lines = own.into_iter().chain(found.peers_lines.into_iter().take(QUOTED_PEERS));
    let quote = |(log, line): (&RankLog, &String)| QuotedLine {
        pod: log.member.run.pod.name.clone(),
        text: line.as_str().into(),
    };
    let run = &found.log.member.run;
    Some(Culprit {
        pod: run.pod.name.clone(),
        node: run.node.clone(),
        time: now,
        cause: cause.into(),
        evidence: found.evidence,
        lines: lines.map(quote).collect(),
    })
}

fn only<T>(mut all: impl Iterator<Item = T>) -> Option<T> {
    let first = all.next()?;
    all.next().is_none().then_some(first)
}

fn peers<'a>(log: &'a RankLog, logs: &'a [RankLog]) -> impl Iterator<Item = &'a RankLog> {
    logs.iter().filter(move |other| !std::ptr::eq(*other, log))
}

/// One of its ranks has not begun a collective that others have timed out in, and waits for nothing itself.
fn lags_in_sequence(logs: &[RankLog]) -> Option<Found<'_>> {
    if logs.iter().any(|log| log.sequences.is_empty() || log.is_between_two) {
        return None;
    }
    let timeouts: Vec<_> = logs.iter().filter_map(|log| Some((log, first_timeout(log)?))).collect();
    let is_behind = |own: &&Sequence| {
        let is_ahead = |other: &Sequence| other.group == own.group && other.failed_at > Some(own.enqueued);
        own.group.is_some() && timeouts.iter().any(|(_, other)| is_ahead(other))
    };
    let (log, own) = only(logs.iter().filter_map(|log| Some((log, log.sequences.iter().find(is_behind)?))))?;
    let is_waiting = |it: &Sequence| it.rank == own.rank && (it.failed_at.is_some() || it.enqueued > it.completed);
    let of_peers = timeouts.iter().filter(|(other, _)| !std::ptr::eq(*other, log));
    (!log.sequences.iter().any(is_waiting)).then(|| Found {
        log,
        evidence: CulpritEvidence::LagsInSequence,
        own_line: Some(&own.line),
        peers_lines: of_peers.map(|(other, sequence)| (*other, &sequence.line)).collect(),
    })
}

fn first_timeout(log: &RankLog) -> Option<&Sequence> {
    log.sequences.iter().find(|it| it.failed_at.is_some())
}

fn printed_no_timeout(logs: &[RankLog]) -> Option<Found<'_>> {
    let log = only(logs.iter().filter(|log| log.wait().is_none())).filter(|_| logs.len() >= FEWEST_PODS)?;
    is_a_rank(log, logs).then(|| Found {
        log,
        evidence: CulpritEvidence::PrintedNoTimeout,
        own_line: log.last_line.as_ref(),
        peers_lines: peers(log, logs).filter_map(|other| Some((other, other.wait()?))).collect(),
    })
}

/// A driver, a launcher or a parameter server takes no part in a collective, and so prints no timeout either.
fn is_a_rank(log: &RankLog, logs: &[RankLog]) -> bool {
    let shape = |log: &RankLog| log.steps.last().map(|step| step.position.shape);
    if peers(log, logs).all(|other| !other.steps.is_empty()) {
        return peers(log, logs).any(|other| shape(other) == shape(log));
    }
    let role = &log.member.role;
    let has_a_ranks_role = role.eq_ignore_ascii_case("master") || peers(log, logs).any(|it| it.member.role == *role);
    let prints_alike = peers(log, logs).any(|other| !other.shapes.is_disjoint(&log.shapes));
    has_a_ranks_role && (log.shapes.is_empty() || !log.steps.is_empty() || prints_alike)
}

/// All print the same steps, and it alone lacks the last.
fn went_silent_first(logs: &[RankLog]) -> Option<Found<'_>> {
    if logs.len() < FEWEST_PODS || logs.iter().any(|log| log.wait().is_some()) {
        return None;
    }
    let steps: Vec<_> = logs.iter().map(|log| steps_that_all_print(log, logs)).collect();
    let last = |at: usize| steps[at].last().map(|step| &step.position);
    // Of any three, at least two are with the rest.
    let ahead = if last(0) == last(1) { 0 } else { 2 };
    let behind = only((0..logs.len()).filter(|at| last(*at) != last(ahead)))?;
    let own = &steps[behind][steps[behind].len().checked_sub(STEPS_IN_COMMON)?..];
    let is_just_behind = (1..=MAX_LINES_BEHIND).any(|missing| {
        let earlier = steps[ahead].iter().rev().skip(missing).take(STEPS_IN_COMMON);
        earlier.map(|step| &step.position).eq(own.iter().rev().map(|step| &step.position))
    });
    let (first, latest) = (own.first()?, own.last()?);
    let is_unbuffered = latest.millis? - first.millis? >= SAME_FLUSH_MILLIS;
    let of_peers = logs.iter().zip(&steps).enumerate().filter(|(at, _)| *at != behind);
    (is_just_behind && is_unbuffered).then(|| Found {
        log: &logs[behind],
        evidence: CulpritEvidence::WentSilentFirst,
        own_line: Some(&latest.line),
        peers_lines: of_peers.filter_map(|(_, (log, steps))| Some((log, &steps.last()?.line))).collect(),
    })
}

/// Rank 0 often prints more. It is enough to compare with three pods, which keeps the cost linear.
fn steps_that_all_print<'a>(log: &'a RankLog, logs: &[RankLog]) -> Vec<&'a Step> {
    let prints = |other: &RankLog, shape| other.steps.iter().any(|step| step.position.shape == shape);
    let is_common = |step: &&Step| logs.iter().take(FEWEST_PODS).all(|other| prints(other, step.position.shape));
    log.steps.iter().filter(is_common).collect()
}
