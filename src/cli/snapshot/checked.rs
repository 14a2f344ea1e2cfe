//! A workload with the status that its guard would have.

use std::sync::Arc;

use serde_json::Value;

use crate::{
    api::{GuardStatus, JobGuard, Phase, PoolPhase, Text},
    policy::{Cause, pool::Pool},
    records::{Kind, Workload},
};

pub struct Checked {
    pub workload: Arc<Workload>,
    pub status: GuardStatus,
    /// The node of each pod that a node is to blame for.
    pub node_faults: Vec<(Text, Cause)>,
}

impl Checked {
    pub fn name(&self) -> String {
        self.workload.kind_and_name()
    }

    /// Its UID, or in a dump that has none its name.
    pub fn identity(&self) -> Text {
        let meta = &self.workload.meta;
        meta.uid.clone().or(|| format!("{}/{}", meta.key.namespace, meta.key).into())
    }

    pub fn is_of_pod(&self) -> bool {
        self.workload.kind() == Kind::POD
    }

    /// With its fields in alphabetical order, as kubectl prints them.
    pub fn as_guard(&self) -> Value {
        serde_json::json!(JobGuard { status: Some(self.status.clone()), ..self.workload.new_guard() })
    }
}

/// A pool has no guard, so its own status is shown in the same shape.
pub fn status_of_pool(pool: &Pool) -> GuardStatus {
    let status = &pool.status;
    GuardStatus {
        phase: match status.phase {
            PoolPhase::Pending => Phase::Waiting,
            PoolPhase::Running => Phase::Running,
            PoolPhase::Outdated => Phase::Outdated,
        },
        cause: status.cause.clone(),
        class: Cause::named(&status.cause).map(Cause::class),
        since: status.parked.as_ref().map(|parked| parked.since),
        message: status.message.clone(),
        revision: status.revision,
        conditions: status.conditions.clone(),
        ..GuardStatus::default()
    }
}

/// Of a workload that is not applied yet. `decided` is what its guard would say of the manifest alone.
pub fn status_before_apply(decided: GuardStatus, foreseen: Option<&(Cause, String)>) -> GuardStatus {
    let (cause, message) = match foreseen {
        // This one comes with what a rule would do about it.
        Some((cause, _)) if decided.phase == Phase::Stuck && decided.cause == cause.name() => return decided,
        Some((cause, message)) => (*cause, message.as_str()),
        None => {
            let own = Cause::named(&decided.cause).filter(|cause| {
                matches!(cause, Cause::Idle | Cause::Suspended | Cause::Queued | Cause::ManagedElsewhere)
            });
            (own.unwrap_or(Cause::Starting), "Nothing was found in its way")
        }
    };
    let mut conditions = decided.conditions;
    conditions.retain(|condition| condition.r#type != "Progressing");
    GuardStatus {
        phase: if cause.is_waiting() { Phase::Waiting } else { Phase::Stuck },
        cause: cause.into(),
        class: Some(cause.class()),
        message: format!("It is not applied yet. {message}").into(),
        since: None,
        decision: None,
        history: Vec::new(),
        conditions,
        ..decided
    }
}
