//! Whether a pod's PersistentVolumeClaims will ever be ready for it.

use crate::{
    api::{Seconds, Text},
    policy::{
        Access, Cause, Facts, Signal,
        diagnose::{Obstacle, signals},
    },
    records::{Claim, ClaimFacts, ClaimPhase, Kind, Pod},
};

/// The Events of one attempt to provision a claim may be this far apart, in either order.
const SAME_ATTEMPT: Seconds = 10;

pub fn of_pod<'a>(pod: &'a Pod, facts: &'a Facts) -> impl Iterator<Item = (&'a Text, &'a ClaimFacts)> {
    pod.claims().filter_map(|name| facts.needs.claims.get_key_value(name))
}

pub fn obstacle(pod: &Pod, facts: &Facts) -> Option<Obstacle> {
    let of_claim = |(name, each): (&Text, &ClaimFacts)| {
        let found = match &each.claim {
            Some(claim) => by_objects(claim, each, pod, &facts.access)
                .or_else(|| if claim.phase == ClaimPhase::Pending { by_events(each, &facts.access) } else { None }),
            None if is_awaited(pod) => by_events(each, &facts.access),
            None => None,
        }?;
        Some(Obstacle { what: format!("waits for claim \"{name}\", which {}", found.what), ..found })
    };
    of_pod(pod, facts).filter_map(of_claim).min_by_key(|found| found.row.cause)
}

/// Whether the scheduler says that the pod waits for a claim.
pub fn is_awaited(pod: &Pod) -> bool {
    let said = pod.details().unschedulable.as_ref().map_or("", |note| &note.message);
    said.contains("unbound immediate PersistentVolumeClaims") || said.contains("VolumeBinding")
}

fn unavailable(what: impl Into<String>, fix: &'static str) -> Option<Obstacle> {
    Some(Obstacle::new(Cause::VolumeUnavailable, what, fix))
}

fn by_objects(claim: &Claim, facts: &ClaimFacts, pod: &Pod, access: &Access) -> Option<Obstacle> {
    // The `pvc-protection` finalizer keeps the claim for a pod that is already scheduled.
    if claim.meta.is_deleting() && pod.node.is_empty() {
        return unavailable("is being deleted", "End the pods that still use it, and create it again");
    }
    match claim.phase {
        ClaimPhase::Bound => None,
        ClaimPhase::Lost => unavailable(
            format!("has lost its volume \"{}\"", claim.volume),
            "Restore that volume, or create the claim again",
        ),
        ClaimPhase::Pending if claim.volume.is_empty() => by_class(claim, facts, pod, access),
        ClaimPhase::Pending => by_named_volume(claim, facts, access),
    }
}

fn by_named_volume(claim: &Claim, facts: &ClaimFacts, access: &Access) -> Option<Obstacle> {
    let will_not_bind =
        |why: &str, fix| unavailable(format!("will not bind: its volume \"{}\" {why}", claim.volume), fix);
    let Some(volume) = &facts.volume else {
        return will_not_bind("does not exist", "Create it, or correct volumeName")
            .filter(|_| access.sees_all(Kind::VOLUME));
    };
    let own_name = format!("{}/{}", claim.meta.key.namespace, claim.meta.key.name);
    if !volume.claim.is_empty() && volume.claim != own_name.as_str() {
        will_not_bind(&format!("belongs to claim {}", volume.claim), "Name another, or clear its claimRef")
    } else if !volume.claim_uid.is_empty() && volume.claim_uid != claim.meta.uid {
        will_not_bind("still belongs to an earlier claim of that name", "Clear its claimRef")
    } else if volume.claim.is_empty() && volume.size < claim.size {
        will_not_bind(&format!("has {}, and it asks for {}", volume.size, claim.size), "Ask for less")
    } else {
        None
    }
}

fn by_class(claim: &Claim, facts: &ClaimFacts, pod: &Pod, access: &Access) -> Option<Obstacle> {
    let waits_for_consumer = facts.class.as_ref().is_some_and(|class| class.waits_for_consumer);
    if waits_for_consumer && !claim.has_node && !pod.node.is_empty() {
        let fix = "Use a nodeSelector in place of nodeName";
        return unavailable("binds only when a scheduler places its pod, and this pod names its node", fix);
    }
    let is_provisioned = facts.class.as_ref().is_some_and(|class| !class.provisioner.is_empty());
    // A PersistentVolume that is large enough may be bound now, and become available later.
    if is_provisioned || facts.largest_volume.is_some_and(|size| size >= claim.size) {
        return None;
    }
    let will_not_bind = |why: String, fix| unavailable(format!("will not bind: {why}"), fix);
    let (sees_classes, sees_volumes) = (access.sees_all(Kind::STORAGE_CLASS), access.sees_all(Kind::VOLUME));
    let no_volume = |of: String| match facts.largest_volume {
        Some(size) => format!("it asks for {}, and the largest volume {of} has {size}", claim.size),
        None => format!("there is no volume {of}"),
    };
    match (claim.class.as_deref(), &facts.class) {
        (_, Some(class)) if sees_volumes => will_not_bind(
            no_volume(format!("of StorageClass \"{}\"", class.meta.key.name)),
            "That class has no provisioner, so create a PersistentVolume",
        ),
        (Some(""), _) if sees_volumes => {
            will_not_bind(no_volume("of no class".into()), "Create a PersistentVolume, or name a StorageClass")
        }
        (Some(name), None) if sees_classes && !name.is_empty() => will_not_bind(
            format!("its StorageClass \"{name}\" does not exist"),
            "Create that StorageClass, or correct the claim",
        ),
        (None, None) if sees_classes => will_not_bind(
            "it names no StorageClass, and the cluster has no default".into(),
            "Give the claim a storageClassName, or the cluster a default StorageClass",
        ),
        _ => None,
    }
}

fn by_events(facts: &ClaimFacts, access: &Access) -> Option<Obstacle> {
    let with = |signal| facts.events.iter().filter(move |event| Signal::of(event) == Some(signal));
    let Some(newest) = with(Signal::Claim).next_back() else {
        // A provisioner announces each attempt as it begins.
        let asked = with(Signal::ProvisionerAsked).next_back().filter(|event| event.count > 1)?;
        let is_unanswered = access.sees_all(Kind::EVENT) && with(Signal::OtherOfClaim).next().is_none();
        let found = unavailable("no provisioner has taken up", "Install that provisioner, or use another StorageClass");
        return found.filter(|_| is_unanswered).map(|found| found.quoting(&asked.message));
    };
    let last_attempt = || with(Signal::Claim).rev().take_while(|event| event.last + SAME_ATTEMPT >= newest.last);
    let known = last_attempt().find_map(|event| Some((event, signals::lookup(signals::CLAIMS, &event.message)?)));
    if let Some((event, row)) = known {
        return (!row.cause.is_waiting()).then(|| Obstacle {
            what: "will not bind".into(),
            raw: event.message.clone(),
            row,
        });
    }
    let failure = last_attempt().find(|event| event.is_warning && event.count >= 3)?;
    Some(Obstacle { what: "keeps getting a warning".into(), raw: failure.message.clone(), row: signals::UNRECOGNISED })
}
