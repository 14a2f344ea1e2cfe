//! Which Events matter, by their reason.

use super::{CONFIG, DEVICES, MOUNT, RUNTIME, Row, SANDBOX, UNRECOGNISED, lookup, pod_reasons, pull_error};
use crate::records::{Category, Event, Kind};

/// The steps of a pod's start-up, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Attach,
    Mount,
    Devices,
    Sandbox,
    Pull,
    Create,
    Start,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    /// This step, and so every earlier one, has succeeded.
    Passed(Step),
    Failed(Step),
    /// The kubelet waits before it pulls or starts a container again.
    BackOff,
    /// The pod was rejected, evicted or preempted.
    Ended,
    NodeNotReady,
    TaintEviction,
    /// The kubelet stops its containers. For a pod that is gone, this is the only record of when.
    Killing,
    KillFailed,
    /// A controller could not create a pod or a child.
    Refused,
    /// A controller did create one.
    Created,
    /// A liveness or startup probe failed, which ends its container if it goes on.
    ProbeFailed,
    /// An autoscaler is bringing a node for the pod.
    NodeComing,
    /// An autoscaler, or a scheduler that makes its own nodes, says why it brings none.
    NoNodeComing,
    /// An attempt to bind or provision a claim has begun, or has failed.
    Claim,
    /// A claim has been handed to its provisioner.
    ProvisionerAsked,
    /// Something is said of a claim in words that we do not know, perhaps by its provisioner.
    OtherOfClaim,
    /// An operator has deleted a pod.
    Deleted,
    /// An operator makes a failed pod again.
    Restarting,
    /// A node was stopped or restarted.
    NodeStopped,
    /// A node is drained, so that it can be removed or serviced.
    NodeDrained,
    /// A node that was not ready has been removed.
    NodeRemoved,
    /// Its Node has been deleted, for whatever reason.
    NodeDeleted,
    /// A node as a whole ran out of memory.
    NodeOutOfMemory,
    /// The CronJob controller cannot use a schedule or a time zone.
    BadSchedule,
    /// A warning about a pod or a workload that we do not recognise.
    OtherWarning,
    /// The same about a workload, while it has hardly been repeated, or about its place in a queue. It is only quoted.
    Remark,
    /// An operator tells of the failure of a pod that another can stand in for.
    SpareFailed,
}

/// Warnings that a pod starts in spite of, or whose news its status has too.
const HARMLESS: &[&str] = &[
    "FailedScheduling",
    "FailedScaleUp",
    "Unhealthy",
    "ProbeWarning",
    "MissingClusterDNS",
    "DNSConfigForming",
    "FailedToRetrieveImagePullSecret",
    "InvalidEnvironmentVariableNames",
    "PolicyViolation",
    "NoNetworkFound",
    "ScaleDownFailed",
];

const REFUSED: &[&str] = &[
    "FailedCreate",
    "FailedCreatePod",
    "FailedCreateService",
    "JobCreationFailed",
    "TrainJobResourcesCreationFailed",
    "ValidationError",
    "FailedToCreateHeadPod",
    "FailedToCreateWorkerPod",
    "FailedToCreateRayCluster",
    "FailedToCreateRayJobSubmitter",
    "RayClusterNotFound",
    "HeadlessServiceCreationFailed",
    "PVCCreationFailed",
    "ErrResourceExists",
    "MPIJobFailedValidation",
];

impl Signal {
    pub fn of(event: &Event) -> Option<Self> {
        match event.meta.owner.as_ref()?.kind {
            kind if kind == Kind::POD => Self::of_pod(event),
            kind if kind == Kind::CLAIM => Self::of_claim(event),
            kind if kind == Kind::NODE => Self::of_node(event),
            kind if matches!(kind.category, Category::QueueEntry | Category::PodGroup) => Self::of_admission(event),
            _ => Self::of_workload(event),
        }
    }

    fn of_claim(event: &Event) -> Option<Self> {
        match event.reason.as_str() {
            "Provisioning" | "ProvisioningFailed" | "FailedBinding" | "VolumeMismatch" => Some(Self::Claim),
            "ExternalProvisioning" => Some(Self::ProvisionerAsked),
            "WaitForFirstConsumer" | "WaitForPodScheduled" | "ProvisioningSucceeded" => None,
            _ => Some(Self::OtherOfClaim),
        }
    }

    /// Of the many that only repeat its status, none is kept.
    fn of_admission(event: &Event) -> Option<Self> {
        let is_repeated = event.reason.starts_with("Pending") || event.message.contains("tasks in gang unschedulable");
        (!is_repeated && (event.is_warning || event.reason == "Unschedulable")).then_some(Self::Remark)
    }

    fn of_node(event: &Event) -> Option<Self> {
        Some(match event.reason.as_str() {
            "Rebooted"
            | "Shutdown"
            | "SpotInterrupted"
            | "SpotInterruption"
            | "InstanceStopping"
            | "InstanceTerminating"
            | "PreemptScheduled" => Self::NodeStopped,
            "ScaleDown" | "DisruptionTerminating" | "TerminatingOnInterruption" | "CordonAndDrain" => Self::NodeDrained,
            "DeletingNode" => Self::NodeRemoved,
            "RemovingNode" => Self::NodeDeleted,
            "SystemOOM" => Self::NodeOutOfMemory,
            _ => return None,
        })
    }

