//! Free retries, and what they change in the next pod.

mod audit;
mod avoid_node;
mod gangs;
mod holds;
mod in_place;
mod jobs;
mod more_memory;
mod pod_restarts;
mod refused_changes;
mod retries;
mod steps;
mod vanished_nodes;
mod wide_jobs;

use super::*;
