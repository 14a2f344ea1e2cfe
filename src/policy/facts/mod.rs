//! Everything that a decision is made from.

mod cluster;
mod kind;
mod meta;
mod pod;
mod workload;

use std::sync::Arc;

pub use cluster::*;
pub use kind::{Kind, Kinds};
pub use meta::*;
pub use pod::*;
pub use workload::*;

use super::{Operator, Policy};
use crate::api::{GuardStatus, Memory, Time};

/// Who is looking, which decides what is made of a finding whose start is not on record.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Viewer {
    /// Sees findings begin, so it times them from first sight.
    #[default]
    Operator,
    /// Looks once, so it estimates.
    Snapshot,
    /// Looks once at limits that are not applied yet, and shows what they will come to.
    Preview,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Sight {
    pub viewer: Viewer,
    /// The kinds of which we have every object, so that absence is evidence.
    pub complete: Kinds,
    /// The kinds that exist but could not be read.
    pub hidden: Kinds,
    /// Whether so many nodes are lost that the control plane is more likely cut off.
    pub partitioned: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub workload: Arc<Workload>,
    /// Absent when no policy selects the workload. What we did to it earlier is still seen through.
    pub policy: Option<Arc<Policy>>,
    /// The guard's status after the last pass.
    pub previous: Option<Arc<GuardStatus>>,
    /// Workloads between this one and its pods, such as a JobSet's Jobs.
    pub children: Vec<Arc<Workload>>,
    pub pods: Vec<PodFacts>,
    /// About the workload and its children, oldest first.
    pub events: Vec<Arc<Event>>,
    pub admission: Option<Arc<Gate>>,
    pub gang: Option<Arc<Gate>>,
    pub limits: Limits,
    /// The kind's own operator first.
    pub operators: Vec<Operator>,
    /// When that operator last took up a workload no younger than this one.
    pub backlog: Time,
    /// A CronJob's runs, oldest first.
    pub runs: Vec<Facts>,
    /// Of a run: its CronJob.
    pub schedule: Option<Schedule>,
    pub sight: Sight,
}

#[derive(Clone, Debug)]
pub struct Schedule {
    pub cron_job: Arc<Workload>,
    pub status: Option<Arc<GuardStatus>>,
}

static NO_MEMORY: Memory = Memory::EMPTY;

/// What a guard remembers, if there is one.
pub fn memory_of(status: Option<&GuardStatus>) -> &Memory {
    status.map_or(&NO_MEMORY, |status| &status.memory)
}

impl Facts {
    pub fn policy(&self) -> &Policy {
        self.policy.as_deref().unwrap_or_else(|| Policy::none())
    }

    pub fn memory(&self) -> &Memory {
        memory_of(self.previous.as_deref())
    }

    pub fn pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.pods.iter().map(|facts| &facts.pod)
    }

    /// The workload and its children.
    pub fn family(&self) -> impl Iterator<Item = &Arc<Workload>> {
        std::iter::once(&self.workload).chain(&self.children)
    }

    pub fn owner_of(&self, pod: &Pod) -> Option<&Arc<Workload>> {
        self.family().find(|workload| pod.meta.belongs_to(&workload.meta))
    }

    /// Whether the pod has failed, and is replaced only once someone deletes it.
    pub fn is_left_in_place(&self, pod: &Pod) -> bool {
        let keeps = |owner: &Arc<Workload>| owner.abilities.deletion == Deletion::UnstartedOrFailedWorker;
        pod.phase == PodPhase::Failed && !pod.gone && !pod.meta.is_deleting() && self.owner_of(pod).is_some_and(keeps)
    }

    /// A TrainJob has no template of its own: its JobSet has what the runtime made of it.
    pub fn pod_sets(&self) -> &[PodSet] {
        let job_set = self.children.iter().find(|child| child.kind() == Kind::JobSet);
        &job_set.unwrap_or(&self.workload).pod_sets
    }

    pub fn is_under_kueue(&self) -> bool {
        self.admission.is_some() || self.workload.queue_name().is_some()
    }

    /// The start of something that is true now, when all that is on record is a time before it began.
    pub fn first_seen(&self, estimate: Time, now: Time) -> Time {
        if self.sight.viewer == Viewer::Operator { now } else { estimate.or(now).min(now) }
    }
}
