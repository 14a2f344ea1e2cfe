//! Output and progress, with logs that the test serves. `tests/real_kubelet` has them on a real kubelet.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicI64, Ordering},
};

use super::*;

#[test]
fn an_ecc_error_in_a_log_is_retried_for_free_and_a_traceback_outlives_its_pod() {
    let cluster = Cluster::boot();
    let _operator = cluster.install("--set logs.enabled=true").start("");
    cluster.await_webhooks();
    let space = cluster.space("work");
    space.policy(enforce(json!({})));
    let logs = Arc::<Mutex<HashMap<String, String>>>::default();
    let served = logs.clone();
    space.serve_logs(move |pod| served.lock().unwrap().get(pod).cloned().unwrap_or_default());
    let job = space.create(job("train", space.on_node()));
    let fail_with = |text: String| {
        let pod = space.fresh_pod(&job);
        logs.lock().unwrap().insert(name(&pod).into(), text.lines().map(|line| log_line(0, line)).collect());
        space.set_status(&pod, exited(1, &now()))
    };
    let first = fail_with(traceback(ECC_ERROR));
    assert_eq!(condition(&first["status"], "jobwarden.dev/Retry")["reason"], "HardwareFault");
    let marked = text(&first["status"]["containerStatuses"][0]["state"]["terminated"]["finishedAt"]).to_owned();
    until(now, |now| *now > marked);

    let flood = format!("{}\n", "x".repeat(16_000)).repeat(400);
    let second = fail_with(format!("{flood}\x1b[2J\x07\0\n{}", traceback("KeyError: 'lr'")));
    let guard = space.await_verdict(&job, "Failed/ExitedNonZero");
    assert_eq!((text(&guard["output"]), &guard["freeRetries"]), (&*traceback("KeyError: 'lr'"), &json!(1)));

    let why = |flags: &str| attempt(&mut cluster.jobwarden(&format!("why job/{flags} -n work")), "").unwrap();
    space.delete(&second);
    assert!(why("train").contains("\n      main()\n  KeyError: 'lr'\n"), "{}", why("train"));

    // No guard holds this one's output.
    let ignored = json!({"metadata": {"annotations": {"jobwarden.dev/ignore": "true"}}});
    let unguarded = space.create(merged(super::job("unguarded", space.on_node()), ignored));
    let pod = space.play(&unguarded, running());
    logs.lock().unwrap().insert(name(&pod).into(), log_line(0, "RuntimeError: CUDA out of memory"));
    assert!(why("unguarded").contains("main: running, silent for "), "{}", why("unguarded"));
    space.set_status(&pod, exited(1, &now()));
    space.await_condition(&unguarded, "Failed");
    assert!(why("unguarded").contains("GpuOutOfMemory") && !why("unguarded --no-logs").contains("GpuOutOfMemory"));
}

#[test]
fn a_gang_that_hangs_is_restarted_whole_and_for_free_and_one_with_a_wrong_clock_is_left_alone() {
    let cluster = Cluster::boot();
    let operator = cluster.install("--set logs.enabled=true").start("");
    let space = cluster.space("work");
    space.policy(enforce(json!({"progress": {"timeout": "3s"}, "rules": [on_cause("NoProgress", "Retry")]})));
    // Each look finds a new line, from years ago, but in the logs of the pods that have hung.
    let (hung, looks) = (Arc::<Mutex<Vec<String>>>::default(), AtomicI64::new(0));
    let silent = hung.clone();
    space.serve_logs(move |pod| match silent.lock().unwrap().iter().any(|name| name == pod) {
        true => log_line(0, "step 0"),
        false => log_line(looks.fetch_add(1, Ordering::Relaxed) + 1, "step"),
    });
    let pair = merged(space.on_node(), json!({"completionMode": "Indexed", "parallelism": 2, "completions": 2}));
    let [healthy, gang] = ["healthy", "gang"].map(|name| space.create(job(name, pair.clone())));
    let start = |job: &Value| [0, 1].map(|_| space.play(job, running()));
    let (kept, first) = (start(&healthy), start(&gang));
    space.await_verdict(&healthy, "Running");
    let version = space.get(&guard_for(&healthy))["metadata"]["resourceVersion"].take();
    hung.lock().unwrap().extend(first.iter().map(|pod| name(pod).to_owned()));

    let second = start(&gang);
    for pod in &first {
        assert!(space.get(pod)["metadata"]["deletionTimestamp"].is_string());
        space.set_status(pod, exited(0, &now()));
    }
    until_eq(|| space.guard(&gang)["freeRetries"].take(), 1);
    assert_eq!(
        (space.status(&gang)["succeeded"].take(), space.status(&gang)["failed"].take()),
        (Value::Null, Value::Null)
    );
    second.iter().for_each(|pod| drop(space.set_status(pod, exited(0, &now()))));
    assert_eq!(space.await_verdict(&gang, "Succeeded")["freeRetries"], 1);
    assert!(kept.iter().all(|pod| space.get(pod) == *pod));
    assert_eq!(space.get(&guard_for(&healthy))["metadata"]["resourceVersion"], version);
    until_eq(|| operator.metric("progress_watches", &[]), 1.0);
}

#[test]
fn heartbeats_need_no_log_and_only_a_kind_that_cannot_restart_its_pods_is_suspended_and_resumed() {
    let workers = json!({"spec": {"mpiReplicaSpecs": {"Worker": {"replicas": 2, "template": template(json!({}))}}}});
    let kinds =
        [(object("kubeflow.org/v2beta1", "MPIJob", "mpi", workers), true), (pytorch_job("torch", json!({})), false)];
    // In the shared cluster, another test leaves these kinds' operators dead.
    let cluster = Cluster::boot();
    kinds.iter().for_each(|(job, _)| cluster.define(job));
    let (_operator, space) = (cluster.install("").start(""), cluster.space("heartbeats"));
    let spec = json!({"progress": {"timeout": "2s"}, "rules": [on_cause("NoProgress", "Retry")]});
    space.policy(enforce(spec));
    for (job, is_suspended) in kinds {
        let job = space.create(job);
        let pod = |index| pod_of(&job, &format!("{}-{index}", name(&job)), json!({}));
        let pods = [0, 1].map(|index| space.set_status(&space.create(pod(index)), running()));
        until_eq(|| condition(&space.guard(&job), "ProgressWatched")["reason"].clone(), "LogsNotRead");
        space.patch(&pods[0], json!({"metadata": {"annotations": {"jobwarden.dev/heartbeat": "1"}}}));
        let suspend = || space.get(&job)["spec"]["runPolicy"]["suspend"].take();
        if is_suspended {
            until_eq(suspend, true);
            pods.iter().for_each(|pod| space.delete(pod));
            until_eq(suspend, false);
        } else {
            pods.iter().for_each(|pod| until_eq(|| space.get(pod), Value::Null));
            assert_eq!(suspend(), Value::Null);
        }
        until_eq(|| space.guard(&job)["freeRetries"].take(), 1);
    }
}
