//! `check`, `why` and `report` on files. No cluster is needed.

mod declarations;
mod input;
mod manual;
mod printing;
#[path = "../support/mod.rs"]
mod support;
mod timeline;
mod verdicts;

use std::{fs, process::Command};

use serde_json::{Value, json};
use support::*;

const CASE: &str = "tests/dumps/recorded/missing-configmap-volume.json";

/// The exit code, standard output and standard error.
fn with_env(env: &[(&str, &str)], line: &str, input: impl AsRef<[u8]> + Send) -> (i32, String, String) {
    let mut command = Command::new(JOBWARDEN);
    command.args(line.split_whitespace()).env("KUBECONFIG", "/nonexistent").env_remove("COLUMNS").envs(env.to_vec());
    let output = feed(&mut command, input);
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn jobwarden(line: &str, input: impl AsRef<[u8]> + Send) -> (i32, String, String) {
    with_env(&[], line, input)
}

fn rows_in(folder: &str) -> Vec<Vec<String>> {
    let table = fs::read_to_string(format!("{folder}/expected.tsv")).unwrap();
    table.lines().skip(1).map(|line| line.split('\t').map(String::from).collect()).collect()
}

fn case() -> Value {
    serde_json::from_slice(&fs::read(CASE).unwrap()).unwrap()
}

fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}
