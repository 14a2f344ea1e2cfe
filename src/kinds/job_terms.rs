//! What a Job charges for a failed pod.

use serde_json::Value;

use crate::{
    api::{SetOperator, Truth},
    json::Json,
    records::{
        ExitCodeRule, GangMember, Indexes, JobTerms, PodFailureAction, PodFailureRule, SuccessPolicy, SuccessRule,
    },
};

const DEFAULT_BACKOFF_LIMIT: u32 = 6;

pub const JOB_SET_ROLE: &str = "jobset.sigs.k8s.io/replicatedjob-name";
const JOB_SET_ATTEMPT: &str = "jobset.sigs.k8s.io/restart-attempt";
const JOB_SET_EXCLUSIVE: &str = "alpha.jobset.sigs.k8s.io/exclusive-topology";

pub fn read(job: &Value) -> JobTerms {
    let (spec, status) = (&job["spec"], &job["status"]);
    let (per_index, uncounted) = (spec["backoffLimitPerIndex"].count(), &status["uncountedTerminatedPods"]);
    let default_limit = if per_index.is_some() { u32::MAX } else { DEFAULT_BACKOFF_LIMIT };
    JobTerms {
        backoff_limit: spec["backoffLimit"].count().unwrap_or(default_limit),
        backoff_limit_per_index: per_index,
        indexes_to_spare: spec["maxFailedIndexes"]
            .count()
            .map(|max| i64::from(max) - i64::from(count_indexes(status["failedIndexes"].str()))),
        failed_indexes: status["failedIndexes"].text(),
        success_policy: spec["successPolicy"].is_object().then(|| success_policy(job).into()),
        completions: spec["completions"].count(),
        succeeded: status["succeeded"].count().unwrap_or(0).saturating_add(uncounted["succeeded"].items().len() as u32),
        charges_terminating: spec["podFailurePolicy"].is_null() && spec["podReplacementPolicy"] != "Failed",
        restarts_in_place: spec["template"]["spec"]["restartPolicy"] == "OnFailure",
        has_subdomain: !spec["template"]["spec"]["subdomain"].str().is_empty(),
        rules: spec["podFailurePolicy"]["rules"].items().iter().map(rule).collect(),
        being_charged: uncounted["failed"].items().iter().map(Json::text).collect(),
        member: member(&job["metadata"]),
    }
}

/// From a list such as `1,3-5`.
fn indexes(list: &str) -> Indexes {
    let range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.parse().ok()?..=last.parse().ok()?).filter(|range| !range.is_empty())
    };
    list.split(',').filter_map(range).collect()
}

pub fn count_indexes(list: &str) -> u32 {
    indexes(list).iter().map(|range| (range.end() - range.start()).saturating_add(1)).fold(0, u32::saturating_add)
}

fn success_policy(job: &Value) -> SuccessPolicy {
    let rule = |rule: &Value| {
        let listed = rule["succeededIndexes"].as_str();
        SuccessRule {
            indexes: listed.map_or(vec![0..=u32::MAX], indexes),
            count: rule["succeededCount"].count().or(listed.map(count_indexes)).unwrap_or(0),
        }
    };
    SuccessPolicy {
        rules: job["spec"]["successPolicy"]["rules"].items().iter().map(rule).collect(),
        completed: indexes(job["status"]["completedIndexes"].str()),
    }
}

fn rule(rule: &Value) -> PodFailureRule {
    let exit_codes = |codes: &Value| ExitCodeRule {
        container: codes["containerName"].as_str().map(Into::into),
        operator: if codes["operator"] == "NotIn" { SetOperator::NotIn } else { SetOperator::In },
        values: codes["values"].items().iter().filter_map(|code| code.as_i64()?.try_into().ok()).collect(),
    };
    let condition = |pattern: &Value| {
        (
            pattern["type"].text(),
            if pattern["status"].str().is_empty() { Truth::True } else { pattern["status"].truth() },
        )
    };
    PodFailureRule {
        // An action that we do not know may end the Job too.
        action: match rule["action"].str() {
            "Ignore" => PodFailureAction::Ignore,
            "Count" => PodFailureAction::Count,
            _ => PodFailureAction::Fail,
        },
        exit_codes: rule["onExitCodes"].is_object().then(|| exit_codes(&rule["onExitCodes"])),
        conditions: rule["onPodConditions"].items().iter().map(condition).collect(),
    }
}

fn member(metadata: &Value) -> Option<GangMember> {
    Some(GangMember {
        attempt: metadata["labels"][JOB_SET_ATTEMPT].str().parse().ok()?,
        role: metadata["labels"][JOB_SET_ROLE].text(),
        has_exclusive_placement: metadata["annotations"][JOB_SET_EXCLUSIVE].is_string(),
    })
}
