//! The same for pods whose place also depends on other pods and on volumes, on one fleet that runs services.

use std::collections::BTreeSet;

use super::*;

const TRIALS: usize = 2000;
const NODES: usize = 8;
const HOST: &str = "kubernetes.io/hostname";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

fn term(app: &str, over: &str) -> Value {
    json!([{"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": over}])
}

fn with_port(port: u16) -> Value {
    template(json!({"ports": [{"containerPort": port, "hostPort": port}]}))
}

/// Every node runs `agent`, which shuns the app `shunned` and has port 80. Zone `a` also runs `web`, which has port 81.
fn build_fleet(space: &Space) {
    for at in 0..NODES {
        let (name, zone) = (format!("n{at}"), ["a", "b"][at % 2]);
        let labels = json!({HOST: name, "zone": zone, "pool": (at < 3).then_some("small")});
        let has = json!({"pods": TRIALS * 2, "cpu": if at < 3 { 100 } else { 100_000 }});
        let node = object(
            "v1",
            "Node",
            &name,
            json!({"metadata": {"labels": labels}, "status": {"allocatable": has, "capacity": has}}),
        );
        let taints = (at == NODES - 1).then(|| json!([{"key": "team", "effect": "NoSchedule"}]));
        space.patch(&space.create(node), json!({"spec": {"taints": taints}}));
        let shuns = json!({"podAntiAffinity": {REQUIRED: term("shunned", HOST)}});
        for (app, port, affinity) in [("agent", 80, shuns), ("web", 81, Value::Null)].into_iter().take(2 - at % 2) {
            let spec = json!({"nodeName": name, "restartPolicy": "Always", "affinity": affinity});
            let rest = merged(with_port(port), json!({"metadata": {"labels": {"app": app}}, "spec": spec}));
            space.create(object("v1", "Pod", &format!("{app}-{at}"), rest));
        }
    }
    for zone in ["a", "b", "c"] {
        let (size, modes) = (json!({"storage": "1Gi"}), json!(["ReadWriteMany"]));
        let terms = json!([{"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]}]);
        let spec = json!({"capacity": size, "accessModes": modes, "hostPath": {"path": "/a"}, "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}});
        space.create(object("v1", "PersistentVolume", zone, json!({"spec": spec})));
        let spec = json!({"volumeName": zone, "accessModes": modes, "resources": {"requests": size}});
        let bound = json!({"annotations": {"pv.kubernetes.io/bind-completed": "yes"}});
        let claim = space.create(object("v1", "PersistentVolumeClaim", zone, json!({"metadata": bound, "spec": spec})));
        space.set_status(&claim, json!({"phase": "Bound"}));
    }
}

fn trial(seed: usize) -> Value {
    let random = &mut Rng::with_seed(seed as u64);
    let some_term = |random: &mut Rng| {
        let app = *random.choice(&["agent", "web", "web", "absent"]).unwrap();
        term(app, random.choice([HOST, "zone"]).unwrap())
    };
    let spread = |app: &str, over: &str, domains: u8| {
        let selector = json!({"matchLabels": {"app": app}});
        json!([{"maxSkew": 1, "topologyKey": over, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector, "minDomains": domains}])
    };
    let mut pod = template(json!({"resources": {"requests": {"cpu": pick(random, json!([0, 0, 0, 101]))}}}));
    for _ in 0..random.usize(1..=3) {
        let spec = match random.u8(..8) {
            0 => json!({"affinity": {"podAffinity": {REQUIRED: some_term(random)}}}),
            1 | 2 => json!({"affinity": {"podAntiAffinity": {REQUIRED: some_term(random)}}}),
            3 => {
                json!({"topologySpreadConstraints": pick(random, json!([spread("web", "zone", 1), spread("agent", "zone", 3), spread("web", "rack", 1)]))})
            }
            4 => {
                json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": pick(random, json!(["a", "b", "b", "c"]))}}]})
            }
            5 => json!({"nodeSelector": pick(random, json!([{"zone": "a"}, {"zone": "b"}, {"pool": "small"}]))}),
            _ => json!({"tolerations": [{"operator": "Exists"}]}),
        };
        pod = merged(pod, json!({"spec": spec}));
    }
    // The last two compete with other trials, and so are placed once those have ended.
    let rarely = match random.u16(..400) {
        0..10 => with_port(80),
        10..20 => json!({"metadata": {"labels": {"app": "shunned"}}}),
        20 => with_port(81),
        21..24 => {
            json!({"metadata": {"labels": {"app": "apart"}}, "spec": {"affinity": {"podAntiAffinity": {REQUIRED: term("apart", "zone")}}}})
        }
        _ => json!({}),
    };
    object(
        "v1",
        "Pod",
        &format!("trial-{seed}"),
        merged(merged(pod, rarely), json!({"metadata": {"labels": {"trial": "yes"}}})),
    )
}

/// Each round ends the pods that were placed, and makes the others anew, until the scheduler places no more.
#[test]
fn no_pod_is_called_unschedulable_that_the_scheduler_places_now_or_once_other_batch_pods_have_ended() {
    let cluster = Cluster::with_controllers("serviceaccount-controller");
    let space = cluster.space("fleet");
    build_fleet(&space);
    let _scheduler = Scheduler::start(&cluster);
    let (mut left, mut ruled_out) = (Vec::from_iter((0..TRIALS).map(trial)), BTreeSet::new());
    loop {
        in_parallel(left.len(), |at| drop(space.create(left[at].clone())));
        let is_decided = |pod: &Value| condition(&pod["status"], "PodScheduled").is_object();
        // The scheduler takes them in their order, and a list of them all is costly.
        until(|| space.get(left.last().unwrap()), is_decided);
        until_eq(|| space.pods("trial").iter().filter(|pod| is_decided(pod)).count(), left.len());

        let flags = "check -A --now 2100-01-01T00:00:00Z -o json";
        let verdicts: Value = serde_json::from_slice(&feed(&mut cluster.jobwarden(flags), "").stdout).unwrap();
        let is_ruled_out =
            |guard: &&Value| ["Unschedulable", "VolumeUnavailable"].contains(&text(&guard["status"]["cause"]));
        let guards = items(&verdicts["items"]).iter().filter(is_ruled_out);
        ruled_out.extend(guards.map(|guard| text(&guard["spec"]["workload"]["name"]).to_owned()));

        let pods = space.list("v1", "Pod", "labelSelector=trial&fieldSelector=spec.nodeName!%3D");
        let placed: BTreeSet<_> = pods.iter().map(|pod| name(pod).to_owned()).collect();
        assert_eq!(placed.intersection(&ruled_out).collect::<Vec<_>>(), [""; 0]);
        if placed.is_empty() {
            break;
        }
        left.retain(|pod| !placed.contains(name(pod)));
        let all = format!("{}?labelSelector=trial", collection(&pods[0], &space.name));
        cluster.client.call("DELETE", &all, &json!({"gracePeriodSeconds": 0})).unwrap();
    }
    println!("{} were never placed, and {} of those were ruled out", left.len(), ruled_out.len());
    assert!(left.len() >= TRIALS / 5 && left.len() <= TRIALS * 4 / 5 && ruled_out.len() * 100 >= left.len() * 80);
}
