//! Why a pod does not get the objects, devices and volumes that it refers to.

use super::{Row, Table, row};
use crate::policy::Cause::*;

pub(super) const CREATE_IT: &str = "Create it, or correct the reference in the pod template";
pub(super) const CHECK_NODE: &str = "Check the kubelet and the container runtime on that node, or cordon it";

pub const SCHEDULING: Table =
    &[row(&["persistentvolumeclaim \"*\" not found", "device class * does not exist"], MissingReference, CREATE_IT)];

/// `FailedResourceClaimCreation` and `FailedPrepareDynamicResources`.
pub const DEVICES: Table = &[
    row(&["resourceclaimtemplate*not found"], MissingReference, CREATE_IT),
    row(&["driver * is not registered"], NodeCannotStartPod, "Check that DRA driver on that node"),
];

const KUBELET_CACHE: Row = row(
    &["failed to sync * cache", "object * not registered", "failed to fetch token*timeout"],
    NodeCannotStartPod,
    "The object may well exist: check the kubelet's connection to the API server",
);
const ABSENT: Row = row(
    &[
        "secret \"*\" not found",
        "secrets \"*\" not found",
        "configmap \"*\" not found",
        "configmaps \"*\" not found",
        "serviceaccounts \"*\" not found",
        "secretproviderclass*\" not found",
    ],
    MissingReference,
    CREATE_IT,
);
const ABSENT_KEY: Row = row(
    &[
        "couldn't find key",
        "references non-existent secret key",
        "references non-existent config key",
        "key \"*\" not found in file",
    ],
    MissingReference,
    "Add the key, or correct the reference in the pod template",
);

/// `CreateContainerConfigError`.
pub const CONFIG: Table = &[
    KUBELET_CACHE,
    ABSENT,
    ABSENT_KEY,
    row(
        &["runasnonroot", "breaks non-root policy"],
        CannotStart,
        "Set a numeric runAsUser above 0, or use an image that does not run as root",
    ),
    row(
        &["must not contain '..'", "must not be an absolute path", "missing value for"],
        CannotStart,
        "Correct the subPath",
    ),
    row(&["services have not yet been read"], NodeCannotStartPod, CHECK_NODE),
];

/// `FailedMount` and `FailedAttachVolume`.
pub const MOUNT: Table = &[
    KUBELET_CACHE,
    ABSENT,
    ABSENT_KEY,
    row(
        &["persistentvolumeclaims \"*\" not found", "persistentvolumeclaim \"*\" not found"],
        MissingReference,
        CREATE_IT,
    ),
    row(
        &["multi-attach error"],
        NodeCannotStartPod,
        "The volume is attached to another node, and is free once no pod there uses it",
    ),
    row(
        &[
            "attachvolume.",
            "mountvolume.waitforattach",
            "mountvolume.mountdevice",
            "not found in the list of registered csi drivers",
        ],
        NodeCannotStartPod,
        "Check the volume's storage driver on that node",
    ),
];
