//! Prometheus metrics. No label holds an object's name, other than a probe's, so their number is bounded.

use std::{collections::HashMap, time::Duration};

use prometheus_client::{
    encoding::text::{encode_eof, encode_registry},
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::{
    api::{Parked, Text, Truth},
    cache::Cache,
    policy::{
        Cause, Decision,
        facts::{Guard, Kind},
        liveness::Probe,
    },
};

type Labels<const N: usize> = [(&'static str, String); N];
type Histograms<const N: usize> = Family<Labels<N>, Histogram, fn() -> Histogram>;

pub struct Metrics {
    registry: Registry,
    actions: Family<Labels<4>, Counter>,
    free_retries: Family<Labels<2>, Counter>,
    passes: Family<Labels<2>, Counter>,
    pass_time: Histograms<1>,
    watch_errors: Family<Labels<1>, Counter>,
    webhook_time: Histograms<2>,
}

/// A guard's cause can be edited to anything, and a label must not follow it.
fn known(cause: &str) -> &'static str {
    Cause::named(cause).map_or("", Cause::name)
}

fn register<M: prometheus_client::registry::Metric + Clone>(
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
        let pass_time: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 8));
        let webhook_time: fn() -> Histogram =
            || Histogram::new([0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1.0, 2.5]);
        Self {
            actions: register(all, "actions", "Rulings, by what came of them", Family::default()),
            free_retries: register(
                all,
                "free_retries",
                "Pods replaced at no cost to their workload's budget",
                Family::default(),
            ),
            passes: register(all, "reconciles", "Passes over an object", Family::default()),
            pass_time: register(
                all,
                "reconcile_duration_seconds",
                "How long a pass takes",
                Family::new_with_constructor(pass_time),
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
    fn count_action(&self, kind: Kind, action: String, outcome: String, cause: &str) {
        self.actions
            .get_or_create(&[
                ("kind", kind.to_string()),
                ("action", action),
                ("outcome", outcome),
                ("cause", known(cause).into()),
            ])
            .inc();
    }

    /// For a decision whose status has been stored.
    pub fn count_decision(&self, kind: Kind, decision: &Decision) {
        for (cause, ruling) in &decision.rulings {
            self.count_action(kind, format!("{:?}", ruling.action), format!("{:?}", ruling.outcome), cause);
        }
        for cause in &decision.free_retries {
            self.free_retries.get_or_create(&[("kind", kind.to_string()), ("cause", cause.to_string())]).inc();
        }
    }

    pub fn count_parking(&self, before: Option<&Parked>, after: Option<&Parked>) {
        if let Some(parked) = after.filter(|_| before != after) {
            self.count_action(Kind::RunnerPool, "Park".into(), "Taken".into(), &parked.cause);
        }
    }

    pub fn count_pass(&self, kind: Kind, result: &str, took: Duration) {
        self.passes.get_or_create(&[("kind", kind.to_string()), ("result", result.into())]).inc();
        self.pass_time.get_or_create(&[("kind", kind.to_string())]).observe(took.as_secs_f64());
    }

    pub fn count_watch_error(&self, kind: Kind) {
        self.watch_errors.get_or_create(&[("resource", kind.resource())]).inc();
    }

    pub fn count_webhook_call(&self, webhook: &str, result: &str, took: Duration) {
        self.webhook_time
            .get_or_create(&[("webhook", webhook.into()), ("result", result.into())])
            .observe(took.as_secs_f64());
    }

    /// The gauges are computed here, at the time of the scrape, so they cannot drift.
    pub fn render(&self, cache: &Cache, leads: bool, queue_depth: usize) -> Result<String, std::fmt::Error> {
        let mut gauges = Registry::with_prefix("jobwarden");
        let all = &mut gauges;
        register(all, "leader", "1 on the replica that writes", <Gauge>::default()).set(leads.into());
        register(all, "queue_depth", "Objects that wait for a pass", <Gauge>::default()).set(queue_depth as i64);
        let watches = register(all, "watches", "Watches, by their state", Family::<Labels<2>, Gauge>::default());
        for ((kind, _), state) in cache.states() {
            watches.get_or_create(&[("resource", kind.resource()), ("state", state.name().into())]).inc();
        }
        let workloads = register(
            all,
            "workloads",
            "Guarded workloads. Only the leader reports them",
            Family::<Labels<3>, Gauge>::default(),
        );
        let alive = register(
            all,
            "operator_alive",
            "1 if alive, 0 if down, and absent if unknown",
            Family::<Labels<1>, Gauge>::default(),
        );
        if leads {
            let (store, mut counts) = (cache.store(), HashMap::<_, i64>::new());
            for guard in store.all::<Guard>(Kind::JobGuard, &Text::EMPTY) {
                if let Some((owner, status)) = guard.meta.owner.as_ref().zip(guard.status.as_ref()) {
                    *counts.entry((owner.kind, status.phase, known(&status.cause))).or_default() += 1;
                }
            }
            for ((kind, phase, cause), count) in counts {
                workloads
                    .get_or_create(&[
                        ("kind", kind.to_string()),
                        ("phase", format!("{phase:?}")),
                        ("cause", cause.into()),
                    ])
                    .set(count);
            }
            for probe in
                store.all::<Probe>(Kind::OperatorProbe, &Text::EMPTY).filter(|probe| probe.alive() != Truth::Unknown)
            {
                alive
                    .get_or_create(&[("probe", probe.meta.key.name.to_string())])
                    .set((probe.alive() == Truth::True).into());
            }
        }
        let mut text = String::new();
        encode_registry(&mut text, &self.registry)?;
        encode_registry(&mut text, &gauges)?;
        encode_eof(&mut text)?;
        Ok(text)
    }
}
