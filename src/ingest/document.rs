//! Reads a document, be it one object or a list of any length, into records, one object at a time.

use std::{collections::BTreeSet, fmt};

use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::{
    Record, ambient,
    mask::{self, Lookup, Mask, on_any_scalar},
    ties,
};
use crate::{
    api::{Text, Time},
    json::Json,
    kinds::Registry,
    records::Kind,
};

/// The fields that say when something happened, as opposed to when it is due.
const PAST: &[&str] = &[
    "creationTimestamp",
    "eventTime",
    "finishedAt",
    "lastHeartbeatTime",
    "lastObservedTime",
    "lastScheduleTime",
    "lastTimestamp",
    "deprecatedLastTimestamp",
    "lastTransitionTime",
    "lastUpdateTime",
    "startTime",
    "startedAt",
    "time",
];

#[derive(Default)]
pub struct Document {
    pub records: Vec<Record>,
    /// The kinds that occurred, even if only as an empty list.
    pub kinds: BTreeSet<Kind>,
    /// The newest time that any object records.
    pub newest: Time,
    /// The document's own `metadata`: of a list, its version and its continuation.
    pub metadata: Value,
    pub shape: Shape,
    /// How many objects were left out for having no kind or no name.
    pub anonymous: usize,
    /// The kinds of the other objects that were left out, as `Kind.group`.
    pub unknown_kinds: BTreeSet<Text>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Shape {
    #[default]
    Empty,
    /// A Kubernetes object or list, even of a kind that we do not read.
    Objects,
    /// kubectl prints a list's `kind` after its items, so this is a list that was cut short.
    ItemsWithoutKind,
    Foreign,
}

fn newest_in(value: &Value) -> &str {
    // Kubernetes writes UTC with a fixed width, so the order of the text is the order in time.
    let of_fields = value.entries().map(|(name, field)| match field {
        Value::String(time) if PAST.contains(&name.as_str()) => time.as_str(),
        _ if name == "spec" || name == "labels" || name == "annotations" => "",
        _ => newest_in(field),
    });
    of_fields.chain(value.items().iter().map(newest_in)).filter(|time| time.starts_with('2')).max().unwrap_or_default()
}

impl Document {
    fn add(&mut self, kind: Kind, object: &Value, registry: &Registry) {
        self.kinds.insert(kind);
        self.newest = self.newest.max(newest_in(object).parse().unwrap_or_default());
        // An operator's Lease may hold any time at all, but a node's is the best clock that a dump has.
        if object["metadata"]["namespace"] == "kube-node-lease" {
            self.newest = self.newest.max(object["spec"]["renewTime"].time());
        }
        self.anonymous +=
            usize::from(["name", "generateName"].iter().all(|field| object["metadata"][field].str().is_empty()));
        self.records.extend(Record::read(kind, object, registry));
    }
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut document = Self::default();
        document.shape = Object { document: &mut document, registry: &ambient::registry(), hint: None }
            .deserialize(deserializer)?
            .shape;
        Ok(document)
    }
}

struct Object<'a> {
    document: &'a mut Document,
    registry: &'a Registry,
    /// The kind of an item that does not name its own.
    hint: Option<Kind>,
}

#[derive(Default)]
struct Found {
    shape: Shape,
    /// Items that wait for their list's kind.
    kindless: Vec<Value>,
}

enum Field {
    ApiVersion,
    Kind,
    Items,
    Other(Option<(&'static str, Mask)>),
}

impl<'de> DeserializeSeed<'de> for Object<'_> {
    type Value = Found;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Found, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Object<'_> {
    type Value = Found;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a Kubernetes object")
    }

    on_any_scalar!(Found::default(); visit_unit(), visit_none());
    on_any_scalar!(Found { shape: Shape::Foreign, kindless: Vec::new() }; visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Found, A::Error> {
        let mut all = Found::default();
        while let Some(found) = seq.next_element_seed(Object { document: self.document, ..self })? {
            all.shape = if all.shape == Shape::Objects { all.shape } else { found.shape };
            all.kindless.extend(found.kindless);
        }
        Ok(all)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Found, A::Error> {
        let Self { document, registry, hint } = self;
        let (mut api_version, mut name) = (String::new(), String::new());
        let (mut fields, mut items) = (Map::new(), None);
        let (mut kind, mut is_list) = (hint, false);
        loop {
            let is_unwanted = kind.is_none() && !name.is_empty() && !is_list;
            let classify = |field: &str| match field {
                "apiVersion" => Field::ApiVersion,
                "kind" => Field::Kind,
                "items" if !is_unwanted => Field::Items,
                "metadata" if is_list || items.is_some() => Field::Other(Some(("metadata", Mask::All))),
                _ if is_unwanted => Field::Other(None),
                _ => Field::Other(kind.map_or(mask::ANY_KIND, mask::of).field(field)),
            };
            let Some(field) = map.next_key_seed(Lookup(classify))? else { break };
            match field {
                Field::ApiVersion => api_version = map.next_value::<Value>()?.str().into(),
                Field::Kind => name = map.next_value::<Value>()?.str().into(),
                Field::Items => {
                    items = Some(map.next_value_seed(Object { document: &mut *document, registry, hint: kind })?)
                }
                Field::Other(Some((field, mask))) => {
                    fields.insert(field.into(), map.next_value_seed(mask)?);
                }
                Field::Other(None) => {
                    map.next_value::<IgnoredAny>()?;
                }
            }
            if matches!(field, Field::ApiVersion | Field::Kind) && !name.is_empty() {
                is_list = name.ends_with("List");
                kind = registry.find(&api_version, name.strip_suffix("List").unwrap_or(&name));
            }
        }
        let mut add = |kind, mut object: Value| {
            if !api_version.is_empty()
                && let Some(fields) = object.as_object_mut()
            {
                fields.entry("apiVersion").or_insert_with(|| api_version.as_str().into());
            }
            document.add(kind, &object, registry);
        };
        let shape = if name.is_empty() { Shape::Foreign } else { Shape::Objects };
        match (items, kind) {
            (Some(_), None) if name.is_empty() => {
                return Ok(Found { shape: Shape::ItemsWithoutKind, kindless: Vec::new() });
            }
            (None, None) if name.is_empty() => return Ok(Found { shape, kindless: vec![fields.into()] }),
            (None, Some(kind)) if !is_list => add(kind, fields.into()),
            (items, kind) => {
                let kindless = items.unwrap_or_default().kindless;
                match kind {
                    Some(kind) => kindless.into_iter().for_each(|object| add(kind, object)),
                    None if name == "List" => document.anonymous += kindless.len(),
                    None if is_list && kindless.is_empty() => {}
                    None => {
                        document
                            .unknown_kinds
                            .insert(ties::qualified(&api_version, name.strip_suffix("List").unwrap_or(&name)).into());
                    }
                }
                document.kinds.extend(kind);
                document.metadata = fields.remove("metadata").unwrap_or_default();
            }
        }
        Ok(Found { shape, kindless: Vec::new() })
    }
}

impl AsRef<Self> for Document {
    fn as_ref(&self) -> &Self {
        self
    }
}
