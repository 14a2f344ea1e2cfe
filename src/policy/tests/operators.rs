use std::sync::Arc;

use super::*;
use crate::{
    api::{Time, Truth},
    cache::Record,
    policy::{
        facts::{Deployment, Kind},
        liveness::{LeaseSighting, Probe, Sighting},
    },
};

const HOURS: i64 = 6 * 3600;

fn probe_object() -> Value {
    ours(
        "OperatorProbe",
        "training",
        json!({"kinds": ["PyTorchJob"], "lease": {"name": "lock"}, "deployment": {"name": "operator"}}),
    )
}

/// A lease's version, whether we saw it change and for how long it has been quiet; and the available replicas.
type Look = (Option<(u64, bool, i64)>, Option<u32>);

fn alive_after(looks: &[Look]) -> Truth {
    let mut probe = Probe::clone(Record::read(Kind::OperatorProbe, &probe_object()).unwrap().as_::<Probe>().unwrap());
    for (at, (lease, replicas)) in looks.iter().enumerate() {
        let deployment = |replicas| -> Arc<Deployment> {
            let status = json!({"availableReplicas": replicas, "conditions": [{"type": "Available", "status": "True", "lastTransitionTime": Time(1)}]});
            Record::read(Kind::Deployment, &object("apps/v1", "Deployment", "operator", json!({"status": status})))
                .unwrap()
                .as_()
                .cloned()
                .unwrap()
        };
        let leases = lease.iter().map(|(version, changed, quiet)| LeaseSighting {
            name: "ns/lock".into(),
            version: *version,
            changed: *changed,
            quiet: *quiet,
        });
        let seen = Sighting {
            leases: leases.collect(),
            deployments: replicas.iter().map(deployment).collect(),
            watched: true,
            forbidden: None,
        };
        probe.status = probe.judge(&seen, START + 60 * at as i64);
    }
    probe.alive()
}

#[test]
fn an_operator_is_dead_only_on_evidence_that_we_saw_ourselves() {
    let (renewed, stopped, restarted) =
        ((Some((2, true, 0)), Some(1)), (Some((2, true, 60)), Some(1)), (Some((2, false, 0)), Some(1)));
    let rows: [(&str, &[Look], Truth); 12] = [
        ("a Lease that changes", &[renewed], Truth::True),
        ("a leader handover", &[renewed, (Some((2, true, 59)), Some(0))], Truth::True),
        ("a Lease that stopped, beside Ready pods", &[renewed, stopped], Truth::False),
        ("a leftover Lease", &[(Some((1, false, HOURS)), Some(1))], Truth::Unknown),
        ("a leftover Lease alone", &[(Some((1, false, HOURS)), None)], Truth::Unknown),
        ("our restart, or our loss of the API server", &[renewed, restarted], Truth::True),
        ("dead stands after our restart", &[renewed, stopped, restarted], Truth::False),
        ("until the Lease changes", &[renewed, stopped, (Some((3, false, 0)), Some(1))], Truth::True),
        ("no Lease and an available replica", &[(None, Some(1))], Truth::True),
        ("just scaled to zero", &[(None, Some(1)), (None, Some(0))], Truth::Unknown),
        ("scaled to zero for the timeout", &[(None, Some(0)), (None, Some(0))], Truth::False),
        ("no evidence", &[(None, None), (None, None)], Truth::Unknown),
    ];
    for (name, looks, expected) in rows {
        assert_eq!(alive_after(looks), expected, "{name}");
    }
}

fn set_operator(world: &mut World, kind: &str, alive: &str) {
    let condition = json!({"type": "Alive", "status": alive, "reason": "Seen", "message": "", "lastTransitionTime": world.now, "observedGeneration": 1});
    let probe = json!({"metadata": {"name": kind.to_lowercase()}, "spec": {"kinds": [kind]}, "status": {"conditions": [condition]}});
    world.add(merged(probe_object(), probe));
}

fn world_with(alive: &str, rest: Value) -> (World, Value) {
    let mut world =
        World::new([enforce(json!({"rules": [merged(on_cause("OperatorDown", "Fail"), json!({"for": "10m"}))]}))]);
    set_operator(&mut world, "PyTorchJob", alive);
    let job = world.add(pytorch_job("train", rest));
    world.decide(&job);
    (world, job)
}

fn gang(alive: &str, phase: &str) -> (World, Value) {
    let (mut world, job) = world_with(alive, json!({"status": {"lastReconcileTime": START}}));
    world.add(owned_by(
        &job,
        object("scheduling.volcano.sh/v1beta1", "PodGroup", "train", json!({"status": {"phase": phase}})),
    ));
    world.decide(&job);
    (world, job)
}

fn suspension(status: &str) -> Value {
    json!({"status": {"startTime": START, "conditions": [{"type": "Suspended", "status": status, "lastTransitionTime": START}]}})
}

#[test]
fn a_gang_waiting_for_hours_is_queued_until_its_operator_dies_and_recovers_with_it() {
    let (mut world, job) = gang("True", "Pending");
    assert_eq!(world.wait(HOURS).verdict(&job), "Waiting/Queued");
    set_operator(&mut world, "PyTorchJob", "False");
    assert_eq!(
        [0, 61].map(|seconds| world.wait(seconds).verdict(&job)),
        ["Waiting/OperatorDown", "Stuck/OperatorDown"]
    );
    set_operator(&mut world, "PyTorchJob", "True");
    assert_eq!(world.verdict(&job), "Waiting/Queued");
}

