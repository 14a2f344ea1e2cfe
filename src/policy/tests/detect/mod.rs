//! Phases, causes and messages.

mod advice;
mod argo;
mod bare_pods;
mod clocks;
mod endless;
mod findings;
mod inferred;
mod needs;
mod operators;
mod output;
mod pod_groups;
mod pulls;
mod resources;
mod restart_rules;
mod retired_leases;
mod schedules;
mod spare_pods;
mod stopped_pods;
mod unknown_states;
mod wordings;

use super::*;
