//! What the caller can see of the cluster, and what it may do there.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    api::Text,
    policy::Authority,
    records::{Category, Kind, Reference},
};

/// Who is looking, which decides what is made of a finding whose start is not on record.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Observer {
    /// Sees findings begin, so it times them from first sight.
    #[default]
    Operator,
    /// Looks once, so it estimates.
    Snapshot,
    /// Looks once at limits that are not applied yet, and shows what they will come to.
    Preview,
}

#[derive(Clone, Debug, Default)]
pub struct Access {
    pub observer: Observer,
    pub authority: Authority,
    /// The kinds of which we have every object, so that absence is evidence.
    pub complete: BTreeSet<Kind>,
    /// The kinds that exist but could not be read.
    pub hidden: BTreeSet<Kind>,
    /// Whether some namespaces are known to be out of sight. A dump does not say.
    pub omits_namespaces: bool,
    /// Of the API server, such as 34 for Kubernetes 1.34. A dump does not say.
    pub minor_version: Option<u32>,
    /// Whether the caller asks for containers' logs at all.
    pub reads_logs: bool,
    /// Those that a policy can name in `notify`.
    pub receivers: Arc<[Audience]>,
}

/// What a decision knows of a receiver.
#[derive(Clone, Debug)]
pub struct Audience {
    pub name: Text,
    /// Absent: every namespace.
    pub namespaces: Option<Vec<Text>>,
}

impl Audience {
    pub fn hears_of(&self, namespace: &Text) -> bool {
        self.namespaces.as_ref().is_none_or(|all| all.contains(namespace))
    }
}

impl Access {
    pub fn sees_all(&self, kind: Kind) -> bool {
        self.complete.contains(&kind)
    }

    /// Whether the object is known not to exist.
    pub fn lacks<T>(&self, named: &Reference<T>) -> bool {
        named.found.is_none() && self.sees_all(named.key.kind)
    }

    pub fn hides(&self, kind: Kind) -> bool {
        self.hidden.contains(&kind)
    }

    pub fn sees_all_of(&self, category: Category) -> bool {
        self.complete.iter().any(|kind| kind.category == category) && !self.hides_any_of(category)
    }

    pub fn hides_any_of(&self, category: Category) -> bool {
        self.hidden.iter().any(|kind| kind.category == category)
    }
}
