//! What can go wrong with the database.

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("postgres.url is not an address; write it like postgres://user:password@127.0.0.1:5432/database")]
    BadUrl,
    #[error("Postgres cannot be reached ({0}); check that it runs at postgres.url")]
    Unreachable(String),
    #[error("Postgres answered: {0}; check postgres.url, the role's rights and the server's log")]
    Refused(String),
    #[error("Postgres answered: {0}; grant that to the role in postgres.url")]
    Denied(String),
    #[error("the schema {0} holds live tables, and no copy; name another schema or database")]
    NotACopy(crate::Schema),
    #[error(
        "this schema is a copy made by `rebuild --into`, which may lack events; check postgres.url and postgres.schema"
    )]
    IsACopy,
    #[error("another rebuild is writing to the schema {0}; wait for it, or stop it")]
    CopyInUse(crate::Schema),
    #[error("Postgres knows no such time zone; write it like Europe/Berlin")]
    UnknownTimeZone,
    #[error("Postgres has no such role; create it first, as in `create role NAME login password '…'`")]
    UnknownRole,
    #[error("hookfold's tables are missing or out of date; run `hookfold migrate`")]
    NotMigrated,
    #[error("the database's encoding is {0}, which cannot hold every customer's text; create one with encoding UTF8")]
    Encoding(String),
    #[error("a newer hookfold has changed the tables in a way that this one cannot use; upgrade this one")]
    NewerSchema,
    #[error("stored fact {0} cannot be read; run `hookfold rebuild`")]
    UnreadableFact(i64),
    #[error("changes after that cursor were pruned; start again from current rows, or accept the gap and use {oldest}")]
    Pruned { oldest: crate::Cursor },
    #[error("another engine has taken over")]
    LeaseLost,
    /// The data itself is at fault, so trying again will not help. Postgres's message would quote it.
    #[error("Postgres cannot store a value (SQLSTATE {0})")]
    Data(String),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        const UNDEFINED_TABLE: &str = "42P01";
        const UNDEFINED_SCHEMA: &str = "3F000";
        const INSUFFICIENT_PRIVILEGE: &str = "42501";
        let Some(refusal) = error.as_database_error() else {
            return Self::Unreachable(match error {
                sqlx::Error::PoolTimedOut => "no connection in time".into(),
                other => other.to_string(),
            });
        };
        match refusal.code().as_deref() {
            Some(UNDEFINED_TABLE | UNDEFINED_SCHEMA) => Self::NotMigrated,
            Some(INSUFFICIENT_PRIVILEGE) => Self::Denied(refusal.message().into()),
            Some(code) if code.starts_with("22") || code.starts_with("54") => Self::Data(code.into()),
            _ => Self::Refused(refusal.message().into()),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        sqlx::Error::Decode(format!("{:?} error in JSON", error.classify()).into()).into()
    }
}
