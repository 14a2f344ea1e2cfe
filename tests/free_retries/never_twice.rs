//! Twins under the real scheduler, for what jobwarden learns from a fault: none of that may cost a Job anything.
//!
//! Each Job has two nodes of its own, and prefers the one that is called `flaky`.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use super::{
    scheduled_twins::{ONE_ROUND, admit_only},
    *,
};
use Story::*;

const WORK: Duration = Duration::from_secs(2);
/// Well over five of its steps, and under its timeout.
const PAUSE: Duration = Duration::from_secs(12);
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Story {
    OnRecord,
    /// The other node is full of a bystander, which the Job could preempt.
    OnRecordAndFull,
    OnRecordAndRefused,
    OwnBug,
    BugOfNode,
    ScaleDown,
    ScaleDownAndRefused,
    LongPause,
    HungRank,
    NextRun,
    /// The second run needs less than the first, and a bystander has left no room for more.
    NextRunFindsNoRoom,
    UnderKueue,
}

const STORIES: [Story; 12] = [
    OnRecord,
    OnRecordAndFull,
    OnRecordAndRefused,
    OwnBug,
    BugOfNode,
    ScaleDown,
    ScaleDownAndRefused,
    LongPause,
    HungRank,
    NextRun,
    NextRunFindsNoRoom,
    UnderKueue,
];

type Logs = Arc<Mutex<HashMap<String, String>>>;

impl Story {
    fn name(self, space: &Space) -> String {
        format!("{}-{}", space.name, self as usize)
    }

    fn has_record(self) -> bool {
        matches!(self, OnRecord | OnRecordAndFull | OnRecordAndRefused)
    }

    fn policy(self, name: &str) -> Value {
        let retry = |cause, rest| json!({"rules": [merged(on_cause(cause, "Retry"), rest)]});
        let spec = match self {
            OnRecord | OnRecordAndFull | OnRecordAndRefused => json!({}),
            OwnBug | BugOfNode => documents(include_str!("../../examples/second-opinion.yaml"))[0]["spec"].clone(),
            ScaleDown | ScaleDownAndRefused => {
                documents(include_str!("../../examples/keep-node.yaml"))[0]["spec"].clone()
            }
            LongPause => {
                json!({"progress": {"timeout": "30m", "minTimeout": "2s"}, "rules": [on_cause("NoProgress", "Fail")]})
            }
            HungRank => merged(retry("NoProgress", json!({})), json!({"progress": {"timeout": "5s"}})),
            NextRun | NextRunFindsNoRoom => more_memory("9Gi"),
            UnderKueue => retry("OutOfMemory", json!({"moreMemory": {"max": "9Gi", "limitOnly": true}})),
        };
        merged(
            enforce(merged(spec, json!({"selector": {"matchLabels": {"for": name}}}))),
            json!({"metadata": {"name": name}}),
        )
    }

