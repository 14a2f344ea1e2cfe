//! A policy's own status: whether it is valid, and what it selects.

use std::collections::BTreeMap;

use crate::{
    api::{Conditions, GuardStatus, Phase, PolicyStatus, Text, Time},
    policy::{Audience, Policy},
};

const WEBHOOKS: &str = PolicyStatus::WEBHOOKS_REACHABLE;

/// Whether the API server's calls come through to the webhooks.
#[derive(Clone, Debug, Default)]
pub enum Reachability {
    #[default]
    NotKnown,
    NoWebhooks,
    Reached,
    /// With what the API server said.
    Unreachable(Text),
}

/// `guards` are those that the policy could apply to. `undelivered` has the receivers whose last request failed, with why.
pub fn policy_status<'a>(
    policy: &Policy,
    guards: impl Iterator<Item = &'a GuardStatus>,
    webhooks: &Reachability,
    receivers: &[Audience],
    undelivered: &BTreeMap<Text, String>,
    now: Time,
) -> PolicyStatus {
    let mut status = PolicyStatus { phases: Phase::ALL.map(|phase| (phase, 0)).into(), ..PolicyStatus::default() };
    for guard in guards.filter(|guard| guard.policy == policy.label) {
        status.selected += 1;
        *status.phases.entry(guard.phase).or_default() += 1;
    }
    let mut conditions = Conditions::new(&policy.status.conditions, policy.generation, now);
    if let Some(error) = &policy.error {
        let message = format!("{error}. Until it is corrected, its workloads are only reported on");
        conditions.set("Ready", false, "Invalid", message);
    } else if let Some(message) = policy.mistake_and_effect() {
        conditions.set("Ready", false, "InvalidRule", message);
    } else if let Some(warning) = policy.warning() {
        conditions.set("Ready", false, "UnknownKind", format!("{warning}. It applies to its other kinds"));
    } else if let Some(name) = unusable_receiver(policy, receivers) {
        let message = format!(
            "spec.notify names \"{name}\", and there is no such receiver that this policy may use. All else applies"
        );
        conditions.set("Ready", false, "UnknownReceiver", message);
    } else if let Some(warning) = &policy.unreachable_rule {
        conditions.set("Ready", true, "UnreachableRule", warning.as_str());
    } else {
        conditions.set("Ready", true, "Valid", "");
    }
    match webhooks {
        Reachability::NotKnown => conditions.keep(WEBHOOKS),
        Reachability::NoWebhooks => {}
        Reachability::Reached => conditions.set(WEBHOOKS, true, "Reached", "A dry run has reached the webhooks"),
        Reachability::Unreachable(why) => {
            let message = format!(
                "The API server cannot reach the webhooks, so a pod that fails is charged to its Job, and no new pod \
                 is steered or enlarged. Check the firewall, the Service and the values webhook.port and hostNetwork: {why}"
            );
            conditions.set(WEBHOOKS, false, "Unreachable", message);
        }
    }
    if !policy.notify.is_empty() {
        let usable = receivers.iter().filter(|it| policy.notify.contains(&it.name) && may_use(policy, it));
        let errors: Vec<_> =
            usable.filter_map(|it| Some(format!("Receiver \"{}\" {}", it.name, undelivered.get(&it.name)?))).collect();
        let reason = if errors.is_empty() { "NoError" } else { "Undelivered" };
        conditions.set(PolicyStatus::RECEIVERS_REACHABLE, errors.is_empty(), reason, errors.join(". "));
    }
    PolicyStatus { conditions: conditions.list, ..status }
}

/// A cluster policy may name any receiver, which then hears of its own namespaces.
fn may_use(policy: &Policy, receiver: &Audience) -> bool {
    !policy.meta.key.kind.namespaced || receiver.hears_of(&policy.meta.key.namespace)
}

fn unusable_receiver<'a>(policy: &'a Policy, receivers: &[Audience]) -> Option<&'a Text> {
    policy.notify.iter().find(|name| !receivers.iter().any(|it| it.name == **name && may_use(policy, it)))
}
