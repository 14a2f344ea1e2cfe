//! What a pod asks of a node and what a node offers, from object to record.

use serde_json::Value;

use super::devices;
use crate::{
    api::{Quantity, ResourceList, Text, names},
    json::Json,
    kinds,
    records::{
        ContainerKind, DEFAULT_SCHEDULER, Demands, Footprint, Labels, NodeRequirement, NodeTerms, Offer, OurChanges,
        Taint, Toleration,
    },
};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

pub fn demands(namespace: &Text, pod: &Value) -> Demands {
    let spec = &pod["spec"];
    let spreads =
        || spec["topologySpreadConstraints"].items().iter().filter(|it| it["whenUnsatisfiable"] != "ScheduleAnyway");
    Demands {
        scheduler: spec["schedulerName"].text().or(|| DEFAULT_SCHEDULER.into()),
        gates: spec["schedulingGates"].items().iter().map(|gate| gate["name"].text()).collect(),
        preempts_below: (spec["preemptionPolicy"] != "Never").then(|| priority(spec)),
        labels: Labels(
            spec["nodeSelector"].entries().map(|(name, value)| (name.as_str().into(), value.text())).collect(),
        ),
        terms: own_terms(pod),
        tolerations: spec["tolerations"].items().iter().map(toleration).collect(),
        requests: requests(spec),
        device_claims: devices::of_pod(namespace, pod),
        one_for_each: one_for_each(spec).collect(),
        spread_over: spreads().map(|spread| spread["topologyKey"].text()).collect(),
        is_placed_with_others: spreads()
            .any(|it| it["minDomains"].count() > Some(1) || it["nodeAffinityPolicy"] == "Ignore")
            || !spec["affinity"]["podAffinity"][REQUIRED].items().is_empty()
            || spec["schedulingGates"].items().iter().any(|gate| gate["name"] == names::KUEUE_TOPOLOGY_GATE),
    }
}

pub fn one_for_each(spec: &Value) -> impl Iterator<Item = Text> {
    let mut ports = kinds::containers(spec).flat_map(|(container, _)| container["ports"].items());
    let takes_host_port = ports.any(|port| port["hostPort"].count().is_some_and(|number| number > 0));
    let apart = spec["affinity"]["podAntiAffinity"][REQUIRED].items().iter().map(|term| term["topologyKey"].text());
    apart.chain(takes_host_port.then_some(Text::EMPTY))
}

pub fn priority(spec: &Value) -> i32 {
    spec["priority"].as_i64().and_then(|value| value.try_into().ok()).unwrap_or(0)
}

pub fn footprint(namespace: &Text, pod: &Value) -> Footprint {
    let (shape, overhead) = (kinds::shape(&pod["spec"]), ResourceList::from_json(&pod["spec"]["overhead"]));
    Footprint { shape, overhead, demands: demands(namespace, pod) }
}

/// The entries of one of our annotations on a pod.
fn listed<'a>(pod: &'a Value, annotation: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    pod["metadata"]["annotations"][annotation].str().split(',').filter(|entry| !entry.is_empty())
}

fn all_terms(pod: &Value) -> Option<NodeTerms> {
    terms(&pod["spec"]["affinity"]["nodeAffinity"][REQUIRED])
}

/// Its required node affinity, without what we added to it.
fn own_terms(pod: &Value) -> Option<NodeTerms> {
    let is_ours = |it: &NodeRequirement| {
        let names_one_of_ours = || listed(pod, names::AVOIDED_NODES).any(|node| it.values == [Text::from(node)]);
        it.label.is_none() && it.operator == "NotIn" && names_one_of_ours()
    };
    let mut terms = all_terms(pod)?;
    // We add a term of our own only to a pod that has none. Any beside it come from a later webhook.
    let lone = terms.extract_if(.., |term| !term.is_empty() && term.iter().all(is_ours)).count();
    if lone > 0 && terms.is_empty() {
        return None;
    }
    terms.iter_mut().for_each(|term| term.retain(|it| !is_ours(it)));
    Some(terms)
}

pub fn our_changes(pod: &Value) -> Option<Box<OurChanges>> {
    let limit = |entry: &str| entry.split_once('=').and_then(|(name, size)| Some((name.into(), size.parse().ok()?)));
    let avoided_nodes: Vec<_> = listed(pod, names::AVOIDED_NODES).map(Text::from).collect();
    let limit_of = |name: &Text| {
        let own = kinds::containers(&pod["spec"]).find(|(container, _)| container["name"] == name.as_str());
        Quantity::from_json(&own?.0["resources"]["limits"]["memory"])
    };
    let memory_limits: Vec<(Text, Quantity)> = listed(pod, names::MORE_MEMORY).filter_map(limit).collect();
    let differing = memory_limits.iter().filter(|(name, ours)| limit_of(name) != Some(*ours));
    let in_words = |name| limit_of(name).map_or("no limit".into(), |limit| limit.to_string().into());
    let changes = OurChanges {
        overridden: differing.map(|(name, _)| (name.clone(), in_words(name))).collect(),
        is_avoidance_required: !avoided_nodes.is_empty() && own_terms(pod) != all_terms(pod),
        avoided_nodes,
        memory_limits,
    };
    (changes != OurChanges::default()).then(|| Box::new(changes))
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
pub fn requests(spec: &Value) -> ResourceList {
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
