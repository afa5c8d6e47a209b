//! The `hookfold` program: configuration, telemetry and commands. It holds no rule about payments.

mod event_files;
mod output;
mod private_nats;
mod time;
mod config;
mod old_table;
mod progress;
mod doctor;
mod reload;
mod telemetry;
mod roles;
mod commands;

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use clap::Parser;
use hookfold_providers::Catalog;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the command line, with all that is in `catalog`. It is the only item here that is promised.
pub fn main(catalog: Catalog) -> ExitCode {
    match run(commands::Cli::parse(), catalog) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, has all that it wants.
        Err(error) if error.downcast_ref().is_some_and(|it: &io::Error| it.kind() == io::ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            writeln!(io::stderr(), "error: {error:#}").ok();
            ExitCode::FAILURE
        }
    }
}

fn run(cli: commands::Cli, catalog: Catalog) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(async {
        let outcome = cli.run(&catalog).await;
        hookfold_log::finish_deleting_consumers().await;
        outcome
    });
    // A fold that is still running has no one to hand its result to.
    runtime.shutdown_timeout(Duration::from_millis(200));
    private_nats::leave();
    outcome
}
