//! `jobwarden wait`: follows one workload until it ends or cannot work, and turns its verdict into an exit code.

use std::{
    collections::HashSet,
    io::Write,
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::{bail, ensure};
use clap::Args;

use crate::{
    api::{Class, GuardStatus, HistoryEntry, Phase, Seconds, Text, Time},
    cli::{
        input::{
            Connection, Declarations, Target,
            cluster::{departed, follow::Follower, log_streams::LogStreams},
            logs, target,
        },
        output,
        print::explain,
        snapshot::{Checked, LogSource},
    },
    clock,
    policy::{self, Cause, Facts},
    records::{Key, Kind, Meta, PodPhase, Scope},
};

const SUCCEEDED: u8 = 0;
const FAILED: u8 = 1;
const CANNOT_WORK: u8 = 3;
const TIMED_OUT: u8 = 4;

/// Verdicts also change with the time alone.
const TICK: Duration = Duration::from_secs(1);
const REST: Duration = Duration::from_millis(100);
/// The watch of the pods may be behind that of their workload.
const WATCH_LAG: Duration = Duration::from_millis(500);
/// While the workload does not run, the unwatched kinds are listed again. The interval doubles between these bounds.
const REREADING: [Duration; 2] = [Duration::from_secs(15), Duration::from_secs(240)];
/// A wait is printed only if it lasts this long. Many are only a moment between two writes.
const WORTH_TELLING: Seconds = 2;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    target: target::Words,
    /// Give up after this long, such as 90m. 0 is no limit
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = target::duration)]
    timeout: Seconds,
    /// Read no container's log
    #[arg(long)]
    no_logs: bool,
    /// Print the output of its containers as it comes, across its retries
    #[arg(long, conflicts_with = "no_logs")]
    logs: bool,
}

/// What has been seen and printed so far.
#[derive(Default)]
struct Story {
    last: Option<Checked>,
    /// When its present cause was first seen.
    cause_seen: Time,
    printed: Option<(Phase, Text)>,
    /// The pods whose failures have been printed.
    told: HashSet<Text>,
    /// With `--logs`.
    streams: Option<LogStreams>,
}

pub async fn run(options: &Options, connection: &Connection, out: &mut impl Write) -> anyhow::Result<ExitCode> {
    let (target, mut story) =
        (options.target.parse()?, Story { streams: options.logs.then(LogStreams::start), ..Story::default() });
    let limit = if options.timeout == 0 { Duration::MAX } else { Duration::from_secs(options.timeout.unsigned_abs()) };
    let result = tokio::time::timeout(limit, follow(&target, options, connection, &mut story, out)).await;
    if let Some(streams) = story.streams.take() {
        streams.finish().await;
    }
    let code = result.unwrap_or(Ok(TIMED_OUT))?;
    if code == TIMED_OUT {
        writeln!(out, "\nTimed out after {}.", crate::api::human(options.timeout))?;
    }
    if let Some(last) = &story.last {
        writeln!(out)?;
        explain::verdict(out, last, clock::now())?;
        if code != SUCCEEDED {
            explain::last_output(out, [&last.status])?;
        }
    }
    Ok(code.into())
}

