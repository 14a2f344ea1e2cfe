//! Everything that a decision is made from.

pub mod access;
pub mod attempt;
pub mod children;
pub mod half_placed;
pub mod ledger;
pub mod peers;
pub mod pods;

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use super::{
    Access, Authority, Cause, Children, Observer,
    liveness::Operator,
    progress::Reading,
    rules::{Counting, Evaluator, Policy, Streaks},
};
use crate::{
    api::{Culprit, GuardStatus, HistoryEntry, Memory, Mode, RestartMark, Seconds, Text, Time},
    records::{
        Admission, BadNodes, Bare, ClaimFacts, Deletion, DeviceFacts, Event, GangTerms, Key, Kind, Limits, Meta, Node,
        NodeSet, Note, Pod, PodFacts, PodPhase, PodSet, Queue, Reference, Workload, Zones, pods_at_once,
    },
};
use attempt::Attempt;
use half_placed::HalfPlaced;
pub use ledger::{Entry, Ledger};

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub workload: Arc<Workload>,
    /// Absent when no policy selects the workload. What we did to it earlier is still seen through.
    pub policy: Option<Arc<Policy>>,
    /// The guard's status after the last reconcile.
    pub previous: Option<Arc<GuardStatus>>,
    /// Workloads between this one and its pods, such as a JobSet's Jobs.
    pub children: Children,
    pub pods: Vec<PodFacts>,
    /// How many pods with a mark for a free retry `pods` leaves out, as it may for a webhook.
    pub unlisted_retries: u32,
    /// The pods that we have withdrawn. They are not among `pods`.
    pub withdrawn: Vec<Arc<Pod>>,
    /// About the workload and its children, oldest first.
    pub events: Vec<Arc<Event>>,
    /// Its entry in a queue such as Kueue.
    pub admission: Option<Arc<Admission>>,
    /// Its PodGroup.
    pub gang: Option<Arc<Admission>>,
    pub limits: Limits,
    /// The kind's own operator first.
    pub operators: Vec<Operator>,
    /// When the kind's operator last took up a workload no younger than this one, which shows that it has a backlog.
    pub backlog: Time,
    /// A CronJob's runs, oldest first.
    pub runs: Vec<Facts>,
    /// Of a run: its CronJob.
    pub schedule: Option<Schedule>,
    pub zones: Arc<Zones>,
    pub needs: Needs,
    /// jobwarden's latest write to the workload, if it was refused or may be undone.
    pub last_attempt: Option<Attempt>,
    /// What the leader has seen of the workload's progress.
    pub reading: Option<Reading>,
    /// The ID of the inquiry into a collective timeout that the leader has just made, and the pod that it found.
    pub culprit_sought: Option<(Text, Option<Culprit>)>,
    pub access: Arc<Access>,
}

/// The objects that can explain why a workload waits.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// Every Node, if the scheduler has found none for one of its pods, or a pod may be steered or enlarged.
    pub nodes: Arc<NodeSet>,
    pub bad_nodes: Arc<BadNodes>,
    /// With `nodes`: a pod of a higher priority than this may preempt another.
    pub lowest_priority: i32,
    /// The same among batch pods, whose work is lost when they are preempted.
    pub lowest_batch_priority: Option<i32>,
    /// The PersistentVolumeClaims of the pods that have yet to run, by name.
    pub claims: BTreeMap<Text, ClaimFacts>,
    /// The ResourceClaims, or their templates, of the pods that have no node.
    pub devices: BTreeMap<Key, DeviceFacts>,
    /// The queue that the workload waits in, and then its parent, such as a LocalQueue and its ClusterQueue.
    pub queues: Vec<Reference<Queue>>,
    /// The WorkloadPriorityClass that the workload names for Kueue.
    pub priority_class: Option<Reference<Bare>>,
    /// Whether another workload's pod fails to start on a node where one of its own does.
    pub others_cannot_start: bool,
    /// With `nodes`: how many batch pods hold a node in its namespace, and how many anywhere keep other pods away.
    pub placed_in_namespace: u32,
    pub keeping_pods_away: u32,
    /// The owners that hold room while they wait for more, if one of its own does.
    pub half_placed: Vec<HalfPlaced>,
    /// The latest Event that says why its entry in a queue or its PodGroup is not let in.
    pub queues_last_word: Option<Arc<Event>>,
    /// A lock that it waits for, and that no other workload holds.
    pub abandoned_lock: Option<Text>,
    /// The Events that tell how earlier pods ended, where a present pod has reused the name.
    pub earlier_ends: Vec<Arc<Event>>,
}

