//! A workload whose pods are restarted together while its operator's verdict is held.

use super::*;
use crate::{
    policy::admission::hold::gang,
    records::{Key, Workload},
};

/// A PyTorchJob with a running master on `healthy` and a running worker on `node`, a hundred seconds old.
pub struct Gang {
    pub world: World,
    pub job: Value,
    pub master: Key,
    pub worker: Key,
}

impl Gang {
    pub fn new(policy: Value, job: Value) -> Self {
        let mut world = World::new([]);
        world.wait(-100).add(enforce(policy));
        world.set_node("True");
        let job = world.add(merged(job, json!({"status": {"startTime": world.now}})));
        let [master, worker] = [("master", "healthy"), ("worker", "node")].map(|(name, node)| {
            let pod = world.add_pod(&job, name, running());
            let finalizers = if job["kind"] == "Job" { pod["metadata"]["finalizers"].clone() } else { Value::Null };
            key_of(
                &world.edit(&key_of(&pod), json!({"metadata": {"finalizers": finalizers}, "spec": {"nodeName": node}})),
            )
        });
        world.wait(100).decide(&job);
        Self { world, job, master, worker }
    }

    pub fn pytorch() -> Self {
        Self::new(json!({}), pytorch_job("train", json!({})))
    }

    pub fn drain_worker(&mut self) {
        self.world.edit(&self.worker, drained(running()));
    }

    pub fn set(&mut self, pod: &str, patch: Value) {
        let key = if pod == "master" { &self.master } else { &self.worker };
        self.world.edit(key, patch);
    }

    pub fn held(&self) -> String {
        self.world.gang_hold(&self.job, &self.job)
    }

    pub fn begin_restart(&mut self) {
        let steps = self.world.gang_hold_steps(&self.job, &self.job);
        assert_eq!(steps.iter().map(name_of).collect::<Vec<_>>(), ["RestartPods"]);
        self.world.take(&self.job, &steps[0]);
    }

    /// The leader's actions in one pass, which are then taken.
    pub fn lead(&mut self) -> String {
        let actions = self.world.decide(&self.job).actions;
        actions.iter().for_each(|action| self.world.take(&self.job, action));
        actions.iter().map(name_of).collect::<Vec<_>>().join(" ")
    }

    fn refuses_new_pods(&self) -> bool {
        let owner = read::<Workload>(&self.world.objects[&key_of(&self.job)]);
        gang::new_pod(&owner, &self.world.facts(&self.job), self.world.now).is_some()
    }
}

pub fn exit_at(code: i32, seconds: i64) -> Value {
    json!({"status": exited(code, &(START + seconds).to_string())})
}

pub fn with_ecc_error(mut status: Value) -> Value {
    status["containerStatuses"][0]["state"]["terminated"]["message"] = ECC_ERROR.into();
    status
}

#[test]
fn a_verdict_is_held_only_for_a_fault_that_a_rule_retries_and_that_came_first() {
    let at = |seconds: i64| (START + seconds).to_string();
    let on_failure = json!({"spec": {"restartPolicy": "OnFailure"}});
    let (drain, fine) = (drained(running()), json!({}));
    let rows = [
        ("a drained worker", fine.clone(), drain.clone(), "RestartPods"),
        ("and a master that has failed for it", exit_at(1, 1), drain.clone(), "RestartPods"),
        ("or in the same second", exit_at(1, 0), drain.clone(), "RestartPods"),
        ("a master that had failed before", exit_at(1, -5), drain.clone(), ""),
        ("a master that had succeeded before", exit_at(0, -5), drain.clone(), ""),
        ("a master that exits 0 when it is drained", drained(exited(0, &at(1))), fine.clone(), "RestartPods"),
        ("a master that was done when it was drained", drained(exited(0, &at(-1))), fine.clone(), ""),
        ("a hardware error", exit_at(1, 1), json!({"status": with_ecc_error(exited(1, &at(0)))}), "RestartPods"),
        ("a bug in both", exit_at(1, 0), exit_at(1, 0), ""),
        ("a worker that its operator replaces by itself", fine.clone(), merged(drain, on_failure), ""),
        ("a worker that a person deleted", fine.clone(), json!({"metadata": {"deletionTimestamp": START + 30}}), ""),
        ("a forged call about a healthy gang", fine.clone(), fine, ""),
    ];
    for (name, master, worker, expected) in rows {
        let mut gang = Gang::pytorch();
        gang.set("master", master);
        gang.set("worker", worker);
        gang.world.wait(2);
        assert_eq!(gang.held(), expected, "{name}");
        assert_eq!(gang.lead(), "", "{name}: the leader waits for a verdict");
    }
}

#[test]
fn nothing_is_held_without_a_free_retry_or_of_a_workload_that_stops_anyway() {
    let run_policy = |policy: Value| json!({"spec": {"runPolicy": policy}});
    let rows = [
        ("Audit", json!({"mode": "Audit"}), json!({})),
        ("no budget", json!({"maxFreeRetries": 0}), json!({})),
        ("a rule for another kind", json!({"rules": [rule_for(&["TFJob"])]}), json!({})),
        ("a deadline", json!({}), run_policy(json!({"activeDeadlineSeconds": 100}))),
        ("a suspension", json!({}), run_policy(json!({"suspend": true}))),
        ("another controller", json!({}), run_policy(json!({"managedBy": "kueue.x-k8s.io/multikueue"}))),
        (
            "a TTL that deletes it first",
            json!({}),
            run_policy(json!({"backoffLimit": 0, "ttlSecondsAfterFinished": 0})),
        ),
        ("a deletion", json!({}), json!({"metadata": {"deletionTimestamp": START}})),
    ];
    for (name, policy, rest) in rows {
        let mut gang = Gang::new(policy, pytorch_job("train", rest));
        gang.drain_worker();
        assert_eq!(gang.held(), "", "{name}");
    }
}

