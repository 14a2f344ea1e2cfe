//! `batch/v1` CronJob.

use serde_json::Value;

use super::{Adapter, Supplement, job, template::set_roles};
use crate::{
    api::Text,
    json::Json,
    records::{Abilities, CronTerms, Kind, Workload},
};

const SUPPLEMENT: Supplement = Supplement::new(Kind::CRON_JOB, read);

pub fn adapter() -> Adapter {
    Adapter::in_rust(&SUPPLEMENT, job::suspension(), Some(job::probe()))
}

fn read(cron_job: &Value, workload: &mut Workload) {
    set_roles(workload, &[job::role("main", &cron_job["spec"]["jobTemplate"]["spec"])]);
    let (spec, status) = (&cron_job["spec"], &cron_job["status"]);
    workload.cron_terms = Some(Box::new(CronTerms {
        schedule: spec["schedule"].text(),
        time_zone: spec["timeZone"].text(),
        replaces_runs: spec["concurrencyPolicy"] == "Replace",
        forbids_overlap: spec["concurrencyPolicy"] == "Forbid",
        starting_deadline: spec["startingDeadlineSeconds"].count(),
        last_scheduled: status["lastScheduleTime"].time(),
        active: status["active"].items().iter().map(|run| run["name"].text()).collect(),
        failed_runs_kept: (spec["jobTemplate"]["spec"]["ttlSecondsAfterFinished"].is_null())
            .then(|| spec["failedJobsHistoryLimit"].count().unwrap_or(1)),
        error: Text::EMPTY,
    }));
    workload.progress.last_success = status["lastSuccessfulTime"].time();
    workload.deadline = spec["jobTemplate"]["spec"]["activeDeadlineSeconds"].count();
    workload.abilities =
        Abilities { no_fail: Some("a CronJob has no failed state. Use Park"), editable: true, ..Abilities::default() };
}
