//! Causes faults, each in the middle of a burst of deliveries, and up to two at a time.

use std::{collections::VecDeque, time::Duration};

use anyhow::{Context, Result};
use hookfold_tests::Link;
use rand::{RngExt, rngs::Xoshiro256PlusPlus};
use tokio::{sync::watch, time::sleep};

use crate::{
    PEOPLE, SHOP,
    bystanders::Bystanders,
    deck::{Fault, Mistake},
    mistakes::Scene,
    operator::Operator,
    rig::{OVERRULE, Rig},
    servers::Victim,
    settings::Settings,
    subscriber::Subscriber,
};

/// Longer than `/readyz` may stay green through a stall.
const LONG: Duration = Duration::from_secs(19);
/// For a role to read its file, and the log's definitions.
const TIME_TO_START: Duration = Duration::from_secs(2);
const REPAIRS: [&[&str]; 2] = [&["rebuild"], &["replay", "--source", SHOP]];

struct Day<'a> {
    rig: &'a mut Rig,
    bystanders: &'a mut Bystanders,
    subscriber: &'a Subscriber,
    operator: Operator,
    /// The faults that are not healed yet.
    open: VecDeque<(Fault, Victim)>,
    dumps: usize,
    mistakes: usize,
}

/// Everything is healed when it returns.
pub(crate) async fn cause(
    faults: &[Fault],
    rig: &mut Rig,
    bystanders: &mut Bystanders,
    subscriber: &Subscriber,
    mut rng: Xoshiro256PlusPlus,
    progress: watch::Sender<f64>,
) -> Result<()> {
    rig.dump_database(&dump(0)).await?;
    let operator = Operator::start(&rig.hookfold);
    let mut day = Day { operator, rig, bystanders, subscriber, open: VecDeque::new(), dumps: 1, mistakes: 0 };
    let count = faults.len();
    for (number, &fault) in (1..).zip(faults) {
        let victim = day.rig.victim_of(fault, rng.random_range(0..6)).await;
        while day.open.len() > 1 || day.open.iter().any(|(_, other)| Some(*other) == victim) {
            day.heal_oldest()?;
        }
        for (_, args) in (1..).zip(REPAIRS).filter(|(third, _)| number == count * third / 3 + 1) {
            day.operator.run(args).await;
        }

        progress.send_replace(number as f64 / count as f64);
        sleep(Duration::from_millis(rng.random_range(5..100))).await;
        eprintln!("{number} of {count}: {fault}");
        day.cause(fault, victim).await?;

        // Sometimes for longer than a lease or an election takes.
        let longest = if rng.random_ratio(1, 4) { 6000 } else { 1000 };
        sleep(Duration::from_millis(rng.random_range(50..longest))).await;
        if rng.random_ratio(3, 4) {
            day.heal_all()?;
            sleep(Duration::from_millis(rng.random_range(200..1500))).await;
        }
    }
    day.heal_all()?;
    // The commands that are left refuse a file that differs from the log.
    day.rig.overrule().await?;
    day.operator.finish().await
}

fn dump(number: usize) -> String {
    format!("dump-{}.sql", number % 2)
}

impl Day<'_> {
    async fn cause(&mut self, fault: Fault, victim: Option<Victim>) -> Result<()> {
        if matches!(fault, Fault::LongPartition | Fault::LongLock | Fault::LosePostgres | Fault::RestorePostgres) {
            self.heal_all()?;
        }
        if let Some(victim) = victim {
            self.rig.strike(fault, victim)?;
            self.open.push_back((fault, victim));
        }
        match fault {
            Fault::Kill(_) | Fault::Freeze(_) | Fault::Partition | Fault::FullDisk => {}
            Fault::Cut => self.rig.links.iter().for_each(Link::cut),
            Fault::StartWith(..) => sleep(TIME_TO_START).await,
            Fault::LongPartition => sleep(LONG).await,
            Fault::LongLock => {
                let _lock = self.rig.lock_payments()?;
                sleep(LONG).await;
            }
            Fault::LosePostgres => self.rig.lose_database().await?,
            Fault::RestorePostgres => {
                self.rig.dump_database(&dump(self.dumps)).await?;
                self.rig.restore_database(&dump(self.dumps - 1)).await?;
                self.dumps += 1;
            }
            Fault::Reconfigure => self.toggle(|settings| &mut settings.has_extra).await?,
            Fault::Retire => self.rig.toggle(|settings| &mut settings.has_retiring_source)?,
            Fault::Retain => self.toggle(|settings| &mut settings.has_short_retention).await?,
            Fault::Erase => {
                let customer = self.bystanders.next_to_be_erased();
                self.operator.run(&["erase", "--source", PEOPLE, "--customer", &customer, "--yes"]).await;
            }
            Fault::LargePayment => self.bystanders.send_large_payment(self.rig)?,
            Fault::Make(mistake) => {
                Box::pin(self.make(mistake)).await.with_context(|| format!("it did harm to {fault}"))?
            }
        }
        Ok(())
    }

    /// Another command, or another fault, could do what the mistake is blamed for.
    async fn make(&mut self, mistake: Mistake) -> Result<()> {
        self.heal_all()?;
        self.rig.overrule().await?;
        std::mem::replace(&mut self.operator, Operator::start(&self.rig.hookfold)).finish().await?;
        self.mistakes += 1;
        Scene { rig: self.rig, subscriber: self.subscriber, id: format!("mistake_{}", self.mistakes) }
            .play(mistake)
            .await
    }

    /// Every other time, that drops a key.
    async fn toggle(&mut self, setting: fn(&mut Settings) -> &mut bool) -> Result<()> {
        self.rig.toggle(setting)?;
        self.operator.run(OVERRULE).await;
        Ok(())
    }

    fn heal_oldest(&mut self) -> Result<()> {
        self.open.pop_front().map_or(Ok(()), |(fault, victim)| self.rig.heal(fault, victim))
    }

    fn heal_all(&mut self) -> Result<()> {
        self.open.drain(..).try_for_each(|(fault, victim)| self.rig.heal(fault, victim))
    }
}
