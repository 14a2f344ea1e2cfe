//! The chart, applied for an operator that runs beside the test as the chart's ServiceAccount.

use std::net::SocketAddr;

use serde_json::json;

use super::{Cluster, Forwarder, Login, Operator, Space, documents, free_port, items, object, text};

pub const WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/jobwarden";

pub struct Install<'a> {
    cluster: &'a Cluster,
    /// Also the name of its ServiceAccount and of its Lease.
    pub release: String,
    namespace: String,
    /// The chart's own.
    arguments: Vec<String>,
    pub login: Login,
    /// `RUST_LOG` for the replicas that are started from now on.
    pub log_filter: Option<&'static str>,
}

impl Cluster {
    /// Applies the chart with these `--set` values.
    pub fn install(&self, values: &str) -> Install<'_> {
        let _ = self.run("kubectl create namespace jobwarden", "");
        let install = Install::apply(self, "jobwarden", "jobwarden", values);
        self.run("kubectl wait --for=condition=Established crd --all", "").unwrap();
        // With no Lease at all, the first replica would wait out the term of a leader that may have had one.
        let vacant = object("coordination.k8s.io/v1", "Lease", "jobwarden", json!({}));
        self.run("kubectl apply -n jobwarden -f -", &vacant.to_string()).unwrap();
        install
    }
}

impl<'a> Space<'a> {
    /// An install that only reports, and only on this namespace, so that a cluster can hold many. It brings no CRDs.
    pub fn install(&self) -> Install<'a> {
        let values =
            format!("--set auditOnly=true,crds.install=false,defaultPolicy=false,namespaces={{{}}}", self.name);
        Install::apply(self.cluster, &format!("jobwarden-{}", self.name), &self.name, &values)
    }
}

impl<'a> Install<'a> {
    fn apply(cluster: &'a Cluster, release: &str, namespace: &str, values: &str) -> Self {
        let render =
            format!("helm template {release} deploy/chart -n {namespace} --no-hooks --set replicas=0 {values}");
        let mut objects = documents(&cluster.run(&render, "").unwrap());
        // The API server refuses loopback endpoints, but follows a name.
        for service in objects.iter_mut().filter(|object| object["kind"] == "Service") {
            service["spec"] = json!({"type": "ExternalName", "externalName": "localhost"});
        }
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        cluster.run("kubectl apply --server-side -f -", &list.to_string()).unwrap();

        let deployment = objects.iter().find(|object| object["kind"] == "Deployment").unwrap();
        let container = &deployment["spec"]["template"]["spec"]["containers"][0];
        let mut arguments: Vec<_> = items(&container["args"]).iter().map(|word| text(word).to_owned()).collect();
        arguments.retain(|argument| !argument.starts_with("--metrics-addr"));
        let login = Login::new(cluster, namespace, release, cluster.address());
        Self { cluster, release: release.into(), namespace: namespace.into(), arguments, login, log_filter: None }
    }

    /// The same install, for a replica whose requests must be told from the others'.
    pub fn with_new_login(&self) -> Self {
        self.logged_in_at(self.cluster.address())
    }

    /// The same install, with a new login that reaches the API server through the forwarder.
    pub fn through(&self, forwarder: &Forwarder) -> Self {
        self.logged_in_at(forwarder.address)
    }

    fn logged_in_at(&self, server: SocketAddr) -> Self {
        Self {
            cluster: self.cluster,
            release: self.release.clone(),
            namespace: self.namespace.clone(),
            arguments: self.arguments.clone(),
            login: Login::new(self.cluster, &self.namespace, &self.release, server),
            log_filter: self.log_filter,
        }
    }

    /// Starts a replica, and does not wait for it.
    pub fn spawn(&self, flags: &str) -> Operator {
        let port = free_port();
        let own = format!("--webhook-addr=127.0.0.1:{port} --kubeconfig={} {flags}", self.login.kubeconfig.display());
        let command = self.arguments.iter().cloned().chain(own.split_whitespace().map(String::from)).collect();
        Operator::spawn(self.cluster, command, port, self.log_filter)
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
            let ports = ["pods", "replacements", "steering", "charges", "peers", "verdicts", "check"].map(|name| json!({"name": format!("{name}.jobwarden.dev"), "clientConfig": {"service": {"port": operator.webhook_port}}}));
            let patch = json!({"webhooks": ports});
            self.cluster.run(&format!("kubectl patch mutatingwebhookconfiguration jobwarden -p {patch}"), "").unwrap();
        }
    }
}
