//! Everything that holds up a workload that has not ended.

mod containers;
mod crash_loops;
pub mod loose_pods;
pub mod operator;
mod remade;
mod stalled;
mod unfinished;
pub mod waiting;

use std::collections::HashSet;

use super::{
    clocks::track_suspension,
    no_progress,
    scheduling::{self, pod_groups},
    update_clocks,
};
use crate::{
    api::{ActionStatus, Memory, Time},
    policy::{
        Cause, Facts, Finding, Wake,
        diagnose::{blocked_pod, failed_pod, pod::start_up, refusal},
        resources::EffectiveResources,
    },
    records::Pod,
};

#[derive(Default)]
pub struct Blockers {
    /// The one to show comes first.
    pub findings: Vec<Finding>,
    /// Whether some of its work goes on all the same.
    pub running: bool,
    pub wake: Wake,
}

/// Finds what holds a workload up now, and brings the clocks in `memory` up to date.
///
/// `new_failures` are those that its history does not have yet.
pub fn blockers(
    facts: &Facts,
    resources: &EffectiveResources,
    new_failures: &[(Finding, Option<ActionStatus>)],
    memory: &mut Memory,
    now: Time,
) -> Blockers {
    let resumed = track_suspension(facts, memory, now);
    let is_managed_here = facts.workload.managed_by.is_empty();
    let should_run = is_managed_here && !facts.workload.suspended;
    let Blockers { mut findings, running, mut wake } =
        if should_run { of_pods(facts, resources, resumed, now) } else { Blockers::default() };
    if is_managed_here && let Some(violation) = resources.finding(facts) {
        refusal::add_computed(&mut findings, violation, facts);
    }
    findings.extend(waiting::held_back(facts, now));
    if should_run {
        findings.extend(waiting::gang(facts));
        findings.extend(waiting::for_its_turn(facts));
    }
    if running {
        findings.retain(|finding| finding.cause != Cause::Starting);
    } else if should_run && findings.is_empty() {
        findings.extend(waiting::backing_off(facts));
    }
    wake.add(operator::add_finding(&mut findings, facts, memory, resumed, now));
    if findings.is_empty() && !running {
        findings.push(waiting::starting(facts, resumed));
        findings.extend(unfinished::start(facts, resumed, now));
    }
    if should_run {
        findings.extend(no_progress::finding(facts));
        findings.extend(unfinished::end(facts));
        findings.extend(unfinished::failure(facts));
        findings.extend(unfinished::deadline(facts).filter(|finding| now >= finding.believed_at()));
        crash_loops::add(&mut findings, facts, now);
        containers::add(&mut findings, facts);
        if let Some((finding, until)) = remade::find(facts, new_failures, memory, now) {
            findings.push(finding);
            wake.add(until);
        }
    }
    findings.extend(unfinished::eviction(facts));
    if findings.iter().all(|finding| finding.cause == Cause::Starting && finding.pod.is_none()) {
        findings.extend(stalled::by_operator(facts, should_run && running));
    }
    wake.add(scheduling::add(&mut findings, facts, resources, now));
    loose_pods::discount(&mut findings, facts);
    wake.add(update_clocks(&mut findings, facts, memory, resumed, now));
    wake.add(stalled::add(&mut findings, facts, now));
    waiting::add_changes(&mut wake, facts);
    Blockers { findings, running, wake }
}

/// What holds up the pods that exist, and those that cannot be created.
fn of_pods(facts: &Facts, resources: &EffectiveResources, resumed: Time, now: Time) -> Blockers {
    let mut found = Blockers { running: facts.is_running(), ..Blockers::default() };
    let has_all_pods = facts.missing_pods() == 0 && facts.pods().any(|pod| pod.is_live());
    for each in facts.pods.iter().filter(|each| !each.pod.has_ended() && !loose_pods::is_left_over(&each.pod, facts)) {
        // A terminating pod holds nothing up while its replacement is there.
        if each.pod.is_live() || !has_all_pods {
            found.findings.extend(blocked_pod(each, facts, now));
            found.wake.add(each.pod.meta.deleted);
        }
    }
    start_up::acquit_nodes(&mut found.findings, facts);
    pod_groups::hold_back(&mut found.findings, facts);
    // A launcher crashes for as long as it cannot reach its workers.
    let unplaced = facts.pods().filter(|pod| pod.is_live() && pod.node.is_empty());
    let unplaced_roles: HashSet<_> = unplaced.map(|pod| &pod.role).collect();
    let waits_on_peer = |pod: &Pod| unplaced_roles.iter().any(|role| **role != pod.role);
    let is_victim = |it: &mut Finding| it.cause == Cause::CrashLooping && it.pod.as_deref().is_some_and(waits_on_peer);
    let victims = found.findings.extract_if(.., is_victim).count();
    if victims > 0 && victims == facts.pods().filter(|pod| pod.is_working()).count() {
        found.running = false;
    }
    // Some operators leave a failed worker in place, and wait for it for ever.
    let left_in_place = facts.pods.iter().filter(|each| facts.is_left_in_place(&each.pod));
    found.findings.extend(left_in_place.filter_map(|each| failed_pod(each, facts.policy())));
    found.findings.extend(refusal::refused(facts, resources, resumed));
    found
}
