//! A policy's `progress`, checked and compiled.

use regex::Regex;

use super::rule::pattern;
use crate::api::{Duration, ProgressSpec, Seconds};

#[derive(Clone, Debug)]
pub struct ProgressTerms {
    pub timeout: Seconds,
    pub start_timeout: Option<Seconds>,
    pub min_timeout: Option<Seconds>,
    pub pattern: Option<Regex>,
    pub stop_pattern: Option<Regex>,
}

/// An error names the field.
pub fn timeout(written: &Duration, field: &str) -> Result<Seconds, String> {
    let seconds = Duration::field(Some(written), field)?.filter(|seconds| *seconds > 0);
    seconds.ok_or_else(|| format!("{field}: it must be at least 1s"))
}

impl ProgressTerms {
    pub(super) fn of(spec: &ProgressSpec) -> Result<Self, String> {
        let compile = |source: &Option<String>, field| {
            source.as_deref().map(pattern).transpose().map_err(|error| format!("spec.progress.{field}: {error}"))
        };
        let optional = |written: &Option<Duration>, field| written.as_ref().map(|it| timeout(it, field)).transpose();
        let timeout = timeout(&spec.timeout, "spec.progress.timeout")?;
        let min_timeout = optional(&spec.min_timeout, "spec.progress.minTimeout")?;
        if min_timeout >= Some(timeout) {
            return Err("spec.progress.minTimeout: it must be shorter than timeout".into());
        }
        Ok(Self {
            timeout,
            start_timeout: optional(&spec.start_timeout, "spec.progress.startTimeout")?,
            min_timeout,
            pattern: compile(&spec.pattern, "pattern")?,
            stop_pattern: compile(&spec.stop_pattern, "stopPattern")?,
        })
    }

    /// Whether what the lines say matters, and not only that there are any.
    pub fn has_patterns(&self) -> bool {
        self.pattern.is_some() || self.stop_pattern.is_some()
    }
}
