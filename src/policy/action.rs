//! One write to someone else's object, and why it is made. `controllers::actions` makes it.

use std::sync::Arc;

use super::{Cause, Finding};
use crate::{
    api::{Parked, PodRestart, RestartMark, Revision, StoppedBy, Text},
    records::{Admission, Kind, Meta, Pod},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    pub write: Write,
    pub why: Why,
}

/// What the API server is asked.
#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    /// End the workload as failed in its own status, and before it the child that it has handed its work over to.
    Fail { cause: Cause, message: String },
    /// Fail a workload whose child we have failed, but whose own status does not show that yet.
    FinishFailing { cause: Cause, message: String },
    /// Fail a child of a workload that we failed.
    FailChild { child: Meta, cause: Cause, message: String },
    /// Delete what still runs of a workload that we failed.
    Stop(Meta),
    /// Mark the workload, and suspend it in the same write unless the mark says otherwise.
    Park(Parked),
    /// Stop or start a workload through its Kueue Workload.
    SetActive { admission: Arc<Admission>, active: bool, revision: u32 },
    /// Remove a suspended Job's `startTime`, so that its deadline begins anew when it is resumed.
    ClearStartTime(Meta),
    /// Remove the annotation `jobwarden.dev/parked`. `suspended_by` is absent if the workload is not suspended.
    Release { revision: Revision, suspended_by: Option<StoppedBy> },
    /// Set a Job's pod to `Failed`. With `retry` (the rule's name and the method), the failure is not charged.
    EndPod { pod: Arc<Pod>, cause: Cause, message: String, retry: Option<(Text, Method)> },
    /// Mark a pod for a free retry, and remove the tracking finalizer by which its Job would count it.
    Untrack { pod: Arc<Pod>, cause: Cause, message: String, rule: Text },
    /// Restart all the Jobs of a gang, if it is still at this attempt.
    RestartGang { gang: Meta, attempt: u32, cause: Cause, rule: Text },
    /// Write the mark that begins a restart of all an owner's pods, or the one that ends it.
    RestartPods { owner: Meta, mark: PodRestart },
    /// Put a pod past its deadline, so that its kubelet stops it and it cannot succeed.
    Expire(Arc<Pod>),
    /// Set the phase of a step's pod on a lost node back to `Pending`.
    ShowPending(Arc<Pod>),
    /// Delete with no grace a pod on a lost node that holds up our restart.
    ForceDelete(Arc<Pod>),
    /// Mark a pod as free and delete it, so that its operator makes it again.
    DeletePod { pod: Arc<Pod>, cause: Cause, rule: Text },
    /// End an unscheduled pod at no charge, so that it is made again without our change.
    Withdraw(Arc<Pod>),
    /// Write to a pod that was retried, so that the Job controller makes its replacement now.
    Wake(Arc<Pod>),
    /// Keep a Job's running pod from being counted, since it is restarted along with a peer.
    LetGo(Arc<Pod>),
    /// Suspend a workload that has hung, so that its operator stops its pods.
    Suspend(RestartMark),
    /// Resume a workload that `Suspend` has stopped.
    Resume(RestartMark),
    /// Delete a pool's pod, which a rule replaces or the pool has no use for.
    DeleteRunner(Arc<Pod>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Why {
    /// As in "the API server refused to fail it".
    pub purpose: &'static str,
    /// The rule that asks for it. An action with none only finishes or undoes an earlier one.
    pub rule: Option<Text>,
    /// What has to be true still when it is taken.
    pub evidence: Option<Evidence>,
}

/// What an action was decided from.
#[derive(Clone, Debug, PartialEq)]
pub struct Evidence {
    pub cause: Cause,
    /// The pod that must be unchanged when the action is taken. `None` for a failure, which cannot be undone.
    pub pod: Option<Arc<Pod>>,
}

/// How a pod's failure is kept from being charged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// Mark the pod, and leave the rest to its Job's `podFailurePolicy`.
    JobRule,
    /// Mark the pod, and take off the finalizer by which its Job would count it.
    Untrack,
    /// Its failure would fail its Job, so all the Jobs of its gang are made anew.
    RestartGang,
    /// Its operator's verdict is held, and all its owner's pods are deleted.
    RestartPods,
    /// Mark the pod, keep it `Pending` and delete it, so that its operator makes another and never sees a failure.
    KeepPending,
}

impl Write {
    /// As what a rule asks for. It waits for the rate limit, and is taken only under the same policy.
    pub(super) fn for_rule(self, rule: &Text, finding: &Finding, purpose: &'static str) -> Action {
        let pod = self.replaced_pod().or(finding.pod.as_ref().filter(|_| !finding.failed)).cloned();
        let evidence = Some(Evidence { cause: finding.cause, pod });
        Action { write: self, why: Why { purpose, rule: Some(rule.clone()), evidence } }
    }

    /// As what finishes or undoes an earlier action, whatever the rules and the mode are by now.
    pub(super) fn follow_up(self, purpose: &'static str) -> Action {
        Action { write: self, why: Why { purpose, rule: None, evidence: None } }
    }

    /// The pod that it replaces, if it is not done to the workload as a whole.
    pub fn replaced_pod(&self) -> Option<&Arc<Pod>> {
        match self {
            Self::EndPod { pod, .. }
            | Self::DeletePod { pod, .. }
            | Self::DeleteRunner(pod)
            | Self::Untrack { pod, .. }
            | Self::Withdraw(pod)
            | Self::ForceDelete(pod) => Some(pod),
            _ => None,
        }
    }
}

impl Action {
    /// Deletes a pod or a child, whatever has become of it.
    pub(super) fn stop(object: &Meta) -> Self {
        Write::Stop(object.clone()).follow_up("to delete what is left of it")
    }

    /// It is taken only while the pod that it replaces is unchanged, and this cause holds.
    pub(super) fn resting_on(mut self, cause: Cause) -> Self {
        self.why.evidence = Some(Evidence { cause, pod: self.replaced_pod().cloned() });
        self
    }

    /// Whether both are one step of stopping pods, so that neither has to wait for the other.
    pub fn is_same_step_as(&self, other: &Self) -> bool {
        match (&self.write, &other.write) {
            (Write::Expire(_), Write::Expire(_)) | (Write::LetGo(_), Write::LetGo(_)) => true,
            (Write::Stop(one), Write::Stop(other)) => one.key.kind == Kind::POD && other.key.kind == Kind::POD,
            _ => false,
        }
    }

    pub fn is_started_by_rule(&self) -> bool {
        self.why.rule.is_some()
    }

    pub fn replaced_pod(&self) -> Option<&Arc<Pod>> {
        self.write.replaced_pod()
    }
}
