//! What can go wrong with the database.

use std::io;

use hookfold_machines::{Kind, kind::Author};

use crate::{cursor::Cursor, schema::Schema};

/// How a projection gets another name, and loses nothing.
pub const RENAME: &str = "copy its table in the file under a new name, run `hookfold migrate`, reload, and run \
    `hookfold rebuild --only NEW`. Then remove the old one from the file, reload, and run `hookfold migrate --drop OLD`";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("postgres.url is not an address; write it like postgres://user:password@127.0.0.1:5432/database")]
    BadUrl,
    #[error("hookfold cannot honour {0}; remove it, and protect the connection with sslmode=verify-full")]
    UnmetSetting(String),
    #[error("Postgres cannot be reached ({0}); check that it runs at postgres.url")]
    Unreachable(String),
    #[error("Postgres answered: {0}; check postgres.url, the role's rights and the server's log")]
    Refused(String),
    #[error("Postgres answered: {0}; grant that to the role in postgres.url")]
    Denied(String),
    #[error("the schema {0} holds live tables, and no copy; name another schema or database")]
    NotACopy(Schema),
    #[error(
        "this schema is a copy made by `rebuild --into`, which may lack events; check postgres.url and postgres.schema"
    )]
    IsACopy,
    #[error("the tables are being filled from the log; let `hookfold rebuild` finish that, and try again")]
    HalfLoaded,
    #[error("another rebuild is writing to the schema {0}; wait for it, or stop it")]
    CopyInUse(Schema),
    #[error("Postgres knows no such time zone; write it like Europe/Berlin")]
    UnknownTimeZone,
    #[error("Postgres has no such role; create it first, as in `create role NAME login password '…'`")]
    UnknownRole,
    #[error("the report has over {0} rows; ask for a shorter period, or for one source")]
    ReportTooLong(usize),
    #[error("hookfold's tables are missing or out of date; run `hookfold migrate`")]
    NotMigrated,
    #[error("{}: its table is missing, or lacks a column; run `hookfold migrate`", key_of(*.0))]
    NoOwnTable(Kind),
    #[error("{0}: the schema has another table of that name; if it is a projection, {RENAME}")]
    DerivedTableTaken(&'static str),
    #[error(
        "projections.{0}: this release needs that name, and has changed nothing. With the release that you run now, {RENAME}"
    )]
    NameNeeded(String),
    #[error(
        "projections.{0}.fields.row_version: this release needs that name, and has changed nothing. With the release \
         that you run now, rename the field, run `hookfold migrate`, reload, and run `hookfold rebuild --only {0}` and \
         `hookfold migrate --drop {0}.row_version`"
    )]
    FieldNameNeeded(String),
    #[error("machines.{0}: {1}")]
    MachineTable(Kind, String),
    #[error("projections.{0}: the schema has another table or index of that name; choose another name")]
    TableTaken(String),
    #[error(
        "projections.{table}.fields.{column}.type: its column is {has}, and a type cannot change; give the field \
         a new name, and drop the old column later with `hookfold migrate --drop {table}.{column}`"
    )]
    ChangedType { table: &'static str, column: &'static str, has: String },
    #[error("the database's encoding is {0}, which cannot hold every customer's text; create one with encoding UTF8")]
    Encoding(String),
    #[error("a newer hookfold has changed the tables in a way that this one cannot use; upgrade this one")]
    NewerSchema,
    #[error("stored fact {0} cannot be read; run `hookfold rebuild`")]
    UnreadableFact(i64),
    #[error("changes after that cursor were pruned; start again from current rows, or accept the gap and use {oldest}")]
    Pruned { oldest: Cursor },
    #[error("another engine has taken over")]
    LeaseLost,
    /// The data itself is at fault, so trying again will not help. Postgres's message would quote it.
    #[error("Postgres cannot store a value (SQLSTATE {0})")]
    Data(String),
    /// Postgres's message names the constraint, and only its detail would quote the row.
    #[error("a constraint that hookfold did not make refuses the row: {0}; change or drop that constraint")]
    Constraint(String),
    #[error("Postgres is read-only; hookfold reconnects by itself, so make postgres.url lead to the primary")]
    ReadOnly,
    #[error("another session has held a lock on hookfold's tables for too long; find it in pg_locks, and end it")]
    Locked,
    #[error("Postgres answered: {cause}; {advice}")]
    Server { cause: String, advice: &'static str },
    #[error("TLS with Postgres failed ({0}); check sslmode and sslrootcert in postgres.url")]
    Tls(String),
    /// It never quotes the row.
    #[error("a row in hookfold's tables is missing or cannot be read ({0}); `hookfold rebuild` writes them again")]
    UnreadableRow(String),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error as Cause;
        match error {
            Cause::Database(refusal) => Self::of_refusal(&refusal.code().unwrap_or_default(), refusal.message().into()),
            Cause::PoolTimedOut => Self::Unreachable("no connection in time".into()),
            Cause::Tls(cause) => Self::Tls(cause.to_string()),
            Cause::Io(cause) if cause.kind() == io::ErrorKind::InvalidData => Self::Tls(cause.to_string()),
            Cause::Io(_) | Cause::PoolClosed | Cause::WorkerCrashed => Self::Unreachable(error.to_string()),
            Cause::Configuration(_) => Self::BadUrl,
            Cause::RowNotFound => Self::UnreadableRow("no row".into()),
            Cause::ColumnDecode { .. } | Cause::Decode(_) => Self::UnreadableRow("a value of another type".into()),
            other => Self::Server {
                cause: other.to_string(),
                advice: "check that postgres.url leads to Postgres, or to a pooler that keeps prepared statements",
            },
        }
    }
}

impl Error {
    /// By SQLSTATE.
    fn of_refusal(code: &str, cause: String) -> Self {
        let advice = match code {
            "42P01" | "3F000" => return Self::NotMigrated,
            "42501" => return Self::Denied(cause),
            "25006" => return Self::ReadOnly,
            "55P03" => return Self::Locked,
            "23001" | "23503" | "23514" | "23P01" => return Self::Constraint(cause),
            "57P01" | "57P02" | "57P03" => return Self::Unreachable(cause),
            _ if code.starts_with("22") || code.starts_with("54") => return Self::Data(code.into()),
            "28000" | "28P01" => "check the user and the password in postgres.url, and the server's pg_hba.conf",
            "3D000" => "create that database, or name another in postgres.url",
            "53100" => "free or enlarge the server's disk",
            "53200" => "give the server more memory, or lower engine.batch_size",
            "53300" => "raise max_connections or the role's connection limit; an engine opens up to 20",
            "2BP01" => "drop or change what depends on it first, such as a view or a foreign key",
            "57014" => "raise statement_timeout for hookfold's role",
            _ => return Self::Refused(cause),
        };
        Self::Server { cause, advice }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::UnreadableRow(format!("{:?} error in JSON", error.classify()))
    }
}

/// Its place in a configuration file.
fn key_of(kind: Kind) -> String {
    match kind.author() {
        Author::Projection => format!("projections.{kind}"),
        Author::Derived => kind.table().into(),
        _ => format!("machines.{kind}"),
    }
}
