//! The kinds of object that jobwarden reads, and where the API serves them.

use std::fmt;

pub struct Served {
    pub name: &'static str,
    pub group: &'static str,
    pub plural: &'static str,
    /// The versions that we can read, the preferred one first.
    pub versions: &'static [&'static str],
    pub namespaced: bool,
}

macro_rules! kinds {
    ($($kind:ident: $name:literal, $group:literal, $plural:literal, $versions:expr, $namespaced:literal;)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind { #[default] $($kind,)* }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$kind,)*];

            pub fn served(self) -> &'static Served {
                match self {
                    $(Self::$kind => &Served {
                        name: $name, group: $group, plural: $plural, versions: &$versions, namespaced: $namespaced,
                    },)*
                }
            }
        }
    };
}

kinds! {
    Job: "Job", "batch", "jobs", ["v1"], true;
    CronJob: "CronJob", "batch", "cronjobs", ["v1"], true;
    JobSet: "JobSet", "jobset.x-k8s.io", "jobsets", ["v1alpha2"], true;
    PyTorchJob: "PyTorchJob", "kubeflow.org", "pytorchjobs", ["v1"], true;
    TFJob: "TFJob", "kubeflow.org", "tfjobs", ["v1"], true;
    XGBoostJob: "XGBoostJob", "kubeflow.org", "xgboostjobs", ["v1"], true;
    MPIJob: "MPIJob", "kubeflow.org", "mpijobs", ["v2beta1", "v1"], true;
    TrainJob: "TrainJob", "trainer.kubeflow.org", "trainjobs", ["v1alpha1"], true;
    RayJob: "RayJob", "ray.io", "rayjobs", ["v1"], true;
    RayCluster: "RayCluster", "ray.io", "rayclusters", ["v1"], true;
    RunnerPool: "RunnerPool", "jobwarden.dev", "runnerpools", ["v1alpha1"], true;
    JobPolicy: "JobPolicy", "jobwarden.dev", "jobpolicies", ["v1alpha1"], true;
    ClusterJobPolicy: "ClusterJobPolicy", "jobwarden.dev", "clusterjobpolicies", ["v1alpha1"], false;
    JobGuard: "JobGuard", "jobwarden.dev", "jobguards", ["v1alpha1"], true;
    OperatorProbe: "OperatorProbe", "jobwarden.dev", "operatorprobes", ["v1alpha1"], false;
    KueueWorkload: "Workload", "kueue.x-k8s.io", "workloads", ["v1beta2", "v1beta1"], true;
    VolcanoGroup: "PodGroup", "scheduling.volcano.sh", "podgroups", ["v1beta1"], true;
    SchedulerGroup: "PodGroup", "scheduling.x-k8s.io", "podgroups", ["v1alpha1"], true;
    Namespace: "Namespace", "", "namespaces", ["v1"], false;
    Node: "Node", "", "nodes", ["v1"], false;
    LimitRange: "LimitRange", "", "limitranges", ["v1"], true;
    ResourceQuota: "ResourceQuota", "", "resourcequotas", ["v1"], true;
    RuntimeClass: "RuntimeClass", "node.k8s.io", "runtimeclasses", ["v1"], false;
    Pod: "Pod", "", "pods", ["v1"], true;
    Event: "Event", "", "events", ["v1"], true;
    Lease: "Lease", "coordination.k8s.io", "leases", ["v1"], true;
    Deployment: "Deployment", "apps", "deployments", ["v1"], true;
}

impl Kind {
    /// The kinds that a policy can select.
    pub fn guarded() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|kind| kind.is_guarded())
    }

    pub fn is_guarded(self) -> bool {
        self <= Self::RayJob
    }

    /// Whether pods, directly or not, belong to objects of this kind.
    pub fn owns_pods(self) -> bool {
        self <= Self::RunnerPool
    }

    /// A workload is a part of another only where that one's operator makes it. A Job that a pipeline's Job owns stands for itself.
    pub fn can_own(self, owned: Self) -> bool {
        match owned {
            Self::Job => matches!(self, Self::CronJob | Self::JobSet | Self::MPIJob | Self::RayJob),
            Self::JobSet => self == Self::TrainJob,
            Self::RayCluster => self == Self::RayJob,
            _ => self.owns_pods() && !owned.owns_pods(),
        }
    }

    /// Whether it comes from a CRD, and so may be absent.
    pub fn is_custom(self) -> bool {
        (Self::JobSet..=Self::SchedulerGroup).contains(&self)
    }

    /// The group matters: Volcano also has a `Job`.
    pub fn of(api_version: &str, name: &str) -> Option<Self> {
        let group = match api_version.split_once('/') {
            Some(("events.k8s.io", _)) | None => "",
            Some((group, _)) => group,
        };
        Self::ALL.iter().copied().find(|kind| {
            let served = kind.served();
            served.name == name && (served.group == group || api_version.is_empty())
        })
    }

    pub fn name(self) -> &'static str {
        self.served().name
    }

    pub fn api_version(self, version: &str) -> String {
        match self.served().group {
            "" => version.into(),
            group => format!("{group}/{version}"),
        }
    }

    /// As kubectl and RBAC name it, such as `jobs.batch`.
    pub fn resource(self) -> String {
        format!("{}.{}", self.served().plural, self.served().group).trim_end_matches('.').into()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A set of kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Kinds(u32);

impl Kinds {
    pub fn has(self, kind: Kind) -> bool {
        self.0 >> kind as u32 & 1 == 1
    }

    pub fn with(self, kind: Kind) -> Self {
        Self(self.0 | 1 << kind as u32)
    }
}

impl FromIterator<Kind> for Kinds {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Self {
        kinds.into_iter().fold(Self::default(), Self::with)
    }
}