    fn job(self, name: &str) -> Value {
        let flaky = json!({"key": "metadata.name", "operator": "In", "values": [format!("{name}-flaky")]});
        // That would outweigh a record, so there it prefers both, and the scheduler the larger.
        let either = json!({"matchExpressions": [{"key": "for", "operator": "Exists"}]});
        let preference = if self.has_record() { either } else { json!({"matchFields": [flaky]}) };
        let affinity = json!({"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": preference}]}});
        let class = (self == OnRecordAndFull).then_some("urgent");
        let pod =
            json!({"nodeSelector": {"for": name}, "affinity": affinity, "priorityClassName": class, "subdomain": "x"});
        let is_refused = matches!(self, OnRecordAndRefused | ScaleDownAndRefused);
        let rest = json!({"metadata": {"labels": {"plain": is_refused.to_string(), "for": name}}, "spec": pod});
        let template = template(json!({"resources": {"requests": {"cpu": 1}, "limits": {"memory": "2Gi"}}}));
        let gang = |pods| json!({"completionMode": "Indexed", "parallelism": pods, "completions": pods});
        let spec = match self {
            _ if self.has_record() => gang(2),
            HungRank => merged(gang(3), json!({"activeDeadlineSeconds": 25})),
            ScaleDown | ScaleDownAndRefused => json!({"backoffLimit": 6}),
            _ => json!({}),
        };
        let labels = json!({"for": name, "kueue.x-k8s.io/queue-name": (self == UnderKueue).then_some("team")});
        merged(
            job(name, merged(spec, json!({"template": merged(template, rest)}))),
            json!({"metadata": {"labels": labels}}),
        )
    }

    fn add_nodes(self, name: &str, neighbours: &Space, kubelet: &Value) {
        for (role, cpus) in [("flaky", if self == HungRank { 1 } else { 64 }), ("other", 3)] {
            let status = json!({"addresses": kubelet["addresses"], "daemonEndpoints": kubelet["daemonEndpoints"]});
            let node = machine(
                &format!("{name}-{role}"),
                cpus,
                json!({"metadata": {"labels": {"for": name}}, "status": status}),
            );
            // This takes off the taint that every new node is given.
            neighbours.patch(&neighbours.create(node.clone()), json!({"spec": node["spec"]}));
            if role == "flaky" && self.has_record() {
                let fault = json!({"type": "GPUMissing", "status": "True", "lastTransitionTime": now()});
                neighbours.set_status(&node, json!({"conditions": [{"type": "Ready", "status": "True"}, fault]}));
                until(
                    || neighbours.status(&ours("NodeGuard", super::name(&node), json!({}))),
                    |it| it["lastFault"].is_string(),
                );
                neighbours.set_status(&node, node["status"].clone());
            }
        }
        if self == OnRecordAndFull {
            add_bystander(neighbours, &format!("{name}-other"), json!({"cpu": 3}));
        }
    }

    /// How a pod ends that has run for so long. `attempt` holds the pods that run with it.
    fn end(self, pod: &Value, attempt: &[&Value], age: Duration) -> Option<Value> {
        let is_on_flaky = |pod: &Value| text(&pod["spec"]["nodeName"]).ends_with("flaky");
        let is_small = pod["spec"]["containers"][0]["resources"]["limits"]["memory"] == "2Gi";
        let is_first_run = text(&pod["metadata"]["labels"]["job-name"]).ends_with("first");
        let exit = |code| Some(exited(code, &now()));
        match self {
            _ if age < WORK => None,
            LongPause if age < PAUSE => None,
            HungRank if attempt.iter().any(|pod| is_on_flaky(pod)) => None,
            OwnBug => exit(1),
            BugOfNode if is_on_flaky(pod) => exit(1),
            NextRun | UnderKueue if is_small => Some(out_of_memory(&now())),
            NextRunFindsNoRoom if is_small && is_first_run => Some(out_of_memory(&now())),
            _ => exit(0),
        }
    }

    /// What shows that jobwarden had learnt anything, from the last Job's guard and its pods.
    fn was_learnt(self, guard: &Value, pods: &[Value]) -> bool {
        let done: Vec<_> = pods.iter().filter(|pod| pod["status"]["phase"] == "Succeeded").collect();
        let are_all = |test: &dyn Fn(&Value) -> bool| !done.is_empty() && done.iter().all(|pod| test(pod));
        let has_memory = |request: &str, limit: &str| {
            let expected = json!({"requests": {"cpu": "1", "memory": request}, "limits": {"memory": limit}});
            are_all(&|pod| pod["spec"]["containers"][0]["resources"] == expected)
        };
        let kept_off = are_all(&|pod| text(&pod["spec"]["nodeName"]).ends_with("other"));
        match self {
            OnRecord | BugOfNode => kept_off,
            OnRecordAndFull => are_all(&|pod| steering(pod) == "preferred"),
            OnRecordAndRefused | ScaleDownAndRefused => guard["memory"]["unsteered"] == true,
            OwnBug => text(&guard["message"]).ends_with("so the error is its own"),
            ScaleDown => are_all(&|pod| pod["metadata"]["annotations"][SAFE_TO_EVICT] == "false"),
            LongPause => guard["history"][0]["cause"] == "NoProgress",
            HungRank => kept_off && text(&guard["culprit"]["node"]).ends_with("flaky"),
            NextRun => has_memory("3Gi", "3Gi") && guard["freeRetries"] == 0,
            NextRunFindsNoRoom => has_memory("2Gi", "2Gi") && guard["moreMemory"][0]["lifted"] == true,
            UnderKueue => has_memory("2Gi", "3Gi"),
        }
    }
}

fn add_bystander(neighbours: &Space, node: &str, requests: Value) {
    let pod = merged(template(json!({"resources": {"requests": requests}})), json!({"spec": {"nodeName": node}}));
    neighbours.play(&neighbours.create(job(node, json!({"template": pod}))), running());
}

/// Plays the kubelets of one story, and returns its last Job once that has ended.
fn play(story: Story, space: &Space, neighbours: &Space, logs: &Logs) -> Value {
    let own = story.name(space);
    let mut job = story.job(&own);
    if matches!(story, NextRun | NextRunFindsNoRoom) {
        let spec = json!({"jobTemplate": {"spec": job["spec"]}});
        let nightly = space.create(merged(cron_job(&own, spec), json!({"metadata": job["metadata"]})));
        play_job(story, space, &run_of(&nightly, &format!("{own}-first")), logs);
        if space.name == "ours" {
            until_eq(|| space.guard(&nightly)["runs"]["moreMemory"][0]["worked"].take(), "3Gi");
        }
        for role in ["flaky", "other"].into_iter().filter(|_| story == NextRunFindsNoRoom) {
            add_bystander(neighbours, &format!("{own}-{role}"), json!({"memory": "5500Mi"}));
        }
        job = run_of(&nightly, &own);
    }
    play_job(story, space, &job, logs)
}

