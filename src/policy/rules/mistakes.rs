//! Rules that the schema accepts, but that cannot do what their author meant.

use super::rule::Rule;
use crate::{
    api::{self, Match, RuleAction, SetOperator, names},
    policy::Cause,
};

/// The commonest reasons of containers and of pods.
const REASONS: [&str; 8] = [
    "OOMKilled",
    "Error",
    "StartError",
    "CrashLoopBackOff",
    "ImagePullBackOff",
    "ErrImagePull",
    "Evicted",
    "DeadlineExceeded",
];

/// The first mistake in these rules, with its field. `compiled` are the same rules.
///
/// The rule with the mistake may have been meant to spare a workload from a later one, so from there on `Fail` and
/// `Park` only report. Every `Retry` stays, since a job that lost its free retries over a typing error would be harmed.
pub fn contain(written: &[api::Rule], compiled: &mut [Rule], watches_progress: bool) -> Option<String> {
    let in_rule = |(at, (written, rule)): (usize, (&api::Rule, &Rule))| {
        Some((at, mistake(rule, &written.r#match, watches_progress)?))
    };
    let (at, what) = written.iter().zip(&*compiled).enumerate().find_map(in_rule)?;
    for later in compiled.iter_mut().skip(at + 1) {
        later.otherwise = None;
        if later.action.is_on_workload() {
            later.action = RuleAction::Report;
        }
    }
    Some(format!("spec.rules[{at}].match.{what}"))
}

fn mistake(rule: &Rule, criteria: &Match, watches_progress: bool) -> Option<String> {
    if let Some(name) = rule.unknown_causes().next() {
        return Some(format!("causes: there is no cause \"{name}\""));
    }
    if rule.names(Cause::NoProgress) && !watches_progress {
        return Some("causes: NoProgress is never found without spec.progress".into());
    }
    if let (Some(causes), Some(classes)) = (&criteria.causes, &criteria.classes)
        && !causes.iter().filter_map(|name| Cause::named(name)).any(|cause| classes.contains(&cause.class()))
    {
        return Some("classes: none of match.causes has such a class, and both must hold".into());
    }
    for wanted in criteria.pod_conditions.iter().flatten() {
        let is_a_mark = [names::RETRY_CONDITION, names::PEER_CONDITION].contains(&wanted.r#type.as_str());
        if !is_a_mark && wanted.r#type.strip_prefix(names::PREFIX).is_some_and(|name| Cause::named(name).is_none()) {
            return Some(format!("podConditions: jobwarden sets no condition \"{}\"", wanted.r#type));
        }
    }
    let mut types = criteria.pod_conditions.iter().flatten().map(|wanted| &wanted.r#type);
    if let Some(name) = types.find(|name| name.starts_with("jobwarden.") && !name.starts_with(names::PREFIX)) {
        return Some(format!(
            "podConditions: jobwarden's conditions begin with {}, and \"{name}\" does not",
            names::PREFIX
        ));
    }
    for (field, written) in [("containerReasons", &criteria.container_reasons), ("podReasons", &criteria.pod_reasons)] {
        let miswritten =
            |name: &String| REASONS.iter().find(|known| known.eq_ignore_ascii_case(name) && *known != name);
        if let Some(known) = written.iter().flatten().find_map(miswritten) {
            return Some(format!("{field}: Kubernetes writes \"{known}\""));
        }
    }
    if criteria.pod_reasons.as_ref().is_some_and(|reasons| reasons.iter().all(|reason| reason == "OOMKilled")) {
        return Some("podReasons: OOMKilled is a container's reason, so use containerReasons".into());
    }
    let codes = criteria.exit_codes.as_ref().filter(|codes| codes.operator == SetOperator::In)?;
    codes.values.iter().all(|code| *code == 0).then(|| "exitCodes: a container that exits 0 never matches".into())
}
