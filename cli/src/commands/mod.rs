//! The command line.

mod changes;
mod console;
mod dead_letters;
mod demo;
mod destinations;
mod dev;
mod differences;
mod erase;
mod fold;
mod init;
mod log;
mod migrate;
mod presets;
mod rebuild;
mod replay;
mod report;
mod resend;
mod resolve;
mod scenario;
mod send;
mod show;
mod status;
mod sync;

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use hookfold_providers::Catalog;

use crate::{
    config::{Config, location},
    doctor, private_nats,
    reload::Triggers,
    roles::{Role, Roles, stop_signal},
    telemetry,
};

/// Receives payment webhooks, and gets their order and their repeats right.
#[derive(Parser)]
#[command(name = "hookfold", version)]
pub struct Cli {
    /// The configuration file [default: hookfold.toml, else that of the running `dev`]
    #[arg(long, global = true, value_name = "FILE", env = "HOOKFOLD_CONFIG")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run everything on this machine, with private NATS and Postgres servers
    Dev(dev::Args),
    /// Write a commented configuration file
    Init(init::Args),
    /// Create or upgrade the tables and the streams; safe to repeat
    Migrate(migrate::Args),
    /// Run the public port: verify webhooks and append them to the log
    Ingest,
    /// Run the engine and the admin port: fold the log into Postgres
    Engine,
    /// Run ingest and the engine in one process
    Serve,
    /// Sign and post events as the provider would
    Send(send::Args),
    /// Print a made-up history of any provider, for `send` or `fold`
    Scenario(scenario::Args),
    /// Fold events from files into rows, with no server
    Fold(fold::Args),
    /// List the projections that come with hookfold, or print one
    Presets(presets::Args),
    /// Show a row, and every event behind it in true order
    Show(show::Args),
    /// Settle a row's doubt by hand, or set its state
    Resolve(resolve::Args),
    /// Print the change feed
    Changes(changes::Args),
    /// Show what each destination is owed, or one's latest attempts
    Destinations(destinations::Args),
    /// Push changes to a destination again, under their old ids
    Resend(resend::Args),
    /// Print money, MRR, payouts and the recovery of failed payments for a period
    Report(report::Args),
    /// Fold the whole log again, and apply the differences
    Rebuild(rebuild::Args),
    /// Decode stored events again with today's code
    Replay(replay::Args),
    /// List, show, retry or dismiss what needs a person
    #[command(subcommand)]
    DeadLetters(dead_letters::Command),
    /// Export or import the log, or see what its events look like
    #[command(subcommand)]
    Log(log::Command),
    /// Remove one person's data from the log and the tables
    Erase(erase::Args),
    /// Bring in missed events and older objects from the provider's API
    Backfill(sync::BackfillArgs),
    /// Compare the rows with the provider's API
    Reconcile(sync::ReconcileArgs),
    /// Check the configuration and the servers, or say why a signature fails
    Doctor(doctor::Args),
    /// Show each source's traffic, the lag, and what needs attention
    Status(status::Args),
    /// Print a link that opens the console, signed in
    Console,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    #[command(name = private_nats::KEEPER, hide = true)]
    KeepNats(private_nats::KeeperArgs),
}

impl Cli {
    pub async fn run(self, catalog: &Catalog) -> Result<()> {
        let named = self.config.as_deref();
        let config = || Config::load(&location::find(named)?, catalog);
        match self.command {
            Command::Dev(args) => dev::run(args, named, catalog).await,
            Command::Init(args) => init::run(&args, named),
            Command::Migrate(args) => migrate::run(&args, &config()?).await,
            Command::Ingest => serve(&config()?, &[Role::Ingest]).await,
            Command::Engine => serve(&config()?, &[Role::Engine]).await,
            Command::Serve => serve(&config()?, &[Role::Ingest, Role::Engine]).await,
            Command::Send(args) => send::run(args, &config()?).await,
            Command::Fold(args) => fold::run(&args, catalog, config),
            Command::Presets(args) => presets::run(&args),
            Command::Resolve(args) => resolve::run(args, &config()?).await,
            Command::Changes(args) => changes::run(&args, &config()?).await,
            Command::Scenario(args) => scenario::run(args),
            Command::Destinations(args) => destinations::run(&args, &config()?).await,
            Command::Resend(args) => resend::run(&args, &config()?).await,
            Command::Report(args) => report::run(&args, &config()?).await,
            Command::Rebuild(args) => rebuild::run(&args, &config()?).await,
            Command::Replay(args) => replay::run(args, &config()?).await,
            Command::DeadLetters(command) => dead_letters::run(command, &config()?).await,
            Command::Log(command) => log::run(command, &config()?).await,
            Command::Erase(args) => erase::run(args, &config()?).await,
            Command::Backfill(args) => sync::backfill(&args, &config()?).await,
            Command::Reconcile(args) => sync::reconcile(&args, &config()?).await,
            Command::Doctor(args) => doctor::run(&args, config()).await,
            Command::Status(args) => status::run(&args, &config()?).await,
            Command::Console => console::run(&config()?),
            Command::KeepNats(args) => private_nats::keep(&args),
            Command::Completions { shell } => {
                // The generator panics if it cannot write.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "hookfold", &mut script);
                Ok(io::stdout().write_all(&script)?)
            }
            Command::Show(args) => show::run(&args, &config()?).await,
        }
    }
}

async fn serve(config: &Config, roles: &[Role]) -> Result<()> {
    telemetry::start_logs("info", config.telemetry.log_format);
    let triggers = Triggers::of(&config.path)?;
    Roles::start(config, roles, stop_signal()?)
        .await?
        .finish(triggers, || Config::load(&config.path, &config.catalog))
        .await
}
