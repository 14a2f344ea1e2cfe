//! Collects the facts about one workload from the store.

mod needs;
mod next_pod;
mod nodes;

use std::{collections::HashSet, sync::Arc};

use super::{
    Store,
    store::family::{Guarded, Orphans, is_named_after, pod_name_prefix},
};
use crate::{
    api::{Text, Time},
    policy::{
        self, Access, Children, Facts, Observer, Schedule,
        liveness::{self, Operator, Probe},
        pool::Pool,
        report::output,
    },
    records::{Admission, Category, Event, Key, Kind, Limits, Meta, Owner, Pod, PodFacts, PodPhase, Scope, Workload},
};

fn bare_facts(pod: &Arc<Pod>) -> PodFacts {
    PodFacts { pod: pod.clone(), ..PodFacts::default() }
}

impl Store {
    /// `None` if there is no such workload, or if another's guard covers it.
    pub fn facts(&self, key: &Key, access: &Arc<Access>, now: Time) -> Option<Facts> {
        if key.kind == Kind::POD {
            return self.facts_of_bare_pod(self.get(key)?, access, now);
        }
        let workload = self.get::<Workload>(key)?;
        let orphans = if access.observer == Observer::Operator { Orphans::Wait } else { Orphans::StandAlone };
        let guarded = self.guarded(workload, orphans).filter(|guarded| guarded.workload.meta.key == *key)?;
        let mut facts = self.gather(&guarded, access, now);
        if key.kind.has_runs() {
            let runs =
                self.owned::<Workload>(key, Category::Workload).filter(|run| run.meta.belongs_to(&workload.meta));
            facts.runs = runs.map(|run| self.gather(&Guarded::run_of(workload, run), access, now)).collect();
            facts.runs.sort_by_key(|run| run.workload.meta.created);
        }
        Some(facts)
    }

    /// The facts about the workload of this name that was deleted last, if that was a moment ago.
    pub fn facts_of_departed(&self, key: &Key, access: &Arc<Access>, now: Time) -> Option<Facts> {
        let record = self.departed.get(key)?;
        if let Some(pod) = record.as_::<Pod>() {
            return self.facts_of_bare_pod(&Arc::new(Pod { gone: false, ..Pod::clone(pod) }), access, now);
        }
        Some(self.gather(&self.guarded(record.as_::<Workload>()?, Orphans::StandAlone)?, access, now))
    }

    fn facts_of_bare_pod(&self, pod: &Arc<Pod>, access: &Arc<Access>, now: Time) -> Option<Facts> {
        let workload = self.stands_alone(pod, access).then(|| Arc::new(Workload::of_pod(pod)))?;
        let mut facts = self.outline(&Guarded { workload: &workload, cron_job: None }, access, now);
        facts.pods = vec![self.pod_facts(pod.clone())];
        output::recall(&mut facts);
        facts.gang = self.gang_named_by(&facts);
        if workload.end().is_none() {
            facts.needs = self.needs(&facts);
        }
        Some(facts)
    }

    /// The facts about whatever this workload is a part of, with only the pods that were retried last, and
    /// its own latest success.
    ///
    /// The webhooks cannot spend a walk through all the pods.
    pub fn facts_above(&self, workload: &Arc<Workload>, access: &Arc<Access>) -> Facts {
        let mut facts = match self.guarded(workload, Orphans::Wait) {
            Some(guarded) => self.outline(&guarded, access, Time::UNKNOWN),
            // A Job whose own owner cannot be seen has no policy, but what we did to it is still seen through.
            None => Facts { workload: workload.clone(), access: access.clone(), ..Facts::default() },
        };
        facts.children = Children::new(self.children_of(&facts.workload));
        let retried = facts.family().flat_map(|member| self.latest_retried(&member.meta));
        facts.pods = retried.map(bare_facts).collect();
        let all_retried: u32 = facts.family().map(|member| self.count_retried(&member.meta)).sum();
        facts.unlisted_retries = all_retried.saturating_sub(facts.pods.len() as u32);
        // A Job with no `completions` makes no pod after a success, and its status shows that only a second later.
        let is_work_queue = workload.job_terms.as_ref().is_some_and(|terms| terms.completions.is_none());
        facts.pods.extend(self.latest_success(&workload.meta).filter(|_| is_work_queue).map(bare_facts));
        facts.operators = self.operators(&facts);
        self.list_retries_if_short(&mut facts, 0);
        facts
    }

