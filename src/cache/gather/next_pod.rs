//! Collects what bears on a pod that is being created, or on the size of one that has run out of memory.

use std::sync::Arc;

use crate::{
    api::Time,
    cache::{Store, store::family::Orphans},
    policy::{Access, Facts},
    records::{Category, Pod, Workload},
};

/// Whether it is a Job that its gang has made anew, and at which attempt.
fn later_attempt(job: &Workload) -> Option<u32> {
    Some(job.job_terms.as_ref()?.member.as_ref()?.attempt).filter(|attempt| *attempt > 0)
}

impl Store {
    /// `None` if there is no reason to change the pod, which is quick to tell.
    pub fn facts_for_new_pod(
        &self,
        pod: &Pod,
        owner: &Arc<Workload>,
        access: &Arc<Access>,
        now: Time,
    ) -> Option<Facts> {
        let top = self.guarded(owner, Orphans::Wait)?.workload;
        let status_of = |workload: &Workload| self.guard_of(workload)?.status.as_ref();
        let has_remedies = status_of(top)
            .is_some_and(|it| !it.avoided_nodes.is_empty() || !it.more_memory.is_empty() || !it.keep_node.is_empty());
        let of_earlier_runs = self.owner(&top.meta).and_then(|cron_job| status_of(cron_job)?.runs.as_ref());
        let has_a_size = of_earlier_runs.is_some_and(|runs| !runs.more_memory.is_empty());
        let was_retried =
            later_attempt(owner).is_some() || owner.pod_restarts() > 0 || self.count_retried(&owner.meta) > 0;
        if !has_remedies && !has_a_size && !was_retried && self.bad_nodes().is_empty() {
            return None;
        }
        let mut facts = self.facts_above(owner, access);
        let restarts = facts.restarting_gang().map(|(_, terms)| terms.restarts);
        // A gang's restart marks no pod, so until the guard has caught up with it they are all looked at.
        if later_attempt(owner) > restarts || !facts.uncounted_restarts().is_empty() {
            facts = self.facts(&top.meta.key, access, now)?;
        }
        if facts.policy().keeps_nodes() {
            facts.pods.iter_mut().for_each(|each| *each = self.pod_facts(each.pod.clone()));
        }
        self.add_room(pod, &mut facts);
        Some(facts)
    }

    /// Adds to `facts_above` what decides where a pod fits, and how large it may be.
    pub fn add_room(&self, pod: &Pod, facts: &mut Facts) {
        let key = &pod.meta.key;
        facts.limits = self.limits(&key.scope());
        facts.admission = self.admission(&facts.family().cloned().collect::<Vec<_>>(), Category::QueueEntry);
        facts.needs.claims.extend(pod.claims().map(|name| (name.clone(), self.claim_facts(&key.namespace, name))));
        self.add_nodes(&mut facts.needs);
    }
}
