//! The kinds that come with jobwarden. To add one, list its declaration here, and put its cases beside that.

use serde_json::Value;

use super::{Adapter, Declaration, Supplement, cron_job, cron_workflow, job, job_set, kubeflow, ray, train_job};
use crate::{
    api::{Text, names},
    json::Json,
    records::{Key, Kind, Meta},
};

/// The name of each one's `OperatorProbe`, and its declaration.
const DECLARATIONS: &[(&str, &str)] = &[
    ("jobset", include_str!("jobset.yaml")),
    ("training-operator", include_str!("pytorchjob.yaml")),
    ("training-operator", include_str!("tfjob.yaml")),
    ("training-operator", include_str!("xgboostjob.yaml")),
    ("mpi-operator", include_str!("mpijob.yaml")),
    ("trainer", include_str!("trainjob.yaml")),
    ("kuberay", include_str!("rayjob.yaml")),
    ("training-operator", include_str!("jaxjob.yaml")),
    ("training-operator", include_str!("paddlejob.yaml")),
    ("argo-workflows", include_str!("workflow.yaml")),
    ("tekton", include_str!("taskrun.yaml")),
    ("tekton", include_str!("pipelinerun.yaml")),
    ("spark-operator", include_str!("sparkapplication.yaml")),
    ("volcano", include_str!("volcano-job.yaml")),
];

const SUPPLEMENTS: &[&Supplement] = &[
    &job_set::SUPPLEMENT,
    &kubeflow::PYTORCH_JOB,
    &kubeflow::TF_JOB,
    &kubeflow::XGBOOST_JOB,
    &kubeflow::MPI_JOB,
    &kubeflow::JAX_JOB,
    &kubeflow::PADDLE_JOB,
    &train_job::SUPPLEMENT,
    &ray::JOB,
    &ray::CLUSTER,
];

pub fn in_rust() -> [Adapter; 4] {
    [
        job::adapter(),
        cron_job::adapter(),
        cron_workflow::adapter(),
        Adapter::in_rust(&ray::CLUSTER, Default::default(), None),
    ]
}

/// Each with the name of its probe.
pub fn declarations() -> impl Iterator<Item = (Declaration, Text)> {
    DECLARATIONS.iter().map(|(probe, yaml)| {
        let object: Value = serde_saphyr::from_str(yaml).expect("a test checks the bundled declarations");
        let key = Key::cluster_scoped(Kind::WORKLOAD_KIND, &object["metadata"]["name"].text());
        (Declaration::bundled(Meta { key, ..Meta::default() }, &object), Text::from(*probe))
    })
}

pub fn supplement(group: &str, name: &str) -> Option<&'static Supplement> {
    SUPPLEMENTS.iter().copied().find(|each| (each.kind.group, each.kind.name) == (group, name))
}

/// A pod's role, from the labels that a pool or one of these kinds' operators gave it.
pub fn pod_role(labels: &Value) -> Text {
    let by_operator = || SUPPLEMENTS.iter().flat_map(|each| each.role_labels).find_map(|label| label.role(labels));
    labels[names::ROLE_LABEL].as_str().or_else(by_operator).unwrap_or_default().into()
}
