//! The recipe of `examples/second-opinion.yaml`.

use super::*;

fn failing_with(error: &str, world: &World) -> Value {
    let mut status = exited(1, &world.stamp());
    status["containerStatuses"][0]["state"]["terminated"]["message"] = traceback(error).into();
    status
}

fn after_first(error: &str) -> (World, Value) {
    let example: Value = serde_saphyr::from_str(include_str!("../../../../examples/second-opinion.yaml")).unwrap();
    let (mut world, job) = started_job(example, json!({}));
    world.add_pod(&job, "first", retried(failing_with(error, &world), "ExitedNonZero", "second-opinion", START));
    world.decide(&job);
    (world, job)
}

#[test]
fn the_same_error_on_a_second_node_is_the_jobs_own_and_clears_the_first() {
    let rows = [
        (60, "other", "ValueError: loss is nan at step 912", true),
        (7200, "other", "ValueError: loss is nan at step 40", true),
        (60, "other", "KeyError: 'lr'", false),
        (60, "node", "ValueError: loss is nan at step 40", false),
    ];
    for (later, node, error, is_its_own) in rows {
        let (mut world, job) = after_first("ValueError: loss is nan at step 40");
        assert_eq!(steering(&world.next_pod(&job)), "preferred");
        world.objects.retain(|_, object| object["kind"] != "Pod");
        let status = failing_with(error, world.wait(later));
        let second = world.add_pod(&job, "second", status);
        world.edit(&key_of(&second), json!({"spec": {"nodeName": node}}));
        let status = world.decide(&job).status;
        assert_eq!((status.avoided_nodes.is_empty(), status.free_retries), (is_its_own, 1), "{error} on {node}");

        end(&mut world, &job, "Failed", "BackoffLimitExceeded");
        let message = world.decide(&job).status.message;
        assert_eq!(message.ends_with("\"node\" and \"other\", so the error is its own"), is_its_own, "{message}");
    }
}

#[test]
fn a_pod_that_only_lost_its_peer_says_nothing_of_its_node() {
    let (world, job) = after_first("RuntimeError: Connection closed by peer");
    assert_eq!(steering(&world.next_pod(&job)), "");
}
