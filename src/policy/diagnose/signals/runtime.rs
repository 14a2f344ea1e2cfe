//! Why a container is not created or started, in the words of containerd, CRI-O, runc and crun.

use super::{Row, Table, row, start_up::CHECK_NODE};
use crate::policy::Cause::*;

/// CRI-O goes on after the kubelet's request has timed out. A new pod would start from the beginning.
pub(super) const RUNTIME_IS_AT_WORK: Row = row(
    &["will be provided to the kubelet on next retry", "at stage container volume configuration"],
    Unknown,
    "The runtime is slow but at work, as when it relabels a large volume: wait",
);

/// The runtime would not create or start a container: the node's fault, unless the message points at the spec.
pub const RUNTIME: Table = &[
    RUNTIME_IS_AT_WORK,
    row(
        &["unsatisfied condition: cuda"],
        NodeCannotStartPod,
        "Update that node's NVIDIA driver, or use an image with an older CUDA",
    ),
    row(
        &["cdi device injection failed"],
        NodeCannotStartPod,
        "Check the device plugin or DRA driver that writes that node's CDI files",
    ),
    // These also come while a sound command, user or working directory is looked up.
    row(
        &[
            "input/output error",
            "no space left on device",
            "stale file handle",
            "stale nfs file handle",
            "transport endpoint is not connected",
        ],
        NodeCannotStartPod,
        "Check that node's disk, and its mounts of the pod's volumes",
    ),
    row(
        &[
            "error running hook",
            "error running * hook",
            "error executing hook",
            "unable to retrieve oci runtime error",
            "failed to start shim",
            "chdir to `/var/lib/container",
            "nvidia-container",
            "fork/exec /usr",
            "runtime \"*\" binary not installed",
        ],
        NodeCannotStartPod,
        CHECK_NODE,
    ),
    row(
        &[
            "executable file * not found",
            "executable file not found",
            // CRI-O escapes the quotes around the command.
            "exec: *\": stat ",
            "exec: *\": permission denied",
            "exec: *\": is a directory",
            "exists but it is not executable",
            "the path `*` is not a regular file",
            "exec format error",
            "exec container process",
            "open executable",
            "no command specified",
            "no arguments specified",
            "args must not be empty",
        ],
        CannotStart,
        "Correct the container's command, or its image",
    ),
    row(
        &["chdir to cwd", "chdir to `", "chdir: ", "cwd must be an absolute path"],
        CannotStart,
        "Correct the container's workingDir",
    ),
    row(
        &[
            "unable to find user",
            "no users found",
            "no matching entries in passwd",
            "no matching entries in group",
            "no groups found",
            "invalid user value",
            "cannot setuid to unmapped",
            "cannot setgid to unmapped",
            "user group*is specified without user",
        ],
        CannotStart,
        "Correct the container's user or group",
    ),
    row(
        &[
            "memory limit too low",
            "memory limit could be too low",
            "container init was oom-killed",
            "set memory limit * too low",
        ],
        CannotStart,
        "Raise the memory limit: a bare number means bytes",
    ),
    row(
        &[
            "error mounting * not a directory",
            "mount `*` to `*`: not a directory",
            "cannot be mounted because it is inside",
            "sub path * does not exist in",
            "failed to ensure image subpath*no such file",
            "create mountpoint*read-only file system",
            "failed to apply oci options: failed to mkdir*read-only file system",
        ],
        CannotStart,
        "Correct the container's volumeMounts",
    ),
    row(
        &[
            "invalid environment variable",
            "setenv: invalid argument",
            "invalid home environment",
            "argument list too long",
            "contains invalid utf-8",
        ],
        CannotStart,
        "Correct the container's env",
    ),
    row(&["unknown capability"], CannotStart, "Correct the securityContext"),
    row(
        &["seccomp profile", "apparmor profile not found"],
        CannotStart,
        "Install that profile on the node, or correct the securityContext",
    ),
    row(
        &["error mounting*read-only file system"],
        Unknown,
        "Check whether that mount lies inside a read-only volume, or the node's disk is read-only",
    ),
    row(
        &["operating system does not match the host"],
        CannotStart,
        "Build the image for this node's version of Windows, or select other nodes",
    ),
    row(
        &["mounting*stat *: no such file or directory"],
        CannotStart,
        "Check the path of that volume. A hostPath has to be absolute, and to exist on the node",
    ),
    row(
        &[""],
        NodeCannotStartPod,
        "If other pods start on that node, look at this pod's spec. If not, check the node's runtime",
    ),
];
