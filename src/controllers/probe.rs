//! The `OperatorProbe` reconciler: polls a Lease and a Deployment, and times the Lease's changes.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::json;
use tracing::info;

use super::{Context, Next};
use crate::{
    api::{LabelOperator, LabelSelector, ProbeStatus, Text, Truth, names},
    cache::{Record, WatchState},
    cluster::{self, Api, Error},
    policy::{
        Operator,
        facts::{Key, Kind},
        liveness::{self, LeaseSighting, Probe, Sighting},
    },
};

/// For so long after we first see a Lease, it is polled each second, to learn quickly that it is alive.
pub const FIRST_LOOK: Duration = Duration::from_secs(4);

#[derive(Default)]
pub struct Watches(Mutex<HashMap<Key, Watch>>);

struct Watch {
    generation: i64,
    began: Instant,
    polled: Instant,
    /// Each Lease's version, whether we have seen it change, and since when it has been quiet.
    leases: HashMap<Text, (u64, bool, Instant)>,
}

fn selector_text(selector: &LabelSelector) -> String {
    let labels = selector.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
    let expressions = selector.match_expressions.iter().map(|each| match each.operator {
        LabelOperator::In => format!("{} in ({})", each.key, each.values.join(",")),
        LabelOperator::NotIn => format!("{} notin ({})", each.key, each.values.join(",")),
        LabelOperator::Exists => each.key.clone(),
        LabelOperator::DoesNotExist => format!("!{}", each.key),
    });
    labels.chain(expressions).collect::<Vec<_>>().join(",")
}

/// One look at what a probe names.
pub async fn look(probe: &Probe, api: &Api) -> Result<Sighting, Error> {
    let mut seen = Sighting::default();
    let mut list = async |kind, namespace: &Option<String>, name: Option<&String>, labels: String| {
        let name = name.map(|name| format!("metadata.name={name}")).unwrap_or_default();
        let namespace = namespace.as_deref().unwrap_or_default().into();
        match api.list(kind, &namespace, &[("fieldSelector", &name), ("labelSelector", &labels)]).await {
            Err(error) if matches!(error.code(), Some(400 | 403)) => {
                seen.forbidden = Some(kind);
                Ok(Vec::new())
            }
            other => other,
        }
    };
    let (mut leases, mut deployments) = (Vec::new(), Vec::new());
    if let Some(lease) = probe.spec.lease.as_ref().filter(|_| probe.error.is_none()) {
        leases = list(Kind::Lease, &lease.namespace, Some(&lease.name), String::new()).await?;
    }
    if let Some(wanted) = probe.spec.deployment.as_ref().filter(|_| probe.error.is_none()) {
        let labels = wanted.selector.as_ref().map(selector_text).unwrap_or_default();
        deployments = list(Kind::Deployment, &wanted.namespace, wanted.name.as_ref(), labels).await?;
    }
    let leases = leases.iter().map(|lease| LeaseSighting::first(lease.meta())).collect();
    Ok(Sighting { leases, deployments: deployments.iter().filter_map(Record::as_).cloned().collect(), ..seen })
}

impl Watches {
    pub fn clear(&self) {
        self.0.lock().clear();
    }

    /// Adds what only a series of looks can tell. `asked` is when this one began.
    fn time(&self, probe: &Probe, seen: &mut Sighting, asked: Instant) -> Duration {
        let (mut watches, now) = (self.0.lock(), Instant::now());
        let fresh = || Watch { generation: probe.generation, began: now, polled: now, leases: HashMap::new() };
        let watch = watches.entry(probe.meta.key.clone()).or_insert_with(fresh);
        if watch.generation != probe.generation {
            *watch = fresh();
        }
        // While we could not look, the operator may not have been able to renew.
        let is_unbroken = now - watch.polled <= Duration::from_secs(probe.poll_interval().unsigned_abs() * 2 + 3);
        let old = std::mem::take(&mut watch.leases);
        for lease in &mut seen.leases {
            let (changed, since) = match old.get(&lease.name) {
                Some((version, changed, since)) if *version == lease.version => {
                    (*changed, if is_unbroken { *since } else { now })
                }
                known => (known.is_some(), now),
            };
            (lease.changed, lease.quiet) = (changed, asked.saturating_duration_since(since).as_secs() as i64);
            watch.leases.insert(lease.name.clone(), (lease.version, changed, since));
        }
        (watch.polled, seen.watched) = (now, true);
        let interval =
            Duration::from_secs(if now - watch.began < FIRST_LOOK { 1 } else { probe.poll_interval().unsigned_abs() });
        let deadlines = watch.leases.values().filter_map(|(_, _, since)| {
            (*since + Duration::from_secs(probe.timeout.unsigned_abs())).checked_duration_since(now)
        });
        deadlines.fold(interval, Duration::min)
    }

