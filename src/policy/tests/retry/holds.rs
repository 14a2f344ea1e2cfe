//! Which of the Job controller's writes are held, and above all when a hold ends.

use std::{collections::HashSet, sync::Arc};

use proptest::prelude::*;

use super::*;
use crate::{
    api::{Text, names},
    policy::{
        Authority,
        admission::hold::{self, Verdict},
    },
    records::{Key, Pod, Workload},
};

/// A Job of three pods, of which `lost` has just been evicted.
#[derive(Clone)]
struct Drain {
    world: World,
    job: Value,
    lost: Value,
    peer: Key,
}

fn uid(pod: &Value) -> Text {
    text(&pod["metadata"]["uid"]).into()
}

impl Drain {
    fn new(policy: Value, spec: Value) -> Self {
        let spec = merged(json!({"parallelism": 3, "completions": 3}), spec);
        let (mut world, job) = started_job(enforce(policy), spec);
        let [lost, peer, _] = ["lost", "peer", "other"].map(|name| world.add_pod(&job, name, running()));
        world.decide(&job);
        let lost = world.edit(&key_of(&lost), drained(running()));
        Self { world, job, lost, peer: key_of(&peer) }
    }

    fn plain() -> Self {
        Self::new(json!({}), json!({}))
    }

    fn charge(&self) -> Verdict {
        Verdict::Charge([uid(&self.lost)].into())
    }

    /// Whether the write that charges the pod is held, and whether the deletion of a peer is.
    fn held(&self) -> [bool; 2] {
        [self.charge(), Verdict::StopPeer].map(|verdict| self.world.hold(&self.job, &self.job, &verdict).is_some())
    }

    fn take_steps(&mut self) {
        self.world.at_next_look(&self.job).iter().for_each(|step| self.world.take(&self.job, step));
    }

    fn edit_job(&mut self, patch: Value) {
        self.world.edit(&key_of(&self.job), patch);
    }

    /// The lost pod's work has exited 0 this long after its eviction, and the pod is still `Running`.
    fn exit_0(&mut self, after: i64) {
        let status = merged(exited(0, &(START + after).to_string()), json!({"phase": "Running"}));
        self.world.edit(&key_of(&self.lost), json!({"status": status}));
    }

    fn edit_peer(&mut self, patch: Value) {
        self.world.edit(&self.peer, patch);
    }
}

type Change = fn(&mut Drain);

/// Each of these ends a hold, whether or not its step has been taken.
const ENDS: &[(&str, Change)] = &[
    ("a deletion", |it| it.edit_job(json!({"metadata": {"deletionTimestamp": START}}))),
    ("a deadline", |it| it.edit_job(json!({"spec": {"activeDeadlineSeconds": 0}}))),
    ("our own Fail", |it| end(&mut it.world, &it.job, "FailureTarget", "ImageUnavailable")),
    ("its successPolicy", |it| end(&mut it.world, &it.job, "SuccessCriteriaMet", "SuccessPolicy")),
    ("a peer's own failure", |it| it.edit_peer(json!({"status": exited(1, &START.to_string())}))),
    ("a peer that someone deletes", |it| it.edit_peer(json!({"metadata": {"deletionTimestamp": START + 30}}))),
    ("a failure that is being counted", |it| {
        it.edit_job(json!({"status": {"uncountedTerminatedPods": {"failed": ["x"]}}}))
    }),
    ("a failure that has been counted", |it| it.edit_job(json!({"status": {"failed": 1}}))),
    ("too many failed indexes", |it| {
        it.edit_job(json!({"spec": {"maxFailedIndexes": 1}, "status": {"failedIndexes": "1-2"}}))
    }),
    ("a restart in place", |it| {
        it.edit_job(json!({"spec": {"template": {"spec": {"restartPolicy": "OnFailure"}}}}));
        let mut status = running();
        status["containerStatuses"][0]["restartCount"] = 1.into();
        it.edit_peer(json!({"status": status}));
    }),
    ("ten minutes", |it| it.world.now = it.world.now + 601),
];

