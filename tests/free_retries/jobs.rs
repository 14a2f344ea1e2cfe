//! Plain Jobs: many at once, the budget, the pace of a fault that repeats, and each index's count.

use super::{holds::pods_of, shapes::*, *};

const JOBS: usize = 200;

fn as_applied(space: &Space) -> Vec<(Value, Value)> {
    let jobs = space.list("batch/v1", "Job", "");
    jobs.iter().map(|job| (job["spec"].clone(), job["metadata"]["annotations"].clone())).collect()
}

#[test]
fn two_hundred_jobs_of_every_shape_survive_a_rejected_pod_and_stay_as_applied() {
    let _turn = turn();
    let shape = |counting, indexing| Shape { counting, indexing, sidecar: Sidecar::None };
    let rows = [
        ("never", shape(Counting::Default, Indexing::None)),
        ("on-failure", shape(Counting::InPlace, Indexing::None)),
        ("replaces-late", shape(Counting::ReplacesLate, Indexing::None)),
        ("own-policy", shape(Counting::OwnPolicy, Indexing::None)),
        ("indexed", shape(Counting::Default, Indexing::Indexed)),
        ("per-index", shape(Counting::Default, Indexing::LimitPerIndex)),
    ];
    for (name, shape) in rows {
        row(name, || {
            // Half of them are older than the policy, which shows what a Job is like without it.
            let space = cluster().space(&format!("rejected-{name}"));
            let jobs: Vec<_> = (0..JOBS).map(|at| job(&format!("job-{at:03}"), shape.spec(0))).collect();
            in_parallel(JOBS / 2, |at| drop(space.create(jobs[at].clone())));
            space.policy(enforce(json!({})));
            in_parallel(JOBS / 2, |at| drop(space.create(jobs[JOBS / 2 + at].clone())));
            let applied = as_applied(&space);
            for (spec, annotations) in &applied {
                let counting = |spec: &Value| [spec["podFailurePolicy"].clone(), spec["podReplacementPolicy"].clone()];
                assert_eq!((counting(spec), annotations), (counting(&applied[0].0), &Value::Null));
            }

            in_parallel(JOBS, |at| drop(space.play(&jobs[at], rejected())));
            in_parallel(JOBS, |at| drop(space.play(&jobs[at], exited(0, &now()))));
            for job in &jobs {
                space.await_condition(job, "Complete");
                let guard = space.await_verdict(job, "Succeeded");
                let reason = if shape.restarts_in_place() { "RestartsInPlace" } else { "Protected" };
                assert!(
                    guard["freeRetries"] == 1 && condition(&guard, "RetriesProtected")["reason"] == reason,
                    "{guard}"
                );
            }
            assert!(as_applied(&space) == applied);
        });
    }
}

#[test]
fn pods_that_fail_together_get_no_more_than_the_budget_and_are_replaced_with_no_backoff() {
    let _turn = shared_turn();
    let space = enforced("together", json!({"maxFreeRetries": 20}));
    let wide = |name: &str, width: usize| {
        let job = space.create(job(name, json!({"parallelism": width, "completions": width, "backoffLimit": 1000})));
        let pods = until(|| pods_of(&space, &job), |pods| pods.len() == width);
        in_parallel(width, |at| drop(space.set_status(&pods[at], rejected())));
        job
    };
    let over_budget = wide("over-budget", 100);
    assert_eq!(pods_of(&space, &over_budget).iter().filter(|pod| is_marked_free(pod)).count(), 20);
    until_eq(|| space.status(&over_budget)["failed"].take(), 80);
    until_eq(|| space.guard(&over_budget)["freeRetries"].take(), 20);

    // Twenty failures that the Job controller knows of would hold it back for ten minutes.
    let within_budget = wide("within-budget", 20);
    until_eq(|| pods_of(&space, &within_budget).len(), 40);
    assert!(space.status(&within_budget)["failed"].is_null());
}

