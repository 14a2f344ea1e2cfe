//! `jobwarden run`: puts the cache, the controllers, the webhooks and the election together.

mod gauges;
mod health;
mod listener;
mod options;
mod term;

use std::{
    net::TcpListener,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use anyhow::Context as _;
use tokio::{
    signal::unix::{SignalKind, signal},
    task::JoinSet,
    time::timeout,
};
use tracing::{info, warn};

use health::Health;
use listener::listen;
use options::LogFormat;
pub use options::Options;

use crate::{
    cache::{self, Cache},
    client::{Cluster, Election, Leadership, Logs},
    controllers::{Context, Holds, Limiter, Queues},
    notify::Notifier,
    webhook::{Issuer, Shared, Webhooks, registration},
};

/// For reconciles that are under way at shutdown.
const DRAIN: Duration = Duration::from_secs(5);

fn start_logging(format: LogFormat) {
    // We log what kube would, in fewer and plainer lines.
    let filter = tracing_subscriber::EnvFilter::try_from_default_env()
        .unwrap_or_else(|_| "info,kube_client=off,kube_runtime::watcher=off".into());
    // These would log a receiver's address.
    let silenced = ["reqwest=off", "hyper_util=off", "rustls=off", "rustls_platform_verifier=off", "h2=off"];
    let filter = silenced.iter().filter_map(|it| it.parse().ok()).fold(filter, |filter, it| filter.add_directive(it));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    match format {
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).init(),
        LogFormat::Text => logs.with_ansi(std::io::IsTerminal::is_terminal(&std::io::stderr())).init(),
    }
}

/// No two processes can listen on one address, so a restart may take over its own Lease at once.
fn identity(listener: Option<&TcpListener>) -> String {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").or_else(|_| std::env::var("HOSTNAME"));
    match (host, listener.and_then(|listener| listener.local_addr().ok())) {
        (Ok(host), Some(address)) => format!("{}_{address}", host.trim()),
        (host, _) => format!(
            "{}_{}_{}",
            host.unwrap_or_default().trim(),
            std::process::id(),
            jiff::Timestamp::now().as_nanosecond()
        ),
    }
}

fn webhooks(options: &Options) -> anyhow::Result<Option<(Arc<Webhooks>, TcpListener)>> {
    if let Some(url) = &options.webhook_url {
        let listener = listen(url.authority().map_or("", |authority| authority.as_str()), "--webhook-url")?;
        return Ok(Some((Webhooks::at_url(url)?.into(), listener)));
    }
    let Some(name) = &options.webhook_service else { return Ok(None) };
    let issuer = if options.external_certificate { Issuer::External } else { Issuer::Jobwarden };
    let webhooks = Webhooks::behind_service(name, options.certificate_lifetime, issuer);
    Ok(Some((webhooks.into(), listen(&options.webhook_addr, "--webhook-addr")?)))
}

fn context(options: &Options, cluster: Cluster, notifier: Notifier) -> Context {
    let queues = Arc::<Queues>::default();
    let sink = queues.clone();
    let own_namespace = options.webhook_service.as_ref().map(|_| cluster.client.default_namespace());
    Context {
        outside_webhooks: own_namespace.into_iter().chain(["kube-system"]).map(Into::into).collect(),
        logs: options
            .read_logs
            .then(|| Logs::new(cluster.connection.clone(), options.max_log_requests_per_second).into()),
        progress: Default::default(),
        notifier,
        cluster,
        cache: Arc::new(Cache::new(&options.watched_scopes(), options.authority(), move |affected| sink.add(affected))),
        queues,
        metrics: Arc::default(),
        limiter: Limiter::new(options.max_actions_per_minute),
        attempts: Default::default(),
        lease_timers: Default::default(),
        unsent_events: Default::default(),
        pool_scopes: options.pool_scopes(),
        quarantines_nodes: options.quarantine_nodes,
        max_kept_guards: options.max_kept_guards,
        labels_not_copied: options.labels_not_copied.clone(),
        webhook_reach: Default::default(),
        reports: Default::default(),
    }
}