#[test]
fn a_drained_pod_is_let_go_at_the_job_controllers_look_and_no_sooner() {
    let mut drain = Drain::plain();
    assert_eq!(drain.world.decide(&drain.job).actions, [], "it may yet succeed");
    for verdict in [drain.charge(), Verdict::StopPeer] {
        let held = drain.world.hold(&drain.job, &drain.job, &verdict).unwrap();
        assert_eq!(held.steps.iter().map(name_of).collect::<Vec<_>>(), ["Untrack"]);
        assert!(held.why.starts_with("jobwarden holds") && held.why.contains("\"lost\""), "{}", held.why);
    }
}

#[test]
fn a_verdict_from_before_the_retry_is_held_and_peers_are_kept_until_the_replacement_exists() {
    let mut drain = Drain::plain();
    drain.take_steps();
    assert_eq!(drain.world.at_next_look(&drain.job), []);
    drain.world.wait(120);
    assert_eq!(drain.held(), [true, true]);
    drain.world.add_pod(&drain.job, "replacement", json!({"phase": "Pending"}));
    assert_eq!(drain.held(), [true, false]);
}

#[test]
fn a_hold_ends_with_anything_else_that_stops_the_job() {
    for (name, change) in ENDS {
        for is_step_taken in [false, true] {
            let mut drain = Drain::plain();
            if is_step_taken {
                drain.take_steps();
            }
            assert_eq!(drain.held(), [true, true]);
            change(&mut drain);
            assert_eq!(drain.held(), [false, false], "{name}, after the step: {is_step_taken}");
        }
    }
}

#[test]
fn a_job_that_is_suspended_as_it_is_drained_does_not_fail_for_that() {
    let mut drain = Drain::plain();
    drain.edit_job(json!({"spec": {"suspend": true}}));
    assert_eq!(drain.held(), [true, true]);
    assert_eq!(drain.world.rescue(&drain.job), "Untrack");
}

#[test]
fn a_pod_that_a_suspension_has_stopped_causes_no_back_off() {
    let (mut world, job) = started_job(enforce(json!({})), json!({}));
    let pod = world.add_pod(&job, "stopped", exited(143, &START.to_string()));
    world.edit(&key_of(&pod), json!({"metadata": {"finalizers": null, "deletionTimestamp": START}}));
    assert_eq!(world.verdict(&job), "Waiting/Starting");
}

#[test]
fn work_that_finished_before_its_drain_is_given_time_to_succeed_and_is_not_run_again() {
    let succeed: Change = |it| drop(it.world.edit(&key_of(&it.lost), json!({"status": {"phase": "Succeeded"}})));
    let on_last_try: Change = |it| {
        it.edit_job(json!({"spec": {"completionMode": "Indexed", "backoffLimitPerIndex": 0}}));
        let annotations = json!({names::COMPLETION_INDEX: "0", names::INDEX_FAILURES: "0"});
        it.world.edit(&key_of(&it.lost), json!({"metadata": {"annotations": annotations}}));
    };
    let rows: [(&str, Value, u32, Change, bool); 11] = [
        ("its sidecars are stopping", json!({}), 0, |_| {}, true),
        ("no retry is left, and none is needed", json!({"maxFreeRetries": 0}), 0, |_| {}, true),
        ("the verdict is from before its success", json!({}), 0, succeed, true),
        ("the same, for a Job with retries", json!({}), 6, succeed, true),
        ("its Job lives on, and is replacing it", json!({}), 6, |_| {}, false),
        ("a minute has passed", json!({}), 0, |it| it.world.now = it.world.now + 60, false),
        ("a suspension", json!({}), 0, |it| it.edit_job(json!({"spec": {"suspend": true}})), false),
        ("its index would fail", json!({}), 6, on_last_try, true),
        ("a large Job", json!({}), 0, |it| it.edit_job(json!({"status": {"active": 101}})), false),
        ("Audit", json!({"mode": "Audit"}), 0, |_| {}, false),
        ("no rule", json!({"rules": []}), 0, |_| {}, false),
    ];
    for (name, policy, limit, change, is_held) in rows {
        for after in [-1, -3600] {
            let mut drain = Drain::new(policy.clone(), json!({"backoffLimit": limit}));
            drain.exit_0(after);
            change(&mut drain);
            assert_eq!(drain.held(), [is_held; 2], "{name}, {after}");
            assert_eq!(drain.world.at_next_look(&drain.job), [], "{name}, {after}");
        }
    }
    for (name, change) in ENDS {
        let mut drain = Drain::plain();
        drain.exit_0(-1);
        change(&mut drain);
        assert_eq!(drain.held(), [false, false], "{name}");
    }
}

