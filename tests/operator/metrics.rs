//! The manual, the alerts and the dashboard against what a running operator serves.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use regex::Regex;

use super::*;

/// The names of the labels, by the name of the metric.
type Metrics = BTreeMap<String, BTreeSet<String>>;

/// The first group of every match.
fn captures(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// As a query names them, so a histogram is three: `_bucket`, `_sum` and `_count`.
fn series(scrape: &str) -> Metrics {
    let mut series = Metrics::new();
    let (_headers, body) = scrape.split_once("\r\n\r\n").unwrap_or_default();
    for sample in body.lines().filter(|line| !line.starts_with('#')) {
        let name = sample.split(['{', ' ']).next().unwrap();
        series.entry(name.into()).or_default().extend(captures(r#"[{,](\w+)=""#, sample));
    }
    series
}

/// As the manual names them, so a histogram is one.
fn families(scrape: &str) -> Metrics {
    let mut families = series(scrape);
    for histogram in captures(r"# TYPE (\w+) histogram", scrape) {
        families.remove(&format!("{histogram}_bucket"));
        families.remove(&format!("{histogram}_sum"));
        if let Some(labels) = families.remove(&format!("{histogram}_count")) {
            families.insert(histogram, labels);
        }
    }
    families
}

fn documented() -> Metrics {
    let mut metrics = Metrics::new();
    for row in fs::read_to_string("docs/monitoring.md").unwrap().lines() {
        if row.starts_with("| `jobwarden_") {
            let cells: Vec<_> = row.split('|').collect();
            for name in captures(r"`(\w+)`", cells[1]) {
                metrics.insert(name, captures(r"`(\w+)`", cells[2]));
            }
        }
    }
    metrics
}

struct Query {
    title: String,
    expression: String,
    /// The alert's summary or the panel's legend, which may name labels too.
    caption: String,
    is_of_a_panel: bool,
}

impl Query {
    fn new(title: &Value, expression: &Value, caption: &Value) -> Self {
        Self {
            title: text(title).into(),
            expression: text(expression).into(),
            caption: text(caption).into(),
            is_of_a_panel: false,
        }
    }

    fn labels(&self) -> BTreeSet<String> {
        let mut labels = captures(r#"(\w+)\s*(?:=|!=|=~|!~)\s*""#, &self.expression);
        for grouping in captures(r"\b(?:by|without|on|ignoring)\s*\(([^)]*)\)", &self.expression) {
            labels.extend(captures(r"(\w+)", &grouping));
        }
        labels.extend(captures(r"\{\{\s*(?:\$labels\.)?(\w+)\s*\}\}", &self.caption));
        labels
    }
}

fn queries() -> Vec<Query> {
    let read = |file| documents(&fs::read_to_string(format!("deploy/chart/files/{file}")).unwrap()).remove(0);
    let mut queries = Vec::new();
    for group in items(&read("alerts.yaml")["groups"]) {
        for rule in items(&group["rules"]) {
            queries.push(Query::new(&rule["alert"], &rule["expr"], &rule["annotations"]["summary"]));
        }
    }
    let alerts = queries.len();
    for panel in items(&read("dashboard.json")["panels"]) {
        for target in items(&panel["targets"]) {
            let query = Query::new(&panel["title"], &target["expr"], &target["legendFormat"]);
            queries.push(Query { is_of_a_panel: true, ..query });
        }
    }
    assert!(alerts > 0 && queries.len() > alerts, "no alert or no panel was found");
    queries
}

fn unnamed(rule: Value) -> Value {
    merged(rule, json!({"name": null}))
}

/// A metric with labels is served only once it has something to count.
fn give_every_metric_a_value(space: &Space) {
    let rules = [on_cause("NodeRejectedPod", "Retry"), on_cause("MissingReference", "Park")].map(unnamed);
    space.policy(enforce(json!({"stuckAfter": "1s", "rules": rules, "notify": ["silent"]})));
    space.node("True");
    for name in ["first", "second", "third"] {
        // A template that names its node would count for nothing against that.
        let pod = space.fresh_pod(&space.create(job(name, json!({}))));
        let binding = object("v1", "Binding", support::name(&pod), json!({"target": {"name": space.name}}));
        space.cluster.client.call("POST", &format!("{}/binding", space.path(&pod)), &binding).unwrap();
        space.set_status(&pod, rejected());
    }
    let failed = space.create(job("failed", space.on_node()));
    space.play(&failed, merged(exited(1, &now()), json!({"startTime": "2026-01-01T00:00:00Z"})));
    let evicted =
        json!({"reason": "Evicted", "message": "The node was low on resource: memory.", "startTime": ago(60)});
    space.play(&space.create(job("savable", space.on_node())), merged(exited(137, &now()), evicted));
    let parked = space.create(job("parked", json!({"template": {"spec": {"serviceAccountName": "absent"}}})));
    space.await_verdict(&parked, "Outdated/MissingReference");
    let retried = space.create(job("retried", json!({})));
    space.play(&retried, rejected());
    until_eq(|| space.guard(&retried)["freeRetries"].take(), 1);

    let lease = space.create(object("coordination.k8s.io/v1", "Lease", "lock", json!({})));
    let spec = json!({"kinds": ["RayJob"], "lease": {"name": "lock", "namespace": space.name}, "timeout": "1h"});
    let probe = space.create(ours("OperatorProbe", "ray", spec));
    let renew_and_look = || {
        space.patch(&lease, json!({"spec": {"renewTime": format!("{:.6}", jiff::Timestamp::now())}}));
        space.status(&probe)
    };
    wait_for("the probe to see a renewal", renew_and_look, |status| condition(status, "Alive")["status"] == "True");
}

/// A watch that is only cut is resumed with no error.
fn cause_a_watch_error(operator: &Operator, network: &Forwarder) {
    network.disconnect();
    until(|| operator.metric("watch_errors_total", &[]), |errors| *errors > 0.0);
    network.reset();
}

#[test]
fn the_manual_lists_exactly_the_metrics_that_are_served_and_a_real_prometheus_fills_the_dashboard_and_fires_an_alert() {
    let cluster = Cluster::boot();
    let network = Forwarder::to(&cluster);
    let (silent, file) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), cluster.dir.join("receivers.yaml"));
    let url = format!("http://{}", silent.local_addr().unwrap());
    fs::write(&file, json!([{"name": "silent", "type": "JSON", "url": url}]).to_string()).unwrap();
    let flag = format!("--receivers={}", file.display());
    let operator = cluster.install("--set logs.enabled=true").through(&network).start(&flag);
    let prometheus = Prometheus::scraping(&operator, &cluster.dir);
    give_every_metric_a_value(&cluster.space("work"));
    cause_a_watch_error(&operator, &network);

    let documented = documented();
    let mut scrape = String::new();
    let unserved = || {
        scrape = operator.http("/metrics");
        let served = families(&scrape);
        documented.keys().filter(|name| !served.contains_key(*name)).collect::<Vec<_>>()
    };
    wait_for("every documented metric to be served", unserved, Vec::is_empty);
    for (name, labels) in families(&scrape) {
        assert_eq!(documented.get(&name), Some(&labels), "docs/monitoring.md is wrong about {name}");
    }

    let series = series(&scrape);
    for query in queries() {
        let (title, names) = (&query.title, captures(r"\b(jobwarden_\w+)", &query.expression));
        assert!(!names.is_empty(), "{title:?} uses no metric of ours");
        for name in names {
            let Some(labels) = series.get(&name) else { panic!("{title:?} uses {name}, which is not served") };
            for label in query.labels() {
                assert!(labels.contains(&label), "{title:?} uses the label {label}, which {name} does not have");
            }
        }
    }

    for query in queries().iter().filter(|query| query.is_of_a_panel) {
        wait_for(
            &format!("data for {:?}", query.title),
            || prometheus.query(&query.expression),
            |rows| !rows.is_empty(),
        );
    }
    let alert = r#"ALERTS{alertname="WorkloadOutdated", alertstate="firing"}"#;
    let labels = until(|| prometheus.query(alert), |rows| !rows.is_empty()).remove(0)["metric"].take();
    assert_eq!(
        ["namespace", "name", "cause"].map(|label| text(&labels[label])),
        ["work", "parked", "MissingReference"]
    );
}
