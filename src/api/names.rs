//! The annotations, labels and pod conditions that jobwarden reads and writes on other objects.

pub const API_VERSION: &str = "jobwarden.dev/v1alpha1";
pub const PREFIX: &str = "jobwarden.dev/";
/// Our name as a field manager and as the source of Events.
pub const COMPONENT: &str = "jobwarden";

pub const RETRY_CONDITION: &str = "jobwarden.dev/Retry";
/// On a pod that is replaced along with the one that has `RETRY_CONDITION`, as a part of the same retry.
pub const PEER_CONDITION: &str = "jobwarden.dev/RestartedAsPeer";
/// On a pod that was retried, once its replacement is no longer refused.
pub const BACKOFF_OVER_CONDITION: &str = "jobwarden.dev/BackOffOver";

/// On a JobSet: our latest restart of it. Its reason is the cause, and its message the rule's name.
pub const RESTART_CONDITION: &str = "jobwarden.dev/FreeRestart";

/// The Job controller counts a pod only while it has this finalizer.
pub const JOB_TRACKING: &str = "batch.kubernetes.io/job-tracking";
/// A label on a Job's pods, unless it has `manualSelector`.
pub const JOB_UID: &str = "batch.kubernetes.io/controller-uid";
pub const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";
/// Under `backoffLimitPerIndex`: how many earlier pods of this index were charged.
pub const INDEX_FAILURES: &str = "batch.kubernetes.io/job-index-failure-count";

pub const IGNORE: &str = "jobwarden.dev/ignore";
pub const RELEASE: &str = "jobwarden.dev/release";
pub const PARKED: &str = "jobwarden.dev/parked";
/// On a workload that we failed, where its status cannot hold all of why.
pub const FAILED: &str = "jobwarden.dev/failed";
pub const REVISION: &str = "jobwarden.dev/revision";
/// On a workload that we restarted by suspending it.
pub const RESTART: &str = "jobwarden.dev/restart";
/// On a workload whose pods we have restarted together.
pub const RESTARTED_PODS: &str = "jobwarden.dev/restarted-pods";
/// On a gang whose other nodes were alive when a pod failed: that pod's UID.
pub const NODES_ANSWERED: &str = "jobwarden.dev/nodes-answered";
/// On a workload: when a hold ended. The write only makes its controller look again.
pub const HOLD_ENDED: &str = "jobwarden.dev/hold-ended";
/// On a pod whose `activeDeadlineSeconds` we have cut short, so that it stops and cannot succeed.
pub const EXPIRED: &str = "jobwarden.dev/expired";
pub const PROGRESS_TIMEOUT: &str = "jobwarden.dev/progress-timeout";
/// On a pod. Any change of it is a sign of progress.
pub const HEARTBEAT: &str = "jobwarden.dev/heartbeat";
pub const IDLE: &str = "jobwarden.dev/idle";
/// On a pool's pod: the revision and the template that it was made from.
pub const ORIGIN: &str = "jobwarden.dev/origin";
/// On a pod: the nodes that we keep it off, with commas between them.
pub const AVOIDED_NODES: &str = "jobwarden.dev/avoided-nodes";
/// On a pod: the memory limits that we gave it, such as `main=96Mi`.
pub const MORE_MEMORY: &str = "jobwarden.dev/more-memory";
/// On a pod only while it is being admitted.
pub const STEERING: &str = "jobwarden.dev/steering";
/// The `status.reason` of a pod that we ended unscheduled, so that it is made again without our node affinity.
pub const WITHDRAWN: &str = "AvoidanceLifted";
/// Its value is when it ends, in seconds since 1970. The prefix keeps the cluster autoscaler from copying it to new nodes.
pub const QUARANTINE_TAINT: &str = "status-taint.cluster-autoscaler.kubernetes.io/jobwarden";

/// On a guard that is to outlive its workload: for how long. Such a guard has no owner.
pub const KEEP_FOR: &str = "jobwarden.dev/keep-for";
/// On a guard: the names of the labels that it has from its workload, with commas between them.
pub const COPIED_LABELS: &str = "jobwarden.dev/copied-labels";
/// A label on the object whose dry run shows that the webhooks are reached, and the annotation that they answer with.
pub const WEBHOOK_CHECK: &str = "jobwarden.dev/webhook-check";

/// On a workload of `jobwarden drill`, and on its pods. It counts toward no node, metric or report.
pub const DRILL_LABEL: &str = "jobwarden.dev/drill";
/// On such a pod: what it is to do.
pub const DRILL_ORDER: &str = "jobwarden.dev/drill-order";

pub const KUEUE_TOPOLOGY_GATE: &str = "kueue.x-k8s.io/topology";

pub const POOL_LABEL: &str = "jobwarden.dev/pool";
pub const ROLE_LABEL: &str = "jobwarden.dev/role";
pub const BUILT_IN_LABEL: &str = "jobwarden.dev/built-in";
/// On a ClusterRole whose rules jobwarden is to have too.
pub const AGGREGATE_LABEL: &str = "jobwarden.dev/aggregate-to-jobwarden";

pub const RUNNER: &str = "runner";
pub const LISTENER: &str = "listener";
