//! The fields of the CRDs, and the chart's values.

use super::*;

/// `root` is what a `$ref` is looked up in.
fn describe(path: &str, schema: &Value, root: &Value, lines: &mut Lines) {
    let schema = match text(&schema["$ref"]).strip_prefix('#') {
        Some(pointer) => root.pointer(pointer).unwrap(),
        None => schema,
    };
    for r#type in items(&schema["type"]).iter().chain([&schema["type"]]).filter_map(Value::as_str) {
        lines.insert(format!("{path} is of type {type}"));
    }
    for choice in items(&schema["enum"]).iter().filter_map(Value::as_str) {
        lines.insert(format!("{path} may be {choice}"));
    }
    if schema["type"] == "string" && schema["enum"].is_null() && schema["pattern"].is_null() {
        lines.insert(format!("{path} may be {ANY_STRING}"));
    }
    if let Some(default) = schema.get("default") {
        lines.insert(format!("{path} defaults to {default}"));
    }
    if schema["x-kubernetes-preserve-unknown-fields"] == true {
        lines.insert(format!("{path} keeps unknown fields"));
    }
    for (field, inner) in fields(&schema["properties"]) {
        if !items(&schema["required"]).contains(&json!(field)) {
            lines.insert(format!("{path}.{field} is optional"));
        }
        describe(&format!("{path}.{field}"), inner, root, lines);
    }
    for (key, suffix) in [("items", "[]"), ("additionalProperties", ".*")] {
        if schema[key].is_object() {
            describe(&format!("{path}{suffix}"), &schema[key], root, lines);
        }
    }
}

#[test]
fn crd_fields() {
    let mut lines = Lines::new();
    for crd in documents(&output_of("crds")) {
        let (spec, kind) = (&crd["spec"], text(&crd["spec"]["names"]["kind"]));
        lines.insert(format!("{kind} is {}, of scope {}", name(&crd), text(&spec["scope"])));
        for alias in items(&spec["names"]["shortNames"]).iter().chain(items(&spec["names"]["categories"])) {
            lines.insert(format!("{kind} is listed by kubectl get {}", text(alias)));
        }
        for version in items(&spec["versions"]).iter().filter(|version| version["served"] == true) {
            let served = format!("{kind} {}", text(&version["name"]));
            for (subresource, _) in fields(&version["subresources"]) {
                lines.insert(format!("{served} has the subresource {subresource}"));
            }
            for column in items(&version["additionalPrinterColumns"]) {
                lines.insert(format!("{served} has the column {}", text(&column["name"])));
            }
            describe(&format!("{served} $"), &version["schema"]["openAPIV3Schema"], &Value::Null, &mut lines);
        }
    }
    assert_still_offered("crds", &lines);
}

fn describe_defaults(path: &str, value: &Value, lines: &mut Lines) {
    if !value.is_object() {
        lines.insert(format!("{path} defaults to {value}"));
    }
    for (field, inner) in fields(value) {
        describe_defaults(&format!("{path}.{field}"), inner, lines);
    }
}

#[test]
fn helm_values() {
    let read = |file| documents(&fs::read_to_string(format!("deploy/chart/{file}")).unwrap()).remove(0);
    let (schema, mut lines) = (read("values.schema.json"), Lines::new());
    describe(".Values", &schema, &schema, &mut lines);
    describe_defaults(".Values", &read("values.yaml"), &mut lines);
    assert_still_offered("helm-values", &lines);
}