    fn interrupt(&self, key: &Key) {
        let now = Instant::now();
        if let Some(watch) = self.0.lock().get_mut(key) {
            watch.leases.values_mut().for_each(|(_, _, since)| *since = now);
        }
    }
}

async fn poll(probe: &Probe, context: &Context) -> Result<(ProbeStatus, Duration), Error> {
    let asked = Instant::now();
    let mut seen = look(probe, &context.api).await.inspect_err(|_| context.probes.interrupt(&probe.meta.key))?;
    let next = context.probes.time(probe, &mut seen, asked);
    Ok((probe.judge(&seen, cluster::now()), next))
}

/// Looks again, now, before an action is taken on a verdict.
pub async fn confirm(operator: &Operator, context: &Context) -> Result<(), Error> {
    let key = Key::new(Kind::OperatorProbe, &Text::EMPTY, &operator.probe);
    let Some(probe) = context.cache.store().get::<Probe>(&key).cloned().filter(|_| operator.alive != Truth::Unknown)
    else {
        return Ok(());
    };
    let status = poll(&probe, context).await?.0;
    if (Probe { status, ..Probe::clone(&probe) }).alive() == operator.alive { Ok(()) } else { Err(Error::stale(key)) }
}

fn is_installed(built_in: &Arc<Probe>, context: &Context) -> bool {
    let served = context.api.discovery().borrow().clone();
    Kind::guarded().chain([Kind::KueueWorkload]).any(|kind| {
        let version = served.version(kind).map(|version| kind.api_version(version));
        version.is_some_and(|version| liveness::probe_for([].iter(), kind, &version) == Some(built_in))
    })
}

/// Creates a built-in probe when its kind is installed, and removes it when that is gone. An edit to one is left alone.
async fn keep_built_in(key: &Key, stored: Option<&Arc<Probe>>, context: &Context) -> Result<(), Error> {
    let Some(built_in) = liveness::built_in_probes().iter().find(|probe| probe.meta.key == *key) else { return Ok(()) };
    let is_absent =
        |(kind, _): &(Kind, Text), state: &WatchState| !built_in.serves(*kind) || *state == WatchState::Absent;
    match (stored, is_installed(built_in, context)) {
        (None, true) => {
            let metadata = json!({"name": key.name, "labels": {names::BUILT_IN_LABEL: "true"}});
            let probe = json!({"apiVersion": names::API_VERSION, "kind": "OperatorProbe", "metadata": metadata, "spec": built_in.spec});
            context.cache.apply(context.api.create(Kind::OperatorProbe, &Text::EMPTY, &probe).await?, false);
        }
        (Some(probe), false)
            if probe.built_in && context.cache.states().iter().all(|(watch, state)| is_absent(watch, state)) =>
        {
            context.api.delete(&probe.meta, false, None).await?;
        }
        _ => {}
    }
    Ok(())
}

pub async fn reconcile(key: &Key, context: &Context) -> Result<Next, Error> {
    match context.cache.state(Kind::OperatorProbe, &Text::EMPTY) {
        Some(WatchState::Live) => {}
        _ => return Ok(Next::after(Duration::from_secs(1))),
    }
    let stored = || context.cache.store().get::<Probe>(key).cloned();
    keep_built_in(key, stored().as_ref(), context).await?;
    let Some(probe) = stored() else {
        context.probes.0.lock().remove(key);
        return Ok(Next::default());
    };
    let (status, next) = poll(&probe, context).await?;
    if status != probe.status {
        context.remember(context.api.replace_status(&probe.meta, &status).await?);
        status.conditions.iter().for_each(|alive| info!(probe = %key.name, alive = ?alive.status, "{}", alive.message));
    }
    Ok(Next::after(next))
}

/// Every probe that exists or should.
pub fn keys(context: &Context) -> Vec<Key> {
    let store = context.cache.store();
    let all = store.all::<Probe>(Kind::OperatorProbe, &Text::EMPTY).chain(liveness::built_in_probes());
    all.map(|probe| probe.meta.key.clone()).collect()
}

/// Gives new probes their first verdict, so that ten thousand guards are not written once without it and once with it.
pub async fn settle(context: &Context) {
    let started = Instant::now();
    while context.cache.state(Kind::OperatorProbe, &Text::EMPTY) == Some(WatchState::Live) {
        for key in keys(context) {
            // The queue repeats whatever fails here.
            let _ = reconcile(&key, context).await;
        }
        let is_settled =
            !context.cache.store().all::<Probe>(Kind::OperatorProbe, &Text::EMPTY).any(|probe| probe.is_unproven());
        if is_settled || started.elapsed() >= FIRST_LOOK {
            return;
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}
