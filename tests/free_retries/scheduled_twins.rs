//! Twins again, but placed by the real scheduler, so that what we add to a pod can cost time or hurt a bystander.
//!
//! Each Job has two nodes of its own. The larger rejects its first pods, and works from then on.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use super::*;

const WORK: Duration = Duration::from_secs(3);
/// Longer than the Job controller's second back-off, which runs from the creation of a rejected pod.
const LATE: Duration = Duration::from_secs(22);
/// In seconds. The test plays its kubelets in rounds, and either twin may just miss one.
pub const ONE_ROUND: i64 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Faults {
    One,
    Two,
    /// The second pod is rejected only a while after it was made.
    TwoAndLate,
}

#[derive(Clone, Copy, Debug)]
struct Case {
    faults: Faults,
    has_priority: bool,
    has_deadline: bool,
    /// Another namespace's Job fills the other node.
    has_bystander: bool,
    /// An admission policy refuses every pod that has an affinity.
    refuses_affinity: bool,
}

#[derive(Debug)]
struct Outcome {
    end: &'static str,
    seconds: i64,
    bystander_is_well: bool,
}

fn cases() -> Vec<Case> {
    let with_options = |faults| {
        (0..16).map(move |bits| {
            let [has_priority, has_deadline, has_bystander, refuses_affinity] = [1, 2, 4, 8].map(|bit| bits & bit > 0);
            Case { faults, has_priority, has_deadline, has_bystander, refuses_affinity }
        })
    };
    [Faults::One, Faults::Two, Faults::TwoAndLate].into_iter().flat_map(with_options).collect()
}

impl Case {
    fn job(self, name: &str) -> Value {
        let class = self.has_priority.then_some("urgent");
        let pod = on_one_cpu(json!({"nodeSelector": {"for": name}, "priorityClassName": class}));
        let labels = json!({"template": {"metadata": {"labels": {"plain": self.refuses_affinity.to_string()}}}});
        // Plain Kubernetes backs off for 10 s and then for 20 s, and just meets this deadline.
        let deadline = self.has_deadline.then_some(if self.faults == Faults::One { 28 } else { 50 });
        job(name, merged(merged(pod, labels), json!({"backoffLimit": 6, "activeDeadlineSeconds": deadline})))
    }

    fn rejections(self) -> usize {
        if self.faults == Faults::One { 1 } else { 2 }
    }
}

/// Refuses the pods labelled `plain` for which the expression is false, as it is for one with this patch.
pub fn admit_only(space: &Space, expression: &str, refused: Value) {
    let admission = |kind, spec| object("admissionregistration.k8s.io/v1", kind, "plain", json!({"spec": spec}));
    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let constraints = json!({"resourceRules": [pods], "objectSelector": {"matchLabels": {"plain": "true"}}});
    let policy = json!({"matchConstraints": constraints, "validations": [{"expression": expression}]});
    let binding = json!({"policyName": "plain", "validationActions": ["Deny"]});
    let all = [
        admission("ValidatingAdmissionPolicy", policy),
        admission("ValidatingAdmissionPolicyBinding", binding),
        object("scheduling.k8s.io/v1", "PriorityClass", "urgent", json!({"value": 1000})),
    ];
    space.kubectl("create -f -", &json!({"apiVersion": "v1", "kind": "List", "items": all}).to_string()).unwrap();
    let steered = merged(json!({"metadata": {"labels": {"plain": "true"}}}), refused);
    let pod = object("v1", "Pod", "probe", merged(template(json!({})), steered));
    until_eq(|| space.try_create(&pod, "?dryRun=All").is_err(), true);
}

fn add_nodes(neighbours: &Space, name: &str, case: Case) {
    for (role, cpus) in [("flaky", 64), ("other", 2)] {
        let node = machine(&format!("{name}-{role}"), cpus, json!({"metadata": {"labels": {"for": name}}}));
        // This takes off the taint that every new node is given.
        neighbours.patch(&neighbours.create(node.clone()), json!({"spec": node["spec"]}));
    }
    if case.has_bystander {
        let pod = template(json!({"resources": {"requests": {"cpu": 2}}}));
        let pod = merged(pod, json!({"spec": {"nodeName": format!("{name}-other")}}));
        neighbours.play(&neighbours.create(job(name, json!({"template": pod}))), running());
    }
}

