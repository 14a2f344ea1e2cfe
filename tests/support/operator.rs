//! The operator as a process.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use serde_json::json;

use super::{Cluster, JOBWARDEN, until, until_eq};

pub const WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/jobwarden";

/// Below the range that the kernel hands out, so that no outgoing connection takes it meanwhile.
pub fn free_port() -> u16 {
    std::iter::repeat_with(|| fastrand::u16(10_000..30_000))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

pub struct Install<'a> {
    cluster: &'a Cluster,
    pub kubeconfig: PathBuf,
    /// The chart's own.
    arguments: Vec<String>,
}

impl<'a> Install<'a> {
    pub(super) fn new(cluster: &'a Cluster, mut arguments: Vec<String>) -> Self {
        let token = cluster.run("kubectl create token jobwarden -n jobwarden --duration 3h", "").unwrap();
        let mut config = super::documents(&std::fs::read_to_string(cluster.dir.join("kubeconfig")).unwrap()).remove(0);
        config["users"][0]["user"]["token"] = token.trim().into();
        config["contexts"][0]["context"]["namespace"] = "jobwarden".into();
        let kubeconfig = cluster.dir.join("jobwarden.kubeconfig");
        std::fs::write(&kubeconfig, config.to_string()).unwrap();
        arguments.retain(|argument| !argument.starts_with("--metrics-addr"));
        Self { cluster, kubeconfig, arguments }
    }

    /// Starts a replica, and does not wait for it.
    pub fn spawn(&self, flags: &str) -> Operator {
        let port = free_port();
        let own = format!("--webhook-addr=127.0.0.1:{port} --kubeconfig={} {flags}", self.kubeconfig.display());
        Operator::spawn(
            self.cluster,
            self.arguments.iter().cloned().chain(own.split_whitespace().map(String::from)).collect(),
            port,
        )
    }

    /// Starts a replica, and sends the webhooks' calls to it.
    pub fn start(&self, flags: &str) -> Operator {
        let operator = self.spawn(flags);
        operator.await_ready();
        self.route_to(&operator);
        operator
    }

    /// What the Service would do.
    pub fn route_to(&self, operator: &Operator) {
        if self.cluster.client.get(WEBHOOKS).is_object() {
            let ports = ["jobs", "pods"].map(|name| json!({"name": format!("{name}.jobwarden.dev"), "clientConfig": {"service": {"port": operator.webhook_port}}}));
            self.cluster
                .run(
                    &format!("kubectl patch mutatingwebhookconfiguration jobwarden -p {}", json!({"webhooks": ports})),
                    "",
                )
                .unwrap();
        }
    }
}

pub struct Operator {
    pub child: Child,
    command: Vec<String>,
    dir: PathBuf,
    metrics_port: u16,
    pub webhook_port: u16,
}

fn launch(command: &[String], dir: &std::path::Path, port: u16) -> Child {
    let log =
        std::fs::File::options().create(true).append(true).open(dir.join(format!("jobwarden-{port}.log"))).unwrap();
    // The kernel kills it when the thread that started it ends.
    let mut process = Command::new("setpriv");
    process.args(["--pdeathsig", "KILL", JOBWARDEN]).args(command).env("KUBECONFIG", dir.join("kubeconfig"));
    process.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn().unwrap()
}

impl Operator {
    pub fn spawn(cluster: &Cluster, mut command: Vec<String>, webhook_port: u16) -> Self {
        let metrics_port = free_port();
        command.push(format!("--metrics-addr=127.0.0.1:{metrics_port}"));
        Self {
            child: launch(&command, &cluster.dir, metrics_port),
            command,
            dir: cluster.dir.clone(),
            metrics_port,
            webhook_port,
        }
    }

    /// The whole response, or nothing if it does not answer.
    pub fn http(&self, path: &str) -> String {
        let mut response = String::new();
        if let Ok(mut stream) = TcpStream::connect(("127.0.0.1", self.metrics_port)) {
            let _ = write!(stream, "GET {path} HTTP/1.0\r\n\r\n").and_then(|()| stream.read_to_string(&mut response));
        }
        response
    }

    pub fn await_ready(&self) {
        until(|| self.http("/readyz"), |response| response.starts_with("HTTP/1.0 200"));
    }

    /// The sum of the series of this name whose labels hold all of these texts.
    pub fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        let is_wanted = |line: &&str| {
            line.split(['{', ' ']).next() == Some(&format!("jobwarden_{name}"))
                && labels.iter().all(|label| line.contains(label))
        };
        self.http("/metrics")
            .lines()
            .filter(is_wanted)
            .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
            .fold(0.0, |sum, value| sum + value)
    }

    pub fn await_leading(&self) {
        until_eq(|| self.metric("leader", &[]), 1.0);
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.dir.join(format!("jobwarden-{}.log", self.metrics_port))).unwrap_or_default()
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("bash").args(["-c", &format!("kill -{name} {}", self.child.id())]).status().unwrap().success()
        );
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }

    /// On the same ports, as a restarted container would be.
    pub fn restart(&mut self) {
        self.kill();
        self.child = launch(&self.command, &self.dir, self.metrics_port);
        self.await_ready();
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            self.log()
                .lines()
                .filter(|line| !line.contains("\"watching\""))
                .rev()
                .take(20)
                .for_each(|line| eprintln!("{line}"));
        }
    }
}
