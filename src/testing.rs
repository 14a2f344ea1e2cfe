//! A cluster as plain objects, for tests of the decisions. They go through the real readers and the real store.

#[path = "../tests/support/objects.rs"]
mod objects;

use std::{collections::BTreeMap, sync::Arc};

pub use objects::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::{
    api::{Time, names},
    cache::Store,
    ingest::{self, Record, Stored},
    kinds::{Declaration, Failure, Registry, patches},
    policy::{
        self, Access, Action, Decision, Facts, Write,
        admission::{
            self,
            hold::{self, Hold, Verdict},
        },
        pool::{Pool, PoolDecision},
        progress::Reading,
        report::output,
    },
    records::{Key, Kind, Pod, Scope, Workload, log},
    webhook::changes,
};

pub const START: Time = Time(1_800_000_000);

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// With the bundled kinds.
pub fn record_of(kind: Kind, object: &Value) -> Option<Record> {
    Record::read(kind, object, Registry::bundled())
}

pub fn key_of(object: &Value) -> Key {
    key_in(Registry::bundled(), object)
}

fn key_in(registry: &Registry, object: &Value) -> Key {
    let kind = registry.find(text(&object["apiVersion"]), text(&object["kind"])).unwrap();
    Key::new(kind, &"ns".into(), &text(&object["metadata"]["name"]).into())
}

#[derive(Clone, Default)]
pub struct World {
    pub objects: BTreeMap<Key, Value>,
    pub now: Time,
    pub access: Arc<Access>,
    pub registry: Arc<Registry>,
    /// By the name of the pod. They are read only if `access` says so.
    pub logs: BTreeMap<&'static str, String>,
    pub reading: Option<Reading>,
    version: u64,
    last_read: Arc<parking_lot::Mutex<BTreeMap<Key, LastRead>>>,
}

/// Reading every object at every step would take half of a long test's time.
type LastRead = (Value, Arc<Registry>, Option<Record>);

impl World {
    pub fn new(objects: impl IntoIterator<Item = Value>) -> Self {
        let access = Arc::new(Access { complete: Registry::bundled().all().collect(), ..Access::default() });
        let mut world = Self { now: START, access, registry: Registry::bundled().clone(), ..Self::default() };
        for object in objects {
            world.add(object);
        }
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
        self.objects.insert(self.key(&object), object.clone());
        if object["kind"] == "WorkloadKind" {
            let declared = self.objects.values().filter(|each| each["kind"] == "WorkloadKind");
            self.registry = Registry::with(&declared.map(read::<Declaration>).collect::<Vec<_>>());
            Arc::make_mut(&mut self.access).complete.extend(self.registry.all());
        }
        object
    }

