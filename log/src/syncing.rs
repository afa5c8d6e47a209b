//! Whether the servers sync before they acknowledge. A client cannot see that, so their monitoring ports are asked.

use std::{collections::BTreeSet, time::Duration};

use futures_util::future::join_all;
use reqwest::Url;
use serde::Deserialize;

use crate::{Error, Log};

const PATIENCE: Duration = Duration::from_secs(2);
const OLDEST_IN_CLUSTER: (u32, u32) = (2, 12);

/// A monitor's address, which leaves out any password, and what it has said.
type Answer = (String, Option<Varz>);

/// The part of a server's `/varz` that matters here.
#[derive(Deserialize)]
struct Varz {
    server_id: String,
    version: String,
    jetstream: JetStream,
}

#[derive(Deserialize)]
struct JetStream {
    config: Config,
    meta: Option<Cluster>,
}

#[derive(Deserialize)]
struct Config {
    #[serde(default)]
    sync_always: bool,
}

#[derive(Deserialize)]
struct Cluster {
    cluster_size: usize,
}

impl Log {
    /// The monitors whose servers are known not to sync. One that gives no answer may only be restarting.
    pub async fn unsynced_servers(&self) -> Vec<String> {
        unsynced_among(&self.ask_monitors().await).collect()
    }

    /// Fails if a server is known not to sync.
    pub async fn check_none_unsynced(&self) -> Result<(), Error> {
        refuse_unsynced(&self.ask_monitors().await)
    }

    /// Fails unless every server is known to sync.
    pub async fn check_all_synced(&self) -> Result<(), Error> {
        let answers = self.ask_monitors().await;
        refuse_unsynced(&answers)?;
        let mut servers = BTreeSet::new();
        let mut cluster_size = 1;
        for (name, varz) in answers {
            let varz = varz.ok_or_else(|| Error::SyncUnknown(format!("{name} gives no /varz with JetStream")))?;
            if let Some(cluster) = varz.jetstream.meta {
                check_fit_for_cluster(varz.version)?;
                cluster_size = cluster.cluster_size.max(cluster_size);
            }
            servers.insert(varz.server_id);
        }
        let cause = match servers.len() {
            0 => "nats.monitor_urls is not set".into(),
            _ if !servers.contains(&self.client.server_info().server_id) => {
                "no monitor is that of the server at nats.url".into()
            }
            known if known < cluster_size => format!("the monitors are those of {known} of its {cluster_size} servers"),
            _ => return Ok(()),
        };
        Err(Error::SyncUnknown(cause))
    }

    async fn ask_monitors(&self) -> Vec<Answer> {
        let ask = async |monitor: &Url| (monitor.origin().ascii_serialization(), varz_of(monitor).await);
        join_all(self.monitors.iter().map(ask)).await
    }
}

fn unsynced_among(answers: &[Answer]) -> impl Iterator<Item = String> {
    let is_unsynced = |(_, varz): &&Answer| varz.as_ref().is_some_and(|it| !it.jetstream.config.sync_always);
    answers.iter().filter(is_unsynced).map(|(name, _)| name.clone())
}

fn refuse_unsynced(answers: &[Answer]) -> Result<(), Error> {
    unsynced_among(answers).next().map_or(Ok(()), |name| Err(Error::Unsynced(name)))
}

async fn varz_of(monitor: &Url) -> Option<Varz> {
    let mut client = reqwest::Client::builder().no_proxy().timeout(PATIENCE);
    if monitor.scheme() == "http" {
        // Reading the system's certificates would take longer than the request.
        client = client.tls_certs_only([]);
    }
    client.build().ok()?.get(monitor.join("varz").ok()?).send().await.ok()?.json().await.ok()
}

fn check_fit_for_cluster(version: String) -> Result<(), Error> {
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    let major_and_minor = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
    if major_and_minor < OLDEST_IN_CLUSTER { Err(Error::OldServer { version, needed: "2.12" }) } else { Ok(()) }
}
