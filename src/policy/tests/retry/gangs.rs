//! What becomes of a JobSet when the infrastructure takes one of its workers.

use super::*;

struct Row {
    name: &'static str,
    policy: Value,
    set: Value,
    job: Value,
    /// The status of the set's other Job, whose role is `driver`.
    driver: Value,
    pod: Value,
    /// The status of a pod of the driver's, which was written before the worker's.
    peer: Value,
    node_ready: &'static str,
    is_train_job: bool,
    expected: &'static str,
}

fn base() -> Row {
    let empty = json!({});
    Row {
        name: "",
        policy: empty.clone(),
        set: empty.clone(),
        job: empty.clone(),
        driver: empty,
        pod: drained(running()),
        peer: running(),
        node_ready: "True",
        is_train_job: false,
        expected: "",
    }
}

/// The set, a second after the worker was lost.
fn world_of(row: &Row) -> (World, Value) {
    let mut world = World::new([enforce(row.policy.clone())]);
    world.set_node(row.node_ready);
    let roles = ["workers", "driver"].map(|name| json!({"name": name, "template": {"spec": job_spec(json!({}))}}));
    let spec = json!({"spec": {"replicatedJobs": roles, "failurePolicy": {"maxRestarts": 1}}});
    let train_job =
        row.is_train_job.then(|| world.add(object("trainer.kubeflow.org/v1alpha1", "TrainJob", "set", json!({}))));
    let set = object("jobset.x-k8s.io/v1alpha2", "JobSet", "set", merged(spec, row.set.clone()));
    let set = world.add(train_job.iter().fold(set, |set, owner| owned_by(owner, set)));
    let member = |role: &str, rest: Value| {
        let labels = json!({"jobset.sigs.k8s.io/replicatedjob-name": role, "jobset.sigs.k8s.io/restart-attempt": "0"});
        let job = merged(job(role, json!({"completions": 1})), json!({"metadata": {"labels": labels}}));
        owned_by(&set, merged(job, rest))
    };
    let workers = world.add(member("workers", row.job.clone()));
    let driver = world.add(member("driver", json!({"status": row.driver})));
    world.add_pod(&driver, "peer", row.peer.clone());
    let pod = world.add_pod(&workers, "p", json!({}));
    world.edit(&key_of(&pod), row.pod.clone());
    world.wait(1);
    (world, train_job.unwrap_or(set))
}

fn check(rows: impl IntoIterator<Item = Row>) {
    for row in rows {
        let (mut world, set) = world_of(&row);
        assert_eq!(world.rescue(&set), row.expected, "{}", row.name);
    }
}

#[test]
fn a_worker_that_exited_0_when_an_earlier_attempt_was_drained_is_no_finished_work() {
    let again = json!({"metadata": {"labels": {"jobset.sigs.k8s.io/restart-attempt": "1"}}});
    let set = json!({"spec": {"failurePolicy": {"maxRestarts": 0}}, "status": {"restarts": 1}});
    let exited_when_told = drained(merged(exited(0, &START.to_string()), json!({"phase": "Succeeded"})));
    let rows = [
        ("its Job is yet to be made anew", "driver", json!({}), "RestartGang"),
        ("its Job has been made anew", "workers", json!({"metadata": {"uid": "earlier"}}), "RestartGang"),
        ("it is of this attempt", "workers", json!({}), "Untrack"),
    ];
    for (name, role, as_it_was, expected) in rows {
        let (mut world, set) = world_of(&Row { set: set.clone(), job: again.clone(), ..base() });
        let owner = merged(world.objects[&key_of(&job(role, json!({})))].clone(), as_it_was);
        let pod = world.add_pod(&owner, "old", json!({}));
        world.edit(&key_of(&pod), merged(exited_when_told.clone(), json!({"metadata": {"finalizers": null}})));
        assert_eq!(world.rescue(&set), expected, "{name}");
    }
}

fn with_rule(rule: Value) -> Value {
    json!({"spec": {"failurePolicy": {"rules": [rule]}}})
}

