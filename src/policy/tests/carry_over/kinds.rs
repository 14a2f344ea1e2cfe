//! The same fault has the same cause, and nothing that was said is dropped, on every kind.

use super::*;

/// A workload of some kind, with its parts down to the one that owns the pods.
struct Family(Vec<Value>);

/// The API version and kind of each member, from the top down.
const FAMILIES: &[&[(&str, &str)]] = &[
    &[("batch/v1", "Job")],
    &[("jobset.x-k8s.io/v1alpha2", "JobSet"), ("batch/v1", "Job")],
    &[("trainer.kubeflow.org/v1alpha1", "TrainJob"), ("jobset.x-k8s.io/v1alpha2", "JobSet"), ("batch/v1", "Job")],
    &[("kubeflow.org/v1", "PyTorchJob")],
    &[("kubeflow.org/v1", "TFJob")],
    &[("kubeflow.org/v1", "XGBoostJob")],
    &[("kubeflow.org/v1", "JAXJob")],
    &[("kubeflow.org/v1", "PaddleJob")],
    &[("kubeflow.org/v2beta1", "MPIJob")],
    &[("ray.io/v1", "RayJob"), ("batch/v1", "Job")],
    &[("tekton.dev/v1", "TaskRun")],
    &[("tekton.dev/v1", "PipelineRun"), ("tekton.dev/v1", "TaskRun")],
    &[("argoproj.io/v1alpha1", "Workflow")],
    &[("sparkoperator.k8s.io/v1beta2", "SparkApplication")],
    &[("batch.volcano.sh/v1alpha1", "Job")],
];

fn spec_of(api_version: &str, kind: &str, template: &Value) -> Value {
    let roles = |field: &str| json!({field: {"Worker": {"replicas": 1, "template": template}}});
    match kind {
        "Job" if api_version == "batch/v1" => json!({"template": template}),
        "Job" => json!({"tasks": [{"name": "worker", "replicas": 1, "template": template}]}),
        "JobSet" => json!({"replicatedJobs": [{"name": "worker", "template": {"spec": {"template": template}}}]}),
        "PyTorchJob" => roles("pytorchReplicaSpecs"),
        "TFJob" => roles("tfReplicaSpecs"),
        "XGBoostJob" => roles("xgbReplicaSpecs"),
        "JAXJob" => roles("jaxReplicaSpecs"),
        "PaddleJob" => roles("paddleReplicaSpecs"),
        "MPIJob" => roles("mpiReplicaSpecs"),
        _ => json!({}),
    }
}

/// `failure` is its time and its message.
fn status_of(api_version: &str, kind: &str, started: &Value, failure: Option<(&Value, &str)>) -> Value {
    let (time, message) = failure.unwrap_or((started, ""));
    let or = |failed: &str, running: &str| Value::from(if failure.is_some() { failed } else { running });
    let condition =
        |r#type, status| json!([{"type": r#type, "status": status, "lastTransitionTime": time, "message": message}]);
    let own = match kind {
        "Job" if api_version != "batch/v1" => {
            json!({"state": {"phase": or("Failed", "Running"), "message": message, "lastTransitionTime": time}})
        }
        "RayJob" => json!({"jobDeploymentStatus": or("Failed", "Running"), "message": message, "endTime": time}),
        "Workflow" => json!({"phase": or("Failed", "Running"), "message": message, "finishedAt": time}),
        "SparkApplication" => {
            json!({"applicationState": {"state": or("FAILED", "RUNNING"), "errorMessage": message}, "terminationTime": time})
        }
        "TaskRun" | "PipelineRun" => {
            json!({"conditions": condition(json!("Succeeded"), or("False", "Unknown")), "completionTime": time})
        }
        _ => json!({"conditions": condition(or("Failed", "Created"), json!("True"))}),
    };
    merged(own, json!({"startTime": started}))
}

impl Family {
    /// The last member takes the place of the Job `like`, with its name and UID.
    fn in_place_of(like: &Value, members: &[(&str, &str)], failure: Option<(&Value, &str)>) -> Self {
        let mut family: Vec<Value> = Vec::new();
        for (at, (api_version, kind)) in members.iter().enumerate() {
            let of_job = &like["metadata"];
            let uid = if at + 1 == members.len() { of_job["uid"].clone() } else { json!(format!("uid-of-{kind}")) };
            let metadata =
                json!({"namespace": of_job["namespace"], "uid": uid, "creationTimestamp": of_job["creationTimestamp"]});
            let spec = spec_of(api_version, kind, &like["spec"]["template"]);
            let status = status_of(api_version, kind, &of_job["creationTimestamp"], failure);
            let member = object(
                api_version,
                kind,
                text(&of_job["name"]),
                json!({"metadata": metadata, "spec": spec, "status": status}),
            );
            family.push(match family.last() {
                Some(parent) => owned_by(parent, member),
                None => member,
            });
        }
        Self(family)
    }

    fn owner_of_pods(&self) -> &Value {
        self.0.last().unwrap()
    }

    fn verdict(&self, others: impl IntoIterator<Item = Value>, now: Time) -> GuardStatus {
        judge_dump(&self.0.iter().cloned().chain(others).collect::<Vec<_>>(), &self.0[0], now)
    }
}

