//! `jobwarden run`: puts the cache, the controllers, the webhooks and the election together.

mod health;
mod metrics;
mod options;

use std::{
    net::TcpListener,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use anyhow::Context as _;
use tokio::{
    signal::unix::{SignalKind, signal},
    task::JoinSet,
    time::{sleep, timeout},
};
use tracing::{info, warn};

use health::Health;
pub use metrics::Metrics;
use options::LogFormat;
pub use options::Options;

use crate::{
    api::Text,
    cache::{self, Cache, Priority},
    cluster::{Api, Election, Leadership},
    controllers::{self, Context, Limiter, Queue, probe},
    policy::facts::{Key, Kind},
    webhook::Webhooks,
};

/// For passes that are under way at shutdown.
const DRAIN: Duration = Duration::from_secs(5);

fn start_logging(format: LogFormat) {
    let filter =
        tracing_subscriber::EnvFilter::try_from_default_env().unwrap_or_else(|_| "info,kube_client=off".into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    match format {
        LogFormat::Json => logs.json().flatten_event(true).init(),
        LogFormat::Text => logs.with_ansi(std::io::IsTerminal::is_terminal(&std::io::stderr())).init(),
    }
}

pub fn listen(address: &str, flag: &str) -> anyhow::Result<TcpListener> {
    // `:8080` is how Go programs are told to listen everywhere.
    let address = if address.starts_with(':') { format!("0.0.0.0{address}") } else { address.into() };
    let listener = TcpListener::bind(&address).with_context(|| format!("{flag}: cannot listen on {address}"))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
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

fn texts(names: &[String]) -> Vec<Text> {
    names.iter().map(|name| name.as_str().into()).filter(|name: &Text| !name.is_empty()).collect()
}

pub async fn run(options: Options, config: kube::Config, request_timeout: Duration) -> anyhow::Result<()> {
    start_logging(options.log_format);
    let mut signals = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let server = config.cluster_url.clone();
    let api = Api::new(config, options.max_requests_per_second, request_timeout)?;
    let metrics_listener =
        options.metrics_addr.as_deref().map(|address| listen(address, "--metrics-addr")).transpose()?;
    let (webhooks, webhook_listener) = Webhooks::new(&options, api.default_namespace())?.unzip();
    let (webhooks, identity) =
        (webhooks.map(Arc::new), identity(webhook_listener.as_ref().or(metrics_listener.as_ref())));
    api.discover("").await.with_context(|| format!("cannot use the cluster at {server}"))?;
    info!(version = env!("CARGO_PKG_VERSION"), %server, "starting");
    if webhooks.is_none() && !options.audit_only {
        warn!("without --webhook-url or --webhook-service there are no webhooks, so no failed pod is retried for free");
    }

    let (queue, leadership) = (Arc::<Queue>::default(), Arc::<Leadership>::default());
    let sink = queue.clone();
    let context = Arc::new(Context {
        api: api.fenced(leadership.clone()),
        cache: Arc::new(Cache::new(&texts(&options.namespaces), options.audit_only, move |affected| {
            sink.add(affected)
        })),
        queue,
        metrics: Arc::default(),
        limiter: Limiter::new(options.max_actions_per_minute),
        probes: Default::default(),
        audit_only: options.audit_only,
        pool_namespaces: options.runner_pools.as_deref().map(texts),
    });
    let health = Arc::new(Health {
        context: context.clone(),
        leadership: leadership.clone(),
        serving: webhooks.is_none().into(),
        stopping: false.into(),
    });

    // None of these ends by itself.
    let mut services = JoinSet::new();
    services.spawn(api.clone().keep_discovering());
    for (kind, namespace) in context.cache.states().into_keys() {
        services.spawn(cache::watch(context.cache.clone(), api.clone(), context.metrics.clone(), kind, namespace));
    }
    if let Some(listener) = metrics_listener {
        let serve = axum::serve(tokio::net::TcpListener::from_std(listener)?, health::router(health.clone()));
        services.spawn(async move { drop(serve.await) });
    }
    if let Some((webhooks, listener)) = webhooks.clone().zip(webhook_listener) {
        let (context, health) = (context.clone(), health.clone());
        services.spawn(async move { webhooks.serve(listener, &context, &health.serving).await });
    }
    let lease = Key::new(Kind::Lease, &api.default_namespace().into(), &options.lease_name.as_str().into());
    let election = Arc::new(Election::new(&api, lease, identity, options.lease_duration, leadership.clone()));
    let campaign = tokio::spawn(campaign(election.clone(), context.clone()));

    let mut workers = JoinSet::new();
    let terms = async {
        loop {
            leadership.gained().await;
            tokio::select! {
                () = lead(&context, webhooks.as_deref(), &options, &mut workers) => {}
                () = leadership.lost() => warn!("no longer the leader"),
            }
            context.queue.set_open(false);
            workers.shutdown().await;
        }
    };
    tokio::select! {
        () = terms => {}
        ended = services.join_next() => anyhow::bail!("a task that must run for ever has ended: {ended:?}"),
        _ = signals.0.recv() => {}
        _ = signals.1.recv() => {}
    }

    info!("shutting down");
    health.stopping.store(true, Ordering::Relaxed);
    context.queue.set_open(false);
    let _ = timeout(DRAIN, async { while workers.join_next().await.is_some() {} }).await;
    workers.shutdown().await;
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

async fn caught_up(context: &Context) {
    while context.cache.sight(&Text::EMPTY, Duration::ZERO).is_err() {
        sleep(Duration::from_millis(20)).await;
    }
}

/// A replica that cannot see the cluster must not take the Lease from one that can.
async fn campaign(election: Arc<Election>, context: Arc<Context>) {
    caught_up(&context).await;
    election.campaign().await;
}

/// One term as the leader. It ends only by being dropped.
async fn lead(context: &Arc<Context>, webhooks: Option<&Webhooks>, options: &Options, workers: &mut JoinSet<()>) {
    let registration = async {
        if let Some(webhooks) = webhooks {
            webhooks.keep_registered(&context.api).await;
        }
    };
    let reconciling = async {
        caught_up(context).await;
        while options.default_policy
            && let Err(error) = controllers::create_default_policy(context).await
        {
            warn!(%error, "cannot create the default policy");
            sleep(Duration::from_secs(2)).await;
        }
        context.probes.clear();
        probe::settle(context).await;
        context.queue.set_open(true);
        context.cache.look_at_everything(&Text::EMPTY);
        (0..controllers::WORKERS).for_each(|_| drop(workers.spawn(controllers::work(context.clone()))));
        let mut served = context.api.discovery();
        loop {
            context.queue.add(probe::keys(context).into_iter().map(|key| (key, Priority::Normal)));
            let _ = served.changed().await;
        }
    };
    tokio::join!(registration, reconciling);
}
