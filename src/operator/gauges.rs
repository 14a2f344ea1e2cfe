//! The metrics that are computed at the time of each scrape, so that they cannot drift.

use prometheus_client::{
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};

use crate::{
    api::{NodePhase, Truth},
    cache::Store,
    client::Leadership,
    controllers::Context,
    metrics::{Labels, cause_label, name_label, register},
    policy::{Reachability, liveness::Probe},
    records::{GuardOfNode, Kind, Scope},
};

/// The most workloads, and the most nodes, that have a series of their own.
const MAX_NAMED: usize = 1000;

type Gauges<const N: usize> = Family<Labels<N>, Gauge>;

pub fn gauges(context: &Context, leadership: &Leadership) -> Registry {
    let mut registry = Registry::with_prefix("jobwarden");
    let all = &mut registry;
    let leads = leadership.is_held();
    register(all, "leader", "1 on the replica that writes", <Gauge>::default()).set(leads.into());
    let depth = register(all, "queue_depth", "Objects that wait for a reconcile", <Gauge>::default());
    depth.set(context.queues.depth() as i64);
    let watched = register(all, "progress_watches", "Running workloads whose silence is timed", <Gauge>::default());
    watched.set(context.progress.count() as i64);
    let watches = register(all, "watches", "Watches, by their state", Gauges::<2>::default());
    for (watch, state) in context.cache.watches() {
        watches.get_or_create(&[("resource", watch.kind.resource()), ("state", state.name().into())]).inc();
    }
    let workloads = register(all, "workloads", "Guarded workloads. Only the leader reports them", Gauges::default());
    let alive = register(all, "operator_alive", "1 if alive, 0 if down, and absent if unknown", Gauges::<1>::default());
    let nodes = register(all, "nodes", "Nodes that have a NodeGuard. Only the leader reports them", Gauges::default());
    let help = "1 for each workload that is Stuck or Outdated, up to 1,000 of them";
    let named_workloads = register(all, "workload_needs_attention", help, Gauges::default());
    let named_nodes =
        register(all, "node_needs_attention", "1 for each node that is Suspect or Quarantined", Gauges::default());
    let kept = register(all, "kept_guards", "Guards that have outlived their workloads", <Gauge>::default());
    if leads {
        let is_reached = match *context.webhook_reach.lock() {
            Reachability::Reached => Some(true),
            Reachability::Unreachable(_) => Some(false),
            Reachability::NotKnown | Reachability::NoWebhooks => None,
        };
        if let Some(is_reached) = is_reached {
            let help = "1 if the API server reaches the webhooks, and 0 if it does not";
            register(all, "webhooks_reachable", help, <Gauge>::default()).set(is_reached.into());
        }
        let store = context.cache.store();
        count_workloads(&store, &workloads);
        count_nodes(&store, &nodes);
        name_workloads(&store, &named_workloads);
        name_nodes(&store, &named_nodes);
        kept.set(store.guards().kept_count() as i64);
        for probe in store.all::<Probe>(Kind::OPERATOR_PROBE, &Scope::Cluster) {
            if probe.alive() != Truth::Unknown {
                let is_alive = probe.alive() == Truth::True;
                alive.get_or_create(&[("probe", probe.meta.key.name.to_string())]).set(is_alive.into());
            }
        }
    }
    registry
}

fn count_workloads(store: &Store, workloads: &Gauges<3>) {
    for ((kind, phase, cause), count) in store.guards().verdicts() {
        let labels = [("kind", kind.to_string()), ("phase", phase.to_string()), ("cause", cause_label(cause).into())];
        workloads.get_or_create(&labels).inc_by(*count as i64);
    }
}

fn count_nodes(store: &Store, nodes: &Gauges<1>) {
    for phase in NodePhase::ALL {
        let statuses = store.all::<GuardOfNode>(Kind::NODE_GUARD, &Scope::Cluster).filter_map(|it| it.status.as_ref());
        let count = statuses.filter(|status| status.phase == phase).count();
        nodes.get_or_create(&[("phase", phase.to_string())]).set(count as i64);
    }
}

fn name_workloads(store: &Store, series: &Gauges<5>) {
    for guard in store.guards().needing_attention(MAX_NAMED) {
        let Some((workload, status)) = guard.meta.owner_key().zip(guard.live_status()) else { continue };
        let labels = [
            ("namespace", name_label(&workload.namespace)),
            ("kind", workload.kind.to_string()),
            ("name", name_label(&workload.name)),
            ("phase", status.phase.to_string()),
            ("cause", cause_label(&status.cause).into()),
        ];
        series.get_or_create(&labels).set(1);
    }
}

fn name_nodes(store: &Store, series: &Gauges<2>) {
    let guards = store.all::<GuardOfNode>(Kind::NODE_GUARD, &Scope::Cluster);
    let phases = guards.filter_map(|guard| Some((&guard.meta.key.name, guard.status.as_ref()?.phase)));
    for (name, phase) in phases.filter(|(_, phase)| *phase != NodePhase::Watched).take(MAX_NAMED) {
        series.get_or_create(&[("node", name_label(name)), ("phase", phase.to_string())]).set(1);
    }
}
