//! Pods that Kueue or Volcano ends without a `DisruptionTarget`. The tests make the writes that those would.

use super::*;

fn failed_by_kueue() -> Value {
    let told = json!({
        "type": "TerminatedByKueue", "status": "True", "lastTransitionTime": now(),
        "reason": "UnschedulableOnAssignedNode", "message": "Pod terminated by Kueue NodeController due to node taint",
    });
    json!({"phase": "Failed", "conditions": [told]})
}

fn completes_after_one_free_retry(space: &Space, job: &Value) {
    space.play(job, exited(0, &now()));
    space.await_condition(job, "Complete");
    assert!(space.status(job)["failed"].is_null());
    until_eq(|| space.guard(job)["freeRetries"].take(), 1);
}

#[test]
fn a_pod_that_kueue_fails_before_it_has_a_node_is_not_charged() {
    let _turn = shared_turn();
    let space = enforced("kueue-fails", json!({}));
    let job = space.create(job("train", json!({})));
    assert!(is_marked_free(&space.play(&job, failed_by_kueue())));
    completes_after_one_free_retry(&space, &job);

    let gang = space.create(pytorch_job("gang", json!({})));
    until(|| space.guard(&gang), Value::is_object);
    let pod = space.create(merged(kubeflow::worker(&space, &gang), json!({"spec": {"nodeName": null}})));
    assert_eq!(space.set_status(&pod, failed_by_kueue())["status"]["phase"], "Pending");
    until_eq(|| space.get(&pod), Value::Null);
    until_eq(|| space.guard(&gang)["freeRetries"].take(), 1);
}

#[test]
fn a_pod_that_volcano_preempts_is_not_charged() {
    let _turn = shared_turn();
    let space = enforced("volcano-preempts", json!({}));
    let job = space.create(job("train", placed(&space)));
    let pod = space.play(&job, running());
    space.await_verdict(&job, "Running");
    let unready = |reason| json!({"conditions": [{"type": "Ready", "status": "False", "reason": reason}]});
    space.set_status(&pod, unready("Evict"));
    space.cluster.client.call("DELETE", &space.path(&pod), &json!({})).unwrap();
    space.set_status(&pod, unready("ContainersNotReady"));
    assert!(is_marked_free(&until(|| space.get(&pod), |pod| !is_tracked(pod))));
    space.set_status(&pod, exited(143, &now()));
    remove(&space, &pod);
    completes_after_one_free_retry(&space, &job);
}
