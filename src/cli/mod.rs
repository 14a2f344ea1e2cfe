//! The command line.

mod commands;
mod input;
mod output;
mod print;
mod snapshot;

use std::{io::Write, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};

use crate::{api, operator};
use commands::{check, drill, release, report, wait, why};
use input::cluster::connect;

/// Tells a batch job that is waiting from one that is stuck, and a failure that is the job's fault from one that is not.
#[derive(Parser)]
#[command(
    name = "jobwarden",
    version,
    after_help = "Start with `jobwarden check -A`. It only reads, and needs nothing installed."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: connect::Connection,
}

#[derive(Subcommand)]
enum Command {
    /// Give the verdict on every workload in a cluster or a dump
    #[command(
        after_help = "Exit codes: 0 if all is well, 1 if something is Stuck or Outdated, 2 if the check could not run."
    )]
    Check(check::Options),
    /// Explain one workload or node: the evidence, a timeline, the rule that matched, and the fix
    Why(why::Options),
    /// Follow a workload until it ends or cannot work, and say why
    #[command(
        after_help = "Exit codes: 0 if it succeeded, 1 if it failed or was deleted, 2 if it could not be followed, \
                            3 if it is Outdated or Stuck on its own spec, 4 on timeout."
    )]
    Wait(wait::Options),
    /// Sum the resource-hours that failed attempts used and that stuck workloads held
    Report(report::Options),
    /// Stage faults on tiny workloads, and show which of them the policy in force saves
    #[command(
        after_help = "Exit codes: 0 if every covered fault was saved and every bug failed, 1 if not or if no fault is \
                            covered, 2 if it could not run or was interrupted."
    )]
    Drill(drill::Options),
    /// Release a workload or a pool that is parked in Outdated, or a node that has faults on record
    Release(release::Options),
    /// Run the operator
    Run(operator::Options),
    /// Print the CustomResourceDefinitions
    Crds,
    /// Print the completion script for a shell
    #[command(alias = "completion")]
    Completions { shell: clap_complete::Shell },
}

async fn dispatch(Cli { command, connection }: Cli, out: &mut impl Write) -> anyhow::Result<ExitCode> {
    match command {
        Command::Check(options) => return check::run(&options, &connection, out).await,
        Command::Why(options) => return why::run(&options, &connection, out).await,
        Command::Wait(options) => return wait::run(&options, &connection, out).await,
        Command::Drill(options) => return drill::run(&options, &connection, out).await,
        Command::Report(options) => report::run(&options, &connection, out).await?,
        Command::Release(options) => release::run(&options, &connection, out).await?,
        Command::Run(options) => operator::run(options, connection.loader(), connection.request_timeout).await?,
        Command::Crds => {
            for crd in api::crds()? {
                out.write_all(api::yaml_document(&crd)?.as_bytes())?;
            }
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "jobwarden", &mut script);
            out.write_all(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs the `jobwarden` command with the arguments of this process.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let mut out = std::io::BufWriter::new(output::Stdout);
    // Two threads keep a webhook call from waiting behind a long list, and more would only cost memory.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let result = runtime.map_err(anyhow::Error::from).and_then(|runtime| runtime.block_on(dispatch(cli, &mut out)));
    result.and_then(|code| Ok(out.flush().map(|()| code)?)).unwrap_or_else(|error| {
        output::note(&format!("error: {error:#}"));
        ExitCode::from(2)
    })
}
