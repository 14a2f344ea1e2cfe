//! From an object to a workload, by its kind's declaration.

use serde_json::Value;

use super::{
    Adapter, argo, common,
    declaration::Expressions,
    expression::{Evaluation, Expression},
    template::{Role, set_roles},
};
use crate::{
    api::{RetryMethod, Text, Time},
    json::Json,
    records::{Deletion, End, Fingerprint, Meta, Minimum, PodSet, Remarks, Restart, Workload},
};

impl Adapter {
    pub fn workload(&self, meta: Meta, object: &Value) -> Workload {
        let progress = common::progress(meta.key.kind, object);
        let mut workload = Workload { progress, ..common::workload(meta, object) };
        workload.suspended = self.actions.suspend.as_ref().is_some_and(|patch| patch.found_in(object).is_some());
        let mut remarks = common::remarks(object);
        let restart = remarks.restart.as_ref().filter(|mark| !mark.resumed);
        let suspended_by_us = workload.parked.as_ref().map(|mark| mark.since).or(restart.map(|mark| mark.time));
        workload.suspended_by_owner = suspended_by_us.is_some_and(|since| self.was_suspended_again(object, since));
        if let Some(declaration) = &self.declaration {
            let read = match &self.error {
                Some(error) => Err(error.clone()),
                None => self.read_declared(&declaration.expressions, object, &mut workload, &mut remarks),
            };
            if let Err(error) = read {
                let error = format!("WorkloadKind \"{}\": {error}", declaration.meta.key.name).into();
                let remarks = Some(Box::new(Remarks { error, ..Remarks::default() }));
                return Workload { remarks, ..common::workload(workload.meta, object) };
            }
        }
        workload.remarks = (remarks != Remarks::default()).then(|| Box::new(remarks));
        if let Some(supplement) = self.supplement {
            (supplement.read)(object, &mut workload);
        }
        if self.kind == argo::WORKFLOW {
            argo::read(object, &mut workload);
        }
        let needs_advice = workload.abilities.restart == Restart::None && workload.end().is_none();
        if let Some(setting) = self.spec().and_then(|spec| spec.own_retries.as_deref()).filter(|_| needs_advice) {
            workload.remarks_mut().own_retries = setting.into();
        }
        self.read_our_failure(object, &mut workload);
        workload.pod_sets.shrink_to_fit();
        workload
    }

    fn read_declared(
        &self,
        expressions: &Expressions,
        object: &Value,
        workload: &mut Workload,
        remarks: &mut Remarks,
    ) -> Result<(), String> {
        let evaluation = Evaluation::of(object);
        if expressions.suspended.is_some() {
            workload.suspended = evaluation.flag(expressions.suspended.as_ref())?;
        }
        workload.managed_by = evaluation.text(expressions.managed_by.as_ref())?;
        read_progress(expressions, &evaluation, object, workload)?;
        remarks.minimum = self.read_pod_sets(expressions, &evaluation, object, workload)?;
        if workload.end().is_none() {
            remarks.unknown_state = evaluation.text(expressions.unknown_state.as_ref())?;
            remarks.passing_state = evaluation.text(expressions.passing_state.as_ref())?;
            remarks.is_queued = evaluation.flag(expressions.queued.as_ref())?;
            remarks.refusal = evaluation.text(expressions.refusal.as_ref())?;
            remarks.message = evaluation.text(expressions.message.as_ref())?.or(|| common::latest_error(object));
        }
        self.read_abilities(expressions, object, workload)
    }

