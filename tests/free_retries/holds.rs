//! A drained pod's retry, for which the Job controller's verdict is held.

use std::process::Stdio;

use super::*;

pub fn indexed(space: &Space, name: &str, width: usize, spec: Value) -> Value {
    let shape = json!({"completionMode": "Indexed", "parallelism": width, "completions": width});
    space.create(job(name, merged(merged(placed(space), shape), spec)))
}

pub fn pods_of(space: &Space, job: &Value) -> Vec<Value> {
    space.pods(&format!("job-name={}", name(job)))
}

/// Lets all of a new Job's pods run, and returns them.
pub fn run_all(space: &Space, job: &Value) -> Vec<Value> {
    let pods = until(|| pods_of(space, job), |pods| job["spec"]["parallelism"] == pods.len());
    let pods = pods.iter().map(|pod| space.set_status(pod, running())).collect();
    space.await_verdict(job, "Running");
    pods
}

fn is_being_deleted(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_string()
}

/// Waits until each evicted pod of the Job has its replacement, and checks that nothing else has happened to the Job.
#[track_caller]
pub fn assert_drained_for_free(space: &Space, job: &Value, evicted: usize) {
    let all = job["spec"]["parallelism"].as_u64().unwrap() as usize + evicted;
    let is_settled = |(status, pods): &(Value, Vec<Value>)| pods.len() >= all || status["failed"].is_number();
    let (status, pods) = until(|| (space.status(job), pods_of(space, job)), is_settled);
    assert!(status["failed"].is_null() && status["conditions"].is_null(), "{}: {status}", name(job));
    let stopped = pods.iter().filter(|pod| is_being_deleted(pod));
    assert_eq!(stopped.map(is_marked_free).collect::<Vec<_>>(), vec![true; evicted], "{}", name(job));
}

/// 100 Jobs of one pod and 10 of ten, and the pods to evict: all of the former's, and 8 of each of the latter's.
pub fn fleet(space: &Space) -> Vec<(Value, Vec<Value>)> {
    let jobs: Vec<_> =
        (0..110).map(|at| indexed(space, &format!("job-{at}"), if at < 10 { 10 } else { 1 }, json!({}))).collect();
    jobs.into_iter().map(|job| (job.clone(), run_all(space, &job).into_iter().take(8).collect())).collect()
}

pub fn evict_at_once(space: &Space, fleet: &[(Value, Vec<Value>)]) {
    let pods: Vec<_> = fleet.iter().flat_map(|(_, pods)| pods).collect();
    in_parallel(pods.len(), |at| space.evict(pods[at]));
}

#[test]
fn no_job_is_charged_and_no_peer_is_stopped_when_all_are_evicted_at_once() {
    let _turn = turn();
    let space = enforced("drained", json!({}));
    let fleet = fleet(&space);
    evict_at_once(&space, &fleet);
    for (job, evicted) in &fleet {
        assert_drained_for_free(&space, job, evicted.len());
        until_eq(|| space.guard(job)["freeRetries"].take(), evicted.len());
    }
}

#[test]
fn kubectl_drain_is_free_for_jobs_with_many_pods_on_the_node() {
    let _turn = turn();
    let space = enforced("kubectl-drain", json!({}));
    let jobs: Vec<_> = (0..10).map(|at| indexed(&space, &format!("job-{at}"), 10, json!({}))).collect();
    jobs.iter().for_each(|job| drop(run_all(&space, job)));
    // With no kubelet the pods stay, so it is stopped once it has evicted them all.
    let mut drain = space.cluster.with_access(tool("kubectl drain kubectl-drain"));
    let mut drain = drain.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    jobs.iter().for_each(|job| assert_drained_for_free(&space, job, 10));
    drain.kill().and_then(|()| drain.wait()).unwrap();
}

#[test]
fn an_index_keeps_its_count_whether_or_not_it_has_retries_left() {
    let _turn = shared_turn();
    let space = enforced("drained-index", json!({}));
    let jobs = [0, 1].map(|limit| {
        let spec = json!({"backoffLimit": null, "backoffLimitPerIndex": limit, "maxFailedIndexes": 0});
        indexed(&space, &format!("limit-{limit}"), 3, spec)
    });
    jobs.iter().for_each(|job| space.evict(&run_all(&space, job)[0]));
    for job in &jobs {
        until_eq(|| space.guard(job)["freeRetries"].take(), 1);
        assert_drained_for_free(&space, job, 1);
        let replacement = space.fresh_pod(job);
        assert_eq!(replacement["metadata"]["annotations"]["batch.kubernetes.io/job-index-failure-count"], "0");
    }
}

