//! The tracker, against logs whose lines are stored in pieces.

use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::{
    policy::{
        self,
        progress::{Activity, Tracker},
    },
    records::log::Tail,
};

const BAR: &str = "\r 44%|████      |\r 45%|████▌     |";

/// What a runtime has stored, and at which second. Only a piece that ends its line has a line break.
type Piece = (i64, Vec<u8>);

/// As a kubelet serves it: `lines` counts pieces, and only the first piece of a line gets a timestamp.
fn tail(pieces: &[Piece], lines: u32, now: i64) -> Tail {
    let stored = &pieces[..pieces.partition_point(|(time, _)| *time <= now)];
    let mut text = Vec::new();
    for (at, (time, piece)) in stored.iter().enumerate().skip(stored.len().saturating_sub(lines as usize)) {
        if text.last().is_none_or(|byte| *byte == b'\n') {
            text.extend((START + *time).to_string().replace('Z', &format!(".{at:09}Z ")).bytes());
        }
        text.extend(piece);
    }
    Tail { text: String::from_utf8_lossy(&text).into(), is_cut: false }
}

/// The second at which it is first taken to have hung, under a timeout of 100 s.
fn hangs_at(progress: Value, mut pieces: Vec<Piece>) -> Option<i64> {
    pieces.sort_by_key(|(time, _)| *time);
    let (mut world, job) =
        started_job(enforce(json!({"progress": merged(json!({"timeout": "100s"}), progress)})), json!({}));
    Arc::make_mut(&mut world.access).reads_logs = true;
    world.add_pod(&job, "p", in_state("Running", json!({"running": {"startedAt": START}})));
    let (watch, mut tracker) = (policy::watch(&world.facts(&job)).unwrap(), Tracker::default());
    (0..600).step_by(4).find(|now| {
        tracker.begin(&watch, now * 1000);
        while let [look] = &tracker.next_looks(&watch)[..] {
            tracker.take(&watch, look, Ok(tail(&pieces, look.lines, *now)));
        }
        matches!(tracker.end(&watch, now * 1000, START).activity, Activity::Hung(_))
    })
}

fn every(seconds: usize, during: std::ops::Range<i64>, piece: impl AsRef<[u8]>) -> Vec<Piece> {
    during.step_by(seconds).map(|time| (time, piece.as_ref().into())).collect()
}

fn steps() -> Value {
    json!({"pattern": "^step \\d+"})
}

#[test]
fn a_line_that_is_joined_to_a_progress_bar_is_a_sign() {
    let (bar, cut) = (|| every(10, 0..600, BAR), BAR.len() - 8);
    let rows = [
        ("after a look has met the bar", steps(), vec![bar(), every(60, 5..600, "step 12\n")]),
        ("before any look has", steps(), vec![every(60, 1..600, BAR), every(60, 2..600, "step 12\n")]),
        (
            "in two pieces",
            steps(),
            vec![every(60, 0..600, BAR), every(60, 5..600, "\rst"), every(60, 20..600, "ep 12\n")],
        ),
        (
            "after a piece that ends within a character",
            steps(),
            vec![
                every(60, 0..600, &BAR.as_bytes()[..cut]),
                every(60, 10..600, [&BAR.as_bytes()[cut..], b"step 12\n"].concat()),
            ],
        ),
        ("drawn by the bar itself", steps(), vec![every(30, 0..600, "\rstep 12")]),
        ("any growth, with only a stopPattern", json!({"stopPattern": "saving"}), vec![bar()]),
        (
            "a stopPattern",
            json!({"pattern": "step", "stopPattern": "^saving"}),
            vec![every(10, 0..30, BAR), every(1, 45..46, "saving\n")],
        ),
    ];
    for (name, progress, pieces) in rows {
        assert_eq!(hangs_at(progress, pieces.concat()), None, "{name}");
    }
}

#[test]
fn a_bar_that_grows_on_is_no_sign_and_does_not_repeat_the_last_one() {
    let pieces = [every(1, 40..41, "\rstep 12"), every(10, 0..600, BAR)].concat();
    assert_eq!(hangs_at(steps(), pieces), Some(140));
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn no_bar_hides_steps_that_come_within_the_timeout(bar in 1..90usize, step in 1..90usize, from in 0..90i64) {
        let pieces = [every(bar, 0..600, BAR), every(step, from..600, "step 12\n")].concat();
        prop_assert_eq!(hangs_at(steps(), pieces), None);
    }
}