#[test]
fn a_fail_rule_on_a_dead_operator_ends_the_job_in_its_own_status() {
    let (mut world, job) = gang("False", "Pending");
    assert_eq!(world.wait(601).settle(&job), "Failed/OperatorDown");
    let failed = condition(&world.objects[&key_of(&job)]["status"], "Failed");
    assert!(failed["reason"] == "OperatorDown" && text(&failed["message"]).contains("is down"), "{failed}");
}

#[test]
fn a_resumed_job_with_a_start_time_and_no_pods_is_not_exempt() {
    for (alive, expected) in [("False", "Stuck/OperatorDown"), ("True", "Stuck/OperatorUnresponsive")] {
        let (mut world, job) = world_with(alive, suspension("False"));
        assert_eq!(world.wait(121).verdict(&job), expected);
    }
}

#[test]
fn a_suspended_job_is_never_stale_and_gets_a_full_grace_period_on_resume() {
    for (alive, grace, stuck) in [("False", 60, "Stuck/OperatorDown"), ("True", 120, "Stuck/OperatorUnresponsive")] {
        let (mut world, job) =
            world_with(alive, merged(suspension("True"), json!({"spec": {"runPolicy": {"suspend": true}}})));
        assert_eq!(world.wait(HOURS).verdict(&job), "Waiting/Suspended");
        world.edit(&key_of(&job), json!({"spec": {"runPolicy": {"suspend": false}}}));
        assert!([0, grace].iter().all(|seconds| world.wait(*seconds).verdict(&job).starts_with("Waiting")));
        assert_eq!(world.wait(1).verdict(&job), stuck);
    }
}

#[test]
fn an_untouched_job_is_reported_only_with_evidence_about_its_operator() {
    for (alive, expected) in
        [("True", "Stuck/OperatorUnresponsive"), ("False", "Stuck/OperatorDown"), ("Unknown", "Waiting/Starting")]
    {
        let (mut world, job) = world_with(alive, json!({}));
        assert_eq!(world.wait(HOURS).verdict(&job), expected);
    }
}

#[test]
fn a_gang_that_was_let_in_and_gets_no_pods_is_unresponsive() {
    let (mut world, job) = gang("True", "Inqueue");
    assert_eq!(
        [59, 62].map(|seconds| world.wait(seconds).verdict(&job)),
        ["Waiting/Starting", "Stuck/OperatorUnresponsive"]
    );
}

#[test]
fn whatever_else_explains_the_wait_is_not_the_operators_fault() {
    type Explain = fn(&mut World, &Value);
    let rows: [(Explain, &str); 5] = [
        (
            |world, job| {
                world.add_event(
                    job,
                    "FailedCreatePod",
                    "pods \"m\" is forbidden: exceeded quota: q, requested: pods=1, used: pods=1, limited: pods=1",
                )
            },
            "Waiting/QuotaFull",
        ),
        (
            |world, job| {
                drop(
                    world
                        .edit(&key_of(job), json!({"spec": {"runPolicy": {"managedBy": "kueue.x-k8s.io/multikueue"}}})),
                )
            },
            "Waiting/ManagedElsewhere",
        ),
        (|world, _| world.sight.hidden = world.sight.hidden.with(Kind::Event), "Waiting/Starting"),
        (
            |world, _| {
                drop(world.add(pytorch_job(
                    "older",
                    json!({"metadata": {"creationTimestamp": START - 1}, "status": {"startTime": world.now - 5}}),
                )))
            },
            "Waiting/Starting",
        ),
        (
            |world, _| drop(world.add(pytorch_job("younger", json!({"status": {"startTime": world.now}})))),
            "Stuck/OperatorUnresponsive",
        ),
    ];
    for (explain, expected) in rows {
        let (mut world, job) = world_with("True", json!({}));
        explain(world.wait(HOURS), &job);
        assert_eq!(world.verdict(&job), expected);
    }
}

#[test]
fn a_job_whose_pods_run_or_have_succeeded_is_not_failed_for_its_operators_death() {
    for (status, expected) in [(running(), ""), (exited(0, &START.to_string()), "Skipped")] {
        let (mut world, job) = world_with("False", suspension("False"));
        ["master", "worker"].into_iter().for_each(|name| drop(world.add_pod(&job, name, status.clone())));
        world.decide(&job);
        assert_eq!(outcome(&world.wait(HOURS).decide(&job)), expected);
    }
}

#[test]
fn kueue_is_an_operator_too() {
    let rows = [
        ("True", "False", "Waiting/Queued"),
        ("True", "True", "Stuck/OperatorUnresponsive"),
        ("False", "False", "Stuck/OperatorDown"),
    ];
    for (alive, admitted, expected) in rows {
        let (mut world, job) = world_with("True", json!({"spec": {"runPolicy": {"suspend": true}}}));
        set_operator(&mut world, "Workload", alive);
        let status =
            json!({"status": {"conditions": [{"type": "Admitted", "status": admitted, "lastTransitionTime": START}]}});
        world.add(owned_by(&job, object("kueue.x-k8s.io/v1beta2", "Workload", "train", status)));
        world.decide(&job);
        assert_eq!(world.wait(121).verdict(&job), expected);
    }
}
