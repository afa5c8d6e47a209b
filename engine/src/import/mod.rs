//! Brings history into the log: a provider's old events, or a backup of the log itself.

mod importer;
mod policy;
mod restore;

pub use importer::Importer;
pub use policy::{ImportError, Importable};
pub use restore::{Delivery, Restore, RestoreError, Restored};