#[test]
fn the_same_pods_and_events_give_the_same_cause_under_every_kind() {
    let (mut tried, mut faults) = (0, Vec::new());
    for case in CASES.iter().filter(|case| key_of(&case.objects[case.subject]).kind == Kind::JOB) {
        let (job, whole) = (&case.objects[case.subject], case.verdict_at(case.now));
        let is_its_pod =
            |it: &Value| it["metadata"]["ownerReferences"][0]["uid"] == job["metadata"]["uid"] && it["kind"] == "Pod";
        let is_named = |pod: &Value| whole.message.starts_with(&format!("Pod {}", pod["metadata"]["name"]));
        // Only a Job backs off, and only a Job's controller deletes pods for their restarts or for a deadline.
        let has_stopped_them = whole.phase == Phase::Failed
            && case.objects.iter().any(|it| is_its_pod(it) && it["metadata"]["deletionTimestamp"].is_string());
        if !case.objects.iter().any(|it| is_its_pod(it) && is_named(it))
            || ["", "BackingOff"].contains(&whole.cause.as_str())
            || has_stopped_them
        {
            continue;
        }
        let failure =
            (whole.phase == Phase::Failed).then(|| (&condition(&job["status"], "Failed")["lastTransitionTime"], ""));
        for members in &FAMILIES[1..] {
            let family = Family::in_place_of(job, members, failure);
            let moved =
                |it: &Value| if is_its_pod(it) { owned_by(family.owner_of_pods(), it.clone()) } else { it.clone() };
            let others = case.objects.iter().filter(|it| *it != job).map(moved);
            let found = family.verdict(others, case.now);
            tried += 1;
            if found.cause != whole.cause {
                faults.push(format!(
                    "{} is {}, but under {members:?} {}: {}",
                    case.file, whole.cause, found.cause, found.message
                ));
            }
        }
    }
    assert_none_of_many(tried, 1500, &faults);
}

#[test]
fn an_error_in_any_one_place_shows_in_the_message() {
    const WORD: &str = "zyzzyva";
    let (error, ended) = (format!("cannot frobnicate the {WORD}"), json!(START + 600));
    let like = World::new([]).add(job("train", json!({})));
    let warning = |about: &Value, count: u32| {
        let reference = json!({"apiVersion": about["apiVersion"], "kind": about["kind"], "name": about["metadata"]["name"], "namespace": "ns"});
        let rest = json!({"metadata": {"namespace": "ns"}, "involvedObject": reference, "type": "Warning", "reason": "Unheard", "message": error});
        object(
            "v1",
            "Event",
            "event",
            merged(rest, json!({"count": count, "firstTimestamp": START + 10, "lastTimestamp": ended})),
        )
    };
    let (mut tried, mut faults) = (0, Vec::new());
    for (members, has_failed) in FAMILIES.iter().flat_map(|members| [(members, false), (members, true)]) {
        let quiet = || Family::in_place_of(&like, members, has_failed.then_some((&ended, "")));
        // Each kind's operator names its pods in one of these ways.
        let name = if quiet().owner_of_pods()["apiVersion"] == "batch/v1" { "train-x7k2p" } else { "train-pod" };
        let pod = |status: Value| {
            let rest = json!({"metadata": {"namespace": "ns", "creationTimestamp": START}, "spec": {"nodeName": "node"}, "status": status});
            pod_of(quiet().owner_of_pods(), name, rest)
        };
        let mut places = Vec::new();
        for (at, (api_version, kind)) in members.iter().enumerate() {
            places.push((format!("an Event of the {kind}"), quiet(), vec![warning(&quiet().0[at], 1)]));
            if has_failed {
                let mut family = quiet();
                family.0[at]["status"] = status_of(api_version, kind, &json!(START), Some((&ended, &error)));
                places.push((format!("the status of the {kind}"), family, Vec::new()));
            }
        }
        let starting = pod(waiting("ContainerCreating", ""));
        let of_pods = if has_failed {
            let mut exit = exited(1, text(&ended));
            exit["containerStatuses"][0]["state"]["terminated"]["message"] = json!(error);
            vec![
                ("a pod's status", vec![pod(json!({"phase": "Failed", "reason": "Unheard", "message": error}))]),
                ("an exit", vec![pod(exit)]),
                ("an Event of a pod that is gone", vec![warning(&starting, 1)]),
            ]
        } else {
            vec![
                ("a container's wait", vec![pod(waiting("Unheard", &error))]),
                ("a pod's first Event", vec![warning(&starting, 1), starting.clone()]),
                ("a pod's repeated Event", vec![warning(&starting, 9), starting.clone()]),
            ]
        };
        places.extend(of_pods.into_iter().map(|(place, objects)| (place.to_owned(), quiet(), objects)));
        for (place, family, objects) in places {
            let message = family.verdict(objects, START + 700).message;
            tried += 1;
            if !message.contains(WORD) {
                faults.push(format!("{place}, under {members:?} (failed: {has_failed}): {message}"));
            }
        }
    }
    assert_none_of_many(tried, 140, &faults);
}
