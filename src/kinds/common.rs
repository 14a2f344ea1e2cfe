//! What nearly every kind of workload says in the same way.

use serde_json::Value;

use crate::{
    api::{PodRestart, RestartMark, Text, Time, digest, names},
    json::{self, Json},
    policy::diagnose::signals,
    records::{End, Kind, Labels, Meta, Progress, Remarks, Workload},
};

/// When anything but the object's status was last written, if its `managedFields` say.
pub fn last_edited(object: &Value) -> Time {
    let entries = object["metadata"]["managedFields"].items().iter();
    json::latest(entries.filter(|entry| entry["subresource"] != "status"), "time")
}

pub fn last_status_write(object: &Value) -> Time {
    let entries = object["metadata"]["managedFields"].items().iter();
    json::latest(entries.filter(|entry| entry["subresource"] == "status"), "time")
}

pub fn labels(object: &Value) -> Labels {
    Labels(object["metadata"]["labels"].entries().map(|(name, value)| (name.as_str().into(), value.text())).collect())
}

/// A workload with only what its metadata says.
pub fn workload(meta: Meta, object: &Value) -> Workload {
    let annotations = &object["metadata"]["annotations"];
    let kind = meta.key.kind;
    Workload {
        meta,
        api_version: object["apiVersion"].text().or(|| kind.api_version(kind.preferred_version()).into()),
        generation: object["metadata"]["generation"].as_i64().unwrap_or_default(),
        edited: last_edited(object),
        labels: labels(object),
        ignored: annotations[names::IGNORE].is_true(),
        release_requested: !annotations[names::RELEASE].is_null(),
        parked: serde_json::from_str(annotations[names::PARKED].str()).ok(),
        revision: serde_json::from_str(annotations[names::REVISION].str()).ok(),
        ..Workload::default()
    }
}

pub fn remarks(object: &Value) -> Remarks {
    let (metadata, of_trainer) = (&object["metadata"], &object["status"]["trainerStatus"]);
    let restart = serde_json::from_str::<RestartMark>(metadata["annotations"][names::RESTART].str()).ok();
    let pod_restart = serde_json::from_str::<PodRestart>(metadata["annotations"][names::RESTARTED_PODS].str()).ok();
    Remarks {
        pod_restart: pod_restart.filter(|mark| mark.uid == metadata["uid"].str()).map(Box::new),
        nodes_answered: metadata["annotations"][names::NODES_ANSWERED].text(),
        progress_timeout: metadata["annotations"][names::PROGRESS_TIMEOUT].text(),
        heartbeat: if of_trainer.is_object() { digest(of_trainer.to_string()).to_string().into() } else { Text::EMPTY },
        restart: restart.filter(|mark| mark.uid == metadata["uid"].str()),
        ..Remarks::default()
    }
}

/// The message of its latest condition, if that tells of an error.
pub fn latest_error(object: &Value) -> Text {
    let conditions = object["status"]["conditions"].items().iter();
    let latest = conditions.max_by_key(|condition| condition["lastTransitionTime"].time());
    latest.map(|condition| condition["message"].message()).filter(|it| signals::tells_of_error(it)).unwrap_or_default()
}

pub fn progress(kind: Kind, object: &Value) -> Progress {
    let (status, conditions) = (&object["status"], &object["status"]["conditions"]);
    let suspension = conditions.condition("Suspended");
    let changed = suspension["lastTransitionTime"].time();
    let started = status["startTime"].time();
    let ends: &[&str] = if kind == Kind::JOB {
        // It announces its end before its pods have stopped.
        &["FailureTarget", "Failed", "SuccessCriteriaMet", "Complete"]
    } else if kind.is_custom && kind.is_guarded() {
        // A declaration decides whether it has ended. These only tell why and when.
        &["FailureTarget", "Failed", "SuccessCriteriaMet", "Complete", "Completed", "Succeeded"]
    } else {
        &[]
    };
    let end = ends.iter().find_map(|r#type| conditions.holding(r#type)).map(|condition| End {
        failed: condition["type"].str().starts_with("Fail"),
        reason: condition["reason"].text(),
        message: condition["message"].text(),
        time: condition["lastTransitionTime"].time(),
    });
    Progress {
        seen: !conditions.items().is_empty() || started.known().is_some(),
        started,
        taken_up: started.or(last_status_write(object)).or(json::latest(conditions.items(), "lastTransitionTime")),
        suspended: (suspension["status"] == "True").then_some(changed),
        resumed: if suspension["status"] == "False" { changed } else { Time::UNKNOWN },
        end: end.map(Box::new),
        ..Progress::default()
    }
}
