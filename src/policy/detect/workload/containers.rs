//! A pod that runs on although a part of its work has ended, or has never begun. These are only reported.

use std::collections::HashSet;

use super::{crash_loops::MIN_RESTARTS, stalled::STALLED_AFTER};
use crate::{
    api::{Time, Truth},
    policy::{
        Cause, Context, Facts, Finding,
        diagnose::{
            PATIENCE, about_pod, exit_phrase,
            pod::failed::{about_exit, about_output},
            signals::row,
        },
        glob,
    },
    records::{Container, ContainerKind, Pod, PodFacts, State},
};

const RUNS_ON: &str = "the rest of the pod still runs";

pub fn add(findings: &mut Vec<Finding>, facts: &Facts) {
    let is_partly_idle = |each: &&PodFacts| {
        let has_idle_part = each.pod.containers.iter().any(|it| it.kind == ContainerKind::Main && !it.is_running());
        let is_restarting = each.pod.condition("AllContainersRestarting") == Some(Truth::True);
        has_idle_part && !is_restarting && each.pod.is_working() && !each.pod.has_retry_mark()
    };
    // An init container rightly waits for a peer that has no node, and so until after that has started.
    let live = || facts.pods().filter(|pod| pod.is_live());
    let all_placed = live().all(|pod| !pod.node.is_empty()).then(|| live().map(|pod| pod.started).max()).flatten();
    let examine = |each: &PodFacts| {
        let by_work = failed_work(each, facts).or_else(|| helper_outlives_work(each, facts));
        by_work.or_else(|| failing_init(each, all_placed?, facts)).or_else(|| endless_init(each, all_placed?, facts))
    };
    let explained: HashSet<_> = findings.iter().map(Finding::pod_name).collect();
    let pods = facts.pods.iter().filter(is_partly_idle).filter(|each| !explained.contains(each.pod.name()));
    findings.extend(pods.filter_map(examine));
}

fn is_operators_helper(container: &Container, pod: &Pod, facts: &Facts) -> bool {
    let patterns = facts.owner_of(pod).map_or(&[][..], |owner| owner.kind().0.helper_containers);
    patterns.iter().any(|pattern| glob::matches(pattern, &container.name))
}

/// Whether a webhook or an operator has added it to a pod of one of the workload's templates.
fn is_injected(container: &Container, pod: &Pod, facts: &Facts) -> bool {
    let is_in_template = |it: &Container| {
        facts.pod_sets().iter().flat_map(|set| &set.shape.containers).any(|known| known.name == it.name)
    };
    !is_in_template(container) && pod.containers.iter().any(is_in_template)
}

/// GitLab calls a job's services `svc-0` and so on.
fn only_helps(container: &Container, pod: &Pod, facts: &Facts) -> bool {
    let is_called_so =
        ["*sidecar*", "proxy", "*-proxy", "svc-*"].iter().any(|pattern| glob::matches(pattern, &container.name));
    is_called_so || is_operators_helper(container, pod, facts) || is_injected(container, pod, facts)
}

/// Such a pod is sure to fail, but only once its last container has ended.
fn failed_work(PodFacts { pod, .. }: &PodFacts, facts: &Facts) -> Option<Finding> {
    // A RayJob's submitter may be added to its head's pod.
    let is_work = |it: &&Container| !only_helps(it, pod, facts) || it.name.ends_with("submitter");
    let work = facts.policy().work_of(pod).filter(is_work);
    let exits = work.filter_map(|it| Some((&it.name, it.exit().filter(|exit| exit.is_final)?)));
    let (name, exit) =
        exits.filter(|(_, exit)| exit.code != 0 || exit.reason == "OOMKilled").min_by_key(|(_, exit)| exit.finished)?;
    let finding = about_exit(pod, name, exit, exit.finished).within(Context::PodRunsOn);
    // A pipeline's pod still has its outputs to save.
    let patience = if facts.workload.has_pods_on_demand { PATIENCE } else { 0 };
    Some(Finding { not_before: exit.finished, patience, ..finding }.doubted(RUNS_ON))
}

/// No policy names it as a sidecar. An operator's helper may be saving the work's outputs, and is given an hour more.
fn helper_outlives_work(PodFacts { pod, .. }: &PodFacts, facts: &Facts) -> Option<Finding> {
    let (helpers, work): (Vec<_>, Vec<_>) =
        pod.containers.iter().filter(|it| it.kind == ContainerKind::Main).partition(|it| only_helps(it, pod, facts));
    let helper = helpers.into_iter().find(|it| it.is_running())?;
    let exits: Option<Vec<_>> = work.iter().map(|it| it.exit().filter(|exit| exit.is_final)).collect();
    let since = exits?.iter().map(|exit| exit.finished).max()?.known()?;
    let fix = row(&[], Cause::SidecarOutlivesWork, "Read that container's log");
    let finding = about_pod(
        pod,
        &helper.name,
        "runs on in this container, although its other containers have ended",
        "",
        fix,
        since,
    );
    let patience = if is_operators_helper(helper, pod, facts) { STALLED_AFTER + PATIENCE } else { PATIENCE };
    Some(Finding { not_before: since, patience, ..finding }.doubted(RUNS_ON))
}

/// One that takes minutes to give up is seldom seen in its back-off. It rightly fails while a peer is still starting.
fn failing_init(PodFacts { pod, .. }: &PodFacts, all_placed: Time, facts: &Facts) -> Option<Finding> {
    let mut inits = pod.containers.iter().filter(|it| it.kind == ContainerKind::Init && it.is_running());
    let init = inits.find(|it| it.restarts >= MIN_RESTARTS)?;
    let exit = init.last_exit.as_deref().filter(|exit| exit.code != 0 && exit.started >= all_placed + PATIENCE)?;
    let what =
        format!("has not begun its work, since this init container keeps failing, and last {}", exit_phrase(exit));
    let row = row(&[], Cause::CrashLooping, "Read that container's log");
    let are_all_up = facts.pods().all(|peer| !peer.is_live() || peer.is_working());
    let finding = about_output(pod, &init.name, &what, exit, row, exit.started);
    are_all_up.then(|| Finding { not_before: exit.started, ..finding }.doubted("its container is running"))
}

/// The author's own init container may have hours of work. One that was added only waits, as for a head or a master.
fn endless_init(PodFacts { pod, .. }: &PodFacts, all_placed: Time, facts: &Facts) -> Option<Finding> {
    let is_in_an_init = pod.containers.iter().any(|it| it.kind == ContainerKind::Init && it.is_running());
    let only_waits = |it: &&Container| match it.kind {
        ContainerKind::Init => is_injected(it, pod, facts),
        // It has not passed its startup probe.
        ContainerKind::Sidecar => !is_in_an_init && pod.condition("Initialized") == Some(Truth::False),
        ContainerKind::Main => false,
    };
    let mut inits = pod.containers.iter().rev().filter(only_waits);
    let (init, since) = inits
        .find_map(|it| if let State::Running(since) = it.state { Some((it, since.max(all_placed))) } else { None })?;
    let what = "has not begun its work, and still waits for this container";
    let finding = about_pod(pod, &init.name, what, "", row(&[], Cause::Stalled, "Read that container's log"), since);
    Some(Finding { not_before: since, patience: STALLED_AFTER, ..finding }.within(Context::Unchanged))
}
