//! The `OperatorProbe` reconciler: polls a Lease and a Deployment.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::json;
use tracing::info;

use super::{Context, Next, stopwatch::FIRST_LOOK};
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

async fn poll(probe: &Probe, context: &Context) -> Result<(ProbeStatus, Duration), Error> {
    let asked = Instant::now();
    let mut seen =
        look(probe, &context.api).await.inspect_err(|_| context.probes.interrupt(&probe.meta.key, Instant::now()))?;
    let next = context.probes.time(probe, &mut seen, asked, Instant::now());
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
        context.probes.forget(key);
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
