//! A workload of any kind, in the one shape that the policy module knows.

use std::sync::LazyLock;

use internment::ArcIntern;

use super::{CronTerms, Fingerprint, GangTerms, Guard, JobTerms, Kind, Labels, Meta, Pod, PodPhase, PodShape};
use crate::api::{JobGuard, JobGuardSpec, Parked, PodRestart, RestartMark, Revision, Text, Time, WorkloadRef};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workload {
    pub meta: Meta,
    pub api_version: Text,
    pub generation: i64,
    /// When anything but its status was last written, if `managedFields` say.
    pub edited: Time,
    pub labels: Labels,
    pub ignored: bool,
    pub release_requested: bool,
    pub parked: Option<Box<Parked>>,
    pub revision: Option<Box<Revision>>,
    pub suspended: bool,
    /// Whether its owner has asked for it to be suspended since we suspended it.
    pub suspended_by_owner: bool,
    /// A controller other than the kind's own operator.
    pub managed_by: Text,
    pub pod_sets: Vec<PodSet>,
    pub fingerprint: Fingerprint,
    /// The `activeDeadlineSeconds` of a Job or of one of Kubeflow's kinds, or of a CronJob's runs.
    pub deadline: Option<u32>,
    /// Whether its pods' names hold an index.
    pub indexed: bool,
    /// The fewest pods that it should have now, if it is not suspended.
    pub desired_pods: u32,
    /// Whether nothing says how many pods it should have, as with a workflow.
    pub has_pods_on_demand: bool,
    pub progress: Progress,
    pub abilities: Abilities,
    /// Of a CronJob.
    pub cron_terms: Option<Box<CronTerms>>,
    /// Of a Job.
    pub job_terms: Option<Box<JobTerms>>,
    /// Of a workload that restarts its Jobs together.
    pub gang_terms: Option<Box<GangTerms>>,
    pub remarks: Option<Box<Remarks>>,
}

/// What few workloads have, kept apart so that the others stay small.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Remarks {
    /// Why its kind's declaration cannot read it. Nothing is then known of it but its metadata.
    pub error: Text,
    /// Whether its own status says that it waits for its turn.
    pub is_queued: bool,
    /// What its operator says of its wait, or of an error.
    pub message: Text,
    /// The API server's refusal of its pods, as its own status has it.
    pub refusal: Text,
    /// The failure that we have asked for, while it has not ended.
    pub told_to_fail: Option<End>,
    /// Its annotation, as it was written.
    pub progress_timeout: Text,
    /// A digest of what its own status says of its progress.
    pub heartbeat: Text,
    pub restart: Option<RestartMark>,
    /// The setting with which its operator retries it, if we cannot.
    pub own_retries: Text,
    pub pod_restart: Option<Box<PodRestart>>,
    /// The UID of a failed pod, if all its other nodes were alive after that failure.
    pub nodes_answered: Text,
    /// Of an Argo Workflow: those that have a pod and have not ended, in the order of their IDs.
    pub steps: Vec<Step>,
    /// The names of its operator's own locks, such as Argo's mutexes.
    pub locks_held: Vec<Text>,
    pub locks_awaited: Vec<Text>,
    /// The state that its operator reports, if its kind's declaration does not know that one.
    pub unknown_state: Text,
    /// The same, if that is one which its operator leaves within minutes.
    pub passing_state: Text,
    /// Present if it can go on with fewer pods than it asks for.
    pub minimum: Option<Minimum>,
    /// Whether what its work prints reaches the log of none of its containers.
    pub has_no_output: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub id: Text,
    pub is_pending: bool,
    pub has_exit_code: bool,
    pub can_run_again: bool,
}

/// The fewest pods with which a workload can go on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Minimum {
    pub pods: u32,
    pub by_role: Vec<(Text, u32)>,
}

impl Minimum {
    /// `None` unless it leaves one of `asked_for` pods to spare.
    pub fn below(self, asked_for: u32) -> Option<Self> {
        let of_roles = self.by_role.iter().map(|(_, count)| *count).fold(0, u32::saturating_add);
        (self.pods.max(of_roles).max(1) < asked_for).then_some(self)
    }

