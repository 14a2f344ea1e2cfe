//! A `WorkloadKind`, checked and compiled.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::Value;

use super::{declared_patch::DeclaredPatch, expression::Expression};
use crate::{
    api::{KindStatus, OperatorProbeSpec, WorkloadKindSpec},
    json::{self, Json},
    records::Meta,
};

#[derive(Clone, Debug)]
pub struct Declaration {
    pub meta: Meta,
    pub generation: i64,
    pub status: KindStatus,
    /// Of one that cannot be parsed, only the group and the kind.
    pub spec: WorkloadKindSpec,
    pub expressions: Arc<Expressions>,
    pub error: Option<String>,
    pub is_bundled: bool,
}

#[derive(Debug, Default)]
pub struct Expressions {
    pub succeeded: Option<Expression>,
    pub failed: Option<Expression>,
    pub suspended: Option<Expression>,
    pub queued: Option<Expression>,
    pub unstarted: Option<Expression>,
    pub unknown_state: Option<Expression>,
    pub passing_state: Option<Expression>,
    pub message: Option<Expression>,
    pub reason: Option<Expression>,
    pub refusal: Option<Expression>,
    pub seen: Option<Expression>,
    pub started_at: Option<Expression>,
    pub ended_at: Option<Expression>,
    pub managed_by: Option<Expression>,
    pub pod_sets: Option<Expression>,
    pub min_pods: Option<Expression>,
}

impl Expressions {
    fn of(spec: &WorkloadKindSpec) -> Self {
        let optional = |field, source: &Option<String>| source.as_deref().map(|source| Expression::new(field, source));
        Self {
            succeeded: Some(Expression::new("succeeded", &spec.succeeded)),
            failed: Some(Expression::new("failed", &spec.failed)),
            suspended: optional("suspended", &spec.suspended),
            queued: optional("queued", &spec.queued),
            unstarted: optional("unstarted", &spec.unstarted),
            unknown_state: optional("unknownState", &spec.unknown_state),
            passing_state: optional("passingState", &spec.passing_state),
            message: optional("message", &spec.message),
            reason: optional("reason", &spec.reason),
            refusal: optional("refusal", &spec.refusal),
            seen: optional("seen", &spec.seen),
            started_at: optional("startedAt", &spec.started_at),
            ended_at: optional("endedAt", &spec.ended_at),
            managed_by: optional("managedBy", &spec.managed_by),
            pod_sets: optional("podSets", &spec.pod_sets),
            min_pods: optional("minPods", &spec.min_pods),
        }
    }

    fn check(&self) -> Result<(), String> {
        let of_state = [&self.succeeded, &self.failed, &self.suspended, &self.queued, &self.seen, &self.managed_by];
        let of_story = [&self.message, &self.reason, &self.refusal, &self.started_at, &self.ended_at];
        let others = [&self.unstarted, &self.unknown_state, &self.passing_state, &self.pod_sets, &self.min_pods];
        let all = of_state.into_iter().chain(of_story).chain(others);
        all.flatten().try_for_each(Expression::check)
    }
}

static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new("^[A-Za-z][A-Za-z0-9]{0,62}$").expect("it is valid"));
static DNS_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)+$").expect("it is valid")
});

impl Declaration {
    pub fn read(meta: Meta, object: &Value) -> Self {
        let mut declaration = Self { is_bundled: false, ..Self::bundled(meta, object) };
        declaration.error = declaration.error.take().or_else(|| declaration.check().err());
        declaration
    }

    /// Parses without `check`, which for the bundled declarations only a test runs.
    pub(super) fn bundled(meta: Meta, object: &Value) -> Self {
        let parsed = json::parse::<WorkloadKindSpec>(&object["spec"], "spec");
        let error = parsed.as_ref().err().cloned();
        let spec = parsed.unwrap_or_else(|_| WorkloadKindSpec {
            group: object["spec"]["group"].str().into(),
            kind: object["spec"]["kind"].str().into(),
            ..WorkloadKindSpec::default()
        });
        Self {
            meta,
            generation: object["metadata"]["generation"].as_i64().unwrap_or_default(),
            status: json::parse(&object["status"], "status").unwrap_or_default(),
            expressions: Arc::new(Expressions::of(&spec)),
            spec,
            error,
            is_bundled: true,
        }
    }

