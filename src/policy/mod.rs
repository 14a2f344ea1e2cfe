//! Every decision, as pure functions: facts → findings → rules → decision.
//!
//! Nothing here has a client, a clock or a log. The operator, the webhooks and the command line all
//! call this code, so they cannot disagree.

mod act;
mod announce;
mod cause;
mod decision;
mod endings;
pub mod facts;
mod findings;
pub mod fingerprint;
mod glob;
mod history;
pub mod liveness;
mod outdated;
mod plan;
pub mod pool;
mod resources;
mod retry;
mod rules;
mod selection;
mod signals;
mod tally;
#[cfg(test)]
mod tests;
mod verdict;

pub use act::{Act, Grounds};
pub use announce::Announcement;
pub use cause::Cause;
pub use decision::{Decision, decide};
use findings::Finding;
pub use findings::{may_be_owed, node_faults};
pub use liveness::Operator;
pub use retry::{Marks, on_pod_end};
pub use selection::{Policy, select};
pub use signals::Signal;

use crate::api::Time;

/// The earlier of two times that are still to come.
fn sooner(a: Option<Time>, b: Option<Time>, now: Time) -> Option<Time> {
    a.into_iter().chain(b).filter(|time| *time > now).min()
}