#[test]
fn work_that_finished_before_its_drain_completes_its_job_and_an_exit_on_sigterm_runs_again() {
    let _turn = turn();
    let space = enforced("drained-late", json!({}));
    let exit_0 = |at: &str| merged(exited(0, at), json!({"phase": "Running"}));
    let [finished, stopped] = ["finished", "stopped"].map(|name| indexed(&space, name, 2, json!({})));
    let pods = run_all(&space, &finished);
    space.set_status(&pods[0], exit_0(&ago(5)));
    space.evict(&pods[0]);
    until(|| space.list("v1", "Event", "fieldSelector=reason=FailedDelete"), |refusals| !refusals.is_empty());
    pods.iter().for_each(|pod| drop(space.set_status(pod, exited(0, &ago(5)))));
    space.await_condition(&finished, "Complete");
    assert!(space.status(&finished)["failed"].is_null() && pods_of(&space, &finished).len() == 2);

    // The exit is written first, and dated later, so that the Job controller cannot look in between.
    let pod = space.set_status(&run_all(&space, &stopped)[0], exit_0(&ago(-30)));
    space.evict(&pod);
    assert_drained_for_free(&space, &stopped, 1);
}

#[test]
fn a_job_that_is_suspended_just_after_a_drain_is_not_charged_and_resumes() {
    let _turn = shared_turn();
    let space = enforced("drained-suspended", json!({}));
    let job = indexed(&space, "train", 3, json!({}));
    space.evict(&run_all(&space, &job)[0]);
    space.patch(&job, json!({"spec": {"suspend": true}}));
    let status = until(|| space.status(&job), |status| status["conditions"].is_array());
    assert!(status["conditions"][0]["type"] == "Suspended" && status["failed"].is_null(), "{status}");
    space.patch(&job, json!({"spec": {"suspend": false}}));
    until_eq(|| space.status(&job)["active"].take(), 3);
    assert!(space.status(&job)["failed"].is_null());
}

#[test]
fn a_large_job_is_drained_for_free() {
    let _turn = turn();
    let space = enforced("drained-large", json!({}));
    let job = indexed(&space, "train", 150, json!({}));
    let pods = run_all(&space, &job);
    until_eq(|| space.status(&job)["active"].take(), 150);
    pods[..20].iter().for_each(|pod| space.evict(pod));
    assert_drained_for_free(&space, &job, 20);
}

/// A pod's finalizer comes off only once the Job controller has been refused, which is when its twin is charged.
#[test]
fn a_pod_is_given_up_no_sooner_than_the_job_controller_gives_it_up() {
    let _turn = turn();
    let cluster = Cluster::with_controllers("serviceaccount-controller");
    let (_operator, space) = outages::install(&cluster);
    let [early, later] = ["early", "later"].map(|name| {
        let job = space.create(job(name, placed(&space)));
        let rest = json!({"metadata": {"finalizers": [TRACKING]}, "spec": placed(&space)["template"]["spec"]});
        let pod = space.set_status(&space.create(pod_of(&job, name, rest)), running());
        space.evict(&pod);
        (job, pod)
    });
    space.catch_up();
    assert!(is_tracked(&space.set_status(&early.1, exited(0, &now()))), "its success still counts");

    let charge = |user: &str| {
        let patch = json!({"status": {"uncountedTerminatedPods": {"failed": [later.1["metadata"]["uid"]]}}});
        space.kubectl(&format!("patch job later --subresource=status --type=merge -p {patch} {user}"), "")
    };
    assert!(charge("--dry-run=server").is_ok(), "a person's write is never held");
    let as_controller = "--as=system:kube-controller-manager --as-group=system:masters";
    assert!(charge(&format!("{as_controller} --dry-run=server")).is_err());
    space.catch_up();
    assert!(is_tracked(&space.get(&later.1)), "a dry run has no effect");
    assert!(charge(as_controller).unwrap_err().contains("pod \"later\" was disrupted and is replaced for free"));
    until(|| space.get(&later.1), |pod| is_marked_free(pod) && !is_tracked(pod));
}
