//! `hookfold log`

mod export;
mod import;
mod restore;

use anyhow::Result;
use clap::Subcommand;

use crate::config::Config;

#[derive(Subcommand)]
pub enum Command {
    /// Write the log as JSON Lines
    Export(export::Args),
    /// Append a provider's events from files, or restore an export
    Import(import::Args),
}

pub async fn run(command: Command, config: &Config) -> Result<()> {
    match command {
        Command::Export(args) => export::run(&args, config).await,
        Command::Import(args) => import::run(&args, config).await,
    }
}
