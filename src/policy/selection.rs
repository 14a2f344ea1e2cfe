//! A policy, checked and compiled, and which one applies to a workload.

use std::{
    cmp::Reverse,
    sync::{Arc, LazyLock},
};

use serde_json::{Value, json};

use super::{
    facts::{Container, Kind, Labels, Meta, Pod, Workload},
    glob,
    rules::{self, Rule},
};
use crate::{
    api::{
        self, Action, Conditions, Duration, GuardStatus, JobPolicySpec, LabelOperator, LabelSelector, Mode, Phase,
        PolicyStatus, Reach, Seconds, Text, Time,
    },
    json,
};

pub const DEFAULT_STUCK_AFTER: Seconds = 60;
const FREE_RETRIES_PER_POD: u32 = 5;
const WELL_KNOWN_SIDECARS: &[&str] = &[
    "istio-proxy",
    "linkerd-proxy",
    "envoy",
    "envoy-sidecar",
    "kuma-sidecar",
    "consul-dataplane",
    "daprd",
    "vault-agent",
    "cloud-sql-proxy",
    "cloudsql-proxy",
    "alloydb-auth-proxy",
];

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub meta: Meta,
    pub generation: i64,
    pub status: PolicyStatus,
    /// `Kind/name`, as guards show it.
    pub label: Text,
    /// An invalid policy keeps its workloads, so that they do not fall to a harsher one, but has no rules.
    pub error: Option<String>,
    pub mode: Mode,
    pub stuck_after: Seconds,
    pub rules: Vec<Rule>,
    selector: LabelSelector,
    namespace_selector: Option<LabelSelector>,
    kinds: Option<Vec<String>>,
    priority: i32,
    binding: bool,
    max_free_retries: Option<u32>,
    sidecars: Option<Vec<String>>,
}

impl LabelSelector {
    pub fn selects(&self, labels: &Labels) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key).is_some_and(|found| *found == value.as_str()))
            && self.match_expressions.iter().all(|requirement| {
                let found = labels.get(&requirement.key);
                let listed = found.is_some_and(|found| requirement.values.iter().any(|value| *found == value.as_str()));
                match requirement.operator {
                    LabelOperator::In => listed,
                    LabelOperator::NotIn => !listed,
                    LabelOperator::Exists => found.is_some(),
                    LabelOperator::DoesNotExist => found.is_none(),
                }
            })
    }

    pub fn check(&self, field: &str) -> Result<(), String> {
        let takes_values = |operator| matches!(operator, LabelOperator::In | LabelOperator::NotIn);
        match self.match_expressions.iter().position(|each| takes_values(each.operator) == each.values.is_empty()) {
            Some(at) => Err(format!(
                "{field}.matchExpressions[{at}].values: In and NotIn need values, and the others take none"
            )),
            None => Ok(()),
        }
    }
}

fn built_in(rules: Value, scope: &str) -> Result<Vec<Rule>, String> {
    rules::compile(&json::parse::<Vec<api::Rule>>(&rules, "rules")?, scope)
}

fn recommended(scope: &str) -> Result<Vec<Rule>, String> {
    let rules = json!([
        {"name": "lost-node", "match": {"causes": ["NodeLost"]}, "action": "Retry"},
        {"name": "infrastructure", "match": {"classes": ["Infrastructure"]}, "action": "Retry"},
    ]);
    let mut rules = built_in(rules, scope)?;
    rules.iter_mut().skip(1).for_each(|rule| rule.failed_only = true);
    Ok(rules)
}

