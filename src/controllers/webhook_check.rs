//! Finds out whether the API server reaches the webhooks. They fail open, so nothing else would show that it does not.

use std::{
    future::pending,
    time::{Duration, Instant},
};

use serde_json::json;
use tokio::time::sleep;
use tracing::{info, warn};

use super::Context;
use crate::{
    api::{Text, names},
    client::Error,
    json::Json,
    policy::{Authority, Reachability},
    records::{Key, Kind},
};

const PERIOD: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);
/// A replica that has just started needs this long to get its certificate trusted and its endpoint listed.
const PATIENCE: Duration = Duration::from_secs(20);
const NOT_CALLED: &str = "no webhook was called. Apply this version's MutatingWebhookConfiguration";

/// It never ends.
pub async fn repeat(context: &Context) {
    let has_webhooks = context.cache.authority() == Authority::AsPoliciesSay;
    *context.webhook_reach.lock() = if has_webhooks { Reachability::NotKnown } else { Reachability::NoWebhooks };
    if !has_webhooks {
        return pending().await;
    }
    let mut failing_since = None;
    loop {
        match obstacle(context).await {
            Ok(None) => {
                failing_since = None;
                announce(Reachability::Reached, context);
            }
            Ok(Some(why)) => {
                if failing_since.get_or_insert_with(Instant::now).elapsed() >= PATIENCE {
                    announce(Reachability::Unreachable(why), context);
                }
            }
            // The dry run failed for another reason, which says nothing about the webhooks.
            Err(_) => failing_since = None,
        }
        let is_in_doubt = failing_since.is_some_and(|since| since.elapsed() < PATIENCE);
        sleep(if is_in_doubt { RETRY } else { PERIOD }).await;
    }
}

/// Sends a dry run that only our own webhook for this purpose matches. That one fails closed, so its error comes back.
async fn obstacle(context: &Context) -> Result<Option<Text>, Error> {
    let probe = json!({
        "apiVersion": names::API_VERSION,
        "kind": Kind::OPERATOR_PROBE.name,
        "metadata": {
            "generateName": "webhook-check-",
            "labels": {names::WEBHOOK_CHECK: context.cluster.client.default_namespace()},
        },
        "spec": {"kinds": ["Job"], "lease": {"name": "none"}},
    });
    match context.cluster.dry_run(&Key::cluster_scoped(Kind::OPERATOR_PROBE, &Text::EMPTY), &probe).await {
        Ok(answer) if answer["metadata"]["annotations"][names::WEBHOOK_CHECK].is_true() => Ok(None),
        Ok(_) => Ok(Some(NOT_CALLED.into())),
        Err(error) => match error.to_string().split_once("check.jobwarden.dev\": ") {
            Some((_, why)) => Ok(Some(why.trim_start_matches("failed to call webhook: ").into())),
            None => Err(error),
        },
    }
}

fn announce(new: Reachability, context: &Context) {
    let mut known = context.webhook_reach.lock();
    // An error may name another port each time, and that must not rewrite every policy.
    if std::mem::discriminant(&*known) == std::mem::discriminant(&new) {
        return;
    }
    match &new {
        Reachability::Unreachable(why) => warn!(error = %why, "the API server cannot reach the webhooks"),
        _ => info!("the API server reaches the webhooks"),
    }
    *known = new;
    drop(known);
    context.requeue_policies();
}
