//! The `JobPolicy` and `ClusterJobPolicy` reconciler: whether a policy is valid, and what it selects.

use std::{sync::Arc, time::Duration};

use kube::runtime::controller::Action;
use tracing::info;

use super::Context;
use crate::{
    api::{ClusterJobPolicy, ClusterJobPolicySpec, JobPolicySpec, Mode, Reach},
    cache::Source,
    client::Error,
    clock,
    policy::{Policy, policy_status},
    records::{Guard, Key, Kind, Scope},
};

/// Its counts follow every guard, and each reconcile walks through them all, so it is written at a leisurely pace.
const MIN_REST: Duration = Duration::from_secs(2);
const REST_FOR_EACH_GUARD: Duration = Duration::from_millis(1);
/// Any policy of a user's comes before the default one.
const DEFAULT_PRIORITY: i32 = -1000;

pub async fn reconcile(key: Key, context: Arc<Context>) -> Result<Action, Error> {
    let key = &key;
    if let Err(wait) = context.access(key) {
        return Ok(wait);
    }
    let webhooks = context.webhook_reach.lock().clone();
    let undelivered = context.notifier.undelivered.lock().clone();
    let (policy, status, guarded) = {
        let store = context.cache.store();
        let Some(policy) = store.get::<Policy>(key) else { return Ok(Action::await_change()) };
        let guards = store.all::<Guard>(Kind::JOB_GUARD, &key.scope()).filter_map(|guard| guard.live_status());
        let guarded: usize = store.guards().verdicts().values().sum();
        (
            policy.clone(),
            policy_status(policy, guards, &webhooks, &context.notifier.audiences, &undelivered, clock::now()),
            guarded as u32,
        )
    };
    if status != policy.status {
        context.cache.updated(context.cluster.replace_status(&policy.meta, &status).await?);
    }
    context.queues.of(key.kind).rest(key, MIN_REST.max(REST_FOR_EACH_GUARD * guarded));
    Ok(Action::await_change())
}

/// Creates a cluster policy in `Audit` if there is none.
pub async fn create_default_policy(context: &Context) -> Result<(), Error> {
    if context.cache.store().all::<Policy>(Kind::CLUSTER_JOB_POLICY, &Scope::Cluster).next().is_some() {
        return Ok(());
    }
    let spec = ClusterJobPolicySpec {
        policy: JobPolicySpec { mode: Mode::Audit, priority: DEFAULT_PRIORITY, ..JobPolicySpec::default() },
        reach: Reach { namespace_selector: None, overridable: true },
    };
    let policy = ClusterJobPolicy::new("default", spec);
    let created = context.cluster.create(Kind::CLUSTER_JOB_POLICY, &Scope::Cluster, &policy).await?;
    context.cache.apply(created, Source::Snapshot);
    info!("created ClusterJobPolicy/default, in Audit");
    Ok(())
}
