//! `Unschedulable` against the real scheduler, on seeded pairs of a pod and empty nodes.

mod between_pods;

use fastrand::Rng;

use super::*;

const PAIRS: usize = 500;

fn pick(random: &mut Rng, choices: Value) -> Value {
    random.choice(items(&choices)).unwrap().clone()
}

fn some(random: &mut Rng, most: usize, make: impl Fn(&mut Rng) -> Value) -> Vec<Value> {
    (0..random.usize(..=most)).map(|_| make(random)).collect()
}

/// Only its own pod selects it.
fn node(random: &mut Rng, pair: usize, name: &str) -> Value {
    let labels = json!({"pair": pair.to_string(), "pool": pick(random, json!(["a", "b", null])), "size": pick(random, json!(["1", "5", "x"]))});
    let taint = |random: &mut Rng| {
        let effect = pick(random, json!(["NoSchedule", "NoExecute", "PreferNoSchedule"]));
        json!({"key": "team", "value": pick(random, json!(["ml", "ci"])), "effect": effect})
    };
    let has = json!({"pods": 10, "cpu": pick(random, json!(["3500m", 4, 8])), "memory": "8Gi", "example.com/gpu": pick(random, json!([0, 2, 2]))});
    let rest = json!({"metadata": {"labels": labels}, "spec": {"taints": some(random, 1, taint)}, "status": {"allocatable": has, "capacity": has}});
    object("v1", "Node", name, rest)
}

fn pod_spec(random: &mut Rng, pair: usize) -> Value {
    let container = |random: &mut Rng, name: &str| {
        let gpus = pick(random, json!([0, 0, 0, 0, 1, 2]));
        let requests = json!({"cpu": pick(random, json!(["500m", 1, 2, 3])), "memory": pick(random, json!(["1Gi", "1Gi", "3G", "4Gi"]))});
        json!({"name": name, "image": "a", "resources": {"requests": requests, "limits": {"example.com/gpu": gpus}}})
    };
    let init: Vec<_> = (0..random.usize(..3))
        .map(|at| {
            merged(
                container(random, &format!("init-{at}")),
                json!({"restartPolicy": pick(random, json!(["Always", null]))}),
            )
        })
        .collect();
    let requirements = json!([
        {"key": "pool", "operator": "In", "values": ["a", "c"]}, {"key": "pool", "operator": "NotIn", "values": ["a"]},
        {"key": "pool", "operator": "Exists"}, {"key": "pool", "operator": "DoesNotExist"},
        {"key": "size", "operator": "Gt", "values": ["1"]}, {"key": "size", "operator": "Lt", "values": ["5"]},
    ]);
    let term = |random: &mut Rng| match random.u8(..5) {
        0 => {
            json!({"matchFields": [{"key": "metadata.name", "operator": pick(random, json!(["In", "NotIn"])), "values": [format!("n{pair}-0")]}]})
        }
        _ => json!({"matchExpressions": some(random, 2, |random| pick(random, requirements.clone()))}),
    };
    let terms = some(random, 2, term);
    let affinity = (!terms.is_empty()).then(
        || json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}),
    );
    let tolerations = json!([
        {"operator": "Exists"}, {"key": "team", "operator": "Exists"}, {"key": "team", "value": "ml"},
        {"key": "team", "operator": "Exists", "effect": "NoSchedule"}, {"key": "other", "operator": "Exists"},
    ]);
    let selector = json!({"pair": pair.to_string(), "pool": pick(random, json!(["a", null, null, null, null]))});
    json!({
        "containers": [container(random, "main")],
        "initContainers": init,
        "nodeSelector": selector,
        "affinity": affinity,
        "tolerations": some(random, 2, |random| pick(random, tolerations.clone())),
    })
}

#[test]
fn no_pod_that_the_scheduler_places_is_called_unschedulable_and_nearly_all_others_are() {
    let cluster = Cluster::with_controllers("serviceaccount-controller");
    let space = cluster.space("pairs");
    in_parallel(PAIRS, |pair| {
        let random = &mut Rng::with_seed(pair as u64);
        for at in 0..2 {
            let node = node(random, pair, &format!("n{pair}-{at}"));
            // This takes off the taint that every new node is given.
            space.patch(&space.create(node.clone()), json!({"spec": node["spec"]}));
        }
        let job = space.create(job(&format!("j{pair}"), json!({})));
        space.create(pod_of(&job, name(&job), json!({"spec": pod_spec(random, pair)})));
    });
    let scheduler = Scheduler::start(&cluster);
    let is_decided = |pod: &Value| condition(&pod["status"], "PodScheduled").is_object();
    until_eq(|| space.pods("").iter().filter(|pod| is_decided(pod)).count(), PAIRS);
    drop(scheduler);

    // jobwarden is shown every pod as one that the scheduler has turned down.
    let pods = space.pods("");
    let turned_down = |pod: &Value| {
        let said =
            condition(&pod["status"], "PodScheduled")["message"].as_str().unwrap_or("Insufficient example.com/gpu");
        let condition = json!({"type": "PodScheduled", "status": "False", "message": said});
        merged(pod.clone(), json!({"spec": {"nodeName": null}, "status": {"conditions": [condition]}}))
    };
    let mut objects: Vec<_> = pods.iter().map(turned_down).collect();
    objects.extend(
        [("batch/v1", "Job"), ("v1", "Node"), ("v1", "Event")].iter().flat_map(|(api, kind)| space.list(api, kind, "")),
    );
    let dump = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let output = feed(&mut cluster.jobwarden("check -f - --now 2100-01-01T00:00:00Z -o json"), dump.to_string());
    let verdicts: Value = serde_json::from_slice(&output.stdout).unwrap();
    let is_ruled_out = |pod: &&Value| {
        let guard = items(&verdicts["items"]).iter().find(|guard| guard["spec"]["workload"]["name"] == name(pod));
        guard.unwrap()["status"]["cause"] == "Unschedulable"
    };

    let (placed, others): (Vec<_>, Vec<_>) = pods.iter().partition(|pod| pod["spec"]["nodeName"].is_string());
    let false_alarms: Vec<_> = placed.iter().copied().filter(is_ruled_out).map(name).collect();
    assert_eq!(false_alarms, [""; 0]);
    let agreed = others.iter().copied().filter(is_ruled_out).count();
    println!("{} were placed, and {agreed} of the other {} were called Unschedulable", placed.len(), others.len());
    assert!(placed.len() >= 100 && others.len() >= 100 && agreed * 100 >= others.len() * 95);
}
