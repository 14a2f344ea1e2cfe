//! Parses only the fields that we read. The rest of an object is skipped without being built.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::{
    api::names,
    kinds::argo::STEP_ANNOTATION,
    records::{Category, Kind},
};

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
const OWNED_SPEC: Mask = Only(&["f:suspend"], &[("f:runPolicy", Only(&["f:suspend"], &[]))]);
const OWNED_METADATA: Mask =
    Only(&[], &[("f:annotations", Only(&["f:kubectl.kubernetes.io/last-applied-configuration"], &[]))]);
const MANAGED_FIELDS: Mask = Only(
    &["manager", "operation", "subresource", "time"],
    &[("fieldsV1", Only(&[], &[("f:spec", OWNED_SPEC), ("f:metadata", OWNED_METADATA)]))],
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

pub const GANG_LABEL: &str = "scheduling.x-k8s.io/pod-group";
pub const GANG_ANNOTATION: &str = "scheduling.k8s.io/group-name";
pub const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";

const POD_METADATA: Mask = Only(
    IDENTITY,
    &[
        OWNERS,
        ("finalizers", All),
        ("deletionGracePeriodSeconds", All),
        ("labels", All),
        (
            "annotations",
            Only(
                &[
                    DEFAULT_CONTAINER,
                    GANG_ANNOTATION,
                    names::AVOIDED_NODES,
                    names::MORE_MEMORY,
                    STEP_ANNOTATION,
                    names::EXPIRED,
                    names::HEARTBEAT,
                    names::IDLE,
                    names::IGNORE,
                    names::ORIGIN,
                    names::COMPLETION_INDEX,
                    names::INDEX_FAILURES,
                ],
                &[],
            ),
        ),
    ],
);
const NODE: Mask = Only(
    &[],
    &[
        ("metadata", Only(IDENTITY, &[OWNERS, ("labels", All)])),
        ("spec", Only(&["taints"], &[])),
        ("status", Only(&["allocatable", "capacity"], &[CONDITIONS])),
    ],
);

const CONTAINER: Mask = Only(
    &["name", "restartPolicy", "restartPolicyRules", "resources"],
    &[("volumeMounts", Only(&["name", "mountPath"], &[])), ("ports", Only(&["hostPort"], &[]))],
);
const PRESENCE: Mask = Only(&[], &[]);
const POD_VOLUME: Mask = Only(
    &["name", "persistentVolumeClaim", "hostPath", "local", "nfs", "emptyDir", "image"],
    &[
        ("configMap", Only(&["name"], &[])),
        ("secret", Only(&["secretName"], &[])),
        ("csi", Only(&["driver", "volumeHandle"], &[])),
        ("ephemeral", PRESENCE),
        ("projected", PRESENCE),
        ("downwardAPI", PRESENCE),
    ],
);
const EXIT: Mask = Only(&["exitCode", "reason", "message", "startedAt", "finishedAt"], &[]);
const STATE: Mask = Only(&["waiting", "running"], &[("terminated", EXIT)]);
const CONTAINER_STATUS: Mask =
    Only(&["name", "restartCount", "allocatedResourcesStatus"], &[("state", STATE), ("lastState", STATE)]);
const CONDITIONS: (&str, Mask) =
    ("conditions", Only(&["type", "status", "reason", "message", "lastTransitionTime"], &[]));
const POD: Mask = Only(
    &[],
    &[
        ("metadata", POD_METADATA),
        (
            "spec",
            Only(
                &[
                    "nodeName",
                    "restartPolicy",
                    "nodeSelector",
                    "schedulerName",
                    "schedulingGates",
                    "schedulingGroup",
                    "workloadRef",
                    "overhead",
                    "resources",
                    "resourceClaims",
                    "affinity",
                    "topologySpreadConstraints",
                    "runtimeClassName",
                    "priorityClassName",
                    "priority",
                    "preemptionPolicy",
                    "activeDeadlineSeconds",
                ],
                &[
                    ("volumes", POD_VOLUME),
                    ("containers", CONTAINER),
                    ("initContainers", CONTAINER),
                    ("tolerations", Only(&["key", "operator", "value", "effect", "tolerationSeconds"], &[])),
                ],
            ),
        ),
        (
            "status",
            Only(
                &["phase", "reason", "message", "startTime", "resourceClaimStatuses"],
                &[CONDITIONS, ("containerStatuses", CONTAINER_STATUS), ("initContainerStatuses", CONTAINER_STATUS)],
            ),
        ),
    ],
);

/// Of both Event APIs.
const EVENT_FIELDS: &[&str] = &[
    "involvedObject",
    "regarding",
    "type",
    "reason",
    "message",
    "note",
    "source",
    "reportingComponent",
    "reportingController",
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

/// For a Job, and for an object whose kind has not come yet.
pub const ANY_KIND: Mask = Only(
    EVENT_FIELDS,
    &[
        ("apiVersion", All),
        ("metadata", METADATA),
        ("spec", All),
        ("status", All),
        ("overhead", All),
        ("provisioner", All),
        ("volumeBindingMode", All),
    ],
);

/// What is kept of an object of this kind.
pub fn of(kind: Kind) -> Mask {
    const BARE: (&str, Mask) = ("metadata", Only(IDENTITY, &[OWNERS]));
    const STATUS_CONDITIONS: (&str, Mask) = ("status", Only(&["conditions", "availableReplicas"], &[]));
    match kind.category {
        Category::Pod => POD,
        Category::Event => Only(EVENT_FIELDS, &[BARE]),
        Category::Node => NODE,
        Category::Guard => {
            const OURS: (&str, Mask) = ("annotations", Only(&[names::KEEP_FOR, names::COPIED_LABELS], &[]));
            const KEPT: Mask = Only(IDENTITY, &[OWNERS, OURS, ("labels", All), ("generation", All)]);
            Only(&["spec", "status"], &[("metadata", KEPT)])
        }
        Category::Deployment => Only(&[], &[("metadata", METADATA), STATUS_CONDITIONS]),
        Category::QueueEntry => {
            const SPEC: Mask = Only(&["active", "queueName"], &[("podSets", Only(&["minCount"], &[]))]);
            Only(&[], &[("metadata", METADATA), ("spec", SPEC), STATUS_CONDITIONS])
        }
        Category::ResourceSlice => {
            const DEVICE: Mask =
                Only(&["allowMultipleAllocations"], &[("basic", Only(&["allowMultipleAllocations"], &[]))]);
            Only(&[], &[("metadata", METADATA), ("spec", Only(&["driver", "nodeName"], &[("devices", DEVICE)]))])
        }
        // A declaration may read any of it, and suspend a workload through any field.
        Category::Workload if kind.is_custom => Only(&["apiVersion", "metadata", "spec", "status"], &[]),
        _ => ANY_KIND,
    }
}

impl Mask {
    /// The mask for one field of an object, if that field is kept.
    pub fn field(self, name: &str) -> Option<(&'static str, Self)> {
        let (whole, masked) = match self {
            All => return None,
            Only(whole, masked) => (whole, masked),
        };
        match whole.iter().find(|known| **known == name) {
            Some(known) => Some((known, All)),
            None => masked.iter().find(|(known, _)| *known == name).copied(),
        }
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
            All => Whole { depth: 0 }.deserialize(deserializer),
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
                Some((name, mask)) => {
                    kept.insert(name.into(), map.next_value_seed(mask)?);
                }
                None => {
                    map.next_value::<IgnoredAny>()?;
                }
            }
        }
        Ok(kept.into())
    }
}

/// The parser fails on values that are nested 128 deep, and one such object would fail the whole list that it is in.
const MAX_DEPTH: usize = 100;

/// Keeps a value whole, but for what is nested too deeply, which becomes null.
#[derive(Clone, Copy)]
struct Whole {
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for Whole {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.depth >= MAX_DEPTH {
            deserializer.deserialize_ignored_any(IgnoredAny)?;
            return Ok(Value::Null);
        }
        deserializer.deserialize_any(Self { depth: self.depth + 1 })
    }
}

macro_rules! keep_scalars {
    ($($method:ident($scalar:ty)),*) => {
        $(fn $method<E: Error>(self, scalar: $scalar) -> Result<Value, E> { Ok(scalar.into()) })*
    };
}

impl<'de> Visitor<'de> for Whole {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    keep_scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));
    on_any_scalar!(Value::Null; visit_unit(), visit_none());

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| seq.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(name) = map.next_key_seed(Lookup(str::to_owned))? {
            fields.insert(name, map.next_value_seed(self)?);
        }
        Ok(fields.into())
    }
}
