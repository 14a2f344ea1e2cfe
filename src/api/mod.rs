//! The `jobwarden.dev` API. Doc comments on these types are what `kubectl explain` shows.

#![allow(clippy::duplicated_attributes, reason = "it takes two printer columns of one type for a repetition")]

mod condition;
mod guard;
pub mod names;
mod policy;
mod pool;
mod probe;
mod quantity;
mod rule;
mod text;
mod time;

pub use condition::{Condition, Conditions, Truth};
pub use guard::*;
pub use policy::*;
pub use pool::*;
pub use probe::*;
pub use quantity::{Quantity, ResourceList};
pub use rule::*;
pub use text::{Text, digest};
pub use time::{Duration, Seconds, Time, human};

use kube::CustomResourceExt;
use serde_json::Value;

/// Every CRD, in the order of their file names.
pub fn crds() -> serde_json::Result<Vec<Value>> {
    let all = [ClusterJobPolicy::crd(), JobGuard::crd(), JobPolicy::crd(), OperatorProbe::crd(), RunnerPool::crd()];
    all.iter().map(|crd| serde_json::to_value(crd).map(plain)).collect()
}

/// The API server refuses `additionalProperties: false`, and kubectl a null in an enum. Without them,
/// unknown fields and nulls are pruned.
fn plain(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().filter(|item| !item.is_null()).map(plain).collect(),
        Value::Object(fields) => {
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
