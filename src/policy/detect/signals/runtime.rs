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
    row(
        &[
            "error running hook",
            "error running * hook",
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
            "exec: \"*\": stat",
            "exec: \"*\": permission denied",
            "exec: \"*\": is a directory",
            "exec format error",
            "exec container process",
            "open executable",
            "no command specified",
        ],
        CannotStart,
        "Correct the container's command, or its image",
    ),
    row(
        &["chdir to cwd", "chdir: ", "cwd must be an absolute path"],
        CannotStart,
        "Correct the container's workingDir",
    ),
    row(
        &[
            "unable to find user",
            "no users found",
            "no matching entries in passwd",
            "user group * is specified without user",
        ],
        CannotStart,
        "Correct the container's user",
    ),
    row(
        &["memory limit too low", "container init was oom-killed", "set memory limit * too low"],
        CannotStart,
        "Raise the memory limit: a bare number means bytes",
    ),
    row(
        &[
            "error mounting * not a directory",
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
            "argument list too long",
            "contains invalid utf-8",
        ],
        CannotStart,
        "Correct the container's env",
    ),
    row(
        &["unknown capability", "seccomp profile", "apparmor profile not found"],
        CannotStart,
        "Correct the securityContext",
    ),
    row(
        &["operating system does not match the host"],
        CannotStart,
        "Build the image for this node's version of Windows, or select other nodes",
    ),
    row(&[""], NodeCannotStartPod, CHECK_NODE),
];
