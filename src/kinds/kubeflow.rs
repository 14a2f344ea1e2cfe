//! What the declarations of Kubeflow's training jobs cannot say.

use serde_json::{Value, json};

use super::{Failure, Supplement, adapter::RoleLabel};
use crate::{
    json::Json,
    records::{Category, Deletion, Kind, KindSpec, Restart, Workload},
};

const fn spec(name: &'static str, plural: &'static str) -> KindSpec {
    KindSpec::custom(Category::Workload, name, "kubeflow.org", plural, &["v1"])
}

const fn stopped_only_by_name(name: &'static str, plural: &'static str) -> KindSpec {
    KindSpec { stopped_by_default: false, validates_patches: true, ..spec(name, plural) }
}

const PYTORCH: Kind = Kind(&spec("PyTorchJob", "pytorchjobs"));
/// mpi-operator serves it at `v2beta1`, and the training-operator at `v1`.
const MPI: Kind = Kind(&KindSpec {
    versions: &["v2beta1", "v1"],
    children: &[Kind::JOB],
    shares_operator: Some(("v1", PYTORCH)),
    ..spec("MPIJob", "mpijobs")
});

pub const PYTORCH_JOB: Supplement = supplement(PYTORCH);
pub const TF_JOB: Supplement = supplement(Kind(&spec("TFJob", "tfjobs")));
pub const XGBOOST_JOB: Supplement = supplement(Kind(&spec("XGBoostJob", "xgboostjobs")));
pub const MPI_JOB: Supplement = supplement(MPI);
pub const JAX_JOB: Supplement = supplement(Kind(&stopped_only_by_name("JAXJob", "jaxjobs")));
pub const PADDLE_JOB: Supplement = supplement(Kind(&stopped_only_by_name("PaddleJob", "paddlejobs")));

const ROLE_LABELS: &[RoleLabel] =
    &[RoleLabel::named("training.kubeflow.org/replica-type"), RoleLabel::named("training.kubeflow.org/job-role")];

const fn supplement(kind: Kind) -> Supplement {
    Supplement { complete_failure, role_labels: ROLE_LABELS, ..Supplement::new(kind, read) }
}

fn read(job: &Value, workload: &mut Workload) {
    // An MPIJob's launcher waits for its workers, or is a Job of its own.
    let launcher = u32::from(workload.kind() == MPI && workload.pods_at_once() > 1);
    workload.desired_pods = workload.desired_pods.min(workload.pods_at_once() - launcher);
    workload.deadline = job["spec"]["runPolicy"]["activeDeadlineSeconds"].count();
    let is_mpi_operators = workload.api_version.ends_with("/v2beta1");
    if is_mpi_operators && workload.abilities.deletion == Deletion::Unstarted {
        workload.abilities.deletion = Deletion::UnstartedOrFailedWorker;
        // Its launcher is a Job, which no deletion of pods begins anew.
        workload.abilities.restart = Restart::None;
    }
    workload.abilities.fails_for_any_deleted_pod = [TF_JOB.kind, XGBOOST_JOB.kind].contains(&workload.kind());
    let run_policy = &job["spec"]["runPolicy"];
    if run_policy["backoffLimit"] == 0 && run_policy["ttlSecondsAfterFinished"] == 0 {
        let why = "its operator deletes it at the first failed pod. Raise runPolicy.ttlSecondsAfterFinished above 0";
        workload.abilities.no_restart = Some(why);
    }

    let roles = || job["status"]["replicaStatuses"].entries();
    let sum = |field: &str| roles().filter_map(|(_, role)| role[field].count()).fold(0, u32::saturating_add);
    let progress = &mut workload.progress;
    (progress.active, progress.failed) = (sum("active"), sum("failed"));
    progress.running = progress.active > 0;
}

fn complete_failure(job: &Value, _: &Failure, status: &mut Value) {
    let conditions = status.get_mut("conditions").and_then(Value::as_array_mut).into_iter().flatten();
    conditions
        .filter(|condition| condition["type"] == "Running")
        .for_each(|running| running["status"] = "False".into());
    // Kueue frees a job's quota only when no replica is counted as active.
    status["replicaStatuses"] =
        job["status"]["replicaStatuses"].entries().map(|(role, _)| (role.clone(), json!({"active": null}))).collect();
}
