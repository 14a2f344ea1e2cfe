//! Output and progress. It is one test, since it stops the operator and the kubelet for all.

use std::time::{Duration, Instant};

use super::*;

const TIMEOUT: u64 = 10;
const STEPS: &str = "while true; do echo step 1; sleep 1; done";

fn space<'a>(cluster: &'a Cluster, name: &str, progress: Value, action: &str) -> Space<'a> {
    let space = cluster.space(name);
    let progress = merged(json!({"timeout": format!("{TIMEOUT}s")}), progress);
    space.policy(enforce(json!({"progress": progress, "rules": [on_cause("NoProgress", action)]})));
    space
}

fn run(space: &Space, name: &str, script: &str, spec: Value) -> Value {
    space.create(job(name, merged(json!({"template": shell(script)}), spec)))
}

fn pair() -> Value {
    json!({"completionMode": "Indexed", "parallelism": 2, "completions": 2})
}

/// That nothing happens can only be seen by letting the time pass.
fn outlast_the_timeout() {
    std::thread::sleep(Duration::from_secs(TIMEOUT * 3 / 2));
}

fn await_watch(space: &Space, job: &Value, reason: &str) {
    until_eq(|| condition(&space.guard(job), "ProgressWatched")["reason"].clone(), reason);
}

#[test]
fn hangs_are_seen_healthy_jobs_are_spared_and_output_is_kept() {
    let cluster = Cluster::around_us();
    let install = cluster.install("--set logs.enabled=true");
    let mut operator = install.start("");
    operator.await_leading();
    hangs_are_seen(&cluster);
    a_hang_is_reported_early_with_its_culprit(&cluster);
    a_gang_is_restarted_once(&cluster);
    output_is_kept(&cluster, &operator);

    let patterns = json!({"pattern": "step \\d+", "stopPattern": "saving", "startTimeout": "60s"});
    let healthy = space(&cluster, "healthy", patterns, "Fail");
    let jobs = [
        run(&healthy, "rank-0", &format!("[ $JOB_COMPLETION_INDEX = 0 ] || exec sleep 9999; {STEPS}"), pair()),
        run(&healthy, "slow-start", &format!("echo loading; sleep 25; {STEPS}"), json!({})),
        run(&healthy, "stopped", "echo step 1; echo saving; exec sleep 9999", json!({})),
        run(
            &healthy,
            "rotated",
            &format!("echo step 1; yes $(seq -s. 200) | head -c 15000000; echo; {STEPS}"),
            json!({}),
        ),
        run(&healthy, "suspended", STEPS, json!({})),
    ];
    jobs.iter().for_each(|job| drop(healthy.await_verdict(job, "Running")));
    await_watch(&healthy, &jobs[2], "Stopped");
    healthy.patch(&jobs[4], json!({"spec": {"suspend": true}}));
    until(
        || attempt(Command::new("sh").args(["-c", "ls /var/log/pods/healthy_rotated*/main/0.log.*"]), ""),
        Result::is_ok,
    )
    .unwrap();
    outlast_the_timeout();

    let role = object("rbac.authorization.k8s.io/v1", "ClusterRole", "jobwarden-observe", json!({}));
    let rules = healthy.get(&role)["rules"].take();
    healthy.patch(
        &role,
        json!({"rules": items(&rules).iter().filter(|it| it["resources"][0] != "pods/log").collect::<Vec<_>>()}),
    );
    await_watch(&healthy, &jobs[0], "LogUnreadable");
    outlast_the_timeout();
    healthy.patch(&role, json!({"rules": rules}));
    await_watch(&healthy, &jobs[0], "Watched");

    // The lab has a PID namespace of its own.
    let signal_kubelet = |name: &str| attempt(Command::new("pkill").args([name, "-x", "kubelet"]), "").unwrap();
    signal_kubelet("-STOP");
    await_watch(&healthy, &jobs[0], "LogUnreadable");
    outlast_the_timeout();
    signal_kubelet("-CONT");
    await_watch(&healthy, &jobs[0], "Watched");

    let successor = install.start("");
    operator.kill();
    successor.await_leading();
    healthy.patch(&jobs[4], json!({"spec": {"suspend": false}}));
    outlast_the_timeout();
    for job in &jobs {
        let guard = healthy.await_verdict(job, "Running");
        assert!(!guard.to_string().contains("NoProgress"), "{guard}");
    }
}

