//! Queues and gang schedulers, and the objects with which they let a workload in.

use serde_json::Value;

use super::{BuiltInProbe, last_status_write};
use crate::{
    api::{DeploymentRef, LabelSelector, LeaseRef, OperatorProbeSpec, Quantity, ResourceList, names},
    json::{self, Json},
    records::{Admission, Category, Key, Kind, KindSpec, Meta, Note, Queue},
};

const fn of_kueue(category: Category, name: &'static str, plural: &'static str) -> KindSpec {
    KindSpec::custom(category, name, "kueue.x-k8s.io", plural, &["v1beta2", "v1beta1"])
}

pub const KUEUE_WORKLOAD: Kind = Kind(&of_kueue(Category::QueueEntry, "Workload", "workloads"));
pub const LOCAL_QUEUE: Kind = Kind(&of_kueue(Category::Queue, "LocalQueue", "localqueues"));
pub const CLUSTER_QUEUE: Kind = Kind(&of_kueue(Category::Queue, "ClusterQueue", "clusterqueues").cluster_scoped());
pub const KUEUE_PRIORITY_CLASS: Kind =
    Kind(&of_kueue(Category::PriorityClass, "WorkloadPriorityClass", "workloadpriorityclasses").cluster_scoped());
pub const VOLCANO_QUEUE: Kind =
    Kind(&KindSpec::custom(Category::Queue, "Queue", "scheduling.volcano.sh", "queues", &["v1beta1"]).cluster_scoped());
pub const VOLCANO_POD_GROUP: Kind =
    Kind(&KindSpec::custom(Category::PodGroup, "PodGroup", "scheduling.volcano.sh", "podgroups", &["v1beta1"]));
pub const SCHEDULER_POD_GROUP: Kind =
    Kind(&KindSpec::custom(Category::PodGroup, "PodGroup", "scheduling.x-k8s.io", "podgroups", &["v1alpha1"]));
/// Of Kubernetes' own gang scheduling, from 1.36.
pub const NATIVE_POD_GROUP: Kind = Kind(&KindSpec::custom(
    Category::PodGroup,
    "PodGroup",
    "scheduling.k8s.io",
    "podgroups",
    &["v1beta1", "v1alpha3", "v1alpha2"],
));
/// Holds a pod's group in Kubernetes 1.35. It is only named in messages, and never read.
pub const NATIVE_WORKLOAD: Kind =
    Kind(&KindSpec::custom(Category::PodGroup, "Workload", "scheduling.k8s.io", "workloads", &["v1alpha1"]));

pub fn kueue_probe() -> BuiltInProbe {
    let labels = [("app.kubernetes.io/name", "kueue"), ("control-plane", "controller-manager")];
    let match_labels = labels.map(|(name, value)| (name.into(), value.into())).into();
    let selector = Some(LabelSelector { match_labels, ..LabelSelector::default() });
    let spec = OperatorProbeSpec {
        lease: Some(LeaseRef { name: "c1f6bfd2.kueue.x-k8s.io".into(), namespace: None }),
        deployment: Some(DeploymentRef { selector, ..DeploymentRef::default() }),
        ..OperatorProbeSpec::default()
    };
    BuiltInProbe { name: "kueue".into(), spec, owner: None }
}

pub fn kueue_workload(meta: Meta, object: &Value) -> Admission {
    let conditions = &object["status"]["conditions"];
    let (evicted, reserved) = (conditions.holding("Evicted"), conditions.condition("QuotaReserved"));
    let admitted = if evicted.is_none() { conditions.holding("Admitted") } else { None };
    let message = match (reserved["status"].str(), evicted) {
        ("True", Some(evicted)) => evicted["message"].message(),
        ("True", None) => match object["status"]["admissionChecks"].items().iter().find(|it| it["state"] != "Ready") {
            Some(check) => {
                let (name, said) = (check["name"].str(), check["message"].str());
                format!("Quota is reserved, and admission check \"{name}\" is pending. {said}").into()
            }
            None => "Quota is reserved, and Kueue has yet to admit it".into(),
        },
        _ => reserved["message"].message(),
    };
    Admission {
        meta,
        queue: object["spec"]["queueName"].text(),
        admitted: admitted.is_some(),
        is_being_evicted: evicted.is_some() && reserved["status"] == "True",
        is_seen: !conditions.items().is_empty(),
        active: object["spec"]["active"] != false,
        parked_revision: object["metadata"]["annotations"][names::PARKED].str().parse().ok(),
        since: admitted.unwrap_or(reserved)["lastTransitionTime"].time(),
        requeued: json::latest(
            ["Evicted", "Requeued"].into_iter().filter_map(|it| conditions.holding(it)),
            "lastTransitionTime",
        ),
        message,
        minimum: ResourceList::default(),
        may_shrink: object["spec"]["podSets"].items().iter().any(|set| set["minCount"].is_number()),
        min_count: None,
    }
}

