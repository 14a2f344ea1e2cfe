//! A hold ends, whatever happens to its Job or to jobwarden.

use super::{holds::*, *};

/// Has the API server refuse every mark for a free retry in this namespace.
pub fn refuse_our_writes(space: &Space) {
    let rule =
        json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods/status"]});
    let expression =
        "!has(object.status.conditions) || object.status.conditions.all(it, it.type != 'jobwarden.dev/Retry')";
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]});
    let only_here = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}}});
    let binding = json!({"policyName": space.name, "validationActions": ["Deny"], "matchResources": only_here});
    for (kind, spec) in [("ValidatingAdmissionPolicy", spec), ("ValidatingAdmissionPolicyBinding", binding)] {
        let object = object("admissionregistration.k8s.io/v1", kind, &space.name, json!({"spec": spec}));
        space.kubectl("apply -f -", &object.to_string()).unwrap();
    }
    let probe = space.fresh_pod(&space.create(job("probe", json!({}))));
    let mark = json!({"status": {"conditions": [{"type": "jobwarden.dev/Retry", "status": "True"}]}});
    let path = format!("{}/status?dryRun=All", space.path(&probe));
    until(|| space.cluster.client.call("PATCH", &path, &mark).err(), Option::is_some);
}

/// A Job whose drained pod has had its retry but gets no replacement, so that its peers are still being kept.
fn with_open_hold(space: &Space, name: &str, spec: Value) -> (Value, Vec<Value>) {
    let job = indexed(space, name, 3, spec);
    let pods = run_all(space, &job);
    let quota = space.create(object("v1", "ResourceQuota", name, json!({"spec": {"hard": {"pods": 0}}})));
    until(|| space.status(&quota), |status| status["hard"].is_object());
    space.evict(&pods[0]);
    until(|| space.get(&pods[0]), is_marked_free);
    until_eq(|| space.status(&job)["active"].take(), 2);
    (job, pods)
}

#[test]
fn an_open_hold_delays_nothing_else_that_stops_a_job() {
    let _turn = shared_turn();
    type Stop = fn(&Space, &Value, &Value);
    let rows: [(&str, Stop, &str); 6] = [
        ("suspension", |space, job, _| drop(space.patch(job, json!({"spec": {"suspend": true}}))), "Suspended"),
        (
            "deadline",
            |space, job, _| drop(space.patch(job, json!({"spec": {"activeDeadlineSeconds": 1}}))),
            "FailureTarget",
        ),
        ("own-failure", |space, _, peer| drop(space.set_status(peer, exited(1, &now()))), "FailureTarget"),
        ("success", |space, _, peer| drop(space.set_status(peer, exited(0, &now()))), "SuccessCriteriaMet"),
        ("scale-down", |space, job, _| drop(space.patch(job, json!({"spec": {"parallelism": 0}}))), ""),
        ("deletion", |space, job, _| space.delete(job), ""),
    ];
    in_parallel(rows.len(), |at| {
        let (name, stop, condition) = rows[at];
        let space = enforced(&format!("hold-{name}"), json!({}));
        let policy = (name == "success").then(|| json!({"rules": [{"succeededCount": 1}]}));
        let (job, pods) = with_open_hold(&space, name, json!({"successPolicy": policy}));
        stop(&space, &job, &pods[1]);
        until(|| space.get(&pods[2]), |peer| peer["metadata"]["deletionTimestamp"].is_string());
        if !condition.is_empty() {
            space.await_condition(&job, condition);
        }
    });
}

#[test]
fn a_hold_whose_step_is_refused_is_called_off_and_the_job_is_told() {
    let _turn = shared_turn();
    let space = enforced("hold-refused", json!({}));
    refuse_our_writes(&space);
    let job = indexed(&space, "train", 2, json!({}));
    space.evict(&run_all(&space, &job)[0]);
    assert_eq!(space.await_condition(&job, "FailureTarget")["reason"], "BackoffLimitExceeded");
    until(|| space.events(&job), |reasons| reasons.contains(&"HoldCalledOff".into()));
    space.catch_up();
    assert_eq!(space.guard(&job)["freeRetries"], 0);
}

