//! The JSON patch that steers a new pod and enlarges it.

use serde_json::{Value, json};

use crate::{
    api::{Text, names},
    json::Json,
    policy::admission::Changes,
};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
/// The most that a preference can have.
const WEIGHT: u32 = 100;

pub fn patch(changes: &Changes, pod: &Value) -> Vec<Value> {
    let changed = applied(changes, pod.clone());
    json!(json_patch::diff(pod, &changed)).items().to_vec()
}

/// The pod comes from a request, and may have any shape. So each part is made from what is there, and then merged in.
pub fn applied(changes: &Changes, mut pod: Value) -> Value {
    let own = pod["spec"]["affinity"]["nodeAffinity"].clone();
    let mut set_affinity = |field: &str, value: Value| {
        json_patch::merge(&mut pod, &json!({"spec": {"affinity": {"nodeAffinity": {field: value}}}}));
    };
    if changes.is_required {
        set_affinity(REQUIRED, json!({"nodeSelectorTerms": narrowed(&own[REQUIRED], &changes.avoided)}));
    }
    let shunned = [&changes.suspects[..], if changes.is_required { &[] } else { &changes.avoided }];
    let preference = |nodes| json!({"weight": WEIGHT, "preference": {"matchFields": none_of(nodes)}});
    let ours: Vec<_> = shunned.into_iter().filter(|nodes| !nodes.is_empty()).map(preference).collect();
    if !ours.is_empty() {
        set_affinity(PREFERRED, [own[PREFERRED].items(), &ours].concat().into());
    }
    for list in ["/spec/initContainers", "/spec/containers"] {
        for container in pod.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            enlarge(container, changes);
        }
    }
    let limits = changes.sizes.iter().map(|size| format!("{}={}", size.container, size.limit));
    annotate(&mut pod, names::MORE_MEMORY, limits.collect());
    annotate(&mut pod, names::AVOIDED_NODES, changes.avoided.iter().map(Text::to_string).collect());
    pod
}

/// A requirement on a node's name takes only one value.
fn none_of(nodes: &[Text]) -> Vec<Value> {
    nodes.iter().map(|node| json!({"key": "metadata.name", "operator": "NotIn", "values": [node]})).collect()
}

/// A node need meet only one term, so each gets our requirements. An empty one matches no node, and has to stay so.
fn narrowed(selector: &Value, nodes: &[Text]) -> Vec<Value> {
    if !selector.is_object() {
        return vec![json!({"matchFields": none_of(nodes)})];
    }
    let narrow = |term: &Value| {
        let (mut term, on_fields) = (term.clone(), term["matchFields"].items());
        if !on_fields.is_empty() || !term["matchExpressions"].items().is_empty() {
            json_patch::merge(&mut term, &json!({"matchFields": ([on_fields, &none_of(nodes)].concat())}));
        }
        term
    };
    selector["nodeSelectorTerms"].items().iter().map(narrow).collect()
}

fn enlarge(container: &mut Value, changes: &Changes) {
    let Some(size) = changes.sizes.iter().find(|size| container["name"] == size.container.as_str()) else { return };
    for (list, amount) in [("limits", Some(size.limit)), ("requests", size.request)] {
        if let Some(amount) = amount {
            json_patch::merge(container, &json!({"resources": {list: {"memory": amount.to_string()}}}));
        }
    }
}

fn annotate(pod: &mut Value, name: &str, entries: Vec<String>) {
    if !entries.is_empty() {
        json_patch::merge(pod, &json!({"metadata": {"annotations": {name: entries.join(",")}}}));
    }
}
