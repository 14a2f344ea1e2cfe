//! Creates a guard, and keeps its metadata and its status as they should be.

use serde_json::{Map, Value, json};
use tracing::debug;

use crate::{
    api::{GuardStatus, JobGuard, Text, names},
    cache::Source,
    client::{Deletion, Error, Patch},
    controllers::Context,
    ingest::Record,
    policy::report::keep_for::GuardMetadata,
    records::{Guard, Kind, Meta, Scope},
};

/// A merge patch that gives a guard this metadata, in place of `old`.
fn metadata_patch(guard: &JobGuard, new: &GuardMetadata, old: Option<&GuardMetadata>) -> Value {
    let removed = old.iter().flat_map(|old| &old.labels.0).map(|(name, _)| (name.to_string(), Value::Null));
    let labels: Map<_, _> =
        removed.chain(new.labels.0.iter().map(|(name, it)| (name.to_string(), json!(it)))).collect();
    let copied: Vec<_> = new.labels.0.iter().map(|(name, _)| name.as_str()).collect();
    json!({"metadata": {
        "labels": labels,
        "annotations": {
            names::COPIED_LABELS: (!copied.is_empty()).then(|| copied.join(",")),
            names::KEEP_FOR: new.keep_for.map(|seconds| format!("{seconds}s")),
        },
        "ownerReferences": new.keep_for.is_none().then_some([&guard.spec.workload]),
    }})
}

pub async fn create(guard: &JobGuard, metadata: &GuardMetadata, context: &Context) -> Result<Meta, Error> {
    let mut object = serde_json::to_value(guard)?;
    json_patch::merge(&mut object, &metadata_patch(guard, metadata, None));
    let scope = Scope::Namespace(guard.metadata.namespace.as_deref().map(Text::from).unwrap_or_default());
    let created = context.cluster.create(Kind::JOB_GUARD, &scope, &object).await?;
    let meta = created.meta().clone();
    context.cache.apply(created, Source::Snapshot);
    Ok(meta)
}

/// `fresh` is the guard as it would be made now. Returns the stored one's metadata as it is afterwards.
pub async fn update_metadata(
    stored: &Guard,
    fresh: impl FnOnce() -> JobGuard,
    wanted: &GuardMetadata,
    context: &Context,
) -> Result<Meta, Error> {
    let present = GuardMetadata::of(stored);
    if present == *wanted {
        return Ok(stored.meta.clone());
    }
    let patch = metadata_patch(&fresh(), wanted, Some(&present));
    match context.cluster.patch(&stored.meta, Patch::Merge(patch)).await {
        Ok(record) => {
            let meta = record.meta().clone();
            context.cache.updated(record);
            Ok(meta)
        }
        // Admission may refuse a label, and the status must be written all the same.
        Err(error) if matches!(error.code(), Some(400 | 403 | 422)) => {
            debug!(%error, "cannot set the guard's labels or its keepFor");
            Ok(stored.meta.clone())
        }
        Err(error) => Err(error),
    }
}

/// Returns the guard as it was stored.
pub async fn store_status(meta: Meta, status: &GuardStatus, context: &Context) -> Result<Record, Error> {
    let known = context.cache.store().get::<Guard>(&meta.key).filter(|it| it.meta.version == meta.version).cloned();
    let written = match known {
        Some(known) => context.cluster.replace_known_status(&meta, status).await.map(|version| {
            let (meta, status) = (Meta { version, ..known.meta.clone() }, Some(status.clone().compact().into()));
            Guard { meta, status, ..Guard::clone(&known) }.into()
        }),
        None => context.cluster.replace_status(&meta, status).await,
    };
    match written {
        Ok(record) => {
            context.cache.updated(record.clone());
            Ok(record)
        }
        Err(error) => {
            // The watch may have shown it deleted before we stored its creation.
            if error.code() == Some(404) {
                context.cache.remove(Guard { meta, ..Guard::default() }.into());
            }
            Err(error)
        }
    }
}

pub async fn delete(guard: &Guard, context: &Context) -> Result<(), Error> {
    context.cluster.delete(&guard.meta, Deletion::AtAnyVersion).await?;
    context.cache.remove(guard.clone().into());
    Ok(())
}
