//! Which statuses need no reconcile after they are stored. `World::decide` checks that it would find nothing.

use super::*;

#[test]
fn a_suspended_job_takes_one_reconcile() {
    let mut world = World::new([enforce(json!({}))]);
    let job = world.add(job("train", json!({"suspend": true})));
    let decision = world.decide(&job);
    assert_eq!(decision.status.history.len(), 1);
    assert!(decision.is_uneventful());
}

#[test]
fn a_job_takes_one_reconcile_until_a_pod_has_trouble_on_a_node() {
    let cases =
        [("running", running(), true), ("unscheduled", unscheduled(START), true), ("rejected", rejected(), false)];
    for (name, status, expected) in cases {
        let (mut world, job) = started_job(enforce(json!({})), json!({}));
        let node = (name != "unscheduled").then_some("node-1");
        world.add(pod_of(&job, "train-a", json!({"spec": {"nodeName": node}, "status": status})));
        assert_eq!(world.decide(&job).is_uneventful(), expected, "{name}");
    }
}
