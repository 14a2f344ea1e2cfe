//! A kind of object, as data: where the API serves it, and how its workloads behave.
//!
//! Kubernetes' kinds and our own are declared here. Those of other projects are in the registry of `crate::kinds`,
//! which the policy module cannot see: it asks a kind what it can do, and never which it is.

use std::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
    ops::Deref,
};

/// What jobwarden uses the objects of a kind for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Category {
    /// A policy can select it, and it gets a guard.
    Workload,
    /// It stands between a workload and its pods, and has no guard of its own.
    WorkloadPart,
    Pool,
    Policy,
    Guard,
    NodeGuard,
    Probe,
    /// A `WorkloadKind`.
    Declaration,
    /// A queue's record of whether a workload is admitted, such as Kueue's Workload.
    QueueEntry,
    /// A gang scheduler's record of whether a workload's pods may be placed.
    PodGroup,
    Namespace,
    Node,
    LimitRange,
    ResourceQuota,
    RuntimeClass,
    Pod,
    Event,
    /// A PersistentVolumeClaim.
    Claim,
    /// A PersistentVolume.
    Volume,
    StorageClass,
    /// One of a queueing system's or a gang scheduler's.
    Queue,
    /// A queueing system's own. Only its name is read.
    PriorityClass,
    /// A ResourceClaim, or a template for them.
    DeviceClaim,
    DeviceClass,
    ResourceSlice,
    Lease,
    Deployment,
}

/// How a workload gets its pods, which says when it depends on its operator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PodSource {
    /// Its operator makes them.
    Operator,
    /// Its operator makes children that make the pods, and has to keep driving them.
    Children,
    /// Its operator makes children as it sees fit, and may make pods too.
    Parts,
    /// Its operator makes Jobs, which replace their own pods.
    Jobs,
    /// Its operator hands it over to one child of this kind, which has its pod templates and its own operator.
    Delegate(Kind),
    /// It has none itself. Its runs are workloads of their own.
    Runs,
}

/// How a child is stopped when we fail its workload.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopBy {
    Deleting,
    /// For a child that its parent's operator would make again.
    Failing,
}

#[derive(Debug, PartialEq)]
pub struct KindSpec {
    pub name: &'static str,
    pub group: &'static str,
    pub plural: &'static str,
    pub short_names: &'static [&'static str],
    /// Whether a kind of another group had its name first, so that it goes by `Kind.group`.
    pub shares_name: bool,
    /// Whether a policy with no `kinds` may fail or park it.
    pub stopped_by_default: bool,
    /// Whether a field named `suspend` stops it, so that a message can say how to resume it.
    pub has_suspend_field: bool,
    /// Whether its pods may be left behind when it ends as a part of another workload. They then hold nothing up.
    pub leaves_pods_behind: bool,
    /// Whether the API server is to refuse a patch with a field that the CRD lacks, and not drop that field.
    pub validates_patches: bool,
    /// The versions that we can read, the preferred one first. Empty: any.
    pub versions: &'static [&'static str],
    pub namespaced: bool,
    /// Whether it comes from a CRD, or from an API that not every cluster serves, and so may be absent.
    pub is_custom: bool,
    pub category: Category,
    pub pod_source: PodSource,
    /// The kinds that its operator makes as parts of it.
    pub children: &'static [Kind],
    pub stop_by: StopBy,
    /// The containers of its pods that log whether or not the work goes on. `*` stands for any text.
    pub helper_containers: &'static [&'static str],
    /// A version of it that is served by another kind's operator, and that kind.
    pub shares_operator: Option<(&'static str, Kind)>,
}

