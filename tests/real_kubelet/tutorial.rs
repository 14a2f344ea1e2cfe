//! Runs every command of the tutorial as it is written, with a release that a local registry serves.

use std::{fs, net::TcpStream, os::unix::fs::symlink, path::Path};

use super::*;

const REGISTRY: &str = "localhost:5000";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The registry ends with the cluster.
fn publish(cluster: &Cluster, release: &Path, home: &Path) -> Child {
    let settings = json!({
        "version": "0.1", "log": {"level": "error", "accesslog": {"disabled": true}},
        "storage": {"filesystem": {"rootdirectory": home.join("registry")}}, "http": {"addr": REGISTRY},
    });
    fs::write(home.join("registry.yaml"), settings.to_string()).unwrap();
    let registry = Command::new("docker-registry").arg("serve").arg(home.join("registry.yaml")).spawn().unwrap();
    until_eq(|| TcpStream::connect(REGISTRY).is_ok(), true);
    ctr(&format!("images import {}", std::env::var("JOBWARDEN_IMAGE").unwrap()));
    ctr(&format!("images push --plain-http {REGISTRY}/jobwarden:{VERSION} lab.local/jobwarden:1"));
    ctr("images remove lab.local/jobwarden:1");
    ctr("images tag lab.local/busybox:1 docker.io/library/busybox:1.37");
    let chart = release.join(format!("jobwarden-{VERSION}.tgz"));
    cluster.run(&format!("helm push {} oci://{REGISTRY}/jobwarden/charts --plain-http", chart.display()), "").unwrap();
    registry
}

#[test]
fn a_new_user_gets_from_the_archive_to_a_drill_that_passes() {
    let (cluster, home) = (Cluster::around_us(), tempfile::tempdir().unwrap());
    let release = fs::canonicalize(std::env::var("JOBWARDEN_RELEASE").unwrap()).unwrap();
    let mut registry = publish(&cluster, &release, home.path());
    let run = |script: &str| {
        let mut shell = cluster.with_access(Command::new("bash"));
        shell.current_dir(&release).env("HOME", home.path());
        shell.env("CHART", format!("oci://{REGISTRY}/jobwarden/charts/jobwarden"));
        // Each block has a shell of its own, and this registry has no certificate.
        let before = "PATH=~/.local/bin:$PATH; helm() { command helm \"$@\" --plain-http; }";
        let script = script.replace("    # exits 1", " && exit 2 || [ $? = 1 ]");
        attempt(shell.args(["-ec", &format!("{before}\n{script}")]), "")
    };
    run("sha256sum --check SHA256SUMS").unwrap();

    let page = fs::read_to_string("docs/tutorial.md").unwrap();
    let mut printed = String::new();
    for block in page.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0) {
        // The reader is told to wait.
        let output = if block.contains("# exits 1") { until(|| run(block), Result::is_ok) } else { run(block) };
        printed += &output.unwrap_or_else(|error| panic!("{block}{error}"));
    }
    println!("{printed}");
    let table = page.split_once("```text\n").unwrap().1.split_once("```").unwrap().0;
    for expected in [table, "is Stuck: MissingReference", "\"database\"", "job-export"] {
        assert!(printed.contains(expected), "it never printed {expected}");
    }

    symlink("jobwarden", home.path().join(".local/bin/kubectl-jobwarden")).unwrap();
    run("kubectl jobwarden check -A").unwrap();
    registry.kill().and_then(|()| registry.wait()).unwrap();
}
