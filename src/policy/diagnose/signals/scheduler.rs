//! Whether the scheduler found nodes full, or forbidden because of the pods that are on them.

use std::sync::LazyLock;

use regex::Regex;

/// One of the reasons after `0/N nodes are available:`, with its count of nodes.
static REASON: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:: |, )([0-9]+) node\(s\) didn't ([^,.]+)").expect("it is a valid pattern"));

/// The scheduler ends its reasons with why neither DRA nor preemption helps, which says nothing new.
pub fn without_boilerplate(said: &str) -> &str {
    let ends = [" no new claims to deallocate", " preemption: "].into_iter().filter_map(|start| said.find(start));
    &said[..ends.min().unwrap_or(said.len())]
}

pub fn tells_of_no_room(said: &str) -> bool {
    ["Insufficient ", "Too many pods", "cannot allocate all claims", "exceed max volume count"]
        .iter()
        .any(|phrase| without_boilerplate(said).contains(phrase))
}

/// On how many nodes a rule between pods kept a pod off. The scheduler gives each node the first reason that it finds.
#[derive(Debug, Default, PartialEq)]
pub struct KeptOff {
    pub of_nodes: usize,
    /// No pod's end changes these: its pod affinity, and a spread over a label that the node lacks.
    pub for_good: usize,
    /// Its own anti-affinity or spread, which count the pods of its namespace.
    pub by_its_rules: usize,
    /// The anti-affinity of a pod in any namespace.
    pub by_others_rules: usize,
    /// The scheduler looks at these before it looks at a node's size.
    pub by_ports: usize,
}

impl KeptOff {
    pub fn of(said: &str) -> Self {
        let said = without_boilerplate(said);
        let total = said.strip_prefix("0/").and_then(|rest| rest.split(' ').next()?.parse().ok());
        let mut kept = Self { of_nodes: total.unwrap_or(0), ..Self::default() };
        for (_, [count, reason]) in REASON.captures_iter(said).map(|found| found.extract()) {
            let tally = match reason {
                "match pod affinity rules" | "match pod topology spread constraints (missing required label)" => {
                    &mut kept.for_good
                }
                "match pod anti-affinity rules" | "match pod topology spread constraints" => &mut kept.by_its_rules,
                "satisfy existing pods anti-affinity rules" => &mut kept.by_others_rules,
                "have free ports for the requested pod ports" => &mut kept.by_ports,
                _ => continue,
            };
            *tally = count.parse::<u32>().unwrap_or(0) as usize;
        }
        kept
    }

    pub fn nodes(&self) -> usize {
        self.for_good + self.by_its_rules + self.by_others_rules + self.by_ports
    }
}
