//! Our own `RunnerPool`, and the pods that are made from it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::template::{Role, set_roles};
use crate::{
    api::{RunnerPoolSpec, names, shorten},
    json::{self, Json},
    policy::{Policy, facts::Meta, fingerprint::Fingerprint, pool::Pool},
};

pub fn read(meta: Meta, object: &Value) -> Pool {
    let spec = json::parse::<RunnerPoolSpec>(&object["spec"], "spec");
    let policy = Arc::new(Policy::of_pool(meta.clone(), &spec));
    let mut spec = spec.unwrap_or_default();
    if let Some(pod) = spec.template.get_mut("spec").and_then(Value::as_object_mut) {
        pod.insert("restartPolicy".into(), "Never".into());
    }
    let mut workload = super::common(meta, object);
    set_roles(&mut workload, &[Role::new(names::RUNNER, 1, &spec.template)]);
    workload.abilities.editable = true;
    let listener = spec.listener.is_object().then(|| Fingerprint::of([(names::LISTENER, &spec.listener)]).text(false));
    Pool {
        workload: Arc::new(workload),
        status: json::parse(&object["status"], "").unwrap_or_default(),
        spec,
        policy,
        listener,
    }
}

/// A runner or a listener. Nothing but labels, annotations and the spec is taken from the template.
pub fn pod(pool: &Pool, role: &str, origin: &str) -> Value {
    let meta = &pool.workload.meta;
    let is_listener = role == names::LISTENER;
    let template = if is_listener { &pool.spec.listener } else { &pool.spec.template };
    let with = |field: &str, ours: &[(&str, &str)]| -> Value {
        let theirs = template["metadata"][field].entries().map(|(name, value)| (name.as_str(), value.str()));
        theirs.chain(ours.iter().copied()).collect()
    };
    let name = shorten(format!("{}-{role}", meta.key.name), 57);
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            // The listener's fixed name is what keeps it single.
            if is_listener { "name" } else { "generateName" }: if is_listener { name } else { name + "-" },
            "labels": with("labels", &[(names::POOL_LABEL, &pool.label()), (names::ROLE_LABEL, role)]),
            "annotations": with("annotations", &[(names::ORIGIN, origin)]),
            "ownerReferences": [{"apiVersion": names::API_VERSION, "kind": "RunnerPool", "name": meta.key.name, "uid": meta.uid, "controller": true}],
        },
        "spec": template["spec"],
    })
}
