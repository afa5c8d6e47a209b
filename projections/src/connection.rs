//! Connecting to Postgres, and connecting anew after a failover.

use std::{
    future::ready,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use hookfold_machines::Kinds;
use secrecy::{ExposeSecret, SecretString};
use sqlx::{ConnectOptions, postgres::PgPoolOptions};
use tokio::sync::{Semaphore, watch};
use url::Url;

use crate::{Database, Error, Schema, database::Connections, url_settings::options_of};

const MAX_CONNECTIONS: u32 = 10;
/// As many as one page asks for. The other connections stay free for the API.
const MAX_REPORTS: usize = 3;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

impl Database {
    pub fn new(url: &SecretString, schema: Schema) -> Result<Self, Error> {
        let url = Url::parse(url.expose_secret()).ok().filter(|url| ["postgres", "postgresql"].contains(&url.scheme()));
        let url = url.ok_or(Error::BadUrl)?;
        let options = options_of(&url)?;
        // PgBouncer refuses `extra_float_digits`, and no column is a float.
        let options = options.application_name("hookfold").extra_float_digits(None).disable_statement_logging();

        let warnings = url.query_pairs().filter_map(|(name, value)| warning_on(&name, &value)).collect();
        let connections = Arc::new(Connections { valid_since: Mutex::new(Instant::now()), warnings });
        let shared = connections.clone();
        let pool = PgPoolOptions::new()
            .max_connections(MAX_CONNECTIONS)
            .acquire_timeout(CONNECT_TIMEOUT)
            .before_acquire(move |_, connection| Box::pin(ready(Ok(connection.age < shared.max_age()))));
        Ok(Self {
            pool: pool.connect_lazy_with(options),
            schema,
            is_scratch: false,
            reports: Arc::new(Semaphore::new(MAX_REPORTS)),
            connections,
            kinds: watch::channel(Kinds::built_in()).1,
        })
    }

    /// For people. It has no password.
    pub fn address(&self) -> String {
        let options = self.pool.connect_options();
        let database = options.get_database().unwrap_or(options.get_username());
        format!("{}:{}/{database}", options.get_host(), options.get_port())
    }

    /// The same database, through connections of its own.
    pub fn with_own_pool(&self) -> Self {
        let pool = self.pool.options().clone().connect_lazy_with((*self.pool.connect_options()).clone());
        Self { pool, ..self.clone() }
    }

    /// Gives up every open connection, those of [`Database::with_own_pool`] too. After a failover, only a new
    /// one reaches the new primary.
    pub fn reconnect(&self) {
        *self.connections.valid_since.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
    }

    /// On each parameter of the URL that other clients obey, and that this one cannot.
    pub fn url_warnings(&self) -> &[&'static str] {
        &self.connections.warnings
    }
}

fn warning_on(parameter: &str, value: &str) -> Option<&'static str> {
    match (parameter, value) {
        ("target_session_attrs", "any") => None,
        ("target_session_attrs", _) => Some(
            "target_session_attrs in postgres.url has no effect: hookfold takes one host, and reconnects to it \
             while it is read-only; name an address that follows the primary",
        ),
        _ => None,
    }
}
