//! Whether a workload has the pods that it should have.

use std::sync::Arc;

use super::Facts;
use crate::records::{Kind, Pod, PodPhase, PodSource, Workload};

pub fn is_at_work(workload: &Workload) -> bool {
    workload.end().is_none() && !workload.suspended && !workload.meta.is_deleting()
}

impl Facts {
    /// A workload's own status is believed when its pods cannot be seen, or when it runs on another's.
    pub fn is_running(&self) -> bool {
        let by_status = !self.access.sees_all(Kind::POD) || self.workload.desired_pods == 0;
        self.pods().any(|pod| pod.is_working()) || by_status && self.family().any(|workload| workload.progress.running)
    }

    /// The Jobs that run the workload's pods, which may be the workload itself.
    pub fn active_jobs(&self) -> impl Iterator<Item = &Workload> {
        self.family()
            .map(|workload| &**workload)
            .filter(|workload| workload.kind() == Kind::JOB && is_at_work(workload))
    }

    /// Those that have succeeded, but for ones whose gang has since been restarted and does their work again.
    pub fn succeeded_pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        let restarts = self.restarting_gang().map_or(0, |(_, terms)| terms.restarts);
        let attempt_of = |pod: &Pod| {
            let job = self.owner_of(pod).filter(|job| pod.meta.belongs_to(&job.meta))?;
            Some(job.job_terms.as_ref()?.member.as_ref()?.attempt)
        };
        let succeeded = self.pods().filter(|pod| pod.phase == PodPhase::Succeeded);
        succeeded.filter(move |pod| restarts == 0 || attempt_of(pod) == Some(restarts))
    }

    /// How many pods the workload and its children should have and do not.
    pub fn missing_pods(&self) -> u32 {
        let owners = self.family().filter(|workload| is_at_work(workload));
        let has_children = !self.children.is_empty();
        // A parent whose children make all the pods wants none of its own.
        let delegates = |workload: &Workload| {
            has_children && !matches!(workload.kind().pod_source, PodSource::Operator | PodSource::Parts)
        };
        let wanted: u64 =
            owners.filter(|workload| !delegates(workload)).map(|workload| u64::from(workload.desired_pods)).sum();
        let is_jobs = |pod: &Pod| pod.meta.owner.as_ref().is_some_and(|owner| owner.kind == Kind::JOB);
        let present = if self.access.sees_all(Kind::POD) {
            // A Job's own count already leaves out what has succeeded.
            self.pods().filter(|pod| pod.is_live() || pod.phase == PodPhase::Succeeded && !is_jobs(pod)).count() as u64
        } else {
            self.family().map(|workload| u64::from(workload.progress.active)).sum()
        };
        wanted.saturating_sub(present).try_into().unwrap_or(u32::MAX)
    }
}
