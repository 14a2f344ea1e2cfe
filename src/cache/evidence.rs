//! The objects around a workload, from object to record.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::{
    api::{GuardStatus, ResourceList, Text, Time, names},
    json::{self, Json},
    policy::facts::{Deployment, Gate, Guard, Kind, LimitItem, LimitRange, Meta, Node, Owner, Quota, Scope},
    workloads::{labels, last_written},
};

pub fn node(meta: Meta, object: &Value) -> Node {
    let ready = object["status"]["conditions"].condition("Ready");
    Node { meta, ready: ready.is_object().then(|| ready["status"].truth()), since: ready["lastTransitionTime"].time() }
}

/// With the API server's defaults, which a manifest that is not applied yet lacks.
fn limit_item(item: &Value) -> Option<LimitItem> {
    let list = |field: &str| ResourceList::from_json(&item[field]);
    let per_pod = [("Pod", true), ("Container", false)].into_iter().find(|(name, _)| item["type"] == *name)?.1;
    let (min, max, max_ratio) = (list("min"), list("max"), list("maxLimitRequestRatio"));
    let (mut default, mut default_request) = (list("default"), list("defaultRequest"));
    if !per_pod {
        default.fill_from(&max);
        default_request.fill_from(&default);
        default_request.fill_from(&min);
    }
    Some(LimitItem { per_pod, min, max, default, default_request, max_ratio })
}

pub fn limit_range(meta: Meta, object: &Value) -> LimitRange {
    let items = object["spec"]["limits"].items().iter().filter_map(limit_item).collect();
    LimitRange { edited: last_written(object, false).or(meta.created), meta, items }
}

pub fn quota(meta: Meta, object: &Value) -> Quota {
    let spec = &object["spec"];
    let plain = spec["scopes"].items().iter().map(|name| Scope {
        name: name.text(),
        operator: "Exists".into(),
        values: Vec::new(),
    });
    let selected = spec["scopeSelector"]["matchExpressions"].items().iter().map(|scope| Scope {
        name: scope["scopeName"].text(),
        operator: scope["operator"].text(),
        values: scope["values"].items().iter().map(Json::text).collect(),
    });
    Quota {
        edited: last_written(object, false).or(meta.created),
        meta,
        hard: ResourceList::from_json(&spec["hard"]),
        scopes: plain.chain(selected).collect(),
    }
}

pub fn kueue_workload(meta: Meta, object: &Value) -> Gate {
    let conditions = &object["status"]["conditions"];
    let (evicted, reserved) = (conditions.holding("Evicted"), conditions.condition("QuotaReserved"));
    let admitted = conditions.holding("Admitted").filter(|_| evicted.is_none());
    let message = match reserved["status"].str() {
        "True" if evicted.is_none() => "Quota is reserved, and admission checks are pending".into(),
        _ => reserved["message"].text(),
    };
    Gate {
        meta,
        api_version: object["apiVersion"].text(),
        queue: object["spec"]["queueName"].text(),
        admitted: admitted.is_some(),
        active: object["spec"]["active"] != false,
        parked_revision: object["metadata"]["annotations"][names::PARKED].str().parse().ok(),
        since: admitted.unwrap_or(reserved)["lastTransitionTime"].time(),
        message,
    }
}

pub fn pod_group(meta: Meta, object: &Value) -> Gate {
    let (phase, conditions) = (object["status"]["phase"].str(), &object["status"]["conditions"]);
    // Volcano lets a gang in with `Inqueue`. The scheduler plugin has no such step.
    let waits = matches!(phase, "" | "Pending")
        || meta.key.kind == Kind::SchedulerGroup && matches!(phase, "PreScheduling" | "Scheduling" | "Unknown");
    Gate {
        since: last_written(object, true).max(json::latest(conditions.items(), "lastTransitionTime")).or(meta.created),
        meta,
        admitted: !waits,
        active: true,
        message: conditions.holding("Unschedulable").map(|condition| condition["message"].text()).unwrap_or_default(),
        ..Gate::default()
    }
}

pub fn deployment(meta: Meta, object: &Value) -> Deployment {
    let conditions = &object["status"]["conditions"];
    let available = object["status"]["availableReplicas"].count().is_some_and(|count| count > 0);
    let condition = conditions.condition("Available");
    let agrees = condition["status"].truth() == available.into();
    Deployment {
        labels: labels(object),
        available,
        since: if agrees { condition["lastTransitionTime"].time() } else { Time::UNKNOWN },
        changed: last_written(object, false).max(json::latest(conditions.items(), "lastUpdateTime")).or(meta.created),
        meta,
    }
}

pub fn guard(meta: Meta, object: &Value) -> Guard {
    let workload = &object["spec"]["workload"];
    let kind = Kind::of(workload["apiVersion"].str(), workload["kind"].str()).filter(|kind| kind.is_guarded());
    let named = kind.map(|kind| Owner { kind, name: workload["name"].text(), uid: workload["uid"].text() });
    // One whose spec or owner reference was edited stands for no workload, and so is made anew.
    let is_intact = meta.owner == named && object["metadata"]["generation"].count().unwrap_or(1) == 1;
    let workload_uid = if is_intact { workload["uid"].text() } else { Text::EMPTY };
    let status = GuardStatus::deserialize(&object["status"]).ok().map(|status| Arc::new(status.compact()));
    Guard { meta: Meta { owner: named, ..meta }, workload_uid, status }
}
