//! Pods and Events, from object to record.

use std::borrow::Cow;

use serde_json::Value;

use super::{
    mask::{DEFAULT_CONTAINER, GANG_ANNOTATION, GANG_LABEL},
    placement, restarts, storage,
    ties::{self, Ties},
};
use crate::{
    api::{Seconds, Text, Time, names},
    json::Json,
    kinds::{self, Registry, queues},
    policy::{diagnose::last_lines, glob},
    records::{
        Category, Container, Details, Event, Exit, IndexAttempt, Key, Kind, Meta, Note, Owner, Pod, PodPhase, State,
        VOLCANO_EVICTION, log,
    },
};

/// What the API server gives every pod.
const DEFAULT_TOLERATION: Seconds = 300;
/// Kueue fails a pod with this condition, and with no `status.reason`.
const TERMINATED_BY_KUEUE: &str = "TerminatedByKueue";
const AUTOSCALERS: [&str; 3] = ["cluster-autoscaler", "karpenter", "eks-auto-mode/compute"];

fn note(source: &Value) -> Note {
    Note {
        reason: source["reason"].text(),
        message: source["message"].message(),
        time: source["lastTransitionTime"].time(),
    }
}

fn unhealthy_device(status: &Value) -> Option<Box<Note>> {
    status["allocatedResourcesStatus"].items().iter().find_map(|resource| {
        let device = resource["resources"].items().iter().find(|device| device["health"] == "Unhealthy")?;
        let reason = format!("\"{}\" of {}", device["resourceID"].str(), resource["name"].str()).into();
        Some(Box::new(Note { reason, message: device["message"].message(), time: Time::UNKNOWN }))
    })
}

fn exit(state: &Value, memory_limit: &Value) -> Option<Box<Exit>> {
    let exit = state.get("terminated").filter(|exit| exit.is_object())?;
    let code = exit["exitCode"].as_i64().unwrap_or_default() as i32;
    Some(Box::new(Exit {
        code,
        is_final: false,
        unhealthy_device: None,
        log: None,
        last_lines: if code == 0 {
            None
        } else {
            last_lines::of_exit(&log::end_of(log::unless_results(exit["message"].str()).lines()), code).map(Box::new)
        },
        reason: exit["reason"].text(),
        message: exit["message"].message(),
        started: exit["startedAt"].time(),
        finished: exit["finishedAt"].time(),
        memory_limit: if exit["reason"] == "OOMKilled" { memory_limit.text() } else { Text::EMPTY },
    }))
}

fn containers(pod: &Value) -> Box<[Container]> {
    let statuses =
        || ["initContainerStatuses", "containerStatuses"].into_iter().flat_map(|list| pod["status"][list].items());
    let container = |(spec, kind): (&Value, _)| {
        let status = statuses().find(|status| status["name"] == spec["name"]).unwrap_or(&Value::Null);
        let state = &status["state"];
        let limit = spec["resources"]["limits"].get("memory").unwrap_or(&pod["spec"]["resources"]["limits"]["memory"]);
        let state = match exit(state, limit) {
            Some(mut exit) => {
                exit.is_final = !restarts::follows_exit(exit.code, spec, &pod["spec"]);
                exit.unhealthy_device = unhealthy_device(status);
                State::Exited(exit)
            }
            None if state["running"].is_object() => State::Running(state["running"]["startedAt"].time()),
            None if state["waiting"].is_object() => State::Waiting(Box::new(note(&state["waiting"]))),
            None => State::Unreported,
        };
        Container {
            name: spec["name"].text(),
            kind,
            restarts: status["restartCount"].count().unwrap_or(0),
            state,
            last_exit: exit(&status["lastState"], limit),
        }
    };
    kinds::containers(&pod["spec"]).map(container).collect()
}

/// As for Kubernetes, the first toleration that matches the taint of an unreachable node decides.
fn tolerates_loss(spec: &Value) -> bool {
    let matches = |toleration: &&Value| {
        matches!(toleration["key"].str(), "" | "node.kubernetes.io/unreachable")
            && matches!(toleration["effect"].str(), "" | "NoExecute")
            && (toleration["operator"] == "Exists" || toleration["value"].str().is_empty())
    };
    let first = spec["tolerations"].items().iter().find(matches);
    first.is_some_and(|it| it["tolerationSeconds"].as_i64().is_none_or(|seconds| seconds > DEFAULT_TOLERATION))
}

fn deletion_requested(meta: &Meta, pod: &Value) -> Time {
    let grace = pod["metadata"]["deletionGracePeriodSeconds"].as_i64().unwrap_or_default();
    // The kubelet deletes a stopped pod once more, with no grace, and that overwrites the time of the first request.
    let may_be_overwritten = grace == 0 && pod["status"]["phase"] == "Failed";
    if meta.is_deleting() && !may_be_overwritten { meta.deleted - grace } else { Time::UNKNOWN }
}

