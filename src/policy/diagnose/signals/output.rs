//! What a failed container's last output says of why it failed.

use super::{Table, row};
use crate::policy::Cause::*;

pub const OUTPUT: Table = &[
    row(
        &["uncorrectable ecc error", "uncorrectable nvlink error", "gpu has fallen off the bus"],
        HardwareFault,
        "Check that node's accelerators, or cordon it",
    ),
    row(
        &[
            "cuda out of memory",
            "hip out of memory",
            "xpu out of memory",
            "cuda error: out of memory",
            "cublas_status_alloc_failed",
            "oom when allocating tensor",
            "resource_exhausted: out of memory",
        ],
        GpuOutOfMemory,
        "Use a smaller batch or model, or a larger GPU. More memory for the pod does not help",
    ),
    row(
        &[
            "insufficient shared memory",
            "out of shared memory. please try to raise",
            "killed by signal: bus error",
            "error while creating shared memory segment",
            "failed to extend /dev/shm",
            "unable to allocate shared memory(shm)",
            "unable to write to file </torch_",
        ],
        SharedMemoryExhausted,
        "Mount an emptyDir with medium: Memory at /dev/shm, or raise its sizeLimit",
    ),
];

/// No program could initialise these accelerators, but one may go on without. Errors that a wrong image or environment
/// also gives are left out.
pub const INITIALISATION: Table = &[row(
    &[
        "error 802: system not yet initialized",
        "cuda error: system not yet initialized",
        "cuda failure*system not yet initialized",
        "cudaerrorsystemnotready",
        "cuda_error_system_not_ready",
        "failed to initialize nvml: unknown error",
        "unable to determine the device handle for gpu",
        ": gpu is lost",
        ": gpu requires reset",
    ],
    HardwareFault,
    "Check that node's accelerators and their driver, or cordon it",
)];
