//! All that is known of one kind of workload: what its declaration says, and the Rust for what none can say.

use std::sync::Arc;

use serde_json::Value;

use super::{
    declaration::{Actions, Declaration},
    declared_patch::Failure,
};
use crate::{
    api::{OperatorProbeSpec, RetryMethod, Text, WorkloadKindSpec},
    json::Json,
    records::{Kind, Meta, Workload},
};

#[derive(Clone, Debug)]
pub struct Adapter {
    pub kind: Kind,
    /// Absent for a kind that is read by Rust alone.
    pub declaration: Option<Arc<Declaration>>,
    pub supplement: Option<&'static Supplement>,
    pub actions: Actions,
    pub probe: Option<BuiltInProbe>,
    /// Why its declaration cannot be used. Its workloads keep their guards, and are neither judged nor acted on.
    pub error: Option<String>,
}

impl Adapter {
    pub fn in_rust(supplement: &'static Supplement, actions: Actions, probe: Option<BuiltInProbe>) -> Self {
        Self { kind: supplement.kind, declaration: None, supplement: Some(supplement), actions, probe, error: None }
    }

    pub fn spec(&self) -> Option<&WorkloadKindSpec> {
        self.declaration.as_ref().map(|declaration| &declaration.spec)
    }

    /// What it declares as `actions.retry`.
    pub fn retry_method(&self) -> Option<RetryMethod> {
        self.spec()?.actions.as_ref()?.retry
    }

    /// What one of its pods shares with those that its operator deletes along with it. Empty if that pod stands alone.
    pub fn replica_of(&self, labels: &Value) -> Text {
        self.supplement.and_then(|it| it.replica_label).map(|label| labels[label].text()).unwrap_or_default()
    }

    /// The `WorkloadKind` that it comes from, unless it is bundled.
    pub fn declared_by(&self) -> Option<&Meta> {
        self.declaration.as_ref().filter(|declaration| !declaration.is_bundled).map(|declaration| &declaration.meta)
    }

    /// Whether its objects are read in the same way by both.
    pub fn reads_like(&self, other: &Self) -> bool {
        self.kind.is_identical(other.kind)
            && self.spec() == other.spec()
            && self.error == other.error
            && self.declared_by().map(|meta| &meta.uid) == other.declared_by().map(|meta| &meta.uid)
    }

    /// Whether both find the same pods and children for a workload, and read them in the same way.
    pub fn finds_parts_like(&self, other: &Self) -> bool {
        let of_pods = |adapter: &Self| {
            let spec = adapter.spec().cloned().unwrap_or_default();
            (spec.pod_label, spec.role_label, spec.expendable_roles, spec.work_containers)
        };
        self.kind.is_identical(other.kind) && of_pods(self) == of_pods(other)
    }
}

/// The Rust that reads or writes what a kind's declaration cannot. It also applies under a `WorkloadKind` that
/// overrides the bundled one.
#[derive(Debug)]
pub struct Supplement {
    /// Its versions and children are fixed here, since the functions below rely on them.
    pub kind: Kind,
    /// Runs after the declaration has been read.
    pub read: fn(&Value, &mut Workload),
    /// Adds to the `status` of the patch for `Fail` what depends on the object.
    pub complete_failure: fn(&Value, &Failure, &mut Value),
    /// The merge patch of `status` that restarts a gang at no charge. The failure's message is the rule's name.
    pub restart: Option<fn(&Value, &Failure) -> Value>,
    /// Where its operator writes a pod's role, also on the pods of its children. The first that a pod has decides.
    pub role_labels: &'static [RoleLabel],
    /// The label that pods share if its operator deletes them all when one of them goes.
    pub replica_label: Option<&'static str>,
}

impl Supplement {
    pub const fn new(kind: Kind, read: fn(&Value, &mut Workload)) -> Self {
        Self { kind, read, complete_failure: |_, _, _| {}, restart: None, role_labels: &[], replica_label: None }
    }
}

#[derive(Debug)]
pub struct RoleLabel {
    pub name: &'static str,
    /// The only value of the label that is a role. Absent: any.
    pub only: Option<&'static str>,
}

impl RoleLabel {
    pub const fn named(name: &'static str) -> Self {
        Self { name, only: None }
    }

    pub fn role<'a>(&self, labels: &'a Value) -> Option<&'a str> {
        labels[self.name].as_str().filter(|role| self.only.is_none_or(|only| only == *role))
    }
}

/// An `OperatorProbe` that jobwarden keeps while one of its kinds is installed.
#[derive(Clone, Debug)]
pub struct BuiltInProbe {
    /// Kinds of one operator share it.
    pub name: Text,
    /// Its `kinds` are left empty, to be filled with the kinds that share the probe.
    pub spec: OperatorProbeSpec,
    /// The `WorkloadKind` that asks for it, unless it is bundled.
    pub owner: Option<Meta>,
}
