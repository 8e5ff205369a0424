//! The command line. Results go to standard output, and progress and warnings to standard error.

mod accepted;
mod access;
mod access_review;
mod admit;
mod collect;
mod completions;
mod config;
mod console;
mod diff;
mod fix;
mod graph_limit;
mod ledger;
mod outcome;
mod overwrite;
mod patches;
mod query;
mod question;
mod results;
mod schema;
mod serve;
mod snapshots;
mod source;
mod timings;
mod verify;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::report::catalogue;
pub use outcome::{CliError, Outcome};

#[derive(Parser)]
#[command(version, about, after_help = "Try it: kubereach serve --demo")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print each phase's time, and the peak memory so far, to standard error
    #[arg(long, global = true)]
    timings: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run the web UI and the API
    Serve(serve::Serve),
    /// Store a snapshot in the database
    Import(snapshots::Import),
    /// List, rename, refile or delete stored snapshots
    Snapshots(snapshots::Snapshots),
    /// Report the findings, and who reaches cluster admin
    Scan(results::Scan),
    /// Show the paths from a foothold to a target, best first
    Paths(results::Paths),
    /// Show all that a foothold reaches
    Reach(results::Reach),
    /// Show every foothold that reaches a target
    Sources(results::Sources),
    /// List every user, group and ServiceAccount with its access, what it reaches, and what has changed
    Review(access_review::Review),
    /// Say whether RBAC allows a request, and why
    CanI(access::CanI),
    /// List the subjects that RBAC allows a request
    WhoCan(access::WhoCan),
    /// Put the creation of objects to the admission policies of the input
    Admit(admit::Admit),
    /// Plan the fewest changes that close the paths, and prove the plan
    Fix(fix::Fix),
    /// Show the paths and findings that one snapshot opens and closes, against another
    Diff(diff::Diff),
    /// Take a snapshot of a live cluster, read-only
    Collect(collect::Collect),
    /// Confirm a path on a live cluster, with access reviews and dry runs
    Verify(verify::Verify),
    /// Print the completion script for a shell
    Completions(completions::Completions),
    /// Print the JSON Schema of `scan --format json`, or of the configuration
    Schema(schema::Schema),
    /// Print the techniques and checks, as Markdown
    Catalogue,
    /// Print what each of Kubernetes' permissions can be used for
    Ledger(ledger::Ledger),
    /// Run one query for the server's Query page
    #[command(name = crate::app::query::COMMAND, hide = true)]
    Query(query::Query),
}

/// It starts the runtime itself. As an `async fn`, it and all that it awaits would be compiled with the binary, on one core.
#[tokio::main]
pub async fn run() -> ExitCode {
    let cli = Cli::parse();
    if cli.timings {
        timings::show();
    }
    let _phase = tracing::info_span!("total");
    match graph_limit::enforce(dispatch(cli.command)).await {
        Ok(Outcome::Done) => ExitCode::SUCCESS,
        Ok(Outcome::Negative) => ExitCode::from(1),
        Err(error) => {
            console::note(&format!("error: {error}"));
            ExitCode::from(2)
        }
    }
}

async fn dispatch(command: Command) -> Result<Outcome, CliError> {
    match command {
        Command::Serve(command) => command.run().await,
        Command::Import(command) => command.run().await,
        Command::Snapshots(command) => command.run().await,
        Command::Scan(command) => command.run().await,
        Command::Paths(command) => command.run().await,
        Command::Reach(command) => command.run().await,
        Command::Sources(command) => command.run().await,
        Command::Review(command) => command.run().await,
        Command::Query(command) => command.run(),
        Command::CanI(command) => command.run().await,
        Command::WhoCan(command) => command.run().await,
        Command::Admit(command) => command.run().await,
        Command::Fix(command) => command.run().await,
        Command::Diff(command) => command.run().await,
        Command::Collect(command) => command.run().await,
        Command::Verify(command) => command.run().await,
        Command::Completions(command) => command.run(Cli::command()),
        Command::Schema(command) => command.run(),
        Command::Catalogue => print_catalogue(),
        Command::Ledger(command) => command.run(),
    }
}

fn print_catalogue() -> Result<Outcome, CliError> {
    console::text(&catalogue::markdown()?)?;
    Ok(Outcome::Done)
}
