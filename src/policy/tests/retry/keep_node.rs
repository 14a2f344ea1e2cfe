//! `keepNode`: the annotations of the pods that come after an autoscaler's drain.

use super::*;
use crate::policy::Policy;

const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

fn keeping() -> Value {
    json!({"rules": [merged(on_cause("Disrupted", "Retry"), json!({"keepNode": true}))]})
}

/// The Event is about the pod, or about its node.
fn after_drain(policy: Value, spec: Value, (kind, reason, message): (&str, &str, &str)) -> (World, Value) {
    let (mut world, job) = started_job(enforce(policy), spec);
    let node = world.add(machine("node", 2, json!({})));
    let pod = world.add_pod(&job, "first", running());
    world.add_event(if kind == "Pod" { &pod } else { &node }, reason, message);
    world.edit(&key_of(&pod), drained(running()));
    world.decide(&job);
    (world, job)
}

fn annotations(world: &World, job: &Value) -> Value {
    world.next_pod(job)["metadata"]["annotations"].take()
}

const SCALE_DOWN: (&str, &str, &str) = ("Pod", "ScaleDown", "deleting pod for node scale down");

#[test]
fn only_a_drain_to_save_money_brings_that_autoscalers_annotation() {
    let rows = [
        (SCALE_DOWN, json!({SAFE_TO_EVICT: "false"})),
        (("Pod", "Evicted", "Evicted pod: Underutilized"), json!({DO_NOT_DISRUPT: "true"})),
        (("Node", "DisruptionTerminating", "Disrupting Node: Underutilized/Delete"), json!({DO_NOT_DISRUPT: "true"})),
        (("Pod", "Evicted", "Evicted pod: Drifted"), Value::Null),
        (("Pod", "Evicted", "Evicted pod: Forceful Termination"), Value::Null),
        (("Node", "SpotInterrupted", "Spot interruption warning was triggered"), Value::Null),
        (("Pod", "Killing", "Stopping container main"), Value::Null),
    ];
    for (event, expected) in rows {
        let (mut world, job) = after_drain(keeping(), json!({}), event);
        world.objects.retain(|_, object| object["kind"] != "Pod" && object["kind"] != "Event");
        world.decide(&job);
        assert_eq!(annotations(&world, &job), expected, "{event:?}");
    }
}

#[test]
fn it_takes_the_rule_and_enforce_and_gives_way_to_the_template_and_to_admission() {
    for policy in [json!({}), merged(keeping(), json!({"mode": "Audit"}))] {
        let (world, job) = after_drain(policy, json!({}), SCALE_DOWN);
        assert_eq!(annotations(&world, &job), Value::Null);
    }
    let own = json!({"template": {"metadata": {"annotations": {SAFE_TO_EVICT: "true"}}}});
    let (world, job) = after_drain(keeping(), own, SCALE_DOWN);
    assert_eq!(annotations(&world, &job), json!({SAFE_TO_EVICT: "true"}));

    let (mut world, job) = after_drain(keeping(), json!({}), SCALE_DOWN);
    world.objects.retain(|_, object| object["kind"] != "Pod");
    world.wait(2).add_event(
        &job,
        "FailedCreate",
        "pods \"a\" is forbidden: ValidatingAdmissionPolicy 'p' denied request",
    );
    assert_eq!((world.verdict(&job), annotations(&world, &job)), ("Waiting/BackingOff".into(), Value::Null));
}

#[test]
fn a_rule_that_could_never_use_it_is_an_error() {
    let rows = [("OutOfMemory", "Retry", "it is for Disrupted"), ("Disrupted", "Fail", "only for the action Retry")];
    for (cause, action, expected) in rows {
        let policy =
            read::<Policy>(&enforce(json!({"rules": [merged(on_cause(cause, action), json!({"keepNode": true}))]})));
        assert!(policy.error.as_ref().is_some_and(|error| error.contains(expected)), "{:?}", policy.error);
    }
}
