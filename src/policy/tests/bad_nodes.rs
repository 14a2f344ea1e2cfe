//! Which nodes are suspect, and which are quarantined.

use super::{fleet::*, *};
use crate::{policy::nodes::Reports, records::Kind};

#[test]
fn three_workloads_make_a_node_suspect_only_for_what_is_the_nodes_doing() {
    const TAKEN: &str =
        "Allocate failed due to requested number of devices unavailable for a/gpu. Requested: 8, Available: 0";
    let with_reason = |reason: &str, message: &str| json!({"phase": "Failed", "reason": reason, "message": message});
    let evicted = json!({"conditions": [merged(holds("DisruptionTarget", "True", START), json!({"reason": "EvictionByEvictionAPI"}))]});
    let then_elsewhere = |status| vec![(0, status), (1, exit(0))];
    let (one, two) = (["a", "a", "a"], ["a", "a", "b"]);
    let rows = [
        ("rejections", one, vec![(0, rejected())], "Quarantined"),
        (
            "devices that another pod has taken",
            one,
            vec![(0, with_reason("UnexpectedAdmissionError", TAKEN))],
            "Suspect",
        ),
        ("exits in one namespace that succeed elsewhere", one, then_elsewhere(exit(1)), "Suspect"),
        ("the same in two", two, then_elsewhere(exit(1)), "Quarantined"),
        ("hardware errors in two namespaces", two, vec![(0, ecc_error())], "Quarantined"),
        ("the same in one", one, then_elsewhere(ecc_error()), "Watched"),
        ("exits that never succeed", two, vec![(0, exit(1)), (1, exit(1))], ""),
        ("exits on several nodes, and then a cure", two, vec![(0, exit(1)), (2, exit(1)), (1, exit(0))], ""),
        ("exits that succeed on the same node", two, vec![(0, exit(1)), (0, exit(0))], ""),
        ("too little memory", two, then_elsewhere(out_of_memory("NOW")), ""),
        ("a full node", two, then_elsewhere(with_reason("OutOfcpu", "")), ""),
        ("pressure", two, then_elsewhere(with_reason("Evicted", "The node was low on resource: memory")), ""),
        ("a shutdown", two, then_elsewhere(with_reason("NodeShutdown", "")), ""),
        ("a drain", two, then_elsewhere(merged(exit(143), evicted)), ""),
    ];
    for (name, namespaces, pods, expected) in rows {
        let mut fleet = Fleet::of(10);
        for (at, namespace) in namespaces.into_iter().enumerate() {
            assert!(matches!(&*fleet.phase(0), "" | "Watched"), "{name}, after {at}");
            fleet.run(namespace, json!({}), &pods);
        }
        assert_eq!([fleet.phase(0), fleet.phase(1)], [expected, ""], "{name}");
    }
}

#[test]
fn pinned_pods_one_workload_and_maintenance_condemn_no_node() {
    let mut fleet = Fleet::of(10);
    fleet.world.edit(&Fleet::key(Kind::NODE, 2), json!({"spec": {"taints": [{"key": "karpenter.sh/disrupted"}]}}));
    fleet.run("ns", json!({}), &vec![(1, rejected()); 9]);
    for _ in 0..3 {
        fleet.run("ns", json!({"template": {"spec": {"nodeName": "n0"}}}), &[(0, rejected())]);
        fleet.reject(2, 1);
    }
    assert_eq!([0, 1, 2].map(|node| fleet.phase(node)), ["", "Watched", ""]);
}

#[test]
fn a_success_on_the_node_clears_what_rested_on_there_being_none() {
    let mut fleet = Fleet::of(10);
    for namespace in ["a", "b", "c"] {
        fleet.run(namespace, json!({}), &[(0, exit(1)), (1, exit(0))]);
    }
    assert_eq!(fleet.phase(0), "Quarantined");
    fleet.run("other", json!({}), &[(0, exit(0))]);
    assert_eq!(fleet.phase(0), "Watched");
}

#[test]
fn one_namespaces_output_does_not_count_beside_anothers_rejection() {
    let mut fleet = Fleet::of(10);
    (0..3).for_each(|_| fleet.run("liar", json!({}), &[(0, ecc_error())]));
    fleet.reject(0, 1);
    assert_eq!(fleet.phase(0), "Watched");
}

#[test]
fn what_fails_on_most_of_a_small_pool_is_not_its_nodes_fault() {
    for (failing, expected) in [(2, "Quarantined"), (3, "Watched")] {
        let mut fleet = Fleet::of(40);
        for node in 0..4 {
            fleet.world.edit(&Fleet::key(Kind::NODE, node), json!({"metadata": {"labels": {"pool": "gpu"}}}));
        }
        (0..failing).for_each(|node| fleet.reject(node, 3));
        assert_eq!(fleet.phase(0), expected);
    }
}

#[test]
fn a_quarantine_that_is_interrupted_keeps_its_end_and_a_need_outlasts_the_leader() {
    let mut fleet = Fleet::of(10);
    fleet.reject(0, 3);
    fleet.judge(0);
    fleet.may_quarantine = false;
    fleet.world.wait(100);
    assert_eq!(fleet.phase(0), "Suspect");
    fleet.may_quarantine = true;
    assert_eq!((fleet.phase(0), fleet.held_for(0)), ("Quarantined".into(), 3500));

    let mut cannot_spread = unscheduled(START);
    cannot_spread["conditions"][0]["message"] = "9 node(s) didn't match pod topology spread constraints".into();
    let spread = json!({"topologySpreadConstraints": [{"topologyKey": "kubernetes.io/hostname"}]});
    fleet.run("ns", on_one_cpu(spread), &[(0, cannot_spread)]);
    assert_eq!(fleet.phase(0), "Suspect");
    fleet.reports = Reports::default();
    assert_eq!(fleet.phase(0), "Suspect");
}

