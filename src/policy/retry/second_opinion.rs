//! After an error of the application, `avoidNode` asks another node. The same error there is the workload's own.

use super::next_pods::{NextPods, Retried};
use crate::{
    api::{Class, Opinion, Text, digest},
    policy::{Cause, Facts, Finding, diagnose},
    records::{Pod, PodPhase, log},
};

/// The same for two failures with one cause, one exit code and one error, whatever numbers that has in it.
fn error_of(pod: &Pod, cause: Cause, facts: &Facts) -> Option<Text> {
    let exits = facts.policy().work_of(pod).filter_map(|container| container.exit());
    let exit = exits.filter(|exit| exit.code != 0).min_by_key(|exit| exit.finished)?;
    let shape = exit.last_lines.as_ref().map_or(0, |last| log::shape_of(&last.error));
    Some(format!("{:x}", digest(format!("{cause}/{}/{shape}", exit.code))).into())
}

impl NextPods {
    pub(super) fn ask_second_opinion(&mut self, retried: &Retried, facts: &Facts) {
        let &Retried { pod, cause, time, .. } = retried;
        let Some(error) = error_of(pod, cause, facts) else { return };
        let is_known = self.opinion.as_ref().is_some_and(|it| it.error == error || it.time > time);
        if cause.class() == Class::Application && retried.blames_node() && !is_known {
            let node = pod.node.clone();
            self.opinion = Some(Opinion { cause: cause.into(), error, node, time, repeated_on: Text::EMPTY });
        }
    }

    /// Neither node is avoided once both have had the error.
    pub(super) fn compare_opinions(&mut self, facts: &Facts) {
        let Some(opinion) = &mut self.opinion else { return };
        let elsewhere =
            facts.pods.iter().filter(|each| each.pod.phase == PodPhase::Failed && each.pod.node != opinion.node);
        let mut failures = elsewhere.filter_map(|each| diagnose::failed_pod(each, facts.policy()));
        let is_the_same = |failure: &Finding| {
            failure.pod.as_ref().and_then(|pod| error_of(pod, failure.cause, facts)).as_ref() == Some(&opinion.error)
        };
        if opinion.repeated_on.is_empty() {
            let Some(second) = failures.find(is_the_same).and_then(|failure| failure.pod) else { return };
            opinion.repeated_on = second.node.clone();
        }
        let is_cleared = |name: &Text| *name == opinion.node || *name == opinion.repeated_on;
        self.avoided.retain(|node| node.cause != opinion.cause || !is_cleared(&node.name));
    }
}
