//! The column by which a warehouse finds the rows that were written since it last looked.
//!
//! Invariant: a commit's rows have a greater version than those of every commit before it. The counter is in the
//! checkpoint's row, and so under its lock. Whoever takes the lease raises it to the clock's microseconds, so it also
//! grows when the database is restored or lost.

pub(crate) const COLUMN: &str = "row_version";

/// An insert takes the default, and an update sets the column to it.
pub(crate) const DECLARATION: &str = "row_version bigint not null default coalesce(nullif(current_setting('hookfold.row_version', true), '')::bigint, 0)";

pub(crate) const COMMENT: &str = "Grows with each write to the row, in the order of the commits.";

/// The transaction's own.
pub(crate) const OWN: &str = "current_setting('hookfold.row_version')::bigint";

/// The counter's value for a new holder of the lease.
pub(crate) const AT_TAKEOVER: &str = "greatest(row_version + 1, (extract(epoch from now()) * 1000000)::bigint)";

/// A writer beside the batches takes a version so far ahead, and may commit only while they have not reached it.
/// Its rounds take over 100 ms, so the counter stays behind the clock.
pub(crate) const LEAD: i64 = 100_000;

/// SQL over the checkpoint's row, which gives the transaction the version so far ahead of the counter.
pub(crate) fn take(ahead: i64) -> String {
    format!("set_config('hookfold.row_version', (row_version + {ahead})::text, true)")
}
