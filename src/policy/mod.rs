//! Every decision, as pure functions: `Facts` → `count` → `detect` → `act` → `report` → `Decision`.
//!
//! Nothing here has a client, a clock or a log. The operator, the webhooks and the command line all
//! call this code, so they cannot disagree. Start reading at `decide.rs`.

mod act;
mod action;
pub mod admission;
mod count;
pub mod culprit;
pub mod decide;
mod detect;
pub mod diagnose;
mod facts;
mod finding;
pub mod glob;
pub mod liveness;
pub mod nodes;
mod outdated;
pub mod pool;
pub mod progress;
pub mod report;
mod resources;
mod retry;
mod rules;
#[cfg(test)]
mod tests;
mod wake;

pub use action::{Action, Evidence, Method, Write};
pub use decide::decide;
pub use detect::{
    Timetable, Trial,
    culprit::{Inquiry, inquiry},
    foresee, may_wait_for_backlog,
    no_progress::{runs_that_show_progress, watch},
};
pub use diagnose::{Signal, partition::may_be_cut_off, pod::node_faults};
pub use facts::{
    Facts, Needs, Schedule,
    access::{Access, Audience, Observer},
    attempt::Attempt,
    children::Children,
    half_placed::HalfPlaced,
};
pub use finding::cause::Cause;
use finding::{Context, Explanation, Finding, Subject};
pub use outdated::with_recalled_revision;
pub use report::{Decision, EventType, NewEvent, Reachability, policy_status};
pub use retry::unused as unused_retries;
pub use rules::{Authority, Policy, Selected, select};
use rules::{Rule, RuleMatch};
use wake::Wake;
