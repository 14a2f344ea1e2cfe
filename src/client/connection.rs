//! kube's own client, which holds the credentials and the pool of open connections, and is replaced when either fails.

use std::{sync::Arc, time::Duration};

use http::{Request, Response, StatusCode, header::USER_AGENT};
use kube::{Client, Config, client::Body};
use parking_lot::Mutex;
use tokio::{
    runtime::Handle,
    sync::{Notify, oneshot},
    time::sleep,
};
use tracing::{debug, warn};

const MAX_CONNECT_TIME: Duration = Duration::from_secs(10);
/// Each new client runs the kubeconfig's exec plugin.
const MIN_CLIENT_AGE: Duration = Duration::from_secs(5);

pub struct Connection {
    config: Config,
    current: Mutex<Link>,
}

/// One client, from when it is made until it is replaced.
#[derive(Clone)]
pub struct Link {
    pub(super) client: Client,
    failed: Arc<Notify>,
}

impl Link {
    fn new(config: Config) -> kube::Result<Self> {
        Ok(Self { client: Client::try_from(config)?, failed: Arc::default() })
    }

    pub async fn send(&self, request: Request<Body>) -> kube::Result<Response<Body>> {
        let answer = self.client.send(request).await;
        let needs_credentials = match &answer {
            Ok(response) => response.status() == StatusCode::UNAUTHORIZED,
            Err(error) => matches!(error, kube::Error::Auth(_)),
        };
        if needs_credentials {
            self.ask_for_replacement();
        }
        answer
    }

    pub fn ask_for_replacement(&self) {
        self.failed.notify_one();
    }
}

impl Connection {
    pub(super) fn new(mut config: Config, timeout: Duration) -> anyhow::Result<Self> {
        config.default_retry = false;
        config.connect_timeout = Some(timeout.min(MAX_CONNECT_TIME));
        config.headers.push((USER_AGENT, concat!("jobwarden/", env!("CARGO_PKG_VERSION")).try_into()?));
        Ok(Self { current: Link::new(config.clone())?.into(), config })
    }

    pub(super) fn link(&self) -> Link {
        self.current.lock().clone()
    }

    pub(super) fn default_namespace(&self) -> &str {
        &self.config.default_namespace
    }

    /// Replaces the client whenever it has failed, with the credentials of the kubeconfig that `load` reads.
    pub async fn keep_working<F>(self: Arc<Self>, load: impl Fn() -> F)
    where
        F: Future<Output = anyhow::Result<Config>> + Send + 'static,
    {
        let mut config = self.config.clone();
        loop {
            self.link().failed.notified().await;
            match rebuild(config.clone(), load()).await {
                Ok((link, renewed)) => {
                    debug!("replaced the client");
                    *self.current.lock() = link;
                    config = renewed;
                }
                Err(error) => warn!(%error, "cannot renew the credentials"),
            }
            sleep(MIN_CLIENT_AGE).await;
        }
    }
}

async fn rebuild(
    mut config: Config,
    load: impl Future<Output = anyhow::Result<Config>> + Send + 'static,
) -> anyhow::Result<(Link, Config)> {
    let build = async move {
        match load.await {
            Ok(loaded) if loaded.cluster_url == config.cluster_url => config.auth_info = loaded.auth_info,
            Ok(_) => warn!("the kubeconfig now names another cluster, so its earlier user is kept"),
            Err(error) => warn!(%error, "cannot read the kubeconfig again, so its earlier user is kept"),
        }
        Ok((Link::new(config.clone())?, config))
    };
    // An exec plugin blocks, and may hang. A task from `spawn_blocking` would then keep the process from exiting.
    let (runtime, (sender, receiver)) = (Handle::current(), oneshot::channel());
    std::thread::Builder::new().spawn(move || drop(sender.send(runtime.block_on(build))))?;
    receiver.await?
}
