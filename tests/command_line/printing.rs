//! How `check`, `why` and `report` print.

use super::*;

const MIDNIGHT: &str = "2026-01-02T00:00:00Z";

#[test]
fn control_characters_never_reach_the_terminal() {
    let dump = case().to_string().replace("driver-conf", r"\u001b]0;x\u0007\u009b2J\r\u202e");
    for line in ["check -f -", "check -f - -o wide", "check -f - -o yaml", "why job/driver -f -"] {
        let (_, out, _) = jobwarden(line, &dump);
        assert!(
            out.contains("MissingReference") && !out.contains(|c: char| c != '\n' && c.is_control() || c == '\u{202e}'),
            "{line}: {out:?}"
        );
    }
}

#[test]
fn the_table_puts_the_worst_first_and_why_shows_the_rule_and_a_timeline() {
    let files = ["completed", "suspended", "rejected-out-of-cpu", "rejected-admission-error", "missing-secret"]
        .map(|name| format!("-f tests/dumps/recorded/{name}.json"))
        .join(" ");
    let (_, table, _) = jobwarden(&format!("check {files}"), "");
    let phases: Vec<_> = table.lines().take(6).filter_map(|line| line.split_whitespace().nth(2)).collect();
    assert_eq!(phases, ["PHASE", "Stuck", "Failed", "Failed", "Waiting", "Succeeded"]);
    assert!(
        table.contains("5 workloads: 1 Stuck, 2 Failed, 1 Waiting, 1 Succeeded.\nNode lab-node is at fault for 2 pods"),
        "{table}"
    );

    let policy = enforce(json!({"rules": [on_cause("MissingReference", "Fail")]})).to_string();
    assert!(jobwarden(&format!("check {files} --policy -"), &policy).1.contains("would Fail (the-rule)"));
    let (code, why, _) = jobwarden(&format!("why job/driver -f {CASE} --policy -"), &policy);
    assert!(
        code == 0
            && ["is Stuck: MissingReference", "the-rule: Fail", "Timeline", "FailedMount", "Create it"]
                .iter()
                .all(|part| why.contains(part)),
        "{why}"
    );
    assert!(jobwarden("completions bash", "").1.contains("--all-namespaces"));
}

#[test]
fn why_shows_the_objects_that_bear_on_the_cause() {
    let rows = [
        ("volumes-in-two-zones", ["Volume \"", "on nodes with topology.gke.io/zone In [zone-b]"]),
        ("efs-missing-directory", ["PersistentVolume/shared", "fs-0123456789abcdef0:/results"]),
        ("linux-hook-on-windows", ["Node/", "windows"]),
        ("linkerd-blocks-schedule", ["concurrencyPolicy Forbid", "Active run"]),
        ("kueue-flavor-missing", ["ClusterQueue/", "inactive: "]),
    ];
    for (case, phrases) in rows {
        let file = format!("{case}.json");
        let row = rows_in("tests/dumps/reported").into_iter().find(|row| row[0] == file).unwrap();
        let (_, why, _) = jobwarden(&format!("why {}/{} -f tests/dumps/reported/{file}", row[2], row[3]), "");
        let objects = why.split_once("\nObjects").and_then(|(_, rest)| rest.split("\nTimeline").next()).expect(&why);
        assert!(phrases.iter().all(|phrase| objects.contains(phrase)), "{case}: {objects}");
    }

    let job = merged(job("train", json!({})), json!({"metadata": {"uid": "1"}}));
    let mounts = json!([{"name": "conf", "mountPath": "/etc/app"}, {"name": "other", "mountPath": "/etc/ap"}]);
    let volumes = json!([{"name": "conf", "hostPath": {"path": "/srv/conf"}}, {"name": "other", "emptyDir": {}}]);
    let status = waiting("RunContainerError", "error mounting to rootfs at \"/etc/app\": not a directory");
    let rest = json!({"spec": {"nodeName": "node", "volumes": volumes}, "status": status});
    let pod = pod_of(&job, "p", merged(template(json!({"volumeMounts": mounts})), rest));
    let node =
        object("v1", "Node", "node", json!({"status": {"conditions": [{"type": "KernelDeadlock", "status": "True"}]}}));
    let (_, why, _) = jobwarden("why job/train -f -", json!([job, pod, node]).to_string());
    assert!(
        why.contains("hostPath /srv/conf, mounted at /etc/app")
            && why.contains("KernelDeadlock")
            && !why.contains("emptyDir"),
        "{why}"
    );
}

#[test]
fn the_table_leaves_out_a_bare_pod_that_only_waits() {
    let (code, out, _) = jobwarden("check -f tests/dumps/reported/gitlab-slow-pull.json", "");
    assert_eq!((code, out.as_str()), (0, "No workloads found.\n"));
}

/// A Job with one pod, both made the day before `MIDNIGHT`.
fn job_with_pod(name: &str, node: &str, status: Value) -> [Value; 2] {
    let start = "2026-01-01T00:00:00Z";
    let metadata = json!({"metadata": {"uid": name, "creationTimestamp": start}});
    let job = merged(job(name, json!({})), metadata.clone());
    let rest = json!({"spec": {"nodeName": node}, "status": merged(status, json!({"startTime": start}))});
    [job.clone(), merged(pod_of(&job, &format!("{name}-abcde"), rest), metadata)]
}

