//! Everything SQL: rows, history, the outbox and the checkpoint.
//!
//! Invariant: tables change only under a lock on the checkpoint row, in a [`Transaction`] or behind a [`Fence`].
//! Nothing outlives a transaction on its connection, so a pooler may stand in between.

mod append;
mod bulk;
mod checkpoint;
mod copies;
mod dead_letters;
mod erasures;
mod error;
mod fetches;
mod histories;
mod listing;
mod load;
mod merge;
mod migrate;
mod outbox;
mod query;
mod repair;
mod reports;
mod rows;
mod schema;
mod transaction;
mod vitals;
mod write;

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use sqlx::{
    ConnectOptions, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};

pub use checkpoint::{Checkpoint, Fence, Lease};
pub use dead_letters::{DeadLetter, LetterGroup, LetterKind, LetterState};
pub use error::Error;
pub use fetches::{Answer, PendingFetch};
pub use listing::{By, ColumnInfo, Listing};
pub use merge::{Difference, Pause};
pub use outbox::{ChangeFilter, ChangePage, Cursor, InvalidCursor};
pub use repair::{Counts, EventFilter};
pub use rows::{ChangeRow, Columns, EntityId, EventRow, FactRow, Outcome, TransitionRow, is_time};
pub use schema::{InvalidSchema, Schema};
pub use transaction::Transaction;
pub use vitals::{Server, Traffic};
pub use write::{EntityWrite, Writes};

const MAX_CONNECTIONS: u32 = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// One schema of one database. Clones share a pool, which connects when it is first used.
#[derive(Clone)]
pub struct Database {
    pool: PgPool,
    schema: Schema,
}

impl Database {
    pub fn new(url: &SecretString, schema: Schema) -> Result<Self, Error> {
        let url = url.expose_secret();
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(Error::BadUrl);
        }
        let options: PgConnectOptions = url.parse().map_err(|_| Error::BadUrl)?;
        // PgBouncer refuses `extra_float_digits`, and no column is a float.
        let options = options.application_name("hookfold").extra_float_digits(None).disable_statement_logging();
        let pool = PgPoolOptions::new().max_connections(MAX_CONNECTIONS).acquire_timeout(CONNECT_TIMEOUT);
        Ok(Self { pool: pool.connect_lazy_with(options), schema })
    }

    /// The same database, through connections of its own.
    pub fn with_own_pool(&self) -> Self {
        let pool = self.pool.options().clone().connect_lazy_with((*self.pool.connect_options()).clone());
        Self { pool, schema: self.schema.clone() }
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }
}
