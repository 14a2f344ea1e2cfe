//! Prometheus metrics. Those whose labels hold names that users choose have a limit on their series.

use std::{
    collections::{BTreeMap, HashSet},
    sync::atomic::AtomicU64,
    time::Duration,
};

use parking_lot::Mutex;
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
    api::{ActionState, Amounts, GuardStatus, LossType, Parked, Phase, Rescue, RuleAction, Text},
    ingest::Record,
    policy::{Cause, Decision},
    records::{Guard, Key, Kind},
};

/// Of each counter by namespace. What would need another series is counted under `OTHERS`.
const MAX_SERIES: usize = 5000;
const OTHERS: &str = "(others)";

pub type Labels<const N: usize> = [(&'static str, String); N];
type Histograms<const N: usize> = Family<Labels<N>, Histogram, fn() -> Histogram>;

/// A counter whose labels hold a namespace, and perhaps the name of a resource.
struct BoundedCounter<const N: usize> {
    family: Family<Labels<N>, Counter<f64, AtomicU64>>,
    series: Mutex<HashSet<Labels<N>>>,
}

impl<const N: usize> BoundedCounter<N> {
    fn register(registry: &mut Registry, name: &str, help: &str) -> Self {
        Self { family: register(registry, name, help, Family::default()), series: Mutex::default() }
    }

    fn add(&self, mut labels: Labels<N>, amount: f64) {
        let mut series = self.series.lock();
        if series.len() >= MAX_SERIES && !series.contains(&labels) {
            let chosen_by_users = labels.iter_mut().filter(|(name, _)| matches!(*name, "namespace" | "resource"));
            chosen_by_users.for_each(|(_, value)| *value = OTHERS.into());
        }
        self.family.get_or_create(&labels).inc_by(amount);
        series.insert(labels);
    }
}

pub struct Metrics {
    registry: Registry,
    actions: Family<Labels<4>, Counter>,
    free_retries: Family<Labels<2>, Counter>,
    failures: BoundedCounter<3>,
    lost_time: BoundedCounter<4>,
    rescues: BoundedCounter<2>,
    savable_time: BoundedCounter<2>,
    notifications: Family<Labels<2>, Counter>,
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

/// The encoder escapes nothing, and a guard can be edited to hold any name.
pub fn name_label(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_./".contains(c), "_")
}

fn lost_by_cause(status: Option<&GuardStatus>) -> BTreeMap<(LossType, &Text), Amounts> {
    let mut sums = BTreeMap::<_, Amounts>::new();
    for entry in status.and_then(|status| status.lost.as_ref()).iter().flat_map(|lost| &lost.entries) {
        sums.entry((entry.r#type, &entry.cause)).or_default().add(&entry.resource_seconds);
    }
    sums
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
            failures: BoundedCounter::register(all, "workload_failures", "Workloads that have ended as failed"),
            lost_time: BoundedCounter::register(
                all,
                "lost_resource_seconds",
                "Requests multiplied by the seconds for which they were held in vain, in cores, GiB, devices and pods",
            ),
            rescues: BoundedCounter::register(all, "rescues", "Workloads that a free retry has saved, or would have"),
            savable_time: BoundedCounter::register(
                all,
                "savable_resource_seconds",
                "What was lost by workloads that died of a fault which the recommended rules would have retried",
            ),
            notifications: register(all, "notifications", "Requests to receivers, by their result", Family::default()),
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

    /// Counts what a write has added to a guard. It goes by the API server's answer, so only what was stored is counted.
    pub fn count_changes(&self, before: Option<&GuardStatus>, stored: &Record) {
        let Some(guard) = stored.as_::<Guard>() else { return };
        let Some((workload, after)) = guard.meta.owner_key().zip(guard.status.as_deref()) else { return };
        if after.phase == Phase::Failed && before.is_none_or(|old| old.phase != Phase::Failed) {
            self.count_failure(&workload, &after.cause);
        }
        self.count_rescue(&workload, before, after);
        let earlier = lost_by_cause(before);
        for ((r#type, cause), sums) in lost_by_cause(Some(after)) {
            for (resource, sum) in &sums.0 {
                let new = sum - earlier.get(&(r#type, cause)).map_or(0.0, |sums| sums.get(resource));
                if new > 0.0 {
                    let labels = [
                        ("namespace", name_label(&workload.namespace)),
                        ("type", r#type.to_string()),
                        ("cause", cause_label(cause).into()),
                        ("resource", name_label(resource)),
                    ];
                    self.lost_time.add(labels, new);
                }
            }
        }
    }

    fn count_rescue(&self, workload: &Key, before: Option<&GuardStatus>, after: &GuardStatus) {
        let Some(rescue) = after.rescue else { return };
        let (namespace, counted) = (name_label(&workload.namespace), before.filter(|old| old.rescue == after.rescue));
        if counted.is_none() {
            self.rescues.add([("namespace", namespace.clone()), ("rescue", rescue.to_string())], 1.0);
        }
        let total = |status: Option<&GuardStatus>| {
            let mut sum = Amounts::default();
            lost_by_cause(status).values().for_each(|amounts| sum.add(amounts));
            sum
        };
        let earlier = total(counted);
        for (resource, sum) in total(Some(after).filter(|_| rescue == Rescue::Missed)).0 {
            let new = (sum - earlier.get(&resource)).max(0.0);
            self.savable_time.add([("namespace", namespace.clone()), ("resource", name_label(&resource))], new);
        }
    }

    pub fn count_notification(&self, receiver: &str, result: &str) {
        self.notifications.get_or_create(&[("receiver", name_label(receiver)), ("result", result.into())]).inc();
    }

    fn count_failure(&self, workload: &Key, cause: &str) {
        let (namespace, kind) = (name_label(&workload.namespace), workload.kind.to_string());
        self.failures.add([("namespace", namespace), ("kind", kind), ("cause", cause_label(cause).into())], 1.0);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn namespaces_beyond_the_limit_share_a_series_and_no_name_breaks_the_format() {
        let metrics = Metrics::default();
        for number in 0..MAX_SERIES + 7 {
            metrics.count_failure(&Key::new(Kind::JOB, &format!("a\"}}{number}").into(), &"job".into()), "\"");
        }
        let text = metrics.render(&Registry::default()).unwrap();
        let series: Vec<_> = text.lines().filter(|line| line.starts_with("jobwarden_workload_failures")).collect();
        assert_eq!(series.len(), MAX_SERIES + 1);
        assert!(series.iter().all(|line| line.matches('"').count() == 6));
        assert!(series.iter().any(|line| line.contains(OTHERS) && line.ends_with(" 7.0")));
    }
}