impl Policy {
    /// Stands in where no policy applies: it has the defaults, and no rules.
    pub fn none() -> &'static Self {
        static NONE: LazyLock<Policy> =
            LazyLock::new(|| Policy { stuck_after: DEFAULT_STUCK_AFTER, ..Policy::default() });
        &NONE
    }

    fn empty(meta: Meta) -> Self {
        Self { label: meta.key.to_string().into(), meta, stuck_after: DEFAULT_STUCK_AFTER, ..Self::default() }
    }

    /// From a `JobPolicy` or a `ClusterJobPolicy`.
    pub fn new(meta: Meta, object: &Value) -> Self {
        let spec = &object["spec"];
        let selector =
            |value: &Value| json::parse::<LabelSelector>(value, "").ok().filter(|selector| selector.check("").is_ok());
        let is_cluster_wide = meta.key.kind == Kind::ClusterJobPolicy;
        // What it selects is read leniently, and what cannot be read selects everything.
        let mut policy = Self {
            generation: object["metadata"]["generation"].as_i64().unwrap_or_default(),
            status: json::parse(&object["status"], "").unwrap_or_default(),
            selector: selector(&spec["selector"]).unwrap_or_default(),
            namespace_selector: selector(&spec["namespaceSelector"]).filter(|_| is_cluster_wide),
            kinds: json::parse(&spec["kinds"], "").unwrap_or_default(),
            priority: json::parse(&spec["priority"], "").unwrap_or_default(),
            binding: is_cluster_wide && spec["overridable"] == false,
            ..Self::empty(meta)
        };
        policy.error = policy.compile(spec, is_cluster_wide).err();
        policy
    }

    fn compile(&mut self, spec: &Value, is_cluster_wide: bool) -> Result<(), String> {
        let mut shared = if spec.is_null() { json!({}) } else { spec.clone() };
        if let Some(fields) = shared.as_object_mut().filter(|_| is_cluster_wide) {
            let reach: Reach = json::parse(&Value::Object(fields.clone()), "spec")?;
            reach.namespace_selector.unwrap_or_default().check("spec.namespaceSelector")?;
            fields.retain(|name, _| !matches!(name.as_str(), "namespaceSelector" | "overridable"));
        }
        let spec: JobPolicySpec = json::parse(&shared, "spec")?;
        spec.selector.unwrap_or_default().check("spec.selector")?;
        self.stuck_after =
            Duration::field(spec.stuck_after.as_ref(), "spec.stuckAfter")?.unwrap_or(DEFAULT_STUCK_AFTER);
        let budget = spec.max_free_retries.map(u32::try_from).transpose();
        self.max_free_retries = budget.map_err(|_| "spec.maxFreeRetries: it is negative")?;
        self.sidecars = spec.sidecars;
        let scope = format!("{}/{:?}", self.label, spec.mode);
        self.rules = spec.rules.map_or_else(|| recommended(&scope), |rules| rules::compile(&rules, &scope))?;
        self.mode = spec.mode;
        Ok(())
    }

    /// A pool's own rules, which are always enforced.
    pub fn of_pool(meta: Meta, spec: &Result<api::RunnerPoolSpec, String>) -> Self {
        let mut policy = Self { mode: Mode::Enforce, ..Self::empty(meta) };
        let defaults = json!([
            {"name": "rejected", "match": {"exitCodes": {"operator": "In", "values": [7]}}, "action": "Park"},
            {"name": "bad-spec", "match": {"classes": ["Spec"]}, "action": "Park"},
        ]);
        let compiled = spec.as_ref().map_err(String::clone).and_then(|spec| {
            Duration::field(spec.min_run_time.as_ref(), "spec.minRunTime")?;
            policy.stuck_after =
                Duration::field(spec.stuck_after.as_ref(), "spec.stuckAfter")?.unwrap_or(DEFAULT_STUCK_AFTER);
            policy.rules =
                spec.rules.as_ref().map_or_else(|| built_in(defaults, ""), |rules| rules::compile(rules, ""))?;
            Ok(())
        });
        Self { error: compiled.err(), ..policy }
    }

    /// The policy's own status, given the guards that it could apply to.
    pub fn report<'a>(&self, guards: impl Iterator<Item = &'a GuardStatus>, now: Time) -> PolicyStatus {
        let mut status = PolicyStatus { phases: Phase::ALL.map(|phase| (phase, 0)).into(), ..PolicyStatus::default() };
        for guard in guards.filter(|guard| guard.policy == self.label) {
            status.selected += 1;
            *status.phases.entry(guard.phase).or_default() += 1;
        }
        let mut conditions = Conditions::new(&self.status.conditions, self.generation, now);
        match &self.error {
            Some(error) => conditions.set(
                "Ready",
                false,
                "Invalid",
                format!("{error}. Until it is corrected, its workloads are only reported on"),
            ),
            None => conditions.set("Ready", true, "Valid", self.warning().unwrap_or_default()),
        }
        PolicyStatus { conditions: conditions.list, ..status }
    }

    pub fn warning(&self) -> Option<String> {
        let (rule, cause) = self.rules.iter().find_map(|rule| Some((rule, rule.unknown_causes().next()?)))?;
        Some(format!("Rule {:?} names the cause {cause:?}, which this version of jobwarden never finds", rule.name))
    }

    pub fn enforces(&self) -> bool {
        self.mode == Mode::Enforce
    }

    pub fn has_action(&self, action: Action) -> bool {
        self.rules.iter().any(|rule| rule.action == action)
    }

    /// Whether new Jobs are given the rule that makes a retry free.
    pub fn protects(&self) -> bool {
        self.enforces() && self.has_action(Action::Retry)
    }

    pub fn free_retry_budget(&self, pods_at_once: u32) -> u32 {
        self.max_free_retries.unwrap_or(pods_at_once.max(1).saturating_mul(FREE_RETRIES_PER_POD))
    }

    pub fn is_sidecar(&self, pod: &Pod, container: &Container) -> bool {
        let work = &pod.details().default_container;
        if pod.containers.iter().any(|other| other.name == *work) {
            return container.name != *work;
        }
        match &self.sidecars {
            Some(patterns) => patterns.iter().any(|pattern| glob::matches(pattern, &container.name)),
            None => WELL_KNOWN_SIDECARS.contains(&container.name.as_str()),
        }
    }

    fn selects(&self, workload: &Workload, namespace_labels: &Labels) -> bool {
        let own_namespace = &self.meta.key.namespace;
        (own_namespace.is_empty() || *own_namespace == workload.meta.key.namespace)
            && self.kinds.as_ref().is_none_or(|kinds| kinds.iter().any(|kind| kind == workload.kind().name()))
            && self.namespace_selector.as_ref().is_none_or(|selector| selector.selects(namespace_labels))
            && self.selector.selects(&workload.labels)
    }

    /// Whether it exempts this workload.
    pub fn spares(&self, workload: &Workload) -> bool {
        workload.ignored && !self.binding
    }
}

/// The one policy that applies to a workload, whether or not that is then spared.
pub fn select<'a>(
    policies: impl Iterator<Item = &'a Arc<Policy>>,
    workload: &Workload,
    namespace_labels: &Labels,
) -> Option<&'a Arc<Policy>> {
    policies.filter(|policy| policy.selects(workload, namespace_labels)).min_by_key(|policy| {
        let key = &policy.meta.key;
        (!policy.binding, key.kind != Kind::JobPolicy, Reverse(policy.priority), &key.name)
    })
}
