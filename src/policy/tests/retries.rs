use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::{
    cache::{Mirror, Record},
    policy::{
        self,
        facts::{Kind, Pod},
    },
};

fn pod(object: &Value) -> Arc<Pod> {
    Record::read(Kind::Pod, object).unwrap().as_::<Pod>().unwrap().clone()
}

fn marked() -> Value {
    let mark = json!({"type": "jobwarden.dev/Retry", "status": "True", "reason": "NodeRejectedPod", "message": "infrastructure"});
    merged(rejected(), json!({"conditions": [mark]}))
}

/// What the webhook adds when a running pod gets this patch.
fn marks(policy: Value, spec: Value, patch: Value, used: u32) -> String {
    let (mut world, job) = started_job(policy, spec);
    let before = world.add_pod(&job, "p", running());
    let after = world.store().pod_facts(pod(&merged(before.clone(), patch)));
    let marks = policy::on_pod_end(&pod(&before), &after, &world.facts(&job), used);
    let parts = [
        marks.fail_instead.then(|| "Failed".into()),
        marks.cause.map(|(cause, _)| cause.to_string()),
        marks.retry.map(|_| "Retry".into()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_free_retry_needs_enforce_a_rule_a_protected_job_and_budget() {
    let at = START.to_string();
    let rows = [
        (json!({}), protected(), rejected(), 4, "NodeRejectedPod Retry"),
        (json!({}), protected(), rejected(), 5, "NodeRejectedPod"),
        (json!({}), merged(protected(), json!({"parallelism": 2})), rejected(), 5, "NodeRejectedPod Retry"),
        (json!({"maxFreeRetries": 0}), protected(), rejected(), 0, "NodeRejectedPod"),
        (json!({"mode": "Audit"}), protected(), rejected(), 0, "NodeRejectedPod"),
        (json!({"rules": []}), protected(), rejected(), 0, "NodeRejectedPod"),
        (json!({}), json!({}), rejected(), 0, "NodeRejectedPod"),
        (json!({}), protected(), exited(1, &at), 0, "ExitedNonZero"),
        (json!({}), protected(), exited(0, &at), 0, ""),
        (json!({"kinds": ["CronJob"]}), protected(), rejected(), 0, ""),
    ];
    for (policy, spec, status, used, expected) in rows {
        assert_eq!(
            marks(enforce(policy.clone()), spec, json!({"status": status}), used),
            expected,
            "{policy} {status} {used}"
        );
    }
}

#[test]
fn a_pod_that_exits_0_on_being_deleted_does_not_complete_a_job_that_we_changed() {
    let deleted = |finished_after: i64, drained: bool, tracked: bool| {
        let conditions =
            drained.then(|| json!([{"type": "DisruptionTarget", "status": "True", "lastTransitionTime": START}]));
        let mut metadata = json!({"deletionTimestamp": START + 30, "deletionGracePeriodSeconds": 30});
        if !tracked {
            metadata["finalizers"] = Value::Null;
        }
        json!({"metadata": metadata, "status": merged(exited(0, &(START + finished_after).to_string()), json!({"conditions": conditions}))})
    };
    let rows = [
        (json!({}), protected(), deleted(1, true, true), "Failed Disrupted Retry"),
        (json!({"mode": "Audit"}), protected(), deleted(1, true, true), "Failed Disrupted"),
        (json!({"kinds": ["CronJob"]}), protected(), deleted(1, true, true), "Failed Disrupted"),
        (json!({}), protected(), deleted(1, false, true), "Failed Unknown"),
        (json!({}), protected(), deleted(-10, true, true), ""),
        (json!({}), protected(), deleted(1, true, false), ""),
        (json!({}), json!({}), deleted(1, true, true), ""),
    ];
    for (policy, spec, patch, expected) in rows {
        assert_eq!(marks(enforce(policy), spec, patch.clone(), 0), expected, "{patch}");
    }
}

#[test]
fn a_blocked_pod_is_replaced_only_where_that_is_safe() {
    let sandbox = waiting("CreateContainerError", "no space left on device");
    let forever = json!({"spec": {"tolerations": [{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}]}});
    let deleted = json!({"metadata": {"deletionTimestamp": START}});
    let rule = |cause| json!({"rules": [on_cause(cause, "Retry")]});
    let rows = [
        (json!({}), protected(), "Unknown", running(), json!({}), "EndPod Delayed"),
        (json!({}), json!({}), "Unknown", running(), json!({}), "Skipped"),
        (json!({}), protected(), "Unknown", running(), forever, "Skipped"),
        (json!({}), protected(), "False", running(), json!({}), "Skipped"),
        (json!({"maxFreeRetries": 0}), protected(), "Unknown", running(), json!({}), "Skipped"),
        (json!({"mode": "Audit"}), json!({}), "Unknown", running(), json!({}), "Audited"),
        (json!({}), protected(), "True", sandbox.clone(), json!({}), ""),
        (rule("NodeCannotStartPod"), protected(), "True", sandbox, json!({}), "EndPod Delayed"),
        (rule("StuckTerminating"), protected(), "True", running(), deleted.clone(), "Skipped"),
        (json!({"mode": "Audit", "rules": []}), protected(), "Unknown", running(), deleted.clone(), "EndPod"),
        (json!({"rules": []}), json!({}), "Unknown", running(), deleted, ""),
    ];
    for (at, (policy, spec, ready, status, patch, expected)) in rows.into_iter().enumerate() {
        let (mut world, job) = started_job(enforce(policy), spec);
        world.set_node(ready);
        let pod = world.add_pod(&job, "p", status);
        world.edit(&key_of(&pod), patch);
        world.decide(&job);
        assert_eq!(outcome(&world.wait(61).decide(&job)), expected, "row {at}");
    }
}

#[test]
fn no_pod_is_replaced_when_most_nodes_are_lost_at_once() {
    let (mut world, job) = started_job(enforce(json!({})), protected());
    world.set_node("Unknown");
    let lost = world.objects.values().find(|object| object["kind"] == "Node").unwrap().clone();
    (0..9).for_each(|at| drop(world.add(merged(lost.clone(), json!({"metadata": {"name": format!("other-{at}")}})))));
    world.add_pod(&job, "p", running());
    assert_eq!(outcome(&world.wait(61).decide(&job)), "Skipped");
}

#[test]
fn a_pod_that_was_swept_and_is_listed_again_counts_once() {
    let (mut world, job) = started_job(enforce(json!({})), protected());
    world.add_pod(&job, "p", marked());
    let mut mirror = Mirror::default();
    for _ in 0..2 {
        mirror.sweep(Kind::Pod, &"".into(), u32::MAX, u64::MAX);
        world
            .objects
            .iter()
            .for_each(|(key, object)| drop(mirror.apply(Record::read(key.kind, object).unwrap(), false)));
    }
    let facts = mirror.store.facts(&key_of(&job), world.sight, world.now).unwrap();
    assert_eq!(policy::decide(&facts, world.now).status.free_retries, 1);
}

proptest! {
    #![proptest_config(seeded(40))]

    /// Bursts are larger than the ledger, and come in an order that has nothing to do with their timestamps.
    #[test]
    fn every_free_retry_is_counted_once_across_bursts_deletions_and_restarts(
        rounds in prop::collection::vec((0usize..150, any::<bool>(), any::<bool>(), 0i64..3), 1..6),
    ) {
        let (mut world, job) = started_job(enforce(json!({})), protected());
        let (mut mirror, mut previous, mut total) = (Mirror::default(), None, 0);
        let record = |object: &Value| Record::read(key_of(object).kind, object).unwrap();
        world.objects.values().for_each(|object| drop(mirror.apply(record(object), false)));
        for (size, delete, restart, pause) in rounds {
            for at in total..total + size {
                let status = merged(marked(), json!({"startTime": world.now - (at as i64 * 7) % 5}));
                mirror.apply(record(&world.add_pod(&job, &format!("p{at}"), status)), true);
            }
            total += size;
            let mut facts = mirror.store.facts(&key_of(&job), world.sight, world.now).unwrap();
            facts.previous = previous;
            let status = policy::decide(&facts, world.now).status;
            prop_assert_eq!(status.free_retries as usize, total);
            prop_assert!(json!(status).to_string().len() < 16_000);
            previous = Some(Arc::new(status));

            // The Job controller takes its finalizer off, which gives each pod a new version.
            let pods: Vec<_> = world.objects.keys().filter(|key| key.kind == Kind::Pod).cloned().collect();
            for key in pods {
                let pod = record(&world.edit(&key, json!({"metadata": {"finalizers": null}})));
                if delete {
                    world.objects.remove(&key);
                    mirror.remove(pod);
                } else {
                    mirror.apply(pod, true);
                }
            }
            if restart {
                mirror = Mirror::default();
                world.objects.values().for_each(|object| drop(mirror.apply(record(object), false)));
            }
            world.wait(pause);
        }
    }
}
