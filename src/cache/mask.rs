//! Parses only the fields that we read. The rest of an object is skipped without being built.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::{api::names, policy::facts::Kind};

/// A mask applies to each element of an array.
#[derive(Clone, Copy)]
pub enum Mask {
    All,
    /// These fields whole, and these through their own masks.
    Only(&'static [&'static str], &'static [(&'static str, Mask)]),
}

use Mask::{All, Only};

const IDENTITY: &[&str] = &["name", "namespace", "uid", "resourceVersion", "creationTimestamp", "deletionTimestamp"];
const OWNERS: (&str, Mask) = ("ownerReferences", Only(&["apiVersion", "kind", "name", "uid", "controller"], &[]));
const MANAGED_FIELDS: Mask = Only(
    &["operation", "subresource", "time"],
    &[("fieldsV1", Only(&[], &[("f:spec", Only(&["f:podReplacementPolicy"], &[]))]))],
);
const METADATA: Mask = Only(
    IDENTITY,
    &[
        OWNERS,
        ("labels", All),
        ("annotations", All),
        ("generation", All),
        ("generateName", All),
        ("continue", All),
        ("finalizers", All),
        ("deletionGracePeriodSeconds", All),
        ("managedFields", MANAGED_FIELDS),
    ],
);

pub const ROLE_LABELS: &[&str] = &[
    names::ROLE_LABEL,
    "jobset.sigs.k8s.io/replicatedjob-name",
    "training.kubeflow.org/replica-type",
    "training.kubeflow.org/job-role",
    "ray.io/group",
];
pub const RAY_NODE_TYPE: &str = "ray.io/node-type";
pub const GANG_LABEL: &str = "scheduling.x-k8s.io/pod-group";
pub const GANG_ANNOTATION: &str = "scheduling.k8s.io/group-name";
pub const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";

const POD_METADATA: Mask = Only(
    IDENTITY,
    &[
        OWNERS,
        ("finalizers", All),
        ("deletionGracePeriodSeconds", All),
        ("labels", Only(ROLE_LABELS, &[(RAY_NODE_TYPE, All), (GANG_LABEL, All)])),
        ("annotations", Only(&[DEFAULT_CONTAINER, GANG_ANNOTATION, names::IDLE, names::ORIGIN], &[])),
    ],
);
const CONTAINER: Mask = Only(&["name", "restartPolicy"], &[]);
const EXIT: Mask = Only(&["exitCode", "reason", "message", "startedAt", "finishedAt"], &[]);
const STATE: Mask = Only(&["waiting", "running"], &[("terminated", EXIT)]);
const CONTAINER_STATUS: Mask = Only(&["name", "restartCount"], &[("state", STATE), ("lastState", STATE)]);
const CONDITIONS: (&str, Mask) =
    ("conditions", Only(&["type", "status", "reason", "message", "lastTransitionTime"], &[]));
const POD: Mask = Only(
    &[],
    &[
        ("metadata", POD_METADATA),
        (
            "spec",
            Only(
                &["nodeName"],
                &[
                    ("containers", CONTAINER),
                    ("initContainers", CONTAINER),
                    ("tolerations", Only(&["key", "effect", "tolerationSeconds"], &[])),
                ],
            ),
        ),
        (
            "status",
            Only(
                &["phase", "reason", "message", "startTime"],
                &[CONDITIONS, ("containerStatuses", CONTAINER_STATUS), ("initContainerStatuses", CONTAINER_STATUS)],
            ),
        ),
    ],
);

/// Of both Event APIs.
const EVENT_FIELDS: &[&str] = &[
    "involvedObject",
    "regarding",
    "reason",
    "message",
    "note",
    "source",
    "count",
    "series",
    "eventTime",
    "firstTimestamp",
    "lastTimestamp",
    "deprecatedSource",
    "deprecatedCount",
    "deprecatedFirstTimestamp",
    "deprecatedLastTimestamp",
];

/// What is kept of an object of a kind that we read, or of one whose kind has not come yet.
pub fn of(kind: Option<Kind>) -> Mask {
    const BARE: (&str, Mask) = ("metadata", Only(IDENTITY, &[]));
    const STATUS_CONDITIONS: (&str, Mask) = ("status", Only(&["conditions", "availableReplicas"], &[]));
    match kind {
        Some(Kind::Pod) => POD,
        Some(Kind::Event) => Only(EVENT_FIELDS, &[BARE]),
        Some(Kind::Node) => Only(&[], &[BARE, STATUS_CONDITIONS]),
        Some(Kind::JobGuard) => {
            Only(&["spec", "status"], &[("metadata", Only(IDENTITY, &[OWNERS, ("generation", All)]))])
        }
        Some(Kind::Deployment) => Only(&[], &[("metadata", METADATA), STATUS_CONDITIONS]),
        Some(Kind::KueueWorkload) => Only(
            &["apiVersion"],
            &[("metadata", METADATA), ("spec", Only(&["active", "queueName"], &[])), STATUS_CONDITIONS],
        ),
        _ => Only(
            EVENT_FIELDS,
            &[("apiVersion", All), ("metadata", METADATA), ("spec", All), ("status", All), ("overhead", All)],
        ),
    }
}

impl Mask {
    pub fn field(self, name: &str) -> Option<(&'static str, Self)> {
        let Only(whole, masked) = self else { return None };
        whole
            .iter()
            .find(|known| **known == name)
            .map(|known| (*known, All))
            .or_else(|| masked.iter().find(|(known, _)| *known == name).copied())
    }
}

/// Looks a map's key up without allocating it.
pub struct Lookup<F>(pub F);

impl<'de, T, F: FnOnce(&str) -> T> DeserializeSeed<'de> for Lookup<F> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<T, F: FnOnce(&str) -> T> Visitor<'_> for Lookup<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a field name")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<T, E> {
        Ok(self.0(name))
    }
}

impl<'de> DeserializeSeed<'de> for Mask {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        match self {
            All => Value::deserialize(deserializer),
            Only(..) => deserializer.deserialize_any(self),
        }
    }
}

/// Visitor methods that answer every scalar with one value, so that a field of the wrong type is no error.
macro_rules! on_any_scalar {
    ($answer:expr) => {
        on_any_scalar!($answer; visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str), visit_unit(), visit_none());
    };
    ($answer:expr; $($method:ident($($scalar:ty)?)),*) => {
        $(fn $method<E: serde::de::Error>(self $(, _: $scalar)?) -> Result<Self::Value, E> { Ok($answer) })*
    };
}

pub(super) use on_any_scalar;

impl<'de> Visitor<'de> for Mask {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    on_any_scalar!(Value::Null);

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| seq.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut kept = Map::new();
        while let Some(field) = map.next_key_seed(Lookup(|name: &str| self.field(name)))? {
            match field {
                Some((name, mask)) => drop(kept.insert(name.into(), map.next_value_seed(mask)?)),
                None => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(kept.into())
    }
}