impl KindSpec {
    /// A namespaced kind that a CRD defines.
    pub const fn custom(
        category: Category,
        name: &'static str,
        group: &'static str,
        plural: &'static str,
        versions: &'static [&'static str],
    ) -> Self {
        Self {
            name,
            group,
            plural,
            short_names: &[],
            shares_name: false,
            stopped_by_default: true,
            has_suspend_field: true,
            leaves_pods_behind: false,
            validates_patches: false,
            versions,
            namespaced: true,
            is_custom: true,
            category,
            pod_source: PodSource::Operator,
            children: &[],
            stop_by: StopBy::Deleting,
            helper_containers: &[],
            shares_operator: None,
        }
    }

    const fn built_in(category: Category, name: &'static str, group: &'static str, plural: &'static str) -> Self {
        Self { is_custom: false, ..Self::custom(category, name, group, plural, &["v1"]) }
    }

    const fn ours(category: Category, name: &'static str, plural: &'static str) -> Self {
        Self::custom(category, name, OUR_GROUP, plural, &["v1alpha1"])
    }

    const fn policy(name: &'static str, plural: &'static str) -> Self {
        Self::custom(Category::Policy, name, OUR_GROUP, plural, &["v1alpha2"])
    }

    const fn of_devices(category: Category, name: &'static str, plural: &'static str) -> Self {
        Self::custom(category, name, "resource.k8s.io", plural, &["v1", "v1beta2", "v1beta1"])
    }

    pub const fn cluster_scoped(self) -> Self {
        Self { namespaced: false, ..self }
    }
}

const OUR_GROUP: &str = "jobwarden.dev";

