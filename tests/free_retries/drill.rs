//! `jobwarden drill` for Jobs. The tests play the scheduler and the kubelet, and `tests/real_kubelet` runs its script.

use std::process::{Child, Stdio};

use super::*;

fn start(space: &Space, flags: &str) -> Child {
    let mut drill = space.cluster.jobwarden(&format!("drill -n {} --kinds job {flags}", space.name));
    drill.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Does to each pod what its node would, and what its orders say.
fn play_node(space: &Space) {
    for pod in space.pods("jobwarden.dev/drill").iter().filter(|pod| text(&pod["status"]["phase"]) != "Succeeded") {
        let write = |method, subresource, body: Value| {
            let _ = space.cluster.client.call(method, &format!("{}/{subresource}", space.path(pod)), &body);
        };
        let set_status = |status: Value| write("PATCH", "status", json!({"status": status}));
        let is_deleted = pod["metadata"]["deletionTimestamp"].is_string();
        match (text(&pod["status"]["phase"]), text(&pod["metadata"]["annotations"]["jobwarden.dev/drill-order"])) {
            ("Failed", _) if is_deleted => remove(space, pod),
            ("Failed", _) => {}
            _ if is_deleted => set_status(exited(143, &now())),
            ("Pending", _) => {
                write("POST", "binding", object("v1", "Binding", name(pod), json!({"target": {"name": space.name}})));
                set_status(running());
            }
            (_, "finish") => set_status(exited(0, &now())),
            (_, "bug" | "hardware") => set_status(exited(1, &now())),
            _ => {}
        }
    }
}

/// Its exit code, and what it printed.
fn finish(space: &Space, mut drill: Child) -> (i32, String) {
    let played = || {
        play_node(space);
        drill.try_wait().unwrap()
    };
    until(played, Option::is_some);
    let output = drill.wait_with_output().unwrap();
    assert!(space.list("batch/v1", "Job", "labelSelector=jobwarden.dev/drill").is_empty(), "it left Jobs behind");
    let printed = if output.stdout.is_empty() { output.stderr } else { output.stdout };
    (output.status.code().unwrap(), String::from_utf8(printed).unwrap())
}

#[test]
fn it_passes_when_a_drain_is_saved_and_a_bug_fails_and_leaves_nothing_behind() {
    let _turn = shared_turn();
    let space = enforced("drill", json!({"keepFor": "1h"}));
    let (code, printed) = finish(&space, start(&space, "--faults drain,oom,bug -o json"));
    let report: Value = serde_json::from_str(&printed).unwrap();
    let results: Vec<_> = items(&report["results"])
        .iter()
        .map(|it| [&it["fault"], &it["outcome"], &it["twin"]["end"]].map(text))
        .collect();
    assert_eq!(results, [["drain", "Saved", "Failed"], ["oom", "NotCovered", ""], ["bug", "Failed", "Failed"]]);
    assert_eq!(code, 0);
    until(|| space.list("jobwarden.dev/v1alpha1", "JobGuard", ""), Vec::is_empty);
}

#[test]
fn it_fails_and_says_why_when_a_fault_is_not_saved_or_none_is_covered() {
    let _turn = shared_turn();
    let rows = [
        ("drill-unread", json!({}), ["NOT SAVED (twin failed)", "logs.enabled"]),
        ("drill-audit", json!({"mode": "Audit"}), ["no rule", "JobPolicy/policy is in Audit"]),
    ];
    for (namespace, policy, wanted) in rows {
        let space = enforced(namespace, policy);
        let (code, printed) = finish(&space, start(&space, "--faults hardware"));
        assert!(code == 1 && wanted.iter().all(|it| printed.contains(it)), "{code}: {printed}");
    }
}

#[test]
fn it_names_a_right_that_it_lacks_before_it_makes_anything_and_cleans_up_when_interrupted() {
    let _turn = shared_turn();
    let space = enforced("drill-stopped", json!({}));
    let (code, printed) = finish(&space, start(&space, "--as nobody"));
    assert!(
        code == 2 && printed.contains("create jobs.batch") && printed.contains("create pods/eviction"),
        "{printed}"
    );

    let drill = start(&space, "--faults drain");
    until(|| space.list("batch/v1", "Job", "labelSelector=jobwarden.dev/drill"), |jobs| jobs.len() == 2);
    attempt(std::process::Command::new("kill").args(["-INT", &drill.id().to_string()]), "").unwrap();
    let (code, printed) = finish(&space, drill);
    assert!(code == 2 && printed.contains("interrupted"), "{printed}");
}
