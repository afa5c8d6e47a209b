//! The configuration file. `docs/configuration.md` describes every key.

mod alerts;
mod api;
mod destination;
mod load;
pub mod location;
mod nats;
mod projection;
mod secret;
mod source;
mod values;

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    num::NonZeroU16,
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use hookfold_engine::{Operator, Policy, Retained, Retention};
use hookfold_log::{Log, SourceName};
use hookfold_projections::{Database, Schema};
use hookfold_providers::{Projection, ProjectionDefinition};
use itertools::Itertools;
use secrecy::SecretString;
use serde::Deserialize;

use alerts::Alerts;
use destination::Destination;
pub use load::{files_named_in, read_table};
use nats::Nats;
pub use nats::{LOG_IS_ELSEWHERE, default_data_dir};
use secret::Secret;
pub use source::Source;
use values::Network;

const CENTURY: Duration = Duration::from_hours(100 * 8766);

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    #[serde(skip)]
    pub path: PathBuf,
    pub nats: Nats,
    pub postgres: Postgres,
    pub ingest: Ingest,
    pub admin: Admin,
    pub engine: Engine,
    pub telemetry: Telemetry,
    changes: Changes,
    payloads: Payloads,
    alerts: Alerts,
    reports: Reports,
    pub sources: BTreeMap<SourceName, Source>,
    destinations: BTreeMap<SourceName, Destination>,
    projections: BTreeMap<String, ProjectionDefinition>,
    /// `projections`, once they are checked.
    #[serde(skip)]
    pub declared: Vec<Projection>,
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub struct Postgres {
    url: Option<Secret>,
    pub schema: Schema,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub struct Ingest {
    pub listen: SocketAddr,
    pub metrics_listen: Option<SocketAddr>,
    pub max_body: ByteSize,
    trusted_proxies: Vec<Network>,
}

impl Default for Ingest {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8080).into(),
            metrics_listen: None,
            max_body: ByteSize::mib(1),
            trusted_proxies: Vec::new(),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub struct Admin {
    pub listen: SocketAddr,
    token: Option<Secret>,
    read_tokens: Vec<Secret>,
}

impl Default for Admin {
    fn default() -> Self {
        Self { listen: (Ipv4Addr::LOCALHOST, 8081).into(), token: None, read_tokens: Vec::new() }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub struct Engine {
    batch_size: NonZeroU16,
}

impl Default for Engine {
    fn default() -> Self {
        Self { batch_size: NonZeroU16::MIN.saturating_add(999) }
    }
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
struct Changes {
    #[serde(with = "humantime_serde")]
    retention: Option<Duration>,
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
struct Payloads {
    retention: Option<Retention>,
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
struct Reports {
    time_zone: Option<String>,
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub struct Telemetry {
    pub log_format: Option<LogFormat>,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    Json,
    Text,
}

impl Config {
    pub fn source(&self, name: &str) -> Result<(&SourceName, &Source)> {
        self.sources.get_key_value(name).with_context(|| {
            let path = self.path.display();
            let known = self.sources.keys().join(", ");
            format!("{path} has no source `{name}`; add [sources.{name}], or use one of: {known}")
        })
    }

    /// The engine's rule, asked before any server is, and answered with the name of the file to mend.
    pub fn source_for_history(&self, name: &str) -> Result<&SourceName> {
        let (name, _) = self.source(name)?;
        self.engine_sources().for_history(name).with_context(|| self.path.display().to_string())?;
        Ok(name)
    }

    pub fn has_postgres(&self) -> bool {
        self.postgres.url.is_some()
    }

    pub fn postgres_url(&self) -> Result<SecretString> {
        self.require("postgres.url", &self.postgres.url, "postgres://user@127.0.0.1/database")
    }

    pub fn database(&self) -> Result<Database> {
        Database::new(&self.postgres_url()?, self.postgres.schema.clone())
            .with_context(|| self.path.display().to_string())
    }

    pub fn ingest_settings(&self) -> Result<hookfold_ingest::Settings> {
        if self.sources.is_empty() {
            return Err(self.fault("sources", "there are none; add [sources.NAME] with a provider and secrets"));
        }
        let sources = self
            .sources
            .iter()
            .map(|(name, source)| anyhow::Ok((source.path_or(name).clone(), self.for_ingest(name, source)?)));
        let max_body_bytes = self.ingest.max_body.as_u64().try_into()?;
        Ok(hookfold_ingest::Settings {
            sources: sources.try_collect()?,
            max_body_bytes,
            trusted_proxies: Network::all(&self.ingest.trusted_proxies),
        })
    }

    /// `target` is another schema, or the URL of another database.
    pub fn database_at(&self, target: &str) -> Result<Database> {
        if target.contains("://") {
            return Ok(Database::new(&target.into(), self.postgres.schema.clone())?);
        }
        Ok(Database::new(&self.postgres_url()?, target.parse()?)?)
    }

    pub async fn operator(&self) -> Result<Operator> {
        self.operator_on(self.database()?).await
    }

    pub async fn operator_on(&self, database: Database) -> Result<Operator> {
        let operator =
            Operator::new(self.log().await?, database, self.engine_sources(), self.engine.batch_size.get().into());
        // Any row or change may be one of a projection that only the log has.
        operator.read_definitions().await?;
        Ok(operator)
    }

    /// A file that names none leaves the views as they are.
    pub async fn set_time_zone(&self, database: &Database) -> Result<()> {
        let Some(zone) = &self.reports.time_zone else { return Ok(()) };
        database.set_time_zone(zone).await.map_err(|error| self.fault("reports.time_zone", error))
    }

    pub fn engine_sources(&self) -> hookfold_engine::Sources {
        let named = self.sources.iter().map(|(name, source)| (name.clone(), source.for_engine()));
        hookfold_engine::Sources { named: named.collect(), projections: self.declared.clone() }
    }

    /// Fails if a new source lacks a key that no default can stand in for. While NATS is away, the engine finds out later.
    pub async fn check_new_sources(&self, log: &Log) -> Result<()> {
        match hookfold_engine::check_new_sources(log, &self.engine_sources()).await {
            Err(lack @ hookfold_engine::Error::NewSourceLacks(..)) => {
                Err(lack).context(self.path.display().to_string())
            }
            _ => Ok(()),
        }
    }

    /// It passes while NATS cannot be asked, since ingest may start first.
    pub async fn check_intake(&self, log: &Log) -> Result<()> {
        match hookfold_engine::check_intake(log, &self.engine_sources()).await {
            Err(behind @ hookfold_engine::Error::DefinitionsDiffer(_)) => {
                Err(behind).context(self.path.display().to_string())
            }
            _ => Ok(()),
        }
    }

    pub fn policy(&self) -> Result<Policy> {
        Ok(Policy { retention: self.retention().collect(), destinations: self.filters()? })
    }

    fn retention(&self) -> impl Iterator<Item = (Retained, Retention)> {
        let given = [
            (Retained::Payloads, self.payloads.retention),
            (Retained::Changes, self.changes.retention.map(Retention::For)),
        ];
        given.into_iter().filter_map(|(what, retention)| Some((what, retention?)))
    }

    pub fn engine_settings(&self) -> Result<hookfold_engine::Settings> {
        Ok(hookfold_engine::Settings {
            sources: self.engine_sources(),
            batch_size: self.engine.batch_size.get().into(),
            policy: self.policy()?,
            destinations: self.destinations()?,
            alerts: self.alerts()?,
            apis: self.apis()?,
        })
    }

    pub fn tokens(&self) -> Result<hookfold_admin::Tokens> {
        if self.admin.token.is_none() && !self.admin.listen.ip().is_loopback() {
            return Err(self.fault("admin.token", "it is needed off loopback; set it, or listen on 127.0.0.1"));
        }
        Ok(hookfold_admin::Tokens {
            admin: self.admin.token.as_ref().map(|token| self.reveal("admin.token", token)).transpose()?,
            read_only: self
                .admin
                .read_tokens
                .iter()
                .map(|token| self.reveal("admin.read_tokens", token))
                .try_collect()?,
        })
    }

    /// The rules that types do not express.
    fn check(&self) -> Result<()> {
        self.sources.iter().try_for_each(|(name, source)| self.check_source(name, source))?;
        self.check_paths()?;
        if self.nats.max_bytes.is_some_and(|size| size < ByteSize::mib(1)) {
            return Err(self.fault("nats.max_bytes", "write it like \"10 GiB\"; the least is \"1 MiB\""));
        }
        if !(ByteSize::kib(1)..=ByteSize::mib(8)).contains(&self.ingest.max_body) {
            return Err(self.fault("ingest.max_body", "set it between \"1 KiB\" and \"8 MiB\""));
        }
        for (what, retention) in self.retention() {
            if let Retention::For(span) = retention {
                self.within(&format!("{what}.retention"), span, Duration::from_secs(1), CENTURY)?;
            }
        }
        if self.nats.replicas.is_some_and(|replicas| !(1..=5).contains(&replicas)) {
            return Err(self.fault("nats.replicas", "set it to 1 for one server, or 3 or 5 for a cluster"));
        }
        Ok(())
    }
}
