use super::*;

fn fail_a_run(space: &Space, cron_job: &Value, name: &str) {
    let run = space.create(run_of(&space.get(cron_job), name));
    space.play(&run, exited(1, &now()));
    space.await_verdict(&run, "Failed/ExitedNonZero");
}

#[track_caller]
fn await_state(space: &Space, workload: &Value, wanted: &str, revision: u32, suspended: bool) {
    until_eq(
        || {
            (
                verdict(&space.guard(workload)),
                space.guard(workload)["revision"].take(),
                space.get(workload)["spec"]["suspend"] == true,
            )
        },
        (wanted.to_owned(), json!(revision), suspended),
    );
}

fn corrected() -> Value {
    json!({"spec": {"jobTemplate": {"spec": {"template": template(json!({"image": "a:2"}))}}}})
}

#[test]
fn the_nightly_example_parks_after_three_failed_runs_until_its_template_is_edited() {
    let space = space("nightly");
    let example = documents(&std::fs::read_to_string("examples/nightly-cronjob.yaml").unwrap());
    space.policy(example[0].clone());
    let cron_job = space
        .create(merged(example[1].clone(), json!({"spec": {"schedule": "0 0 29 2 *", "failedJobsHistoryLimit": 1}})));
    ["a", "b"].into_iter().for_each(|name| fail_a_run(&space, &cron_job, name));
    await_state(&space, &cron_job, "Waiting/Idle", 1, false);
    fail_a_run(&space, &cron_job, "c");
    await_state(&space, &cron_job, "Outdated/ExitedNonZero", 1, true);

    space.patch(&cron_job, json!({"spec": {"schedule": "1 0 29 2 *"}}));
    space.catch_up();
    await_state(&space, &cron_job, "Outdated/ExitedNonZero", 1, true);
    space.patch(&cron_job, corrected());
    await_state(&space, &cron_job, "Waiting/Idle", 2, false);
    until_eq(|| space.events(&cron_job), ["Outdated", "Released"]);
}

#[test]
fn the_run_that_a_release_lets_start_is_not_forgotten_by_its_controller() {
    let space = enforced("catching-up", json!({"rules": [on_cause("ExitedNonZero", "Park")]}));
    let spec = json!({"schedule": "0 0 1 1 *", "concurrencyPolicy": "Forbid"});
    for number in 0..4 {
        let cron_job = space.create(cron_job(&format!("yearly-{number}"), spec.clone()));
        fail_a_run(&space, &cron_job, name(&cron_job));
        await_state(&space, &cron_job, "Outdated/ExitedNonZero", 1, true);
        space.set_status(&cron_job, json!({"lastScheduleTime": ago(400 * 24 * 3600)}));
        attempt(&mut space.cluster.jobwarden(&format!("release cronjob/{} -n catching-up", name(&cron_job))), "")
            .unwrap();
        until(|| space.status(&cron_job), |status| items(&status["active"]).len() == 1);
    }
}

#[test]
fn we_never_fight_a_person_and_never_resume_what_its_owner_suspended() {
    let space = enforced("no-fight", json!({"rules": [on_cause("ExitedNonZero", "Park")]}));
    let [resumed, held] = [("resumed", false), ("held", true)]
        .map(|(name, suspend)| space.create(cron_job(name, json!({"suspend": suspend}))));
    for cron_job in [&resumed, &held] {
        fail_a_run(&space, cron_job, name(cron_job));
        await_state(&space, cron_job, "Outdated/ExitedNonZero", 1, true);
    }
    space.patch(&held, corrected());
    await_state(&space, &held, "Waiting/Suspended", 2, true);
    space.patch(&resumed, json!({"spec": {"suspend": false}}));
    await_state(&space, &resumed, "Waiting/Idle", 2, false);
    space.catch_up();
    await_state(&space, &resumed, "Waiting/Idle", 2, false);
    fail_a_run(&space, &resumed, "again");
    await_state(&space, &resumed, "Outdated/ExitedNonZero", 2, true);
    space.kubectl("delete cronjob resumed", "").unwrap();
}

#[test]
fn a_parked_job_says_to_recreate_it_and_the_command_releases_it() {
    let space = enforced("released", json!({"rules": [on_cause("ImageUnavailable", "Park")]}));
    let job = space.create(job("train", json!({})));
    let release = || attempt(&mut space.cluster.jobwarden("release job/train -n released"), "").unwrap();
    assert!(release().contains("is not parked"));
    space.play(&job, bad_image());
    await_state(&space, &job, "Outdated/ImageUnavailable", 1, true);
    assert!(text(&space.guard(&job)["message"]).contains("recreate it"));
    until(|| space.pods(""), Vec::is_empty);
    release();
    space.play(&job, running());
    await_state(&space, &job, "Running", 2, false);
}

