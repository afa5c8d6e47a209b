//! `hookfold log`

mod export;
mod import;
mod peek;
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
    /// Count a source's types of event, or list the pointers in one type
    Peek(peek::Args),
}

pub async fn run(command: Command, config: &Config) -> Result<()> {
    match command {
        Command::Export(args) => export::run(&args, config).await,
        Command::Import(args) => import::run(&args, config).await,
        Command::Peek(args) => peek::run(&args, config).await,
    }
}
