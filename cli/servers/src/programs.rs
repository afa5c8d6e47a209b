//! Finds the servers' programs, in the places where `scripts/setup` looks.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::Error;

pub(crate) fn nats_server() -> Result<PathBuf, Error> {
    // A package brings its own, as lib/hookfold/nats-server beside bin/hookfold.
    let bundled =
        env::current_exe().ok().and_then(|ours| Some(ours.parent()?.with_file_name("lib/hookfold/nats-server")));
    let newest = installed("nats-server").chain(bundled).filter_map(|it| Some((version_of(&it)?, it))).max();
    let suitable = newest.filter(|(version, _)| *version >= vec![2, 10, 23]);
    suitable.map(|(_, program)| program).ok_or(Error::NoNats)
}

/// One of Postgres's programs, such as `pg_dump`.
pub fn postgres_program(name: &str) -> Result<PathBuf, Error> {
    Ok(postgres_folder(None)?.join(name))
}

/// The programs of this name, ours first.
pub fn installed(name: &str) -> impl Iterator<Item = PathBuf> {
    candidates(name, vec!["/usr/sbin".into()]).filter(|program| program.exists())
}

/// A data folder opens only in the major version that made it, so `major` is preferred.
pub(crate) fn postgres_folder(major: Option<u32>) -> Result<PathBuf, Error> {
    let is_red_hats = |folder: &PathBuf| folder.to_string_lossy().starts_with("/usr/pgsql-");
    let packaged = folders_in("/usr/lib/postgresql").chain(folders_in("/usr").filter(is_red_hats));
    candidates("initdb", packaged.map(|folder| folder.join("bin")).collect())
        .filter_map(|initdb| {
            Some((*version_of(&initdb)?.first()?, fs::canonicalize(initdb).ok()?.parent()?.to_owned()))
        })
        .filter(|(version, _)| *version >= 14)
        .max_by_key(|(version, _)| (Some(*version) == major, *version))
        .map(|(_, folder)| folder)
        .ok_or(Error::NoPostgres)
}

fn candidates(name: &str, packaged: Vec<PathBuf>) -> impl Iterator<Item = PathBuf> {
    let user_data =
        env::var_os("XDG_DATA_HOME").map(PathBuf::from).or(env::home_dir().map(|it| it.join(".local/share")));
    let ours =
        user_data.map(|it| it.join("hookfold/servers/bin")).into_iter().chain(["/usr/local/lib/hookfold/bin".into()]);
    ours.chain(packaged).map(move |folder| folder.join(name)).chain(which::which(name))
}

fn folders_in(parent: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn version_of(program: &Path) -> Option<Vec<u32>> {
    let output = String::from_utf8(Command::new(program).arg("--version").output().ok()?.stdout).ok()?;
    let version = output.split(|c: char| !c.is_ascii_digit() && c != '.').find(|word| word.contains('.'))?;
    version.split('.').map(|number| number.parse().ok()).collect()
}
