//! Upgrades of clusters that earlier releases have been at work in. `tests/upgrade/README.md` says what they hold.

mod healing;
mod stored;

use super::*;

const NONE: [&str; 0] = [];

/// Loads what the release stored, and upgrades. Returns today's operator, and the fields that it has changed.
fn upgrade(cluster: &Cluster, release: &str, values: &str) -> (Operator, Vec<String>) {
    let space = Space { cluster, name: "work".into() };
    let crds = format!("-f tests/upgrade/{release}/crds.yaml -f tests/upgrade/other-crds.yaml");
    cluster.run(&format!("kubectl apply --server-side {crds}"), "").unwrap();
    cluster.run("kubectl wait --for=condition=Established crd --all", "").unwrap();
    let objects = stored::objects(release);
    stored::restore(cluster, &objects);
    assert_eq!(stored::losses(cluster, &objects), NONE, "under that release's CRDs");

    let install = cluster.install(&format!("--set runnerPools.namespaces={{work}} {values}"));
    let is_withdrawn = || cluster.client.get("/apis/jobwarden.dev/v1alpha1/jobpolicies").is_null();
    until_eq(|| (is_withdrawn(), space.get(&ours("JobPolicy", "park", json!({}))).is_object()), (true, true));
    let objects: Vec<_> = objects.into_iter().map(stored::as_served_today).collect();
    assert_eq!(stored::losses(cluster, &objects), NONE, "under today's CRDs");

    let operator = install.start("--lease-duration=60s");
    space.catch_up();
    for kind in ["RunnerPool", "OperatorProbe", "NodeGuard", "WorkloadKind", "Render"] {
        let stored = objects.iter().filter(|object| object["kind"] == kind).count();
        until(|| operator.metric("reconciles_total", &[&format!("\"{kind}\"")]), |done| *done >= stored as f64);
    }
    assert_eq!(actions(cluster), NONE, "the upgrade is no reason to act");
    let mut changed = stored::losses(cluster, &objects);
    // Those releases had no restart for a PyTorchJob, whatever its rules were.
    let new_reason = ".status.conditions[RetriesProtected].reason was \"NotRunByJobs\", and is \"NoRetryRule\"";
    changed.retain(|field| !(field.starts_with("JobGuard/pytorchjob-") && field.ends_with(new_reason)));
    cluster.await_webhooks();
    (operator, changed)
}

#[test]
fn what_the_first_release_stored_opens_whole_causes_no_action_and_is_counted_on() {
    let cluster = Cluster::boot();
    let space = Space { cluster: &cluster, name: "work".into() };
    let (_operator, changed) = upgrade(&cluster, "b5d49b1", "");
    assert_eq!(changed, NONE, "under today's operator");
    row("a policy's next edits", || a_policy_can_be_applied_in_its_new_version(&space));
    row("free retries", || free_retries_go_on_from_two(&space));
    row("a Job's streak", || a_third_failed_pod_fails_the_job(&space));
    row("a CronJob's streak", || a_third_failed_run_parks_the_cron_job(&space));
    row("revisions", || a_release_advances_the_stored_revision(&space));
    row("what a release undoes", || a_release_undoes_only_what_the_first_release_did(&space));
}

/// Every write but the webhooks' set-up, access reviews, those to the status of our own kinds, to the labels of guards, and for `catch_up`.
fn actions(cluster: &Cluster) -> Vec<String> {
    let is_action = |write: &String| {
        let words: Vec<_> = write.split(' ').collect();
        let (resource, name) = (words[1], words[2]);
        let is_set_up = ["secrets", "mutatingwebhookconfigurations", "selfsubjectaccessreviews"].contains(&resource);
        let is_our_status = resource.strip_suffix("/status").is_some_and(|resource| {
            [
                "jobguards",
                "nodeguards",
                "jobpolicies",
                "clusterjobpolicies",
                "operatorprobes",
                "runnerpools",
                "workloadkinds",
            ]
            .contains(&resource)
        });
        let labels_a_guard = write.starts_with("patch jobguards ");
        !is_set_up && !is_our_status && !labels_a_guard && !name.contains("canary-")
    };
    cluster.writes().into_iter().filter(is_action).collect()
}

