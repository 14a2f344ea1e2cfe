//! What free retries would have saved, and what they have.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{print, sums::Sum};
use crate::{
    api::{Phase, Rescue, Text, Time},
    cache::Guarded,
    cli::snapshot::{Checked, Snapshot},
    policy::{Cause, report::rescue},
    records::Kind,
};

/// Of the workloads that ended in the period.
pub struct Rescues<'a> {
    /// They died of a fault that the rules would have retried.
    pub savable: Vec<&'a Checked>,
    /// They succeeded only thanks to a free retry.
    pub saved: Vec<&'a Checked>,
    failed: usize,
    /// They succeeded after a free retry, whether or not they needed it.
    retried: usize,
    /// The rules are those of `--policy`, and not the recommended ones.
    is_of_file: bool,
}

/// A workload whose pods are gone is matched by its cause alone.
fn would_its_policy_retry(each: &Checked, snapshot: &Snapshot) -> bool {
    let facts = snapshot.facts(&each.workload.meta.key).filter(|it| it.workload.meta.uid == each.workload.meta.uid);
    facts.as_ref().and_then(rescue::would_its_policy_retry).unwrap_or_else(|| {
        let selected = snapshot.store.policy_for(&Guarded { workload: &each.workload, cron_job: None });
        let policy = facts.as_ref().map_or(selected.map(|it| it.policy), |facts| facts.policy.as_ref());
        let kinds: Vec<Kind> = facts.as_ref().map_or(vec![each.workload.kind()], |facts| facts.kinds());
        let rule = policy.zip(Cause::named(&each.status.cause)).and_then(|(it, cause)| it.retrying_rule(cause, &kinds));
        rule.is_some_and(|rule| rule.goes_by_name_alone())
    })
}

impl<'a> Rescues<'a> {
    pub fn of(workloads: &'a [Checked], snapshot: &Snapshot, is_of_file: bool, from: Time) -> Self {
        let ended = || workloads.iter().filter(|it| it.status.phase.is_final() && it.status.since >= Some(from));
        let is_savable = |each: &&Checked| match each.status.rescue {
            Some(Rescue::Missed | Rescue::NeedsRule) if is_of_file => would_its_policy_retry(each, snapshot),
            rescue => rescue == Some(Rescue::Missed),
        };
        let has_failed = |each: &&Checked| each.status.phase == Phase::Failed;
        Self {
            savable: ended().filter(is_savable).collect(),
            saved: ended().filter(|each| each.status.rescue == Some(Rescue::Saved)).collect(),
            failed: ended().filter(has_failed).count(),
            retried: ended().filter(|each| !has_failed(each) && each.status.free_retries > 0).count(),
            is_of_file,
        }
    }

    /// `Missed` or `Saved`, by the workloads' identities.
    pub fn by_workload(&self) -> HashMap<Text, Rescue> {
        let savable = self.savable.iter().map(|each| (each.identity(), Rescue::Missed));
        savable.chain(self.saved.iter().map(|each| (each.identity(), Rescue::Saved))).collect()
    }

    pub fn in_words(&self, total: &Sum, resources: &[Text]) -> String {
        let rules = if self.is_of_file { "the policy" } else { "the recommended rules" };
        let mut words = format!(
            "Workloads that died of a fault that {rules} would have retried for free under Enforce: {} of the {} that failed.",
            self.savable.len(),
            self.failed
        );
        let used = resources.iter().filter(|name| total.savable_time.get(name) > 0.0);
        let used: Vec<_> = used.map(|name| print::amount_in_words(name, total.savable_time.get(name))).collect();
        if !used.is_empty() {
            words += &format!("\nThe resource-hours that they had used: {}.", used.join(", "));
        }
        if self.retried > 0 {
            words += &format!(
                "\nWorkloads that succeeded only thanks to a free retry: {} of the {} that succeeded after one.",
                self.saved.len(),
                self.retried
            );
        }
        words + "\nA failure counts only if a guard or the failed pod is left to show it. A retry may have failed too."
    }

    pub fn as_json(&self, total: &Sum) -> Value {
        let named = |all: &[&Checked]| -> Vec<_> {
            let entry =
                |each: &&Checked| json!({"namespace": each.workload.meta.key.namespace, "workload": each.name()});
            all.iter().map(entry).collect()
        };
        json!({
            "failed": self.failed,
            "savable": named(&self.savable),
            "savableHours": print::in_hours(&total.savable_time),
            "succeededAfterFreeRetry": self.retried,
            "saved": named(&self.saved),
        })
    }
}
