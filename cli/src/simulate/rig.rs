//! The system under test: three NATS servers, Postgres, two ingest nodes and two engines.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, bail};
use async_nats::jetstream;
use hookfold_sandbox::{Link, Nats, Postgres, Process, free_port};
use itertools::Itertools;

use super::SOURCE;
use crate::{
    commands::{migrate::migrate, send::Sender},
    config::Config,
};

pub(super) struct Rig {
    /// First, so that they stop before their servers do.
    pub ingests: Vec<Node>,
    pub engines: Vec<Node>,
    /// The roles reach every server through one of these.
    pub links: Vec<Link>,
    pub nats: Vec<Nats>,
    pub postgres: Postgres,
    /// For the simulator itself, with no link in between.
    pub config: Config,
    pub jetstream: jetstream::Context,
    folder: PathBuf,
}

pub(super) struct Node {
    pub process: Process,
    command: Command,
    address: String,
    log: PathBuf,
}

impl Node {
    fn start(role: &str, number: usize, folder: &Path) -> Result<Self> {
        let (address, log) = (format!("127.0.0.1:{}", free_port()?), folder.join(format!("{role}-{number}.log")));
        let mut command = hookfold(folder, &[role])?;
        command.env("HOOKFOLD_INGEST__LISTEN", &address).env("HOOKFOLD_ADMIN__LISTEN", &address);
        Ok(Self { process: Process::spawn(&mut command, &log)?, command, address, log })
    }

    pub fn restart(&mut self) -> Result<()> {
        self.process = Process::spawn(&mut self.command, &self.log)?;
        Ok(())
    }

    /// Only a fault may end a role.
    pub fn check_alive(&mut self) -> Result<()> {
        match self.process.exit_status() {
            Some(status) => {
                bail!("a role ended by itself ({status}): {}", self.process.log().lines().last().unwrap_or_default())
            }
            None => Ok(()),
        }
    }
}

/// Without the caller's variables, which could point it at real servers.
fn hookfold(folder: &Path, args: &[&str]) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.current_dir(folder).env_clear().args(args);
    Ok(command)
}

/// A short window lets repeats through to Postgres, and small batches put faults between commits.
fn settings(nats_ports: impl Iterator<Item = u16>, postgres_url: &str, secret: u128) -> String {
    let nats_url = nats_ports.map(|port| format!("nats://127.0.0.1:{port}")).join(",");
    format!(
        "nats = {{ url = '{nats_url}', replicas = 3, duplicate_window = '2s' }}
        postgres.url = '{postgres_url}'
        engine.batch_size = 20
        sources.{SOURCE} = {{ provider = 'stripe', secrets = ['{secret:x}'] }}"
    )
}

impl Rig {
    pub async fn start(folder: &Path) -> Result<Self> {
        let (nats, postgres) = (Nats::start_cluster(folder)?, Postgres::start(&folder.join("postgres"), free_port()?)?);
        let (mut links, secret) = (Vec::new(), rand::random());
        for server in &nats {
            links.push(Link::to(server.port).await?);
        }
        let to_postgres = Link::to(postgres.port).await?;
        let linked_url = postgres.url().replace(&format!(":{}/", postgres.port), &format!(":{}/", to_postgres.port));
        fs::write(folder.join("hookfold.toml"), settings(links.iter().map(|link| link.port), &linked_url, secret))?;
        links.push(to_postgres);

        let config = Config::only(settings(nats.iter().map(|server| server.port), &postgres.url(), secret).parse()?)?;
        migrate(&config).await?;
        let client = async_nats::connect(nats.iter().map(Nats::url).collect_vec()).await?;
        let start = |role| (1..=2).map(|number| Node::start(role, number, folder)).try_collect();
        let (ingests, engines, jetstream) = (start("ingest")?, start("engine")?, jetstream::new(client));
        Ok(Self { ingests, engines, links, nats, postgres, config, jetstream, folder: folder.into() })
    }

    pub fn senders(&self) -> Result<Vec<Sender>> {
        let to = |node: &Node| Sender::new(&self.config, SOURCE, Some(format!("http://{}", node.address).parse()?));
        self.ingests.iter().map(to).collect()
    }

    /// Starts an operator's command.
    pub fn command(&self, args: &[&str]) -> Result<Process> {
        let log = self.folder.join(format!("{}.log", args.concat()));
        fs::write(&log, "")?;
        Ok(Process::spawn(&mut hookfold(&self.folder, args)?, &log)?)
    }
}
