//! Sums the losses of many workloads over a period.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use clap::ValueEnum;
use serde::Serialize;

use crate::{
    api::{Amounts, Loss, LossType, Rescue, Text, Time},
    cli::snapshot::Checked,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Dimension {
    Cause,
    Namespace,
    Node,
    Workload,
}

serde_plain::derive_display_from_serialize!(Dimension);

#[derive(Default)]
pub struct Sum {
    /// The UIDs of those that have a part in it.
    pub workloads: BTreeSet<Text>,
    pub failures: u64,
    pub free_retries: u64,
    /// In resource-seconds.
    pub failed: Amounts,
    pub held: Amounts,
    /// Those of the workloads that a free retry would have saved, and their part of both amounts.
    pub savable: BTreeSet<Text>,
    pub savable_time: Amounts,
    pub saved: BTreeSet<Text>,
}

impl Sum {
    fn add(&mut self, workload: &Text, loss: &Loss, rescue: Option<Rescue>) {
        if rescue == Some(Rescue::Missed) {
            self.savable.insert(workload.clone());
            self.savable_time.add(&loss.resource_seconds);
        } else if rescue == Some(Rescue::Saved) {
            self.saved.insert(workload.clone());
        }
        self.workloads.insert(workload.clone());
        self.failures += u64::from(loss.failures);
        self.free_retries += u64::from(loss.free_retries);
        match loss.r#type {
            LossType::FailedAttempt => self.failed.add(&loss.resource_seconds),
            LossType::HeldWhileStuck => self.held.add(&loss.resource_seconds),
        }
    }

    pub fn of_both(&self, resource: &Text) -> f64 {
        self.failed.get(resource) + self.held.get(resource)
    }
}

/// The part of a loss that falls into the period. Its time is taken to be spread evenly.
fn within(loss: &Loss, from: Time, until: Time) -> Option<Loss> {
    let overlap = loss.until.min(until) - loss.from.max(from);
    let share = if loss.until > loss.from { overlap as f64 / (loss.until - loss.from) as f64 } else { 1.0 };
    let ended_within = loss.until <= until;
    (overlap >= 0).then(|| Loss {
        resource_seconds: loss.resource_seconds.times(share),
        failures: if ended_within { loss.failures } else { 0 },
        free_retries: if ended_within { loss.free_retries } else { 0 },
        ..loss.clone()
    })
}

/// Each loss of these workloads in the period, with what they hold now.
pub fn losses(workloads: &[Checked], from: Time, until: Time) -> Vec<(&Checked, Loss)> {
    let mut all = Vec::new();
    for each in workloads {
        let Some(lost) = &each.status.lost else { continue };
        let holding = lost.holding.as_ref().filter(|it| it.since < until).map(|it| it.until(until));
        all.extend(lost.entries.iter().chain(&holding).filter_map(|it| Some((each, within(it, from, until)?))));
    }
    all
}

/// By the values of the dimensions, in their order.
pub fn grouped(
    losses: &[(&Checked, Loss)],
    rescues: &HashMap<Text, Rescue>,
    by: &[Dimension],
) -> BTreeMap<Vec<String>, Sum> {
    let mut groups = BTreeMap::<_, Sum>::new();
    for (each, loss) in losses {
        let meta = &each.workload.meta;
        let value = |dimension: &Dimension| match dimension {
            Dimension::Cause => loss.cause.to_string(),
            Dimension::Namespace => meta.key.namespace.to_string(),
            Dimension::Node => loss.node.to_string(),
            Dimension::Workload => format!("{}/{}", meta.key.namespace, each.name()),
        };
        let identity = each.identity();
        groups.entry(by.iter().map(value).collect()).or_default().add(&identity, loss, rescues.get(&identity).copied());
    }
    groups
}
