//! Follows the log of one run of a container, across broken connections.

use std::time::Duration;

use futures::{AsyncBufReadExt, AsyncReadExt};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, api::LogParams};
use tokio::{sync::mpsc::Sender, time::sleep};

use super::Cluster;
use crate::records::{
    ContainerRun,
    log::{self, Line},
};

/// A longer line is split.
const MAX_LINE_BYTES: u64 = 64 << 10;
const BETWEEN_TRIES: Duration = Duration::from_secs(1);
const MAX_TRIES_IN_A_ROW: u32 = 5;

/// How far a log has been read.
#[derive(Default)]
struct Position {
    time: Option<jiff::Timestamp>,
    /// How many lines of that very time.
    lines: usize,
}

impl Cluster {
    /// Sends each line with `prefix` before it, until the run ends. `is_previous` says that its container has been restarted.
    pub async fn stream_log(
        &self,
        run: &ContainerRun,
        is_previous: bool,
        prefix: &str,
        lines: &Sender<String>,
    ) -> Result<(), String> {
        let (mut position, mut tries) = (Position::default(), 0);
        loop {
            let before = position.time;
            let Err(error) = self.read_log(run, is_previous, prefix, &mut position, lines).await else { return Ok(()) };
            tries = if position.time == before { tries + 1 } else { 0 };
            match error.downcast_ref::<kube::Error>() {
                Some(kube::Error::Api(status)) if matches!(status.code, 403 | 404) => {
                    return Err(status.message.clone());
                }
                _ if tries >= MAX_TRIES_IN_A_ROW => return Err(error.to_string()),
                _ => sleep(BETWEEN_TRIES).await,
            }
        }
    }

    async fn read_log(
        &self,
        run: &ContainerRun,
        previous: bool,
        prefix: &str,
        position: &mut Position,
        lines: &Sender<String>,
    ) -> anyhow::Result<()> {
        // The client's layers would end a request that lasts.
        let pods = Api::<Pod>::namespaced(self.connection.link().client, &run.pod.namespace);
        let params = LogParams {
            container: Some(run.container.to_string()),
            follow: !previous,
            previous,
            timestamps: true,
            since_time: position.time.and_then(|time| jiff::Timestamp::from_second(time.as_second()).ok()),
            ..LogParams::default()
        };
        let mut stream = Box::pin(pods.log_stream(&run.pod.name, &params).await?);
        let (resumed_at, mut to_skip, mut bytes) = (position.time, position.lines, Vec::new());
        while (&mut stream).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).await? > 0 {
            let text = String::from_utf8_lossy(&bytes).into_owned();
            bytes.clear();
            let line = Line::parse(text.trim_end_matches(['\n', '\r']));
            if let Ok(time) = line.stamp.parse::<jiff::Timestamp>() {
                if Some(time) < resumed_at || Some(time) == resumed_at && to_skip > 0 {
                    to_skip -= usize::from(Some(time) == resumed_at);
                    continue;
                }
                let earlier = if position.time == Some(time) { position.lines } else { 0 };
                *position = Position { time: Some(time), lines: earlier + 1 };
            }
            lines.send(format!("{prefix}{}", log::as_shown(line.text, usize::MAX))).await?;
        }
        Ok(())
    }
}
