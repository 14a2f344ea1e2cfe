//! The objects around a workload, from object to record.

use serde_json::Value;

use crate::{
    api::{ResourceList, Time},
    json::{self, Json},
    kinds::{labels, last_edited},
    records::{Deployment, LimitItem, LimitRange, Meta, Quota, QuotaScope},
};

/// With the API server's defaults, which a manifest that is not applied yet lacks.
fn limit_item(item: &Value) -> Option<LimitItem> {
    let list = |field: &str| ResourceList::from_json(&item[field]);
    let per_pod = match item["type"].str() {
        "Pod" => true,
        "Container" => false,
        _ => return None,
    };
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
    LimitRange { edited: last_edited(object).or(meta.created), meta, items }
}

pub fn quota(meta: Meta, object: &Value) -> Quota {
    let spec = &object["spec"];
    let plain = spec["scopes"].items().iter().map(|name| QuotaScope {
        name: name.text(),
        operator: "Exists".into(),
        values: Vec::new(),
    });
    let selected = spec["scopeSelector"]["matchExpressions"].items().iter().map(|scope| QuotaScope {
        name: scope["scopeName"].text(),
        operator: scope["operator"].text(),
        values: scope["values"].texts(),
    });
    Quota {
        edited: last_edited(object).or(meta.created),
        meta,
        hard: ResourceList::from_json(&spec["hard"]),
        scopes: plain.chain(selected).collect(),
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
        changed: last_edited(object).max(json::latest(conditions.items(), "lastUpdateTime")).or(meta.created),
        meta,
    }
}
