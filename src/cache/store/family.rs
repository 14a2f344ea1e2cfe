//! Who owns whom, and so which guard and which policy cover an object.

use std::sync::Arc;

use crate::{
    api::Text,
    cache::Store,
    policy::{self, Access, Observer, Policy, Selected},
    records::{Category, Guard, Key, Kind, Meta, Namespace, Pod, Scope, Workload},
};

/// The workload whose guard covers an object.
pub struct Guarded<'a> {
    pub workload: &'a Arc<Workload>,
    /// The CronJob that it is a run of.
    pub cron_job: Option<&'a Arc<Workload>>,
}

impl<'a> Guarded<'a> {
    pub fn run_of(schedule: &'a Arc<Workload>, run: &'a Arc<Workload>) -> Self {
        Self { workload: run, cron_job: Some(schedule).filter(|it| has_say_over_parts(it.kind())) }
    }
}

/// A CronWorkflow is only reported on, so its runs have policies of their own, and need not wait for it to be seen.
fn has_say_over_parts(owner: Kind) -> bool {
    !owner.has_runs() || owner == Kind::CRON_JOB
}

/// What to make of a workload whose owner is not in the store.
#[derive(Clone, Copy, PartialEq)]
pub enum Orphans {
    /// A watch will bring its owner, or the garbage collector will delete it.
    Wait,
    /// A dump may simply lack its owner.
    StandAlone,
}

/// Of a longer chain, only the top is judged.
const MAX_OWNERS: usize = 32;
/// The API server cuts a `generateName` to this length.
const MAX_PREFIX: usize = 58;

/// How the names of a Job's pods begin.
pub fn pod_name_prefix(job: &str) -> String {
    format!("{job}-").chars().take(MAX_PREFIX).collect()
}

/// Whether a pod has a name that an operator gives: `<owner>-<role>[-<index>]`, or that of a run's only pod or a driver.
pub fn is_named_after(pod: &Key, owner: &Workload) -> bool {
    let Some(rest) = pod.name.strip_prefix(&format!("{}-", owner.name())) else { return false };
    let role = rest.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('-');
    ["pod", "pod-retry", "driver"].contains(&role)
        || owner.pod_sets.iter().any(|set| set.name.eq_ignore_ascii_case(role))
}

impl Store {
    pub fn owner(&self, of: &Meta) -> Option<&Arc<Workload>> {
        self.get::<Workload>(&of.owner_key()?).filter(|owner| of.belongs_to(&owner.meta))
    }

    /// The top of a workload's chain of owners, or the run just below a CronJob.
    ///
    /// Owner references can form a circle, and the least of its members then stands for it.
    pub fn guarded<'a>(&'a self, mut workload: &'a Arc<Workload>, orphans: Orphans) -> Option<Guarded<'a>> {
        let mut below: Vec<&Arc<Workload>> = Vec::new();
        while let Some(owner) = self.owner(&workload.meta) {
            if owner.kind().has_runs() {
                return Some(Guarded::run_of(owner, workload));
            }
            below.push(workload);
            if let Some(start) = below.iter().position(|each| each.meta.key == owner.meta.key) {
                let least = below.drain(start..).min_by_key(|each| &each.meta.key)?;
                return Some(Guarded { workload: least, cron_job: None });
            }
            if below.len() > MAX_OWNERS {
                return None;
            }
            workload = owner;
        }
        let waits_for_owner =
            workload.meta.owner.as_ref().is_some_and(|it| has_say_over_parts(it.kind)) && orphans == Orphans::Wait;
        (workload.kind().is_guarded() && !waits_for_owner).then_some(Guarded { workload, cron_job: None })
    }

    /// All that is a part of a workload, each before its own parts.
    pub fn children_of(&self, top: &Workload) -> Vec<Arc<Workload>> {
        let parts_of = |parent: &Meta| {
            let owned = |category| self.owned::<Workload>(&parent.key, category);
            let parts = owned(Category::Workload).chain(owned(Category::WorkloadPart));
            // Each has one owner, so a circle can only close at the top.
            let parts: Vec<_> = parts.filter(|it| it.meta.belongs_to(parent) && it.meta.key != top.meta.key).collect();
            parts.into_iter().rev()
        };
        let (mut children, mut to_visit) = (Vec::new(), Vec::from_iter(parts_of(&top.meta)));
        while let Some(child) = to_visit.pop() {
            children.push(child.clone());
            to_visit.extend(parts_of(&child.meta));
        }
        children
    }

    /// Whether a pod is a workload of its own. A single look may not have seen its owner, and then has only the pod to go by.
    pub fn stands_alone(&self, pod: &Pod, access: &Access) -> bool {
        let is_unseen = |owner: &Key| {
            access.observer != Observer::Operator && !access.sees_all(owner.kind) && self.record(owner).is_none()
        };
        let tied = pod.tie_key().and_then(|key| self.get::<Workload>(&key)).filter(|it| pod.is_tied_to(&it.meta));
        pod.runs_once && !pod.gone && tied.is_none() && pod.meta.owner_key().is_none_or(|owner| is_unseen(&owner))
    }

    pub fn guard_of(&self, workload: &Workload) -> Option<&Arc<Guard>> {
        self.get::<Guard>(&workload.meta.key.guard()).filter(|guard| guard.is_of(&workload.meta))
    }

    /// The policies that can apply there.
    pub fn policies_in(&self, scope: &Scope) -> Vec<&Arc<Policy>> {
        self.all(Kind::JOB_POLICY, scope).chain(self.all(Kind::CLUSTER_JOB_POLICY, scope)).collect()
    }

    pub fn namespace(&self, name: &Text) -> Option<&Namespace> {
        self.get::<Namespace>(&Key::cluster_scoped(Kind::NAMESPACE, name)).map(Arc::as_ref)
    }

    pub fn policy_for<'a>(&'a self, guarded: &Guarded<'a>) -> Option<Selected<'a>> {
        let key = &guarded.workload.meta.key;
        policy::select(
            &self.policies_in(&key.scope()),
            guarded.workload,
            guarded.cron_job,
            self.namespace(&key.namespace),
        )
    }

    /// The Job that a pod which is gone belonged to, by the name that the Job controller gives: `<job>[-<index>]-<random>`.
    pub fn job_named_in(&self, pod: &Key) -> Option<&Arc<Workload>> {
        let job = |name: &str| self.get::<Workload>(&Key::new(Kind::JOB, &pod.namespace, &name.into()));
        if let Some(prefix) = pod.name.get(..MAX_PREFIX).filter(|_| pod.name.len() == MAX_PREFIX + 5) {
            let mut jobs = self.named_from(Kind::JOB, &pod.namespace, prefix);
            if let (Some(only), None) = (jobs.next(), jobs.next()) {
                return self.get(&only.meta().key);
            }
        }
        let (base, _) = pod.name.rsplit_once('-').filter(|(_, random)| random.len() == 5)?;
        let indexed =
            || base.rsplit_once('-').filter(|(_, index)| index.parse::<u32>().is_ok()).and_then(|(name, _)| job(name));
        job(base).filter(|job| !job.indexed).or_else(|| indexed().filter(|job| job.indexed))
    }
}
