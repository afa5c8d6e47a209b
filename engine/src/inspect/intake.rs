//! Whether webhooks are being accepted, as the ingest nodes tell it. It needs no Postgres.

use std::{collections::BTreeMap, time::Duration};

use chrono::{TimeDelta, Utc};
use futures_util::future::join_all;
use hookfold_log::{IngestReport, Log, Refusals, SourceName};
use itertools::Itertools;
use tokio::time::timeout;

use super::concern::Concern;

/// A refusal counts for this long, and after that for as long as its source has stored nothing.
const RECENT: TimeDelta = TimeDelta::minutes(15);
const LOOKUP: Duration = Duration::from_secs(1);

pub struct Intake {
    /// Or why NATS could not be asked.
    nodes: Result<Vec<IngestReport>, String>,
    /// Of all nodes together.
    refusals: Vec<Refusals>,
}

#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
pub enum Acceptance {
    #[strum(to_string = "Webhooks are being accepted")]
    All,
    #[strum(to_string = "Some webhooks were refused")]
    Partial,
    #[strum(to_string = "Webhooks are not being accepted")]
    None,
    /// An ingest node may still reach NATS.
    #[strum(to_string = "NATS is away: webhooks are probably refused")]
    Unknown,
}

impl Intake {
    pub(crate) async fn read(log: &Log) -> Self {
        let nodes = log.reports::<IngestReport>().await.map_err(|error| error.to_string());
        let mut causes = BTreeMap::<_, Refusals>::new();
        for refusals in nodes.iter().flatten().flat_map(|node| &node.refusals) {
            let add = |all: &mut Refusals| {
                all.count += refusals.count;
                all.last_at = all.last_at.max(refusals.last_at);
            };
            causes.entry((&refusals.source, &refusals.cause)).and_modify(add).or_insert_with(|| refusals.clone());
        }
        let counting = join_all(causes.into_values().map(|it| async { still_counts(log, &it).await.then_some(it) }));
        let refusals = counting.await.into_iter().flatten().collect();
        Self { nodes, refusals }
    }

    pub fn acceptance(&self) -> Acceptance {
        match &self.nodes {
            Err(_) => Acceptance::Unknown,
            Ok(nodes) if nodes.iter().all(|node| node.log_fault.is_some()) => Acceptance::None,
            Ok(_) if self.concerns().is_empty() => Acceptance::All,
            Ok(_) => Acceptance::Partial,
        }
    }

    /// Where one of the nodes takes the source's webhooks. A proxy in front has another host.
    pub fn address_of(&self, source: &SourceName) -> Option<String> {
        let node = self.nodes.as_ref().ok()?.first()?;
        let path = node.paths.iter().find(|(moved, _)| moved == source).map_or(source, |(_, path)| path);
        Some(format!("http://{}/webhooks/{path}", node.address))
    }

    /// How many of the source's requests were refused lately. They are in no table.
    pub fn refused(&self, source: &SourceName) -> u64 {
        self.refusals.iter().filter(|it| it.source == *source).map(|it| it.count).sum()
    }

    pub(super) fn concerns(&self) -> Vec<Concern<'_>> {
        match &self.nodes {
            Err(cause) => vec![Concern::Unchecked(cause)],
            Ok(nodes) if nodes.is_empty() => vec![Concern::NoIngest],
            Ok(nodes) => {
                let faults = nodes.iter().filter_map(|node| node.log_fault.as_deref()).unique();
                faults.map(Concern::LogCannotStore).chain(self.refusals.iter().map(Concern::Refused)).collect()
            }
        }
    }
}

/// A provider may wait hours before it tries again, and a wrong secret is still wrong meanwhile.
async fn still_counts(log: &Log, refusals: &Refusals) -> bool {
    if Utc::now() - refusals.last_at < RECENT {
        return true;
    }
    if refusals.source == SourceName::none() {
        return false;
    }
    let stored = timeout(LOOKUP, log.last_arrival(&refusals.source)).await;
    !matches!(stored, Ok(Ok(Some(at))) if at > refusals.last_at)
}
