//! `cargo bench [-- SECTION... SIZE...]`: what the release build costs on a real control plane.
//!
//! The sections are `jobs`, `pods`, `burst`, `dump`, `progress`, `cluster`, `unschedulable`, `drain`, `rejected`,
//! `drained`, `bystander` and `gang`, and the sizes are numbers of Jobs. `docs/performance.md` has the method.

mod cluster;
mod drain;
mod dump;
mod etcd;
mod gang;
mod jobs;
mod mass_failure;
mod pods;
mod process;
mod progress;
mod realistic;
#[path = "../../tests/support/mod.rs"]
mod support;
mod unschedulable;
mod webhook;

use support::Cluster;

/// No Job controller and no garbage collector, so that the only load is the benchmark's own.
fn quiet_cluster() -> Cluster {
    Cluster::with_controllers("serviceaccount-controller")
}

fn report(what: &str, figure: impl std::fmt::Display) {
    println!("  {what:<62} {figure}");
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    // `cargo test --all-targets` runs this too, without the flag.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return;
    }
    let sections = [
        ("jobs", jobs::waiting as fn(usize)),
        ("pods", pods::memory),
        ("burst", pods::burst),
        ("dump", dump::check),
        ("progress", progress::watching),
        ("cluster", cluster::large),
        ("unschedulable", unschedulable::pods),
        ("drain", drain::during_resync),
        ("rejected", mass_failure::rejected_at_once),
        ("drained", mass_failure::drained),
        ("bystander", mass_failure::bystander),
        ("gang", gang::restart),
    ];
    let is_named = |name: &str| arguments.iter().any(|argument| argument == name);
    let sizes: Vec<usize> = arguments.iter().filter_map(|argument| argument.parse().ok()).collect();
    for (name, run) in
        sections.iter().filter(|(name, _)| is_named(name) || !sections.iter().any(|(name, _)| is_named(name)))
    {
        for size in if sizes.is_empty() { &[1000, 10_000] } else { &sizes[..] } {
            println!("{name}, at {size} Jobs");
            run(*size);
        }
    }
}
