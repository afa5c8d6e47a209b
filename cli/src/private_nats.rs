//! This process's hold on the NATS server that hookfold runs itself.

use std::{
    env,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use anyhow::Result;
use hookfold_log::Access;
use hookfold_servers::{Keeper, PrivateNats};
use tokio::task::block_in_place;

pub const KEEPER: &str = "keep-nats";

/// A process has one log, and needs it until the last of its tasks has ended.
static HELD: Mutex<Option<PrivateNats>> = Mutex::new(None);

#[derive(clap::Args)]
pub struct KeeperArgs {
    folder: PathBuf,
    program: PathBuf,
}

/// Finds the server of this folder, or starts it.
pub fn join(folder: &Path, preferred_port: Option<u16>) -> Result<Access> {
    let mut held = HELD.lock().unwrap_or_else(PoisonError::into_inner);
    let server = match &mut *held {
        Some(server) => server,
        None => {
            let keeper = Keeper { program: env::current_exe()?, subcommand: KEEPER };
            held.insert(block_in_place(|| PrivateNats::join(folder, preferred_port, keeper))?)
        }
    };
    Ok(Access { url: server.url().into(), monitors: vec![server.monitor_url().parse()?], ..Access::default() })
}

/// The server stops, unless another process is using it.
pub fn leave() {
    HELD.lock().unwrap_or_else(PoisonError::into_inner).take();
}

pub fn keep(args: &KeeperArgs) -> Result<()> {
    Ok(hookfold_servers::keep_nats(&args.folder, &args.program)?)
}
