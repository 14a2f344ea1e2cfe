//! The JSON patch that steers a new pod and enlarges it.
//!
//! Other webhooks may come after ours. One that sets an affinity only where there is none would be put off by ours, and
//! one that appends a node selector term would undo it. So our affinity goes in last, in three calls:
//!
//! 1. The first call enlarges the pod, and annotates it as `WANTED` if it is to be steered.
//! 2. A second webhook of ours makes that `DUE`. Since it has changed the pod, the API server will call the first again.
//! 3. That call comes after every other webhook's. It adds the affinity and removes the annotation.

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
/// The scheduler scales the sum of a node's weights, so alone this counts as much. Any other preference outweighs it.
const WEIGHT_OF_RECORD: u32 = 1;
const WANTED: &str = "wanted";
const DUE: &str = "due";

pub fn patch(pod: &Value, changed: &Value) -> Vec<Value> {
    json!(json_patch::diff(pod, changed)).items().to_vec()
}

/// The pod comes from a request, and may have any shape. So each part is made from what is there, and then merged in.
pub fn applied(changes: &Changes, mut pod: Value) -> Value {
    if is_last_call(&pod) {
        json_patch::merge(&mut pod, &json!({"metadata": {"annotations": {names::STEERING: null}}}));
        steer(&mut pod, changes);
    } else if [&changes.avoided, &changes.suspects, &changes.on_record].iter().any(|nodes| !nodes.is_empty()) {
        annotate(&mut pod, names::STEERING, vec![WANTED.into()]);
    }
    for (name, value) in changes.kept_from.iter().map(|autoscaler| autoscaler.annotation()) {
        // What its template says stands.
        if pod["metadata"]["annotations"][name].is_null() {
            annotate(&mut pod, name, vec![value.into()]);
        }
    }
    // A size that another webhook has set since the first call stands.
    if pod["metadata"]["annotations"][names::MORE_MEMORY].is_null() {
        for list in ["/spec/initContainers", "/spec/containers"] {
            for container in pod.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
                enlarge(container, changes);
            }
        }
        let limits = changes.sizes.iter().map(|size| format!("{}={}", size.container, size.limit));
        annotate(&mut pod, names::MORE_MEMORY, limits.collect());
    }
    pod
}

pub fn is_last_call(pod: &Value) -> bool {
    pod["metadata"]["annotations"][names::STEERING] == DUE
}

/// The second webhook's change.
pub fn made_due(mut pod: Value) -> Value {
    annotate(&mut pod, names::STEERING, vec![DUE.into()]);
    pod
}

fn set_affinity(pod: &mut Value, field: &str, value: Value) {
    json_patch::merge(pod, &json!({"spec": {"affinity": {"nodeAffinity": {field: value}}}}));
}

fn steer(pod: &mut Value, changes: &Changes) {
    let own = pod["spec"]["affinity"]["nodeAffinity"].clone();
    if !changes.forbidden.is_empty() {
        set_affinity(pod, REQUIRED, json!({"nodeSelectorTerms": narrowed(&own[REQUIRED], &changes.forbidden)}));
    }
    let shunned: Vec<_> = changes.avoided.iter().filter(|node| !changes.forbidden.contains(node)).cloned().collect();
    let preference =
        |(nodes, weight): (&Vec<Text>, u32)| json!({"weight": weight, "preference": {"matchFields": none_of(nodes)}});
    let ours = [(&changes.suspects, WEIGHT), (&shunned, WEIGHT), (&changes.on_record, WEIGHT_OF_RECORD)];
    let ours: Vec<_> = ours.into_iter().filter(|(nodes, _)| !nodes.is_empty()).map(preference).collect();
    if !ours.is_empty() {
        set_affinity(pod, PREFERRED, [own[PREFERRED].items(), &ours].concat().into());
    }
    annotate(pod, names::AVOIDED_NODES, changes.avoided.iter().map(Text::to_string).collect());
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
