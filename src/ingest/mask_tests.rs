//! A field that the mask drops reads as empty, with no error. So every object is read twice, whole and through its
//! mask, after the fields that it lacks have been filled in at random. The two records have to be the same.

use std::{collections::BTreeMap, fs, sync::LazyLock};

use fastrand::Rng;
use k8s_openapi::{
    api::{apps::v1::Deployment, core::v1 as core, events::v1 as events},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use regex::Regex;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::de::DeserializeSeed;
use serde_json::{Value, json};

use super::mask;
use crate::{
    kinds::Registry,
    records::{Category, Kind},
    testing::*,
};

const SAMPLES_PER_KIND: usize = 300;
const READERS: [&str; 3] = ["src/ingest", "src/kinds", "src/api"];

static SOURCE: LazyLock<String> = LazyLock::new(|| {
    let files = READERS.iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    files.filter_map(|file| fs::read_to_string(file.unwrap().path()).ok()).collect()
});

/// Every string in the readers' source that could be a field's, a label's or an annotation's name, with the strings
/// that follow it on its line. A reader may compare the field with one of those.
static NAMES: LazyLock<BTreeMap<&str, Vec<&str>>> = LazyLock::new(|| {
    let word = Regex::new(r#""([A-Za-z][A-Za-z0-9./:_-]*)""#).unwrap();
    let mut names = BTreeMap::<_, Vec<_>>::new();
    for line in SOURCE.lines() {
        let words: Vec<_> = word.captures_iter(line).map(|found| found.get(1).unwrap().as_str()).collect();
        for (at, name) in words.iter().enumerate().filter(|(_, name)| name.starts_with(char::is_lowercase)) {
            names.entry(*name).or_default().extend(words.get(at + 1));
        }
    }
    names
});

/// Half of the time, a string that a reader may compare this field with.
fn compared_with(name: &str, random: &mut Rng) -> Option<Value> {
    if random.bool() { random.choice(&NAMES[name]).map(|word| json!(word)) } else { None }
}

fn schema<T: JsonSchema>() -> Value {
    let generator = SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
    generator.into_root_schema_for::<T>().to_value()
}

/// Kubernetes' own where the mask cuts into the spec or the status. Every kind has the same metadata.
fn schema_of(object: &Value, kind: Kind) -> &'static Value {
    static SCHEMAS: LazyLock<[Value; 6]> = LazyLock::new(|| {
        let any = json!({"properties": {"metadata": schema::<ObjectMeta>(), "spec": {}, "status": {}}});
        [
            schema::<core::Pod>(),
            schema::<core::Node>(),
            schema::<Deployment>(),
            schema::<core::Event>(),
            schema::<events::Event>(),
            any,
        ]
    });
    let [pod, node, deployment, core_event, newer_event, any] = &*SCHEMAS;
    match kind.category {
        Category::Pod => pod,
        Category::Node => node,
        Category::Deployment => deployment,
        Category::Event if object["apiVersion"] == "v1" => core_event,
        Category::Event => newer_event,
        _ => any,
    }
}

fn scalar(random: &mut Rng) -> Value {
    let choices = [json!("true"), json!("7"), json!(START), json!(true), json!(false), json!(700)];
    random.choice(choices).unwrap()
}

/// Adds about half of the fields that the schema allows and the value lacks. Where the schema names none, the readers'
/// own names are tried.
fn fill(value: &mut Value, schema: &Value, random: &mut Rng) {
    let schema = schema.pointer("/allOf/0").unwrap_or(schema);
    if value.is_null() {
        *value = match text(&schema["type"]) {
            "array" => json!([null]),
            "string" if schema["format"] == "date-time" => json!(START),
            "string" => json!(random.choice(["true", "7"])),
            "boolean" => json!(random.bool()),
            "integer" | "number" => json!(700),
            _ => json!({}),
        };
    }
    match (value, schema["properties"].as_object()) {
        (Value::Array(items), _) => items.iter_mut().for_each(|item| fill(item, &schema["items"], random)),
        (Value::Object(fields), Some(properties)) => {
            // A field that no reader names cannot be read.
            for (name, schema) in properties.iter().filter(|(name, _)| NAMES.contains_key(name.as_str())) {
                if fields.contains_key(name) || random.bool() {
                    let is_text = schema["type"] == "string" && schema["format"].is_null();
                    let first = if is_text { compared_with(name, random) } else { None };
                    fill(fields.entry(name).or_insert(first.unwrap_or_default()), schema, random);
                }
            }
        }
        (Value::Object(fields), None) => {
            for name in NAMES.keys() {
                if random.u8(..8) == 0 {
                    fields
                        .entry(*name)
                        .or_insert_with(|| compared_with(name, random).unwrap_or_else(|| scalar(random)));
                }
            }
        }
        _ => {}
    }
}

/// The recorded objects of a kind, and a bare one.
fn samples(kind: Kind, recorded: &[Value]) -> Vec<Value> {
    let bare = object(&kind.api_version(kind.preferred_version()), kind.name, "bare", json!({}));
    let is_of_kind =
        |object: &&Value| Registry::bundled().find(text(&object["apiVersion"]), text(&object["kind"])) == Some(kind);
    let mut samples: Vec<_> = recorded.iter().filter(is_of_kind).cloned().chain([bare]).collect();
    if kind == Kind::EVENT {
        let regarding = json!({"apiVersion": "v1", "kind": "Pod", "name": "p"});
        samples
            .extend(vec![object("events.k8s.io/v1", "Event", "newer", json!({"regarding": regarding})); samples.len()]);
    }
    samples
}

#[test]
fn no_reader_reads_a_field_that_the_mask_drops() {
    let (recorded, mut random) = (recorded_cases().concat(), Rng::with_seed(7));
    for kind in Registry::bundled().all() {
        let (samples, mut records) = (samples(kind, &recorded), 0);
        for _ in 0..SAMPLES_PER_KIND {
            let mut whole = random.choice(&samples).unwrap().clone();
            let schema = schema_of(&whole, kind);
            fill(&mut whole, schema, &mut random);
            let masked = mask::of(kind).deserialize(&whole).unwrap();
            let [from_whole, from_masked] = [&whole, &masked].map(|object| record_of(kind, object));
            records += usize::from(from_whole.is_some());
            assert_eq!(format!("{from_masked:?}"), format!("{from_whole:?}"), "the mask drops a field of {kind}");
        }
        assert!(records > SAMPLES_PER_KIND / 2, "only {records} samples of {kind} were read at all");
    }
}

#[test]
fn an_object_that_is_nested_too_deeply_for_the_parser_is_read_all_the_same() {
    let nested = format!("{}{}", "[".repeat(500), "]".repeat(500));
    let text = format!(r#"{{"metadata": {{"name": "deep"}}, "spec": {{"odd": {nested}, "suspend": true}}}}"#);
    let masked = mask::of(Kind::JOB).deserialize(&mut serde_json::Deserializer::from_str(&text)).unwrap();
    assert_eq!(masked["spec"]["suspend"], true);
}
