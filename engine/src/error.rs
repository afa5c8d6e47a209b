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
    #[error("the task that reads the log has ended; please report this as a bug")]
    ReaderEnded,
}

impl Error {
    /// Whether a person must act before there is any point in trying again.
    pub(crate) fn is_fatal(&self) -> bool {
        matches!(self, Self::Log(log::Error::Damaged(_)) | Self::Database(projections::Error::NewerSchema))
    }
}
