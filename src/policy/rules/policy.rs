//! A policy, checked and compiled.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::{
    mistakes,
    progress::ProgressTerms,
    rule::{self, EVERY_KIND, Rule},
    unreachable,
};
use crate::{
    api::{self, Duration, JobPolicySpec, LabelSelector, Mode, PolicyStatus, Reach, RuleAction, Seconds, Text, Time},
    json,
    policy::{Cause, glob},
    records::{Container, ContainerKind, Kind, Meta, Pod, Workload, unknown_kind},
};

const DEFAULT_STUCK_AFTER: Seconds = 60;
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
    "airflow-xcom-sidecar",
];

/// What this installation may do to workloads and pods.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Authority {
    #[default]
    AsPoliciesSay,
    /// The same, but no webhook is served, so no pod that fails is retried for free.
    WithoutWebhooks,
    /// `--audit-only`: every policy is in `Audit`, and not even an earlier action is finished or undone.
    AuditOnly,
}

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub meta: Meta,
    pub generation: i64,
    pub status: PolicyStatus,
    /// When it was created or last edited. It has no say over a failure before that.
    pub since: Time,
    /// `Kind/name`, as guards show it.
    pub label: Text,
    /// An invalid policy keeps its workloads, so that they do not fall to a harsher one, but has no rules.
    pub error: Option<String>,
    /// In a rule that can never match as it was meant to. The other rules go on, but no later one fails or parks.
    pub mistake: Option<String>,
    /// Of a rule that an earlier one leaves nothing to match.
    pub unreachable_rule: Option<String>,
    /// The names of its receivers.
    pub notify: Vec<Text>,
    mode: Mode,
    pub stuck_after: Seconds,
    /// How long its guards outlive their workloads.
    pub keep_for: Option<Seconds>,
    pub success_within: Option<Seconds>,
    pub rules: Vec<Rule>,
    pub progress: Option<Arc<ProgressTerms>>,
    pub(super) selector: LabelSelector,
    pub(super) namespace_selector: Option<LabelSelector>,
    kinds: Option<Vec<String>>,
    /// A field that names a kind that is not known, and that name. It may yet be declared, so the rules stay in force.
    unknown_kind: Option<(String, String)>,
    /// Whether `kinds` leaves out one that a policy with no `kinds` selects.
    omits_a_kind: bool,
    pub(super) priority: i32,
    /// It is not `overridable`.
    pub(super) binding: bool,
    max_free_retries: Option<u32>,
    sidecars: Option<Vec<String>>,
}

fn built_in(rules: Value, scope: &str) -> Result<Vec<Rule>, String> {
    rule::compile(&json::parse::<Vec<api::Rule>>(&rules, "rules")?, scope)
}

