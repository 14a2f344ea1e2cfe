use super::*;
use crate::policy::{Policy, facts::Meta};

#[test]
fn fields_are_anded_and_entries_ored() {
    let rows = [
        (json!({"classes": ["Spec", "Application"]}), true),
        (json!({"classes": ["Application"], "causes": ["OutOfMemory"]}), false),
        (json!({"podReasons": ["Odd*"]}), true),
        (json!({"podReasons": ["Odd"]}), false),
        (json!({"podConditions": [{"type": "example.com/Flagged"}]}), true),
        (json!({"podConditions": [{"type": "example.com/Flagged", "status": "False"}]}), false),
        (json!({"containerReasons": ["Err*"]}), true),
        (json!({"exitCodes": {"operator": "In", "values": [7]}, "containers": ["main"]}), true),
        (json!({"exitCodes": {"operator": "In", "values": [7]}, "containers": ["helper"]}), false),
        (json!({"exitCodes": {"operator": "NotIn", "values": [7]}}), false),
        (json!({"exitCodes": {"operator": "NotIn", "values": [1]}}), true),
        (json!({"containers": ["helper"]}), false),
        (json!({"roles": ["Worker"]}), true),
        (json!({"roles": ["Master"]}), false),
        (json!({"messagePatterns": ["^version \\d+ is too old$"]}), true),
        (json!({"messagePatterns": ["container's log"]}), false),
    ];
    for (criteria, expected) in rows {
        let (mut world, job) =
            started_job(enforce(json!({"rules": [{"match": criteria, "action": "Fail"}]})), json!({}));
        let ended = |name, code, reason| json!({"name": name, "state": {"terminated": {"exitCode": code, "reason": reason, "message": "version 2 is too old"}}});
        let status = json!({
            "phase": "Failed",
            "reason": "Oddity",
            "conditions": [{"type": "example.com/Flagged", "status": "True"}],
            "containerStatuses": [ended("main", 7, "Error"), ended("helper", 0, "Completed")],
        });
        let metadata = json!({"labels": {"training.kubeflow.org/replica-type": "worker"}});
        world.add(pod_of(&job, "p", json!({"metadata": metadata, "spec": {"containers": [{"name": "main"}, {"name": "helper"}]}, "status": status})));
        assert_eq!(outcome(&world.decide(&job)), if expected { "Fail Delayed" } else { "" }, "{criteria}");
    }
}

#[test]
fn class_waiting_matches_only_by_name() {
    for (criteria, expected) in
        [(json!({"messagePatterns": ["."]}), ""), (json!({"causes": ["WaitingForCapacity"]}), "Fail Delayed")]
    {
        let (mut world, job) =
            started_job(enforce(json!({"rules": [{"match": criteria, "action": "Fail"}]})), json!({}));
        let status = json!({"conditions": [{"type": "PodScheduled", "status": "False", "message": "no room"}]});
        world.add(pod_of(&job, "p", json!({"status": status})));
        assert_eq!(outcome(&world.wait(61).decide(&job)), expected);
    }
}

#[test]
fn the_first_rule_whose_for_is_met_decides_and_audit_only_records() {
    let rules = json!([
        merged(on_cause("ImageUnavailable", "Fail"), json!({"for": "5m"})),
        on_cause("ImageUnavailable", "Report")
    ]);
    for (mode, last) in [("Enforce", "Fail Delayed"), ("Audit", "Audited")] {
        let (mut world, job) = started_job(enforce(json!({"mode": mode, "rules": rules})), json!({}));
        world.add_pod(&job, "p", bad_image());
        assert_eq!(
            [0, 61, 239, 1].map(|seconds| outcome(&world.wait(seconds).decide(&job))),
            ["", "Taken", "Taken", last]
        );
    }
}

#[test]
fn the_next_look_is_when_the_next_clock_runs_out() {
    let (mut world, job) = started_job(
        enforce(json!({"rules": [merged(on_cause("ImageUnavailable", "Fail"), json!({"for": "5m"}))]})),
        json!({}),
    );
    world.add_pod(&job, "p", bad_image());
    assert_eq!(
        [0, 61].map(|seconds| world.wait(seconds).decide(&job).look_again),
        [Some(START + 61), Some(START + 301)]
    );
}

#[test]
fn count_wants_failures_in_a_row_and_remembers_pods_that_are_gone() {
    let rule = json!({"match": {"exitCodes": {"operator": "In", "values": [7]}}, "count": 3, "action": "Fail"});
    for (codes, fails_at) in [(vec![7, 7, 7], Some(2)), (vec![7, 7, 0, 7, 7], None), (vec![7, 1, 7, 7, 7], Some(4))] {
        let (mut world, job) = started_job(enforce(json!({"rules": [rule]})), json!({"completions": 9}));
        let acted = codes.iter().enumerate().position(|(at, code)| {
            let status = exited(*code, &world.wait(20).stamp());
            let pod = world.add_pod(&job, &format!("p{at}"), status);
            world.decide(&job);
            world.objects.remove(&key_of(&pod));
            !world.decide(&job).acts.is_empty()
        });
        assert_eq!(acted, fails_at, "{codes:?}");
    }
}

#[test]
fn a_job_that_has_got_over_a_failure_is_not_failed_for_it() {
    let rules = json!([on_cause("ExitedNonZero", "Fail")]);
    for audited_first in [false, true] {
        let (mut world, job) = started_job(enforce(json!({"mode": "Audit", "rules": rules})), json!({}));
        world.add_pod(&job, "old", exited(1, &world.stamp()));
        if audited_first {
            assert_eq!(outcome(&world.decide(&job)), "Audited");
        }
        world.wait(10).add_pod(&job, "new", running());
        world.add(enforce(json!({"rules": rules})));
        assert_eq!(world.decide(&job).acts, []);
    }
}

