//! A pod and its Events, reduced to what findings need.

use std::{
    num::NonZeroU64,
    sync::{Arc, LazyLock},
};

use internment::ArcIntern;

use super::{
    ContainerKind, Demands, Footprint, Key, Kind, Labels, Meta, Node, Note,
    log::{ContainerRun, LastLines},
};
use crate::api::{Quantity, ResourceList, Text, Time, Truth, names};

/// The reason of a container's wait, and of its made-up last exit, while a rule restarts all the pod's containers.
pub const RESTARTING_ALL: &str = "RestartingAllContainers";
/// The reason of the Event and of the `Ready` condition with which Volcano tells of a preemption or a reclaim.
pub const VOLCANO_EVICTION: &str = "Evict";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum PodPhase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    /// Only its Events are left.
    Vanished,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub meta: Meta,
    pub phase: PodPhase,
    pub role: Text,
    pub node: Text,
    /// When the kubelet took it, or else when it was scheduled.
    pub started: Time,
    /// What it takes of its node. Pods with the same requests share one list.
    pub requests: ArcIntern<ResourceList>,
    pub containers: Box<[Container]>,
    pub conditions: Box<[(Text, Truth)]>,
    pub priority: i32,
    /// Whether the Job controller has yet to count it.
    pub tracked: bool,
    /// The watch showed the Job controller charge it. A mark for a free retry came too late then, and is left out.
    pub charged: bool,
    /// Whether it asks to stay on an unreachable node for longer than Kubernetes' default.
    pub tolerates_loss: bool,
    /// Whether its `restartPolicy` lets it end.
    pub runs_once: bool,
    /// Whether its `restartPolicy` is `OnFailure`.
    pub restarts_on_failure: bool,
    /// Whether it has a required anti-affinity or a host port.
    pub keeps_pods_away: bool,
    /// It was deleted, and is remembered so that its end can be counted.
    pub gone: bool,
    /// The version at which the watch showed it end. Absent if it had already ended when it was listed.
    pub ended_version: Option<NonZeroU64>,
    pub details: Option<Box<Details>>,
}

/// What a healthy pod does not have, kept apart so that healthy pods stay small.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Details {
    /// Its `status.reason`, or the condition that Kueue sets in place of one.
    pub reason: Text,
    pub message: Text,
    pub unschedulable: Option<Note>,
    /// Its `DisruptionTarget` condition, or what Kueue or Volcano writes in place of one.
    pub disruption: Option<Note>,
    /// Our `Retry` condition. Its reason is the cause, and its message the rule's name.
    pub retry: Option<Note>,
    /// Unknown if it is not being deleted, or if that may have begun at any time before it failed.
    pub deletion_requested: Time,
    /// The watch showed it end before it was deleted.
    pub ended_before_deletion: bool,
    /// When `Ready` became False.
    pub unready: Time,
    pub default_container: Text,
    /// The PodGroup that it names, until it is scheduled.
    pub gang: Text,
    /// What it names for Kubernetes' own gang scheduling, until it is scheduled.
    pub scheduling_group: Option<Box<Key>>,
    /// Until it is scheduled.
    pub demands: Option<Arc<Demands>>,
    /// Until it runs, or if a container's error holds a path.
    pub volumes: Vec<PodVolume>,
    /// Under `backoffLimitPerIndex`.
    pub index: Option<IndexAttempt>,
    /// The ID of the Argo step that it runs.
    pub step: Text,
    /// Whether we have cut its deadline short, to stop it for a restart.
    pub is_expired: bool,
    pub origin: Text,
    pub idle: bool,
    pub heartbeat: Text,
    /// Whether its role is one in which another pod can stand in for it.
    pub is_expendable: bool,
    /// What it shares with the pods that its operator deletes along with it. Empty if it stands alone.
    pub replica: Text,
    pub tie: Option<Box<Tie>>,
    /// If it has no owner of a kind that we know.
    pub bare: Option<Box<BarePod>>,
    /// If a container was killed for its memory.
    pub footprint: Option<Box<Footprint>>,
    pub changes: Option<Box<OurChanges>>,
}

