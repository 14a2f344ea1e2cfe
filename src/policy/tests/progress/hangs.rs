//! When a workload is watched for progress, and what is done when it has hung.

use std::sync::Arc;

use super::*;
use crate::policy::{
    self,
    progress::{Activity, Hang, Reading},
};

fn world_with(rule: Value) -> World {
    let mut world = World::new([enforce(json!({"progress": {"timeout": "10m"}, "rules": [rule]}))]);
    Arc::make_mut(&mut world.access).reads_logs = true;
    world
}

pub(super) fn gang_of_two(rule: Value) -> (World, Value) {
    let mut world = world_with(rule);
    let job = world.add(merged(job("train", json!({"parallelism": 2})), json!({"status": {"startTime": START}})));
    start_pods(&mut world, &job);
    (world, job)
}

fn start_pods(world: &mut World, owner: &Value) {
    world.objects.retain(|_, object| object["kind"] != "Pod");
    ["a", "b"].into_iter().for_each(|name| drop(world.add_pod(owner, name, running())));
    world.decide(owner);
}

fn reads(world: &mut World, workload: &Value, activity: Activity) {
    world.reading =
        Some(Reading { id: policy::watch(&world.facts(workload)).unwrap().id, activity, longest_gap: None });
}

fn hang(world: &mut World, workload: &Value, had_progress: bool) {
    let since = world.wait(600).now;
    reads(
        world,
        workload,
        Activity::Hung(Hang { since, after: 600, had_progress, pod: "a".into(), ..Hang::default() }),
    );
}

fn pod(name: &str) -> crate::records::Key {
    key_of(&object("v1", "Pod", name, json!({})))
}

/// Takes the actions of one reconcile after another, and returns their names.
fn actions_until_none(world: &mut World, workload: &Value) -> String {
    let mut taken = Vec::new();
    while let actions @ [_, ..] = &world.decide(workload).actions[..] {
        taken.extend(actions.iter().map(name_of));
        assert!(taken.len() < 20, "it never settles: {taken:?}");
        actions.iter().for_each(|action| world.take(workload, action));
    }
    taken.join(" ")
}

#[test]
fn it_is_stuck_at_once_and_only_a_rule_that_names_the_cause_acts() {
    let rows = [
        (on_cause("NoProgress", "Report"), "Taken"),
        (on_cause("NoProgress", "Fail"), "Fail Delayed"),
        (merged(on_cause("NoProgress", "Fail"), json!({"for": "1m"})), ""),
        (json!({"match": {"classes": ["Application"]}, "action": "Fail"}), "Skipped"),
    ];
    for (rule, expected) in rows {
        let (mut world, job) = gang_of_two(rule);
        hang(&mut world, &job, true);
        assert_eq!((outcome(&world.decide(&job)), world.verdict(&job)), (expected.into(), "Stuck/NoProgress".into()));
    }
}

#[test]
fn a_reading_counts_for_nothing_once_the_workload_has_changed() {
    let beat = json!({"metadata": {"annotations": {"jobwarden.dev/heartbeat": "7"}}});
    let timeout = |value| json!({"metadata": {"annotations": {"jobwarden.dev/progress-timeout": value}}});
    let rows = [
        ("a heartbeat", Some("b"), beat),
        (
            "a container that has restarted",
            Some("b"),
            json!({"status": in_state("Running", json!({"running": {"startedAt": START + 600}}))}),
        ),
        ("a peer that is starting", Some("b"), json!({"status": waiting("ContainerCreating", "")})),
        ("a peer that is being drained", Some("b"), drained(running())),
        ("a suspension", None, json!({"spec": {"suspend": true}})),
        ("a longer timeout", None, timeout("2h")),
        ("a timeout that cannot be read", None, timeout("2 hours")),
    ];
    for (name, of_pod, patch) in rows {
        let (mut world, job) = gang_of_two(on_cause("NoProgress", "Fail"));
        hang(&mut world, &job, true);
        world.edit(&of_pod.map_or(key_of(&job), pod), patch);
        let decision = world.decide(&job);
        assert!(decision.status.cause != "NoProgress" && decision.actions.is_empty(), "{name}");
    }
}

#[test]
fn a_new_leader_shows_the_hang_but_acts_only_on_its_own_reading() {
    let (mut world, job) = gang_of_two(on_cause("NoProgress", "Fail"));
    hang(&mut world, &job, true);
    world.decide(&job);
    world.reading = None;
    assert_eq!((outcome(&world.decide(&job)), world.verdict(&job)), ("Skipped".into(), "Stuck/NoProgress".into()));
    reads(&mut world, &job, Activity::Moving);
    assert_eq!(world.verdict(&job), "Running");
}