/// `load_config` reads the kubeconfig, at the start and whenever the credentials have to be renewed.
pub async fn run<F>(
    options: Options,
    load_config: impl Fn() -> F + Send + 'static,
    request_timeout: Duration,
) -> anyhow::Result<()>
where
    F: Future<Output = anyhow::Result<kube::Config>> + Send + 'static,
{
    let notifier = options.receivers.as_deref().map(Notifier::from_file).transpose()?.unwrap_or_default();
    let config = load_config().await?;
    start_logging(options.log_format);
    let mut signals = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let server = config.cluster_url.clone();
    let cluster = Cluster::new(config, options.max_requests_per_second, request_timeout)?;
    let metrics_listener =
        options.metrics_addr.as_deref().map(|address| listen(address, "--metrics-addr")).transpose()?;
    let (webhooks, webhook_listener) = webhooks(&options)?.unzip();
    let identity = identity(webhook_listener.as_ref().or(metrics_listener.as_ref()));
    cluster.discovery.refresh().await.with_context(|| format!("cannot use the cluster at {server}"))?;
    if options.webhook_url.is_some() {
        registration::ensure_vacant(&cluster.client).await?;
    }
    info!(version = env!("CARGO_PKG_VERSION"), %server, "starting");
    if webhooks.is_none() && !options.audit_only {
        warn!("without --webhook-url or --webhook-service there are no webhooks, so no failed pod is retried for free");
    }

    let leadership = Arc::<Leadership>::default();
    let context = Arc::new(context(&options, cluster.fenced(leadership.clone()), notifier));
    let health = Arc::new(Health {
        context: context.clone(),
        leadership: leadership.clone(),
        serving: webhooks.is_none().into(),
        stopping: false.into(),
    });

    // None of these ends by itself.
    let mut services = JoinSet::new();
    services.spawn(cluster.connection.clone().keep_working(load_config));
    services.spawn(cluster.discovery.clone().keep_refreshing());
    services.spawn(cache::keep_watching(context.cache.clone(), cluster.clone(), context.metrics.clone()));
    if let Some(listener) = metrics_listener {
        let serve = axum::serve(tokio::net::TcpListener::from_std(listener)?, health::router(health.clone()));
        services.spawn(async move { drop(serve.await) });
    }
    if let Some((webhooks, listener)) = webhooks.clone().zip(webhook_listener) {
        let holds = Holds::new(cluster.clone(), context.cache.clone());
        let shared = Shared::new(context.cache.clone(), context.metrics.clone(), context.logs.clone(), holds);
        let (client, health) = (cluster.client.clone(), health.clone());
        services.spawn(async move { webhooks.serve(listener, &client, shared, &health.serving).await });
    }
    let election = Election::new(&cluster, &options.lease_name, identity, options.lease_duration, leadership.clone());
    let election = Arc::new(election.watching(options.watched_scopes()));
    let campaign = tokio::spawn(campaign(election.clone(), context.clone()));

    let mut controllers = JoinSet::new();
    let terms = async {
        loop {
            leadership.gained().await;
            tokio::select! {
                () = term::lead(&context, webhooks.as_deref(), &options, &mut controllers) => {}
                () = leadership.lost() => warn!("no longer the leader"),
            }
            context.queues.close();
            controllers.shutdown().await;
            context.progress.clear();
        }
    };
    tokio::select! {
        () = terms => {}
        Some(ended) = services.join_next() => {
            ended.context("a task that must run for ever has failed")?;
            anyhow::bail!("a task that must run for ever has ended");
        }
        _ = signals.0.recv() => {}
        _ = signals.1.recv() => {}
    }

    info!("shutting down");
    health.stopping.store(true, Ordering::Relaxed);
    context.queues.close();
    let _ = timeout(DRAIN, async { while controllers.join_next().await.is_some() {} }).await;
    controllers.shutdown().await;
    if let Some(url) = &options.webhook_url
        && let Ok(Err(error)) = timeout(DRAIN, registration::unregister(&cluster.client, url)).await
        && !error.is_stale()
    {
        warn!(%error, "cannot remove the webhooks");
    }
    campaign.abort();
    let _ = campaign.await;
    if let Ok(Err(error)) = timeout(DRAIN, election.hand_over()).await
        && !error.is_stale()
    {
        warn!(%error, "cannot hand over the Lease, so the next leader waits for it to expire");
    }
    if let Some(webhooks) = webhooks {
        webhooks.drain().await;
    }
    Ok(())
}

/// Not even a Lease that names this replica from before a restart is taken with a cold cache.
async fn campaign(election: Arc<Election>, context: Arc<Context>) {
    term::caught_up(&context).await;
    election.campaign(|| context.cache.sight()).await;
}
