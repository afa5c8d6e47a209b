//! One NATS server for all the hookfold processes that name its folder. It runs for as long as any of them does.
//!
//! Two locks keep that true, however a process ends. Each user holds a share of one. The other passes from the user
//! that starts the server to its keeper and to the server itself, so that no two servers ever open the data.

mod folder;
mod keeper;

use std::{
    fs::File,
    io::{BufRead, BufReader},
    net::{Ipv4Addr, TcpStream},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::Duration,
};

use folder::{Address, Folder};
pub use keeper::keep_nats;

use crate::{Error, process::poll, programs};

/// A server reads its files through after a crash, and there may be many.
const START_TIMEOUT: Duration = Duration::from_mins(10);
const STOP_TIMEOUT: Duration = Duration::from_secs(2);
const GREETING_TIMEOUT: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(200);
/// Another program may take a port between our look and the server's.
const ATTEMPTS: usize = 3;

/// While it lives, the server runs, and is started again if it dies.
pub struct PrivateNats {
    folder: Folder,
    address: Address,
    share: File,
    minder: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

/// The command that calls [`keep_nats`] with its next two arguments.
#[derive(Clone)]
pub struct Keeper {
    pub program: PathBuf,
    pub subcommand: &'static str,
}

impl PrivateNats {
    /// Finds the server of this folder, or starts it. A new one listens on `preferred_port` if that is free.
    pub fn join(folder: &Path, preferred_port: Option<u16>, keeper: Keeper) -> Result<Self, Error> {
        let folder = Folder::open(folder)?;
        let share = folder.users_lock()?;
        // A keeper has it alone while it stops its server.
        poll(START_TIMEOUT, || share.try_lock_shared().ok()).ok_or_else(|| folder.failure())?;

        let mut starter = Starter { folder: folder.clone(), keeper, started: None };
        let mut attempts = 0;
        let mut step = || {
            if let Some(lock) = folder.lock_server()? {
                attempts += 1;
                if attempts > ATTEMPTS {
                    return Err(folder.failure());
                }
                folder.configure(preferred_port)?;
                starter.start(lock)?;
            }
            Ok(folder.address().filter(answers))
        };
        let address = poll(START_TIMEOUT, || step().transpose()).ok_or_else(|| folder.failure())??;

        let (alive, dropped) = mpsc::channel();
        let minder = thread::spawn(move || {
            while dropped.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
                starter.restart_if_dead();
            }
        });
        Ok(Self { folder, address, share, minder: Some((alive, minder)) })
    }

    /// With its user and password.
    pub fn url(&self) -> String {
        self.address.url()
    }

    pub fn monitor_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.address.monitor_port)
    }
}

impl Drop for PrivateNats {
    /// The last user waits for the server to stop, so that its files can be copied at once.
    fn drop(&mut self) {
        if let Some((alive, minder)) = self.minder.take() {
            drop(alive);
            minder.join().ok();
        }
        let is_last = self.share.try_lock().is_ok();
        self.share.unlock().ok();
        if is_last {
            poll(STOP_TIMEOUT, || self.folder.lock_server().ok()?);
        }
    }
}

struct Starter {
    folder: Folder,
    keeper: Keeper,
    /// The last keeper that this process has started.
    started: Option<Child>,
}

impl Starter {
    fn start(&mut self, lock: File) -> Result<(), Error> {
        // It has let go of the lock, so it has ended.
        if let Some(mut earlier) = self.started.take() {
            earlier.wait()?;
        }
        let mut command = Command::new(&self.keeper.program);
        command.arg(self.keeper.subcommand).arg(self.folder.path()).arg(programs::nats_server()?).env_clear();
        self.folder.as_owner(&mut command);
        // In a group of its own, so that Ctrl-C does not end it under the roles that are still finishing.
        command.stdin(lock).stdout(Stdio::null()).stderr(self.folder.new_log()?).process_group(0);
        self.started = Some(command.spawn()?);
        Ok(())
    }

    /// At the same address, which its clients still have.
    fn restart_if_dead(&mut self) {
        let Ok(Some(lock)) = self.folder.lock_server() else { return };
        tracing::warn!(last_words = self.folder.last_words(), "the private NATS server has ended; starting it again");
        if let Err(error) = self.start(lock) {
            tracing::error!(%error, "cannot start the private NATS server");
        }
        thread::sleep(LOOK_EVERY * 4);
    }
}

/// A server greets with its name once it is ready. One that is frozen is for the client to report.
fn answers(address: &Address) -> bool {
    let Ok(connection) = TcpStream::connect((Ipv4Addr::LOCALHOST, address.port)) else { return false };
    connection.set_read_timeout(Some(GREETING_TIMEOUT)).ok();
    let mut greeting = String::new();
    match BufReader::new(connection).read_line(&mut greeting) {
        Ok(_) => greeting.contains(&address.name),
        Err(error) => error.kind() == std::io::ErrorKind::WouldBlock,
    }
}