#[test]
fn the_guard_says_why_nothing_is_timed() {
    let reason = |world: &mut World, job: &Value| {
        condition(&json!(world.decide(job).status), "ProgressWatched")["reason"].clone()
    };
    let (mut world, job) = gang_of_two(on_cause("NoProgress", "Fail"));
    reads(&mut world, &job, Activity::Unreadable("no".into()));
    assert_eq!(reason(&mut world, &job), "LogUnreadable");
    reads(&mut world, &job, Activity::Stopped);
    world.decide(&job);
    world.reading = None;
    assert_eq!(reason(&mut world, &job), "Stopped");
    start_pods(world.wait(1), &job);
    assert_eq!(reason(&mut world, &job), "Watched");
    Arc::make_mut(&mut world.access).reads_logs = false;
    assert_eq!(reason(&mut world, &job), "LogsNotRead");
    world.edit(&pod("a"), json!({"metadata": {"annotations": {"jobwarden.dev/heartbeat": "1"}}}));
    assert_eq!(reason(&mut world, &job), "Watched");
}

#[test]
fn a_jobs_pods_are_all_let_go_of_before_any_is_deleted_whatever_the_policy_says_by_then() {
    let (mut world, job) = gang_of_two(on_cause("NoProgress", "Retry"));
    hang(&mut world, &job, true);
    let first = world.decide(&job).actions.remove(0);
    world.take(&job, &first);
    world.edit(&key_of(&enforce(json!({}))), json!({"spec": {"mode": "Audit"}}));
    assert_eq!([name_of(&first), actions_until_none(&mut world, &job)], ["Untrack", "LetGo Stop Stop"]);
}

/// With no webhook, its operator cannot be held.
fn restarted_by_suspension(world: &mut World) -> Value {
    Arc::make_mut(&mut world.access).authority = policy::Authority::WithoutWebhooks;
    world.add(pytorch_job("train", json!({"status": {"startTime": START}})))
}

