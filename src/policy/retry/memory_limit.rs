//! How much more memory a container can be given.

use super::{Capacity, Room, with_headroom};
use crate::{
    api::{Quantity, Text},
    policy::{Cause, Facts, Rule, resources, rules::Growth},
    records::{Demands, Footprint, Kind, Node, Pod, PodShape, Requirements},
};

const MEMORY: &str = "memory";
const MEBIBYTE: i128 = 1 << 20;
/// A step that is cut shorter than this is not worth a retry.
const MIN_STEP_PERCENT: i128 = 2;

/// A container's memory, and what its pod then asks of a node.
#[derive(Clone, Debug, PartialEq)]
pub struct Size {
    pub container: Text,
    pub limit: Quantity,
    pub request: Option<Quantity>,
    pub footprint: Footprint,
}

/// The `OOMKilled` containers, earliest first, each with its memory limit if it has one.
pub fn killed(pod: &Pod) -> Vec<(&Text, Option<Quantity>)> {
    let Some(footprint) = &pod.details().footprint else { return Vec::new() };
    let exits = pod.containers.iter().filter_map(|container| Some((&container.name, container.exit()?)));
    let mut killed: Vec<_> = exits.filter(|(_, exit)| exit.reason == "OOMKilled").collect();
    killed.sort_by_key(|(_, exit)| exit.finished);
    killed.into_iter().map(|(name, _)| (name, limit_of(&footprint.shape, name))).collect()
}

fn limit_of(shape: &PodShape, container: &Text) -> Option<Quantity> {
    let own = shape.containers.iter().find(|each| each.name == *container)?.resources.limits.get(MEMORY);
    own.filter(|limit| limit.whole_units() > 0)
}

/// The limit that the rule gives the container that died first, if it asks for more, or why there can be no more.
pub fn next_limit(pod: &Pod, cause: Cause, rule: &Rule, facts: &Facts) -> Result<Option<Quantity>, String> {
    let Some(growth) = rule.more_memory.filter(|_| cause == Cause::OutOfMemory) else { return Ok(None) };
    let (container, _) = *killed(pod).first().ok_or("none of its containers shows that it ran out of memory")?;
    step(pod, container, growth, facts).map(Some)
}

pub fn step(pod: &Pod, container: &Text, growth: Growth, facts: &Facts) -> Result<Quantity, String> {
    let footprint = pod.details().footprint.as_ref();
    let Some((footprint, limit)) = footprint.and_then(|it| Some((it, limit_of(&it.shape, container)?))) else {
        return Err("its container has no memory limit of its own to raise".into());
    };
    let stored = || facts.previous.iter().flat_map(|guard| &guard.more_memory);
    let is_overridden = pod.details().changes.as_ref().is_some_and(|changes| !changes.overridden.is_empty());
    if is_overridden || stored().any(|steps| !steps.changed_to.is_empty()) {
        return Err("something else, such as VPA, sets its memory limit after jobwarden has".into());
    }
    if stored().any(|steps| steps.lifted && steps.own_size_since.is_none()) {
        return Err("a larger pod found no room or was refused, so its pods have their template's size again".into());
    }
    if limit >= growth.max {
        return Err(format!("its memory limit of {limit} is not under the rule's moreMemory.max of {}", growth.max));
    }
    let raised_by = |percent: i128| {
        Quantity::of_bytes(divide_up(limit.whole_units() * (100 + percent), 100 * MEBIBYTE) * MEBIBYTE).min(growth.max)
    };
    let try_for = |wanted| {
        let size = enlarge(pod, footprint, container, wanted, growth.limit_only, facts);
        size.map(|size| size.limit).map_err(|why| format!("its memory limit cannot be raised above {limit}: {why}"))
    };
    let wanted = raised_by(growth.percent.into());
    let next = try_for(wanted)?;
    if next < raised_by(MIN_STEP_PERCENT).min(wanted) {
        return Err(format!("its memory limit of {limit} could be raised only to {next}"));
    }
    Ok(next)
}

/// The largest size up to `wanted` that there is room for, if that is larger than the present one.
pub fn enlarge(
    pod: &Pod,
    now: &Footprint,
    container: &Text,
    wanted: Quantity,
    limit_only: bool,
    facts: &Facts,
) -> Result<Size, String> {
    if facts.is_under_kueue() && !limit_only {
        return Err("Kueue would not count a larger request. With moreMemory.limitOnly the request stays".into());
    }
    let mut needed = [Kind::LIMIT_RANGE, Kind::RESOURCE_QUOTA, Kind::NODE].into_iter();
    if let Some(hidden) = needed.find(|kind| facts.access.hides(*kind)) {
        return Err(format!("{} cannot be read", hidden.resource()));
    }
    let present = limit_of(&now.shape, container).filter(|limit| *limit < wanted).ok_or("it is large enough")?;
    let priorities = now.demands.preempts_below.zip(facts.needs.lowest_batch_priority);
    if !limit_only && priorities.is_some_and(|(own, lowest)| own > lowest) {
        return Err(
            "a larger pod could preempt another job. Give it a PriorityClass with preemptionPolicy: Never".into()
        );
    }
    let bounds = Bounds::new(pod, now, limit_only, facts);
    let mut why = match bounds.try_size(container, present, wanted) {
        Ok(size) => return Ok(size),
        Err(why) => why,
    };
    // In mebibytes: `low` is not too large, and `high` is.
    let (mut low, mut high) = (present.whole_units() / MEBIBYTE, divide_up(wanted.whole_units(), MEBIBYTE));
    let mut largest = None;
    while high - low > 1 {
        let middle = low.midpoint(high);
        match bounds.try_size(container, present, Quantity::of_bytes(middle * MEBIBYTE)) {
            Ok(size) => (low, largest) = (middle, Some(size)),
            Err(error) => (high, why) = (middle, error),
        }
    }
    largest.ok_or(why)
}

