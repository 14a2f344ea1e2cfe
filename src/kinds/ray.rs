//! What RayJob's declaration cannot say, and the RayCluster between it and its pods.

use serde_json::Value;

use super::{
    Supplement,
    adapter::RoleLabel,
    job, last_status_write,
    template::{Role, set_roles},
};
use crate::{
    api::Time,
    json::Json,
    records::{Category, Deletion, Kind, KindSpec, PodSource, Progress, Workload},
};

const RAY_JOB: Kind = Kind(&KindSpec {
    pod_source: PodSource::Children,
    children: &[RAY_CLUSTER, Kind::JOB],
    ..KindSpec::custom(Category::Workload, "RayJob", "ray.io", "rayjobs", &["v1"])
});
const RAY_CLUSTER: Kind =
    Kind(&KindSpec::custom(Category::WorkloadPart, "RayCluster", "ray.io", "rayclusters", &["v1"]));

const HEAD: &str = "head";

pub const JOB: Supplement = Supplement { complete_failure: job::complete_failure, ..Supplement::new(RAY_JOB, read) };

pub const CLUSTER: Supplement = Supplement {
    role_labels: &[RoleLabel { name: "ray.io/node-type", only: Some(HEAD) }, RoleLabel::named("ray.io/group")],
    ..Supplement::new(RAY_CLUSTER, read_cluster)
};

fn workers(group: &Value) -> Role<'_> {
    let replicas = group["replicas"].count().unwrap_or(0).max(group["minReplicas"].count().unwrap_or(0));
    let hosts = if group["suspend"].is_true() { 0 } else { group["numOfHosts"].count().unwrap_or(1) };
    Role::new(group["groupName"].str(), replicas.saturating_mul(hosts), &group["template"])
}

fn cluster_roles(spec: &Value) -> Vec<Role<'_>> {
    let head = spec.get("headGroupSpec").map(|head| Role::new(HEAD, 1, &head["template"]));
    head.into_iter().chain(spec["workerGroupSpecs"].items().iter().map(workers)).collect()
}

fn read_cluster(cluster: &Value, workload: &mut Workload) {
    workload.desired_pods = cluster_roles(&cluster["spec"]).iter().map(|role| role.count).fold(0, u32::saturating_add);
    workload.suspended = cluster["spec"]["suspend"].is_true();
    workload.abilities.deletion = Deletion::AnyRoleBut(HEAD);
}

fn read(job: &Value, workload: &mut Workload) {
    let (spec, status) = (&job["spec"], &job["status"]);
    let is_guest = spec["clusterSelector"].entries().next().is_some();
    let mut roles = if is_guest { Vec::new() } else { cluster_roles(&spec["rayClusterSpec"]) };
    roles.extend(spec.get("submitterPodTemplate").map(|template| Role::new("submitter", 1, template)));
    set_roles(workload, &roles);
    workload.desired_pods = u32::from(!is_guest);
    let state = status["jobDeploymentStatus"].str();
    let no_park = if is_guest || !spec["shutdownAfterJobFinishes"].is_true() {
        Some("KubeRay fails a suspended RayJob that has clusterSelector or lacks shutdownAfterJobFinishes")
    } else {
        (state == "Waiting").then_some("KubeRay does not suspend a RayJob that waits for its user to submit the job")
    };
    let no_fail = is_guest.then_some("it runs on a shared RayCluster, where jobwarden cannot stop it");
    let abilities = &mut workload.abilities;
    (abilities.no_fail, abilities.no_park) = (abilities.no_fail.or(no_fail), abilities.no_park.or(no_park));

    let started = status["startTime"].time();
    workload.progress = Progress {
        seen: workload.progress.seen,
        started,
        taken_up: started.or(last_status_write(job)),
        suspended: matches!(state, "Suspended" | "Suspending").then(|| last_status_write(job)),
        // It is set anew on each resumption and retry.
        resumed: if workload.suspended { Time::UNKNOWN } else { started },
        running: state == "Running",
        end: workload.progress.end.take(),
        ..Progress::default()
    };
}
