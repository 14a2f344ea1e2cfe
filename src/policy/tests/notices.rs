//! When a workload's owner is told something.

use std::sync::Arc;

use super::*;
use crate::policy::Audience;

fn notifying() -> Value {
    enforce(json!({"notify": ["team", "others", "unknown"]}))
}

fn with_receivers(mut world: World) -> World {
    let audience =
        |name: &str, namespace: &str| Audience { name: name.into(), namespaces: Some(vec![namespace.into()]) };
    Arc::make_mut(&mut world.access).receivers = [audience("team", "ns"), audience("others", "elsewhere")].into();
    world
}

fn told(world: &mut World, workload: &Value) -> String {
    let notices = world.decide(workload).status.notices;
    assert!(notices.iter().all(|notice| notice.pending == ["team"]), "{notices:?}");
    notices.iter().map(|notice| format!("{}/{}", notice.occasion, notice.cause)).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_turn_of_a_job_s_story_is_told_once() {
    let (world, job) = started_job(notifying(), json!({}));
    let mut world = with_receivers(world);
    let pod = key_of(&world.add_pod(&job, "a", bad_image()));
    assert_eq!(told(&mut world, &job), "");
    assert_eq!(told(world.wait(61), &job), "Stuck/ImageUnavailable");
    world.wait(600).edit(&pod, json!({"status": running()}));
    assert_eq!(told(&mut world, &job), "Stuck/ImageUnavailable Recovered/ImageUnavailable");
    let mut status = exited(1, &world.wait(60).stamp());
    status["containerStatuses"][0]["state"]["terminated"]["message"] = traceback("ValueError: hunter2").into();
    world.edit(&pod, json!({"status": status}));
    end(&mut world, &job, "Failed", "BackoffLimitExceeded");
    assert_eq!(told(&mut world, &job), "Stuck/ImageUnavailable Recovered/ImageUnavailable Failed/ExitedNonZero");
    let status = world.wait(3600).decide(&job).status;
    assert!(status.message.contains("hunter2") && status.notices[2].message.contains("exited"), "{status:?}");
    assert!(!json!(status.notices).to_string().contains("hunter2"));
}

#[test]
fn turning_notify_on_replays_nothing() {
    for had_a_guard in [true, false] {
        let (world, failed) = started_job(enforce(json!({})), json!({}));
        let mut world = with_receivers(world);
        end(&mut world, &failed, "Failed", "BackoffLimitExceeded");
        if had_a_guard {
            world.decide(&failed);
        }
        let edit = written_at(world.wait(60).now);
        world.add(merged(notifying(), edit));
        assert_eq!(told(&mut world, &failed), "");
    }
}

#[test]
fn a_cron_job_that_keeps_failing_is_told_of_once_and_again_when_it_recovers() {
    let mut world = with_receivers(World::new([notifying()]));
    let nightly = world.add(cron_job("nightly", json!({"schedule": "0 0 1 1 *"})));
    assert_eq!(told(&mut world, &nightly), "");
    for (number, result) in ["Failed", "Failed", "Failed", "Failed", "Complete"].into_iter().enumerate() {
        let run = world.wait(600).add(run_of(&nightly, &format!("run-{number}")));
        let pod = key_of(&world.add_pod(&run, &format!("pod-{number}"), running()));
        world.decide(&nightly);
        let status = exited(i32::from(result == "Failed"), &world.wait(5).stamp());
        world.edit(&pod, json!({"status": status}));
        end(&mut world, &run, result, "");
        assert_eq!(told(&mut world, &run), "");
        let expected = if result == "Failed" { "" } else { " Recovered/ExitedNonZero" };
        assert_eq!(told(&mut world, &nightly), format!("Failed/ExitedNonZero{expected}"), "{number}");
        assert_eq!(told(world.wait(120), &nightly), format!("Failed/ExitedNonZero{expected}"), "{number}");
    }
}

#[test]
fn a_job_that_a_rule_fails_is_told_of_with_its_pod_and_without_its_output() {
    let policy = merged(notifying(), json!({"spec": {"rules": [on_cause("ExitedNonZero", "Fail")]}}));
    let (world, job) = started_job(policy, json!({}));
    let mut world = with_receivers(world);
    world.decide(&job);
    let mut status = exited(8, &world.stamp());
    status["containerStatuses"][0]["state"]["terminated"]["message"] = traceback("ValueError: hunter2").into();
    world.add_pod(&job, "a", status);
    let fail = world.decide(&job).actions.remove(0);
    world.take(&job, &fail);
    end(&mut world, &job, "Failed", "ExitedNonZero");
    let told = json!(world.decide(&job).status.notices).to_string();
    assert!(told.contains("code 8") && !told.contains("hunter2"), "{told}");
}
