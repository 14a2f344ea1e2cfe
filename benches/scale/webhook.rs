//! Calls a webhook at a steady rate, as the API server would.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::*;

const CALLS_PER_SECOND: u32 = 200;
const BOUNDS: [&str; 9] = ["0.00025", "0.0005", "0.001", "0.0025", "0.005", "0.01", "0.05", "0.25", "+Inf"];

/// The write in which a node rejects this pod. Returns the p99.
pub fn of_failure(operator: &Operator, pod: &Value, seconds: u32) -> String {
    let rejected = merged(pod.clone(), json!({"status": rejected()}));
    call(operator, "pods", json!({"operation": "UPDATE", "oldObject": pod, "object": rejected}), seconds)
}

/// The creation of a pod like this one. Returns the p99.
pub fn of_creation(operator: &Operator, pod: &Value, seconds: u32) -> String {
    let new = json!({"metadata": {"name": "new", "uid": null}, "spec": {"nodeName": null}, "status": null});
    call(operator, "replacements", json!({"operation": "CREATE", "object": merged(pod.clone(), new)}), seconds)
}

fn call(operator: &Operator, webhook: &str, write: Value, seconds: u32) -> String {
    let request = json!({
        "uid": "u",
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "userInfo": {},
        "namespace": write["object"]["metadata"]["namespace"],
    });
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": merged(request, write)});
    let mut config = kube::Config::new(format!("https://127.0.0.1:{}", operator.webhook_port).parse().unwrap());
    config.accept_invalid_certs = true;
    let within = |bound: &str| {
        operator.metric("webhook_duration_seconds_bucket", &[&format!("\"{webhook}\""), &format!("le=\"{bound}\"")])
    };
    let cold = || operator.metric("webhook_duration_seconds_count", &["cold"]);
    let (before, cold_before, review) = (BOUNDS.map(within), cold(), review.to_string());
    let mut times: Vec<_> = RUNTIME.block_on(async {
        let client = kube::Client::try_from(config).unwrap();
        let (mut ticks, mut times) = (tokio::time::interval(Duration::from_secs(1) / CALLS_PER_SECOND), Vec::new());
        for _ in 0..CALLS_PER_SECOND * seconds {
            ticks.tick().await;
            let (started, request) = (Instant::now(), http::Request::post(format!("/{webhook}")));
            let answer = client.request_text(request.body(review.clone().into()).unwrap()).await.unwrap();
            assert!(answer.contains("\"allowed\":true"), "{answer}");
            times.push(started.elapsed());
        }
        times
    });
    times.sort();
    let holds_most = |(bound, before): &(&str, f64)| within(bound) - before >= times.len() as f64 * 0.99;
    let (bound, _) = BOUNDS.into_iter().zip(before).find(holds_most).unwrap();
    let (p99, cold) = (times[times.len() * 99 / 100], cold() - cold_before);
    format!("under {bound} s in the handler, {p99:.2?} for the caller, {cold} calls on a cold cache")
}
