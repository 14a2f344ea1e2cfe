//! Why one pod has failed or is blocked, why pods are refused, and why a workload has failed. Every stage asks here.

mod failed_workload;
pub mod last_lines;
pub mod last_words;
mod message;
pub mod node_fit;
mod obstacle;
pub mod partition;
pub mod pod;
pub mod refusal;
pub mod signals;

pub use failed_workload::{failure_of, our_failure};
pub use message::{about_pod, exit_phrase, stored_message};
pub use obstacle::{Obstacle, PATIENCE};
pub use pod::{
    blocked::blocked_pod,
    failed::{doubtful_success, explain_exit, failed_pod, was_cut_short},
    surroundings::{hardware_fault_of, may_be_the_applications},
    victims::{first_to_fail, is_victim},
};
pub use signals::{PACED, Signal};
