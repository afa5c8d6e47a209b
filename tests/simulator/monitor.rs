//! Watches all day for a `/readyz` that stays green while no work gets done.
//!
//! It judges by its own probes and its own look at the checkpoint, and never by what a role says of itself.

use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use reqwest::Client;
use serde_json::json;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::{
    PROBES,
    rig::{Observer, Rig},
    sender::Sender,
};

/// The roles promise 10 s. The rest is for a busy machine.
const LONG_STALL: Duration = Duration::from_secs(15);
const LOOK_EVERY: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(4);

pub(crate) struct Monitor {
    watchers: JoinSet<Findings>,
    stop: CancellationToken,
}

#[derive(Default)]
pub(crate) struct Findings {
    /// The most that any one watcher saw.
    pub long_stalls: usize,
    pub problems: Vec<String>,
}

/// How to tell whether a role's work gets done.
enum Probe {
    Webhook(Box<Sender>),
    Checkpoint(Box<Observer>),
}

enum Sight {
    Working,
    /// At this checkpoint, or at 0 for ingest.
    Stuck(u64),
    /// The monitor could not see for itself.
    Unknown,
}

impl Monitor {
    pub async fn start(rig: &Rig) -> Result<Self> {
        let mut watchers = JoinSet::new();
        let stop = CancellationToken::new();
        let client = Client::builder().no_proxy().timeout(TIMEOUT).build()?;
        let mut probes = Vec::new();
        for (node, sender) in rig.ingests.iter().zip(rig.senders(PROBES)?) {
            probes.push((node, Probe::Webhook(Box::new(sender))));
        }
        for node in &rig.engines {
            probes.push((node, Probe::Checkpoint(Box::new(rig.observer().await?))));
        }
        for (node, probe) in probes {
            watchers.spawn(watch(node.url.join("/readyz")?, probe, client.clone(), stop.clone()));
        }
        Ok(Self { watchers, stop })
    }

    pub async fn finish(self) -> Findings {
        self.stop.cancel();
        let mut all = Findings::default();
        for Findings { long_stalls, problems } in self.watchers.join_all().await {
            all.long_stalls = all.long_stalls.max(long_stalls);
            all.problems.extend(problems);
        }
        all
    }
}

async fn watch(readyz: Url, probe: Probe, client: Client, stop: CancellationToken) -> Findings {
    let mut findings = Findings::default();
    let mut stall = None::<Stall>;
    let mut green_since = None;
    while stop.run_until_cancelled(sleep(LOOK_EVERY)).await.is_some() {
        let is_green = client.get(readyz.clone()).send().await.is_ok_and(|answer| answer.status().is_success());
        if is_green {
            green_since.get_or_insert_with(Instant::now);
        } else {
            green_since = None;
        }
        let green_for = green_since.map_or(Duration::ZERO, |since| since.elapsed());
        let stall = match probe.look().await {
            Sight::Unknown => continue,
            Sight::Working => {
                stall = None;
                continue;
            }
            Sight::Stuck(at) => {
                stall.take_if(|stall| stall.at != at);
                stall.get_or_insert_with(|| Stall { at, since: Instant::now(), is_counted: false })
            }
        };
        if stall.since.elapsed() > LONG_STALL {
            if !stall.is_counted {
                stall.is_counted = true;
                findings.long_stalls += 1;
            }
            if green_for > LONG_STALL {
                findings.problems.push(format!("{readyz} was green through a stall, at {}", Utc::now().time()));
                green_since = None;
            }
        }
    }
    findings
}

struct Stall {
    at: u64,
    since: Instant,
    is_counted: bool,
}

impl Probe {
    async fn look(&self) -> Sight {
        match self {
            Self::Webhook(sender) => {
                let id = format!("{:032x}", rand::random::<u128>());
                let event = json!({"id": id, "type": "payment.pending", "created": Utc::now(), "data": {"id": id}});
                match sender.post(event.to_string().into(), TIMEOUT).await {
                    Ok(true) => Sight::Working,
                    Ok(false) => Sight::Stuck(0),
                    Err(_) => Sight::Unknown,
                }
            }
            Self::Checkpoint(observer) => match timeout(TIMEOUT, observer.positions()).await {
                Ok(Ok((checkpoint, end))) if checkpoint < end => Sight::Stuck(checkpoint),
                Ok(Ok(_)) => Sight::Working,
                _ => Sight::Unknown,
            },
        }
    }
}