fn running_pod(space: &Space, job: &Value) -> Value {
    let pods = space.pods(&format!("job-name={}", name(job)));
    pods.into_iter().find(|pod| pod["status"]["phase"] == "Running").unwrap()
}

fn release(space: &Space, target: &str) {
    attempt(&mut space.cluster.jobwarden(&format!("release {target} -n {}", space.name)), "").unwrap();
}

fn a_policy_can_be_applied_in_its_new_version(space: &Space) {
    let stored = space.get(&ours("JobPolicy", "park", json!({})));
    for (round, verb) in ["apply", "apply --server-side --force-conflicts"].into_iter().enumerate() {
        let labels = json!({"metadata": {"labels": {"round": round.to_string()}}});
        let manifest = merged(ours("JobPolicy", "park", stored["spec"].clone()), labels);
        space.kubectl(&format!("{verb} -f -"), &manifest.to_string()).unwrap();
        let applied = space.get(&stored);
        assert_eq!(
            [&applied["spec"], &applied["metadata"]["generation"]],
            [&stored["spec"], &stored["metadata"]["generation"]]
        );
    }
}

fn free_retries_go_on_from_two(space: &Space) {
    let job = job("retried", json!({}));
    assert_eq!(space.guard(&job)["freeRetries"], 2);
    let disrupted =
        json!({"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}]});
    let pod = space.set_status(&running_pod(space, &job), merged(exited(137, &now()), disrupted));
    assert_eq!(condition(&pod["status"], "jobwarden.dev/Retry")["status"], "True");
    let guard = until(|| space.guard(&job), |guard| guard["freeRetries"] != 2);
    assert_eq!(guard["freeRetries"], 3);
    until_eq(|| condition(&space.guard(&job), "RetriesProtected")["reason"].clone(), "NoRetriesLeft");
}

fn a_third_failed_pod_fails_the_job(space: &Space) {
    let job = job("failing", json!({}));
    space.set_status(&running_pod(space, &job), exited(1, &now()));
    let failed = space.await_condition(&job, "Failed");
    assert!(text(&failed["message"]).contains("three-pods"), "{failed}");
}

fn a_third_failed_run_parks_the_cron_job(space: &Space) {
    let cron_job = space.get(&cron_job("failing", json!({})));
    let run = space.create(run_of(&cron_job, "failing-4"));
    space.play(&run, exited(1, &now()));
    let guard = space.await_verdict(&cron_job, "Outdated/ExitedNonZero");
    assert!(text(&guard["message"]).contains("three-runs"), "{guard}");
}

fn a_release_advances_the_stored_revision(space: &Space) {
    let cron_job = space.get(&cron_job("released", json!({})));
    space.play(&space.create(run_of(&cron_job, "released-2")), exited(7, &now()));
    assert_eq!(space.await_verdict(&cron_job, "Outdated/ExitedNonZero")["revision"], 2);
    release(space, "cronjob/released");
    assert_eq!(space.await_verdict(&cron_job, "Waiting/Idle")["revision"], 3);

    release(space, "runnerpool/parked");
    pools::await_pool(space, &ours("RunnerPool", "parked", json!({})), "Pending", 3);
}

fn a_release_undoes_only_what_the_first_release_did(space: &Space) {
    let rows = [
        (job("parked", json!({})), "/spec/suspend", false),
        (cron_job("parked", json!({})), "/spec/suspend", false),
        (pytorch_job("parked", json!({})), "/spec/runPolicy/suspend", false),
        (cron_job("suspended", json!({})), "/spec/suspend", true),
        (job("queued", json!({})), "/spec/suspend", true),
    ];
    for (workload, field, stays_suspended) in rows {
        let target = format!("{}/{}", text(&workload["kind"]).to_lowercase(), name(&workload));
        assert_eq!(space.guard(&workload)["phase"], "Outdated", "{target}");
        release(space, &target);
        until_eq(|| space.guard(&workload)["revision"].take(), 2);
        assert_eq!(space.get(&workload).pointer(field) == Some(&json!(true)), stays_suspended, "{target}");
    }
    let queued = object("kueue.x-k8s.io/v1beta2", "Workload", "job-queued", json!({}));
    until_eq(|| space.get(&queued)["spec"]["active"].take(), true);
}
