//! Properties over the recorded cases.

use std::sync::LazyLock;

use proptest::prelude::*;

use super::*;
use crate::{
    api::Time,
    cache::{Batch, Store},
    policy::{
        self,
        facts::{Sight, Viewer},
    },
};

static CASES: LazyLock<Vec<Vec<Value>>> = LazyLock::new(|| {
    let mut paths: Vec<_> = std::fs::read_dir("tests/cases").unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.sort();
    paths
        .iter()
        .map(|path| items(&serde_json::from_slice::<Value>(&std::fs::read(path).unwrap()).unwrap()["items"]).to_vec())
        .collect()
});

fn statuses(objects: &[Value], later: i64) -> Vec<Value> {
    let everything =
        json!({"match": {"classes": ["Infrastructure", "Spec", "Application", "Unknown"]}, "action": "Park"});
    let policy = ours(
        "ClusterJobPolicy",
        "all",
        json!({"mode": "Enforce", "rules": [on_cause("NodeLost", "Retry"), everything]}),
    );
    let batch: Batch =
        serde_json::from_value(json!({"apiVersion": "v1", "kind": "List", "items": ([objects, &[policy]].concat())}))
            .unwrap();
    let (sight, now): (_, Time) =
        (Sight { viewer: Viewer::Snapshot, complete: batch.kinds, ..Sight::default() }, batch.newest + later);
    let mut store = Store::default();
    batch.records.into_iter().for_each(|record| store.insert(record));
    let keys = store.everything(&"".into());
    keys.iter()
        .filter_map(|key| store.facts(key, sight, now))
        .map(|facts| json!(policy::decide(&facts, now).status))
        .collect()
}

fn pointers(value: &Value, path: String, all: &mut Vec<String>) {
    for (name, field) in value.as_object().into_iter().flatten() {
        pointers(field, format!("{path}/{}", name.replace('/', "~1")), all);
    }
    items(value).iter().enumerate().for_each(|(at, item)| pointers(item, format!("{path}/{at}"), all));
    all.push(path);
}

fn junk() -> impl Strategy<Value = Value> {
    let all = json!([
        null, true, -1, i64::MAX, i64::MIN, u64::MAX, 1e300, "", "é\u{1b}[2J", "True", "Failed", "9999-12-30T00:00:00Z", "0001-01-01T00:00:00Z",
        "1e2000000000", "back-off 9999999999h", "0-4294967295", [], [null], [[]], {}, {"terminated": {}}, {"name": {}},
    ]);
    prop::sample::select(items(&all).to_vec())
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn the_order_of_objects_never_changes_a_verdict(case: prop::sample::Index, seed: u64) {
        let mut objects = case.get(&CASES).clone();
        let expected = statuses(&objects, 100);
        fastrand::Rng::with_seed(seed).shuffle(&mut objects);
        prop_assert!(!expected.is_empty());
        prop_assert_eq!(statuses(&objects, 100), expected);
    }

    #[test]
    fn mangled_fields_never_panic(case: prop::sample::Index, damage in prop::collection::vec((any::<prop::sample::Index>(), junk()), 1..30), later in 0i64..1_000_000) {
        let mut objects = json!(case.get(&CASES));
        let mut all = Vec::new();
        pointers(&objects, String::new(), &mut all);
        all.pop();
        for (at, junk) in damage {
            objects.pointer_mut(at.get(&all).as_str()).into_iter().for_each(|field| *field = junk.clone());
        }
        let text = json!(statuses(items(&objects), later)).to_string();
        prop_assert!(!text.contains("\\u001b"));
    }
}

#[test]
fn dropping_any_one_field_never_panics_and_never_loses_more_than_its_own_workload() {
    for case in CASES.iter().step_by(3) {
        let (objects, mut all) = (json!(case), Vec::new());
        pointers(&objects, String::new(), &mut all);
        all.pop();
        let whole = statuses(case, 100).len();
        for pointer in all {
            let mut damaged = objects.clone();
            json_patch::patch(
                &mut damaged,
                &serde_json::from_value::<json_patch::Patch>(json!([{"op": "remove", "path": pointer}])).unwrap(),
            )
            .unwrap();
            assert!(statuses(items(&damaged), 100).len() + 1 >= whole, "{pointer}");
        }
    }
}
