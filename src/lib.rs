//! jobwarden is a Kubernetes operator for batch-job liveness and failure policy.
//!
//! Its interface is its CRDs and its command line. `docs/architecture.md` describes the modules.

mod api;
mod cache;
mod cli;
mod client;
mod clock;
mod controllers;
mod ingest;
mod json;
mod kinds;
mod metrics;
mod notify;
mod operator;
mod policy;
mod records;
#[cfg(test)]
mod testing;
mod webhook;

pub use cli::main;
