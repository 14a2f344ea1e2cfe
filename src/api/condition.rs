//! Standard Kubernetes conditions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Text, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Truth {
    True,
    False,
    #[default]
    Unknown,
}

impl From<bool> for Truth {
    fn from(value: bool) -> Self {
        if value { Self::True } else { Self::False }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// What the condition is about.
    pub r#type: Text,
    /// Whether it holds.
    pub status: Truth,
    /// Why, in one word.
    pub reason: Text,
    /// Why, for people.
    pub message: Text,
    /// When `status` last changed.
    pub last_transition_time: Time,
    /// The `metadata.generation` that this was computed from.
    #[serde(default)]
    pub observed_generation: i64,
}

impl Condition {
    pub fn find<'a>(conditions: &'a [Self], r#type: &str) -> Option<&'a Self> {
        conditions.iter().find(|condition| condition.r#type == r#type)
    }
}

/// Builds an object's conditions, keeping the transition time of each that has not changed.
pub struct Conditions<'a> {
    previous: &'a [Condition],
    generation: i64,
    now: Time,
    pub list: Vec<Condition>,
}

impl<'a> Conditions<'a> {
    pub fn new(previous: &'a [Condition], generation: i64, now: Time) -> Self {
        Self { previous, generation, now, list: Vec::new() }
    }

    pub fn set(&mut self, r#type: &str, status: impl Into<Truth>, reason: &str, message: impl Into<Text>) {
        let status = status.into();
        let unchanged = Condition::find(self.previous, r#type).filter(|old| old.status == status);
        self.list.push(Condition {
            r#type: r#type.into(),
            status,
            reason: reason.into(),
            message: message.into(),
            last_transition_time: unchanged.map_or(self.now, |old| old.last_transition_time),
            observed_generation: self.generation,
        });
    }

    pub fn keep(&mut self, r#type: &str) {
        self.list.extend(Condition::find(self.previous, r#type).cloned());
    }
}
