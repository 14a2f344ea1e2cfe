//! A CronJob or a CronWorkflow that starts its runs, and has no success with them.

use super::*;

const HOUR: i64 = 3600;

struct Hourly {
    world: World,
    schedule: Value,
}

impl Hourly {
    /// `START` is on the hour, and its first run is due an hour later.
    fn all(concurrency: &str, policy: Value) -> [Self; 2] {
        let of_argo = json!({"spec": {"schedules": ["0 * * * *"], "timezone": "UTC"}});
        let schedules = [
            cron_job("hourly", json!({"schedule": "0 * * * *", "timeZone": "UTC"})),
            object("argoproj.io/v1alpha1", "CronWorkflow", "hourly", of_argo),
        ];
        schedules.map(|schedule| {
            let mut world = World::new([enforce(policy.clone())]);
            let schedule = world.add(merged(schedule, json!({"spec": {"concurrencyPolicy": concurrency}})));
            Self { world, schedule }
        })
    }

    /// At the next full hour. It ends after so many seconds with this exit code, or runs on.
    fn run(&mut self, end: Option<(i64, i32)>) -> Value {
        let world = &mut self.world;
        world.wait(HOUR - world.now.0 % HOUR);
        let (name, is_argos) = (format!("hourly-{}", world.now.0 / 60), self.schedule["kind"] == "CronWorkflow");
        let workflow = object("argoproj.io/v1alpha1", "Workflow", &name, json!({"status": {"phase": "Running"}}));
        let run = world.add(if is_argos { owned_by(&self.schedule, workflow) } else { run_of(&self.schedule, &name) });
        let pod = world.add_pod(&run, &format!("{name}-pod"), merged(running(), json!({"startTime": world.now})));
        let mut status =
            json!({"lastScheduleTime": world.now, "lastScheduledTime": world.now, "active": [{"name": name}]});
        if let Some((seconds, code)) = end {
            let now = world.wait(seconds).stamp();
            world.edit(&key_of(&pod), json!({"status": exited(code, &now)}));
            super::end(world, &run, if code == 0 { "Complete" } else { "Failed" }, "");
            world.edit(&key_of(&run), json!({"status": {"phase": if code == 0 { "Succeeded" } else { "Failed" }}}));
            status["active"] = Value::Null;
        }
        world.edit(&key_of(&self.schedule), json!({"status": status}));
        world.decide(&self.schedule);
        run
    }

    #[track_caller]
    fn assert_is(&mut self, seconds_later: i64, expected: &str) {
        let decision = self.world.wait(seconds_later).decide(&self.schedule);
        assert_eq!(
            verdict(&json!(decision.status)),
            expected,
            "{}: {}",
            self.schedule["kind"],
            decision.status.message
        );
        assert!(decision.actions.is_empty());
    }
}

/// It names none of the causes that are found here.
fn harsh() -> Value {
    json!({"rules": [{"match": {"classes": ["Application"]}, "count": 9, "action": "Park"}]})
}

#[test]
fn three_failed_runs_in_a_row_are_stuck_with_their_cause_until_one_succeeds_or_gets_much_further() {
    for mut hourly in Hourly::all("Allow", harsh()) {
        for (code, expected) in
            [(1, "Waiting/Idle"), (1, "Waiting/Idle"), (1, "Stuck/ExitedNonZero"), (0, "Waiting/Idle")]
        {
            hourly.run(Some((30, code)));
            hourly.assert_is(120, expected);
        }
        (0..3).for_each(|_| drop(hourly.run(Some((30, 1)))));
        hourly.run(None);
        hourly.assert_is(10, "Stuck/ExitedNonZero");
        hourly.assert_is(900, "Running");
    }
}

#[test]
fn a_run_overruns_once_it_holds_back_the_next_and_has_taken_three_times_the_longest_success() {
    for (concurrency, longest, hours, expected) in [
        ("Forbid", 60, 2, "Stuck/Overrunning"),
        ("Forbid", 3000, 2, "Running"),
        ("Forbid", 3000, 3, "Stuck/Overrunning"),
        ("Allow", 60, 9, "Running"),
    ] {
        for mut hourly in Hourly::all(concurrency, harsh()) {
            // Its guard remembers a success that is no longer kept.
            let longest = hourly.run(Some((longest, 0)));
            hourly.world.objects.remove(&key_of(&longest));
            hourly.run(Some((30, 0)));
            hourly.run(None);
            hourly.assert_is(HOUR / 2, "Running");
            hourly.assert_is(hours * HOUR - HOUR / 2, expected);
        }
    }
}

#[test]
fn three_runs_in_a_row_that_are_replaced_unfinished_overrun() {
    let [mut hourly, _] = Hourly::all("Replace", harsh());
    for expected in ["Running", "Running", "Running", "Stuck/Overrunning"] {
        let run = hourly.run(None);
        hourly.assert_is(600, expected);
        hourly.world.objects.remove(&key_of(&run));
    }
}

#[test]
fn it_is_overdue_without_a_success_within_the_policys_time_and_not_while_it_is_suspended() {
    for mut hourly in Hourly::all("Allow", json!({"successWithin": "90m"})) {
        hourly.run(Some((30, 0)));
        hourly.run(Some((30, 1)));
        hourly.assert_is(HOUR / 2 - 60, "Waiting/Idle");
        hourly.assert_is(180, "Stuck/Overdue");
        for (is_suspended, expected) in [(true, "Waiting/Suspended"), (false, "Waiting/Idle")] {
            hourly.world.edit(&key_of(&hourly.schedule), json!({"spec": {"suspend": is_suspended}}));
            hourly.assert_is(120, expected);
        }
    }
}

#[test]
fn a_cron_workflows_run_keeps_its_own_policy_and_its_guard_even_if_the_cron_workflow_cannot_be_seen() {
    let [_, mut hourly] = Hourly::all("Allow", json!({}));
    hourly.world.add(ours("JobPolicy", "of-runs", json!({"kinds": ["Workflow"], "priority": 1})));
    let run = hourly.run(None);
    assert_eq!(hourly.world.decide(&run).status.policy, "JobPolicy/of-runs");
    hourly.world.objects.remove(&key_of(&hourly.schedule));
    assert_eq!(hourly.world.verdict(&run), "Running");
}
