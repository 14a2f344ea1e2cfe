//! Messages to receivers.

use std::{
    collections::BTreeSet,
    net::TcpListener,
    process::{Child, Command},
    sync::atomic::{AtomicU16, Ordering},
};

use axum::{
    Router,
    http::{StatusCode, Uri},
};

use super::*;

const SECRET: &str = "s3cret-path";

/// Takes what is posted to it, while its status is 200.
#[derive(Default)]
struct Inbox {
    status: AtomicU16,
    taken: Mutex<Vec<(String, Value)>>,
}

impl Inbox {
    /// Returns it with its address.
    fn open() -> (Arc<Self>, String) {
        let (inbox, listener) = (Arc::<Self>::default(), TcpListener::bind("127.0.0.1:0").unwrap());
        let (own, url) = (inbox.clone(), format!("http://{}/{SECRET}", listener.local_addr().unwrap()));
        inbox.answer(200);
        listener.set_nonblocking(true).unwrap();
        let take = async move |uri: Uri, body: String| {
            let status = if uri.path() == "/redirected" { 200 } else { own.status.load(Ordering::SeqCst) };
            own.taken.lock().unwrap().extend((status == 200).then(|| (uri.path().into(), body.parse().unwrap())));
            (StatusCode::from_u16(status).unwrap(), [("location", "/redirected"), ("retry-after", "1")])
        };
        RUNTIME.spawn(async move {
            axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), Router::new().fallback(take)).await
        });
        (inbox, url)
    }

    fn answer(&self, status: u16) {
        self.status.store(status, Ordering::SeqCst);
    }

    fn at(&self, end: &str) -> Vec<Value> {
        self.taken.lock().unwrap().iter().filter(|(path, _)| path.ends_with(end)).map(|(_, it)| it.clone()).collect()
    }
}

fn flag_for(space: &Space, receivers: Value) -> String {
    let file = space.cluster.dir.join(format!("receivers-{}.yaml", space.name));
    std::fs::write(&file, receivers.to_string()).unwrap();
    format!("--receivers={}", file.display())
}

/// Its TTL deletes it as soon as it has failed.
fn fail_a_job(space: &Space, name: &str) {
    let job = space.create(job(name, json!({"ttlSecondsAfterFinished": 0})));
    let mut status = exited(1, &now());
    status["containerStatuses"][0]["state"]["terminated"]["message"] = traceback("ValueError: hunter2").into();
    space.play(&job, status);
}

#[test]
fn every_failure_is_told_once_through_an_outage_and_changes_of_leader() {
    let (cluster, (inbox, url)) = (cluster_without_operator(), Inbox::open());
    let space = cluster.space("told");
    let flag = flag_for(
        &space,
        json!([
            {"name": "each", "type": "JSON", "url": format!("{url}/each")},
            {"name": "foreign", "type": "JSON", "url": format!("{url}/foreign"), "namespaces": ["elsewhere"]},
        ]),
    );
    let mut install = space.install();
    install.log_filter = Some("debug");
    let flags = format!("{flag} --lease-duration=10s");
    let mut first = install.start(&flags);
    first.await_leading();
    let second = install.start(&flags);
    let policy = space.policy(ours("JobPolicy", "policy", json!({"notify": ["each", "foreign"]})));
    assert_eq!(condition(&space.status(&policy), "Ready")["reason"], "UnknownReceiver");
    let names =
        || inbox.at("/each").iter().map(|it| text(&it["spec"]["workload"]["name"]).to_owned()).collect::<Vec<_>>();
    let guards_left = || space.list("jobwarden.dev/v1alpha1", "JobGuard", "").len();
    fail_a_job(&space, "a");
    until_eq(names, ["a"]);
    until_eq(guards_left, 0);

    inbox.answer(307);
    fail_a_job(&space, "b");
    let error = || text(&condition(&space.status(&policy), "ReceiversReachable")["message"]).to_owned();
    until(error, |message| message.contains("redirects are not followed"));
    assert!(first.metric("notifications_total", &["each", "error"]) > 0.0);
    inbox.answer(429);
    first.kill();
    second.await_leading();
    fail_a_job(&space, "c");
    until(error, |message| message.contains("429"));
    let third = install.start(&flags);
    inbox.answer(200);
    until(names, |names| names.len() > 1);
    second.signal("TERM");
    third.await_leading();
    fail_a_job(&space, "d");
    until(names, |names| names.contains(&"d".into()));
    until_eq(guards_left, 0);
    assert_eq!(names(), ["a", "b", "c", "d"]);
    until_eq(error, "");

    let everything = json!(*inbox.taken.lock().unwrap()).to_string();
    assert!(everything.contains("ExitedNonZero") && !everything.contains("hunter2"), "{everything}");
    assert!(inbox.at("/foreign").is_empty() && inbox.at("/redirected").is_empty());
    let host = url.trim_start_matches("http://").trim_end_matches(SECRET).trim_end_matches('/');
    for log in [first.log(), second.log(), third.log()] {
        assert!(!log.contains(SECRET) && !log.contains(host));
    }
}