async fn follow(
    target: &Target,
    options: &Options,
    connection: &Connection,
    story: &mut Story,
    out: &mut impl Write,
) -> anyhow::Result<u8> {
    let (mut follower, key) = start(target, options, connection).await?;
    let Some(meta) = identify(&follower, &key)? else {
        return Ok(story.end_with(departed::result(&key, None, &follower.cluster).await?));
    };
    if let Err(error) = follower.read_surroundings().await {
        output::note(&format!("warning: {error:#}"));
    }
    let (mut interval, mut read_at) = (REREADING[0], Instant::now());
    // An end is believed only when a second look, with all that has come meanwhile, finds it too.
    let mut suspected = None;
    loop {
        let Some((facts, exists)) = look(&mut follower, &meta).await else {
            return Ok(story.end_with(departed::result(&key, Some(&meta), &follower.cluster).await?));
        };
        story.streams.iter_mut().for_each(|streams| streams.add(&facts, &follower.cluster));
        let checked = follower.snapshot.check(&facts);
        if !exists && !checked.status.phase.is_final() {
            if !facts.workload.meta.is_deleting() && follower.has_listed_again(key.kind) {
                return Ok(story.end_with(departed::result(&key, Some(&meta), &follower.cluster).await?));
            }
            writeln!(out, "{}  Deleted before it ended", clock::now())?;
            story.last.iter_mut().for_each(|last| last.status.workload_deleted = Some(clock::now()));
            return Ok(FAILED);
        }
        let is_running = checked.status.phase == Phase::Running;
        story.add(checked, &facts, out)?;
        let code = story.exit_code(&facts).filter(|code| *code != CANNOT_WORK || follower.is_current());
        match code {
            Some(code) if code == SUCCEEDED || suspected == Some(code) => return Ok(code),
            Some(FAILED) => {
                tokio::time::sleep(WATCH_LAG).await;
                follower.take_changes(Duration::ZERO).await;
                follower.read_node_events().await;
            }
            _ => tokio::time::sleep(REST).await,
        }
        suspected = code;
        if code == Some(CANNOT_WORK) || code.is_none() && !is_running && read_at.elapsed() >= interval {
            let is_read = follower.read_surroundings().await.is_ok();
            (interval, read_at) = ((interval * 2).min(REREADING[1]), Instant::now());
            suspected = suspected.filter(|_| is_read);
        }
        follower.take_changes(if suspected.is_some() { Duration::ZERO } else { TICK }).await;
    }
}

/// Returns once the workloads and their pods have been listed.
async fn start(target: &Target, options: &Options, connection: &Connection) -> anyhow::Result<(Follower, Key)> {
    let cluster = connection.connect().await?;
    cluster.registry.set(Declarations::of_cluster(&cluster).await?.registry());
    tokio::spawn(cluster.connection.clone().keep_working(connection.loader()));
    let mut kinds = target.kinds(&cluster.registry.get())?;
    let likeliest = kinds[0];
    ensure!(
        !likeliest.has_runs() && likeliest != Kind::RUNNER_POOL,
        "a {likeliest} never ends. Wait for a Job, such as one of its runs"
    );
    kinds.retain(|kind| cluster.discovery.version(*kind).is_some());
    ensure!(!kinds.is_empty(), "this cluster does not serve {}", likeliest.resource());
    let namespace = Text::from(cluster.client.default_namespace());
    ensure!(!namespace.is_empty(), "the namespace is empty: name one with -n");
    let mut follower = Follower::start(cluster, Scope::Namespace(namespace.clone()), &kinds);
    if !options.no_logs {
        follower.snapshot.logs = LogSource::of(Some(&follower.cluster), &[]);
    }
    while !follower.is_current() {
        follower.take_changes(TICK).await;
    }
    let keys: Vec<_> = kinds.iter().map(|kind| Key::new(*kind, &namespace, &target.name)).collect();
    let key = keys.iter().find(|key| follower.snapshot.store.record(key).is_some()).unwrap_or(&keys[0]).clone();
    ensure!(!follower.snapshot.access.hides(key.kind), "you may not list {} {}", key.kind.resource(), key.scope());
    if follower.snapshot.access.hides(Kind::POD) {
        output::note("warning: you may not list pods, so few causes can be found");
    }
    Ok((follower, key))
}

/// The very object to follow, since another may take its name.
fn identify(follower: &Follower, key: &Key) -> anyhow::Result<Option<Meta>> {
    let (store, access) = (&follower.snapshot.store, &follower.snapshot.access);
    let departed = || store.facts_of_departed(key, access, clock::now()).map(|facts| facts.workload.meta.clone());
    let Some(meta) = store.record(key).map(|record| record.meta().clone()).or_else(departed) else { return Ok(None) };
    if let Some(whole) = meta.owner_key().filter(|owner| !owner.kind.has_runs()) {
        bail!("{key} is a part of {whole}. Wait for that");
    }
    Ok(Some(meta))
}

