//! What the pod-creation webhook changes.

use super::*;

/// Rejects the first pod that comes to `bad`, and lets a Job's pods end once all of them have a node. Returns the last pod.
fn run_past_one_rejection(space: &Space, name: &str, spec: Value) -> Value {
    let job = space.create(job(name, spec));
    let pods = || space.pods(&format!("job-name={name}"));
    let mut has_rejected = false;
    let kubelet = |pod: &Value| {
        if !has_rejected {
            has_rejected = node_of(pod) == "bad";
            return has_rejected.then(rejected);
        }
        let placed = pods().iter().filter(|pod| !node_of(pod).is_empty() && pod["status"]["phase"] != "Failed").count();
        (placed == job["spec"]["parallelism"]).then(|| exited(0, &now()))
    };
    play_until(space, kubelet, || condition(&space.status(&job), "Complete")["status"] == "True");
    let is_steered = |pod: &Value| pod["metadata"]["annotations"]["jobwarden.dev/avoided-nodes"] == "bad";
    pods().into_iter().find(is_steered).unwrap()
}

#[test]
fn a_retry_goes_elsewhere_if_it_can_and_back_to_the_bad_node_if_it_must() {
    let cluster = Cluster::boot();
    let mut lab = Lab::new(&cluster, "");
    let space = lab.space("work", json!({}));
    let bad = || machine("bad", 64, json!({"metadata": {"labels": {"pool": "a"}}}));
    let other = |cpus, labels: Value| machine("other", cpus, json!({"metadata": {"labels": labels}}));
    let terms =
        ["a", "b"].map(|pool| json!({"matchExpressions": [{"key": "pool", "operator": "In", "values": [pool]}]}));
    let preference = json!([{"weight": 1, "preference": terms[0]}]);
    let own =
        json!({REQUIRED: {"nodeSelectorTerms": terms}, "preferredDuringSchedulingIgnoredDuringExecution": preference});
    let apart =
        json!([{"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"job-name": "gang"}}}]);
    let gang = json!({"completionMode": "Indexed", "parallelism": 2, "completions": 2});
    let gang = merged(on_one_cpu(json!({"affinity": {"podAntiAffinity": {REQUIRED: apart}}})), gang);
    let with_own_terms = on_one_cpu(json!({"affinity": {"nodeAffinity": own}}));
    let rows = [
        ("alone", vec![bad()], on_one_cpu(json!({})), "preferred bad"),
        ("only-fit", vec![bad(), other(2, json!({"pool": "c"}))], with_own_terms.clone(), "preferred bad"),
        ("gang", vec![bad(), other(2, json!({}))], gang, "preferred bad"),
        (
            "karpenter",
            vec![bad(), other(2, json!({"karpenter.sh/nodepool": "a"}))],
            on_one_cpu(json!({})),
            "preferred other",
        ),
        ("own-terms", vec![bad(), other(2, json!({"pool": "b"}))], with_own_terms, "required other"),
    ];
    let mut last = Value::Null;
    for (name, nodes, spec, expected) in rows {
        set_nodes(&space, nodes);
        space.catch_up();
        last = run_past_one_rejection(&space, name, spec);
        assert_eq!(format!("{} {}", steering(&last), node_of(&last)), expected, "{name}");
    }
    let kept = &last["spec"]["affinity"]["nodeAffinity"];
    assert_eq!(kept[REQUIRED]["nodeSelectorTerms"][1]["matchExpressions"], terms[1]["matchExpressions"]);
    assert_eq!(kept["preferredDuringSchedulingIgnoredDuringExecution"], preference);

    // The other node is full for good. A tenth of the deadline is as long as our term may keep the pod waiting.
    set_nodes(&space, [machine("flaky", 64, json!({})), other(2, json!({}))]);
    let hog = template(json!({"resources": {"requests": {"cpu": 2}}}));
    space.create(object("v1", "Pod", "hog", merged(hog, json!({"spec": {"nodeName": "other"}}))));
    let waiting = space.create(job("waiting", merged(on_one_cpu(json!({})), json!({"activeDeadlineSeconds": 100}))));
    let mut is_first = true;
    let kubelet = |pod: &Value| {
        (job_of(pod) == "waiting").then(|| if std::mem::take(&mut is_first) { rejected() } else { exited(0, &now()) })
    };
    play_until(&space, kubelet, || space.guard(&waiting)["phase"] == "Succeeded");
    assert_eq!(space.events(&waiting), ["AvoidanceLifted", "FreeRetry"]);
    assert!(space.guard(&waiting)["freeRetries"] == 1 && space.pods("job-name=waiting").len() == 2);

    let orphan = space.create(job("orphan", on_one_cpu(json!({}))));
    play_until(&space, |pod| (job_of(pod) == "orphan").then(rejected), || space.guard(&orphan)["freeRetries"] == 1);
    let next =
        || space.try_create(&pod_of(&orphan, "next", orphan["spec"]["template"].clone()), "?dryRun=All").unwrap();
    assert!(steering(&next()).contains("required"));
    lab.operator.kill();
    assert!(next()["spec"]["affinity"].is_null());
}

#[test]
fn more_memory_stops_at_the_limit_range_and_lasts_through_another_retry() {
    let rules =
        [more_memory("1Gi")["rules"][0].take(), json!({"match": {"classes": ["Infrastructure"]}, "action": "Retry"})];
    let space = enforced("more-memory", json!({"rules": rules}));
    let range =
        json!({"default": {"memory": "100Mi"}, "defaultRequest": {"memory": "50Mi"}, "max": {"memory": "200Mi"}});
    space.create(limit_range("cap", range));
    space.catch_up();
    let job = space.create(job("hungry", json!({})));
    let sizes = [true, false, true, true].map(|is_oom| {
        let pod = space.play(&job, if is_oom { out_of_memory(&now()) } else { rejected() });
        let resources = &pod["spec"]["containers"][0]["resources"];
        format!("{}/{}", text(&resources["requests"]["memory"]), text(&resources["limits"]["memory"]))
    });
    assert_eq!(sizes, ["50Mi/100Mi", "75Mi/150Mi", "75Mi/150Mi", "100Mi/200Mi"]);
    let guard = space.await_verdict(&job, "Failed/OutOfMemory");
    assert!(text(&guard["message"]).ends_with("100Mi, 150Mi, 200Mi") && guard["freeRetries"] == 3, "{guard}");
    assert!(text(&guard["decision"]["message"]).contains("LimitRange \"cap\""), "{guard}");
}
