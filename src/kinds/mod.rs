//! The registry: every kind that jobwarden reads.
//!
//! Each kind of workload has a file here, which says all that is particular to it: how it behaves, how it is read and
//! failed, and where to see that its operator is alive.

mod adapter;
mod common;
mod cron_job;
pub mod job;
mod job_set;
mod job_terms;
mod kubeflow;
pub mod patches;
pub mod queues;
mod ray;
pub mod runner_pool;
mod suspension;
mod template;
mod train_job;

use std::sync::LazyLock;

use serde_json::Value;

pub use adapter::{Adapter, BuiltInProbe, Failure};
pub use common::{labels, last_edited, last_status_write};
pub use suspension::disown_patch;
pub use template::containers;

use crate::{
    api::{Text, names},
    records::{Category, Kind},
};

/// To support a kind, add its adapter here. Only listings for people follow this order.
const ADAPTERS: &[&Adapter] = &[
    &job::ADAPTER,
    &cron_job::ADAPTER,
    &job_set::ADAPTER,
    &kubeflow::PYTORCH_JOB,
    &kubeflow::TF_JOB,
    &kubeflow::XGBOOST_JOB,
    &kubeflow::MPI_JOB,
    &train_job::ADAPTER,
    &ray::JOB,
    &ray::CLUSTER,
];

const OTHER_KINDS: &[Kind] = &[
    Kind::RUNNER_POOL,
    Kind::JOB_POLICY,
    Kind::CLUSTER_JOB_POLICY,
    Kind::JOB_GUARD,
    Kind::OPERATOR_PROBE,
    queues::KUEUE_WORKLOAD,
    queues::VOLCANO_POD_GROUP,
    queues::SCHEDULER_POD_GROUP,
    queues::LOCAL_QUEUE,
    queues::CLUSTER_QUEUE,
    queues::KUEUE_PRIORITY_CLASS,
    queues::VOLCANO_QUEUE,
    Kind::NAMESPACE,
    Kind::NODE,
    Kind::LIMIT_RANGE,
    Kind::RESOURCE_QUOTA,
    Kind::RUNTIME_CLASS,
    Kind::POD,
    Kind::EVENT,
    Kind::CLAIM,
    Kind::VOLUME,
    Kind::STORAGE_CLASS,
    Kind::DEVICE_CLAIM,
    Kind::DEVICE_CLAIM_TEMPLATE,
    Kind::DEVICE_CLASS,
    Kind::RESOURCE_SLICE,
    Kind::LEASE,
    Kind::DEPLOYMENT,
];

pub fn all() -> impl Iterator<Item = Kind> {
    ADAPTERS.iter().map(|adapter| adapter.kind).chain(OTHER_KINDS.iter().copied())
}

pub fn of_category(category: Category) -> impl Iterator<Item = Kind> {
    all().filter(move |kind| kind.category == category)
}

/// The kinds that a policy can select.
pub fn guarded() -> impl Iterator<Item = Kind> {
    of_category(Category::Workload)
}

/// The kinds that an `OperatorProbe` can speak for.
pub fn probed() -> impl Iterator<Item = Kind> {
    guarded().chain(of_category(Category::QueueEntry))
}

/// The kinds of which every object is read. Leases and Deployments are only looked up, by the probes that name them.
pub fn listed() -> impl Iterator<Item = Kind> {
    all().filter(|kind| !matches!(kind.category, Category::Lease | Category::Deployment))
}

/// The group matters: Volcano also has a `Job`. Only an object with no `apiVersion` is known by its name alone.
pub fn find(api_version: &str, name: &str) -> Option<Kind> {
    let group = match api_version.split_once('/') {
        Some(("events.k8s.io", _)) | None => "",
        Some((group, _)) => group,
    };
    all().filter(|kind| kind.name == name && (kind.group == group || api_version.is_empty())).min()
}

pub fn adapter(kind: Kind) -> Option<&'static Adapter> {
    ADAPTERS.iter().copied().find(|adapter| adapter.kind == kind)
}

/// Each kind that has a built-in probe, with that probe. Kinds of one operator share theirs.
pub fn built_in_probes() -> impl Iterator<Item = (Kind, &'static BuiltInProbe)> {
    let of_workloads = ADAPTERS.iter().filter_map(|adapter| Some((adapter.kind, adapter.probe?)));
    of_workloads.chain([(queues::KUEUE_WORKLOAD, &queues::KUEUE_PROBE)])
}

/// A pod's role, from the labels that its operator gave it.
pub fn pod_role(labels: &Value) -> Text {
    let by_operator = || ADAPTERS.iter().flat_map(|adapter| adapter.role_labels).find_map(|label| label.role(labels));
    labels[names::ROLE_LABEL].as_str().or_else(by_operator).unwrap_or_default().into()
}

/// The labels that `pod_role` reads.
pub fn role_label_names() -> &'static [&'static str] {
    static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let of_operators = ADAPTERS.iter().flat_map(|adapter| adapter.role_labels).map(|label| label.name);
        of_operators.chain([names::ROLE_LABEL]).collect()
    });
    &NAMES
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_kind_is_known_by_its_group_and_name() {
        let rows = [
            ("Kubernetes' Job", "batch/v1", "Job", Some(Kind::JOB)),
            ("another group's Job", "batch.volcano.sh/v1alpha1", "Job", None),
            ("one of two PodGroups", "scheduling.x-k8s.io/v1alpha1", "PodGroup", Some(queues::SCHEDULER_POD_GROUP)),
            ("an Event of the newer API", "events.k8s.io/v1", "Event", Some(Kind::EVENT)),
            ("no apiVersion", "", "CronJob", Some(Kind::CRON_JOB)),
        ];
        for (name, api_version, kind, expected) in rows {
            assert_eq!(find(api_version, kind), expected, "{name}");
        }
    }

    #[test]
    fn every_kind_is_registered_once_and_so_is_every_kind_that_it_names() {
        let registered: BTreeSet<_> = all().collect();
        assert_eq!(registered.len(), all().count());
        for kind in all() {
            let shared = kind.shares_operator.map(|(_, other)| other);
            for named in kind.children.iter().copied().chain(shared) {
                assert!(registered.contains(&named), "{kind} names {named}");
            }
            assert!(kind.delegate().is_none_or(|child| kind.can_own(child)), "{kind} does not own its delegate");
        }
    }
}
