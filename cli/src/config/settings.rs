//! What each role and command takes from the file.

use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use hookfold_engine::{Operator, Policy, Retained, Retention};
use hookfold_log::{Log, SourceName};
use hookfold_projections::Database;
use itertools::Itertools;
use secrecy::SecretString;

use super::{Config, Network, Source};

const CENTURY: Duration = Duration::from_hours(100 * 8766);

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
        let operator = self.unchecked_operator(database).await?;
        operator.check_program()?;
        Ok(operator)
    }

    /// Even if the log has a machine or a provider that this program lacks.
    pub async fn unchecked_operator(&self, database: Database) -> Result<Operator> {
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
        hookfold_engine::Sources { named: named.collect(), catalog: self.catalog.clone() }
    }

    /// Fails if a new source lacks a key that no default can stand in for. While NATS is away, the engine finds out
    /// later.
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
    pub(super) fn check(&self) -> Result<()> {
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
