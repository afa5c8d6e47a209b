//! Whether NATS and Postgres are as the guarantees need them.

use std::time::Duration;

use anyhow::{Context, Result};
use chrono::{DateTime, TimeDelta, Utc};
use hookfold_log::Server;
use hookfold_machines::counted;
use serde_json::Value;
use tokio::time::timeout;
use url::Url;

use super::{Findings, Level};
use crate::config::Config;

const PATIENCE: Duration = Duration::from_secs(5);
const TOLERABLE_SKEW: TimeDelta = TimeDelta::seconds(5);
const HEADER_BYTES: u64 = 4096;

impl Findings {
    pub(super) async fn check_servers(&mut self, config: &Config) {
        let has_log = self.check_nats(config).await.is_some();
        for url in config.nats_access().iter().flat_map(|access| &access.monitors) {
            self.check_monitor(url).await;
        }
        if !config.has_postgres() {
            self.add(Level::Warning, "postgres", "not checked; set postgres.url, unless this node only runs ingest");
        } else if self.check_postgres(config).await.is_some() && has_log {
            self.check_engine(config).await;
        }
    }

    async fn check_nats(&mut self, config: &Config) -> Option<()> {
        let log = self.require("nats", config.log().await)?;
        let basis = if config.nats.assume_synced { "nats.assume_synced says that NATS" } else { "NATS" };
        self.pass("sync", config.check_synced(&log).await, &format!("{basis} syncs before it acknowledges"));
        self.require("sources", config.check_new_sources(&log).await);
        self.pass("streams", log.check_streams().await, "none can discard a record")?;
        let Server { version, max_payload, replicas, has_group_commit, .. } =
            self.require("nats", log.server().await)?;
        if has_group_commit {
            self.add(Level::Ok, "nats", format!("version {version}, {}", counted(replicas, "replica")))
        } else {
            let advice = "use 2.15 or newer, and run `hookfold migrate`";
            self.add(
                Level::Warning,
                "nats",
                format!("version {version} syncs each event alone, which is slower; {advice}"),
            );
        }
        if config.nats.replicas.is_some_and(|wanted| wanted != replicas) {
            self.add(
                Level::Warning,
                "streams",
                format!(
                    "the log has {}, and nats.replicas differs; run `hookfold migrate`",
                    counted(replicas, "replica")
                ),
            );
        }
        let needed = config.ingest.max_body.as_u64() + HEADER_BYTES;
        if (max_payload as u64) < needed {
            self.add(
                Level::Warning,
                "nats",
                format!(
                    "the largest bodies do not fit in a message; raise the server's max_payload to {needed} or more"
                ),
            );
        }
        if let Err(refusal) = log.check_archivable().await {
            self.add(Level::Warning, "streams", format!("payloads cannot be reduced or erased: {refusal}"));
        }
        self.check_room(&log).await
    }

    async fn check_monitor(&mut self, url: &Url) {
        let name = url.origin().ascii_serialization();
        let asked = Utc::now();
        let Ok(varz) = monitored(url, "varz").await else { return };
        self.check_server_room(&name, url, &varz).await;
        if let Some(theirs) = varz.get("now").and_then(|now| now.as_str()?.parse().ok()) {
            self.check_clock(&name, asked, theirs);
        }
    }

    async fn check_postgres(&mut self, config: &Config) -> Option<()> {
        let database = self.require("postgres", config.database())?;
        let asked = Utc::now();
        let server = self.require("postgres", in_time(database.server()).await)?;
        match (server.version, server.is_durable) {
            (..14, _) => self.add(Level::Error, "postgres", "it is too old; upgrade it to 14 or newer"),
            (_, false) => self.add(
                Level::Warning,
                "postgres",
                "a crash can undo commits that services have seen; turn on fsync and synchronous_commit",
            ),
            (version, true) => self.add(Level::Ok, "postgres", format!("version {version}, with durable commits")),
        }
        if server.is_read_only {
            self.add(Level::Error, "postgres", hookfold_projections::Error::ReadOnly);
        }
        database.url_warnings().iter().for_each(|warning| self.add(Level::Warning, "postgres", warning));
        self.check_clock("Postgres", asked, server.now);
        self.pass("schema", in_time(database.check_schema()).await, "it is up to date")
    }

    /// The server read its clock at some moment between `asked` and now.
    fn check_clock(&mut self, server: &str, asked: DateTime<Utc>, theirs: DateTime<Utc>) {
        let skew = (asked - theirs).max(theirs - Utc::now());
        if skew <= TOLERABLE_SKEW {
            self.add(Level::Ok, "clock", format!("it agrees with {server}"))
        } else {
            self.add(
                Level::Warning,
                "clock",
                format!(
                    "it is {} s from that of {server}, and signatures fail at 300 s; run NTP on both",
                    skew.num_seconds()
                ),
            )
        }
    }
}

pub(super) async fn monitored(monitor: &Url, page: &str) -> Result<Value> {
    let client = reqwest::Client::builder().no_proxy().timeout(PATIENCE).build()?;
    Ok(client.get(monitor.join(page)?).send().await?.json().await?)
}

pub(super) async fn in_time<T>(query: impl Future<Output = Result<T, impl Into<anyhow::Error>>>) -> Result<T> {
    timeout(PATIENCE, query).await.ok().context("no answer in time; check the server")?.map_err(Into::into)
}
