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
    metrics::{Labels, cause_label, register},
    policy::liveness::Probe,
    records::{GuardOfNode, Kind, Scope},
};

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
    if leads {
        let store = context.cache.store();
        count_workloads(&store, &workloads);
        count_nodes(&store, &nodes);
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
    for ((kind, phase, cause), count) in store.workload_counts() {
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
