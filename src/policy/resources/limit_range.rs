//! What the API server does with a pod's resources, in its order: defaulting, LimitRange defaults,
//! validation, LimitRange bounds.

use crate::{
    api::{Quantity, ResourceList},
    records::{ContainerKind, ContainerShape, LimitItem, LimitRange, PodShape, Requirements},
};

fn is_huge_pages(name: &str) -> bool {
    name.starts_with("hugepages-")
}

fn is_extended(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/")
}

fn is_cpu_or_memory(name: &str) -> bool {
    matches!(name, "cpu" | "memory")
}

/// The most that the containers use at once: sidecars run beside later init containers and beside the work.
pub fn aggregate(containers: &[ContainerShape], list: impl Fn(&Requirements) -> &ResourceList) -> ResourceList {
    let (mut total, mut sidecars, mut init_peak) = <(ResourceList, ResourceList, ResourceList)>::default();
    for container in containers {
        let own = list(&container.resources);
        if container.kind == ContainerKind::Init {
            let mut beside = own.clone();
            beside.add(&sidecars);
            init_peak.merge(&beside, Quantity::max);
        } else {
            total.add(own);
        }
        if container.kind == ContainerKind::Sidecar {
            sidecars.add(own);
        }
    }
    total.merge(&init_peak, Quantity::max);
    total
}

/// The containers' aggregate, with the pod-level figures that `overrides` lets stand in for it.
fn whole(pod: &PodShape, overrides: fn(&str) -> bool) -> Requirements {
    let list = |list: fn(&Requirements) -> &ResourceList| {
        let mut total = list(&pod.pod_level).only(overrides);
        total.fill_from(&aggregate(&pod.containers, list));
        total
    };
    Requirements { requests: list(|each| &each.requests), limits: list(|each| &each.limits) }
}

/// What the scheduler and quotas count.
pub fn with_overhead(pod: &PodShape, overhead: &ResourceList) -> Requirements {
    let mut total = whole(pod, |name| is_cpu_or_memory(name) || is_huge_pages(name));
    total.requests.add(overhead);
    total.limits.add(&overhead.only(|name| total.limits.get(name).is_some_and(|limit| !limit.is_zero())));
    total
}

pub fn defaults(range: &LimitRange) -> Requirements {
    let mut all = Requirements::default();
    for item in range.items.iter().filter(|item| !item.per_pod) {
        all.requests.merge(&item.default_request, |_, later| later);
        all.limits.merge(&item.default, |_, later| later);
    }
    all
}

/// When the API server fills in a pod's own resources from its containers'.
#[derive(Clone, Copy, PartialEq)]
pub enum PodLevel {
    BeforeLimitRanges,
    /// From Kubernetes 1.37.
    AfterLimitRanges,
}

/// The pod as it would be stored, with each LimitRange's defaults taken in the order given.
pub fn defaulted<'a>(
    template: &PodShape,
    defaults: impl IntoIterator<Item = &'a Requirements>,
    when: PodLevel,
) -> PodShape {
    let mut pod = template.clone();
    // This comes before any LimitRange: a container with only a limit requests that limit, not the default.
    for Requirements { requests, limits } in pod.containers.iter_mut().map(|container| &mut container.resources) {
        requests.fill_from(limits);
    }
    if when == PodLevel::BeforeLimitRanges {
        default_pod_level(&mut pod);
    }
    for default in defaults {
        for container in &mut pod.containers {
            container.resources.limits.fill_from(&default.limits);
            container.resources.requests.fill_from(&default.requests);
        }
    }
    if when == PodLevel::AfterLimitRanges {
        default_pod_level(&mut pod);
    }
    pod
}

fn default_pod_level(pod: &mut PodShape) {
    let Requirements { requests, limits } = &mut pod.pod_level;
    if !requests.is_empty() || !limits.is_empty() {
        let huge_pages = aggregate(&pod.containers, |each| &each.limits);
        limits.fill_from(&huge_pages.only(|name| is_huge_pages(name) && requests.get(name).is_none()));
    }
    if !limits.is_empty() {
        requests.fill_from(&aggregate(&pod.containers, |each| &each.requests).only(is_cpu_or_memory));
        requests.fill_from(limits);
    }
}

/// A rule of the API that the resources break.
pub struct Invalid {
    pub resource: String,
    pub message: String,
}

fn invalid(resource: &str, message: String) -> Result<(), Invalid> {
    Err(Invalid { resource: resource.into(), message })
}