#[test]
fn what_fails_on_over_a_fifth_of_the_nodes_is_not_theirs() {
    let rows: [(&[usize], _); 5] = [
        (&[3, 3], ["Quarantined", "Suspect"]),
        (&[3, 3, 3], ["Watched", "Watched"]),
        (&[3, 1, 1, 1], ["Watched", "Watched"]),
        (&[9, 1, 1, 1], ["Quarantined", "Watched"]),
        (&[9; 10], ["Watched", "Watched"]),
    ];
    for (rejections, expected) in rows {
        let mut fleet = Fleet::of(10);
        for (node, times) in rejections.iter().enumerate() {
            fleet.reject(node, *times);
            fleet.judge(node);
        }
        assert_eq!([0, 1].map(|node| fleet.phase(node)), expected, "{rejections:?}");
    }
}

#[test]
fn a_quarantine_ends_by_itself_doubles_and_is_forgotten() {
    let mut fleet = Fleet::of(10);
    for length in [3600, 7200, 14400] {
        fleet.reject(0, 3);
        assert_eq!(fleet.held_for(0), length);
        // A new leader has only the guard and the taint.
        fleet.reports = Reports::default();
        fleet.world.wait(length - 1);
        assert_eq!(fleet.held_for(0), 1);
        fleet.world.wait(1);
        assert_eq!(fleet.phase(0), "Watched");
    }
    fleet.world.wait(14400);
    assert_eq!(fleet.judge(0)["quarantine"], Value::Null);
    fleet.world.wait(28 * 86_400);
    assert_eq!(fleet.phase(0), "");
}

#[test]
fn a_release_or_a_person_who_removes_the_taint_is_not_fought() {
    let release = json!({"metadata": {"annotations": {"jobwarden.dev/release": "now"}}});
    for (kind, patch) in [(Kind::NODE_GUARD, release), (Kind::NODE, json!({"spec": {"taints": []}}))] {
        let mut fleet = Fleet::of(10);
        fleet.reject(0, 3);
        assert_eq!(fleet.phase(0), "Quarantined");
        fleet.world.wait(5).edit(&Fleet::key(kind, 0), patch);
        assert_eq!(fleet.phase(0), "Watched");
        fleet.reject(0, 2);
        assert_eq!(fleet.phase(0), "Watched");
        fleet.reject(0, 1);
        assert_eq!(fleet.phase(0), "Quarantined");
    }
}

#[test]
fn the_last_node_of_its_kind_is_not_held() {
    let rows = [
        (1, json!({}), "no other healthy node"),
        (10, json!({"status": {"allocatable": {"example.com/gpu": 8}}}), "no other healthy node"),
        (10, json!({"status": {"allocatable": {"memory": "64Gi"}}}), "no other healthy node"),
        (10, json!({"metadata": {"labels": {"pool": "fast"}}}), "with pool=fast"),
        (10, json!({"status": {"allocatable": {"memory": "8200Mi"}}}), "Its taint lasts"),
    ];
    for (count, node, expected) in rows {
        let mut fleet = Fleet::of(count);
        fleet.world.edit(&Fleet::key(Kind::NODE, 0), node);
        fleet.reject(0, 3);
        let status = fleet.judge(0);
        assert!(text(&status["message"]).contains(expected) && status["phase"] != "Watched", "{status}");
    }
}

#[test]
fn a_quarantine_is_lifted_for_a_workload_that_needs_the_node_for_a_pause_and_when_it_is_turned_off() {
    fn waiting(fleet: &mut Fleet, spec: Value) {
        fleet.run("ns", merged(on_one_cpu(json!({})), spec), &[(0, unscheduled(START))]);
    }
    type Change = fn(&mut Fleet);
    let rows: [(Change, _); 5] = [
        (|fleet| waiting(fleet, json!({"parallelism": 18})), "Quarantined"),
        (|fleet| waiting(fleet, json!({"parallelism": 19})), "Suspect"),
        (|fleet| waiting(fleet, on_one_cpu(json!({"nodeSelector": {"kubernetes.io/hostname": "n0"}}))), "Suspect"),
        (
            |fleet| {
                drop(fleet.world.add(serde_saphyr::from_str(include_str!("../../../examples/pause.yaml")).unwrap()))
            },
            "Suspect",
        ),
        (|fleet| fleet.may_quarantine = false, "Suspect"),
    ];
    for (at, (change, expected)) in rows.into_iter().enumerate() {
        let mut fleet = Fleet::of(10);
        fleet.reject(0, 3);
        assert_eq!(fleet.phase(0), "Quarantined");
        change(&mut fleet);
        assert_eq!(fleet.phase(0), expected, "row {at}");
    }
}

#[test]
fn a_pause_lifts_a_quarantine_however_it_says_that_it_is_for_every_kind() {
    let pause: Value = serde_saphyr::from_str(include_str!("../../../examples/pause.yaml")).unwrap();
    let each: Vec<_> = crate::kinds::Registry::bundled().selectable().map(|kind| kind.to_string()).collect();
    let rows = [
        (json!(["*"]), "Suspect"),
        (json!(["Job", "*"]), "Suspect"),
        (json!(each), "Suspect"),
        (json!(["CronJob"]), "Quarantined"),
    ];
    for (kinds, expected) in rows {
        let mut fleet = Fleet::of(10);
        fleet.reject(0, 3);
        assert_eq!(fleet.phase(0), "Quarantined");
        fleet.world.add(merged(pause.clone(), json!({"spec": {"kinds": kinds}})));
        assert_eq!(fleet.phase(0), expected, "{kinds}");
    }
}
