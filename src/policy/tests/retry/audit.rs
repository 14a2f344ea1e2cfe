//! `Audit` is `Enforce` without the writes.

use std::sync::Arc;

use proptest::prelude::*;
use serde::Deserialize;

use super::*;
use crate::{
    api::{ActionState, ActionStatus, GuardStatus},
    cache::Store,
    ingest::Document,
    policy::{self, Access, Decision, Method, Observer, admission},
    records::{Pod, Scope},
};

const CLASSES: [&str; 4] = ["Infrastructure", "Spec", "Application", "Unknown"];

/// The recommended rules, and for each action one rule that takes every class and one that names every cause.
fn rule_sets() -> Vec<Value> {
    let causes: Vec<_> = policy::Cause::ALL.iter().map(|cause| cause.name()).collect();
    let matches = [json!({"classes": CLASSES}), json!({"causes": causes})];
    let of_action = |action| matches.clone().map(|it| json!([{"match": it, "action": action}]));
    ["Retry", "Fail", "Park"].into_iter().flat_map(of_action).chain([Value::Null]).collect()
}

/// What a decision shows, in words that do not depend on the mode.
fn shown(status: &ActionStatus) -> String {
    let is_due = status.outcome == ActionState::Delayed && status.message.starts_with("Due");
    let outcome = if is_due || status.outcome == ActionState::Audited { "is taken" } else { &status.message };
    format!("{} by {}: {outcome}", status.action, status.rule)
}

fn decisions(dump: &Document, spec: Value) -> Vec<(String, Decision)> {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [ours("ClusterJobPolicy", "all", spec)]});
    let mut store = Store::default();
    dump.records.iter().chain(&Document::deserialize(list).unwrap().records).for_each(|it| store.insert(it.clone()));
    let access = Arc::new(Access { observer: Observer::Snapshot, complete: dump.kinds.clone(), ..Access::default() });
    let now = dump.newest + 700;
    let decide = |key: &_| Some((format!("{key}"), policy::decide(&store.facts(key, &access, now)?, now)));
    store.everything(&Scope::Cluster).iter().filter_map(decide).collect()
}

