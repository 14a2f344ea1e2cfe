//! What the declaration of Argo's Workflow cannot say.

use serde_json::Value;

use crate::{
    api::Text,
    json::Json,
    records::{Category, End, Kind, KindSpec, Restart, Step, Workload},
};

/// On a pod: its key in the Workflow's `status.nodes`.
pub const STEP_ANNOTATION: &str = "workflows.argoproj.io/node-id";

/// Only to name the kind. Its declaration describes it.
pub const WORKFLOW: Kind =
    Kind(&KindSpec::custom(Category::Workload, "Workflow", "argoproj.io", "workflows", &["v1alpha1"]));

pub fn read(workflow: &Value, workload: &mut Workload) {
    if workload.abilities.restart != Restart::None {
        read_steps(workflow, workload);
    }
    match &mut workload.progress.end {
        Some(end) => add_failed_step(workflow, end),
        None => {
            read_locks(workflow, workload);
            read_lull(workflow, workload);
        }
    }
}

/// Whether a node of `status.nodes` is a step, and not a group of others.
fn is_leaf(node: &Value) -> bool {
    !matches!(node["type"].str(), "Steps" | "StepGroup" | "DAG" | "TaskGroup" | "Retry")
}

/// Between two steps it waits for nothing but its controller.
fn read_lull(workflow: &Value, workload: &mut Workload) {
    let nodes = || workflow["status"]["nodes"].entries().map(|(_, node)| node);
    let is_open = |node: &&Value| matches!(node["phase"].str(), "Pending" | "Running");
    // A group's message tells of a back-off or a lock.
    if nodes().any(is_leaf) && nodes().filter(is_open).all(|node| !is_leaf(node) && node["message"].str().is_empty()) {
        workload.remarks_mut().passing_state = "Running, with no step under way".into();
    }
}

/// The Workflow's own message often only names a child.
fn add_failed_step(workflow: &Value, end: &mut End) {
    let has_failed = |node: &&Value| {
        is_leaf(node) && matches!(node["phase"].str(), "Failed" | "Error") && !node["message"].str().is_empty()
    };
    let failed = workflow["status"]["nodes"].entries().map(|(_, node)| node).filter(has_failed);
    let last = failed.max_by_key(|node| (node["finishedAt"].time(), node["id"].str()));
    if let Some(step) = last.filter(|step| end.failed && !end.message.contains(step["message"].str())) {
        let told = format!("step \"{}\": {}", step["displayName"].str(), step["message"].str());
        let says_more = !end.message.is_empty() && !end.message.starts_with("child '");
        end.message = Text::message(&if says_more { format!("{}, in {told}", end.message) } else { told });
    }
}

fn read_locks(workflow: &Value, workload: &mut Workload) {
    let listed = |list: &str| {
        let of_type = |r#type: &'static str| {
            let entries = workflow["status"]["synchronization"][r#type][list].items().iter();
            entries.map(move |entry| (entry[r#type].text(), entry))
        };
        of_type("mutex").chain(of_type("semaphore")).collect::<Vec<_>>()
    };
    // Argo leaves an emptied semaphore among those that it is holding.
    let has_holder = |entry: &Value| !entry["holder"].str().is_empty() || !entry["holders"].items().is_empty();
    let held: Vec<_> = listed("holding").into_iter().filter(|(_, it)| has_holder(it)).map(|(name, _)| name).collect();
    // A lock in a database, or in another namespace, may be held where we cannot see.
    let namespace = &workload.meta.key.namespace;
    let is_local =
        |name: &Text| ["Mutex", "ConfigMap"].iter().any(|it| name.starts_with(&format!("{namespace}/{it}/")));
    let awaited: Vec<_> = listed("waiting").into_iter().map(|(name, _)| name).collect();
    let awaited = if awaited.iter().all(is_local) { awaited } else { Vec::new() };
    if !held.is_empty() || !awaited.is_empty() {
        let remarks = workload.remarks_mut();
        (remarks.locks_held, remarks.locks_awaited) = (held, awaited);
    }
}

/// Its controller acts on a pod's end before it writes, so the pod has to be held.
fn read_steps(workflow: &Value, workload: &mut Workload) {
    workload.abilities.restart = Restart::KeepPending;
    if !workflow["spec"]["shutdown"].str().is_empty() {
        workload.abilities.no_restart = Some("it is being shut down");
    }
    let nodes = &workflow["status"]["nodes"];
    // Argo fails a container set's containers one by one, whatever the pod's phase is.
    let is_container_set =
        |node: &Value| node["children"].items().iter().any(|it| nodes[it.str()]["type"] == "Container");
    let is_under_way = |node: &Value| node["type"] == "Pod" && matches!(node["phase"].str(), "Pending" | "Running");
    let step = |(id, node): (&String, &Value)| Step {
        id: id.as_str().into(),
        is_pending: node["phase"] == "Pending",
        has_exit_code: node["outputs"]["exitCode"].is_string(),
        can_run_again: !is_container_set(node) && !node["daemoned"].is_true(),
    };
    let mut steps: Vec<_> = nodes.entries().filter(|(_, node)| is_under_way(node)).map(step).collect();
    steps.sort_by(|a, b| a.id.cmp(&b.id));
    if let Some(first) = steps.first() {
        let (node, remarks) = (&nodes[first.id.as_str()], workload.remarks_mut());
        let told =
            format!("step \"{}\" is {} {}", node["displayName"].str(), node["phase"].str(), node["message"].str());
        remarks.message = remarks.message.clone().or(|| told.into());
        remarks.steps = steps;
    }
}
