//! Objects of our own kinds, from object to record.

use std::{collections::BTreeMap, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    api::{Duration, GuardStatus, NodeGuardStatus, RunnerPoolSpec, names},
    json::{self, Json},
    kinds::{self, BuiltInProbe, Registry},
    policy::{Policy, liveness::Probe, pool::Pool},
    records::{Coverage, Fingerprint, Guard, GuardOfNode, Key, Kind, Labels, Meta, Owner},
};

pub fn policy(meta: Meta, object: &Value, registry: &Registry) -> Policy {
    let since = kinds::last_edited(object).max(meta.created);
    let mut policy = Policy::new(meta, object, &registry.selectable().collect::<Vec<_>>());
    policy.since = since;
    policy
}

pub fn probe(meta: Meta, object: &Value, registry: &Registry) -> Probe {
    Probe::new(meta, object, &registry.probed().collect::<Vec<_>>())
}

pub fn guard(meta: Meta, object: &Value, registry: &Registry) -> Guard {
    let workload = &object["spec"]["workload"];
    let kind = registry.find(workload["apiVersion"].str(), workload["kind"].str());
    let kind = kind.filter(|kind| kind.is_guarded() || *kind == Kind::POD);
    let named = kind.map(|kind| Owner { kind, name: workload["name"].text(), uid: workload["uid"].text() });
    let owner = &object["metadata"]["ownerReferences"][0];
    let is_owned_by_it = ["apiVersion", "kind", "name", "uid"].iter().all(|field| owner[field] == workload[field]);
    let (labels, annotations) = (&object["metadata"]["labels"], &object["metadata"]["annotations"]);
    let keep_for = Duration(annotations[names::KEEP_FOR].str().into()).seconds().ok().filter(|_| owner.is_null());
    let is_unedited = object["metadata"]["generation"].count().unwrap_or(1) == 1;
    let is_intact = named.is_some() && (is_owned_by_it || keep_for.is_some()) && is_unedited;
    let copied = annotations[names::COPIED_LABELS].str().split(',');
    Guard {
        meta: Meta { owner: named, ..meta },
        workload_uid: is_intact.then(|| workload["uid"].text()),
        api_version: workload["apiVersion"].text(),
        copied_labels: Labels(copied.filter_map(|name| Some((name.into(), labels[name].as_str()?.into()))).collect()),
        keep_for,
        status: GuardStatus::deserialize(&object["status"]).ok().map(|status| Arc::new(status.compact())),
    }
}

pub fn node_guard(meta: Meta, object: &Value) -> GuardOfNode {
    GuardOfNode {
        meta,
        node_uid: object["spec"]["nodeUid"].text(),
        release: object["metadata"]["annotations"][names::RELEASE].text(),
        status: NodeGuardStatus::deserialize(&object["status"]).ok(),
    }
}

pub fn pool(meta: Meta, object: &Value) -> Pool {
    let parsed = json::parse::<RunnerPoolSpec>(&object["spec"], "spec");
    let mut spec = parsed.clone().unwrap_or_default();
    if let Some(pod) = spec.template.get_mut("spec").and_then(Value::as_object_mut) {
        pod.insert("restartPolicy".into(), "Never".into());
    }
    let workload = kinds::runner_pool::workload(meta, object, &spec);
    let listener = || Fingerprint::of([(names::LISTENER, &spec.listener)]).text(Coverage::Full);
    Pool {
        policy: Arc::new(Policy::of_pool(&workload, parsed.as_ref())),
        workload: Arc::new(workload),
        status: json::parse(&object["status"], "status").unwrap_or_default(),
        listener: spec.listener.is_object().then(listener),
        spec,
    }
}

/// The probes that the registry's kinds bring along, with no status.
pub fn built_in_probes(registry: &Registry) -> Vec<Arc<Probe>> {
    let mut by_name = BTreeMap::new();
    for (kind, probe) in registry.built_in_probes() {
        by_name.entry(probe.name.clone()).or_insert(probe).spec.kinds.push(kind.to_string());
    }
    let read = |BuiltInProbe { name, spec, owner }| {
        let meta = Meta { key: Key::cluster_scoped(Kind::OPERATOR_PROBE, &name), ..Meta::default() };
        let declared_by = owner.map(|owner: Meta| owner.uid);
        Arc::new(Probe {
            built_in: declared_by.is_none(),
            declared_by,
            ..probe(meta, &json!({"spec": spec}), registry)
        })
    };
    by_name.into_values().map(read).collect()
}
