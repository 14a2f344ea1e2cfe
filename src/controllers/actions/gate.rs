//! The way to every action: the half of the gate that needs the cluster. `policy::act::gate` is the other half.
//!
//! The cache may lag, and the rate limit may have held an action back, so its evidence is read once more.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use tracing::{info, warn};

use crate::{
    api::Truth,
    client::Error,
    clock,
    controllers::{Context, actions},
    ingest::Record,
    policy::{
        Action, Cause, Evidence, Facts, Policy,
        liveness::{Operator, Probe},
        may_be_cut_off,
    },
    records::{Key, Kind, Node},
};

const WRITES_AT_ONCE: usize = 16;

/// Why not all the actions were taken.
pub enum Held {
    /// For this long.
    ByRateLimit(Duration),
    /// The next reconcile reports it.
    ByRefusal,
}

impl Held {
    /// When to look again.
    pub fn delay(&self) -> Duration {
        match self {
            Self::ByRateLimit(delay) => *delay,
            Self::ByRefusal => Duration::ZERO,
        }
    }
}

/// Takes the actions in order, until one is held. The same step for many pods is taken for several at once, but the
/// last of those only after all the others.
pub async fn take_all(actions: &[Action], facts: &Facts, context: &Context) -> Result<Option<Held>, Error> {
    let groups = actions.chunk_by(Action::is_same_step_as).flat_map(|group| {
        let (others, last) = group.split_at(group.len() - 1);
        [others, last]
    });
    for group in groups.collect::<Vec<_>>() {
        let writes: Vec<_> = group.iter().map(|action| take(action, facts, context)).collect();
        let mut writes = stream::iter(writes).buffer_unordered(WRITES_AT_ONCE);
        while let Some(written) = writes.next().await {
            if let Some(held) = written? {
                return Ok(Some(held));
            }
        }
    }
    Ok(None)
}

async fn take(action: &Action, facts: &Facts, context: &Context) -> Result<Option<Held>, Error> {
    let (workload, now) = (&facts.workload.meta, Instant::now());
    if action.needs_place_in_rate_limit(facts)
        && let Err(delay) = context.limiter.take(&workload.key, now)
    {
        return Ok(Some(Held::ByRateLimit(delay)));
    }
    // Only what certainly had no effect gives its place back.
    let give_back = || context.limiter.give_back(&workload.key, now);
    confirm(action, facts, context).await.inspect_err(|_| give_back())?;
    match actions::take(action, facts, context).await {
        Ok(what) => {
            context.attempts.note(workload, action.attempt(None, facts, clock::now()));
            log(&what, facts);
            Ok(None)
        }
        Err(error) if error.is_refusal() => {
            give_back();
            warn!(namespace = %workload.key.namespace, workload = %workload.key, %error, "the API server refused {}", action.why.purpose);
            context.attempts.note(workload, action.attempt(Some(&error.to_string()), facts, clock::now()));
            Ok(Some(Held::ByRefusal))
        }
        Err(error) => {
            if error.code().is_some_and(|code| code < 500) {
                give_back();
            }
            Err(error)
        }
    }
}

fn log(what: &str, facts: &Facts) {
    let key = &facts.workload.meta.key;
    info!(namespace = %key.namespace, workload = %key, "{what}");
}

async fn confirm(action: &Action, facts: &Facts, context: &Context) -> Result<(), Error> {
    let Some(evidence) = &action.why.evidence else { return Ok(()) };
    if action.is_started_by_rule() {
        confirm_policy(facts.policy(), context).await?;
    }
    confirm_pod(evidence, context).await?;
    if evidence.cause.blames_operator() {
        for operator in &facts.operators {
            confirm_operator(operator, context).await?;
        }
    }
    Ok(())
}

fn ensure(is_unchanged: bool, key: &Key) -> Result<(), Error> {
    if is_unchanged { Ok(()) } else { Err(Error::stale(key)) }
}

async fn confirm_policy(policy: &Policy, context: &Context) -> Result<(), Error> {
    let is_same = |live: &Policy| live.generation == policy.generation && live.meta.uid == policy.meta.uid;
    let is_unchanged = match context.cluster.get(&policy.meta.key).await? {
        Record::Policy(live) => is_same(&live),
        Record::Pool(live) => is_same(&live.policy),
        _ => false,
    };
    ensure(is_unchanged, &policy.meta.key)
}

async fn confirm_pod(evidence: &Evidence, context: &Context) -> Result<(), Error> {
    let Some(pod) = &evidence.pod else { return Ok(()) };
    ensure(context.cluster.get(&pod.meta.key).await?.meta().version == pod.meta.version, &pod.meta.key)?;
    if evidence.cause == Cause::NodeLost {
        let key = Key::cluster_scoped(Kind::NODE, &pod.node);
        let node = match context.cluster.get(&key).await {
            Err(error) if error.code() == Some(404) => return Ok(()),
            node => node?,
        };
        let is_braked = |node: &Node| may_be_cut_off(node, context.cache.store().zones());
        ensure(node.as_::<Node>().is_some_and(|node| node.is_lost() && !is_braked(node)), &key)?;
    }
    Ok(())
}

async fn confirm_operator(operator: &Operator, context: &Context) -> Result<(), Error> {
    let key = Key::cluster_scoped(Kind::OPERATOR_PROBE, &operator.probe);
    let Some(probe) = context.cache.store().get::<Probe>(&key).cloned() else { return Ok(()) };
    if operator.alive == Truth::Unknown {
        return Ok(());
    }
    let (status, _) = context.lease_timers.poll(&probe, &context.cluster).await?;
    ensure(Probe { status, ..Probe::clone(&probe) }.alive() == operator.alive, &key)
}
