use super::*;

fn audit() -> Value {
    ours("JobPolicy", "policy", json!({"rules": []}))
}

#[test]
fn a_blocked_pod_shows_its_cause_at_once_and_is_stuck_only_after_the_grace_period() {
    let unscheduled = |message: &str| json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}]});
    let rows = [
        ("an image that is not found is unavailable", bad_image(), "Stuck/ImageUnavailable"),
        (
            "a back-off alone does not say why the pull failed",
            waiting("ImagePullBackOff", "Back-off pulling image \"a\""),
            "Stuck/Unknown",
        ),
        (
            "a 503 is the registry's fault",
            waiting("ErrImagePull", "received unexpected HTTP status: 503 Service Unavailable"),
            "Stuck/RegistryUnavailable",
        ),
        (
            "an absent image that may never be pulled is unavailable",
            waiting("ErrImageNeverPull", ""),
            "Stuck/ImageUnavailable",
        ),
        (
            "a missing ConfigMap key is a missing reference",
            waiting("CreateContainerConfigError", "couldn't find key url in ConfigMap ns/conf"),
            "Stuck/MissingReference",
        ),
        (
            "a config error in new words has no known cause",
            waiting("CreateContainerConfigError", "something new"),
            "Stuck/Unknown",
        ),
        (
            "a runtime that times out is the node's fault",
            waiting("CreateContainerError", "context deadline exceeded"),
            "Stuck/NodeCannotStartPod",
        ),
        (
            "a missing executable cannot start",
            waiting("CreateContainerError", "container create failed: executable file `x` not found in $PATH"),
            "Stuck/CannotStart",
        ),
        ("a new waiting reason has no known cause", waiting("SomethingNew", "no"), "Stuck/Unknown"),
        ("a container that is being created is never stuck", waiting("ContainerCreating", ""), "Waiting/Starting"),
        (
            "a missing volume claim is a missing reference",
            unscheduled("0/3 nodes are available: persistentvolumeclaim \"data\" not found."),
            "Stuck/MissingReference",
        ),
        (
            "a pod that waits for room is never stuck",
            unscheduled("0/3 nodes are available: 3 Insufficient cpu."),
            "Waiting/WaitingForCapacity",
        ),
    ];
    for (name, status, expected) in rows {
        let (mut world, job) = started_job(audit(), json!({}));
        let node = status["conditions"].is_null().then_some("node");
        world.wait(3600).add(pod_of(&job, "p", json!({"spec": {"nodeName": node}, "status": status})));
        let early = expected.replace("Stuck", "Waiting");
        assert_eq!(
            [world.verdict(&job), world.wait(60).verdict(&job), world.wait(1).verdict(&job)],
            [&early, &early, expected],
            "{name}"
        );
    }
}

#[test]
fn a_later_step_of_start_up_outdates_an_event_and_an_earlier_one_does_not() {
    let missing = ("FailedMount", "MountVolume.SetUp failed for volume \"v\" : secret \"db\" not found");
    let attach = ("FailedAttachVolume", "AttachVolume.Attach failed for volume \"v\" : timed out");
    let vague = ("FailedMount", "Unable to attach or mount volumes: timed out waiting for the condition");
    let rows = [
        (
            "an attached volume does not outdate a missing Secret",
            missing,
            ("SuccessfulAttachVolume", ""),
            "Stuck/MissingReference",
        ),
        ("a vague timeout does not hide a missing Secret", missing, vague, "Stuck/MissingReference"),
        ("a pull shows that the mount has succeeded", missing, ("Pulling", ""), "Waiting/Starting"),
        (
            "a sandbox failure replaces a mount failure",
            missing,
            ("FailedCreatePodSandBox", "no IP addresses available"),
            "Stuck/NodeCannotStartPod",
        ),
        ("a vague timeout does not hide a failure to attach", attach, vague, "Stuck/NodeCannotStartPod"),
        ("an attached volume outdates a failure to attach", attach, ("SuccessfulAttachVolume", ""), "Waiting/Starting"),
        ("vague timeouts alone have no known cause", vague, vague, "Stuck/Unknown"),
    ];
    for (name, first, second, expected) in rows {
        let (mut world, job) = started_job(audit(), json!({}));
        let pod = world.add_pod(&job, "p", waiting("ContainerCreating", ""));
        world.add_event(&pod, first.0, first.1);
        world.wait(5).add_event(&pod, second.0, second.1);
        assert_eq!(world.wait(3000).verdict(&job), expected, "{name}");
    }
}

