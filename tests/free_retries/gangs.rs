//! JobSets. The tests make their Jobs, as JobSet's controller would.

use super::*;

pub fn job_set(name: &str, spec: Value) -> Value {
    let workers = json!({"name": "workers", "replicas": 1, "template": {"spec": job_spec(json!({}))}});
    let base = json!({"replicatedJobs": [workers], "failurePolicy": {"maxRestarts": 1}});
    object("jobset.x-k8s.io/v1alpha2", "JobSet", name, json!({"spec": merged(base, spec)}))
}

/// Makes the set's Job for an attempt, and returns it with its pods.
pub fn start_attempt(space: &Space, set: &Value, attempt: u32, workers: usize, metadata: Value) -> (Value, Vec<Value>) {
    let labels = json!({
        "jobset.sigs.k8s.io/replicatedjob-name": "workers",
        "jobset.sigs.k8s.io/restart-attempt": attempt.to_string(),
    });
    let spec =
        merged(placed(space), json!({"completionMode": "Indexed", "parallelism": workers, "completions": workers}));
    let metadata = merged(json!({"labels": labels}), metadata);
    let job = merged(job(&format!("{}-{attempt}", name(set)), spec), json!({"metadata": metadata}));
    let job = space.create(owned_by(set, job));
    let pods = until(|| space.pods(&format!("job-name={}", name(&job))), |pods| pods.len() == workers);
    (job, pods)
}

pub fn run_attempt(space: &Space, set: &Value, attempt: u32, workers: usize) -> (Value, Vec<Value>) {
    let (job, pods) = start_attempt(space, set, attempt, workers, json!({}));
    let pods = pods.iter().map(|pod| space.set_status(pod, running())).collect();
    until(|| space.guard(set), Value::is_object);
    (job, pods)
}

#[test]
fn ten_workers_that_are_lost_at_once_cause_one_restart_that_is_not_counted() {
    let _turn = shared_turn();
    let space = enforced("gang", json!({}));
    let set = space.create(job_set("train", json!({})));
    for attempt in 0..2 {
        let (job, pods) = run_attempt(&space, &set, attempt, 10);
        in_parallel(pods.len(), |at| space.evict(&pods[at]));
        until_eq(|| space.guard(&set)["freeRetries"].take(), attempt + 1);
        space.await_condition(&job, "FailureTarget");
        for pod in &pods {
            assert!(!is_marked_free(&space.set_status(pod, exited(143, &now()))), "its Job must not replace it alone");
        }
        space.catch_up();
        let status = space.status(&set);
        assert!(status["restarts"] == attempt + 1 && status["restartsCountTowardsMax"].is_null(), "{status}");
        assert_eq!(space.guard(&set)["freeRetries"], attempt + 1);
        space.delete(&job);
        pods.iter().for_each(|pod| remove(&space, pod));
    }
}

#[test]
fn a_worker_that_never_started_is_replaced_alone_and_a_failed_leader_is_deleted() {
    let _turn = shared_turn();
    let space = enforced("gang-unstarted", json!({}));
    let exclusive = json!({"annotations": {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"}});
    for (name, metadata, stays) in [("plain", json!({}), true), ("exclusive", exclusive, false)] {
        row(name, || {
            let set = space.create(job_set(name, json!({})));
            let (job, pods) = start_attempt(&space, &set, 0, 1, metadata.clone());
            space.set_status(&pods[0], rejected());
            space.fresh_pod(&job);
            until_eq(|| space.guard(&set)["freeRetries"].take(), 1);
            space.catch_up();
            assert_eq!(space.get(&pods[0]).is_object(), stays);
            assert!(space.status(&set)["restarts"].is_null() && space.status(&job)["failed"].is_null());
        });
    }
}

#[test]
fn a_restart_clears_the_pods_that_terminate_on_a_lost_node() {
    let _turn = shared_turn();
    let space = enforced("gang-lost", json!({}));
    let set = space.create(job_set("train", json!({})));
    let (_, pods) = run_attempt(&space, &set, 0, 1);
    space.node("Unknown");
    space.set_status(&pods[0], disrupted("DeletionByTaintManager"));
    space.cluster.client.call("DELETE", &space.path(&pods[0]), &json!({"gracePeriodSeconds": 2})).unwrap();
    until_eq(|| space.get(&pods[0]), Value::Null);
    assert_eq!(space.status(&set)["restarts"], 1);
}

#[test]
fn a_workers_own_failure_and_a_rule_of_the_set_are_left_to_job_set() {
    let _turn = shared_turn();
    let space = enforced("gang-own", json!({}));
    let buggy = space.create(job_set("buggy", json!({})));
    let (buggy_job, pods) = run_attempt(&space, &buggy, 0, 2);
    space.set_status(&pods[0], exited(1, &now()));
    space.await_condition(&buggy_job, "FailureTarget");

    let strict =
        space.create(job_set("strict", json!({"failurePolicy": {"rules": [{"name": "end", "action": "FailJobSet"}]}})));
    let (strict_job, pods) = run_attempt(&space, &strict, 0, 2);
    space.evict(&pods[0]);
    space.await_condition(&strict_job, "FailureTarget");

    space.catch_up();
    for set in [&buggy, &strict] {
        assert!(space.status(set)["restarts"].is_null() && space.guard(set)["freeRetries"] == 0, "{}", name(set));
    }
}

#[test]
fn a_job_of_the_next_attempt_gets_no_pod_while_one_of_the_last_still_runs() {
    let _turn = shared_turn();
    let space = enforced("gang-overlap", json!({}));
    let set = space.create(job_set("train", json!({})));
    let (_, pods) = run_attempt(&space, &set, 0, 1);
    space.evict(&pods[0]);
    until_eq(|| space.guard(&set)["freeRetries"].take(), 1);
    let labels = json!({"jobset.sigs.k8s.io/replicatedjob-name": "other", "jobset.sigs.k8s.io/restart-attempt": "1"});
    let template = json!({"template": {"metadata": {"labels": labels}}});
    let next = merged(job("next", merged(placed(&space), template)), json!({"metadata": {"labels": labels}}));
    let next = space.create(owned_by(&set, next));
    let events = || json!(space.list("v1", "Event", "fieldSelector=involvedObject.name=next")).to_string();
    until(events, |events| events.contains("until the pods of the last attempt are gone"));
    assert!(space.pods("job-name=next").is_empty());
    space.set_status(&pods[0], exited(143, &now()));
    until(|| space.get(&next)["metadata"]["annotations"]["jobwarden.dev/hold-ended"].take(), Value::is_string);
    space.fresh_pod(&next);
}
