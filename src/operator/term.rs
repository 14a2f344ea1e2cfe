//! What a replica does while it leads.

use std::{future::pending, sync::Arc, time::Duration};

use tokio::{task::JoinSet, time::sleep};
use tracing::warn;

use super::Options;
use crate::{
    client::Sight,
    controllers::{self, Context},
    webhook::Webhooks,
};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const MAX_RETRY: Duration = Duration::from_secs(60);

pub async fn caught_up(context: &Context) {
    while context.cache.sight() != Sight::Current {
        sleep(Duration::from_millis(20)).await;
    }
}

/// One term as the leader. Unless a controller stops, it ends only by being dropped.
pub async fn lead(context: &Arc<Context>, webhooks: Option<&Webhooks>, options: &Options, tasks: &mut JoinSet<()>) {
    let registration = async {
        match webhooks {
            Some(webhooks) => webhooks.keep_registered(&context.cluster).await,
            None => pending().await,
        }
    };
    let default_policy = async {
        if options.default_policy {
            ensure_default_policy(context).await;
        }
        pending().await
    };
    let reconciling = async {
        caught_up(context).await;
        controllers::lead(context, tasks).await;
    };
    tokio::select! {
        () = registration => {}
        () = default_policy => {}
        () = reconciling => {}
    }
}

/// Tries until there is one. An error is logged once, however often it is repeated.
async fn ensure_default_policy(context: &Context) {
    let (mut retry, mut logged) = (FIRST_RETRY, String::new());
    loop {
        caught_up(context).await;
        let Err(error) = controllers::create_default_policy(context).await else { return };
        if error.to_string() != logged {
            warn!(%error, "cannot create the default policy");
            logged = error.to_string();
        }
        sleep(retry).await;
        retry = (retry * 2).min(MAX_RETRY);
    }
}