#[test]
fn a_refusal_ends_with_the_next_pod_even_when_that_pod_is_gone() {
    let (mut world, job) = started_job(audit(), json!({"backoffLimit": 3}));
    world.add_event(
        &job,
        "FailedCreate",
        "pods \"t-\" is forbidden: error looking up service account ns/a: serviceaccount \"a\" not found",
    );
    assert_eq!(world.wait(61).verdict(&job), "Stuck/MissingReference");
    world.add_event(&job, "SuccessfulCreate", "");
    world.edit(&key_of(&job), json!({"status": {"failed": 1}}));
    assert_eq!(world.wait(300).verdict(&job), "Waiting/BackingOff");
}

#[test]
fn the_cause_of_a_failure_is_the_first_failure_of_the_last_attempt_and_outlives_the_pods() {
    let (mut world, job) = started_job(audit(), json!({"parallelism": 2}));
    world.add_pod(&job, "earlier-attempt", rejected());
    let (peer, culprit) =
        (world.wait(30).add_pod(&job, "a-peer", running()), world.add_pod(&job, "culprit", running()));
    let out_of_memory =
        json!({"terminated": {"exitCode": 137, "reason": "OOMKilled", "finishedAt": world.wait(100).now}});
    world.edit(&key_of(&culprit), json!({"status": in_state("Failed", out_of_memory)}));
    let later = exited(1, &world.wait(3).stamp());
    world.edit(&key_of(&peer), json!({"status": later}));
    end(&mut world, &job, "Failed", "BackoffLimitExceeded");
    assert_eq!(world.verdict(&job), "Failed/OutOfMemory");
    for gone in [culprit, peer] {
        world.objects.remove(&key_of(&gone));
        assert_eq!(world.wait(7200).verdict(&job), "Failed/OutOfMemory");
    }
}

#[test]
fn a_blocker_is_blamed_for_a_deadline_only_if_it_used_it_up() {
    let rows = [
        ("a bad image of a few seconds is not blamed", 5, "Failed/DeadlineExceeded"),
        ("a bad image of ten minutes is blamed", 600, "Failed/ImageUnavailable"),
    ];
    for (name, blocked_for, expected) in rows {
        let (mut world, job) = started_job(audit(), json!({}));
        let pod = world.wait(3600).add_pod(&job, "p", bad_image());
        world.decide(&job);
        world.wait(blocked_for).objects.remove(&key_of(&pod));
        end(&mut world, &job, "FailureTarget", "DeadlineExceeded");
        assert_eq!(world.verdict(&job), expected, "{name}");
    }
}

#[test]
fn a_bug_is_not_excused_by_a_drain_that_came_after_it() {
    let rows = [
        ("a drain before the exit is the cause", -5, "Failed/Disrupted"),
        ("a drain after the exit is no excuse", 30, "Failed/ExitedNonZero"),
    ];
    for (name, drained_after, expected) in rows {
        let (mut world, job) = started_job(audit(), json!({}));
        let time = world.wait(100).now + drained_after;
        let drain = json!({"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI", "lastTransitionTime": time}]});
        world.add_pod(&job, "p", merged(exited(1, &world.stamp()), drain));
        end(&mut world, &job, "Failed", "BackoffLimitExceeded");
        assert_eq!(world.verdict(&job), expected, "{name}");
    }
}

