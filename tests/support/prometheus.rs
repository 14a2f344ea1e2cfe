//! A real Prometheus, which scrapes the operator and evaluates the chart's rules.

use std::{
    io::{Read, Write},
    net::TcpStream,
    path::Path,
    process::{Child, Command, Stdio},
};

use serde_json::{Value, json};

use super::{Operator, free_port, items, tool};

pub struct Prometheus {
    child: Child,
    port: u16,
}

impl Prometheus {
    pub fn scraping(operator: &Operator, dir: &Path) -> Self {
        let (port, file) = (free_port(), dir.join("prometheus.yaml"));
        let targets = json!([{"targets": [format!("127.0.0.1:{}", operator.metrics_port)]}]);
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [std::fs::canonicalize("deploy/chart/files/alerts.yaml").unwrap()],
            "scrape_configs": [{"job_name": "jobwarden", "static_configs": targets}],
        });
        std::fs::write(&file, config.to_string()).unwrap();
        let mut command = Command::new("setpriv");
        command.args(["--pdeathsig", "KILL"]).arg(tool("prometheus").get_program());
        command.arg("--config.file").arg(file).arg("--storage.tsdb.path").arg(dir.join("prometheus"));
        command.arg(format!("--web.listen-address=127.0.0.1:{port}"));
        Self { child: command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(), port }
    }

    /// The series of an instant query. There are none while it is starting.
    pub fn query(&self, expression: &str) -> Vec<Value> {
        let encoded: String = expression.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let mut response = String::new();
        if let Ok(mut stream) = TcpStream::connect(("127.0.0.1", self.port)) {
            let sent = write!(stream, "GET /api/v1/query?query={encoded} HTTP/1.0\r\n\r\n");
            let _ = sent.and_then(|()| stream.read_to_string(&mut response));
        }
        let answer: Value = response.split_once("\r\n\r\n").and_then(|(_, body)| body.parse().ok()).unwrap_or_default();
        assert!(answer["errorType"] != "bad_data", "{expression}: {answer}");
        items(&answer["data"]["result"]).to_vec()
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
