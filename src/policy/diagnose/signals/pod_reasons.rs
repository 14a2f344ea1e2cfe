//! Why a pod ended, when it was not its containers' doing.

use super::{Row, Table, lookup, row};
use crate::policy::{Cause::*, glob};

const REJECTED: Row =
    row(&[""], NodeRejectedPod, "The pod never ran. Check that node's device plugins and capacity, or cordon it");
const NO_ROOM: Row = row(
    &[""],
    NodeRejectedPod,
    "The pod never ran. It can on a node that has room, which only a scheduler sees to, and nodeName does not",
);
const UNSUITED: Row = row(&[""], NodeRejectedPod, "The pod never ran. Keep it to nodes that suit it");
const SHUT_DOWN: Row = row(&[""], NodeShutdown, "The workload is not at fault, so it can run again as it is");
const LOST: Row = row(&[""], NodeLost, "Repair or delete that node");
const PRESSURE: &str = "Request what the pod uses, or relieve that node";
const DISRUPTED: &str = SHUT_DOWN.fix;

/// By `pod.status.reason`, which the kubelet also uses as the reason of its Event.
const POD_REASONS: &[(&str, Table)] = &[
    (
        "Evicted",
        &[
            row(
                &[
                    "ephemeral local storage usage exceeds",
                    "exceeded its local ephemeral storage limit",
                    "usage of emptydir volume",
                ],
                StorageLimitExceeded,
                "Raise the ephemeral-storage limit or the volume's sizeLimit, or write less",
            ),
            row(&["node was low on", "node had condition"], NodePressure, PRESSURE),
            // Karpenter's Event.
            row(&["evicted pod"], Disrupted, DISRUPTED),
        ],
    ),
    ("Terminated", &[row(&["node shutdown"], NodeShutdown, SHUT_DOWN.fix)]),
    ("Shutdown", &[SHUT_DOWN]),
    ("NodeShutdown", &[SHUT_DOWN]),
    ("NodeLost", &[LOST]),
    ("ScaleDown", &[row(&[""], Disrupted, DISRUPTED)]),
    // Karpenter, when a node's terminationGracePeriod runs out.
    ("Disrupted", &[row(&["deleting the pod"], Disrupted, DISRUPTED)]),
    // Volcano's Event, for a preemption or a reclaim.
    ("Evict", &[row(&["pod is evicted"], Disrupted, DISRUPTED)]),
    // Kueue's condition and Event, when the node that it had chosen for a pod can no longer take it.
    ("TerminatedByKueue", &[row(&[""], Disrupted, DISRUPTED)]),
    ("PodTerminatedByKueue", &[row(&[""], Disrupted, DISRUPTED)]),
    // YuniKorn.
    (
        "ApplicationRejected",
        &[row(
            &["cannot create queue", "failed to find queue", "failed to create rule based queue"],
            QueueMisconfigured,
            "Create that queue, or name another",
        )],
    ),
    ("Preempting", &[row(&[""], Disrupted, DISRUPTED)]),
    ("Preempted", &[row(&[""], Disrupted, DISRUPTED)]),
    (
        "DeadlineExceeded",
        &[row(&[""], DeadlineExceeded, "Raise the pod's activeDeadlineSeconds, or make the work shorter")],
    ),
    ("SysctlForbidden", &[row(&[""], CannotStart, "Remove the sysctl, or allow it on the nodes")]),
    ("UnexpectedAdmissionError", &[REJECTED]),
    ("OutOfcpu", &[NO_ROOM]),
    ("OutOfmemory", &[NO_ROOM]),
    ("OutOfpods", &[NO_ROOM]),
    ("OutOfephemeral-storage", &[NO_ROOM]),
    ("OutOfhugepages-*", &[NO_ROOM]),
    ("OutOf*/*", &[NO_ROOM]),
    ("TopologyAffinityError", &[REJECTED]),
    ("SMTAlignmentError", &[UNSUITED]),
    ("NodeAffinity", &[UNSUITED]),
    ("NodeName", &[UNSUITED]),
    ("NodePorts", &[UNSUITED]),
    ("TaintToleration", &[UNSUITED]),
    ("PodOSNotSupported", &[UNSUITED]),
    ("PodOSSelectorNodeLabelDoesNotMatch", &[UNSUITED]),
    ("AppArmor", &[UNSUITED]),
    ("InvalidNodeInfo", &[REJECTED]),
    ("InitContainerRestartPolicyForbidden", &[UNSUITED]),
    ("SupplementalGroupsPolicyNotSupported", &[UNSUITED]),
    ("PodFeatureUnsupported", &[UNSUITED]),
    ("PodLevelResourcesNotSupported", &[UNSUITED]),
    ("VolumeAttachmentLimitExceeded", &[REJECTED]),
    ("UnexpectedPredicateFailureType", &[REJECTED]),
];

/// The kubelet puts this before the message of every rejection, also one whose reason is newer than this table.
const ANY_REJECTION: Table = &[row(&["pod was rejected:"], NodeRejectedPod, REJECTED.fix)];

pub fn pod_reason(reason: &str, message: &str) -> Option<Row> {
    let known = POD_REASONS.iter().find(|(pattern, _)| glob::matches(pattern, reason));
    known.and_then(|(_, table)| lookup(table, message)).or_else(|| lookup(ANY_REJECTION, message))
}

pub(super) fn is_pod_reason(reason: &str) -> bool {
    POD_REASONS.iter().any(|(pattern, _)| glob::matches(pattern, reason))
}

/// By the reason and message of the `DisruptionTarget` condition, or of what stands in for it.
pub const DISRUPTIONS: Table = &[
    row(&["deletionbypodgc"], NodeLost, LOST.fix),
    row(&["terminationbykubelet*node shutdown"], NodeShutdown, SHUT_DOWN.fix),
    row(&["terminationbykubelet*node was low on"], NodePressure, PRESSURE),
    row(&[""], Disrupted, DISRUPTED),
];