#[test]
fn a_fault_that_repeats_is_paced_and_shown_as_backing_off() {
    let _turn = turn();
    let space = enforced("paced", json!({}));
    let seconds = |time: &Value| text(time).parse::<jiff::Timestamp>().unwrap().as_second();
    let created_at = |pod: &Value| seconds(&pod["metadata"]["creationTimestamp"]);
    let failed_at = |pod: &Value| seconds(&condition(&pod["status"], "jobwarden.dev/Retry")["lastTransitionTime"]);
    // A pod that is made in the very second of the failure may be a peer, so its own failure is no repeat.
    let replaced_in_a_later_second = |number| {
        let job = space.create(job(&format!("train-{number}"), json!({})));
        let first = space.play(&job, rejected());
        (created_at(&space.fresh_pod(&job)) > failed_at(&first)).then_some(job)
    };
    let job = (0..30).find_map(replaced_in_a_later_second).expect("each pod was replaced within the second");
    let second = space.play(&job, rejected());
    let guard = until(|| space.guard(&job), |guard| text(&guard["message"]).contains("2 pods in a row"));
    assert!(verdict(&guard) == "Waiting/BackingOff" && guard["freeRetries"] == 2, "{guard}");
    let third = space.play(&job, exited(0, &now()));
    assert!(created_at(&third) >= created_at(&second) + 10);
    let guard = space.await_verdict(&job, "Succeeded");
    assert!(!guard["history"].to_string().contains("PodsRefused"), "{guard}");
}

#[test]
fn a_free_retry_does_not_give_an_index_its_charged_failures_back() {
    let _turn = shared_turn();
    let space = enforced("index-count", json!({}));
    let shape = Shape { counting: Counting::Default, indexing: Indexing::LimitPerIndex, sidecar: Sidecar::None };
    let job = space.create(job("train", shape.spec(1)));
    let failures = |pod: Value| pod["metadata"]["annotations"]["batch.kubernetes.io/job-index-failure-count"].clone();
    assert_eq!(failures(space.play(&job, exited(1, &now()))), "0");
    assert_eq!(failures(space.play(&job, rejected())), "1");
    assert_eq!(failures(space.play(&job, exited(1, &now()))), "1");
    assert_eq!(space.await_condition(&job, "Failed")["reason"], "FailedIndexes");
    assert_eq!(space.await_verdict(&job, "Failed/ExitedNonZero")["freeRetries"], 1);
}

#[test]
fn a_jobs_own_rule_that_ends_it_wins() {
    let _turn = shared_turn();
    let space = enforced("own-rule", json!({}));
    let rule = json!({"action": "FailJob", "onPodConditions": [{"type": "jobwarden.dev/NodeRejectedPod"}]});
    let job = space.create(job("train", json!({"backoffLimit": 6, "podFailurePolicy": {"rules": [rule]}})));
    space.play(&job, rejected());
    assert_eq!(space.await_condition(&job, "Failed")["reason"], "PodFailurePolicy");
    let guard = space.await_verdict(&job, "Failed/NodeRejectedPod");
    assert!(
        guard["freeRetries"] == 0 && text(&guard["decision"]["message"]).contains("own podFailurePolicy"),
        "{guard}"
    );
}

#[test]
fn a_blocked_pod_is_replaced_and_on_a_lost_node_only_a_rule_that_names_it_acts_early() {
    let _turn = shared_turn();
    let rules =
        json!([{"name": "blocked", "match": {"causes": ["NodeCannotStartPod", "NodeLost"]}, "action": "Retry"}]);
    let named = enforced("blocked", json!({"stuckAfter": "1s", "rules": rules}));
    let train = named.create(job("train", placed(&named)));
    named.play(&train, waiting("CreateContainerError", "no space left on device"));
    named.play(&train, running());
    named.node("Unknown");
    until_eq(|| named.guard(&train)["freeRetries"].take(), 2);
    named.node("True");
    named.play(&train, exited(0, &now()));
    named.await_condition(&train, "Complete");

    let recommended = enforced("lost", json!({"stuckAfter": "1s"}));
    let train = recommended.create(job("train", placed(&recommended)));
    let pod = recommended.play(&train, running());
    recommended.node("Unknown");
    assert_eq!(recommended.await_verdict(&train, "Stuck/NodeLost")["decision"]["outcome"], "Delayed");
    recommended.catch_up();
    assert_eq!(recommended.get(&pod), pod);
}

#[test]
fn a_failure_that_admission_refuses_as_we_changed_it_is_stored_as_the_kubelet_wrote_it() {
    let _turn = shared_turn();
    let space = enforced("rewrite-refused", json!({}));
    hold_ends::refuse_our_writes(&space);
    let job = space.create(job("train", json!({"backoffLimit": 1})));
    space.await_verdict(&job, "Waiting/Starting");
    let path = format!("{}/status", space.path(&space.fresh_pod(&job)));
    let fail = || space.cluster.client.call("PATCH", &path, &json!({"status": rejected()})).ok();
    assert_eq!(fail(), None);
    assert!(is_tracked(&until(fail, Option::is_some).unwrap()));
    space.play(&job, exited(0, &now()));
    let guard = space.await_verdict(&job, "Succeeded");
    assert!(guard["freeRetries"] == 0 && guard["history"].to_string().contains("admission refused"), "{guard}");
}
