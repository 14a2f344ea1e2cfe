//! One rule, checked and compiled, and whether it matches a finding.

use std::collections::HashSet;

use regex::{Regex, RegexBuilder};

use crate::{
    api::{
        self, ActionState, ActionStatus, Duration, Fallback, MAX_PATTERN_LENGTH, MAX_PATTERNS, MAX_RULES, Match, Mode,
        MoreMemory, Quantity, RuleAction, Seconds, SetOperator, Text, Truth,
    },
    policy::{Cause, Finding, glob},
    records::{Container, Kind, Pod, State},
};

pub(super) const EVERY_KIND: &str = "*";
const DEFAULT_PERCENT: i32 = 50;
const MAX_COMPILED_PATTERN_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct Rule {
    pub name: Text,
    pub action: RuleAction,
    /// Its `for`.
    pub r#for: Option<Seconds>,
    pub count: u32,
    /// Changes with the rule, its policy and its mode.
    pub id: u64,
    pub(super) is_recommended: bool,
    avoid_node: Option<bool>,
    pub keep_node: bool,
    pub more_memory: Option<Growth>,
    pub max_retries: Option<u32>,
    pub(super) otherwise: Option<RuleAction>,
    /// Its own `mode` is `Audit`, so it decides nothing.
    pub is_on_trial: bool,
    pub(super) criteria: Match,
    patterns: Vec<Regex>,
    output_patterns: Vec<Regex>,
}

/// A rule's `moreMemory`.
#[derive(Clone, Copy, Debug)]
pub struct Growth {
    pub percent: u16,
    pub max: Quantity,
    pub limit_only: bool,
}

impl Growth {
    fn of(written: &MoreMemory, criteria: &Match) -> Result<Self, String> {
        if criteria.causes.as_ref().is_some_and(|causes| causes.iter().all(|it| it != Cause::OutOfMemory.name())) {
            return Err("moreMemory: it is for OutOfMemory, which match.causes lacks".into());
        }
        let max: Quantity = written.max.parse().map_err(|error| format!("moreMemory.max: {error}"))?;
        if max < Quantity::of_bytes(1 << 20) {
            return Err(format!("moreMemory.max: {} is under 1Mi. Give it a unit, such as Gi", written.max));
        }
        let percent =
            u16::try_from(written.percent.unwrap_or(DEFAULT_PERCENT)).ok().filter(|it| (1..=1000).contains(it));
        let percent = percent.ok_or("moreMemory.percent: it must be from 1 to 1000")?;
        Ok(Self { percent, max, limit_only: written.limit_only == Some(true) })
    }
}

/// An error names the field at fault.
pub fn compile(rules: &[api::Rule], scope: &str) -> Result<Vec<Rule>, String> {
    if rules.len() > MAX_RULES {
        return Err(format!("spec.rules: there are {}, and at most {MAX_RULES} are allowed", rules.len()));
    }
    let compile = |(index, rule)| Rule::new(rule, index, scope).map_err(|error| format!("spec.rules[{index}].{error}"));
    let mut rules = rules.iter().enumerate().map(compile).collect::<Result<Vec<_>, _>>()?;
    make_names_unique(&mut rules);
    Ok(rules)
}

/// A pod's mark and a parked workload name their rule. So a rule whose name is taken gets its position added.
pub(super) fn make_names_unique(rules: &mut [Rule]) {
    let mut taken = HashSet::new();
    for (index, rule) in rules.iter_mut().enumerate() {
        while !taken.insert(rule.name.clone()) {
            rule.name = format!("{}-{}", rule.name, index + 1).into();
        }
    }
}

fn patterns(field: &str, sources: &Option<Vec<String>>) -> Result<Vec<Regex>, String> {
    let sources = sources.as_deref().unwrap_or_default();
    if sources.len() > MAX_PATTERNS {
        return Err(format!("match.{field}: at most {MAX_PATTERNS} are allowed"));
    }
    let compile = |(at, source): (_, &String)| pattern(source).map_err(|error| format!("match.{field}[{at}]: {error}"));
    sources.iter().enumerate().map(compile).collect()
}

