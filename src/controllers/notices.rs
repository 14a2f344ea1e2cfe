//! Sends one receiver the notices that the guards hold for it, and records that in them. No reconcile waits for this.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::time::{Instant, sleep};
use tracing::{debug, info, warn};

use super::Context;
use crate::{
    api::{GuardStatus, MAX_NOTICE_AGE, Text},
    client::Sight,
    clock,
    notify::{self, Item, Receiver, ReceiverType, Schedule},
    records::Guard,
};

const TICK: Duration = Duration::from_millis(500);
const BACK_OFF: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(60)];
/// How often Alertmanager is sent the alerts that still fire.
const REFRESH: Duration = Duration::from_secs(60);
const CONCURRENT_WRITES: usize = 16;

struct Sender {
    receiver: Arc<Receiver>,
    context: Arc<Context>,
    schedule: Schedule,
    /// The notices that are done with, and whose guards do not say so yet: whether each was sent or given up.
    unrecorded: HashMap<(Text, u32), bool>,
    /// Of an Alertmanager: the alerts that it has as firing.
    firing: BTreeMap<(Text, u32), Item>,
    refresh_at: Instant,
    back_off: Duration,
    retry_at: Instant,
}

/// The receiver is not taking requests now.
struct Down;

/// It ends when the queues are closed, after it has recorded what it has sent.
pub async fn keep_sending(receiver: Arc<Receiver>, context: Arc<Context>) {
    let mut sender = Sender {
        receiver,
        context,
        schedule: Schedule::default(),
        unrecorded: HashMap::new(),
        firing: BTreeMap::new(),
        refresh_at: Instant::now(),
        back_off: BACK_OFF[0],
        retry_at: Instant::now(),
    };
    while sender.context.queues.are_open() {
        if sender.context.cache.sight() == Sight::Current && Instant::now() >= sender.retry_at {
            let _ = sender.send_what_is_due().await;
        }
        sender.record().await;
        sleep(TICK).await;
    }
    sender.record().await;
}

impl Sender {
    fn guards(&self) -> Vec<Arc<Guard>> {
        self.context.cache.store().guards().with_notices().cloned().collect()
    }

    /// Of each guard only the oldest, so that a recovery never overtakes what it is from.
    fn unsent(&self) -> Vec<Item> {
        let oldest = |guard: &Arc<Guard>| {
            Item::new(guard, guard.notices().iter().find(|notice| notice.pending.contains(&self.receiver.name))?)
        };
        self.guards().iter().filter_map(oldest).collect()
    }

