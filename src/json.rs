//! Lenient reading of Kubernetes objects: a field that is absent or of the wrong type reads as empty.

use serde_json::Value;

use crate::api::{Text, Time, Truth};

pub trait Json {
    fn str(&self) -> &str;
    fn items(&self) -> &[Value];
    fn entries(&self) -> impl Iterator<Item = (&String, &Value)>;
    fn count(&self) -> Option<u32>;
    fn is_true(&self) -> bool;

    fn text(&self) -> Text {
        self.str().into()
    }

    /// See [`Text::message`].
    fn message(&self) -> Text {
        Text::message(self.str())
    }

    fn texts(&self) -> Vec<Text> {
        self.items().iter().map(Json::text).collect()
    }

    fn time(&self) -> Time {
        self.str().parse().unwrap_or_default()
    }

    fn truth(&self) -> Truth {
        match self.str() {
            "True" => Truth::True,
            "False" => Truth::False,
            _ => Truth::Unknown,
        }
    }

    /// In a list of conditions, the one of this type, or null.
    fn condition(&self, r#type: &str) -> &Value {
        self.items().iter().find(|condition| condition["type"] == r#type).unwrap_or(&Value::Null)
    }

    /// In a list of conditions, the one of this type if it is True.
    fn holding(&self, r#type: &str) -> Option<&Value> {
        let condition = self.condition(r#type);
        (condition["status"] == "True").then_some(condition)
    }
}

impl Json for Value {
    fn str(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }

    fn count(&self) -> Option<u32> {
        self.as_i64().map(|number| number.clamp(0, i32::MAX.into()) as u32)
    }

    fn is_true(&self) -> bool {
        *self == true || *self == "true"
    }
}

/// The latest of a timestamp field over several objects.
pub fn latest<'a>(objects: impl IntoIterator<Item = &'a Value>, field: &str) -> Time {
    objects.into_iter().map(|object| object[field].time()).max().unwrap_or_default()
}

/// Deserializes strictly, with an error that names the field.
pub fn parse<T: serde::de::DeserializeOwned>(value: &Value, root: &str) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| match error.path().to_string().as_str() {
        "." => format!("{root}: {}", error.inner()),
        path => format!("{root}.{path}: {}", error.inner()),
    })
}
