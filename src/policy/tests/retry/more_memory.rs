//! The size of the pod that comes after one that ran out of memory.

use proptest::prelude::*;

use super::*;
use crate::{
    api::Quantity,
    policy::{Policy, admission},
    records::{Kind, Pod},
};

pub(super) fn sized(request: &str, limit: Option<&str>) -> Value {
    json!({"template": template(json!({"resources": {"requests": {"memory": request}, "limits": {"memory": limit}}}))})
}

pub(super) fn memory_of(pod: &Value) -> String {
    let resources = &pod["spec"]["containers"][0]["resources"];
    format!("{}/{}", text(&resources["requests"]["memory"]), text(&resources["limits"]["memory"]))
}

/// Makes a pod that runs out of memory, through both webhooks. Returns its size, and whether it was retried for free.
pub(super) fn attempt(world: &mut World, job: &Value) -> (String, bool) {
    let name = format!("pod-{}", world.wait(1).now.0);
    let metadata = json!({"name": name, "finalizers": ["batch.kubernetes.io/job-tracking"]});
    let rest = json!({"metadata": metadata, "spec": {"nodeName": "node"}, "status": running()});
    let before = world.add(merged(world.next_pod(job), rest));
    let (store, mut after) = (world.store(), merged(before.clone(), json!({"status": out_of_memory(&world.stamp())})));
    let failed = read::<Pod>(&after);
    let mut facts = store.facts_above(store.owner(&failed.meta).unwrap(), &world.access);
    store.add_room(&failed, &mut facts);
    let retry = admission::on_pod_end(&read(&before), &store.pod_facts(failed), &facts, 0, world.now).retry;
    if let Some((rule, _)) = &retry {
        after["status"] = retried(after["status"].take(), "OutOfMemory", rule, world.now);
    }
    world.add(after);
    (memory_of(&before), retry.is_some())
}

fn under(max: &str, spec: Value, objects: Vec<Value>) -> (World, Value) {
    let (mut world, job) = started_job(enforce(merged(more_memory(max), json!({"maxFreeRetries": 50}))), spec);
    objects.into_iter().for_each(|object| drop(world.add(object)));
    world.decide(&job);
    (world, job)
}

/// Until one is not retried for free.
fn sizes_tried(world: &mut World, job: &Value) -> Vec<String> {
    let mut sizes = Vec::new();
    loop {
        let (size, is_free) = attempt(world, job);
        sizes.push(size);
        if !is_free {
            return sizes;
        }
    }
}

fn quota(hard: Value) -> Value {
    object("v1", "ResourceQuota", "team", json!({"spec": {"hard": hard}}))
}

#[test]
fn the_steps_compound_up_to_whatever_bounds_them_and_the_guard_says_what_that_was() {
    let plain = || sized("2Gi", Some("2Gi"));
    let pair = |mode: &str| merged(plain(), json!({"parallelism": 2, "completions": 2, "completionMode": mode}));
    let total = || vec![quota(json!({"limits.memory": "5Gi"}))];
    let rows = [
        ("5Gi", plain(), vec![], "2Gi/2Gi 3Gi/3Gi 4608Mi/4608Mi 5Gi/5Gi", "moreMemory.max of 5Gi"),
        ("3Gi", sized("1Gi", Some("2Gi")), vec![], "1Gi/2Gi 1536Mi/3Gi", "moreMemory.max"),
        ("1Gi", plain(), vec![], "2Gi/2Gi", "moreMemory.max"),
        ("9Gi", sized("1Gi", None), vec![], "1Gi/", "no memory limit"),
        (
            "9Gi",
            plain(),
            vec![limit_range("cap", json!({"max": {"memory": "2500Mi"}}))],
            "2Gi/2Gi 2500Mi/2500Mi",
            "LimitRange \"cap\"",
        ),
        ("9Gi", plain(), vec![quota(json!({"requests.memory": "3Gi"}))], "2Gi/2Gi 3Gi/3Gi", "ResourceQuota \"team\""),
        ("9Gi", pair("NonIndexed"), total(), "2Gi/2Gi 3Gi/3Gi 4608Mi/4608Mi 5Gi/5Gi", "ResourceQuota"),
        ("9Gi", pair("Indexed"), total(), "2Gi/2Gi 2560Mi/2560Mi", "all the workload's pods"),
        ("9Gi", sized("6Gi", Some("6Gi")), vec![machine("node", 1, json!({}))], "6Gi/6Gi 7372Mi/7372Mi", "too small"),
        ("9Gi", sized("3Gi", Some("6Gi")), vec![machine("node", 1, json!({}))], "3Gi/6Gi 4Gi/8Gi", "too small"),
        (
            "9Gi",
            merged(plain(), json!({"template": {"spec": {"resources": {"limits": {"memory": "3Gi"}}}}})),
            vec![],
            "2Gi/2Gi 3Gi/3Gi",
            "the pod's own",
        ),
    ];
    for (max, spec, objects, expected, why) in rows {
        let (mut world, job) = under(max, spec, objects);
        assert_eq!(sizes_tried(&mut world, &job).join(" "), expected);
        world.decide(&job);
        let history = json!(world.decide(&job).status.history);
        let told = text(&items(&history).last().unwrap()["decision"]["message"]);
        assert!(told.starts_with("Not free") && told.contains(why), "{expected}: {told}");
    }
}

