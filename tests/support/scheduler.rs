//! The real scheduler, beside a control plane.

use std::process::{Child, Command, Stdio};

use super::{Cluster, tool};

pub struct Scheduler(Child);

impl Scheduler {
    pub fn start(cluster: &Cluster) -> Self {
        let mut command = Command::new("setpriv");
        command.args(["--pdeathsig", "KILL"]).arg(tool("kube-scheduler").get_program());
        command
            .args(["--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kubeconfig"])
            .arg(cluster.dir.join("kubeconfig"));
        Self(command.stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
