//! Runs the binary under test, and other programs.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use hookfold_servers::Process;
use itertools::Itertools;
use tokio::time::{sleep, timeout};

const ATTEMPTS: usize = 8;
pub(crate) const REST_AFTER_FAILURE: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_mins(10);
pub(crate) const LOOK_EVERY: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub(crate) struct Hookfold {
    pub program: PathBuf,
    /// It holds the configuration, the servers' data and every log.
    pub folder: PathBuf,
}

impl Hookfold {
    /// Without the caller's variables, which could point it at real servers.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(&self.folder).env_clear().args(args);
        command
    }

    /// A file in its folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }
}

/// Runs it until it succeeds. The log holds the last attempt.
pub(crate) async fn run_until_success(mut command: Command, log: &Path) -> Result<()> {
    for _ in 0..ATTEMPTS {
        if succeeds(&mut command, log).await? {
            return Ok(());
        }
        sleep(REST_AFTER_FAILURE).await;
    }
    bail!("`{}` keeps failing", name_of(&command))
}

pub(crate) async fn succeeds(command: &mut Command, log: &Path) -> Result<bool> {
    let Some(last_words) = failure_of(command, log).await? else { return Ok(true) };
    eprintln!("`{}` failed, and is run again: {last_words}", name_of(command));
    Ok(false)
}

/// Not all its arguments, which may hold a password.
fn name_of(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name();
    program.into_iter().chain(command.get_args().take(1)).map(OsStr::to_string_lossy).join(" ")
}

/// Runs it once. If it fails, this is its last line.
pub(crate) async fn failure_of(command: &mut Command, log: &Path) -> Result<Option<String>> {
    fs::write(log, "")?;
    let mut process = Process::spawn(command, log)?;
    let ended = async {
        loop {
            match process.exit_status() {
                Some(status) => return status,
                None => sleep(LOOK_EVERY).await,
            }
        }
    };
    let status = timeout(PATIENCE, ended).await.context("an operator's command does not end")?;
    Ok((!status.success()).then(|| process.log().lines().last().unwrap_or_default().into()))
}