fn failed_job(name: &str, node: &str, time: &str) -> [Value; 2] {
    let [job, pod] = job_with_pod(name, node, exited(1, time));
    let failed = json!({"type": "Failed", "status": "True", "lastTransitionTime": time});
    [merged(job, json!({"status": {"conditions": [failed]}})), pod]
}

#[test]
fn the_table_fits_every_width_and_loses_no_word_of_a_message() {
    let files = "-f tests/dumps/recorded/unschedulable.json -f tests/dumps/recorded/missing-secret.json -f tests/dumps/recorded/completed.json";
    let list: Value = jobwarden(&format!("check {files} -o json"), "").1.parse().unwrap();
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    for width in [80, 100, 140, 200] {
        let (_, table, _) = with_env(&[("COLUMNS", &width.to_string())], &format!("check {files}"), "");
        assert!(table.lines().all(|line| line.chars().count() <= width), "{width}:\n{table}");
        for status in items(&list["items"]).iter().map(|guard| &guard["status"]) {
            let is_whole =
                ["cause", "message"].iter().all(|it| squeezed(&table).contains(&squeezed(text(&status[it]))));
            assert!(is_whole && !table.contains("preemption:"), "{width}:\n{table}");
        }
    }
}

#[test]
fn many_workloads_with_one_cause_share_a_row_unless_the_table_is_wide() {
    let many = (0..40).flat_map(|number| job_with_pod(&format!("sweep-{number}"), "node", bad_image()));
    let dump: Value = many.chain(failed_job("other", "node", MIDNIGHT)).collect();
    let rows = |flags: &str| {
        let (_, table, _) = jobwarden(&format!("check -f - --now {MIDNIGHT} {flags}"), dump.to_string());
        table.lines().take_while(|line| !line.is_empty()).skip(1).map(String::from).collect::<Vec<_>>()
    };
    let [folded, single] = &rows("")[..] else { panic!("{:?}", rows("")) };
    assert!(["40 workloads", "job/sweep-0, ", "37 more", "not found"].iter().all(|it| folded.contains(it)), "{folded}");
    assert!(single.contains("job/other"));
    assert_eq!(rows("-o wide").len(), 41);
}

#[test]
fn phase_and_since_choose_the_rows_and_since_never_hides_what_is_still_stuck() {
    let jobs = [
        job_with_pod("stuck", "node", bad_image()),
        failed_job("old", "node", "2026-01-01T01:00:00Z"),
        failed_job("recent", "node", "2026-01-01T23:00:00Z"),
    ];
    let rows = [
        ("--phase failed", 0, "job-old job-recent"),
        ("--phase Stuck,Running", 1, "job-stuck"),
        ("--since 2h", 1, "job-stuck job-recent"),
        ("--since 1d --phase Failed", 0, "job-old job-recent"),
    ];
    for (flags, expected_code, expected) in rows {
        let (code, out, _) =
            jobwarden(&format!("check -f - -o json --now {MIDNIGHT} {flags}"), json!(jobs.concat()).to_string());
        let list: Value = out.parse().unwrap();
        let names: Vec<_> = items(&list["items"]).iter().map(name).collect();
        assert_eq!((code, names.join(" ").as_str()), (expected_code, expected), "{flags}");
    }
}

#[test]
fn a_report_says_what_it_covers_and_no_cell_of_its_csv_is_a_formula() {
    let nodes = ["=1+1", "+1", "-1", "@a", "a,\"b"];
    let jobs =
        nodes.iter().enumerate().flat_map(|(at, node)| failed_job(&format!("j{at}"), node, "2026-01-01T12:00:00Z"));
    let dump: Value = jobs.collect();
    let (code, csv, notes) = jobwarden(&format!("report -f - --by node -o csv --now {MIDNIGHT}"), dump.to_string());
    let expected = [
        "node,workloads,failures,freeRetries,pods failedAttemptHours,pods heldWhileStuckHours,savedWorkloads,savableWorkloads,pods savableHours",
        "'+1,1,1,0,12,0,0,0,0",
        "'-1,1,1,0,12,0,0,0,0",
        "'=1+1,1,1,0,12,0,0,0,0",
        "'@a,1,1,0,12,0,0,0,0",
        "\"a,\"\"b\",1,1,0,12,0,0,0,0",
    ];
    assert_eq!((code, csv.lines().collect::<Vec<_>>()), (0, expected.into()));
    assert!(notes.contains("pods that are left: 5") && notes.contains("Deleted workloads are missing"), "{notes}");
    let (_, tables, _) = jobwarden(&format!("report -f - --since 18h --now {MIDNIGHT}"), dump.to_string());
    assert!(
        ["CAUSE", "NAMESPACE", "NODE", "30.00", "from 2026-01-01T06:00:00Z"].iter().all(|it| tables.contains(it)),
        "{tables}"
    );
}
