//! What may be imported from a file.
//!
//! No signature vouches for it. So it must be readable, and its source must say from when on an event is news.

use chrono::{DateTime, Utc};
use hookfold_log::{Origin, Record, SourceName};
use hookfold_providers::{DecodeError, Meaning, Piece};

use crate::{
    error::Error,
    sources::{Source, Sources},
};

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    /// The source takes no history.
    #[error(transparent)]
    Source(#[from] Error),
    #[error("it is no readable event of the source's provider")]
    Unreadable(#[source] DecodeError),
}

/// A record that may be imported.
pub struct Importable(Record);

impl Importable {
    /// The events in a body as the provider posts it.
    pub fn from_body(sources: &Sources, name: &SourceName, body: &[u8]) -> Result<Vec<Self>, ImportError> {
        let Source { provider, options, .. } = sources.for_history(name)?;
        let mut events = Vec::new();
        for Piece { id, body, context } in provider.pieces(&http::HeaderMap::new(), body, options) {
            if let Meaning::Unreadable(error) = provider.read(body, &context, options).meaning {
                return Err(ImportError::Unreadable(error));
            }
            let body = body.to_vec().into();
            let record = Record::new(name.clone(), Origin::Import, provider.name(), id.as_str(), Utc::now(), body);
            events.push(Self(Record { context, ..record }));
        }
        Ok(events)
    }

    /// A record of another log. `None` for an operator's command, which names places in that log, and for a
    /// message that was never verified.
    pub fn from_export(sources: &Sources, record: Record) -> Result<Option<Self>, Error> {
        if matches!(record.origin, Origin::Control | Origin::Foreign) {
            return Ok(None);
        }
        sources.for_history(&record.source)?;
        Ok(Some(Self(record)))
    }

    /// When it first reached the shop. Without this, it arrives now.
    pub fn received_at(self, received_at: DateTime<Utc>) -> Self {
        Self(Record { received_at, ..self.0 })
    }

    pub(super) fn into_record(self) -> Record {
        self.0
    }
}
