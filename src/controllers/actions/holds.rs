//! Sees a hold through: takes the steps that end it, and calls it off if they fail. `policy::admission::hold` decides what is held.
//!
//! The replica that has refused a write takes the steps, whether it leads or not. Each can be taken twice with no harm.
//! If that replica dies, the controller's next try reaches another one, or none and then passes.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::sleep;
use tracing::{info, warn};

use super::{free_retry, roll_call::Leases};
use crate::{
    api::{Text, names},
    cache::Cache,
    client::{Cluster, Error, Patch, urgently},
    clock,
    controllers::events,
    kinds::patches,
    policy::{Action, EventType, NewEvent, Write, admission::hold::Hold},
    records::{Pod, Workload},
};

/// For how long a step is tried.
const PATIENCE: Duration = Duration::from_secs(30);
const BETWEEN_TRIES: Duration = Duration::from_millis(250);
/// Longer than the Job controller waits between two tries, so that one of them passes.
const AFTER_FAILURE: Duration = Duration::from_secs(120);
/// The next drain after that finds out whether it is still so.
const AFTER_FINALIZER_STAYED: Duration = Duration::from_secs(3600);

const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

/// A write of a gang's controller.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Refused {
    Verdict,
    NewPod,
}

/// What no write is held for.
#[derive(PartialEq, Eq, Hash)]
enum Exempt {
    /// By its UID.
    Workload(Text),
    /// A webhook that puts finalizers back may be one tenant's, and must not take the holds from all the others.
    Namespace(Text),
}

#[derive(Default)]
struct State {
    /// The UIDs of the pods and gangs for which a step is being taken.
    under_way: HashSet<Text>,
    /// The holds that are being followed, with the UIDs of their gangs.
    followed: HashSet<(Text, Refused)>,
    exempt_until: HashMap<Exempt, Instant>,
}

enum Outcome {
    /// With what was done, for the log.
    Done(String),
    /// Someone else was first.
    Needless,
    FinalizerStayed,
}

pub struct Holds {
    /// One that may write without the lead.
    cluster: Cluster,
    cache: Arc<Cache>,
    state: Mutex<State>,
}

impl Holds {
    pub fn new(cluster: Cluster, cache: Arc<Cache>) -> Self {
        Self { cluster, cache, state: Mutex::default() }
    }

    /// Whether a hold on this Job can be expected to end.
    pub fn may_hold(&self, job: &Workload) -> bool {
        let state = self.state.lock();
        let is_exempt = |what| state.exempt_until.get(&what).is_some_and(|until| Instant::now() < *until);
        !is_exempt(Exempt::Workload(job.meta.uid.clone()))
            && !is_exempt(Exempt::Namespace(job.meta.key.namespace.clone()))
    }

    /// Begins those of the steps that are not under way, and does not wait for them.
    pub fn begin(self: &Arc<Self>, job: &Arc<Workload>, steps: Vec<Action>) {
        for step in steps {
            let uid = match &step.write {
                Write::Untrack { pod, .. } => pod.meta.uid.clone(),
                Write::RestartGang { gang, .. } | Write::RestartPods { owner: gang, .. } => gang.uid.clone(),
                _ => continue,
            };
            if self.state.lock().under_way.insert(uid.clone()) {
                let (holds, job) = (self.clone(), job.clone());
                tokio::spawn(urgently(async move {
                    holds.see_through(&step, &job).await;
                    holds.state.lock().under_way.remove(&uid);
                }));
            }
        }
    }

    /// Keeps asking `look` whether a gang is still held, and wakes its controller once it is not. By itself, a controller
    /// that was refused may not try again for many minutes.
    pub fn follow(
        self: &Arc<Self>,
        gang: &Arc<Workload>,
        what: Refused,
        look: impl Fn() -> Option<Hold> + Send + 'static,
    ) {
        let id = (gang.meta.uid.clone(), what);
        if !self.state.lock().followed.insert(id.clone()) {
            return;
        }
        let (holds, gang) = (self.clone(), gang.clone());
        tokio::spawn(urgently(async move {
            let mut leases = Leases::default();
            let mut patch = loop {
                let Some(Hold { steps, roll_call, .. }) = look() else { break json!({}) };
                holds.begin(&gang, steps);
                // Leases that cannot be read are no reason to wait.
                if let Some(call) = roll_call
                    && leases.have_all_changed(&call.nodes, &holds.cluster).await.unwrap_or(true)
                {
                    break patches::annotation(names::NODES_ANSWERED, call.failed_pod);
                }
                sleep(BETWEEN_LOOKS).await;
            };
            patch["metadata"]["annotations"][names::HOLD_ENDED] = jiff::Timestamp::now().to_string().into();
            // A refusal from now on begins another task, so that none goes without its wake.
            holds.state.lock().followed.remove(&id);
            // A JobSet's pods are made by the Job controller.
            let of_jobs = what == Refused::NewPod && gang.gang_terms.is_some();
            let refused = if of_jobs { holds.cache.store().children_of(&gang) } else { vec![gang] };
            for workload in refused.iter().filter(|workload| !workload.meta.is_deleting()) {
                holds.wake(workload, patch.clone()).await;
            }
        }));
    }

