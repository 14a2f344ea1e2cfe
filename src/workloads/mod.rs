//! One small adapter for each kind of workload: object → facts, and action → patch.

mod cron_job;
mod job;
mod job_set;
mod kubeflow;
pub mod pool;
mod ray;
mod template;
mod train_job;

use serde_json::{Value, json};

pub use job::protect;
pub use template::containers;

use crate::{
    api::{Parked, Revision, StoppedBy, Text, Time, names},
    json::{self, Json},
    policy::{
        Cause,
        facts::{End, Kind, Labels, Meta, Progress, Workload},
    },
};

struct Adapter {
    /// Fills in what is particular to the kind.
    read: fn(&Value, &mut Workload),
    /// The fields that lead from `spec` to the object that holds `suspend` and `managedBy`.
    controls: &'static [&'static str],
    /// The value of `managedBy` that means the kind's own operator.
    own_managers: &'static [&'static str],
    /// The merge patch of `status` that ends the workload as failed.
    fail: fn(&Value, &Failure) -> Value,
}

fn adapter(kind: Kind) -> Option<&'static Adapter> {
    Some(match kind {
        Kind::Job => &job::ADAPTER,
        Kind::CronJob => &cron_job::ADAPTER,
        Kind::JobSet => &job_set::ADAPTER,
        Kind::PyTorchJob | Kind::TFJob | Kind::XGBoostJob | Kind::MPIJob => &kubeflow::ADAPTER,
        Kind::TrainJob => &train_job::ADAPTER,
        Kind::RayJob => &ray::JOB,
        Kind::RayCluster => &ray::CLUSTER,
        _ => return None,
    })
}

/// When the object's status, or else the rest of it, was last written.
pub fn last_written(object: &Value, status: bool) -> Time {
    let entries = object["metadata"]["managedFields"].items().iter();
    json::latest(entries.filter(|entry| (entry["subresource"] == "status") == status), "time")
}

pub fn labels(object: &Value) -> Labels {
    Labels(object["metadata"]["labels"].entries().map(|(name, value)| (name.as_str().into(), value.text())).collect())
}

/// What every kind has in its metadata.
fn common(meta: Meta, object: &Value) -> Workload {
    let annotations = &object["metadata"]["annotations"];
    let kind = meta.key.kind;
    Workload {
        meta,
        api_version: object["apiVersion"].text().or(|| kind.api_version(kind.served().versions[0]).into()),
        generation: object["metadata"]["generation"].as_i64().unwrap_or_default(),
        edited: last_written(object, false),
        labels: labels(object),
        ignored: annotations[names::IGNORE].is_true(),
        release_requested: !annotations[names::RELEASE].is_null(),
        parked: serde_json::from_str(annotations[names::PARKED].str()).ok(),
        revision: serde_json::from_str(annotations[names::REVISION].str()).ok(),
        ..Workload::default()
    }
}

pub fn read(meta: Meta, object: &Value) -> Option<Workload> {
    let adapter = adapter(meta.key.kind)?;
    let controls = adapter.controls.iter().fold(&object["spec"], |value, field| &value[field]);
    let manager = controls["managedBy"].str();
    let mut workload = Workload {
        suspended: controls["suspend"].is_true(),
        managed_by: if adapter.own_managers.contains(&manager) { Text::EMPTY } else { manager.into() },
        progress: progress(object),
        ..common(meta, object)
    };
    (adapter.read)(object, &mut workload);
    workload.pod_sets.shrink_to_fit();
    Some(workload)
}

/// What nearly every kind says in the same way.
fn progress(object: &Value) -> Progress {
    let (status, conditions) = (&object["status"], &object["status"]["conditions"]);
    let suspension = conditions.condition("Suspended");
    let changed = suspension["lastTransitionTime"].time();
    let started = status["startTime"].time();
    // Each kind uses its own word for success. A Job announces its end before its pods have stopped.
    let ends = ["FailureTarget", "Failed", "SuccessCriteriaMet", "Complete", "Completed", "Succeeded"];
    let end = ends.iter().find_map(|r#type| conditions.holding(r#type)).map(|condition| End {
        failed: condition["type"].str().starts_with("Fail"),
        reason: condition["reason"].text(),
        message: condition["message"].text(),
        time: condition["lastTransitionTime"].time(),
    });
    Progress {
        seen: !conditions.items().is_empty() || started.known().is_some(),
        started,
        taken_up: started.or(last_written(object, true)).or(json::latest(conditions.items(), "lastTransitionTime")),
        suspended: (suspension["status"] == "True").then_some(changed),
        resumed: if suspension["status"] == "False" { changed } else { Time::UNKNOWN },
        end: end.map(Box::new),
        ..Progress::default()
    }
}

pub struct Failure<'a> {
    pub cause: Cause,
    pub message: &'a str,
    pub now: Time,
}

impl Failure<'_> {
    /// The object's conditions with ours added. `stamp` names a second time field that the kind wants.
    fn conditions(&self, object: &Value, r#type: &str, stamp: Option<&str>) -> Vec<Value> {
        let mut ours = json!({"type": r#type, "status": "True", "reason": self.cause.name(), "message": self.message, "lastTransitionTime": self.now});
        if let Some(field) = stamp {
            ours[field] = json!(self.now);
        }
        let others = object["status"]["conditions"].items().iter().filter(|condition| condition["type"] != r#type);
        others.cloned().chain([ours]).collect()
    }

    /// A merge patch for the status subresource.
    pub fn patch(&self, kind: Kind, object: &Value) -> Option<Value> {
        Some(json!({"status": (adapter(kind)?.fail)(object, self)}))
    }
}

fn edit(kind: Kind, annotations: Value, suspend: Option<bool>) -> Value {
    let mut patch = json!({"metadata": {"annotations": annotations}});
    if let Some((adapter, suspend)) = adapter(kind).zip(suspend) {
        patch["spec"] =
            adapter.controls.iter().rfold(json!({"suspend": suspend}), |inner, field| json!({*field: inner}));
    }
    patch
}

/// The mark and the suspension go in one merge patch, so that neither exists without the other.
pub fn park_patch(kind: Kind, mark: &Parked) -> Value {
    let annotations = json!({names::PARKED: json!(mark).to_string(), names::RELEASE: null});
    edit(kind, annotations, (mark.stopped_by == StoppedBy::Jobwarden).then_some(true))
}

pub fn release_patch(kind: Kind, revision: &Revision, resume: bool) -> Value {
    let annotations = json!({names::PARKED: null, names::RELEASE: null, names::REVISION: json!(revision).to_string()});
    edit(kind, annotations, resume.then_some(false))
}

/// For a Kueue Workload. The mark tells our deactivation from Kueue's own, or from a person's.
pub fn activation_patch(active: bool, revision: u32) -> Value {
    json!({"metadata": {"annotations": {names::PARKED: revision.to_string()}}, "spec": {"active": active}})
}

/// The conditions that we add to a pod: its cause, and the grant of a free retry by a rule.
pub fn pod_conditions(cause: Cause, message: &str, rule: Option<&Text>, now: Time) -> Vec<Value> {
    let condition = |r#type: &str, message: &str| json!({"type": r#type, "status": "True", "reason": cause.name(), "message": message, "lastTransitionTime": now});
    let retry = rule.map(|rule| condition(names::RETRY_CONDITION, rule));
    [condition(&format!("{}{cause}", names::PREFIX), message)].into_iter().chain(retry).collect()
}
