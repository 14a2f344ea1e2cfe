//! The type that kube's `Api` and `watcher` deserialize objects into. It applies the mask, and keeps only the record.

use std::borrow::Cow;

use kube::{
    Resource,
    api::{ApiResource, ObjectMeta},
    core::DynamicResourceScope,
};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error};

use super::{Record, ambient, mask};
use crate::records::{Key, Kind};

#[derive(Clone, Debug)]
pub struct Slim {
    /// Only the name, the namespace and the resource version.
    pub metadata: ObjectMeta,
    /// Absent if the object says nothing about any workload.
    pub record: Option<Record>,
}

impl Slim {
    pub fn key(&self, kind: Kind) -> Key {
        let text = |field: &Option<String>| field.as_deref().unwrap_or_default().into();
        Key::new(kind, &text(&self.metadata.namespace), &text(&self.metadata.name))
    }
}

impl<'de> Deserialize<'de> for Slim {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let kind = ambient::kind().ok_or_else(|| D::Error::custom("the object's kind was not given to `reading`"))?;
        let object = mask::of(kind).deserialize(deserializer)?;
        let field = |name: &str| object["metadata"][name].as_str().map(String::from);
        let metadata = ObjectMeta {
            name: field("name"),
            namespace: field("namespace"),
            resource_version: field("resourceVersion"),
            ..ObjectMeta::default()
        };
        Ok(Self { metadata, record: Record::read(kind, &object, &ambient::registry()) })
    }
}

impl Resource for Slim {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