    pub fn key(&self, object: &Value) -> Key {
        key_in(&self.registry, object)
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
        // With every node lost, nothing would be done.
        self.add(object(
            "v1",
            "Node",
            "healthy",
            json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}),
        ));
    }

    pub fn store(&self) -> Store {
        let mut store = Store::default();
        if !Arc::ptr_eq(&self.registry, store.registry()) {
            store.set_registry(self.registry.clone());
        }
        for (key, object) in &self.objects {
            let mut read = self.last_read.lock();
            if !read.get(key).is_some_and(|(same, by, _)| same == object && Arc::ptr_eq(by, &self.registry)) {
                let record = Record::read(key.kind, object, &self.registry);
                read.insert(key.clone(), (object.clone(), self.registry.clone(), record));
            }
            read[key].2.iter().for_each(|record| store.insert(record.clone()));
        }
        store
    }

    pub fn facts(&self, workload: &Value) -> Facts {
        let mut store = self.store();
        let gather = |store: &Store| store.facts(&self.key(workload), &self.access, self.now).unwrap();
        let facts = gather(&store);
        let needs = output::needs(&facts, self.now);
        for failed in &needs {
            let log = self.logs.get(failed.run.pod.name.as_str()).map_or("", String::as_str);
            store.add_log(failed, log::end_of(log.lines()).into());
        }
        Facts { reading: self.reading.clone(), ..if needs.is_empty() { facts } else { gather(&store) } }
    }

    /// Decides, and stores the guard. It also checks that a second pass would write nothing.
    pub fn decide(&mut self, workload: &Value) -> Decision {
        let decision = policy::decide(&self.facts(workload), self.now);
        let (key, stored) = (self.key(workload), &self.objects[&self.key(workload)]);
        let reference = json!({"apiVersion": stored["apiVersion"], "kind": stored["kind"], "name": key.name, "uid": stored["metadata"]["uid"]});
        let guard = owned_by(stored, ours("JobGuard", &key.guard().name, json!({"workload": reference})));
        self.add(merged(guard, json!({"status": decision.status})));
        let again = policy::decide(&self.facts(workload), self.now);
        if again.status != decision.status {
            let changes = json_patch::diff(&json!(decision.status), &json!(again.status));
            panic!("a pass with nothing new changed the guard: {changes}");
        }
        assert_eq!(again.events, []);
        if decision.is_uneventful() {
            assert_eq!(
                (again.before_status.len() + again.actions.len(), again.requeue_at),
                (0, decision.requeue_at),
                "the operator skips this pass"
            );
        }
        decision
    }

    /// Decides, and stores the pool's status.
    pub fn decide_pool(&mut self, pool: &Value) -> PoolDecision {
        let (key, store) = (self.key(pool), self.store());
        let record = store.get::<Pool>(&key).unwrap();
        let facts = store.pool_facts(record, &store.pods_of(&key), &self.access);
        let decision = record.decide(&facts, &[Scope::Cluster], self.now);
        self.objects.get_mut(&key).unwrap()["status"] = json!(decision.status);
        decision
    }

    /// The pod that a Job's controller would get, if it made one now.
    pub fn next_pod(&self, job: &Value) -> Value {
        self.next_pod_beside(job, json!({}))
    }

    /// The same, where a webhook that comes after ours patches each new pod.
    pub fn next_pod_beside(&self, job: &Value, patch: Value) -> Value {
        let template = &self.objects[&self.key(job)]["spec"]["template"];
        let pod =
            self.admitted(pod_of(job, "next", merged(template.clone(), json!({"metadata": {"namespace": "ns"}}))));
        let is_to_be_steered = pod["metadata"]["annotations"][names::STEERING].is_string();
        let pod = if is_to_be_steered { changes::made_due(pod) } else { pod };
        self.admitted(merged(pod, patch))
    }

    /// A new pod after one call of our webhook.
    fn admitted(&self, object: Value) -> Value {
        let (store, pod) = (self.store(), read::<Pod>(&object));
        let Some(facts) = store.facts_for_new_pod(&pod, store.owner(&pod.meta).unwrap(), &self.access, self.now) else {
            return object;
        };
        let footprint = ingest::footprint(&"ns".into(), &object);
        changes::applied(&admission::changes_to(&pod, &footprint, &facts, self.now), object)
    }

    /// What comes of a write of a Job's controller. `None` if it passes.
    pub fn hold(&self, workload: &Value, job: &Value, verdict: &Verdict) -> Option<Hold> {
        let job = read::<Workload>(&self.objects[&self.key(job)]);
        hold::hold(verdict, &job, &self.facts(workload), &Default::default(), self.now)
    }

    fn hold_on_gang(&self, workload: &Value, owner: &Value) -> Option<Hold> {
        let (owner, facts) = (self.store().get::<Workload>(&self.key(owner))?.clone(), self.facts(workload));
        if owner.job_terms.is_none() {
            return hold::gang::verdict(&owner, &facts, self.now);
        }
        hold::gang::is_gang_job(&owner).then(|| hold::gang::job_verdict(&owner, &facts, self.now))?
    }

    /// What comes of a verdict on a gang: the names of its steps, a roll call, `wait`, or nothing if it passes.
    pub fn gang_hold(&self, workload: &Value, owner: &Value) -> String {
        match self.hold_on_gang(workload, owner) {
            None => String::new(),
            Some(Hold { roll_call: Some(call), .. }) => {
                call.nodes.iter().fold("roll call of".into(), |text, node| format!("{text} {node}"))
            }
            Some(Hold { steps, .. }) => steps.first().map_or("wait".into(), name_of),
        }
    }

    pub fn gang_hold_steps(&self, workload: &Value, owner: &Value) -> Vec<Action> {
        self.hold_on_gang(workload, owner).unwrap_or_default().steps
    }

    /// The steps that are taken when the Job controller next looks at each of the workload's Jobs.
    pub fn at_next_look(&self, workload: &Value) -> Vec<Action> {
        let facts = self.facts(workload);
        let lost = facts.pods().filter(|pod| pod.tracked && !pod.is_live()).map(|pod| pod.meta.uid.clone());
        let verdict = Verdict::Charge(lost.collect());
        let holds = facts.family().filter_map(|job| hold::hold(&verdict, job, &facts, &Default::default(), self.now));
        holds.flat_map(|held| held.steps).collect()
    }

    /// The names of the steps that spare a lost pod: the leader's, or else those at the Job controller's next look.
    pub fn rescue(&mut self, workload: &Value) -> String {
        let by_leader = self.decide(workload).actions;
        let steps = if by_leader.is_empty() { self.at_next_look(workload) } else { by_leader };
        steps.iter().map(name_of).collect::<Vec<_>>().join(" ")
    }

    pub fn verdict(&mut self, workload: &Value) -> String {
        verdict(&json!(self.decide(workload).status))
    }

    /// Applies the patch that the controller would send.
    pub fn take(&mut self, workload: &Value, action: &Action) {
        let key = self.key(workload);
        let adapter = self.registry.adapter(key.kind).unwrap().clone();
        let (target, patch) = match &action.write {
            Write::Fail { cause, message } => {
                let failure = Failure { reason: cause.name(), message, now: self.now };
                (&key, adapter.fail_patch(&self.objects[&key], &failure).unwrap())
            }
            Write::Park(mark) => (&key, adapter.park_patch(mark)),
            Write::Release { revision, suspended_by } => (&key, adapter.release_patch(revision, *suspended_by)),
            Write::ClearStartTime(job) => (&job.key, patches::no_start_time()),
            Write::SetActive { admission, active, revision } => {
                (&admission.meta.key, patches::activation(*active, *revision))
            }
            Write::Suspend(mark) | Write::Resume(mark) => {
                let workload = self.store().get::<Workload>(&key).unwrap().clone();
                (&key, adapter.restart_by_suspension_patch(mark, &workload))
            }
            Write::Untrack { pod, cause, message, rule } => {
                let conditions = patches::pod_conditions(cause.name(), message, Some(rule), self.now);
                let conditions = [items(&self.objects[&pod.meta.key]["status"]["conditions"]), &conditions].concat();
                (&pod.meta.key, json!({"metadata": {"finalizers": null}, "status": {"conditions": conditions}}))
            }
            Write::LetGo(pod) => {
                let status = patches::restarted_as_peer(self.now)["status"].take();
                (&pod.meta.key, json!({"metadata": {"finalizers": null}, "status": status}))
            }
            Write::Withdraw(pod) => {
                let status = patches::withdrawal()["status"].take();
                (&pod.meta.key, json!({"metadata": {"finalizers": null}, "status": status}))
            }
            Write::Wake(pod) => {
                let present = items(&self.objects[&pod.meta.key]["status"]["conditions"]);
                let conditions = [present, items(&patches::backoff_over(self.now)["status"]["conditions"])].concat();
                (&pod.meta.key, json!({"status": {"conditions": conditions}}))
            }
            Write::RestartPods { owner, mark } => (&owner.key, patches::annotation(names::RESTARTED_PODS, json!(mark))),
            Write::Expire(pod) => (&pod.meta.key, patches::expiry()),
            Write::ShowPending(pod) => (&pod.meta.key, json!({"status": {"phase": "Pending"}})),
            Write::ForceDelete(pod) | Write::DeletePod { pod, .. } => return drop(self.objects.remove(&pod.meta.key)),
            Write::Stop(meta) => return drop(self.objects.remove(&meta.key)),
            other => panic!("the world cannot {other:?}"),
        };
        self.edit(target, patch);
    }

    /// Passes until nothing more is to be done.
    pub fn settle(&mut self, workload: &Value) -> String {
        for _ in 0..10 {
            let actions = self.decide(workload).actions;
            if actions.is_empty() {
                return self.verdict(workload);
            }
            actions.iter().for_each(|action| self.take(workload, action));
        }
        panic!("it never settles");
    }
}

pub fn name_of(action: &Action) -> String {
    format!("{:?}", action.write).chars().take_while(char::is_ascii_alphabetic).collect()
}

/// The names of a decision's actions, and the outcome that it shows.
pub fn outcome(decision: &Decision) -> String {
    let actions = decision.before_status.iter().chain(&decision.actions).map(name_of);
    let shown = decision.status.decision.iter().map(|status| status.outcome.to_string());
    actions.chain(shown).collect::<Vec<_>>().join(" ")
}

/// The record of an object.
pub fn read<T: Stored>(object: &Value) -> Arc<T> {
    record_of(key_of(object).kind, object).unwrap().as_::<T>().unwrap().clone()
}

/// The objects of each dump in `tests/dumps/recorded`.
pub fn recorded_cases() -> Vec<Vec<Value>> {
    let mut paths: Vec<_> =
        std::fs::read_dir("tests/dumps/recorded").unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.sort();
    paths
        .iter()
        .map(|path| items(&serde_json::from_slice::<Value>(&std::fs::read(path).unwrap()).unwrap()["items"]).to_vec())
        .collect()
}
