//! The sources and the projections: as a configuration file has them, and as the log defines them. No IO happens here.

mod definition;
mod definitions;
mod known;
mod projections;
mod source;

pub(crate) use definition::Definition;
pub(crate) use definitions::Definitions;
pub use known::KnownSources;
pub(crate) use projections::Projections;
pub use source::{Refetch, Source, Sources};
