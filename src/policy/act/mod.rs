//! The third stage: what is to be done. Each file beside this one plans one action, or finishes or undoes an earlier one.

mod attempts;
mod end_of_back_off;
mod fail;
pub mod gate;
mod in_place;
mod lost_node;
mod marked_pods;
mod no_progress;
mod park;
mod plan;
mod release;
mod restart_pods;
mod retry;
pub mod rules;
mod steps;
mod stranded;
mod withdraw;

use super::{
    Facts,
    detect::{Findings, State},
};
use crate::api::Time;
pub use attempts::back_off;
pub use plan::Plan;
pub use withdraw::{can_withdraw, is_last_chance};

pub fn act(facts: &Facts, findings: &Findings, now: Time) -> Plan {
    let mut plan = Plan::default();
    // What finishes or undoes an earlier action comes first, and no rule then acts on the same pod.
    plan.merge(marked_pods::finish_retries(facts));
    plan.merge(steps::finish_retries(facts, now));
    plan.merge(restart_pods::finish(facts, now));
    plan.merge(stranded::by_restart(facts, now));
    plan.merge(lost_node::end_awaited_pods(facts, now));
    plan.merge(withdraw::waiting_pods(facts, findings, now));
    plan.merge(no_progress::finish_restart(facts, now));
    plan.merge(end_of_back_off::announce(facts, now));
    plan.merge(retry::gang_restart_left_over(facts, now));
    plan.merge(lost_node::restart_owner(facts, now));
    plan.merge(of_rules(facts, findings, now));
    back_off(&mut plan, facts, now);
    Plan {
        before_status: gate::permitted(release::after_mark_was_removed(facts).into_iter().collect(), facts),
        actions: gate::permitted(plan.actions, facts),
        ..plan
    }
}

fn of_rules(facts: &Facts, findings: &Findings, now: Time) -> Plan {
    let Findings { all, memory, resources, .. } = findings;
    let plan = match findings.state {
        State::Ended(end) => fail::see_through(facts, end, "It was ended as failed"),
        State::Stopping(end) => {
            fail::see_through(facts, end, "Its operator was told to stop it, and has yet to end it")
        }
        State::Parked(mark) => release::while_parked(facts, mark, findings.shown(), resources, now),
        State::UnderWay => rules::plan(facts, all, &facts.evaluator(memory), memory, now),
    };
    // No rule acts on what its owner has deleted. A CronJob's runs go with it.
    let cron_job = facts.schedule.as_ref().map(|schedule| &schedule.cron_job);
    let is_deleted = cron_job.into_iter().chain([&facts.workload]).any(|it| it.meta.is_deleting());
    if is_deleted { Plan { wake: plan.wake, ..Plan::default() } } else { plan }
}