#[test]
fn on_every_dump_audit_shows_the_action_that_enforce_takes_or_the_same_reason_against_it() {
    let (mut differences, mut actions) = (Vec::new(), 0);
    let folders = ["recorded", "reported", "no_action", "upstream"].map(|name| format!("tests/dumps/{name}"));
    let paths = folders.iter().flat_map(|folder| std::fs::read_dir(folder).unwrap()).map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.extension().is_some_and(|it| it == "json")) {
        let dump: Document = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        for rules in rule_sets() {
            let spec = |mode| json!({"mode": mode, "kinds": ["*"], "overridable": false, "rules": rules});
            let [audit, enforce] = ["Audit", "Enforce"].map(|mode| decisions(&dump, spec(mode)));
            for ((name, audit), (_, enforce)) in audit.iter().zip(&enforce) {
                assert!(!audit.actions.iter().any(|it| it.is_started_by_rule()), "{name}");
                // A dump's failed pods have been through no webhook, and the next test is about those. Only `Enforce`
                // changes pods, so only it has changes to take back.
                let is_of_failed_pod = |it: &&ActionStatus| it.message.starts_with("Not free");
                if enforce.status.decision.as_ref().filter(is_of_failed_pod).is_some()
                    || enforce.status.memory.change_refused.is_some()
                {
                    continue;
                }
                actions += usize::from(enforce.actions.iter().any(|it| it.is_started_by_rule()));
                let [audited, enforced] = [audit, enforce].map(|it| it.status.decision.as_ref().map(shown));
                if audited != enforced {
                    differences.push(format!("{} {name}: {audited:?}, but {enforced:?}", path.display()));
                }
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(actions > 100, "only {actions} actions were compared");
}

/// Adds a workload. Returns it, and the owner of its pods.
type Maker = fn(&mut World) -> (Value, Value);

/// One of each kind.
fn workloads() -> Vec<Maker> {
    fn alone(world: &mut World, workload: Value) -> (Value, Value) {
        let workload = world.add(workload);
        (workload.clone(), workload)
    }
    fn set(world: &mut World, owner: Option<Value>, policy: Value) -> (Value, Value) {
        let spec = json!({"replicatedJobs": [{"name": "w", "template": {"spec": job_spec(json!({}))}}], "failurePolicy": policy});
        let set = object("jobset.x-k8s.io/v1alpha2", "JobSet", "set", json!({"spec": spec}));
        let set = world.add(owner.iter().fold(set, |set, owner| owned_by(owner, set)));
        let labels = json!({"jobset.sigs.k8s.io/replicatedjob-name": "w", "jobset.sigs.k8s.io/restart-attempt": "0"});
        let member = merged(job("w", json!({"completions": 1})), json!({"metadata": {"labels": labels}}));
        let member = world.add(owned_by(&set, member));
        (owner.unwrap_or(set), member)
    }
    fn other(world: &mut World, api_version: &str, kind: &str) -> (Value, Value) {
        alone(world, object(api_version, kind, "it", json!({"spec": {}})))
    }
    vec![
        |world| alone(world, job("plain", json!({}))),
        |world| alone(world, job("late", json!({"podReplacementPolicy": "Failed"}))),
        |world| alone(world, job("edited", ignores_retries())),
        |world| alone(world, job("elsewhere", json!({"managedBy": "example.com/other"}))),
        |world| alone(world, merged(job("queue", json!({})), json!({"status": {"succeeded": 1}}))),
        |world| {
            let rule = json!({"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget"}]});
            alone(world, job("strict", json!({"podFailurePolicy": {"rules": [rule]}})))
        },
        |world| {
            let nightly = world.add(cron_job("nightly", json!({})));
            alone(world, run_of(&nightly, "run"))
        },
        |world| set(world, None, json!({"maxRestarts": 1})),
        |world| set(world, None, json!({"rules": [{"action": "FailJobSet"}]})),
        |world| {
            let (train, _) = other(world, "trainer.kubeflow.org/v1alpha1", "TrainJob");
            set(world, Some(train), json!({}))
        },
        |world| alone(world, pytorch_job("train", json!({}))),
        |world| other(world, "kubeflow.org/v1", "TFJob"),
        |world| other(world, "kubeflow.org/v1", "XGBoostJob"),
        |world| other(world, "kubeflow.org/v1", "JAXJob"),
        |world| other(world, "kubeflow.org/v1", "PaddleJob"),
        |world| other(world, "kubeflow.org/v2beta1", "MPIJob"),
        |world| other(world, "ray.io/v1", "RayJob"),
        |world| other(world, "argoproj.io/v1alpha1", "Workflow"),
        |world| other(world, "tekton.dev/v1", "TaskRun"),
        |world| other(world, "tekton.dev/v1", "PipelineRun"),
        |world| other(world, "batch.volcano.sh/v1alpha1", "Job"),
        |world| other(world, "sparkoperator.k8s.io/v1beta2", "SparkApplication"),
        |world| {
            world.add(declaration("Render", json!({})));
            alone(world, invented("Render", "it", json!({})))
        },
    ]
}

/// The pod's status before a fault, and the patch that is the fault.
fn fault(number: usize, now: Time) -> (Value, Value) {
    let at = now.to_string();
    let told = merged(holds("DisruptionTarget", "True", now), json!({"reason": "EvictionByEvictionAPI"}));
    let evicted = json!({"reason": "Evicted", "message": "The node was low on resource: memory."});
    let deleted = json!({"deletionTimestamp": now + 30, "deletionGracePeriodSeconds": 30});
    match number {
        0 => (json!({"phase": "Pending"}), json!({"status": rejected()})),
        1 => (running(), json!({"status": merged(exited(137, &at), evicted)})),
        2 => (running(), json!({"status": exited(1, &at)})),
        3 => (running(), json!({"status": out_of_memory(&at)})),
        _ => (running(), json!({"metadata": deleted, "status": {"conditions": [told]}})),
    }
}

