//! Where hookfold has put data that an erasure cannot reach, so that it can name each place.

use std::fmt;

use hookfold_log::Log;
use hookfold_projections::Database;
use serde::{Deserialize, Serialize};

use crate::error::Error;

const POSITION: &str = "places";
/// Of each sort. A nightly export would otherwise outgrow a NATS message.
const MAX_KEPT: usize = 100;

/// These are stored in NATS as JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// Made by `rebuild --into`.
    Copy {
        database: String,
        schema: String,
    },
    Export {
        file: String,
    },
}

impl Place {
    pub fn of_copy(database: &Database) -> Self {
        Self::Copy { database: database.address(), schema: database.schema().to_string() }
    }

    pub async fn note(self, log: &Log) -> Result<(), Error> {
        let mut position = log.position::<Vec<Self>>(POSITION).await?;
        let is_alike = |other: &Self| std::mem::discriminant(other) == std::mem::discriminant(&self);
        let (alike, mut places): (Vec<_>, Vec<_>) = position.get().into_iter().flatten().cloned().partition(is_alike);
        let older = alike.into_iter().filter(|other| *other != self);
        places.extend([self.clone()].into_iter().chain(older).take(MAX_KEPT));
        Ok(log.save(&mut position, places).await?)
    }

    /// The live database is asked for its own copies, since some may be gone, or be from before they were noted.
    pub(super) async fn all(log: &Log, live: &Database) -> Result<Vec<Self>, Error> {
        let here = live.address();
        let beside = live.copies().await?.into_iter().map(|schema| Self::Copy { database: here.clone(), schema });
        let noted = log.position::<Vec<Self>>(POSITION).await?.get().cloned().unwrap_or_default();
        let is_elsewhere = |place: &Self| !matches!(place, Self::Copy { database, .. } if *database == here);
        Ok(beside.chain(noted.into_iter().filter(is_elsewhere)).collect())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Copy { database, schema } => {
                write!(
                    f,
                    "the copy in the schema {schema} of {database}: drop it, or run `hookfold rebuild --into` again"
                )
            }
            Self::Export { file } => write!(f, "the export {file}: replace it with a new one"),
        }
    }
}
