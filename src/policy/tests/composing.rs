//! `includeRecommended`, and a rule's `mode`, `maxRetries` and `otherwise`.

use std::sync::Arc;

use super::*;
use crate::{
    policy::{Policy, admission},
    records::Pod,
};

fn on_bad_image(rest: Value) -> Value {
    merged(on_cause("ImageUnavailable", "Fail"), rest)
}

fn on_rejection(rest: Value) -> Value {
    merged(on_cause("NodeRejectedPod", "Retry"), merged(json!({"name": "rejected"}), rest))
}

/// Fails a new pod through the webhook. Returns the rule that gave it a free retry.
fn fail_a_pod(world: &mut World, job: &Value, name: &str, status: Value, granted: u32) -> Option<String> {
    let before = world.wait(1).add_pod(job, name, json!({"phase": "Pending"}));
    let (store, after) = (world.store(), read::<Pod>(&merged(before.clone(), json!({"status": status}))));
    let mut facts = store.facts_above(store.owner(&after.meta).unwrap(), &world.access);
    store.list_retries_if_short(&mut facts, granted);
    let marks = admission::on_pod_end(&read(&before), &store.pod_facts(after), &facts, granted, world.now);
    let stored = match marks.retry.as_ref().zip(marks.cause) {
        Some(((rule, _), (cause, _))) => retried(status, cause.name(), rule, world.now),
        None => status,
    };
    world.edit(&key_of(&before), json!({"metadata": {"finalizers": null}, "status": stored}));
    marks.retry.map(|(rule, _)| rule.to_string())
}

fn guarded_job(spec: Value) -> (World, Value) {
    let (mut world, job) = started_job(enforce(spec), json!({"backoffLimit": 6}));
    world.decide(&job);
    (world, job)
}

#[test]
fn the_recommended_rules_follow_a_policy_s_own_only_when_it_asks() {
    let own = json!([on_bad_image(json!({"name": "infrastructure"}))]);
    let rows = [
        (json!({}), Some("infrastructure")),
        (json!({"includeRecommended": false}), None),
        (json!({"rules": own}), None),
        (json!({"rules": own, "includeRecommended": true}), Some("infrastructure-3")),
        (json!({"rules": [on_rejection(json!({}))], "includeRecommended": true}), Some("rejected")),
        (json!({"rules": [on_rejection(json!({"action": "Report"}))], "includeRecommended": true}), None),
    ];
    for (spec, expected) in rows {
        let (mut world, job) = guarded_job(spec.clone());
        assert_eq!(fail_a_pod(&mut world, &job, "a", rejected(), 0).as_deref(), expected, "{spec}");
    }
}

#[test]
fn a_rule_in_audit_is_recorded_and_the_others_apply_as_without_it() {
    for action in ["Report", "Retry", "Fail", "Park"] {
        let trial = on_rejection(json!({"action": action, "mode": "Audit"}));
        for (includes, retry) in [(true, Some("infrastructure")), (false, None)] {
            let (mut world, job) = guarded_job(json!({"rules": [trial], "includeRecommended": includes}));
            assert_eq!(fail_a_pod(&mut world, &job, "a", rejected(), 0).as_deref(), retry, "{action}");
            let decision = world.decide(&job);
            let outcomes = decision.status.history.iter().filter_map(|line| line.decision.as_ref());
            let tried: Vec<_> = outcomes.filter(|it| it.rule == "rejected").map(|it| it.outcome.to_string()).collect();
            assert_eq!(tried, ["Audited"], "{action}");
            assert!(!decision.actions.iter().any(|it| it.is_started_by_rule()), "{action}");
        }
    }
    for (later, expected) in [(vec![], "Audited"), (vec![on_bad_image(json!({"action": "Park"}))], "Park Delayed")] {
        let (mut world, job) =
            guarded_job(json!({"rules": ([vec![on_bad_image(json!({"mode": "Audit"}))], later].concat())}));
        world.add_pod(&job, "a", bad_image());
        world.decide(&job);
        let decision = world.wait(61).decide(&job);
        assert_eq!(outcome(&decision), expected);
        assert!(json!(decision.status.history).to_string().contains("since the rule is in Audit"));
    }
}

#[test]
fn a_rule_s_budget_runs_out_whether_or_not_the_guard_keeps_up_and_leaves_the_others_theirs() {
    for is_stored_between in [true, false] {
        let rules = json!([on_rejection(json!({"maxRetries": 2})), {"name": "exit", "match": {"causes": ["ExitedNonZero"]}, "action": "Retry"}]);
        let (mut world, job) = guarded_job(json!({"rules": rules}));
        let mut given = Vec::new();
        for (name, status) in
            [("a", rejected()), ("b", rejected()), ("c", rejected()), ("d", exited(1, &world.stamp()))]
        {
            given.push(fail_a_pod(&mut world, &job, name, status, 0).unwrap_or_default());
            if is_stored_between {
                world.decide(&job);
                world.objects.retain(|_, object| object["kind"] != "Pod");
            }
        }
        assert_eq!(given, ["rejected", "rejected", "", "exit"]);
        let history = json!(world.decide(&job).status.history).to_string();
        assert!(history.contains("maxRetries of 2 is used up"), "{history}");
    }
    let (mut world, job) = guarded_job(json!({"rules": [on_rejection(json!({"maxRetries": 2}))]}));
    assert_eq!(fail_a_pod(&mut world, &job, "a", rejected(), 2), None, "two more fail in the same moment");
}

