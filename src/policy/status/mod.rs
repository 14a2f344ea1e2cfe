//! What people are told: a guard's status and history, a policy's status, and Events.

mod events;
mod guard;
mod history;
mod policy;

pub use events::{EventType, NewEvent, events};
pub use guard::{add_remedies, add_runs, of_guard, of_unread};
pub use history::NewHistory;
pub use policy::{Reachability, policy_status};
