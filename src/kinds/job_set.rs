//! What JobSet's declaration cannot say: its Jobs' templates, and how it restarts them.

use serde_json::{Value, json};

use super::{
    Failure, Supplement,
    adapter::RoleLabel,
    declared_patch::conditions_with,
    job,
    job_terms::JOB_SET_ROLE,
    template::{Role, set_roles},
};
use crate::{
    api::names,
    json::Json,
    records::{Category, GangRule, GangSuccess, GangTerms, Kind, KindSpec, Note, PodSource, StopBy, Workload},
};

pub const KIND: Kind = Kind(&KindSpec {
    pod_source: PodSource::Jobs,
    children: &[Kind::JOB],
    stop_by: StopBy::Failing,
    ..KindSpec::custom(Category::Workload, "JobSet", "jobset.x-k8s.io", "jobsets", &["v1alpha2"])
});

pub const SUPPLEMENT: Supplement = Supplement {
    restart: Some(restart),
    role_labels: &[RoleLabel::named(JOB_SET_ROLE)],
    ..Supplement::new(KIND, read)
};

fn role(replicated: &Value) -> Role<'_> {
    let role = job::role(replicated["name"].str(), &replicated["template"]["spec"]);
    Role { count: role.count.saturating_mul(replicated["replicas"].count().unwrap_or(1)), ..role }
}

/// Reads the per-role counts of Jobs, which a TrainJob copies from its JobSet.
pub fn read_counts(counts: &Value, workload: &mut Workload) {
    let sum = |field: &str| counts.items().iter().filter_map(|role| role[field].count()).fold(0, u32::saturating_add);
    (workload.progress.active, workload.progress.running) = (sum("active"), sum("ready") > 0);
}

fn read(job_set: &Value, workload: &mut Workload) {
    let roles: Vec<_> = job_set["spec"]["replicatedJobs"].items().iter().map(role).collect();
    set_roles(workload, &roles);
    // Start-up order may rightly hold back all of its Jobs but one.
    workload.desired_pods = workload.pods_at_once().min(1);
    read_counts(&job_set["status"]["replicatedJobsStatus"], workload);
    workload.abilities.editable = false;
    workload.gang_terms = Some(Box::new(terms(job_set)));
}

fn terms(job_set: &Value) -> GangTerms {
    let (spec, status) = (&job_set["spec"], &job_set["status"]);
    let rule = |rule: &Value| GangRule {
        is_charged_restart: rule["action"] == "RestartJobSet",
        roles: rule["targetReplicatedJobs"].texts(),
        reasons: rule["onJobFailureReasons"].texts(),
        message_patterns: rule["onJobFailureMessagePatterns"].texts(),
    };
    let roles = spec["successPolicy"]["targetReplicatedJobs"].texts();
    let is_target = |replicated: &&Value| roles.is_empty() || roles.contains(&replicated["name"].text());
    let targets = spec["replicatedJobs"].items().iter().filter(is_target);
    let jobs = targets.map(|replicated| replicated["replicas"].count().unwrap_or(1)).fold(0, u32::saturating_add);
    let policy = &spec["failurePolicy"];
    GangTerms {
        restarts: status["restarts"].count().unwrap_or(0),
        charged_restarts: status["restartsCountTowardsMax"].count().unwrap_or(0),
        max_restarts: policy["maxRestarts"].count().unwrap_or(0),
        restarts_in_place: policy["restartStrategy"] == "InPlaceRestart",
        failure_rules: policy["rules"].items().iter().map(rule).collect(),
        success: GangSuccess { one_is_enough: spec["successPolicy"]["operator"] == "Any", roles, jobs },
        free_restart: status["conditions"].holding(names::RESTART_CONDITION).map(|condition| Note {
            reason: condition["reason"].text(),
            message: condition["message"].text(),
            time: condition["lastTransitionTime"].time(),
        }),
    }
}

/// JobSet makes anew every Job of an earlier attempt, and leaves `restartsCountTowardsMax` alone.
fn restart(job_set: &Value, failure: &Failure) -> Value {
    let restarts = job_set["status"]["restarts"].count().unwrap_or(0);
    let ours = json!({
        "type": names::RESTART_CONDITION,
        "status": "True",
        "reason": failure.reason,
        "message": failure.message,
        "lastTransitionTime": failure.now,
    });
    json!({"restarts": restarts + 1, "conditions": conditions_with(job_set, &[ours])})
}
