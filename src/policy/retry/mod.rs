//! Whether a failure can be retried at no cost to the workload's own budget, how, and what that changes in the next pod.
//!
//! A pod that fails gets its retry from the webhook, in the write that fails it. One that is drained gets it while the
//! Job controller's verdict is held. Both are in `admission`. A pod that is blocked gets it from the leader, in `act`.

mod attempts;
mod avoid_node;
pub mod back_off;
pub mod budget;
pub mod gang;
mod keep_node;
mod lost;
pub mod memory_limit;
pub mod method;
pub mod more_memory;
pub mod next_pods;
pub mod pod_restart;
mod room;
mod second_opinion;
pub mod step;
pub mod vanished_node;
mod work;

pub use budget::{granting_rule, left, unused};
pub use gang::is_left_to_its_gang;
pub use lost::{due_for_gang, for_lost_pods, is_about_to_be_charged, untrack, would_fail};
pub use method::{job_makes_no_more_pods, method};
pub use next_pods::NextPods;
pub use room::{Capacity, Room, with_headroom};
pub use work::{exited_when_told, has_finished_work, has_succeeded};
