//! Causes faults, each in the middle of a burst of deliveries, and up to two at a time.

use std::{
    collections::{BTreeMap, VecDeque},
    fmt,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use hookfold_sandbox::{Link, Process};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};
use tokio::{
    sync::watch,
    task::block_in_place,
    time::{sleep, timeout},
};

use super::{SOURCE, rig::Rig};
use crate::output::remark;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    Kill(Target),
    Freeze(Target),
    Cut,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Target {
    Ingest,
    ActiveEngine,
    Nats,
    StreamLeader,
    Postgres,
}

#[derive(Clone, Copy, PartialEq)]
enum Victim {
    Ingest(usize),
    Engine(usize),
    Nats(usize),
    Postgres,
}

const OPERATIONS: [&[&str]; 2] = [&["rebuild"], &["replay", "--source", SOURCE]];

/// Returns how often it caused each fault. Everything is healed by then.
pub(super) async fn cause(
    rig: &mut Rig,
    seed: u64,
    count: u16,
    progress: watch::Sender<f64>,
) -> Result<BTreeMap<Fault, usize>> {
    let (mut rng, mut deck, mut caused) = (Xoshiro256PlusPlus::seed_from_u64(seed), Vec::new(), BTreeMap::new());
    let (mut open, mut operations) = (VecDeque::new(), Vec::new());
    for number in 1..=count {
        if deck.is_empty() {
            let targets = [Target::Ingest, Target::ActiveEngine, Target::Nats, Target::StreamLeader, Target::Postgres];
            deck.extend(targets.into_iter().flat_map(|it| [Fault::Kill(it), Fault::Freeze(it)]).chain([Fault::Cut]));
            deck.shuffle(&mut rng);
        }
        let (fault, pick) = (deck.pop().unwrap_or(Fault::Cut), rng.random_range(0..6));
        let victim = rig.victim_of(fault, pick).await;
        while open.len() > 1 || open.iter().any(|(_, other)| Some(*other) == victim) {
            rig.heal(open.pop_front())?;
        }
        if let Some(args) = OPERATIONS
            .get(operations.len())
            .filter(|_| usize::from(number) * 3 > usize::from(count) * (operations.len() + 1))
        {
            operations.push((args, rig.command(args)?));
        }

        progress.send_replace(f64::from(number) / f64::from(count));
        sleep(Duration::from_millis(rng.random_range(5..100))).await;
        remark!("{number} of {count}: {fault}");
        rig.strike(fault, victim)?;
        open.extend(victim.map(|victim| (fault, victim)));
        *caused.entry(fault).or_default() += 1;

        // Sometimes for longer than a lease or an election takes.
        let longest = if rng.random_ratio(1, 4) { 6000 } else { 1000 };
        sleep(Duration::from_millis(rng.random_range(50..longest))).await;
        if rng.random_ratio(3, 4) {
            open.drain(..).try_for_each(|fault| rig.heal(Some(fault)))?;
            sleep(Duration::from_millis(rng.random_range(200..1500))).await;
        }
    }
    open.drain(..).try_for_each(|fault| rig.heal(Some(fault)))?;
    for (args, process) in operations {
        see_through(rig, args, process).await?;
    }
    Ok(caused)
}

/// A fault may end an operator's command. Run again, it must succeed.
pub(super) async fn see_through(rig: &Rig, args: &[&str], mut process: Process) -> Result<()> {
    for _ in 0..8 {
        if has_succeeded(&mut process).await? {
            return Ok(());
        }
        remark!("`{}` failed, and is run again: {}", args.join(" "), process.log().lines().last().unwrap_or_default());
        sleep(Duration::from_secs(3)).await;
        process = rig.command(args)?;
    }
    bail!("`{}` keeps failing", args.join(" "))
}

async fn has_succeeded(process: &mut Process) -> Result<bool> {
    let ended = async {
        loop {
            match process.exit_status() {
                Some(status) => return status.success(),
                None => sleep(Duration::from_millis(50)).await,
            }
        }
    };
    timeout(Duration::from_mins(5), ended).await.context("an operator's command does not end")
}

impl Rig {
    /// If no one leads at the moment, `pick` decides.
    async fn victim_of(&self, fault: Fault, pick: usize) -> Option<Victim> {
        let (Fault::Kill(target) | Fault::Freeze(target)) = fault else { return None };
        let leader = async {
            if target == Target::StreamLeader {
                let stream = self.jetstream.get_stream("HOOKFOLD_EVENTS").await.ok()?;
                return stream.cached_info().cluster.as_ref()?.leader.as_ref()?.strip_prefix('n')?.parse().ok();
            }
            let holder = self.config.database().ok()?.active_engine().await.ok()??;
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

    fn strike(&mut self, fault: Fault, victim: Option<Victim>) -> Result<()> {
        let process = match victim {
            Some(Victim::Ingest(index)) => {
                self.ingests.get_mut(index).map(|node| node.check_alive().map(|()| &mut node.process))
            }
            Some(Victim::Engine(index)) => {
                self.engines.get_mut(index).map(|node| node.check_alive().map(|()| &mut node.process))
            }
            Some(Victim::Nats(index)) => self.nats.get_mut(index).map(|server| Ok(&mut server.process)),
            _ => None,
        };
        match (fault, process.transpose()?) {
            (Fault::Cut, _) => self.links.iter().for_each(Link::cut),
            (Fault::Kill(_), Some(process)) => process.kill(),
            (Fault::Freeze(_), Some(process)) => process.freeze(),
            (Fault::Kill(_), None) => block_in_place(|| self.postgres.crash()),
            (Fault::Freeze(_), None) => self.postgres.set_frozen(true),
        }
        Ok(())
    }

    fn heal(&mut self, open: Option<(Fault, Victim)>) -> Result<()> {
        let Some((fault, victim)) = open else { return Ok(()) };
        let is_dead = matches!(fault, Fault::Kill(_));
        let node = match victim {
            Victim::Ingest(index) => self.ingests.get_mut(index),
            Victim::Engine(index) => self.engines.get_mut(index),
            _ => None,
        };
        let server = if let Victim::Nats(index) = victim { self.nats.get_mut(index) } else { None };
        match (node, server) {
            (Some(node), _) if is_dead => node.restart()?,
            (Some(node), _) => node.process.thaw(),
            (_, Some(server)) if is_dead => block_in_place(|| server.restart())?,
            (_, Some(server)) => server.process.thaw(),
            _ if is_dead => block_in_place(|| self.postgres.restart())?,
            _ => self.postgres.set_frozen(false),
        }
        Ok(())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, target) = match self {
            Self::Kill(target) => ("kill", target),
            Self::Freeze(target) => ("freeze", target),
            Self::Cut => return f.write_str("cut every connection"),
        };
        let target = match target {
            Target::Ingest => "an ingest node",
            Target::ActiveEngine => "the active engine",
            Target::Nats => "a NATS server",
            Target::StreamLeader => "the stream's leader",
            Target::Postgres => "Postgres",
        };
        write!(f, "{verb} {target}")
    }
}
