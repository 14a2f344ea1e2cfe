//! Which workload an object belongs to.

use serde_json::Value;

use crate::{
    api::{WorkloadKindSpec, names},
    json::Json,
    kinds::{self, Registry},
    records::{BarePod, Kind, Owner, Tie},
};

fn controller(metadata: &Value) -> Option<&Value> {
    metadata["ownerReferences"].items().iter().find(|reference| reference["controller"].is_true())
}

pub fn owner(of: Kind, metadata: &Value, registry: &Registry) -> Option<Owner> {
    // Anyone may name a workload as the owner of a pod or a Job, just to have that deleted along with it.
    let first = metadata["ownerReferences"].get(0).filter(|_| of != Kind::POD && !of.owns_pods());
    let reference = controller(metadata).or(first)?;
    let kind = registry.find(reference["apiVersion"].str(), reference["kind"].str()).filter(|kind| kind.can_own(of))?;
    Some(Owner { kind, name: reference["name"].text(), uid: reference["uid"].text() })
}

/// How a pod stands to the declared kinds.
pub struct Ties<'a> {
    pub tie: Option<Box<Tie>>,
    /// Of its controller's kind, or else of the kind that its label is for.
    pub spec: Option<&'a WorkloadKindSpec>,
}

pub fn of_pod<'a>(owner: Option<&Owner>, metadata: &Value, registry: &'a Registry) -> Ties<'a> {
    let mut others = registry.adapters().iter().filter(|adapter| owner.is_none_or(|owner| owner.kind != adapter.kind));
    let labelled = others.find_map(|adapter| {
        let name = metadata["labels"][adapter.spec()?.pod_label.as_ref()?].text();
        (!name.is_empty()).then_some((adapter, name))
    });
    let of_owner = owner.and_then(|owner| registry.adapter(owner.kind)?.spec());
    let spec = of_owner.or_else(|| labelled.as_ref()?.0.spec());
    let tie = labelled.map(|(adapter, name)| {
        let owner_uids = metadata["ownerReferences"].items().iter().map(|reference| reference["uid"].text()).collect();
        Box::new(Tie { kind: adapter.kind, name, owner_uids })
    });
    Ties { tie, spec }
}

pub fn bare(pod: &Value) -> BarePod {
    let metadata = &pod["metadata"];
    let owner = controller(metadata).unwrap_or(&metadata["ownerReferences"][0]);
    BarePod {
        labels: kinds::labels(pod),
        ignored: metadata["annotations"][names::IGNORE].is_true(),
        owner_kind: qualified(owner["apiVersion"].str(), owner["kind"].str()).into(),
        owner_name: owner["name"].text(),
    }
}

/// `Kind.group`, or `Kind` in the core group.
pub fn qualified(api_version: &str, kind: &str) -> String {
    api_version.split_once('/').map_or(kind.into(), |(group, _)| format!("{kind}.{group}"))
}
