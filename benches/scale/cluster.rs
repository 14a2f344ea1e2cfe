//! A full cluster: five running pods for each Job, and a Node for every six Jobs. Kubernetes' limit is at 30,000 Jobs.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::{pods::relist, process::*, quiet_cluster, realistic::*, report, support::*, webhook};

const PODS_PER_JOB: usize = 5;
const LONG: Duration = Duration::from_secs(1800);

pub fn large(jobs: usize) {
    let (cluster, nodes) = (quiet_cluster(), jobs / 6);
    let (install, space) = (cluster.install("--set logs.enabled=true,quarantine.enabled=true"), cluster.space("work"));
    space.create(enforce(json!({"keepFor": "7d"})));
    let job = space.create(sized_job(0, json!({"parallelism": PODS_PER_JOB})));
    let job = space.set_status(&job, json!({"startTime": now(), "active": PODS_PER_JOB}));
    let pod = space.set_status(&space.create(labelled_pod(&job)), healthy_status());
    put_nodes(&cluster, nodes, "True");
    let on_its_node = |pod: String, number| pod.replace("\"node-0\"", &format!("\"node-{}\"", number % nodes));
    put_copies(&space, [&job, &pod], jobs, PODS_PER_JOB, on_its_node);
    cluster.tell("stop");
    cluster.tell("start");

    let started = Instant::now();
    let operator = install.spawn("");
    install.route_to(&operator);
    let pid = operator.child.id();
    let await_count = |label: &str, wanted: usize| {
        wait_beyond(LONG, label, || operator.metric("workloads", &[label]), |count| *count == wanted as f64);
    };
    await_count("Running", jobs);
    report(
        &format!("{} pods on {nodes} Nodes, to the last verdict", jobs * PODS_PER_JOB),
        format!("{:.0?}", started.elapsed()),
    );
    report("  peak RSS, and CPU", format!("{}, {:.1} s", mebibytes(peak_bytes(pid)), cpu_seconds(pid)));

    let why = |_| {
        let (started, mut command) = (Instant::now(), cluster.with_access(Command::new(under_test())));
        let told = attempt(command.args(["why", "job/experiment-7", "-n", "work", "--no-logs"]), "").unwrap();
        assert!(told.contains("is Running") && told.contains("experiment-7-00004"), "{told}");
        started.elapsed()
    };
    let mut times = [(); 3].map(why);
    times.sort();
    report("why on one Job, the median of three", format!("{:.2?}", times[1]));

    let last_pod = space.get(&object("v1", "Pod", &format!("experiment-{}-00004", jobs - 1), json!({})));
    report("The pod-creation webhook, p99", webhook::of_creation(&operator, &last_pod, 10));
    let (lost, before) = (nodes / 10, cpu_seconds(pid));
    let affected = (0..jobs).filter(|at| (0..PODS_PER_JOB).any(|it| (at * PODS_PER_JOB + it) % nodes < lost)).count();
    let p99 = std::thread::scope(|scope| {
        let calls = scope.spawn(|| webhook::of_failure(&operator, &last_pod, 15));
        put_nodes(&cluster, lost, "Unknown");
        await_count("NodeLost", affected);
        calls.join().unwrap()
    });
    report(
        &format!("{lost} Nodes are lost, under {affected} Jobs"),
        format!("{:.1} CPU s, with 3,000 webhook calls", cpu_seconds(pid) - before),
    );
    report("  the webhook meanwhile, p99", p99);

    relist(&cluster, &operator, &install.login);
    let is_quiet = || operator.is_ready() && operator.leads() && operator.metric("queue_depth", &[]) == 0.0;
    wait_beyond(LONG, "every watch to be current", is_quiet, |is_quiet| *is_quiet);
    report("Peak RSS through a relist", mebibytes(peak_bytes(pid)));
}
