//! A hardware error under `restartPolicy: OnFailure`.

use super::{pod_restarts::Gang, *};

/// A patch for a pod whose container exited at the start with this message, and is now in this state.
fn restarted(message: &str, state: Value) -> Value {
    let exit =
        json!({"exitCode": 1, "reason": "Error", "message": message, "startedAt": START - 5, "finishedAt": START});
    let mut status = in_state("Running", state);
    status["containerStatuses"][0]["restartCount"] = 1.into();
    status["containerStatuses"][0]["lastState"] = json!({"terminated": exit});
    json!({"spec": {"restartPolicy": "OnFailure"}, "status": status})
}

fn backing_off() -> Value {
    json!({"waiting": {"reason": "CrashLoopBackOff"}})
}

fn on_failure(spec: Value) -> Value {
    let base = json!({"backoffLimit": 6, "completions": 2, "parallelism": 2, "template": {"spec": {"restartPolicy": "OnFailure"}}});
    job("train", merged(base, spec))
}

#[test]
fn the_pod_is_replaced_unless_it_has_got_over_the_error_or_that_was_its_own() {
    let running = json!({"running": {"startedAt": START + 1}});
    let rows = [
        ("it backs off", restarted(ECC_ERROR, backing_off()), 2, "Untrack"),
        ("it has just started again", restarted(ECC_ERROR, running.clone()), 2, "Untrack"),
        ("it has run for a minute since", restarted(ECC_ERROR, running), 61, ""),
        ("a bug", restarted("ValueError: no", backing_off()), 2, ""),
    ];
    for (name, pod, seconds, expected) in rows {
        let mut gang = Gang::new(json!({}), on_failure(json!({})));
        gang.set("worker", pod);
        gang.world.wait(seconds);
        assert_eq!(gang.lead(), expected, "{name}");
        assert_eq!(gang.lead(), if expected.is_empty() { "" } else { "Stop" }, "{name}");
        assert!(gang.world.objects.contains_key(&gang.master), "{name}");
    }
}

#[test]
fn a_gang_is_restarted_whole_and_keeps_off_that_node() {
    let talking = json!({"completionMode": "Indexed", "template": {"spec": {"subdomain": "peers"}}});
    let elastic = json!({"spec": {"elasticPolicy": {"minReplicas": 1}}});
    let rows =
        [(on_failure(talking), true), (pytorch_job("train", json!({})), true), (pytorch_job("train", elastic), false)];
    for (workload, is_restarted) in rows {
        let mut gang = Gang::new(json!({}), workload);
        gang.set("master", restarted("RuntimeError: Connection closed by peer", backing_off()));
        gang.set("worker", restarted(ECC_ERROR, backing_off()));
        let decision = gang.world.wait(2).decide(&gang.job);
        assert_eq!(outcome(&decision), if is_restarted { "RestartPods Delayed" } else { "Skipped" });
        let status = decision.status;
        assert!(status.cause == "HardwareFault" && status.message.contains("\"worker\""), "{}", status.message);
        assert_eq!(status.avoided_nodes[0].name, "node");
    }
}

#[test]
fn audit_and_a_rule_that_fails_touch_no_pod_that_is_running_again() {
    let fails = json!({"rules": [on_cause("HardwareFault", "Fail")], "stuckAfter": "0s"});
    for (policy, expected) in [(json!({"mode": "Audit"}), "Audited"), (fails, "")] {
        let mut gang = Gang::new(policy, on_failure(json!({})));
        gang.set("worker", restarted(ECC_ERROR, json!({"running": {"startedAt": START + 1}})));
        assert_eq!(outcome(&gang.world.wait(2).decide(&gang.job)), expected);
    }
}

#[test]
fn an_operator_that_fails_for_any_deleted_pod_is_held_for_a_drain_and_is_not_put_at_risk_for_one_error() {
    let role = json!({"replicas": 2, "template": template(json!({}))});
    for (kind, field) in [("TFJob", "tfReplicaSpecs"), ("XGBoostJob", "xgbReplicaSpecs")] {
        let gang = || {
            Gang::new(json!({}), object("kubeflow.org/v1", kind, "train", json!({"spec": {field: {"Worker": role}}})))
        };
        let mut drained_gang = gang();
        drained_gang.set("worker", merged(drained(running()), json!({"spec": {"restartPolicy": "OnFailure"}})));
        assert_eq!(drained_gang.held(), "RestartPods", "{kind}");
        for (state, expected) in [(json!({"running": {"startedAt": START}}), ""), (backing_off(), "RestartPods")] {
            let mut gang = gang();
            gang.set("worker", restarted(ECC_ERROR, state));
            assert_eq!(gang.lead(), expected, "{kind}");
        }
    }
}

#[test]
fn a_drain_restarts_the_gang_only_if_its_operator_would_fail_it_for_the_peers_that_went_down_with_that_pod() {
    let peer_failed_at = |seconds: i64| {
        let mut pod = restarted("RuntimeError: Connection closed by peer", backing_off());
        pod["status"]["containerStatuses"][0]["lastState"]["terminated"]["finishedAt"] = json!(START + seconds);
        pod
    };
    let rows = [
        ("a peer fails after the drain", peer_failed_at(1), "RestartPods"),
        ("a peer was failing before", peer_failed_at(-3), ""),
        ("no peer fails", json!({}), ""),
    ];
    for (name, master, expected) in rows {
        let mut gang = Gang::pytorch();
        gang.set("worker", merged(drained(running()), json!({"spec": {"restartPolicy": "OnFailure"}})));
        gang.set("master", master);
        gang.world.wait(2);
        assert_eq!(gang.held(), expected, "{name}");
        assert_eq!(gang.lead(), "", "{name}: while its operator goes on, nothing is done");
    }
}
