//! A cluster as plain objects, for tests of the decisions. They go through the real readers and the real store.

#[path = "../tests/support/objects.rs"]
mod objects;

use std::collections::BTreeMap;

pub use objects::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::{
    api::{Time, guard_name},
    cache::{Record, Store},
    policy::{
        self, Act, Decision,
        facts::{Facts, Key, Kind, Sight},
    },
    workloads::{self, Failure},
};

pub const START: Time = Time(1_800_000_000);

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub fn key_of(object: &Value) -> Key {
    let kind = Kind::of(text(&object["apiVersion"]), text(&object["kind"])).unwrap();
    Key::new(kind, &"ns".into(), &text(&object["metadata"]["name"]).into())
}

#[derive(Clone)]
pub struct World {
    pub objects: BTreeMap<Key, Value>,
    pub now: Time,
    pub sight: Sight,
    version: u64,
}

impl World {
    pub fn new(objects: impl IntoIterator<Item = Value>) -> Self {
        let sight = Sight { complete: Kind::ALL.iter().copied().collect(), ..Sight::default() };
        let mut world = Self { objects: BTreeMap::new(), now: START, sight, version: 0 };
        objects.into_iter().for_each(|object| drop(world.add(object)));
        world
    }

    pub fn stamp(&self) -> String {
        self.now.to_string()
    }

    pub fn wait(&mut self, seconds: i64) -> &mut Self {
        self.now = self.now + seconds;
        self
    }

    /// Returns it as the API server would.
    pub fn add(&mut self, object: Value) -> Value {
        self.version += 1;
        let (uid, version) = (format!("uid-{}", self.version), self.version.to_string());
        let given =
            json!({"metadata": {"namespace": "ns", "uid": uid, "creationTimestamp": self.now, "generation": 1}});
        let object = merged(merged(given, object), json!({"metadata": {"resourceVersion": version}}));
        self.objects.insert(key_of(&object), object.clone());
        object
    }

    pub fn edit(&mut self, key: &Key, patch: Value) -> Value {
        self.add(merged(self.objects[key].clone(), patch))
    }

    pub fn add_pod(&mut self, owner: &Value, name: &str, status: Value) -> Value {
        let rest = json!({"metadata": {"finalizers": ["batch.kubernetes.io/job-tracking"]}, "spec": {"nodeName": "node"}, "status": status});
        self.add(pod_of(owner, name, rest))
    }

    pub fn add_event(&mut self, about: &Value, reason: &str, message: &str) {
        let metadata = &about["metadata"];
        let about = json!({"apiVersion": about["apiVersion"], "kind": about["kind"], "name": metadata["name"], "uid": metadata["uid"]});
        let rest = json!({"involvedObject": about, "reason": reason, "message": message, "lastTimestamp": self.now});
        self.add(object("v1", "Event", &format!("event-{}", self.version), rest));
    }

    pub fn set_node(&mut self, ready: &str) {
        let conditions = json!([{"type": "Ready", "status": ready, "lastTransitionTime": self.now}]);
        self.add(object("v1", "Node", "node", json!({"status": {"conditions": conditions}})));
    }

    pub fn store(&self) -> Store {
        let mut store = Store::default();
        self.objects
            .iter()
            .filter_map(|(key, object)| Record::read(key.kind, object))
            .for_each(|record| store.insert(record));
        store
    }

    pub fn facts(&self, workload: &Value) -> Facts {
        self.store().facts(&key_of(workload), self.sight, self.now).unwrap()
    }

    /// Decides, and stores the guard. It also checks that a second pass would write nothing.
    pub fn decide(&mut self, workload: &Value) -> Decision {
        let decision = policy::decide(&self.facts(workload), self.now);
        let (key, stored) = (key_of(workload), &self.objects[&key_of(workload)]);
        let reference = json!({"apiVersion": stored["apiVersion"], "kind": stored["kind"], "name": key.name, "uid": stored["metadata"]["uid"]});
        let guard =
            owned_by(stored, ours("JobGuard", &guard_name(key.kind.name(), &key.name), json!({"workload": reference})));
        self.add(merged(guard, json!({"status": decision.status})));
        let again = policy::decide(&self.facts(workload), self.now);
        assert_eq!(again.status, decision.status, "a pass with nothing new changed the guard");
        assert_eq!(again.announcements, []);
        decision
    }

    pub fn verdict(&mut self, workload: &Value) -> String {
        verdict(&json!(self.decide(workload).status))
    }

    /// Applies the patch that the controller would send.
    pub fn take(&mut self, workload: &Value, act: &Act) {
        let key = key_of(workload);
        let failure =
            |cause, message| Failure { cause, message, now: self.now }.patch(key.kind, &self.objects[&key]).unwrap();
        let (target, patch) = match act {
            Act::Fail { grounds, message } => (&key, failure(grounds.cause, message)),
            Act::Park { mark, .. } => (&key, workloads::park_patch(key.kind, mark)),
            Act::Release { revision, resume } => (&key, workloads::release_patch(key.kind, revision, *resume)),
            Act::SetActive { gate, active, revision } => {
                (&gate.meta.key, workloads::activation_patch(*active, *revision))
            }
            other => panic!("the world cannot {other:?}"),
        };
        self.edit(target, patch);
    }

    /// Passes until nothing more is to be done.
    pub fn settle(&mut self, workload: &Value) -> String {
        for _ in 0..10 {
            let acts = self.decide(workload).acts;
            if acts.is_empty() {
                return self.verdict(workload);
            }
            acts.iter().for_each(|act| self.take(workload, act));
        }
        panic!("it never settles");
    }
}

/// The names of a decision's acts, and its ruling's outcome.
pub fn outcome(decision: &Decision) -> String {
    let acts =
        decision.acts.iter().map(|act| format!("{act:?}").chars().take_while(char::is_ascii_alphabetic).collect());
    let ruling = decision.status.decision.iter().map(|ruling| format!("{:?}", ruling.outcome));
    acts.chain(ruling).collect::<Vec<String>>().join(" ")
}