pub fn pod_group(meta: Meta, object: &Value) -> Admission {
    if meta.key.kind == NATIVE_POD_GROUP { native_pod_group(meta, object) } else { custom_pod_group(meta, object) }
}

/// Nothing has to let it in, and the scheduler writes on the pods what it makes of them.
fn native_pod_group(meta: Meta, object: &Value) -> Admission {
    let spec = &object["spec"];
    let min_count = spec["schedulingPolicy"]["gang"]["minCount"].count().unwrap_or(0);
    Admission {
        since: meta.created,
        meta,
        admitted: true,
        is_seen: true,
        active: true,
        min_count: spec["parentCompositePodGroupName"].is_null().then_some(min_count),
        ..Admission::default()
    }
}

fn custom_pod_group(meta: Meta, object: &Value) -> Admission {
    let (phase, conditions) = (object["status"]["phase"].str(), &object["status"]["conditions"]);
    // Volcano lets a gang in with `Inqueue`. The scheduler plugin has no such step. A phase that we do not know is a wait.
    let admitted = if meta.key.kind == VOLCANO_POD_GROUP {
        matches!(phase, "Inqueue" | "Running" | "Unknown" | "Completed")
    } else {
        matches!(phase, "Scheduled" | "Running" | "Finished" | "Failed")
    };
    Admission {
        since: last_status_write(object).max(json::latest(conditions.items(), "lastTransitionTime")).or(meta.created),
        meta,
        admitted,
        is_seen: !phase.is_empty() || !conditions.items().is_empty(),
        active: true,
        message: conditions
            .holding("Unschedulable")
            .map(|condition| condition["message"].message())
            .unwrap_or_default(),
        queue: object["spec"]["queue"].text(),
        minimum: ResourceList::from_json(&object["spec"]["minResources"]),
        ..Admission::default()
    }
}

pub fn queue(meta: Meta, object: &Value) -> Queue {
    if meta.key.kind == VOLCANO_QUEUE { volcano_queue(meta, object) } else { kueue_queue(meta, object) }
}

fn volcano_queue(meta: Meta, object: &Value) -> Queue {
    let state = object["status"]["state"].str();
    let capability = ResourceList::from_json(&object["spec"]["capability"]);
    Queue {
        meta,
        inactive: matches!(state, "Closed" | "Closing")
            .then(|| Note { message: format!("its state is {state}").into(), ..Note::default() }),
        // Depending on the scheduler's plugins, a zero may stand for no limit.
        ceiling: capability.only(|name| capability.get(name).is_some_and(|amount| !amount.is_zero())),
        ..Queue::default()
    }
}

/// A LocalQueue or a ClusterQueue.
fn kueue_queue(meta: Meta, object: &Value) -> Queue {
    let (spec, active) = (&object["spec"], object["status"]["conditions"].condition("Active"));
    let may_borrow = spec["cohortName"].is_string() || spec["cohort"].is_string();
    let (mut ceiling, mut ceiling_of_set) = (ResourceList::default(), ResourceList::default());
    let mut unbounded = Vec::new();
    let flavors = spec["resourceGroups"].items().iter().flat_map(|group| group["flavors"].items());
    for quota in flavors.flat_map(|flavor| flavor["resources"].items()) {
        let borrowed =
            if may_borrow { Quantity::from_json(&quota["borrowingLimit"]) } else { Some(Quantity::default()) };
        match Quantity::from_json(&quota["nominalQuota"]).zip(borrowed) {
            Some((nominal, borrowed)) => {
                let most = ResourceList::from_iter([(quota["name"].text(), nominal.plus(borrowed))]);
                ceiling.add(&most);
                ceiling_of_set.merge(&most, Quantity::max);
            }
            None => unbounded.push(quota["name"].str()),
        }
    }
    let is_bounded = |name: &str| !unbounded.contains(&name);
    Queue {
        meta,
        parent: spec["clusterQueue"].as_str().map(|name| Key::cluster_scoped(CLUSTER_QUEUE, &name.into())),
        inactive: (active["status"] == "False").then(|| Note {
            reason: active["reason"].text(),
            message: active["message"].text(),
            time: active["lastTransitionTime"].time(),
        }),
        ceiling: ceiling.only(is_bounded),
        ceiling_of_set: ceiling_of_set.only(is_bounded),
    }
}
