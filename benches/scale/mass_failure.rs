//! One wide Job under the real Job controller, whose pods are rejected or drained.

use std::{
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{process::*, realistic::*, report, support::*};

const CONTROLLERS: &str = "serviceaccount-controller,job-controller";
const PATIENCE: Duration = Duration::from_secs(1200);

/// Returns once the Job controller has made all its pods.
fn wide_job(space: &Space, count: usize, spec: Value) -> (Value, Vec<Value>) {
    let shape = json!({"completionMode": "Indexed", "parallelism": count, "completions": count});
    let job = space.create(sized_job(0, merged(shape, spec)));
    await_active(space, &job, count);
    (job, space.pods(""))
}

fn await_active(space: &Space, job: &Value, count: usize) -> Value {
    let is_settled = |status: &Value| status["active"] == count || status["failed"].is_number();
    wait_beyond(PATIENCE, "all its pods", || space.status(job), is_settled)
}

/// One pod for every two Jobs of the size.
pub fn rejected_at_once(size: usize) {
    let (cluster, count) = (Cluster::with_controllers(CONTROLLERS), size / 2);
    let (operator, space) = (cluster.install("").start(""), cluster.space("work"));
    space.policy(enforce(json!({})));
    let (job, pods) = wide_job(&space, count, json!({}));
    let (before, started) = (cpu_seconds(operator.child.id()), Instant::now());
    in_parallel(count, |at| drop(space.set_status(&pods[at], rejected())));
    let is_settled = |(free, failed): &(Value, Value)| *free == count || failed.is_number();
    let counts = || (space.guard(&job)["freeRetries"].take(), space.status(&job)["failed"].take());
    wait_beyond(PATIENCE, "every retry to be counted", counts, is_settled);
    let charged = await_active(&space, &job, count)["failed"].as_u64().unwrap_or(0);
    let cpu = (cpu_seconds(operator.child.id()) - before) * 1000.0 / count as f64;
    let seconds = started.elapsed().as_secs_f64();
    report(
        &format!("{count} pods are rejected and replaced"),
        format!("{seconds:.0} s, {cpu:.2} CPU ms each, {charged} charged"),
    );
}

/// One pod for every Job of the size, beside a twin that ignores disruptions and has no policy.
pub fn drained(count: usize) {
    let ignores = json!({"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]});
    let p99 = |mut seconds: Vec<i64>| {
        seconds.sort_unstable();
        format!("{} s", seconds[seconds.len() * 99 / 100])
    };
    let ours = delays_of_drain(count, Some(enforce(json!({}))), json!({}));
    report(&format!("{count} pods are drained: p99 to the replacement"), p99(ours.values().copied().collect()));
    let twins = delays_of_drain(count, None, json!({"podFailurePolicy": {"rules": [ignores]}}));
    report("  in the twin", p99(twins.values().copied().collect()));
    let later = ours.iter().map(|(index, delay)| delay - twins[index]).collect();
    report("  p99 of how much later than in the twin", p99(later));
}

/// One pod for every Job of the size, under a controller manager that has Kubernetes' default rate limit. Node after
/// node is drained of it as kubectl does that, five pods a second, while other Jobs are created.
pub fn bystander(count: usize) {
    const DRAINS: usize = 10;
    let cluster = Cluster::with_controllers(CONTROLLERS);
    let (operator, space, others) = (cluster.install("").start(""), cluster.space("work"), cluster.space("others"));
    space.node("True");
    space.policy(enforce(json!({})));
    let (job, pods) = wide_job(&space, count, space.on_node());
    in_parallel(count, |at| drop(space.set_status(&pods[at], healthy_status())));
    cluster.tell("throttle");
    let mut numbers = 1..;
    let mut wait_of_another_job = || {
        let started = Instant::now();
        others.fresh_pod(&others.create(sized_job(numbers.next().unwrap(), json!({}))));
        started.elapsed()
    };
    wait_of_another_job();
    report("Another Job waits for its pod, with no drain", format!("{:.1?}", wait_of_another_job()));
    let mut running = pods.iter();
    for on_each_node in [1, 8] {
        let mut waits = [(); DRAINS].map(|()| {
            for pod in running.by_ref().take(on_each_node) {
                space.evict(pod);
                std::thread::sleep(Duration::from_millis(200));
            }
            // By then the Job controller has looked.
            std::thread::sleep(Duration::from_secs(1));
            wait_of_another_job()
        });
        waits.sort();
        let figures = format!("{:.1?} in the median, and at most {:.1?}", waits[DRAINS / 2], waits[DRAINS - 1]);
        report(&format!("  in {DRAINS} drains, each of {on_each_node} of {count} pods"), figures);
    }
    assert!(await_active(&space, &job, count)["failed"].is_null(), "a pod was charged");
    report("  refused deletions", operator.metric("webhook_duration_seconds_count", &["peers", "refused"]));
}

/// The seconds from each index's eviction to its replacement. Each pod exits on SIGTERM at once.
fn delays_of_drain(count: usize, policy: Option<Value>, spec: Value) -> HashMap<String, i64> {
    let cluster = Cluster::with_controllers(CONTROLLERS);
    let space = cluster.space("work");
    space.node("True");
    let _operator = policy.map(|policy| {
        let operator = cluster.install("").start("");
        space.policy(policy);
        operator
    });
    let (job, pods) = wide_job(&space, count, merged(space.on_node(), spec));
    in_parallel(count, |at| drop(space.set_status(&pods[at], healthy_status())));
    let index =
        |pod: &Value| text(&pod["metadata"]["annotations"]["batch.kubernetes.io/job-completion-index"]).to_owned();
    let evicted = Mutex::new(HashMap::new());
    in_parallel(count, |at| {
        evicted.lock().unwrap().insert(index(&pods[at]), Timestamp::now().as_second());
        space.evict(&pods[at]);
    });
    in_parallel(count, |at| drop(space.set_status(&pods[at], exited(143, &now()))));
    let new = || space.list("v1", "Pod", "fieldSelector=status.phase=Pending");
    let is_charged = || space.status(&job)["failed"].is_number();
    let replacements = wait_beyond(PATIENCE, "every replacement", new, |pods| pods.len() == count || is_charged());
    assert!(!is_charged(), "a pod was charged");
    let evicted = evicted.into_inner().unwrap();
    let created = |pod: &Value| text(&pod["metadata"]["creationTimestamp"]).parse::<Timestamp>().unwrap().as_second();
    replacements.iter().map(|pod| (index(pod), created(pod) - evicted[&index(pod)])).collect()
}
