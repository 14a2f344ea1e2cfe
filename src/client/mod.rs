//! Talking to the API server.

mod cluster;
mod connection;
mod continuity;
mod discovery;
mod election;
mod error;
mod layers;
mod leaders;
mod leadership;
mod log_stream;
mod logs;
mod preflight;
mod probes;
mod rights;
mod taint;
mod urgency;
mod watch;

pub use cluster::{Cluster, Deletion, Patch, post_params};
pub use election::{Election, Sight};
pub use error::Error;
pub use leadership::Leadership;
pub use logs::Logs;
pub use probes::observe;
pub use rights::Right;
pub use urgency::{asked_to_give_way, giving_way, urgently};
pub use watch::Progress;
