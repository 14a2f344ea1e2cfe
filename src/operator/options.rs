//! The flags of `jobwarden run`.

use std::{path::PathBuf, time::Duration};

use clap::{Args, ValueEnum, value_parser};

use crate::{api, policy::Authority, records::Scope};

#[derive(Args, Debug)]
pub struct Options {
    /// Serve /metrics, /healthz and /readyz here
    #[arg(long, value_name = "HOST:PORT")]
    pub metrics_addr: Option<String>,
    /// Run outside a cluster: serve the webhooks here with a certificate in memory, and register them until it stops
    #[arg(long, value_name = "https://HOST:PORT", value_parser = webhook_url, conflicts_with_all = ["webhook_service", "audit_only"])]
    pub webhook_url: Option<http::Uri>,
    /// Run in a cluster, behind this Service. The certificate's Secret and the webhook configuration have the same name
    #[arg(long, value_name = "NAME", conflicts_with = "audit_only")]
    pub webhook_service: Option<String>,
    /// Where to listen when behind a Service. With no host, or 0.0.0.0, on every IPv4 and IPv6 address
    #[arg(long, value_name = "HOST:PORT", default_value = "0.0.0.0:9443")]
    pub webhook_addr: String,
    /// Only read the certificate's Secret: something else, such as cert-manager, writes it and the CA bundle
    #[arg(long, requires = "webhook_service")]
    pub external_certificate: bool,
    /// How long a certificate of our own is valid. It is replaced after two thirds of that
    #[arg(long, value_name = "DURATION", default_value = "2160h", value_parser = at_least::<30>)]
    pub certificate_lifetime: Duration,
    /// Watch only these namespaces
    #[arg(long, value_name = "NAMESPACE,...", value_delimiter = ',')]
    pub namespaces: Vec<String>,
    /// Turn RunnerPools on, in every namespace unless given a list
    #[arg(long, value_name = "NAMESPACE,...", value_delimiter = ',', num_args = 0.., conflicts_with = "audit_only")]
    pub runner_pools: Option<Vec<String>>,
    /// Read containers' logs, for the output of failures and for signs of progress
    #[arg(long)]
    pub read_logs: bool,
    /// The most requests a second for logs. A quarter of them is kept for failures
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u32).range(2..))]
    pub max_log_requests_per_second: u32,
    /// The receivers that policies can name in `notify`, as a YAML list
    #[arg(long, value_name = "FILE")]
    pub receivers: Option<PathBuf>,
    /// Taint a Suspect node, so that it takes no new pods for an hour
    #[arg(long, conflicts_with = "audit_only")]
    pub quarantine_nodes: bool,
    /// Create a ClusterJobPolicy in Audit if there is none
    #[arg(long)]
    pub default_policy: bool,
    /// Treat every policy as Audit, and never write to a workload or a pod. It serves no webhooks and no pools
    #[arg(long)]
    pub audit_only: bool,
    /// Delay Fail, Park and the replacement of blocked pods beyond this rate
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = value_parser!(u32).range(1..))]
    pub max_actions_per_minute: u32,
    /// The most guards that keepFor keeps past their workloads. The namespace with the most gives up its oldest first
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    pub max_kept_guards: usize,
    /// More labels that a guard does not take from its workload, such as one that your GitOps tool tracks by. * stands for any text
    #[arg(long, value_name = "LABEL,...", value_delimiter = ',')]
    pub labels_not_copied: Vec<String>,
    /// The most requests a second to the API server
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(1..))]
    pub max_requests_per_second: u32,
    /// The Lease that the replicas elect their leader on, in our own namespace
    #[arg(long, value_name = "NAME", default_value = "jobwarden")]
    pub lease_name: String,
    /// How long a silent leader keeps the Lease
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = at_least::<2>)]
    pub lease_duration: Duration,
    /// The level is set by RUST_LOG, and is info without it
    #[arg(long, value_name = "FORMAT", default_value = "json")]
    pub log_format: LogFormat,
}

impl Options {
    pub fn authority(&self) -> Authority {
        if self.audit_only {
            Authority::AuditOnly
        } else if self.webhook_url.is_none() && self.webhook_service.is_none() {
            Authority::WithoutWebhooks
        } else {
            Authority::AsPoliciesSay
        }
    }

    pub fn watched_scopes(&self) -> Vec<Scope> {
        scopes(&self.namespaces)
    }

    pub fn pool_scopes(&self) -> Vec<Scope> {
        self.runner_pools.as_deref().map(scopes).unwrap_or_default()
    }
}

/// A list with no names in it means every namespace.
fn scopes(namespaces: &[String]) -> Vec<Scope> {
    let names = namespaces.iter().map(|name| api::Text::from(name.as_str())).filter(|name| !name.is_empty());
    let scopes: Vec<_> = names.map(Scope::Namespace).collect();
    if scopes.is_empty() { vec![Scope::Cluster] } else { scopes }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum LogFormat {
    Json,
    Text,
}

fn at_least<const SECONDS: i64>(text: &str) -> Result<Duration, String> {
    match api::Duration(text.into()).seconds()? {
        seconds if (SECONDS..=i32::MAX.into()).contains(&seconds) => Ok(Duration::from_secs(seconds.unsigned_abs())),
        _ => Err(format!("it must be from {SECONDS}s to 68 years")),
    }
}

fn webhook_url(text: &str) -> Result<http::Uri, String> {
    let is_usable = |url: &http::Uri| {
        url.scheme_str() == Some("https")
            && url.port_u16().is_some_and(|port| port > 0)
            && url.path() == "/"
            && url.query().is_none()
    };
    text.parse().ok().filter(is_usable).ok_or_else(|| "expected https://HOST:PORT, with no path".into())
}
