//! The format in which jobwarden signs a failure that it writes into someone else's object.
//!
//! A status write can carry no annotation, so the signature is often the only proof of who failed the object. It is
//! stored in the cluster, and may never change.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Text, Time};

const SIGNATURE: &str = "jobwarden: ";
const BEFORE_RULE: &str = "rule \"";
const AFTER_RULE: &str = "\": ";

/// The `status.message` of a pod that we ended: `jobwarden: <message>`.
pub struct PodFailure<'a> {
    pub message: &'a str,
}

impl<'a> PodFailure<'a> {
    pub fn decode(stored: &'a str) -> Option<Self> {
        Some(Self { message: stored.strip_prefix(SIGNATURE)? })
    }
}

impl fmt::Display for PodFailure<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SIGNATURE}{}", self.message)
    }
}

/// The failure message of a workload that we failed: `jobwarden: rule "<rule>": <message>`.
#[derive(Debug, PartialEq)]
pub struct WorkloadFailure<'a> {
    pub rule: &'a str,
    pub message: &'a str,
}

impl<'a> WorkloadFailure<'a> {
    pub fn decode(stored: &'a str) -> Option<Self> {
        let (rule, message) = stored.strip_prefix(SIGNATURE)?.strip_prefix(BEFORE_RULE)?.split_once(AFTER_RULE)?;
        Some(Self { rule, message })
    }
}

impl fmt::Display for WorkloadFailure<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SIGNATURE}{BEFORE_RULE}{}{AFTER_RULE}{}", self.rule, self.message)
    }
}

/// The `jobwarden.dev/failed` annotation, as JSON.
#[derive(Debug, Serialize, Deserialize)]
pub struct FailedMark {
    pub cause: Text,
    /// A `WorkloadFailure`.
    pub message: Text,
    pub time: Time,
    /// A copy of the workload has the annotation too.
    pub uid: Text,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_formats_are_pinned_because_they_are_stored_on_workloads_and_pods() {
        let stored = r#"jobwarden: rule "bad-image": Pod "p": not found"#;
        let failure = WorkloadFailure { rule: "bad-image", message: r#"Pod "p": not found"# };
        assert_eq!(failure.to_string(), stored);
        assert_eq!(WorkloadFailure::decode(stored), Some(failure));
        assert_eq!(WorkloadFailure::decode("Job has reached the specified backoff limit"), None);
        assert_eq!(PodFailure { message: "lost" }.to_string(), "jobwarden: lost");
        assert_eq!(PodFailure::decode("jobwarden: lost").map(|failure| failure.message), Some("lost"));
    }
}
