//! A blocking client for the API server.

use std::{path::Path, sync::LazyLock};

use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use serde_json::Value;

use super::{PATIENCE, text};

pub static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

pub type Answer = Result<Value, String>;

#[derive(Clone)]
pub struct Client(kube::Client);

const CLUSTER_WIDE: &[&str] = &[
    "Namespace",
    "Node",
    "NodeGuard",
    "PersistentVolume",
    "RuntimeClass",
    "ClusterJobPolicy",
    "OperatorProbe",
    "WorkloadKind",
    "CustomResourceDefinition",
    "MutatingWebhookConfiguration",
    "ClusterRole",
    "FlowSchema",
    "PriorityLevelConfiguration",
];

/// The collection that an object of this `apiVersion` and `kind` belongs to.
pub fn collection(like: &Value, namespace: &str) -> String {
    let (version, kind) = (text(&like["apiVersion"]), text(&like["kind"]));
    let plural = kind.to_lowercase().replace("policy", "policie").replace("class", "classe") + "s";
    let scope = if CLUSTER_WIDE.contains(&kind) || namespace.is_empty() {
        String::new()
    } else {
        format!("/namespaces/{namespace}")
    };
    format!("/{}/{version}{scope}/{plural}", if version == "v1" { "api" } else { "apis" })
}

impl Client {
    pub fn new(kubeconfig: &Path) -> Self {
        RUNTIME.block_on(async {
            let config = Config::from_custom_kubeconfig(
                Kubeconfig::read_from(kubeconfig).unwrap(),
                &KubeConfigOptions::default(),
            )
            .await;
            Self(config.unwrap().try_into().unwrap())
        })
    }

    /// A PATCH is a merge patch.
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Answer {
        let content_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let body = if body.is_null() { Vec::new() } else { body.to_string().into() };
        let request =
            http::Request::builder().method(method).uri(path).header("content-type", content_type).body(body).unwrap();
        // kube sets no limit of its own, and repeats a request that the API server timed out fifteen times.
        let answer = RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, self.0.request(request)).await });
        let answer = answer.unwrap_or_else(|_| panic!("the API server did not answer {method} {path}"));
        answer.map_err(|error| error.to_string())
    }

    /// Null if there is no such object.
    pub fn get(&self, path: &str) -> Value {
        self.call("GET", path, &Value::Null).unwrap_or_default()
    }
}

/// Calls `each` for every number below `count`, from several threads.
pub fn in_parallel(count: usize, each: impl Fn(usize) + Sync) {
    let next = std::sync::atomic::AtomicUsize::new(0);
    let numbers = || {
        std::iter::repeat_with(|| next.fetch_add(1, std::sync::atomic::Ordering::Relaxed)).take_while(|at| *at < count)
    };
    std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| numbers().for_each(&each)))));
}
