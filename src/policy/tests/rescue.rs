//! Which workloads a free retry has saved, or would have.

use super::*;
use crate::api::Rescue;

#[test]
fn a_death_is_missed_only_if_enforce_could_have_retried_it() {
    let fail_job = json!({"podFailurePolicy": {"rules": [{"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}}]}});
    let evicted = merged(
        exited(137, &START.to_string()),
        json!({"reason": "Evicted", "message": "The node was low on resource: memory."}),
    );
    let rows = [
        (json!({"mode": "Audit"}), json!({}), rejected(), Some(Rescue::Missed)),
        (json!({"mode": "Audit"}), json!({}), evicted.clone(), Some(Rescue::Missed)),
        (json!({"mode": "Audit"}), fail_job, evicted, None),
        (json!({"mode": "Audit"}), json!({}), exited(1, &START.to_string()), Some(Rescue::NeedsRule)),
        (json!({"mode": "Audit", "maxFreeRetries": 0}), json!({}), rejected(), None),
        (json!({"rules": []}), json!({}), rejected(), Some(Rescue::Missed)),
        (json!({}), json!({}), rejected(), None),
    ];
    for (policy, spec, status, expected) in rows {
        let (mut world, job) = started_job(enforce(policy.clone()), spec.clone());
        world.decide(&job);
        world.add_pod(&job, "a", status.clone());
        end(&mut world, &job, "Failed", "BackoffLimitExceeded");
        assert_eq!(world.decide(&job).status.rescue, expected, "{policy} {spec} {status}");
        world.objects.retain(|_, object| object["kind"] != "Pod");
        assert_eq!(world.wait(60).decide(&job).status.rescue, expected, "once the pod is gone");
    }
}

#[test]
fn a_success_is_saved_only_if_its_own_retries_would_not_have_sufficed() {
    let ignores = |r#type: &str| json!({"podFailurePolicy": {"rules": [{"action": "Ignore", "onPodConditions": [{"type": r#type}]}]}});
    let rows = [
        (json!({"backoffLimit": 0}), 0, true),
        (json!({"backoffLimit": 1}), 0, false),
        (json!({"backoffLimit": 1}), 1, true),
        (ignores("jobwarden.dev/Retry"), 0, true),
        (ignores("DisruptionTarget"), 0, false),
    ];
    for (spec, failed, expected) in rows {
        let (mut world, job) = started_job(enforce(json!({})), spec.clone());
        world.add_pod(&job, "a", retried(rejected(), "NodeRejectedPod", "infrastructure", START));
        world.decide(&job);
        world.edit(&key_of(&job), json!({"status": {"failed": failed}}));
        end(&mut world, &job, "Complete", "");
        assert_eq!(world.decide(&job).status.rescue, expected.then_some(Rescue::Saved), "{spec} {failed}");
    }
}