pub fn rule_for(kinds: &[&str]) -> Value {
    json!({"name": "named", "match": {"kinds": kinds, "classes": ["Infrastructure"]}, "action": "Retry"})
}

#[test]
fn only_an_operators_own_end_for_a_pod_is_a_verdict() {
    let rows = [
        ("Failed", "PyTorchJobFailed", "1 Worker replica(s) failed", true),
        ("Succeeded", "PyTorchJobSucceeded", "", true),
        ("Restarting", "PyTorchJobRestarting", "", false),
        ("Failed", "DeadlineExceeded", "", false),
        ("Failed", "TaskRunCancelled", "", false),
        ("Failed", "NodeLost", &crate::api::WorkloadFailure { rule: "a", message: "b" }.to_string(), false),
    ];
    for (r#type, reason, message, expected) in rows {
        let before = World::new([]).add(pytorch_job("train", json!({})));
        let condition = merged(holds(r#type, "True", START), json!({"reason": reason, "message": message}));
        let after = merged(before.clone(), json!({"status": {"conditions": [condition]}}));
        assert_eq!(gang::is_verdict(&read(&before), &read(&after)), expected, "{reason}");
        assert!(!gang::is_verdict(&read(&after), &read(&after)), "{reason}, once it has ended");
    }
}

#[test]
fn a_restart_stops_each_pod_so_that_it_cannot_succeed_and_is_one_free_retry() {
    let mut gang = Gang::pytorch();
    gang.drain_worker();
    gang.begin_restart();
    assert!(gang.held() == "wait" && gang.refuses_new_pods());
    assert_eq!(gang.lead(), "Expire Expire Stop");
    assert!(gang.held() == "wait" && gang.refuses_new_pods(), "the drained pod is still there");
    gang.world.objects.remove(&gang.worker);
    assert!(!gang.refuses_new_pods());
    assert_eq!(gang.lead(), "RestartPods");
    assert_eq!(gang.held(), "wait", "its operator may not have seen the old pods go");

    let job = gang.job.clone();
    for name in ["master", "worker"] {
        gang.world.wait(1).add(pod_of(&job, name, json!({"spec": {"nodeName": "healthy"}, "status": running()})));
    }
    assert_eq!((gang.held(), gang.lead()), (String::new(), String::new()));
    let status = gang.world.decide(&job).status;
    assert_eq!((verdict(&json!(status)).as_str(), status.free_retries), ("Running", 1));
    gang.set("worker", exit_at(1, 2));
    assert_eq!(gang.held(), "", "a bug fails the new attempt");
}

#[test]
fn a_hold_ends_when_no_leader_sees_the_restart_through_and_a_late_leader_stops_nothing() {
    let mut gang = Gang::pytorch();
    gang.drain_worker();
    gang.begin_restart();
    gang.world.wait(29);
    assert_eq!(gang.held(), "wait");
    gang.world.wait(1);
    assert!(gang.held().is_empty() && !gang.refuses_new_pods());
    gang.world.wait(570);
    assert_eq!((gang.lead().as_str(), gang.lead().as_str()), ("RestartPods", ""));
    assert!(gang.world.objects.contains_key(&gang.master));
}

#[test]
fn the_pods_that_a_restart_stops_meet_no_rule_and_the_next_ones_avoid_the_broken_node() {
    let strict = json!({"name": "strict", "match": {"classes": ["Application"]}, "action": "Fail"});
    let mut gang = Gang::new(json!({"rules": [rule_for(&["*"]), strict]}), pytorch_job("train", json!({})));
    gang.set("worker", json!({"status": with_ecc_error(exited(1, &START.to_string()))}));
    gang.begin_restart();
    let past_deadline = json!({"status": {"reason": "DeadlineExceeded"}});
    for master in [merged(crate::kinds::patches::expiry(), merged(exit_at(143, 1), past_deadline)), exit_at(1, 1)] {
        let mut world = gang.world.clone();
        world.edit(&gang.master, master);
        let decision = world.wait(2).decide(&gang.job);
        assert_eq!(outcome(&decision), "Stop Stop");
        assert_eq!(decision.status.avoided_nodes.iter().map(|node| node.name.as_str()).collect::<Vec<_>>(), ["node"]);
    }
}

#[test]
fn audit_records_one_retry_for_the_pods_of_one_attempt() {
    let mut gang = Gang::new(json!({"mode": "Audit"}), pytorch_job("train", json!({})));
    for pod in ["master", "worker"] {
        gang.set(pod, drained(exited(143, &(START + 1).to_string())));
    }
    let decision = gang.world.wait(2).decide(&gang.job);
    let outcomes = decision.status.history.iter().filter_map(|line| Some(line.decision.as_ref()?.outcome.to_string()));
    assert_eq!(outcomes.collect::<Vec<_>>(), ["Audited"]);
    assert!(decision.actions.is_empty() && decision.status.memory.audited_retries == Some(1));
}

#[test]
fn a_copy_of_a_restarted_workload_begins_with_no_restart() {
    let mut gang = Gang::pytorch();
    gang.drain_worker();
    gang.begin_restart();
    let annotations = gang.world.objects[&key_of(&gang.job)]["metadata"]["annotations"].clone();
    let copy = gang.world.add(pytorch_job("copy", json!({"metadata": {"annotations": annotations}})));
    gang.world.add_pod(&copy, "of-copy", running());
    let decision = gang.world.decide(&copy);
    assert!(decision.actions.is_empty() && decision.status.free_retries == 0);
}
