//! Holds the Job controller's verdict on a pod that is drained.

use std::{collections::HashSet, sync::Arc};

use super::{Hold, SKEW, is_within_limit};
use crate::{
    api::{Seconds, Text, Time},
    policy::{Action, Facts, Write, act::gate, admission::success_policy, diagnose, retry},
    records::{Pod, PodFacts, PodPhase, Workload},
};

/// From the deletion of a pod whose work had finished. Its sidecars get 30 s to stop, unless it asks for more.
const MAX_WAIT_FOR_SUCCESS: Seconds = 60;
/// With more pods than this, their refused deletions would use up the Job controller's rate limit for seconds on end.
const MAX_HELD_PEERS: u32 = 100;
/// The reasons for which a Job ends because of the pods that it has charged.
const ENDS_BY_CHARGES: [&str; 3] = ["BackoffLimitExceeded", "MaxFailedIndexesExceeded", "FailedIndexes"];

/// A write of the Job controller's.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// A write to the Job's status, which counts the pods with these UIDs as failed.
    Charge(HashSet<Text>),
    /// The deletion of a pod that is at work. It comes before the write that ends the Job.
    StopPeer,
}

impl Verdict {
    /// `None` if it counts no new failure, or if the Job stops for a reason that no retry changes.
    pub fn of_status_write(before: &Workload, after: &Workload) -> Option<Self> {
        let ends_anyway = after.end().is_some_and(|end| !ENDS_BY_CHARGES.contains(&end.reason.as_str()));
        if ends_anyway || before.end().is_some() || before.meta.is_deleting() {
            return None;
        }
        let mut uids: HashSet<_> = after.job_terms.as_ref()?.being_charged.iter().cloned().collect();
        for earlier in &before.job_terms.as_ref()?.being_charged {
            uids.remove(earlier);
        }
        (!uids.is_empty()).then_some(Self::Charge(uids))
    }

    /// Where all controllers have one user name, those that evict or collect a pod can be told only by that pod.
    pub fn of_deletion(pod: &Pod) -> Option<Self> {
        (pod.tracked && pod.is_live() && pod.details().disruption.is_none()).then_some(Self::StopPeer)
    }

    /// Whether the records show what it can have come from. If not, they may be behind the controller's.
    pub fn has_ground_in<'a>(&self, job: &Workload, mut pods: impl Iterator<Item = &'a Arc<Pod>>, now: Time) -> bool {
        let Some(terms) = &job.job_terms else { return true };
        let may_end_the_job = |pod: &Arc<Pod>| match pod.phase {
            PodPhase::Succeeded => pod.tracked && terms.success_policy.is_some(),
            _ => pod.tracked && (!pod.is_live() || terms.restarts_in_place && !pod.has_no_restarts()),
        };
        job.stops_anyway(now)
            || match self {
                Self::Charge(_) => !pods.any(|pod| pod.is_live() && self.rests_on(pod)),
                Self::StopPeer => pods.any(may_end_the_job),
            }
    }

    fn rests_on(&self, pod: &Pod) -> bool {
        match self {
            Self::Charge(uids) => uids.contains(&pod.meta.uid),
            Self::StopPeer => true,
        }
    }
}

/// `granted` has the UIDs of the pods whose retries were granted a moment ago, and whose marks `facts` do not show yet.
pub fn hold(verdict: &Verdict, job: &Workload, facts: &Facts, granted: &HashSet<Text>, now: Time) -> Option<Hold> {
    let terms = job.job_terms.as_deref()?;
    if job.stops_anyway(now) {
        return None;
    }
    let pods: Vec<_> = facts.pods.iter().filter(|each| each.pod.meta.belongs_to(&job.meta)).collect();
    let mut lost = pods.clone();
    lost.retain(|each| retry::is_about_to_be_charged(&each.pod, terms) && is_within_limit(lost_at(&each.pod), now));
    // If `maxFreeRetries` does not cover them all, those come first that cannot wait.
    lost.sort_by_key(|each| (!granted.contains(&each.pod.meta.uid), !verdict.rests_on(&each.pod)));
    let on_their_way = lost.iter().filter(|each| granted.contains(&each.pod.meta.uid)).count();
    let budget = retry::left(facts, now).saturating_sub(granted.len().saturating_sub(on_their_way) as u32);
    let steps = gate::permitted(retry::for_lost_pods(&lost, facts, budget), facts);

    if let Some(Write::RestartGang { gang, .. }) = steps.first().map(|step| &step.write) {
        let why = format!("jobwarden holds this write while it restarts {} for free", gang.key);
        return Some(Hold { why, steps, roll_call: None });
    }
    while_pods_are_spared(verdict, job, &pods, steps, facts, now)
}

