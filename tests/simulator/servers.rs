//! Strikes a process or a server, and heals it.

use std::time::Duration;

use anyhow::{Context, Result};
use hookfold_servers::{Nats, Process};
use hookfold_tests::Disk;
use tokio::{task::block_in_place, time::timeout};

use crate::{
    deck::{Fault, Target},
    rig::{Node, ON_THE_DISK, Rig},
    settings::{FILE, file_named},
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Victim {
    Ingest(usize),
    Engine(usize),
    Nats(usize),
    Postgres,
}

impl Rig {
    /// `None` for a fault that needs no healing. If no one leads at the moment, `pick` decides.
    pub async fn victim_of(&self, fault: Fault, pick: usize) -> Option<Victim> {
        let target = match fault {
            Fault::Kill(target) | Fault::Freeze(target) | Fault::StartWith(target, _) => target,
            Fault::Partition | Fault::LongPartition => Target::Nats,
            Fault::FullDisk => return Some(Victim::Nats(ON_THE_DISK)),
            _ => return None,
        };
        let leader = async {
            if target == Target::StreamLeader {
                let stream = self.jetstream.get_stream("HOOKFOLD_EVENTS").await.ok()?;
                return stream.cached_info().cluster.as_ref()?.leader.as_ref()?.strip_prefix('n')?.parse().ok();
            }
            let holder = self.database().ok()?.active_engine().await.ok()??;
            self.engines.iter().position(|node| holder.starts_with(&format!("pid {} ", node.process.id())))
        };
        let leader = timeout(Duration::from_secs(1), leader);
        Some(match target {
            Target::Ingest => Victim::Ingest(pick % 2),
            Target::ActiveEngine => Victim::Engine(leader.await.ok().flatten().unwrap_or(pick % 2)),
            Target::Nats => Victim::Nats(pick % 3),
            Target::StreamLeader => Victim::Nats(leader.await.ok().flatten().unwrap_or(pick % 3)),
            Target::Postgres => Victim::Postgres,
        })
    }

    pub fn strike(&mut self, fault: Fault, victim: Victim) -> Result<()> {
        match (fault, victim) {
            (Fault::Partition | Fault::LongPartition, Victim::Nats(index)) => self.nats.cut_off(index),
            (Fault::FullDisk, _) => block_in_place(|| self.disk.iter().try_for_each(Disk::fill))?,
            (Fault::StartWith(_, file), _) => {
                self.living_process(victim)?.kill();
                self.node(victim)?.restart(file_named(file))?;
            }
            (Fault::Kill(_), Victim::Postgres) => block_in_place(|| self.postgres.crash()),
            (_, Victim::Postgres) => self.postgres.set_frozen(true),
            (Fault::Kill(_), _) => self.living_process(victim)?.kill(),
            _ => self.living_process(victim)?.freeze(),
        }
        Ok(())
    }

    pub fn heal(&mut self, fault: Fault, victim: Victim) -> Result<()> {
        match (fault, victim) {
            (Fault::Partition | Fault::LongPartition, Victim::Nats(index)) => self.nats.rejoin(index),
            // As the runbook says.
            (Fault::FullDisk, _) => {
                self.disk.iter().try_for_each(Disk::free)?;
                self.heal(Fault::Kill(Target::Nats), victim)?;
            }
            (Fault::Kill(_), Victim::Postgres) => block_in_place(|| self.postgres.restart())?,
            (_, Victim::Postgres) => self.postgres.set_frozen(false),
            (Fault::Kill(_), Victim::Nats(index)) => {
                let server = self.server(index)?;
                block_in_place(|| server.restart())?;
            }
            (Fault::Kill(_), _) => self.node(victim)?.restart(FILE)?,
            (Fault::StartWith(..), _) => {
                self.living_process(victim)?.kill();
                self.node(victim)?.restart(FILE)?;
            }
            _ => self.living_process(victim)?.thaw(),
        }
        Ok(())
    }

    fn living_process(&mut self, victim: Victim) -> Result<&mut Process> {
        if let Victim::Nats(index) = victim {
            return Ok(&mut self.server(index)?.process);
        }
        let node = self.node(victim)?;
        node.check_alive()?;
        Ok(&mut node.process)
    }

    fn node(&mut self, victim: Victim) -> Result<&mut Node> {
        let node = match victim {
            Victim::Ingest(index) => self.ingests.get_mut(index),
            Victim::Engine(index) => self.engines.get_mut(index),
            _ => None,
        };
        node.context("the simulator has no such node")
    }

    fn server(&mut self, index: usize) -> Result<&mut Nats> {
        self.nats.servers.get_mut(index).context("the simulator has no such server")
    }
}
