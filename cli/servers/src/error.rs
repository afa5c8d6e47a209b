//! Why a private server did not start.

use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "found no nats-server 2.10.23 or newer; download it from https://nats.io/download and put it on PATH, \
         or run scripts/setup in a checkout"
    )]
    NoNats,
    #[error(
        "found no PostgreSQL (initdb) 14 or newer; install it and put it on PATH, or run scripts/setup in a checkout"
    )]
    NoPostgres,
    #[error("{name} did not start; its log is {} and ends with: {last_words}", log.display())]
    DidNotStart { name: &'static str, log: PathBuf, last_words: String },
    #[error("Postgres refuses to run as root, and there is no user `postgres` or `nobody`; run as an ordinary user")]
    NoUser,
    #[error("no loopback port is free; stop some servers and try again")]
    NoPort,
    #[error("cannot set up a private server ({0}); check that its folder is writable and the disk has room")]
    Io(#[from] io::Error),
}