    /// The kind's plural, or why this names no kind at all.
    pub fn plural(&self) -> Result<&str, String> {
        let (name, WorkloadKindSpec { group, kind, .. }) = (&self.meta.key.name, &self.spec);
        if !WORD.is_match(kind) {
            return Err(format!("spec.kind: \"{kind:.80}\" is not the name of a kind"));
        }
        if !DNS_NAME.is_match(group) {
            return Err(format!("spec.group: \"{group:.80}\" is not the group of a CRD, such as example.com"));
        }
        match name.split_once('.') {
            Some((plural, rest)) if rest == group && DNS_NAME.is_match(name) => Ok(plural),
            _ => Err(format!(
                "metadata.name: it has to be the name of the CRD, such as {}s.{group}",
                kind.to_lowercase()
            )),
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let spec = &self.spec;
        if let Some(version) = spec.versions.iter().flatten().find(|version| !WORD.is_match(version)) {
            return Err(format!("spec.versions: \"{version:.80}\" is not a version, such as v1"));
        }
        if spec.expendable_roles.is_some() && spec.role_label.is_none() {
            return Err("spec.expendableRoles: it needs roleLabel".into());
        }
        if spec.operator.as_ref().is_some_and(|operator| operator.lease.is_none() && operator.deployment.is_none()) {
            return Err("spec.operator: name a lease, a deployment or both".into());
        }
        if let Some(probe) = self.probe_spec() {
            probe.checked_timeout().map_err(|error| error.replacen("spec.", "spec.operator.", 1))?;
        }
        self.check_actions()?;
        self.expressions.check()
    }

    fn check_actions(&self) -> Result<(), String> {
        let Actions { fail, fail_unstarted, suspend, resume } = self.actions();
        if suspend.is_some() != resume.is_some() {
            return Err("spec.actions: suspend and resume need each other".into());
        }
        let only_asks = |patch: &Option<DeclaredPatch>| patch.as_ref().is_some_and(|patch| !patch.writes_status());
        if fail_unstarted.is_some() != self.spec.unstarted.is_some() {
            return Err("spec.actions.failUnstarted: it and spec.unstarted need each other".into());
        }
        if fail_unstarted.is_some() && !(only_asks(&fail) && only_asks(&fail_unstarted)) {
            return Err("spec.actions.failUnstarted: it needs fail, and neither of them may write the status".into());
        }
        let results = [
            ("fail", fail.as_ref().map(DeclaredPatch::check_as_fail)),
            ("failUnstarted", fail_unstarted.as_ref().map(DeclaredPatch::check_as_fail)),
            ("suspend", suspend.as_ref().map(DeclaredPatch::check_as_suspension)),
            ("resume", resume.as_ref().map(DeclaredPatch::check_as_suspension)),
        ];
        let named = |(name, result): (&str, Option<Result<(), String>>)| {
            result.unwrap_or(Ok(())).map_err(|why| format!("spec.actions.{name}: {why}"))
        };
        results.into_iter().try_for_each(named)
    }

    pub fn actions(&self) -> Actions {
        let actions = self.spec.actions.clone().unwrap_or_default();
        Actions {
            fail: actions.fail.map(DeclaredPatch::new),
            fail_unstarted: actions.fail_unstarted.map(DeclaredPatch::new),
            suspend: actions.suspend.map(DeclaredPatch::new),
            resume: actions.resume.map(DeclaredPatch::new),
        }
    }

    /// The probe for `spec.operator`, with its `kinds` left empty.
    pub fn probe_spec(&self) -> Option<OperatorProbeSpec> {
        let operator = self.spec.operator.clone()?;
        let (lease, deployment, timeout) = (operator.lease, operator.deployment, operator.timeout);
        Some(OperatorProbeSpec { kinds: Vec::new(), lease, deployment, timeout })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Actions {
    pub fail: Option<DeclaredPatch>,
    pub fail_unstarted: Option<DeclaredPatch>,
    pub suspend: Option<DeclaredPatch>,
    pub resume: Option<DeclaredPatch>,
}
