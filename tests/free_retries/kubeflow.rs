//! Kubeflow's kinds. The tests make their pods, as the training-operator would.

use super::*;

/// Its name is the same each time.
pub fn worker(space: &Space, job: &Value) -> Value {
    let rest = json!({"metadata": {"labels": {"training.kubeflow.org/replica-type": "worker"}}, "spec": {"nodeName": space.name}});
    pod_of(job, &format!("{}-worker-0", name(job)), rest)
}

#[test]
fn a_rejected_pod_never_shows_as_failed_and_is_deleted_and_its_third_making_has_to_wait() {
    let _turn = shared_turn();
    let space = enforced("kubeflow", json!({}));
    let job = space.create(pytorch_job("train", json!({})));
    until(|| space.guard(&job), Value::is_object);
    for round in 1..=2 {
        let pod = space.create(worker(&space, &job));
        assert_eq!(space.set_status(&pod, rejected())["status"]["phase"], "Pending");
        until_eq(|| space.get(&pod), Value::Null);
        until_eq(|| space.guard(&job)["freeRetries"].take(), round);
    }
    let refusal = space.try_create(&worker(&space, &job), "").unwrap_err();
    assert!(refusal.contains("backing off") && refusal.contains("NodeRejectedPod"), "{refusal}");
    until(|| space.try_create(&worker(&space, &job), ""), Result::is_ok).unwrap();
}
