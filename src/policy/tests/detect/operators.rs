use std::sync::Arc;

use super::*;
use crate::{
    api::{Time, Truth},
    policy::liveness::{LeaseObservation, Observation, Probe},
    records::{Deployment, Kind},
};

const HOURS: i64 = 6 * 3600;

fn probe_object() -> Value {
    ours(
        "OperatorProbe",
        "training",
        json!({"kinds": ["PyTorchJob"], "lease": {"name": "lock"}, "deployment": {"name": "operator"}}),
    )
}

#[derive(Clone, Copy)]
struct SeenLease {
    version: u64,
    /// Whether we saw it change.
    changed: bool,
    quiet: i64,
}

/// What one poll sees. Polls are a minute apart.
#[derive(Clone, Copy, Default)]
struct Look {
    lease: Option<SeenLease>,
    /// The Deployment's available replicas.
    replicas: Option<u32>,
}

fn alive_after(looks: &[Look]) -> Truth {
    let mut probe = Probe::clone(record_of(Kind::OPERATOR_PROBE, &probe_object()).unwrap().as_::<Probe>().unwrap());
    for (at, Look { lease, replicas }) in looks.iter().enumerate() {
        let deployment = |replicas| -> Arc<Deployment> {
            let status = json!({"availableReplicas": replicas, "conditions": [{"type": "Available", "status": "True", "lastTransitionTime": Time(1)}]});
            record_of(Kind::DEPLOYMENT, &object("apps/v1", "Deployment", "operator", json!({"status": status})))
                .unwrap()
                .as_()
                .cloned()
                .unwrap()
        };
        let leases = lease.iter().map(|SeenLease { version, changed, quiet }| LeaseObservation {
            name: "ns/lock".into(),
            version: *version,
            changed: *changed,
            quiet: *quiet,
        });
        let seen = Observation {
            leases: leases.collect(),
            deployments: replicas.iter().map(deployment).collect(),
            watched: true,
            forbidden: None,
        };
        probe.status = probe.status_from(&seen, START + 60 * at as i64);
    }
    probe.alive()
}

