//! Whether a running workload shows signs of progress.
//!
//! A `Watch` says what to look at. The caller keeps a `Tracker` for it, fetches the logs that the tracker asks for, and
//! hands its `Reading` to the next decision.

mod cursor;
mod rhythm;
mod tracker;
mod watch;

pub use tracker::Tracker;
pub use watch::{Activity, Hang, Reading, Watch, WatchId};

pub type Millis = i64;