    /// Kubeflow writes a role in lower case on its pods. A pod that names no role may have any.
    pub fn is_met_by(&self, pods: &[&Pod]) -> bool {
        let in_role =
            |role: &Text| pods.iter().filter(|pod| pod.role.is_empty() || pod.role.eq_ignore_ascii_case(role)).count();
        pods.len() >= self.pods as usize && self.by_role.iter().all(|(role, count)| in_role(role) >= *count as usize)
    }
}

static NO_REMARKS: LazyLock<Remarks> = LazyLock::new(Remarks::default);

/// What the workload's own status says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    /// Whether its operator has written any status.
    pub seen: bool,
    pub started: Time,
    /// When its operator took it up, as nearly as can be told.
    pub taken_up: Time,
    /// Present while the status says that it is suspended.
    pub suspended: Option<Time>,
    pub resumed: Time,
    /// Of a CronJob: when a run last succeeded. That run may be gone.
    pub last_success: Time,
    pub active: u32,
    pub running: bool,
    pub failed: u32,
    pub end: Option<Box<End>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct End {
    pub failed: bool,
    pub reason: Text,
    pub message: Text,
    pub time: Time,
}

/// What can safely be done to a workload.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Abilities {
    /// Why `Fail` is not safe.
    pub no_fail: Option<&'static str>,
    /// Why `Park` is not safe.
    pub no_park: Option<&'static str>,
    /// Whether `Fail` only tells its operator, which then stops its pods in its own way.
    pub stops_itself: bool,
    /// Whether its pod templates can be corrected in place.
    pub editable: bool,
    pub deletion: Deletion,
    pub restart: Restart,
    /// Whether its operator fails it for a pod that is being deleted, even if that pod's `restartPolicy` is not `Never`.
    pub fails_for_any_deleted_pod: bool,
    /// Why `restart` is not safe for this very workload.
    pub no_restart: Option<&'static str>,
}

/// How a pod that had started is replaced before its operator counts it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Restart {
    #[default]
    None,
    /// The operator's verdict is refused while all the pods are deleted.
    HoldVerdict,
    /// The operator acts before it writes, so the pod is shown to it as `Pending`, and is then deleted.
    KeepPending,
}

/// Which of its own pods an operator makes again, at no charge, when they are deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Deletion {
    #[default]
    None,
    /// Only one that has not started: any other may count as a failure.
    Unstarted,
    /// Also a worker that has failed.
    UnstartedOrFailedWorker,
    /// Any whose role is not this one.
    AnyRoleBut(&'static str),
    /// A runner of one of our pools, which has no budget to be charged to.
    Runner,
}

/// How a Job, or a template for Jobs, stands toward the `podFailurePolicy` rule for `jobwarden.dev/Retry`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protection {
    /// Its own `podFailurePolicy` ignores that condition.
    Ignores,
    /// Its own `podFailurePolicy` does something else on that condition, as the JobSet recipe does.
    Names,
    /// It has no such rule.
    NoRule,
    ManagedElsewhere,
}

