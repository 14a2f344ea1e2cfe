//! jobwarden is a Kubernetes operator for batch-job liveness and failure policy.
//!
//! Its interface is its CRDs and its command line. `docs/architecture.md` describes the modules.

mod api;
mod cache;
mod cli;
mod cluster;
mod controllers;
mod json;
mod operator;
mod policy;
#[cfg(test)]
mod testing;
mod webhook;
mod workloads;

pub use cli::main;
