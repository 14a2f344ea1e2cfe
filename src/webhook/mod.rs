//! The admission webhooks' server. Every replica serves, and only the leader registers.

mod certificate;
mod handlers;
mod registration;

use std::{
    net::{SocketAddr, TcpListener},
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use axum_server::{Handle, accept::NoDelayAcceptor, tls_rustls::RustlsAcceptor, tls_rustls::RustlsConfig};
use tokio::time::sleep;
use tracing::{error, info, warn};

use certificate::{BUNDLE, CERTIFICATE, KEY};
use registration::Secret;

use crate::{
    cluster::{self, Api},
    controllers::Context,
    operator::{Options, listen},
};

/// A certificate in memory ends with its process.
const IN_MEMORY_LIFETIME: Duration = Duration::from_secs(10 * 365 * 86_400);
/// How long calls may still be routed to a pod after it was told to stop.
const ENDPOINT_LAG: Duration = Duration::from_secs(3);
const DRAIN: Duration = Duration::from_secs(3);

enum Reach {
    Url { url: http::Uri, pair: (String, String) },
    Service { name: String, namespace: String, lifetime: Duration, external: bool },
}

pub struct Webhooks {
    reach: Reach,
    handle: Handle<SocketAddr>,
}

impl Webhooks {
    /// `None` if the options ask for no webhooks.
    pub fn new(options: &Options, namespace: &str) -> anyhow::Result<Option<(Self, TcpListener)>> {
        let (reach, listener) = match (&options.webhook_url, &options.webhook_service) {
            (Some(url), _) => {
                let listener = listen(url.authority().map_or("", |authority| authority.as_str()), "--webhook-url")?;
                let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
                (Reach::Url { url: url.clone(), pair: certificate::generate(host, IN_MEMORY_LIFETIME)? }, listener)
            }
            (None, Some(name)) => {
                let (lifetime, external) = (options.certificate_lifetime, options.external_certificate);
                (
                    Reach::Service { name: name.clone(), namespace: namespace.into(), lifetime, external },
                    listen(&options.webhook_addr, "--webhook-addr")?,
                )
            }
            (None, None) => return Ok(None),
        };
        Ok(Some((Self { reach, handle: Handle::new() }, listener)))
    }

    fn poll_interval(&self) -> Duration {
        match self.reach {
            Reach::Service { lifetime, .. } => (lifetime / 30).min(Duration::from_secs(10)),
            Reach::Url { .. } => Duration::from_secs(10),
        }
    }

    async fn pair(&self, api: &Api) -> anyhow::Result<Option<(String, String)>> {
        Ok(match &self.reach {
            Reach::Url { pair, .. } => Some(pair.clone()),
            Reach::Service { name, namespace, .. } => {
                let mut keys = Secret::read(api, namespace, name).await?.keys;
                keys.remove(CERTIFICATE).zip(keys.remove(KEY))
            }
        })
    }

    /// Loads the certificate, if it is not the one that is loaded.
    async fn load(&self, api: &Api, loaded: &mut Option<((String, String), RustlsConfig)>) -> anyhow::Result<()> {
        let Some(pair) = self.pair(api).await?.filter(|pair| loaded.as_ref().is_none_or(|(old, _)| old != pair)) else {
            return Ok(());
        };
        let new = RustlsConfig::from_pem(pair.0.clone().into(), pair.1.clone().into()).await?;
        let config = loaded.take().map_or(new.clone(), |(_, config)| config);
        config.reload_from_config(new.get_inner());
        *loaded = Some((pair, config));
        info!("loaded the webhooks' certificate");
        Ok(())
    }

    /// Serves until `drain`.
    pub async fn serve(&self, listener: TcpListener, context: &Context, serving: &AtomicBool) {
        let mut loaded = None;
        let refresh = async |loaded: &mut _| {
            self.load(&context.api, loaded)
                .await
                .unwrap_or_else(|error| warn!(%error, "cannot load the webhooks' certificate"))
        };
        let config = loop {
            refresh(&mut loaded).await;
            match &loaded {
                Some((_, config)) => break RustlsConfig::clone(config),
                None => sleep(Duration::from_secs(1)).await,
            }
        };
        let router =
            handlers::router(handlers::Shared { cache: context.cache.clone(), metrics: context.metrics.clone() });
        let server = async {
            let acceptor = RustlsAcceptor::new(config).acceptor(NoDelayAcceptor::new());
            axum_server::from_tcp(listener)?
                .acceptor(acceptor)
                .handle(self.handle.clone())
                .serve(router.into_make_service())
                .await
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
        }
    }

    async fn register(&self, api: &Api, trusted_since: &mut Instant) -> anyhow::Result<()> {
        let (name, namespace, lifetime) = match &self.reach {
            Reach::Url { url, pair } => return registration::register(api, url, &pair.0).await,
            Reach::Service { external: true, .. } => return Ok(()),
            Reach::Service { name, namespace, lifetime, .. } => (name, namespace, *lifetime),
        };
        let mut secret = Secret::read(api, namespace, name).await?;
        let host = format!("{name}.{namespace}.svc");
        if let Some(keys) = certificate::rotate(&secret.keys, &host, lifetime, trusted_since.elapsed(), cluster::now())?
        {
            secret.write(api, keys).await?;
        }
        if !registration::trust(api, name, secret.keys.get(BUNDLE).map_or("", String::as_str)).await? {
            *trusted_since = Instant::now();
        }
        Ok(())
    }

    /// The leader's part. It never ends.
    pub async fn keep_registered(&self, api: &Api) {
        let mut trusted_since = Instant::now();
        loop {
            let result = self.register(api, &mut trusted_since).await;
            if let Err(error) = &result {
                warn!(%error, "cannot register the webhooks");
                trusted_since = Instant::now();
            }
            sleep(if result.is_ok() { self.poll_interval() } else { Duration::from_secs(1) }).await;
        }
    }

    /// Answers the calls that are under way or on their way, within a deadline.
    pub async fn drain(&self) {
        if matches!(self.reach, Reach::Service { .. }) {
            sleep(ENDPOINT_LAG).await;
        }
        self.handle.graceful_shutdown(Some(DRAIN));
        let started = Instant::now();
        while self.handle.connection_count() > 0 && started.elapsed() < DRAIN {
            sleep(Duration::from_millis(20)).await;
        }
    }
}
