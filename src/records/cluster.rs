//! The objects around a workload that serve as evidence.

use std::sync::Arc;

use super::{Labels, Meta};
use crate::api::{GuardStatus, Notice, Occasion, Phase, ResourceList, Seconds, Text, Time};

#[derive(Clone, Debug, PartialEq)]
pub struct Namespace {
    pub meta: Meta,
    pub labels: Labels,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LimitRange {
    pub meta: Meta,
    pub edited: Time,
    pub items: Vec<LimitItem>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LimitItem {
    /// Of type `Pod`, rather than `Container`.
    pub per_pod: bool,
    pub min: ResourceList,
    pub max: ResourceList,
    pub default: ResourceList,
    pub default_request: ResourceList,
    pub max_ratio: ResourceList,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quota {
    pub meta: Meta,
    pub edited: Time,
    pub hard: ResourceList,
    pub scopes: Vec<QuotaScope>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct QuotaScope {
    pub name: Text,
    pub operator: Text,
    pub values: Vec<Text>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RuntimeClass {
    pub meta: Meta,
    pub overhead: ResourceList,
}

/// What decides the resources of a namespace's pods.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    pub ranges: Vec<Arc<LimitRange>>,
    pub quotas: Vec<Arc<Quota>>,
    pub runtime_classes: Vec<Arc<RuntimeClass>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Deployment {
    pub meta: Meta,
    pub labels: Labels,
    pub available: bool,
    /// When its `Available` condition came to say what `available` does.
    pub since: Time,
    /// When it last changed in any way.
    pub changed: Time,
}

/// An object of which only the existence or the version matters, such as a Lease.
#[derive(Clone, Debug)]
pub struct Bare {
    pub meta: Meta,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Guard {
    pub meta: Meta,
    /// Absent if its spec or its owner reference was edited. It then stands for no workload, and is made anew.
    pub workload_uid: Option<Text>,
    /// Its workload's `apiVersion`.
    pub api_version: Text,
    /// Those of its labels that it has from its workload.
    pub copied_labels: Labels,
    /// How long it outlives its workload.
    pub keep_for: Option<Seconds>,
    /// Absent on a new guard, and on one that cannot be read.
    pub status: Option<Arc<GuardStatus>>,
}

impl Guard {
    /// Of a guard that has outlived its workload.
    pub fn workload_deleted(&self) -> Option<Time> {
        self.status.as_ref()?.workload_deleted
    }

    /// The status of a workload that still exists.
    pub fn live_status(&self) -> Option<&GuardStatus> {
        self.status.as_deref().filter(|status| status.workload_deleted.is_none())
    }

    pub fn notices(&self) -> &[Notice] {
        self.status.as_ref().map_or(&[], |status| &status.notices)
    }

    pub fn oldest_unsent(&self) -> Option<&Notice> {
        self.notices().iter().find(|notice| !notice.pending.is_empty())
    }

    /// The notice that told of the phase which it is still in, `Stuck` or `Outdated`, or of a CronJob's failing runs.
    pub fn standing_notice(&self) -> Option<&Notice> {
        let status = self.live_status()?;
        self.notices().last().filter(|notice| match notice.occasion {
            Occasion::Stuck => !status.phase.is_final(),
            Occasion::Outdated => status.phase == Phase::Outdated,
            Occasion::Failed => status.runs.is_some(),
            Occasion::Recovered => false,
        })
    }

    pub fn is_of(&self, workload: &Meta) -> bool {
        self.workload_uid.as_ref() == Some(&workload.uid)
    }
}
