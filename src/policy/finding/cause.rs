//! The causes, and whose fault each is.

use std::fmt;

use crate::api::{Class, Text};

macro_rules! causes {
    ($($(#[$default:meta])? $cause:ident: $class:ident,)*) => {
        /// Of several findings, the one declared first explains the others.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Cause { $($(#[$default])? $cause,)* }

        impl Cause {
            pub const ALL: &[Self] = &[$(Self::$cause,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$cause => stringify!($cause),)* }
            }

            pub fn class(self) -> Class {
                match self { $(Self::$cause => Class::$class,)* }
            }
        }
    };
}

causes! {
    OperatorDown: Infrastructure,
    NodeLost: Infrastructure,
    LimitRangeViolated: Spec,
    ExceedsQuota: Spec,
    MissingReference: Spec,
    ImageUnavailable: Spec,
    PodsRefused: Spec,
    CannotStart: Spec,
    QueueMisconfigured: Spec,
    VolumeUnavailable: Spec,
    Unschedulable: Spec,
    Deadlocked: Spec,
    ScheduleInvalid: Spec,
    WebhookUnavailable: Infrastructure,
    NodeCannotStartPod: Infrastructure,
    RegistryUnavailable: Infrastructure,
    StuckTerminating: Infrastructure,
    NodeRejectedPod: Infrastructure,
    NodePressure: Infrastructure,
    NodeShutdown: Infrastructure,
    Disrupted: Infrastructure,
    HardwareFault: Infrastructure,
    OutOfMemory: Application,
    GpuOutOfMemory: Application,
    SharedMemoryExhausted: Application,
    StorageLimitExceeded: Application,
    KilledByProbe: Application,
    CrashLooping: Application,
    SidecarOutlivesWork: Application,
    NoProgress: Application,
    ExitedNonZero: Application,
    DeadlineExceeded: Application,
    Overrunning: Application,
    OperatorUnresponsive: Infrastructure,
    SchedulerUnresponsive: Infrastructure,
    ScheduleMissed: Infrastructure,
    #[default] Unknown: Unknown,
    Stalled: Unknown,
    Overdue: Application,
    ManagedElsewhere: Waiting,
    Suspended: Waiting,
    Queued: Waiting,
    QuotaFull: Waiting,
    WaitingForCapacity: Waiting,
    BackingOff: Waiting,
    Starting: Waiting,
    Idle: Waiting,
}

impl Cause {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|cause| cause.name() == name)
    }

    pub fn is_waiting(self) -> bool {
        self.class() == Class::Waiting
    }

    /// Whether it is part of every healthy workload's life, and so not worth a line of history.
    pub fn is_routine(self) -> bool {
        matches!(self, Self::BackingOff | Self::Starting | Self::Idle)
    }

    /// Whether it rests on something not happening. Such a cause is found beside the wait that it explains.
    pub fn is_inferred(self) -> bool {
        use Cause::*;
        matches!(
            self,
            Unschedulable
                | VolumeUnavailable
                | QueueMisconfigured
                | ScheduleInvalid
                | SchedulerUnresponsive
                | ScheduleMissed
                | NoProgress
                | Deadlocked
                | Stalled
                | Overrunning
                | Overdue
        )
    }

    /// The broader cause that earlier versions gave to this failure. Rules and pod conditions still use that name.
    pub fn refines(self) -> Option<Self> {
        use Cause::*;
        matches!(self, KilledByProbe | GpuOutOfMemory | SharedMemoryExhausted).then_some(ExitedNonZero)
    }

    /// The cause that this one refines, or else itself.
    pub fn unrefined(self) -> Self {
        self.refines().unwrap_or(self)
    }

    /// Whether the node that the pod is on is to blame.
    pub fn blames_node(self) -> bool {
        use Cause::*;
        matches!(
            self,
            NodeLost
                | NodeCannotStartPod
                | StuckTerminating
                | NodeRejectedPod
                | NodePressure
                | NodeShutdown
                | HardwareFault
        )
    }

    /// Whether the pod was stopped from outside, whatever it was doing.
    pub fn takes_pod_away(self) -> bool {
        use Cause::*;
        matches!(self, NodeLost | NodeRejectedPod | NodePressure | NodeShutdown | Disrupted)
    }

    pub fn blames_operator(self) -> bool {
        matches!(self, Self::OperatorDown | Self::OperatorUnresponsive)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl From<Cause> for Text {
    fn from(cause: Cause) -> Self {
        cause.name().into()
    }
}
