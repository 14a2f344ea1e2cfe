//! What Argo's declaration cannot say: its controller acts on a pod's end before it writes, so the pod has to be held.

use serde_json::Value;

use crate::{
    json::Json,
    records::{Kind, Restart, Step, Workload},
};

/// On a pod: its key in the Workflow's `status.nodes`.
pub const STEP_ANNOTATION: &str = "workflows.argoproj.io/node-id";

pub fn is_workflow(kind: Kind) -> bool {
    (kind.group, kind.name) == ("argoproj.io", "Workflow")
}

pub fn read_steps(workflow: &Value, workload: &mut Workload) {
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
    if !steps.is_empty() {
        workload.remarks_mut().steps = steps;
    }
}
