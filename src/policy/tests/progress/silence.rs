//! The tracker, against logs that are played on a clock of the test's own.

use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::{
    policy::{
        self,
        progress::{Activity, Millis, Tracker, Watch},
    },
    records::log::Tail,
};

const TIMEOUT: Millis = 100_000;

/// What a pod logs: a line every so often, from one time to another, in seconds.
#[derive(Clone, Debug)]
pub(super) struct Writes(pub usize, pub &'static str, pub std::ops::Range<i64>, pub usize);

#[derive(Clone, Debug, Default)]
pub(super) struct Scene {
    pub progress: Value,
    pub writes: Vec<Writes>,
    pub unreachable: std::ops::Range<i64>,
    pub rotated_at: Option<i64>,
    /// The runtime goes on writing to the file that was rotated away.
    pub stays_empty: bool,
    /// From when the nodes' clocks are wrong, and by how much.
    pub skew: (i64, i64),
    pub new_leader_at: Option<i64>,
    pub annotation: Option<&'static str>,
}

impl Scene {
    fn watch(&self) -> Watch {
        let progress =
            merged(json!({"timeout": "100s"}), if self.progress.is_null() { json!({}) } else { self.progress.clone() });
        let (mut world, job) = started_job(enforce(json!({"progress": progress})), json!({"parallelism": 3}));
        Arc::make_mut(&mut world.access).reads_logs = true;
        world.edit(
            &key_of(&job),
            json!({"metadata": {"annotations": {"jobwarden.dev/progress-timeout": self.annotation}}}),
        );
        let started =
            in_state("Running", json!({"running": {"startedAt": START + self.skew.1 * i64::from(self.skew.0 == 0)}}));
        (0..3).for_each(|pod| drop(world.add_pod(&job, &pod.to_string(), started.clone())));
        policy::watch(&world.facts(&job)).unwrap()
    }

    fn tail(&self, pod: &str, lines: u32, now: i64) -> Result<Tail, crate::api::Text> {
        if self.unreachable.contains(&now) {
            return Err("no answer".into());
        }
        let from = self.rotated_at.filter(|at| *at <= now).map_or(0, |at| if self.stays_empty { i64::MAX } else { at });
        let mut all = Vec::new();
        for (at, Writes(_, text, during, every)) in
            self.writes.iter().enumerate().filter(|(_, it)| it.0.to_string() == pod)
        {
            all.extend(
                during.clone().step_by(*every).filter(|time| (from..=now).contains(time)).map(|time| (time, at, text)),
            );
        }
        all.sort();
        let line = |(time, at, text): &(i64, usize, &&str)| {
            let stamp = (START + *time + if *time >= self.skew.0 { self.skew.1 } else { 0 })
                .to_string()
                .replace('Z', &format!(".{at:09}Z"));
            format!("{stamp} {text}\n")
        };
        Ok(Tail { text: all[all.len().saturating_sub(lines as usize)..].iter().map(line).collect(), is_cut: false })
    }

    /// Each change to or from `Hung` with its time, and how many looks there were.
    pub fn play(&self, seconds: i64) -> (Vec<i64>, usize) {
        let (watch, mut tracker, mut changes, mut looks_taken) = (self.watch(), Tracker::default(), Vec::new(), 0);
        let mut new_leader_at = self.new_leader_at;
        for now in (0..seconds * 1000).step_by(watch.interval() as usize) {
            if new_leader_at.take_if(|at| *at * 1000 <= now).is_some() {
                tracker = Tracker::default();
            }
            tracker.begin(&watch, now);
            while let looks @ [_, ..] = &tracker.next_looks(&watch)[..] {
                looks_taken += looks.len();
                looks.iter().for_each(|it| tracker.take(&watch, it, self.tail(&it.run.pod.name, it.lines, now / 1000)));
            }
            if matches!(tracker.end(&watch, now, START).activity, Activity::Hung(_)) == (changes.len() % 2 == 0) {
                changes.push(now / 1000);
            }
        }
        (changes, looks_taken)
    }
}

pub(super) fn steps(pod: usize, during: std::ops::Range<i64>) -> Writes {
    Writes(pod, "step 1", during, 1)
}

fn with_patterns() -> Value {
    json!({"pattern": "^step \\d+", "stopPattern": "saving", "startTimeout": "300s"})
}

#[test]
fn a_healthy_job_never_looks_hung() {
    let scene = |writes: Vec<Writes>| Scene { progress: with_patterns(), writes, ..Scene::default() };
    let steady = || scene(vec![steps(0, 0..600)]);
    let finishing =
        || scene(vec![steps(0, 0..50), Writes(2, "saving", 50..51, 1), Writes(2, "uploaded a part", 51..200, 1)]);
    let rows = [
        ("only rank 0 logs", steady()),
        ("the pods take turns", scene(vec![steps(0, 0..200), steps(1, 280..300), steps(2, 390..600)])),
        ("a slow start", scene(vec![Writes(0, "loading", 0..5, 1), steps(0, 290..600)])),
        ("rare steps among other lines", scene(vec![Writes(0, "step 1", 0..600, 95), Writes(0, "noise", 0..600, 1)])),
        ("silence after stopPattern", finishing()),
        ("the same with a new leader", Scene { new_leader_at: Some(220), ..finishing() }),
        (
            "stopPattern that was rotated away before the first look",
            Scene {
                rotated_at: Some(100),
                new_leader_at: Some(120),
                writes: vec![steps(0, 0..50), Writes(0, "saving", 50..51, 1), Writes(0, "a part", 51..200, 1)],
                ..steady()
            },
        ),
        (
            "a banner before a slow start, with no pattern",
            Scene {
                progress: json!({"startTimeout": "300s"}),
                ..scene(vec![Writes(0, "hello", 0..5, 1), steps(0, 290..600)])
            },
        ),
        (
            "a start within the workload's own timeout",
            Scene { annotation: Some("500s"), ..scene(vec![steps(0, 450..600)]) },
        ),
        ("a rotation", Scene { rotated_at: Some(100), ..steady() }),
        ("a rotation after which the log is empty", Scene { rotated_at: Some(100), stays_empty: true, ..steady() }),
        ("a kubelet that does not answer", Scene { unreachable: 20..500, ..steady() }),
        ("a clock that is far behind", Scene { skew: (0, -90_000), ..steady() }),
        ("a clock that is set back", Scene { skew: (100, -90_000), ..steady() }),
    ];
    for (name, scene) in rows {
        assert_eq!(scene.play(600).0, [0; 0], "{name}");
    }
}

#[test]
fn a_hang_is_seen_ends_with_the_next_sign_and_is_not_timed_while_nothing_can_be_read() {
    let hung = || Scene { writes: vec![steps(0, 0..41), steps(1, 400..600)], ..Scene::default() };
    let rows = [
        ("silence", hung(), [140, 400]),
        (
            "other lines",
            Scene {
                progress: with_patterns(),
                writes: [hung().writes, vec![Writes(2, "retrying", 0..600, 1)]].concat(),
                ..hung()
            },
            [140, 400],
        ),
        ("no first sign", Scene { progress: with_patterns(), writes: vec![steps(0, 400..600)], ..hung() }, [300, 400]),
        ("a clock that is far ahead", Scene { skew: (0, 90_000), ..hung() }, [140, 400]),
        ("a kubelet that is away for a while", Scene { unreachable: 60..160, ..hung() }, [244, 400]),
        ("a new leader", Scene { new_leader_at: Some(100), ..hung() }, [200, 400]),
    ];
    for (name, scene, expected) in rows {
        assert_eq!(scene.play(600).0, expected, "{name}");
    }
}

#[test]
fn a_gang_that_makes_progress_costs_one_look_a_round() {
    let scene = Scene { writes: (0..3).map(|pod| steps(pod, 0..400)).collect(), ..Scene::default() };
    assert_eq!(scene.play(400).1, 100 + 2);
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn it_is_hung_no_sooner_than_its_timeout_after_the_last_sign_and_within_a_tenth_more(
        writes in prop::collection::vec((0..3usize, any::<bool>(), 0..200i64, 1..100i64, 1..40usize), 0..5),
        has_pattern in any::<bool>(),
    ) {
        let others = writes.into_iter().map(|(pod, is_step, from, length, every)| Writes(pod, if is_step { "step 1" } else { "noise" }, from..from + length, every));
        let progress = if has_pattern { json!({"pattern": "step"}) } else { json!({}) };
        let scene = Scene { progress, writes: others.chain([steps(0, 0..1)]).collect(), ..Scene::default() };
        let signs = scene.writes.iter().filter(|it| !has_pattern || it.1 != "noise").flat_map(|it| it.2.clone().step_by(it.3));
        let (signs, (changes, _)): (Vec<_>, _) = (signs.collect(), scene.play(420));
        let silence_at = |time: i64| (time - signs.iter().filter(|sign| **sign <= time).max().unwrap()) * 1000;
        prop_assert!(changes.len() % 2 == 1, "{changes:?}");
        for time in changes.iter().step_by(2) {
            prop_assert!((TIMEOUT..=TIMEOUT * 11 / 10).contains(&silence_at(*time)), "{changes:?}");
        }
    }
}
