//! Reads only what bears on one Job, so that `why` costs the same in a large cluster as in a small one.

use std::{collections::BTreeSet, sync::Arc};

use futures::future::join_all;
use kube::api::ListParams;

use super::live;
use crate::{
    api::{Text, names},
    cli::snapshot::Snapshot,
    client::{Cluster, Error},
    ingest::Record,
    policy::{self, Signal, diagnose::signals},
    records::{Category, Event, Key, Kind, Node, Pod, PodPhase, Scope, Workload},
};

/// With more objects to ask about, one listing of the whole kind is cheaper for the API server.
const MAX_SELECTIONS: usize = 8;

struct Reader<'a> {
    cluster: &'a Cluster,
    scope: Scope,
    snapshot: Snapshot,
}

/// etcd has no index of labels or fields, so a selection from it takes a walk through the whole namespace. The API
/// server's cache, which the operator's watches are fed from too, answers at once.
fn from_cache() -> ListParams {
    ListParams::default().match_any()
}

fn by_name(field: &str, names: impl IntoIterator<Item = Text>) -> Vec<ListParams> {
    let names = BTreeSet::from_iter(names);
    if names.len() > MAX_SELECTIONS {
        return vec![ListParams::default()];
    }
    names.iter().map(|name| ListParams::default().fields(&format!("{field}={name}"))).collect()
}

impl Reader<'_> {
    /// Puts the objects that any of the selections finds in place of those of that kind.
    async fn read(&mut self, selections: Vec<(Kind, Vec<ListParams>)>) -> anyhow::Result<()> {
        let list = async |(kind, selections): (Kind, Vec<ListParams>)| {
            let lists = join_all(selections.into_iter().map(|it| self.cluster.list(kind, &self.scope, it))).await;
            (kind, lists.into_iter().collect::<Result<Vec<Vec<Record>>, Error>>().map(|lists| lists.concat()))
        };
        let served = selections.into_iter().filter(|(kind, _)| self.cluster.discovery.version(*kind).is_some());
        let results = join_all(served.map(list)).await;
        results.into_iter().try_for_each(|(kind, result)| live::take_in(&mut self.snapshot, kind, result))
    }

    fn pods(&self) -> Vec<Arc<Pod>> {
        self.snapshot.store.all::<Pod>(Kind::POD, &self.scope).cloned().collect()
    }
}

/// `None` if the verdict may rest on other workloads, so that the whole namespace has to be read.
pub async fn read_job(cluster: &Cluster, key: &Key) -> anyhow::Result<Option<Snapshot>> {
    let mut reader = Reader { cluster, scope: key.scope(), snapshot: live::empty(cluster, &key.scope()) };
    if !key.name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c)) {
        return Ok(None);
    }
    reader.read(vec![(Kind::JOB, by_name("metadata.name", [key.name.clone()]))]).await?;
    let is_on_its_own = |job: &&Arc<Workload>| job.meta.owner.as_ref().is_none_or(|it| it.kind == Kind::CRON_JOB);
    let Some(job) = reader.snapshot.store.get::<Workload>(key).filter(is_on_its_own).cloned() else { return Ok(None) };

    let labelled = |label: &str| vec![from_cache().labels(&format!("{label}={}", job.meta.uid))];
    let cron_job = job.meta.owner_key();
    let guards = cron_job.iter().chain([key]).map(|it| it.guard().name);
    let mut own = vec![
        (Kind::POD, labelled(names::JOB_UID)),
        (Kind::JOB_GUARD, by_name("metadata.name", guards)),
        (Kind::CRON_JOB, by_name("metadata.name", cron_job.map(|it| it.name))),
    ];
    let registry = cluster.registry.get();
    own.extend(registry.of_category(Category::QueueEntry).map(|kind| (kind, labelled("kueue.x-k8s.io/job-uid"))));
    reader.read(own).await?;
    let pods = reader.pods();
    // Under `manualSelector` its pods lack the label. Of pods that are gone, only Events with unknown names are left.
    if pods.len() < (job.progress.active as usize).saturating_add(job.progress.failed as usize)
        || pods.is_empty() && job.end().is_some_and(|end| end.failed)
        || pods.iter().any(|pod| pod.is_turned_down() && (job.needs_all_pods() || is_kept_off_by_pods(pod)))
    {
        return Ok(None);
    }

    read_surroundings(&mut reader, &job).await?;
    live::add_node_events(&mut reader.snapshot, cluster, &reader.scope).await?;
    live::observe_operators(&mut reader.snapshot, cluster).await?;
    let is_late = reader.snapshot.facts(key).is_none_or(|facts| policy::may_wait_for_backlog(&facts));
    Ok((!is_late || job.end().is_some()).then_some(reader.snapshot))
}

