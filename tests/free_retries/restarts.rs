//! Restarts of all a gang's pods, and the wait for its nodes. The tests play the operators, under a ServiceAccount.

use super::{outages::*, *};

const RESTARTED: &str = "jobwarden.dev/restarted-pods";

fn annotation(object: &Value, name: &str) -> Value {
    object["metadata"]["annotations"][name].clone()
}

/// Tries the write with which an operator ends the workload.
pub fn give_verdict(space: &Space, workload: &Value, r#type: &str, status: &str) -> Result<String, String> {
    let patch = json!({"status": {"conditions": [{"type": r#type, "status": status, "reason": "PodFailed"}]}});
    let as_operator = "--as system:serviceaccount:operators:operator --as-group system:masters";
    let target = format!("{}/{}", text(&workload["kind"]).to_lowercase(), name(workload));
    space.kubectl(&format!("patch {target} --subresource status --type merge -p {patch} {as_operator}"), "")
}

pub fn assert_held(space: &Space, workload: &Value, why: &str) {
    let refusal = give_verdict(space, workload, "Failed", "True").unwrap_err();
    assert!(refusal.contains("jobwarden holds this write") && refusal.contains(why), "{refusal}");
}

fn pod_on(node: &str, job: &Value, role: &str) -> Value {
    let spec = json!({"spec": {"nodeName": node, "terminationGracePeriodSeconds": 300}});
    pod_of(job, &format!("{}-{role}", name(job)), spec)
}

/// A PyTorchJob, its master on a healthy node, and its worker on the namespace's own.
fn running_gang(space: &Space, job: Value) -> (Value, [Value; 2]) {
    let job = space.create(job);
    let pods = [("healthy", "master"), (space.name.as_str(), "worker")]
        .map(|(node, role)| space.set_status(&space.create(pod_on(node, &job, role)), running()));
    until_eq(|| space.guard(&job)["phase"].take(), "Running");
    (job, pods)
}

fn await_deletion(space: &Space, pod: &Value) -> Value {
    until(|| space.get(pod), |pod| pod["metadata"]["deletionTimestamp"].is_string())
}

/// Writes the Lease of the namespace's node, as its kubelet would.
fn renew_lease(space: &Space) {
    let spec = json!({"spec": {"renewTime": format!("{:.6}", jiff::Timestamp::now())}});
    let lease = object("coordination.k8s.io/v1", "Lease", &space.name, spec);
    space.cluster.run("kubectl -n kube-node-lease apply -f -", &lease.to_string()).unwrap();
}

#[test]
fn a_drained_gang_is_not_failed_and_gets_new_pods_only_once_the_old_ones_are_gone() {
    let _turn = shared_turn();
    let space = enforced("restart", json!({}));
    let (job, [master, worker]) = running_gang(&space, pytorch_job("train", json!({})));
    space.evict(&worker);
    assert_held(&space, &job, "restarts the PyTorchJob's pods");
    assert_eq!(await_deletion(&space, &master)["spec"]["activeDeadlineSeconds"], 1, "it must never show as Succeeded");
    assert!(give_verdict(&space, &job, "Succeeded", "True").is_err());

    remove(&space, &worker);
    let refusal = space.try_create(&pod_on("healthy", &job, "worker"), "").unwrap_err();
    assert!(refusal.contains("until the pods of the last attempt are gone"), "{refusal}");
    remove(&space, &master);
    until(|| annotation(&space.get(&job), "jobwarden.dev/hold-ended"), Value::is_string);
    until(|| annotation(&space.get(&job), RESTARTED), |mark| !text(mark).contains("\"cleared\":null"));
    let pods =
        ["master", "worker"].map(|role| space.set_status(&space.create(pod_on("healthy", &job, role)), running()));
    assert_eq!(space.await_verdict(&job, "Running")["freeRetries"], 1);

    space.set_status(&pods[1], exited(1, &now()));
    until(|| give_verdict(&space, &job, "Failed", "True"), Result::is_ok).unwrap();
    assert_eq!(space.await_verdict(&job, "Failed/ExitedNonZero")["freeRetries"], 1);
}

#[test]
fn a_persons_write_is_never_held() {
    let _turn = shared_turn();
    let space = enforced("restart-by-hand", json!({}));
    let (job, [master, worker]) = running_gang(&space, pytorch_job("train", json!({})));
    space.evict(&worker);
    space.set_status(&job, json!({"conditions": [{"type": "Failed", "status": "True"}]}));
    until_eq(|| space.guard(&job)["phase"].take(), "Failed");
    assert!(space.get(&master)["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn a_failure_stands_once_the_other_node_has_renewed_its_lease() {
    let _turn = shared_turn();
    let space = enforced("roll-call", json!({}));
    renew_lease(&space);
    let (job, [master, _]) = running_gang(&space, pytorch_job("train", json!({})));
    space.set_status(&master, exited(1, &now()));
    assert_held(&space, &job, "other nodes");
    let renewed = || {
        renew_lease(&space);
        annotation(&space.get(&job), "jobwarden.dev/nodes-answered")
    };
    until_eq(renewed, master["metadata"]["uid"].clone());
    give_verdict(&space, &job, "Failed", "True").unwrap();
    assert_eq!(space.await_verdict(&job, "Failed/ExitedNonZero")["freeRetries"], 0);
}

#[test]
fn an_indexed_job_whose_node_vanishes_starts_again_whole_and_uncharged() {
    let _turn = shared_turn();
    let space = enforced("vanished", json!({}));
    renew_lease(&space);
    let template = json!({"spec": {"subdomain": "peers", "terminationGracePeriodSeconds": 300}});
    let spec = json!({"completionMode": "Indexed", "completions": 2, "parallelism": 2, "template": template});
    let job = space.create(job("train", spec));
    let pods = until(|| space.pods("job-name=train"), |pods| pods.len() == 2);
    for (pod, node) in pods.iter().zip(["healthy", &space.name]) {
        let binding = object("v1", "Binding", name(pod), json!({"target": {"name": node}}));
        space.cluster.client.call("POST", &format!("{}/binding", space.path(pod)), &binding).unwrap();
        space.set_status(pod, running());
    }
    until_eq(|| space.guard(&job)["phase"].take(), "Running");
    space.set_status(&pods[0], exited(1, &now()));
    await_deletion(&space, &pods[1]);
    space.delete(&space.node("Unknown"));

    let is_new = |pod: &Value| pods.iter().all(|old| name(old) != name(pod));
    until(|| space.pods("job-name=train"), |all| all.len() == 2 && all.iter().all(is_new));
    let status = space.status(&job);
    assert!(status["failed"].is_null() && items(&status["conditions"]).is_empty(), "{status}");
    let guard = until(|| space.guard(&job), |guard| guard["freeRetries"] == 1);
    assert!(guard["history"].to_string().contains("NodeLost"), "{guard}");
}

#[test]
fn a_hardware_error_in_place_replaces_the_pod_and_refunds_its_restarts() {
    let _turn = shared_turn();
    let space = enforced("in-place", json!({}));
    let in_place = json!({"backoffLimit": 3, "template": {"spec": {"restartPolicy": "OnFailure"}}});
    let job = space.create(job("train", merged(placed(&space), in_place)));
    let mut crashing = in_state("Running", json!({"waiting": {"reason": "CrashLoopBackOff"}}));
    let exit = json!({"exitCode": 1, "reason": "Error", "message": ECC_ERROR, "startedAt": now(), "finishedAt": now()});
    crashing["containerStatuses"][0]["lastState"] = json!({"terminated": exit});
    crashing["containerStatuses"][0]["restartCount"] = 2.into();
    let pod = space.play(&job, crashing);
    assert!(!is_tracked(&await_deletion(&space, &pod)));
    space.play(&job, exited(0, &now()));
    space.await_verdict(&job, "Succeeded");
    until_eq(|| space.guard(&job)["freeRetries"].take(), 1);
    assert!(space.status(&job)["failed"].is_null());
}

#[test]
fn a_restart_is_seen_through_once_wherever_jobwarden_is_killed_and_nothing_is_held_without_it() {
    let _turn = shared_turn();
    let cluster = Cluster::boot();
    let (mut operator, space) = install(&cluster);
    let (job, [master, worker]) = running_gang(&space, pytorch_job("train", json!({})));
    let (abandoned, [_, its_worker]) = running_gang(&space, pytorch_job("abandoned", json!({})));

    // Killed after the mark, and again after the deletions.
    restart_as_standby(&cluster, &mut operator);
    space.evict(&worker);
    assert_held(&space, &job, "restarts");
    until(|| annotation(&space.get(&job), RESTARTED), Value::is_string);
    restart_as_leader(&cluster, &mut operator);
    await_deletion(&space, &master);
    operator.kill();
    // With no webhook to see to it, a pod of the same second as the old ones would be taken for one of them.
    until(now, |now| now.as_str() > text(&worker["metadata"]["creationTimestamp"]));
    [&master, &worker].iter().for_each(|pod| remove(&space, pod));
    let pods =
        ["master", "worker"].map(|role| space.set_status(&space.create(pod_on("healthy", &job, role)), running()));
    space.evict(&its_worker);
    give_verdict(&space, &abandoned, "Failed", "True").unwrap();

    restart_as_leader(&cluster, &mut operator);
    until(|| annotation(&space.get(&job), RESTARTED), |mark| !text(mark).contains("\"cleared\":null"));
    assert_eq!(space.await_verdict(&job, "Running")["freeRetries"], 1);
    assert!(pods.iter().all(|pod| space.get(pod)["metadata"]["deletionTimestamp"].is_null()));
}
