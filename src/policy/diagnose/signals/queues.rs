//! Which of a queue's reasons for not admitting a workload are final.

use std::sync::LazyLock;

use regex::Regex;

use super::{Row, row, whole};
use crate::policy::Cause::QueueMisconfigured;

/// Kueue's and KAI's whole messages, with their fixes.
const OF_QUEUE: &[(&str, &str)] = &[
    (
        r"(QueueDoesNotExist: )?(Local|Cluster)?Queue [^ ]+ (not found|doesn't exist|does not exist)\.?",
        "Create that queue, or name another",
    ),
    (r"(Local|Cluster)Queue [^ ]+ is inactive", "Read that queue's Active condition"),
    (r"workload namespace doesn't match ClusterQueue selector", "Label the namespace for that queue, or name another"),
];

const SUIT_A_FLAVOR: &str = "Give the pod tolerations and a node selector that suit one of the queue's flavors";

/// Kueue gives one reason for each flavor that it has tried for a set of pods.
const OF_FLAVOR: &[(&str, &str)] = &[
    (r"resource [^ ]+ unavailable in ClusterQueue", "Give the queue a quota for that resource, or do not ask for it"),
    (
        concat!(
            r"insufficient quota for [^ ]+ in flavor [^ ]+, ",
            r"(request|previously considered podsets requests \([^)]*\) \+ current podset request \([^)]*\))",
            r" > maximum capacity \([^)]*\)",
        ),
        "It is above the queue's whole quota: ask for less, or raise that",
    ),
    (r"untolerated taint (\{[^}]*\}|[^ ]+) in flavor [^ ,]+", SUIT_A_FLAVOR),
    (r"flavor [^ ]+ doesn't match node affinity", SUIT_A_FLAVOR),
    (
        r#"Flavor "[^"]+" (does not support|supports only) TopologyAwareScheduling"#,
        "Make the pod's topology annotation agree with the flavor's topologyName",
    ),
    (
        r#"(Flavor "[^"]+" does not contain the requested level|no requested topology level[a-z ]*: [^ ,]+)"#,
        "Name a level of the flavor's Topology in the pod's annotation",
    ),
    (
        r"no topology domains at level: [^ ,]+",
        "Kueue uses only Ready nodes that have the flavor's labels and one for each level of its Topology: label some",
    ),
    (
        concat!(
            r#"topology "[^"]+" doesn't allow to fit any of [0-9]+ [a-z]+\(s\)\. Total nodes: [0-9]+ excluded: "#,
            r#"((nodeSelector|affinity|taint "[^"]+"): [0-9]+(, )?)+"#,
        ),
        "No node of its topology suits the pod: change its selector, affinity or tolerations",
    ),
];

/// Each pattern matches a whole message that is final. Of several reasons, the first one chooses the fix.
static FINAL: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let any_reason = OF_FLAVOR.iter().map(|(reason, _)| *reason).collect::<Vec<_>>().join("|");
    let of_pod_set = |first| format!("couldn't assign flavors to pod set [^ ]+: {first}(, ({any_reason}))*");
    let of_flavors = OF_FLAVOR.iter().map(|(reason, fix)| (whole(&of_pod_set(reason)), *fix));
    OF_QUEUE.iter().map(|(message, fix)| (whole(message), *fix)).chain(of_flavors).collect()
});

/// `None` if the workload may yet be admitted, which is what any wording that we do not know means.
pub fn queues_refusal(message: &str) -> Option<Row> {
    // Nearly every message that is asked about is the scheduler's or the kubelet's.
    if !message.contains("Queue") && !message.contains("flavor") {
        return None;
    }
    let fix_of = |part: &str| FINAL.iter().find(|(pattern, _)| pattern.is_match(part)).map(|(_, fix)| *fix);
    let fixes: Option<Vec<_>> = message.replace("; excluded: ", " excluded: ").split("; ").map(fix_of).collect();
    Some(row(&[], QueueMisconfigured, fixes?.first()?))
}
