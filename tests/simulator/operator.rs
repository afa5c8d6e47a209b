//! An operator, who runs one command at a time, and runs it again if a fault ends it.

use std::{collections::VecDeque, path::PathBuf, process::Command};

use anyhow::Result;
use tokio::{sync::mpsc, time::sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::program::{Hookfold, LOOK_EVERY, REST_AFTER_FAILURE, run_until_success, succeeds};

const MAX_WAITING: usize = 200;

pub(crate) struct Operator {
    hookfold: Hookfold,
    waiting: mpsc::Sender<Command>,
    work: AbortOnDropHandle<Result<()>>,
}

impl Operator {
    pub fn start(hookfold: &Hookfold) -> Self {
        let (waiting, commands) = mpsc::channel(MAX_WAITING);
        let work = tokio::spawn(work_through(commands, hookfold.path("operator.log")));
        Self { hookfold: hookfold.clone(), waiting, work: AbortOnDropHandle::new(work) }
    }

    /// Does not wait for it.
    pub async fn run(&self, args: &[&str]) {
        // If the operator has given up, `finish` says why.
        self.waiting.send(self.hookfold.command(args)).await.ok();
    }

    pub async fn finish(self) -> Result<()> {
        drop(self.waiting);
        self.work.await?
    }
}

/// A long command may find no quiet moment all day, so one that fails waits its turn again until the day is over.
async fn work_through(mut commands: mpsc::Receiver<Command>, log: PathBuf) -> Result<()> {
    let mut failed = VecDeque::new();
    while !commands.is_closed() {
        if let Some(mut command) = commands.try_recv().ok().or_else(|| failed.pop_front())
            && !succeeds(&mut command, &log).await?
        {
            failed.push_back(command);
        }
        sleep(if failed.is_empty() { LOOK_EVERY } else { REST_AFTER_FAILURE }).await;
    }
    while let Some(command) = commands.recv().await.or_else(|| failed.pop_front()) {
        run_until_success(command, &log).await?;
    }
    Ok(())
}
