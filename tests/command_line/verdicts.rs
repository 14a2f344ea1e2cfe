//! The phase, cause and words that each dump in `tests/dumps` has to get.

use regex::Regex;

use super::*;

fn rows() -> Vec<Vec<String>> {
    rows_in("tests/dumps/recorded")
}

fn verdict_at(row: &[String], now: &str) -> (i32, String) {
    verdict_in("tests/dumps/recorded", row, now)
}

fn verdict_in(folder: &str, row: &[String], now: &str) -> (i32, String) {
    let (code, status) = status_in(folder, row, now);
    (code, verdict(&status))
}

/// The exit code of `check`, and the status of the guard that the row is about.
fn status_in(folder: &str, row: &[String], now: &str) -> (i32, Value) {
    let (code, out, error) = jobwarden(&format!("check -f {folder}/{} --now {now} -o json", row[0]), "");
    let list: Value = serde_json::from_str(&out).unwrap_or_else(|_| panic!("{}: {error}", row[0]));
    let is_meant =
        |guard: &&Value| guard["spec"]["workload"]["kind"] == *row[2] && guard["spec"]["workload"]["name"] == *row[3];
    (code, items(&list["items"]).iter().find(is_meant).expect(&row[0])["status"].clone())
}

#[test]
fn every_recorded_case_gets_its_phase_and_cause() {
    for row in rows() {
        let expected = format!("{}/{}", row[4], row[5]).trim_end_matches('/').to_owned();
        assert_eq!(
            verdict_at(&row, &row[1]),
            (i32::from(matches!(&*row[4], "Stuck" | "Outdated")), expected),
            "{}",
            row[0]
        );
    }
}

#[test]
fn every_reported_case_gets_its_phase_and_one_of_its_causes() {
    let mut wrong = Vec::new();
    for row in rows_in("tests/dumps/reported") {
        let (_, found) = verdict_in("tests/dumps/reported", &row, &row[1]);
        if !row[5].split('|').any(|cause| found == format!("{}/{cause}", row[4]).trim_end_matches('/')) {
            wrong.push(format!("{}: {found}", row[0]));
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn every_upstream_and_blind_case_gets_its_phase_its_cause_and_its_words() {
    let is_among = |allowed: &str, found: &str| allowed == "*" || allowed.split('|').any(|each| each == found);
    let occurs = |pattern: &str, text: &str| Regex::new(&format!("(?i){pattern}")).unwrap().is_match(text);
    let mut wrong = Vec::new();
    let of = |folder| rows_in(folder).into_iter().map(move |row| (folder, row));
    for (folder, row) in of("tests/dumps/upstream").chain(of("tests/dumps/blind")) {
        let [file, now, _, _, phases, causes, says, never, _] = &row[..] else { panic!("not nine columns: {row:?}") };
        let (_, status) = status_in(folder, &row, now);
        let [phase, cause, message, output] =
            ["phase", "cause", "message", "output"].map(|field| status[field].as_str().unwrap_or_default());
        let checks = [
            (is_among(phases, phase), format!("the phase is not {phases}")),
            (is_among(causes, cause), format!("the cause is not \"{causes}\"")),
            (occurs(says, message) || occurs(says, output), format!("it does not say \"{says}\"")),
            (never.is_empty() || !occurs(never, message), format!("it says \"{never}\"")),
        ];
        let faults: Vec<_> = checks.into_iter().filter(|(holds, _)| !holds).map(|(_, fault)| fault).collect();
        if !faults.is_empty() {
            wrong.push(format!("{file}: {}\n    {phase}/{cause}: {message}", faults.join(", and ")));
        }
    }
    assert!(wrong.is_empty(), "{} cases are wrong:\n{}", wrong.len(), wrong.join("\n"));
}

#[test]
fn no_action_is_due_on_stale_or_foreign_evidence() {
    let mut due = Vec::new();
    for row in rows_in("tests/dumps/no_action") {
        let (_, out, error) =
            jobwarden(&format!("check -f tests/dumps/no_action/{} --now {} -o json", row[0], row[1]), "");
        let list: Value = serde_json::from_str(&out).unwrap_or_else(|_| panic!("{}: {error}", row[0]));
        let statuses: Vec<_> = items(&list["items"]).iter().map(|guard| &guard["status"]).collect();
        assert!(!statuses.is_empty() && statuses.iter().all(|status| status["mode"] == "Enforce"), "{}", row[0]);
        if statuses.iter().any(|status| status["decision"].is_object() && status["decision"]["outcome"] != "Skipped") {
            due.push(row[0].clone());
        }
    }
    assert_eq!(due, [""; 0]);
}

#[test]
fn what_may_rightly_wait_is_never_stuck_however_late_we_look() {
    let may_wait = ["", "Suspended", "Queued", "WaitingForCapacity", "QuotaFull", "ManagedElsewhere", "BackingOff"];
    let mut changed = Vec::new();
    for row in rows().iter().filter(|row| may_wait.contains(&&*row[5])) {
        let later = verdict_at(row, "2036-01-01T00:00:00Z");
        if later != verdict_at(row, &row[1]) {
            changed.push(format!("{}: {}", row[0], later.1));
        }
    }
    // One asks for more than any node has, and no scheduler runs for the other. Each is believed after ten minutes.
    assert_eq!(
        changed,
        ["unschedulable.json: Stuck/Unschedulable", "pytorch-real-gang-waiting.json: Stuck/SchedulerUnresponsive"]
    );
}

#[test]
fn a_cron_job_whose_active_run_is_not_in_the_dump_is_running() {
    let cron_job = merged(cron_job("nightly", json!({})), json!({"status": {"active": [{"name": "nightly-1"}]}}));
    assert!(jobwarden("check -f -", cron_job.to_string()).1.contains("1 workload: 1 Running"));
}
