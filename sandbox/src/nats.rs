//! A private NATS server that syncs before it acknowledges.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{Error, Process, programs};

pub struct Nats {
    folder: PathBuf,
    port: u16,
    pub process: Process,
}

impl Nats {
    /// Keeps its data in `folder`, and finds it there again.
    pub fn start(folder: &Path, port: u16) -> Result<Self, Error> {
        fs::create_dir_all(folder)?;
        let config = format!(
            "listen: 127.0.0.1:{port}\n\
             max_payload: 8MB\n\
             jetstream {{ store_dir: data, sync_interval: always }}\n"
        );
        fs::write(folder.join("nats.conf"), config)?;
        Ok(Self { folder: folder.into(), port, process: spawn(folder)? })
    }

    /// Kills the server if it runs, and starts it again.
    pub fn restart(&mut self) -> Result<(), Error> {
        self.process.kill();
        self.process = spawn(&self.folder)?;
        Ok(())
    }

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

fn spawn(folder: &Path) -> Result<Process, Error> {
    let mut command = Command::new(programs::nats_server()?);
    let log = folder.join("nats.log");
    fs::write(&log, "")?;
    let mut process = Process::spawn(command.current_dir(folder).args(["--config", "nats.conf"]), &log)?;
    process.wait_until("NATS", |process| process.log().contains("Server is ready"))?;
    Ok(process)
}