/// What tells that the pod is being stopped for no fault of its own.
fn disruption(conditions: &Value, deletion_requested: Time) -> Option<Note> {
    // Kueue stops the pods that it queues one by one for other reasons too.
    let by_kueue =
        conditions.holding("TerminationTarget").filter(|it| it["reason"].str().starts_with("WorkloadEvicted"));
    let told = conditions.holding("DisruptionTarget").or(conditions.holding(TERMINATED_BY_KUEUE)).or(by_kueue);
    told.map(note).or_else(|| {
        let ready =
            Some(conditions.condition("Ready")).filter(|ready| ready["reason"] == VOLCANO_EVICTION).map(note)?;
        // The condition keeps its time if the pod was not ready before.
        Some(Note { time: ready.time.max(deletion_requested), ..ready })
    })
}

fn scheduling_group(namespace: &Text, spec: &Value) -> Option<Box<Key>> {
    let key = |kind, name: &Value| Some(Box::new(Key::new(kind, namespace, &name.as_str()?.into())));
    key(queues::NATIVE_POD_GROUP, &spec["schedulingGroup"]["podGroupName"])
        .or_else(|| key(queues::NATIVE_WORKLOAD, &spec["workloadRef"]["name"]))
}

fn index_attempt(annotations: &Value) -> Option<IndexAttempt> {
    let number = |name: &str| annotations[name].str().parse().ok();
    Some(IndexAttempt { index: number(names::COMPLETION_INDEX)?, failures: number(names::INDEX_FAILURES)? })
}

/// `SchedulingGated` stays on a pod whose gates have been removed, until a scheduler looks at it.
fn current_conditions(pod: &Value) -> Cow<'_, Value> {
    let conditions = &pod["status"]["conditions"];
    let is_left_over =
        |it: &Value| it["reason"] == "SchedulingGated" && pod["spec"]["schedulingGates"].items().is_empty();
    if conditions.items().iter().any(is_left_over) {
        return Cow::Owned(conditions.items().iter().filter(|it| !is_left_over(it)).cloned().collect());
    }
    Cow::Borrowed(conditions)
}

/// `None` for the pod of a service, unless its priority is so low that a batch pod could preempt it.
pub fn read(meta: Meta, pod: &Value, registry: &Registry) -> Option<Pod> {
    let (metadata, status, conditions) = (&pod["metadata"], &pod["status"], &*current_conditions(pod));
    let (labels, annotations) = (&metadata["labels"], &metadata["annotations"]);
    let runs_once = matches!(pod["spec"]["restartPolicy"].str(), "Never" | "OnFailure");
    let Ties { tie, spec } = ties::of_pod(meta.owner.as_ref(), metadata, registry);
    if meta.owner.is_none() && tie.is_none() && !runs_once && placement::priority(&pod["spec"]) >= 0 {
        return None;
    }
    let role = spec
        .and_then(|spec| labels[spec.role_label.as_ref()?].as_str())
        .map_or_else(|| kinds::pod_role(labels), Text::from);
    let is_among =
        |names: &Option<Vec<String>>, name: &Text| names.iter().flatten().any(|each| glob::matches(each, name));
    let node = pod["spec"]["nodeName"].text();
    let unless_true = |r#type| Some(conditions.condition(r#type)).filter(|condition| condition["status"] == "False");
    let containers = containers(pod);
    let keeps_volumes = matches!(status["phase"].str(), "" | "Pending")
        || containers.iter().flat_map(Container::messages).any(|message| message.contains('/'));
    let has_other_work = spec.is_some_and(|spec| containers.iter().any(|it| is_among(&spec.work_containers, &it.name)));
    let ran_out_of_memory = containers.iter().filter_map(Container::exit).any(|exit| exit.reason == "OOMKilled");
    let by_kueue = conditions.holding(TERMINATED_BY_KUEUE).unwrap_or(&Value::Null);
    let deletion_requested = deletion_requested(&meta, pod);
    // A template may copy the annotation from a pod, but hardly with this deadline.
    let is_expired = annotations[names::EXPIRED].is_true() && pod["spec"]["activeDeadlineSeconds"] == 1;
    let ended_by = if is_expired && status["reason"] == "DeadlineExceeded" { &Value::Null } else { status };
    let details = Details {
        step: annotations[kinds::argo::STEP_ANNOTATION].text(),
        is_expired,
        reason: ended_by["reason"].text().or(|| by_kueue["type"].text()),
        message: ended_by["message"].message().or(|| by_kueue["message"].message()),
        unschedulable: unless_true("PodScheduled").map(note),
        disruption: disruption(conditions, deletion_requested),
        retry: conditions.holding(names::RETRY_CONDITION).map(note),
        deletion_requested,
        ended_before_deletion: false,
        unready: unless_true("Ready").map(|ready| ready["lastTransitionTime"].time()).unwrap_or_default(),
        default_container: if has_other_work { Text::EMPTY } else { annotations[DEFAULT_CONTAINER].text() },
        gang: if node.is_empty() {
            let native = pod["spec"]["schedulingGroup"]["podGroupName"].text();
            native.or(|| labels[GANG_LABEL].text()).or(|| annotations[GANG_ANNOTATION].text())
        } else {
            Text::EMPTY
        },
        scheduling_group: scheduling_group(&meta.key.namespace, &pod["spec"]).filter(|_| node.is_empty()),
        demands: node.is_empty().then(|| placement::demands(&meta.key.namespace, pod).into()),
        volumes: if keeps_volumes { storage::of_pod(&meta.key.name, &pod["spec"]) } else { Vec::new() },
        index: index_attempt(annotations),
        origin: annotations[names::ORIGIN].text(),
        idle: annotations[names::IDLE].is_true(),
        heartbeat: annotations[names::HEARTBEAT].text(),
        is_expendable: spec.is_some_and(|spec| is_among(&spec.expendable_roles, &role)),
        replica: meta
            .owner
            .as_ref()
            .and_then(|owner| registry.adapter(owner.kind))
            .map(|it| it.replica_of(labels))
            .unwrap_or_default(),
        tie,
        bare: meta.owner.is_none().then(|| Box::new(ties::bare(pod))),
        footprint: ran_out_of_memory.then(|| Box::new(placement::footprint(&meta.key.namespace, pod))),
        changes: placement::our_changes(pod),
    };
    Some(Pod {
        meta,
        phase: match status["phase"].str() {
            "" | "Pending" => PodPhase::Pending,
            "Succeeded" => PodPhase::Succeeded,
            "Failed" => PodPhase::Failed,
            // Nothing shows that a pod in any other phase is not at work.
            _ => PodPhase::Running,
        },
        role,
        node,
        started: status["startTime"]
            .time()
            .or(conditions.holding("PodScheduled").map_or(Time::UNKNOWN, |it| it["lastTransitionTime"].time())),
        requests: placement::requests(&pod["spec"]).into(),
        containers,
        conditions: conditions
            .items()
            .iter()
            .map(|condition| (condition["type"].text(), condition["status"].truth()))
            .collect(),
        priority: placement::priority(&pod["spec"]),
        tracked: metadata["finalizers"].items().iter().any(|name| name == names::JOB_TRACKING),
        charged: false,
        tolerates_loss: tolerates_loss(&pod["spec"]),
        runs_once,
        restarts_on_failure: pod["spec"]["restartPolicy"] == "OnFailure",
        keeps_pods_away: placement::one_for_each(&pod["spec"]).next().is_some(),
        gone: false,
        ended_version: None,
        details: (details != Details::default()).then(|| Box::new(details)),
    })
}

