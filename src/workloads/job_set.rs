//! `jobset.x-k8s.io` JobSet.

use serde_json::{Value, json};

use super::{
    Adapter, Failure, job,
    template::{Role, set_roles},
};
use crate::{json::Json, policy::facts::Workload};

pub const ADAPTER: Adapter =
    Adapter { read, controls: &[], own_managers: &["jobset.sigs.k8s.io/jobset-controller"], fail };

fn role(replicated: &Value) -> Role<'_> {
    let role = job::role(replicated["name"].str(), &replicated["template"]["spec"], true);
    Role { count: role.count.saturating_mul(replicated["replicas"].count().unwrap_or(1)), ..role }
}

/// Reads the per-role counts of Jobs, which a TrainJob copies from its JobSet.
pub fn read_counts(counts: &Value, workload: &mut Workload) {
    let sum = |field: &str| counts.items().iter().filter_map(|role| role[field].count()).fold(0, u32::saturating_add);
    workload.progress.seen |= !counts.items().is_empty();
    (workload.progress.active, workload.progress.running) = (sum("active"), sum("ready") > 0);
}

fn read(job_set: &Value, workload: &mut Workload) {
    let roles: Vec<_> = job_set["spec"]["replicatedJobs"].items().iter().map(role).collect();
    set_roles(workload, &roles);
    // Start-up order may rightly hold back all of its Jobs but one.
    workload.wants = workload.pods_at_once().min(1);
    read_counts(&job_set["status"]["replicatedJobsStatus"], workload);
}

fn fail(job_set: &Value, failure: &Failure) -> Value {
    json!({"conditions": failure.conditions(job_set, "Failed", None), "terminalState": "Failed"})
}
