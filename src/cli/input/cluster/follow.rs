//! Watches a namespace's workloads of some kinds, with its pods, Events and guards, to keep a snapshot current.

use std::{collections::BTreeSet, time::Duration};

use kube::runtime::watcher::Event;
use tokio::{
    sync::mpsc::{self, UnboundedReceiver, UnboundedSender},
    task::JoinSet,
    time::sleep,
};

use super::live;
use crate::{
    cache::{Reflector, Watch, feed},
    cli::{output, snapshot::Snapshot},
    client::{Cluster, Error, Progress},
    ingest::Slim,
    records::{Category, Kind, Scope},
};

/// For a user who may list and not watch.
const BETWEEN_LISTINGS: Duration = Duration::from_secs(2);

enum News {
    Event(Box<Result<Event<Slim>, Error>>),
    Progress(Progress),
}

pub struct Follower {
    pub snapshot: Snapshot,
    pub cluster: Cluster,
    scope: Scope,
    /// It is lent the snapshot's store for each change.
    reflector: Reflector,
    watched: BTreeSet<Kind>,
    being_listed: BTreeSet<Kind>,
    never_listed: BTreeSet<Kind>,
    listed_again: BTreeSet<Kind>,
    lost: BTreeSet<Kind>,
    news: UnboundedReceiver<(Kind, News)>,
    _watches: JoinSet<()>,
}

fn with_parts(kind: Kind, all: &mut BTreeSet<Kind>) {
    if all.insert(kind) {
        kind.children.iter().for_each(|child| with_parts(*child, all));
    }
}

impl Follower {
    /// Follows the workloads of these kinds.
    pub fn start(cluster: Cluster, scope: Scope, kinds: &[Kind]) -> Self {
        let mut watched = BTreeSet::from([Kind::POD, Kind::EVENT, Kind::JOB_GUARD]);
        kinds.iter().for_each(|kind| with_parts(*kind, &mut watched));
        watched.retain(|kind| cluster.discovery.version(*kind).is_some());
        let ((sender, news), mut watches) = (mpsc::unbounded_channel(), JoinSet::new());
        for kind in &watched {
            watches.spawn(send_news(cluster.clone(), Watch { kind: *kind, scope: scope.clone() }, sender.clone()));
        }
        Self {
            snapshot: live::empty(&cluster, &scope),
            cluster,
            scope,
            reflector: Reflector::default(),
            never_listed: watched.clone(),
            watched,
            being_listed: BTreeSet::new(),
            listed_again: BTreeSet::new(),
            lost: BTreeSet::new(),
            news,
            _watches: watches,
        }
    }

    /// Whether no watch is broken or in the middle of a listing.
    pub fn is_current(&self) -> bool {
        self.never_listed.is_empty() && self.lost.is_empty() && self.being_listed.is_empty()
    }

    /// Whether changes of this kind may have been missed, such as the last before a deletion.
    pub fn has_listed_again(&self, kind: Kind) -> bool {
        self.listed_again.contains(&kind)
    }

    /// Waits for a change, for at most so long, and then takes in all that have come.
    pub async fn take_changes(&mut self, at_most: Duration) {
        let mut next = tokio::time::timeout(at_most, self.news.recv()).await.ok().flatten();
        while let Some((kind, news)) = next {
            match news {
                News::Event(event) => match *event {
                    Ok(event) => self.apply(kind, event),
                    Err(error) => self.failed(kind, &error),
                },
                News::Progress(Progress::CurrentAt(_)) => self.found(kind),
                News::Progress(Progress::Behind) => {}
            }
            next = self.news.try_recv().ok();
        }
    }

    /// Lists again what is not watched, such as Nodes, quotas and queues.
    pub async fn read_surroundings(&mut self) -> anyhow::Result<()> {
        let is_around = |kind: &Kind| {
            let is_of_others = kind.owns_pods() && *kind != Kind::CRON_JOB || kind.category == Category::NodeGuard;
            !is_of_others && !self.watched.contains(kind)
        };
        let kinds = self.cluster.registry.get().listed().filter(is_around).collect();
        live::list(&mut self.snapshot, &self.cluster, &self.scope, kinds).await?;
        live::observe_operators(&mut self.snapshot, &self.cluster).await
    }

    /// They are in another namespace than the watched one, and may explain a failure.
    pub async fn read_node_events(&mut self) {
        if let Err(error) = live::add_node_events(&mut self.snapshot, &self.cluster, &self.scope).await {
            output::note(&format!("warning: {error:#}"));
        }
    }

    fn apply(&mut self, kind: Kind, event: Event<Slim>) {
        if matches!(event, Event::Init) {
            self.being_listed.insert(kind);
        }
        let is_listed = matches!(event, Event::InitDone);
        std::mem::swap(&mut self.reflector.store, &mut self.snapshot.store);
        self.reflector.take(event, &Watch { kind, scope: self.scope.clone() });
        std::mem::swap(&mut self.reflector.store, &mut self.snapshot.store);
        if is_listed {
            self.being_listed.remove(&kind);
            if !self.never_listed.remove(&kind) {
                self.listed_again.insert(kind);
            }
            self.snapshot.set_visible(kind, true);
            self.found(kind);
        }
    }

    fn found(&mut self, kind: Kind) {
        if self.lost.remove(&kind) && self.lost.is_empty() {
            output::note("The connection is back.");
        }
    }

    fn failed(&mut self, kind: Kind, error: &Error) {
        let was_listing = self.being_listed.remove(&kind);
        // Then the next listing comes by itself.
        if !was_listing && (is_refused(error) || error.code() == Some(410)) {
            return;
        }
        if is_refused(error) && self.never_listed.remove(&kind) {
            self.snapshot.set_visible(kind, false);
        } else if !self.snapshot.access.hides(kind) && self.lost.insert(kind) && self.lost.len() == 1 {
            output::note(&format!("Cannot follow {}: {error}. Trying again.", kind.resource()));
        }
    }
}

/// It ends only if the kind may not be listed from the start.
async fn send_news(cluster: Cluster, watch: Watch, sender: UnboundedSender<(Kind, News)>) {
    let (kind, mut was_listed) = (watch.kind, false);
    let tell = move |news| drop(sender.send((kind, news)));
    loop {
        let tell_progress = tell.clone();
        let until_refused = |event: Result<_, _>| {
            was_listed |= matches!(event, Ok(Event::InitDone));
            let was_refused = event.as_ref().is_err_and(is_refused);
            tell(News::Event(event.into()));
            !was_refused
        };
        feed(&cluster, &watch, move |progress| tell_progress(News::Progress(progress)), until_refused).await;
        if !was_listed {
            return;
        }
        sleep(BETWEEN_LISTINGS).await;
    }
}

fn is_refused(error: &Error) -> bool {
    matches!(error.code(), Some(403 | 404))
}