/// A handle to a kind's description. Two kinds are the same if their group and name are.
#[derive(Clone, Copy)]
pub struct Kind(pub &'static KindSpec);

impl Kind {
    pub const JOB: Self = Self(&KindSpec::built_in(Category::Workload, "Job", "batch", "jobs"));
    pub const CRON_JOB: Self = Self(&KindSpec {
        pod_source: PodSource::Runs,
        children: &[Self::JOB],
        short_names: &["cj"],
        ..KindSpec::built_in(Category::Workload, "CronJob", "batch", "cronjobs")
    });

    pub const POD: Self =
        Self(&KindSpec { short_names: &["po"], ..KindSpec::built_in(Category::Pod, "Pod", "", "pods") });
    pub const EVENT: Self = Self(&KindSpec::built_in(Category::Event, "Event", "", "events"));
    pub const NODE: Self = Self(&KindSpec::built_in(Category::Node, "Node", "", "nodes").cluster_scoped());
    pub const NAMESPACE: Self =
        Self(&KindSpec::built_in(Category::Namespace, "Namespace", "", "namespaces").cluster_scoped());
    pub const LIMIT_RANGE: Self = Self(&KindSpec::built_in(Category::LimitRange, "LimitRange", "", "limitranges"));
    pub const RESOURCE_QUOTA: Self =
        Self(&KindSpec::built_in(Category::ResourceQuota, "ResourceQuota", "", "resourcequotas"));
    pub const RUNTIME_CLASS: Self = Self(
        &KindSpec::built_in(Category::RuntimeClass, "RuntimeClass", "node.k8s.io", "runtimeclasses").cluster_scoped(),
    );
    pub const CLAIM: Self =
        Self(&KindSpec::built_in(Category::Claim, "PersistentVolumeClaim", "", "persistentvolumeclaims"));
    pub const VOLUME: Self =
        Self(&KindSpec::built_in(Category::Volume, "PersistentVolume", "", "persistentvolumes").cluster_scoped());
    pub const STORAGE_CLASS: Self = Self(
        &KindSpec::built_in(Category::StorageClass, "StorageClass", "storage.k8s.io", "storageclasses")
            .cluster_scoped(),
    );
    pub const DEVICE_CLAIM: Self =
        Self(&KindSpec::of_devices(Category::DeviceClaim, "ResourceClaim", "resourceclaims"));
    pub const DEVICE_CLAIM_TEMPLATE: Self =
        Self(&KindSpec::of_devices(Category::DeviceClaim, "ResourceClaimTemplate", "resourceclaimtemplates"));
    pub const DEVICE_CLASS: Self =
        Self(&KindSpec::of_devices(Category::DeviceClass, "DeviceClass", "deviceclasses").cluster_scoped());
    pub const RESOURCE_SLICE: Self =
        Self(&KindSpec::of_devices(Category::ResourceSlice, "ResourceSlice", "resourceslices").cluster_scoped());
    pub const LEASE: Self = Self(&KindSpec::built_in(Category::Lease, "Lease", "coordination.k8s.io", "leases"));
    pub const DEPLOYMENT: Self = Self(&KindSpec::built_in(Category::Deployment, "Deployment", "apps", "deployments"));

    pub const JOB_POLICY: Self = Self(&KindSpec::policy("JobPolicy", "jobpolicies"));
    pub const CLUSTER_JOB_POLICY: Self =
        Self(&KindSpec::policy("ClusterJobPolicy", "clusterjobpolicies").cluster_scoped());
    pub const JOB_GUARD: Self = Self(&KindSpec::ours(Category::Guard, "JobGuard", "jobguards"));
    pub const NODE_GUARD: Self = Self(&KindSpec::ours(Category::NodeGuard, "NodeGuard", "nodeguards").cluster_scoped());
    pub const OPERATOR_PROBE: Self =
        Self(&KindSpec::ours(Category::Probe, "OperatorProbe", "operatorprobes").cluster_scoped());
    pub const WORKLOAD_KIND: Self =
        Self(&KindSpec::ours(Category::Declaration, "WorkloadKind", "workloadkinds").cluster_scoped());
    pub const RUNNER_POOL: Self = Self(&KindSpec::ours(Category::Pool, "RunnerPool", "runnerpools"));

    /// Whether even their descriptions are the same. A declaration may be edited.
    pub fn is_identical(self, other: Self) -> bool {
        self.0 == other.0
    }

    /// Whether this is its `Kind.group`, or its `Kind` where that is not another's.
    pub fn is_named(self, written: &str) -> bool {
        match written.split_once('.') {
            Some((name, group)) => (name, group) == (self.name, self.group),
            None => written == self.name && !self.shares_name,
        }
    }

    pub fn is_guarded(self) -> bool {
        self.category == Category::Workload
    }

    /// Whether it only helps to explain a wait, so that all else goes on without it.
    pub fn is_optional(self) -> bool {
        use Category::*;
        matches!(
            self.category,
            Claim | Volume | StorageClass | Queue | PriorityClass | DeviceClaim | DeviceClass | ResourceSlice
        )
    }

    pub fn is_ours(self) -> bool {
        self.group == OUR_GROUP
    }

    /// Whether pods, directly or not, belong to objects of this kind.
    pub fn owns_pods(self) -> bool {
        matches!(self.category, Category::Workload | Category::WorkloadPart | Category::Pool)
    }

    /// A workload is a part of another only where that one's operator makes it. A Job that a pipeline's Job owns stands for itself.
    pub fn can_own(self, owned: Self) -> bool {
        if owned.owns_pods() { self.children.contains(&owned) } else { self.owns_pods() }
    }

    /// The kind of the one child that it hands its work over to.
    pub fn delegate(self) -> Option<Self> {
        match self.pod_source {
            PodSource::Delegate(child) => Some(child),
            _ => None,
        }
    }

    /// Whether it starts runs on a schedule, as a CronJob does.
    pub fn has_runs(self) -> bool {
        self.pod_source == PodSource::Runs
    }

    /// Whether a queue such as Kueue admits the workload itself, and not its runs or its pods.
    pub fn is_queued_whole(self) -> bool {
        self.is_guarded() && !self.has_runs()
    }

    pub fn api_version(self, version: &str) -> String {
        if self.group.is_empty() { version.into() } else { format!("{}/{version}", self.group) }
    }

    pub fn preferred_version(self) -> &'static str {
        self.0.versions.first().copied().unwrap_or_default()
    }

    /// As kubectl and RBAC name it, such as `jobs.batch`.
    pub fn resource(self) -> String {
        if self.group.is_empty() { self.plural.into() } else { format!("{}.{}", self.plural, self.group) }
    }
}

impl Deref for Kind {
    type Target = KindSpec;

    fn deref(&self) -> &KindSpec {
        self.0
    }
}

impl Default for Kind {
    fn default() -> Self {
        Self::JOB
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0) || (self.name, self.group) == (other.name, other.group)
    }
}

impl Eq for Kind {}

impl Ord for Kind {
    fn cmp(&self, other: &Self) -> Ordering {
        // Every look-up in the store compares kinds, and mostly a kind with itself.
        if std::ptr::eq(self.0, other.0) {
            return Ordering::Equal;
        }
        (self.group, self.name).cmp(&(other.group, other.name))
    }
}

impl PartialOrd for Kind {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Kind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.group, self.name).hash(state);
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.shares_name { write!(f, "{}.{}", self.name, self.group) } else { f.write_str(self.name) }
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.resource())
    }
}

/// The first of a policy's or a probe's `spec.kinds` that names none of these.
pub fn unknown_kind<'a>(names: &'a [String], known: &[Kind]) -> Option<(usize, &'a String)> {
    names.iter().enumerate().find(|(_, name)| !known.iter().any(|kind| kind.is_named(name)))
}
