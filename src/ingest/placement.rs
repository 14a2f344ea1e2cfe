//! What a pod asks of a node and what a node offers, from object to record.

use serde_json::Value;

use super::devices;
use crate::{
    api::{Quantity, ResourceList, Text},
    json::Json,
    kinds,
    records::{ContainerKind, Demands, Labels, NodeRequirement, NodeTerms, Offer, Taint, Toleration},
};

pub fn demands(namespace: &Text, pod: &Value) -> Demands {
    let spec = &pod["spec"];
    Demands {
        scheduler: spec["schedulerName"].text().or(|| "default-scheduler".into()),
        labels: Labels(
            spec["nodeSelector"].entries().map(|(name, value)| (name.as_str().into(), value.text())).collect(),
        ),
        terms: terms(&spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]),
        tolerations: spec["tolerations"].items().iter().map(toleration).collect(),
        requests: requests(spec),
        device_claims: devices::of_pod(namespace, pod),
    }
}

/// Of a node selector, if there is one.
pub fn terms(selector: &Value) -> Option<NodeTerms> {
    selector.is_object().then(|| selector["nodeSelectorTerms"].items().iter().map(term).collect())
}

fn term(term: &Value) -> Vec<NodeRequirement> {
    let requirement = |source: &Value, label: Option<Text>| NodeRequirement {
        label,
        operator: source["operator"].text(),
        values: source["values"].texts(),
    };
    let on_labels = term["matchExpressions"].items().iter().map(|each| requirement(each, Some(each["key"].text())));
    on_labels.chain(term["matchFields"].items().iter().map(|each| requirement(each, None))).collect()
}

fn toleration(source: &Value) -> Toleration {
    // An operator that we do not know may match any value.
    let is_exact = matches!(source["operator"].str(), "" | "Equal");
    Toleration {
        key: source["key"].text(),
        value: is_exact.then(|| source["value"].text()),
        effect: source["effect"].text(),
    }
}

/// The most that it needs at any one time.
fn requests(spec: &Value) -> ResourceList {
    let (mut running, mut peak) = (ResourceList::default(), ResourceList::default());
    for (container, kind) in kinds::containers(spec) {
        let mut with_it = ResourceList::from_json(&container["resources"]["requests"]);
        // As the API server would, for a pod that it has yet to see.
        with_it.fill_from(&ResourceList::from_json(&container["resources"]["limits"]));
        with_it.add(&running);
        peak.merge(&with_it, Quantity::max);
        if kind != ContainerKind::Init {
            running = with_it;
        }
    }
    peak.merge(&ResourceList::from_json(&spec["resources"]["requests"]), Quantity::max);
    peak.add(&ResourceList::from_json(&spec["overhead"]));
    peak
}

pub fn offer(node: &Value) -> Offer {
    let taint = |it: &Value| Taint { key: it["key"].text(), value: it["value"].text(), effect: it["effect"].text() };
    let taints = node["spec"]["taints"].items().iter().filter(|it| it["effect"] != "PreferNoSchedule");
    let mut allocatable = ResourceList::from_json(&node["status"]["allocatable"]);
    let devices = ResourceList::from_json(&node["status"]["capacity"]).only(|name| name.contains('/'));
    allocatable.merge(&devices, Quantity::max);
    Offer { labels: kinds::labels(node), taints: taints.map(taint).collect(), allocatable }
}
