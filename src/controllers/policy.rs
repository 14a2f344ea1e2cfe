//! The `JobPolicy` and `ClusterJobPolicy` reconciler: whether a policy is valid, and what it selects.

use std::time::Duration;

use serde_json::json;
use tracing::info;

use super::{Context, Next};
use crate::{
    api::{Text, names},
    cluster::{self, Error},
    policy::{
        Policy,
        facts::{Guard, Key, Kind},
    },
};

/// Its counts follow every guard, so it is written at a leisurely pace.
const REST: Duration = Duration::from_secs(2);

pub async fn reconcile(key: &Key, context: &Context) -> Result<Next, Error> {
    let (policy, status) = {
        let store = context.cache.store();
        let Some(policy) = store.get::<Policy>(key) else { return Ok(Next::default()) };
        let guards = store.all::<Guard>(Kind::JobGuard, &key.namespace).filter_map(|guard| guard.status.as_deref());
        (policy.clone(), policy.report(guards, cluster::now()))
    };
    if status != policy.status {
        context.remember(context.api.replace_status(&policy.meta, &status).await?);
    }
    Ok(Next { after: None, rest: REST })
}

/// Creates a cluster policy in `Audit` if there is none. Any policy of a user's comes before it.
pub async fn create_default_policy(context: &Context) -> Result<(), Error> {
    if context.cache.store().all::<Policy>(Kind::ClusterJobPolicy, &Text::EMPTY).next().is_some() {
        return Ok(());
    }
    let spec = json!({"mode": "Audit", "priority": -1000});
    let policy = json!({"apiVersion": names::API_VERSION, "kind": "ClusterJobPolicy", "metadata": {"name": "default"}, "spec": spec});
    context.cache.apply(context.api.create(Kind::ClusterJobPolicy, &Text::EMPTY, &policy).await?, false);
    info!("created ClusterJobPolicy/default, in Audit");
    Ok(())
}
