//! Collects the facts about one node from the store.

use std::{cmp::Reverse, sync::Arc};

use crate::{
    api::Text,
    cache::Store,
    policy::{Policy, nodes::NodeFacts},
    records::{BadNodes, GuardOfNode, Key, Kind, Node, Scope, Trouble},
};

impl Store {
    fn node_guards(&self) -> impl Iterator<Item = &Arc<GuardOfNode>> {
        self.all(Kind::NODE_GUARD, &Scope::Cluster)
    }

    pub fn node(&self, name: &Text) -> Option<&Arc<Node>> {
        self.get(&Key::cluster_scoped(Kind::NODE, name))
    }

    pub fn bad_nodes(&self) -> &Arc<BadNodes> {
        self.bad_nodes.get_or_init(|| {
            let (mut suspects, mut on_record) = (Vec::new(), Vec::new());
            for guard in self.node_guards() {
                let Some(node) = self.node(&guard.meta.key.name).filter(|node| guard.is_of(node)) else { continue };
                match guard.status.as_ref().and_then(|status| status.last_fault) {
                    _ if guard.blames_node() => suspects.push(node.name().clone()),
                    Some(time) => on_record.push((time, node.clone())),
                    None => {}
                }
            }
            on_record.sort_by_key(|(time, _)| Reverse(*time));
            Arc::new(BadNodes { suspects, on_record: on_record.into_iter().map(|(_, node)| node).collect() })
        })
    }

    /// The keys of the `NodeGuard`s that exist, and of those that should since their nodes have our taint or broken hardware.
    pub fn node_guard_keys(&self) -> impl Iterator<Item = Key> {
        let needs_one =
            |node: &&Arc<Node>| node.quarantined_until().is_some() || node.trouble(Trouble::Hardware).is_some();
        let nodes = self.all::<Node>(Kind::NODE, &Scope::Cluster).filter(needs_one);
        let names = self.node_guards().map(|guard| &guard.meta.key.name).chain(nodes.map(|node| node.name()));
        names.map(|name| Key::cluster_scoped(Kind::NODE_GUARD, name))
    }

    /// `may_quarantine` is the flag, which a pause of all enforcement overrules.
    pub fn node_facts(&self, name: &Text, may_quarantine: bool) -> NodeFacts {
        let node = self.node(name).cloned();
        let (own, other_guards): (Vec<_>, _) = self.node_guards().cloned().partition(|it| it.meta.key.name == *name);
        let is_paused = self.all::<Policy>(Kind::CLUSTER_JOB_POLICY, &Scope::Cluster).any(|it| it.pauses_all());
        NodeFacts {
            name: name.clone(),
            guard: own.into_iter().find(|guard| node.as_ref().is_none_or(|node| guard.is_of(node))),
            other_nodes: self
                .all::<Node>(Kind::NODE, &Scope::Cluster)
                .filter(|it| it.name() != name)
                .cloned()
                .collect(),
            other_guards,
            may_quarantine: may_quarantine && !is_paused,
            node,
        }
    }
}
