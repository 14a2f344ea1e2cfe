//! The terms on which a Job, a gang of Jobs that restarts as a whole, and a CronJob are run.

use std::ops::RangeInclusive;

use super::{Note, Pod};
use crate::api::{SetOperator, Text, Time, Truth};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct JobTerms {
    pub backoff_limit: u32,
    pub backoff_limit_per_index: Option<u32>,
    /// How many more indexes may fail before the Job does, under `maxFailedIndexes`. Below 0 if too many have.
    pub indexes_to_spare: Option<i64>,
    /// Such as `1,3-5`.
    pub failed_indexes: Text,
    pub success_policy: Option<Box<SuccessPolicy>>,
    /// Absent in a work queue, which its first success completes.
    pub completions: Option<u32>,
    pub succeeded: u32,
    /// Whether a pod is charged as soon as it is deleted, and not only when it has failed.
    pub charges_terminating: bool,
    /// `restartPolicy: OnFailure`. Each restart of a container is charged.
    pub restarts_in_place: bool,
    /// Whether its pods have names in DNS, and so talk to each other.
    pub has_subdomain: bool,
    /// Its `podFailurePolicy`.
    pub rules: Box<[PodFailureRule]>,
    /// The UIDs of the pods that the Job controller is charging right now.
    pub being_charged: Box<[Text]>,
    pub member: Option<GangMember>,
}

impl JobTerms {
    /// Whether the pod's index fails if the pod is charged, under `backoffLimitPerIndex`.
    pub fn is_last_try_of_index(&self, pod: &Pod) -> bool {
        self.backoff_limit_per_index.zip(pod.details().index).is_some_and(|(limit, index)| index.failures >= limit)
    }
}

pub type Indexes = Vec<RangeInclusive<u32>>;

#[derive(Clone, Debug, PartialEq)]
pub struct SuccessPolicy {
    pub rules: Vec<SuccessRule>,
    /// Those that the Job's status has as succeeded.
    pub completed: Indexes,
}

/// It is met once `count` of `indexes` have succeeded.
#[derive(Clone, Debug, PartialEq)]
pub struct SuccessRule {
    pub indexes: Indexes,
    pub count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PodFailureAction {
    /// The Job, or the pod's index.
    Fail,
    Ignore,
    Count,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PodFailureRule {
    pub action: PodFailureAction,
    pub exit_codes: Option<ExitCodeRule>,
    pub conditions: Vec<(Text, Truth)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ExitCodeRule {
    /// Absent: any.
    pub container: Option<Text>,
    pub operator: SetOperator,
    pub values: Vec<i32>,
}

impl ExitCodeRule {
    pub fn matches(&self, code: i32) -> bool {
        self.values.contains(&code) == (self.operator == SetOperator::In)
    }
}

/// A Job's place in its gang.
#[derive(Clone, Debug, PartialEq)]
pub struct GangMember {
    pub role: Text,
    /// How often the gang had restarted when the Job was made.
    pub attempt: u32,
    /// Its pods follow a leader, and are refused while there are two.
    pub has_exclusive_placement: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GangTerms {
    pub restarts: u32,
    /// Those of them that count toward `max_restarts`.
    pub charged_restarts: u32,
    pub max_restarts: u32,
    /// `restartStrategy: InPlaceRestart`. A replaced worker's agent begins a new attempt, which is charged.
    pub restarts_in_place: bool,
    pub failure_rules: Vec<GangRule>,
    pub success: GangSuccess,
    /// Our latest restart. Its reason is the cause, and its message the rule's name.
    pub free_restart: Option<Note>,
}

/// A rule of a gang's own failure policy. A list that is empty matches everything.
#[derive(Clone, Debug, PartialEq)]
pub struct GangRule {
    /// Whether it asks for a charged restart of the whole gang.
    pub is_charged_restart: bool,
    pub roles: Vec<Text>,
    pub reasons: Vec<Text>,
    pub message_patterns: Vec<Text>,
}

/// Which of its Jobs have to complete.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GangSuccess {
    pub one_is_enough: bool,
    /// Empty: every role.
    pub roles: Vec<Text>,
    /// How many Jobs those roles have, which start-up order may not have made yet.
    pub jobs: u32,
}

/// When a CronJob starts its runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CronTerms {
    pub schedule: Text,
    /// Empty: its controller's.
    pub time_zone: Text,
    /// A new run takes the place of one that is still active.
    pub replaces_runs: bool,
    /// No run starts while one is active.
    pub forbids_overlap: bool,
    pub starting_deadline: Option<u32>,
    /// When the last run that it started was due.
    pub last_scheduled: Time,
    /// The names of the runs that its status lists as active.
    pub active: Vec<Text>,
    /// How many failed runs are kept. Absent if a TTL may remove them sooner.
    pub failed_runs_kept: Option<u32>,
    /// Why its status says that no run can be started.
    pub error: Text,
}