fn play_job(story: Story, space: &Space, job: &Value, logs: &Logs) -> Value {
    let job = space.create(job.clone());
    let mut started = HashMap::new();
    let play_kubelets = || {
        let pods = space.pods(&format!("job-name={}", name(&job)));
        let is_open = |pod: &&Value| pod["spec"]["nodeName"].is_string() && end_of_pod(pod).is_none();
        let (deleted, live): (Vec<_>, Vec<_>) =
            pods.iter().filter(is_open).partition(|pod| pod["metadata"]["deletionTimestamp"].is_string());
        for pod in deleted {
            space.set_status(pod, exited(143, &now()));
            remove(space, pod);
        }
        for pod in &live {
            if pod["status"]["phase"] == "Pending" {
                let steps = if text(&pod["spec"]["nodeName"]).ends_with("flaky") { 29 } else { 30 };
                let log = (0..steps).map(|step| log_line(step, &format!("step {step}"))).collect();
                logs.lock().unwrap().insert(name(pod).into(), log);
                space.set_status(pod, running());
            }
            let age = started.entry(name(pod).to_owned()).or_insert_with(Instant::now).elapsed();
            if matches!(story, ScaleDown | ScaleDownAndRefused) && started.len() == 1 {
                scale_down(space, pod);
            } else if let Some(status) = story.end(pod, &live, age) {
                space.set_status(pod, status);
            }
        }
        space.get(&job)
    };
    until(play_kubelets, |job| end_of(job).is_some())
}

fn end_of_pod(pod: &Value) -> Option<&str> {
    Some(text(&pod["status"]["phase"])).filter(|phase| ["Succeeded", "Failed"].contains(phase))
}

/// As cluster-autoscaler does.
fn scale_down(space: &Space, pod: &Value) {
    let about = json!({"apiVersion": "v1", "kind": "Pod", "namespace": space.name, "name": name(pod), "uid": pod["metadata"]["uid"]});
    let event = json!({"involvedObject": about, "reason": "ScaleDown", "type": "Normal", "lastTimestamp": now()});
    space.create(object("v1", "Event", name(pod), event));
    space.evict(pod);
}

fn seconds_of(job: &Value) -> i64 {
    let seconds = |time: &Value| text(time).parse::<jiff::Timestamp>().unwrap().as_second();
    seconds(&job["status"]["completionTime"]) - seconds(&job["status"]["startTime"])
}

#[test]
fn what_is_learnt_from_a_fault_costs_no_time_no_job_and_no_bystander() {
    let _turn = turn();
    let cluster = Cluster::boot();
    let install = cluster.install("--set defaultPolicy=false --set logs.enabled=true");
    let _operator = install.start("--lease-duration=60s");
    cluster.await_webhooks();
    let _scheduler = Scheduler::start(&cluster);
    let [ours, plain, neighbours] = ["ours", "plain", "neighbours"].map(|name| cluster.space(name));
    let is_unchanged = format!(
        "object.spec.?affinity.?nodeAffinity.?{PREFERRED}.orValue([]).size() < 2 && \
         !('{SAFE_TO_EVICT}' in object.metadata.?annotations.orValue({{}}))"
    );
    admit_only(&ours, &is_unchanged, json!({"metadata": {"annotations": {SAFE_TO_EVICT: "false"}}}));
    let logs = Logs::default();
    let served = logs.clone();
    let kubelet = neighbours.serve_logs(move |pod| served.lock().unwrap().get(pod).cloned().unwrap_or_default());
    for story in STORIES {
        ours.policy(story.policy(&story.name(&ours)));
        [&ours, &plain].iter().for_each(|space| story.add_nodes(&story.name(space), &neighbours, &kubelet["status"]));
    }

    let (neighbours, logs) = (&neighbours, &logs);
    let pairs = std::thread::scope(|scope| {
        let start = |story| [&ours, &plain].map(|space| scope.spawn(move || play(story, space, neighbours, logs)));
        STORIES.map(start).map(|pair| pair.map(|playing| playing.join().unwrap()))
    });
    for (story, [job, twin]) in STORIES.into_iter().zip(pairs) {
        row(&format!("{story:?}"), || {
            assert_eq!(end_of(&job), Some(if story == OwnBug { "Failed" } else { "Complete" }));
            if end_of(&twin) == Some("Complete") {
                println!("{story:?}: {} s, and its twin {} s", seconds_of(&job), seconds_of(&twin));
                assert!(seconds_of(&job) <= seconds_of(&twin) + ONE_ROUND);
            }
            let pods = ours.pods(&format!("job-name={}", name(&job)));
            until(|| ours.guard(&job), |guard| story.was_learnt(guard, &pods));
        });
    }
    assert!(neighbours.pods("").iter().all(|pod| pod["metadata"]["deletionTimestamp"].is_null()));
    let why = |what: &str| attempt(&mut cluster.jobwarden(&format!("why {what} -n ours")), "").unwrap();
    let of_node = why(&format!("node/{}-flaky", OnRecord.name(&ours)));
    assert!(of_node.contains("Record of 28 days") && of_node.contains("GPUMissing"), "{of_node}");
    let of_gang = why(&format!("job/{}", HungRank.name(&ours)));
    assert!(of_gang.contains("which went silent first") && of_gang.contains(": step 28\n"), "{of_gang}");
}
