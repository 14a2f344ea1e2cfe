use super::*;

/// Each kind with two pods of one CPU, and the chain of owners down to its pods.
fn each_kind() -> Vec<Vec<Value>> {
    let pods = template(json!({"resources": {"limits": {"cpu": 1}}}));
    let role = json!({"replicas": 1, "template": pods});
    let kubeflow = |version: &str, kind, field: &str| {
        vec![object(
            &format!("kubeflow.org/{version}"),
            kind,
            "w",
            json!({"spec": {field: {"Launcher": role, "Worker": role}}}),
        )]
    };
    let replicated =
        json!([{"name": "workers", "replicas": 2, "template": {"spec": job_spec(json!({"template": pods}))}}]);
    let job_set = object("jobset.x-k8s.io/v1alpha2", "JobSet", "w", json!({"spec": {"replicatedJobs": replicated}}));
    let cluster = json!({"headGroupSpec": {"template": pods}, "workerGroupSpecs": [{"groupName": "g", "replicas": 1, "template": pods}]});
    vec![
        vec![job("w", json!({"parallelism": 2, "template": pods}))],
        vec![job_set.clone(), job("w-0", json!({}))],
        vec![object("trainer.kubeflow.org/v1alpha1", "TrainJob", "w", json!({})), job_set, job("w-0", json!({}))],
        kubeflow("v1", "PyTorchJob", "pytorchReplicaSpecs"),
        kubeflow("v1", "TFJob", "tfReplicaSpecs"),
        kubeflow("v1", "XGBoostJob", "xgbReplicaSpecs"),
        kubeflow("v1", "MPIJob", "mpiReplicaSpecs"),
        kubeflow("v2beta1", "MPIJob", "mpiReplicaSpecs"),
        vec![
            object(
                "ray.io/v1",
                "RayJob",
                "w",
                json!({"spec": {"shutdownAfterJobFinishes": true, "rayClusterSpec": cluster}}),
            ),
            object("ray.io/v1", "RayCluster", "w-c", json!({"spec": cluster})),
        ],
    ]
}

fn with_pod(chain: Vec<Value>, rule: Value, status: Value) -> (World, Value) {
    let mut world = World::new([enforce(json!({"rules": [rule]}))]);
    let top = world.add(chain[0].clone());
    let owner = chain[1..].iter().fold(top.clone(), |owner, child| world.add(owned_by(&owner, child.clone())));
    world.add_pod(&owner, "p", status);
    world.decide(&top);
    world.wait(61);
    (world, top)
}

#[test]
fn every_kind_has_resources_and_pod_findings_and_is_failed_with_its_work_stopped() {
    let stops = ["", "Stop ", "FailChild Stop ", "Stop ", "Stop ", "Stop ", "Stop ", "Stop ", "Stop "];
    for (chain, stops) in each_kind().into_iter().zip(stops) {
        let (mut world, top) = with_pod(chain, on_cause("ImageUnavailable", "Fail"), bad_image());
        let decision = world.decide(&top);
        let status = json!(decision.status);
        assert_eq!(
            (verdict(&status), &status["resources"]["total"]),
            ("Stuck/ImageUnavailable".into(), &json!({"cpu": "2"})),
            "{top}"
        );
        world.take(&top, &decision.acts[0]);
        assert_eq!(
            [world.verdict(&top), outcome(&world.decide(&top))],
            ["Failed/ImageUnavailable".into(), format!("{stops}Taken")],
            "{top}"
        );
    }
}

#[test]
fn every_kind_is_parked_by_its_own_suspend_field() {
    for chain in each_kind() {
        let (mut world, top) = with_pod(chain, on_cause("ImageUnavailable", "Park"), bad_image());
        assert_eq!(world.settle(&top), "Outdated/ImageUnavailable");
        let spec = &world.objects[&key_of(&top)]["spec"];
        let is_kubeflow = text(&top["apiVersion"]).starts_with("kubeflow.org");
        assert_eq!(if is_kubeflow { &spec["runPolicy"] } else { spec }["suspend"], true, "{top}");
        let is_immutable = matches!(text(&top["kind"]), "Job" | "JobSet" | "TrainJob");
        assert_eq!(world.decide(&top).status.message.contains("recreate it"), is_immutable, "{top}");
    }
}

#[test]
fn a_pod_is_deleted_for_a_retry_only_if_its_operator_makes_it_again_at_no_charge() {
    let blocked = waiting("CreateContainerError", "no space left on device");
    let rows = [
        (3, blocked.clone(), "DeletePod Delayed"),
        (3, rejected(), ""),
        (7, rejected(), "DeletePod Delayed"),
        (8, blocked, "DeletePod Delayed"),
    ];
    for (kind, status, expected) in rows {
        let rule = json!({"match": {"classes": ["Infrastructure"]}, "action": "Retry"});
        let (mut world, top) = with_pod(each_kind().swap_remove(kind), rule, status);
        assert_eq!(outcome(&world.decide(&top)), expected, "{top}");
    }
}

#[test]
fn a_ray_job_that_cannot_be_stopped_safely_is_left_alone() {
    let rows = [
        (json!({"shutdownAfterJobFinishes": false}), "Park"),
        (json!({"clusterSelector": {"ray.io/cluster": "shared"}}), "Fail"),
    ];
    for (spec, action) in rows {
        let mut chain = each_kind().swap_remove(8);
        chain[0] = merged(chain[0].clone(), json!({"spec": spec}));
        let (mut world, top) = with_pod(chain, on_cause("ImageUnavailable", action), bad_image());
        assert_eq!(outcome(&world.decide(&top)), "Skipped");
    }
}
