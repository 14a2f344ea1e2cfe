//! Why a workload's pods cannot be created.

use super::{
    obstacle::PATIENCE,
    signals::{self, Row, Signal, UNRECOGNISED, row},
};
use crate::{
    api::{Quantity, Text, Time},
    policy::{Access, Cause, Explanation, Facts, Finding, resources::EffectiveResources},
    records::{Event, Kind, Limits, PodSource},
};

/// What a quota can count without the prefix `count/`, other than pods.
const OBJECT_COUNTS: [&str; 4] = ["services", "persistentvolumeclaims", "configmaps", "secrets"];

const BY_A_WEBHOOK: Row = row(
    &[],
    Cause::PodsRefused,
    "Lower the request. If the template's limit is higher, an admission webhook has changed it",
);

/// `requested: a=1,b=2, used: ...` as pairs.
fn figures<'a>(message: &'a str, label: &str) -> impl Iterator<Item = (&'a str, Quantity)> {
    let list = message.split_once(label).and_then(|(_, rest)| rest.split(' ').next()).unwrap_or_default();
    list.split(',')
        .filter_map(|pair| pair.split_once('='))
        .filter_map(|(name, value)| Some((name, value.parse().ok()?)))
}

/// What the API server's refusal means.
pub fn explain(message: &str) -> Row {
    let found = signals::lookup(signals::REFUSALS, message).unwrap_or(UNRECOGNISED);
    let above_limit =
        |(name, asked)| figures(message, "limited: ").any(|(limited, hard)| limited == name && asked > hard);
    let mut requested = figures(message, "requested: ").map(|(name, _)| name).peekable();
    if found.cause != Cause::QuotaFull || requested.peek().is_none() {
        return found;
    }
    let counts_objects = requested.all(|name| name.starts_with("count/") || OBJECT_COUNTS.contains(&name));
    match (figures(message, "requested: ").any(above_limit), counts_objects) {
        (true, true) => row(&[], Cause::ExceedsQuota, "The quota allows no such object: raise it"),
        (true, false) => {
            row(&[], Cause::ExceedsQuota, "One pod is above the whole quota: ask for less, or raise the quota")
        }
        (false, true) => {
            row(&[], Cause::QuotaFull, "It starts when such objects are deleted, or when the quota is raised")
        }
        (false, false) => found,
    }
}

/// Whether the limit that refused a pod has since been relaxed. Its controller may take minutes to try again.
fn is_lifted(cause: Cause, message: &str, limits: &Limits, access: &Access) -> bool {
    match cause {
        Cause::ExceedsQuota if access.sees_all(Kind::RESOURCE_QUOTA) => !limits.quotas.iter().any(|quota| {
            figures(message, "requested: ").any(|(name, asked)| quota.hard.get(name).is_some_and(|hard| asked > hard))
                && message.contains(&format!("quota: {},", quota.meta.key.name))
        }),
        Cause::LimitRangeViolated if access.sees_all(Kind::LIMIT_RANGE) => {
            !limits.ranges.iter().flat_map(|range| &range.items).any(|item| {
                let scope = if item.per_pod { "Pod" } else { "Container" };
                let bounds = [
                    (&item.min, "minimum {} usage per {scope} is"),
                    (&item.max, "maximum {} usage per {scope} is"),
                    (&item.max_ratio, "{} max limit to request ratio per {scope} is"),
                    (&item.default, "equal to {} limit of"),
                ];
                bounds.into_iter().any(|(list, phrase)| {
                    list.iter().any(|(name, bound)| {
                        quotes(message, &phrase.replace("{}", name).replace("{scope}", scope), bound)
                    })
                })
            })
        }
        _ => false,
    }
}

fn quotes(message: &str, phrase: &str, bound: Quantity) -> bool {
    let values = message.split(phrase).skip(1).filter_map(|rest| rest.split_whitespace().next());
    values
        .filter_map(|value| value.trim_end_matches([',', '.', ']']).parse::<Quantity>().ok())
        .any(|value| value == bound)
}

/// Each attempt has another pod's name in front, and each change would be a write.
fn without_lead(message: &str) -> &str {
    let inner = ["is forbidden: ", "is invalid: ", "Error creating: "].iter().find_map(|lead| message.split_once(lead));
    inner.map_or(message, |(_, inner)| inner)
}

/// What to say of a refusal that came while we changed the workload's pods.
pub fn of_our_change(message: &str) -> Explanation {
    let what = "A pod was refused after jobwarden had added node affinity, an annotation or memory to it";
    Explanation::new(what, without_lead(message), "The next is tried without that change")
}

