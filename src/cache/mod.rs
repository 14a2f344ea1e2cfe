//! Records of what is watched or was read from a file, their indexes, and the facts that are drawn from them.

mod gather;
mod store;
mod watch;

pub use store::{
    Store,
    affected::{Affected, Priority, Trigger, with_priority},
    family::Guarded,
    family::Orphans,
};
pub use watch::{
    Cache,
    feed::feed,
    health::{MAX_STALENESS, Watch, WatchState, is_needed},
    reflector::{Reflector, Source},
    supervisor::keep_watching,
};
