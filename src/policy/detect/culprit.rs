//! When a gang's logs are read to find its culprit, and for how long the guard names that.

use super::no_progress;
use crate::{
    api::{Culprit, CulpritEvidence, Memory, Seconds, Text, Time, digest},
    policy::{
        Cause, Facts, Observer,
        culprit::{self, Member, RankLog},
        diagnose,
        progress::Activity,
    },
    records::{Container, Exit, Pod, PodPhase, State, pods_at_once},
};

/// A gang's restart waits while the logs are read that its failures have not brought already.
const MAX_UNREAD: usize = 32;
/// Exits this close together are of one timeout. After that long it is too late to look.
pub const SAME_TIMEOUT: Seconds = 600;

/// The logs from which to find the culprit of a collective timeout.
pub struct Inquiry {
    /// It changes when one more rank has timed out.
    pub id: Text,
    pub cause: Cause,
    pub read: Vec<RankLog>,
    pub unread: Vec<Member>,
}

fn timed_out(container: &Container) -> Option<&Exit> {
    container.latest_exit().filter(|exit| exit.last_lines.as_ref().is_some_and(|it| culprit::is_timeout(&it.error)))
}

fn pod_of<'a>(culprit: &Culprit, facts: &'a Facts) -> Option<&'a Pod> {
    facts.pods().map(|pod| &**pod).find(|pod| *pod.name() == culprit.pod && pod.meta.created <= culprit.time)
}

fn stored(facts: &Facts) -> Option<&Culprit> {
    facts.previous.as_ref()?.culprit.as_deref()
}

/// `None` if there is nothing new to look into, or if some pod's part cannot be known.
pub fn inquiry(facts: &Facts, now: Time) -> Option<Inquiry> {
    if facts.access.observer != Observer::Operator || !facts.access.reads_logs || facts.policy.is_none() {
        return None;
    }
    let exits = facts.pods().flat_map(|pod| &pod.containers).filter_map(timed_out);
    let timeouts: Vec<_> = exits.filter(|exit| now < exit.finished + SAME_TIMEOUT).collect();
    let latest = timeouts.iter().max_by_key(|exit| exit.finished)?;
    let id = Text::from(format!("{:x}", digest(format!("{}/{}", timeouts.len(), latest.finished))));
    let is_named = stored(facts).is_some_and(|it| it.cause != Cause::NoProgress.name() && it.time >= latest.started);
    if is_named || facts.memory().culprit_sought == id || !facts.workload.needs_all_pods() {
        return None;
    }
    let was_over = |pod: &Pod| pod.has_ended() && pod.ended() <= latest.started;
    let pods: Vec<_> = facts.pods().filter(|pod| pod.meta.created < latest.finished && !was_over(pod)).collect();
    let done_before = facts.pods().filter(|pod| pod.phase == PodPhase::Succeeded && was_over(pod)).count();
    if pods.len() + done_before < pods_at_once(facts.pod_sets()) as usize {
        return None;
    }
    let mut inquiry = Inquiry { id, cause: diagnose::explain_exit(latest).cause, read: Vec::new(), unread: Vec::new() };
    pods.into_iter().try_for_each(|pod| inquiry.add(pod, latest, facts))?;
    (inquiry.unread.len() <= MAX_UNREAD).then_some(inquiry)
}

impl Inquiry {
    /// `None` for a pod that has ended in some other way, which then explains the timeout.
    fn add(&mut self, pod: &Pod, timeout: &Exit, facts: &Facts) -> Option<()> {
        let [container] = facts.policy().work_of(pod).collect::<Vec<_>>()[..] else { return None };
        let member = |started| Member { run: pod.run_of(container, started), role: pod.role.clone() };
        let Some(exit) = container.latest_exit().filter(|exit| exit.finished > timeout.started) else {
            let State::Running(started) = container.state else { return None };
            self.unread.push(member(started));
            return pod.details().disruption.is_none().then_some(());
        };
        let has_own_error = exit.last_lines.as_ref().is_some_and(|it| !it.is_of_victim && !it.error.is_empty());
        let was_stopped = diagnose::was_cut_short(pod) && pod.details().disruption.is_none();
        if !was_stopped && (exit.code == 0 || exit.reason == "OOMKilled" || has_own_error) {
            return None;
        }
        match exit.log.as_deref().filter(|log| !log.is_empty()) {
            Some(log) => self.read.push(RankLog::read(member(exit.started), log)),
            // After a restart in place, the present log is of another run.
            None => self.unread.push(container.exit().map(|exit| member(exit.started))?),
        }
        Some(())
    }
}

/// The one that the guard is to name.
pub fn of(facts: &Facts, memory: &mut Memory) -> Option<Culprit> {
    let has_timed_out_too = |it: &Culprit| {
        let mut exits = pod_of(it, facts).into_iter().flat_map(|pod| &pod.containers).filter_map(timed_out);
        it.evidence != CulpritEvidence::LagsInSequence && exits.any(|exit| exit.started < it.time)
    };
    let stored = stored(facts).filter(|it| !has_timed_out_too(it)).cloned();
    if let Some((id, found)) = &facts.culprit_sought {
        memory.culprit_sought = id.clone();
        return found.clone().or(stored.filter(|it| pod_of(it, facts).is_some()));
    }
    let has_gone_on =
        |it: &Culprit| it.cause == Cause::NoProgress.name() && pod_of(it, facts).is_some_and(Pod::is_live);
    match no_progress::present_activity(facts) {
        Some(Activity::Hung(hang)) => hang.culprit,
        Some(Activity::Moving) => stored.filter(|it| !has_gone_on(it)),
        _ => stored,
    }
}
