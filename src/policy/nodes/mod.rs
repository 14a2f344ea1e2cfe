//! Which nodes are at fault.
//!
//! Each workload gives a `Report` of what its pods met. `Reports` sorts those by node, and `decide` judges one node
//! from them, from its `NodeGuard` and from how the other nodes fare.

mod evidence;
mod judgement;
mod kinship;
mod quarantine;
mod record;
mod report;
mod reports;

pub use evidence::{NodeFacts, is_refuted_by};
pub use judgement::{NodeDecision, decide};
pub use report::Report;
pub use reports::Reports;
