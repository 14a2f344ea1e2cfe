//! `minTimeout`: a hang is reported from the workload's own rhythm, and no rule acts any sooner.

use super::{
    hangs::gang_of_two,
    silence::{Scene, Writes, steps},
    *,
};
use crate::policy::{
    self, Audience, Policy,
    progress::{Activity, Hang, Reading},
};

fn scene(writes: Vec<Writes>) -> Scene {
    Scene { progress: json!({"timeout": "30m", "minTimeout": "1m"}), writes, ..Scene::default() }
}

fn with(progress: Value, scene: Scene) -> Scene {
    Scene { progress: merged(scene.progress.clone(), progress), ..scene }
}

#[test]
fn a_job_that_steps_and_then_stops_is_reported_within_two_minutes_or_five_of_its_longest_gaps() {
    let rows = [
        ("a step each second", scene(vec![steps(0, 0..40)]), 39 + 60),
        ("all pods log, and only one was read", scene((0..3).map(|pod| steps(pod, 0..300)).collect()), 299 + 60),
        ("after a long start", scene(vec![Writes(0, "hello", 0..3, 1), steps(0, 400..450)]), 449 + 60),
        ("slower steps", scene(vec![Writes(0, "step 1", 0..601, 30)]), 600 + 150),
        ("after a pause", scene(vec![steps(0, 0..30), steps(0, 69..100)]), 99 + 200),
        ("a clock that is far ahead", Scene { skew: (0, 90_000), ..scene(vec![steps(0, 0..40)]) }, 39 + 60),
        (
            "other lines go on",
            with(json!({"pattern": "step"}), scene(vec![steps(0, 0..40), Writes(1, "retrying", 0..900, 1)])),
            39 + 60,
        ),
    ];
    for (name, scene, due) in rows {
        let changes = scene.play(900).0;
        assert!(matches!(changes[..], [at] if (due..=due + 40).contains(&at)), "{name}: {changes:?}");
    }
}

#[test]
fn slow_steps_a_long_start_and_pauses_that_it_has_shown_are_not_reported() {
    const PACKAGES: &str =
        "numpy scipy torch yaml six idna attrs click rich tqdm lxml jax ray onnx pytz toml regex sympy";
    let chatter = PACKAGES.split(' ').zip(0..).map(|(name, at)| Writes(0, name, 2 * at..2 * at + 2, 1));
    let with_pauses = || scene(vec![steps(0, 0..30), steps(0, 80..200), steps(0, 400..900)]);
    let rows = [
        ("slow steps", scene(vec![Writes(0, "step 1", 0..900, 40)])),
        ("too few steps to know", scene(vec![steps(0, 0..19), steps(0, 800..900)])),
        ("an installer's chatter before a long start", scene(chatter.chain([steps(0, 700..900)]).collect())),
        ("a banner of many lines", scene([vec![steps(0, 0..1); 30], vec![steps(0, 700..900)]].concat())),
        ("a start within startTimeout", with(json!({"startTimeout": "1h"}), scene(vec![steps(0, 0..60)]))),
        ("a pause like an earlier one", with_pauses()),
        ("the same with a new leader", Scene { new_leader_at: Some(190), ..with_pauses() }),
        ("a pause among its first steps", scene(vec![steps(0, 0..5), steps(0, 200..300), steps(0, 700..900)])),
        ("a timeout of its own", Scene { annotation: Some("1h"), ..scene(vec![steps(0, 0..40)]) }),
        ("no minTimeout", with(json!({"minTimeout": null}), scene(vec![steps(0, 0..40)]))),
        ("a kubelet that does not answer", Scene { unreachable: 50..900, ..scene(vec![steps(0, 0..900)]) }),
    ];
    for (name, scene) in rows {
        assert_eq!(scene.play(900).0, [0; 0], "{name}");
    }
}

#[test]
fn a_first_long_pause_is_reported_and_the_next_is_not() {
    let changes = scene(vec![steps(0, 0..40), steps(0, 200..300), steps(0, 600..700)]).play(700).0;
    assert!(matches!(changes[..], [99..=120, 200..=212]), "{changes:?}");
}

#[test]
fn an_early_report_reaches_the_owner_and_every_rule_waits_for_the_timeout() {
    for action in ["Fail", "Park", "Retry"] {
        let otherwise = json!({"for": "0s", "otherwise": (action == "Retry").then_some("Fail")});
        let (mut world, job) = gang_of_two(merged(on_cause("NoProgress", action), otherwise));
        world.edit(
            &key_of(&enforce(json!({}))),
            json!({"spec": {"notify": ["team"], "progress": {"minTimeout": "1m"}}}),
        );
        std::sync::Arc::make_mut(&mut world.access).receivers =
            [Audience { name: "team".into(), namespaces: None }].into();
        let read = |world: &mut World, after, is_early| {
            let hang = Hang { since: world.now, after, is_early, had_progress: true, pod: "a".into(), culprit: None };
            let id = policy::watch(&world.facts(&job)).unwrap().id;
            world.reading = Some(Reading { id, activity: Activity::Hung(hang), longest_gap: Some(20) });
        };
        read(world.wait(100), 100, true);
        let early = world.decide(&job);
        assert_eq!((outcome(&early), world.verdict(&job)), ("Skipped".into(), "Stuck/NoProgress".into()), "{action}");
        assert!(early.status.notices[0].message.contains("No rule acts before 10m"), "{:?}", early.status.notices);

        world.wait(400).reading = None;
        assert_eq!(outcome(&world.decide(&job)), "Skipped", "{action}, under a new leader");
        assert_eq!(policy::watch(&world.facts(&job)).unwrap().longest_gap, 20);
        let mut told = world.clone();
        told.edit(&key_of(&job), json!({"metadata": {"annotations": {"jobwarden.dev/progress-timeout": "1h"}}}));
        assert_eq!(told.verdict(&job), "Running", "its owner has said that it is only slow");
        read(world.wait(100), 600, false);
        let due = world.decide(&job);
        assert_eq!((due.actions.len(), due.status.notices.len()), (1, 1), "{action}");
    }
}

#[test]
fn a_min_timeout_that_could_never_apply_is_an_error() {
    let policy = read::<Policy>(&enforce(json!({"progress": {"timeout": "1m", "minTimeout": "60s"}})));
    assert_eq!(policy.error.as_deref(), Some("spec.progress.minTimeout: it must be shorter than timeout"));
}
