//! What is looked at, and what comes of that.

use std::sync::Arc;

use crate::{
    api::{Culprit, Seconds, Text, Time},
    policy::{culprit::Member, rules::progress::ProgressTerms},
    records::ContainerRun,
};

#[derive(Clone, Debug)]
pub struct Watch {
    pub terms: Arc<ProgressTerms>,
    pub timeout: Seconds,
    /// The containers that do its work now, in order.
    pub runs: Vec<ContainerRun>,
    /// The same with their roles, if one of them could be named as the culprit of a hang.
    pub gang: Vec<Member>,
    /// The policy's, unless the workload has a timeout of its own.
    pub min_timeout: Option<Seconds>,
    /// What its guard has stored of earlier watches.
    pub longest_gap: Seconds,
    pub reads_logs: bool,
    pub id: WatchId,
}

/// Digests, by which a reading is known to be of the workload as it is now.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WatchId {
    /// Of the policy, the timeout, and its latest restart or resumption.
    pub terms: u64,
    pub runs: u64,
    /// Of its heartbeats.
    pub beats: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub id: WatchId,
    pub activity: Activity,
    /// Between two signs, if that is long enough to delay an early report.
    pub longest_gap: Option<Seconds>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Activity {
    /// Nothing has changed since the watch began, and the time is not over.
    #[default]
    Unknown,
    /// It has shown a sign since the watch began.
    Moving,
    Unreadable(Text),
    /// A log has matched `stopPattern`.
    Stopped,
    Hung(Hang),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hang {
    pub since: Time,
    /// How long it had been silent by then.
    pub after: Seconds,
    /// Whether that is only long for this workload, and its timeout is not over.
    pub is_early: bool,
    pub had_progress: bool,
    /// The last to show any.
    pub pod: Text,
    pub culprit: Option<Culprit>,
}
