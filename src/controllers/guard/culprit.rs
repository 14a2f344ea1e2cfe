//! Reads the logs of a whole gang, to find the pod that the others were waiting for.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::timeout;

use crate::{
    api::Culprit,
    clock,
    controllers::Context,
    policy::{
        Cause, Inquiry,
        culprit::{self, END_OF_LOG, Member, RankLog},
    },
};

/// So that one large gang leaves room for the others.
const LOGS_AT_ONCE: usize = 4;
/// The reconcile waits for them, and the gang's restart for that.
const AFTER_TIMEOUT: Duration = Duration::from_secs(3);

pub async fn of_hang(gang: &[Member], context: &Context) -> Option<Culprit> {
    culprit::among(&read_all(gang, context).await?, Cause::NoProgress, clock::now())
}

pub async fn of_timeout(mut inquiry: Inquiry, context: &Context) -> Option<Culprit> {
    inquiry.read.extend(timeout(AFTER_TIMEOUT, read_all(&inquiry.unread, context)).await.ok()??);
    culprit::among(&inquiry.read, inquiry.cause, clock::now())
}

/// `None` if the end of any is not to be had.
async fn read_all(members: &[Member], context: &Context) -> Option<Vec<RankLog>> {
    let logs = context.logs.as_ref()?;
    let answers = stream::iter(members.to_vec()).map(|member| async move {
        let answer = logs.look(&member.run, END_OF_LOG.0, END_OF_LOG.1).await;
        context.metrics.count_log_request("progress", answer.is_ok());
        let tail = answer.ok().filter(|tail| !tail.is_cut).ok_or(())?;
        Ok::<_, ()>(RankLog::read(member, &tail.text))
    });
    answers.buffered(LOGS_AT_ONCE).try_collect().await.ok()
}
