//! Everything SQL: rows, history, the outbox and the checkpoint.
//!
//! Invariant: tables change only under a lock on the checkpoint row, in a [`Transaction`] or behind a [`Fence`].
//! Only the counts of traffic do not.
//! Nothing outlives a transaction on its connection, so a pooler may stand in between.

mod ages;
mod amendments;
mod analysts;
mod append;
mod bulk;
mod checkpoint;
mod connection;
mod copies;
mod dead_letters;
mod differences;
mod erasures;
mod error;
mod fetches;
mod final_rows;
mod histories;
mod indexes;
mod letter_causes;
mod listing;
mod live_sources;
mod load;
mod merge;
mod migrate;
mod money;
mod outbox;
mod overlap;
mod overwrites;
mod own_tables;
mod parked;
mod query;
mod repair;
mod rows;
mod schema;
mod traffic;
mod transaction;
mod url_settings;
mod vitals;
mod write;

use sqlx::PgPool;

pub use ages::AgeSweep;
pub use amendments::Told;
pub use checkpoint::{Checkpoint, Fence, Lease};
pub use dead_letters::{DeadLetter, LetterGroup, LetterId, LetterKind, LetterState};
pub use differences::{Difference, Pause};
pub use erasures::{Buyer, Match};
pub use error::Error;
pub use fetches::{Answer, PendingFetch};
pub use final_rows::{EncodedRows, FinalRows};
pub use indexes::Indexes;
pub use letter_causes::{LetterCause, Tray};
pub use listing::{By, ColumnInfo, Listing};
pub use live_sources::{IgnoredLive, LiveSource};
pub use load::{Size, StoredFact};
pub use merge::Merging;
pub use money::{CellType, Report, ReportScope, ReportTable, Uncounted};
pub use outbox::{ChangeFilter, ChangePage, Cursor, InvalidCursor};
pub use overlap::SharedEvents;
pub use overwrites::Overwrite;
pub use own_tables::{Filling, Made, OwnTable, Run};
pub use parked::{Parked, Parking};
pub use repair::{Counts, EventFilter};
pub use rows::{ChangeRow, Columns, EntityId, EventRow, FactRow, Outcome, TransitionRow};
pub use schema::{InvalidSchema, Schema};
pub use traffic::{Habit, Traffic};
pub use transaction::Transaction;
pub use vitals::Server;
pub use write::{EntityWrite, Writes};

/// One schema of one database. Clones share a pool, which connects when it is first used.
#[derive(Clone)]
pub struct Database {
    pool: PgPool,
    schema: Schema,
    connections: std::sync::Arc<connection::Connections>,
}

impl Database {
    pub fn schema(&self) -> &Schema {
        &self.schema
    }
}