#[test]
fn only_a_named_container_is_a_sidecar() {
    struct Row {
        name: &'static str,
        other: &'static str,
        policy: Value,
        annotations: Value,
        expected: &'static str,
    }
    let base = || Row { name: "", other: "uploader", policy: json!({}), annotations: json!({}), expected: "" };
    let rows = [
        Row {
            name: "a well-known proxy is a sidecar",
            other: "istio-proxy",
            expected: "Stuck/SidecarOutlivesWork",
            ..base()
        },
        Row { name: "any other container is work", expected: "Running", ..base() },
        Row {
            name: "a policy names a sidecar by a pattern",
            policy: json!({"sidecars": ["up*"]}),
            expected: "Stuck/SidecarOutlivesWork",
            ..base()
        },
        Row {
            name: "an empty list turns the well-known names off",
            other: "istio-proxy",
            policy: json!({"sidecars": []}),
            expected: "Running",
            ..base()
        },
        Row {
            name: "a default container makes the others sidecars",
            annotations: json!({"kubectl.kubernetes.io/default-container": "main"}),
            expected: "Stuck/SidecarOutlivesWork",
            ..base()
        },
    ];
    for Row { name, other, policy, annotations, expected } in rows {
        let (mut world, job) = started_job(ours("JobPolicy", "policy", policy), json!({}));
        let statuses =
            json!([exited(0, &world.stamp())["containerStatuses"][0], {"name": other, "state": {"running": {}}}]);
        let spec = json!({"containers": [{"name": "main"}, {"name": other}]});
        let status = json!({"phase": "Running", "containerStatuses": statuses});
        world.add(pod_of(&job, "p", json!({"metadata": {"annotations": annotations}, "spec": spec, "status": status})));
        assert_eq!(world.wait(61).verdict(&job), expected, "{name}");
    }
}

#[test]
fn entering_and_leaving_stuck_are_announced_and_the_history_stays_bounded() {
    let (mut world, job) = started_job(audit(), json!({}));
    let reasons = |world: &mut World| world.decide(&job).events.iter().map(|each| each.reason).collect::<Vec<_>>();
    for round in 0..30 {
        let pod = world.add_pod(&job, &format!("p{round}"), bad_image());
        assert_eq!(reasons(&mut world), [""; 0]);
        assert_eq!(reasons(world.wait(61)), ["Stuck"]);
        world.edit(&key_of(&pod), json!({"status": running()}));
        assert_eq!(reasons(&mut world), ["Recovered"]);
    }
    assert_eq!(world.decide(&job).status.history.len(), 20);
}

#[test]
fn every_cause_has_an_entry_in_the_docs() {
    let page = include_str!("../../../../docs/causes.md");
    for cause in crate::policy::Cause::ALL {
        let section = page.split("\n## ").find(|section| section.contains(&format!("\n| `{cause}` |")));
        assert!(
            section.is_some_and(|section| section.starts_with(&format!("{:?}", cause.class()))),
            "{cause} is not under its class"
        );
    }
}

#[test]
fn a_node_whose_clock_is_behind_does_not_shorten_the_grace_period() {
    let (mut world, job) = started_job(audit(), json!({}));
    let pod = world.wait(3600).add_pod(&job, "p", bad_image());
    world.wait(-600).add_event(&pod, "Failed", "Failed to pull image \"a\": a: not found");
    assert_eq!(
        [600, 61].map(|seconds| world.wait(seconds).verdict(&job)),
        ["Waiting/ImageUnavailable", "Stuck/ImageUnavailable"]
    );
}

#[test]
fn a_workload_that_a_job_merely_owns_is_not_a_part_of_that_job() {
    let (mut world, pipeline) = started_job(audit(), json!({}));
    world.add_pod(&pipeline, "driver", running());
    let step = world.add(owned_by(&pipeline, job("step", json!({}))));
    world.add_pod(&step, "p", bad_image());
    assert_eq!([world.verdict(&pipeline), world.verdict(&step)], ["Running", "Waiting/ImageUnavailable"]);
}

#[test]
fn a_job_whose_restarts_used_it_up_is_crash_looping_however_late_its_pod_is_deleted() {
    for deleted_after in [0, 10] {
        let (mut world, job) = started_job(enforce(json!({})), json!({"backoffLimit": 2}));
        let mut status = exited(1, &START.to_string());
        status["containerStatuses"][0]["restartCount"] = 2.into();
        let pod = world.add_pod(&job, "p", status);
        world.add_event(&pod, "BackOff", "Back-off restarting failed container main");
        world.edit(&key_of(&pod), json!({"metadata": {"deletionTimestamp": START + deleted_after}}));
        end(world.wait(deleted_after), &job, "Failed", "BackoffLimitExceeded");
        assert_eq!(world.verdict(&job), "Failed/CrashLooping", "deleted after {deleted_after} s");
    }
}