#[test]
fn a_drain_is_free_at_a_low_request_rate_across_a_change_of_leader_and_with_none() {
    let _turn = turn();
    let cluster = Cluster::boot();
    let install = cluster.install("--set maxRequestsPerSecond=20");
    let leader = install.start("--lease-duration=60s");
    leader.await_leading();
    let serving = install.start("--lease-duration=60s");
    cluster.await_webhooks();
    let space = cluster.space("work");
    space.node("True");
    space.policy(enforce(json!({})));
    let [healthy, leaderless] = ["healthy", "leaderless"].map(|name| indexed(&space, name, 3, json!({})));
    run_all(&space, &healthy).iter().for_each(|pod| drop(space.set_status(pod, exited(0, &now()))));
    space.await_condition(&healthy, "Complete");
    let calls = |webhook| serving.metric("webhook_duration_seconds_count", &[webhook]);
    assert_eq!([calls("charges"), calls("peers")], [0.0, 0.0], "a healthy Job's writes reach no webhook");

    let (pods, fleet) = (run_all(&space, &leaderless), fleet(&space));
    leader.signal("STOP");
    space.evict(&pods[0]);
    assert_drained_for_free(&space, &leaderless, 1);
    assert!(calls("charges") > 0.0 && calls("peers") > 0.0);

    leader.signal("CONT");
    evict_at_once(&space, &fleet);
    leader.signal("TERM");
    fleet.iter().for_each(|(job, evicted)| assert_drained_for_free(&space, job, evicted.len()));
    serving.await_leading();
    until_eq(|| space.guard(&fleet[0].0)["freeRetries"].take(), 8);
}

#[test]
fn a_replica_that_is_frozen_or_killed_in_a_hold_leaves_the_job_to_kubernetes() {
    let _turn = shared_turn();
    let cluster = Cluster::boot();
    let (mut operator, space) = outages::install(&cluster);
    let [frozen, killed] = ["frozen", "killed"].map(|name| indexed(&space, name, 2, json!({})));
    let [frozen_pods, killed_pods] = [&frozen, &killed].map(|job| run_all(&space, job));
    let (held, held_pods) = with_open_hold(&space, "held", json!({}));

    operator.signal("STOP");
    space.evict(&frozen_pods[0]);
    space.await_condition(&frozen, "FailureTarget");
    operator.kill();
    space.evict(&killed_pods[0]);
    space.await_condition(&killed, "FailureTarget");

    space.delete(&object("v1", "ResourceQuota", "held", json!({})));
    space.set_status(&held_pods[0], exited(143, &now()));
    assert_drained_for_free(&space, &held, 1);
}

#[test]
fn nothing_is_held_under_a_pause_with_a_right_withdrawn_or_from_a_stale_cache() {
    let _turn = shared_turn();
    let cluster = Cluster::boot();
    let network = Forwarder::to(&cluster);
    let operator = cluster.install("").through(&network).start("--lease-duration=60s");
    let space = cluster.space("work");
    space.node("True");
    space.policy(enforce(json!({})));
    let [paused, forbidden, cut_off, unseen] = ["paused", "forbidden", "cut-off", "unseen"].map(|name| {
        let job = indexed(&space, name, 2, json!({}));
        (run_all(&space, &job).remove(0), job)
    });
    let assert_left_to_kubernetes = |(pod, job): &(Value, Value)| {
        space.evict(pod);
        assert_eq!(space.await_condition(job, "FailureTarget")["reason"], "BackoffLimitExceeded", "{}", name(job));
    };

    cluster.run("kubectl apply -f examples/pause.yaml", "").unwrap();
    until_eq(|| space.guard(&paused.1)["mode"].take(), "Audit");
    assert_left_to_kubernetes(&paused);
    cluster.run("kubectl delete -f examples/pause.yaml", "").unwrap();
    until_eq(|| space.guard(&forbidden.1)["mode"].take(), "Enforce");

    let binding = cluster.run("kubectl get clusterrolebinding jobwarden-act -o json", "").unwrap();
    cluster.run("kubectl delete clusterrolebinding jobwarden-act", "").unwrap();
    let may_patch = "auth can-i patch pods --subresource=status --as=system:serviceaccount:jobwarden:jobwarden";
    until_eq(|| space.kubectl(may_patch, "").is_ok(), false);
    assert_left_to_kubernetes(&forbidden);
    until(|| space.events(&forbidden.1), |reasons| reasons.contains(&"HoldCalledOff".into()));
    cluster.run("kubectl create -f -", &binding).unwrap();

    // The replica still takes its cache for current here, and knows better by the second drain.
    network.silence_everything();
    assert_left_to_kubernetes(&cut_off);
    until_eq(|| operator.is_ready(), false);
    assert_left_to_kubernetes(&unseen);
}

