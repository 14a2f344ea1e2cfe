//! Pod templates, as every kind holds them.

use serde_json::Value;

use crate::{
    api::ResourceList,
    json::Json,
    records::{ContainerKind, ContainerShape, Fingerprint, PodSet, PodShape, Protection, Requirements, Workload},
};

pub struct Role<'a> {
    pub name: &'a str,
    pub count: u32,
    pub template: &'a Value,
    pub protection: Option<Protection>,
}

impl<'a> Role<'a> {
    pub fn new(name: &'a str, count: u32, template: &'a Value) -> Self {
        Self { name, count, template, protection: None }
    }
}

pub fn set_roles(workload: &mut Workload, roles: &[Role]) {
    workload.fingerprint = Fingerprint::of(roles.iter().map(|role| (role.name, role.template)));
    let set = |role: &Role| PodSet {
        name: role.name.into(),
        count: role.count,
        shape: shape(&role.template["spec"]).into(),
        protection: role.protection,
    };
    workload.pod_sets = roles.iter().map(set).collect();
}

fn requirements(resources: &Value) -> Requirements {
    Requirements {
        requests: ResourceList::from_json(&resources["requests"]),
        limits: ResourceList::from_json(&resources["limits"]),
    }
}

/// A pod spec's containers, init containers first.
pub fn containers(spec: &Value) -> impl Iterator<Item = (&Value, ContainerKind)> {
    let kind_of_init = |container: &Value| {
        if container["restartPolicy"] == "Always" { ContainerKind::Sidecar } else { ContainerKind::Init }
    };
    let init = spec["initContainers"].items().iter().map(move |container| (container, kind_of_init(container)));
    init.chain(spec["containers"].items().iter().map(|container| (container, ContainerKind::Main)))
}

pub fn shape(spec: &Value) -> PodShape {
    let container = |(container, kind): (&Value, _)| ContainerShape {
        name: container["name"].text(),
        kind,
        resources: requirements(&container["resources"]),
    };
    let rules = ["podAffinity", "podAntiAffinity"].into_iter().flat_map(|side| spec["affinity"][side].entries());
    let mut terms = rules.flat_map(|(_, terms)| terms.items()).map(|term| term.get("podAffinityTerm").unwrap_or(term));
    PodShape {
        containers: containers(spec).map(container).collect(),
        pod_level: requirements(&spec["resources"]),
        runtime_class: spec["runtimeClassName"].text(),
        priority_class: spec["priorityClassName"].text(),
        has_deadline: spec["activeDeadlineSeconds"].is_number(),
        is_pinned: !spec["nodeName"].str().is_empty(),
        follows_a_pod: !spec["affinity"]["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
            .items()
            .is_empty(),
        cross_namespace_affinity: terms
            .any(|term| !term["namespaces"].items().is_empty() || !term["namespaceSelector"].is_null()),
    }
}
