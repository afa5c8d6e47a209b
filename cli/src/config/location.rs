//! Which file a command reads: the one named, else `hookfold.toml`, else that of the running `dev`.

use std::{
    fs::{self, File},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

pub const DEFAULT_FILE: &str = "hookfold.toml";
pub const DEV_FOLDER: &str = ".hookfold";
pub const DEV_FILE: &str = "dev.toml";
const DEV_LOCK: &str = "dev.lock";

pub fn named_or_default(named: Option<&Path>) -> Option<PathBuf> {
    named.or(Some(Path::new(DEFAULT_FILE)).filter(|path| path.exists())).map(Into::into)
}

pub fn find(named: Option<&Path>) -> Result<PathBuf> {
    let running_dev = || [Some(DEV_FOLDER.into()), latest_dev()].into_iter().flatten().find(|it| is_running(it));
    named_or_default(named).or_else(|| Some(running_dev()?.join(DEV_FILE))).context(
        "there is no hookfold.toml here and no `hookfold dev` is running; \
         start one, write a file with `hookfold init`, or name one with --config",
    )
}

/// Marks `folder` as that of the running `dev`, for as long as the returned file is open.
pub fn claim_for_dev(folder: &Path) -> Result<File> {
    let name = folder.display();
    let lock = fs::create_dir_all(folder).and_then(|()| File::create(folder.join(DEV_LOCK)));
    let lock = lock.with_context(|| format!("cannot write to {name}; name another folder with --dir"))?;
    let taken = lock.try_lock().ok();
    taken.with_context(|| {
        format!("another `hookfold dev` is using {name}; stop it, or name another folder with --dir")
    })?;

    // Without the link, commands still find a `dev` that runs in their own folder.
    if let Some(link) = latest_dev() {
        fs::create_dir_all(link.with_file_name("")).ok();
        fs::remove_file(&link).ok();
        symlink(fs::canonicalize(folder)?, link).ok();
    }
    Ok(lock)
}

fn latest_dev() -> Option<PathBuf> {
    Some(dirs::state_dir().or_else(dirs::cache_dir)?.join("hookfold/dev"))
}

fn is_running(folder: &Path) -> bool {
    File::open(folder.join(DEV_LOCK)).is_ok_and(|lock| lock.try_lock_shared().is_err())
}