#[test]
fn a_pod_that_exits_0_when_it_is_told_to_stop_is_retried_if_its_job_gives_it_up() {
    for after in [0, 1] {
        let mut drain = Drain::plain();
        drain.exit_0(after);
        assert_eq!(drain.world.rescue(&drain.job), "Untrack", "{after} s after the eviction");
    }
}

#[test]
fn a_job_that_fails_for_a_drained_pod_whose_work_had_finished_names_the_drain() {
    let mut drain = Drain::new(json!({"mode": "Audit"}), json!({}));
    drain.exit_0(-3600);
    end(&mut drain.world, &drain.job, "Failed", "BackoffLimitExceeded");
    assert_eq!(drain.world.verdict(&drain.job), "Failed/Disrupted");
}

#[test]
fn nothing_is_held_where_no_retry_is_due() {
    let rows: [(&str, Value, Change); 7] = [
        ("Audit", json!({"mode": "Audit"}), |_| {}),
        ("no rule", json!({"rules": []}), |_| {}),
        ("no retries left", json!({"maxFreeRetries": 0}), |_| {}),
        ("--audit-only", json!({}), |it| Arc::make_mut(&mut it.world.access).authority = Authority::AuditOnly),
        ("no policy", json!({}), |it| it.world.objects.retain(|key, _| key.kind.name != "JobPolicy")),
        ("too few retries for the Job to live", json!({"maxFreeRetries": 1}), |it| it.edit_peer(drained(running()))),
        ("a mark that left the finalizer on", json!({}), |it| {
            it.take_steps();
            it.world.edit(&key_of(&it.lost), json!({"metadata": {"finalizers": [names::JOB_TRACKING]}}));
        }),
    ];
    for (name, policy, change) in rows {
        let mut drain = Drain::new(policy, json!({}));
        change(&mut drain);
        assert_eq!(drain.held(), [false, false], "{name}");
    }
}

#[test]
fn a_real_failure_is_held_only_in_a_write_that_also_charges_a_drained_pod() {
    let mut drain = Drain::new(json!({}), json!({"backoffLimit": 6}));
    let failed = drain.world.edit(&drain.peer, json!({"status": exited(1, &START.to_string())}));
    let hold = |pods: &[&Value]| {
        drain.world.hold(&drain.job, &drain.job, &Verdict::Charge(pods.iter().map(|pod| uid(pod)).collect()))
    };
    assert!(hold(&[&failed]).is_none());
    assert_eq!(hold(&[&failed, &drain.lost]).unwrap().steps.len(), 1);
}

#[test]
fn a_job_whose_success_policy_is_met_is_held_only_if_the_charge_would_fail_it() {
    let rows = [
        (json!({"succeededIndexes": "0"}), "", "train-0-abcde", true),
        (json!({"succeededIndexes": "0"}), "2", "train-1-abcde", false),
        (json!({"succeededIndexes": "0-2,7"}), "0,2,5-9", "train-1-abcde", true),
        (json!({"succeededIndexes": "0-2,7"}), "0,2,5-9", "train-2-abcde", false),
        (json!({"succeededIndexes": "1-5", "succeededCount": 3}), "0-2", "train-5-abcde", true),
        (json!({"succeededIndexes": "1-5", "succeededCount": 3}), "0-2", "train-6-abcde", false),
        (json!({"succeededCount": 2}), "4", "train-1-abcde", true),
        (json!({"succeededCount": 3}), "4", "train-1-abcde", false),
        (json!({"succeededCount": 3}), "", "oddly-named", true),
    ];
    for (rule, completed, succeeded, is_met) in rows {
        for limit in [0, 6] {
            let spec = json!({"completions": 20, "backoffLimit": limit, "successPolicy": {"rules": [rule]}});
            let mut drain = Drain::new(json!({}), spec);
            drain.edit_job(json!({"status": {"completedIndexes": completed}}));
            drain.world.add_pod(&drain.job, succeeded, exited(0, &START.to_string()));
            drain.edit_job(json!({"spec": {"parallelism": 4}}));
            assert_eq!(drain.held(), [!is_met || limit == 0; 2], "{rule}, {completed}, {succeeded}, limit {limit}");
            drain.take_steps();
            assert_eq!(drain.held()[1], !is_met, "{rule}, {completed}, {succeeded}, after the steps");
        }
    }
}

