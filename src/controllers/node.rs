//! The `NodeGuard` reconciler: keeps one node's guard true, and sets and removes its taint.

use std::{sync::Arc, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::runtime::controller::Action;
use tracing::info;

use super::{Context, context::requeue, events};
use crate::{
    api::{NodeGuard, NodeGuardSpec, NodeGuardStatus, Text, Time},
    cache::{Priority, Source, WatchState},
    client::{Deletion, Error},
    clock,
    policy::{
        Authority, Facts, NewEvent,
        nodes::{self, NodeDecision, NodeFacts, Report},
    },
    records::{GuardOfNode, Key, Kind, Meta, Node, Scope},
};

/// A bad node's faults come in bursts.
const REST: Duration = Duration::from_millis(500);
const WHILE_UNSEEN: Duration = Duration::from_secs(5);

/// Takes in what a workload shows of its nodes.
pub fn note(facts: &Facts, now: Time, context: &Context) {
    let report = Report::of(facts, now);
    let cleared: Vec<_> = {
        let store = context.cache.store();
        let guard_of = |node| store.get::<GuardOfNode>(&Key::cluster_scoped(Kind::NODE_GUARD, node));
        let clears = |(node, time): &(_, &Time)| guard_of(*node).is_some_and(|it| nodes::is_refuted_by(it, **time));
        report.last_successes.iter().filter(clears).map(|(node, _)| node.clone()).collect()
    };
    let changed = context.reports.lock().add(report, now);
    for node in changed.into_iter().chain(cleared) {
        context.queues.of(Kind::NODE_GUARD).add(Key::cluster_scoped(Kind::NODE_GUARD, &node), Priority::Normal);
    }
}

pub async fn reconcile(key: Key, context: Arc<Context>) -> Result<Action, Error> {
    let key = &key;
    if context.cache.watch_state(key.kind, &Scope::Cluster) == Some(WatchState::Absent) {
        return Ok(Action::await_change());
    }
    if !context.access(key).is_ok_and(|access| access.sees_all(Kind::NODE)) {
        return Ok(Action::requeue(WHILE_UNSEEN));
    }
    let (mut facts, mut decision) = decide(&key.name, &context);
    let mut tainting = Ok(());
    // The taint comes first, since the status is derived from it.
    if let Some(node) = facts.node.as_ref().filter(|node| node.quarantined_until() != decision.taint)
        && context.cache.authority() != Authority::AuditOnly
    {
        tainting = context.cluster.set_quarantine(node, decision.taint).await.map(|it| context.cache.updated(it));
        (facts, decision) = decide(&key.name, &context);
    }

    let wanted = facts.node.as_deref().zip(decision.status.as_ref());
    let stored = context.cache.store().get::<GuardOfNode>(key).cloned();
    if let Some(guard) = stored.filter(|_| wanted.is_none() || facts.guard.is_none()) {
        context.cluster.delete(&guard.meta, Deletion::AtAnyVersion).await?;
        context.cache.remove(GuardOfNode::clone(&guard).into());
    }
    let Some((node, status)) = wanted else { return tainting.map(|()| Action::await_change()) };
    if facts.previous() != Some(status) {
        store(node, status, &facts, &context).await?;
    }
    context.queues.of(key.kind).rest(key, REST);
    tainting.map(|()| requeue(decision.requeue_at, None))
}

fn decide(name: &Text, context: &Context) -> (NodeFacts, NodeDecision) {
    let facts = context.cache.store().node_facts(name, context.quarantines_nodes);
    let decision = nodes::decide(&facts, &context.reports.lock(), clock::now());
    (facts, decision)
}

async fn store(node: &Node, status: &NodeGuardStatus, facts: &NodeFacts, context: &Context) -> Result<(), Error> {
    let meta = match &facts.guard {
        Some(guard) => guard.meta.clone(),
        None => create(node, context).await?,
    };
    context.cache.updated(context.cluster.replace_status(&meta, status).await?);
    if let Some(event) = NewEvent::of_node(node.name(), facts.previous(), status) {
        info!(node = %node.name(), phase = %status.phase, "{}", status.message);
        events::send_about_node(node, &event, context).await;
    }
    Ok(())
}

async fn create(node: &Node, context: &Context) -> Result<Meta, Error> {
    let mut guard = NodeGuard::new(node.name(), NodeGuardSpec { node_uid: node.meta.uid.clone() });
    guard.metadata.owner_references = Some(vec![OwnerReference {
        api_version: "v1".into(),
        kind: Kind::NODE.name.into(),
        name: node.name().to_string(),
        uid: node.meta.uid.to_string(),
        ..OwnerReference::default()
    }]);
    let created = context.cluster.create(Kind::NODE_GUARD, &Scope::Cluster, &guard).await?;
    let meta = created.meta().clone();
    context.cache.apply(created, Source::Snapshot);
    Ok(meta)
}
