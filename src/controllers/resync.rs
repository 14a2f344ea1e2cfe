//! Reconciles everything now and then, in case a change was not traced to all that it concerns.

use std::time::Duration;

use crate::{cache::Cache, records::Scope};

pub const PERIOD: Duration = Duration::from_secs(30 * 60);

/// It never ends.
pub async fn repeat(cache: &Cache, period: Duration) {
    loop {
        tokio::time::sleep(period).await;
        cache.requeue_everything(&Scope::Cluster);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tokio::sync::mpsc;

    use super::*;
    use crate::{
        cache::{Affected, Priority, Source},
        policy::Authority,
        records::Kind,
        testing::*,
    };

    #[tokio::test]
    async fn a_workload_at_rest_is_queued_again_and_again_as_bulk_work() {
        let (sender, mut queued) = mpsc::unbounded_channel::<Affected>();
        let cache = Cache::new(&[Scope::Cluster], Authority::AuditOnly, move |affected| drop(sender.send(affected)));
        let job = World::new([]).add(job("train", json!({})));
        cache.apply(record_of(Kind::JOB, &job).unwrap(), Source::Watch);
        queued.recv().await.unwrap();

        let two_rounds = async { [queued.recv().await.unwrap(), queued.recv().await.unwrap()] };
        let rounds = tokio::select! {
            () = repeat(&cache, Duration::from_millis(1)) => panic!("the resync has ended"),
            rounds = two_rounds => rounds,
        };
        for round in rounds {
            let triggers: Vec<_> = round.into_iter().map(|trigger| (trigger.key, trigger.priority)).collect();
            assert_eq!(triggers, [(key_of(&job), Priority::Bulk)]);
        }
    }
}
