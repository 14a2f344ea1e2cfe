//! Finds out whether nodes are alive, by whether their Leases change. That needs no clock, and no watch of every Lease.

use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

use futures::future::try_join_all;
use kube::api::ListParams;

use crate::{
    api::Text,
    client::{Cluster, Error},
    records::{Kind, Scope},
};

const NAMESPACE: &str = "kube-node-lease";
/// For more nodes than this, one list of all Leases is cheaper than a request for each.
const MAX_READ_BY_NAME: usize = 10;
const BETWEEN_READS: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Leases {
    /// The version at the first read, by node.
    first_seen: HashMap<Text, u64>,
    answered: BTreeSet<Text>,
    last_read: Option<Instant>,
}

impl Leases {
    /// Whether each node has renewed its Lease since this was first asked about it. A node with no Lease cannot be asked.
    pub async fn have_all_changed(&mut self, nodes: &BTreeSet<Text>, cluster: &Cluster) -> Result<bool, Error> {
        let silent: Vec<_> = nodes.difference(&self.answered).cloned().collect();
        if !silent.is_empty() && self.last_read.is_none_or(|time| time.elapsed() >= BETWEEN_READS) {
            self.last_read = Some(Instant::now());
            let versions = read(&silent, cluster).await?;
            for node in silent {
                let is_unchanged = |version: &u64| self.first_seen.entry(node.clone()).or_insert(*version) == version;
                if !versions.get(&node).is_some_and(is_unchanged) {
                    self.answered.insert(node);
                }
            }
        }
        Ok(nodes.is_subset(&self.answered))
    }
}

async fn read(nodes: &[Text], cluster: &Cluster) -> Result<HashMap<Text, u64>, Error> {
    let by_name = |node: &Text| ListParams::default().fields(&format!("metadata.name={node}"));
    let from_the_servers_cache = ListParams::default().match_any();
    let selectors =
        if nodes.len() > MAX_READ_BY_NAME { vec![from_the_servers_cache] } else { nodes.iter().map(by_name).collect() };
    let scope = Scope::Namespace(NAMESPACE.into());
    let lists = try_join_all(selectors.into_iter().map(|each| cluster.list(Kind::LEASE, &scope, each))).await?;
    Ok(lists.iter().flatten().map(|lease| (lease.meta().key.name.clone(), lease.meta().version)).collect())
}
