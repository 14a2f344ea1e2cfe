use super::{pull::PULL, *};
use crate::policy::Cause::*;

mod creation;
mod pull;
mod runtime;
mod sandbox;
mod start_up;

fn check(table: Table, rows: &[(&str, Option<Cause>)]) {
    for (message, cause) in rows {
        assert_eq!(lookup(table, message).map(|row| row.cause), *cause, "{message}");
    }
}

/// Rows that share a cause are told apart by a part of their advice.
fn advises(table: Table, rows: &[(&str, Cause, &str)]) {
    let is_wrong = |(message, cause, advice): &&(&str, Cause, &str)| {
        !lookup(table, message).is_some_and(|row| row.cause == *cause && row.fix.contains(advice))
    };
    let wrong: Vec<_> = rows.iter().filter(is_wrong).map(|(message, ..)| (message, lookup(table, message))).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn pulls_tell_a_bad_image_from_a_bad_registry_in_containerd_and_cri_o_wording() {
    check(
        PULL,
        &[
            (r#"failed to resolve reference "r.example/a:1": r.example/a:1: not found"#, Some(ImageUnavailable)),
            ("reading manifest v9 in r.example/a: manifest unknown", Some(ImageUnavailable)),
            ("reading manifest 1 in r.example/a: requested access to the resource is denied", Some(ImageUnavailable)),
            (
                "failed to authorize: failed to fetch anonymous token: unexpected status: 401 Unauthorized",
                Some(ImageUnavailable),
            ),
            (
                "failed to authorize: failed to fetch oauth token: unexpected status: 503 Service Unavailable",
                Some(RegistryUnavailable),
            ),
            (
                "pinging container registry r.example: received unexpected HTTP status: 502 Bad Gateway",
                Some(RegistryUnavailable),
            ),
            (
                "reading manifest 1 in r.example/a: toomanyrequests: You have reached your pull rate limit",
                Some(RegistryUnavailable),
            ),
            ("dial tcp 192.0.2.9:443: connect: connection refused", Some(RegistryUnavailable)),
            ("denied: Quota exceeded for quota metric Requests per minute", Some(RegistryUnavailable)),
            ("pull QPS exceeded", Some(RegistryUnavailable)),
            ("failed to extract layer: write /var/lib/x: no space left on device", Some(NodeCannotStartPod)),
            ("no match for platform in manifest: not found", Some(ImageUnavailable)),
            ("x509: certificate signed by unknown authority", Some(RegistryUnavailable)),
            ("the moon is in the wrong phase", None),
        ],
    );
}

#[test]
fn a_name_never_decides_its_own_cause() {
    check(
        PULL,
        &[
            (
                r#"failed to resolve reference "r.example/toomanyrequests:429": r.example/toomanyrequests:429: not found"#,
                Some(ImageUnavailable),
            ),
            (r#"failed to pull "r.example/unauthorized:1": something new"#, None),
        ],
    );
    check(CONFIG, &[(r#"secret "runasnonroot" not found"#, Some(MissingReference))]);
}

#[test]
fn the_runtime_is_at_fault_unless_its_message_points_at_the_spec() {
    check(
        RUNTIME,
        &[
            (
                r#"unable to start container process: exec: "trian": executable file not found in $PATH"#,
                Some(CannotStart),
            ),
            (
                "container create failed: executable file `trian` not found in $PATH: No such file or directory",
                Some(CannotStart),
            ),
            (r#"exec: "/app/run it": permission denied"#, Some(CannotStart)),
            (
                "error running hook #0: nvidia-container-cli: device error: no such file or directory",
                Some(NodeCannotStartPod),
            ),
            ("failed to reserve container name: name is reserved", Some(NodeCannotStartPod)),
        ],
    );
}

#[test]
fn a_kubelet_that_cannot_read_an_object_is_not_a_missing_object() {
    for (name, table) in [("a container's config", CONFIG), ("a volume's mount", MOUNT)] {
        let rows = [
            ("failed to sync configmap cache: timed out waiting for the condition", Some(NodeCannotStartPod)),
            (r#"object "ml"/"kube-root-ca.crt" not registered"#, Some(NodeCannotStartPod)),
            (r#"configmap "conf" not found"#, Some(MissingReference)),
            ("something new", None),
        ];
        for (message, cause) in rows {
            assert_eq!(lookup(table, message).map(|row| row.cause), cause, "{name}: {message}");
        }
    }
}

#[test]
fn a_webhooks_denial_is_a_refusal_whatever_it_quotes() {
    check(
        REFUSALS,
        &[
            (r#"admission webhook "q.example" denied the request: exceeded quota of the team"#, Some(PodsRefused)),
            (
                r#"Internal error occurred: failed calling webhook "q.example": context deadline exceeded"#,
                Some(WebhookUnavailable),
            ),
            (r#"pods "a-" is forbidden: pod rejected: RuntimeClass "kata" not found"#, Some(MissingReference)),
            (r#"pods is forbidden: User "x" cannot create resource "pods""#, Some(Unknown)),
            ("etcdserver: request timed out", None),
        ],
    );
}

#[test]
fn evicted_is_read_with_its_message() {
    let rows = [
        (
            "an eviction from a node that is low on memory is node pressure",
            "Evicted",
            "The node was low on resource: memory.",
            Some(NodePressure),
        ),
        (
            "a rejection by a node under pressure is node pressure",
            "Evicted",
            "Pod was rejected: The node had condition: [DiskPressure].",
            Some(NodePressure),
        ),
        (
            "an eviction for the pod's own limit is not the node's fault",
            "Evicted",
            r#"Usage of EmptyDir volume "tmp" exceeds the limit "1Mi"."#,
            Some(StorageLimitExceeded),
        ),
        ("an eviction without a message has no known cause", "Evicted", "", None),
        ("a node that is out of any resource has rejected the pod", "OutOfnvidia.com/gpu", "", Some(NodeRejectedPod)),
        (
            "a new reason is a rejection if its message says so",
            "SomethingNew",
            "Pod was rejected: no",
            Some(NodeRejectedPod),
        ),
        (
            "a pod that Karpenter deletes is disrupted",
            "Disrupted",
            "Deleting the pod to accommodate the terminationTime of the node",
            Some(Disrupted),
        ),
        ("a node that lacks a feature has rejected the pod", "PodFeatureUnsupported", "", Some(NodeRejectedPod)),
        (
            "a node without pod-level resources has rejected the pod",
            "PodLevelResourcesNotSupported",
            "",
            Some(NodeRejectedPod),
        ),
        ("a new reason with any other message has no known cause", "SomethingNew", "no", None),
    ];
    for (name, reason, message, cause) in rows {
        assert_eq!(pod_reason(reason, message).map(|row| row.cause), cause, "{name}");
    }
}

#[test]
fn every_phrase_is_lower_case_so_that_it_can_match() {
    for row in
        [CONFIG, DEVICES, MOUNT, OUTPUT, INITIALISATION, PULL, RUNTIME, SANDBOX, SCHEDULING, REFUSALS, DISRUPTIONS]
            .concat()
    {
        assert!(row.phrases.iter().all(|phrase| *phrase == phrase.to_lowercase()), "{row:?}");
    }
}

#[test]
fn memory_that_runs_out_is_named_for_any_accelerator() {
    advises(
        OUTPUT,
        &[
            ("torch.OutOfMemoryError: HIP out of memory. Tried to allocate 1.12 GiB", GpuOutOfMemory, "GPU"),
            ("torch.OutOfMemoryError: XPU out of memory. Tried to allocate 58.00 MiB", GpuOutOfMemory, "GPU"),
            (
                "RuntimeError: unable to allocate shared memory(shm) for file </torch_1_2_3>",
                SharedMemoryExhausted,
                "/dev/shm",
            ),
            (
                "RuntimeError: unable to write to file </torch_1_2_3>: No space left on device (28)",
                SharedMemoryExhausted,
                "/dev/shm",
            ),
        ],
    );
}
