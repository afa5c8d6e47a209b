//! `hookfold simulate`

use std::env;

use anyhow::Result;

use crate::roles::stop_signal;

#[derive(clap::Args)]
pub struct Args {
    /// Gives the same histories and faults again [default: a random one]
    #[arg(long)]
    seed: Option<u32>,
    /// How many faults to cause; the first 26 are one of each kind, and take about three minutes
    #[arg(long, default_value = "26", value_parser = clap::value_parser!(u16).range(1..=2000))]
    faults: u16,
}

pub async fn run(args: &Args) -> Result<()> {
    let seed = args.seed.unwrap_or_else(rand::random);
    hookfold_simulator::run(&env::current_exe()?, seed, args.faults, stop_signal()?).await
}
