//! Many pods: the memory that they take, a burst of failures, and the webhook.

use std::time::Instant;

use serde_json::{Value, json};

use crate::{process::*, quiet_cluster, realistic::*, report, support::*, webhook};

const PODS_PER_JOB: usize = 50;

fn running_job(space: &Space, at: usize, pods: usize) -> Value {
    let job = space.create(sized_job(at, json!({"parallelism": pods})));
    space.set_status(&job, json!({"startTime": now()}))
}

/// The median peak of three fresh processes, each once it has listed everything and passed over it.
fn fresh_peak(operator: &mut Operator, jobs: usize) -> f64 {
    let once = |_| {
        operator.restart();
        until(|| operator.metric("reconciles_total", &["\"Job\""]), |passes| *passes >= jobs as f64);
        peak_bytes(operator.child.id())
    };
    let mut peaks = [(); 3].map(once);
    peaks.sort_by(f64::total_cmp);
    peaks[1]
}

/// Five pods for each Job of the size.
pub fn memory(size: usize) {
    let (cluster, pods) = (quiet_cluster(), size * 5);
    let (install, space) = (cluster.install(""), cluster.space("work"));
    let jobs: Vec<_> = (0..pods / PODS_PER_JOB).map(|at| running_job(&space, at, PODS_PER_JOB)).collect();
    let mut operator = install.start("");
    until_eq(|| operator.metric("workloads", &[]), jobs.len() as f64);

    let add_foreign = |range: std::ops::Range<usize>| {
        in_parallel(range.len(), |at| {
            let pod = space.create(sized_pod(None, range.start + at));
            let about = json!({"apiVersion": "v1", "kind": "Pod", "namespace": "work", "name": name(&pod), "uid": pod["metadata"]["uid"]});
            space.create(object(
                "v1",
                "Event",
                name(&pod),
                json!({"involvedObject": about, "reason": "Started", "message": "Started container main"}),
            ));
        });
    };
    // The first full pages of a list take a buffer once, which is not a cost of each object.
    add_foreign(0..500);
    let bare = fresh_peak(&mut operator, jobs.len());
    add_foreign(500..500 + size);
    let with_foreign = fresh_peak(&mut operator, jobs.len());
    report(
        &format!("{size} more pods and {size} Events of something else"),
        format!("{:.0} bytes each", (with_foreign - bare) / (2 * size) as f64),
    );

    in_parallel(pods, |at| {
        drop(space.set_status(&space.create(sized_pod(Some(&jobs[at / PODS_PER_JOB]), at)), healthy_status()))
    });
    until_eq(|| operator.metric("workloads", &["Running"]), jobs.len() as f64);
    report("Webhook calls for healthy pods' status writes", operator.metric("webhook_duration_seconds_count", &[]));
    let per_pod =
        |peak: f64| format!("{:.0} bytes each, {} peak", (peak - with_foreign) / pods as f64, mebibytes(peak));
    report(&format!("{pods} pods of watched Jobs, as they were created"), per_pod(peak_bytes(operator.child.id())));
    report("  after a restart", per_pod(fresh_peak(&mut operator, jobs.len())));
    relist(&cluster, &operator, &install.login);
    report("  and through a relist", per_pod(peak_bytes(operator.child.id())));
}

/// One Job with a pod for every five Jobs of the size, all of which fail at once.
pub fn burst(size: usize) {
    let (cluster, count) = (quiet_cluster(), size / 5);
    let (operator, space) = (cluster.install("").start(""), cluster.space("work"));
    space.policy(enforce(json!({})));
    let job = running_job(&space, 0, count);
    in_parallel(count, |at| drop(space.create(sized_pod(Some(&job), at))));
    until_eq(|| operator.metric("queue_depth", &[]), 0.0);
    let (pid, writes) = (operator.child.id(), cluster.writes().len());
    let (before, started) = (cpu_seconds(pid), Instant::now());
    in_parallel(count, |at| drop(space.set_status(&sized_pod(Some(&job), at), rejected())));
    until_eq(|| space.guard(&job)["freeRetries"].take(), count);
    let cpu = cpu_seconds(pid) - before;
    let guard_writes = cluster.writes()[writes..].iter().filter(|write| write.contains(" jobguards")).count();
    report(
        &format!("{count} pods of one Job fail"),
        format!("{:.1} s, {:.2} CPU ms each", started.elapsed().as_secs_f64(), cpu * 1000.0 / count as f64),
    );
    report("  the guard", format!("{guard_writes} writes, {} bytes", space.get(&guard_for(&job)).to_string().len()));
    let pod = space.set_status(&space.create(sized_pod(Some(&job), count)), healthy_status());
    report("Webhook at 200 calls a second, p99", webhook::of_failure(&operator, &pod, 15));
}

/// With history compacted, the watch cannot resume, and the pods are listed again.
pub fn relist(cluster: &Cluster, operator: &Operator, login: &Login) {
    let errors = || operator.metric("watch_errors_total", &["\"pods\""]);
    let (before, began) = (errors(), jiff::Timestamp::now());
    operator.signal("STOP");
    cluster.tell("stop");
    cluster.tell("compact");
    cluster.tell("start");
    operator.signal("CONT");
    let long = std::time::Duration::from_secs(1200);
    wait_beyond(long, "an expiry", errors, |errors| *errors > before);
    let has_listed = || {
        let is_a_page = |it: &Request| it.resource == "pods" && it.uri.contains("continue=") && it.received > began;
        operator.metric("watches", &["\"pods\"", "Live"]) == 1.0 && cluster.requests_by(login).iter().any(is_a_page)
    };
    wait_beyond(long, "a listing", has_listed, |has_listed| *has_listed);
}
