//! The process between a private NATS server and its users, none of which need be the last to end.

use std::{path::Path, thread::sleep, time::Duration};

use super::folder::Folder;
use crate::{Error, Process, nats};

const LOOK_EVERY: Duration = Duration::from_millis(50);

/// Runs the server until it ends or has no users. This process's standard input is the server's lock.
pub fn keep_nats(folder: &Path, program: &Path) -> Result<(), Error> {
    let users = Folder::open(folder)?.users_lock()?;
    let mut server = Process::spawn_with_our_input(&mut nats::command(program, folder), &folder.join(nats::LOG))?;
    while server.exit_status().is_none() && users.try_lock().is_err() {
        sleep(LOOK_EVERY);
    }
    // Before the users' lock goes, so that the next user does not take a server that is stopping for one that runs.
    drop(server);
    Ok(())
}