/// An admission policy stands in for such an API server: it gives each write of a pod's status the old finalizers.
#[test]
fn where_a_status_write_cannot_remove_a_finalizer_that_is_said_and_nothing_more_is_held() {
    let _turn = shared_turn();
    let cluster = Cluster::boot();
    cluster.tell("stop");
    cluster.tell(
        "start --feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true",
    );
    let (operator, space) = outages::install(&cluster);
    let rule =
        json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods/status"]});
    let expression = "[JSONPatch{op: 'add', path: '/metadata/finalizers', value: oldObject.metadata.finalizers}]";
    let policy = json!({
        "matchConstraints": {"resourceRules": [rule]},
        "matchConditions": [{"name": "has-finalizers", "expression": "has(oldObject.metadata.finalizers)"}],
        "reinvocationPolicy": "IfNeeded",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}],
    });
    let binding = json!({"policyName": "keep"});
    for (kind, spec) in [("MutatingAdmissionPolicy", policy), ("MutatingAdmissionPolicyBinding", binding)] {
        let object = object("admissionregistration.k8s.io/v1beta1", kind, "keep", json!({"spec": spec}));
        space.kubectl("apply -f -", &object.to_string()).unwrap();
    }
    let [(first, first_pod), (second, second_pod)] = ["first", "second"].map(|name| {
        let job = indexed(&space, name, 2, json!({}));
        (job.clone(), run_all(&space, &job).remove(0))
    });
    let (path, removal) =
        (format!("{}/status?dryRun=All", space.path(&first_pod)), json!({"metadata": {"finalizers": null}}));
    until(|| cluster.client.call("PATCH", &path, &removal).unwrap(), is_tracked);

    space.evict(&first_pod);
    space.await_condition(&first, "FailureTarget");
    until(|| space.events(&first), |reasons| reasons.contains(&"HoldCalledOff".into()));
    assert!(operator.log().contains("did not remove its finalizer"));

    let refusals = || operator.metric("webhook_duration_seconds_count", &["refused"]);
    let before = refusals();
    space.evict(&second_pod);
    space.await_condition(&second, "FailureTarget");
    assert!(before > 0.0 && refusals() == before, "{before} refusals, and then {}", refusals());
    space.catch_up();
    assert_eq!([&first, &second].map(|job| space.guard(job)["freeRetries"].take()), [0, 0]);
}

#[test]
fn a_job_that_meets_its_success_policy_as_a_worker_is_drained_completes_at_the_first_try() {
    let _turn = turn();
    let space = enforced("hold-succeeded", json!({}));
    // The limit has room for the peers too. Otherwise the deletion of one, if it is seen in time, has the next held once.
    let job = indexed(
        &space,
        "train",
        4,
        json!({"backoffLimit": 3, "successPolicy": {"rules": [{"succeededIndexes": "0"}]}}),
    );
    let pods = run_all(&space, &job);
    space.set_status(&pods[0], exited(0, &now()));
    space.evict(&pods[1]);
    space.await_condition(&job, "SuccessCriteriaMet");
    assert_eq!(space.list("v1", "Event", "fieldSelector=reason=FailedDelete"), [] as [Value; 0]);
}
