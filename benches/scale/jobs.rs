//! Many waiting Jobs: the first verdicts, idling, a restart, and a LimitRange change.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::{process::*, quiet_cluster, realistic::*, report, support::*};

const IDLE: Duration = Duration::from_secs(30);

fn seconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

fn summary(writes: &[String], jobs: usize) -> String {
    let of_guards = writes.iter().filter(|write| write.contains(" jobguards")).count();
    format!("{:.3} to guards for each Job, and {} others", of_guards as f64 / jobs as f64, writes.len() - of_guards)
}

/// How long a client that does nothing else takes to create such guards with their status, and then to write that again.
fn bare_client(client: &Client, space: &Space, like: &Value, count: usize) -> [f64; 2] {
    let stored = std::sync::Mutex::new(vec![Value::Null; count]);
    let put = |at: usize, guard: &Value, round: u32| {
        let metadata = json!({"name": name(guard), "resourceVersion": guard["metadata"]["resourceVersion"]});
        let body = json!({"apiVersion": like["apiVersion"], "kind": "JobGuard", "metadata": metadata, "status": merged(like["status"].clone(), json!({"revision": round}))});
        let mut written = client.call("PUT", &format!("{}/status", space.path(guard)), &body).unwrap();
        stored.lock().unwrap()[at] =
            merged(ours("JobGuard", "", json!({})), json!({"metadata": written["metadata"].take()}));
    };
    let create = |at| {
        let guard = merged(
            ours("JobGuard", &format!("bare-{at}"), like["spec"].clone()),
            json!({"metadata": {"ownerReferences": like["metadata"]["ownerReferences"]}}),
        );
        put(at, &client.call("POST", &collection(&guard, &space.name), &guard).unwrap(), 1);
    };
    let update = |at: usize| {
        let guard = stored.lock().unwrap()[at].clone();
        put(at, &guard, 2);
    };
    [seconds(|| in_parallel(count, create)), seconds(|| in_parallel(count, update))]
}

fn await_quiet(operator: &Operator, passes: usize) {
    until(
        || (operator.metric("reconciles_total", &["\"Job\""]), operator.metric("queue_depth", &[])),
        |(done, waiting)| *done >= passes as f64 && *waiting == 0.0,
    );
}

/// Polls more finely than the tests do, since the time is the result.
fn poll(pause: u64, mut is_done: impl FnMut() -> bool) {
    while !is_done() {
        std::thread::sleep(Duration::from_millis(pause));
    }
}

pub fn waiting(count: usize) {
    let cluster = quiet_cluster();
    let (install, space, other) = (cluster.install(""), cluster.space("queue"), cluster.space("other"));
    in_parallel(count, |at| drop(space.create(sized_job(at, json!({"suspend": true})))));
    let urgent = other.create(sized_job(0, json!({})));
    let pod = other.create(sized_pod(Some(&urgent), 0));

    let started = Instant::now();
    let mut operator = install.start("");
    poll(100, || operator.metric("workloads", &[]) > count as f64);
    let (first_verdicts, pid) = (started.elapsed().as_secs_f64(), operator.child.id());
    report("From start to the last verdict", format!("{first_verdicts:.1} s"));
    report("  peak RSS", mebibytes(peak_bytes(pid)));
    report("  CPU", format!("{:.2} s", cpu_seconds(pid)));
    report(
        "  reconciles for each Job",
        format!("{:.2}", operator.metric("reconciles_total", &["\"Job\""]) / count as f64),
    );
    until_eq(|| space.status(&ours("ClusterJobPolicy", "default", json!({})))["selected"].take(), count + 1);
    let mut seen = 0;
    let mut new_writes = || {
        let writes = cluster.writes();
        writes[std::mem::replace(&mut seen, writes.len())..].to_vec()
    };
    report("  writes", summary(&new_writes(), count + 1));
    let like = space.get(&guard_for(&sized_job(0, json!({}))));

    let before = cpu_seconds(pid);
    std::thread::sleep(IDLE);
    report(
        "Idle for 30 s",
        format!(
            "{:.2}% of a core, {} writes",
            (cpu_seconds(pid) - before) / IDLE.as_secs_f64() * 100.0,
            new_writes().len()
        ),
    );
    operator.restart();
    await_quiet(&operator, count);
    let pid = operator.child.id();
    report(
        "Restart",
        format!("{} peak, {:.2} CPU s, {} writes", mebibytes(peak_bytes(pid)), cpu_seconds(pid), new_writes().len()),
    );

    let (mut latency, mut backlog) = (0.0, 0.0);
    let resync = seconds(|| {
        space.create(limit_range("defaults", json!({"defaultRequest": {"cpu": "500m"}})));
        poll(10, || operator.metric("queue_depth", &[]) > 0.0);
        latency = seconds(|| {
            other.set_status(&pod, rejected());
            poll(10, || other.guard(&urgent)["history"].to_string().contains("NodeRejectedPod"));
        });
        backlog = operator.metric("queue_depth", &[]);
        poll(100, || operator.metric("queue_depth", &[]) == 0.0);
    });
    report("A LimitRange change", format!("{resync:.1} s, {} peak", mebibytes(peak_bytes(pid))));
    report("  writes", summary(&new_writes(), count));
    report(
        "  a pod's failure meanwhile, to its verdict",
        format!("{:.0} ms, with {backlog} passes waiting", latency * 1000.0),
    );
    let changed = space.get(&guard_for(&sized_job(0, json!({}))));
    assert_eq!(changed["status"]["resources"]["total"]["cpu"], "500m");

    operator.kill();
    let [creating, updating] =
        bare_client(&Client::new(&install.login.kubeconfig), &cluster.space("bare"), &like, count);
    let rates = |writes: usize, bare: f64, ours: f64| {
        format!("{:.0} writes/s, and we reached {:.0}% of that", writes as f64 / bare, bare / ours * 100.0)
    };
    report("A bare client, making the first verdicts' writes", rates(2 * count, creating, first_verdicts));
    report("A bare client, making the LimitRange change's writes", rates(count, updating, resync));
}
