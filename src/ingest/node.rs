//! Nodes, from object to record.

use serde_json::Value;

use super::placement;
use crate::{
    api::Time,
    json::Json,
    records::{Meta, Node, Note, Trouble},
};

/// The labels that make up a node's zone, each after the older one that Kubernetes prefers to it.
const REGION_LABELS: [&str; 2] = ["failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"];
const ZONE_LABELS: [&str; 2] = ["failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"];
const EXCLUDE_DISRUPTION: &str = "node.kubernetes.io/exclude-disruption";
/// Its value is the time at which it was set.
const SCALE_DOWN_TAINT: &str = "ToBeDeletedByClusterAutoscaler";

pub fn read(meta: Meta, object: &Value) -> Node {
    let conditions = &object["status"]["conditions"];
    let ready = conditions.condition("Ready");
    let labels = &object["metadata"]["labels"];
    let first_of = |names: [&str; 2]| names.into_iter().find_map(|name| labels[name].as_str()).unwrap_or_default();
    let of_taints = object["spec"]["taints"].items().iter().filter_map(of_taint);
    let mut troubles: Box<[_]> = conditions.items().iter().filter_map(of_condition).chain(of_taints).collect();
    troubles.sort_by_key(|(_, note)| note.time);
    Node {
        meta,
        ready: ready.is_object().then(|| ready["status"].truth()),
        since: ready["lastTransitionTime"].time(),
        zone: format!("{}/{}", first_of(REGION_LABELS), first_of(ZONE_LABELS)).into(),
        counts_for_zone: labels[EXCLUDE_DISRUPTION].is_null(),
        offer: placement::offer(object),
        troubles,
    }
}

/// As the kubelet, node-problem-detector, the node agents of EKS and AKS, and NVSentinel set them.
fn of_condition(condition: &Value) -> Option<(Trouble, Note)> {
    let (trouble, when) = match condition["type"].str() {
        "AcceleratedHardwareReady" => (Trouble::Hardware, "False"),
        "KernelReady" | "NetworkingReady" | "StorageReady" | "ContainerRuntimeReady" => (Trouble::System, "False"),
        "SysLogsXIDError"
        | "SysLogsSXIDError"
        | "SysLogsGPUFallenOff"
        | "GPUMissing"
        | "NVLinkStatusInactive"
        | "XIDErrors"
        | "IBLinkFlapping"
        | "CperHardwareErrorFatal"
        | "DiskBadBlock" => (Trouble::Hardware, "True"),
        name if name.starts_with("Gpu") && name.ends_with("Watch") => (Trouble::Hardware, "True"),
        "NetworkUnavailable"
        | "KernelDeadlock"
        | "ReadonlyFilesystem"
        | "XfsShutdown"
        | "FilesystemCorruptionProblem"
        | "CorruptDockerOverlay2"
        | "FrequentKubeletRestart"
        | "FrequentContainerdRestart"
        | "KubeletUnhealthy"
        | "KubeletProblem"
        | "ContainerRuntimeUnhealthy"
        | "ContainerRuntimeProblem"
        | "UnhealthyNvidiaDevicePlugin" => (Trouble::System, "True"),
        "MemoryPressure" | "DiskPressure" | "PIDPressure" => (Trouble::Pressure, "True"),
        "VMEventScheduled" | "CSPMaintenance" => (Trouble::Stopping, "True"),
        _ => return None,
    };
    let note = || Note {
        reason: condition["type"].text(),
        message: condition["message"].text(),
        time: condition["lastTransitionTime"].time(),
    };
    (condition["status"] == when).then(|| (trouble, note()))
}

fn of_taint(taint: &Value) -> Option<(Trouble, Note)> {
    let key = taint["key"].str();
    let trouble = match key {
        SCALE_DOWN_TAINT | "karpenter.sh/disrupted" | "karpenter.sh/disruption" => Trouble::Draining,
        "cloud.google.com/impending-node-termination" => Trouble::Stopping,
        _ if key.starts_with("aws-node-termination-handler/") => Trouble::Draining,
        _ => return None,
    };
    let in_value = taint["value"].str().parse::<u32>().ok().filter(|_| key == SCALE_DOWN_TAINT);
    let time = in_value.map_or(taint["timeAdded"].time(), |seconds| Time(seconds.into()));
    Some((trouble, Note { reason: key.into(), time, ..Note::default() }))
}
