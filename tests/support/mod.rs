//! What the tests and the benchmark share: a real control plane, the operator, and a small client.

#![allow(dead_code, reason = "each test target uses its own part")]

mod audit;
mod canary;
mod client;
mod cluster;
mod forwarder;
mod install;
mod kubelet;
mod login;
mod objects;
mod operator;
mod prometheus;
mod scheduler;
mod space;

use std::{
    fmt::Debug,
    io::Write,
    panic::{AssertUnwindSafe, catch_unwind},
    process::{Command, Output, Stdio},
    time::{Duration, Instant},
};

#[allow(unused_imports)]
pub use {
    audit::*, client::*, cluster::*, forwarder::*, install::*, kubelet::*, login::*, objects::*, operator::*,
    prometheus::*, scheduler::*, space::*,
};

pub const JOBWARDEN: &str = env!("CARGO_BIN_EXE_jobwarden");
/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(180);

/// Polls until `look` gives what `is_wanted`, and shows the last look if it never does.
#[track_caller]
pub fn wait_for<T: Debug>(what: &str, look: impl FnMut() -> T, is_wanted: impl Fn(&T) -> bool) -> T {
    wait_beyond(Duration::ZERO, what, look, is_wanted)
}

/// `wait_for`, where it is known to take so long.
#[track_caller]
pub fn wait_beyond<T: Debug>(
    known: Duration,
    what: &str,
    mut look: impl FnMut() -> T,
    is_wanted: impl Fn(&T) -> bool,
) -> T {
    let started = Instant::now();
    loop {
        let seen = look();
        if is_wanted(&seen) {
            return seen;
        }
        assert!(
            started.elapsed() < known + PATIENCE,
            "gave up waiting for {what}. Last seen: {:.2000}",
            format!("{seen:?}")
        );
        std::thread::sleep(Duration::from_millis(100) + started.elapsed() / 25);
    }
}

/// `wait_for`, where the line that calls it says well enough what is awaited.
#[track_caller]
pub fn until<T: Debug>(look: impl FnMut() -> T, is_wanted: impl Fn(&T) -> bool) -> T {
    wait_for("a change", look, is_wanted)
}

#[track_caller]
pub fn until_eq<T: Debug + PartialEq<U>, U: Debug>(look: impl FnMut() -> T, wanted: U) {
    wait_for(&format!("{wanted:?}"), look, |seen| *seen == wanted);
}

/// Checks one row of a table, and names it if anything in it fails, however deep in a helper.
#[track_caller]
pub fn row(name: &str, check: impl FnOnce()) {
    assert!(catch_unwind(AssertUnwindSafe(check)).is_ok(), "the failure above is in the row: {name}");
}

pub fn now() -> String {
    ago(0)
}

pub fn ago(seconds: i64) -> String {
    format!("{:.0}", jiff::Timestamp::now() - jiff::SignedDuration::from_secs(seconds))
}

pub fn feed(command: &mut Command, input: impl AsRef<[u8]> + Send) -> Output {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || drop(stdin.write_all(input.as_ref())));
        child.wait_with_output().unwrap()
    })
}

/// Standard output, or standard error if the command failed.
pub fn attempt(command: &mut Command, input: &str) -> Result<String, String> {
    let output = feed(command, input);
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr) + &text(&output.stdout)) }
}

/// One of the lab's programs, with arguments that are split at spaces.
pub fn tool(line: &str) -> Command {
    static TOOLS: std::sync::LazyLock<String> =
        std::sync::LazyLock::new(|| attempt(&mut Command::new("lab/tools"), "").unwrap());
    let mut words = line.split_whitespace();
    let mut command = Command::new(format!("{}/bin/{}", TOOLS.trim(), words.next().unwrap()));
    command.args(words);
    command
}

pub fn documents(yaml: &str) -> Vec<serde_json::Value> {
    serde_saphyr::from_multiple(yaml).unwrap()
}