/// What we changed in a pod as it was created.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OurChanges {
    pub avoided_nodes: Vec<Text>,
    /// Whether it may not go to those at all. `Demands` holds no term of ours.
    pub is_avoidance_required: bool,
    /// By the name of the container.
    pub memory_limits: Vec<(Text, Quantity)>,
    /// The containers whose limit someone else has changed since, with the limit that they have, in words.
    pub overridden: Vec<(Text, Text)>,
}

/// A workload that a pod's label names, and that is not the pod's controller.
#[derive(Clone, Debug, PartialEq)]
pub struct Tie {
    pub kind: Kind,
    pub name: Text,
    /// Of all the pod's owner references.
    pub owner_uids: Vec<Text>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BarePod {
    pub labels: Labels,
    pub ignored: bool,
    /// As `Kind.group`. Empty if it has no owner.
    pub owner_kind: Text,
    pub owner_name: Text,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodVolume {
    pub name: Text,
    /// For people, such as `hostPath /data`.
    pub source: Text,
    /// Empty if it is no PersistentVolumeClaim.
    pub claim: Text,
    /// Where its containers mount it.
    pub paths: Box<[Text]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct IndexAttempt {
    pub index: u32,
    /// How many earlier pods of the index were charged.
    pub failures: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Container {
    pub name: Text,
    pub kind: ContainerKind,
    pub restarts: u32,
    pub state: State,
    pub last_exit: Option<Box<Exit>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum State {
    #[default]
    Unreported,
    Waiting(Box<Note>),
    Running(Time),
    Exited(Box<Exit>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exit {
    pub code: i32,
    pub reason: Text,
    pub message: Text,
    pub started: Time,
    pub finished: Time,
    /// Of a container that was killed for its memory: its limit, or else its pod's. Empty if it had none.
    pub memory_limit: Text,
    /// Whether the kubelet will not start the container again.
    pub is_final: bool,
    /// A device that the container's status marks `Unhealthy`. Its reason names the device.
    pub unhealthy_device: Option<Box<Note>>,
    /// The end of its log. Absent if that has not been asked for, and empty if it is not to be had or no longer kept.
    pub log: Option<Arc<str>>,
    /// From that, or from its message.
    pub last_lines: Option<Box<LastLines>>,
}

impl Container {
    pub fn exit(&self) -> Option<&Exit> {
        if let State::Exited(exit) = &self.state { Some(exit) } else { None }
    }

    /// Its exit, or while it is being restarted in place, its last.
    pub fn latest_exit(&self) -> Option<&Exit> {
        self.exit().or(self.last_exit.as_deref())
    }

    pub fn exits_mut(&mut self) -> impl Iterator<Item = &mut Exit> {
        let present = if let State::Exited(exit) = &mut self.state { Some(&mut **exit) } else { None };
        present.into_iter().chain(self.last_exit.as_deref_mut())
    }

    /// What its status says of its wait, its exit and the exit before that.
    pub fn messages(&self) -> impl Iterator<Item = &Text> {
        let waiting = if let State::Waiting(note) = &self.state { Some(&note.message) } else { None };
        waiting.into_iter().chain(self.exit().into_iter().chain(self.last_exit.as_deref()).map(|exit| &exit.message))
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state, State::Running(_))
    }

    pub fn has_run(&self) -> bool {
        self.is_running()
            || self.latest_exit().is_some_and(|exit| exit.started.known().is_some() || exit.reason == RESTARTING_ALL)
    }
}

static NO_DETAILS: LazyLock<Details> = LazyLock::new(Details::default);

impl Pod {
    pub fn name(&self) -> &Text {
        &self.meta.key.name
    }

    pub fn details(&self) -> &Details {
        self.details.as_deref().unwrap_or_else(|| &NO_DETAILS)
    }

    pub fn tie_key(&self) -> Option<Key> {
        self.details().tie.as_ref().map(|tie| Key::new(tie.kind, &self.meta.key.namespace, &tie.name))
    }

    /// Whether its label names this workload, and not an earlier one of the same name.
    pub fn is_tied_to(&self, workload: &Meta) -> bool {
        self.tie_key().is_some_and(|key| key == workload.key) && self.meta.created >= workload.created
    }

    pub fn has_ended(&self) -> bool {
        self.gone || !matches!(self.phase, PodPhase::Pending | PodPhase::Running)
    }

    /// Neither ended nor being deleted.
    pub fn is_live(&self) -> bool {
        !self.has_ended() && !self.meta.is_deleting()
    }

    /// Whether it is a batch pod that has a node.
    pub fn holds_node_until_it_ends(&self) -> bool {
        !self.has_ended() && !self.node.is_empty() && (self.runs_once || self.meta.owner.is_some())
    }

    /// A working init container counts.
    pub fn is_working(&self) -> bool {
        self.is_live() && (self.phase == PodPhase::Running || self.containers.iter().any(Container::is_running))
    }

    /// The names of its PersistentVolumeClaims, while its volumes are kept.
    pub fn claims(&self) -> impl Iterator<Item = &Text> {
        self.details().volumes.iter().map(|volume| &volume.claim).filter(|claim| !claim.is_empty())
    }

    pub fn has_no_restarts(&self) -> bool {
        self.containers.iter().all(|container| container.restarts == 0)
    }

    pub fn has_our_conditions(&self) -> bool {
        self.conditions.iter().any(|(r#type, _)| r#type.starts_with(names::PREFIX))
    }

    pub fn has_retry_mark(&self) -> bool {
        self.details().retry.is_some()
    }

    /// Whether we end it to be rid of our own node affinity, or along with a peer. That is no failure, and no retry.
    pub fn is_withdrawn(&self) -> bool {
        self.details().reason == names::WITHDRAWN && self.phase == PodPhase::Failed
            || !self.tracked && self.condition(names::PEER_CONDITION) == Some(Truth::True)
    }

    pub fn run_of(&self, container: &Container, started: Time) -> ContainerRun {
        let (pod, pod_uid, node) = (self.meta.key.clone(), self.meta.uid.clone(), self.node.clone());
        ContainerRun { pod, pod_uid, node, container: container.name.clone(), started }
    }

    /// Takes from the pod's earlier state the logs that were read.
    pub fn recall_logs(&mut self, earlier: &Self) {
        for (container, before) in self.containers.iter_mut().zip(&earlier.containers) {
            let read = || before.exit().into_iter().chain(before.last_exit.as_deref()).filter(|it| it.log.is_some());
            for exit in container.exits_mut() {
                if let Some(same) = read().find(|it| (it.started, it.finished) == (exit.started, exit.finished)) {
                    (exit.log, exit.last_lines) = (same.log.clone(), same.last_lines.clone());
                }
            }
        }
    }

    /// Whether a scheduler has looked for a node for it, and found none.
    pub fn is_turned_down(&self) -> bool {
        let says_so = self.details().unschedulable.as_ref().is_some_and(|note| note.reason == "Unschedulable");
        says_so && self.is_live() && self.node.is_empty()
    }

    /// What its name shares with its replacement's: the owner, and the role or the index.
    pub fn place_in(name: &str) -> &str {
        const RANDOM_END: usize = 5;
        name.get(..name.len().saturating_sub(RANDOM_END)).unwrap_or(name)
    }

    /// Whether its Job has let go of it for free, although it is still terminating.
    pub fn was_let_go(&self) -> bool {
        let is_of_job = self.meta.owner.as_ref().is_some_and(|owner| owner.kind == Kind::JOB);
        is_of_job && self.meta.is_deleting() && self.has_retry_mark() && !self.tracked
    }

    /// Whether it is being drained or preempted, and nothing has settled yet what that costs its Job.
    pub fn awaits_charge(&self) -> bool {
        let is_open = self.tracked && !self.charged && !self.has_retry_mark() && !self.has_ended();
        is_open && self.meta.is_deleting() && self.details().disruption.is_some()
    }

    /// Takes from the pod's earlier state what its present one no longer shows of its deletion.
    pub fn recall_deletion(&mut self, earlier: &Self) {
        if !self.meta.is_deleting() {
            return;
        }
        let (details, before) = (self.details.get_or_insert_default(), earlier.details());
        // The kubelet overwrites the `Ready` condition.
        if let Some(told) = before.disruption.as_ref().filter(|told| told.reason == VOLCANO_EVICTION) {
            details.disruption.get_or_insert_with(|| told.clone());
        }
        if earlier.meta.is_deleting() {
            details.deletion_requested = before.deletion_requested;
            details.ended_before_deletion = before.ended_before_deletion;
        } else {
            details.ended_before_deletion = earlier.has_ended();
        }
    }

    /// Whether a container that does the work has been started.
    pub fn has_started_work(&self) -> bool {
        let mut main = self.containers.iter().filter(|container| container.kind == ContainerKind::Main);
        self.phase == PodPhase::Running || main.any(Container::has_run)
    }

    pub fn is_argo_step(&self) -> bool {
        !self.details().step.is_empty()
    }

    /// Whether it has started work, or the kubelet has lost track of a container, so that nobody can tell.
    pub fn may_have_worked(&self) -> bool {
        let is_lost = |it: &Container| it.kind == ContainerKind::Main && it.last_exit.is_some();
        self.has_started_work() || self.containers.iter().any(is_lost)
    }

    /// Whether it has failed, or one of the containers that do its work has for good.
    pub fn has_failed_container(&self) -> bool {
        let mut exits = self.containers.iter().filter(|it| it.kind == ContainerKind::Main).filter_map(Container::exit);
        self.phase == PodPhase::Failed || exits.any(|exit| exit.code != 0 && exit.is_final)
    }

    /// Whether every container has been started, after which no start-up Event says anything.
    pub fn is_past_start_up(&self) -> bool {
        !self.containers.is_empty() && self.containers.iter().all(Container::has_run)
    }

    pub fn condition(&self, r#type: &str) -> Option<Truth> {
        self.conditions.iter().find(|(known, _)| *known == r#type).map(|(_, status)| *status)
    }

    /// When the last of the containers that do the work ended.
    pub fn finished(&self) -> Time {
        let work = self.containers.iter().filter(|container| container.kind != ContainerKind::Sidecar);
        work.filter_map(Container::exit).map(|exit| exit.finished).max().unwrap_or_default()
    }

    /// When it ended, as nearly as can be told.
    pub fn ended(&self) -> Time {
        let details = self.details();
        let noted = [&details.disruption, &details.retry].into_iter().flatten().map(|note| note.time).max();
        self.finished().or(noted.unwrap_or_default()).or(details.unready).or(self.started).or(self.meta.created)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Event {
    /// Its `owner` is the object that it is about.
    pub meta: Meta,
    pub reason: Text,
    pub message: Text,
    pub container: Text,
    pub node: Text,
    pub first: Time,
    pub last: Time,
    pub count: u32,
    pub is_warning: bool,
    /// Whether jobwarden sent it.
    pub is_ours: bool,
    /// Whether cluster-autoscaler or Karpenter did.
    pub is_from_autoscaler: bool,
}

/// A pod with what is known around it.
#[derive(Clone, Debug, Default)]
pub struct PodFacts {
    pub pod: Arc<Pod>,
    /// Oldest first.
    pub events: Vec<Arc<Event>>,
    pub node: Option<Arc<Node>>,
    /// About its node, oldest first. Only for a pod that has failed, is being deleted, or whose Node is gone.
    pub node_events: Vec<Arc<Event>>,
}
