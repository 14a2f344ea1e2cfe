//! The rules by which a verdict carries over to reports that we have never seen, each tried on all the cases.
//!
//! `tests/operator/scheduler.rs` has the one that needs the real scheduler.

mod evidence;
mod healthy;
mod kinds;
mod waits;

use std::{
    collections::BTreeSet,
    sync::{Arc, LazyLock},
};

use serde::Deserialize;

use super::*;
use crate::{
    api::{GuardStatus, Phase},
    cache::Store,
    ingest::{Document, Record},
    policy::{self, Access, Observer},
    records::{Key, Kind},
};

/// A row of an `expected.tsv` in `tests/dumps`.
struct Case {
    file: String,
    now: Time,
    objects: Vec<Value>,
    /// Where the workload that it is about is among `objects`.
    subject: usize,
}

static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let mut cases = Vec::new();
    for folder in ["recorded", "reported", "upstream", "blind"] {
        let file = |name: &str| std::fs::read_to_string(format!("tests/dumps/{folder}/{name}")).unwrap();
        for line in file("expected.tsv").lines().skip(1) {
            let row: Vec<_> = line.split('\t').collect();
            let objects = items(&serde_json::from_str::<Value>(&file(row[0])).unwrap()["items"]).to_vec();
            let subject =
                objects.iter().position(|it| it["kind"] == row[2] && it["metadata"]["name"] == row[3]).unwrap();
            cases.push(Case { file: row[0].into(), now: row[1].parse().unwrap(), objects, subject });
        }
    }
    cases
});

fn document(objects: &[Value]) -> Document {
    Document::deserialize(&json!({"apiVersion": "v1", "kind": "List", "items": objects})).unwrap()
}

fn key_in_dump(object: &Value) -> Key {
    Key { namespace: text(&object["metadata"]["namespace"]).into(), ..key_of(object) }
}

/// As one look judges it, with complete lists of these kinds but for a hidden one.
fn judge<'a>(
    records: impl IntoIterator<Item = &'a Record>,
    kinds: &BTreeSet<Kind>,
    hidden: Option<Kind>,
    key: &Key,
    now: Time,
) -> Option<GuardStatus> {
    let mut store = Store::default();
    records.into_iter().for_each(|record| store.insert(record.clone()));
    let hidden = BTreeSet::from_iter(hidden);
    let access =
        Arc::new(Access { observer: Observer::Snapshot, complete: kinds - &hidden, hidden, ..Access::default() });
    Some(policy::decide(&store.facts(key, &access, now)?, now).status)
}

fn judge_dump(objects: &[Value], subject: &Value, now: Time) -> GuardStatus {
    let Document { records, mut kinds, .. } = document(objects);
    kinds.extend([Kind::POD, Kind::EVENT]);
    judge(&records, &kinds, None, &key_in_dump(subject), now).unwrap_or_else(|| panic!("{subject} has no verdict"))
}

impl Case {
    fn verdict_at(&self, now: Time) -> GuardStatus {
        judge_dump(&self.objects, &self.objects[self.subject], now)
    }
}

#[track_caller]
fn assert_none_of_many(tried: usize, at_least: usize, faults: &[String]) {
    assert!(faults.is_empty(), "{} of {tried} break the rule:\n{}", faults.len(), faults.join("\n"));
    assert!(tried >= at_least, "only {tried} were tried");
}
