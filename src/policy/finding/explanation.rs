//! The parts of a finding's message. They become a sentence only where one is stored: in a status, an Event or a mark.

use std::{borrow::Cow, fmt, sync::LazyLock};

use regex::Regex;

use crate::api::Text;

/// The most of what Kubernetes said that goes into our message.
const MAX_QUOTED: usize = 700;
const MAX_INDEX_BYTES: usize = 200;

/// These would push the error out of what is quoted.
static JAVA_FRAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[ \n]+at [A-Za-z0-9_$./<>]+\([A-Za-z0-9_$.: ]*\)").expect("it is a valid pattern"));

/// It reads `<context>Pod "p" (container "c", node "n") <what>: <quoted>. <fix>`, less the parts that are empty.
#[derive(Clone, Debug, Default)]
pub struct Explanation {
    /// The innermost first.
    pub context: Vec<Context>,
    pub place: Option<Place>,
    pub what: String,
    pub quoted: String,
    /// What it quotes is something that a container wrote.
    pub quotes_output: bool,
    pub fix: Cow<'static, str>,
    /// It is what the guard of a failed workload has stored, and so has its context already.
    pub is_settled: bool,
}

#[derive(Clone, Debug)]
pub struct Place {
    pub pod: Text,
    pub container: Text,
    pub node: Text,
}

/// What a finding about a pod or a run means for the whole workload.
#[derive(Clone, Debug)]
pub enum Context {
    Run(Text),
    FailedRun(Text),
    RunInTheWay(Text),
    FailedIndexes(Text),
    DeadlinePassed,
    Stopping,
    ToldToStop(Text),
    NotRetried(Text),
    Remade,
    NotReplaced,
    PodRunsOn,
    Unchanged,
}

impl Explanation {
    pub fn new(what: impl Into<String>, quoted: &str, fix: impl Into<Cow<'static, str>>) -> Self {
        Self { what: what.into(), quoted: quoted.into(), fix: fix.into(), ..Self::default() }
    }

    /// Adds to what it quotes, unless it has that already.
    pub fn quote_too(&mut self, more: &str) {
        // An Event often repeats a status, after its reason.
        let gist = more.split_once(": ").map_or(more, |(_, rest)| rest).trim_end_matches(['.', ' ']);
        if !self.quoted.contains(gist) && !self.what.contains(gist) {
            let stop = if self.quoted.is_empty() { "" } else { ". " };
            self.quoted = format!("{}{stop}{more}", self.quoted.trim_end_matches(['.', ' ']));
        }
    }

    pub fn within(mut self, context: Context) -> Self {
        self.context.push(context);
        self
    }
}

impl From<String> for Explanation {
    fn from(what: String) -> Self {
        Self { what, ..Self::default() }
    }
}

impl From<&str> for Explanation {
    fn from(what: &str) -> Self {
        what.to_owned().into()
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.context.iter().rev().try_for_each(|context| context.fmt(f))?;
        self.place.iter().try_for_each(|place| place.fmt(f))?;
        let quoted = JAVA_FRAME.replace_all(&self.quoted, "").replace('\n', " ");
        let quoted = Text::abridge(quoted.trim_end_matches(['.', ' ']), MAX_QUOTED);
        let colon = if quoted.is_empty() { "" } else { ": " };
        let stop = if self.fix.is_empty() { "" } else { ". " };
        write!(f, "{}{colon}{quoted}{stop}{}", self.what, self.fix)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pod, container, node } = self;
        match (container.is_empty(), node.is_empty()) {
            (true, true) => write!(f, "Pod \"{pod}\" "),
            (true, false) => write!(f, "Pod \"{pod}\" (node \"{node}\") "),
            (false, true) => write!(f, "Pod \"{pod}\" (container \"{container}\") "),
            (false, false) => write!(f, "Pod \"{pod}\" (container \"{container}\", node \"{node}\") "),
        }
    }
}

impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run(name) => write!(f, "Run \"{name}\": "),
            Self::FailedRun(name) => write!(f, "Run \"{name}\" failed: "),
            Self::RunInTheWay(name) => write!(f, "Run \"{name}\" keeps the next from starting: "),
            Self::FailedIndexes(all) => write!(f, "These indexes failed: {}. ", Text::abridge(all, MAX_INDEX_BYTES)),
            Self::DeadlinePassed => write!(f, "Its deadline passed while it was blocked. "),
            Self::Stopping => write!(f, "It was told to stop, and what it runs on its way out is blocked. "),
            Self::ToldToStop(said) => write!(f, "Someone told it to stop ({}). ", Text::abridge(said, MAX_INDEX_BYTES)),
            Self::NotRetried(why) => write!(f, "It was not retried: {why}. "),
            Self::Remade => write!(f, "A pod is made again and again, and fails the same way each time. "),
            Self::PodRunsOn => {
                write!(f, "A container has failed, and is not retried while the rest of its pod runs on. ")
            }
            Self::Unchanged => write!(f, "Nothing has changed for over an hour. "),
            Self::NotReplaced => write!(f, "Its operator has neither replaced a failed pod nor failed the workload. "),
        }
    }
}