fn is_kept_off_by_pods(pod: &Pod) -> bool {
    pod.details().unschedulable.as_ref().is_some_and(|note| signals::KeptOff::of(&note.message).nodes() > 0)
}

async fn read_surroundings(reader: &mut Reader<'_>, job: &Workload) -> anyhow::Result<()> {
    let pods = reader.pods();
    let claims = pods.iter().flat_map(|pod| pod.claims().cloned());
    let has_claims = pods.iter().any(|pod| pod.claims().next().is_some());
    let demands = || pods.iter().filter(|pod| pod.is_live()).filter_map(|pod| pod.details().demands.as_ref());
    let has_devices = demands().any(|it| !it.device_claims.is_empty());
    let nodes = || pods.iter().map(|pod| pod.node.clone()).filter(|node| !node.is_empty());
    let troubled = pods.iter().filter(|pod| pod.phase == PodPhase::Failed || pod.meta.is_deleting());
    let subjects = pods.iter().map(|pod| pod.name().clone()).chain(claims).chain([job.name().clone()]);
    let subjects = subjects.chain(troubled.map(|pod| pod.node.clone()).filter(|node| !node.is_empty()));
    let all = || vec![ListParams::default()];
    let of_nodes = if demands().next().is_some() { all() } else { by_name("metadata.name", nodes()) };
    reader.read(vec![(Kind::EVENT, by_name("involvedObject.name", subjects)), (Kind::NODE, of_nodes)]).await?;

    // Whether a lost node is only cut off shows from the others.
    let has_a_lost_node = reader.snapshot.store.all::<Node>(Kind::NODE, &Scope::Cluster).any(|node| node.is_lost());
    let is_needed = |kind: &Kind| match kind.category {
        Category::Node => has_a_lost_node,
        Category::Claim | Category::Volume | Category::StorageClass => has_claims,
        Category::DeviceClaim | Category::DeviceClass | Category::ResourceSlice => has_devices,
        Category::Workload | Category::WorkloadPart | Category::Pool | Category::Declaration => false,
        Category::Pod | Category::Event | Category::Guard | Category::QueueEntry => false,
        _ => true,
    };
    let kinds = reader.cluster.registry.get().listed().filter(is_needed).collect();
    live::list(&mut reader.snapshot, reader.cluster, &reader.scope, kinds).await?;
    read_neighbours(reader, &pods).await
}

/// A pod that cannot start is its node's fault if other pods cannot start there either.
async fn read_neighbours(reader: &mut Reader<'_>, own: &[Arc<Pod>]) -> anyhow::Result<()> {
    let store = &reader.snapshot.store;
    let is_failure = |event: &Arc<Event>| matches!(Signal::of(event), Some(Signal::Failed(_)));
    let fails = |pod: &Pod| pod.phase == PodPhase::Pending && store.events_about([&pod.meta]).iter().any(is_failure);
    let nodes = own.iter().filter(|pod| fails(pod) && !pod.node.is_empty()).map(|pod| pod.node.clone());
    let mut neighbours = Vec::new();
    for selection in by_name("spec.nodeName", nodes) {
        let fields = selection.field_selector.iter().map(String::as_str).chain(["status.phase=Pending"]);
        let pending = from_cache().fields(&fields.collect::<Vec<_>>().join(","));
        neighbours.extend(reader.cluster.list(Kind::POD, &reader.scope, pending).await?);
    }
    neighbours.retain(|pod| store.record(&pod.meta().key).is_none());
    for selection in by_name("involvedObject.name", neighbours.iter().map(|pod| pod.meta().key.name.clone())) {
        neighbours.extend(reader.cluster.list(Kind::EVENT, &reader.scope, selection).await?);
    }
    neighbours.into_iter().for_each(|record| reader.snapshot.store.insert(record));
    Ok(())
}