fn ended(r#type: &str, reason: &str, at: i64) -> Value {
    json!({"conditions": [{"type": r#type, "status": "True", "reason": reason, "lastTransitionTime": START + at}]})
}

#[test]
fn it_restarts_only_for_a_worker_that_had_started_and_would_fail_its_job() {
    let at = START.to_string();
    let evicted =
        merged(exited(137, &at), json!({"reason": "Evicted", "message": "The node was low on resource: memory."}));
    check([
        Row { name: "a drained worker", expected: "RestartGang", ..base() },
        Row {
            name: "a worker that its kubelet evicted",
            pod: json!({"status": evicted}),
            expected: "RestartGang",
            ..base()
        },
        Row { name: "a TrainJob's drained worker", is_train_job: true, expected: "RestartGang", ..base() },
        Row { name: "a worker with a bug", pod: json!({"status": exited(1, &at)}), ..base() },
        Row {
            name: "a worker that had not started",
            pod: drained(json!({"phase": "Pending"})),
            expected: "Untrack",
            ..base()
        },
        Row {
            name: "a Job with retries left",
            job: json!({"spec": {"backoffLimit": 1}}),
            expected: "Untrack",
            ..base()
        },
        Row {
            name: "a Job whose retries are used",
            job: json!({"spec": {"backoffLimit": 1}, "status": {"failed": 1}}),
            expected: "RestartGang",
            ..base()
        },
        Row { name: "Audit", policy: json!({"mode": "Audit"}), ..base() },
        Row { name: "no budget", policy: json!({"maxFreeRetries": 0}), ..base() },
        Row { name: "a set that has restarted since", set: json!({"status": {"restarts": 1}}), ..base() },
        Row {
            name: "a suspended set only keeps its Job",
            set: json!({"spec": {"suspend": true}}),
            expected: "Untrack",
            ..base()
        },
        Row {
            name: "a set with a Job that failed first",
            driver: ended("Failed", "BackoffLimitExceeded", -5),
            ..base()
        },
    ]);
}

#[test]
fn finished_work_is_done_again_only_where_its_author_asked_for_restarts() {
    let completed = || merged(ended("Complete", "", -5), json!({"succeeded": 1}));
    let target = |role: &str| json!({"spec": {"successPolicy": {"operator": "All", "targetReplicatedJobs": [role]}}});
    let no_policy = || json!({"spec": {"failurePolicy": null}});
    check([
        Row { name: "a completed Job beside a failure policy", driver: completed(), expected: "RestartGang", ..base() },
        Row { name: "the success policy's target has completed", set: target("driver"), driver: completed(), ..base() },
        Row {
            name: "its target has not",
            set: target("workers"),
            driver: completed(),
            expected: "RestartGang",
            ..base()
        },
        Row {
            name: "any Job is enough",
            set: json!({"spec": {"successPolicy": {"operator": "Any"}}}),
            driver: completed(),
            ..base()
        },
        Row {
            name: "no restart allowed, and a completed Job",
            set: json!({"spec": {"failurePolicy": {"maxRestarts": 0}}}),
            driver: completed(),
            expected: "Untrack",
            ..base()
        },
        Row {
            name: "a target with a success policy of its own has a success",
            set: target("workers"),
            job: json!({"spec": {"completions": 2, "successPolicy": {"rules": []}}, "status": {"succeeded": 1}}),
            ..base()
        },
        Row { name: "no failure policy", set: no_policy(), expected: "RestartGang", ..base() },
        Row {
            name: "no failure policy and a completed Job",
            set: no_policy(),
            driver: completed(),
            expected: "Untrack",
            ..base()
        },
    ]);
}

#[test]
fn a_rule_of_the_job_sets_own_wins() {
    let fail_if = |field: &str, value: &str| with_rule(json!({"action": "FailJobSet", field: [value]}));
    check([
        Row { name: "FailJobSet", set: with_rule(json!({"action": "FailJobSet"})), ..base() },
        Row { name: "RestartJob", set: with_rule(json!({"action": "RestartJob"})), ..base() },
        Row {
            name: "a restart that is free already",
            set: with_rule(json!({"action": "RestartJobSetAndIgnoreMaxRestarts"})),
            ..base()
        },
        Row {
            name: "RestartJobSet",
            set: with_rule(json!({"action": "RestartJobSet"})),
            expected: "RestartGang",
            ..base()
        },
        Row { name: "a rule for its reason", set: fail_if("onJobFailureReasons", "BackoffLimitExceeded"), ..base() },
        Row { name: "a rule for its message", set: fail_if("onJobFailureMessagePatterns", "backoff l.mit"), ..base() },
        Row {
            name: "a rule for another reason",
            set: fail_if("onJobFailureReasons", "DeadlineExceeded"),
            expected: "RestartGang",
            ..base()
        },
        Row {
            name: "a rule for another role",
            set: fail_if("targetReplicatedJobs", "driver"),
            expected: "RestartGang",
            ..base()
        },
    ]);
}

#[test]
fn a_worker_that_its_job_waits_for_is_judged_by_how_it_ends_unless_its_node_is_lost() {
    let late = || json!({"spec": {"podReplacementPolicy": "Failed"}});
    let on_143 = |action: &str| json!({"spec": {"podFailurePolicy": {"rules": [{"action": action, "onExitCodes": {"operator": "In", "values": [143]}}]}}});
    let stopped = |code| drained(exited(code, &(START + 1).to_string()));
    check([
        Row { name: "it is still terminating", job: late(), ..base() },
        Row { name: "it succeeds", job: late(), pod: stopped(0), ..base() },
        Row { name: "it fails", job: late(), pod: stopped(143), expected: "RestartGang", ..base() },
        Row { name: "its Job ignores that", job: on_143("Ignore"), pod: stopped(143), ..base() },
        Row { name: "its Job fails on that", job: on_143("FailJob"), pod: stopped(143), ..base() },
        Row { name: "it can never end", job: late(), node_ready: "Unknown", expected: "RestartGang", ..base() },
    ]);
}

#[test]
fn a_lost_index_restarts_the_set_only_if_it_would_fail_its_job_at_once() {
    let annotations =
        json!({"batch.kubernetes.io/job-completion-index": "9", "batch.kubernetes.io/job-index-failure-count": "0"});
    let row = |name, max: Option<u32>, failed: &str, expected| Row {
        name,
        job: json!({"spec": {"backoffLimit": null, "backoffLimitPerIndex": 0, "maxFailedIndexes": max}, "status": {"failedIndexes": failed}}),
        pod: merged(drained(running()), json!({"metadata": {"annotations": annotations}})),
        expected,
        ..base()
    };
    let fail_on_it = with_rule(json!({"action": "FailJobSet", "onJobFailureReasons": ["MaxFailedIndexesExceeded"]}));
    check([
        row("any number may fail", None, "0", "Untrack"),
        row("one more may fail", Some(5), "1,3-5", "Untrack"),
        row("no more may fail", Some(4), "1,3-5", "RestartGang"),
        Row { set: fail_on_it, ..row("the set's own rule", Some(0), "", "") },
    ]);
}

#[test]
fn a_failure_of_the_applications_own_is_not_wiped_out_by_a_restart() {
    let exit_1_at = |seconds: i64| exited(1, &(START + seconds).to_string());
    let evicted_long_ago = merged(
        exited(137, &(START + -600).to_string()),
        json!({"reason": "Evicted", "message": "The node was low on resource: memory."}),
    );
    check([
        Row { name: "a peer exits 1 earlier in the same second", peer: exit_1_at(0), ..base() },
        Row { name: "a peer exits 1 afterwards, as a victim", peer: exit_1_at(1), expected: "RestartGang", ..base() },
        Row {
            name: "the Job has failed long after this pod did",
            job: json!({"status": ended("Failed", "BackoffLimitExceeded", 0)}),
            pod: json!({"metadata": {"finalizers": null}, "status": evicted_long_ago}),
            ..base()
        },
    ]);
}

#[test]
fn after_a_restart_of_the_sets_own_a_pod_on_a_lost_node_is_deleted_when_kubernetes_would_give_it_up() {
    let rows = [("Enforce", 60, false), ("Enforce", 300, true), ("Audit", 300, false)];
    for (mode, waited, expected) in rows {
        let set = json!({"status": {"restarts": 1}});
        let (mut world, set) = world_of(&Row { policy: json!({"mode": mode}), set, node_ready: "Unknown", ..base() });
        let outcome = outcome(&world.wait(waited).decide(&set));
        assert_eq!(outcome.contains("ForceDelete"), expected, "{mode}, after {waited} s: {outcome}");
    }
}

#[test]
fn a_restart_is_counted_once() {
    let restart = json!({"type": "jobwarden.dev/FreeRestart", "status": "True", "reason": "Disrupted", "lastTransitionTime": START});
    let (mut world, set) =
        world_of(&Row { set: json!({"status": {"restarts": 1, "conditions": [restart]}}), ..base() });
    for _ in 0..2 {
        assert_eq!(world.decide(&set).status.free_retries, 1);
    }
}

#[test]
fn its_retries_are_not_protected_where_a_rule_of_its_own_decides() {
    for (action, expected) in [("RestartJobSet", "Protected"), ("FailJobSet", "OwnFailurePolicy")] {
        let row = Row { set: with_rule(json!({"action": action})), pod: json!({"status": running()}), ..base() };
        let (mut world, set) = world_of(&row);
        assert_eq!(condition(&json!(world.decide(&set).status), "RetriesProtected")["reason"], expected);
    }
}