fn validate_requirements(of: &str, Requirements { requests, limits }: &Requirements) -> Result<(), Invalid> {
    for (name, request) in requests.iter() {
        let exact = is_extended(name) || is_huge_pages(name);
        match limits.get(name) {
            Some(limit) if request > limit => {
                invalid(name, format!("{of} has a {name} request of {request}, above its limit of {limit}"))?
            }
            Some(limit) if exact && request != limit => {
                invalid(
                    name,
                    format!("{of} has a {name} request of {request}, which must equal its limit of {limit}"),
                )?;
            }
            None if exact => {
                invalid(name, format!("{of} has a {name} request of {request}, which needs an equal limit"))?
            }
            _ => {}
        }
    }
    let all = || requests.iter().chain(limits.iter());
    if let Some((name, amount)) = all().find(|(name, amount)| is_extended(name) && !amount.is_whole()) {
        invalid(name, format!("{of} has {amount} of {name}, which must be a whole number"))?;
    }
    match all().find(|(name, _)| is_huge_pages(name)) {
        Some((name, _)) if !all().any(|(name, _)| is_cpu_or_memory(name)) => {
            invalid(name, format!("{of} has {name} but neither cpu nor memory"))
        }
        _ => Ok(()),
    }
}

pub fn validate(pod: &PodShape) -> Result<(), Invalid> {
    for container in &pod.containers {
        validate_requirements(&format!("container \"{}\"", container.name), &container.resources)?;
    }
    validate_requirements("the pod", &pod.pod_level)?;
    let requested = aggregate(&pod.containers, |each| &each.requests);
    let huge_pages = aggregate(&pod.containers, |each| &each.limits).only(is_huge_pages);
    for (what, sums, own) in
        [("request", &requested, &pod.pod_level.requests), ("limit", &huge_pages, &pod.pod_level.limits)]
    {
        for (name, sum) in sums.iter() {
            if let Some(own) = own.get(name).filter(|own| sum > *own) {
                invalid(
                    name,
                    format!("the containers have a {name} {what} of {sum} in all, above the pod's own of {own}"),
                )?;
            }
        }
    }
    for container in pod.containers.iter().filter(|container| container.kind == ContainerKind::Main) {
        for (name, limit) in container.resources.limits.iter() {
            if let Some(own) = pod.pod_level.limits.get(name).filter(|own| limit > *own) {
                invalid(
                    name,
                    format!(
                        "container \"{}\" has a {name} limit of {limit}, above the pod's own of {own}",
                        container.name
                    ),
                )?;
            }
        }
    }
    Ok(())
}

/// LimitRanger compares in thousandths, unless one of the three would overflow.
fn comparable(amounts: [Option<Quantity>; 3]) -> [i128; 3] {
    let amounts = amounts.map(Option::unwrap_or_default);
    let precise = amounts.iter().all(|amount| amount.whole_units() <= i128::from(i64::MAX / 1000));
    amounts.map(if precise { Quantity::millis } else { Quantity::whole_units })
}

fn check_item(item: &LimitItem, of: &str, Requirements { requests, limits }: &Requirements) -> Result<(), String> {
    let per = if item.per_pod { "Pod" } else { "Container" };
    let bounds = [("min", &item.min), ("max", &item.max), ("maxLimitRequestRatio", &item.max_ratio)];
    for (field, name, bound) in
        bounds.into_iter().flat_map(|(field, list)| list.iter().map(move |(name, bound)| (field, name, bound)))
    {
        let (request, limit) = (requests.get(name), limits.get(name));
        let [requested, limited, enforced] = comparable([request, limit, Some(bound)]);
        let show = |what, amount: Option<Quantity>| {
            Some(amount.map_or(format!("no {what}"), |amount| format!("a {what} of {amount}")))
        };
        let breach = match field {
            "min" if request.is_none() || requested < enforced => show("request", request),
            "min" if limit.is_some() && limited < enforced => show("limit", limit),
            "max" if limit.is_none() || limited > enforced => show("limit", limit),
            "max" if requested > enforced => show("request", request),
            "min" | "max" => None,
            _ if requested == 0 => show("request", request),
            _ if limited == 0 => show("limit", limit),
            // The API server divides in floating point, and so must we to agree at the boundary.
            _ => (limited as f64 / requested as f64 * 1000.0 > bound.millis() as f64).then(|| {
                format!("a limit of {} to a request of {}", limit.unwrap_or_default(), request.unwrap_or_default())
            }),
        };
        if let Some(breach) = breach {
            return Err(format!("has a {field} of {bound} for {name} per {per}, but {of} has {breach}"));
        }
    }
    Ok(())
}

/// The first bound that a defaulted pod breaks, as the rest of a sentence about the LimitRange.
pub fn check_bounds(pod: &PodShape, range: &LimitRange) -> Result<(), String> {
    range.items.iter().try_for_each(|item| {
        if item.per_pod {
            return check_item(item, "the pod", &whole(pod, is_cpu_or_memory));
        }
        pod.containers.iter().try_for_each(|container| {
            check_item(item, &format!("container \"{}\"", container.name), &container.resources)
        })
    })
}