/// Tries each pattern on the text as it is, and with its line breaks turned into spaces.
fn any_matches(patterns: &[Regex], text: &str) -> bool {
    let on_one_line = text.replace('\n', " ");
    patterns.iter().any(|pattern| pattern.is_match(text) || pattern.is_match(&on_one_line))
}

pub(super) fn pattern(source: &str) -> Result<Regex, String> {
    if source.len() > MAX_PATTERN_LENGTH {
        return Err(format!("it is longer than {MAX_PATTERN_LENGTH} bytes"));
    }
    let mut builder = RegexBuilder::new(source);
    builder.size_limit(MAX_COMPILED_PATTERN_BYTES).dfa_size_limit(MAX_COMPILED_PATTERN_BYTES);
    let explain = |error: regex::Error| {
        format!("\"{source}\" is not a usable pattern: {}", error.to_string().lines().last().unwrap_or_default())
    };
    builder.build().map_err(explain)
}

/// A field that is absent matches everything.
fn any<T>(list: &Option<Vec<T>>, test: impl Fn(&T) -> bool) -> bool {
    list.as_ref().is_none_or(|list| list.iter().any(test))
}

impl Rule {
    fn new(rule: &api::Rule, index: usize, scope: &str) -> Result<Self, String> {
        let written = serde_json::to_value(&rule.r#match).map_err(|error| error.to_string())?;
        let fields = written.as_object().filter(|fields| !fields.is_empty()).ok_or("match: it is empty")?;
        if fields.keys().all(|name| name == "kinds") {
            return Err("match: kinds only narrows the other fields, and there are none".into());
        }
        if let Some((name, _)) =
            fields.iter().find(|(_, value)| value.get("values").unwrap_or(value).as_array().is_some_and(Vec::is_empty))
        {
            return Err(format!("match.{name}: it is empty"));
        }
        if let Some(field) = rule.field_for_retry().filter(|_| rule.action != RuleAction::Retry) {
            return Err(format!("{field}: it is only for the action Retry"));
        }
        let lacks_disrupted = |causes: &Vec<String>| causes.iter().all(|it| it != Cause::Disrupted.name());
        if rule.keep_node == Some(true) && rule.r#match.causes.as_ref().is_some_and(lacks_disrupted) {
            return Err("keepNode: it is for Disrupted, which match.causes lacks".into());
        }
        let name = rule.name.clone().unwrap_or_else(|| format!("rule-{}", index + 1));
        // Streaks are stored under this digest, so its input may never change.
        let count = rule.count.map_or("None".into(), |count| format!("Some({count})"));
        let is_on_trial = rule.mode == Some(Mode::Audit);
        let trial = if is_on_trial { "/Audit" } else { "" };
        Ok(Self {
            id: api::digest(format!("{scope}/{name}/{}/{count}/{written}{trial}", rule.action)),
            name: name.into(),
            action: rule.action,
            r#for: Duration::field(rule.r#for.as_ref(), "for")?,
            count: u32::try_from(rule.count.unwrap_or(1))
                .ok()
                .filter(|count| *count > 0)
                .ok_or("count: it must be at least 1")?,
            is_recommended: false,
            avoid_node: rule.avoid_node,
            keep_node: rule.keep_node == Some(true),
            more_memory: rule.more_memory.as_ref().map(|it| Growth::of(it, &rule.r#match)).transpose()?,
            max_retries: rule.max_retries.map(u32::try_from).transpose().map_err(|_| "maxRetries: it is negative")?,
            otherwise: rule.otherwise.map(|it| if it == Fallback::Fail { RuleAction::Fail } else { RuleAction::Park }),
            is_on_trial,
            criteria: rule.r#match.clone(),
            patterns: patterns("messagePatterns", &rule.r#match.message_patterns)?,
            output_patterns: patterns("outputPatterns", &rule.r#match.output_patterns)?,
        })
    }

    /// What came of it, as the guard shows that.
    pub fn status(&self, outcome: ActionState, message: impl Into<Text>) -> ActionStatus {
        ActionStatus { action: self.action, rule: self.name.clone(), outcome, message: message.into() }
    }

    /// The same, where `Enforce` would have taken the action.
    pub fn audited(&self) -> ActionStatus {
        let what = if self.is_on_trial { "rule" } else { "policy" };
        let message = format!("Would {} under Enforce. Nothing was done, since the {what} is in Audit", self.action);
        self.status(ActionState::Audited, message)
    }

    /// The same rule with the action of its `otherwise`.
    pub fn fallback(&self) -> Option<Self> {
        Some(Self { action: self.otherwise?, otherwise: None, ..self.clone() })
    }

    /// What `Memory::retries_by_rule` knows it by.
    pub fn key(&self) -> Text {
        format!("{:x}", self.id).into()
    }

    /// Whether its retry of a pod with this cause keeps later pods off that pod's node.
    pub fn avoids_node(&self, cause: Cause) -> bool {
        use Cause::*;
        self.avoid_node.unwrap_or(matches!(cause, NodeRejectedPod | NodeCannotStartPod | NodePressure | HardwareFault))
    }

    /// Whether it says `avoidNode: false`.
    pub fn never_avoids_nodes(&self) -> bool {
        self.avoid_node == Some(false)
    }

    fn lists(&self, cause: Cause) -> bool {
        self.criteria.causes.iter().flatten().any(|name| name == cause.name())
    }

    /// Whether a user's rule lists this cause in `match.causes`. The recommended rules do not count.
    pub fn names(&self, cause: Cause) -> bool {
        !self.is_recommended && self.lists(cause)
    }

    /// An inferred or refined cause is found beside the finding that it explains, so only a rule that names it may act.
    pub fn only_reports(&self, finding: &Finding) -> bool {
        (finding.cause.is_inferred() || finding.cause.refines().is_some())
            && !finding.failed
            && !self.names(finding.cause)
    }

    /// Causes that this version does not have. The set is open, so they are no error, but they may be typos.
    pub fn unknown_causes(&self) -> impl Iterator<Item = &String> {
        self.criteria.causes.iter().flatten().filter(|name| Cause::named(name).is_none())
    }

    /// Whether its `classes` and `causes` let it match a pod that has failed for this cause.
    pub fn may_match_failure(&self, cause: Cause) -> bool {
        any(&self.criteria.classes, |class| *class == cause.class())
            && any(&self.criteria.causes, |name| name == cause.name() || name == cause.unrefined().name())
    }

    /// Whether it asks for nothing but a class or a cause.
    pub fn goes_by_name_alone(&self) -> bool {
        let Match { kinds, classes, causes, .. } = self.criteria.clone();
        self.criteria == Match { kinds, classes, causes, ..Match::default() }
    }

    /// The entries of its `match.kinds`, but for `*`.
    pub(super) fn named_kinds(&self) -> impl Iterator<Item = &String> {
        self.criteria.kinds.iter().flatten().filter(|name| *name != EVERY_KIND)
    }

    pub fn names_kind(&self, kind: Kind) -> bool {
        self.named_kinds().any(|name| kind.is_named(name))
    }

    pub fn is_for(&self, kinds: &[Kind]) -> bool {
        any(&self.criteria.kinds, |name| name == EVERY_KIND || kinds.iter().any(|kind| kind.is_named(name)))
    }

    /// Leaves `for` and `count` to the evaluator.
    pub fn matches(&self, finding: &Finding, kinds: &[Kind]) -> bool {
        let criteria = &self.criteria;
        let pod = finding.pod.as_deref();
        let by_name = criteria.classes.is_some() || criteria.causes.is_some();
        self.is_for(kinds)
            && (by_name || !finding.cause.is_waiting())
            // The recommended rules leave a blocked pod alone, unless its node is lost.
            && (finding.failed || !self.is_recommended || self.lists(finding.cause))
            && any(&criteria.classes, |class| *class == finding.cause.class())
            && any(&criteria.causes, |name| name == finding.cause.name() || finding.failed && name == finding.cause.unrefined().name())
            && any(&criteria.roles, |role| pod.is_some_and(|pod| pod.role.eq_ignore_ascii_case(role)))
            && any(&criteria.pod_reasons, |pattern| {
                pod.map(|pod| &pod.details().reason)
                    .is_some_and(|reason| !reason.is_empty() && glob::matches(pattern, reason))
            })
            && any(&criteria.pod_conditions, |wanted| {
                pod.and_then(|pod| pod.condition(&wanted.r#type)) == Some(wanted.status.unwrap_or(Truth::True))
            })
            && self.matches_a_container(finding)
            && (self.patterns.is_empty() || said(finding).any(|text| any_matches(&self.patterns, text)))
            && (self.output_patterns.is_empty() || self.matches_output(finding))
    }

    fn matches_output(&self, finding: &Finding) -> bool {
        let at_fault = finding.pod.iter().flat_map(|pod| &pod.containers).filter(|it| it.name == finding.container);
        let exits = at_fault.filter(|it| !it.is_running()).filter_map(Container::latest_exit);
        let mut texts = exits.filter(|exit| exit.code != 0).flat_map(|exit| {
            let last = exit.last_lines.as_ref().map(|last| last.lines.as_str());
            [Some(exit.message.as_str()), exit.log.as_deref(), last].into_iter().flatten()
        });
        texts.any(|text| !text.is_empty() && any_matches(&self.output_patterns, text))
    }

    fn matches_a_container(&self, finding: &Finding) -> bool {
        let Match { containers, container_reasons, exit_codes, .. } = &self.criteria;
        let by_state = container_reasons.is_some() || exit_codes.is_some();
        let matches = |container: &Container| {
            let (waiting, exit) = match &container.state {
                State::Waiting(note) => (Some(&note.reason), container.last_exit.as_deref()),
                _ => (None, container.exit()),
            };
            let code = exit.map(|exit| exit.code).filter(|code| *code != 0);
            let reasons = || waiting.into_iter().chain(exit.map(|exit| &exit.reason));
            (by_state || container.name == finding.container || code.is_some())
                && any(containers, |name| container.name == name.as_str())
                && any(container_reasons, |pattern| reasons().any(|reason| glob::matches(pattern, reason)))
                && exit_codes.as_ref().is_none_or(|codes| {
                    code.is_some_and(|code| codes.values.contains(&code) == (codes.operator == SetOperator::In))
                })
        };
        if !by_state && containers.is_none() {
            return true;
        }
        !self.would_blame_the_victim(finding)
            && finding.pod.as_ref().is_some_and(|pod| pod.containers.iter().any(matches))
    }

    /// How a container exits when its pod is taken away says nothing of the workload, unless the rule is about that.
    fn would_blame_the_victim(&self, finding: &Finding) -> bool {
        let Match { classes, causes, pod_reasons, pod_conditions, .. } = &self.criteria;
        let names_why = classes.is_some() || causes.is_some() || pod_reasons.is_some() || pod_conditions.is_some();
        self.action.is_on_workload() && finding.cause.takes_pod_away() && !names_why
    }
}

/// Kubernetes' own words, not ours: a pattern must not match the advice in our message.
fn said(finding: &Finding) -> impl Iterator<Item = &Text> {
    fn of_pod(pod: &Pod) -> impl Iterator<Item = &Text> {
        let containers = pod.containers.iter().filter_map(|container| match &container.state {
            State::Waiting(note) => Some(&note.message),
            _ => container.exit().map(|exit| &exit.message),
        });
        containers.chain([&pod.details().message])
    }
    finding.pod.as_deref().into_iter().flat_map(of_pod).chain([&finding.raw]).filter(|text| !text.is_empty())
}