/// Only an Event about a pod, a claim, a node, a workload or its place in a queue.
pub fn read_event(event: &Value, registry: &Registry) -> Option<Event> {
    let either = |core: &str, newer: &str| event.get(core).filter(|value| !value.is_null()).unwrap_or(&event[newer]);
    let about = either("involvedObject", "regarding");
    let is_admission = |kind: &Kind| matches!(kind.category, Category::QueueEntry | Category::PodGroup);
    let kind = registry
        .find(about["apiVersion"].str(), about["kind"].str())
        .filter(|kind| [Kind::POD, Kind::CLAIM, Kind::NODE].contains(kind) || kind.owns_pods() || is_admission(kind))?;
    let source = &either("source", "deprecatedSource")["component"];
    let is_ours = *source == names::COMPONENT;
    let senders = [source, either("reportingComponent", "reportingController")];
    // What we have said of a bare pod would pass for a warning that holds it up.
    if kind == Kind::POD && is_ours {
        return None;
    }
    let metadata = &event["metadata"];
    let first = either("firstTimestamp", "deprecatedFirstTimestamp").time().or(event["eventTime"].time());
    let last = either("lastTimestamp", "deprecatedLastTimestamp")
        .time()
        .max(event["series"]["lastObservedTime"].time())
        .max(first);
    let last = last.or(metadata["creationTimestamp"].time());
    let namespace = metadata["namespace"].text().or(|| about["namespace"].text()).or(|| "default".into());
    Some(Event {
        meta: Meta {
            key: Key::new(Kind::EVENT, &namespace, &metadata["name"].text()),
            version: metadata["resourceVersion"].str().parse().unwrap_or(0),
            owner: Some(Owner { kind, name: about["name"].text(), uid: about["uid"].text() }),
            ..Meta::default()
        },
        reason: event["reason"].text(),
        message: either("message", "note").message(),
        container: about["fieldPath"].str().split(['{', '}']).nth(1).unwrap_or_default().into(),
        node: either("source", "deprecatedSource")["host"].text(),
        first: first.or(last),
        last,
        is_ours,
        is_from_autoscaler: senders.iter().any(|sender| AUTOSCALERS.contains(&sender.str())),
        is_warning: event["type"] == "Warning",
        count: event["series"]["count"].count().or(either("count", "deprecatedCount").count()).unwrap_or(1),
    })
}