#[test]
fn a_kind_whose_operator_can_be_held_is_restarted_with_no_suspension_also_under_kueue() {
    let mut world = world_with(on_cause("NoProgress", "Retry"));
    let queued = json!({"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "q"}}, "status": {"startTime": START}});
    let job = world.add(pytorch_job("train", queued));
    start_pods(&mut world, &job);
    hang(&mut world, &job, true);
    assert_eq!(actions_until_none(&mut world, &job), "RestartPods Expire Expire Stop Stop RestartPods");
    assert_eq!(world.decide(&job).status.free_retries, 1);
}

#[test]
fn another_kind_is_suspended_and_resumed_until_three_restarts_have_brought_no_progress() {
    let mut world = world_with(on_cause("NoProgress", "Retry"));
    let job = restarted_by_suspension(&mut world);
    for (round, had_progress) in [true, false, true, false, false].into_iter().enumerate() {
        start_pods(&mut world, &job);
        hang(&mut world, &job, had_progress);
        assert_eq!(actions_until_none(&mut world, &job), "Suspend", "round {round}");
        assert_eq!(world.objects[&key_of(&job)]["spec"]["runPolicy"]["suspend"], true);
        world.objects.retain(|_, object| object["kind"] != "Pod");
        assert_eq!(actions_until_none(&mut world, &job), "Resume");
        assert_eq!(world.decide(&job).status.free_retries as usize, round + 1);
    }
    start_pods(&mut world, &job);
    hang(&mut world, &job, false);
    assert!(world.decide(&job).status.decision.is_some_and(|it| it.message.contains("3 restarts in a row")));
}

#[test]
fn it_is_resumed_only_when_the_pods_that_its_operator_would_count_are_gone() {
    let mut world = world_with(on_cause("NoProgress", "Retry"));
    let job = restarted_by_suspension(&mut world);
    start_pods(&mut world, &job);
    hang(&mut world, &job, true);
    assert_eq!(actions_until_none(&mut world, &job), "Suspend");
    let stopped = json!({"metadata": {"deletionTimestamp": world.now + 900}, "status": exited(137, &world.stamp())});
    ["a", "b"].into_iter().for_each(|name| drop(world.edit(&pod(name), stopped.clone())));
    assert_eq!(actions_until_none(world.clone().wait(1199), &job), "", "within its grace period, and five minutes");
    assert_eq!(actions_until_none(world.clone().wait(1200), &job), "Resume");
    let resumes_without = |name| {
        world.objects.remove(&pod(name));
        actions_until_none(&mut world, &job)
    };
    assert_eq!(["a", "b"].map(resumes_without), ["", "Resume"]);
}

#[test]
fn a_restart_undoes_no_suspension_that_the_owner_has_applied_meanwhile() {
    let mut world = world_with(on_cause("NoProgress", "Retry"));
    let job = restarted_by_suspension(&mut world);
    start_pods(&mut world, &job);
    hang(&mut world, &job, true);
    assert_eq!(actions_until_none(&mut world, &job), "Suspend");
    let applied = json!({"manager": "flux", "fieldsV1": {"f:spec": {"f:runPolicy": {"f:suspend": {}}}}});
    world.edit(&key_of(&job), json!({"metadata": {"managedFields": [applied]}}));
    world.objects.retain(|_, object| object["kind"] != "Pod");
    assert_eq!(actions_until_none(&mut world, &job), "Resume");
    assert_eq!(world.objects[&key_of(&job)]["spec"]["runPolicy"]["suspend"], true);
}

#[test]
fn a_job_set_is_restarted_once_and_a_trainers_status_is_a_sign() {
    let mut world = world_with(on_cause("NoProgress", "Retry"));
    let train = world.add(object("trainer.kubeflow.org/v1alpha1", "TrainJob", "set", json!({})));
    let spec = json!({"spec": {"replicatedJobs": [{"name": "node", "template": {"spec": job_spec(json!({}))}}]}});
    let set = world.add(owned_by(&train, object("jobset.x-k8s.io/v1alpha2", "JobSet", "set", spec)));
    let labels = json!({"jobset.sigs.k8s.io/replicatedjob-name": "node", "jobset.sigs.k8s.io/restart-attempt": "0"});
    let member = world.add(owned_by(&set, merged(job("node", json!({})), json!({"metadata": {"labels": labels}}))));
    world.add_pod(&member, "a", running());
    hang(&mut world, &train, true);
    assert_eq!(outcome(&world.clone().decide(&train)), "RestartGang Delayed");
    for (changed, status) in
        [(&set, json!({"restarts": 1})), (&train, json!({"trainerStatus": {"progressPercentage": 9}}))]
    {
        let mut world = world.clone();
        world.edit(&key_of(changed), json!({"status": status}));
        assert_eq!(outcome(&world.decide(&train)), "");
    }
}

#[test]
fn a_job_is_not_restarted_if_its_own_rule_could_fail_it_for_being_stopped() {
    let rule = |action, container| json!({"action": action, "onExitCodes": {"containerName": container, "operator": "In", "values": [1]}});
    let rows = [
        (rule("FailJob", json!(null)), "Skipped"),
        (rule("FailJob", json!("another")), "Untrack Delayed"),
        (rule("Count", json!(null)), "Untrack Delayed"),
    ];
    for (rule, expected) in rows {
        let (mut world, job) = gang_of_two(on_cause("NoProgress", "Retry"));
        world.edit(&key_of(&job), json!({"spec": {"podFailurePolicy": {"rules": [rule]}}}));
        hang(&mut world, &job, true);
        assert_eq!(outcome(&world.decide(&job)), expected, "{rule}");
    }
}

#[test]
fn a_spark_application_is_resumed_in_one_write_that_leaves_us_no_field_to_give_up() {
    let mut world = world_with(on_cause("NoProgress", "Retry"));
    world.edit(&key_of(&enforce(json!({}))), json!({"spec": {"kinds": ["*"]}}));
    let running = json!({"spec": {}, "status": {"applicationState": {"state": "RUNNING"}}});
    let application = world.add(object("sparkoperator.k8s.io/v1beta2", "SparkApplication", "pi", running));
    start_pods(&mut world, &application);
    hang(&mut world, &application, true);
    assert_eq!(actions_until_none(&mut world, &application), "Suspend");
    world.objects.retain(|_, object| object["kind"] != "Pod");
    assert_eq!(actions_until_none(&mut world, &application), "Resume");
    assert_eq!(world.objects[&key_of(&application)]["spec"], json!({}));
}

#[test]
fn otherwise_ends_a_hang_that_cannot_be_restarted_and_never_the_restart_that_was_the_last() {
    let (mut world, job) =
        gang_of_two(merged(on_cause("NoProgress", "Retry"), json!({"maxRetries": 1, "otherwise": "Fail"})));
    hang(&mut world, &job, true);
    assert_eq!(actions_until_none(&mut world, &job).split(' ').find(|name| *name == "Fail"), None);

    let (mut world, job) =
        gang_of_two(merged(on_cause("NoProgress", "Retry"), json!({"maxRetries": 0, "otherwise": "Fail"})));
    hang(&mut world, &job, true);
    assert_eq!(outcome(&world.decide(&job)), "Fail Delayed");
}

#[test]
fn a_hang_that_only_a_suspension_could_restart_is_failed_under_kueue_and_says_why() {
    let mut world = world_with(merged(on_cause("NoProgress", "Retry"), json!({"otherwise": "Fail"})));
    let job = restarted_by_suspension(&mut world);
    world.edit(&key_of(&job), json!({"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "q"}}}));
    start_pods(&mut world, &job);
    hang(&mut world, &job, true);
    let actions = world.decide(&job).actions;
    let says_why = |write: &policy::Write| matches!(write, policy::Write::Fail { message, .. } if message.contains("Kueue would undo"));
    assert!(says_why(&actions[0].write), "{actions:?}");
}
