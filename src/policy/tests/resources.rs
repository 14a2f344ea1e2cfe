use super::*;

fn assess(resources: Value, pod: Value, limits: Vec<Value>) -> Value {
    let spec = json!({"suspend": true, "parallelism": 3, "template": merged(template(json!({"resources": resources})), json!({"spec": pod}))});
    let (mut world, job) = started_job(enforce(json!({})), spec);
    limits.into_iter().for_each(|limit| drop(world.add(limit)));
    world.decide(&job);
    json!(world.wait(61).decide(&job).status)
}

#[test]
fn a_limit_is_copied_into_a_missing_request_before_defaults_apply_and_overhead_is_added() {
    let range = limit_range("l", json!({"default": {"cpu": 4, "memory": "1Gi"}, "defaultRequest": {"cpu": "100m"}}));
    let class = object("node.k8s.io/v1", "RuntimeClass", "kata", json!({"overhead": {"podFixed": {"cpu": "250m"}}}));
    let status = assess(json!({"limits": {"cpu": 0.5}}), json!({"runtimeClassName": "kata"}), vec![range, class]);
    assert_eq!(status["resources"]["total"], json!({"cpu": "2250m", "memory": "3Gi"}));
}

#[test]
fn a_quota_counts_only_within_its_scopes() {
    let class = |operator| json!({"scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": operator, "values": ["high"]}]}});
    let rows = [
        (json!({}), json!({}), true),
        (json!({"scopes": ["Terminating"]}), json!({}), false),
        (json!({"scopes": ["Terminating"]}), json!({"activeDeadlineSeconds": 60}), true),
        (json!({"scopes": ["NotTerminating", "NotBestEffort"]}), json!({}), true),
        (json!({"scopes": ["BestEffort"]}), json!({}), false),
        (class("In"), json!({"priorityClassName": "high"}), true),
        (class("In"), json!({"priorityClassName": "low"}), false),
        (class("NotIn"), json!({}), false),
        (json!({"hard": {"requests.cpu": 2}}), json!({}), false),
    ];
    for (spec, pod, exceeds) in rows {
        let quota = object(
            "v1",
            "ResourceQuota",
            "q",
            json!({"spec": merged(json!({"hard": {"requests.cpu": 1}}), spec.clone())}),
        );
        let status = assess(json!({"requests": {"cpu": 2}}), pod, vec![quota]);
        assert_eq!(verdict(&status), if exceeds { "Stuck/ExceedsQuota" } else { "Waiting/Suspended" }, "{spec}");
    }
}

#[test]
fn conflicting_defaults_are_a_violation_only_if_every_order_is() {
    let rows = [
        (json!({}), "ConflictingLimitRanges"),
        (json!({"cpu": "1500m"}), "ConflictingLimitRanges"),
        (json!({"cpu": 3}), "LimitRangeViolated"),
    ];
    for (requests, reason) in rows {
        let ranges = [("a", 1), ("b", 2)].map(|(name, cpu)| limit_range(name, json!({"default": {"cpu": cpu}})));
        let status = assess(json!({"requests": requests}), json!({}), ranges.into());
        assert_eq!(condition(&status, "ResourcesValid")["reason"], reason);
    }
}

#[test]
fn a_running_job_gets_the_condition_only_until_a_replacement_is_refused() {
    let (mut world, job) = started_job(
        enforce(json!({})),
        json!({"parallelism": 2, "template": template(json!({"resources": {"limits": {"cpu": 2}}}))}),
    );
    world.add_pod(&job, "p", running());
    let range = world.add(limit_range("tight", json!({"max": {"cpu": 1}})));
    let status = json!(world.wait(600).decide(&job).status);
    let message = "LimitRange \"tight\" has a max of 1 for cpu per Container, but container \"main\" has a limit of 2";
    assert!(
        verdict(&status) == "Running" && text(&condition(&status, "ResourcesValid")["message"]).starts_with(message),
        "{status}"
    );
    world.add_event(
        &job,
        "FailedCreate",
        "pods \"p2\" is forbidden: maximum cpu usage per Container is 1, but limit is 2",
    );
    assert_eq!(world.wait(61).verdict(&job), "Stuck/LimitRangeViolated");
    world.objects.remove(&key_of(&range));
    assert_eq!(world.verdict(&job), "Running");
}
