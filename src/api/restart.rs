//! The `jobwarden.dev/restarted-pods` annotation, as JSON.

use serde::{Deserialize, Serialize};

use super::{Text, Time};

/// Our latest restart of all the pods of a workload that makes them itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodRestart {
    /// The workload's. A copy of it has the annotation too.
    pub uid: Text,
    /// How many such restarts it has had, with this one.
    pub count: u32,
    pub cause: Text,
    pub rule: Text,
    pub time: Time,
    /// The old pods are those that were created from then until `last_made`, by the API server's own clock.
    pub first_made: Option<Time>,
    pub last_made: Time,
    /// When the old pods were gone. Absent while the restart is under way.
    pub cleared: Option<Time>,
}

impl PodRestart {
    /// Whether a pod that is made now could be taken for an old one, since timestamps are whole seconds.
    pub fn is_too_soon(&self, now: Time) -> bool {
        now <= self.last_made.min(self.time + 1)
    }

    pub fn covers(&self, created: Time) -> bool {
        (self.first_made.unwrap_or_default()..=self.last_made).contains(&created)
    }
}