#[test]
fn a_grant_that_is_on_its_way_keeps_its_place_in_the_budget() {
    let drain = Drain::new(json!({"maxFreeRetries": 1}), json!({}));
    let (job, facts) = (read::<Workload>(&drain.job), drain.world.facts(&drain.job));
    for (granted, is_held) in [(uid(&drain.lost), true), ("another pod".into(), false)] {
        let held = hold::hold(&drain.charge(), &job, &facts, &HashSet::from([granted]), drain.world.now);
        assert_eq!(held.is_some(), is_held);
    }
}

#[test]
fn only_a_write_that_counts_another_failure_is_a_verdict() {
    let charging = |uids: &[&str]| json!({"status": {"uncountedTerminatedPods": {"failed": uids}}});
    let ending = |r#type: &str, reason: &str| {
        let condition = merged(holds(r#type, "True", START), json!({"reason": reason}));
        merged(charging(&["a"]), json!({"status": {"conditions": [condition]}}))
    };
    let rows = [
        ("a first failure", json!({}), charging(&["a"]), true),
        ("one that fails the Job", json!({}), ending("FailureTarget", "BackoffLimitExceeded"), true),
        ("one that was stored before", charging(&["a"]), charging(&["a"]), false),
        ("a deadline", json!({}), ending("FailureTarget", "DeadlineExceeded"), false),
        ("its own podFailurePolicy", json!({}), ending("FailureTarget", "PodFailurePolicy"), false),
        ("a reason that we do not know", json!({}), ending("Failed", "SomethingNew"), false),
        ("a success", json!({}), ending("SuccessCriteriaMet", "SuccessPolicy"), false),
        ("one that would fail a suspended Job", json!({"spec": {"suspend": true}}), charging(&["a"]), true),
    ];
    for (name, before, after, expected) in rows {
        let stored = merged(World::new([]).add(job("train", json!({}))), before);
        let (before, after) = (read::<Workload>(&stored), read::<Workload>(&merged(stored, after)));
        assert_eq!(Verdict::of_status_write(&before, &after).is_some(), expected, "{name}");
    }
}

#[test]
fn only_the_deletion_of_an_undisturbed_pod_that_its_job_counts_is_a_verdict() {
    let told = json!({"status": {"conditions": drained(running())["status"]["conditions"]}});
    let rows = [
        ("a peer", json!({}), true),
        ("a suspension or a scale-down", json!({"metadata": {"finalizers": null}}), false),
        ("an eviction for a taint", told, false),
        ("the collection of an ended pod", json!({"status": rejected()}), false),
    ];
    for (name, patch, expected) in rows {
        let drain = Drain::plain();
        let pod = read::<Pod>(&merged(drain.world.objects[&drain.peer].clone(), patch));
        assert_eq!(Verdict::of_deletion(&pod).is_some(), expected, "{name}");
    }
}

#[test]
fn a_deletion_waits_for_the_watch_only_if_nothing_shows_why_the_job_ends() {
    let mut restarted = running();
    restarted["containerStatuses"][0]["restartCount"] = 1.into();
    let succeeded = || json!({"status": exited(0, &START.to_string())});
    let rows = [
        ("nothing", json!({}), json!({}), false),
        ("a success that ends no Job", json!({}), succeeded(), false),
        ("an eviction", json!({}), drained(running()), true),
        ("a failure", json!({}), json!({"status": rejected()}), true),
        ("a deadline", json!({"activeDeadlineSeconds": 0}), json!({}), true),
        ("a successPolicy", json!({"successPolicy": {"rules": [{"succeededCount": 1}]}}), succeeded(), true),
        (
            "a restart",
            json!({"template": {"spec": {"restartPolicy": "OnFailure"}}}),
            json!({"status": restarted}),
            true,
        ),
    ];
    for (name, spec, patch, expected) in rows {
        let (mut world, job) = started_job(enforce(json!({})), spec);
        let pods = [read::<Pod>(&merged(world.add_pod(&job, "p", running()), patch))];
        assert_eq!(Verdict::StopPeer.has_ground_in(&read(&job), pods.iter(), world.now), expected, "{name}");
    }
}

#[test]
fn a_pod_is_let_go_early_only_if_a_large_job_would_otherwise_be_stopped() {
    for (active, limit, expected) in [(100, 0, false), (101, 0, true), (101, 1, false)] {
        let mut drain = Drain::new(json!({}), json!({"backoffLimit": limit}));
        drain.edit_job(json!({"status": {"active": active}}));
        let facts = drain.world.facts(&drain.job);
        assert_eq!(
            hold::cannot_await_the_look(&facts.workload, facts.pods()),
            expected,
            "{active} pods, backoffLimit {limit}"
        );
    }
}

#[test]
fn the_replacement_of_an_index_is_not_charged_for_a_pod_that_is_to_be_free() {
    let of_index = |index: &str, failures: &str| {
        let annotations = json!({"batch.kubernetes.io/job-completion-index": index, names::INDEX_FAILURES: failures});
        json!({"metadata": {"annotations": annotations}})
    };
    for (mode, index, expected) in [("Enforce", "0", Some(1)), ("Enforce", "1", None), ("Audit", "0", None)] {
        let spec = json!({"completionMode": "Indexed", "backoffLimit": null, "backoffLimitPerIndex": 3});
        let mut drain = Drain::new(json!({"mode": mode}), spec);
        drain.world.edit(&key_of(&drain.lost), of_index("0", "1"));
        let new = read::<Pod>(&merged(drain.world.clone().add_pod(&drain.job, "new", json!({})), of_index(index, "2")));
        let facts = drain.world.facts(&drain.job);
        assert_eq!(hold::failures_without_charge(&new, &facts, drain.world.now), expected, "{mode}, index {index}");
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    /// The Job controller tries again and again, and each refusal has its steps taken.
    #[test]
    fn after_one_round_of_steps_the_charge_passes_and_no_more_pods_are_free_than_the_budget(
        budget in 0..4usize,
        limit in 0..3u32,
        fates in prop::collection::vec(0..4usize, 1..7),
    ) {
        let spec = json!({"parallelism": 9, "completions": 9, "backoffLimit": limit});
        let (mut world, job) = started_job(enforce(json!({"maxFreeRetries": budget})), spec);
        let ended = |code| json!({"status": exited(code, &START.to_string())});
        let patches = [json!({}), drained(running()), ended(1), ended(0)];
        for (at, fate) in fates.iter().enumerate() {
            let pod = world.add_pod(&job, &format!("pod-{at}"), running());
            world.edit(&key_of(&pod), patches[*fate].clone());
        }
        let count = |fate| fates.iter().filter(|each| **each == fate).count();
        let steps = world.at_next_look(&job);
        let free = count(1).min(budget);
        let lives = count(1) - free + count(2) <= limit as usize;
        prop_assert_eq!(steps.len(), if lives { free } else { 0 });

        steps.iter().for_each(|step| world.take(&job, step));
        let charged = world.facts(&job).pods().filter(|pod| pod.tracked && !pod.is_live()).map(|pod| pod.meta.uid.clone()).collect();
        prop_assert!(world.hold(&job, &job, &Verdict::Charge(charged)).is_none());
    }
}

#[test]
fn a_job_is_not_called_blameless_if_a_peer_failed_by_itself_during_the_drain() {
    let failed = json!({"status": exited(1, &(START + 1).to_string())});
    let stopped = merged(failed.clone(), json!({"metadata": {"deletionTimestamp": START + 30}}));
    let gang = json!({"completionMode": "Indexed", "template": {"spec": {"subdomain": "ranks"}}});
    for (spec, peer, is_named) in [(json!({}), &failed, true), (json!({}), &stopped, false), (gang, &failed, false)] {
        let mut drain = Drain::new(json!({}), spec);
        drain.edit_peer(peer.clone());
        drain.world.wait(2);
        end(&mut drain.world, &drain.job, "Failed", "BackoffLimitExceeded");
        let status = drain.world.decide(&drain.job).status;
        assert_eq!(status.cause, "Disrupted");
        let said = ["Pod \"peer\" failed too", "not at fault"].map(|words| status.message.contains(words));
        assert_eq!(said, [is_named, !is_named], "{}", status.message);
    }
}
