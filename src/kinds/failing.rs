//! The writes that fail a workload, and how a failure is later known to be ours.

use serde_json::{Value, json};

use super::{Adapter, Failure};
use crate::{
    api::{FailedMark, WorkloadFailure, names},
    json::Json,
    records::{End, Workload},
};

impl Adapter {
    /// One merge patch, of which the `status` may have to be sent apart, and last.
    pub fn fail_patch(&self, object: &Value, failure: &Failure) -> Option<Value> {
        let declared = self.actions.fail.as_ref()?;
        let mut patch = declared.filled_in(object, failure);
        if let Some((supplement, status)) = self.supplement.zip(patch.get_mut("status")) {
            (supplement.complete_failure)(object, failure, status);
        }
        if !declared.is_its_own_record() {
            let mark = FailedMark {
                cause: failure.reason.into(),
                message: failure.message.into(),
                time: failure.now,
                uid: object["metadata"]["uid"].text(),
            };
            patch["metadata"]["annotations"][names::FAILED] = json!(mark).to_string().into();
        }
        Some(patch)
    }

    /// Our reason and our message, if the object shows that we failed it or told its operator to.
    ///
    /// The mark alone proves nothing: the write after it may have been lost, or the workload run again since.
    pub(super) fn our_failure(&self, object: &Value, workload: &Workload) -> Option<End> {
        let declared = self.actions.fail.as_ref().filter(|_| self.declaration.is_some())?;
        let has_ended = workload.end().is_some();
        if declared.is_its_own_record() {
            let written = declared.found_in(object).filter(|_| has_ended)?;
            WorkloadFailure::decode(&written.message)?;
            return Some(End { failed: true, reason: written.reason, message: written.message, ..End::default() });
        }
        let mark: FailedMark = serde_json::from_str(object["metadata"]["annotations"][names::FAILED].str()).ok()?;
        let written = match (declared.writes_only_status(), has_ended) {
            (true, false) => None,
            (false, false) => declared.found_outside_status(object),
            (_, true) => declared.found_in(object),
        }?;
        // Where the CRD has no field for the message, it was dropped.
        let is_same = written.message.is_empty() || written.message == mark.message;
        (is_same && mark.uid == workload.meta.uid).then_some(End {
            failed: true,
            reason: mark.cause,
            message: mark.message,
            time: mark.time,
        })
    }
}
