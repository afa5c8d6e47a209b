//! Long work: a bound on its wait, a thread that serves no requests, and word of its progress.

use std::time::Duration;

use tokio::{task::spawn_blocking, time::timeout};

use crate::error::Error;

/// Is told how many records are done, and of how many.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// A panic comes back as an error, without its message, which could quote a payload.
pub(crate) async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
    spawn_blocking(work).await.map_err(|_| Error::FoldPanicked)
}

/// Fails with [`Error::Stalled`] after `limit`.
pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, impl Into<Error>>>,
) -> Result<T, Error> {
    match timeout(limit, work).await {
        Ok(result) => result.map_err(Into::into),
        Err(_) => Err(Error::Stalled),
    }
}
