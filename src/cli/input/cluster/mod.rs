//! Reads a live cluster.

pub mod connect;
pub mod departed;
pub mod follow;
pub mod live;
pub mod log_streams;
pub mod narrow;
pub mod preflight;
