use super::*;
use crate::{
    api::Mode,
    policy::{Authority, Policy},
    records::Kind,
};

#[test]
fn fields_are_anded_and_entries_ored() {
    let rows = [
        ("one of two classes is enough", json!({"classes": ["Spec", "Application"]}), true),
        (
            "a class does not make up for the wrong cause",
            json!({"classes": ["Application"], "causes": ["OutOfMemory"]}),
            false,
        ),
        ("a pod reason matches by a pattern", json!({"podReasons": ["Odd*"]}), true),
        ("a pod reason does not match by a bare prefix", json!({"podReasons": ["Odd"]}), false),
        ("a condition is wanted True by default", json!({"podConditions": [{"type": "example.com/Flagged"}]}), true),
        (
            "a condition with another status does not match",
            json!({"podConditions": [{"type": "example.com/Flagged", "status": "False"}]}),
            false,
        ),
        ("a container reason matches by a pattern", json!({"containerReasons": ["Err*"]}), true),
        (
            "an exit code matches in the named container",
            json!({"exitCodes": {"operator": "In", "values": [7]}, "containers": ["main"]}),
            true,
        ),
        (
            "an exit code does not match in another container",
            json!({"exitCodes": {"operator": "In", "values": [7]}, "containers": ["helper"]}),
            false,
        ),
        (
            "NotIn matches neither a listed code nor a success",
            json!({"exitCodes": {"operator": "NotIn", "values": [7]}}),
            false,
        ),
        ("NotIn matches a code that is not listed", json!({"exitCodes": {"operator": "NotIn", "values": [1]}}), true),
        ("a container that succeeded does not match", json!({"containers": ["helper"]}), false),
        ("a role matches whatever its case", json!({"roles": ["Worker"]}), true),
        ("another role does not match", json!({"roles": ["Master"]}), false),
        (
            "a message pattern matches the container's own message",
            json!({"messagePatterns": ["^version \\d+ is too old$"]}),
            true,
        ),
        ("a message pattern does not match our advice", json!({"messagePatterns": ["container's log"]}), false),
    ];
    for (name, criteria, expected) in rows {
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
        assert_eq!(outcome(&world.decide(&job)), if expected { "Fail Delayed" } else { "" }, "{name}");
    }
}

#[test]
fn class_waiting_matches_only_by_name() {
    let rows = [
        ("a pattern that fits any message does not match a wait", json!({"messagePatterns": ["."]}), ""),
        ("a rule that names the cause matches a wait", json!({"causes": ["WaitingForCapacity"]}), "Fail Delayed"),
    ];
    for (name, criteria, expected) in rows {
        let (mut world, job) =
            started_job(enforce(json!({"rules": [{"match": criteria, "action": "Fail"}]})), json!({}));
        let status = json!({"conditions": [{"type": "PodScheduled", "status": "False", "message": "no room"}]});
        world.add(pod_of(&job, "p", json!({"status": status})));
        assert_eq!(outcome(&world.wait(61).decide(&job)), expected, "{name}");
    }
}