#[test]
fn a_thousand_jobs_that_fail_of_one_cause_make_a_handful_of_messages() {
    let (cluster, (inbox, url)) = (cluster_without_operator(), Inbox::open());
    let space = cluster.space("thousand");
    let operator = space.install().start(&flag_for(&space, json!([{"name": "chat", "type": "Slack", "url": url}])));
    operator.await_leading();
    space.policy(ours("JobPolicy", "policy", json!({"notify": ["chat"]})));
    // They are given their end, since pods would only add to the load.
    let conditions = ["FailureTarget", "Failed"]
        .map(|it| json!({"type": it, "status": "True", "reason": "DeadlineExceeded", "lastTransitionTime": now()}));
    for number in 0..1000 {
        let job = space.create(job(&format!("job-{number}"), json!({"managedBy": "example.com/test"})));
        space.set_status(&job, json!({"startTime": now(), "conditions": conditions}));
    }
    let count = |message: &Value| text(&message["text"]).split(' ').next().unwrap().parse().unwrap_or(1);
    until(|| inbox.at(SECRET).iter().map(count).sum::<u32>(), |told| *told >= 1000);
    let messages = inbox.at(SECRET);
    assert_eq!(messages.iter().map(count).sum::<u32>(), 1000);
    assert!(messages.len() <= 6, "{}", messages.len());
    assert!(text(&messages[0]["text"]).ends_with(" -n thousand"), "{}", messages[0]);
    drop(operator);
    cluster.run("kubectl delete namespace thousand --wait=false", "").unwrap();
}

struct Alertmanager(Child);

impl Drop for Alertmanager {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn an_alert_fires_with_the_name_the_cause_and_the_fix_and_then_resolves() {
    let (cluster, (inbox, url)) = (cluster_without_operator(), Inbox::open());
    let (space, port, folder) = (cluster.space("alerts"), free_port(), tempfile::tempdir().unwrap());
    let route = json!({"receiver": "inbox", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"});
    let config = json!({"route": route, "receivers": [{"name": "inbox", "webhook_configs": [{"url": url}]}]});
    std::fs::write(folder.path().join("alertmanager.yml"), config.to_string()).unwrap();
    let mut command = Command::new("setpriv");
    command.args(["--pdeathsig", "KILL", "lab/alertmanager", "--cluster.listen-address=", "--log.level=error"]);
    command.arg("--config.file").arg(folder.path().join("alertmanager.yml")).arg("--storage.path").arg(folder.path());
    let _running = Alertmanager(command.arg(format!("--web.listen-address=127.0.0.1:{port}")).spawn().unwrap());
    let receivers = json!([{"name": "am", "type": "Alertmanager", "url": format!("http://127.0.0.1:{port}")}]);
    let _operator = space.install().start(&flag_for(&space, receivers));
    space.policy(ours("JobPolicy", "policy", json!({"notify": ["am"], "stuckAfter": "1s"})));

    let alerts = |status: &str| {
        let all: Vec<_> = inbox.at(SECRET).iter().flat_map(|sent| items(&sent["alerts"]).to_vec()).collect();
        all.into_iter().filter(|alert| alert["status"] == status).collect::<Vec<_>>()
    };
    let [mended, deleted] = ["mended", "deleted"].map(|name| space.create(job(name, json!({}))));
    let pod = space.play(&mended, bad_image());
    space.play(&deleted, bad_image());
    let names =
        |alerts: &Vec<Value>| alerts.iter().map(|it| it["labels"]["name"].to_string()).collect::<BTreeSet<_>>().len();
    let firing = until(|| alerts("firing"), |alerts| names(alerts) == 2);
    let alert = firing.iter().find(|alert| alert["labels"]["name"] == "mended").unwrap();
    assert_eq!([&alert["labels"]["alertname"], &alert["labels"]["cause"]], ["WorkloadStuck", "ImageUnavailable"]);
    assert_eq!(alert["annotations"]["description"], space.guard(&mended)["message"]);
    assert_eq!(alert["annotations"]["command"], "jobwarden why job/mended -n alerts");
    assert!(alerts("resolved").is_empty());
    space.set_status(&pod, running());
    space.delete(&deleted);
    until(|| alerts("resolved"), |alerts| names(alerts) == 2);
}
