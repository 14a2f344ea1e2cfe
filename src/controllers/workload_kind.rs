//! The `WorkloadKind` reconciler: says whether a declaration works. The cache is what puts one in force.

use std::{sync::Arc, time::Duration};

use kube::runtime::controller::Action;

use super::{Context, context::WHILE_BLIND};
use crate::{
    api::{Conditions, KindStatus, RetryMethod, names},
    client::{Error, Right},
    clock,
    kinds::{Adapter, Declaration},
    policy::Authority,
    records::{Key, Scope},
};

/// No watch shows a change to our rights.
const RECHECK_IF_FORBIDDEN: Duration = Duration::from_secs(3);
const RECHECK: Duration = Duration::from_secs(60);
/// Each workload that cannot be read sets off a reconcile.
const REST: Duration = Duration::from_secs(1);
const FORBIDDEN: &str = "Forbidden";

/// The reason and the message of a `Ready` condition that is False.
type Trouble = (&'static str, String);

pub async fn reconcile(key: Key, context: Arc<Context>) -> Result<Action, Error> {
    let key = &key;
    let Some(declaration) = context.cache.store().get::<Declaration>(key).cloned() else {
        return Ok(Action::await_change());
    };
    let registry = context.cache.store().registry().clone();
    if !context.cache.knows_all_kinds() || !registry.has_taken_in(&declaration) {
        return Ok(Action::requeue(WHILE_BLIND));
    }
    let trouble = match registry.outcome_of(&key.name) {
        Some(Ok(adapter)) => trouble_of(adapter, &context).await?,
        Some(Err(error)) => Some(("Invalid", format!("{error}. Until it is corrected, nothing is done on it"))),
        None => return Ok(Action::requeue(WHILE_BLIND)),
    };
    let mut conditions = Conditions::new(&declaration.status.conditions, declaration.generation, clock::now());
    match &trouble {
        Some((reason, message)) => conditions.set("Ready", false, reason, message.as_str()),
        None => conditions.set("Ready", true, "Valid", ""),
    }
    let status = KindStatus { conditions: conditions.list };
    if status != declaration.status {
        context.cache.updated(context.cluster.replace_status(&declaration.meta, &status).await?);
    }
    context.queues.of(key.kind).rest(key, REST);
    let is_forbidden = trouble.is_some_and(|(reason, _)| reason == FORBIDDEN);
    Ok(Action::requeue(if is_forbidden { RECHECK_IF_FORBIDDEN } else { RECHECK }))
}

async fn trouble_of(adapter: &Adapter, context: &Context) -> Result<Option<Trouble>, Error> {
    if let Some(why) = context.cluster.discovery.why_absent(adapter.kind) {
        return Ok(Some(("NotInstalled", why)));
    }
    let needed = rights_needed(adapter, context);
    let watches = context.cache.watches().into_iter().filter(|(watch, _)| watch.kind == adapter.kind);
    for scope in watches.map(|(watch, _)| watch.scope).collect::<Vec<_>>() {
        for right in &needed {
            if !context.cluster.has_right(*right, &scope).await? {
                return Ok(Some((FORBIDDEN, how_to_grant(*right, &needed, &scope))));
            }
        }
    }
    let store = context.cache.store();
    Ok(store.unread(adapter.kind).next().map(|workload| {
        let (key, error) = (&workload.meta.key, &workload.remarks().error);
        (
            "ExpressionFailed",
            format!("{key} in namespace \"{}\" cannot be read, so nothing is done to it. {error}", key.namespace),
        )
    }))
}

fn rights_needed(adapter: &Adapter, context: &Context) -> Vec<Right> {
    let (kind, fail) = (adapter.kind, adapter.actions.fail.as_ref());
    let on = |kind, verb| Right { kind, verb, subresource: None };
    let mut rights = Vec::from(["list", "watch", "get"].map(|verb| on(kind, verb)));
    if context.cache.authority() == Authority::AuditOnly {
        return rights;
    }
    let writes_status = fail.is_some_and(|patch| patch.writes_status());
    let is_status_apart = writes_status && context.cluster.discovery.has_status_subresource(kind);
    let restarts_pods = adapter.retry_method() == Some(RetryMethod::RestartPods);
    if restarts_pods
        || adapter.actions.suspend.is_some()
        || fail.is_some_and(|patch| !is_status_apart || !patch.is_its_own_record())
    {
        rights.push(on(kind, "patch"));
    }
    if is_status_apart || restarts_pods && context.cluster.discovery.has_status_subresource(kind) {
        rights.push(Right { subresource: Some("status"), ..on(kind, "patch") });
    }
    if writes_status {
        rights.extend(kind.children.iter().map(|child| on(*child, "delete")));
    }
    rights
}

/// Gives the rules for all that is `needed`, so that one edit is enough.
fn how_to_grant(lacking: Right, needed: &[Right], scope: &Scope) -> String {
    let resource = |right: &Right| {
        format!("{}{}", right.kind.plural, right.subresource.map_or(String::new(), |it| format!("/{it}")))
    };
    let rules = needed.chunk_by(|a, b| (a.kind, a.subresource) == (b.kind, b.subresource)).filter_map(|rights| {
        let (first, verbs) = (rights.first()?, rights.iter().map(|right| right.verb).collect::<Vec<_>>().join(", "));
        Some(format!("{{apiGroups: [{}], resources: [{}], verbs: [{verbs}]}}", first.kind.group, resource(first)))
    });
    format!(
        "jobwarden may not {} {} {scope}. Create a ClusterRole with the label {}: \"true\" and the rules [{}]",
        lacking.verb,
        resource(&lacking),
        names::AGGREGATE_LABEL,
        rules.collect::<Vec<_>>().join(", "),
    )
}