    fn of_workload(event: &Event) -> Option<Self> {
        let says = |phrase| event.message.contains(phrase);
        Some(match event.reason.as_str() {
            "SuccessfulCreate" | "SuccessfulCreatePod" => Self::Created,
            "SuccessfulDeletePod" => Self::Deleted,
            reason if reason.ends_with("JobRestarting") => Self::Restarting,
            "InvalidSchedule" | "UnparseableSchedule" | "UnknownTimeZone" => Self::BadSchedule,
            "MPIJobFailed" if says("created failed") => Self::Refused,
            // KubeRay gives mere warnings the same reasons.
            "InvalidRayClusterSpec" | "InvalidRayClusterMetadata" if says(" is invalid") => Self::Refused,
            reason if REFUSED.contains(&reason) => Self::Refused,
            // Each operator has reasons of its own for the Services, claims and the like that it makes before its pods.
            reason if reason.contains("Creat") && says(" is forbidden: ") => Self::Refused,
            "SparkExecutorFailed" => Self::SpareFailed,
            reason if !event.is_warning || HARMLESS.contains(&reason) => return None,
            _ if event.count >= 3 => Self::OtherWarning,
            // A Job's status has the same.
            "BackoffLimitExceeded" | "DeadlineExceeded" => return None,
            _ if event.is_ours => return None,
            _ => Self::Remark,
        })
    }

    fn of_pod(event: &Event) -> Option<Self> {
        let reason = event.reason.as_str();
        let begins = |phrase| event.message.trim_start_matches("(combined from similar events): ").starts_with(phrase);
        Some(match reason {
            "TriggeredScaleUp" | "IgnoredInScaleUp" | "Nominated" => Self::NodeComing,
            "NotTriggerScaleUp" => Self::NoNodeComing,
            "FailedScheduling" if begins("Failed to schedule pod") || begins("Pod not supported on") => {
                Self::NoNodeComing
            }
            "Unhealthy" if begins("Liveness probe failed") || begins("Startup probe failed") => Self::ProbeFailed,
            "Unhealthy" if begins("Startup probe errored") => Self::OtherWarning,
            // A driver also answers with an error while a device is only being made ready.
            "FailedResourceClaimCreation" | "FailedPrepareDynamicResources"
                if lookup(DEVICES, &event.message).is_some() =>
            {
                Self::Failed(Step::Devices)
            }
            "Failed" if begins("error making pod data directories") => Self::Failed(Step::Sandbox),
            "SuccessfulAttachVolume" | "VolumePermissionChangeInProgress" => Self::Passed(Step::Attach),
            "Pulling" => Self::Passed(Step::Sandbox),
            "Pulled" => Self::Passed(Step::Pull),
            "Created" => Self::Passed(Step::Create),
            "Started" => Self::Passed(Step::Start),
            "FailedAttachVolume" => Self::Failed(Step::Attach),
            "FailedMount" | "FailedMapVolume" => Self::Failed(Step::Mount),
            "FailedCreatePodSandBox" | "FailedCreatePodContainer" | "NetworkNotReady" => Self::Failed(Step::Sandbox),
            "InspectFailed" | "ErrImageNeverPull" => Self::Failed(Step::Pull),
            "Failed" if begins("Failed to pull image") => Self::Failed(Step::Pull),
            // These only repeat the container's waiting reason.
            "Failed" if !event.message.trim_start_matches("Error: ").contains(' ') => Self::BackOff,
            "Failed" => Self::Failed(Step::Create),
            "BackOff" => Self::BackOff,
            "NodeNotReady" => Self::NodeNotReady,
            "TaintManagerEviction" if event.message.starts_with("Marking") => Self::TaintEviction,
            "Killing" => Self::Killing,
            "FailedKillPod" => Self::KillFailed,
            _ if pod_reasons::is_pod_reason(reason) => Self::Ended,
            _ if event.is_from_autoscaler => Self::NoNodeComing,
            _ if event.is_warning && !HARMLESS.contains(&reason) => Self::OtherWarning,
            _ => return None,
        })
    }

    pub fn is_start_up(self) -> bool {
        matches!(
            self,
            Self::Passed(_)
                | Self::Failed(_)
                | Self::BackOff
                | Self::NodeComing
                | Self::NoNodeComing
                | Self::OtherWarning
        )
    }
}

impl Step {
    /// What a failure of this step with this message means.
    pub fn explain(self, message: &str) -> Row {
        let row = match self {
            Self::Attach | Self::Mount => lookup(MOUNT, message),
            Self::Devices => lookup(DEVICES, message),
            Self::Sandbox => lookup(SANDBOX, message),
            Self::Pull => pull_error(message),
            // One Event reason covers the kubelet's own errors and the runtime's.
            Self::Create | Self::Start => lookup(CONFIG, message).or_else(|| {
                let from_runtime = [
                    "failed to create container",
                    "container create failed",
                    "OCI runtime",
                    "no command specified",
                    "failed to generate container",
                    "failed to get container spec opts",
                    "failed to start containerd task",
                ];
                if from_runtime.iter().any(|phrase| message.contains(phrase)) { lookup(RUNTIME, message) } else { None }
            }),
        };
        row.unwrap_or(UNRECOGNISED)
    }
}