/// Plays the kubelets of one namespace's Jobs, until they have all ended.
fn run(space: &Space, neighbours: &Space, cases: &[Case]) -> Vec<Outcome> {
    let name_of = |at: usize| format!("{}-{at}", space.name);
    in_parallel(cases.len(), |at| drop(space.create(cases[at].job(&name_of(at)))));
    let (mut rejections, mut first_seen) = (vec![0; cases.len()], HashMap::new());
    let mut play_kubelets = || {
        for pod in space.list("v1", "Pod", "fieldSelector=status.phase!=Failed,status.phase!=Succeeded,spec.nodeName!=")
        {
            let at: usize = text(&pod["metadata"]["labels"]["job-name"]).rsplit_once('-').unwrap().1.parse().unwrap();
            let age = first_seen.entry(name(&pod).to_owned()).or_insert_with(Instant::now).elapsed();
            let is_rejected =
                text(&pod["spec"]["nodeName"]).ends_with("flaky") && rejections[at] < cases[at].rejections();
            let is_late = cases[at].faults == Faults::TwoAndLate && rejections[at] == 1;
            if pod["metadata"]["deletionTimestamp"].is_string() {
                remove(space, &pod);
            } else if is_rejected && (!is_late || age >= LATE) {
                rejections[at] += 1;
                space.set_status(&pod, rejected());
            } else if !is_rejected && age >= WORK {
                space.set_status(&pod, exited(0, &now()));
            }
        }
        for preempted in neighbours.pods("").iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_string()) {
            remove(neighbours, preempted);
        }
        space.list("batch/v1", "Job", "").iter().filter(|job| end_of(job).is_none()).count()
    };
    until_eq(&mut play_kubelets, 0);

    let seconds = |time: &Value| text(time).parse::<jiff::Timestamp>().unwrap().as_second();
    let outcome = |at: usize| {
        let job = space.get(&job(&name_of(at), json!({})));
        let end = end_of(&job).unwrap();
        let ended = seconds(&condition(&job["status"], end)["lastTransitionTime"]);
        let bystander = neighbours.pods(&format!("job-name={}", name_of(at)));
        let is_running =
            |pod: &Value| pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null();
        let bystander_is_well = !cases[at].has_bystander || bystander.iter().any(is_running);
        Outcome { end, seconds: ended - seconds(&job["status"]["startTime"]), bystander_is_well }
    };
    (0..cases.len()).map(outcome).collect()
}

#[test]
fn what_we_add_to_a_pod_costs_no_time_no_deadline_and_no_bystander() {
    let _turn = turn();
    let (cluster, cases) = (Cluster::boot(), cases());
    let _operator = cluster.install("--set defaultPolicy=false").start("--lease-duration=60s");
    cluster.await_webhooks();
    let _scheduler = Scheduler::start(&cluster);
    let [ours, plain, neighbours] = ["ours", "plain", "neighbours"].map(|name| cluster.space(name));
    ours.policy(enforce(json!({})));
    admit_only(&ours, "!has(object.spec.affinity)", json!({"spec": {"affinity": {"nodeAffinity": {}}}}));
    for space in [&ours, &plain] {
        in_parallel(cases.len(), |at| add_nodes(&neighbours, &format!("{}-{at}", space.name), cases[at]));
    }
    ours.catch_up();
    let [of_ours, of_plain] = std::thread::scope(|scope| {
        [&ours, &plain].map(|space| scope.spawn(|| run(space, &neighbours, &cases))).map(|it| it.join().unwrap())
    });

    let mut faults = Vec::new();
    for ((case, ours), plain) in cases.iter().zip(&of_ours).zip(&of_plain) {
        let promises = [
            ("it ends no worse", ours.end == "Complete" || plain.end == "Failed"),
            ("it ends no later", ours.seconds <= plain.seconds + ONE_ROUND || plain.end == "Failed"),
            ("the bystander is well", ours.bystander_is_well && plain.bystander_is_well),
        ];
        for (promise, _) in promises.iter().filter(|(_, is_kept)| !is_kept) {
            faults.push(format!("{case:?}: {promise}, but ours is {ours:?} and its twin {plain:?}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    let completed = of_plain.iter().filter(|plain| plain.end == "Complete").count();
    assert!(completed >= cases.len() / 2, "only {completed} twins completed, so little was compared");
    let mut gains: Vec<_> = of_ours.iter().zip(&of_plain).map(|(ours, plain)| plain.seconds - ours.seconds).collect();
    gains.sort_unstable();
    println!("{completed} of {} twins completed. Ours were sooner by these seconds: {gains:?}", cases.len());
}