    async fn wake(&self, gang: &Workload, patch: Value) {
        let key = &gang.meta.key;
        let goes_on = |latest: &Arc<Workload>| latest.meta.uid == gang.meta.uid && latest.end().is_none();
        if !self.cache.store().get::<Workload>(key).is_some_and(goes_on) {
            return;
        }
        match self.cluster.patch(&gang.meta, Patch::MergeAtAnyVersion(patch)).await {
            Ok(woken) => self.cache.updated(woken),
            Err(error) if error.is_stale() => {}
            Err(error) => {
                warn!(namespace = %key.namespace, workload = %key, %error, "cannot tell its controller that a hold has ended");
                self.exempt(Exempt::Workload(gang.meta.uid.clone()), AFTER_FAILURE);
            }
        }
    }

    async fn see_through(&self, step: &Action, job: &Workload) {
        let key = &job.meta.key;
        let (exempt, length, why) = match self.keep_trying(step).await {
            Ok(Outcome::Done(what)) => return info!(namespace = %key.namespace, workload = %key, "{what}"),
            Ok(Outcome::Needless) => return,
            Ok(Outcome::FinalizerStayed) => (
                Exempt::Namespace(key.namespace.clone()),
                AFTER_FINALIZER_STAYED,
                "a write to a pod's status did not remove its finalizer. A webhook may have put it back, or this \
                 version of Kubernetes may not allow that"
                    .to_owned(),
            ),
            Err(error) => (
                Exempt::Workload(job.meta.uid.clone()),
                AFTER_FAILURE,
                format!("it failed {}: {error}", step.why.purpose),
            ),
        };
        self.exempt(exempt, length);
        let message = format!("jobwarden no longer holds its controller back, and the pod is charged, since {why}");
        warn!(namespace = %key.namespace, workload = %key, "{message}");
        let occasion = clock::now().0 / AFTER_FAILURE.as_secs() as i64;
        let event = NewEvent::new(EventType::Warning, "HoldCalledOff", message, occasion);
        events::send_through(&self.cluster, job, &event).await;
    }

    fn exempt(&self, what: Exempt, length: Duration) {
        let (exempt_until, now) = (&mut self.state.lock().exempt_until, Instant::now());
        exempt_until.retain(|_, until| *until > now);
        exempt_until.insert(what, now + length);
    }

    /// Until the step is taken or refused, or has failed for too long.
    async fn keep_trying(&self, step: &Action) -> Result<Outcome, Error> {
        let began = Instant::now();
        loop {
            match self.take(step).await {
                Err(error) if error.code() == Some(404) => return Ok(Outcome::Needless),
                Err(error) if !error.is_refusal() && began.elapsed() < PATIENCE => sleep(BETWEEN_TRIES).await,
                ended => return ended,
            }
        }
    }

    async fn take(&self, step: &Action) -> Result<Outcome, Error> {
        let Self { cluster, cache, .. } = self;
        Ok(match &step.write {
            Write::Untrack { pod, cause, message, rule } => {
                // Its Job has given it up, so it is replaced however it has ended since.
                let is_open = |latest: &Arc<Pod>| {
                    latest.meta.uid == pod.meta.uid && latest.tracked && !latest.charged && !latest.has_retry_mark()
                };
                let Some(latest) = cache.store().get::<Pod>(&pod.meta.key).cloned().filter(is_open) else {
                    return Ok(Outcome::Needless);
                };
                match free_retry::untrack(&latest.meta, *cause, message, rule, cluster).await? {
                    true => Outcome::Done(format!("kept pod {} from being charged for {cause}", pod.name())),
                    false => Outcome::FinalizerStayed,
                }
            }
            Write::RestartGang { gang, attempt, cause, rule } => {
                match free_retry::restart(gang, *attempt, *cause, rule, cluster, cache).await? {
                    true => Outcome::Done(format!("restarted {} for {cause}", gang.key)),
                    false => Outcome::Needless,
                }
            }
            Write::RestartPods { owner, mark } => match free_retry::mark_restart(owner, mark, cluster, cache).await? {
                true => Outcome::Done(format!("began the restart of the pods of {} for {}", owner.key, mark.cause)),
                false => Outcome::Needless,
            },
            _ => Outcome::Needless,
        })
    }
}
