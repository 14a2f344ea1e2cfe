//! Messages which say that a wait will not end by itself.

use super::{Table, row};
use crate::policy::Cause::*;

/// From a scheduler or the kubelet.
pub const LASTING: Table = &[
    row(&["bound to non-existent p"], VolumeUnavailable, "Restore that PersistentVolume, or create the claim again"),
    row(
        &["persistentvolumeclaim \"*\" is being deleted"],
        VolumeUnavailable,
        "End the pods that still use it, and create it again",
    ),
    row(
        &["pvc * was not created for pod"],
        VolumeUnavailable,
        "Delete the claim that has the ephemeral volume's name, or rename the volume",
    ),
    row(
        &["failed to prepare subpath", "failed to create subpath directory"],
        VolumeUnavailable,
        "Check that the subPath exists in the volume, or can be made there",
    ),
    row(
        &[
            "access denied by server",
            "mount error(13)",
            "mountvolume.*code = permissiondenied",
            "mountvolume.*code = unauthenticated",
        ],
        VolumeUnavailable,
        "Check the volume's path and credentials, and who its storage lets in",
    ),
    row(
        &[
            "mountvolume.*wrong fs type",
            "volume.*failed for volume*code = invalidargument",
            "volume.*failed for volume*code = notfound",
        ],
        VolumeUnavailable,
        "Check that the volume's disk exists, and that its attributes suit its driver",
    ),
    row(
        &["pvc is not bound"],
        VolumeUnavailable,
        "A claim that waits for its first consumer needs the scheduler: use a nodeSelector, not nodeName",
    ),
    row(
        &["multi-attach error*already used by pod"],
        VolumeUnavailable,
        "Run it on the node of the pod that uses the volume, or give it a volume of its own",
    ),
    row(&["hostpath type check failed"], VolumeUnavailable, "Correct the hostPath, or select nodes that have it"),
    row(
        &["reason given by server: no such file"],
        VolumeUnavailable,
        "Create that directory on the server, or correct the volume's path",
    ),
    row(
        &["failed to find the sidecar container"],
        VolumeUnavailable,
        "Add the annotation that injects the volume's sidecar",
    ),
];

/// From a claim's Events. Any other failure to provision is only reported, once it keeps coming.
pub const CLAIMS: Table = &[
    row(
        &[
            "code = deadlineexceeded",
            "code = aborted",
            "code = resourceexhausted",
            "not enough capacity",
            "snapshot * is not ready",
        ],
        WaitingForCapacity,
        "",
    ),
    row(
        &["storageclass.storage.k8s.io \"*\" not found"],
        VolumeUnavailable,
        "Create that StorageClass, or correct the claim",
    ),
    row(
        &["no volume plugin matched"],
        VolumeUnavailable,
        "Its class has no provisioner: create or free a PersistentVolume",
    ),
    row(&["already bound to a different claim"], VolumeUnavailable, "Name another volume, or clear its claimRef"),
    row(
        &["claim selector is not supported"],
        VolumeUnavailable,
        "Remove the claim's selector, or create a volume that matches it",
    ),
    row(
        &["is less than the size * for the source snapshot", "must be greater than or equal in size"],
        VolumeUnavailable,
        "Ask for at least the size of the claim's source",
    ),
    row(
        &["no storage class is set"],
        VolumeUnavailable,
        "Give the claim a storageClassName, or the cluster a default StorageClass",
    ),
    row(
        &[
            "code = invalidargument",
            "code = outofrange",
            "cannot bind to requested volume",
            "only supports readwriteonce",
        ],
        VolumeUnavailable,
        "Correct the claim, or its StorageClass",
    ),
];

/// Words by which a start-up error points at its node.
pub const NODE_PARTS: Table = &[row(
    &[
        "cni",
        "plugin type=",
        "network",
        "ip address",
        "/var/lib/",
        "/run/",
        "cgroup",
        "no space left",
        "input/output",
        "driver",
        "nvidia",
        "content store",
        "snapshot",
        "cache",
        "not registered",
        "attach",
        "mountdevice",
        "no runtime for",
        "runtime handler",
        "too many open files",
        "cannot allocate memory",
        "deadline exceeded",
        "is reserved",
    ],
    NodeCannotStartPod,
    "",
)];
