//! Leader election on a Lease, timed on the monotonic clock alone.
//!
//! A leader counts its term from just before its last renewal was sent, and stops at two thirds of the
//! Lease's duration. A candidate counts the whole duration from when it saw that renewal. So the one has
//! stopped before the other starts, whatever their wall clocks say.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};
use tracing::{info, warn};

use super::{Api, Error};
use crate::{
    json::Json,
    policy::facts::{Key, Kind},
};

/// Until when this replica may write.
#[derive(Default)]
pub struct Leadership(watch::Sender<Option<Instant>>);

impl Leadership {
    fn deadline(&self) -> Option<Instant> {
        self.0.borrow().filter(|deadline| Instant::now() < *deadline)
    }

    pub fn is_held(&self) -> bool {
        self.deadline().is_some()
    }

    pub async fn gained(&self) {
        let _ =
            self.0.subscribe().wait_for(|deadline| deadline.is_some_and(|deadline| Instant::now() < deadline)).await;
    }

    pub async fn lost(&self) {
        let mut changes = self.0.subscribe();
        while let Some(deadline) = self.deadline() {
            tokio::select! {
                () = sleep_until(deadline) => {}
                _ = changes.changed() => {}
            }
        }
    }
}

pub struct Election {
    api: Api,
    lease: Key,
    identity: String,
    duration: Duration,
    leadership: Arc<Leadership>,
}

impl Election {
    pub fn new(api: &Api, lease: Key, identity: String, duration: Duration, leadership: Arc<Leadership>) -> Self {
        Self { api: api.express(duration / 3), lease, identity, duration, leadership }
    }

    pub async fn campaign(&self) {
        let mut seen = (Value::Null, Instant::now());
        loop {
            let (was_held, started) = (self.leadership.is_held(), Instant::now());
            match self.try_to_hold(&mut seen).await {
                Ok(holds) => drop(self.leadership.0.send_replace(holds.then(|| started + self.duration * 2 / 3))),
                Err(error) if error.is_stale() && !was_held => {}
                Err(error) => {
                    warn!(%error, lease = %self.lease.name, namespace = %self.lease.namespace, "cannot take or renew the Lease")
                }
            }
            if self.leadership.is_held() && !was_held {
                info!(identity = self.identity, "leading");
            }
            sleep(self.duration / 7).await;
        }
    }

    async fn try_to_hold(&self, seen: &mut (Value, Instant)) -> Result<bool, Error> {
        let now = format!("{:.6}", jiff::Timestamp::now());
        let mut spec = json!({"holderIdentity": self.identity, "leaseDurationSeconds": self.duration.as_secs(), "acquireTime": now, "renewTime": now});
        let mut lease = match self.api.get(&self.lease).await {
            Err(error) if error.code() == Some(404) => {
                // Someone may have deleted it under a leader that has yet to notice.
                if !seen.0.is_null() && !self.leadership.is_held() && seen.1.elapsed() < self.duration {
                    return Ok(false);
                }
                let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": self.lease.name}, "spec": spec});
                return self.api.post(Kind::Lease, &self.lease.namespace, &lease).await.map(|_| true);
            }
            other => other?,
        };
        let held = &lease["spec"];
        if *held != seen.0 {
            *seen = (held.clone(), Instant::now());
        }
        let is_ours = held["holderIdentity"] == *self.identity;
        let term = held["leaseDurationSeconds"].as_u64().map_or(self.duration, Duration::from_secs);
        if !is_ours && !held["holderIdentity"].str().is_empty() && seen.1.elapsed() < term {
            return Ok(false);
        }
        spec["leaseTransitions"] = (held["leaseTransitions"].count().unwrap_or(0) + u32::from(!is_ours)).into();
        if is_ours {
            spec["acquireTime"] = held["acquireTime"].clone();
        }
        lease["spec"] = spec;
        self.api.replace(&self.lease, &lease).await.map(|()| true)
    }

    /// Lets the next leader start at once. Every write of ours must have ended.
    pub async fn hand_over(&self) -> Result<(), Error> {
        self.leadership.0.send_replace(None);
        let mut lease = self.api.get(&self.lease).await?;
        if lease["spec"]["holderIdentity"] == *self.identity {
            lease["spec"]["holderIdentity"] = "".into();
            self.api.replace(&self.lease, &lease).await?;
        }
        Ok(())
    }
}
