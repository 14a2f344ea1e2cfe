//! Volumes, claims and storage classes, from object to record.

use serde_json::Value;

use super::placement;
use crate::{
    api::{Quantity, Text},
    json::Json,
    kinds,
    records::{Claim, ClaimPhase, Meta, PodVolume, StorageClass, Volume},
};

pub const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
/// Older than `storageClassName`, and preferred to it.
pub const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";
pub const DEFAULT_CLASS: &str = "storageclass.kubernetes.io/is-default-class";

/// The kinds of source that a pod's volume or a PersistentVolume may have, each with the fields that tell one from another.
const SOURCES: &[(&str, &[&str])] = &[
    ("persistentVolumeClaim", &["claimName"]),
    ("configMap", &["name"]),
    ("secret", &["secretName"]),
    ("hostPath", &["path"]),
    ("local", &["path"]),
    ("nfs", &["server", "path"]),
    ("csi", &["driver", "volumeHandle"]),
    ("emptyDir", &["medium"]),
    ("image", &["reference"]),
    ("ephemeral", &[]),
    ("projected", &[]),
    ("downwardAPI", &[]),
];

fn source(volume: &Value) -> Text {
    let Some((kind, fields)) = SOURCES.iter().find(|(kind, _)| volume[kind].is_object()) else { return Text::EMPTY };
    let words: Vec<_> = [*kind].into_iter().chain(fields.iter().map(|field| volume[kind][field].str())).collect();
    words.join(" ").into()
}

/// All but the one for its ServiceAccount's token, which every pod has.
pub fn of_pod(name: &Text, spec: &Value) -> Vec<PodVolume> {
    let mounts = || kinds::containers(spec).flat_map(|(container, _)| container["volumeMounts"].items());
    let read = |volume: &Value| PodVolume {
        name: volume["name"].text(),
        source: source(volume),
        claim: if volume["ephemeral"].is_object() {
            format!("{name}-{}", volume["name"].str()).into()
        } else {
            volume["persistentVolumeClaim"]["claimName"].text()
        },
        paths: mounts().filter(|it| it["name"] == volume["name"]).map(|it| it["mountPath"].text()).collect(),
    };
    let volumes = spec["volumes"].items().iter();
    volumes.filter(|volume| !volume["name"].str().starts_with("kube-api-access-")).map(read).collect()
}

fn class_of(object: &Value) -> Option<Text> {
    let annotated = object["metadata"]["annotations"][CLASS_ANNOTATION].as_str();
    annotated.or(object["spec"]["storageClassName"].as_str()).map(Text::from)
}

pub fn claim(meta: Meta, object: &Value) -> Claim {
    Claim {
        meta,
        phase: match object["status"]["phase"].str() {
            "Bound" => ClaimPhase::Bound,
            "Lost" => ClaimPhase::Lost,
            _ => ClaimPhase::Pending,
        },
        class: class_of(object),
        volume: object["spec"]["volumeName"].text(),
        size: Quantity::from_json(&object["spec"]["resources"]["requests"]["storage"]).unwrap_or_default(),
        has_node: object["metadata"]["annotations"][SELECTED_NODE].is_string(),
    }
}

pub fn volume(meta: Meta, object: &Value) -> Volume {
    let (spec, claim) = (&object["spec"], &object["spec"]["claimRef"]);
    Volume {
        meta,
        class: class_of(object).unwrap_or_default(),
        size: Quantity::from_json(&spec["capacity"]["storage"]).unwrap_or_default(),
        source: source(spec),
        claim: claim["name"]
            .as_str()
            .map(|name| format!("{}/{name}", claim["namespace"].str()).into())
            .unwrap_or_default(),
        claim_uid: claim["uid"].text(),
        terms: placement::terms(&spec["nodeAffinity"]["required"]),
    }
}

pub fn class(meta: Meta, object: &Value) -> StorageClass {
    let is_by_hand = object["provisioner"] == "kubernetes.io/no-provisioner";
    StorageClass {
        meta,
        provisioner: if is_by_hand { Text::EMPTY } else { object["provisioner"].text() },
        waits_for_consumer: object["volumeBindingMode"] == "WaitForFirstConsumer",
        is_default: object["metadata"]["annotations"][DEFAULT_CLASS].is_true(),
    }
}
