//! What every object has: an identity, a version, an owner and labels.

use std::fmt;

use super::Kind;
use crate::api::{Text, Time};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    pub namespace: Text,
    pub name: Text,
}

impl Key {
    pub fn new(kind: Kind, namespace: &Text, name: &Text) -> Self {
        let namespace = if kind.served().namespaced { namespace.clone() } else { Text::EMPTY };
        Self { kind, namespace, name: name.clone() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// An object's controller, or for an Event the object that it is about.
#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    pub kind: Kind,
    pub name: Text,
    pub uid: Text,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meta {
    pub key: Key,
    pub uid: Text,
    /// The `resourceVersion`, or 0 in a manifest that has none.
    pub version: u64,
    pub created: Time,
    /// The `deletionTimestamp`: when the grace period ends.
    pub deleted: Time,
    /// Only an owner of a kind that we know.
    pub owner: Option<Owner>,
}

impl Meta {
    pub fn is_deleting(&self) -> bool {
        self.deleted.known().is_some()
    }

    pub fn owner_key(&self) -> Option<Key> {
        self.owner.as_ref().map(|owner| Key::new(owner.kind, &self.key.namespace, &owner.name))
    }

    /// The UID tells an owner from an earlier object of the same name. Written manifests have none.
    pub fn belongs_to(&self, other: &Self) -> bool {
        self.owner.as_ref().is_some_and(|owner| {
            (owner.kind, &owner.name) == (other.key.kind, &other.key.name)
                && (owner.uid == other.uid || owner.uid.is_empty() || other.uid.is_empty())
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels(pub Box<[(Text, Text)]>);

impl Labels {
    pub fn get(&self, name: &str) -> Option<&Text> {
        self.0.iter().find(|(key, _)| *key == name).map(|(_, value)| value)
    }
}
