//! `jobwarden wait`. No operator runs, except where a test says so.

use std::{
    fs,
    process::{Child, Command},
};

use super::*;

struct Waiting {
    child: Child,
    output: tempfile::NamedTempFile,
}

impl Waiting {
    fn start(mut command: Command) -> Self {
        let output = tempfile::NamedTempFile::new().unwrap();
        let file = fs::File::options().append(true).open(&output).unwrap();
        Self { child: command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(), output }
    }

    /// Returns once it has printed its first verdict.
    fn following(space: &Space, job: &Value, flags: &str) -> Self {
        let waiting =
            Self::start(space.cluster.jobwarden(&format!("wait job/{} -n {} {flags}", name(job), space.name)));
        waiting.await_text("Z  ");
        waiting
    }

    fn text(&self) -> String {
        fs::read_to_string(&self.output).unwrap()
    }

    #[track_caller]
    fn await_text(&self, wanted: &str) {
        wait_for(wanted, || self.text(), |text| text.contains(wanted));
    }

    #[track_caller]
    fn assert_ends(mut self, code: i32, phrases: &[&str]) {
        let (status, _) = until(|| (self.child.try_wait().unwrap(), self.text()), |(status, _)| status.is_some());
        let text = self.text();
        assert!(
            status.unwrap().code() == Some(code) && phrases.iter().all(|it| text.contains(it)),
            "{status:?}: {text}"
        );
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn with_no_ttl(space: &Space, name: &str) -> Value {
    space.create(job(name, merged(space.on_node(), json!({"ttlSecondsAfterFinished": 0}))))
}

#[test]
fn with_nothing_installed_each_end_has_its_exit_code_also_after_a_ttl_or_a_lost_connection() {
    let cluster = Cluster::boot();
    let space = cluster.space("ci");
    space.serve_logs(|_| traceback("KeyError: 'label'").lines().map(|line| log_line(0, line)).collect());
    let at_once = |line: &str| Waiting::start(cluster.jobwarden(&format!("wait {line} -n ci")));
    // It takes a minute, so the other rows run meanwhile.
    let bad = space.create(job("bad-image", space.on_node()));
    let for_bad = Waiting::following(&space, &bad, "");
    space.play(&bad, bad_image());

    row("a success that its TTL deletes at once", || {
        let job = with_no_ttl(&space, "good");
        let waiting = Waiting::following(&space, &job, "");
        let pod = space.play(&job, running());
        waiting.await_text("Running");
        space.set_status(&pod, exited(0, &now()));
        waiting.assert_ends(0, &["Job/good in ci is Succeeded"]);
    });
    row("a failure that its TTL deletes at once", || {
        let job = with_no_ttl(&space, "broken");
        let waiting = Waiting::following(&space, &job, "");
        space.play(&job, exited(1, &now()));
        waiting.assert_ends(1, &["is Failed: ExitedNonZero", "    main()\n  KeyError: 'label'"]);
    });
    row("Jobs that were gone before it began", || {
        let left = || space.list("batch/v1", "Job", "").len() + space.pods("job-name=broken").len();
        until_eq(left, 1);
        at_once("job/good").assert_ends(0, &["has been deleted already"]);
        at_once("job/broken").assert_ends(1, &["has been deleted already"]);
    });
    row("a Job that is deleted before it ends", || {
        let job = space.create(job("cancelled", json!({})));
        let waiting = Waiting::following(&space, &job, "");
        space.delete(&job);
        waiting.assert_ends(1, &["Deleted before it ended"]);
    });
    row("what cannot be waited for", || {
        at_once("job/absent").assert_ends(2, &["there is no Job/absent"]);
        at_once("cronjob/nightly").assert_ends(2, &["never ends"]);
        at_once("jobset/absent").assert_ends(2, &["does not serve"]);
        at_once("job/bad-image --as stranger").assert_ends(2, &["may not list"]);
    });
    row("a timeout", || {
        let job = space.create(job("queued", json!({"suspend": true})));
        Waiting::following(&space, &job, "--timeout 8s").assert_ends(4, &["Timed out after 8s", "Waiting: Suspended"]);
    });
    row("a bare pod, for a user who may list and not watch", || {
        space.kubectl("create role few --verb list --resource pods", "").unwrap();
        space.kubectl("create rolebinding few --role few --user visitor", "").unwrap();
        until_eq(|| space.kubectl("auth can-i list pods --as visitor", "").is_ok(), true);
        let pod = space.create(object("v1", "Pod", "alone", template(json!({}))));
        let waiting = at_once("pod/alone --as visitor");
        waiting.await_text("Waiting");
        space.set_status(&pod, exited(0, &now()));
        waiting.assert_ends(0, &[]);
    });
    row("an end and a deletion while the connection is lost", || {
        let network = Forwarder::to(&cluster);
        let mut config = cluster.kubeconfig();
        config["clusters"][0]["cluster"]["server"] = format!("https://{}", network.address).into();
        let file = cluster.dir.join("through-forwarder");
        fs::write(&file, config.to_string()).unwrap();
        let job = with_no_ttl(&space, "unseen");
        let waiting = Waiting::following(&space, &job, &format!("--kubeconfig {}", file.display()));
        network.disconnect();
        waiting.await_text("Trying again");
        space.play(&job, exited(0, &now()));
        until_eq(|| space.get(&job), Value::Null);
        network.reset();
        waiting.assert_ends(0, &["Succeeded"]);
    });
    row("a spec that cannot work", || {
        for_bad.assert_ends(3, &["is Stuck: ImageUnavailable (class Spec)", "not found"])
    });
}

#[test]
fn under_the_operator_it_waits_through_a_free_retry_and_ends_when_the_job_is_parked() {
    let rules =
        json!([{"match": {"classes": ["Infrastructure"]}, "action": "Retry"}, on_cause("ExitedNonZero", "Park")]);
    let space = enforced("awaited", json!({"rules": rules}));
    let job = space.create(job("train", json!({"backoffLimit": 3})));
    let waiting = Waiting::following(&space, &job, "");
    space.play(&job, rejected());
    waiting.await_text("at no cost");
    space.play(&job, exited(1, &now()));
    waiting.assert_ends(3, &["is Outdated: ExitedNonZero"]);
}

#[test]
fn a_pod_that_had_to_wait_is_told_of_by_its_failure_and_not_by_its_wait() {
    let space =
        enforced("awaited-late", json!({"rules": [{"match": {"classes": ["Infrastructure"]}, "action": "Retry"}]}));
    let job = space.create(job("train", json!({"completions": 2})));
    let waiting = Waiting::following(&space, &job, "");
    let no_room = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/1 nodes are available: 1 Too many pods."});
    let wait_and_end = |end: Value| {
        let pod = space.play(&job, json!({"conditions": [no_room]}));
        until(
            || space.guard(&job)["history"].take(),
            |history| items(history).iter().any(|it| it["pod"] == name(&pod)),
        );
        space.set_status(&pod, end);
    };
    wait_and_end(exited(0, &now()));
    space.await_verdict(&job, "Waiting/Starting");
    wait_and_end(rejected());
    waiting.await_text("at no cost");
    assert!(!waiting.text().contains("Z  WaitingForCapacity"), "{}", waiting.text());
}

#[test]
fn logs_are_streamed_once_each_across_a_retry_and_stay_text() {
    let cluster = cluster_without_operator();
    let space = cluster.space("streaming");
    space.serve_logs(|pod| log_line(1, &format!("\x1b[31mfirst of {pod}\x1b[0m")) + &log_line(2, "::error::last"));
    let job = space.create(job("train", merged(space.on_node(), json!({"backoffLimit": 1}))));
    let waiting = Waiting::following(&space, &job, "--logs");
    let first = space.play(&job, running());
    waiting.await_text("::error::last");
    space.set_status(&first, exited(1, &now()));
    let second = space.play(&job, exited(0, &now()));
    waiting.await_text("Succeeded");
    let lines = [&first, &second].map(|pod| format!("[{0}/main] first of {0}\n[{0}/main] ::error::last\n", name(pod)));
    let text = until(|| waiting.text(), |text| text.contains(&lines[1]));
    assert_eq!(lines.map(|it| text.matches(&it).count()), [1, 1], "{text}");
    waiting.assert_ends(0, &[]);
}