/// The facts, with the logs that they need, and whether the workload still exists.
async fn look(follower: &mut Follower, meta: &Meta) -> Option<(Facts, bool)> {
    let (snapshot, key) = (&mut follower.snapshot, &meta.key);
    snapshot.now = clock::now();
    logs::add_outputs(snapshot, std::slice::from_ref(key)).await;
    snapshot.notes.drain(..).for_each(|note| output::note(&note));
    let is_it = |facts: &Facts| facts.workload.meta.uid == meta.uid;
    let departed = || snapshot.store.facts_of_departed(key, &snapshot.access, snapshot.now);
    snapshot.facts(key).filter(is_it).map(|facts| (facts, true)).or_else(|| Some((departed().filter(is_it)?, false)))
}

/// The line that tells how each failed pod ended. A pod's earlier lines tell what held it up, which is over.
fn failures<'a>(history: &'a [HistoryEntry], facts: &'a Facts) -> impl Iterator<Item = &'a HistoryEntry> {
    history.iter().enumerate().filter_map(|(at, entry)| {
        let pod = facts.pods().find(|pod| *pod.name() == entry.pod)?;
        let has_failed = pod.has_ended() && pod.phase != PodPhase::Succeeded;
        let is_its_last = history[at + 1..].iter().all(|later| later.pod != entry.pod);
        let is_only_a_wait = entry.decision.is_none() && Cause::named(&entry.cause).is_some_and(Cause::is_waiting);
        (has_failed && is_its_last && !is_only_a_wait).then_some(entry)
    })
}

impl Story {
    /// Prints what is new in this verdict.
    fn add(&mut self, mut checked: Checked, facts: &Facts, out: &mut impl Write) -> std::io::Result<()> {
        let (now, status) = (clock::now(), &mut checked.status);
        let before = self.last.as_ref().map(|last| &last.status);
        // Without a guard, nothing else remembers the output of a pod that is gone.
        if let Some(before) = before.filter(|_| status.output.is_none()) {
            (status.output, status.output_source) = (before.output.clone(), before.output_source.clone());
        }
        for entry in failures(&status.history, facts).filter(|_| !status.phase.is_final()) {
            if self.told.insert(entry.pod.clone()) {
                let outcome = entry.decision.as_ref().map(|it| format!(". {}", it.message)).unwrap_or_default();
                writeln!(out, "{now}  {}: {}{outcome}", entry.cause, entry.message)?;
            }
        }
        if before.is_none_or(|before| before.cause != status.cause) {
            self.cause_seen = now;
        }
        let verdict = Some((status.phase, status.cause.clone()));
        let may_pass =
            self.printed.is_some() && status.phase == Phase::Waiting && now < self.cause_seen + WORTH_TELLING;
        if self.printed != verdict && !may_pass {
            self.printed = verdict;
            let state = format!("{} {}", output::coloured(status.phase), status.cause);
            let is_told_at_the_end = status.phase.is_final() || status.message.is_empty();
            let message = if is_told_at_the_end { String::new() } else { format!(": {}", status.message) };
            writeln!(out, "{now}  {}{message}", state.trim_end())?;
        }
        self.last = Some(checked);
        out.flush()
    }

    fn end_with(&mut self, last: Checked) -> u8 {
        let code = if last.status.phase == Phase::Succeeded { SUCCEEDED } else { FAILED };
        self.last = Some(last);
        code
    }

    /// One look can only estimate when a cause began, and must not fail a pipeline on that.
    fn is_surely_stuck(&self, status: &GuardStatus, facts: &Facts) -> bool {
        let now = clock::now();
        let has_lasted = match &facts.previous {
            Some(guard) if guard.phase == Phase::Stuck && guard.cause == status.cause => true,
            // Its policy may be one that we cannot read, with a longer `stuckAfter`.
            Some(guard) if guard.policy != facts.policy().label => false,
            _ => now >= self.cause_seen + facts.policy().stuck_after,
        };
        has_lasted && !policy::decide(facts, now).awaits_confirmation
    }

    fn exit_code(&self, facts: &Facts) -> Option<u8> {
        let status = &self.last.as_ref()?.status;
        match status.phase {
            Phase::Succeeded => Some(SUCCEEDED),
            Phase::Failed | Phase::Deleted => Some(FAILED),
            Phase::Outdated => Some(CANNOT_WORK),
            Phase::Stuck if status.class == Some(Class::Spec) && self.is_surely_stuck(status, facts) => {
                Some(CANNOT_WORK)
            }
            Phase::Stuck | Phase::Waiting | Phase::Running => None,
        }
    }
}
