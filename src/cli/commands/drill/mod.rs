//! `jobwarden drill`: stages faults on tiny workloads, to show what the policy in force really does on this cluster.

mod faults;
mod print;
mod stage;
mod trial;
mod workloads;

use std::{
    hash::{BuildHasher, RandomState},
    io::Write,
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, bail, ensure};
use clap::{Args, ValueEnum};
use futures::{StreamExt, stream};
use kube::api::ListParams;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    cli::{
        input::{Connection, Declarations},
        output::{self, Format},
    },
    client::Cluster,
    ingest::Record,
    policy::{self, Policy},
    records::{Key, Kind, Namespace, Scope, Workload},
};
use faults::Fault;
use stage::Stage;
use trial::{Outcome, Trial, Verdict};
use workloads::{SHAPES, Shape};

/// With their twins, that is at most 24 pods of 128Mi.
const TRIALS_AT_ONCE: usize = 6;

#[derive(Args)]
pub struct Options {
    /// The kinds to try. By default, all those that are installed and that a drill knows
    #[arg(long, value_name = "KIND,...", value_delimiter = ',')]
    kinds: Vec<String>,
    /// The faults to stage. By default, all
    #[arg(long, value_name = "FAULT,...", value_delimiter = ',')]
    faults: Vec<Fault>,
    /// An image that has sh, cat, seq, sleep and awk
    #[arg(long, default_value = "busybox:1.37")]
    image: String,
    /// Labels for the workloads, such as one that a policy selects or that names a Kueue queue
    #[arg(long, value_name = "KEY=VALUE,...", value_delimiter = ',', value_parser = label)]
    labels: Vec<(String, String)>,
    /// Print the results in this format, in place of the table
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Structured>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Structured {
    Json,
    Yaml,
}

fn label(written: &str) -> Result<(String, String), String> {
    let (key, value) = written.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("write it as KEY=VALUE")?;
    Ok((key.trim().into(), value.trim().into()))
}

pub async fn run(options: &Options, connection: &Connection, out: &mut impl Write) -> anyhow::Result<ExitCode> {
    let cluster = connection.connect().await?;
    ensure!(cluster.discovery.version(Kind::JOB_GUARD).is_some(), "jobwarden is not installed in this cluster");
    cluster.registry.set(Declarations::of_cluster(&cluster).await?.registry());
    let shapes = chosen_shapes(&options.kinds, &cluster)?;
    let is_chosen = |fault: &&Fault| options.faults.is_empty() || options.faults.contains(fault);
    let faults: Vec<_> = Fault::value_variants().iter().filter(is_chosen).copied().collect();
    let namespace = cluster.client.default_namespace().into();
    let (image, labels) = (options.image.clone(), options.labels.clone());
    let stage = Stage { cluster, namespace, image, labels, made: Default::default() };
    let kinds: Vec<_> = shapes.iter().flat_map(|(shape, kind)| shape.needs().into_iter().chain([*kind])).collect();
    stage.ensure_rights(&kinds, faults.contains(&Fault::Drain)).await?;
    let trials = plan(&shapes, &faults, &stage).await?;

    let [mut interrupt, mut terminate, mut hangup] =
        [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?];
    let verdicts = tokio::select! {
        verdicts = run_all(&trials, &stage) => Some(verdicts),
        _ = interrupt.recv() => None,
        _ = terminate.recv() => None,
        _ = hangup.recv() => None,
    };
    stage.remove(|_| true).await;
    let Some(verdicts) = verdicts else { bail!("the drill was interrupted") };
    match options.output {
        Some(Structured::Json) => output::structured(out, Format::Json, &json!({"results": verdicts}))?,
        Some(Structured::Yaml) => output::structured(out, Format::Yaml, &json!({"results": verdicts}))?,
        None => print::table(out, &verdicts)?,
    }
    Ok(ExitCode::from(exit_code(&verdicts.iter().map(|verdict| verdict.outcome).collect::<Vec<_>>())))
}

fn exit_code(outcomes: &[Outcome]) -> u8 {
    let any = |outcome| outcomes.contains(&outcome);
    if any(Outcome::NotSaved) || any(Outcome::NotFailed) {
        return 1;
    }
    if any(Outcome::NotRun) {
        return 2;
    }
    u8::from(any(Outcome::NotCovered) && !any(Outcome::Saved))
}

fn chosen_shapes(names: &[String], cluster: &Cluster) -> anyhow::Result<Vec<(&'static Shape, Kind)>> {
    let registry = cluster.registry.get();
    let with_kind =
        |shape: &'static Shape| Some((shape, registry.selectable().find(|kind| kind.is_named(shape.kind))?));
    let is_installed = |kind: Kind| cluster.discovery.version(kind).is_some();
    let is_meant =
        |kind: Kind, name: &String| kind.name.eq_ignore_ascii_case(name.trim()) || kind.is_named(name.trim());
    let mut shapes: Vec<_> = SHAPES.iter().filter_map(with_kind).collect();
    for name in names {
        let Some((_, kind)) = shapes.iter().find(|(_, kind)| is_meant(*kind, name)) else {
            let known: Vec<_> = SHAPES.iter().map(|shape| shape.kind).collect();
            bail!("a drill knows no kind \"{name}\". It knows {}", known.join(", "));
        };
        ensure!(is_installed(*kind), "{kind} is not installed in this cluster");
    }
    shapes.retain(|(_, kind)| {
        is_installed(*kind) && (names.is_empty() || names.iter().any(|name| is_meant(*kind, name)))
    });
    Ok(shapes)
}

async fn plan(shapes: &[(&'static Shape, Kind)], faults: &[Fault], stage: &Stage) -> anyhow::Result<Vec<Trial>> {
    let cluster = &stage.cluster;
    let mut policies = Vec::new();
    for (kind, scope) in [(Kind::JOB_POLICY, stage.scope()), (Kind::CLUSTER_JOB_POLICY, Scope::Cluster)] {
        policies.extend(cluster.list(kind, &scope, ListParams::default()).await.context("cannot list the policies")?);
    }
    let policies: Vec<&Arc<Policy>> = policies.iter().filter_map(Record::as_).collect();
    let namespace = cluster.get(&Key::cluster_scoped(Kind::NAMESPACE, &stage.namespace)).await;
    let namespace = namespace.with_context(|| format!("cannot read namespace \"{}\"", stage.namespace))?;
    let namespace = namespace.as_::<Namespace>().map(Arc::as_ref);

    let id = RandomState::new().hash_one(std::process::id()) % 0xff_ffff;
    let mut trials = Vec::new();
    for (shape, kind) in shapes {
        let record = Record::read(*kind, &stage.manifest(shape, *kind, "drill", json!({})), &cluster.registry.get());
        let workload =
            record.as_ref().and_then(Record::as_::<Workload>).with_context(|| format!("cannot read a {kind}"))?;
        let policy_for = |workload| policy::select(&policies, workload, None, namespace).map(|it| it.policy.as_ref());
        let twin = Workload { ignored: true, ..Workload::clone(workload) };
        let (policy, is_exempt) = (policy_for(workload), policy_for(&twin).is_none());
        for fault in faults {
            let name = format!("drill-{id:06x}-{}", trials.len() + 1);
            trials.push(Trial {
                shape,
                fault: *fault,
                key: Key::new(*kind, &stage.namespace, &name.into()),
                has_twin: is_exempt && *fault != Fault::Hang,
                coverage: fault.coverage(policy, workload, shape.is_pipeline),
            });
        }
    }
    Ok(trials)
}

async fn run_all(trials: &[Trial], stage: &Stage) -> Vec<Verdict> {
    let total = trials.iter().filter(|trial| trial.coverage.is_ok()).count();
    output::note(&format!(
        "Trials to run in namespace \"{}\": {total}, up to {TRIALS_AT_ONCE} at a time",
        stage.namespace
    ));
    let run = |(at, trial): (usize, _)| async move { (at, Trial::run(trial, stage).await) };
    let mut running = stream::iter(trials.iter().enumerate()).map(run).buffer_unordered(TRIALS_AT_ONCE);
    let (mut verdicts, mut done) = (Vec::new(), 0);
    while let Some((at, verdict)) = running.next().await {
        if verdict.outcome != Outcome::NotCovered {
            done += 1;
            output::note(&format!("{done}/{total} {}, {}: {}", verdict.kind, verdict.fault, print::cell(&verdict)));
        }
        verdicts.push((at, verdict));
    }
    verdicts.sort_by_key(|(at, _)| *at);
    verdicts.into_iter().map(|(_, verdict)| verdict).collect()
}

#[cfg(test)]
mod tests {
    use super::{Outcome::*, exit_code};

    #[test]
    fn it_passes_only_if_every_covered_fault_was_saved_and_every_bug_failed() {
        let rows: [(&[_], u8); 8] = [
            (&[Saved, NotCovered, Failed], 0),
            (&[Failed], 0),
            (&[Saved, NotSaved, Failed], 1),
            (&[Saved, NotFailed], 1),
            (&[NotCovered, Failed], 1),
            (&[NotSaved, NotRun], 1),
            (&[Saved, NotRun], 2),
            (&[NotCovered, NotRun], 2),
        ];
        for (outcomes, code) in rows {
            assert_eq!(exit_code(outcomes), code, "{outcomes:?}");
        }
    }
}
