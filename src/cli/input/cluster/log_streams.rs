//! `wait --logs`: prints the output of each run of each of a workload's containers, as it comes.

use std::{collections::BTreeSet, io::Write, sync::Arc, time::Duration};

use tokio::{
    sync::{Semaphore, mpsc},
    task::{JoinHandle, JoinSet},
    time::timeout,
};

use crate::{
    api::Text,
    cli::output,
    client::Cluster,
    policy::Facts,
    records::{Container, ContainerRun, Pod, State},
};

/// The others wait for their turn.
const MAX_STREAMS: usize = 64;
/// When the workload has ended, for the lines that are on their way.
const DRAIN: Duration = Duration::from_secs(5);

pub struct LogStreams {
    /// By the pod's UID, the container and the number of its run.
    begun: BTreeSet<(Text, Text, u32)>,
    streams: JoinSet<()>,
    places: Arc<Semaphore>,
    lines: mpsc::Sender<String>,
    printer: JoinHandle<()>,
}

/// The numbers of the runs that have a log, each with whether the kubelet has gone on to the next.
fn runs_of(container: &Container) -> Vec<(u32, bool)> {
    let has_run_before = container.last_exit.is_some();
    match container.state {
        State::Running(_) | State::Exited(_) => {
            let earlier = container.restarts.checked_sub(1).filter(|_| has_run_before);
            earlier.map(|number| (number, true)).into_iter().chain([(container.restarts, false)]).collect()
        }
        State::Waiting(_) if has_run_before => vec![(container.restarts, true)],
        State::Waiting(_) | State::Unreported => Vec::new(),
    }
}

impl LogStreams {
    pub fn start() -> Self {
        let (lines, mut printed) = mpsc::channel::<String>(1024);
        let printer = tokio::spawn(async move {
            while let Some(line) = printed.recv().await {
                let _ = output::Stdout.write_all(format!("{line}\n").as_bytes());
            }
        });
        Self {
            begun: BTreeSet::new(),
            streams: JoinSet::new(),
            places: Semaphore::new(MAX_STREAMS).into(),
            lines,
            printer,
        }
    }

    /// Begins to follow the runs that are new.
    pub fn add(&mut self, facts: &Facts, cluster: &Cluster) {
        while self.streams.try_join_next().is_some() {}
        let mut pods: Vec<_> = facts.pods().filter(|pod| !pod.gone).collect();
        pods.sort_by_key(|pod| pod.meta.created);
        for pod in pods {
            for container in &pod.containers {
                for (number, is_previous) in runs_of(container) {
                    if self.begun.insert((pod.meta.uid.clone(), container.name.clone(), number)) {
                        self.follow(pod, container, is_previous, cluster.clone());
                    }
                }
            }
        }
    }

    fn follow(&mut self, pod: &Pod, container: &Container, is_previous: bool, cluster: Cluster) {
        let run = ContainerRun {
            pod: pod.meta.key.clone(),
            pod_uid: pod.meta.uid.clone(),
            node: pod.node.clone(),
            container: container.name.clone(),
            started: pod.started,
        };
        // It also keeps a line from being taken for a command by the CI system that shows it.
        let prefix = format!("[{}/{}] ", pod.name(), container.name);
        let (places, lines) = (self.places.clone(), self.lines.clone());
        self.streams.spawn(async move {
            let _place = places.acquire().await;
            if let Err(why) = cluster.stream_log(&run, is_previous, &prefix, &lines).await {
                output::note(&format!("warning: cannot follow the log of {}: {why}", prefix.trim_end()));
            }
        });
    }

    /// Prints what is still to come, unless that takes long.
    pub async fn finish(mut self) {
        let _ = timeout(DRAIN, async { while self.streams.join_next().await.is_some() {} }).await;
        self.streams.shutdown().await;
        drop(self.lines);
        let _ = self.printer.await;
    }
}