#[test]
fn the_first_rule_whose_for_is_met_decides_and_audit_only_records() {
    let rules = json!([
        merged(on_cause("ImageUnavailable", "Fail"), json!({"for": "5m"})),
        on_cause("ImageUnavailable", "Report")
    ]);
    let rows = [
        ("Enforce fails the Job once the first rule is due", "Enforce", "Fail Delayed"),
        ("Audit only records the first rule", "Audit", "Audited"),
    ];
    for (name, mode, last) in rows {
        let (mut world, job) = started_job(enforce(json!({"mode": mode, "rules": rules})), json!({}));
        world.add_pod(&job, "p", bad_image());
        assert_eq!(
            [0, 61, 239, 1].map(|seconds| outcome(&world.wait(seconds).decide(&job))),
            ["", "Taken", "Taken", last],
            "{name}"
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
        [0, 61].map(|seconds| world.wait(seconds).decide(&job).requeue_at),
        [Some(START + 61), Some(START + 301)]
    );
}

#[test]
fn count_wants_failures_in_a_row_and_remembers_pods_that_are_gone() {
    let rule = json!({"match": {"exitCodes": {"operator": "In", "values": [7]}}, "count": 3, "action": "Fail"});
    let rows = [
        ("the third failure in a row fails the Job", vec![7, 7, 7], Some(2)),
        ("a success starts the count again", vec![7, 7, 0, 7, 7], None),
        ("another exit code starts the count again", vec![7, 1, 7, 7, 7], Some(4)),
    ];
    for (name, codes, fails_at) in rows {
        let (mut world, job) = started_job(enforce(json!({"rules": [rule]})), json!({"completions": 9}));
        let acted = codes.iter().enumerate().position(|(at, code)| {
            let status = exited(*code, &world.wait(20).stamp());
            let pod = world.add_pod(&job, &format!("p{at}"), status);
            world.decide(&job);
            world.objects.remove(&key_of(&pod));
            !world.decide(&job).actions.is_empty()
        });
        assert_eq!(acted, fails_at, "{name}");
    }
}

#[test]
fn a_job_that_has_got_over_a_failure_is_not_failed_for_it() {
    let rules = json!([on_cause("ExitedNonZero", "Fail")]);
    let rows = [("a failure that was never seen is over", false), ("a failure that was audited is over", true)];
    for (name, audited_first) in rows {
        let (mut world, job) = started_job(enforce(json!({"mode": "Audit", "rules": rules})), json!({}));
        world.add_pod(&job, "old", exited(1, &world.stamp()));
        if audited_first {
            assert_eq!(outcome(&world.decide(&job)), "Audited", "{name}");
        }
        world.wait(10).add_pod(&job, "new", running());
        world.add(enforce(json!({"rules": rules})));
        assert_eq!(world.decide(&job).actions, [], "{name}");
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
        (
            "a local policy beats a cluster policy of any priority",
            vec![cluster("a", json!({"priority": 9})), local("b", json!({}))],
            json!({}),
            "JobPolicy/b",
        ),
        (
            "a cluster policy that is not overridable beats a local one",
            vec![cluster("a", json!({"overridable": false})), local("b", json!({"priority": 9}))],
            json!({}),
            "ClusterJobPolicy/a",
        ),
        (
            "the higher priority wins within a rank",
            vec![local("a", json!({})), local("b", json!({"priority": 1}))],
            json!({}),
            "JobPolicy/b",
        ),
        ("the first name wins a tie", vec![local("b", json!({})), local("a", json!({}))], json!({}), "JobPolicy/a"),
        (
            "a policy for another kind is passed over",
            vec![local("a", json!({"kinds": ["CronJob"]})), cluster("b", json!({}))],
            json!({}),
            "ClusterJobPolicy/b",
        ),
        (
            "a policy that selects other labels does not apply",
            vec![local("a", json!({"selector": {"matchLabels": {"team": "ml"}}}))],
            json!({}),
            "",
        ),
        (
            "a policy that selects other namespaces does not apply",
            vec![cluster("a", json!({"namespaceSelector": {"matchLabels": {"team": "ml"}}}))],
            json!({}),
            "",
        ),
        (
            "an invalid local policy still shields from the cluster's",
            vec![cluster("a", json!({"mode": "Enforce"})), local("b", invalid)],
            json!({}),
            "JobPolicy/b",
        ),
        ("the ignore annotation opts out", vec![local("a", json!({}))], ignored.clone(), ""),
        (
            "the ignore annotation does not escape a policy that is not overridable",
            vec![cluster("a", json!({"overridable": false}))],
            ignored,
            "ClusterJobPolicy/a",
        ),
    ];
    for (name, policies, annotations, expected) in rows {
        let mut world = World::new(policies);
        let job = world.add(merged(job("train", json!({})), json!({"metadata": {"annotations": annotations}})));
        assert_eq!(world.facts(&job).policy().label, expected, "{name}");
    }
}

#[test]
fn a_run_takes_its_cron_jobs_policy_and_annotation_or_else_is_a_plain_job() {
    let rows = [
        ("the CronJob's policy comes before the Job's", vec!["CronJob", "Job"], false, "JobPolicy/cronjob"),
        ("without a policy for the CronJob the run is a plain Job", vec!["Job"], false, "JobPolicy/job"),
        ("the CronJob's ignore annotation covers its runs", vec!["CronJob", "Job"], true, ""),
    ];
    for (name, kinds, ignored, expected) in rows {
        let mut world =
            World::new(kinds.iter().map(|kind| ours("JobPolicy", &kind.to_lowercase(), json!({"kinds": [kind]}))));
        let annotations = json!({"jobwarden.dev/ignore": ignored.to_string()});
        let cron_job =
            world.add(merged(cron_job("nightly", json!({})), json!({"metadata": {"annotations": annotations}})));
        let run = world.add(run_of(&cron_job, "nightly-1"));
        assert_eq!(world.facts(&run).policy().label, expected, "{name}");
    }
}

#[test]
fn an_invalid_policy_names_the_field_and_has_no_rules() {
    let with = |rule| json!({"rules": [on_cause("NodeLost", "Fail"), merged(on_cause("NodeLost", "Fail"), rule)]});
    let rows = [
        ("a match may not be empty", with(json!({"match": {"causes": null}})), "spec.rules[1].match: it is empty"),
        (
            "a list in a match may not be empty",
            with(json!({"match": {"roles": []}})),
            "spec.rules[1].match.roles: it is empty",
        ),
        (
            "a pattern must parse",
            with(json!({"match": {"messagePatterns": ["("]}})),
            "spec.rules[1].match.messagePatterns[0]",
        ),
        (
            "a pattern may not be huge",
            with(json!({"match": {"messagePatterns": ["(a{999}){999}"]}})),
            "spec.rules[1].match.messagePatterns[0]",
        ),
        ("a misspelt field is refused", with(json!({"match": {"podReason": ["x"]}})), "spec.rules[1].match.podReason"),
        ("a duration may not be negative", with(json!({"for": "-1m"})), "spec.rules[1].for"),
        ("a count may not be zero", with(json!({"count": 0})), "spec.rules[1].count"),
        ("a duration may not be in weeks", json!({"stuckAfter": "1w"}), "spec.stuckAfter"),
        ("the retry budget may not be negative", json!({"maxFreeRetries": -1}), "spec.maxFreeRetries"),
        (
            "a selector's In needs values",
            json!({"selector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}),
            "spec.selector.matchExpressions[0].values",
        ),
        (
            "there may be no more than 32 rules",
            json!({"rules": vec![on_cause("NodeLost", "Fail"); 33]}),
            "spec.rules: there are 33",
        ),
    ];
    for (name, spec, field) in rows {
        let record = record_of(Kind::JOB_POLICY, &enforce(spec)).unwrap();
        let policy = record.as_::<Policy>().unwrap();
        assert!(
            policy.error.as_ref().is_some_and(|error| error.starts_with(field)),
            "{name}: wanted {field}, got {:?}",
            policy.error
        );
        assert!(policy.rules.is_empty() && policy.mode_under(Authority::AsPoliciesSay) == Mode::Audit, "{name}");
    }
}

#[test]
fn a_kind_that_is_not_declared_yet_is_only_warned_of() {
    let policy = read::<Policy>(&enforce(json!({"kinds": ["Job", "Render"]})));
    assert!(policy.error.is_none() && policy.warning().is_some_and(|warning| warning.contains("\"Render\"")));
    assert_eq!(read::<Policy>(&enforce(json!({"kinds": ["*", "Pod", "Job.batch"]}))).warning(), None);
}
