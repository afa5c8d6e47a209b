//! The `hookfold` binary: configuration, telemetry and commands. It holds no rule about payments.

mod commands;
mod config;
mod doctor;
mod event_files;
mod old_table;
mod output;
mod private_nats;
mod progress;
mod reload;
mod roles;
mod telemetry;
mod time;

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match run(commands::Cli::parse()) {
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

fn run(cli: commands::Cli) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(async {
        let outcome = cli.run().await;
        hookfold_log::finish_deleting_consumers().await;
        outcome
    });
    // A fold that is still running has no one to hand its result to.
    runtime.shutdown_timeout(Duration::from_millis(200));
    private_nats::leave();
    outcome
}
