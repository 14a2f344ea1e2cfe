//! A rule that never decides anything, because an earlier one always does.

use super::rule::{EVERY_KIND, Rule};
use crate::{
    api::{Match, Seconds},
    policy::Cause,
};

/// Says which is the first such rule.
pub fn warning(rules: &[Rule], stuck_after: Seconds) -> Option<String> {
    rules.iter().enumerate().filter(|(_, rule)| !rule.is_recommended).find_map(|(at, rule)| {
        let earlier = rules[..at].iter().find(|earlier| always_decides_first(earlier, rule, stuck_after))?;
        Some(format!(
            "spec.rules[{at}] (\"{}\") can never match, since rule \"{}\" comes before it and matches all that it does",
            rule.name, earlier.name
        ))
    })
}

fn always_decides_first(earlier: &Rule, later: &Rule, stuck_after: Seconds) -> bool {
    let is_due_no_later = match (earlier.r#for, later.r#for) {
        (None, None) => true,
        (None, Some(second)) => stuck_after <= second,
        // Without a `for`, `NoProgress` is due at once.
        (Some(first), second) => first <= second.unwrap_or(0),
    };
    // `Fail` and `Park` pass over the exit of a pod that was taken away, where other actions do not.
    let passes_over_more = earlier.action.is_on_workload() && has_container_fields(&earlier.criteria);
    !earlier.is_on_trial
        && earlier.count == 1
        && is_due_no_later
        && (!passes_over_more || later.action.is_on_workload() && earlier.criteria == later.criteria)
        && covers(&earlier.criteria, &later.criteria)
}

fn has_container_fields(criteria: &Match) -> bool {
    criteria.containers.is_some() || criteria.container_reasons.is_some() || criteria.exit_codes.is_some()
}

/// A field that is absent matches everything.
fn includes<T: PartialEq>(wide: &Option<Vec<T>>, narrow: &Option<Vec<T>>) -> bool {
    wide.as_ref().is_none_or(|wide| narrow.as_ref().is_some_and(|narrow| narrow.iter().all(|it| wide.contains(it))))
}

fn covers(wide: &Match, narrow: &Match) -> bool {
    let classes_of_causes = narrow
        .causes
        .as_ref()
        .and_then(|names| names.iter().map(|name| Some(Cause::named(name)?.class())).collect::<Option<Vec<_>>>());
    // Only a rule with `classes` or `causes` matches a wait.
    let is_by_name = |it: &Match| it.classes.is_some() || it.causes.is_some();
    let of_container = |it: &Match| (it.containers.clone(), it.container_reasons.clone(), it.exit_codes.clone());
    (is_by_name(wide) || !is_by_name(narrow))
        && (includes(&wide.kinds, &narrow.kinds) || wide.kinds.iter().flatten().any(|name| name == EVERY_KIND))
        && (includes(&wide.classes, &narrow.classes) || includes(&wide.classes, &classes_of_causes))
        && includes(&wide.causes, &narrow.causes)
        && includes(&wide.roles, &narrow.roles)
        && includes(&wide.pod_reasons, &narrow.pod_reasons)
        && includes(&wide.pod_conditions, &narrow.pod_conditions)
        && includes(&wide.message_patterns, &narrow.message_patterns)
        && includes(&wide.output_patterns, &narrow.output_patterns)
        && (!has_container_fields(wide) || of_container(wide) == of_container(narrow))
}