#[test]
fn under_kueue_the_workload_is_deactivated_and_the_job_left_to_kueue() {
    let space = enforced("kueue", json!({"rules": [on_cause("ImageUnavailable", "Park")]}));
    let workload =
        object("kueue.x-k8s.io/v1beta2", "Workload", "job-train", json!({"spec": {"active": true, "queueName": "q"}}));
    space.cluster.define(&workload);
    let job = space.create(job("train", json!({"suspend": true})));
    let workload = space.create(owned_by(&job, workload));
    space.await_verdict(&job, "Waiting/Queued");
    space.set_status(
        &workload,
        json!({"conditions": [{"type": "Admitted", "status": "True", "lastTransitionTime": now()}]}),
    );
    until_eq(|| space.guard(&job)["resources"]["frozen"].take(), true);
    space.patch(&job, json!({"spec": {"suspend": false}}));
    space.play(&job, bad_image());
    until_eq(|| space.get(&workload)["spec"]["active"].take(), false);
    await_state(&space, &job, "Outdated/ImageUnavailable", 1, false);
    space
        .patch(&job, json!({"spec": {"suspend": true}, "metadata": {"annotations": {"jobwarden.dev/release": "yes"}}}));
    until_eq(|| space.get(&workload)["spec"]["active"].take(), true);
    await_state(&space, &job, "Waiting/Starting", 2, true);
}

#[test]
fn a_job_that_was_parked_for_longer_than_its_deadline_runs_when_it_is_released_or_resumed() {
    let space = enforced("deadline", json!({"rules": [on_cause("ImageUnavailable", "Park")]}));
    let ways = [
        ("released", json!({"metadata": {"annotations": {"jobwarden.dev/release": "yes"}}})),
        ("resumed", json!({"spec": {"suspend": false}})),
    ];
    let jobs = ways.each_ref().map(|(name, _)| space.create(job(name, json!({"activeDeadlineSeconds": 3600}))));
    for job in &jobs {
        space.play(job, bad_image());
        space.await_condition(job, "Suspended");
        // In place of an hour's wait.
        space.set_status(job, json!({"startTime": "2020-01-01T00:00:00Z"}));
    }
    space.catch_up();
    for (job, (name, patch)) in jobs.iter().zip(ways) {
        space.patch(job, patch);
        let status =
            until(|| space.status(job), |status| status["active"] == 1 || condition(status, "Failed").is_object());
        assert_eq!(status["active"], 1, "{name}: {status}");
    }
}

#[test]
fn a_fix_is_applied_with_no_conflict_and_its_own_suspend_stands() {
    let space = enforced("applied", json!({"rules": [on_cause("ExitedNonZero", "Park")]}));
    let rows = [
        ("server-side", "apply --server-side", false),
        ("server-side-held", "apply --server-side", true),
        ("client-side", "apply", false),
        ("client-side-held", "apply", true),
        ("replaced", "replace", false),
        ("replaced-held", "replace", true),
    ];
    let write = |verb: &str, manifest: &Value| space.kubectl(&format!("{verb} -f -"), &manifest.to_string()).unwrap();
    for (name, verb, _) in rows {
        let manifest = cron_job(name, json!({"suspend": false}));
        write(&verb.replace("replace", "create"), &manifest);
        // Its run stays active, with the pod that parks it.
        let run = merged(run_of(&space.get(&manifest), name), json!({"spec": {"backoffLimit": 9}}));
        space.play(&space.create(run), exited(1, &now()));
        await_state(&space, &manifest, "Outdated/ExitedNonZero", 1, true);
    }
    space.catch_up();
    let fixed = |name, suspend| merged(cron_job(name, json!({"suspend": suspend})), corrected());
    for (name, verb, suspend) in rows {
        write(
            verb,
            &if verb == "replace" { cron_job(name, json!({"suspend": suspend})) } else { fixed(name, suspend) },
        );
    }
    space.catch_up();
    for (name, verb, suspend) in rows {
        row(name, || {
            let guard = until(|| space.guard(&fixed(name, suspend)), |guard| guard["revision"] == 2);
            assert_ne!(guard["phase"], "Outdated");
            assert_eq!(space.get(&fixed(name, suspend))["spec"]["suspend"], suspend);
            write(verb, &fixed(name, !suspend));
        });
    }
}

#[test]
fn a_release_leaves_suspend_to_whoever_applies_it_next() {
    let space = enforced("disowned", json!({"rules": [on_cause("ExitedNonZero", "Park")]}));
    let cron_job = space.create(cron_job("nightly", json!({})));
    fail_a_run(&space, &cron_job, "run");
    await_state(&space, &cron_job, "Outdated/ExitedNonZero", 1, true);
    space.patch(&cron_job, corrected());
    await_state(&space, &cron_job, "Waiting/Idle", 2, false);
    let manifest = object("batch/v1", "CronJob", "nightly", json!({"spec": {"suspend": true}}));
    until(|| space.kubectl("apply --server-side -f -", &manifest.to_string()), Result::is_ok).unwrap();
}
