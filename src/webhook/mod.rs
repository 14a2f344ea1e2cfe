//! The admission webhooks' server. Every replica serves, and only the leader registers.

mod certificate;
pub mod changes;
mod gangs;
mod grants;
mod handlers;
mod kept_peers;
pub mod registration;
mod review;
mod rewrites;
mod tls;
mod verdicts;

use std::{
    net::{SocketAddr, TcpListener},
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use axum_server::{Handle, accept::NoDelayAcceptor, tls_rustls::RustlsAcceptor, tls_rustls::RustlsConfig};
use kube::Client;
use tokio::time::sleep;
use tracing::{error, info, warn};

use certificate::{BUNDLE, CERTIFICATE, KEY};
use registration::KeySecret;
pub use review::Shared;

use crate::{client::Cluster, clock};

/// A certificate in memory ends with its process.
const IN_MEMORY_LIFETIME: Duration = Duration::from_secs(10 * 365 * 86_400);
/// How long calls may still be routed to a pod after it was told to stop.
const ENDPOINT_LAG: Duration = Duration::from_secs(3);
const DRAIN: Duration = Duration::from_secs(3);
/// The API server resets each call that times out. Past this many at once, HTTP/2 closes the connection with all its calls.
const MAX_ABANDONED_CALLS: usize = 4096;

/// Who makes the certificate in a Service's Secret.
#[derive(Clone, Copy, PartialEq)]
pub enum Issuer {
    Jobwarden,
    /// Such as cert-manager. It also writes the CA bundle.
    External,
}

/// How the API server reaches us.
enum Route {
    Url { url: http::Uri, pair: (String, String) },
    Service { name: String, lifetime: Duration, issuer: Issuer },
}

pub struct Webhooks {
    route: Route,
    handle: Handle<SocketAddr>,
}

impl Webhooks {
    /// Outside a cluster, with a certificate in memory.
    pub fn at_url(url: &http::Uri) -> anyhow::Result<Self> {
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        let pair = certificate::generate(host, IN_MEMORY_LIFETIME)?;
        Ok(Self { route: Route::Url { url: url.clone(), pair }, handle: Handle::new() })
    }

    /// The Secret and the webhook configuration have the Service's name.
    pub fn behind_service(name: &str, lifetime: Duration, issuer: Issuer) -> Self {
        Self { route: Route::Service { name: name.into(), lifetime, issuer }, handle: Handle::new() }
    }

    fn poll_interval(&self) -> Duration {
        match self.route {
            Route::Service { lifetime, .. } => (lifetime / 30).min(Duration::from_secs(10)),
            Route::Url { .. } => Duration::from_secs(10),
        }
    }

    async fn pair(&self, client: &Client) -> anyhow::Result<Option<(String, String)>> {
        Ok(match &self.route {
            Route::Url { pair, .. } => Some(pair.clone()),
            Route::Service { name, .. } => {
                let mut keys = KeySecret::read(client, name).await?.keys();
                keys.remove(CERTIFICATE).zip(keys.remove(KEY))
            }
        })
    }

    /// Loads the certificate, if it is not the one that is loaded.
    async fn load(&self, client: &Client, loaded: &mut Option<((String, String), RustlsConfig)>) -> anyhow::Result<()> {
        let Some(pair) = self.pair(client).await?.filter(|pair| loaded.as_ref().is_none_or(|(old, _)| old != pair))
        else {
            return Ok(());
        };
        let new = tls::server_config(&pair.0, &pair.1)?;
        let config = loaded.take().map_or(RustlsConfig::from_config(new.clone()), |(_, config)| config);
        config.reload_from_config(new);
        *loaded = Some((pair, config));
        info!("loaded the webhooks' certificate");
        Ok(())
    }

    /// Serves until `drain`.
    pub async fn serve(&self, listener: TcpListener, client: &Client, shared: Shared, serving: &AtomicBool) {
        let mut loaded = None;
        let secret = if let Route::Service { name, .. } = &self.route { Some(name.as_str()) } else { None };
        let refresh = async |loaded: &mut _| {
            self.load(client, loaded).await.unwrap_or_else(|error| {
                warn!(error = format!("{error:#}"), secret, "cannot load the webhooks' certificate")
            })
        };
        let config = loop {
            refresh(&mut loaded).await;
            match &loaded {
                Some((_, config)) => break RustlsConfig::clone(config),
                None => sleep(Duration::from_secs(1)).await,
            }
        };
        let router = handlers::router(shared.clone());
        let server = async {
            let acceptor = RustlsAcceptor::new(config).acceptor(NoDelayAcceptor::new());
            let mut server = axum_server::from_tcp(listener)?.acceptor(acceptor).handle(self.handle.clone());
            server.http_builder().http2().max_pending_accept_reset_streams(MAX_ABANDONED_CALLS);
            server.serve(router.into_make_service()).await
        };
        let reloading = async {
            loop {
                sleep(self.poll_interval()).await;
                refresh(&mut loaded).await;
            }
        };
        serving.store(true, Ordering::Relaxed);
        tokio::select! {
            result = server => result.unwrap_or_else(|error| error!(%error, "the webhook server has failed")),
            () = reloading => {}
            () = verdicts::keep_ahead_of_large_jobs(&shared) => {}
        }
    }

    async fn register(&self, cluster: &Cluster, trusted_since: &mut Instant) -> anyhow::Result<()> {
        let client = &cluster.client;
        let (name, lifetime) = match &self.route {
            Route::Url { url, pair } => {
                return registration::register(client, url, &pair.0, &cluster.registry.get()).await;
            }
            Route::Service { issuer: Issuer::External, .. } => return Ok(()),
            Route::Service { name, lifetime, .. } => (name, *lifetime),
        };
        let mut secret = KeySecret::read(client, name).await?;
        let host = format!("{name}.{}.svc", client.default_namespace());
        if let Some(keys) = certificate::rotate(&secret.keys(), &host, lifetime, trusted_since.elapsed(), clock::now())?
        {
            secret.write(keys).await?;
        }
        if !registration::trust(client, name, secret.keys().get(BUNDLE).map_or("", String::as_str)).await? {
            *trusted_since = Instant::now();
        }
        Ok(())
    }

    /// The leader's part. It never ends.
    pub async fn keep_registered(&self, cluster: &Cluster) {
        let mut trusted_since = Instant::now();
        loop {
            let result = self.register(cluster, &mut trusted_since).await;
            if let Err(error) = &result {
                warn!(%error, "cannot register the webhooks");
                trusted_since = Instant::now();
            }
            sleep(if result.is_ok() { self.poll_interval() } else { Duration::from_secs(1) }).await;
        }
    }

    /// Answers the calls that are under way or on their way, within a deadline.
    pub async fn drain(&self) {
        if matches!(self.route, Route::Service { .. }) {
            sleep(ENDPOINT_LAG).await;
        }
        self.handle.graceful_shutdown(Some(DRAIN));
        let started = Instant::now();
        while self.handle.connection_count() > 0 && started.elapsed() < DRAIN {
            sleep(Duration::from_millis(20)).await;
        }
    }
}
