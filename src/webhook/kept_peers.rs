//! The Jobs for which the deletion of a pod has just been refused.
//!
//! A Job controller that gives a Job up deletes all its pods at once, and each deletion has the same answer. Working that
//! out costs as much as the Job has pods. If each call did so, the last would time out, and their pods would be deleted.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use crate::{api::Text, records::Meta};

/// Well below the second that the Job controller waits before it tries again.
const VALID_FOR: Duration = Duration::from_millis(250);

struct Refusal {
    job_version: u64,
    at: Instant,
    why: String,
}

/// By the Job's UID.
#[derive(Default)]
pub struct KeptPeers(HashMap<Text, Refusal>);

impl KeptPeers {
    pub fn add(&mut self, job: &Meta, why: &str, now: Instant) {
        self.0.retain(|_, refusal| now < refusal.at + VALID_FOR);
        self.0.insert(job.uid.clone(), Refusal { job_version: job.version, at: now, why: why.into() });
    }

    /// Why a deletion was refused a moment ago, if the Job has not changed since.
    pub fn why(&self, job: &Meta, now: Instant) -> Option<String> {
        let refusal = self.0.get(&job.uid)?;
        (refusal.job_version == job.version && now < refusal.at + VALID_FOR).then(|| refusal.why.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_repeated_only_for_a_moment_and_for_the_same_version_of_the_same_job() {
        let (mut kept, start) = (KeptPeers::default(), Instant::now());
        let at = |milliseconds| start + Duration::from_millis(milliseconds);
        let job = |uid: &str, version| Meta { uid: uid.into(), version, ..Meta::default() };
        kept.add(&job("a", 1), "held", at(0));
        let cases = [("a", 1, 249, Some("held")), ("a", 1, 250, None), ("a", 2, 0, None), ("b", 1, 0, None)];
        for (uid, version, time, expected) in cases {
            assert_eq!(kept.why(&job(uid, version), at(time)).as_deref(), expected, "{uid} {version} {time}");
        }
        kept.add(&job("b", 1), "held", at(250));
        assert_eq!(kept.0.len(), 1);
    }
}
