//! One thing that is wrong with a workload, or that it waits for.

pub mod cause;
pub mod explanation;
pub mod history_lines;

use std::sync::Arc;

use super::Cause;
use crate::{
    api::{Seconds, Text, Time},
    records::Pod,
};
pub use explanation::{Context, Explanation};

#[derive(Clone, Debug, Default)]
pub struct Finding {
    pub cause: Cause,
    pub explanation: Explanation,
    pub since: Time,
    /// Its start is not on record, and `since` is only the earliest that it can have been.
    pub estimated: bool,
    /// A stored clock that is older than this is from an earlier occurrence.
    pub not_before: Time,
    pub pod: Option<Arc<Pod>>,
    pub container: Text,
    /// What Kubernetes itself said.
    pub raw: Text,
    /// Something has failed, as opposed to being held up.
    pub failed: bool,
    /// Why the evidence is too weak to act on. It is still reported.
    pub doubt: Option<&'static str>,
    /// The workload goes on in spite of it, with as many pods at work as it needs.
    pub is_harmless: bool,
    /// It was computed from the LimitRanges and quotas, so we can see that it is gone without another attempt.
    pub checkable: bool,
    pub subject: Subject,
    /// When it was last seen to hold, if only its controller's next attempt can show that it still does.
    pub last_confirmed: Option<Time>,
    /// How many runs in a row it blocked before this one, until each was replaced.
    pub runs_before: u32,
    /// For how long it has to hold before it is believed.
    pub patience: Seconds,
}

/// What a finding is about. A CronJob also has the findings of its runs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Subject {
    #[default]
    Workload,
    /// A run that was made from the CronJob's present template, and since its last release.
    CurrentRun,
    EarlierRun,
}

impl Finding {
    pub fn new(cause: Cause, since: Time, explanation: impl Into<Explanation>) -> Self {
        Self { cause, explanation: explanation.into(), since, estimated: since.known().is_none(), ..Self::default() }
    }

    pub fn within(self, context: Context) -> Self {
        Self { explanation: self.explanation.within(context), ..self }
    }

    pub fn estimated(self) -> Self {
        Self { estimated: true, ..self }
    }

    pub fn doubted(self, why: &'static str) -> Self {
        Self { doubt: Some(why), ..self }
    }

    pub fn believed_at(&self) -> Time {
        self.since + self.patience
    }

    /// A kubelet that evicts a pod says so before the pod has ended, and its peers may fail in between.
    pub fn began(&self) -> Time {
        let told = self.pod.as_ref().and_then(|pod| pod.details().disruption.as_ref()?.time.known());
        told.map_or(self.since, |told| told.min(self.since))
    }

    pub fn pod_name(&self) -> Text {
        self.pod.as_ref().map(|pod| pod.name().clone()).unwrap_or_default()
    }

    /// For how long it may hold before it matters. `NoProgress` has had its own timeout.
    pub fn grace(&self, stuck_after: Seconds) -> Seconds {
        if self.cause == Cause::NoProgress { 0 } else { stuck_after }
    }

    /// When it makes its workload `Stuck`.
    pub fn overdue_at(&self, stuck_after: Seconds) -> Option<Time> {
        (!self.cause.is_waiting()).then(|| self.since.after(self.grace(stuck_after)))
    }

    pub fn is_overdue(&self, stuck_after: Seconds, now: Time) -> bool {
        self.overdue_at(stuck_after).is_some_and(|at| now >= at)
    }

    /// Whether this blocker, rather than the work, is why a deadline that ran from `start` to `end` passed.
    pub fn used_up(&self, start: Time, end: Time, stuck_after: Seconds) -> bool {
        !self.cause.is_waiting() && end - self.since >= stuck_after.min((end - start) / 2)
    }
}
