//! A source for each provider but Stripe, with generated histories of its own.

use anyhow::{Context, Result};
use hookfold_generators::history::History;
use tokio::{sync::watch, task::JoinSet};

use crate::{provider, rig::Rig};

/// Each is also the name of its source.
pub(crate) fn providers() -> impl Iterator<Item = &'static str> {
    History::PROVIDERS.into_iter().filter(|provider| *provider != "stripe")
}

pub(crate) struct Others {
    pub truths: Vec<(&'static str, History)>,
    deliveries: JoinSet<Result<(usize, usize)>>,
}

impl Others {
    /// Starts to deliver so many histories of each provider, as far as `released` allows.
    pub fn start(rig: &Rig, seed: u64, count: u16, released: &watch::Receiver<f64>) -> Result<Self> {
        let mut others = Self { truths: Vec::new(), deliveries: JoinSet::new() };
        for name in providers() {
            let histories = (0..count).map(|number| History::generate_at(name, seed << 20 | u64::from(number)));
            let truth: History = histories.collect::<Option<_>>().context("a provider has no histories")?;
            others.deliveries.spawn(provider::deliver(
                truth.events.clone(),
                seed,
                rig.senders(name)?,
                released.clone(),
            ));
            others.truths.push((name, truth));
        }
        Ok(others)
    }

    pub async fn finish_delivering(&mut self) -> Result<()> {
        while let Some(delivered) = self.deliveries.join_next().await {
            delivered??;
        }
        Ok(())
    }
}
