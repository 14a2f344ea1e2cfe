//! The webhooks look at few of a wide Job's pods, and decide as they would from them all.

use super::*;
use crate::{
    policy::admission::{self, NextPod},
    records::{Pod, Workload},
};

const WIDTH: usize = 100;

/// All the Job's pods are rejected, so many times over.
fn after_rounds(rounds: usize, policy: Value) -> (World, Value) {
    let (mut world, job) = started_job(enforce(policy), json!({"parallelism": WIDTH, "completions": WIDTH}));
    for round in 0..rounds {
        let status = retried(rejected(), "NodeRejectedPod", "infrastructure", world.wait(2).now + 1);
        (0..WIDTH).for_each(|at| drop(world.add_pod(&job, &format!("pod-{round}-{at}"), status.clone())));
    }
    world.wait(1);
    (world, job)
}

#[test]
fn a_fault_that_repeats_is_paced_as_if_every_pod_had_been_looked_at() {
    for rounds in 1..5 {
        let (mut world, job) = after_rounds(rounds, json!({}));
        let (store, owner) = (world.store(), read::<Workload>(&job));
        let new = read::<Pod>(&world.add_pod(&job, "new", json!({})));
        let few = store.pods_before(&new, &owner.meta);
        let next = admission::on_pod_creation(&new, &owner, &few, world.now);
        assert_eq!(next, admission::on_pod_creation(&new, &owner, &store.pods_of(&owner.meta.key), world.now));
        assert!(few.len() < WIDTH / 2 && (next == NextPod::AsItIs) == (rounds == 1), "{next:?}");
    }
}

#[test]
fn the_budget_is_exact_and_every_retried_pod_is_gathered_only_near_its_end() {
    for (budget, is_counted, is_free, gathers_all) in
        [(500, false, true, false), (500, true, true, false), (101, true, true, true), (100, false, false, true)]
    {
        let (mut world, job) = after_rounds(1, json!({"maxFreeRetries": budget}));
        if is_counted {
            world.decide(&job);
        }
        let before = world.add_pod(&job, "next", json!({"phase": "Pending"}));
        let (store, after) = (world.store(), read::<Pod>(&merged(before.clone(), json!({"status": rejected()}))));
        let facts = store.facts_above(store.owner(&after.meta).unwrap(), &world.access);
        let marks = admission::on_pod_end(&read::<Pod>(&before), &store.pod_facts(after), &facts, 0, world.now);
        assert_eq!((marks.retry.is_some(), facts.pods.len() == WIDTH), (is_free, gathers_all), "a budget of {budget}");
    }
}

#[test]
fn a_job_that_is_scaled_down_keeps_the_budget_that_it_had() {
    for (policy, is_free) in [(json!({}), true), (json!({"maxFreeRetries": WIDTH}), false)] {
        let (mut world, job) = after_rounds(1, policy);
        world.decide(&job);
        let job = world.edit(&key_of(&job), json!({"spec": {"parallelism": 2}}));
        world.decide(&job);
        let before = world.add_pod(&job, "next", json!({"phase": "Pending"}));
        let (store, after) = (world.store(), read::<Pod>(&merged(before.clone(), json!({"status": rejected()}))));
        let facts = store.facts_above(store.owner(&after.meta).unwrap(), &world.access);
        let marks = admission::on_pod_end(&read::<Pod>(&before), &store.pod_facts(after), &facts, 0, world.now);
        assert_eq!(marks.retry.is_some(), is_free);
    }
}
