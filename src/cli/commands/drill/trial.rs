//! One workload meets one fault, beside a twin that is exempt from the policy.

use std::time::{Duration, Instant};

use anyhow::bail;
use serde::Serialize;
use serde_json::json;
use tokio::time::sleep;

use super::{faults::Fault, stage::Stage, workloads::Shape};
use crate::{
    api::{ActionState, GuardStatus, Seconds, names},
    records::{Key, Pod},
};

const TICK: Duration = Duration::from_secs(1);
/// For its pods to run. A queue and an autoscaler may come first.
const START: Duration = Duration::from_secs(300);
/// From the fault to the workload's end.
const RECOVERY: Duration = Duration::from_secs(150);
const HANG_TIMEOUT: &str = "15s";
/// So that the operator has seen it at work, and jobwarden its heartbeat.
const TICKS_AT_WORK: u32 = 4;
/// Argo looks at a pod only every ten seconds.
const TICKS_OF_A_STEP: u32 = 12;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Outcome {
    Saved,
    NotSaved,
    /// A bug has failed it, as it should.
    Failed,
    NotFailed,
    /// No rule is meant to save it, so it was not run.
    NotCovered,
    NotRun,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum End {
    Succeeded,
    Failed,
    Unfinished,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub end: End,
    /// From the fault.
    pub seconds_to_end: u64,
    /// From the fault until all its pods ran again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds_to_resume: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Verdict {
    pub kind: &'static str,
    pub fault: Fault,
    pub outcome: Outcome,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub why: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<Run>,
    /// Absent where the policy allows no exemption, and for a hang, which nothing would end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub twin: Option<Run>,
}

pub struct Trial {
    pub shape: &'static Shape,
    pub fault: Fault,
    pub key: Key,
    pub has_twin: bool,
    /// How long its rule waits before it acts, or why no rule covers it.
    pub coverage: Result<Seconds, String>,
}

impl Trial {
    pub async fn run(&self, stage: &Stage) -> Verdict {
        let verdict =
            |outcome, why| Verdict { kind: self.shape.kind, fault: self.fault, outcome, why, run: None, twin: None };
        if let Err(why) = &self.coverage {
            return verdict(Outcome::NotCovered, why.clone());
        }
        let twin_key = Key { name: format!("{}-twin", self.key.name).into(), ..self.key.clone() };
        let twin = async { Ok(if self.has_twin { self.play(&twin_key, true, stage).await.ok() } else { None }) };
        // A twin has no guard to say that it cannot start.
        let played = tokio::try_join!(self.play(&self.key, false, stage), twin);
        stage.remove(|made| [&self.key.name, &twin_key.name].contains(&&made.name)).await;
        match played {
            Ok(((run, guard), twin)) => {
                let (outcome, why) = judge(self.fault, &run, &guard.unwrap_or_default());
                Verdict { run: Some(run), twin: twin.map(|(run, _)| run), ..verdict(outcome, why) }
            }
            Err(error) => verdict(Outcome::NotRun, format!("{error:#}")),
        }
    }

    async fn play(&self, key: &Key, is_twin: bool, stage: &Stage) -> anyhow::Result<(Run, Option<GuardStatus>)> {
        let annotations = match self.fault {
            _ if is_twin => json!({names::IGNORE: "true"}),
            Fault::Hang => json!({names::PROGRESS_TIMEOUT: HANG_TIMEOUT}),
            _ => json!({}),
        };
        stage.make(self.shape, key, annotations).await?;
        let pods = self.await_start(key, is_twin, stage).await?;
        let run = self.strike_and_follow(key, &pods, stage).await?;
        let guard = if is_twin { None } else { final_guard(key, &run, stage).await };
        Ok((run, guard))
    }

    async fn await_start(&self, key: &Key, is_twin: bool, stage: &Stage) -> anyhow::Result<Vec<Pod>> {
        let ticks_needed = if self.shape.is_pipeline { TICKS_OF_A_STEP } else { TICKS_AT_WORK };
        let (began, mut ticks) = (Instant::now(), 0);
        loop {
            let (pods, guard) = (stage.running_pods(key).await?, stage.guard(key).await);
            let is_at_work = pods.len() == self.shape.pods;
            ticks = if is_at_work && (is_twin || guard.is_some()) { ticks + 1 } else { 0 };
            if ticks >= ticks_needed {
                return Ok(pods);
            }
            if self.fault == Fault::Hang {
                stage.annotate(&pods, names::HEARTBEAT, began.elapsed().as_millis()).await?;
            }
            let has_ended = stage.workload(key).await?.end().is_some();
            let cannot_start = guard.as_ref().is_some_and(|guard| guard.phase.needs_attention());
            if has_ended || cannot_start || began.elapsed() > START {
                match guard {
                    Some(guard) if ["ImageUnavailable", "RegistryUnavailable"].contains(&guard.cause.as_str()) => {
                        bail!("the image {} cannot be pulled. Give another with --image", stage.image)
                    }
                    Some(guard) => bail!("it did not start. {}", guard.message),
                    None => bail!("it got no guard, so jobwarden is not running or does not watch this namespace"),
                }
            }
            sleep(TICK).await;
        }
    }

    async fn strike_and_follow(&self, key: &Key, first: &[Pod], stage: &Stage) -> anyhow::Result<Run> {
        let victims = if self.fault == Fault::Hang { first } else { &first[first.len() - 1..] };
        match self.fault {
            Fault::Drain => stage.evict(&victims[0]).await?,
            order => stage.annotate(victims, names::DRILL_ORDER, order).await?,
        }
        let patience = RECOVERY + Duration::from_secs(self.coverage.clone().unwrap_or(0).unsigned_abs());
        let (struck, mut seconds_to_resume) = (Instant::now(), None);
        loop {
            let end = stage.workload(key).await?.end().map(|end| if end.failed { End::Failed } else { End::Succeeded });
            if let Some(end) = end.or((struck.elapsed() > patience).then_some(End::Unfinished)) {
                return Ok(Run { end, seconds_to_end: struck.elapsed().as_secs(), seconds_to_resume });
            }
            let mut pods = stage.running_pods(key).await?;
            pods.retain(|pod| victims.iter().all(|victim| victim.meta.uid != pod.meta.uid));
            if pods.len() == self.shape.pods {
                seconds_to_resume.get_or_insert(struck.elapsed().as_secs());
                // A bug is there at every try.
                let order = if self.fault == Fault::Bug { "bug" } else { "finish" };
                stage.annotate(&pods, names::DRILL_ORDER, order).await?;
            }
            sleep(TICK).await;
        }
    }
}

/// The guard shows an end a moment after the workload does.
async fn final_guard(key: &Key, run: &Run, stage: &Stage) -> Option<GuardStatus> {
    const MAX_LOOKS: usize = 15;
    for _ in 0..MAX_LOOKS {
        match stage.guard(key).await {
            Some(guard) if guard.phase.is_final() || run.end == End::Unfinished => return Some(guard),
            _ => sleep(TICK).await,
        }
    }
    stage.guard(key).await
}

fn judge(fault: Fault, run: &Run, guard: &GuardStatus) -> (Outcome, String) {
    let decisions = guard.history.iter().filter_map(|line| line.decision.as_ref()).chain(&guard.decision);
    let withheld = decisions.rev().find(|it| it.outcome != ActionState::Taken).map(|it| it.message.to_string());
    let why = match (withheld, fault, run.end) {
        (Some(why), ..) => why,
        (_, Fault::Hardware, End::Failed) if guard.cause == "ExitedNonZero" => {
            "jobwarden did not see the error. It reads logs only with the chart's logs.enabled".into()
        }
        (_, _, End::Succeeded) => "it succeeded, but not through a free retry".into(),
        _ if guard.message.is_empty() => format!("it was still {} after {} s", guard.phase, run.seconds_to_end),
        _ => guard.message.to_string(),
    };
    match (fault, run.end) {
        (Fault::Bug, End::Failed) => (Outcome::Failed, String::new()),
        (Fault::Bug, _) => (Outcome::NotFailed, why),
        (_, End::Succeeded) if guard.free_retries > 0 && run.seconds_to_resume.is_some() => {
            (Outcome::Saved, String::new())
        }
        _ => (Outcome::NotSaved, why),
    }
}
