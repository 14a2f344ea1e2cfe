//! Argo's CronWorkflow. It is judged as a CronJob is, and only reported on.

use serde_json::Value;

use super::{Adapter, Supplement, argo};
use crate::{
    api::{Text, Time},
    json::Json,
    records::{Abilities, Category, CronTerms, Kind, KindSpec, PodSource, Workload},
};

const KIND: Kind = Kind(&KindSpec {
    pod_source: PodSource::Runs,
    children: &[argo::WORKFLOW],
    short_names: &["cwf", "cronwf"],
    ..KindSpec::custom(Category::Workload, "CronWorkflow", "argoproj.io", "cronworkflows", &["v1alpha1"])
});
const SUPPLEMENT: Supplement = Supplement::new(KIND, read);

pub fn adapter() -> Adapter {
    Adapter::in_rust(&SUPPLEMENT, Default::default(), None)
}

fn read(cron_workflow: &Value, workload: &mut Workload) {
    let (spec, status) = (&cron_workflow["spec"], &cron_workflow["status"]);
    let schedule = match spec["schedules"].items() {
        // When its runs are due is then not known.
        _ if !spec["when"].str().is_empty() => Text::EMPTY,
        [] => spec["schedule"].text(),
        [only] => only.text(),
        _ => Text::EMPTY,
    };
    let error = ["SpecError", "SubmissionError"].iter().find_map(|r#type| status["conditions"].holding(r#type));
    workload.cron_terms = Some(Box::new(CronTerms {
        schedule,
        time_zone: spec["timezone"].text(),
        replaces_runs: spec["concurrencyPolicy"] == "Replace",
        forbids_overlap: spec["concurrencyPolicy"] == "Forbid",
        starting_deadline: spec["startingDeadlineSeconds"].count(),
        last_scheduled: status["lastScheduledTime"].time(),
        active: status["active"].items().iter().map(|run| run["name"].text()).collect(),
        failed_runs_kept: None,
        error: error.map(|condition| condition["message"].message()).unwrap_or_default(),
    }));
    workload.suspended = spec["suspend"].is_true() || status["phase"] == "Stopped";
    // It has no status subresource, so its controller's writes cannot be told from edits.
    workload.edited = Time::UNKNOWN;
    let only_reported = Some("a CronWorkflow is only reported on");
    workload.abilities = Abilities { no_fail: only_reported, no_park: only_reported, ..Abilities::default() };
}
