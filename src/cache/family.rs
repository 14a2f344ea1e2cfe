//! Who owns whom, and so which guard and which policy cover an object.

use std::sync::Arc;

use super::Store;
use crate::{
    api::{Text, guard_name},
    policy::{
        self, Policy,
        facts::{Guard, Key, Kind, Labels, Meta, Namespace, Workload},
    },
};

/// The workload whose guard covers an object.
pub struct Covered<'a> {
    pub workload: &'a Arc<Workload>,
    /// The CronJob that it is a run of.
    pub cron_job: Option<&'a Arc<Workload>>,
}

pub fn guard_key(workload: &Key) -> Key {
    Key::new(Kind::JobGuard, &workload.namespace, &guard_name(workload.kind.name(), &workload.name).into())
}

impl Store {
    pub fn owner(&self, of: &Meta) -> Option<&Arc<Workload>> {
        self.get::<Workload>(&of.owner_key()?).filter(|owner| of.belongs_to(&owner.meta))
    }

    /// `None` if an owner on the way up is missing, unless `adopt` lets an orphan stand for itself.
    pub fn covered<'a>(&'a self, mut workload: &'a Arc<Workload>, adopt: bool) -> Option<Covered<'a>> {
        loop {
            match self.owner(&workload.meta) {
                Some(owner) if owner.kind() == Kind::CronJob => {
                    return Some(Covered { workload, cron_job: Some(owner) });
                }
                Some(owner) => workload = owner,
                None => {
                    return (workload.kind().is_guarded() && (adopt || workload.meta.owner.is_none()))
                        .then_some(Covered { workload, cron_job: None });
                }
            }
        }
    }

    pub fn guard_of(&self, workload: &Workload) -> Option<&Arc<Guard>> {
        self.get::<Guard>(&guard_key(&workload.meta.key)).filter(|guard| guard.workload_uid == workload.meta.uid)
    }

    /// The policies that can apply in a namespace.
    pub fn policies_in(&self, namespace: &Text) -> impl Iterator<Item = &Arc<Policy>> {
        self.all(Kind::JobPolicy, namespace).chain(self.all(Kind::ClusterJobPolicy, &Text::EMPTY))
    }

    pub fn namespace(&self, name: &Text) -> Option<&Arc<Namespace>> {
        self.get(&Key::new(Kind::Namespace, &Text::EMPTY, name))
    }

    /// The policy in force, and whether it came by way of the CronJob.
    pub fn policy_for(&self, covered: &Covered) -> Option<(&Arc<Policy>, bool)> {
        let name = &covered.workload.meta.key.namespace;
        // Every namespace has this label, so a dump without Namespaces can still be selected by name.
        let implied = || Labels([("kubernetes.io/metadata.name".into(), name.clone())].into());
        let labels = self.namespace(name).map_or_else(
            || std::borrow::Cow::Owned(implied()),
            |namespace| std::borrow::Cow::Borrowed(&namespace.labels),
        );
        let select = |workload: &Arc<Workload>| policy::select(self.policies_in(name), workload, &labels);
        let (policy, inherited) = covered
            .cron_job
            .and_then(select)
            .map(|policy| (policy, true))
            .or_else(|| Some((select(covered.workload)?, false)))?;
        let spared = covered.cron_job.into_iter().chain([covered.workload]).any(|workload| policy.spares(workload));
        (!spared).then_some((policy, inherited))
    }

    /// The Job that a pod which is gone belonged to, by the name that the Job controller gives: `<job>[-<index>]-<random>`.
    pub fn job_named_in(&self, pod: &Key) -> Option<&Arc<Workload>> {
        let job = |name: &str| self.get::<Workload>(&Key::new(Kind::Job, &pod.namespace, &name.into()));
        let (base, _) = pod.name.rsplit_once('-').filter(|(_, random)| random.len() == 5)?;
        let indexed =
            || base.rsplit_once('-').filter(|(_, index)| index.parse::<u32>().is_ok()).and_then(|(name, _)| job(name));
        job(base).filter(|job| !job.indexed).or_else(|| indexed().filter(|job| job.indexed))
    }
}
