//! Pods that are blocked, and that a rule replaces.

use super::*;

fn retry_after(cause: &str, wait: &str) -> Value {
    json!({"maxFreeRetries": 50, "rules": [merged(on_cause(cause, "Retry"), json!({"for": wait}))]})
}

#[test]
fn forty_pods_whose_fault_has_no_time_on_record_are_all_replaced() {
    let _turn = turn();
    let space = enforced("forty-blocked", retry_after("ImageUnavailable", "10s"));
    let job = space.create(job("wide", json!({"parallelism": 40, "completions": 40})));
    let pods = until(|| space.pods("job-name=wide"), |pods| pods.len() == 40);
    in_parallel(40, |at| drop(space.set_status(&pods[at], bad_image())));
    until_eq(|| space.guard(&job)["freeRetries"].take(), 40);
    assert!(space.status(&job)["failed"].is_null());
}

#[test]
fn a_crash_loop_that_its_job_is_not_charged_for_is_replaced_for_free() {
    let _turn = shared_turn();
    let space = enforced("loop-under-never", retry_after("CrashLooping", "1s"));
    let job = space.create(job("train", json!({})));
    let backing_off = json!({"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 10s restarting"}});
    let pod = space.play(&job, in_state("Running", backing_off));
    until(|| space.get(&pod), is_marked_free);
    space.play(&job, exited(0, &now()));
    space.await_condition(&job, "Complete");
    assert!(space.status(&job)["failed"].is_null());
}
