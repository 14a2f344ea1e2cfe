//! Policies that the schema accepts, but that hold a mistake.

use super::{pools::pool_with_runners, *};
use crate::policy::{Policy, Reachability, policy_status};

fn ready(spec: Value) -> Value {
    let policy = read::<Policy>(&enforce(spec));
    condition(
        &json!(policy_status(&policy, [].iter(), &Reachability::NotKnown, &[], &Default::default(), START)),
        "Ready",
    )
    .clone()
}

#[test]
fn a_rule_that_cannot_match_as_meant_makes_its_policy_not_ready_and_is_named() {
    let rows = [
        (json!({"causes": ["OutOfMemry"]}), "causes: there is no cause \"OutOfMemry\""),
        (json!({"causes": ["Disrupted", "outofmemory"]}), "causes: there is no cause \"outofmemory\""),
        (json!({"causes": ["Infrastructure"]}), "causes: there is no cause"),
        (json!({"causes": ["NoProgress"]}), "causes: NoProgress is never found"),
        (json!({"causes": ["OutOfMemory"], "classes": ["Infrastructure"]}), "classes: "),
        (json!({"podConditions": [{"type": "jobwarden.dev/OutOfMemry"}]}), "podConditions: "),
        (json!({"podConditions": [{"type": "jobwarden.io/NodePressure"}]}), "podConditions: "),
        (json!({"containerReasons": ["OOMkilled"]}), "containerReasons: Kubernetes writes \"OOMKilled\""),
        (json!({"podReasons": ["OOMKilled"]}), "podReasons: "),
        (json!({"containerReasons": ["OOMKilled"], "podReasons": ["Evicted"]}), ""),
        (json!({"exitCodes": {"operator": "In", "values": [0]}}), "exitCodes: "),
        (json!({"causes": ["OutOfMemory", "Disrupted"], "classes": ["Infrastructure"]}), ""),
        (json!({"podConditions": [{"type": "jobwarden.dev/Retry"}, {"type": "jobwarden.dev/NodeLost"}]}), ""),
        (json!({"podConditions": [{"type": "example.com/Anything"}]}), ""),
        (json!({"exitCodes": {"operator": "NotIn", "values": [0]}}), ""),
    ];
    for (criteria, mistake) in rows {
        let ready = ready(json!({"rules": [on_cause("NodeLost", "Retry"), {"match": criteria, "action": "Retry"}]}));
        if mistake.is_empty() {
            assert_eq!((text(&ready["status"]), text(&ready["message"])), ("True", ""), "{criteria}");
        } else {
            assert_eq!((text(&ready["status"]), text(&ready["reason"])), ("False", "InvalidRule"), "{criteria}");
            assert!(text(&ready["message"]).starts_with(&format!("spec.rules[1].match.{mistake}")), "{ready}");
        }
    }
    let ready = ready(json!({"kinds": ["Job", "Jbo"]}));
    assert_eq!((text(&ready["status"]), text(&ready["reason"])), ("False", "UnknownKind"));
}

#[test]
fn a_misspelt_rule_stops_only_the_later_rules_that_would_end_a_job() {
    let misspelt = json!({"name": "spare", "match": {"causes": ["ImageUnavailble"]}, "action": "Report"});
    let on_spec = |action| json!({"name": "spec", "match": {"classes": ["Spec"]}, "action": action});
    let rows = [
        (json!([misspelt, on_spec("Fail")]), "Report"),
        (json!([misspelt, on_spec("Park")]), "Report"),
        (json!([misspelt, on_spec("Retry")]), "Retry"),
        (json!([on_spec("Fail"), misspelt]), "Fail"),
    ];
    for (rules, expected) in rows {
        let (mut world, job) = started_job(enforce(json!({"rules": rules})), json!({}));
        world.add_pod(&job, "a", bad_image());
        world.decide(&job);
        let decision = world.wait(600).decide(&job);
        assert_eq!(json!(decision.status.decision)["action"], expected, "{rules}");
        assert!(expected != "Report" || decision.actions.is_empty(), "{rules}");
    }
}

#[test]
fn a_pool_with_a_misspelt_rule_is_not_ready_and_still_has_its_runners() {
    let (mut world, pool) = pool_with_runners(json!({"replicas": 1, "rules": [on_cause("OutOfMemry", "Park")]}), &[]);
    let decision = world.decide_pool(&pool);
    assert_eq!(condition(&json!(decision.status), "Ready")["reason"], "InvalidRule");
    assert_eq!(decision.create_runners, 1);
}