#[test]
fn otherwise_follows_the_failure_after_the_last_free_retry_and_no_other() {
    for (otherwise, limit) in [("Fail", "maxRetries"), ("Park", "maxRetries"), ("Fail", "maxFreeRetries")] {
        let of_rule = json!({"otherwise": otherwise, "maxRetries": (limit == "maxRetries").then_some(1)});
        let spec =
            json!({"rules": [on_rejection(of_rule)], "maxFreeRetries": (limit == "maxFreeRetries").then_some(1)});
        let (mut world, job) = guarded_job(spec);
        fail_a_pod(&mut world, &job, "a", rejected(), 0).unwrap();
        assert!(!world.decide(&job).actions.iter().any(|it| it.is_started_by_rule()), "that was the last retry");
        fail_a_pod(&mut world, &job, "b", exited(1, &START.to_string()), 0);
        assert!(!world.decide(&job).actions.iter().any(|it| it.is_started_by_rule()), "the rule is not for this");
        assert_eq!(fail_a_pod(&mut world, &job, "c", rejected(), 0), None);
        assert_eq!(outcome(&world.decide(&job)), format!("{otherwise} Delayed"), "{limit}");
    }
}

#[test]
fn otherwise_does_not_follow_a_retry_that_was_only_missed() {
    let (mut world, job) = guarded_job(json!({"rules": [on_rejection(json!({"otherwise": "Fail"}))]}));
    Arc::make_mut(&mut world.access).authority = crate::policy::Authority::WithoutWebhooks;
    world.wait(1).add_pod(&job, "a", rejected());
    let decision = world.decide(&job);
    assert!(json!(decision.status.history).to_string().contains("Not free"));
    assert!(!decision.actions.iter().any(|it| name_of(it) == "Fail"));
}

#[test]
fn a_rule_that_an_earlier_one_always_comes_before_is_a_warning() {
    let rule = |criteria: Value, rest: Value| merged(json!({"match": criteria, "action": "Fail"}), rest);
    let (spec, image, none) = (json!({"classes": ["Spec"]}), json!({"causes": ["ImageUnavailable"]}), json!({}));
    let exit = json!({"exitCodes": {"operator": "In", "values": [7]}});
    let rows = [
        (&spec, &none, &image, &none, true),
        (&image, &none, &spec, &none, false),
        (&spec, &none, &image, &json!({"for": "5m"}), true),
        (&spec, &json!({"for": "5m"}), &image, &json!({"for": "1m"}), false),
        (&spec, &json!({"count": 2}), &image, &none, false),
        (&spec, &json!({"mode": "Audit"}), &image, &none, false),
        (&json!({"classes": ["Spec"], "kinds": ["Job"]}), &none, &image, &none, false),
        (&exit, &none, &exit, &json!({"count": 3, "action": "Park"}), true),
        (&exit, &none, &exit, &json!({"action": "Retry"}), false),
        (&json!({"roles": ["a"]}), &none, &json!({"roles": ["a"], "causes": ["Queued"]}), &none, false),
    ];
    for (first, of_first, second, of_second, expected) in rows {
        let rules = json!([rule(first.clone(), of_first.clone()), rule(second.clone(), of_second.clone())]);
        let policy = read::<Policy>(&enforce(json!({"rules": rules, "includeRecommended": true})));
        assert_eq!((&policy.error, policy.unreachable_rule.is_some()), (&None, expected), "{rules}");
    }
}

#[test]
fn otherwise_does_not_end_a_job_for_one_incident_that_takes_more_pods_than_there_are_retries() {
    let rule = on_rejection(json!({"maxRetries": 1, "otherwise": "Fail"}));
    let (mut world, job) = started_job(enforce(json!({"rules": [rule]})), json!({"parallelism": 2, "backoffLimit": 6}));
    let pods = ["a", "b"].map(|name| key_of(&world.add_pod(&job, name, running())));
    let now = world.wait(60).now;
    world.decide(&job);
    world.edit(&pods[0], json!({"status": retried(rejected(), "NodeRejectedPod", "rejected", now)}));
    world.edit(&pods[1], json!({"status": rejected()}));
    assert!(!outcome(&world.decide(&job)).contains("Fail"));
    world.wait(10).add_pod(&job, "c", rejected());
    assert_eq!(outcome(&world.decide(&job)), "Fail Delayed");
}

#[test]
fn a_rule_in_audit_runs_out_of_its_budget_and_shows_its_otherwise() {
    let rule = on_rejection(json!({"maxRetries": 1, "otherwise": "Fail", "mode": "Audit"}));
    let (mut world, job) = guarded_job(json!({"rules": [rule]}));
    for name in ["a", "b"] {
        fail_a_pod(&mut world, &job, name, rejected(), 0);
        assert!(!world.decide(&job).actions.iter().any(|it| it.is_started_by_rule()));
    }
    let decisions = world.decide(&job).status.history.into_iter().filter_map(|line| line.decision);
    let told: Vec<_> = decisions.map(|it| format!("{} {}", it.action, it.outcome)).collect();
    assert_eq!(told, ["Retry Audited", "Retry Skipped", "Fail Audited"]);
}
