//! What TrainJob's declaration cannot say. Its pod templates are in a runtime, and reach us through its JobSet.

use serde_json::{Value, json};

use super::{
    Supplement, job_set,
    template::{Role, set_roles},
};
use crate::{
    json::Json,
    records::{Category, Fingerprint, Kind, KindSpec, PodSource, Workload},
};

const KIND: Kind = Kind(&KindSpec {
    pod_source: PodSource::Delegate(job_set::KIND),
    children: &[job_set::KIND],
    ..KindSpec::custom(Category::Workload, "TrainJob", "trainer.kubeflow.org", "trainjobs", &["v1alpha1"])
});

pub const SUPPLEMENT: Supplement = Supplement::new(KIND, read);

fn read(train_job: &Value, workload: &mut Workload) {
    let (spec, trainer) = (&train_job["spec"], &train_job["spec"]["trainer"]);
    if trainer["resourcesPerNode"].is_object() {
        let template = json!({"spec": {"containers": [{"name": "node", "resources": trainer["resourcesPerNode"]}]}});
        set_roles(workload, &[Role::new("node", trainer["numNodes"].count().unwrap_or(1), &template)]);
    }
    let without_count: Value = trainer
        .entries()
        .filter(|(name, _)| *name != "numNodes")
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    workload.fingerprint = Fingerprint::of([("runtime", &spec["runtimeRef"]), ("trainer", &without_count)]);
    (workload.desired_pods, workload.abilities.editable) = (1, false);
    job_set::read_counts(&train_job["status"]["jobsStatus"], workload);
}
