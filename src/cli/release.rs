//! `jobwarden release`.

use std::io::Write;

use anyhow::{Context, bail};
use serde_json::json;

use super::{connect::Connection, declarations::Declarations, target::Target};
use crate::{api::names, client::Patch, clock, ingest::Record, records::Key};

const ATTEMPTS: usize = 5;

pub async fn run(wanted: &Target, connection: &Connection, out: &mut impl Write) -> anyhow::Result<()> {
    let cluster = connection.connect().await?;
    cluster.registry.set(Declarations::of_cluster(&cluster).await?.registry());
    let kind = wanted.kinds(&cluster.registry.get())?[0];
    let key = Key::new(kind, &cluster.client.default_namespace().into(), &wanted.name);
    for _ in 0..ATTEMPTS {
        let record =
            cluster.get(&key).await.with_context(|| format!("cannot read {key} in namespace \"{}\"", key.namespace))?;
        let is_parked = match &record {
            Record::Pool(pool) => pool.status.parked.is_some(),
            Record::Workload(workload) => workload.parked.is_some(),
            _ => false,
        };
        if !is_parked {
            return Ok(writeln!(out, "{key} is not parked, so there is nothing to release")?);
        }
        let patch = json!({"metadata": {"annotations": {names::RELEASE: clock::now()}}});
        match cluster.patch(record.meta(), Patch::Merge(patch)).await {
            Err(error) if error.code() == Some(409) => continue,
            result => result.with_context(|| format!("cannot annotate {key}"))?,
        };
        return Ok(writeln!(out, "{key} is annotated with {}, and the operator will release it", names::RELEASE)?);
    }
    bail!("{key} kept changing while it was being annotated. Try again")
}