    async fn send_what_is_due(&mut self) -> Result<(), Down> {
        let (mut unsent, now) = (self.unsent(), clock::now());
        unsent.retain(|item| !self.unrecorded.contains_key(&item.id()));
        // Anyone who may edit a guard's status could name another team's receiver there.
        let audience = self.context.notifier.audiences.iter().find(|it| it.name == self.receiver.name);
        let is_void = |item: &mut Item| {
            now >= item.notice.time + MAX_NOTICE_AGE
                || !audience.is_some_and(|it| it.hears_of(&item.guard.meta.key.namespace))
        };
        for item in unsent.extract_if(.., is_void) {
            self.context.metrics.count_notification(&self.receiver.name, "expired");
            self.unrecorded.insert(item.id(), false);
        }
        for group in self.schedule.due(unsent, now) {
            for (body, items) in notify::bodies(&self.receiver, &group, clock::now()) {
                if !self.context.queues.are_open() {
                    return Ok(());
                }
                let was_taken = self.post(&body).await?;
                self.unrecorded.extend(items.iter().map(|item| (item.id(), was_taken)));
                self.record_now(items).await;
            }
            // The other types have no messages to spare anyone.
            if self.receiver.r#type == ReceiverType::Slack {
                group.iter().take(1).for_each(|item| self.schedule.sent(item, clock::now()));
            }
        }
        if self.receiver.r#type == ReceiverType::Alertmanager {
            self.keep_alerts_true().await?;
        }
        Ok(())
    }

    async fn keep_alerts_true(&mut self) -> Result<(), Down> {
        let fired = |guard: &Arc<Guard>| {
            Item::new(guard, guard.standing_notice().filter(|notice| notice.sent.contains(&self.receiver.name))?)
        };
        let standing: BTreeMap<_, _> = self.guards().iter().filter_map(fired).map(|item| (item.id(), item)).collect();
        // A later notice may have fired the same alert again.
        let alert_of = |item: &Item| (item.workload.meta.key.clone(), item.notice.occasion, item.notice.cause.clone());
        let still_firing: BTreeSet<_> = standing.values().map(alert_of).collect();
        let over: Vec<_> = self.firing.values().filter(|it| !still_firing.contains(&alert_of(it))).cloned().collect();
        for body in notify::alerts(&self.receiver, &over, true, clock::now()) {
            self.post(&body).await?;
        }
        self.firing = standing;
        if Instant::now() >= self.refresh_at {
            let firing: Vec<_> = self.firing.values().cloned().collect();
            for body in notify::alerts(&self.receiver, &firing, false, clock::now()) {
                self.post(&body).await?;
            }
            self.refresh_at = Instant::now() + REFRESH;
        }
        Ok(())
    }

    /// Returns whether the receiver took it, or else that it never will.
    async fn post(&mut self, body: &Value) -> Result<bool, Down> {
        let (context, name) = (&self.context, &self.receiver.name);
        let error = context.notifier.post(&self.receiver, body).await.err();
        let result = error.as_ref().map_or("sent", |error| if error.is_final { "refused" } else { "error" });
        context.metrics.count_notification(name, result);
        let before = match &error {
            Some(error) => context.notifier.undelivered.lock().insert(name.clone(), error.why.clone()),
            None => context.notifier.undelivered.lock().remove(name),
        };
        if before.as_ref() != error.as_ref().map(|error| &error.why) {
            match &error {
                Some(error) => warn!(receiver = %name, error = %error.why, "cannot deliver to a receiver"),
                None => info!(receiver = %name, "a receiver takes messages again"),
            }
            context.requeue_policies();
        }
        match error {
            Some(error) if !error.is_final => {
                self.retry_at = Instant::now() + self.back_off.max(error.retry_after);
                self.back_off = (self.back_off * 2).min(BACK_OFF[1]);
                Err(Down)
            }
            _ => {
                self.back_off = BACK_OFF[0];
                Ok(error.is_none())
            }
        }
    }

    /// Tries again for those whose guards had changed.
    async fn record(&mut self) {
        if self.unrecorded.is_empty() {
            return;
        }
        let mut items = self.unsent();
        items.retain(|item| self.unrecorded.contains_key(&item.id()));
        self.unrecorded =
            items.iter().filter_map(|item| Some((item.id(), *self.unrecorded.get(&item.id())?))).collect();
        self.record_now(&items).await;
    }

    async fn record_now(&self, items: &[Item]) {
        stream::iter(items).for_each_concurrent(CONCURRENT_WRITES, |item| self.record_one(item)).await;
    }

    async fn record_one(&self, item: &Item) {
        let guard = self.context.cache.store().get::<Guard>(&item.guard.meta.key).cloned();
        let Some(guard) = guard.filter(|guard| guard.is_of(&item.workload.meta)) else { return };
        let Some(mut status) = guard.status.as_deref().cloned() else { return };
        settle(&mut status, item.notice.number, &self.receiver.name, self.unrecorded.get(&item.id()) == Some(&true));
        match self.context.cluster.replace_status(&guard.meta, &status).await {
            Ok(record) => self.context.cache.updated(record),
            Err(error) => debug!(%error, "cannot record a notice yet"),
        }
    }
}

fn settle(status: &mut GuardStatus, number: u32, receiver: &Text, was_sent: bool) {
    for notice in status.notices.iter_mut().filter(|notice| notice.number == number) {
        let settled = notice.pending.extract_if(.., |name| name == receiver).count() > 0;
        notice.sent.extend((settled && was_sent).then(|| receiver.clone()));
    }
}
