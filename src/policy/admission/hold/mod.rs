//! Holds a controller's verdict while a free retry is due.
//!
//! The verdict is a write. A webhook refuses it, the steps of the [`Hold`] remove the reason for it, and on its next try
//! the controller finds nothing to count. So a pod is given up at the very moment when its controller would have given it
//! up, and no success is lost that the controller would have counted.

pub mod gang;
mod job;

pub use job::{Verdict, cannot_await_the_look, failures_without_charge, hold};

pub use crate::policy::retry::vanished_node::RollCall;
use crate::{
    api::{Seconds, Time},
    policy::Action,
};

/// From a pod's disruption, and from its retry.
const MAX_HOLD: Seconds = 600;
/// How far our clock may be behind the one that wrote a time.
const SKEW: Seconds = 60;

#[derive(Debug, Default)]
pub struct Hold {
    /// For the controller's log.
    pub why: String,
    /// What removes the reason for the verdict. Empty if the controller only has to wait, or to see what has been done.
    pub steps: Vec<Action>,
    /// The hold ends once these nodes have answered.
    pub roll_call: Option<RollCall>,
}

fn is_within_limit(since: Time, now: Time) -> bool {
    (since - SKEW..since + MAX_HOLD).contains(&now)
}
