//! What every object has: an identity, a version, an owner, conditions and labels.

use std::fmt;

use super::Kind;
use crate::api::{LabelOperator, LabelSelector, Text, Time, guard_name, names};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    pub namespace: Text,
    pub name: Text,
}

impl Key {
    pub fn new(kind: Kind, namespace: &Text, name: &Text) -> Self {
        let namespace = if kind.namespaced { namespace.clone() } else { Text::EMPTY };
        Self { kind, namespace, name: name.clone() }
    }

    pub fn cluster_scoped(kind: Kind, name: &Text) -> Self {
        Self { kind, namespace: Text::EMPTY, name: name.clone() }
    }

    /// The key of this workload's guard.
    pub fn guard(&self) -> Self {
        Self::new(Kind::JOB_GUARD, &self.namespace, &guard_name(&self.kind.to_string(), &self.name).into())
    }

    /// The object's namespace, or the whole cluster if it has none.
    pub fn scope(&self) -> Scope {
        if self.namespace.is_empty() { Scope::Cluster } else { Scope::Namespace(self.namespace.clone()) }
    }
}

/// Where to look for objects.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Cluster,
    Namespace(Text),
}

impl Scope {
    /// The namespace that a search for this kind is limited to. A cluster-scoped kind is in none.
    pub fn namespace_for(&self, kind: Kind) -> Option<&Text> {
        match self {
            Self::Namespace(name) if kind.namespaced => Some(name),
            _ => None,
        }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        *self == Self::Cluster || *other == Self::Cluster || self == other
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster => f.write_str("across all namespaces"),
            Self::Namespace(name) => write!(f, "in namespace \"{name}\""),
        }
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

/// What a condition or a status said.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Note {
    pub reason: Text,
    pub message: Text,
    pub time: Time,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels(pub Box<[(Text, Text)]>);

impl Labels {
    pub fn are_of_a_drill(&self) -> bool {
        self.get(names::DRILL_LABEL).is_some()
    }

    pub fn get(&self, name: &str) -> Option<&Text> {
        self.0.iter().find(|(key, _)| *key == name).map(|(_, value)| value)
    }
}

impl LabelSelector {
    pub fn selects(&self, labels: &Labels) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key).is_some_and(|found| *found == value.as_str()))
            && self.match_expressions.iter().all(|requirement| {
                let found = labels.get(&requirement.key);
                let listed = found.is_some_and(|found| requirement.values.iter().any(|value| *found == value.as_str()));
                match requirement.operator {
                    LabelOperator::In => listed,
                    LabelOperator::NotIn => !listed,
                    LabelOperator::Exists => found.is_some(),
                    LabelOperator::DoesNotExist => found.is_none(),
                }
            })
    }

    pub fn check(&self, field: &str) -> Result<(), String> {
        let takes_values = |operator| matches!(operator, LabelOperator::In | LabelOperator::NotIn);
        match self.match_expressions.iter().position(|each| takes_values(each.operator) == each.values.is_empty()) {
            Some(at) => Err(format!(
                "{field}.matchExpressions[{at}].values: In and NotIn need values, and the others take none"
            )),
            None => Ok(()),
        }
    }
}