/// Writes a pod through the status webhook, and reconciles. Returns whether either gave a free retry.
fn write(world: &mut World, workload: &Value, before: &Value, patch: Value) -> (Value, bool) {
    let (store, mut after) = (world.store(), merged(before.clone(), patch));
    let record = |pod: &Value| {
        let record = crate::ingest::Record::read(world.key(pod).kind, pod, &world.registry).unwrap();
        record.as_::<Pod>().unwrap().clone()
    };
    let facts = store.facts_above(store.owner(&record(before).meta).unwrap(), &world.access);
    let marks = admission::on_pod_end(&record(before), &store.pod_facts(record(&after)), &facts, 0, world.now);
    if let Some(((rule, method), (cause, _))) = marks.retry.as_ref().zip(marks.cause.as_ref()) {
        after["status"] = retried(after["status"].take(), cause.name(), rule, world.now);
        if *method == Method::Untrack {
            after["metadata"]["finalizers"] = json!([]);
        }
    }
    let after = world.add(after);
    let (actions, mut steps) = (world.decide(workload).actions, world.at_next_look(workload));
    if !workload["kind"].as_str().is_some_and(|kind| ["Job", "TrainJob"].contains(&kind)) && marks.retry.is_none() {
        steps.extend(world.gang_hold_steps(workload, workload));
    }
    steps.iter().filter(|action| name_of(action) == "Untrack").for_each(|action| world.take(workload, action));
    (after, marks.retry.is_some() || steps.iter().chain(&actions).any(|action| action.is_started_by_rule()))
}

/// For each fault: whether `Enforce` gave it a free retry, or `Audit` recorded one. It ends with a gang's restart, and with
/// an MPIJob's failed worker, which stays in place in `Audit`.
fn play(kind: usize, spec: Value, faults: &[usize]) -> Vec<bool> {
    let mut world = World::new([enforce(spec)]);
    let (workload, owner) = workloads()[kind](&mut world);
    world.decide(&workload);
    let mut outcomes = Vec::new();
    for (at, number) in faults.iter().enumerate() {
        let name = format!("pod-{at}");
        let (status, patch) = fault(*number, world.wait(60).now);
        let pod = world.add_pod(&owner, &name, status);
        let (pod, mut is_free) = write(&mut world, &workload, &pod, patch);
        if pod["status"]["phase"] == "Running" {
            let (pod, stopped) = (world.objects[&world.key(&pod)].clone(), exited(143, &world.wait(5).stamp()));
            is_free |= write(&mut world, &workload, &pod, json!({"status": stopped})).1;
        }
        let GuardStatus { history, .. } = world.wait(5).decide(&workload).status;
        let of_pod = history.iter().filter(|line| line.pod == name.as_str()).filter_map(|line| line.decision.as_ref());
        let audited = of_pod.filter(|it| it.outcome == ActionState::Audited).count();
        assert!(audited <= 1, "{history:?}");
        outcomes.push(is_free || audited == 1);
        if (workload != owner || text(&workload["apiVersion"]).starts_with("kubeflow.org")) && *number > 0 {
            break;
        }
        world.objects.remove(&world.key(&pod));
    }
    outcomes
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn audit_records_a_retry_for_just_the_pods_that_enforce_retries(
        kind in 0..workloads().len(),
        retries_all: bool,
        budget in 0..4u32,
        faults in prop::collection::vec(0..5usize, 1..6),
    ) {
        let rules = retries_all.then(|| json!([{"match": {"classes": CLASSES}, "action": "Retry"}]));
        let under = |mode| play(kind, json!({"mode": mode, "rules": rules, "maxFreeRetries": budget}), &faults);
        prop_assert_eq!(under("Audit"), under("Enforce"));
    }
}

#[test]
fn a_running_pod_that_is_drained_is_skipped_in_audit_too_if_its_kind_has_no_restart() {
    let (pytorch, declared) = (10, workloads().len() - 1);
    assert_eq!(play(pytorch, json!({"mode": "Audit"}), &[0, 4]), [true, true]);
    assert_eq!(play(declared, json!({"mode": "Audit"}), &[0, 4]), [true, false]);
}
