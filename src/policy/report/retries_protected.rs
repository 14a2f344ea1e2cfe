//! The condition `RetriesProtected`: whether a workload's failed pods can be retried for free.

use std::sync::Arc;

use crate::{
    api::{Class, Condition, Conditions, RuleAction, names},
    policy::{Authority, Cause, Facts, Observer, retry},
    records::{
        Deletion, ExitCodeRule, JobTerms, Pod, PodFailureAction, PodFailureRule, PodSource, Protection, Restart,
    },
};

pub const CONDITION: &str = "RetriesProtected";
const NO_WEBHOOK: &str = "NoWebhook";
const OWN_POLICY: &str = "OwnFailurePolicy";
const IN_PLACE: &str = "RestartsInPlace";
const RULE_TO_ADD: &str = "{action: Ignore, onPodConditions: [{type: jobwarden.dev/Retry, status: \"True\"}]}";

/// What ends a pod that has a node and an image.
const ENDS_OF_A_POD: [Cause; 15] = {
    use Cause::*;
    [
        NodeLost,
        NodeRejectedPod,
        NodePressure,
        NodeShutdown,
        Disrupted,
        HardwareFault,
        ExitedNonZero,
        OutOfMemory,
        GpuOutOfMemory,
        SharedMemoryExhausted,
        StorageLimitExceeded,
        KilledByProbe,
        CannotStart,
        DeadlineExceeded,
        Unknown,
    ]
};
/// The codes of a container that is ended by SIGKILL and by SIGTERM.
const CODES_OF_A_STOP: [i32; 2] = [137, 143];

/// That of each of the workload's Jobs, or while it has none, that of its templates for Jobs.
fn of_each_job(facts: &Facts) -> Vec<Protection> {
    let of_jobs: Vec<_> = facts.family().filter_map(|workload| workload.protection()).collect();
    if of_jobs.is_empty() { facts.pod_sets().iter().filter_map(|set| set.protection).collect() } else { of_jobs }
}

pub fn set_condition(facts: &Facts, conditions: &mut Conditions) {
    let protections = of_each_job(facts);
    let own_retries = &facts.workload.remarks().own_retries;
    if protections.is_empty() && !has_restarts(facts) || !own_retries.is_empty() {
        let makes_its_pods = matches!(facts.workload.kind().pod_source, PodSource::Operator | PodSource::Parts);
        let has_none = makes_its_pods && facts.workload.abilities.deletion == Deletion::None;
        let which = if has_none { "None" } else { "Only some" };
        let advice =
            if own_retries.is_empty() { String::new() } else { format!(". To have it retried, set {own_retries}") };
        let message = format!(
            "Its operator decides what a failed pod costs. {which} of its pods can be replaced for free{advice}"
        );
        conditions.set(CONDITION, false, "NotRunByJobs", message);
    } else if protections.contains(&Protection::ManagedElsewhere) {
        let add = format!("`podFailurePolicy: {{rules: [{RULE_TO_ADD}]}}`");
        let message = format!("Another controller manages the Job. Where its pods run, add {add}");
        conditions.set(CONDITION, false, "ManagedElsewhere", message);
    } else if !facts.policy().has_action(RuleAction::Retry) {
        conditions.set(CONDITION, false, "NoRetryRule", "The policy has no Retry rule");
    } else if !ENDS_OF_A_POD.iter().any(|cause| is_retried(*cause, facts)) {
        let message = "No Retry rule decides a pod's next failure: check the rules' causes, counts and order";
        conditions.set(CONDITION, false, "NoRetryRule", message);
    } else if !facts.enforces() {
        conditions.set(CONDITION, false, "Audit", "The policy is in Audit, so no retry is free");
    } else if let Some((reason, why)) = why_no_webhook_is_called(facts) {
        conditions.set(CONDITION, false, reason, format!("{why}, so a pod that fails is charged"));
    } else if retry::unused(facts) == 0 {
        conditions.set(CONDITION, false, "NoRetriesLeft", "maxFreeRetries is used up, so failures count as usual");
    } else if let Some((reason, message)) = why_no_restart(facts) {
        conditions.set(CONDITION, false, reason, message);
    } else if let Some((reason, message)) = why_its_own_terms_charge(facts) {
        conditions.set(CONDITION, false, reason, message);
    } else if !protections.is_empty() && protections.iter().all(|protection| protection.names_retry()) {
        conditions.set(CONDITION, true, "Protected", format!("The podFailurePolicy names {}", names::RETRY_CONDITION));
    } else {
        conditions.set(
            CONDITION,
            true,
            "Protected",
            format!("A pod that a Retry rule covers is not charged{}", gaps(facts)),
        );
    }
}

fn is_retried(cause: Cause, facts: &Facts) -> bool {
    let is_pipeline = facts.family().any(|member| member.runs_steps());
    let rule = facts.policy().retrying_rule(cause, &facts.kinds());
    rule.is_some_and(|rule| !is_pipeline || cause == Cause::NodeRejectedPod || rule.names_kind(facts.workload.kind()))
}

