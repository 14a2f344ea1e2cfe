//! Collects the objects that can explain why a workload waits. A workload that does not wait costs no look-up.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{
    api::Text,
    cache::Store,
    ingest::Stored,
    kinds::queues::{KUEUE_PRIORITY_CLASS, LOCAL_QUEUE, VOLCANO_POD_GROUP, VOLCANO_QUEUE},
    policy::{Facts, HalfPlaced, Needs, Signal},
    records::{
        Category, Claim, ClaimFacts, ClaimPhase, DeviceClaim, DeviceClass, DeviceFacts, DeviceRequest, Event, Key,
        Kind, Meta, Pod, PodPhase, Queue, Reference, ResourceSlice, Scope, StorageClass, Volume, Workload,
    },
};

/// Leaving some out can only hide a deadlock, and never make one up.
const MAX_HALF_PLACED: usize = 32;

impl Store {
    pub(in crate::cache) fn needs(&self, facts: &Facts) -> Needs {
        let namespace = &facts.workload.meta.key.namespace;
        let live = || facts.pods().filter(|pod| pod.is_live());
        let demands = || live().filter_map(|pod| pod.details().demands.as_ref());
        let claims: BTreeSet<_> = live().flat_map(|pod| pod.claims()).collect();
        let device_claims: BTreeSet<_> = demands().flat_map(|each| &each.device_claims).collect();
        let is_turned_down = live().any(|pod| pod.node.is_empty() && pod.details().unschedulable.is_some());
        let priority_class = facts.workload.queue_priority_class();
        let mut offers = BTreeMap::new();
        let mut needs = Needs {
            claims: claims.into_iter().map(|name| (name.clone(), self.claim_facts(namespace, name))).collect(),
            devices: device_claims.into_iter().map(|key| (key.clone(), self.device_facts(key, &mut offers))).collect(),
            queues: self.queues(facts),
            priority_class: priority_class.map(|name| self.reference(Key::cluster_scoped(KUEUE_PRIORITY_CLASS, name))),
            others_cannot_start: self.others_cannot_start(facts),
            abandoned_lock: self.abandoned_lock(facts),
            queues_last_word: self.queues_last_word(facts),
            earlier_ends: self.earlier_ends(facts),
            ..Needs::default()
        };
        if is_turned_down {
            if !facts.access.hides(Kind::NODE) {
                self.add_nodes(&mut needs);
            }
            needs.placed_in_namespace = self.occupancy.placed_in(namespace);
            needs.keeping_pods_away = self.occupancy.keeping_away();
            needs.half_placed = self.half_placed(facts);
        }
        needs
    }

    fn half_placed(&self, facts: &Facts) -> Vec<HalfPlaced> {
        let of = |owner: &Arc<Workload>| {
            let pods = self.owned::<Pod>(&owner.meta.key, Category::Pod);
            HalfPlaced::of(owner, pods.filter(|pod| pod.meta.belongs_to(&owner.meta) || pod.is_tied_to(&owner.meta)))
        };
        let mut all: Vec<_> = facts.family().filter_map(of).take(MAX_HALF_PLACED).collect();
        if !all.is_empty() {
            let own: BTreeSet<_> = facts.family().map(|member| &member.meta.key).collect();
            let others = self.occupancy.owners_of_turned_down_pods().filter(|key| !own.contains(key));
            all.extend(others.filter_map(|key| of(self.get(key)?)).take(MAX_HALF_PLACED));
        }
        all
    }

    fn queues_last_word(&self, facts: &Facts) -> Option<Arc<Event>> {
        let entry = [&facts.admission, &facts.gang].into_iter().flatten().find(|entry| !entry.admitted)?;
        let events = self.events_about([&entry.meta]);
        events.into_iter().rfind(|event| Signal::of(event).is_some() && event.last >= entry.requeued)
    }

    fn abandoned_lock(&self, facts: &Facts) -> Option<Text> {
        let (key, remarks) = (&facts.workload.meta.key, facts.workload.remarks());
        let is_held = |lock: &Text| {
            self.all::<Workload>(key.kind, &key.scope())
                .any(|other| other.meta.key != *key && other.remarks().locks_held.contains(lock))
        };
        // The holder that it names may be out of date, since only the first workload in a lock's queue is woken.
        let is_abandoned = remarks.is_queued
            && facts.pods().all(|pod| pod.has_ended())
            && facts.access.sees_all(key.kind)
            && !remarks.locks_awaited.iter().any(is_held);
        remarks.locks_awaited.first().filter(|_| is_abandoned).cloned()
    }

    pub(in crate::cache) fn add_nodes(&self, needs: &mut Needs) {
        (needs.nodes, needs.lowest_priority) = (self.node_set().clone(), self.lowest_priority());
        needs.lowest_batch_priority = self.lowest_batch_priority();
        needs.bad_nodes = self.bad_nodes().clone();
    }

    fn reference<T: Stored>(&self, key: Key) -> Reference<T> {
        Reference { found: self.get(&key).cloned(), key }
    }