/// Whether a request is above a limit that cannot be a LimitRange's default, since the templates set that limit.
fn is_limit_of_a_webhook(message: &str, facts: &Facts) -> bool {
    let after = message.split_once("must be less than or equal to ").map(|(_, rest)| rest);
    let Some((resource, _)) = after.and_then(|rest| rest.split_once(" limit")) else { return false };
    let containers = facts.pod_sets().iter().flat_map(|set| &set.shape.containers).map(|each| &each.resources);
    let mut sized = containers.filter(|it| it.requests.get(resource).or(it.limits.get(resource)).is_some()).peekable();
    sized.peek().is_some() && sized.all(|it| it.limits.get(resource).is_some())
}

/// A refusal as a finding, unless what caused it is gone.
pub fn of_message(message: &str, since: Time, facts: &Facts) -> Option<Finding> {
    let row = if is_limit_of_a_webhook(message, facts) { BY_A_WEBHOOK } else { explain(message) };
    let what =
        if facts.workload.kind().has_runs() { "Its next run cannot be created" } else { "Its pods cannot be created" };
    let text = Explanation::new(what, without_lead(message), row.fix);
    let finding = Finding { raw: Text::message(message), ..Finding::new(row.cause, since, text) };
    (!is_lifted(row.cause, message, &facts.limits, &facts.access)).then_some(finding)
}

/// The newest refusal, if no pod has been created since.
pub fn standing(facts: &Facts, floor: Time) -> Option<Finding> {
    let with = |signal| facts.events.iter().filter(move |event| Signal::of(event) == Some(signal));
    let created = facts.pods().map(|pod| pod.meta.created).chain(facts.children.iter().map(|child| child.meta.created));
    let floor = created.chain(with(Signal::Created).map(|event| event.last)).fold(floor, Time::max);
    let refusals: Vec<&Event> =
        with(Signal::Refused).filter(|event| event.last >= floor).map(|event| &**event).collect();
    let newest = refusals.last()?;
    let cause = explain(&newest.message).cause;
    let same_cause = refusals.iter().rev().take_while(|event| explain(&event.message).cause == cause);
    let finding = of_message(&newest.message, same_cause.map(|event| event.first).min()?.max(floor), facts)?;
    if newest.message.contains(signals::QUOTA_CONFLICT) && newest.last - finding.since < PATIENCE {
        return None;
    }
    // An operator that has said so only once may never say so again.
    let last_confirmed = (newest.last > finding.since).then_some(newest.last);
    Some(Finding { not_before: floor, last_confirmed, ..finding })
}

/// A refusal that an operator keeps in the status for as long as it holds.
fn by_status(facts: &Facts) -> Option<Finding> {
    let refused = facts.family().find(|member| !member.remarks().refusal.is_empty())?;
    // Each pod that gets in shows that the refusal which stands now is another one.
    let since = facts.pods().map(|pod| pod.meta.created).fold(refused.meta.created, Time::max);
    Some(Finding { not_before: since, ..of_message(&refused.remarks().refusal, since, facts)?.estimated() })
}

pub fn refused(facts: &Facts, resources: &EffectiveResources, resumed: Time) -> Option<Finding> {
    if let Some(finding) = by_status(facts) {
        return Some(finding);
    }
    let is_uncounted = !facts.children.is_empty() || facts.workload.has_pods_on_demand;
    let wants_more = facts.missing_pods() > 0 || is_uncounted && facts.pods().all(|pod| !pod.is_live());
    // Its operator makes one child after another, and the pods of the first may be running.
    let is_being_set_up = facts.workload.kind().pod_source == PodSource::Children && !facts.workload.progress.running;
    if !wants_more && !is_being_set_up {
        return None;
    }
    let finding = standing(facts, resumed)?;
    // With conflicting LimitRanges, the next attempt may well pass.
    Some(if finding.cause == Cause::LimitRangeViolated && resources.conflict.is_some() {
        finding.doubted("the namespace's LimitRanges conflict, so the next pod may be accepted")
    } else {
        finding
    })
}

/// Our own computation names the LimitRange and the container. The API server's refusal dates it.
pub fn add_computed(findings: &mut Vec<Finding>, computed: Finding, facts: &Facts) {
    if let Some(refusal) = findings.iter_mut().find(|finding| finding.cause == computed.cause && finding.pod.is_none())
    {
        (refusal.explanation, refusal.checkable) = (computed.explanation, true);
    } else if facts.pods().all(|pod| pod.has_ended()) && facts.workload.progress.active == 0 {
        findings.push(computed);
    }
}