fn hangs_are_seen(cluster: &Cluster) {
    let (plain, picky) =
        (space(cluster, "plain", json!({}), "Report"), space(cluster, "picky", json!({"pattern": "step"}), "Report"));
    let silent = run(&plain, "silent", &format!("sleep 3; echo step 1; sleep 25; {STEPS}"), json!({}));
    let noisy = run(&picky, "noisy", "echo step 1; while true; do echo retrying; sleep 1; done", json!({}));
    plain.await_verdict(&silent, "Stuck/NoProgress");
    let seen = jiff::Timestamp::now();
    let log = plain.kubectl("logs job/silent --timestamps", "").unwrap();
    let silence = seen.duration_since(log.split(' ').next().unwrap().parse().unwrap()).as_secs_f64();
    println!("With a timeout of {TIMEOUT} s, it was seen to be Stuck {silence:.1} s after its last line");
    assert!(silence >= TIMEOUT as f64);
    picky.await_verdict(&noisy, "Stuck/NoProgress");
    plain.await_verdict(&silent, "Running");
    until(|| plain.events(&silent), |events| events.contains(&"Recovered".into()));
}

fn a_hang_is_reported_early_with_its_culprit(cluster: &Cluster) {
    let space = space(cluster, "early", json!({"timeout": "30m", "minTimeout": "10s"}), "Fail");
    let script = "for i in $(seq $((25 - JOB_COMPLETION_INDEX / 2))); do echo step $i; sleep 1; done; exec sleep 9999";
    let three = json!({"parallelism": 3, "completions": 3, "template": {"spec": {"subdomain": "ranks"}}});
    let gang = run(&space, "gang", script, merged(pair(), three));
    let guard = space.await_verdict(&gang, "Stuck/NoProgress");
    assert!(text(&guard["culprit"]["pod"]).starts_with("gang-2-"), "{guard}");
    assert_eq!(guard["decision"]["outcome"], "Skipped");
    space.delete(&gang);
}

fn a_gang_is_restarted_once(cluster: &Cluster) {
    let space = space(cluster, "gang", json!({}), "Retry");
    let script =
        "echo step 1; [ -e /seen/$JOB_COMPLETION_INDEX ] && exit 0; touch /seen/$JOB_COMPLETION_INDEX; exec sleep 9999";
    let mut template =
        template(json!({"command": ["sh", "-c", script], "volumeMounts": [{"name": "seen", "mountPath": "/seen"}]}));
    template["spec"]["volumes"] =
        json!([{"name": "seen", "hostPath": {"path": "/run/seen", "type": "DirectoryOrCreate"}}]);
    let gang = space.create(job("gang", merged(pair(), json!({"template": template}))));
    space.await_verdict(&gang, "Succeeded");
    until_eq(|| space.guard(&gang)["freeRetries"].take(), 1);
    assert!(space.status(&gang)["failed"].is_null());
}

fn output_is_kept(cluster: &Cluster, operator: &Operator) {
    let space = space(cluster, "output", json!({}), "Fail");
    let crash = format!("cat >&2 <<'END'\n{}\nEND\nexit 1", traceback("KeyError: lr"));
    let peak = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", operator.child.id())).unwrap();
        status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse::<u64>().ok())
            .unwrap()
            >> 10
    };
    let (before, started) = (peak(), Instant::now());
    let in_place = json!({"backoffLimit": 1, "template": {"spec": {"restartPolicy": "OnFailure"}}});
    let rows = [
        ("never", crash.clone(), json!({}), "  KeyError: lr"),
        ("on-failure", format!("sleep 2; {crash}"), in_place, "  KeyError: lr"),
        (
            "flood",
            format!("yes $(seq -s. 300) | head -c 500000000; echo; sleep 1; {crash}"),
            json!({}),
            "  KeyError: lr",
        ),
        ("endless-line", "head -c 200000000 /dev/zero | tr '\\0' x; sleep 1; echo z; exit 1".into(), json!({}), "z\n"),
        (
            "binary",
            "head -c 3000000 /dev/urandom; printf '\\n\\033[2Jlast\\007words'; exit 1".into(),
            json!({}),
            "last words",
        ),
    ];
    for (name, script, spec, expected) in rows {
        let job = run(&space, name, &script, spec);
        until(|| space.guard(&job), |guard| guard["phase"] == "Failed" && guard["output"].is_string());
        space.kubectl(&format!("delete pods -l job-name={name}"), "").unwrap();
        let told = attempt(&mut cluster.jobwarden(&format!("why job/{name} -n output")), "").unwrap();
        assert!(told.contains(expected) && told.len() < 10_000, "{name}: {told}");
        assert!(told.chars().all(|c| c == '\n' || !c.is_control()), "{name}: {told:?}");
    }
    println!("Over {:.0?} of such logs, its peak memory went from {before} to {} MiB", started.elapsed(), peak());
    assert!(peak() < before + 32);
}
