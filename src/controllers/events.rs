//! Sends Events. Their names follow from their content, so one that is sent twice is stored once.

use serde_json::json;
use tracing::warn;

use super::Context;
use crate::{
    api::{Text, digest, names, shorten},
    cluster,
    policy::{
        Announcement,
        facts::{Key, Kind, Workload},
    },
};

const MAX_MESSAGE_BYTES: usize = 1024;

/// An Event that cannot be sent holds nothing up.
pub async fn send(workload: &Workload, announcement: &Announcement, context: &Context) {
    let Announcement { reason, warning, message, occasion, node } = announcement;
    let meta = &workload.meta;
    let (namespace, name, about) = if node.is_empty() {
        let about = json!({"apiVersion": workload.api_version, "kind": meta.key.kind.name(), "namespace": meta.key.namespace, "name": meta.key.name, "uid": meta.uid});
        (meta.key.namespace.clone(), &meta.key.name, about)
    } else {
        let uid =
            context.cache.store().record(&Key::new(Kind::Node, &Text::EMPTY, node)).map(|node| node.meta().uid.clone());
        ("default".into(), node, json!({"apiVersion": "v1", "kind": "Node", "name": node, "uid": uid}))
    };
    let now = cluster::now();
    let event = json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": format!("{}.{:016x}", shorten(name.to_string(), 200), digest(format!("{}/{reason}/{occasion}", meta.uid)))},
        "involvedObject": about,
        "type": if *warning { "Warning" } else { "Normal" },
        "reason": reason,
        "message": Text::abridge(message, MAX_MESSAGE_BYTES),
        "source": {"component": names::COMPONENT},
        "reportingComponent": names::COMPONENT,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    match context.api.post(Kind::Event, &namespace, &event).await {
        Err(error) if !error.is_stale() => warn!(%namespace, object = %name, reason, %error, "cannot send an Event"),
        _ => {}
    }
}
