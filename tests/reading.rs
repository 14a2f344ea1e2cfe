//! How `check` and `report` print, and what they make of untidy input.

#[path = "support/mod.rs"]
mod support;

use std::{fs, process::Command};

use serde_json::{Value, json};
use support::*;

const CASE: &str = "tests/cases/missing-configmap-volume.json";
const MIDNIGHT: &str = "2026-01-02T00:00:00Z";

/// The exit code, standard output and standard error.
fn with_env(env: &[(&str, &str)], line: &str, input: impl ToString) -> (i32, String, String) {
    let mut command = Command::new(JOBWARDEN);
    command.args(line.split_whitespace()).env("KUBECONFIG", "/nonexistent").env_remove("COLUMNS").envs(env.to_vec());
    let output = feed(&mut command, input.to_string());
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn jobwarden(line: &str, input: impl ToString) -> (i32, String, String) {
    with_env(&[], line, input)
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
    let files = "-f tests/cases/unschedulable.json -f tests/cases/missing-secret.json -f tests/cases/completed.json";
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
        let (_, table, _) = jobwarden(&format!("check -f - --now {MIDNIGHT} {flags}"), &dump);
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
        let (code, out, _) = jobwarden(&format!("check -f - -o json --now {MIDNIGHT} {flags}"), json!(jobs.concat()));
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
    let (code, csv, notes) = jobwarden(&format!("report -f - --by node -o csv --now {MIDNIGHT}"), &dump);
    let expected = [
        "node,workloads,failures,freeRetries,pods failedAttemptHours,pods heldWhileStuckHours",
        "'+1,1,1,0,12,0",
        "'-1,1,1,0,12,0",
        "'=1+1,1,1,0,12,0",
        "'@a,1,1,0,12,0",
        "\"a,\"\"b\",1,1,0,12,0",
    ];
    assert_eq!((code, csv.lines().collect::<Vec<_>>()), (0, expected.into()));
    assert!(notes.contains("pods that are left: 5") && notes.contains("Deleted workloads are missing"), "{notes}");
    let (_, tables, _) = jobwarden(&format!("report -f - --since 18h --now {MIDNIGHT}"), &dump);
    assert!(
        ["CAUSE", "NAMESPACE", "NODE", "30.00", "from 2026-01-01T06:00:00Z"].iter().all(|it| tables.contains(it)),
        "{tables}"
    );
}

#[test]
fn in_a_support_bundle_a_file_that_cannot_be_read_is_a_warning_and_the_rest_is_judged() {
    let case: Value = fs::read_to_string(CASE).unwrap().parse().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("objects.json", &json!({"metadata": {}, "items": case["items"]}).to_string());
    write("redacted.json", r#"{"kind": "Pod", "spec": {"port": ***HIDDEN***}, "#);
    write("binary.yaml", "\0\0");
    let (code, out, notes) = jobwarden(&format!("check -f {}", folder.path().display()), "");
    assert!(code == 1 && out.contains("MissingReference"), "{out}{notes}");
    assert!(["warning: ", "redacted.json", "binary.yaml"].iter().all(|it| notes.contains(it)), "{notes}");
    fs::remove_file(folder.path().join("objects.json")).unwrap();
    assert_eq!(jobwarden(&format!("check -f {}", folder.path().display()), "").0, 2, "with nothing left to judge");
}

#[test]
fn a_cron_job_whose_active_run_is_not_in_the_dump_is_running() {
    let cron_job = merged(cron_job("nightly", json!({})), json!({"status": {"active": [{"name": "nightly-1"}]}}));
    assert!(jobwarden("check -f -", cron_job).1.contains("1 workload: 1 Running"));
}

#[test]
fn aliases_to_one_long_string_are_refused_before_they_fill_the_memory() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (long, aliases) = ("x".repeat(1 << 20), "*a, ".repeat(5000));
    fs::write(&file, format!("kind: Job\nmetadata: {{name: a}}\nspec: {{a: &a {long}, b: [{aliases}]}}")).unwrap();
    let (code, _, error) = jobwarden(&format!("check -f {}", file.path().display()), "");
    assert!(code == 2 && error.contains("MiB of text"), "{code}: {error:.500}");
}

#[test]
fn a_mistake_in_a_policy_is_named_with_no_advice_on_dumps() {
    let head = "apiVersion: jobwarden.dev/v1alpha2\nkind: JobPolicy\nmetadata: {name: a}\n";
    let rows =
        [("Spec: {}", "no field \"Spec\""), ("spec: [", "not usable YAML"), ("spec: {stuckAfter: 1w}", "such as 90s")];
    for (rest, reason) in rows {
        let (code, _, error) = jobwarden(&format!("check -f {CASE} --policy -"), format!("{head}{rest}"));
        assert!(code == 2 && error.contains(reason) && !error.contains("kubectl get"), "{rest}: {error}");
    }
}

#[test]
fn a_file_in_kubeconfig_that_does_not_exist_is_passed_over() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let server = format!("https://127.0.0.1:{}", free_port());
    let config = json!({
        "clusters": [{"name": "a", "cluster": {"server": server, "insecure-skip-tls-verify": true}}],
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "current-context": "a",
    });
    fs::write(&file, config.to_string()).unwrap();
    let (_, _, error) = with_env(&[("KUBECONFIG", &format!("/nonexistent:{}", file.path().display()))], "check", "");
    assert!(error.contains(&format!("cannot use the cluster at {server}")), "{error}");
}