#[test]
fn nothing_is_enlarged_under_kueue_or_past_limits_that_cannot_be_seen() {
    let (mut world, job) = under("9Gi", sized("1Gi", Some("1Gi")), vec![]);
    let mut queued = world.clone();
    queued.edit(&key_of(&job), json!({"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "team"}}}));
    assert_eq!(sizes_tried(&mut queued, &job), ["1Gi/1Gi"]);
    std::sync::Arc::make_mut(&mut world.access).hidden.insert(Kind::LIMIT_RANGE);
    assert_eq!(sizes_tried(&mut world, &job), ["1Gi/1Gi"]);
}

#[test]
fn the_size_outlasts_the_pods_and_the_guard_shows_what_worked_or_what_was_tried() {
    let (mut world, job) = under("9Gi", sized("1Gi", Some("1Gi")), vec![]);
    let peer = merged(world.next_pod(&job), json!({"metadata": {"name": "peer"}}));
    attempt(&mut world, &job);
    world.add(merged(
        peer,
        json!({"status": retried(out_of_memory(&world.stamp()), "OutOfMemory", "the-rule", world.now)}),
    ));
    world.decide(&job);
    world.objects.retain(|_, object| object["kind"] != "Pod");
    assert_eq!(memory_of(&world.wait(9000).next_pod(&job)), "1536Mi/1536Mi");

    let mut tightened = world.clone();
    tightened.add(limit_range("cap", json!({"max": {"memory": "1200Mi"}})));
    assert_eq!(memory_of(&tightened.next_pod(&job)), "1200Mi/1200Mi");

    let tried = "Memory limits given to container \"main\": 1Gi, 1536Mi";
    let worked = format!("{tried}. It succeeded with 1536Mi, so put that in its manifest");
    for (status, r#type, expected) in
        [(exited(0, &world.stamp()), "Complete", &*worked), (out_of_memory(&world.stamp()), "Failed", tried)]
    {
        let mut world = world.clone();
        world.add(merged(world.next_pod(&job), json!({"status": status})));
        end(&mut world, &job, r#type, "");
        let message = world.decide(&job).status.message;
        world.objects.retain(|_, object| object["kind"] != "Pod");
        assert!(message.ends_with(expected) && world.decide(&job).status.message == message, "{message}");
    }
}

/// Lets the larger pod wait for a node or a quota. Returns after how long the workload has its own size again.
fn wait_for_room(world: &mut World, job: &Value, is_refused: bool) -> i64 {
    let since = world.now;
    if is_refused {
        let refusal =
            "pods \"a\" is forbidden: exceeded quota: q, requested: memory=2, used: memory=3, limited: memory=4";
        world.add_event(job, "FailedCreate", refusal);
    } else {
        world.add(merged(world.next_pod(job), json!({"status": unscheduled(world.now)})));
    }
    while let Some(next) = world.decide(job).requeue_at.filter(|_| memory_of(&world.next_pod(job)) != "1Gi/1Gi") {
        world.now = next;
    }
    world.settle(job);
    world.objects.retain(|_, object| object["kind"] != "Event");
    world.now - since
}

#[test]
fn a_larger_pod_waits_for_room_as_long_as_its_run_took_and_half_an_hour_once_the_size_has_failed_twice() {
    for is_refused in [false, true] {
        for (run, patience) in [(0, 8), (300, 300), (9000, 1800)] {
            let (mut world, job) = under("9Gi", sized("1Gi", Some("1Gi")), vec![]);
            attempt(&mut world, &job);
            let ran_out = world.objects.keys().find(|key| key.kind == Kind::POD).unwrap().clone();
            world.edit(&ran_out, json!({"status": {"startTime": world.now - run}}));
            assert_eq!(wait_for_room(&mut world, &job, is_refused), patience);
            assert_eq!(attempt(&mut world, &job), ("1Gi/1Gi".into(), true));
            assert_eq!(wait_for_room(&mut world, &job, is_refused), 1800);
            assert_eq!(sizes_tried(&mut world, &job), ["1Gi/1Gi"]);
        }
    }
}

#[test]
fn of_two_rules_with_one_name_the_one_that_matched_raises_the_limit() {
    for (first, second) in [(json!("retry"), json!("retry")), (json!("rule-2"), Value::Null)] {
        let infrastructure = json!({"name": first, "match": {"classes": ["Infrastructure"]}, "action": "Retry"});
        let larger = merged(more_memory("2Gi")["rules"][0].take(), json!({"name": second}));
        let policy = enforce(json!({"rules": [infrastructure, larger]}));
        let (mut world, job) = started_job(policy, sized("1Gi", Some("1Gi")));
        assert_eq!(sizes_tried(&mut world, &job), ["1Gi/1Gi", "1536Mi/1536Mi", "2Gi/2Gi"], "{first}");
    }
}

#[test]
fn a_limit_that_another_webhook_sets_stands_and_ends_the_steps() {
    let (mut world, job) = under("9Gi", sized("1Gi", Some("1Gi")), vec![]);
    attempt(&mut world, &job);
    let pod = world.next_pod_beside(&job, sized("900Mi", Some("900Mi"))["template"].take());
    assert_eq!(memory_of(&pod), "900Mi/900Mi");
    world.add(merged(pod, json!({"spec": {"nodeName": "node"}, "status": out_of_memory(&world.stamp())})));
    let status = world.decide(&job).status;
    let why = &status.history.last().unwrap().decision.as_ref().unwrap().message;
    assert!(status.message.contains("made that 900Mi") && why.contains("Not free: something else"), "{status:?}");
    assert_eq!(sizes_tried(&mut world, &job), ["1Gi/1Gi"]);
}

#[test]
fn admission_that_refuses_a_larger_pod_gets_the_templates_size_and_no_blame() {
    let by_lower_limit =
        r#"Pod "a" is invalid: requests: Invalid value: "1536Mi": must be less than or equal to memory limit of 1Gi"#;
    for refusal in [r#"admission webhook "cap" denied the request: at most 1Gi"#, by_lower_limit] {
        let (mut world, job) = under("9Gi", sized("1Gi", Some("1Gi")), vec![]);
        attempt(&mut world, &job);
        world.wait(1).add_event(&job, "FailedCreate", refusal);
        assert_eq!(world.verdict(&job), "Waiting/BackingOff");
        assert_eq!(memory_of(&world.next_pod(&job)), "1Gi/1Gi");
        world.wait(10).add_event(&job, "FailedCreate", refusal);
        assert_eq!(world.decide(&job).status.cause, "PodsRefused", "the unchanged pod is refused too");
    }
}

#[test]
fn a_larger_pod_that_does_not_come_is_given_up_though_no_event_tells_why() {
    let (mut world, job) = under("9Gi", sized("1Gi", Some("1Gi")), vec![]);
    attempt(&mut world, &job);
    for (seconds, expected) in [(14, "1536Mi/1536Mi"), (1, "1Gi/1Gi")] {
        world.wait(seconds).decide(&job);
        assert_eq!(memory_of(&world.next_pod(&job)), expected);
    }
}

#[test]
fn no_step_is_made_that_could_get_another_job_preempted() {
    let rows = [
        ("a job of a lower priority", json!({}), json!({}), false),
        ("one of the same", json!({}), json!({"spec": {"priority": 1000}}), true),
        ("one that has ended", json!({}), json!({"status": {"phase": "Succeeded"}}), true),
        ("a pod that never preempts", json!({"preemptionPolicy": "Never"}), json!({}), true),
    ];
    for (name, own, other, is_raised) in rows {
        let spec =
            merged(sized("1Gi", Some("1Gi")), json!({"template": {"spec": merged(json!({"priority": 1000}), own)}}));
        let at_work = merged(template(json!({})), json!({"spec": {"nodeName": "node"}, "status": running()}));
        let (mut world, job) = under("9Gi", spec, vec![object("v1", "Pod", "bystander", merged(at_work, other))]);
        assert_eq!(attempt(&mut world, &job).1, is_raised, "{name}");
    }
}

#[test]
fn a_job_with_retries_of_its_own_waits_for_the_larger_size_no_longer_than_its_back_off() {
    for has_enlarged_peer in [false, true] {
        let spec = merged(sized("1Gi", Some("1Gi")), json!({"backoffLimit": 6, "parallelism": 2, "completions": 9}));
        let (mut world, job) = under("9Gi", spec, vec![]);
        attempt(&mut world, &job);
        let ran_out = world.objects.keys().find(|key| key.kind == Kind::POD).unwrap().clone();
        world.edit(&ran_out, json!({"status": {"startTime": world.now - 300}}));
        if has_enlarged_peer {
            let at_work = json!({"metadata": {"name": "peer"}, "spec": {"nodeName": "node"}, "status": running()});
            world.add(merged(world.next_pod(&job), at_work));
        }
        assert_eq!(wait_for_room(&mut world, &job, false), 8);
    }
}

#[test]
fn every_container_that_died_is_raised() {
    let container = |name| json!({"name": name, "resources": {"limits": {"memory": "1Gi"}}});
    let (mut world, job) =
        under("9Gi", json!({"template": {"spec": {"containers": (["a", "b", "c"].map(container))}}}), vec![]);
    let died = |name| merged(out_of_memory(&world.stamp())["containerStatuses"][0].take(), json!({"name": name}));
    let status = json!({"phase": "Failed", "containerStatuses": (["a", "c"].map(died))});
    world.add(merged(world.next_pod(&job), json!({"status": retried(status, "OutOfMemory", "the-rule", START)})));
    assert_eq!(world.next_pod(&job)["metadata"]["annotations"]["jobwarden.dev/more-memory"], "a=1536Mi,c=1536Mi");
}

#[test]
fn a_cron_jobs_next_run_starts_from_its_template() {
    let mut world = World::new([enforce(more_memory("9Gi"))]);
    let nightly = world.add(cron_job("nightly", json!({"jobTemplate": {"spec": sized("1Gi", Some("1Gi"))}})));
    let [first, second] = ["first", "second"].map(|name| world.add(run_of(&nightly, name)));
    attempt(&mut world, &first);
    [&first, &nightly].into_iter().for_each(|workload| drop(world.decide(workload)));
    assert_eq!([&first, &second].map(|run| memory_of(&world.next_pod(run))), ["1536Mi/1536Mi", "1Gi/1Gi"]);
}

#[test]
fn a_bad_rule_names_its_field() {
    let rows = [
        (json!({"action": "Fail"}), "moreMemory: it is only for the action Retry"),
        (json!({"action": "Park", "moreMemory": null, "avoidNode": true}), "avoidNode: it is only for"),
        (json!({"moreMemory": {"max": null}}), "missing field `max`"),
        (json!({"moreMemory": {"max": "lots"}}), "moreMemory.max: \"lots\" is not a quantity"),
        (json!({"moreMemory": {"max": "512m"}}), "moreMemory.max: 512m is under 1Mi"),
        (json!({"moreMemory": {"percent": 0}}), "moreMemory.percent"),
        (json!({"match": {"causes": ["GpuOutOfMemory"]}}), "it is for OutOfMemory"),
    ];
    for (mistake, expected) in rows {
        let rule = merged(more_memory("1Gi")["rules"][0].take(), mistake);
        let error = read::<Policy>(&enforce(json!({"rules": [rule]}))).error.clone().unwrap_or_default();
        assert!(error.contains(expected), "{error}");
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn every_size_is_larger_than_the_last_and_within_every_bound(limit in 50..400u32, share in 1..=3u32, max in 50..900u32, cap in 400..900u32, hard in 400..900u32) {
        let range = json!({"max": {"memory": format!("{cap}M")}, "maxLimitRequestRatio": {"memory": 3}});
        let objects = vec![limit_range("cap", range), quota(json!({"limits.memory": format!("{hard}M")}))];
        let spec = sized(&format!("{}M", limit.div_ceil(share)), Some(&format!("{limit}M")));
        let (mut world, job) = under(&format!("{max}M"), spec, objects);
        let bytes = |size: &str| size.parse::<Quantity>().unwrap().whole_units();
        let sizes: Vec<_> = sizes_tried(&mut world, &job).iter().filter_map(|it| it.split_once('/')).map(|(a, b)| (bytes(a), bytes(b))).collect();
        let ceiling = i128::from(max.min(cap).min(hard).max(limit)) * 1_000_000;
        prop_assert!(sizes.is_sorted_by(|a, b| a.1 < b.1) && sizes.iter().all(|(request, limit)| request <= limit && *limit <= request * 3));
        prop_assert!((ceiling * 98 / 100 - (2 << 20)..=ceiling).contains(&sizes.last().unwrap().1), "{sizes:?}");
    }
}
