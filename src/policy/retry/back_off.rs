//! For how long jobwarden may keep a replacement pod waiting.
//!
//! The Job controller backs off after each failed pod, and knows nothing of one that was retried for free. That
//! back-off is all the time that we have: a repeated fault's next pod is refused for the first half of it, and may wait
//! for a better node until its end. So the pod is never later than it would be without us.

use std::collections::BTreeMap;

use crate::{
    api::{Seconds, Time},
    policy::{Cause, Facts},
    records::{Note, Pod, PodPhase, Workload},
};

/// The Job controller's, which doubles with each failure.
const FIRST_BACKOFF: Seconds = 10;
const MAX_BACKOFF: Seconds = 600;
const MAX_REFUSAL: Seconds = 120;
/// From the withdrawal of a pod until its controller has made the next.
const REPLACEMENT: Seconds = 2;
/// A pod that worked for longer than this did not meet the same fault as the one before it.
const SHORT_LIFE: Seconds = 600;

/// An owner's latest free retry.
pub struct LastRetry<'a> {
    pub pod: &'a Pod,
    pub mark: &'a Note,
    /// How many rounds in a row had its cause. Pods that were alive together are one round, and a success ends the row.
    pub rounds: u32,
}

impl<'a> LastRetry<'a> {
    /// `pods` are one owner's, with those that were deleted lately.
    pub fn among(pods: &[&'a Pod]) -> Option<Self> {
        let successes = pods.iter().filter(|pod| pod.phase == PodPhase::Succeeded && !pod.has_retry_mark());
        let last_success = successes.map(|pod| pod.ended()).max().unwrap_or_default();
        let mut retried: Vec<_> = pods.iter().filter_map(|pod| Some((*pod, pod.details().retry.as_ref()?))).collect();
        retried.retain(|(_, mark)| mark.time > last_success);
        retried.sort_by_key(|(pod, mark)| (mark.time, pod.meta.created));
        let &(last, last_mark) = retried.last()?;
        // Under `backoffLimitPerIndex`, each index backs off by itself.
        let index_of = |pod: &Pod| pod.details().index.map(|attempt| attempt.index);
        retried.retain(|(pod, _)| index_of(pod) == index_of(last));

        let (mut first_of_round, mut rounds): (Option<(&Pod, &Note)>, u32) = (None, 0);
        for (pod, mark) in retried {
            match first_of_round {
                Some((first, its_mark))
                    if its_mark.reason == mark.reason && mark.time - pod.meta.created <= SHORT_LIFE =>
                {
                    // Timestamps are whole seconds, so a pod of the same second may be a peer, unless it has the same name.
                    if pod.meta.created > its_mark.time || pod.name() == first.name() {
                        (first_of_round, rounds) = (Some((pod, mark)), rounds + 1);
                    }
                }
                _ => (first_of_round, rounds) = (Some((pod, mark)), 1),
            }
        }
        Some(Self { pod: last, mark: last_mark, rounds })
    }

    /// That of each of the workload's Jobs, or of whatever else owns its pods.
    pub fn of_each_owner(facts: &'a Facts) -> Vec<(&'a Workload, Self)> {
        if !facts.pods().any(|pod| pod.has_retry_mark()) {
            return Vec::new();
        }
        let mut by_owner = BTreeMap::new();
        for (pod, owner) in facts.pods().filter_map(|pod| Some((pod, facts.owner_of(pod)?))) {
            by_owner.entry(&owner.meta.key).or_insert((&**owner, Vec::new())).1.push(&**pod);
        }
        by_owner.into_values().filter_map(|(owner, pods)| Some((owner, Self::among(&pods)?))).collect()
    }

    /// When the Job controller takes the pod to have ended. For a pod that its node rejected, that is its creation.
    fn backoff_start(&self) -> Time {
        let (pod, details) = (self.pod, self.pod.details());
        pod.finished().or(details.unready).or(details.deletion_requested).or(pod.meta.created).min(self.mark.time)
    }

    fn backoff(&self) -> Seconds {
        (FIRST_BACKOFF << (self.rounds - 1).min(8)).min(MAX_BACKOFF)
    }

    /// Until when the owner's next pod is refused. The first retry is immediate.
    pub fn refused_until(&self, owner: &Workload) -> Option<Time> {
        // A refusal ends a whole batch of creations, and under `backoffLimitPerIndex` one index does not wait for another.
        let is_per_index = owner.job_terms.as_ref().is_some_and(|terms| terms.backoff_limit_per_index.is_some());
        let holds_up_other_indexes = is_per_index && owner.desired_pods > owner.progress.active.saturating_add(1);
        let half = self.backoff_start() + (self.backoff() / 2).min(MAX_REFUSAL);
        let until = before_deadline(self.mark.time, half, [owner]);
        // Drains come node after node, and that is no fault which a wait would cure.
        let repeats = self.rounds > 1 && self.mark.reason != Cause::Disrupted.name();
        // A pipeline's operator takes a refused pod for a failure.
        (repeats && !holds_up_other_indexes && !owner.runs_steps() && until > self.mark.time).then_some(until)
    }

    /// When a replacement that our change keeps waiting has to make way for one without it.
    pub fn withdrawn_at(&self) -> Time {
        self.backoff_start() + (self.backoff() - REPLACEMENT)
    }
}

/// Cuts a wait short, so that it takes at most a tenth of the time that is left until any `activeDeadlineSeconds`.
pub fn before_deadline<'a>(since: Time, until: Time, workloads: impl IntoIterator<Item = &'a Workload>) -> Time {
    workloads
        .into_iter()
        .filter_map(Workload::deadline_at)
        .map(|end| since + (end - since).max(0) / 10)
        .fold(until, Time::min)
}

/// Until when a pod of the workload is refused, if one is now.
pub fn refusal_in_force(facts: &Facts, now: Time) -> Option<Time> {
    let retries = LastRetry::of_each_owner(facts);
    retries.iter().filter_map(|(owner, retry)| retry.refused_until(owner)).filter(|until| now < *until).max()
}
