//! The kinds that jobwarden reads, and how it acts on those that are workloads.
//!
//! A kind of workload is a declaration: one in `bundled`, or a user's `WorkloadKind`. Job and CronJob are Rust alone,
//! and a few bundled kinds have a supplement in Rust for what no declaration can say.

mod adapter;
pub mod argo;
mod assembly;
mod bundled;
mod common;
mod cron_job;
mod cron_workflow;
mod declaration;
mod declared_patch;
mod expression;
mod failing;
pub mod job;
mod job_set;
mod job_terms;
mod kubeflow;
pub mod patches;
pub mod queues;
mod ray;
mod reader;
mod registry;
pub mod runner_pool;
mod suspension;
mod template;
#[cfg(test)]
mod tests;
mod train_job;

use adapter::Supplement;
pub use adapter::{Adapter, BuiltInProbe};
pub use bundled::pod_role;
pub use common::{labels, last_edited, last_status_write};
pub use declaration::Declaration;
pub use declared_patch::Failure;
pub use registry::{Registry, SharedRegistry};
pub use suspension::disown_patch;
pub use template::{containers, shape};
