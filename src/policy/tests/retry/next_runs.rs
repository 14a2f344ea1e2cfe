//! `moreMemory` from one run of a CronJob to the next, and with `limitOnly`.

use super::{
    more_memory::{attempt, memory_of, sized},
    *,
};

fn rule(more_memory: Value) -> Value {
    json!({"rules": [merged(on_cause("OutOfMemory", "Retry"), json!({"moreMemory": more_memory}))]})
}

/// A CronJob whose only run ran out of 1Gi, ended with this code at 1536Mi, and was deleted.
fn after_one_run(code: i32) -> (World, Value) {
    after_one_run_of(code, json!({}))
}

fn after_one_run_of(code: i32, spec: Value) -> (World, Value) {
    let mut world = World::new([enforce(more_memory("9Gi"))]);
    let nightly =
        world.add(cron_job("nightly", json!({"jobTemplate": {"spec": merged(sized("1Gi", Some("1Gi")), spec)}})));
    let run = world.add(run_of(&nightly, "first"));
    world.decide(&nightly);
    assert_eq!(attempt(&mut world, &run), ("1Gi/1Gi".into(), true));
    world.decide(&run);
    let rest = json!({"spec": {"nodeName": "node"}, "status": exited(code, &world.wait(60).stamp())});
    world.add(merged(world.next_pod(&run), rest));
    world.decide(&nightly);
    let is_of_run = |object: &Value| object["kind"] == "Pod" || text(&object["metadata"]["name"]).ends_with("first");
    world.wait(86_400).objects.retain(|_, object| !is_of_run(object));
    (world, nightly)
}

fn next_run(world: &mut World, nightly: &Value) -> Value {
    world.add(run_of(&world.objects[&key_of(nightly)].clone(), "second"))
}

#[test]
fn the_next_run_starts_at_the_size_that_worked_until_the_template_or_the_policy_changes() {
    let another_image = json!({"spec": {"jobTemplate": {"spec": {"template": template(
        json!({"image": "newer", "resources": {"requests": {"memory": "1Gi"}, "limits": {"memory": "1Gi"}}})
    )}}}});
    let rows = [
        ("it worked", 0, json!({}), json!({}), "1536Mi/1536Mi"),
        ("another schedule", 0, json!({"spec": {"schedule": "0 1 29 2 *"}}), json!({}), "1536Mi/1536Mi"),
        ("it failed", 1, json!({}), json!({}), "1Gi/1Gi"),
        ("another template", 0, another_image, json!({}), "1Gi/1Gi"),
        ("a lower max", 0, json!({}), more_memory("1200Mi"), "1200Mi/1200Mi"),
        ("limitOnly", 0, json!({}), rule(json!({"max": "9Gi", "limitOnly": true})), "1Gi/1536Mi"),
        ("no moreMemory", 0, json!({}), json!({"rules": [on_cause("OutOfMemory", "Retry")]}), "1Gi/1Gi"),
        ("Audit", 0, json!({}), json!({"mode": "Audit"}), "1Gi/1Gi"),
    ];
    for (name, code, edit, policy, expected) in rows {
        for has_caught_up in [false, true] {
            let (mut world, nightly) = after_one_run(code);
            world.edit(&key_of(&nightly), edit.clone());
            world.edit(&key_of(&enforce(json!({}))), json!({"spec": policy}));
            if has_caught_up {
                world.decide(&nightly);
            }
            let run = next_run(&mut world, &nightly);
            assert_eq!(memory_of(&world.next_pod(&run)), expected, "{name}");
        }
    }
}

#[test]
fn it_goes_on_from_there_and_the_cron_jobs_guard_says_so() {
    let (mut world, nightly) = after_one_run(0);
    assert!(world.decide(&nightly).status.message.contains("succeeded with a memory limit of 1536Mi"));
    let run = next_run(&mut world, &nightly);
    assert_eq!(attempt(&mut world, &run), ("1536Mi/1536Mi".into(), true));
    assert_eq!(memory_of(&world.next_pod(&run)), "2304Mi/2304Mi");
}

#[test]
fn a_size_that_was_only_carried_over_keeps_no_run_waiting() {
    let (mut world, nightly) = after_one_run(0);
    let run = next_run(&mut world, &nightly);
    world.decide(&run);
    let rest =
        json!({"metadata": {"finalizers": ["batch.kubernetes.io/job-tracking"]}, "status": unscheduled(world.now)});
    world.add(merged(world.next_pod(&run), rest));
    world.settle(&run);
    assert_eq!(attempt(&mut world, &run), ("1Gi/1Gi".into(), true));
    world.decide(&run);
    assert_eq!(memory_of(&world.next_pod(&run)), "1536Mi/1536Mi", "it has been shown to need that again");
}

#[test]
fn a_run_of_several_pods_starts_larger_only_where_that_takes_no_room() {
    let quota = object("v1", "ResourceQuota", "team", json!({"spec": {"hard": {"limits.memory": "9Gi"}}}));
    for (limit_only, quota, expected) in
        [(false, None, "1Gi/1Gi"), (true, None, "1Gi/1536Mi"), (true, Some(quota), "1Gi/1Gi")]
    {
        let (mut world, nightly) = after_one_run_of(0, json!({"parallelism": 2, "completions": 2}));
        world.add(enforce(rule(json!({"max": "9Gi", "limitOnly": limit_only}))));
        quota.into_iter().for_each(|quota| drop(world.add(quota)));
        let run = next_run(&mut world, &nightly);
        assert_eq!(memory_of(&world.next_pod(&run)), expected);
    }
}

#[test]
fn under_kueue_only_the_limit_can_be_raised_and_such_a_pod_waits_as_any_does() {
    for (limit_only, expected) in [(true, "1Gi/1536Mi"), (false, "1Gi/1Gi")] {
        let policy = enforce(rule(json!({"max": "9Gi", "limitOnly": limit_only})));
        let (mut world, job) = started_job(policy, sized("1Gi", Some("1Gi")));
        world.edit(&key_of(&job), json!({"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "team"}}}));
        world.decide(&job);
        assert_eq!(attempt(&mut world, &job).1, limit_only);
        let history = json!(world.decide(&job).status.history).to_string();
        assert_eq!(history.contains("With moreMemory.limitOnly the request stays"), !limit_only, "{history}");
        world.wait(1);
        let next = world.add(merged(world.next_pod(&job), json!({"status": unscheduled(START)})));
        assert_eq!((memory_of(&next), world.wait(3600).decide(&job).actions.len()), (expected.into(), 0));
    }
}
