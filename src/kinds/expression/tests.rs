use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::testing::seeded;

fn evaluate(source: &str, object: &Value) -> Result<Value, String> {
    Evaluation::of(object).value(Some(&Expression::new("failed", source)))
}

fn workload() -> Value {
    let status =
        json!({"state": "Done", "ended": null, "conditions": [{"type": "A"}, {"type": "B", "status": "True"}]});
    json!({"spec": {"workers": 2, "roles": {"c": 3, "a": 1, "b": 2, "d": 4}}, "status": status})
}

#[test]
fn an_expression_gives_its_value_and_a_missing_field_gives_none() {
    let rows = [
        ("object.status.state == 'Done'", json!(true)),
        ("object.spec.workers + 1", json!(3)),
        ("object.spec.paused", json!(null)),
        ("!object.spec.paused", json!(null)),
        ("object.spec.paused || object.spec.workers > 1", json!(true)),
        ("object.status.ended.startsWith('2')", json!(null)),
        ("object.status.conditions[5].type", json!(null)),
        ("object.status.conditions.exists(c, c.status == 'True')", json!(true)),
        ("object.status.conditions.filter(c, has(c.status)).map(c, c.type)", json!(["B"])),
        ("object.spec.roles.map(r, object.spec.roles[r])", json!([1, 2, 3, 4])),
        ("object.spec.roles.exists_one(r, r.matches('^a'))", json!(true)),
        ("object.spec.?replicas.orValue(1)", json!(1)),
        ("has(object.metadata.labels)", json!(false)),
    ];
    for (source, expected) in rows {
        assert_eq!(evaluate(source, &workload()), Ok(expected), "{source}");
    }
}

#[test]
fn a_bad_expression_names_its_field_and_its_fault() {
    let ten = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]";
    let nested_loops = (0..9).fold("true".to_owned(), |inner, at| format!("{ten}.all(v{at}, {inner})"));
    let doubling = format!("[object]{}", ".map(x, [x, x, x, x, x, x, x, x])".repeat(12));
    let longer_text = format!("['{}']{}", "x".repeat(64), ".map(x, x + x + x + x + x + x + x + x)".repeat(12));
    let rows = [
        ("object.status.state ==".to_owned(), "not valid CEL, at line 1"),
        (" ".into(), "it is empty"),
        ("self.status.state == 'Done'".into(), "no variable \"self\""),
        ("object.status.state == Done".into(), "no variable \"Done\""),
        ("object.status.state.lower() == 'done'".into(), "no function \"lower\""),
        ("object.status.state + 1".into(), "Unsupported binary operator"),
        ("1 / 0".into(), "Division by zero"),
        (format!("'{}'", "x".repeat(MAX_BYTES)), "too long"),
        (format!("{}1{}", "(".repeat(1000), ")".repeat(1000)), "levels deep"),
        (format!("1{}", "+1".repeat(1000)), "levels deep"),
        (format!("object{}", ".a".repeat(1000)), "levels deep"),
        (nested_loops.clone(), "too costly"),
        (format!("{nested_loops} || true"), "too costly"),
        (doubling, "too costly"),
        (longer_text, "too costly"),
    ];
    for (source, expected) in rows {
        let error = evaluate(&source, &workload()).expect_err(&source);
        assert!(error.starts_with("spec.failed: ") && error.contains(expected), "{source:.60}: {error}");
    }
}

#[test]
fn a_large_workload_affords_loops_but_not_one_within_another() {
    let nodes: Value = (0..5000).map(|at| (format!("n{at}"), json!({"phase": "Succeeded", "type": "Pod"}))).collect();
    let (object, nodes) = (json!({"status": {"nodes": nodes}}), "object.status.nodes");
    let linear = format!("{nodes}.map(n, {nodes}[n]).filter(n, n.phase == 'Succeeded').size()");
    assert_eq!(evaluate(&linear, &object), Ok(json!(5000)));
    let square = format!("{nodes}.all(a, {nodes}.exists(b, a == b))");
    assert!(evaluate(&square, &object).is_err_and(|error| error.contains("too costly")));
}

#[test]
fn the_deepest_expression_that_is_accepted_fits_a_threads_stack() {
    let chain = |length| format!("1{}", " + 1".repeat(length));
    let longest =
        (1..100).take_while(|length| Expression::new("failed", &chain(*length)).check().is_ok()).last().unwrap();
    assert_eq!(evaluate(&chain(longest), &workload()), Ok(json!(longest + 1)));
}

proptest! {
    #![proptest_config(seeded(200))]

    /// Where the interpreter gives a value without the charges, it gives the same with them.
    #[test]
    fn charging_changes_no_result(source in arbitrary_source()) {
        let object = workload();
        let evaluation = Evaluation::of(&object);
        let plain = evaluation.context().resolve(&ENVIRONMENT.parser().parse(&source).unwrap());
        let charged = evaluate(&source, &object).ok().filter(|value| !value.is_null());
        prop_assert_eq!(charged, plain.ok().map(|value| value.json().unwrap()), "{}", source);
    }
}

fn arbitrary_source() -> impl Strategy<Value = String> {
    let leaves =
        ["1", "true", "false", "'a'", "[1, 2]", "object.spec.workers", "object.spec.absent", "has(object.spec.a)"];
    let forms = [
        "(@ == #)",
        "(@ + #)",
        "(@ || #)",
        "(@ ? # : 0)",
        "[@, #]",
        "{'k': @}.k",
        "[@].map(x, [x, #])",
        "[@, 1].filter(x, x == #)",
        "[@, 1].exists(x, x == #)",
        "[@, 1].all(x, x != #)",
        "[@, 1].exists_one(x, x == #)",
        "[@][0]",
        "(@ in [#])",
    ];
    prop::sample::select(leaves.to_vec()).prop_map(String::from).prop_recursive(3, 12, 2, move |inner| {
        let parts = (prop::sample::select(forms.to_vec()), inner.clone(), inner);
        parts.prop_map(|(form, first, second)| form.replace('@', &first).replace('#', &second))
    })
}