#[derive(Clone, Debug)]
pub struct Schedule {
    pub cron_job: Arc<Workload>,
    pub status: Option<Arc<GuardStatus>>,
}

/// A new workload's pod may fail before its guard is made.
const GUARD_GRACE: Seconds = 60;

static NO_MEMORY: LazyLock<Memory> = LazyLock::new(Memory::default);

/// What a guard remembers, if there is one.
fn memory_of(status: Option<&GuardStatus>) -> &Memory {
    status.map_or(&NO_MEMORY, |status| &status.memory)
}

impl Facts {
    pub fn policy(&self) -> &Policy {
        self.policy.as_deref().unwrap_or_else(|| Policy::none())
    }

    pub fn mode(&self) -> Mode {
        self.policy().mode_under(self.access.authority)
    }

    pub fn enforces(&self) -> bool {
        self.mode() == Mode::Enforce
    }

    pub fn are_webhooks_called(&self) -> bool {
        self.access.authority != Authority::WithoutWebhooks && !self.policy().status.are_webhooks_unreachable()
    }

    /// The policy's rules, with the failures in a row that `memory` has counted.
    pub fn evaluator(&self, memory: &Memory) -> Evaluator<'_> {
        let policy = self.policy();
        let counting = match &self.schedule {
            Some(Schedule { cron_job, status }) => Counting::AsRun {
                earlier_runs: self.earlier_runs(cron_job, status.as_deref()),
                parked_by: cron_job.parked.as_ref().map(|parked| parked.rule.clone()),
            },
            None if self.workload.kind().has_runs() => Counting::Runs,
            None => Counting::Pods,
        };
        Evaluator::new(policy, Streaks::load(policy, memory, self.workload.revision_number()), counting, self.kinds())
    }

    /// What a rule's `match.kinds` can know the workload by.
    pub fn kinds(&self) -> Vec<Kind> {
        self.schedule.iter().map(|schedule| &schedule.cron_job).chain([&self.workload]).map(|it| it.kind()).collect()
    }

    /// The failures in a row that a run's CronJob has counted.
    fn earlier_runs(&self, cron_job: &Workload, status: Option<&GuardStatus>) -> Streaks {
        let mut memory = memory_of(status.filter(|status| !self.rules_differ_from(status))).clone();
        ledger::end_streaks_at(cron_job.progress.last_success, &mut memory);
        Streaks::load(self.policy(), &memory, cron_job.revision_number())
    }

    /// Whether a guard was last written under another policy or in another mode.
    pub fn rules_differ_from(&self, status: &GuardStatus) -> bool {
        status.mode.is_some_and(|mode| mode != self.mode() || status.policy != self.policy().label)
    }

    pub fn memory(&self) -> &Memory {
        memory_of(self.previous.as_deref())
    }

    pub fn history(&self) -> &[HistoryEntry] {
        self.previous.as_ref().map_or(&[], |status| &status.history)
    }

    pub fn pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.pods.iter().map(|facts| &facts.pod)
    }

    /// The workload and its children.
    pub fn family(&self) -> impl Iterator<Item = &Arc<Workload>> {
        std::iter::once(&self.workload).chain(self.children.iter())
    }

    pub fn owner_of(&self, pod: &Pod) -> Option<&Arc<Workload>> {
        if pod.meta.belongs_to(&self.workload.meta) { Some(&self.workload) } else { self.children.owner_of(&pod.meta) }
    }

    /// Whether nothing but a label, which anyone can set, ties the pod to the workload.
    pub fn is_only_labelled(&self, pod: &Pod) -> bool {
        let Some(tie) = pod.details().tie.as_ref().filter(|_| self.owner_of(pod).is_none() && !self.is_the_pod(pod))
        else {
            return false;
        };
        let mut own_pods = self.pods().filter(|pod| pod.details().tie.is_none()).map(|pod| &pod.meta);
        let is_its_owner = |meta: &Meta| tie.owner_uids.contains(&meta.uid);
        !self.family().any(|member| is_its_owner(&member.meta)) && !own_pods.any(is_its_owner)
    }

    /// Whether the workload is a bare pod, and this one.
    pub fn is_the_pod(&self, pod: &Pod) -> bool {
        self.workload.meta.key == pod.meta.key
    }

    /// Why the declaration of its kind, or of a part's, cannot read it.
    pub fn reading_error(&self) -> Option<&Text> {
        self.family().map(|member| &member.remarks().error).find(|error| !error.is_empty())
    }

    /// Whether the pod has failed, and is replaced only once someone deletes it.
    pub fn is_left_in_place(&self, pod: &Pod) -> bool {
        let keeps = |owner: &Arc<Workload>| owner.abilities.deletion == Deletion::UnstartedOrFailedWorker;
        pod.phase == PodPhase::Failed && !pod.gone && !pod.meta.is_deleting() && self.owner_of(pod).is_some_and(keeps)
    }

    /// The child that the workload has handed its work over to, such as a TrainJob's JobSet.
    pub fn delegate(&self) -> Option<&Arc<Workload>> {
        let kind = self.workload.kind().delegate()?;
        self.children.iter().find(|child| child.kind() == kind)
    }

    /// The workload or child that restarts its Jobs together, such as a JobSet.
    pub fn restarting_gang(&self) -> Option<(&Arc<Workload>, &GangTerms)> {
        let gang = self.delegate().unwrap_or(&self.workload);
        Some((gang, gang.gang_terms.as_deref()?))
    }

    /// Our latest restart of it as a whole, or of a part's pods. Its reason is the cause, and its message the rule's name.
    pub fn last_restart(&self) -> Option<Note> {
        self.pod_restarts().into_iter().chain(self.last_restart_by_operator()).max_by_key(|restart| restart.time)
    }

    /// Of the restarts that we only ask its operator for.
    pub fn last_restart_by_operator(&self) -> Option<Note> {
        let by_suspension = self.workload.remarks().restart.as_ref();
        let note =
            |mark: &RestartMark| Note { reason: Cause::NoProgress.into(), message: mark.rule.clone(), time: mark.time };
        self.restarting_gang().and_then(|(_, terms)| terms.free_restart.clone()).or(by_suspension.map(note))
    }

    /// The latest restart of each member's pods, newest first.
    fn pod_restarts(&self) -> Vec<Note> {
        let marks = self.family().filter_map(|member| member.remarks().pod_restart.as_ref());
        let mut notes: Vec<_> = marks
            .map(|mark| Note { reason: mark.cause.clone(), message: mark.rule.clone(), time: mark.time })
            .collect();
        notes.sort_by_key(|note| std::cmp::Reverse(note.time));
        notes
    }

    pub fn count_pod_restarts(&self) -> u32 {
        self.family().map(|member| member.pod_restarts()).fold(0, u32::saturating_add)
    }

    /// Our restarts that the guard has yet to count.
    pub fn uncounted_restarts(&self) -> Vec<Note> {
        let memory = self.memory();
        let new = self.count_pod_restarts().saturating_sub(memory.counted_pod_restarts.unwrap_or(0));
        let by_operator =
            self.last_restart_by_operator().filter(|restart| memory.counted_restart != Some(restart.time));
        self.pod_restarts().into_iter().take(new as usize).chain(by_operator).collect()
    }

    /// Whether the workload should have a guard by now and has none: it was lost, or no policy selected the workload until
    /// now. Never true for the command line, which may run where there are no guards.
    pub fn lacks_a_guard(&self, now: Time) -> bool {
        let keeps_guards = self.access.observer == Observer::Operator;
        keeps_guards && self.previous.is_none() && now > self.workload.meta.created + GUARD_GRACE
    }

    pub fn pod_sets(&self) -> &[PodSet] {
        &self.delegate().unwrap_or(&self.workload).pod_sets
    }

    /// Those that its pods would rather not go to. A single pod may fill them, since a fault there stops no other.
    pub fn nodes_on_record(&self) -> &[Arc<Node>] {
        let on_record = &self.needs.bad_nodes.on_record;
        if !on_record.is_empty() && pods_at_once(self.pod_sets()) > 1 { on_record } else { &[] }
    }

    pub fn is_under_kueue(&self) -> bool {
        self.admission.is_some() || self.workload.queue_name().is_some()
    }

    /// When to date a finding whose start is not on record. The operator sees findings begin, so it takes `now`. A
    /// single look takes `estimate`, the earliest possible start.
    pub fn first_seen(&self, estimate: Time, now: Time) -> Time {
        if self.access.observer == Observer::Operator { now } else { estimate.or(now).min(now) }
    }
}