impl Protection {
    pub fn names_retry(self) -> bool {
        matches!(self, Self::Ignores | Self::Names)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodSet {
    pub name: Text,
    /// How many run at once.
    pub count: u32,
    /// Workloads of the same shape share one.
    pub shape: ArcIntern<PodShape>,
    /// Present if these pods are run by a Job.
    pub protection: Option<Protection>,
}

pub fn pods_at_once(sets: &[PodSet]) -> u32 {
    sets.iter().map(|set| set.count).fold(0, u32::saturating_add)
}

impl Workload {
    /// A pod that belongs to no workload, as one of its own.
    pub fn of_pod(pod: &Pod) -> Self {
        let (details, bare) = (pod.details(), pod.details().bare.as_deref());
        let end = matches!(pod.phase, PodPhase::Succeeded | PodPhase::Failed).then(|| End {
            failed: pod.phase == PodPhase::Failed,
            reason: details.reason.clone(),
            message: details.message.clone(),
            time: pod.ended(),
        });
        Self {
            meta: pod.meta.clone(),
            api_version: "v1".into(),
            labels: bare.map(|bare| bare.labels.clone()).unwrap_or_default(),
            ignored: bare.is_some_and(|bare| bare.ignored),
            progress: Progress { seen: true, started: pod.started, end: end.map(Box::new), ..Progress::default() },
            ..Self::default()
        }
    }

    /// As much of a workload as its guard tells.
    pub fn named_in(guard: &Guard) -> Option<Self> {
        let meta = Meta { key: guard.meta.owner_key()?, uid: guard.workload_uid.clone()?, ..Meta::default() };
        Some(Self {
            meta,
            api_version: guard.api_version.clone(),
            labels: guard.copied_labels.clone(),
            ..Self::default()
        })
    }

    pub fn name(&self) -> &Text {
        &self.meta.key.name
    }

    /// As the command line takes it, such as `job/train`.
    pub fn kind_and_name(&self) -> String {
        format!("{}/{}", self.kind().to_string().to_lowercase(), self.name())
    }

    pub fn kind(&self) -> Kind {
        self.meta.key.kind
    }

    pub fn end(&self) -> Option<&End> {
        self.progress.end.as_deref()
    }

    /// When its `activeDeadlineSeconds` are over.
    pub fn deadline_at(&self) -> Option<Time> {
        Some(self.progress.started.or(self.meta.created) + i64::from(self.deadline?))
    }

    /// Whether it ends whatever becomes of its pods. A suspension does not count: the Job controller looks for failures first.
    pub fn stops_anyway(&self, now: Time) -> bool {
        self.end().is_some() || self.meta.is_deleting() || self.deadline_at().is_some_and(|at| at <= now)
    }

    /// Whether its operator makes this pod again by itself when it is lost, and goes on.
    pub fn replaces_alone(&self, pod: &Pod) -> bool {
        let is_restartable = pod.restarts_on_failure || !pod.runs_once;
        is_restartable && self.job_terms.is_none() && !self.abilities.fails_for_any_deleted_pod
    }

    /// Whether none of its own pods can end before they all run.
    pub fn needs_all_pods(&self) -> bool {
        let talk_to_each_other = match &self.job_terms {
            Some(terms) => self.indexed && terms.has_subdomain && terms.completions <= Some(self.pods_at_once()),
            None => !self.has_pods_on_demand,
        };
        talk_to_each_other && self.remarks().minimum.is_none()
    }

    /// Whether its pods are a pipeline's steps, and can be run again.
    pub fn runs_steps(&self) -> bool {
        self.has_pods_on_demand && self.abilities.restart != Restart::None
    }

    pub fn step_of(&self, pod: &Pod) -> Option<&Step> {
        let steps = &self.remarks().steps;
        steps.get(steps.binary_search_by(|step| step.id.cmp(&pod.details().step)).ok()?)
    }

    pub fn is_restarting_pods(&self) -> bool {
        self.remarks().pod_restart.as_ref().is_some_and(|mark| mark.cleared.is_none())
    }

    /// How often we have restarted all its pods.
    pub fn pod_restarts(&self) -> u32 {
        self.remarks().pod_restart.as_ref().map_or(0, |mark| mark.count)
    }

    pub fn remarks(&self) -> &Remarks {
        self.remarks.as_deref().unwrap_or_else(|| &NO_REMARKS)
    }

    pub fn remarks_mut(&mut self) -> &mut Remarks {
        self.remarks.get_or_insert_default()
    }

    pub fn revision_number(&self) -> u32 {
        self.revision.as_ref().map_or(1, |revision| revision.number)
    }

    pub fn pods_at_once(&self) -> u32 {
        pods_at_once(&self.pod_sets)
    }

    /// Of a Job itself, as opposed to a template for Jobs.
    pub fn protection(&self) -> Option<Protection> {
        if self.kind() == Kind::JOB { self.pod_sets.first()?.protection } else { None }
    }

    /// Its guard, with no status yet.
    pub fn new_guard(&self) -> JobGuard {
        let workload = WorkloadRef {
            api_version: self.api_version.clone(),
            kind: self.kind().name.into(),
            name: self.name().clone(),
            uid: self.meta.uid.clone(),
        };
        let key = self.meta.key.guard();
        let mut guard = JobGuard::new(&key.name, JobGuardSpec { workload });
        guard.metadata.namespace = Some(key.namespace.to_string());
        guard
    }

    pub fn queue_name(&self) -> Option<&Text> {
        self.labels.get("kueue.x-k8s.io/queue-name")
    }

    pub fn queue_priority_class(&self) -> Option<&Text> {
        self.labels.get("kueue.x-k8s.io/priority-class")
    }
}
