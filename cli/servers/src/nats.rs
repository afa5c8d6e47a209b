//! A NATS server that syncs before it acknowledges, for one process to use and to break.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{Error, Process, free_port, programs};

pub(crate) const CONFIG: &str = "nats.conf";
pub(crate) const DATA: &str = "data";
pub(crate) const LOG: &str = "nats.log";

pub struct Nats {
    folder: PathBuf,
    pub port: u16,
    monitor_port: u16,
    pub process: Process,
}

impl Nats {
    /// Keeps its data in `folder`, and finds it there again.
    pub fn start(folder: &Path, port: u16) -> Result<Self, Error> {
        Self::start_with(folder, port, "")
    }

    /// Three servers named `n0` to `n2`. They may not have elected a leader yet.
    pub fn start_cluster(folder: &Path) -> Result<Vec<Self>, Error> {
        let route_ports = [free_port()?, free_port()?, free_port()?];
        let start = |(index, port)| Self::start_member(folder, index, port, &route_ports, "");
        route_ports.into_iter().enumerate().map(start).collect()
    }

    /// It takes routes on `port` and makes them to `routes`, with `more` in its `cluster` block.
    pub fn start_member(folder: &Path, index: usize, port: u16, routes: &[u16], more: &str) -> Result<Self, Error> {
        let routes: Vec<_> = routes.iter().map(|port| format!("\"nats://127.0.0.1:{port}\"")).collect();
        let routes = routes.join(", ");
        // Clients learn no other address, so they come only by the links that they are given.
        let cluster = format!("name: hookfold, listen: \"127.0.0.1:{port}\", routes: [{routes}], no_advertise: true");
        let config = format!("server_name: n{index}\ncluster {{ {cluster}\n{more} }}\n");
        Self::start_with(&folder.join(format!("n{index}")), free_port()?, &config)
    }

    /// With `more` in its configuration file.
    pub fn start_with(folder: &Path, port: u16, more: &str) -> Result<Self, Error> {
        fs::create_dir_all(folder)?;
        let monitor_port = free_port()?;
        fs::write(folder.join(CONFIG), config(port, monitor_port, more))?;
        Ok(Self { folder: folder.into(), port, monitor_port, process: spawn(folder)? })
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

    pub fn monitor_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.monitor_port)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

/// The largest body that ingest takes must fit, with its headers.
pub(crate) fn config(port: u16, monitor_port: u16, more: &str) -> String {
    format!(
        "listen: 127.0.0.1:{port}\n\
         max_payload: 9MB\n\
         jetstream {{ store_dir: {DATA}, sync_interval: always }}\n\
         http: 127.0.0.1:{monitor_port}\n\
         {more}"
    )
}

pub(crate) fn command(program: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).args(["--config", CONFIG]);
    command
}

fn spawn(folder: &Path) -> Result<Process, Error> {
    let log = folder.join(LOG);
    fs::write(&log, "")?;
    let mut process = Process::spawn(&mut command(&programs::nats_server()?, folder), &log)?;
    process.wait_until("NATS", |process| process.log().contains("Server is ready"))?;
    Ok(process)
}
