//! Lost time: `jobwarden report`, and the counters.

use super::*;

const GPU: &str = "nvidia.com/gpu";

fn hours_ago(hours: i64) -> String {
    format!("{:.0}", jiff::Timestamp::now() - jiff::SignedDuration::from_hours(hours))
}

/// Its TTL deletes it as soon as it ends.
fn gpu_job(space: &Space, name: &str, gpus: u32) -> Value {
    let template = template(json!({"resources": {"limits": {GPU: gpus, "memory": "64Gi"}}}));
    let spec = json!({"template": template, "ttlSecondsAfterFinished": 0});
    space.create(job(name, merged(spec, space.on_node())))
}

/// The status of a pod that ran from so many hours ago until so many.
fn ran(from: i64, until: i64, code: i32, reason: &str) -> Value {
    let exit =
        json!({"exitCode": code, "reason": reason, "startedAt": hours_ago(from), "finishedAt": hours_ago(until)});
    let phase = if code == 0 { "Succeeded" } else { "Failed" };
    merged(in_state(phase, json!({"terminated": exit})), json!({"startTime": hours_ago(from)}))
}

fn report(cluster: &Cluster, flags: &str) -> Value {
    attempt(&mut cluster.jobwarden(&format!("report -o json {flags}")), "").unwrap().parse().unwrap()
}

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!((found - expected).abs() <= expected / 100.0, "{found} is not within 1% of {expected}");
}

#[test]
fn a_scripted_week_is_reported_and_counted_once_across_a_failover() {
    let cluster = Cluster::boot();
    let install = cluster.install("--set defaultPolicy=false");
    let mut first = install.start("--lease-duration=10s");
    let [ml, ci] = ["ml", "ci"].map(|name| cluster.space(name));
    for space in [&ml, &ci] {
        space.node("True");
        space.policy(enforce(json!({"keepFor": "14d", "stuckAfter": "1s"})));
    }
    let is_kept = |space: &Space, job: &Value| space.guard(job)["workloadDeleted"].is_string();
    let run_to_its_end = |space: &Space, job: &Value, status: Value| {
        until(|| space.guard(job), Value::is_object);
        space.play(job, status);
        until_eq(|| is_kept(space, job), true);
    };
    // Of these 10 hours on 2 GPUs, 4 are within the week.
    run_to_its_end(&ml, &gpu_job(&ml, "early", 2), ran(174, 164, 1, "Error"));
    run_to_its_end(&ml, &gpu_job(&ml, "greedy", 8), ran(100, 95, 137, "OOMKilled"));
    run_to_its_end(&ci, &gpu_job(&ci, "healthy", 8), ran(90, 10, 0, "Completed"));
    let evicted = gpu_job(&ml, "evicted", 4);
    let eviction = json!({"reason": "Evicted", "message": "The node was low on resource: memory."});
    ml.play(&evicted, merged(ran(60, 57, 137, "Error"), eviction));
    until_eq(|| ml.guard(&evicted)["freeRetries"].take(), 1);
    let stuck = gpu_job(&ci, "stuck", 1);
    ci.play(&stuck, merged(bad_image(), json!({"startTime": hours_ago(30)})));
    let since: jiff::Timestamp = text(&ci.await_verdict(&stuck, "Stuck/ImageUnavailable")["since"]).parse().unwrap();

    let failed_hours =
        |operator: &Operator| operator.metric("lost_resource_seconds_total", &[GPU, "FailedAttempt"]) / 3600.0;
    until(|| failed_hours(&first), |hours| *hours > 71.0);
    assert_near(failed_hours(&first), 20.0 + 40.0 + 12.0);
    let second = install.start("--lease-duration=10s");
    first.kill();
    second.await_leading();
    // Under `keepFor`, a canary's guard could be kept, and would show in the report.
    cluster.space("canaries").catch_up();
    assert_eq!(failed_hours(&second), 0.0, "the pod of `evicted` is still there, and is counted already");
    run_to_its_end(&ml, &evicted, ran(50, 48, 1, "Error"));
    until(|| failed_hours(&second), |hours| *hours > 0.0);
    assert_near(failed_hours(&second), 8.0);
    assert_eq!(second.metric("workload_failures_total", &[]), 1.0);

    let week = report(&cluster, "-A --by cause");
    let of_cause = |cause: &str| items(&week["rows"]).iter().find(|row| row["cause"] == cause).expect(cause);
    for (cause, expected) in [("ExitedNonZero", 8.0 + 8.0), ("OutOfMemory", 40.0), ("NodePressure", 12.0)] {
        row(cause, || assert_near(of_cause(cause)["failedAttemptHours"][GPU].as_f64().unwrap(), expected));
    }
    assert_near(week["total"]["failedAttemptHours"]["memory"].as_f64().unwrap(), 64.0 * (4.0 + 5.0 + 3.0 + 2.0));
    assert_eq!((&week["total"]["freeRetries"], &week["total"]["failures"]), (&json!(1), &json!(4)));
    let until: jiff::Timestamp = text(&week["until"]).parse().unwrap();
    let held = of_cause("ImageUnavailable")["heldWhileStuckHours"][GPU].as_f64().unwrap();
    assert_near(held, until.duration_since(since).as_secs_f64() / 3600.0);
    assert_eq!(week["evidence"]["deleted"], 4);
    assert_eq!(report(&cluster, "-n ci")["total"]["failures"], 0);
}