#[test]
fn a_pull_that_is_under_way_again_is_not_acted_on() {
    let (mut world, job) = started_job(enforce(json!({"rules": [on_cause("ImageUnavailable", "Fail")]})), json!({}));
    let pod = world.add_pod(&job, "p", bad_image());
    world.add_event(&pod, "Failed", "Failed to pull image \"a\": a: not found");
    world.wait(30).add_event(&pod, "Pulling", "");
    assert_eq!(outcome(&world.wait(600).decide(&job)), "Skipped");
    world.add_event(&pod, "BackOff", "");
    assert_eq!(outcome(&world.decide(&job)), "Fail Delayed");
}

#[test]
fn one_policy_applies_by_rank_then_priority_then_name() {
    let local = |name, spec| ours("JobPolicy", name, spec);
    let cluster = |name, spec| ours("ClusterJobPolicy", name, spec);
    let (ignored, invalid) =
        (json!({"jobwarden.dev/ignore": "true"}), json!({"rules": [{"match": {}, "action": "Fail"}]}));
    let rows = [
        (vec![cluster("a", json!({"priority": 9})), local("b", json!({}))], json!({}), "JobPolicy/b"),
        (
            vec![cluster("a", json!({"overridable": false})), local("b", json!({"priority": 9}))],
            json!({}),
            "ClusterJobPolicy/a",
        ),
        (vec![local("a", json!({})), local("b", json!({"priority": 1}))], json!({}), "JobPolicy/b"),
        (vec![local("b", json!({})), local("a", json!({}))], json!({}), "JobPolicy/a"),
        (vec![local("a", json!({"kinds": ["CronJob"]})), cluster("b", json!({}))], json!({}), "ClusterJobPolicy/b"),
        (vec![local("a", json!({"selector": {"matchLabels": {"team": "ml"}}}))], json!({}), ""),
        (vec![cluster("a", json!({"namespaceSelector": {"matchLabels": {"team": "ml"}}}))], json!({}), ""),
        (vec![cluster("a", json!({"mode": "Enforce"})), local("b", invalid)], json!({}), "JobPolicy/b"),
        (vec![local("a", json!({}))], ignored.clone(), ""),
        (vec![cluster("a", json!({"overridable": false}))], ignored, "ClusterJobPolicy/a"),
    ];
    for (policies, annotations, expected) in rows {
        let mut world = World::new(policies.clone());
        let job = world.add(merged(job("train", json!({})), json!({"metadata": {"annotations": annotations}})));
        assert_eq!(world.facts(&job).policy().label, expected, "{policies:?}");
    }
}

#[test]
fn a_run_takes_its_cron_jobs_policy_and_annotation_or_else_is_a_plain_job() {
    let rows = [
        (vec!["CronJob", "Job"], false, "JobPolicy/cronjob"),
        (vec!["Job"], false, "JobPolicy/job"),
        (vec!["CronJob", "Job"], true, ""),
    ];
    for (kinds, ignored, expected) in rows {
        let mut world =
            World::new(kinds.iter().map(|kind| ours("JobPolicy", &kind.to_lowercase(), json!({"kinds": [kind]}))));
        let annotations = json!({"jobwarden.dev/ignore": ignored.to_string()});
        let cron_job =
            world.add(merged(cron_job("nightly", json!({})), json!({"metadata": {"annotations": annotations}})));
        let run = world.add(run_of(&cron_job, "nightly-1"));
        assert_eq!(world.facts(&run).policy().label, expected);
    }
}

#[test]
fn an_invalid_policy_names_the_field_and_has_no_rules() {
    let with = |rule| json!({"rules": [on_cause("NodeLost", "Fail"), merged(on_cause("NodeLost", "Fail"), rule)]});
    let rows = [
        (with(json!({"match": {"causes": null}})), "spec.rules[1].match: it is empty"),
        (with(json!({"match": {"roles": []}})), "spec.rules[1].match.roles: it is empty"),
        (with(json!({"match": {"messagePatterns": ["("]}})), "spec.rules[1].match.messagePatterns[0]"),
        (with(json!({"match": {"messagePatterns": ["(a{999}){999}"]}})), "spec.rules[1].match.messagePatterns[0]"),
        (with(json!({"match": {"podReason": ["x"]}})), "spec.rules[1].match.podReason"),
        (with(json!({"for": "-1m"})), "spec.rules[1].for"),
        (with(json!({"count": 0})), "spec.rules[1].count"),
        (json!({"stuckAfter": "1d"}), "spec.stuckAfter"),
        (json!({"kinds": ["Pod"]}), "spec.kinds[0]"),
        (json!({"maxFreeRetries": -1}), "spec.maxFreeRetries"),
        (
            json!({"selector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}),
            "spec.selector.matchExpressions[0].values",
        ),
        (json!({"rules": vec![on_cause("NodeLost", "Fail"); 33]}), "spec.rules: there are 33"),
    ];
    for (spec, field) in rows {
        let policy = Policy::new(Meta::default(), &enforce(spec));
        assert!(policy.error.as_ref().is_some_and(|error| error.starts_with(field)), "{field}: {:?}", policy.error);
        assert!(policy.rules.is_empty() && !policy.enforces());
    }
}
