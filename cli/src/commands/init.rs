//! `hookfold init`

use std::{
    fs::File,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use anyhow::{Context, Result, ensure};

use crate::{
    config::{default_data_dir, location::DEFAULT_FILE},
    output::say,
};

#[derive(clap::Args)]
pub struct Args {
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

pub fn run(args: &Args, named: Option<&Path>) -> Result<()> {
    let path = named.unwrap_or(Path::new(DEFAULT_FILE));
    let name = path.display();
    ensure!(args.force || !path.exists(), "{name} exists; edit it, or replace it with --force");
    let unwritable = || format!("cannot write {name}; check its folder");
    let token = path.with_extension("token");
    write_secret_once(&token, "").with_context(unwritable)?;
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let text = include_str!("init.toml")
        .replace("{data_dir}", &quoted(default_data_dir(&std::path::absolute(path)?)))
        .replace("{token_file}", &quoted(&token.file_name().unwrap_or_default().to_string_lossy()));
    write_private(path, &text).with_context(unwritable)?;
    say!("Wrote {name}, and the admin token in {}.", token.display())?;
    Ok(say!("Fill in Postgres and the source, then run `hookfold migrate` and `hookfold serve`.")?)
}

/// A random one, unless the file has one that others may know by now.
pub fn write_secret_once(path: &Path, prefix: &str) -> io::Result<()> {
    if path.exists() { Ok(()) } else { write_private(path, &format!("{prefix}{:032x}", rand::random::<u128>())) }
}

/// Only its owner can read the file, since it may hold secrets.
pub fn write_private(path: &Path, text: &str) -> io::Result<()> {
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?.write_all(text.as_bytes())
}
