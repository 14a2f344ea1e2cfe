//! Prometheus metrics. No label holds an object's name, other than a probe's, so their number is bounded.

use std::time::Duration;

use prometheus_client::{
    encoding::text::{encode_eof, encode_registry},
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::{
    api::{ActionState, Parked, RuleAction},
    policy::{Cause, Decision},
    records::Kind,
};

pub type Labels<const N: usize> = [(&'static str, String); N];
type Histograms<const N: usize> = Family<Labels<N>, Histogram, fn() -> Histogram>;

pub struct Metrics {
    registry: Registry,
    actions: Family<Labels<4>, Counter>,
    free_retries: Family<Labels<2>, Counter>,
    log_reads: Family<Labels<2>, Counter>,
    reconciles: Family<Labels<2>, Counter>,
    reconcile_time: Histograms<1>,
    watch_errors: Family<Labels<1>, Counter>,
    webhook_time: Histograms<2>,
}

/// A guard's cause can be edited to anything, and a label must not follow it.
pub fn cause_label(cause: &str) -> &'static str {
    Cause::named(cause).map_or("", Cause::name)
}

pub fn register<M: prometheus_client::registry::Metric + Clone>(
    registry: &mut Registry,
    name: &str,
    help: &str,
    metric: M,
) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("jobwarden");
        let all = &mut registry;
        let reconcile_time: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 8));
        let webhook_time: fn() -> Histogram =
            || Histogram::new([0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1.0, 2.5]);
        Self {
            actions: register(all, "actions", "Actions that rules asked for, by what came of them", Family::default()),
            free_retries: register(
                all,
                "free_retries",
                "Pods replaced at no cost to their workload's budget",
                Family::default(),
            ),
            log_reads: register(all, "log_reads", "Reads of a container's log", Family::default()),
            reconciles: register(all, "reconciles", "Reconciles, by their result", Family::default()),
            reconcile_time: register(
                all,
                "reconcile_duration_seconds",
                "How long a reconcile takes",
                Family::new_with_constructor(reconcile_time),
            ),
            watch_errors: register(all, "watch_errors", "Lists and watches that broke or expired", Family::default()),
            webhook_time: register(
                all,
                "webhook_duration_seconds",
                "Time in a webhook's handler",
                Family::new_with_constructor(webhook_time),
            ),
            registry,
        }
    }
}

impl Metrics {
    fn count_action(&self, kind: Kind, action: RuleAction, outcome: ActionState, cause: &str) {
        self.actions
            .get_or_create(&[
                ("kind", kind.to_string()),
                ("action", action.to_string()),
                ("outcome", outcome.to_string()),
                ("cause", cause_label(cause).into()),
            ])
            .inc();
    }

    /// For a decision whose status has been stored.
    pub fn count_decision(&self, kind: Kind, decision: &Decision) {
        for (cause, status) in &decision.new_outcomes {
            self.count_action(kind, status.action, status.outcome, cause);
        }
        for cause in &decision.new_free_retries {
            self.free_retries.get_or_create(&[("kind", kind.to_string()), ("cause", cause.to_string())]).inc();
        }
    }

    pub fn count_parking(&self, before: Option<&Parked>, after: Option<&Parked>) {
        if before != after
            && let Some(parked) = after
        {
            self.count_action(Kind::RUNNER_POOL, RuleAction::Park, ActionState::Taken, &parked.cause);
        }
    }

    pub fn count_reconcile(&self, kind: Kind, result: &str, took: Duration) {
        self.reconciles.get_or_create(&[("kind", kind.to_string()), ("result", result.into())]).inc();
        self.reconcile_time.get_or_create(&[("kind", kind.to_string())]).observe(took.as_secs_f64());
    }

    pub fn count_log_request(&self, purpose: &str, is_ok: bool) {
        let result = if is_ok { "ok" } else { "error" };
        self.log_reads.get_or_create(&[("purpose", purpose.into()), ("result", result.into())]).inc();
    }

    pub fn count_watch_error(&self, kind: Kind) {
        self.watch_errors.get_or_create(&[("resource", kind.resource())]).inc();
    }

    pub fn count_webhook_call(&self, webhook: &str, result: &str, took: Duration) {
        self.webhook_time
            .get_or_create(&[("webhook", webhook.into()), ("result", result.into())])
            .observe(took.as_secs_f64());
    }

    /// The text of a scrape, with gauges that were computed for it.
    pub fn render(&self, gauges: &Registry) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        encode_registry(&mut text, &self.registry)?;
        encode_registry(&mut text, gauges)?;
        encode_eof(&mut text)?;
        Ok(text)
    }
}