/// Whether a pod that its operator has made can be replaced after it has started.
fn has_restarts(facts: &Facts) -> bool {
    facts.family().any(|member| member.abilities.restart != Restart::None)
}

/// Why that is not done for this very workload.
fn why_no_restart(facts: &Facts) -> Option<(&'static str, String)> {
    let kind = facts.workload.kind();
    if let Some(why) = facts.family().find_map(|member| member.abilities.no_restart) {
        return Some((OWN_POLICY, format!("A pod that has started is not replaced: {why}")));
    }
    let is_named =
        |cause: &Cause| facts.policy().retrying_rule(*cause, &facts.kinds()).is_some_and(|rule| rule.names_kind(kind));
    if facts.family().any(|member| member.runs_steps()) && !ENDS_OF_A_POD.iter().any(is_named) {
        let message = format!(
            "A step that has not started is retried for free. If one that has is safe to run again, put {kind} into the \
             match.kinds of the first Retry rule"
        );
        return Some(("StepsNotRepeated", message));
    }
    let is_remade = |pod: &Arc<Pod>| pod.is_live() && facts.workload.replaces_alone(pod);
    (has_restarts(facts) && facts.pods().any(is_remade)).then(|| {
        let message = "A hardware error is free, and so is a lost pod that would fail it, unless ttlSecondsAfterFinished \
                       is 0. But until then its containers' restarts count toward any backoffLimit. Use restartPolicy: Never";
        (IN_PLACE, message.into())
    })
}

/// A sentence on the faults of the infrastructure that are charged all the same, if there are any.
fn gaps(facts: &Facts) -> String {
    let charged = ENDS_OF_A_POD.iter().filter(|cause| cause.takes_pod_away() && !is_retried(**cause, facts));
    let names: Vec<_> = charged.map(|cause| cause.name()).collect();
    if names.is_empty() { String::new() } else { format!(". None covers {}", names.join(", ")) }
}

/// The condition's reason, and the start of its message.
fn why_no_webhook_is_called(facts: &Facts) -> Option<(&'static str, &'static str)> {
    // The command line does not know how the operator runs, but the guard does.
    let stored = facts.previous.as_ref().and_then(|guard| Condition::find(&guard.conditions, CONDITION));
    let guard_says_none =
        facts.access.observer != Observer::Operator && stored.is_some_and(|it| it.reason == NO_WEBHOOK);
    if facts.access.authority == Authority::WithoutWebhooks || guard_says_none {
        return Some((NO_WEBHOOK, "No webhook of jobwarden's covers this namespace"));
    }
    let are_unreachable = facts.policy().status.are_webhooks_unreachable();
    are_unreachable.then_some(("WebhookUnreachable", "The API server cannot reach jobwarden's webhooks"))
}

/// What the workload's author has set that comes before a free retry.
fn why_its_own_terms_charge(facts: &Facts) -> Option<(&'static str, &'static str)> {
    let jobs =
        || facts.family().filter(|job| job.end().is_none()).filter_map(|job| Some((job, job.job_terms.as_ref()?)));
    if jobs().any(|(job, terms)| retry::job_makes_no_more_pods(job, terms, facts)) {
        return Some(("NoMorePods", "Its Job has no completions and a pod has succeeded, so no other is made"));
    }
    if jobs().any(|(_, terms)| is_failed_for_infrastructure(terms)) {
        return Some((OWN_POLICY, "A rule of its own podFailurePolicy ends it for a fault of the infrastructure"));
    }
    if jobs().any(|(job, _)| retry::is_left_to_its_gang(job, facts)) {
        return Some((OWN_POLICY, "A rule of its own failurePolicy decides what a lost worker costs"));
    }
    if jobs().any(|(_, terms)| terms.restarts_in_place) {
        let message = "A pod that is rejected or drained, or meets a hardware error, is free. But any other exit of a \
                       container is restarted in place, and charged. Use restartPolicy: Never";
        return Some((IN_PLACE, message));
    }
    if facts.restarting_gang().is_some_and(|(_, terms)| terms.restarts_in_place) {
        return Some((IN_PLACE, "A worker that is replaced counts toward maxRestarts. Use restartStrategy: Recreate"));
    }
    None
}

fn is_failed_for_infrastructure(terms: &JobTerms) -> bool {
    let has = |rule: &PodFailureRule, test: fn(&str) -> bool| rule.conditions.iter().any(|(r#type, _)| test(r#type));
    let is_on_infrastructure = |r#type: &str| {
        let cause = r#type.strip_prefix(names::PREFIX).and_then(Cause::named);
        r#type == "DisruptionTarget" || cause.is_some_and(|cause| cause.class() == Class::Infrastructure)
    };
    let mut before_ours = terms.rules.iter().take_while(|rule| !has(rule, |r#type| r#type == names::RETRY_CONDITION));
    let is_on_a_stop = |codes: &ExitCodeRule| CODES_OF_A_STOP.iter().any(|code| codes.matches(*code));
    before_ours.any(|rule| {
        let matches = has(rule, is_on_infrastructure) || rule.exit_codes.as_ref().is_some_and(is_on_a_stop);
        rule.action == PodFailureAction::Fail && matches
    })
}
