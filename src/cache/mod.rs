//! Slim, indexed records of what is watched or was read from a file, and the facts that are drawn from them.

mod affected;
mod batch;
mod evidence;
mod family;
mod gather;
pub mod mask;
mod mirror;
mod pod;
mod record;
mod store;
mod watched;
mod watcher;

pub use affected::{Affected, Priority};
pub use batch::{Batch, Shape};
pub use family::guard_key;
pub use mirror::Mirror;
pub use record::{Lease, Record, Stored};
pub use store::Store;
pub use watched::{Cache, WatchState};
pub use watcher::watch;
