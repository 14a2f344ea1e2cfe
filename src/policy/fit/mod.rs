//! What the nodes, LimitRanges and quotas have room for, if nothing else were there.

pub mod memory;
mod room;

pub use room::{Capacity, Room, with_headroom};
