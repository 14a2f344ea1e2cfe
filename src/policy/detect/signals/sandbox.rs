//! Why a pod gets no sandbox, in the words of the runtimes and the network plugins.

use super::{Table, row, start_up::CREATE_IT};
use crate::policy::Cause::*;

/// `FailedCreatePodSandBox` and `NetworkNotReady`.
pub const SANDBOX: Table = &[
    row(&["failed to construct fqdn", "sethostname: invalid argument"], CannotStart, "Shorten the pod's host name"),
    row(
        &["sysctl * is not", "write sysctl", "open sysctl", "/proc/sys/*: no such file"],
        CannotStart,
        "Correct the pod's sysctls",
    ),
    row(&["memory limit too low"], CannotStart, "Raise the memory limit: a bare number means bytes"),
    row(&["cannot find a network-attachment-definition*not found"], MissingReference, CREATE_IT),
    row(&[""], NodeCannotStartPod, "Check the network plugin and the container runtime on that node, or cordon it"),
];