    /// Lists every retried pod, unless more than `spoken_for` retries are left even if the guard has counted none of them.
    /// Returns whether it has.
    pub fn list_retries_if_short(&self, facts: &mut Facts, spoken_for: u32) -> bool {
        let has_rule_budgets = facts.policy().rules.iter().any(|rule| rule.max_retries.is_some());
        let is_short = has_rule_budgets || policy::unused_retries(facts) <= spoken_for;
        if is_short && facts.unlisted_retries > 0 {
            let retried: Vec<_> = facts.family().flat_map(|member| self.all_retried(&member.meta)).collect();
            facts.pods.retain(|each| !each.pod.has_retry_mark());
            facts.pods.extend(retried.into_iter().map(bare_facts));
            facts.unlisted_retries = 0;
        }
        is_short
    }

    fn outline(&self, guarded: &Guarded, access: &Arc<Access>, now: Time) -> Facts {
        let status_of = |workload: &Arc<Workload>| self.guard_of(workload).and_then(|guard| guard.status.clone());
        let selected = self.policy_for(guarded);
        let cron_job = selected.as_ref().and_then(|selected| selected.inherited_from);
        let recall = |workload| policy::with_recalled_revision(workload, status_of(workload).as_deref(), now);
        Facts {
            workload: recall(guarded.workload),
            policy: selected.as_ref().map(|selected| selected.policy.clone()),
            previous: status_of(guarded.workload),
            schedule: cron_job.map(|cron_job| Schedule { cron_job: recall(cron_job), status: status_of(cron_job) }),
            zones: self.zones().clone(),
            access: access.clone(),
            ..Facts::default()
        }
    }

    fn gather(&self, guarded: &Guarded, access: &Arc<Access>, now: Time) -> Facts {
        let (top, key) = (guarded.workload, &guarded.workload.meta.key);
        let mut facts = self.outline(guarded, access, now);
        if !key.kind.has_runs() {
            facts.children = Children::new(self.children_of(top));
        }
        let family: Vec<_> = facts.family().cloned().collect();
        for member in &family {
            // A JobSet's restart leaves pods of an earlier Job of the same name, and their ends still count.
            let is_ours = |pod: &&Arc<Pod>| {
                if pod.tie_key().is_some_and(|tied| tied == member.meta.key) {
                    let is_a_members = pod.meta.belongs_to(&top.meta) || facts.children.owner_of(&pod.meta).is_some();
                    return pod.is_tied_to(&member.meta) && !is_a_members;
                }
                pod.meta.belongs_to(&member.meta)
                    || member.meta.key != *key && pod.has_ended() && pod.meta.created >= top.meta.created
            };
            for pod in self.owned::<Pod>(&member.meta.key, Category::Pod).filter(is_ours).cloned() {
                if pod.is_withdrawn() && !member.is_restarting_pods() {
                    facts.withdrawn.push(pod);
                } else {
                    facts.pods.push(self.pod_facts(pod));
                }
            }
            if !member.kind().has_runs() && top.end().is_some_and(|end| end.failed) {
                let vanished = self.vanished_pods(member, &facts.pods);
                facts.pods.extend(vanished);
            }
        }
        output::recall(&mut facts);
        facts.events = self.events_about(family.iter().map(|member| &member.meta));
        facts.admission = self.admission(&family, Category::QueueEntry);
        facts.gang = self.admission(&family, Category::PodGroup).or_else(|| self.gang_named_by(&facts));
        facts.limits = self.limits(&key.scope());
        if top.end().is_none() {
            facts.needs = self.needs(&facts);
            if facts.enforces() && !top.suspended {
                facts.needs.bad_nodes = self.bad_nodes().clone();
            }
        }
        if facts.pods().any(|pod| pod.details().footprint.is_some()) && facts.policy().enlarges_pods() {
            self.add_nodes(&mut facts.needs);
        }
        facts.operators = self.operators(&facts);
        let is_old_enough = facts.operators.first().is_some_and(|operator| now >= top.meta.created + operator.timeout);
        if is_old_enough && top.end().is_none() && policy::may_wait_for_backlog(&facts) {
            facts.backlog = self.backlog.last_taken_up_ahead_of(top).min(now);
        }
        facts
    }

    pub fn pods_of(&self, owner: &Key) -> Vec<Arc<Pod>> {
        self.owned(owner, Category::Pod).cloned().collect()
    }

    pub fn pool_facts(&self, pool: &Pool, pods: &[Arc<Pod>], access: &Arc<Access>) -> Facts {
        let meta = &pool.workload.meta;
        Facts {
            workload: pool.workload.clone(),
            policy: Some(pool.policy.clone()),
            pods: pods.iter().filter(|pod| pod.meta.belongs_to(meta)).map(|pod| self.pod_facts(pod.clone())).collect(),
            limits: self.limits(&meta.key.scope()),
            zones: self.zones().clone(),
            access: access.clone(),
            ..Facts::default()
        }
    }

