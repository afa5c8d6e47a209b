//! A child process that ends when its parent does, even if the parent is killed.

use std::{
    fs::{self, File},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::Error;

const START_TIMEOUT: Duration = Duration::from_secs(60);
const STOP_TIMEOUT: Duration = Duration::from_secs(20);

/// Dropping it stops it.
pub struct Process {
    child: Child,
    /// Waits on a pipe from us, which the system closes however we end, and then interrupts the child.
    watchdog: Child,
    log: PathBuf,
    is_reaped: bool,
}

impl Process {
    /// Starts `command`, with its output appended to `log`. It must stop on SIGINT.
    pub fn spawn(command: &mut Command, log: &Path) -> Result<Self, Error> {
        Self::spawn_with_our_input(command.stdin(Stdio::null()), log)
    }

    pub(crate) fn spawn_with_our_input(command: &mut Command, log: &Path) -> Result<Self, Error> {
        let output = File::options().create(true).append(true).open(log)?;
        // In groups of their own, so that Ctrl-C reaches only us and we can stop things in order.
        let child = command.stdout(output.try_clone()?).stderr(output).process_group(0).spawn()?;
        let watchdog = Command::new("/bin/sh")
            .args(["-c", r#"read -r _; kill -INT "$0"; kill -CONT "$0""#, &child.id().to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self { is_reaped: false, child, watchdog, log: log.into() })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into()
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().ok()??;
        // The id may now be given to a stranger, whom neither we nor the watchdog may signal.
        self.is_reaped = true;
        self.watchdog.kill().ok();
        Some(status)
    }

    pub fn freeze(&self) {
        self.signal(Signal::SIGSTOP);
        // Its other threads run on for a moment.
        #[cfg(target_os = "linux")]
        if !self.is_reaped {
            use nix::sys::wait::{Id, WaitPidFlag as Flag, waitid};
            waitid(Id::Pid(Pid::from_raw(self.id().cast_signed())), Flag::WSTOPPED | Flag::WEXITED | Flag::WNOWAIT)
                .ok();
        }
    }

    pub fn thaw(&self) {
        self.signal(Signal::SIGCONT);
    }

    pub fn hang_up(&self) {
        self.signal(Signal::SIGHUP);
    }

    /// Sends SIGTERM, and does not wait.
    pub fn ask_to_stop(&self) {
        self.signal(Signal::SIGTERM);
    }

    pub fn terminate(&mut self) -> Option<ExitStatus> {
        self.end(Signal::SIGTERM)
    }

    pub fn kill(&mut self) {
        self.end(Signal::SIGKILL);
    }

    pub(crate) fn end(&mut self, signal: Signal) -> Option<ExitStatus> {
        self.signal(signal);
        self.thaw();
        poll(STOP_TIMEOUT, || self.exit_status()).or_else(|| {
            self.signal(Signal::SIGKILL);
            poll(STOP_TIMEOUT, || self.exit_status())
        })
    }

    /// Waits until `is_ready`. Fails if the process ends first, or takes too long.
    pub fn wait_until(&mut self, name: &'static str, mut is_ready: impl FnMut(&mut Self) -> bool) -> Result<(), Error> {
        let verdict = || {
            let has_ended = self.exit_status().is_some();
            if is_ready(self) { Some(true) } else { has_ended.then_some(false) }
        };
        if poll(START_TIMEOUT, verdict) == Some(true) {
            return Ok(());
        }
        Err(Error::DidNotStart { name, log: self.log.clone(), last_words: last_words(&self.log()) })
    }

    fn signal(&self, signal: Signal) {
        if !self.is_reaped {
            kill(Pid::from_raw(self.id().cast_signed()), signal).ok();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end(Signal::SIGINT);
        self.watchdog.kill().ok();
        self.watchdog.wait().ok();
    }
}

pub(crate) fn last_words(log: &str) -> String {
    Vec::from_iter(log.lines()).rchunks(3).next().unwrap_or_default().join(" / ")
}

pub(crate) fn poll<T>(limit: Duration, mut check: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + limit;
    loop {
        match check() {
            None if Instant::now() < deadline => sleep(Duration::from_millis(10)),
            outcome => return outcome,
        }
    }
}
