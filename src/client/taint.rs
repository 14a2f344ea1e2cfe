//! Our taint on a Node.

use std::sync::Arc;

use super::{Cluster, Error, Patch};
use crate::{api::Time, ingest::Record, kinds::patches, records::Node};

impl Cluster {
    /// Sets it or removes it, unless it or the node is no longer as `node` has it. No other taint is changed.
    pub async fn set_quarantine(&self, node: &Node, until: Option<Time>) -> Result<Record, Error> {
        let key = &node.meta.key;
        let object = self.get_whole(key).await?;
        let record = Record::read(key.kind, &object, &self.registry.get());
        let is_as_known =
            |live: &&Arc<Node>| live.meta.uid == node.meta.uid && live.quarantined_until() == node.quarantined_until();
        let live =
            record.as_ref().and_then(Record::as_::<Node>).filter(is_as_known).ok_or_else(|| Error::stale(key))?;
        self.patch(&live.meta, Patch::Merge(patches::quarantine(&object, until))).await
    }
}
