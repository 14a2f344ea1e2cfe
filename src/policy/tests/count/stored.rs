//! What is stored in the cluster has to mean the same to every later version.

use super::*;
use crate::{ingest::built_in_probes, kinds::Registry};

#[test]
fn a_streaks_id_is_pinned_because_an_upgrade_must_lose_no_count() {
    let rows = [
        ("a rule with a count", merged(on_cause("ExitedNonZero", "Park"), json!({"count": 3})), "ff42f9ed2f6f9be8"),
        ("a rule with none", on_cause("ExitedNonZero", "Fail"), "f63cf4e454950be8"),
    ];
    for (name, rule, id) in rows {
        let (mut world, job) = started_job(enforce(json!({"rules": [rule]})), json!({}));
        world.add_pod(&job, "p", exited(1, &world.stamp()));
        assert_eq!(world.decide(&job).status.memory.streaks[0].id, id, "{name}");
    }
}

#[test]
fn the_built_in_probes_keep_their_names_and_the_kinds_that_they_serve() {
    let probes = built_in_probes(Registry::bundled());
    let rows = [
        ("jobset", "JobSet"),
        ("kube-controller-manager", "Job CronJob"),
        ("kuberay", "RayJob"),
        ("kueue", "Workload"),
        ("mpi-operator", "MPIJob"),
        ("trainer", "TrainJob"),
        ("training-operator", "PyTorchJob TFJob XGBoostJob"),
    ];
    for (name, kinds) in rows {
        let probe = probes.iter().find(|probe| probe.meta.key.name == name).expect(name);
        assert!(probe.spec.kinds.join(" ").starts_with(kinds), "{name} serves {:?}", probe.spec.kinds);
    }
    assert!(probes.iter().all(|probe| probe.error.is_none()));
}

#[test]
fn the_mark_of_a_failure_keeps_its_format() {
    let stored = r#"{"cause":"ImageUnavailable","message":"why","time":"2027-01-15T08:00:00Z","uid":"u"}"#;
    let mark: crate::api::FailedMark = serde_json::from_str(stored).unwrap();
    assert_eq!(json!(mark).to_string(), stored);
}

#[test]
fn our_annotations_on_a_pod_and_our_taint_keep_their_formats() {
    use crate::records::{Node, Pod};
    let annotations = json!({"jobwarden.dev/avoided-nodes": "a,b", "jobwarden.dev/more-memory": "main=96Mi,log=1Gi"});
    let pod = read::<Pod>(&pod_of(&job("j", json!({})), "p", json!({"metadata": {"annotations": annotations}})));
    let changes = pod.details().changes.as_ref().unwrap();
    assert_eq!((changes.avoided_nodes[1].as_str(), changes.memory_limits[1].1.to_string()), ("b", "1Gi".into()));

    let held = json!({"spec": {"taints": [{"key": QUARANTINE, "value": "1800000000", "effect": "NoSchedule"}]}});
    assert_eq!(crate::kinds::patches::quarantine(&json!({}), Some(START)), held);
    assert_eq!(read::<Node>(&machine("n", 1, held)).quarantined_until(), Some(START));
}

#[test]
fn the_mark_of_a_restart_keeps_its_format() {
    let stored = r#"{"resumed":false,"rule":"hung","time":"2027-01-15T08:00:00Z","uid":"u"}"#;
    let mark: crate::api::RestartMark = serde_json::from_str(stored).unwrap();
    assert_eq!(json!(mark).to_string(), stored);

    let stored = r#"{"cause":"Disrupted","cleared":null,"count":1,"firstMade":null,"lastMade":"2027-01-15T07:00:00Z","rule":"r","time":"2027-01-15T08:00:00Z","uid":"u"}"#;
    let mark: crate::api::PodRestart = serde_json::from_str(stored).unwrap();
    assert_eq!(json!(mark).to_string(), stored);
}
