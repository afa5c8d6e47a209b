//! A file system in memory, which can really be filled.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use backon::{BlockingRetryable, ConstantBuilder};
use nix::sys::statvfs::statvfs;

use hookfold_servers::Error;

/// It takes only as much memory as it holds.
const SIZE: u64 = 4 << 30;
/// For what is written between measuring it and shrinking it.
const SLACK: u64 = 16 << 20;
const RETRIES: usize = 9;
const BALLAST: &str = "ballast";

/// Dropping it unmounts it.
pub struct Disk {
    folder: PathBuf,
    /// Waits on a pipe from us, which the system closes however we end, and then unmounts.
    watchdog: Child,
}

impl Disk {
    /// `None` where this user may not mount one. Needs Linux.
    pub fn mount(folder: &Path) -> Result<Option<Self>, Error> {
        fs::create_dir_all(folder)?;
        if mount(&format!("size={SIZE}"), folder).is_err() {
            return Ok(None);
        }
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", r#"trap '' INT TERM; read -r _; umount --lazy "$0""#]).arg(folder);
        let watchdog = watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Some(Self { folder: folder.into(), watchdog }))
    }

    /// Leaves no byte free.
    pub fn fill(&self) -> Result<(), Error> {
        // It cannot shrink below what it holds, which may have grown meanwhile.
        let retries = ConstantBuilder::new().with_delay(Duration::ZERO).with_max_times(RETRIES);
        (|| self.shrink()).retry(retries).sleep(thread::sleep).call()?;
        match io::copy(&mut io::repeat(0), &mut File::create(self.folder.join(BALLAST))?) {
            Err(error) if error.kind() != io::ErrorKind::StorageFull => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub fn free(&self) -> Result<(), Error> {
        self.resize(SIZE.into())?;
        Ok(fs::remove_file(self.folder.join(BALLAST))?)
    }

    fn shrink(&self) -> io::Result<()> {
        let usage = statvfs(&self.folder)?;
        let used = u128::from(usage.blocks() - usage.blocks_free()) * u128::from(usage.fragment_size());
        self.resize(used + u128::from(SLACK))
    }

    fn resize(&self, bytes: u128) -> io::Result<()> {
        mount(&format!("remount,size={bytes}"), &self.folder)
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        // Waiting closes its pipe.
        self.watchdog.wait().ok();
    }
}

fn mount(options: &str, folder: &Path) -> io::Result<()> {
    let output = Command::new("mount").args(["-t", "tmpfs", "-o", options, "tmpfs"]).arg(folder).output()?;
    output.status.success().then_some(()).ok_or_else(|| io::Error::other(String::from_utf8_lossy(&output.stderr)))
}
