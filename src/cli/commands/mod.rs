//! One file for each command that reads a cluster or a dump.

pub mod check;
pub mod drill;
pub mod release;
pub mod report;
pub mod wait;
pub mod why;
