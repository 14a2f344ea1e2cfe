//! Free retries, and what they change in the next pod.

mod audit;
mod avoid_node;
mod gangs;
mod holds;
mod in_place;
mod jobs;
mod keep_node;
mod more_memory;
mod next_runs;
mod pod_restarts;
mod refused_changes;
mod retries;
mod second_opinion;
mod steps;
mod vanished_nodes;
mod wide_jobs;

use super::*;
