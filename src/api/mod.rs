//! The `jobwarden.dev` API. Doc comments on these types are what `kubectl explain` shows.

#![allow(clippy::duplicated_attributes, reason = "it takes two printer columns of one type for a repetition")]

mod condition;
mod culprit;
mod failure;
mod guard;
mod loss;
mod memory;
pub mod names;
mod next_pods;
mod node_guard;
mod notice;
mod policy;
mod pool;
mod probe;
mod progress;
mod quantity;
mod restart;
mod rule;
mod text;
mod time;
mod workload_kind;

pub use condition::{Condition, Conditions, Truth};
pub use culprit::*;
pub use failure::{FailedMark, PodFailure, WorkloadFailure};
pub use guard::*;
pub use loss::*;
pub use memory::*;
pub use next_pods::*;
pub use node_guard::*;
pub use notice::*;
pub use policy::*;
pub use pool::*;
pub use probe::*;
pub use progress::*;
pub use quantity::{Quantity, ResourceList};
pub use restart::PodRestart;
pub use rule::*;
pub use text::{Text, digest};
pub use time::{Duration, Seconds, Time, human};
pub use workload_kind::*;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use serde_json::{Value, json};

// These print as the API spells them.
serde_plain::derive_display_from_serialize!(ActionState);
serde_plain::derive_display_from_serialize!(Class);
serde_plain::derive_display_from_serialize!(FaultEvidence);
serde_plain::derive_display_from_serialize!(LossType);
serde_plain::derive_display_from_serialize!(Mode);
serde_plain::derive_display_from_serialize!(NodePhase);
serde_plain::derive_display_from_serialize!(Occasion);
serde_plain::derive_display_from_serialize!(Phase);
serde_plain::derive_display_from_serialize!(Rescue);
serde_plain::derive_display_from_serialize!(RuleAction);
serde_plain::derive_display_from_serialize!(Truth);

/// Adds `v1alpha1`, which is not served. Earlier releases stored policies in it, so the API server will not let it go.
///
/// Such a policy is read as `v1alpha2`, and stored so at its next write. Any other schema would prune it first.
fn policy_crd(crd: CustomResourceDefinition) -> serde_json::Result<Value> {
    let mut crd = plain(serde_json::to_value(crd)?);
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let stored = json!({"name": "v1alpha1", "served": false, "storage": false, "schema": schema});
    crd["spec"]["versions"] = json!([crd["spec"]["versions"][0], stored]);
    Ok(crd)
}

/// Every CRD, in the order of their file names.
pub fn crds() -> serde_json::Result<Vec<Value>> {
    Ok(vec![
        policy_crd(ClusterJobPolicy::crd())?,
        plain(serde_json::to_value(JobGuard::crd())?),
        policy_crd(JobPolicy::crd())?,
        plain(serde_json::to_value(NodeGuard::crd())?),
        plain(serde_json::to_value(OperatorProbe::crd())?),
        plain(serde_json::to_value(RunnerPool::crd())?),
        plain(serde_json::to_value(WorkloadKind::crd())?),
    ])
}

/// The API server refuses `additionalProperties: false`, and kubectl a null in an enum. Without them,
/// unknown fields and nulls are pruned. Kubernetes has no unsigned integers, so no count that we store passes `i32::MAX`.
fn plain(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().filter(|item| !item.is_null()).map(plain).collect(),
        Value::Object(mut fields) => {
            if fields.get("format").is_some_and(|format| format == "uint32") {
                fields.insert("format".into(), "int32".into());
                fields.remove("minimum");
            }
            let kept = fields
                .into_iter()
                .filter(|(name, field)| name != "nullable" && (name != "additionalProperties" || *field != false));
            kept.map(|(name, field)| (name, plain(field))).collect()
        }
        scalar => scalar,
    }
}

/// One YAML document, with its leading separator.
pub fn yaml_document(object: &impl serde::Serialize) -> anyhow::Result<String> {
    Ok(format!("---\n{}", serde_saphyr::to_string(object)?))
}