    /// Returns the pods that it needs, if it asks for more.
    fn read_pod_sets(
        &self,
        expressions: &Expressions,
        evaluation: &Evaluation,
        object: &Value,
        workload: &mut Workload,
    ) -> Result<Option<Minimum>, String> {
        let is_set = |set: &Value| {
            let is_count = |field: &str| set[field].is_null() || set[field].is_i64();
            // A bundled kind's object may be odd, but these are mistakes in a declaration.
            let is_mistaken =
                set["count"].as_i64().is_some_and(i64::is_negative) || set["template"]["containers"].is_array();
            set["name"].is_string()
                && is_count("count")
                && is_count("minCount")
                && set["template"].is_object()
                && !(is_mistaken && self.declared_by().is_some())
        };
        let wanted =
            "a list of maps, each with a name, a count from 0 up, and a template that has a pod's spec under `spec`";
        let as_sets = |value: &Value| value.as_array().filter(|sets| sets.iter().all(is_set)).cloned();
        let sets = evaluation.typed(expressions.pod_sets.as_ref(), wanted, as_sets)?;
        match &sets {
            Some(sets) => {
                let roles = sets
                    .iter()
                    .map(|it| Role::new(it["name"].str(), it["count"].count().unwrap_or(1), &it["template"]));
                set_roles(workload, &roles.collect::<Vec<_>>());
            }
            None if self.actions.suspend.is_some() && self.supplement.is_none() => {
                workload.fingerprint = Fingerprint::of([("spec", &self.spec_without_suspension(object))]);
            }
            None => {}
        }
        let fewest = evaluation.typed(expressions.min_pods.as_ref(), "a whole number", Json::count)?;
        let asked_for = workload.pods_at_once();
        // No operator makes more pods than the sets ask for.
        let at_most = if sets.is_some() { asked_for } else { u32::MAX };
        workload.desired_pods = fewest.unwrap_or(asked_for).min(at_most);
        workload.has_pods_on_demand = expressions.pod_sets.is_none() && self.supplement.is_none();
        let of_role = |(declared, set): (&Value, &PodSet)| {
            let by_default = if fewest.is_some() { 0 } else { set.count };
            (set.name.clone(), declared["minCount"].count().unwrap_or(by_default).min(set.count))
        };
        let by_role = sets.iter().flatten().zip(&workload.pod_sets).map(of_role).collect();
        Ok(Minimum { pods: fewest.unwrap_or(0), by_role }.below(asked_for))
    }

    fn read_abilities(&self, expressions: &Expressions, object: &Value, workload: &mut Workload) -> Result<(), String> {
        let is_under_way = workload.end().is_none();
        let abilities = &mut workload.abilities;
        abilities.editable = self.actions.suspend.is_some();
        abilities.stops_itself = self.actions.fail.as_ref().is_some_and(|patch| !patch.writes_status());
        if self.retry_method().is_some() {
            abilities.deletion = Deletion::Unstarted;
        }
        if self.retry_method() == Some(RetryMethod::RestartPods) {
            abilities.restart = Restart::HoldVerdict;
        }
        // A patch that does not do what it is for would be sent again and again.
        let misses = |patch: &dyn Fn() -> Value, expression: &Option<Expression>| {
            if !is_under_way || expression.is_none() || self.declared_by().is_none() {
                return Ok(false);
            }
            let mut patched = object.clone();
            json_patch::merge(&mut patched, &patch());
            Evaluation::of(&patched).flag(expression.as_ref()).map(|holds| !holds)
        };
        let sample = super::Failure { reason: "Unknown", message: "jobwarden: a trial", now: workload.meta.created };
        abilities.no_fail = match &self.actions.fail {
            None => Some("its kind declares no way to fail it"),
            Some(patch)
                if patch.writes_status() && misses(&|| patch.filled_in(object, &sample), &expressions.failed)? =>
            {
                Some("its WorkloadKind's actions.fail does not make the expression `failed` true")
            }
            Some(_) => None,
        };
        abilities.no_park = match &self.actions.suspend {
            None => Some("its kind declares no way to suspend it"),
            Some(patch) if misses(&|| patch.as_is(), &expressions.suspended)? => {
                Some("its WorkloadKind's actions.suspend does not make the expression `suspended` true")
            }
            Some(_) => None,
        };
        Ok(())
    }
}

/// What the declaration leaves unsaid stays as `common::progress` has read it.
fn read_progress(
    expressions: &Expressions,
    evaluation: &Evaluation,
    object: &Value,
    workload: &mut Workload,
) -> Result<(), String> {
    let time = |expression: &Option<Expression>| {
        let as_time = |value: &Value| if *value == "" { Some(Time::UNKNOWN) } else { value.time().known() };
        evaluation.typed(expression.as_ref(), "a time in RFC 3339", as_time).map(Option::unwrap_or_default)
    };
    let progress = &mut workload.progress;
    progress.seen = match &expressions.seen {
        Some(seen) => evaluation.flag(Some(seen))?,
        None => object["status"].entries().next().is_some(),
    };
    if let Some(started) = time(&expressions.started_at)?.known() {
        (progress.started, progress.taken_up) = (started, started);
    }
    let (failed, succeeded) =
        (evaluation.flag(expressions.failed.as_ref())?, evaluation.flag(expressions.succeeded.as_ref())?);
    let by_condition = progress.end.take().filter(|end| end.failed == failed).unwrap_or_default();
    if failed || succeeded {
        let said = |expression: &Option<Expression>, otherwise: &Text| {
            evaluation.text(expression.as_ref()).map(|text| text.or(|| otherwise.clone()))
        };
        progress.end = Some(Box::new(End {
            failed,
            reason: said(&expressions.reason, &by_condition.reason)?,
            message: said(&expressions.message, &by_condition.message)?,
            time: time(&expressions.ended_at)?.or(by_condition.time).or(common::last_status_write(object)),
        }));
    }
    Ok(())
}
