//! Policies and their rules: which policy applies to a workload, and which rule to a finding.

mod evaluator;
mod mistakes;
mod policy;
pub mod progress;
mod rule;
mod selection;
mod streaks;
mod unreachable;

pub use evaluator::{Counting, Evaluator, RuleMatch, Rules};
pub use policy::{Authority, Policy};
pub use rule::{Growth, Rule};
pub use selection::{Selected, select};
pub use streaks::Streaks;