/// `steps` are the retries that its lost pods can have. They are taken only if the Job then goes on.
fn while_pods_are_spared(
    verdict: &Verdict,
    job: &Workload,
    pods: &[&PodFacts],
    mut steps: Vec<Action>,
    facts: &Facts,
    now: Time,
) -> Option<Hold> {
    let terms = job.job_terms.as_deref()?;
    let mut succeeding: Vec<_> = pods.iter().filter(|it| is_succeeding(it, facts, now)).map(|it| &it.pod).collect();
    let pods: Vec<_> = pods.iter().map(|each| &each.pod).collect();
    let replaced = || steps.iter().filter_map(Action::replaced_pod);
    let would_fail_but_for =
        |spared: HashSet<&Text>| retry::would_fail(job, terms, &pods, |pod| !spared.contains(&pod.meta.uid));
    // A Job that lives on makes a replacement meanwhile, and a late success would stop that halfway through its work.
    // A wait also keeps the peers running, which a suspension must not.
    let can_wait = job.progress.active <= MAX_HELD_PEERS && !job.suspended && !succeeding.is_empty();
    let would_end = can_wait && would_fail_but_for(replaced().map(|pod| &pod.meta.uid).collect());
    succeeding.retain(|pod| pod.has_ended() || would_end || can_wait && terms.is_last_try_of_index(pod));
    let spared = replaced().chain(succeeding.iter().copied()).map(|pod| &pod.meta.uid);
    if !terms.charges_terminating || would_fail_but_for(spared.collect()) {
        return None;
    }
    // A Job that has succeeded needs no retry, unless the charge would fail it first.
    let has_succeeded = success_policy::is_met(terms, &pods);
    let needs_retries = !has_succeeded || retry::would_fail(job, terms, &pods, |_| true);
    steps.retain(|step| needs_retries && step.replaced_pod().is_some_and(|pod| verdict.rests_on(pod)));
    if has_succeeded && steps.is_empty() && *verdict == Verdict::StopPeer {
        return None;
    }
    if let Some(pod) = succeeding.iter().find(|pod| verdict.rests_on(pod)) {
        let why =
            format!("jobwarden holds this write, since pod \"{}\" had finished before it was disrupted", pod.name());
        return Some(Hold { why, steps, roll_call: None });
    }
    let pod = steps.first().and_then(Action::replaced_pod).or_else(|| outdated_by(verdict, job, &pods, now))?;
    let why =
        format!("jobwarden holds this write, since pod \"{}\" was disrupted and is replaced for free", pod.name());
    Some(Hold { why, steps, roll_call: None })
}

/// Whether a pod had finished its work when a disruption came that a rule retries. It needs no retry, but only time:
/// its kubelet is about to say that it has succeeded, or the Job controller has yet to see that.
fn is_succeeding(each: &PodFacts, facts: &Facts, now: Time) -> bool {
    let (pod, deleted) = (&each.pod, each.pod.details().deletion_requested);
    let is_open = pod.tracked && !pod.charged && !pod.gone && pod.phase != PodPhase::Failed && pod.meta.is_deleting();
    let had_finished =
        || retry::has_finished_work(pod, facts.policy()) && !retry::exited_when_told(pod, facts.policy());
    if !is_open || !(deleted - SKEW..deleted + MAX_WAIT_FOR_SUCCESS).contains(&now) || !had_finished() {
        return false;
    }
    let unfinished = PodFacts { pod: Arc::new(Pod { phase: PodPhase::Running, ..Pod::clone(pod) }), ..each.clone() };
    diagnose::failed_pod(&unfinished, facts.policy()).is_some_and(|it| retry::granting_rule(&it, facts).is_some())
}

/// Whether the Job controller would try to delete very many pods at its next look, and so keep other Jobs waiting.
pub fn cannot_await_the_look<'a>(job: &Workload, pods: impl Iterator<Item = &'a Arc<Pod>>) -> bool {
    let Some(terms) = job.job_terms.as_deref().filter(|_| job.progress.active > MAX_HELD_PEERS) else { return false };
    let pods: Vec<_> = pods.collect();
    pods.iter().any(|pod| pod.awaits_charge()) && retry::would_fail(job, terms, &pods, |_| true)
}

/// The count of charged failures that a new pod of an index has if the terminating pod before it is to be free.
///
/// While an index has retries left, the Job controller makes the replacement first, and charges the pod only then.
pub fn failures_without_charge(new: &Pod, facts: &Facts, now: Time) -> Option<u32> {
    let (attempt, job) = (new.details().index?, facts.owner_of(new)?);
    let is_predecessor = |pod: &&Arc<Pod>| {
        let is_one_behind =
            |index, failures: u32| index == attempt.index && failures.saturating_add(1) == attempt.failures;
        pod.meta.belongs_to(&job.meta)
            && pod.awaits_charge()
            && pod.details().index.is_some_and(|earlier| is_one_behind(earlier.index, earlier.failures))
    };
    let predecessor = facts.pods().find(is_predecessor)?;
    hold(&Verdict::Charge([predecessor.meta.uid.clone()].into()), job, facts, &HashSet::new(), now)?;
    predecessor.details().index.map(|earlier| earlier.failures)
}

fn lost_at(pod: &Pod) -> Time {
    pod.ended().max(pod.details().deletion_requested)
}

/// A pod that has had its retry, if the Job controller may have come to this verdict before it saw that.
fn outdated_by<'a>(verdict: &Verdict, job: &Workload, pods: &[&'a Arc<Pod>], now: Time) -> Option<&'a Arc<Pod>> {
    let let_go = pods.iter().filter(|pod| pod.was_let_go() && pod.details().disruption.is_some());
    let marked =
        let_go.filter(|pod| verdict.rests_on(pod)).filter_map(|pod| Some((*pod, pod.details().retry.as_ref()?)));
    let (pod, mark) = marked.filter(|(_, mark)| is_within_limit(mark.time, now)).max_by_key(|(_, mark)| mark.time)?;
    if *verdict != Verdict::StopPeer {
        return Some(pod);
    }
    // The deletions wait for the controller's rate limit, so no timer can tell when the last has come. But it makes a
    // new pod only after them.
    let is_replaced = pods.iter().filter(|pod| pod.is_live()).count() >= job.desired_pods as usize
        || pods.iter().any(|pod| pod.meta.created > mark.time);
    (!is_replaced).then_some(pod)
}