    pub fn events_about<'a>(&self, objects: impl IntoIterator<Item = &'a Meta>) -> Vec<Arc<Event>> {
        let mut events = Vec::new();
        for meta in objects {
            events.extend(
                self.owned::<Event>(&meta.key, Category::Event).filter(|event| event.meta.belongs_to(meta)).cloned(),
            );
        }
        events.sort_by_key(|event| (event.last, event.first, event.meta.version));
        events
    }

    pub fn pod_facts(&self, pod: Arc<Pod>) -> PodFacts {
        let node = self.get(&Key::cluster_scoped(Kind::NODE, &pod.node)).cloned();
        let has_lost_its_node = node.is_none() && pod.phase == PodPhase::Running;
        let has_trouble = pod.phase == PodPhase::Failed || pod.gone || pod.meta.is_deleting() || has_lost_its_node;
        let node_events = if has_trouble { self.node_events(&pod.node) } else { Vec::new() };
        PodFacts { events: self.events_about([&pod.meta]), node, node_events, pod }
    }

    /// By its name alone: a kubelet gives that in place of the UID.
    fn node_events(&self, name: &Text) -> Vec<Arc<Event>> {
        self.events_about([&Meta { key: Key::cluster_scoped(Kind::NODE, name), ..Meta::default() }])
    }

    /// The pods of which only Events are left.
    fn vanished_pods(&self, owner: &Arc<Workload>, known: &[PodFacts]) -> Vec<PodFacts> {
        let key = &owner.meta.key;
        let known: HashSet<_> = known.iter().map(|each| each.pod.name()).collect();
        let is_vanished = |pod: &&Key| {
            let is_its_own = match key.kind == Kind::JOB {
                true => self.job_named_in(pod).is_some_and(|named| named.meta.key == *key),
                false => is_named_after(pod, owner),
            };
            is_its_own && !known.contains(&pod.name) && self.record(pod).is_none()
        };
        let recall = |pod: &Key| {
            let reference = Some(Owner { kind: key.kind, name: key.name.clone(), uid: owner.meta.uid.clone() });
            let mut meta = Meta { key: pod.clone(), owner: reference, ..Meta::default() };
            let mut events = self.events_about([&meta]);
            events.retain(|event| event.first >= owner.meta.created);
            meta.created = events.iter().map(|event| event.first).min()?;
            let node =
                events.iter().map(|event| &event.node).find(|node| !node.is_empty()).cloned().unwrap_or_default();
            Some(PodFacts {
                node_events: self.node_events(&node),
                pod: Arc::new(Pod { meta, node, phase: PodPhase::Vanished, gone: true, ..Pod::default() }),
                events,
                node: None,
            })
        };
        self.pods_with_events(&key.namespace, &pod_name_prefix(&key.name))
            .into_iter()
            .filter(is_vanished)
            .filter_map(recall)
            .collect()
    }

    /// The newest that belongs to the workload, or failing that to one of its children.
    pub(super) fn admission(&self, family: &[Arc<Workload>], category: Category) -> Option<Arc<Admission>> {
        let of = |member: &Arc<Workload>| {
            let owned =
                self.owned::<Admission>(&member.meta.key, category).filter(|each| each.meta.belongs_to(&member.meta));
            owned.max_by_key(|each| (!each.meta.is_deleting(), each.meta.created)).cloned()
        };
        family.iter().find_map(of)
    }

    fn gang_named_by(&self, facts: &Facts) -> Option<Arc<Admission>> {
        let pod = facts.pods().find(|pod| !pod.details().gang.is_empty() && !facts.is_only_labelled(pod))?;
        let (namespace, name) = (&pod.meta.key.namespace, &pod.details().gang);
        let mut kinds = self.registry().of_category(Category::PodGroup);
        kinds.find_map(|kind| self.get(&Key::new(kind, namespace, name))).cloned()
    }

    pub(super) fn limits(&self, scope: &Scope) -> Limits {
        Limits {
            ranges: self.all(Kind::LIMIT_RANGE, scope).cloned().collect(),
            quotas: self.all(Kind::RESOURCE_QUOTA, scope).cloned().collect(),
            runtime_classes: self.all(Kind::RUNTIME_CLASS, scope).cloned().collect(),
        }
    }

    pub fn probe_for(&self, kind: Kind, api_version: &str) -> Option<&Arc<Probe>> {
        liveness::probe_for(self.all(Kind::OPERATOR_PROBE, &Scope::Cluster), self.built_in_probes(), kind, api_version)
    }

    fn operators(&self, facts: &Facts) -> Vec<Operator> {
        let own = facts.workload.kind();
        let queue = facts.admission.as_ref().map(|admission| admission.meta.key.kind);
        let operator = |kind| Some(self.probe_for(kind, &facts.workload.api_version)?.operator(kind));
        [Some(own), own.delegate(), queue].into_iter().flatten().filter_map(operator).collect()
    }
}