#[test]
fn a_week_in_audit_predicts_the_workloads_that_the_same_week_saves_in_enforce() {
    let evicted = || {
        merged(
            ran(60, 57, 137, "Error"),
            json!({"reason": "Evicted", "message": "The node was low on resource: memory."}),
        )
    };
    let (bug, success) = (ran(50, 48, 1, "Error"), ran(40, 30, 0, "Completed"));
    // Each Job's `backoffLimit`, and what becomes of its pods for as long as it makes more.
    let week = [
        ("evicted", 0, vec![evicted(), success.clone()]),
        ("rejected", 0, vec![rejected(), success.clone()]),
        ("has-retries", 1, vec![evicted(), success.clone()]),
        ("buggy", 0, vec![bug]),
        ("greedy", 0, vec![ran(100, 95, 137, "OOMKilled")]),
        ("healthy", 0, vec![success]),
    ];
    let [audit, enforce] = ["Audit", "Enforce"].map(|mode| {
        let space = space(&format!("week-in-{}", mode.to_lowercase()));
        space.node("True");
        space.policy(ours("JobPolicy", "policy", json!({"mode": mode, "keepFor": "14d"})));
        let play = |(name, limit, pods): &(&str, u32, Vec<Value>)| {
            let stays = *name == "rejected";
            let spec = json!({"backoffLimit": limit, "ttlSecondsAfterFinished": (!stays).then_some(0), "template": template(json!({"resources": {"limits": {GPU: 2}}}))});
            let job = space.create(job(name, merged(spec, space.on_node())));
            until(|| space.guard(&job), Value::is_object);
            let tries = if mode == "Audit" { *limit as usize + 1 } else { pods.len() };
            pods.iter().take(tries).for_each(|status| drop(space.play(&job, status.clone())));
            until(|| space.guard(&job), |guard| guard[if stays { "rescue" } else { "workloadDeleted" }].is_string());
        };
        std::thread::scope(|scope| week.iter().for_each(|script| drop(scope.spawn(|| play(script)))));
        space
    });
    let names = |space: &Space, flags: &str, list: &str| {
        let found = report(space.cluster, &format!("-n {} {flags}", space.name));
        let mut names: Vec<_> =
            items(&found["rescues"][list]).iter().map(|it| text(&it["workload"]).to_owned()).collect();
        names.sort();
        names
    };
    assert_eq!(names(&audit, "", "savable"), ["job/evicted", "job/rejected"]);
    assert_eq!(names(&enforce, "", "saved"), names(&audit, "", "savable"));
    assert!(names(&enforce, "", "savable").is_empty() && names(&audit, "", "saved").is_empty());
    assert_eq!(
        names(&audit, "--policy examples/more-memory.yaml", "savable"),
        ["job/evicted", "job/greedy", "job/rejected"]
    );

    let tried = report(enforce.cluster, &format!("-n {} --policy examples/more-memory.yaml", enforce.name));
    assert_eq!([&tried["total"]["freeRetries"], &tried["rescues"]["succeededAfterFreeRetry"]], [3, 3]);

    let found = report(audit.cluster, &format!("-n {} --actions", audit.name));
    assert_near(found["rescues"]["savableHours"][GPU].as_f64().unwrap(), 6.0);
    assert_near(shared().1.metric("savable_resource_seconds_total", &[GPU, &audit.name]) / 3600.0, 6.0);
    assert_eq!(shared().1.metric("rescues_total", &["Saved", &enforce.name]), 2.0);
    // The evictions are dated before the policies, and of those only a webhook's retry is on record.
    assert_eq!(items(&found["actions"]).iter().map(|it| text(&it["outcome"])).collect::<Vec<_>>(), ["Audited"]);
    let taken = report(enforce.cluster, &format!("-n {} --actions", enforce.name));
    let actions: Vec<_> = items(&taken["actions"]).iter().map(|it| (text(&it["time"]), text(&it["outcome"]))).collect();
    assert!(actions.len() == 3 && actions.is_sorted_by(|a, b| a.0 >= b.0), "{actions:?}");
    assert!(actions.iter().all(|(_, outcome)| *outcome == "Taken"), "{actions:?}");
}
