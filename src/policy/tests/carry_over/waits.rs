//! `Running` means that all its work runs, and every wait names what can end it.

use regex::Regex;

use super::*;

const WEEK: i64 = 7 * 24 * 3600;

#[test]
fn a_pod_that_runs_on_after_its_work_has_failed_is_stuck() {
    let (mut tried, mut faults) = (0, Vec::new());
    for case in CASES.iter().filter(|case| case.verdict_at(case.now).phase == Phase::Running) {
        let subject = &case.objects[case.subject];
        let is_at_work = |pod: &Value| {
            let is_its_own = text(&pod["metadata"]["name"]).starts_with(text(&subject["metadata"]["name"]));
            is_its_own && pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null()
        };
        for (at, pod) in case.objects.iter().enumerate().filter(|(_, it)| it["kind"] == "Pod" && is_at_work(it)) {
            let is_work = |status: &Value| {
                let helpers = ["proxy", "sidecar", "wait", "supervisor", "agent", "daprd", "executor"];
                status["state"]["running"].is_object() && !helpers.iter().any(|it| text(&status["name"]).contains(it))
            };
            for (ended, status) in
                items(&pod["status"]["containerStatuses"]).iter().enumerate().filter(|(_, it)| is_work(it))
            {
                let mut objects = case.objects.clone();
                let pod = &mut objects[at];
                pod["spec"]["restartPolicy"] = "Never".into();
                pod["spec"]["containers"].as_array_mut().unwrap().push(json!({"name": "other"}));
                let statuses = pod["status"]["containerStatuses"].as_array_mut().unwrap();
                statuses[ended]["state"] =
                    json!({"terminated": {"exitCode": 3, "reason": "Error", "finishedAt": case.now}});
                statuses.push(json!({"name": "other", "state": {"running": {"startedAt": case.now - 60}}}));
                let found = judge_dump(&objects, subject, case.now + 700);
                tried += 1;
                if found.phase != Phase::Stuck || !found.message.contains("exited with code 3") {
                    faults.push(format!(
                        "{} without container {} is {}: {}",
                        case.file, status["name"], found.phase, found.message
                    ));
                }
            }
        }
    }
    assert_none_of_many(tried, 20, &faults);
}

#[test]
fn a_week_later_each_wait_is_stuck_or_names_what_can_end_it() {
    let can_end_it = [
        // A queue.
        "Kueue's queue|whole gang|waits for PodGroup|its turn|managed by",
        // An autoscaler.
        "autoscaler says|Karpenter",
        // A holder.
        "a node that suits it has room|the pods that keep it off|exceeded quota|its claims are bound",
        // A person.
        "is suspended|deactivated|someone adds",
        // A timer of its controller's.
        "its next run|before the next pod",
    ];
    let can_end_it = Regex::new(&can_end_it.join("|")).unwrap();
    let (mut tried, mut faults) = (0, Vec::new());
    for case in CASES.iter().filter(|case| case.verdict_at(case.now).phase == Phase::Waiting) {
        let later = case.verdict_at(case.now + WEEK);
        tried += 1;
        if later.phase != Phase::Stuck && !can_end_it.is_match(&later.message) {
            faults.push(format!("{} is {}/{}: {}", case.file, later.phase, later.cause, later.message));
        }
    }
    assert_none_of_many(tried, 60, &faults);
}
