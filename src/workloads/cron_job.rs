//! `batch/v1` CronJob.

use serde_json::Value;

use super::{Adapter, job, template::set_roles};
use crate::policy::facts::{Abilities, Workload};

pub const ADAPTER: Adapter = Adapter { read, controls: &[], own_managers: &[], fail: |_, _| Value::Null };

fn read(cron_job: &Value, workload: &mut Workload) {
    set_roles(workload, &[job::role("main", &cron_job["spec"]["jobTemplate"]["spec"], true)]);
    workload.abilities =
        Abilities { no_fail: Some("a CronJob has no failed state. Use Park"), editable: true, ..Abilities::default() };
}
