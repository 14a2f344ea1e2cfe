//! Collects the facts about one workload from the store.

use std::sync::Arc;

use super::{Store, family::Covered};
use crate::{
    api::{Text, Time},
    policy::{
        self, Operator,
        facts::{
            Event, Facts, Gate, Key, Kind, Limits, Meta, Owner, Pod, PodFacts, PodPhase, Schedule, Sight, Viewer,
            Workload,
        },
        liveness,
        pool::Pool,
    },
};

impl Store {
    /// `None` if there is no such workload, or if another's guard covers it.
    pub fn facts(&self, key: &Key, sight: Sight, now: Time) -> Option<Facts> {
        let workload = self.get::<Workload>(key)?;
        let covered = self
            .covered(workload, sight.viewer != Viewer::Operator)
            .filter(|covered| covered.workload.meta.key == *key)?;
        let mut facts = self.gather(&covered, sight, now);
        if key.kind == Kind::CronJob {
            let runs =
                self.owned::<Workload>(key, Kind::Job..=Kind::Job).filter(|run| run.meta.belongs_to(&workload.meta));
            facts.runs =
                runs.map(|run| self.gather(&Covered { workload: run, cron_job: Some(workload) }, sight, now)).collect();
            facts.runs.sort_by_key(|run| run.workload.meta.created);
        }
        Some(facts)
    }

    /// The facts that take no walk through a workload's children, which is all that the webhooks may spend.
    pub fn outline(&self, covered: &Covered, sight: Sight) -> Facts {
        let status_of = |workload: &Workload| self.guard_of(workload).and_then(|guard| guard.status.clone());
        let policy = self.policy_for(covered);
        let cron_job = covered.cron_job.filter(|_| policy.is_some_and(|(_, inherited)| inherited));
        Facts {
            workload: covered.workload.clone(),
            policy: policy.map(|(policy, _)| policy.clone()),
            previous: status_of(covered.workload),
            schedule: cron_job.map(|cron_job| Schedule { cron_job: cron_job.clone(), status: status_of(cron_job) }),
            sight: Sight { partitioned: self.is_partitioned(), ..sight },
            ..Facts::default()
        }
    }

    fn gather(&self, covered: &Covered, sight: Sight, now: Time) -> Facts {
        let (top, key) = (covered.workload, &covered.workload.meta.key);
        let mut facts = self.outline(covered, sight);
        if key.kind != Kind::CronJob {
            self.add_children(top, &mut facts.children);
        }
        let family: Vec<_> = facts.family().cloned().collect();
        for member in &family {
            // A JobSet's restart leaves pods of an earlier Job of the same name, and their ends still count.
            let is_ours = |pod: &&Arc<Pod>| {
                pod.meta.belongs_to(&member.meta)
                    || member != top && pod.has_ended() && pod.meta.created >= top.meta.created
            };
            let pods = self.owned::<Pod>(&member.meta.key, Kind::Pod..=Kind::Pod).filter(is_ours);
            facts.pods.extend(pods.map(|pod| self.pod_facts(pod.clone())));
            if member.kind() == Kind::Job && top.end().is_some_and(|end| end.failed) {
                let vanished = self.vanished_pods(member, &facts.pods);
                facts.pods.extend(vanished);
            }
        }
        facts.events = self.events_about(family.iter().map(|member| &member.meta));
        facts.admission = self.gate(&family, Kind::KueueWorkload..=Kind::KueueWorkload);
        facts.gang =
            self.gate(&family, Kind::VolcanoGroup..=Kind::SchedulerGroup).or_else(|| self.gang_named_by(&facts.pods));
        facts.limits = self.limits(&key.namespace);
        facts.operators = self.operators(&facts);
        if facts.operators.first().is_some_and(|operator| now >= top.meta.created + operator.timeout)
            && top.end().is_none()
            && policy::may_be_owed(&facts)
        {
            let older = self
                .all::<Workload>(key.kind, &Text::EMPTY)
                .filter(|peer| peer.meta.created <= top.meta.created && peer.meta.key != *key);
            facts.backlog = older.map(|peer| peer.progress.taken_up).max().unwrap_or_default().min(now);
        }
        facts
    }

    pub fn pool_facts(&self, pool: &Pool, pods: impl Iterator<Item = Arc<Pod>>, sight: Sight) -> Facts {
        let meta = &pool.workload.meta;
        Facts {
            workload: pool.workload.clone(),
            policy: Some(pool.policy.clone()),
            pods: pods.filter(|pod| pod.meta.belongs_to(meta)).map(|pod| self.pod_facts(pod)).collect(),
            limits: self.limits(&meta.key.namespace),
            sight,
            ..Facts::default()
        }
    }

