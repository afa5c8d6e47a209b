//! `hookfold simulate`: a game day on private servers.
//!
//! The seed decides the histories, their delivery and the faults. How those interleave is up to the machine.

mod faults;
mod provider;
mod rig;
mod subscriber;
mod verdict;

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use hookfold_sandbox::history::History;
use itertools::Itertools;
use tokio::sync::watch;

use crate::{
    output::{remark, say},
    roles::stop_signal,
};
use rig::Rig;
use subscriber::Subscriber;

const SOURCE: &str = "shop";
const HISTORIES_A_FAULT: u64 = 25;

#[derive(clap::Args)]
pub struct Args {
    /// Gives the same histories and faults again [default: a random one]
    #[arg(long)]
    seed: Option<u32>,
    /// How many faults to cause; each takes about two seconds
    #[arg(long, default_value = "20", value_parser = clap::value_parser!(u16).range(1..=2000))]
    faults: u16,
}

pub async fn run(args: &Args) -> Result<()> {
    let (seed, folder) =
        (args.seed.unwrap_or_else(rand::random), tempfile::Builder::new().prefix("hookfold-simulate-").tempdir()?);
    // Postgres may run as another user.
    fs::set_permissions(&folder, Permissions::from_mode(0o755))?;
    say!("Seed {seed}, {} faults.", args.faults)?;
    let outcome = stop_signal()?.run_until_cancelled(Box::pin(play(seed.into(), args.faults, folder.path()))).await;
    let outcome = outcome.context("the simulation was interrupted")?;
    outcome.with_context(|| format!("seed {seed} failed; its logs and data are kept in {}", folder.keep().display()))
}

async fn play(seed: u64, fault_count: u16, folder: &Path) -> Result<()> {
    let numbers = 0..u64::from(fault_count) * HISTORIES_A_FAULT;
    let truth: History = numbers.map(|number| History::generate(seed << 20 | number)).collect();
    let (started, mut rig) = (Instant::now(), Rig::start(folder).await?);
    let (subscriber, senders) = (Subscriber::start(&rig).await?, rig.senders()?);

    let (progress, released) = watch::channel(0.0);
    let deliveries = tokio::spawn(provider::deliver(truth.events.clone(), seed, senders, released));
    let deliveries = tokio_util::task::AbortOnDropHandle::new(deliveries);
    let faults = faults::cause(&mut rig, seed, fault_count, progress).await?;
    let (acknowledged, retried) = deliveries.await??;
    say!("Faults: {}.", faults.iter().map(|(fault, count)| format!("{count} {fault}")).join(", "))?;
    say!(
        "{acknowledged} deliveries of {} events were acknowledged, after {retried} failed attempts.",
        truth.events.len()
    )?;

    remark!("Waiting for the system to settle.");
    let checks = verdict::check(&mut rig, &truth, subscriber).await?;
    for (claim, problems) in &checks {
        say!("{} {claim}", if problems.is_empty() { "ok    " } else { "FAILED" })?;
        problems.iter().take(5).try_for_each(|problem| say!("         {problem}"))?;
    }
    let problems: usize = checks.iter().map(|(_, problems)| problems.len()).sum();
    ensure!(problems == 0, "{problems} problem(s) were found; please report this, with the seed");
    Ok(say!("Nothing was lost, and nothing took effect twice ({:.0?}).", started.elapsed())?)
}
