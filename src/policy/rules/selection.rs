//! Which policy applies to a workload.

use std::{cmp::Reverse, sync::Arc};

use super::Policy;
use crate::records::{Kind, Labels, Namespace, Workload};

pub struct Selected<'a> {
    pub policy: &'a Arc<Policy>,
    /// The CronJob that the policy selected, if the workload is a run that inherits it.
    pub inherited_from: Option<&'a Arc<Workload>>,
}

/// The one policy that applies, unless the workload is exempt from it. A run takes its CronJob's policy, and is a
/// plain Job if that has none.
pub fn select<'a>(
    policies: &[&'a Arc<Policy>],
    workload: &Workload,
    cron_job: Option<&'a Arc<Workload>>,
    namespace: Option<&Namespace>,
) -> Option<Selected<'a>> {
    // Every namespace has this label, so a dump without Namespaces can still be selected by name.
    let implied = Labels([("kubernetes.io/metadata.name".into(), workload.meta.key.namespace.clone())].into());
    let namespace_labels = namespace.map_or(&implied, |namespace| &namespace.labels);
    let first_for = |workload: &Workload| {
        let selecting = policies.iter().copied().filter(|policy| selects(policy, workload, namespace_labels));
        selecting.min_by_key(|policy| rank(policy))
    };
    let selected = match cron_job.and_then(|cron_job| first_for(cron_job)) {
        Some(policy) => Selected { policy, inherited_from: cron_job },
        None => Selected { policy: first_for(workload)?, inherited_from: None },
    };
    let asks_to_be_ignored = workload.ignored || cron_job.is_some_and(|cron_job| cron_job.ignored);
    if asks_to_be_ignored && !selected.policy.binding { None } else { Some(selected) }
}

fn selects(policy: &Policy, workload: &Workload, namespace_labels: &Labels) -> bool {
    policy.meta.key.scope().overlaps(&workload.meta.key.scope())
        && policy.selects_kind(workload.kind())
        && policy.namespace_selector.as_ref().is_none_or(|selector| selector.selects(namespace_labels))
        && policy.selector.selects(&workload.labels)
}

/// The policy with the lowest rank applies.
fn rank(policy: &Policy) -> impl Ord + use<'_> {
    let key = &policy.meta.key;
    (!policy.binding, key.kind != Kind::JOB_POLICY, Reverse(policy.priority), &key.name)
}
