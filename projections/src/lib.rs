//! Everything SQL: rows, history, the outbox and the checkpoint.
//!
//! Invariant: tables change only under a lock on the checkpoint row, in a [`Transaction`] or behind a [`Fence`].
//! Only the counts of traffic do not, the attempts to push, and the time at which a provider was asked about an
//! overdue row.
//! Nothing outlives a transaction on its connection, so a pooler may stand in between.

mod cursor;
mod schema;
mod error;
mod row_version;
mod rows;

mod database;
mod url_settings;
mod analysts;
mod checkpoint;
mod connection;
mod migrate;
mod overlap;
mod traffic;
mod vitals;
mod transaction;
mod ages;
mod append;
mod bulk;
mod fetches;
mod live_sources;
mod load;
mod outbox;
mod overwrites;
mod parked;
mod select;
mod money;
mod report_warnings;
mod amendments;
mod deadlines;
mod members;
mod attempts;
mod forwarding;
mod dead_letters;
mod listing;
mod own_tables;
mod erasures;
mod letter_causes;
mod query;
mod repair;
mod write;
mod overdue;
mod billing;
mod differences;
mod histories;
mod copies;
mod copy_text;
mod final_rows;
mod merge;
mod indexes;
mod bulk_load;

pub use database::Database;

pub use ages::AgeSweep;
pub use amendments::Told;
pub use attempts::{Attempt, NewAttempt};
pub use bulk_load::BulkLoad;
pub use checkpoint::{Checkpoint, Fence, Lease};
pub use cursor::{Cursor, InvalidCursor};
pub use dead_letters::{DeadLetter, LetterGroup, LetterId, LetterKind, LetterList, LetterState, Topic};
pub use deadlines::{Due, Strays};
pub use differences::{Difference, Pause};
pub use erasures::{Buyer, Match};
pub use error::{Error, RENAME};
pub use fetches::{Answer, PendingFetch};
pub use final_rows::{EncodedRows, FinalRows};
pub use indexes::Indexes;
pub use letter_causes::LetterCause;
pub use listing::{By, ColumnInfo, Listing, Window};
pub use live_sources::{IgnoredLive, LiveSource};
pub use load::{Size, StoredFact};
pub use members::ReceivedFact;
pub use merge::Merging;
pub use money::{CellType, Report, ReportScope, ReportTable, Uncounted};
pub use outbox::{ChangeFilter, ChangePage};
pub use overdue::{OverdueGroup, OverdueRow};
pub use overlap::{SeenAccounts, SharedEvents};
pub use overwrites::Overwrite;
pub use own_tables::{Filling, Made, OwnTable, Run};
pub use parked::{Parked, Parking};
pub use repair::{Counts, EventFilter};
pub use rows::{ChangeRow, Columns, EntityId, EntityName, EventRow, FactRow, Outcome, Sourced, TransitionRow};
pub use schema::{InvalidSchema, Schema};
pub use traffic::{Habit, Traffic};
pub use transaction::Transaction;
pub use vitals::Server;
pub use write::{EntityWrite, Writes};