    pub fn claim_facts(&self, namespace: &Text, name: &Text) -> ClaimFacts {
        let key = Key::new(Kind::CLAIM, namespace, name);
        let Some(claim) = self.get::<Claim>(&key) else {
            return ClaimFacts {
                events: self.events_about([&Meta { key, ..Meta::default() }]),
                ..ClaimFacts::default()
            };
        };
        let class = match &claim.class {
            Some(name) => self.get::<StorageClass>(&Key::cluster_scoped(Kind::STORAGE_CLASS, name)),
            None => self.all::<StorageClass>(Kind::STORAGE_CLASS, &Scope::Cluster).find(|class| class.is_default),
        };
        let mut facts = ClaimFacts {
            claim: Some(claim.clone()),
            volume: self.get(&Key::cluster_scoped(Kind::VOLUME, &claim.volume)).cloned(),
            class: class.cloned(),
            largest_volume: None,
            events: self.events_about([&claim.meta]),
        };
        if claim.phase == ClaimPhase::Pending && class.is_none_or(|class| class.provisioner.is_empty()) {
            let name = claim.class.clone().unwrap_or_default();
            let volumes = self.all::<Volume>(Kind::VOLUME, &Scope::Cluster).filter(|volume| volume.class == name);
            facts.largest_volume = volumes.map(|volume| volume.size).max();
        }
        facts
    }

    /// `offers` remembers the most devices of each driver that one node can reach.
    fn device_facts(&self, key: &Key, offers: &mut BTreeMap<Text, u32>) -> DeviceFacts {
        let claim = self.get::<DeviceClaim>(key).cloned();
        let mut requests = Vec::new();
        for (name, count) in claim.iter().filter(|claim| !claim.is_allocated).flat_map(|claim| &claim.requests) {
            let class = self.reference::<DeviceClass>(Key::cluster_scoped(Kind::DEVICE_CLASS, name));
            let driver = class.found.as_ref().map(|class| class.driver.clone()).unwrap_or_default();
            let most_offered = *offers.entry(driver).or_insert_with_key(|driver| self.most_devices_of(driver));
            requests.push(DeviceRequest { class, count: *count, most_offered });
        }
        DeviceFacts { claim, requests }
    }

    fn most_devices_of(&self, driver: &Text) -> u32 {
        let mut by_node = BTreeMap::<&str, u32>::new();
        for slice in self.all::<ResourceSlice>(Kind::RESOURCE_SLICE, &Scope::Cluster).filter(|it| it.driver == *driver)
        {
            let sum = by_node.entry(&slice.node).or_default();
            *sum = sum.saturating_add(slice.devices);
        }
        let shared = by_node.remove("").unwrap_or(0);
        by_node.into_values().max().unwrap_or(0).saturating_add(shared)
    }

    /// The queue that it waits in, and then the one that holds that one's quota.
    fn queues(&self, facts: &Facts) -> Vec<Reference<Queue>> {
        let namespace = &facts.workload.meta.key.namespace;
        let of_kueue = match &facts.admission {
            Some(entry) => Some(&entry.queue).filter(|_| !entry.admitted),
            None => facts.workload.queue_name(),
        };
        let gang = facts.gang.as_ref().filter(|gang| gang.meta.key.kind == VOLCANO_POD_GROUP);
        let named = of_kueue.map(|name| (LOCAL_QUEUE, name)).or(gang.map(|gang| (VOLCANO_QUEUE, &gang.queue)));
        let Some((kind, name)) = named.filter(|(_, name)| !name.is_empty()) else { return Vec::new() };
        let queue = self.reference::<Queue>(Key::new(kind, namespace, name));
        let parent = queue.found.as_ref().and_then(|queue| queue.parent.clone()).map(|key| self.reference(key));
        [queue].into_iter().chain(parent).collect()
    }

    /// Whether another workload's pod fails to start on a node where one of these does.
    fn others_cannot_start(&self, facts: &Facts) -> bool {
        let is_failure = |event: &Arc<Event>| matches!(Signal::of(event), Some(Signal::Failed(_)));
        let fails =
            |pod: &Pod| pod.phase == PodPhase::Pending && self.owned(&pod.meta.key, Category::Event).any(is_failure);
        let nodes: BTreeSet<_> = facts.pods().filter(|pod| fails(pod)).map(|pod| &pod.node).collect();
        let owners = nodes.iter().flat_map(|node| self.owners_on(node));
        let others: BTreeSet<_> = owners.filter(|owner| facts.family().all(|own| own.meta.key != **owner)).collect();
        let mut pods = others.into_iter().flat_map(|owner| self.owned::<Pod>(owner, Category::Pod));
        pods.any(|pod| nodes.contains(&pod.node) && fails(pod) && facts.pods().all(|own| own.name() != pod.name()))
    }

    /// How the pods ended whose names its present ones have taken, if its operator has deleted any.
    fn earlier_ends(&self, facts: &Facts) -> Vec<Arc<Event>> {
        if facts.events.iter().all(|event| Signal::of(event) != Some(Signal::Deleted)) {
            return Vec::new();
        }
        let events = facts.pods().flat_map(|pod| self.owned::<Event>(&pod.meta.key, Category::Event));
        let is_end =
            |event: &&Arc<Event>| Signal::of(event) == Some(Signal::Ended) && event.last >= facts.workload.meta.created;
        events.filter(is_end).cloned().collect()
    }
}