#[test]
fn an_operator_is_dead_only_on_evidence_that_we_saw_ourselves() {
    let with_lease = |lease| Look { lease: Some(lease), replicas: Some(1) };
    let without_lease = |replicas| Look { lease: None, replicas: Some(replicas) };
    let renewed = with_lease(SeenLease { version: 2, changed: true, quiet: 0 });
    let nearly_stopped = with_lease(SeenLease { version: 2, changed: true, quiet: 59 });
    let stopped = with_lease(SeenLease { version: 2, changed: true, quiet: 60 });
    let restarted = with_lease(SeenLease { version: 2, changed: false, quiet: 0 });
    let newer = with_lease(SeenLease { version: 3, changed: false, quiet: 0 });
    let leftover = with_lease(SeenLease { version: 1, changed: false, quiet: HOURS });
    let rows: [(&str, &[Look], Truth); 12] = [
        ("a Lease that changes shows life", &[renewed], Truth::True),
        ("a leader handover is not a death", &[renewed, Look { replicas: Some(0), ..nearly_stopped }], Truth::True),
        ("a Lease that stopped outweighs Ready pods", &[renewed, stopped], Truth::False),
        ("a leftover Lease beside Ready pods proves nothing", &[leftover], Truth::Unknown),
        ("a leftover Lease alone proves nothing", &[Look { replicas: None, ..leftover }], Truth::Unknown),
        ("alive stands after our restart, or our loss of the API server", &[renewed, restarted], Truth::True),
        ("dead stands after our restart", &[renewed, stopped, restarted], Truth::False),
        ("dead ends when the Lease changes", &[renewed, stopped, newer], Truth::True),
        ("without a Lease an available replica shows life", &[without_lease(1)], Truth::True),
        ("just scaled to zero is not yet dead", &[without_lease(1), without_lease(0)], Truth::Unknown),
        ("scaled to zero for the timeout is dead", &[without_lease(0), without_lease(0)], Truth::False),
        ("no evidence gives no verdict", &[Look::default(), Look::default()], Truth::Unknown),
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
    let rows = [
        ("a dead operator is down", "False", "Stuck/OperatorDown"),
        ("a live operator that makes no pods is unresponsive", "True", "Stuck/OperatorUnresponsive"),
    ];
    for (name, alive, expected) in rows {
        let (mut world, job) = world_with(alive, suspension("False"));
        assert_eq!(world.wait(121).verdict(&job), expected, "{name}");
    }
}

#[test]
fn a_suspended_job_is_never_stale_and_gets_a_full_grace_period_on_resume() {
    let rows = [
        ("a dead operator gets a minute", "False", 60, "Stuck/OperatorDown"),
        ("a live operator gets two minutes", "True", 120, "Stuck/OperatorUnresponsive"),
    ];
    for (name, alive, grace, stuck) in rows {
        let (mut world, job) =
            world_with(alive, merged(suspension("True"), json!({"spec": {"runPolicy": {"suspend": true}}})));
        assert_eq!(world.wait(HOURS).verdict(&job), "Waiting/Suspended", "{name}");
        world.edit(&key_of(&job), json!({"spec": {"runPolicy": {"suspend": false}}}));
        for seconds in [0, grace] {
            let verdict = world.wait(seconds).verdict(&job);
            assert!(verdict.starts_with("Waiting"), "{name}: {verdict} after {seconds}s");
        }
        assert_eq!(world.wait(1).verdict(&job), stuck, "{name}");
    }
}

#[test]
fn an_untouched_job_is_reported_only_with_evidence_about_its_operator() {
    let rows = [
        ("a live operator is unresponsive", "True", "Stuck/OperatorUnresponsive"),
        ("a dead operator is down", "False", "Stuck/OperatorDown"),
        ("an operator of which nothing is known is not blamed", "Unknown", "Stuck/Stalled"),
    ];
    for (name, alive, expected) in rows {
        let (mut world, job) = world_with(alive, json!({}));
        assert_eq!(world.wait(HOURS).verdict(&job), expected, "{name}");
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
    let rows: [(&str, Explain, &str); 5] = [
        (
            "a full quota explains the wait",
            |world, job| {
                let message =
                    "pods \"m\" is forbidden: exceeded quota: q, requested: pods=1, used: pods=1, limited: pods=1";
                world.add_event(job, "FailedCreatePod", message);
            },
            "Waiting/QuotaFull",
        ),
        (
            "another manager explains the wait",
            |world, job| {
                world.edit(&key_of(job), json!({"spec": {"runPolicy": {"managedBy": "kueue.x-k8s.io/multikueue"}}}));
            },
            "Waiting/ManagedElsewhere",
        ),
        (
            "Events that we cannot read might explain the wait",
            |world, _| Arc::make_mut(&mut world.access).hidden.extend([Kind::EVENT]),
            "Waiting/Starting",
        ),
        (
            "an older job that was just taken up shows a backlog",
            |world, _| {
                let rest =
                    json!({"metadata": {"creationTimestamp": START - 1}, "status": {"startTime": world.now - 5}});
                world.add(pytorch_job("older", rest));
            },
            "Waiting/Starting",
        ),
        (
            "a job that is no older and was just taken up is no excuse",
            |world, _| {
                world.add(pytorch_job("younger", json!({"status": {"startTime": world.now}})));
            },
            "Stuck/OperatorUnresponsive",
        ),
    ];
    for (name, explain, expected) in rows {
        let (mut world, job) = world_with("True", json!({}));
        explain(world.wait(HOURS), &job);
        assert_eq!(world.verdict(&job), expected, "{name}");
    }
}

#[test]
fn a_job_whose_pods_run_or_have_succeeded_is_not_failed_for_its_operators_death() {
    let rows = [
        ("running pods meet no rule", running(), ""),
        ("the rule is skipped when the pods have succeeded", exited(0, &START.to_string()), "Skipped"),
    ];
    for (name, status, expected) in rows {
        let (mut world, job) = world_with("False", suspension("False"));
        for pod in ["master", "worker"] {
            world.add_pod(&job, pod, status.clone());
        }
        world.decide(&job);
        assert_eq!(outcome(&world.wait(HOURS).decide(&job)), expected, "{name}");
    }
}

#[test]
fn kueue_is_an_operator_too() {
    let rows = [
        ("a job that a live Kueue has not admitted is queued", "True", "False", "Waiting/Queued"),
        (
            "a job that is admitted and stays suspended shows an unresponsive Kueue",
            "True",
            "True",
            "Stuck/OperatorUnresponsive",
        ),
        ("a job in a dead Kueue's queue is stuck", "False", "False", "Stuck/OperatorDown"),
    ];
    for (name, alive, admitted, expected) in rows {
        let (mut world, job) = world_with("True", json!({"spec": {"runPolicy": {"suspend": true}}}));
        set_operator(&mut world, "Workload", alive);
        let status =
            json!({"status": {"conditions": [{"type": "Admitted", "status": admitted, "lastTransitionTime": START}]}});
        world.add(owned_by(&job, object("kueue.x-k8s.io/v1beta2", "Workload", "train", status)));
        world.decide(&job);
        assert_eq!(world.wait(121).verdict(&job), expected, "{name}");
    }
}
