//! The faults that a drill stages, and whether a policy is meant to save a workload from each.

use std::fmt;

use clap::ValueEnum;
use serde::Serialize;

use crate::{
    api::{Mode, Seconds},
    policy::{Authority, Cause, Policy},
    records::Workload,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Fault {
    /// One of its pods is evicted
    Drain,
    /// One prints an ECC error, and exits
    Hardware,
    /// One runs out of memory
    Oom,
    /// All fall silent
    Hang,
    /// One exits 1, which has to fail it
    Bug,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_plain::to_string(self).unwrap_or_default())
    }
}

impl Fault {
    /// How long the rule that covers it waits before it acts, or why none covers it.
    pub fn coverage(self, policy: Option<&Policy>, workload: &Workload, is_pipeline: bool) -> Result<Seconds, String> {
        let (policy, kind) = (policy.ok_or("no policy selects it")?, workload.kind());
        let cause = match self {
            Self::Drain => Cause::Disrupted,
            Self::Hardware => Cause::HardwareFault,
            Self::Oom => Cause::OutOfMemory,
            Self::Hang => Cause::NoProgress,
            Self::Bug => return Ok(0),
        };
        let label = &policy.label;
        if policy.mode_under(Authority::AsPoliciesSay) == Mode::Audit {
            return Err(format!("{label} is in Audit"));
        }
        let rule = policy.retrying_rule(cause, &[kind]);
        let rule = rule.filter(|rule| self != Self::Hang || rule.names(cause) && policy.progress.is_some());
        let rule = rule.ok_or_else(|| format!("no Retry rule of {label} decides {cause}"))?;
        if is_pipeline && !rule.names_kind(kind) {
            return Err(format!("rule \"{}\" of {label} does not have the kind in its match.kinds", rule.name));
        }
        if self == Self::Oom && rule.more_memory.is_some() && workload.queue_name().is_some() {
            return Err("moreMemory makes no step under Kueue".into());
        }
        Ok(rule.r#for.filter(|_| self == Self::Hang).unwrap_or(0))
    }
}
