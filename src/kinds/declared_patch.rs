//! The merge patches of a declaration's actions: filled in to be sent, and recognised in an object afterwards.

use serde_json::Value;

use crate::{
    api::{Text, Time},
    json::Json,
};

const MESSAGE: &str = "$(message)";
const REASON: &str = "$(reason)";
const NOW: &str = "$(now)";

/// Why and when we fail or restart a workload.
pub struct Failure<'a> {
    pub reason: &'a str,
    pub message: &'a str,
    pub now: Time,
}

/// What an object holds where a patch has `$(reason)` and `$(message)`.
#[derive(Debug, Default, PartialEq)]
pub struct Written {
    pub reason: Text,
    pub message: Text,
}

#[derive(Clone, Debug)]
pub struct DeclaredPatch(Value);

impl DeclaredPatch {
    pub fn new(patch: impl Into<Value>) -> Self {
        Self(patch.into())
    }

    pub fn check_as_fail(&self) -> Result<(), String> {
        self.check(&["metadata", "spec", "status"], &[MESSAGE, REASON, NOW])
    }

    /// The annotation `jobwarden.dev/parked` goes in the same write, and a write to the status cannot carry one.
    pub fn check_as_suspension(&self) -> Result<(), String> {
        self.check(&["metadata", "spec"], &[])
    }

    fn check(&self, parts: &[&str], placeholders: &[&str]) -> Result<(), String> {
        for (name, part) in self.0.entries() {
            if !parts.contains(&name.as_str()) || !part.is_object() {
                return Err(format!("\"{name}\" is not an object that it can write: use {}", parts.join(" or ")));
            }
        }
        let is_writable =
            |(name, map): (&String, &Value)| matches!(name.as_str(), "labels" | "annotations") && map.is_object();
        if !self.0["metadata"].entries().all(is_writable) {
            return Err("of the metadata it can write only single labels and annotations".into());
        }
        if self.paths().is_empty() {
            return Err("it writes nothing".into());
        }
        let rest = placeholders.iter().fold(self.0.to_string(), |text, known| text.replace(known, ""));
        match rest.split_once("$(") {
            Some((_, rest)) => Err(format!("it cannot hold $({})", rest.split([')', '"']).next().unwrap_or_default())),
            None => Ok(()),
        }
    }

    pub fn as_is(&self) -> Value {
        self.0.clone()
    }

    /// The fields that lead to each value that it writes.
    pub fn paths(&self) -> Vec<Vec<&str>> {
        paths(&self.0)
    }

    pub fn writes_status(&self) -> bool {
        self.0.get("status").is_some()
    }

    pub fn writes_only_status(&self) -> bool {
        self.0.entries().all(|(name, _)| name == "status")
    }

    /// Whether it is one write of the status, from which both the reason and the message can be read back.
    pub fn is_its_own_record(&self) -> bool {
        let text = self.0.to_string();
        self.writes_only_status() && [MESSAGE, REASON].iter().all(|whole| text.contains(&format!("\"{whole}\"")))
    }

    /// A merge patch replaces a whole list, so the object's other conditions are repeated.
    pub fn filled_in(&self, object: &Value, failure: &Failure) -> Value {
        let mut patch = fill_in(&self.0, failure);
        if let Some(Value::Array(ours)) = patch.pointer_mut("/status/conditions") {
            *ours = conditions_with(object, ours);
        }
        patch
    }

    /// `None` unless the object holds every fixed value that the patch writes.
    pub fn found_in(&self, object: &Value) -> Option<Written> {
        let mut written = Written::default();
        is_in(&self.0, object, &mut written).then_some(written)
    }

    /// The same, whatever the object's status holds.
    pub fn found_outside_status(&self, object: &Value) -> Option<Written> {
        let (mut written, mut parts) = (Written::default(), self.0.entries().filter(|(name, _)| *name != "status"));
        parts.all(|(name, part)| is_in(part, &object[name], &mut written)).then_some(written)
    }
}

/// The object's conditions, with these in place of any of their types.
pub fn conditions_with(object: &Value, ours: &[Value]) -> Vec<Value> {
    let others = object["status"]["conditions"].items().iter();
    others.filter(|other| ours.iter().all(|it| it["type"] != other["type"])).chain(ours).cloned().collect()
}

fn paths(patch: &Value) -> Vec<Vec<&str>> {
    let mut all = Vec::new();
    for (name, value) in patch.entries() {
        let below = if value.is_object() { paths(value) } else { vec![Vec::new()] };
        all.extend(below.into_iter().map(|rest| [vec![name.as_str()], rest].concat()));
    }
    all
}

fn fill_in(patch: &Value, failure: &Failure) -> Value {
    match patch {
        // The message comes last, since it may hold anything.
        Value::String(text) => text
            .replace(NOW, &failure.now.to_string())
            .replace(REASON, failure.reason)
            .replace(MESSAGE, failure.message)
            .into(),
        Value::Array(items) => items.iter().map(|item| fill_in(item, failure)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), fill_in(field, failure))).collect(),
        other => other.clone(),
    }
}

fn is_in(patch: &Value, found: &Value, written: &mut Written) -> bool {
    match patch {
        Value::Object(fields) => fields.iter().all(|(name, field)| is_in(field, &found[name], written)),
        Value::Array(items) => items.iter().all(|item| found.items().iter().any(|other| is_in(item, other, written))),
        Value::String(text) if text.contains("$(") => {
            match text.as_str() {
                MESSAGE => written.message = found.text(),
                REASON => written.reason = found.text(),
                _ => {}
            }
            true
        }
        other => other == found,
    }
}
