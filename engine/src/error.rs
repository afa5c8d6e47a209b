//! What can stop the engine, for a while or for good.

use hookfold_log as log;
use hookfold_projections as projections;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Log(#[from] log::Error),
    #[error(transparent)]
    Database(#[from] projections::Error),
    #[error("Postgres did not finish a transaction in time; look for a lock on hookfold's tables, or a stalled disk")]
    Stalled,
    #[error("one of the engine's tasks has ended; please report this as a bug")]
    TaskEnded,
    #[error("cursor {0} is beyond the end of the log, so it is from another log; check nats.url and the cursor")]
    CursorAhead(projections::Cursor),
    #[error("record {0} is a command that only a newer hookfold knows; upgrade this one")]
    UnknownCommand(u64),
    #[error("no HTTP client can be made ({0}); install the system's CA certificates")]
    Client(String),
    #[error(
        "{0} event(s) are in Postgres and not in the log, and a rebuild would drop them; restore the log from a backup"
    )]
    OnlyInPostgres(u64),
    #[error("the engine cannot make its scratch tables: {0}")]
    NoScratch(projections::Error),
    #[error(transparent)]
    Api(#[from] crate::ApiError),
    #[error("{0}")]
    CommandFailed(String),
}

impl Error {
    /// Whether a person must act before there is any point in trying again.
    pub(crate) fn is_fatal(&self) -> bool {
        matches!(
            self,
            Self::Log(log::Error::Damaged(_) | log::Error::OldServer { .. })
                | Self::Database(projections::Error::NewerSchema | projections::Error::IsACopy)
                | Self::UnknownCommand(_)
        )
    }
}
