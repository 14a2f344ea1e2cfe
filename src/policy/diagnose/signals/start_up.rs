//! Why a pod does not get the objects, devices and volumes that it refers to.

use super::{Row, Table, row};
use crate::policy::Cause::*;

pub(super) const CREATE_IT: &str = "Create it, or correct the reference in the pod template";
pub(super) const CHECK_NODE: &str = "Check the kubelet and the container runtime on that node, or cordon it";
const CHECK_DRIVER: &str = "Check the volume's storage driver on that node";

pub const SCHEDULING: Table = &[row(
    &["persistentvolumeclaim \"*\" not found", "device class * does not exist", "could not find resourceclaim \""],
    MissingReference,
    CREATE_IT,
)];

/// `FailedResourceClaimCreation` and `FailedPrepareDynamicResources`.
pub const DEVICES: Table = &[
    row(&["resourceclaimtemplate*not found"], MissingReference, CREATE_IT),
    row(
        &["driver * is not registered", "not found in the list of registered dra plugins"],
        NodeCannotStartPod,
        "Check that DRA driver on that node",
    ),
    row(
        &["the server could not find the requested resource"],
        NodeCannotStartPod,
        "That node's kubelet asks for a version of the API that is not served: upgrade it",
    ),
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
        "failed to get secretproviderclass *\" not found",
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
        &["multi-attach error", "disk resource * is already being used", "rbd image * is still being used"],
        NodeCannotStartPod,
        "The volume is attached to another node, and is free once no pod there uses it",
    ),
    row(&["dial unix /var/lib/kubelet/plugins"], NodeCannotStartPod, CHECK_DRIVER),
    row(
        &["workload identity federation is not enabled on node"],
        NodeCannotStartPod,
        "Enable Workload Identity Federation on that node's pool",
    ),
    row(
        &["attachment limit exceeded"],
        NodeCannotStartPod,
        "That node can attach no more volumes: run the pod on another",
    ),
    // From here on, the driver names no part of the node, and a new pod would fare no better.
    row(
        &["operation with the given volume * already exists", "mountvolume.mountdevice*code = deadlineexceeded"],
        Unknown,
        "The driver may still be formatting or checking the volume: wait, or read its log",
    ),
    row(
        &["desc = volume \"*\" not found", "desc = could not find disk", "is marked for deletion"],
        Unknown,
        "Check that the PersistentVolume and its disk still exist",
    ),
    row(
        &["wrong fs type", "'fsck' found errors"],
        Unknown,
        "Check the volume's file system, its fsType and its mount options",
    ),
    row(
        &["code = permissiondenied", "code = unauthenticated", "access denied by server", "mount error(13)"],
        Unknown,
        "Check the credentials for the volume, and who its storage lets in",
    ),
    row(
        &["code = invalidargument"],
        Unknown,
        "Check the volume's attributes and access mode against what its driver supports",
    ),
    row(
        &["provider not found: provider"],
        Unknown,
        "Check the provider's name in the SecretProviderClass, and that it runs on that node",
    ),
    row(
        &[
            "attachvolume.",
            "mountvolume.waitforattach",
            "mountvolume.mountdevice",
            "not found in the list of registered csi drivers",
        ],
        NodeCannotStartPod,
        CHECK_DRIVER,
    ),
];