    fn add_children(&self, parent: &Workload, children: &mut Vec<Arc<Workload>>) {
        let owned = self.owned::<Workload>(&parent.meta.key, Kind::Job..=Kind::RayCluster);
        for child in owned.filter(|child| child.meta.belongs_to(&parent.meta)) {
            children.push(child.clone());
            self.add_children(child, children);
        }
    }

    pub fn events_about<'a>(&self, objects: impl IntoIterator<Item = &'a Meta>) -> Vec<Arc<Event>> {
        let mut events = Vec::new();
        for meta in objects {
            events.extend(
                self.owned::<Event>(&meta.key, Kind::Event..=Kind::Event)
                    .filter(|event| event.meta.belongs_to(meta))
                    .cloned(),
            );
        }
        events.sort_by_key(|event| (event.last, event.first, event.meta.version));
        events
    }

    pub fn pod_facts(&self, pod: Arc<Pod>) -> PodFacts {
        let node = self.get(&Key::new(Kind::Node, &Text::EMPTY, &pod.node)).cloned();
        PodFacts { events: self.events_about([&pod.meta]), node, pod }
    }

    /// A Job's pods of which only Events are left.
    fn vanished_pods(&self, job: &Arc<Workload>, known: &[PodFacts]) -> Vec<PodFacts> {
        let key = &job.meta.key;
        let known: std::collections::HashSet<_> = known.iter().map(|each| each.pod.name()).collect();
        let is_vanished = |pod: &&Key| {
            !known.contains(&pod.name)
                && self.record(pod).is_none()
                && self.job_named_in(pod).is_some_and(|named| named.meta.key == *key)
        };
        let recall = |pod: &Key| {
            let owner = Some(Owner { kind: Kind::Job, name: key.name.clone(), uid: job.meta.uid.clone() });
            let mut meta = Meta { key: pod.clone(), owner, ..Meta::default() };
            let mut events = self.events_about([&meta]);
            events.retain(|event| event.first >= job.meta.created);
            meta.created = events.iter().map(|event| event.first).min()?;
            let node =
                events.iter().map(|event| &event.node).find(|node| !node.is_empty()).cloned().unwrap_or_default();
            Some(PodFacts {
                pod: Arc::new(Pod { meta, node, phase: PodPhase::Vanished, gone: true, ..Pod::default() }),
                events,
                node: None,
            })
        };
        self.pods_with_events(&key.namespace, &format!("{}-", key.name))
            .into_iter()
            .filter(is_vanished)
            .filter_map(recall)
            .collect()
    }

    fn gate(&self, family: &[Arc<Workload>], kinds: std::ops::RangeInclusive<Kind>) -> Option<Arc<Gate>> {
        let of = |member: &Arc<Workload>| {
            let gates =
                self.owned::<Gate>(&member.meta.key, kinds.clone()).filter(|gate| gate.meta.belongs_to(&member.meta));
            gates.max_by_key(|gate| (!gate.meta.is_deleting(), gate.meta.created)).cloned()
        };
        family.iter().find_map(of)
    }

    fn gang_named_by(&self, pods: &[PodFacts]) -> Option<Arc<Gate>> {
        let pod = pods.iter().map(|each| &each.pod).find(|pod| !pod.details().gang.is_empty())?;
        [Kind::VolcanoGroup, Kind::SchedulerGroup]
            .into_iter()
            .find_map(|kind| self.get(&Key::new(kind, &pod.meta.key.namespace, &pod.details().gang)))
            .cloned()
    }

    fn limits(&self, namespace: &Text) -> Limits {
        Limits {
            ranges: self.all(Kind::LimitRange, namespace).cloned().collect(),
            quotas: self.all(Kind::ResourceQuota, namespace).cloned().collect(),
            runtime_classes: self.all(Kind::RuntimeClass, &Text::EMPTY).cloned().collect(),
        }
    }

    fn operators(&self, facts: &Facts) -> Vec<Operator> {
        let own = facts.workload.kind();
        let kinds = [
            Some(own),
            (own == Kind::TrainJob).then_some(Kind::JobSet),
            facts.admission.as_ref().map(|_| Kind::KueueWorkload),
        ];
        let operator = |kind| {
            Some(
                liveness::probe_for(self.all(Kind::OperatorProbe, &Text::EMPTY), kind, &facts.workload.api_version)?
                    .operator(kind),
            )
        };
        kinds.into_iter().flatten().filter_map(operator).collect()
    }
}
