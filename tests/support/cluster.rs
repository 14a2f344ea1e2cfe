//! A real etcd, API server and controller manager.

use std::{
    io::{BufRead, BufReader, Write},
    net::SocketAddr,
    path::PathBuf,
    process::{Child, ChildStdout, Command, Stdio},
    sync::{Condvar, Mutex},
};

use serde_json::{Value, json};

use super::{
    Client, JOBWARDEN, Space, WEBHOOKS, attempt, documents, items, merged, object, ours, text, tool, until, until_eq,
};

/// Each takes over a gigabyte, and a good part of a core.
const MAX_CLUSTERS: usize = 5;
static RUNNING: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());

pub struct Cluster {
    pub dir: PathBuf,
    pub client: Client,
    /// It ends when its standard input does, so also when this process is killed.
    script: Option<Mutex<(Child, BufReader<ChildStdout>)>>,
}

impl Cluster {
    pub fn boot() -> Self {
        Self::with_controllers("")
    }

    pub fn with_controllers(controllers: &str) -> Self {
        *RUNNING.1.wait_while(RUNNING.0.lock().unwrap(), |running| *running >= MAX_CLUSTERS).unwrap() += 1;
        let mut child =
            Command::new("lab/cluster").arg(controllers).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut out, mut dir) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        assert!(out.read_line(&mut dir).unwrap() > 0, "the cluster did not boot");
        let dir = PathBuf::from(dir.trim());
        Self { client: Client::new(&dir.join("kubeconfig")), dir, script: Some(Mutex::new((child, out))) }
    }

    /// The one that `lab/node` runs us beside.
    pub fn around_us() -> Self {
        let dir = PathBuf::from(std::env::var("LAB_NODE_DIR").expect("run these tests with lab/test-node"));
        Self { client: Client::new(&dir.join("kubeconfig")), dir, script: None }
    }

    /// One of `lab/cluster`'s commands.
    pub fn tell(&self, command: &str) {
        let (child, out) = &mut *self.script.as_ref().unwrap().lock().unwrap();
        writeln!(child.stdin.as_ref().unwrap(), "{command}").unwrap();
        assert!(out.read_line(&mut String::new()).unwrap() > 0, "{command} failed");
    }

    /// The administrator's.
    pub fn kubeconfig(&self) -> Value {
        documents(&std::fs::read_to_string(self.dir.join("kubeconfig")).unwrap()).remove(0)
    }

    /// Where the API server listens.
    pub fn address(&self) -> SocketAddr {
        text(&self.kubeconfig()["clusters"][0]["cluster"]["server"]).trim_start_matches("https://").parse().unwrap()
    }

    pub fn with_access(&self, mut command: Command) -> Command {
        command.env("KUBECONFIG", self.dir.join("kubeconfig")).env("KUBECACHEDIR", self.dir.join("kube-cache"));
        command
    }

    /// kubectl or helm.
    pub fn run(&self, line: &str, input: &str) -> Result<String, String> {
        attempt(&mut self.with_access(tool(line)), input)
    }

    pub fn jobwarden(&self, line: &str) -> Command {
        let mut command = self.with_access(Command::new(JOBWARDEN));
        command.args(line.split_whitespace());
        command
    }

    pub fn space(&self, name: &str) -> Space<'_> {
        let space = Space { cluster: self, name: name.into() };
        space.create(object("v1", "Namespace", name, json!({})));
        until(|| space.get(&object("v1", "ServiceAccount", "default", json!({}))), Value::is_object);
        space
    }

    /// Whether the API server reaches a replica's webhooks. They are registered together, so one shows it for all.
    pub fn calls_webhooks(&self) -> Result<bool, String> {
        let configuration = self.client.get(WEBHOOKS);
        let check = items(&configuration["webhooks"]).iter().find(|it| it["name"] == "check.jobwarden.dev");
        let Some(labels) = check.map(|it| &it["objectSelector"]["matchLabels"]) else { return Ok(false) };
        let probe = ours("OperatorProbe", "check", json!({"kinds": ["Job"], "lease": {"name": "none"}}));
        let probe = merged(probe, json!({"metadata": {"labels": labels}}));
        let answer = self.client.call("POST", &format!("{}?dryRun=All", super::collection(&probe, "")), &probe)?;
        Ok(answer["metadata"]["annotations"].is_object())
    }

    pub fn await_webhooks(&self) {
        until_eq(|| self.calls_webhooks(), Ok(true));
    }

    /// A CRD that takes any object, for a kind whose operator the test plays.
    pub fn define(&self, like: &Value) {
        let (group, version) = text(&like["apiVersion"]).split_once('/').unwrap();
        let plural = text(&like["kind"]).to_lowercase() + "s";
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let versions = json!([{"name": version, "served": true, "storage": true, "subresources": {"status": {}}, "schema": schema}]);
        let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": like["kind"], "plural": plural}, "versions": versions});
        let crd = object(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            &format!("{plural}.{group}"),
            json!({"spec": spec}),
        );
        // Another test may have been first.
        let _ = self.client.call("POST", &super::collection(&crd, ""), &crd);
        until(|| self.client.get(&super::collection(like, "")), Value::is_object);
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if let Some(script) = self.script.take() {
            let (mut child, _out) = script.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner());
            let _ = child.wait();
            *RUNNING.0.lock().unwrap() -= 1;
            RUNNING.1.notify_one();
        }
    }
}
