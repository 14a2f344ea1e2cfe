//! `kubeflow.org` PyTorchJob, TFJob, XGBoostJob and MPIJob, which differ only in one field's name.

use serde_json::{Value, json};

use super::{
    Adapter, Failure,
    template::{Role, set_roles},
};
use crate::{
    json::Json,
    policy::facts::{Abilities, Deletion, Kind, Workload},
};

pub const ADAPTER: Adapter = Adapter {
    read,
    controls: &["runPolicy"],
    own_managers: &["kubeflow.org/training-operator", "kubeflow.org/mpi-operator"],
    fail,
};

const REPLICA_SPECS: &[(Kind, &str)] = &[
    (Kind::PyTorchJob, "pytorchReplicaSpecs"),
    (Kind::TFJob, "tfReplicaSpecs"),
    (Kind::XGBoostJob, "xgbReplicaSpecs"),
    (Kind::MPIJob, "mpiReplicaSpecs"),
];

fn read(job: &Value, workload: &mut Workload) {
    let (spec, status) = (&job["spec"], &job["status"]);
    let field = REPLICA_SPECS.iter().find(|(kind, _)| *kind == workload.kind()).map_or("", |(_, field)| field);
    let roles: Vec<_> = spec[field]
        .entries()
        .map(|(name, role)| Role::new(name, role["replicas"].count().unwrap_or(1), &role["template"]))
        .collect();
    set_roles(workload, &roles);
    let is_mpi_operators = workload.api_version.ends_with("/v2beta1");
    // An MPIJob's launcher waits for its workers, or is a Job of its own.
    let launcher = u32::from(workload.kind() == Kind::MPIJob && workload.pods_at_once() > 1);
    let elastic = spec["elasticPolicy"]["minReplicas"].count().or(spec["enableDynamicWorker"].is_true().then_some(1));
    workload.wants = (workload.pods_at_once() - launcher).min(elastic.unwrap_or(u32::MAX));
    let deletion = if is_mpi_operators { Deletion::UnstartedOrFailedWorker } else { Deletion::Unstarted };
    workload.abilities = Abilities { editable: true, deletion, ..Abilities::default() };

    let sum = |field: &str| {
        status["replicaStatuses"].entries().filter_map(|(_, role)| role[field].count()).fold(0, u32::saturating_add)
    };
    let progress = &mut workload.progress;
    progress.seen |= !status["lastReconcileTime"].is_null();
    (progress.active, progress.failed) = (sum("active"), sum("failed"));
    progress.running = progress.active > 0;
}

fn fail(job: &Value, failure: &Failure) -> Value {
    let mut conditions = failure.conditions(job, "Failed", Some("lastUpdateTime"));
    conditions
        .iter_mut()
        .filter(|condition| condition["type"] == "Running")
        .for_each(|running| running["status"] = "False".into());
    // Kueue frees a job's quota only when no replica is counted as active.
    let idle: Value =
        job["status"]["replicaStatuses"].entries().map(|(role, _)| (role.clone(), json!({"active": null}))).collect();
    json!({"conditions": conditions, "completionTime": failure.now, "replicaStatuses": idle})
}
