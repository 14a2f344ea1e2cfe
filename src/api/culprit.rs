//! The pod that the rest of its gang was waiting for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Text, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Culprit {
    /// The pod.
    pub pod: Text,
    /// Its node.
    pub node: Text,
    /// When it was named.
    pub time: Time,
    /// `NoProgress` for a hang. For a collective timeout, the cause with which its peers failed.
    pub cause: Text,
    /// How it stands out: it `LagsInSequence` of NCCL's collectives, it alone `PrintedNoTimeout`, or it `WentSilentFirst`.
    pub evidence: CulpritEvidence,
    /// What shows that: a line of its own log if it has one, and then one of each of up to three peers.
    pub lines: Vec<QuotedLine>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum CulpritEvidence {
    LagsInSequence,
    PrintedNoTimeout,
    WentSilentFirst,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct QuotedLine {
    /// The pod that printed it.
    pub pod: Text,
    /// The line.
    pub text: Text,
}

impl Culprit {
    /// It quotes no output, so a receiver may be told.
    pub fn sentence(&self) -> String {
        let how = match self.evidence {
            CulpritEvidence::LagsInSequence => "never began the collective that timed out",
            CulpritEvidence::PrintedNoTimeout => "alone printed no timeout",
            CulpritEvidence::WentSilentFirst => "went silent first",
        };
        format!("The others were waiting for pod \"{}\" (node \"{}\"), which {how}", self.pod, self.node)
    }
}