fn recommended(scope: &str) -> Result<Vec<Rule>, String> {
    let rules = json!([
        {"name": "lost-node", "match": {"causes": ["NodeLost"]}, "action": "Retry"},
        {"name": "infrastructure", "match": {"classes": ["Infrastructure"]}, "action": "Retry"},
    ]);
    let mut rules = built_in(rules, scope)?;
    for rule in &mut rules {
        rule.is_recommended = true;
    }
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

    /// From a `JobPolicy` or a `ClusterJobPolicy`. `selectable` are the kinds that are known.
    pub fn new(meta: Meta, object: &Value, selectable: &[Kind]) -> Self {
        let spec = &object["spec"];
        let selector =
            |value: &Value| json::parse::<LabelSelector>(value, "").ok().filter(|selector| selector.check("").is_ok());
        let is_cluster_wide = meta.key.kind == Kind::CLUSTER_JOB_POLICY;
        // What it selects is read leniently, and what cannot be read selects everything.
        let mut policy = Self {
            generation: object["metadata"]["generation"].as_i64().unwrap_or_default(),
            status: json::parse(&object["status"], "").unwrap_or_default(),
            selector: selector(&spec["selector"]).unwrap_or_default(),
            namespace_selector: if is_cluster_wide { selector(&spec["namespaceSelector"]) } else { None },
            kinds: json::parse(&spec["kinds"], "").unwrap_or_default(),
            notify: json::parse(&spec["notify"], "").unwrap_or_default(),
            priority: json::parse(&spec["priority"], "").unwrap_or_default(),
            binding: is_cluster_wide && spec["overridable"] == false,
            ..Self::empty(meta)
        };
        policy.omits_a_kind = selectable.iter().any(|kind| *kind != Kind::POD && !policy.selects_kind(*kind));
        policy.error = policy.compile(spec, selectable).err();
        policy
    }

    fn compile(&mut self, spec: &Value, selectable: &[Kind]) -> Result<(), String> {
        let mut shared = if spec.is_null() { json!({}) } else { spec.clone() };
        // A dump may hold a policy that an earlier release stored. The API server drops this field from it too.
        if let Some(fields) = shared.as_object_mut().filter(|_| self.meta.version > 0) {
            fields.remove("editJobs");
        }
        if self.meta.key.kind == Kind::CLUSTER_JOB_POLICY
            && let Some(fields) = shared.as_object_mut()
        {
            let reach: Reach = json::parse(&Value::Object(fields.clone()), "spec")?;
            reach.namespace_selector.unwrap_or_default().check("spec.namespaceSelector")?;
            fields.retain(|name, _| !matches!(name.as_str(), "namespaceSelector" | "overridable"));
        }
        let spec: JobPolicySpec = json::parse(&shared, "spec")?;
        spec.selector.unwrap_or_default().check("spec.selector")?;
        let mut kinds = spec.kinds.unwrap_or_default();
        kinds.retain(|name| name != EVERY_KIND);
        self.unknown_kind = unknown_kind(&kinds, selectable).map(|(_, name)| ("spec.kinds".into(), name.clone()));
        self.stuck_after =
            Duration::field(spec.stuck_after.as_ref(), "spec.stuckAfter")?.unwrap_or(DEFAULT_STUCK_AFTER);
        self.keep_for = Duration::field(spec.keep_for.as_ref(), "spec.keepFor")?.filter(|length| *length > 0);
        let success_within = Duration::field(spec.success_within.as_ref(), "spec.successWithin")?;
        self.success_within = success_within.filter(|length| *length > 0);
        let budget = spec.max_free_retries.map(u32::try_from).transpose();
        self.max_free_retries = budget.map_err(|_| "spec.maxFreeRetries: it is negative")?;
        self.sidecars = spec.sidecars;
        let progress = spec.progress.as_ref().map(ProgressTerms::of).transpose()?;
        let scope = format!("{}/{}", self.label, spec.mode);
        self.rules = rule::compile(spec.rules.as_deref().unwrap_or_default(), &scope)?;
        if spec.include_recommended.unwrap_or(spec.rules.is_none()) {
            self.rules.extend(recommended(&scope)?);
            rule::make_names_unique(&mut self.rules);
        }
        self.unreachable_rule = unreachable::warning(&self.rules, self.stuck_after);
        for (at, rule) in self.rules.iter().enumerate() {
            if let Some((_, name)) = unknown_kind(&Vec::from_iter(rule.named_kinds().cloned()), selectable) {
                self.unknown_kind.get_or_insert((format!("spec.rules[{at}].match.kinds"), name.clone()));
            }
        }
        self.mistake = mistakes::contain(&spec.rules.unwrap_or_default(), &mut self.rules, progress.is_some());
        (self.mode, self.progress) = (spec.mode, progress.map(Arc::new));
        Ok(())
    }

    /// A pool's own rules, which are always enforced.
    pub fn of_pool(pool: &Workload, spec: Result<&api::RunnerPoolSpec, &String>) -> Self {
        let mut policy = Self { mode: Mode::Enforce, generation: pool.generation, ..Self::empty(pool.meta.clone()) };
        let defaults = json!([
            {"name": "rejected", "match": {"exitCodes": {"operator": "In", "values": [7]}}, "action": "Park"},
            {"name": "bad-spec", "match": {"classes": ["Spec"]}, "action": "Park"},
        ]);
        let compiled = spec.map_err(String::clone).and_then(|spec| {
            Duration::field(spec.min_run_time.as_ref(), "spec.minRunTime")?;
            policy.stuck_after =
                Duration::field(spec.stuck_after.as_ref(), "spec.stuckAfter")?.unwrap_or(DEFAULT_STUCK_AFTER);
            let mut for_next_pods =
                spec.rules.iter().flatten().enumerate().filter_map(|(at, it)| Some((at, it.field_for_next_pod()?)));
            if let Some((at, field)) = for_next_pods.next() {
                return Err(format!("spec.rules[{at}].{field}: a pool's pods are always made as its template says"));
            }
            for (at, rule) in spec.rules.iter().flatten().enumerate() {
                if let Some(field) = rule.field_for_retry().or(rule.mode.map(|_| "mode")) {
                    return Err(format!("spec.rules[{at}].{field}: it is only for the rules of a policy"));
                }
            }
            policy.rules =
                spec.rules.as_ref().map_or_else(|| built_in(defaults, ""), |rules| rule::compile(rules, ""))?;
            policy.mistake = mistakes::contain(spec.rules.as_deref().unwrap_or_default(), &mut policy.rules, false);
            Ok(())
        });
        Self { error: compiled.err(), ..policy }
    }

    pub(super) fn selects_kind(&self, kind: Kind) -> bool {
        match &self.kinds {
            Some(names) => names.iter().any(|name| name == EVERY_KIND || kind.is_named(name)),
            None => kind != Kind::POD,
        }
    }

    /// Whether it may fail or park a workload of a kind that it selects.
    pub fn may_stop(&self, kind: Kind) -> bool {
        self.kinds.is_some() || kind.stopped_by_default
    }

    /// Of a kind that is misspelt, or has yet to be declared.
    pub fn warning(&self) -> Option<String> {
        let (field, name) = self.unknown_kind.as_ref()?;
        Some(format!("{field} names \"{name}\", which is neither bundled nor declared by a WorkloadKind"))
    }

    /// What `Ready` says of `mistake`.
    pub fn mistake_and_effect(&self) -> Option<String> {
        let mistake = self.mistake.as_ref()?;
        Some(format!("{mistake}. Until it is corrected, Fail and Park in later rules only report. All else applies"))
    }

    pub fn mode_under(&self, authority: Authority) -> Mode {
        match authority {
            Authority::AsPoliciesSay | Authority::WithoutWebhooks => self.mode,
            Authority::AuditOnly => Mode::Audit,
        }
    }

    /// Whether it only reports, and comes before every other policy for every workload.
    pub fn pauses_all(&self) -> bool {
        let is_everything = |selector: &LabelSelector| *selector == LabelSelector::default();
        let selects_all = is_everything(&self.selector) && self.namespace_selector.as_ref().is_none_or(is_everything);
        self.binding && self.priority == i32::MAX && self.mode == Mode::Audit && selects_all && !self.omits_a_kind
    }

    /// Whether it selects every workload of this kind within its reach.
    pub fn selects_all_of(&self, kind: Kind) -> bool {
        self.selects_kind(kind) && self.selector == LabelSelector::default()
    }

    pub fn has_rules_on_trial(&self) -> bool {
        self.rules.iter().any(|rule| rule.is_on_trial)
    }

    pub fn rules_in_force(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(|rule| !rule.is_on_trial)
    }

    /// The policy that has nothing but the recommended rules.
    pub fn recommended() -> &'static Self {
        static RECOMMENDED: LazyLock<Policy> =
            LazyLock::new(|| Policy { rules: recommended("").unwrap_or_default(), ..Policy::none().clone() });
        &RECOMMENDED
    }

    /// The `Retry` rule that a pod's mark names.
    pub fn retry_rule(&self, name: &Text) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.name == *name && rule.action == RuleAction::Retry)
    }

    /// The `Retry` rule that is reached by the next failure that has this cause, in a workload of these kinds.
    pub fn retrying_rule(&self, cause: Cause, kinds: &[Kind]) -> Option<&Rule> {
        let mut rules =
            self.rules_in_force().filter(|it| it.count == 1 && it.is_for(kinds) && it.may_match_failure(cause));
        let deciding = rules.find(|rule| rule.action == RuleAction::Retry || rule.goes_by_name_alone());
        deciding.filter(|rule| rule.action == RuleAction::Retry)
    }

    pub fn enlarges_pods(&self) -> bool {
        self.rules.iter().any(|rule| rule.more_memory.is_some())
    }

    pub fn keeps_nodes(&self) -> bool {
        self.rules_in_force().any(|rule| rule.keep_node)
    }

    /// The first `moreMemory` that is in force.
    pub fn growth(&self) -> Option<rule::Growth> {
        self.rules_in_force().find_map(|rule| rule.more_memory)
    }

    pub fn has_action(&self, action: RuleAction) -> bool {
        self.rules_in_force().any(|rule| rule.action == action)
    }

    pub fn free_retry_budget(&self, pods_at_once: u32) -> u32 {
        self.max_free_retries.unwrap_or(pods_at_once.max(1).saturating_mul(FREE_RETRIES_PER_POD))
    }

    /// The containers that do a pod's work: neither init containers nor sidecars.
    pub fn work_of<'a>(&self, pod: &'a Pod) -> impl Iterator<Item = &'a Container> {
        pod.containers.iter().filter(|it| it.kind == ContainerKind::Main && !self.is_sidecar(pod, it))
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
}