fn divide_up(amount: i128, by: i128) -> i128 {
    amount / by + i128::from(amount % by > 0)
}

/// The nodes and quotas that hold the pod at its present size, and so must hold it at a larger one.
struct Bounds<'a> {
    now: &'a Footprint,
    limit_only: bool,
    facts: &'a Facts,
    room: Room<'a>,
    nodes: Vec<&'a Node>,
    capacity: Capacity,
    largest_node: Option<Quantity>,
    /// Whether its pods may depend on each other, and all fit their quotas at once.
    keeps_to_quota_as_a_whole: bool,
}

impl<'a> Bounds<'a> {
    fn new(pod: &'a Pod, now: &'a Footprint, limit_only: bool, facts: &'a Facts) -> Self {
        let room = Room::new(pod, facts);
        let nodes: Vec<_> = room.nodes().collect();
        let suitable = nodes.iter().filter(|node| room.suits(node, &now.demands));
        let largest_node = suitable.filter_map(|node| node.offer.allocatable.get(MEMORY)).max();
        let may_be_a_gang = facts.workload.kind() != Kind::JOB || facts.workload.indexed;
        let at_most = if may_be_a_gang { Capacity::WholeWorkload } else { Capacity::SomePods };
        let capacity = room.capacity(&now.demands, &nodes).min(at_most);
        let mut bounds =
            Self { now, limit_only, facts, room, nodes, capacity, largest_node, keeps_to_quota_as_a_whole: false };
        let total = resources::admit(&now.shape, &now.overhead, &facts.limits);
        bounds.keeps_to_quota_as_a_whole = may_be_a_gang && total.is_ok_and(|it| bounds.quota_below_all(&it).is_none());
        bounds
    }

    fn quota_below_all(&self, one: &Requirements) -> Option<&'a Text> {
        let count = self.room.count;
        let mut all = Requirements { requests: one.requests.times(count), limits: one.limits.times(count) };
        for set in &self.room.other_roles {
            all.requests.add(&set.requests.times(set.count));
            all.limits.add(&set.limits.times(set.count));
        }
        resources::quota_below(&all, &self.now.shape, &self.facts.limits)
    }

    fn try_size(&self, container: &Text, present: Quantity, limit: Quantity) -> Result<Size, String> {
        let (mut shape, mut request) = (self.now.shape.clone(), None);
        for own in shape.containers.iter_mut().filter(|each| each.name == *container).map(|each| &mut each.resources) {
            // The request grows in proportion, which keeps the QoS class and any `maxLimitRequestRatio`.
            let raise = |old: Quantity| {
                let bytes = divide_up(old.whole_units().saturating_mul(limit.whole_units()), present.whole_units());
                Quantity::of_bytes(divide_up(bytes, MEBIBYTE) * MEBIBYTE).min(limit)
            };
            // A container with no request has one that equals its limit.
            request = match self.limit_only {
                true => own.requests.get(MEMORY).or(Some(present)),
                false => own.requests.get(MEMORY).map(raise),
            };
            own.limits.set(&MEMORY.into(), limit);
            request.into_iter().for_each(|request| own.requests.set(&MEMORY.into(), request));
        }
        let total = resources::admit(&shape, &self.now.overhead, &self.facts.limits);
        let total = total.map_err(|why| format!("a larger pod would be refused ({why})"))?;
        if let Some(quota) = self.quota_below_all(&total).filter(|_| self.keeps_to_quota_as_a_whole) {
            return Err(format!("ResourceQuota \"{quota}\" would no longer hold all the workload's pods"));
        }
        let demands = Demands { requests: total.requests, ..self.now.demands.clone() };
        let is_above_every_node = self.largest_node.is_some_and(|largest| limit > largest);
        if is_above_every_node || self.room.capacity(&with_headroom(&demands, &[MEMORY]), &self.nodes) < self.capacity {
            return Err("the nodes that suit it are too small".into());
        }
        let footprint = Footprint { shape, demands, overhead: self.now.overhead.clone() };
        Ok(Size { container: container.clone(), limit, request, footprint })
    }
}
